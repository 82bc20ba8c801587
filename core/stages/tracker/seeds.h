/* Finds seeds: five hits on evenly spaced rows that lie nearly on a straight line. They are
 * numbered 0 to 4 outward. Each free hit on one of the round's seed rows is tried as hit 2, and
 * each free *neighbour* in a wide window as hit 3. The other three are then looked up near a
 * straight line:
 *
 *   hit 1 from hits 3 and 2,   hit 4 from 1 and 3,   hit 0 from 3 and 1.
 *
 * The *seed residual* is the sum of their three squared distances from those predictions, in units
 * of the tolerance. The neighbour with the least one wins, and hit 2 becomes a *start hit*. */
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

/* A seed in the making. u is the position along the row in cm, toward higher pads, and t is the
 * time in bins after `origin`, the middle hit's. */
typedef struct {
    const tpcd_hits *hits;
    const uint32_t *grid[TPCD_SEED_HITS];
    uint32_t origin_packed;
    float x[TPCD_SEED_HITS], pad_width[TPCD_SEED_HITS], middle_pad[TPCD_SEED_HITS];
    float u[TPCD_SEED_HITS], t[TPCD_SEED_HITS];
    float origin, origin_pad, bins_per_step, pitch, bins_per_cm, tolerance;
    tpcd_seed seed;
} tpcd_seed_candidate;

TPCD_INLINE void tpcd_set_seed_hit(tpcd_seed_candidate *c, int place, uint32_t hit)
{
    c->seed.hit[place] = hit;
    const uint32_t packed = c->hits->packed[hit];
    const float pads = (float)tpcd_pad_steps(packed, c->origin_packed) * (1 / TPCD_STEPS_PER_PAD);
    c->u[place] = (c->origin_pad + pads - c->middle_pad[place]) * c->pad_width[place];
    c->t[place] = (float)tpcd_time_steps(packed, c->origin_packed) * c->bins_per_step;
}

/* The window of these half widths around (u, t) on one of the seed's rows, and its hit range. */
TPCD_INLINE tpcd_hit_range tpcd_seed_hit_range(const tpcd_seed_candidate *c, int place, float u,
                                               float t, float u_reach, float t_reach)
{
    return tpcd_hit_range_around(c->hits, c->grid[place],
                                 u / c->pad_width[place] + c->middle_pad[place],
                                 u_reach / c->pad_width[place], c->origin, t, t_reach);
}

/* Takes the hit nearest to the line from `from` through `through`. Returns its squared distance
 * in tolerances, which is over 1 if there is none. */
TPCD_INLINE float tpcd_extend_seed(tpcd_seed_candidate *c, int from, int through, int place,
                                   float u_tolerance, float t_tolerance)
{
    const float ahead = (c->x[place] - c->x[through]) / (c->x[through] - c->x[from]);
    const float u = c->u[through] + (c->u[through] - c->u[from]) * ahead;
    const float t = c->t[through] + (c->t[through] - c->t[from]) * ahead;
    const tpcd_hit_range range = tpcd_seed_hit_range(c, place, u, t, u_tolerance, t_tolerance);
    const tpcd_range near = tpcd_hits_to_search(c->hits, *range.begin, *range.end, range.window);
    const uint32_t nearest =
        tpcd_nearest(c->hits->packed + near.begin, near.end - near.begin, range.window);
    const float distance = (float)(nearest >> TPCD_PLACE_BITS) / TPCD_WINDOW_RADIUS2;
    if (distance < 1)
        tpcd_set_seed_hit(c, place, near.begin + tpcd_place_in_range(nearest));
    return distance;
}

/* Completes a seed whose hits 2 and 3 are set. Returns its residual, or `limit` if it fails. The
 * tolerance grows with the seed's slope, since a steep track leaves wide clusters. */
TPCD_INLINE float tpcd_seed_residual(tpcd_seed_candidate *c, const uint32_t *weight, float limit)
{
    const float floor_cm =
        tpcd_tracker_parameters.seed_floor_sigmas * c->hits->detector->config.error_floor;
    const float base = c->tolerance * c->tolerance + floor_cm * floor_cm;
    const float per_rise =
        tpcd_tracker_parameters.seed_slope_tolerance * c->pitch / (c->x[3] - c->x[2]);
    const float by_u = (c->u[3] - c->u[2]) * per_rise, by_t = c->t[3] * per_rise;
    const float u_tolerance = sqrtf(base + by_u * by_u);
    const float t_tolerance = sqrtf(base * c->bins_per_cm * c->bins_per_cm + by_t * by_t);

    const float below = tpcd_extend_seed(c, 3, 2, 1, u_tolerance, t_tolerance);
    if (!(below < 1 && below < limit))
        return limit;
    const float top = tpcd_extend_seed(c, 1, 3, 4, u_tolerance, t_tolerance);
    if (!(top < 1))
        return limit;
    const float bottom = tpcd_extend_seed(c, 3, 1, 0, u_tolerance, t_tolerance);
    if (!(bottom < 1))
        return limit;
    const uint32_t *hit = c->seed.hit;
    const int taken = (weight[hit[0]] != 0) + (weight[hit[1]] != 0) + (weight[hit[4]] != 0);
    return taken > tpcd_tracker_parameters.seed_max_taken_hits ? limit : below + top + bottom;
}

/* Bounds the work in a *pile*: more hits within a bin of one time than the row has pads. Digits
 * cannot give that, but given clusters can. A pile's tracks cannot be told apart, so once an
 * earlier round has taken part of it, the rest would give only clones. And every search reads the
 * whole pile, so the higher it is, the fewer of its hits start a seed, and the narrower their
 * window.
 *
 * Returns the window's half width along the row: `reach_cm` outside a pile, and 0 for no seed. */
TPCD_FN float tpcd_reach_in_pile(const tpcd_seed_args *a, const tpcd_seed_candidate *c,
                                 uint32_t hit, float reach_cm)
{
    const uint32_t sample = tpcd_tracker_parameters.pile_sample_hits;
    const float neighbours_each_way = tpcd_tracker_parameters.pile_neighbours_each_way;
    const tpcd_hits *h = &a->hits;
    const uint32_t pads = (uint32_t)h->detector->pads[h->clusters.row[hit]];
    const tpcd_hit_range range = tpcd_seed_hit_range(c, TPCD_SEED_MIDDLE, 0, 0, 1, 1);
    const tpcd_range cells = {*range.begin, *range.end};
    const tpcd_range pile = tpcd_narrow_hit_range(h->packed, cells, range.window);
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
    return TPCD_MIN(reach_cm, neighbours_each_way * c->pad_width[TPCD_SEED_MIDDLE] / per_pad);
}

/* Lists the free hits in a window, and returns their number. */
TPCD_INLINE int tpcd_free_neighbours(const tpcd_seed_args *a, tpcd_hit_range range,
                                     uint32_t *neighbour)
{
    const tpcd_hits *h = &a->hits;
    const tpcd_range near = tpcd_hits_to_search(h, *range.begin, *range.end, range.window);
    int count = 0;
    for (uint32_t i = near.begin; i < near.end; i += TPCD_WITHIN_HITS) {
        const int before = count;
        for (uint32_t bits = tpcd_within(h->packed + i, near.end - i, range.window); bits;
             bits &= bits - 1) {
            neighbour[count] = i + (uint32_t)tpcd_trailing_zeros(bits);
            count += a->weight[neighbour[count]] == 0;
        }
        if (before >= TPCD_SEED_MAX_NEIGHBOURS && count > before) {
            tpcd_atomic_add(&h->counters[TPCD_COUNT_capped_seed_neighbours], 1);
            return before;
        }
    }
    return count;
}

TPCD_FN bool tpcd_find_seed(const tpcd_seed_args *a, uint32_t all_row, uint32_t hit,
                            tpcd_seed *seed)
{
    const tpcd_hits *h = &a->hits;
    const tpcd_detector *d = h->detector;
    const int row = h->clusters.row[hit];
    tpcd_seed_candidate c;
    c.hits = h;
    c.origin = h->clusters.time[hit];
    c.origin_pad =
        (float)tpcd_step_of(h->clusters.pad[hit] * TPCD_STEPS_PER_PAD) / TPCD_STEPS_PER_PAD;
    c.origin_packed = tpcd_pack_steps(tpcd_step_of(c.origin_pad * TPCD_STEPS_PER_PAD),
                                      tpcd_step_of(c.origin * h->steps_per_bin));
    c.bins_per_step = 1 / h->steps_per_bin;
    c.pitch = d->row_pitch[row];
    c.bins_per_cm = 1 / d->cm_per_bin;
    c.tolerance = d->config.seed_tolerance * TPCD_MAX(d->cm_per_bin, d->pad_width[row]);
    for (int i = 0; i < TPCD_SEED_HITS; i++) {
        const int offset = (i - TPCD_SEED_MIDDLE) * a->round.step;
        c.grid[i] = h->grid + (size_t)((int)all_row + offset) * h->shape->cells;
        c.x[i] = d->row_x[row + offset];
        c.pad_width[i] = d->pad_width[row + offset];
        c.middle_pad[i] = d->middle_pad[row + offset];
        c.u[i] = c.t[i] = 0;
        c.seed.hit[i] = hit;
    }
    tpcd_set_seed_hit(&c, TPCD_SEED_MIDDLE, hit);

    const float dx = c.x[3] - c.x[2];
    const float margin = tpcd_tracker_parameters.seed_window_margin;
    const float u = c.u[2] * c.x[3] / c.x[2];
    const float u_reach = margin * (a->round.max_y_slope * dx + c.tolerance);
    const float t_reach = margin * (a->round.max_z_slope * dx + c.tolerance) * c.bins_per_cm;
    tpcd_hit_range range = tpcd_seed_hit_range(&c, 3, u, 0, u_reach, t_reach);
    if (*range.end - *range.begin > TPCD_LONG_RANGE_HITS) {
        const float reach = tpcd_reach_in_pile(a, &c, hit, u_reach);
        if (!(reach > 0))
            return false;
        range = tpcd_seed_hit_range(&c, 3, u, 0, reach, t_reach);
    }
    uint32_t neighbour[TPCD_SEED_MAX_NEIGHBOURS + 2 * TPCD_WITHIN_HITS];
    const int neighbours = tpcd_free_neighbours(a, range, neighbour);

    const float no_seed = 3; /* each of the three distances is below 1 */
    float least = no_seed;
    for (int i = 0; i < neighbours; i++) {
        tpcd_set_seed_hit(&c, 3, neighbour[i]);
        const float residual = tpcd_seed_residual(&c, a->weight, least);
        if (residual < least) {
            least = residual;
            *seed = c.seed;
        }
    }
    return least < no_seed;
}

/* An item is a hit on one of the round's seed rows. */
TPCD_FN void tpcd_find_start_hits(const tpcd_seed_args *a, uint32_t first, uint32_t count)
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
    for (uint32_t item = first; item < count && item - first < TPCD_LANES; item++) {
        while (a->first_item[index + 1] <= item)
            all_row = tpcd_seed_row(a, ++index);
        const uint32_t hit = tpcd_seed_hit(a, all_row, item - a->first_item[index]);
        if (!a->weight[hit])
            a->is_start[item] = tpcd_find_seed(a, all_row, hit, &a->seed[item]);
    }
}

#endif
