/* Pairs the legs that meet in a kink. Each outer end that the merger left open looks among the
 * inner ends near its helix, and bids for those that it meets at an angle, or with another
 * momentum. Two ends that chose each other are a kink. */
#ifndef TPCD_CORE_STAGES_KINKS_PAIRS_H
#define TPCD_CORE_STAGES_KINKS_PAIRS_H

#include "core/stages/kinks/part.h"

typedef struct {
    tpcd_hits hits;
    tpcd_match_args match; /* the sorted inner ends, and the bids */
    uint32_t *is_lower;    /* by list, zeroed: whether it has a kink at its outer end */
    int32_t *border_row;   /* by end of a kink, as in locate.h */
    tpcd_range *handed;    /* by end, zeroed: the entries in `hit` that it gets from its partner */
    uint32_t *first_hit;   /* by list that gets some: its number of hits, then their offset */
    uint32_t *needs_refit; /* by list, zeroed */
} tpcd_kink_args;

TPCD_FN void tpcd_judge_kinks(const tpcd_match_args *a, tpcd_pairs *pairs)
{
    tpcd_kink_vertex v;
    tpcd_find_kink_vertex(a->detector, &a->legs, pairs, &v);
    const vf score = tpcd_kink_score(&v);
    TPCD_EACH_LANE_OF (v.found &vf_above(score, 0), lane)
        if (lane < pairs->count)
            tpcd_bid(a->best, pairs->lower[lane] * TPCD_ENDS + TPCD_OUTER,
                     pairs->upper[lane] * TPCD_ENDS + TPCD_INNER, 1 / (1 + TPCD_LANE(score, lane)));
    pairs->count = 0;
}

TPCD_INLINE bool tpcd_may_have_kink(const tpcd_legs *legs, uint32_t list)
{
    return tpcd_is_fitted(legs, list) && legs->fit[list].hits >= tpcd_kink_parameters.min_leg_hits;
}

/* Lists a sector's inner ends that lie near the helix beyond the outer end `s`. */
TPCD_INLINE void tpcd_list_kink_ends(const tpcd_match_args *a, const tpcd_state *s, int sector,
                                     tpcd_shortlist *list)
{
    const tpcd_detector *d = a->detector;
    const float aside_cm = tpcd_kink_parameters.max_aside_cm, time = tpcd_state_arrival(d, s);
    const float per_secant = 1 / sqrtf(1 + s->tgl * s->tgl);
    const float ahead_cm = tpcd_kink_parameters.max_gap_cm * per_secant,
                behind_cm = -tpcd_kink_parameters.max_overlap_cm * per_secant;
    const float bins_per_cm = -tpcd_side_of(d, s->sector) * s->tgl / d->cm_per_bin;
    const float ahead = ahead_cm * bins_per_cm, behind = behind_cm * bins_per_cm;
    const float slack = aside_cm / d->cm_per_bin;
    const tpcd_range near = tpcd_ends_to_search(a, sector, time + TPCD_MIN(ahead, behind) - slack,
                                                time, time + TPCD_MAX(ahead, behind) + slack);
    for (uint32_t first = near.begin; first < near.end; first += TPCD_LANES) {
        const tpcd_helix_offset off = tpcd_offset_from_helix(a, s, sector, first);
        const vm close = vm_before(first, near.end) & vf_below(off.aside_cm2, aside_cm * aside_cm) &
                         vf_above(off.along_cm, behind_cm) & vf_below(off.along_cm, ahead_cm);
        if (vm_any(close))
            tpcd_shortlist_offer(list, first, close, off.aside_cm2);
    }
}

TPCD_FN void tpcd_seek_daughters(const tpcd_match_args *a, uint32_t lower, tpcd_pairs *pairs)
{
    const tpcd_detector *d = a->detector;
    const tpcd_fit *fit = &a->legs.fit[lower];
    const tpcd_state *s = &fit->state[TPCD_OUTER];
    const int around = d->config.sectors_per_side;
    const float reach_cm =
        tpcd_kink_parameters.max_gap_cm * fabsf(s->snp) + tpcd_kink_parameters.max_aside_cm;
    tpcd_shortlist list;
    tpcd_shortlist_start(&list, true);
    for (int turn = -(int)d->has_neighbours; turn <= (int)d->has_neighbours; turn++)
        if (turn == 0 || (float)turn * s->y + reach_cm > s->x * d->boundary_slope)
            tpcd_list_kink_ends(
                a, s, s->sector / around * around + (s->sector + around + turn) % around, &list);
    if (list.overflowed)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_kink_pairs], 1);
    for (int i = 0; i < list.count; i++) {
        const uint32_t upper = a->order[list.item[i]];
        const int32_t *row = a->legs.fit[upper].row;
        if (!tpcd_may_have_kink(&a->legs, upper) ||
            fit->hits + a->legs.fit[upper].hits < d->min_clusters ||
            row[TPCD_INNER] <= fit->row[TPCD_INNER] || row[TPCD_OUTER] <= fit->row[TPCD_OUTER])
            continue;
        pairs->lower[pairs->count] = lower;
        pairs->upper[pairs->count++] = upper;
        if (pairs->count == TPCD_LANES)
            tpcd_judge_kinks(a, pairs);
    }
}

TPCD_FN void tpcd_match_kinks(const tpcd_kink_args *a, uint32_t begin, uint32_t end)
{
    const tpcd_match_args *m = &a->match;
    tpcd_pairs pairs;
    pairs.count = 0;
    for (uint32_t item = begin; item < end; item++)
        if (tpcd_may_have_kink(&m->legs, item) &&
            m->legs.fit[item].row[TPCD_OUTER] <
                m->detector->rows - tpcd_merger_parameters.min_free_rows)
            tpcd_seek_daughters(m, item, &pairs);
    if (pairs.count)
        tpcd_judge_kinks(m, &pairs);
}

#endif
