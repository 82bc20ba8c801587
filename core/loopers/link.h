/* Links legs at their ends. An end toward the electrode looks among the ends whose circles have
 * their centres near its own, up to some turns later in time. */
#ifndef TPCD_CORE_LOOPERS_LINK_H
#define TPCD_CORE_LOOPERS_LINK_H

#include "core/loopers/rays.h"
#include "core/track/bids.h"
#include "core/track/sorted.h"

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    bool triggered;
    uint64_t *key;     /* by cell of the centre and time, sorted */
    uint32_t *order;   /* their ends */
    tpcd_ray *ray;     /* in that order */
    uint64_t *best;    /* bids by end, zeroed for each round */
    uint32_t *partner; /* by end */
} tpcd_link_args;

enum {
    TPCD_CENTRE_CELLS = 32, /* each way */
    TPCD_NO_CENTRE = TPCD_CENTRE_CELLS * TPCD_CENTRE_CELLS,
    TPCD_RAY_KEY_BITS = TPCD_KEY_TIME_BITS + 11,
    TPCD_LINK_ROUNDS = 2,
};

TPCD_INLINE uint32_t tpcd_centre_cell(const tpcd_detector *d, float position)
{
    const float share = 0.5F + 0.5F * position / d->row_x[d->rows - 1];
    return (uint32_t)tpcd_clamp(share * TPCD_CENTRE_CELLS, 0, TPCD_CENTRE_CELLS - 1);
}

TPCD_FN void tpcd_key_rays(const tpcd_link_args *a, uint32_t item)
{
    const tpcd_ray ray = tpcd_ray_of(a->detector, &a->legs, item);
    const uint32_t cell = tpcd_centre_cell(a->detector, ray.centre_x) * TPCD_CENTRE_CELLS +
                          tpcd_centre_cell(a->detector, ray.centre_y);
    a->key[item] =
        tpcd_time_key(ray.curvature != 0 ? cell : (uint32_t)TPCD_NO_CENTRE, ray.time + ray.lag);
    a->order[item] = item;
    a->partner[item] = TPCD_NO_END;
}

TPCD_FN void tpcd_make_rays(const tpcd_link_args *a, uint32_t item)
{
    if (a->key[item] >> TPCD_KEY_TIME_BITS != TPCD_NO_CENTRE)
        a->ray[item] = tpcd_ray_of(a->detector, &a->legs, a->order[item]);
}

/* A leg has one later end at most, and on one side links lead from there to a later leg. So no
 * chain can close on itself. */
TPCD_INLINE bool tpcd_may_link(const tpcd_detector *d, const tpcd_ray *a, const tpcd_ray *b)
{
    const float tolerance = 0.6F, tgl_tolerance = 0.4F;
    const bool in_order = a->side == b->side ? !b->later && b->time - a->time + b->order > a->order
                                             : b->later && d->config.merge_electrode;
    return (fabsf(a->curvature + b->curvature) < tolerance * fabsf(a->curvature)) &
           (fabsf(a->tgl + b->tgl) < tgl_tolerance * (1 + fabsf(a->tgl))) & in_order;
}

TPCD_FN void tpcd_offer_link(const tpcd_link_args *a, uint32_t from, uint32_t to)
{
    const tpcd_detector *d = a->detector;
    const tpcd_ray *ray = &a->ray[from], *other = &a->ray[to];
    const float trigger_tolerance_bins = 5;
    if (a->partner[a->order[to]] != TPCD_NO_END ||
        a->order[to] / TPCD_ENDS == a->order[from] / TPCD_ENDS)
        return;
    const tpcd_bridge bridge = tpcd_bridge_between(d, ray, other);
    const float turns = fabsf(bridge.turn) / (2 * TPCD_PI),
                chi2 = tpcd_bridge_chi2(d, ray, other, bridge);
    if (ray->side != other->side &&
        (turns > 0.5F ||
         (a->triggered && fabsf(tpcd_bridge_crossing(d, ray, bridge)) > trigger_tolerance_bins)))
        return;
    if (turns < TPCD_LOOP_MAX_TURNS && chi2 < d->config.merge_chi2)
        tpcd_bid(a->best, a->order[from], a->order[to], chi2 + turns * TPCD_LOOP_CHI2_PER_TURN);
}

TPCD_FN void tpcd_match_rays(const tpcd_link_args *a, uint32_t item)
{
    const float slack_bins = 6, least_reach_cm = 3, reach_in_radii = 0.2F, least_climb = 0.1F;
    const tpcd_detector *d = a->detector;
    if (a->key[item] >> TPCD_KEY_TIME_BITS == TPCD_NO_CENTRE || !a->ray[item].later ||
        a->partner[a->order[item]] != TPCD_NO_END)
        return;
    const tpcd_ray ray = a->ray[item];
    const float radius = 1 / fabsf(ray.curvature), reach = least_reach_cm + reach_in_radii * radius;
    const float turn_bins = 2 * TPCD_PI * radius * (fabsf(ray.tgl) + least_climb) / d->cm_per_bin;
    const float time = ray.time + ray.lag;
    const float last = time + slack_bins + TPCD_MIN(TPCD_LOOP_MAX_TURNS * turn_bins, d->drift_bins);
    for (uint32_t i = tpcd_centre_cell(d, ray.centre_x - reach);
         i <= tpcd_centre_cell(d, ray.centre_x + reach); i++) {
        for (uint32_t j = tpcd_centre_cell(d, ray.centre_y - reach);
             j <= tpcd_centre_cell(d, ray.centre_y + reach); j++) {
            const tpcd_range near = tpcd_items_between(a->key, a->legs.lists.count * TPCD_ENDS,
                                                       i * TPCD_CENTRE_CELLS + j, time - slack_bins,
                                                       last, TPCD_MERGE_MOST_CANDIDATES);
            for (uint32_t k = near.begin; k < near.end; k++) {
                const tpcd_ray *other = &a->ray[k];
                if (tpcd_may_link(d, &ray, other) &
                    (fabsf(other->centre_x - ray.centre_x) < reach) &
                    (fabsf(other->centre_y - ray.centre_y) < reach))
                    tpcd_offer_link(a, item, k);
            }
        }
    }
}

TPCD_FN void tpcd_settle_links(const tpcd_link_args *a, uint32_t item)
{
    if (a->partner[item] == TPCD_NO_END)
        a->partner[item] = tpcd_mutual_choice(a->best, item);
}

#endif
