/* Finds seeds: five hits on evenly spaced rows that lie nearly on a straight line. They are
 * numbered 0 to 4 outward. Each free hit on one of the round's seed rows is tried as hit 2, and
 * each free *neighbour* in a wide window as hit 3. The other three are then looked up near a
 * straight line:
 *
 *   hit 1 from hits 3 and 2,   hit 4 from 1 and 3,   hit 0 from 3 and 1.
 *
 * The *seed residual* is the sum of their three squared distances from those predictions, in units
 * of the tolerance. The neighbour with the least one wins, and hit 2 becomes a *start hit*.
 *
 * Free hits, and then pairs of hits 2 and 3, are queued until there is one for each lane. */
#ifndef TPCD_CORE_STAGES_TRACKER_SEEDS_H
#define TPCD_CORE_STAGES_TRACKER_SEEDS_H

#include "core/stages/tracker/parameters.h"
#include "core/track/nearest.h"

enum { TPCD_SEED_MIDDLE = TPCD_SEED_HITS / 2, TPCD_MAX_SEED_ROWS = 16 };

typedef struct {
    int32_t row_count, row[TPCD_MAX_SEED_ROWS]; /* of the seeds' middle hits */
    int32_t step;                               /* rows from one hit to the next */
    float max_y_slope;                          /* dy/dx against the radial direction */
    float max_z_slope;
    uint32_t number;
} tpcd_round;

typedef struct {
    uint32_t hit[TPCD_SEED_HITS]; /* by rising row */
} tpcd_seed;

typedef struct {
    tpcd_hits hits;
    const uint32_t *weight; /* by hit: 0 if it is free */
    tpcd_round round;
    uint32_t max_row_hits; /* of a row with more, an even sample is tried */
    uint32_t *first_item;  /* by sector and seed row: counts of hits, then offsets */
    tpcd_seed *seed;       /* by item, where it is a start hit */
    uint32_t *is_start;
} tpcd_seed_args;

TPCD_FN uint32_t tpcd_seed_row(const tpcd_seed_args *a, uint32_t index)
{
    const uint32_t rows = (uint32_t)a->round.row_count;
    return index / rows * (uint32_t)a->hits.detector->rows + (uint32_t)a->round.row[index % rows];
}

TPCD_FN void tpcd_count_seed_hits(const tpcd_seed_args *a, uint32_t index)
{
    const uint32_t all_row = tpcd_seed_row(a, index);
    const uint32_t hits = tpcd_row_begin(&a->hits, all_row + 1) - tpcd_row_begin(&a->hits, all_row);
    a->first_item[index] = TPCD_MIN(hits, a->max_row_hits);
}

TPCD_INLINE uint32_t tpcd_seed_hit(const tpcd_seed_args *a, uint32_t all_row, uint32_t place)
{
    const uint32_t begin = tpcd_row_begin(&a->hits, all_row);
    const uint64_t hits = tpcd_row_begin(&a->hits, all_row + 1) - begin;
    return begin + (hits > a->max_row_hits ? (uint32_t)(place * hits / a->max_row_hits) : place);
}

/* A seed in the making in each lane. u is the position along the row in cm, toward higher pads, and
 * t is the time in bins after `origin`, the middle hit's. */
typedef struct {
    vi all_row, row; /* of the middle hit */
    vi hit[TPCD_SEED_HITS];
    vf x[TPCD_SEED_HITS], u[TPCD_SEED_HITS], t[TPCD_SEED_HITS];
    vi origin_packed;
    vf origin, origin_pad, tolerance;
} tpcd_seed_candidates;

TPCD_INLINE tpcd_row_lanes tpcd_row_of_seed_hit(const tpcd_seed_args *a,
                                                const tpcd_seed_candidates *c, int place)
{
    return tpcd_rows_at(a->hits.detector, c->row + (place - TPCD_SEED_MIDDLE) * a->round.step);
}

TPCD_INLINE void tpcd_set_seed_hits(const tpcd_hits *h, tpcd_seed_candidates *c, int place, vi hit,
                                    tpcd_row_lanes r)
{
    const vi packed = vi_gather(h->packed, hit);
    const vf pads = vf_of(tpcd_wrapped((packed >> 16) - (c->origin_packed >> 16), 16)) *
                    (1 / TPCD_STEPS_PER_PAD);
    c->hit[place] = hit;
    c->x[place] = r.x;
    c->u[place] = (c->origin_pad + pads - r.middle_pad) * r.pad_width;
    c->t[place] = vf_of(tpcd_wrapped((packed & 0xffff) - (c->origin_packed & 0xffff), 16)) *
                  (1 / h->steps_per_bin);
}

TPCD_INLINE void tpcd_open_seeds(const tpcd_hits *h, tpcd_seed_candidates *c, vi hit, vi all_row)
{
    const tpcd_detector *d = h->detector;
    const vi pad = tpcd_steps_of(vf_gather(h->clusters.pad, hit) * TPCD_STEPS_PER_PAD);
    c->all_row = all_row;
    c->row = vi_gather_bytes(h->clusters.row, hit);
    c->origin = vf_gather(h->clusters.time, hit);
    c->origin_pad = vf_of(pad) * (1 / TPCD_STEPS_PER_PAD);
    c->origin_packed = tpcd_pack_steps_in_lanes(pad, tpcd_steps_of(c->origin * h->steps_per_bin));
    const tpcd_row_lanes r = tpcd_rows_at(d, c->row);
    c->tolerance = d->config.seed_tolerance * vf_max(vf_all(d->cm_per_bin), r.pad_width);
    tpcd_set_seed_hits(h, c, TPCD_SEED_MIDDLE, hit, r);
}

/* The windows of these half widths around (u, t) on one of the seeds' rows, with their hit ranges.
 */
TPCD_INLINE tpcd_windows tpcd_seed_windows(const tpcd_seed_args *a, const tpcd_seed_candidates *c,
                                           int place, tpcd_row_lanes r, vf u, vf t, vf u_reach,
                                           vf t_reach, vm wanted)
{
    tpcd_windows w;
    const tpcd_cell_spans cells = tpcd_place_windows(
        &a->hits, &w, c->all_row + (place - TPCD_SEED_MIDDLE) * a->round.step,
        (u / r.pad_width + r.middle_pad) * TPCD_STEPS_PER_PAD,
        u_reach / r.pad_width * TPCD_STEPS_PER_PAD, c->origin, t, t_reach, wanted);
    tpcd_read_hit_ranges(&a->hits, &w, &cells);
    return w;
}

/* Takes the hit nearest to the line from `from` through `through`, and adds its squared distance in
 * tolerances to the residual. Returns the lanes in which that is below 1. */
TPCD_INLINE vm tpcd_extend_seeds(const tpcd_seed_args *a, tpcd_seed_candidates *c, int from,
                                 int through, int place, vf u_tolerance, vf t_tolerance,
                                 vf *residual, vm wanted)
{
    const tpcd_row_lanes r = tpcd_row_of_seed_hit(a, c, place);
    const vf ahead = (r.x - c->x[through]) / (c->x[through] - c->x[from]);
    const vf u = c->u[through] + (c->u[through] - c->u[from]) * ahead;
    const vf t = c->t[through] + (c->t[through] - c->t[from]) * ahead;
    tpcd_windows w = tpcd_seed_windows(a, c, place, r, u, t, u_tolerance, t_tolerance, wanted);
    const vi nearest = tpcd_nearest_in_each(&a->hits, &w);
    const vf distance = vf_of(nearest >> (int)TPCD_PLACE_BITS) / (float)TPCD_WINDOW_RADIUS2;
    const vm found = wanted & vf_below(distance, 1);
    tpcd_set_seed_hits(&a->hits, c, place, vi_where(found, tpcd_nearest_hits(&w, nearest)), r);
    *residual = *residual + distance;
    return found;
}

/* Completes the seeds whose hits 2 and 3 are set, and returns those that hold. The tolerance grows
 * with a seed's slope, since a steep track leaves wide clusters. */
TPCD_INLINE vm tpcd_complete_seeds(const tpcd_seed_args *a, tpcd_seed_candidates *c, vf *residual,
                                   vm holds)
{
    const tpcd_detector *d = a->hits.detector;
    const float floor_cm = tpcd_tracker_parameters.seed_floor_sigmas * d->config.error_floor;
    const float bins_per_cm = 1 / d->cm_per_bin;
    const vf base = c->tolerance * c->tolerance + floor_cm * floor_cm;
    const vf per_rise = tpcd_tracker_parameters.seed_slope_tolerance *
                        vf_gather(d->row_pitch, c->row) / (c->x[3] - c->x[2]);
    const vf by_u = (c->u[3] - c->u[2]) * per_rise, by_t = c->t[3] * per_rise;
    const vf u_tolerance = vf_sqrt(base + by_u * by_u);
    const vf t_tolerance = vf_sqrt(base * bins_per_cm * bins_per_cm + by_t * by_t);

    *residual = vf_all(0);
    holds = tpcd_extend_seeds(a, c, 3, 2, 1, u_tolerance, t_tolerance, residual, holds);
    if (!vm_any(holds))
        return holds;
    holds = tpcd_extend_seeds(a, c, 1, 3, 4, u_tolerance, t_tolerance, residual, holds);
    if (!vm_any(holds))
        return holds;
    holds = tpcd_extend_seeds(a, c, 3, 1, 0, u_tolerance, t_tolerance, residual, holds);
    if (!vm_any(holds))
        return holds;
    const vi none = vi_all(0);
    const vi taken = vi_count(vi_ne(vi_gather(a->weight, c->hit[0]), none)) +
                     vi_count(vi_ne(vi_gather(a->weight, c->hit[1]), none)) +
                     vi_count(vi_ne(vi_gather(a->weight, c->hit[4]), none));
    return holds & vm_not(vi_lt(vi_all(tpcd_tracker_parameters.seed_max_taken_hits), taken));
}

/* Middle hits with their items, and in a queue of pairs also their neighbours. */
typedef struct {
    uint32_t item[TPCD_LANES], all_row[TPCD_LANES], hit[TPCD_LANES], neighbour[TPCD_LANES];
    uint32_t count;
} tpcd_seed_queue;

/* Pairs come in order of their items, so only the last item's best residual is needed. */
typedef struct {
    tpcd_seed_queue pairs;
    uint32_t best_item;
    float least_residual;
} tpcd_seed_contest;

TPCD_FN void tpcd_judge_seed_pairs(const tpcd_seed_args *a, tpcd_seed_contest *contest)
{
    tpcd_seed_queue *q = &contest->pairs;
    vm live;
    const vi slot = vi_items(0, q->count, &live);
    q->count = 0;
    tpcd_seed_candidates c;
    tpcd_open_seeds(&a->hits, &c, vi_gather(q->hit, slot), vi_gather(q->all_row, slot));
    tpcd_set_seed_hits(&a->hits, &c, 3, vi_gather(q->neighbour, slot),
                       tpcd_row_of_seed_hit(a, &c, 3));
    vf residual;
    const vm holds = tpcd_complete_seeds(a, &c, &residual, live);
    TPCD_EACH_LANE_OF (holds, lane) {
        const uint32_t item = q->item[lane];
        if (item == contest->best_item && !(TPCD_LANE(residual, lane) < contest->least_residual))
            continue;
        contest->best_item = item;
        contest->least_residual = TPCD_LANE(residual, lane);
        a->is_start[item] = 1;
        TPCD_UNROLLED
        for (int i = 0; i < TPCD_SEED_HITS; i++)
            a->seed[item].hit[i] = (uint32_t)TPCD_LANE(c.hit[i], lane);
    }
}

/* Bounds the work in a *pile*: more hits within a bin of one time than the row has pads. Digits
 * cannot give that, but given clusters can. A pile's tracks cannot be told apart, so once an
 * earlier round has taken part of it, the rest would give only clones. And every search reads the
 * whole pile, so the higher it is, the fewer of its hits start a seed, and the narrower their
 * window.
 *
 * Returns the window's half width along the row: `reach_cm` outside a pile, and 0 for no seed. */
TPCD_FN float tpcd_reach_in_pile(const tpcd_seed_args *a, uint32_t all_row, uint32_t hit,
                                 float reach_cm)
{
    const uint32_t sample = tpcd_tracker_parameters.pile_sample_hits;
    const float neighbours_each_way = tpcd_tracker_parameters.pile_neighbours_each_way;
    const tpcd_hits *h = &a->hits;
    const uint32_t pads = (uint32_t)h->detector->pads[h->clusters.row[hit]];
    const tpcd_hit_range range = tpcd_hit_range_around(
        h, h->grid + (size_t)all_row * h->shape->cells, 0, 1, h->clusters.time[hit], 0, 1);
    const tpcd_range pile = tpcd_narrow_hit_range(h->packed, range.hits, range.window);
    if (pile.end - pile.begin <= TPCD_MAX(pads, (uint32_t)TPCD_LONG_RANGE_HITS))
        return reach_cm;
    tpcd_atomic_add(&h->counters[TPCD_COUNT_capped_seed_hits], 1);
    const uint32_t first = TPCD_MIN(hit, pile.end - sample);
    uint32_t taken = 0;
    for (uint32_t i = first; i < first + sample; i++)
        taken += a->weight[i] != 0;
    const float per_pad = (float)(pile.end - pile.begin) / (float)pads,
                excess = per_pad / tpcd_tracker_parameters.pile_thinning_hits_per_pad;
    const uint32_t stride = (uint32_t)tpcd_clamp(excess * excess + 1, 1, TPCD_MAX_STEPS);
    if (taken > tpcd_tracker_parameters.pile_max_taken_hits || (hit - pile.begin) % stride != 0)
        return 0;
    return TPCD_MIN(reach_cm,
                    neighbours_each_way * h->detector->pad_width[h->clusters.row[hit]] / per_pad);
}

/* Where the queued hits seek their neighbours. In a pile some get an empty hit range. */
TPCD_INLINE tpcd_windows tpcd_neighbour_windows(const tpcd_seed_args *a, const tpcd_seed_queue *q)
{
    const float margin = tpcd_tracker_parameters.seed_window_margin;
    vm live;
    const vi slot = vi_items(0, q->count, &live);
    tpcd_seed_candidates c;
    tpcd_open_seeds(&a->hits, &c, vi_gather(q->hit, slot), vi_gather(q->all_row, slot));
    const tpcd_row_lanes r = tpcd_row_of_seed_hit(a, &c, 3);
    const vf dx = r.x - c.x[2], u = c.u[2] * r.x / c.x[2], t = vf_all(0);
    vf u_reach = margin * (a->round.max_y_slope * dx + c.tolerance);
    const vf t_reach =
        margin * (a->round.max_z_slope * dx + c.tolerance) * (1 / a->hits.detector->cm_per_bin);
    tpcd_windows w = tpcd_seed_windows(a, &c, 3, r, u, t, u_reach, t_reach, live);
    const vm crowded = vi_lt(vi_all(TPCD_LONG_RANGE_HITS), w.count);
    if (!vm_any(crowded))
        return w;
    TPCD_EACH_LANE_OF (crowded, lane)
        TPCD_LANE(u_reach, lane) =
            tpcd_reach_in_pile(a, q->all_row[lane], q->hit[lane], TPCD_LANE(u_reach, lane));
    w = tpcd_seed_windows(a, &c, 3, r, u, t, u_reach, t_reach, live & vf_above(u_reach, 0));
    TPCD_EACH_LANE (lane)
        tpcd_shorten_hit_range(&a->hits, &w, lane);
    return w;
}

/* Pairs one of the queued hits with each free hit in its window. */
TPCD_INLINE void tpcd_pair_seed_hit(const tpcd_seed_args *a, const tpcd_seed_queue *q,
                                    const tpcd_windows *w, int lane, tpcd_seed_contest *contest)
{
    tpcd_seed_queue *pairs = &contest->pairs;
    const uint32_t begin = (uint32_t)TPCD_LANE(w->begin, lane),
                   end = begin + (uint32_t)TPCD_LANE(w->count, lane);
    uint32_t neighbours = 0;
    for (uint32_t first = begin; first < end; first += 32)
        for (uint32_t bits = tpcd_within_first(a->hits.packed + first, end - first,
                                               tpcd_window_in_lane(w, lane), 32);
             bits; bits &= bits - 1) {
            const uint32_t hit = first + (uint32_t)tpcd_trailing_zeros(bits);
            const uint32_t is_free = a->weight[hit] == 0, slot = pairs->count % TPCD_LANES;
            neighbours += is_free;
            if (neighbours > TPCD_SEED_MAX_NEIGHBOURS) {
                tpcd_atomic_add(&a->hits.counters[TPCD_COUNT_capped_seed_neighbours], 1);
                return;
            }
            pairs->item[slot] = q->item[lane];
            pairs->all_row[slot] = q->all_row[lane];
            pairs->hit[slot] = q->hit[lane];
            pairs->neighbour[slot] = hit;
            pairs->count += is_free;
            if (pairs->count == TPCD_LANES)
                tpcd_judge_seed_pairs(a, contest);
        }
}

TPCD_FN void tpcd_pair_seed_hits(const tpcd_seed_args *a, tpcd_seed_queue *q,
                                 tpcd_seed_contest *contest)
{
    const tpcd_windows w = tpcd_neighbour_windows(a, q);
    TPCD_EACH_LANE (lane)
        tpcd_pair_seed_hit(a, q, &w, lane, contest);
    q->count = 0;
}

/* An item is a hit on one of the round's seed rows. */
TPCD_FN void tpcd_find_start_hits(const tpcd_seed_args *a, uint32_t first, uint32_t end)
{
    uint32_t index = 0, high = (uint32_t)(a->hits.detector->sectors * a->round.row_count);
    while (high - index > 1) {
        const uint32_t middle = (index + high) / 2;
        if (a->first_item[middle] <= first)
            index = middle;
        else
            high = middle;
    }
    uint32_t all_row = tpcd_seed_row(a, index);
    tpcd_seed_queue free_hits;
    tpcd_seed_contest contest;
    free_hits.count = contest.pairs.count = 0;
    contest.best_item = end;
    contest.least_residual = 0;
    for (uint32_t item = first; item < end; item++) {
        while (a->first_item[index + 1] <= item)
            all_row = tpcd_seed_row(a, ++index);
        const uint32_t slot = free_hits.count % TPCD_LANES;
        free_hits.item[slot] = item;
        free_hits.all_row[slot] = all_row;
        free_hits.hit[slot] = tpcd_seed_hit(a, all_row, item - a->first_item[index]);
        free_hits.count += !a->weight[free_hits.hit[slot]];
        if (free_hits.count == TPCD_LANES || (free_hits.count && item + 1 == end))
            tpcd_pair_seed_hits(a, &free_hits, &contest);
    }
    if (TPCD_LANES > 1 && contest.pairs.count)
        tpcd_judge_seed_pairs(a, &contest);
}

#endif
