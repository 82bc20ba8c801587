/* Links legs at their ends. An end toward the electrode looks among the ends whose circles have
 * their centres near its own, up to some turns later in time. */
#ifndef TPCD_CORE_STAGES_LOOPERS_LINK_H
#define TPCD_CORE_STAGES_LOOPERS_LINK_H

#include "core/stages/loopers/rays.h"
#include "core/track/bids.h"
#include "core/track/shortlist.h"
#include "core/track/sorted.h"

/* What a quick look at a ray needs. */
enum { TPCD_RAY_CENTRE_X, TPCD_RAY_CENTRE_Y, TPCD_RAY_CURVATURE, TPCD_RAY_TGL, TPCD_RAY_SUMMARY };

/* And a second look, in two fours. */
enum {
    TPCD_RAY_TIME,
    TPCD_RAY_ORDER,
    TPCD_RAY_SIDE,
    TPCD_RAY_LATER,
    TPCD_RAY_X,
    TPCD_RAY_Y,
    TPCD_RAY_LAG,
    TPCD_RAY_DETAILS = 8
};

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    bool triggered;
    tpcd_grouped ends; /* by cell of the centre and time */
    uint32_t *order;   /* their ends */
    tpcd_ray *ray;     /* in that order */
    float *summary;    /* likewise, TPCD_RAY_SUMMARY values each */
    float *details;    /* likewise, TPCD_RAY_DETAILS values each */
    bool *seeks;       /* likewise: whether it may yet bid */
    uint64_t *best;    /* bids by end, zeroed for each round */
    uint32_t *partner; /* by end */
    uint32_t *counters;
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
    a->ends.key[item] =
        tpcd_time_key(ray.curvature != 0 ? cell : (uint32_t)TPCD_NO_CENTRE, ray.time + ray.lag);
    a->order[item] = item;
    a->partner[item] = TPCD_NO_END;
}

TPCD_FN void tpcd_make_rays(const tpcd_link_args *a, uint32_t item)
{
    a->seeks[item] = false;
    if (a->ends.key[item] >> TPCD_KEY_TIME_BITS == TPCD_NO_CENTRE)
        return;
    const tpcd_ray ray = a->ray[item] = tpcd_ray_of(a->detector, &a->legs, a->order[item]);
    const float summary[TPCD_RAY_SUMMARY] = {ray.centre_x, ray.centre_y, ray.curvature, ray.tgl};
    memcpy(a->summary + (size_t)item * TPCD_RAY_SUMMARY, summary, sizeof summary);
    const float details[TPCD_RAY_DETAILS] = {ray.time, ray.order, ray.side, ray.later ? 1.0F : 0,
                                             ray.x,    ray.y,     ray.lag,  0};
    memcpy(a->details + (size_t)item * TPCD_RAY_DETAILS, details, sizeof details);
    a->seeks[item] = ray.later;
}

/* A leg has one later end at most, and on one side links lead from there to a later leg. So no
 * chain can close on itself. */
TPCD_INLINE vm tpcd_in_order(const tpcd_detector *d, const tpcd_ray *a, const vf *b)
{
    const vm same_side = vf_above(b[TPCD_RAY_SIDE] * a->side, 0);
    const vm later = vf_above(b[TPCD_RAY_LATER], 0);
    return (same_side & vm_not(later) &
            vf_above(b[TPCD_RAY_TIME] - a->time + b[TPCD_RAY_ORDER], a->order)) |
           (vm_not(same_side) & later & vm_all(d->config.merge_electrode));
}

/* Roughly how far other ends lie from a ray's helix, as a square in cm². */
TPCD_INLINE vf tpcd_distance_from_ray(const tpcd_detector *d, const tpcd_ray *ray,
                                      const vf *summary, const vf *details)
{
    const float overlap = 0.1F, full = 2 * TPCD_PI, least_cm2 = 1e-6F;
    const float radius = 1 / fabsf(ray->curvature), climb = fabsf(ray->tgl) * radius;
    const float ax = ray->x - ray->centre_x, ay = ray->y - ray->centre_y;
    const vf bx = details[TPCD_RAY_X] - ray->centre_x, by = details[TPCD_RAY_Y] - ray->centre_y;
    const vf cosine = (ax * bx + ay * by) / (radius * vf_sqrt(bx * bx + by * by + least_cm2));
    const vf half_sine = vf_sqrt(vf_clamp(0.5F - 0.5F * cosine, 0, 1));
    const vf angle = 2.0F * half_sine * vf_arc_ratio(half_sine);
    const vm behind = vf_below((ax * by - ay * bx) * ray->curvature, 0) & vf_above(angle, overlap);
    const vf seen =
        (details[TPCD_RAY_TIME] - ray->time + details[TPCD_RAY_LAG] - ray->lag) * d->cm_per_bin;
    const vf late = vf_abs(seen) - climb * vf_select(behind, full - angle, angle);
    const vf dz =
        vf_select(vf_above(details[TPCD_RAY_SIDE] * ray->side, 0),
                  vf_min(vf_abs(late), vf_abs(late - climb * full)), vf_max(late, vf_all(0)));
    return vf_square(summary[TPCD_RAY_CENTRE_X] - ray->centre_x) +
           vf_square(summary[TPCD_RAY_CENTRE_Y] - ray->centre_y) +
           vf_square((summary[TPCD_RAY_TGL] + ray->tgl) * radius) + dz * dz;
}

/* -2 ln of the density of finding the second ray where it is, if it continues the first. */
TPCD_FN float tpcd_link_cost(const tpcd_link_args *a, const tpcd_ray *ray, const tpcd_ray *other)
{
    const float trigger_tolerance_bins = 5, five_ln_2_pi = 9.19F;
    const tpcd_detector *d = a->detector;
    const tpcd_bridge bridge = tpcd_bridge_between(d, ray, other);
    const float turns = fabsf(bridge.turn) / (2 * TPCD_PI);
    const bool crossing = ray->side != other->side;
    if (turns > (crossing ? 0.75F : TPCD_LOOP_MAX_TURNS) ||
        (crossing && a->triggered &&
         fabsf(tpcd_bridge_crossing(d, ray, bridge)) > trigger_tolerance_bins))
        return INFINITY;
    const tpcd_agreement agreement = tpcd_agreement_of(d, ray, other, bridge);
    if (!(agreement.chi2 < d->config.merge_chi2))
        return INFINITY;
    return agreement.chi2 + agreement.spread + five_ln_2_pi +
           (crossing ? TPCD_LOOP_CROSSING_COST : 0) + (turns > 1 ? TPCD_LOOP_MISSED_TURN_COST : 0);
}

/* What an end looks through, around its own values. */
typedef struct {
    float centre, curvature, tgl; /* half widths */
    float from, to;               /* times */
} tpcd_link_window;

TPCD_FN tpcd_link_window tpcd_window_of(const tpcd_detector *d, const tpcd_ray *ray)
{
    const float slack_bins = 6, least_reach_cm = 3, reach_in_radii = 0.2F, least_climb = 0.1F;
    const float curvature_share = 0.4F, tgl_share = 0.25F;
    const float radius = 1 / fabsf(ray->curvature), time = ray->time + ray->lag;
    const float turn_bins = 2 * TPCD_PI * radius * (fabsf(ray->tgl) + least_climb) / d->cm_per_bin;
    const tpcd_link_window window = {
        least_reach_cm + reach_in_radii * radius, curvature_share / radius,
        tgl_share * (1 + fabsf(ray->tgl)), time - slack_bins,
        time + slack_bins + TPCD_MIN(TPCD_LOOP_MAX_TURNS * turn_bins, d->drift_bins)};
    return window;
}

/* Lists the cell's free ends that may continue the item's. Returns the number of its rivals, which
 * are those and the ones that are linked already. */
TPCD_INLINE uint32_t tpcd_look_in_cell(const tpcd_link_args *a, uint32_t item, tpcd_link_window w,
                                       tpcd_range near, tpcd_shortlist *list)
{
    const tpcd_ray *ray = &a->ray[item];
    uint32_t rivals = 0;
    for (uint32_t first = near.begin; first < near.end; first += TPCD_LANES) {
        vm live;
        vf seen[TPCD_RAY_SUMMARY], details[TPCD_RAY_DETAILS];
        const vi other = vi_items(first, near.end, &live);
        vf_gather_four(a->summary, other, seen);
        const vf off = vf_max(vf_abs(seen[TPCD_RAY_CENTRE_X] - ray->centre_x),
                              vf_abs(seen[TPCD_RAY_CENTRE_Y] - ray->centre_y));
        const vm mirrors = vf_below(vf_abs(seen[TPCD_RAY_TGL] + ray->tgl), w.tgl) &
                           vf_below(vf_abs(seen[TPCD_RAY_CURVATURE] + ray->curvature), w.curvature);
        vm wanted = live & mirrors & vf_below(off, w.centre);
        if (!vm_any(wanted))
            continue;
        const vi end = vi_gather(a->order, other);
        vf_gather_four(a->details, other * 2, details);
        wanted = wanted & tpcd_in_order(a->detector, ray, details) &
                 vi_ne(end >> 1, vi_all((int32_t)(a->order[item] / TPCD_ENDS)));
        if (!vm_any(wanted))
            continue;
        rivals += (uint32_t)tpcd_popcount(vm_bits(wanted));
        vf distance = vf_all(0);
        if (list->ranked) {
            vf_gather_four(a->details, other * 2 + 1, details + TPCD_RAY_X);
            distance = tpcd_distance_from_ray(a->detector, ray, seen, details);
        }
        tpcd_shortlist_offer(list, first, wanted & vi_lt(vi_gather(a->partner, end), vi_all(0)),
                             distance);
        if (!tpcd_shortlist_is_open(list))
            break;
    }
    return rivals;
}

typedef struct {
    uint32_t rivals;
    bool cut;
} tpcd_link_search;

TPCD_FN tpcd_link_search tpcd_look_in_window(const tpcd_link_args *a, uint32_t item,
                                             tpcd_link_window w, tpcd_shortlist *list)
{
    const tpcd_detector *d = a->detector;
    const tpcd_ray *ray = &a->ray[item];
    const uint32_t last_i = tpcd_centre_cell(d, ray->centre_x + w.centre),
                   last_j = tpcd_centre_cell(d, ray->centre_y + w.centre);
    tpcd_link_search search = {0, false};
    for (uint32_t i = tpcd_centre_cell(d, ray->centre_x - w.centre); i <= last_i; i++)
        for (uint32_t j = tpcd_centre_cell(d, ray->centre_y - w.centre);
             j <= last_j && tpcd_shortlist_is_open(list); j++) {
            tpcd_range near = tpcd_group_between(&a->ends, i * TPCD_CENTRE_CELLS + j, w.from, w.to);
            search.cut |= near.end - near.begin > TPCD_LOOP_MAX_CANDIDATES;
            near.end = TPCD_MIN(near.end, near.begin + TPCD_LOOP_MAX_CANDIDATES);
            search.rivals += tpcd_look_in_cell(a, item, w, near, list);
        }
    return search;
}

typedef struct {
    uint32_t end;
    float cost;
    float rivals; /* ends in the window */
} tpcd_link_choice;

TPCD_FN tpcd_link_choice tpcd_choose_link(const tpcd_link_args *a, uint32_t item,
                                          tpcd_link_window w)
{
    tpcd_shortlist list;
    tpcd_shortlist_start(&list, false);
    tpcd_link_search search = tpcd_look_in_window(a, item, w, &list);
    if (list.overflowed) {
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_leg_pairs], 1);
        tpcd_shortlist_start(&list, true);
        search = tpcd_look_in_window(a, item, w, &list);
    }
    if (search.cut)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_leg_searches], 1);
    tpcd_link_choice choice = {TPCD_NO_END, INFINITY, (float)search.rivals};
    for (int i = 0; i < list.count; i++) {
        const float cost = tpcd_link_cost(a, &a->ray[item], &a->ray[list.item[i]]);
        if (cost < choice.cost) {
            choice.cost = cost;
            choice.end = a->order[list.item[i]];
        }
    }
    return choice;
}

/* An end bids for its likeliest partner, if that is much likelier than one by chance. */
TPCD_FN void tpcd_match_rays(const tpcd_link_args *a, uint32_t item)
{
    const float least_cost = -100;
    const tpcd_detector *d = a->detector;
    const tpcd_ray *ray = &a->ray[item];
    if (!a->seeks[item] || a->partner[a->order[item]] != TPCD_NO_END)
        return;
    a->seeks[item] = false;
    const tpcd_link_window w = tpcd_window_of(d, ray);
    const tpcd_link_choice choice = tpcd_choose_link(a, item, w);
    if (choice.end == TPCD_NO_END)
        return;
    const float volume = 16 * w.centre * w.centre * w.curvature / fabsf(ray->curvature) * w.tgl *
                         (w.to - w.from) * d->cm_per_bin;
    a->seeks[item] = choice.cost + 2 * tpcd_log(choice.rivals / volume) < TPCD_LOOP_MAX_COST;
    if (a->seeks[item])
        tpcd_bid(a->best, a->order[item], choice.end, TPCD_MAX(choice.cost - least_cost, 0));
}

TPCD_FN void tpcd_settle_links(const tpcd_link_args *a, uint32_t item)
{
    if (a->partner[item] == TPCD_NO_END)
        a->partner[item] = tpcd_mutual_choice(a->best, item);
}

#endif
