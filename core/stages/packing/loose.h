/* Chains the *loose* clusters, those on no track. Most come from electrons that curl too tightly
 * for the tracker: they leave streaks along the drift, along a row, or from one row to the next.
 * Each loose cluster bids for its likeliest successor, and each successor takes the best bid. */
#ifndef TPCD_CORE_STAGES_PACKING_LOOSE_H
#define TPCD_CORE_STAGES_PACKING_LOOSE_H

#include "core/stages/packing/chains.h"

enum { TPCD_BID_DISTANCE_BITS = 20 }; /* a bid has its merit above the distance from the bidder */

typedef struct {
    tpcd_chaining chaining;
    uint32_t *loose_before, *odd_before; /* by stretch of clusters: counts, then offsets */
    tpcd_count count;
    const uint32_t *best_track; /* by cluster */
    uint32_t *row_first;        /* by row of the detector, and two more */

    /* By loose cluster. `y` and `time` have TPCD_LOOSE_MARGIN spare values at each end. */
    uint32_t *cluster, *row; /* the row is that of the detector */
    float *y, *time;         /* in pads from the row's middle, and in bins */
    uint32_t *next;          /* the one that it bids for, or itself */
    uint32_t *bid;           /* zeroed */
} tpcd_loose_args;

TPCD_INLINE uint32_t tpcd_stretch_end(const tpcd_chaining *c, uint32_t stretch)
{
    return TPCD_MIN((stretch + 1) * TPCD_CLUSTERS_PER_STRETCH, tpcd_counted(c->count));
}

TPCD_FN void tpcd_count_loose(const tpcd_loose_args *a, uint32_t stretch)
{
    const tpcd_chaining *c = &a->chaining;
    const size_t end = tpcd_stretch_end(c, stretch);
    uint32_t loose = 0, odd = 0;
    for (size_t i = (size_t)stretch * TPCD_CLUSTERS_PER_STRETCH; i < end; i++) {
        loose += c->role[i] == 0;
        odd += c->role[i] == TPCD_ROLE_ODD;
    }
    a->loose_before[stretch] = loose;
    a->odd_before[stretch] = odd;
}

TPCD_FN void tpcd_list_loose(const tpcd_loose_args *a, uint32_t stretch)
{
    const tpcd_chaining *c = &a->chaining;
    const tpcd_packing_model *m = &c->rounding->model;
    const uint32_t begin = a->loose_before[stretch], end = a->loose_before[stretch + 1];
    for (uint32_t i = stretch * TPCD_CLUSTERS_PER_STRETCH, place = begin; place < end; i++) {
        a->cluster[place] = i;
        place += c->role[i] == 0;
    }
    for (uint32_t place = begin; place < end; place++) {
        const uint32_t i = a->cluster[place], row = c->clusters.row[i];
        a->row[place] = c->clusters.sector[i] * m->rows + row;
        a->y[place] = c->clusters.pad[i] - 0.5F * m->row[row].pads;
        a->time[place] = c->clusters.time[i];
    }
}

TPCD_FN void tpcd_find_loose_rows(const tpcd_loose_args *a, uint32_t row)
{
    uint32_t low = 0, high = tpcd_counted(a->count);
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (a->row[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    a->row_first[row] = low;
}

/* Drops the clusters of electrons that curl within a few pads, far below the momentum of any track.
 * They drift along the field, and so return to the same pad more often than chance would have it.
 */
TPCD_FN void tpcd_drop_streaks(const tpcd_loose_args *a, uint32_t first, uint32_t count)
{
    const tpcd_packing_model *m = &a->chaining.rounding->model;
    const float bins = tpcd_packing_parameters.streak_cm / m->cm_per_bin,
                pads = tpcd_packing_parameters.streak_pads;
    vm live;
    const vi item = vi_items(first, count, &live), row = vi_gather(a->row, item);
    const vi begin = vi_gather(a->row_first, row) - 1, end = vi_gather(a->row_first, row + 1);
    const vf y = vf_load(a->y + first), time = vf_load(a->time + first);
    vi returns = vi_all(0);
    for (int i = -TPCD_STREAK_NEIGHBOURS; i <= TPCD_STREAK_NEIGHBOURS; i++)
        returns = returns + vi_count(vi_lt(begin, item + i) & vi_lt(item + i, end) &
                                     vf_below(vf_abs(vf_load(a->y + first + i) - y), pads) &
                                     vf_below(vf_abs(vf_load(a->time + first + i) - time), bins));
    const vf least = vf_of(returns - 1) - tpcd_packing_parameters.streak_least_returns;
    TPCD_EACH_LANE_OF (live &vf_above(least, 0), lane) {
        const uint32_t cluster = a->cluster[first + (uint32_t)lane];
        const float by_chance =
            4 * TPCD_STREAK_NEIGHBOURS * pads / m->row[a->chaining.clusters.row[cluster]].pads;
        if (TPCD_LANE(least, lane) > 2 * by_chance && a->best_track[cluster] == TPCD_NO_TRACK)
            a->chaining.role[cluster] = TPCD_ROLE_DROPPED;
    }
}

typedef struct {
    vf y, time, cost;
    vi next;
} tpcd_successor_search;

/* The cost grows with the bits that the link's two residuals will take. */
TPCD_INLINE void tpcd_try_link(tpcd_successor_search *s, vi other, vm exists, vf y, vf time,
                               float factor)
{
    const float least = tpcd_packing_parameters.link_floor_cells;
    const vf cost = (vf_abs(y - s->y) + least) * (vf_abs(time - s->time) + least) * factor;
    const vm better = exists & vf_lt(cost, s->cost);
    s->cost = vf_select(better, cost, s->cost);
    s->next = vi_select(better, other, s->next);
}

/* The first from `low` on whose time is at least `time`, or `high`. */
TPCD_INLINE vi tpcd_first_loose_from(const tpcd_loose_args *a, vi low, vi high, vf time)
{
    for (vm open = vi_lt(low, high); vm_any(open); open = vi_lt(low, high)) {
        const vi middle = vi_where(open, (low + high) >> 1);
        const vm early = vf_lt(vf_gather(a->time, middle), time);
        low = vi_select(open & early, middle + 1, low);
        high = vi_select(open & vm_not(early), middle, high);
    }
    return low;
}

TPCD_FN void tpcd_link_loose(const tpcd_loose_args *a, uint32_t first, uint32_t count)
{
    const float max_cost = tpcd_packing_parameters.max_link_cost;
    vm live;
    const vi item = vi_items(first, count, &live), row = vi_gather(a->row, item);
    const vi row_end = vi_gather(a->row_first, row + 1),
             next_end = vi_gather(a->row_first, row + 2);
    const vi last = item | (int32_t)(tpcd_packing_parameters.max_links_on_row - 1);
    tpcd_successor_search s = {vf_load(a->y + first), vf_load(a->time + first), vf_all(max_cost),
                               item};
    for (int i = 1; i <= tpcd_packing_parameters.same_row_candidates; i++)
        tpcd_try_link(&s, item + i, vi_lt(item + i, row_end) & vi_lt(item + (i - 1), last),
                      vf_load(a->y + first + i), vf_load(a->time + first + i), 1);
    const vi near = tpcd_first_loose_from(a, row_end, next_end,
                                          s.time - tpcd_packing_parameters.next_row_before_cells);
    for (int i = 0; i < tpcd_packing_parameters.next_row_candidates; i++)
        tpcd_try_link(&s, near + i, vi_lt(near + i, next_end), vf_gather(a->y + i, near),
                      vf_gather(a->time + i, near), tpcd_packing_parameters.next_row_factor);

    const vi distance = s.next - item;
    const vm bids =
        live & vi_lt(vi_all(0), distance) & vi_lt(distance, vi_all(1 << TPCD_BID_DISTANCE_BITS));
    const vi merit = ((int32_t)tpcd_float_bits(max_cost) - vf_bits(s.cost)) >> 16;
    const vi bid = vi_shift_left(merit, TPCD_BID_DISTANCE_BITS) | distance;
    vi_store_where(live, a->next + first, vi_select(bids, s.next, item));
    TPCD_EACH_LANE_OF (bids, lane)
        tpcd_atomic_max(&a->bid[a->next[first + (uint32_t)lane]], (uint32_t)TPCD_LANE(bid, lane));
}

/* A cluster that nobody bids for starts a chain. */
TPCD_FN void tpcd_chain_loose(const tpcd_loose_args *a, uint32_t item)
{
    if (a->bid[item])
        return;
    const bool drops = a->chaining.detector->config.drop_loopers;
    tpcd_open_chain chain = {0, 0, 0, 0};
    for (;;) {
        const uint32_t next = a->next[item];
        if (!drops || a->chaining.role[a->cluster[item]] != TPCD_ROLE_DROPPED)
            tpcd_add_to_chain(&a->chaining, &chain, a->cluster[item]);
        if (next == item || a->bid[next] % (1U << TPCD_BID_DISTANCE_BITS) != next - item)
            break;
        item = next;
    }
    tpcd_close_chain(&a->chaining, &chain);
}

#endif
