/* Finds the segments that are pieces of one track. Each segment's outer end looks among the inner
 * ends near it in time, in its own and the adjacent sectors on both sides. Those that pass a quick
 * comparison of tgl and qpt are brought to a common plane, and compared by χ² in all five
 * parameters. Every end records its best partner; join.h then joins them.
 *
 * Of a pair, the *lower* segment is the one on the inner rows, and the *upper* one continues it. */
#ifndef TPCD_CORE_STAGES_MERGER_MATCH_H
#define TPCD_CORE_STAGES_MERGER_MATCH_H

#include "core/stages/fit/parameters.h"
#include "core/stages/merger/parameters.h"
#include "core/track/bids.h"
#include "core/track/filter.h"
#include "core/track/shortlist.h"
#include "core/track/sorted.h"
#include "core/track/time0.h"

/* What the quick comparison needs of an end, in two groups of four floats, which one gather reads.
 * The second group has the segment's inner and outer row. Two ends pass if Δtgl² and Δqpt² are each
 * within the sum of their two limits:
 *
 *   for tgl:  quick_sigmas2 σ² + quick_tgl_slack² (1 + tgl²)
 *   for qpt:  quick_sigmas2 σ² + quick_qpt_slack² qpt² */
enum { TPCD_END_TGL, TPCD_END_TGL_LIMIT2, TPCD_END_QPT, TPCD_END_QPT_LIMIT2, TPCD_END_ROWS };

typedef struct {
    float value[2 * TPCD_END_ROWS];
} tpcd_end_summary;

/* An end's position. Its signal arrives at TIME + LAG, in bins. */
enum { TPCD_END_X, TPCD_END_Y, TPCD_END_TIME, TPCD_END_LAG, TPCD_END_POINT };

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_grouped ends;         /* the inner ones, by sector and time */
    uint32_t *order;           /* their lists */
    tpcd_end_summary *summary; /* in that order */
    float *point;              /* likewise, TPCD_END_POINT values each */
    uint32_t *counters;
    uint64_t *best; /* bids by end, zeroed */
    bool triggered; /* and without pile-up, so that every track's time is known */
} tpcd_match_args;

enum { TPCD_END_KEY_BITS = TPCD_KEY_TIME_BITS + 9 };

/* An end on the first rows continues nothing, and is sorted behind all sectors. */
TPCD_FN void tpcd_key_ends(const tpcd_match_args *a, uint32_t item)
{
    const tpcd_fit *fit = &a->legs.fit[item];
    const tpcd_state *inner = &fit->state[TPCD_INNER];
    const bool open = tpcd_is_fitted(&a->legs, item) &&
                      fit->row[TPCD_INNER] >= tpcd_merger_parameters.min_free_rows;
    a->ends.key[item] = tpcd_time_key((uint32_t)(open ? inner->sector : TPCD_MAX_SECTORS),
                                      tpcd_state_arrival(a->detector, inner));
    a->order[item] = item;
}

TPCD_INLINE tpcd_end_summary tpcd_summary_of(const tpcd_fit *fit, int end)
{
    const float tgl_slack = tpcd_merger_parameters.quick_tgl_slack;
    const float qpt_slack = tpcd_merger_parameters.quick_qpt_slack;
    const float sigmas2 = tpcd_merger_parameters.quick_sigmas2;
    const tpcd_state *s = &fit->state[end];
    const tpcd_end_summary summary = {
        {s->tgl, sigmas2 * s->ctt + tgl_slack * tgl_slack * (1 + s->tgl * s->tgl), s->qpt,
         sigmas2 * s->cqq + qpt_slack * qpt_slack * s->qpt * s->qpt, (float)fit->row[TPCD_INNER],
         (float)fit->row[TPCD_OUTER], 0, 0}};
    return summary;
}

TPCD_FN void tpcd_summarise_ends(const tpcd_match_args *a, uint32_t item)
{
    const tpcd_fit *fit = &a->legs.fit[a->order[item]];
    const tpcd_state *s = &fit->state[TPCD_INNER];
    const float point[TPCD_END_POINT] = {s->x, s->y, s->time,
                                         -tpcd_side_of(a->detector, s->sector) * s->z /
                                             a->detector->cm_per_bin};
    a->summary[item] = tpcd_summary_of(fit, TPCD_INNER);
    tpcd_copy_floats(a->point + (size_t)item * TPCD_END_POINT, point, TPCD_END_POINT);
}

typedef struct {
    uint32_t lower[TPCD_LANES], upper[TPCD_LANES]; /* lists */
    int count;
} tpcd_pairs;

/* Moves an outer and an inner end to the plane half way between them, in the frame of `upper`. */
TPCD_FN vm tpcd_bring_together(const tpcd_detector *d, tpcd_track *lower, tpcd_track *upper,
                               vm wanted)
{
    const tpcd_material below = tpcd_search_material(d, lower);
    const tpcd_material above = tpcd_search_material(d, upper);
    const vi sector = lower->sector;
    const vm elsewhere = wanted & vi_ne(tpcd_turn_between(d, sector, upper->sector), vi_all(0));
    wanted = (wanted & vm_not(elsewhere)) | tpcd_rotate(d, lower, upper->sector, elsewhere);
    lower->sector = sector; /* its side still says what its z means */
    const vf x = 0.5F * (lower->x + upper->x);
    return tpcd_transport(d, lower, &below, x, tpcd_fit_parameters.max_snp, wanted) &
           tpcd_transport(d, upper, &above, x, tpcd_fit_parameters.max_snp, wanted);
}

/* The electrode time T, in bins after a's `time`, if two states on one plane are one track on
 * opposite sides. Their z, T - ta on side A and tb - T on side C, are equal for T = (ta + tb) / 2,
 * where ta and tb are the times at which their signals arrive. */
TPCD_INLINE vf tpcd_crossing_lag(const tpcd_detector *d, const tpcd_track *a, const tpcd_track *b)
{
    return 0.5F * (tpcd_lag(d, a) + tpcd_lag(d, b) + (b->time - a->time));
}

TPCD_FN void tpcd_load_pairs(const tpcd_legs *legs, const tpcd_pairs *pairs, tpcd_track *lower,
                             tpcd_track *upper)
{
    TPCD_EACH_LANE (lane) {
        const int pair = lane < pairs->count ? lane : 0;
        tpcd_load_lane(lower, lane, &legs->fit[pairs->lower[pair]].state[TPCD_OUTER]);
        tpcd_load_lane(upper, lane, &legs->fit[pairs->upper[pair]].state[TPCD_INNER]);
    }
}

/* Compares a batch of pairs in full, and bids for those that pass. */
TPCD_FN void tpcd_judge_pairs(const tpcd_match_args *a, tpcd_pairs *pairs)
{
    const tpcd_detector *d = a->detector;
    tpcd_track lower, upper;
    tpcd_load_pairs(&a->legs, pairs, &lower, &upper);
    const vf gap = vf_abs(upper.x - lower.x);
    const vf latest = vf_max(tpcd_lag(d, &lower), tpcd_lag(d, &upper) + (upper.time - lower.time));
    tpcd_inflate(&lower, vf_all(tpcd_merger_parameters.inflation));
    tpcd_inflate(&upper, vf_all(tpcd_merger_parameters.inflation));
    vm agree = tpcd_bring_together(d, &lower, &upper, vm_all(true));

    /* Across the electrode, and with no trigger, some electrode time makes any two z agree. What is
     * left to test is that this time puts neither end beyond the electrode. */
    const vf sign = tpcd_side_sign(d, lower.sector);
    const vm crossing = vf_below(sign * tpcd_side_sign(d, upper.sector), 0);
    const vf beyond = vf_max(latest - tpcd_crossing_lag(d, &lower, &upper), vf_all(0));
    const vf dz = vf_select(crossing & vm_all(!a->triggered), 2.0F * beyond * d->cm_per_bin,
                            lower.z - upper.z + (upper.time - lower.time) * (sign * d->cm_per_bin));
    const vf chi2 = tpcd_transverse_chi2(&lower, &upper) +
                    tpcd_longitudinal_chi2(&lower, &upper, dz) +
                    vf_where(crossing, vf_all(tpcd_merger_parameters.crossing_chi2));
    agree = agree & vf_below(chi2, d->config.merge_chi2) &
            vf_below(vf_max(lower.cyy + upper.cyy, lower.czz + upper.czz),
                     tpcd_merger_parameters.max_variance_cm2);
    const vf cost = vf_abs(vf_fma(gap, vf_all(tpcd_merger_parameters.chi2_per_cm), chi2));
    TPCD_EACH_LANE (lane)
        if (lane < pairs->count && vm_lane(agree, lane))
            tpcd_bid(a->best, pairs->lower[lane] * TPCD_ENDS + TPCD_OUTER,
                     pairs->upper[lane] * TPCD_ENDS + TPCD_INNER, TPCD_LANE(cost, lane));
    pairs->count = 0;
}

/* The quick comparison. Both the inner and the outer row must also rise from one segment to the
 * next, so that links can never form a cycle. */
TPCD_INLINE vm tpcd_may_continue(const float *lower, const tpcd_end_summary *ends)
{
    vf upper[2 * TPCD_END_ROWS];
    vf_load_fours(ends->value, TPCD_LENGTH(upper), upper);
    const vf dt = lower[TPCD_END_TGL] - upper[TPCD_END_TGL],
             dq = lower[TPCD_END_QPT] - upper[TPCD_END_QPT];
    const vm alike =
        vf_lt(dt * dt, lower[TPCD_END_TGL_LIMIT2] + upper[TPCD_END_TGL_LIMIT2]) &
        vm_not(vf_gt(dq * dq, lower[TPCD_END_QPT_LIMIT2] + upper[TPCD_END_QPT_LIMIT2]));
    if (!vm_any(alike))
        return alike;
    vf_load_fours(ends->value + TPCD_END_ROWS, TPCD_LENGTH(upper), upper + TPCD_END_ROWS);
    return alike & vf_above(upper[TPCD_END_ROWS + TPCD_INNER], lower[TPCD_END_ROWS + TPCD_INNER]) &
           vf_above(upper[TPCD_END_ROWS + TPCD_OUTER], lower[TPCD_END_ROWS + TPCD_OUTER]);
}

typedef struct {
    vf along_cm;  /* transverse */
    vf aside_cm2; /* the squared distance from the helix */
} tpcd_helix_offset;

/* Roughly where a sector's inner ends, from `first` on, lie beside an outer end's helix. */
TPCD_INLINE tpcd_helix_offset tpcd_offset_from_helix(const tpcd_match_args *a, const tpcd_state *s,
                                                     int sector, uint32_t first)
{
    const tpcd_detector *d = a->detector;
    const int around = d->config.sectors_per_side;
    const int turn = (sector % around - s->sector % around + around) % around;
    const float side = tpcd_side_of(d, s->sector), curvature = s->qpt * d->curvature_per_qpt;
    const float cosine = sqrtf(1 - s->snp * s->snp);
    vf end[TPCD_END_POINT];
    vf_load_fours(a->point + (size_t)first * TPCD_END_POINT, TPCD_END_POINT, end);
    const vf dx = end[TPCD_END_X] * d->turn_cos[turn] - end[TPCD_END_Y] * d->turn_sin[turn] - s->x;
    const vf dy = end[TPCD_END_X] * d->turn_sin[turn] + end[TPCD_END_Y] * d->turn_cos[turn] - s->y;
    const vf along = dx * cosine + dy * s->snp;
    const vf across = dy * cosine - dx * s->snp - 0.5F * curvature * (dx * dx + dy * dy);
    const vf climb =
        s->tgl * along * vf_short_arc_ratio(vf_min(vf_square(curvature * along), vf_all(1)));
    const vf seen =
        (end[TPCD_END_TIME] - s->time + end[TPCD_END_LAG]) * (-side * d->cm_per_bin) - s->z;
    /* Across the electrode any two z can be made to agree, but neither end may lie beyond it. */
    const vf dz = tpcd_side_of(d, sector) == side ? seen - climb
                                                  : vf_max(vf_abs(seen) - vf_abs(climb), vf_all(0));
    const tpcd_helix_offset offset = {along, across * across + dz * dz};
    return offset;
}

/* In cm². It only ranks the candidates when there are too many. */
TPCD_INLINE vf tpcd_distance_from_helix(const tpcd_match_args *a, const tpcd_state *s, int sector,
                                        uint32_t first)
{
    const tpcd_helix_offset offset = tpcd_offset_from_helix(a, s, sector, first);
    return offset.aside_cm2 + tpcd_merger_parameters.rank_cm2_per_cm * vf_abs(offset.along_cm);
}

/* A sector's inner ends between two times; of too many, those around `time`. */
TPCD_INLINE tpcd_range tpcd_ends_to_search(const tpcd_match_args *a, int sector, float from,
                                           float time, float to)
{
    const uint32_t limit = tpcd_merger_parameters.max_ends_per_sector;
    tpcd_range near = tpcd_group_between(&a->ends, (uint32_t)sector, from, to);
    if (near.end - near.begin <= limit)
        return near;
    const uint32_t before = tpcd_first_at_least(a->ends.key + near.begin, near.end - near.begin,
                                                tpcd_time_key((uint32_t)sector, time));
    near.begin = TPCD_MIN(near.begin + before - TPCD_MIN(before, limit / 2), near.end - limit);
    near.end = near.begin + limit;
    tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_merge_searches], 1);
    return near;
}

/* Where an outer end looks on one side: in the sector at its own azimuth, and the two next to
 * it. */
typedef struct {
    int count, sector[3];
    tpcd_range ends[3];
} tpcd_end_search;

TPCD_INLINE void tpcd_list_ends(const tpcd_match_args *a, const tpcd_fit *lower,
                                const tpcd_end_search *search, tpcd_shortlist *list)
{
    const tpcd_end_summary own = tpcd_summary_of(lower, TPCD_OUTER);
    const tpcd_state state = lower->state[TPCD_OUTER];
    for (int i = 0; i < search->count; i++) {
        const tpcd_range near = search->ends[i];
        for (uint32_t first = near.begin; first < near.end; first += TPCD_LANES) {
            const vm may = tpcd_may_continue(own.value, a->summary + first);
            if (!vm_any(may))
                continue;
            tpcd_shortlist_offer(list, first, may & vm_before(first, near.end),
                                 list->ranked
                                     ? tpcd_distance_from_helix(a, &state, search->sector[i], first)
                                     : vf_all(0));
            if (!tpcd_shortlist_is_open(list))
                return;
        }
    }
}

/* `from` and `to` are the times between which the partner's signal may arrive. */
TPCD_FN void tpcd_pair_on_side(const tpcd_match_args *a, uint32_t lower, int side, float from,
                               float to, tpcd_pairs *pairs)
{
    const tpcd_detector *d = a->detector;
    const tpcd_fit *fit = &a->legs.fit[lower];
    const tpcd_state *s = &fit->state[TPCD_OUTER];
    const int around = d->config.sectors_per_side;
    tpcd_end_search search;
    search.count = 0;
    for (int turn = -(int)d->has_neighbours; turn <= (int)d->has_neighbours; turn++) {
        const int sector = side * around + (s->sector + around + turn) % around;
        search.sector[search.count] = sector;
        search.ends[search.count++] =
            tpcd_ends_to_search(a, sector, from, tpcd_state_arrival(d, s), to);
    }
    tpcd_shortlist list;
    tpcd_shortlist_start(&list, false);
    tpcd_list_ends(a, fit, &search, &list);
    if (list.overflowed) {
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_merge_pairs], 1);
        tpcd_shortlist_start(&list, true);
        tpcd_list_ends(a, fit, &search, &list);
    }
    for (int i = 0; i < list.count; i++) {
        pairs->lower[pairs->count] = lower;
        pairs->upper[pairs->count++] = a->order[list.item[i]];
        if (pairs->count == TPCD_LANES)
            tpcd_judge_pairs(a, pairs);
    }
}

TPCD_FN void tpcd_pair_outer_end(const tpcd_match_args *a, uint32_t lower, tpcd_pairs *pairs)
{
    const float slack_bins = tpcd_merger_parameters.time_slack_bins;
    const tpcd_detector *d = a->detector;
    const tpcd_state *s = &a->legs.fit[lower].state[TPCD_OUTER];
    const int side = s->sector / d->config.sectors_per_side;
    const float time = tpcd_state_arrival(d, s),
                bins_per_cm = (side ? s->tgl : -s->tgl) / d->cm_per_bin;
    const float ahead = bins_per_cm * tpcd_merger_parameters.max_gap_cm,
                behind = -bins_per_cm * tpcd_merger_parameters.max_overlap_cm;
    const float reach =
        fabsf(bins_per_cm) * tpcd_merger_parameters.max_crossing_gap_cm + slack_bins;
    tpcd_pair_on_side(a, lower, side, time + TPCD_MIN(ahead, behind) - slack_bins,
                      time + TPCD_MAX(ahead, behind) + slack_bins, pairs);
    if (d->config.merge_electrode && d->config.sides > 1 &&
        a->legs.lists.list[lower].sides != TPCD_BOTH_SIDES)
        tpcd_pair_on_side(a, lower, 1 - side, time - reach, time + reach, pairs);
}

TPCD_FN void tpcd_match_ends(const tpcd_match_args *a, uint32_t first, uint32_t count)
{
    tpcd_pairs pairs;
    pairs.count = 0;
    for (uint32_t item = first; item < count && item - first < TPCD_LANES; item++)
        if (tpcd_is_fitted(&a->legs, item) &&
            a->legs.fit[item].row[TPCD_OUTER] <
                a->detector->rows - tpcd_merger_parameters.min_free_rows)
            tpcd_pair_outer_end(a, item, &pairs);
    if (pairs.count)
        tpcd_judge_pairs(a, &pairs);
}

#endif
