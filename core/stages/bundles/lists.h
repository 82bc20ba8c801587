/* Turns the slots into lists of hits. A strand's list replaces its leg's, and a twin's is a new
 * one. A leg that shares too few hits to gain by it stays as it was. */
#ifndef TPCD_CORE_STAGES_BUNDLES_LISTS_H
#define TPCD_CORE_STAGES_BUNDLES_LISTS_H

#include "core/stages/bundles/rounds.h"

typedef struct {
    tpcd_strand_args strands;
    uint32_t *kept;     /* by slot: its number of hits, or TPCD_LEG_STAYS */
    uint32_t *has_twin; /* by strand, zeroed: 1 if its twin becomes a list, then offsets */
    uint32_t *stale;    /* by list, old or new, zeroed: whether it needs a new fit */
} tpcd_strand_list_args;

#define TPCD_LEG_STAYS UINT32_MAX

TPCD_INLINE uint32_t tpcd_first_entry_of(const tpcd_strand_args *a, uint32_t slot)
{
    return tpcd_first_split_entry(&a->legs.lists) + (uint32_t)tpcd_first_of_rows(a, slot);
}

/* A shared cluster that lies far from the strand is mostly another's, and says nothing of it. */
TPCD_INLINE bool tpcd_holds_part(const tpcd_row_verdict *v, const tpcd_pick *pick)
{
    const float far_cm = tpcd_bundle_parameters.max_shared_distance_cm;
    return v->sharers == 1 || (v->share * (float)v->sharers > tpcd_bundle_parameters.min_share &&
                               tpcd_distance2_of(pick) < far_cm * far_cm);
}

TPCD_FN uint32_t tpcd_keep_hits(const tpcd_strand_args *a, uint32_t slot,
                                const tpcd_row_verdict *verdict)
{
    const tpcd_hit_lists *lists = &a->legs.lists;
    const tpcd_row_run rows = tpcd_best_run(verdict, 0, a->hits.detector->rows, false);
    const tpcd_pick *pick = a->last.pick + tpcd_first_of_rows(a, slot);
    const uint32_t begin = tpcd_first_entry_of(a, slot);
    uint32_t kept = 0, explained = 0;
    for (int row = rows.begin; row < rows.end; row++) {
        const tpcd_row_verdict *v = &verdict[row];
        if (!v->sharers || !(v->chi2 < tpcd_bundle_parameters.max_chi2))
            continue;
        explained++;
        if (!tpcd_holds_part(v, &pick[row]))
            continue;
        const tpcd_hit_split split = {v->split[TPCD_Y], v->split[TPCD_Z], v->share};
        lists->split[tpcd_first_of_rows(a, slot) + kept] = split;
        lists->hit[begin + kept] = pick[row].hit;
        lists->foreign[begin + kept++] = 0;
    }
    const int32_t old_rows = a->legs.fit[a->plan[slot / 2].list].points;
    if (slot % 2 == 0 &&
        (tpcd_count_shared(verdict, rows) < tpcd_bundle_parameters.min_shared_rows ||
         (float)explained < tpcd_bundle_parameters.min_explained * (float)old_rows))
        return TPCD_LEG_STAYS;
    return (float)kept < tpcd_tracker_parameters.select_min_owned_hits ? 0 : kept;
}

typedef tpcd_follow_strands_shared tpcd_list_strands_shared;

enum { TPCD_LIST_JUDGE, TPCD_LIST_KEEP, tpcd_list_strands_phases };

/* A block is a slot. */
TPCD_FN void tpcd_list_strands(const tpcd_strand_list_args *a, tpcd_list_strands_shared *shared,
                               tpcd_block_thread t, int phase)
{
    const tpcd_strand_args *s = &a->strands;
    const bool alive = s->last.slot[t.block].alive;
    if (phase == TPCD_LIST_JUDGE) {
        for (int row = (int)t.thread; row < s->hits.detector->rows && alive; row += (int)t.threads)
            tpcd_judge_row(s, t.block, row, &shared->verdict[row]);
    } else if (t.thread == 0) {
        a->kept[t.block] = alive ? tpcd_keep_hits(s, t.block, shared->verdict) : 0;
    }
}

/* An item is a strand. If its leg stays, that has the twin's hits already. */
TPCD_FN void tpcd_flag_twins(const tpcd_strand_list_args *a, uint32_t item)
{
    const uint32_t *kept = a->kept + 2 * (size_t)item;
    a->has_twin[item] = kept[0] != TPCD_LEG_STAYS && kept[1] > 0;
}

TPCD_FN void tpcd_install_strands(const tpcd_strand_list_args *a, uint32_t item)
{
    const tpcd_strand_args *s = &a->strands;
    const uint32_t *kept = a->kept + 2 * (size_t)item;
    const uint32_t number[2] = {s->plan[item].list,
                                tpcd_counted(s->legs.lists.count) + a->has_twin[item]};
    if (kept[0] == TPCD_LEG_STAYS)
        return;
    tpcd_hit_list list = s->legs.lists.list[number[0]];
    const uint32_t lists = a->has_twin[item + 1] > a->has_twin[item] ? 2 : 1;
    for (uint32_t i = 0; i < lists; i++) {
        list.begin = tpcd_first_entry_of(s, 2 * item + i);
        list.count = kept[i];
        s->legs.lists.list[number[i]] = list;
        memset(&s->legs.fit[number[i]], 0, sizeof(tpcd_fit));
        a->stale[number[i]] = kept[i] > 0;
    }
    tpcd_atomic_add(&s->hits.counters[TPCD_COUNT_strands], 1);
}

#endif
