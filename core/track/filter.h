/* The Kalman filter's update, the χ² between two states, and the check of a fit's result. */
#ifndef TPCD_CORE_TRACK_FILTER_H
#define TPCD_CORE_TRACK_FILTER_H

#include "core/track/transport.h"

/* A measurement on the track's plane, with its variances. */
typedef struct {
    vf y, z, vy, vz;
} tpcd_point;

typedef struct {
    vf dy, dz;             /* point minus track */
    vf y_weight, z_weight; /* inverses of their variances */
    vf chi2_y, chi2_z;
} tpcd_residual;

TPCD_INLINE tpcd_residual tpcd_residual_of(const tpcd_track *t, tpcd_point p)
{
    const vf dy = p.y - t->y, dz = p.z - t->z;
    const vf y_weight = 1.0F / (t->cyy + p.vy), z_weight = 1.0F / (t->czz + p.vz);
    const tpcd_residual r = {dy, dz, y_weight, z_weight, dy * dy * y_weight, dz * dz * z_weight};
    return r;
}

/* For each block, with the gain K = C Hᵀ / (H C Hᵀ + σ²): state += K residual, and C -= K H C. */
TPCD_INLINE void tpcd_update(tpcd_track *t, const tpcd_residual *r, vm wanted)
{
    const vf wy = vf_where(wanted, r->y_weight), dy = vf_where(wanted, r->dy);
    const vf gain_y = t->cyy * wy, gain_s = t->cys * wy, gain_q = t->cyq * wy;
    t->y = vf_fma(gain_y, dy, t->y);
    t->snp = vf_clamp(vf_fma(gain_s, dy, t->snp), -tpcd_track_parameters.max_snp,
                      tpcd_track_parameters.max_snp);
    t->qpt = vf_fma(gain_q, dy, t->qpt);
    t->cqq = vf_fma(-gain_q, t->cyq, t->cqq);
    t->csq = vf_fma(-gain_s, t->cyq, t->csq);
    t->css = vf_fma(-gain_s, t->cys, t->css);
    t->cyq = vf_fma(-gain_y, t->cyq, t->cyq);
    t->cys = vf_fma(-gain_y, t->cys, t->cys);
    t->cyy = vf_fma(-gain_y, t->cyy, t->cyy);

    const vf wz = vf_where(wanted, r->z_weight), dz = vf_where(wanted, r->dz);
    const vf gain_z = t->czz * wz, gain_t = t->czt * wz;
    t->z = vf_fma(gain_z, dz, t->z);
    t->tgl = vf_fma(gain_t, dz, t->tgl);
    t->ctt = vf_fma(-gain_t, t->czt, t->ctt);
    t->czt = vf_fma(-gain_z, t->czt, t->czt);
    t->czz = vf_fma(-gain_z, t->czz, t->czz);
}

/* Δᵀ (Ca + Cb)⁻¹ Δ for the difference Δ in (y, snp, qpt) between two states on one plane, by
 * Gaussian elimination. */
TPCD_FN vf tpcd_transverse_chi2(const tpcd_track *a, const tpcd_track *b)
{
    const float least_variance = 1e-12F; /* with no field, qpt has none */
    const vf yy = a->cyy + b->cyy, ys = a->cys + b->cys, yq = a->cyq + b->cyq, dy = a->y - b->y;
    const vf ss = a->css + b->css - ys * ys / yy, sq = a->csq + b->csq - ys * yq / yy;
    const vf qq = vf_max(a->cqq + b->cqq - yq * yq / yy - sq * sq / ss, vf_all(least_variance));
    const vf ds = a->snp - b->snp - ys / yy * dy;
    const vf dq = a->qpt - b->qpt - yq / yy * dy - sq / ss * ds;
    return dy * dy / yy + ds * ds / vf_abs(ss) + dq * dq / qq;
}

/* The same for (z, tgl), given the difference in z. */
TPCD_FN vf tpcd_longitudinal_chi2(const tpcd_track *a, const tpcd_track *b, vf dz)
{
    const vf zz = a->czz + b->czz, zt = a->czt + b->czt, dt = a->tgl - b->tgl - zt / zz * dz;
    return dz * dz / zz + dt * dt / vf_abs(a->ctt + b->ctt - zt * zt / zz);
}

/* Whether the state is finite and its covariance plausible. */
TPCD_FN vm tpcd_is_sound(const tpcd_track *t)
{
    const float far_cm = tpcd_track_parameters.max_position_cm;
    const float steepest = tpcd_track_parameters.max_tgl;
    const float greatest_qpt = tpcd_track_parameters.max_qpt;
    const float position_cm2 = tpcd_track_parameters.max_position_variance_cm2;
    const float angle = tpcd_track_parameters.max_angle_variance;
    return vf_below(vf_abs(t->y), far_cm) & vf_below(vf_abs(t->z), far_cm) &
           vf_below(vf_abs(t->snp), tpcd_track_parameters.max_snp) &
           vf_below(vf_abs(t->tgl), steepest) & vf_below(vf_abs(t->qpt), greatest_qpt) &
           vf_above(t->cyy, 0) & vf_below(t->cyy, position_cm2) & vf_above(t->czz, 0) &
           vf_below(t->czz, position_cm2) & vf_below(t->css, angle) & vf_below(t->ctt, angle) &
           vf_below(t->cqq, greatest_qpt * greatest_qpt) & vm_not(vf_below(t->cqq, 0)) &
           vf_lt(vf_square(t->cys), t->cyy * t->css) & vf_lt(vf_square(t->czt), t->czz * t->ctt) &
           vm_not(vf_gt(vf_square(t->cyq), t->cyy * t->cqq)) &
           vm_not(vf_gt(vf_square(t->csq), t->css * t->cqq));
}

#endif
