/* Finds the stiff legs that run close to each other. A leg's *axis* is the helix from the beam line
 * through its two ends. For a short piece of a primary that is far better known than its own fit.
 * A leg becomes a *strand* if its axis comes near another's, or if it has the charge of two. */
#ifndef TPCD_CORE_STAGES_BUNDLES_AXES_H
#define TPCD_CORE_STAGES_BUNDLES_AXES_H

#include "core/stages/bundles/parameters.h"
#include "core/stages/fit/parameters.h"
#include "core/track/hits.h"
#include "core/track/lists.h"
#include "core/track/sorted.h"

typedef struct {
    float azimuth, curvature; /* at the beam line, in rad and 1/cm */
    float time;               /* the leg's, from which z counts */
    float z, tgl;             /* at the beam line */
    float z_variance;
} tpcd_axis;

typedef struct {
    uint32_t list;
    uint32_t neighbours, neighbour[TPCD_MAX_BUNDLE_NEIGHBOURS];
    float origin_z, origin_variance; /* where the best known neighbour starts, from its own axis */
} tpcd_strand_plan;

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    tpcd_axis *axis;     /* by list */
    tpcd_grouped stiff;  /* the lists by side and time */
    uint32_t *order;     /* their numbers */
    uint32_t *strand_of; /* by list, zeroed: 1 for a strand, then offsets */
    uint32_t *strands;   /* their number */
    tpcd_strand_plan *plan;
} tpcd_axis_args;

enum { TPCD_NO_AXIS = 2, TPCD_AXIS_KEY_BITS = TPCD_KEY_TIME_BITS + 2 }; /* after the two sides */

/* The path from the beam line to a distance from it, for a stiff track. */
TPCD_INLINE float tpcd_path_to(float curvature, float distance)
{
    return distance * (1 + curvature * curvature * distance * distance * (1.0F / 24));
}

typedef struct {
    float x, y, distance;
} tpcd_from_beam;

TPCD_INLINE tpcd_from_beam tpcd_state_from_beam(const tpcd_detector *d, const tpcd_state *s)
{
    const float x = s->x - d->beam_x[s->sector], y = s->y - d->beam_y[s->sector];
    const float cosine = d->alpha_cos[s->sector], sine = d->alpha_sin[s->sector];
    const tpcd_from_beam place = {x * cosine - y * sine, x * sine + y * cosine,
                                  sqrtf(x * x + y * y)};
    return place;
}

/* Returns whether the leg is stiff. */
TPCD_FN bool tpcd_find_axis(const tpcd_detector *d, const tpcd_fit *fit, tpcd_axis *axis)
{
    const tpcd_state *inner = &fit->state[TPCD_INNER], *outer = &fit->state[TPCD_OUTER];
    const float excess = fabsf(inner->qpt) - tpcd_bundle_parameters.qpt_slack -
                         tpcd_bundle_parameters.qpt_sigmas * sqrtf(inner->cqq);
    if (excess > tpcd_bundle_parameters.max_qpt)
        return false;
    const tpcd_from_beam a = tpcd_state_from_beam(d, inner), b = tpcd_state_from_beam(d, outer);
    const float chord = sqrtf((b.x - a.x) * (b.x - a.x) + (b.y - a.y) * (b.y - a.y));
    const float curvature = 2 * (a.x * b.y - a.y * b.x) / (a.distance * b.distance * chord);
    const float qpt = fabsf(curvature / d->curvature_per_qpt);
    if (!(qpt < tpcd_bundle_parameters.max_qpt && excess < qpt &&
          2 * (b.distance - a.distance) > chord &&
          fabsf(curvature) * d->row_x[d->rows - 1] < tpcd_bundle_parameters.max_turn))
        return false;
    const float near = tpcd_path_to(curvature, a.distance),
                far = tpcd_path_to(curvature, b.distance);
    const float tgl = (outer->z - inner->z) / (far - near);
    const tpcd_axis found = {tpcd_angle(b.y, b.x) - 0.5F * curvature * far,
                             curvature,
                             inner->time,
                             inner->z - tgl * near,
                             tgl,
                             inner->czz - near * (2 * inner->czt - near * inner->ctt)};
    *axis = found;
    return true;
}

/* When the signal from the axis's middle arrives. */
TPCD_INLINE float tpcd_axis_arrival(const tpcd_detector *d, const tpcd_axis *axis, float side)
{
    const float middle = 0.5F * (d->row_x[0] + d->row_x[d->rows - 1]);
    return axis->time - side * (axis->z + axis->tgl * middle) / d->cm_per_bin;
}

TPCD_INLINE float tpcd_side_of_list(const tpcd_legs *legs, uint32_t list)
{
    return legs->lists.list[list].sides == TPCD_SIDE_A ? 1 : -1;
}

TPCD_FN void tpcd_key_axes(const tpcd_axis_args *a, uint32_t item)
{
    const tpcd_detector *d = a->hits.detector;
    const float side = tpcd_side_of_list(&a->legs, item);
    const bool stiff = tpcd_is_fitted(&a->legs, item) &&
                       a->legs.lists.list[item].sides != TPCD_BOTH_SIDES &&
                       tpcd_find_axis(d, &a->legs.fit[item], &a->axis[item]);
    a->stiff.key[item] = stiff ? tpcd_time_key(side < 0, tpcd_axis_arrival(d, &a->axis[item], side))
                               : tpcd_time_key(TPCD_NO_AXIS, 0);
    a->order[item] = item;
}

/* From one axis's origin to another's, along z. */
TPCD_INLINE float tpcd_between_origins(const tpcd_detector *d, const tpcd_axis *from,
                                       const tpcd_axis *to, float side)
{
    return to->z - from->z - side * (to->time - from->time) * d->cm_per_bin;
}

TPCD_FN bool tpcd_axes_are_near(const tpcd_detector *d, const tpcd_axis *a, const tpcd_axis *b,
                                float side)
{
    const float near_cm = tpcd_bundle_parameters.near_cm;
    float turn = b->azimuth - a->azimuth;
    turn += turn > TPCD_PI ? -2 * TPCD_PI : turn < -TPCD_PI ? 2 * TPCD_PI : 0;
    if (fabsf(turn) > tpcd_bundle_parameters.max_turn + near_cm / d->row_x[0])
        return false;
    const float step =
        (d->row_x[d->rows - 1] - d->row_x[0]) / (float)(tpcd_bundle_parameters.radii - 1);
    const float origins = tpcd_between_origins(d, a, b, side);
    int near = 0;
    for (int i = 0; i < tpcd_bundle_parameters.radii; i++) {
        const float radius = d->row_x[0] + step * (float)i;
        const float dy = radius * (turn + 0.5F * (b->curvature - a->curvature) * radius);
        const float dz = origins + (b->tgl - a->tgl) * radius;
        near += dy * dy + dz * dz < near_cm * near_cm;
    }
    return near >= tpcd_bundle_parameters.min_near_radii;
}

/* The stiff legs about a list's time, as places in `order`. */
TPCD_INLINE tpcd_range tpcd_legs_about(const tpcd_axis_args *a, uint32_t list)
{
    const tpcd_detector *d = a->hits.detector;
    const float side = tpcd_side_of_list(&a->legs, list);
    const float time = tpcd_axis_arrival(d, &a->axis[list], side);
    const float bins = tpcd_bundle_parameters.search_cm / d->cm_per_bin;
    return tpcd_group_between(&a->stiff, side < 0, time - bins, time + bins);
}

/* An item is a place in `order`. */
TPCD_FN void tpcd_flag_strands(const tpcd_axis_args *a, uint32_t item)
{
    if (item >= a->stiff.first[TPCD_NO_AXIS])
        return;
    const uint32_t list = a->order[item];
    const tpcd_range about =
        tpcd_cap_range(tpcd_legs_about(a, list), tpcd_bundle_parameters.max_searched_legs,
                       &a->hits.counters[TPCD_COUNT_capped_bundle_searches]);
    bool strand = a->legs.fit[list].dedx[TPCD_QTOT][0] >
                  tpcd_bundle_parameters.double_dedx_mips * tpcd_dedx_parameters.mip_dedx;
    for (uint32_t i = about.begin; i < about.end && !strand; i++)
        strand =
            i != item && tpcd_axes_are_near(a->hits.detector, &a->axis[list], &a->axis[a->order[i]],
                                            tpcd_side_of_list(&a->legs, list));
    a->strand_of[list] = strand;
}

/* An item is a list. A strand notes its neighbours. */
TPCD_FN void tpcd_plan_strands(const tpcd_axis_args *a, uint32_t item)
{
    const tpcd_detector *d = a->hits.detector;
    const uint32_t lists = tpcd_counted(a->legs.lists.count), most = tpcd_max_strands(lists);
    if (item == 0)
        *a->strands = TPCD_MIN(a->strand_of[lists], most);
    if (a->strand_of[item + 1] == a->strand_of[item])
        return;
    if (a->strand_of[item] >= most) {
        tpcd_atomic_add(&a->hits.counters[TPCD_COUNT_capped_strands], 1);
        return;
    }
    const float side = tpcd_side_of_list(&a->legs, item);
    const tpcd_range about = tpcd_legs_about(a, item);
    const uint32_t end =
        TPCD_MIN(about.end, about.begin + tpcd_bundle_parameters.max_searched_legs);
    tpcd_strand_plan *plan = &a->plan[a->strand_of[item]];
    plan->list = item;
    plan->neighbours = 0;
    plan->origin_z = 0;
    plan->origin_variance = tpcd_track_parameters.max_position_cm;
    for (uint32_t i = about.begin; i < end; i++) {
        const uint32_t other = a->order[i], strand = a->strand_of[other];
        if (other == item || a->strand_of[other + 1] == strand || strand >= most ||
            !tpcd_axes_are_near(d, &a->axis[item], &a->axis[other], side))
            continue;
        if (plan->neighbours == TPCD_MAX_BUNDLE_NEIGHBOURS) {
            tpcd_atomic_add(&a->hits.counters[TPCD_COUNT_capped_bundle_neighbours], 1);
            return;
        }
        plan->neighbour[plan->neighbours++] = strand;
        if (a->axis[other].z_variance < plan->origin_variance) {
            plan->origin_variance = a->axis[other].z_variance;
            plan->origin_z = tpcd_between_origins(d, &a->axis[item], &a->axis[other], side);
        }
    }
}

#endif
