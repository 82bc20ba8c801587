/* Follows one track out of the pad rows and back toward its origin, where no sector's frame suits.
 *
 * A *global state* is a point and a direction in global coordinates. Its covariance holds on the
 * vertical plane at right angles to the track: there y stands for a shift to the track's left, and
 * s for a change of its azimuth. */
#ifndef TPCD_CORE_TRACK_GLOBAL_STATE_H
#define TPCD_CORE_TRACK_GLOBAL_STATE_H

#include "core/track/field.h"
#include "core/track/lists.h"

typedef struct {
    float x, y, z, cosine, sine, tgl, qpt;
    float curvature_per_qpt;
    float tracker_angle2, tracker_loss; /* of the whole inner tracker, if it is yet to be undone */
#define TPCD_FIELD(name) float name;
    TPCD_COVARIANCES(TPCD_FIELD)
#undef TPCD_FIELD
} tpcd_global_state;

/* The field that bends the track, over the nominal one, half way to the beam line. */
TPCD_FN float tpcd_inner_field_ratio(const tpcd_detector *d, const tpcd_global_state *g)
{
    const float half_m_per_cm = 0.005F, reach_m = 10;
    const float z = g->z - 0.5F * g->tgl * sqrtf(g->x * g->x + g->y * g->y);
    float b[3];
    for (int i = 0; i < 3; i++) {
        const vf component = tpcd_field_component(
            d->field.coefficient[i], vf_all(g->x * half_m_per_cm), vf_all(g->y * half_m_per_cm),
            vf_all(tpcd_clamp(2 * z * half_m_per_cm, -reach_m, reach_m)));
        b[i] = vf_first(component);
    }
    return b[2] - g->tgl * (b[0] * g->cosine + b[1] * g->sine);
}

/* `time` is the electrode time that z is to count from. */
TPCD_FN tpcd_global_state tpcd_global_state_of(const tpcd_detector *d, const tpcd_state *s,
                                               float time)
{
    const float c = sqrtf(1 - s->snp * s->snp), per_c = 1 / c;
    const float alpha_cos = d->alpha_cos[s->sector], alpha_sin = d->alpha_sin[s->sector];
    tpcd_global_state g;
    g.x = s->x * alpha_cos - s->y * alpha_sin;
    g.y = s->x * alpha_sin + s->y * alpha_cos;
    g.z = s->z + tpcd_side_of(d, s->sector) * d->cm_per_bin * (time - s->time);
    g.cosine = c * alpha_cos - s->snp * alpha_sin;
    g.sine = c * alpha_sin + s->snp * alpha_cos;
    g.tgl = s->tgl;
    g.qpt = s->qpt;
    g.curvature_per_qpt =
        d->curvature_per_qpt * (d->has_field_map ? tpcd_inner_field_ratio(d, &g) : 1);
    g.tracker_angle2 = g.tracker_loss = 0;
    g.cyy = s->cyy * c * c;
    g.cys = s->cys;
    g.css = s->css * per_c * per_c;
    g.cyq = s->cyq * c;
    g.csq = s->csq * per_c;
    g.cqq = s->cqq;
    g.czz = s->czz;
    g.czt = s->czt;
    g.ctt = s->ctt;
    return g;
}

/* How far a point lies to the left of the track's tangent. */
TPCD_INLINE float tpcd_left_of(const tpcd_global_state *g, float x, float y)
{
    return (y - g->y) * g->cosine - (x - g->x) * g->sine;
}

/* How far it lies ahead. */
TPCD_INLINE float tpcd_ahead_of(const tpcd_global_state *g, float x, float y)
{
    return (x - g->x) * g->cosine + (y - g->y) * g->sine;
}

/* Moves in vacuum to the closest approach to (x, y), within half a turn, and returns the transverse
 * arc. With the curvature κ, the turn θ has tan θ = κ ahead / (1 - κ left). A deviation follows
 *
 *   y' = y cos θ + s sin θ / κ + δκ (1 - cos θ) / κ²        s' = -κ y sin θ + s cos θ + δκ sin θ /
 * κ
 */
TPCD_FN float tpcd_approach(tpcd_global_state *g, float x, float y)
{
    const float least = 1e-12F, small_sine = 0.05F;
    const float k = g->qpt * g->curvature_per_qpt, ahead = tpcd_ahead_of(g, x, y);
    const float base = 1 - k * tpcd_left_of(g, x, y);
    const float scale = 1 / sqrtf(k * ahead * k * ahead + base * base + least);
    const float forward = ahead * scale, sine = k * forward, cosine = base * scale;
    const float sag = cosine > 0 ? forward * forward / (1 + cosine) : (1 - cosine) / (k * k);
    const float arc = cosine > 0 && fabsf(sine) < small_sine ? forward * (1 + sine * sine / 6)
                                                             : tpcd_angle(sine, cosine) / k;
    const tpcd_global_state o = *g;
    g->x += forward * o.cosine - k * sag * o.sine;
    g->y += forward * o.sine + k * sag * o.cosine;
    g->z += arc * o.tgl;
    g->cosine = o.cosine * cosine - o.sine * sine;
    g->sine = o.sine * cosine + o.cosine * sine;

    /* A_B is the derivative of the new A by the old B. */
    const float y_q = sag * o.curvature_per_qpt, s_y = -k * sine;
    const float s_q = forward * o.curvature_per_qpt;
    const float yy = cosine * o.cyy + forward * o.cys + y_q * o.cyq;
    const float ys = cosine * o.cys + forward * o.css + y_q * o.csq;
    g->cyq = cosine * o.cyq + forward * o.csq + y_q * o.cqq;
    g->csq = s_y * o.cyq + cosine * o.csq + s_q * o.cqq;
    g->cyy = cosine * yy + forward * ys + y_q * g->cyq;
    g->cys = s_y * yy + cosine * ys + s_q * g->cyq;
    g->css = s_y * (s_y * o.cyy + cosine * o.cys + s_q * o.cyq) +
             cosine * (s_y * o.cys + cosine * o.css + s_q * o.csq) + s_q * g->csq;
    g->czt = o.czt + arc * o.ctt;
    g->czz = o.czz + arc * (o.czt + g->czt);
    return arc;
}

/* Takes the track back through a thin layer. `angle2` is the variance of the scattering angle, and
 * `loss` the fraction of its present momentum that it would lose there. A slow particle's range
 * goes with p⁴, which keeps a large loss in bounds. */
TPCD_FN void tpcd_undo_layer(tpcd_global_state *g, float angle2, float loss)
{
    const float secant2 = 1 + g->tgl * g->tgl, ratio = 1 / sqrtf(sqrtf(1 + 4 * loss));
    const float doubt = tpcd_track_parameters.inner_loss_uncertainty * (1 - ratio);
    g->qpt *= ratio;
    g->cyq *= ratio;
    g->csq *= ratio;
    g->cqq = g->cqq * ratio * ratio + g->qpt * g->qpt * (angle2 * g->tgl * g->tgl + doubt * doubt);
    g->css += angle2 * secant2;
    g->ctt += angle2 * secant2 * secant2;
}

TPCD_INLINE float tpcd_wall_radius(const tpcd_detector *d)
{
    return tpcd_track_parameters.wall_radius_fraction * d->row_x[0];
}

/* Takes a fit's inner state back through the gas and detector.inner_material, to the inner face of
 * that wall. Returns false, with nothing changed, if the track's circle does not meet the wall.
 *
 * With the beam line `left` of the track at its closest approach, a chord c from there reaches the
 * radius r² = left² + (1 - κ left) c². */
TPCD_FN bool tpcd_enter_wall(const tpcd_detector *d, const tpcd_fit *fit, tpcd_global_state *g)
{
    const float k = g->qpt * g->curvature_per_qpt, radius = tpcd_wall_radius(d);
    tpcd_global_state nearest = *g;
    tpcd_approach(&nearest, 0, 0);
    const float left = tpcd_left_of(&nearest, 0, 0);
    const float chord2 = (radius * radius - left * left) / (1 - k * left);
    const float cosine2 = 1 - 0.25F * k * k * chord2;
    if (!(chord2 > 0 && cosine2 > 0))
        return false;
    const float forward = sqrtf(chord2 * cosine2), sideways = 0.5F * k * chord2;
    const float x = nearest.x + forward * nearest.cosine - sideways * nearest.sine;
    const float y = nearest.y + forward * nearest.sine + sideways * nearest.cosine;

    const float secant = sqrtf(1 + g->tgl * g->tgl);
    const float half_way = fabsf(tpcd_approach(g, 0.5F * (x + g->x), 0.5F * (y + g->y)));
    const float gas = d->config.fit_material ? 2 * half_way : 0;
    tpcd_undo_layer(g, fit->angle_variance * gas * secant / d->config.radiation_length,
                    fit->loss * gas);
    tpcd_approach(g, x, y);
    const float outward = (x * g->cosine + y * g->sine) / radius;
    const float crossed =
        d->config.wall_thickness / TPCD_MAX(outward, tpcd_track_parameters.wall_min_cosine);
    const float as_gas_cm = d->config.gas_density > 0
                                ? tpcd_track_parameters.wall_g_per_cm2 / d->config.gas_density
                                : 0;
    tpcd_undo_layer(g, fit->angle_variance * crossed * secant, fit->loss * crossed * as_gas_cm);
    g->tracker_angle2 = fit->angle_variance * d->config.tracker_thickness * secant;
    g->tracker_loss = fit->loss * d->config.tracker_thickness * as_gas_cm;
    return true;
}

/* For a state that has come from the wall to its origin: allows for the part of the inner tracker
 * that lay on the way. That is spread evenly over the radius. */
TPCD_FN void tpcd_undo_tracker(const tpcd_detector *d, tpcd_global_state *g)
{
    const float radius = tpcd_track_parameters.tracker_radius_fraction * d->row_x[0];
    const float path = TPCD_MAX(radius - sqrtf(g->x * g->x + g->y * g->y), 0);
    const float angle2 = g->tracker_angle2 * path / radius, secant2 = 1 + g->tgl * g->tgl;
    const float ss = angle2 * secant2, tt = ss * secant2;
    tpcd_undo_layer(g, angle2, g->tracker_loss * path / radius);
    g->cyy += ss * path * path / 3;
    g->cys -= ss * path / 2;
    g->czz += tt * path * path / 3;
    g->czt -= tt * path / 2;
    g->tracker_angle2 = g->tracker_loss = 0;
}

/* The Kalman update with a point of these variances, which lies `left` of the state and `above` it.
 * Changes only the direction, q/pT and their covariances, and returns the χ². */
TPCD_FN float tpcd_pass_through(tpcd_global_state *g, float left, float above, float left_variance,
                                float z_variance)
{
    const float wy = 1 / (g->cyy + left_variance), wz = 1 / (g->czz + z_variance);
    const float turn = g->cys * wy * left, scale = 1 / sqrtf(1 + turn * turn), cosine = g->cosine;
    g->cosine = (cosine - turn * g->sine) * scale;
    g->sine = (g->sine + turn * cosine) * scale;
    g->qpt += g->cyq * wy * left;
    g->tgl += g->czt * wz * above;
    g->css -= g->cys * g->cys * wy;
    g->csq -= g->cys * g->cyq * wy;
    g->cqq -= g->cyq * g->cyq * wy;
    g->ctt -= g->czt * g->czt * wz;
    return left * left * wy + above * above * wz;
}

#endif
