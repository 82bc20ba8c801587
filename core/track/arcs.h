/* Tracking on rows that are arcs. A state stays on planes of constant x, so a hit is met on the
 * plane through it. Only its errors know of the arc: they lie along the row, which is turned by θ
 * against that plane. A track with the azimuth φ crosses the row at ψ = φ - θ from its normal. */
#ifndef TPCD_CORE_TRACK_ARCS_H
#define TPCD_CORE_TRACK_ARCS_H

#include "core/model/rows.h"
#include "core/track/state.h"

TPCD_INLINE bool tpcd_has_arcs(const tpcd_detector *d)
{
    return __builtin_expect(d->config.row_shape == TPCD_ROWS_ARC, false);
}

/* sin ψ for a track that is on a row. That is snp if the rows are straight. */
TPCD_INLINE vf tpcd_incidence(const tpcd_detector *d, const tpcd_track *t)
{
    const float least_cm2 = 1e-4F;
    if (!tpcd_has_arcs(d))
        return t->snp;
    const vf radius = vf_sqrt(vf_max(t->x * t->x + t->y * t->y, vf_all(least_cm2)));
    return vf_clamp((t->snp * t->x - vf_cosine_of(t->snp) * t->y) / radius,
                    -tpcd_track_parameters.max_snp, tpcd_track_parameters.max_snp);
}

/* A hit that is moved by 1 cm along its arc changes the residual in y by cos ψ / cos φ. This is the
 * square of that, limited as in the errors' angular term. */
TPCD_INLINE vf tpcd_arc_projection2(const tpcd_track *t, vf incidence)
{
    const vf greatest = vf_all(tpcd_track_parameters.error_max_snp2);
    return (1.0F - vf_min(vf_square(incidence), greatest)) /
           (1.0F - vf_min(vf_square(t->snp), greatest));
}

/* The distance along an arc to its point at `y`. */
TPCD_INLINE vf tpcd_along_arc(vf radius, vf y)
{
    return y * vf_arc_ratio(y / radius);
}

/* The x at which a track meets the arc about (centre_x, centre_y). With p the track's place from
 * there, u its direction and n its left, a chord L leads to p + L u + (κ L² / 2) n, so that
 *
 *   (1 + κ p·n) L² + 2 p·u L = radius² - p²
 *
 * A track that turns back before the arc gets an x that no transport reaches. */
TPCD_INLINE vf tpcd_x_on_arc(const tpcd_detector *d, const tpcd_track *t, vf radius, vf centre_x,
                             vf centre_y)
{
    const float least_cm = 1e-2F;
    const vf x = t->x - centre_x, y = t->y - centre_y, cosine = vf_cosine_of(t->snp);
    const vf curvature = t->qpt * d->curvature_per_qpt;
    const vf outward = x * cosine + y * t->snp, gap = (radius - x) * (radius + x) - y * y;
    const vf square = outward * outward + gap * (1.0F + curvature * (y * cosine - x * t->snp));
    const vf chord = gap / vf_max(outward + vf_sqrt(vf_max(square, vf_all(0))), vf_all(least_cm));
    return vf_select(vf_above(square, 0),
                     t->x + chord * (cosine - 0.5F * curvature * chord * t->snp),
                     vf_all(tpcd_track_parameters.max_position_cm));
}

#endif
