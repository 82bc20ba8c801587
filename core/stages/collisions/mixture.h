/* The peaks of nearby collisions overlap, so a track cannot simply go to the nearest. The estimates
 * are described as a mixture of the vertices and a background, and fitted by expectation and
 * maximisation. This file has the model and the expectation step; refit.h has the other step.
 *
 * A component's density at a track is a density in the t0 estimate, in tracks per bin, times one in
 * the exit time, per bin. The second factor is 1 for a track without an exit time. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_MIXTURE_H
#define TPCD_CORE_STAGES_COLLISIONS_MIXTURE_H

#include "core/stages/collisions/vertices.h"

typedef struct {
    const tpcd_detector *detector;
    tpcd_sorted_estimates estimates;
    tpcd_drift_offset *offset;
    float *background; /* by estimate: the tracks per bin there that come from no vertex */
    float *total;      /* by estimate: the sum of all components' densities */
    tpcd_vertex *vertex;
    const uint64_t *key; /* by vertex: its time when the vertices were sorted */
    tpcd_count vertices;
    tpcd_vertex *refitted;
} tpcd_mixture_args;

/* Empirical. It is no parameter, because tpcd_student_t has its exponent and height built in. */
#define TPCD_STUDENT_DEGREES 7.0F

/* Student's t density of scale σ: Γ(4) / (Γ(3.5) √(7π) σ) × (1 + r² / (7σ²))⁻⁴. */
TPCD_INLINE vf tpcd_student_t(vf residual, vf variance)
{
    const float height = 0.385F;
    const vf fall = 1.0F / (1.0F + residual * residual / (TPCD_STUDENT_DEGREES * variance));
    return height / vf_sqrt(variance) * (fall * fall) * (fall * fall);
}

/* The density of wrong exit times, most of which come from tracks that were lost before the end
 * plate and so are late. It falls as 1 / |residual|: every order of magnitude is equally likely. */
TPCD_INLINE vf tpcd_wrong_exit_density(vf residual, vf core_bins)
{
    const float late = tpcd_collision_parameters.exit_late_tail;
    const float early = tpcd_collision_parameters.exit_early_tail;
    return vf_select(vf_above(residual, 0), vf_all(late), vf_all(early)) /
           (vf_abs(residual) + core_bins);
}

/* The density of right exit times is a triweight. Its variance is a ninth of its squared half
 * width, so the χ² is scaled to give it exit_variance_bins2. */
TPCD_INLINE vf tpcd_true_exit_density(vf residual)
{
    const float scale_bins2 = 9 / tpcd_collision_parameters.triweight_max_chi2 *
                              tpcd_collision_parameters.exit_variance_bins2;
    const float height = tpcd_collision_parameters.exit_true_fraction *
                         tpcd_collision_parameters.exit_true_height_per_bin;
    return height * vf_triweight(residual * residual / scale_bins2);
}

TPCD_INLINE vf tpcd_by_side(const tpcd_t0_estimates *e, float on_a, float on_c)
{
    return vf_select(e->on_side_c, vf_all(on_c), vf_all(on_a));
}

/* The estimate minus the vertex's peak on its side, in bins. */
TPCD_INLINE vf tpcd_estimate_residual(const tpcd_t0_estimates *e, const tpcd_vertex *v)
{
    return e->time - v->origin + e->lag - tpcd_by_side(e, v->time - v->z_bins, v->time + v->z_bins);
}

/* The exit time minus the vertex's T, in bins. A crossing of the electrode has no drift offset. */
TPCD_INLINE vf tpcd_exit_residual(const tpcd_mixture_args *a, const tpcd_t0_estimates *e,
                                  const tpcd_vertex *v)
{
    return e->time - v->origin + e->exit_lag - v->time -
           vf_where(vm_not(e->crosses), vf_all(a->offset->bins));
}

/* The density of a track's exit time if its collision's z is unknown. The exit time then differs
 * from the track's own estimate by z / v, which is as widely spread as the luminous region. */
TPCD_INLINE vf tpcd_untimed_exit_density(const tpcd_mixture_args *a, const tpcd_t0_estimates *e)
{
    if (!vm_any(e->has_exit))
        return vf_all(1);
    const float beam_bins = a->detector->config.vertex_sigma_z / tpcd_coarse_bin_cm(a->detector);
    const vf residual = e->exit_lag - e->lag - a->offset->bins;
    const vf variance =
        beam_bins * beam_bins + e->variance + tpcd_collision_parameters.exit_variance_bins2;
    const vf density =
        tpcd_collision_parameters.exit_true_fraction * tpcd_student_t(residual, variance) +
        tpcd_wrong_exit_density(residual, vf_sqrt(variance));
    return vf_select(e->has_exit, density, vf_all(1));
}

/* The density of a track's exit time if it comes from this vertex. `untimed` is the one above. */
TPCD_INLINE vf tpcd_exit_density(const tpcd_mixture_args *a, const tpcd_t0_estimates *e,
                                 const tpcd_vertex *v, vf untimed)
{
    if (!v->timed || !vm_any(e->has_exit))
        return untimed;
    const vf residual = tpcd_exit_residual(a, e, v);
    vf density =
        tpcd_true_exit_density(residual) +
        tpcd_wrong_exit_density(residual, vf_all(tpcd_collision_parameters.exit_tail_core_bins));
    if (vm_any(e->crosses))
        density = vf_select(
            e->crosses,
            tpcd_student_t(residual, vf_all(tpcd_collision_parameters.exit_crossing_bins2)),
            density);
    return vf_select(e->has_exit, density, untimed);
}

/* The tracks per bin that this vertex is expected to give at the estimate. */
TPCD_INLINE vf tpcd_estimate_density(const tpcd_t0_estimates *e, const tpcd_vertex *v)
{
    return tpcd_by_side(e, v->tracks[0], v->tracks[1]) *
           tpcd_student_t(tpcd_estimate_residual(e, v), e->variance);
}

/* The vertices whose T lies within `window` bins of a time. */
TPCD_INLINE tpcd_range tpcd_vertices_near(const tpcd_mixture_args *a, float time, float window)
{
    return tpcd_cap_range(
        tpcd_items_between(a->key, tpcd_counted(a->vertices), 0, time - window, time + window),
        tpcd_collision_parameters.max_vertices_near,
        &a->estimates.counters[TPCD_COUNT_capped_vertex_searches]);
}

/* The vertices that each lane's estimate may have come from, and those of any. */
typedef struct {
    vi begin, end;
    tpcd_range of_any;
} tpcd_possible_vertices;

TPCD_INLINE tpcd_possible_vertices tpcd_vertices_for(const tpcd_mixture_args *a,
                                                     const tpcd_t0_estimates *e, vm wanted)
{
    const float window =
        tpcd_max_z_bins(a->detector) + 2 * tpcd_collision_parameters.fit_window_bins;
    tpcd_possible_vertices all = {vi_all(0), vi_all(0), {UINT32_MAX, 0}};
    TPCD_EACH_LANE_OF (wanted, lane) {
        const tpcd_range near =
            tpcd_vertices_near(a, TPCD_LANE(e->time, lane) + TPCD_LANE(e->lag, lane), window);
        TPCD_LANE(all.begin, lane) = (int32_t)near.begin;
        TPCD_LANE(all.end, lane) = (int32_t)near.end;
        all.of_any.begin = TPCD_MIN(all.of_any.begin, near.begin);
        all.of_any.end = TPCD_MAX(all.of_any.end, near.end);
    }
    return all;
}

/* The background at an estimate has two parts. Secondaries and poor fits lie near their collision,
 * so they are a fraction of the estimates in a narrow window. Collisions too small for a peak lie
 * anywhere, so they are a fraction of those in a wide one. The estimate starts as unexplained. */
TPCD_FN void tpcd_estimate_background(const tpcd_mixture_args *a, uint32_t item)
{
    const float near_bins = tpcd_collision_parameters.background_near_bins;
    const float far_bins = tpcd_collision_parameters.background_far_bins;
    const float max_far_density = tpcd_collision_parameters.background_far_max_per_bin;
    const tpcd_t0_estimate *e = &a->estimates.estimate[item];
    const float time = e->time + e->lag;
    const tpcd_range near = tpcd_all_estimates_near(&a->estimates, e->side, time, near_bins),
                     far = tpcd_all_estimates_near(&a->estimates, e->side, time, far_bins);
    const float near_count = (float)(near.end - near.begin + 1);
    const float far_density = (float)(far.end - far.begin) / (2 * far_bins);
    a->estimates.unexplained[item] = 1;
    a->background[item] =
        tpcd_collision_parameters.background_near_fraction * near_count / (2 * near_bins) +
        tpcd_collision_parameters.background_far_fraction * TPCD_MIN(far_density, max_far_density);
}

/* The expectation step. The probability that an estimate comes from a component is that component's
 * density over `total`. Vertices that are not collisions leave it unexplained, as the background
 * does. */
TPCD_FN void tpcd_sum_mixture(const tpcd_mixture_args *a, uint32_t first, uint32_t count)
{
    vm live;
    const vi item = vi_items(first, count, &live);
    const tpcd_t0_estimates e = tpcd_gather_estimates(a->estimates.estimate, item);
    live = live & vf_above(e.variance, 0);
    if (!vm_any(live))
        return;
    const tpcd_possible_vertices near = tpcd_vertices_for(a, &e, live);
    const vf untimed = tpcd_untimed_exit_density(a, &e);
    vf explained = vf_all(0), unexplained = vf_gather(a->background, item) * untimed;
    for (uint32_t i = near.of_any.begin; i < near.of_any.end; i++) {
        const tpcd_vertex *v = &a->vertex[i];
        const vi number = vi_all((int32_t)i);
        const vm possible = vm_not(vi_lt(number, near.begin)) & vi_lt(number, near.end);
        const vf density =
            vf_where(possible, tpcd_estimate_density(&e, v) * tpcd_exit_density(a, &e, v, untimed));
        if (tpcd_is_collision(v))
            explained = explained + density;
        else
            unexplained = unexplained + density;
    }
    const vf total = explained + unexplained, part = unexplained / total;
    TPCD_EACH_LANE_OF (live, lane) {
        a->total[first + (uint32_t)lane] = TPCD_LANE(total, lane);
        a->estimates.unexplained[first + (uint32_t)lane] = TPCD_LANE(part, lane);
    }
}

#endif
