/* Parts the lists in which the fit has found a break. The inner part keeps the list's place, and
 * the outer part becomes a new list. Both keep their hits where they are. That is a trial: the
 * parts are fitted, and joined again unless they then look like two particles. */
#ifndef TPCD_CORE_STAGES_KINKS_PART_H
#define TPCD_CORE_STAGES_KINKS_PART_H

#include "core/stages/kinks/odds.h"
#include "core/stages/kinks/parameters.h"
#include "core/track/hits.h"

/* What a list was before it was parted. */
typedef struct {
    tpcd_hit_list list;
    tpcd_fit fit;
} tpcd_whole_leg;

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    uint32_t *breaks;      /* by list, zeroed: 1 if it is to be parted, then offsets */
    uint32_t *needs_refit; /* by list, old or new */
    uint32_t *new_count;   /* of lists */
    tpcd_whole_leg *whole; /* by break */
    uint8_t *whole_fate;   /* parallel to the legs' `fate`, for the lists that are parted */
    uint32_t *tally;       /* zeroed: the long legs without a clear break, and with one */
} tpcd_part_args;

TPCD_INLINE uint8_t tpcd_side_of_hit(const tpcd_hits *h, uint32_t hit)
{
    return (uint8_t)(tpcd_side_of(h->detector, h->clusters.sector[hit]) > 0 ? TPCD_SIDE_A
                                                                            : TPCD_SIDE_C);
}

/* Some of a list's hits, as a list of their own. It is empty if they are too few to fit. */
TPCD_FN tpcd_hit_list tpcd_part_of(const tpcd_hits *h, const tpcd_legs *legs, tpcd_hit_list whole,
                                   uint32_t from, uint32_t to)
{
    tpcd_hit_list part = whole;
    part.begin += from;
    part.count = to - from < tpcd_kink_parameters.min_part_hits ? 0 : to - from;
    if (whole.sides != TPCD_BOTH_SIDES)
        return part;
    part.sides = 0;
    for (uint32_t i = part.begin; i < part.begin + part.count; i++)
        part.sides |= tpcd_side_of_hit(h, legs->lists.hit[i]);
    if (part.sides != TPCD_BOTH_SIDES && part.source == TPCD_TIME0_ELECTRODE)
        part.source = TPCD_TIME0_ASSUMED;
    return part;
}

/* How many of a list's hits lie on rows below `row`. */
TPCD_FN uint32_t tpcd_hits_below(const tpcd_hits *h, const tpcd_legs *legs, tpcd_hit_list list,
                                 int row)
{
    uint32_t low = 0;
    for (uint32_t high = list.count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (h->clusters.row[legs->lists.hit[list.begin + middle]] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

TPCD_FN void tpcd_tally_breaks(const tpcd_part_args *a, uint32_t item)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_fit *fit = &a->legs.fit[item];
    if ((float)a->legs.lists.list[item].count >
            tpcd_kink_parameters.long_leg_rows * (float)d->rows &&
        fit->points)
        tpcd_atomic_add(
            &a->tally[fit->break_chi2 > tpcd_kink_parameters.clear_gain * d->config.break_chi2], 1);
}

/* Few particles decay. If far more of a frame's tracks break, its calibration bends them. */
TPCD_INLINE bool tpcd_breaks_are_common(const uint32_t *tally)
{
    return (float)tally[1] > tpcd_kink_parameters.max_broken_share * (float)(tally[0] + tally[1]) +
                                 tpcd_kink_parameters.broken_slack;
}

/* A part that is too short to fit is dropped with no trial, so that takes a higher score. */
TPCD_FN void tpcd_flag_breaks(const tpcd_part_args *a, uint32_t item)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_fit *fit = &a->legs.fit[item];
    if (!tpcd_is_fitted(&a->legs, item) ||
        !(fit->break_chi2 > tpcd_kink_parameters.min_trial_gain * d->config.break_chi2))
        return;
    const float score = tpcd_trial_score(d, fit);
    if (!(score > 0))
        return;
    if (tpcd_breaks_are_common(a->tally)) {
        tpcd_atomic_add(&a->hits.counters[TPCD_COUNT_breaks_ignored], 1);
        return;
    }
    const tpcd_hit_list list = a->legs.lists.list[item];
    const uint32_t inner = tpcd_hits_below(&a->hits, &a->legs, list, fit->break_row);
    a->breaks[item] = TPCD_MIN(inner, list.count - inner) >= tpcd_kink_parameters.min_part_hits ||
                      score > tpcd_kink_parameters.min_drop_score;
}

TPCD_FN void tpcd_part_lists(const tpcd_part_args *a, uint32_t item)
{
    const tpcd_hit_lists *lists = &a->legs.lists;
    const uint32_t count = tpcd_counted(lists->count);
    const uint32_t room = tpcd_room_for_breaks(count);
    const uint32_t added = count + a->breaks[item];
    if (item == 0)
        *a->new_count = TPCD_MIN(count + a->breaks[count], room);
    if (a->breaks[item + 1] == a->breaks[item])
        return;
    if (added >= room) {
        tpcd_atomic_add(&a->hits.counters[TPCD_COUNT_capped_breaks], 1);
        return;
    }
    const tpcd_hit_list whole = a->whole[a->breaks[item]].list = lists->list[item];
    a->whole[a->breaks[item]].fit = a->legs.fit[item];
    memcpy(a->whole_fate + whole.begin, a->legs.fate + whole.begin, whole.count);
    const uint32_t inner = tpcd_hits_below(&a->hits, &a->legs, whole, a->legs.fit[item].break_row);
    lists->list[item] = tpcd_part_of(&a->hits, &a->legs, whole, 0, inner);
    lists->list[added] = tpcd_part_of(&a->hits, &a->legs, whole, inner, whole.count);
    memset(&a->legs.fit[added], 0, sizeof(tpcd_fit));
    a->needs_refit[item] = lists->list[item].count > 0;
    a->needs_refit[added] = lists->list[added].count > 0;
}

TPCD_FN bool tpcd_break_holds(const tpcd_part_args *a, uint32_t lower, uint32_t upper)
{
    const tpcd_fit *fit = a->legs.fit;
    const tpcd_pairs pair = {{lower}, {upper}, 1};
    tpcd_kink_vertex v;
    tpcd_find_kink_vertex(a->hits.detector, &a->legs, &pair, &v);
    return vm_lane(v.found, 0) &&
           tpcd_break_score(a->hits.detector, &v, &a->whole[a->breaks[lower]].fit, &fit[lower],
                            &fit[upper]) > 0;
}

/* Once the parts have their own fits, those that are likelier to be one particle are one list
 * again, with its old fit. The outer part is left empty. */
TPCD_FN void tpcd_mend_breaks(const tpcd_part_args *a, uint32_t item)
{
    const tpcd_hit_lists *lists = &a->legs.lists;
    const uint32_t added = tpcd_counted(lists->count) + a->breaks[item];
    if (a->breaks[item + 1] == a->breaks[item] || added >= *a->new_count)
        return;
    if (tpcd_is_fitted(&a->legs, item) && tpcd_is_fitted(&a->legs, added)) {
        if (!tpcd_break_holds(a, item, added)) {
            const tpcd_whole_leg *whole = &a->whole[a->breaks[item]];
            lists->list[item] = whole->list;
            a->legs.fit[item] = whole->fit;
            memcpy(a->legs.fate + whole->list.begin, a->whole_fate + whole->list.begin,
                   whole->list.count);
            lists->list[added].count = 0;
            return;
        }
    }
    tpcd_atomic_add(&a->hits.counters[TPCD_COUNT_breaks], 1);
}

#endif
