/* Joins the segments that match.h has paired. Ends that chose each other are linked, and each
 * sequence of linked segments becomes one merged list of hits. Its innermost segment is its
 * *head*. */
#ifndef TPCD_CORE_STAGES_MERGER_JOIN_H
#define TPCD_CORE_STAGES_MERGER_JOIN_H

#include "core/stages/merger/match.h"
#include "core/track/hits.h"

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    const uint64_t *best;
    uint32_t *is_head;     /* by list: whether it is a head */
    uint32_t *first_hit;   /* by head: its number of hits, then their offset after the old hits */
    const uint32_t *heads; /* by merged list */
    uint32_t *counters;
} tpcd_join_args;

TPCD_FN uint32_t tpcd_linked_list(const uint64_t *best, uint32_t list, int end)
{
    const uint32_t other = tpcd_mutual_choice(best, list * TPCD_ENDS + (uint32_t)end);
    return other == TPCD_NO_END ? TPCD_NO_LIST : other / TPCD_ENDS;
}

TPCD_FN void tpcd_size_merged_lists(const tpcd_join_args *a, uint32_t item)
{
    if (tpcd_linked_list(a->best, item, TPCD_INNER) != TPCD_NO_LIST ||
        tpcd_linked_list(a->best, item, TPCD_OUTER) == TPCD_NO_LIST)
        return;
    a->is_head[item] = 1;
    for (uint32_t i = item; i != TPCD_NO_LIST; i = tpcd_linked_list(a->best, i, TPCD_OUTER))
        a->first_hit[item] += a->legs.lists.list[i].count;
}

TPCD_FN void tpcd_count_link(const tpcd_join_args *a, uint32_t lower, uint32_t upper)
{
    const int from = a->legs.fit[lower].state[TPCD_OUTER].sector;
    const int to = a->legs.fit[upper].state[TPCD_INNER].sector;
    const int around = a->hits.detector->config.sectors_per_side;
    tpcd_counter kind = TPCD_COUNT_merges_within_sector;
    if (from != to)
        kind = from / around == to / around ? TPCD_COUNT_merges_between_sectors
                                            : TPCD_COUNT_merges_across_electrode;
    tpcd_atomic_add(&a->counters[kind], 1);
}

/* The electrode time at which two segments on opposite sides meet. */
TPCD_FN float tpcd_crossing_time(const tpcd_detector *d, const tpcd_legs *legs, uint32_t lower,
                                 uint32_t upper)
{
    const tpcd_pairs pair = {{lower}, {upper}, 1};
    tpcd_track below, above;
    tpcd_load_pairs(legs, &pair, &below, &above);
    tpcd_bring_together(d, &below, &above, vm_all(true));
    return vf_first(below.time + tpcd_whole_steps(tpcd_crossing_lag(d, &below, &above)));
}

/* A merged list's first crossing of the electrode fixes its time, if that was only assumed. With
 * pile-up it also overrules a trigger that it contradicts. */
TPCD_FN void tpcd_fix_time(const tpcd_join_args *a, tpcd_hit_list *merged, uint32_t lower,
                           uint32_t upper)
{
    const tpcd_hit_list part = a->legs.lists.list[upper];
    const tpcd_detector *d = a->hits.detector;
    const bool triggered = merged->source == TPCD_TIME0_TRIGGER;
    if (merged->sides == TPCD_BOTH_SIDES || merged->sides == part.sides ||
        (triggered && !d->config.pileup))
        return;
    const float time = tpcd_crossing_time(d, &a->legs, lower, upper);
    if (triggered &&
        fabsf(time - merged->time) * d->cm_per_bin < tpcd_merger_parameters.trigger_slack_cm)
        return;
    merged->source = TPCD_TIME0_ELECTRODE;
    merged->time = time;
}

/* Puts a hit in its place by row, unless it is there already or its row is full. */
TPCD_FN void tpcd_insert_hit(const tpcd_hits *h, const tpcd_hit_lists *lists, tpcd_hit_list *to,
                             uint32_t entry)
{
    const uint32_t hit = lists->hit[entry];
    uint32_t *hits = lists->hit + to->begin;
    uint8_t *foreign = lists->foreign + to->begin;
    const uint8_t *row = h->clusters.row;
    uint32_t place = to->count;
    while (place && row[hits[place - 1]] > row[hit])
        place--;
    for (uint32_t i = place - TPCD_MIN(place, 2U); i < place; i++)
        if (hits[i] == hit) {
            foreign[i] &= lists->foreign[entry];
            return;
        }
    if (place >= 2 && row[hits[place - 2]] == row[hit]) {
        tpcd_atomic_add(&h->counters[TPCD_COUNT_capped_merge_rows], 1);
        return;
    }
    for (uint32_t i = to->count++; i > place; i--) {
        hits[i] = hits[i - 1];
        foreign[i] = foreign[i - 1];
    }
    hits[place] = hit;
    foreign[place] = lists->foreign[entry];
}

/* Replaces the head by the merged list, and empties the other segments. */
TPCD_FN void tpcd_join_from(const tpcd_join_args *a, uint32_t head)
{
    const tpcd_hit_lists *lists = &a->legs.lists;
    tpcd_hit_list merged = lists->list[head];
    merged.begin = lists->hit_count + a->first_hit[head];
    merged.count = 0;
    for (uint32_t i = head, last = head; i != TPCD_NO_LIST;
         last = i, i = tpcd_linked_list(a->best, i, TPCD_OUTER)) {
        const tpcd_hit_list part = lists->list[i];
        if (i != head) {
            tpcd_count_link(a, last, i);
            tpcd_fix_time(a, &merged, last, i);
            merged.sides |= part.sides;
        }
        for (uint32_t entry = part.begin; entry < part.begin + part.count; entry++)
            tpcd_insert_hit(&a->hits, lists, &merged, entry);
        lists->list[i].count = 0;
    }
    lists->list[head] = merged;
}

TPCD_FN void tpcd_join_segments(const tpcd_join_args *a, uint32_t item)
{
    tpcd_join_from(a, a->heads[item]);
}

#endif
