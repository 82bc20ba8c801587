/* Measures the distortion map's scale s from the probes. A probe that was fitted at the scale s₀
 * would, at s, have
 *
 *   DCA(s) = DCA + g (s - s₀)
 *
 * Its *response* g follows from the map along its hits. Robust least squares then make those DCAs
 * vanish, with s linear in the electrode time between knots. */
#ifndef TPCD_CORE_STAGES_CONDITIONS_SCALE_H
#define TPCD_CORE_STAGES_CONDITIONS_SCALE_H

#include "core/stages/conditions/probes.h"
#include "core/track/hits.h"

/* DCA(s) = response s - target, in cm. */
typedef struct {
    float time, response, target, variance;
} tpcd_scale_probe;

/* The normal equations for the knots before and after an interval. */
typedef struct {
    float diagonal[2], between, right[2];
} tpcd_scale_sums;

typedef struct {
    tpcd_probe_args probes;
    tpcd_hits hits;
    tpcd_scale_probe *probe; /* by track */
    uint64_t *key;           /* their times, then sorted; tracks that are no probes come last */
    uint32_t *order;
    tpcd_scale_sums *sums; /* by interval and slice */
    float *trial;          /* by knot: the scale so far */
    float width;           /* by which that may still be off */
    bool first, last;      /* iteration */

    tpcd_detector *detector; /* the frame's own */
    tpcd_frame_conditions *conditions;
    uint32_t *changed;
} tpcd_scale_args;

/* Sums for the regression of n on u and w. */
typedef struct {
    vf n, u, w, uu, uw, ww, un, wn;
} tpcd_response_sums;

/* A change of the scale moves each hit by n to the track's left. The track takes up the part of n
 * that turns one circle into another, a + b r cos α + c r², where sin α = κ r / 2. Its place at the
 * beam line then moves by a. Without a field, c is 0. */
TPCD_FN vf tpcd_dca_response(const tpcd_scale_args *a, vi begin, vi count, vf time, vf curvature)
{
    const float max_sine = 0.95F, per_hit = 1.0F / TPCD_PROBE_HITS, least = 1e-12F;
    const tpcd_detector *d = a->hits.detector;
    const float per_cm = 2 / (d->row_x[0] + d->row_x[d->rows - 1]); /* keeps u and w near 0 */
    tpcd_response_sums s;
    memset(&s, 0, sizeof s);
    for (int i = 0; i < TPCD_PROBE_HITS; i++) {
        const vi entry = begin + vi_of(vf_of(count) * (((float)i + 0.5F) * per_hit));
        const tpcd_placed_hit hit =
            tpcd_place_hit(&a->hits, vi_gather(a->probes.legs.lists.hit, entry), time, false);
        const vf x = hit.x, y = hit.point.y, r = vf_sqrt(x * x + y * y);
        const tpcd_shift c = tpcd_correction_per_scale(d, hit.in_map, time);
        const vf sine = vf_clamp(0.5F * curvature * r, -max_sine, max_sine);
        const vf cosine = vf_cosine_of(sine);
        const vf n = ((c.y * x - c.x * y) * cosine - (c.x * x + c.y * y) * sine) / r;
        const vf u = r * cosine * per_cm - 1.0F, w = vf_square(r * per_cm) - 1.0F;
        const tpcd_response_sums next = {s.n + n,      s.u + u,      s.w + w,      s.uu + u * u,
                                         s.uw + u * w, s.ww + w * w, s.un + u * n, s.wn + w * n};
        s = next;
    }
    const vf n = s.n * per_hit, u = s.u * per_hit, w = s.w * per_hit;
    const vf uu = s.uu - s.u * u, uw = s.uw - s.u * w, ww = s.ww - s.w * w;
    const vf un = s.un - s.u * n, wn = s.wn - s.w * n;
    const vf c = vf_where(vm_all(d->has_field),
                          (uu * wn - uw * un) / vf_max(uu * ww - uw * uw, vf_all(least)));
    const vf b = (un - c * uw) / vf_max(uu, vf_all(least));
    return b * (u + 1.0F) + c * (w + 1.0F) - n;
}

TPCD_FN void tpcd_make_scale_probes(const tpcd_scale_args *a, uint32_t first, uint32_t count)
{
    const tpcd_probe_args *p = &a->probes;
    vm live;
    const vi track = vi_items(first, count, &live);
    vi begin = vi_all(0), hits = vi_all(0), is_probe = vi_all(0);
    vf time = vf_all(0), curvature = vf_all(0), response = vf_all(0);
    TPCD_EACH_LANE (lane) {
        const uint32_t index = p->chains.first[TPCD_LANE(track, lane)];
        const tpcd_state *s = &p->legs.fit[index].state[TPCD_INNER];
        TPCD_LANE(begin, lane) = (int32_t)p->legs.lists.list[index].begin;
        TPCD_LANE(hits, lane) = (int32_t)p->legs.lists.list[index].count;
        TPCD_LANE(time, lane) = s->time;
        TPCD_LANE(curvature, lane) = s->qpt * p->detector->curvature_per_qpt;
        TPCD_LANE(is_probe, lane) = tpcd_is_probe(p, (uint32_t)TPCD_LANE(track, lane));
    }
    if (vm_any(vi_ne(is_probe, vi_all(0))))
        response = tpcd_dca_response(a, begin, hits, time, curvature);
    const vf scale = tpcd_scale_at(p->detector, time);
    TPCD_EACH_LANE (lane) {
        if (!vm_lane(live, lane))
            continue;
        const uint32_t item = first + (uint32_t)lane;
        const float g = TPCD_LANE(response, lane), max_response_cm = 1e3F;
        const tpcd_t0_estimate *e = &p->estimate[item];
        const tpcd_scale_probe probe = {TPCD_LANE(time, lane), g,
                                        g * TPCD_LANE(scale, lane) - e->dca, e->dca_variance};
        const bool used = TPCD_LANE(is_probe, lane) && fabsf(g) < max_response_cm;
        a->probe[item] = probe;
        a->key[item] = tpcd_time_key(!used, probe.time);
        a->order[item] = item;
    }
}

/* The place among the sorted probes at which a knot lies. The outermost take all beyond them. */
TPCD_FN uint32_t tpcd_probes_before(const tpcd_scale_args *a, int knot)
{
    const tpcd_scale_knots *k = &a->detector->scale;
    const uint64_t key = knot == k->intervals
                             ? UINT64_C(1) << TPCD_KEY_TIME_BITS
                             : tpcd_time_key(0, k->first_time + (float)knot * k->step_bins);
    return knot ? tpcd_first_at_least(a->key, tpcd_counted(a->probes.chains.count), key) : 0;
}

/* An item is a slice of an interval's probes. */
TPCD_FN void tpcd_sum_scale_probes(const tpcd_scale_args *a, uint32_t item)
{
    const uint32_t most = TPCD_SCALE_SLICES * tpcd_conditions_parameters.scale_max_tracks_per_slice;
    const tpcd_scale_knots *k = &a->detector->scale;
    const int interval = (int)(item / TPCD_SCALE_SLICES);
    const float *knot = (a->first ? k->value : a->trial) + interval;
    const float start = k->first_time + (float)interval * k->step_bins;
    const uint32_t begin = tpcd_probes_before(a, interval),
                   end = tpcd_probes_before(a, interval + 1);
    const uint32_t every = (end - begin) / most + 1;
    tpcd_scale_sums s = {{0, 0}, 0, {0, 0}};
    for (uint32_t i = begin + item % TPCD_SCALE_SLICES * every; i < end;
         i += TPCD_SCALE_SLICES * every) {
        const tpcd_scale_probe p = a->probe[a->order[i]];
        const float after = tpcd_clamp((p.time - start) / k->step_bins, 0, 1);
        const float g[2] = {p.response * (1 - after), p.response * after};
        const float dca = g[0] * knot[0] + g[1] * knot[1] - p.target, slack = p.response * a->width;
        const float tail = 1 + dca * dca / (p.variance + slack * slack) /
                                   tpcd_conditions_parameters.scale_outlier_chi2;
        const float weight = 1 / (p.variance * tail * tail);
        for (int end_knot = 0; end_knot < 2; end_knot++) {
            s.diagonal[end_knot] += weight * g[end_knot] * g[end_knot];
            s.right[end_knot] += weight * g[end_knot] * p.target;
        }
        s.between += weight * g[0] * g[1];
    }
    a->sums[item] = s;
}

/* `weight` is each knot's, and sums to one over the variance of their mean. */
TPCD_FN void tpcd_adopt_scale(const tpcd_scale_args *a, const double *weight)
{
    const float floor = tpcd_conditions_parameters.scale_sigma_floor;
    const float max_sigma = tpcd_conditions_parameters.scale_max_sigma;
    tpcd_detector *d = a->detector;
    double sum = 0, weights = 0, change2 = 0;
    for (int i = 0; i <= d->scale.intervals; i++) {
        sum += weight[i] * a->trial[i];
        weights += weight[i];
        change2 +=
            weight[i] * (a->trial[i] - d->scale.value[i]) * (a->trial[i] - d->scale.value[i]);
    }
    if (!tpcd_tracks_come_from_beam(d, a->probes.survey) ||
        a->probes.survey->pull.entries < tpcd_conditions_parameters.scale_min_tracks ||
        !(weights * max_sigma * max_sigma > 1))
        return;
    for (int i = 0; i <= d->scale.intervals; i++)
        d->scale.value[i] = a->trial[i];
    d->rescaled = true;
    a->conditions->scale = d->scale;
    a->conditions->distortion_scale.value = (float)(sum / weights);
    a->conditions->distortion_scale.sigma = sqrtf((float)(1 / weights) + floor * floor);
    d->config.distortion_scale_error = a->conditions->distortion_scale.sigma;
    const float small = tpcd_conditions_parameters.scale_small_change;
    *a->changed |= change2 > weights * small * small ? TPCD_RENEW_ALL : TPCD_RENEW_TIMED;
}

/* There is one item. Neighbouring knots are tied to each other, which also gives those without
 * probes a value. The equations are tridiagonal. */
TPCD_FN void tpcd_solve_scale(const tpcd_scale_args *a, uint32_t item)
{
    const tpcd_detector *d = a->detector;
    const int last = d->scale.intervals;
    const double step = tpcd_conditions_parameters.scale_step_sigma;
    const double vague = tpcd_conditions_parameters.scale_prior_sigma, prior = 1 / (vague * vague);
    const double tie = d->drift_bins / (d->scale.step_bins * step * step);
    double diagonal[TPCD_MAX_SCALE_KNOTS] = {0}, between[TPCD_MAX_SCALE_KNOTS] = {0};
    double right[TPCD_MAX_SCALE_KNOTS] = {0}, weight[TPCD_MAX_SCALE_KNOTS] = {0};
    (void)item;
    for (int i = 0; i < last; i++) {
        for (int slice = 0; slice < TPCD_SCALE_SLICES; slice++) {
            const tpcd_scale_sums *s = &a->sums[i * TPCD_SCALE_SLICES + slice];
            for (int end = 0; end < 2; end++) {
                diagonal[i + end] += s->diagonal[end];
                right[i + end] += s->right[end];
                weight[i + end] += s->diagonal[end] + s->between;
            }
            between[i] += s->between;
        }
        diagonal[i] += tie + prior;
        diagonal[i + 1] += tie;
        between[i] -= tie;
        right[i] += prior * d->scale.value[i];
    }
    for (int i = 0; i < last; i++) {
        const double factor = between[i] / diagonal[i];
        diagonal[i + 1] -= factor * between[i];
        right[i + 1] -= factor * right[i];
    }
    double scale = 0;
    for (int i = last; i >= 0; i--) {
        scale = (right[i] - between[i] * scale) / diagonal[i];
        a->trial[i] =
            tpcd_clamp((float)scale, -TPCD_MAX_DISTORTION_SCALE, TPCD_MAX_DISTORTION_SCALE);
    }
    if (a->last)
        tpcd_adopt_scale(a, weight);
}

#endif
