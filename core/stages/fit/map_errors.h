/* Adds to the published covariances what the distortion map leaves in doubt. There are two causes:
 * a track whose time is uncertain may lie at another depth in the map, and the map's scale has an
 * error. Each moves all of a track's hits together, so their number does not help.
 *
 * One σ of a cause moves a few sampled hits by known amounts. A linear Kalman filter through those
 * gives the change J of an end's state, as the fit would have it, and the covariance grows by J Jᵀ.
 */
#ifndef TPCD_CORE_STAGES_FIT_MAP_ERRORS_H
#define TPCD_CORE_STAGES_FIT_MAP_ERRORS_H

#include "core/stages/fit/publish.h"

enum { TPCD_BY_TIME, TPCD_BY_SCALE, TPCD_MAP_CAUSES };
enum { TPCD_STATE_SIZE = 5 }; /* y, z, snp, tgl and qpt, in the order of `cov` */

/* In global coordinates. */
typedef struct {
    vf x[TPCD_MAP_SAMPLES], y[TPCD_MAP_SAMPLES];
    tpcd_shift moved[TPCD_MAP_CAUSES][TPCD_MAP_SAMPLES];
    vf vy, vz, pitch; /* of a typical hit */
    vf fraction;      /* of the fitted hits that are sampled */
} tpcd_map_samples;

TPCD_INLINE tpcd_shift tpcd_turned(tpcd_shift s, vf cosine, vf sine)
{
    const tpcd_shift turned = {s.x * cosine - s.y * sine, s.x * sine + s.y * cosine, s.z};
    return turned;
}

/* How the correction changes over `sigma_cm` of depth, by its mean slope within that reach each
 * way. The reach is moved as far as it must be to stay in the drift volume. */
TPCD_FN tpcd_shift tpcd_correction_per_depth(const tpcd_detector *d, const tpcd_placed_hit *hit,
                                             vf time, vf sigma_cm)
{
    const float least_cm = 0.1F, length = d->config.drift_length;
    const vf side = tpcd_side_sign(d, hit->sector);
    const vf span = vf_clamp(2.0F * sigma_cm, least_cm, length);
    const vf near = vf_min(vf_max(hit->point.z * side - 0.5F * span, vf_all(0)), length - span);
    const vf far = near + span;
    const vf y = tpcd_has_arcs(d) ? tpcd_along_arc(vf_gather(d->row_x, hit->row), hit->point.y)
                                  : hit->point.y;
    const tpcd_shift change = tpcd_shift_plus(
        tpcd_correction_at(d, hit->sector, hit->row, y, far * side, time), vf_all(-1),
        tpcd_correction_at(d, hit->sector, hit->row, y, near * side, time));
    return tpcd_scaled(change, sigma_cm / span);
}

TPCD_INLINE vi tpcd_sampled_hit(const tpcd_list_lanes *l, int sample)
{
    const float part = ((float)sample + 0.5F) / TPCD_MAP_SAMPLES;
    return vi_gather(l->hit, l->begin + vi_of(vf_of(l->end - l->begin) * part));
}

TPCD_FN void tpcd_sample_map(const tpcd_list_lanes *l, vf sigma_cm, tpcd_map_samples *s)
{
    const tpcd_detector *d = l->hits->detector;
    const float per_sample = 1.0F / TPCD_MAP_SAMPLES,
                scale_error = d->config.distortion_scale_error;
    vf y_weight = vf_all(0), z_weight = vf_all(0);
    s->pitch = vf_all(0);
    for (int i = 0; i < TPCD_MAP_SAMPLES; i++) {
        if (TPCD_LANES > 1 && i + 1 < TPCD_MAP_SAMPLES) {
            const vi next = tpcd_sampled_hit(l, i + 1);
            TPCD_EACH_LANE (lane)
                tpcd_prefetch_exact_hit(l->hits, (uint32_t)TPCD_LANE(next, lane));
        }
        const tpcd_placed_hit hit = tpcd_place_hit(l->hits, tpcd_sampled_hit(l, i), l->time, false);
        const vf cosine = vf_gather(d->alpha_cos, hit.sector),
                 sine = vf_gather(d->alpha_sin, hit.sector);
        const tpcd_shift c = tpcd_correction_in(d, hit.in_map, l->time);
        const tpcd_shift local = {hit.x + c.x, hit.point.y + c.y, c.z};
        const tpcd_shift global = tpcd_turned(local, cosine, sine);
        s->x[i] = global.x;
        s->y[i] = global.y;
        s->moved[TPCD_BY_TIME][i] =
            tpcd_turned(tpcd_correction_per_depth(d, &hit, l->time, sigma_cm), cosine, sine);
        if (scale_error > 0)
            s->moved[TPCD_BY_SCALE][i] = tpcd_scaled(
                tpcd_turned(tpcd_correction_per_scale(d, hit.in_map, l->time), cosine, sine),
                vf_all(scale_error));
        y_weight = y_weight + 1.0F / hit.point.vy;
        z_weight = z_weight + 1.0F / hit.point.vz;
        s->pitch = s->pitch + hit.pitch * per_sample;
    }
    s->vy = (float)TPCD_MAP_SAMPLES / y_weight;
    s->vz = (float)TPCD_MAP_SAMPLES / z_weight;
}

/* Here a tpcd_track holds a *deviation* from the fitted helix: y is to its left, and snp the angle
 * to it. Over an arc s, with the helix's curvature κ:
 *
 *   y'' = δκ - κ² y        z' = δtgl - tgl κ y */
TPCD_INLINE void tpcd_advance_deviation(const tpcd_detector *d, tpcd_track *t,
                                        const tpcd_material *m, vf curvature, vf tgl, vf arc)
{
    const vf s_q = arc * d->curvature_per_qpt, y_q = 0.5F * arc * s_q;
    const vf turn = s_q * t->qpt - vf_square(curvature) * arc * t->y;
    t->z = t->z + arc * (t->tgl - tgl * curvature * t->y);
    t->y = t->y + arc * (t->snp + 0.5F * turn);
    t->snp = t->snp + turn;

    const vf yy = t->cyy + arc * t->cys + y_q * t->cyq, ys = t->cys + arc * t->css + y_q * t->csq;
    const vf yq = t->cyq + arc * t->csq + y_q * t->cqq, sq = t->csq + s_q * t->cqq;
    const vf zt = t->czt + arc * t->ctt, length = vf_abs(arc);
    const vf ss_noise = m->snp_variance * length, tt_noise = m->tgl_variance * length;
    t->cyy = yy + arc * (ys + arc * ss_noise * (1.0F / 3)) + y_q * yq;
    t->cys = ys + s_q * yq + 0.5F * arc * ss_noise;
    t->css = t->css + s_q * (t->csq + sq) + ss_noise;
    t->cyq = yq;
    t->csq = sq;
    t->cqq = t->cqq + m->qpt_variance * length;
    t->czz = t->czz + arc * (t->czt + zt + arc * tt_noise * (1.0F / 3));
    t->czt = zt + 0.5F * arc * tt_noise;
    t->ctt = t->ctt + tt_noise;
}

TPCD_INLINE tpcd_track tpcd_unknown_deviation(const tpcd_detector *d)
{
    tpcd_track t;
    memset(&t, 0, sizeof t);
    tpcd_set_start_errors(d, &t, tpcd_fit_parameters.start_angle_sigma);
    return t;
}

/* J for one cause, at the state `at` of one end. The filter starts from the other end. */
TPCD_FN void tpcd_map_response(const tpcd_detector *d, const tpcd_map_samples *s, int cause,
                               const tpcd_track *at, int end, const tpcd_material *material,
                               vf response[TPCD_STATE_SIZE])
{
    const float least = 1e-6F;
    const vf alpha_cos = vf_gather(d->alpha_cos, at->sector),
             alpha_sin = vf_gather(d->alpha_sin, at->sector);
    const vf cosine = vf_cosine_of(at->snp), curvature = at->qpt * d->curvature_per_qpt;
    const tpcd_shift local_place = {at->x, at->y, at->z},
                     local_heading = {cosine, at->snp, at->tgl};
    const tpcd_shift place = tpcd_turned(local_place, alpha_cos, alpha_sin);
    const tpcd_shift heading = tpcd_turned(local_heading, alpha_cos, alpha_sin);
    vf vy = s->vy, vz = s->vz;
    tpcd_add_track_variance(d, at, s->pitch, &vy, &vz);

    tpcd_track t = tpcd_unknown_deviation(d);
    const int step = end == TPCD_INNER ? -1 : 1, first = step > 0 ? 0 : TPCD_MAP_SAMPLES - 1;
    for (int n = 0, i = first; n < TPCD_MAP_SAMPLES; n++, i += step) {
        /* The helix's direction at the hit. */
        const vf x = heading.x - curvature * (s->y[i] - place.y);
        const vf y = heading.y + curvature * (s->x[i] - place.x);
        const vf per_length = 1.0F / vf_sqrt(x * x + y * y + least);
        const tpcd_shift moved = s->moved[cause][i];
        const tpcd_point point = {(moved.y * x - moved.x * y) * per_length,
                                  moved.z - at->tgl * (moved.x * x + moved.y * y) * per_length,
                                  vy * s->fraction, vz * s->fraction};
        const tpcd_residual residual = tpcd_residual_of(&t, point);
        tpcd_update(&t, &residual, vm_all(true));
        const bool last = n + 1 == TPCD_MAP_SAMPLES;
        const vf dx = (last ? place.x : s->x[i + step]) - s->x[i];
        const vf dy = (last ? place.y : s->y[i + step]) - s->y[i];
        tpcd_advance_deviation(d, &t, material, curvature, at->tgl, (dx * x + dy * y) * per_length);
    }
    const vf slide = t.y * at->snp / cosine; /* along the track, back to the state's plane */
    response[0] = t.y / cosine;
    response[1] = t.z + at->tgl * slide;
    response[2] = cosine * (t.snp + curvature * slide);
    response[3] = t.tgl;
    response[4] = t.qpt;
}

TPCD_FN void tpcd_widen_covariances(float *cov, vi track, vm wanted,
                                    const vf response[TPCD_STATE_SIZE])
{
    for (int i = 0; i < TPCD_STATE_SIZE; i++) /* which leaves out NaN */
        wanted = wanted & vf_below(vf_abs(response[i]), tpcd_track_parameters.max_position_cm);
    TPCD_EACH_LANE_OF (wanted, lane) {
        float *element = cov + (size_t)TPCD_LANE(track, lane) * TPCD_COV_SIZE;
        for (int i = 0; i < TPCD_STATE_SIZE; i++)
            for (int j = 0; j <= i; j++)
                *element++ += TPCD_LANE(response[i], lane) * TPCD_LANE(response[j], lane);
    }
}

/* For up to TPCD_LANES tracks. */
TPCD_FN void tpcd_widen_by_map(const tpcd_publish_args *a, const uint32_t *tracks, uint32_t count)
{
    const tpcd_detector *d = a->hits.detector;
    vm live;
    const vi track = vi_gather(tracks, vi_items(0, count, &live));
    const vi index = vi_gather(a->chains.first, track);
    const vf sigma_bins = vf_gather(a->tracks.sigma_time0, track);
    const vm matters[TPCD_MAP_CAUSES] = {
        live & vf_above(sigma_bins, tpcd_fit_parameters.refit_above_shift_bins),
        live & vm_all(d->config.distortion_scale_error > 0)};
    tpcd_track end[TPCD_ENDS];
    const vf mass = tpcd_load_published_ends(a, index, live, end);
    tpcd_list_lanes lists = {&a->hits,  a->legs.lists.hit, vi_all(0), vi_all(0),
                             end->time, &a->legs.lists,    false};
    vi points = vi_all(0);
    TPCD_EACH_LANE (lane) {
        const tpcd_hit_list list = a->legs.lists.list[TPCD_LANE(index, lane)];
        TPCD_LANE(lists.begin, lane) = (int32_t)list.begin;
        TPCD_LANE(lists.end, lane) = (int32_t)(list.begin + list.count);
        TPCD_LANE(points, lane) = a->legs.fit[TPCD_LANE(index, lane)].points;
    }
    tpcd_map_samples samples;
    samples.fraction = (float)TPCD_MAP_SAMPLES / vf_of(points);
    tpcd_sample_map(&lists, sigma_bins * d->cm_per_bin, &samples);
    float *const cov[TPCD_ENDS] = {a->tracks.cov, a->tracks.outer_cov};
    for (int i = 0; i < TPCD_ENDS; i++) {
        const tpcd_material material = tpcd_fit_material(d, end[i], mass);
        for (int cause = 0; cause < TPCD_MAP_CAUSES; cause++) {
            vf response[TPCD_STATE_SIZE];
            if (!vm_any(matters[cause]))
                continue;
            tpcd_map_response(d, &samples, cause, &end[i], i, &material, response);
            tpcd_widen_covariances(cov[i], track, matters[cause], response);
        }
    }
}

/* An item is a published track. Most have a precise time, so the others are queued for the lanes.
 */
TPCD_FN void tpcd_add_map_errors(const tpcd_publish_args *a, uint32_t begin, uint32_t end)
{
    const tpcd_detector *d = a->hits.detector;
    uint32_t queue[TPCD_LANES], queued = 0;
    for (uint32_t track = begin; track < end && d->correction; track++) {
        queue[queued % TPCD_LANES] = track;
        queued += a->tracks.sigma_time0[track] > tpcd_fit_parameters.refit_above_shift_bins ||
                  d->config.distortion_scale_error > 0;
        if (queued == TPCD_LANES || (queued && track + 1 == end)) {
            tpcd_widen_by_map(a, queue, queued);
            queued = 0;
        }
    }
}

#endif
