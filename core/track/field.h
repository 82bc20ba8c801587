/* Tracks are moved through a uniform field. This corrects such a step for the field map, to first
 * order in the difference between the two. */
#ifndef TPCD_CORE_TRACK_FIELD_H
#define TPCD_CORE_TRACK_FIELD_H

#include "core/base/maths.h"
#include "core/track/state.h"

/* One component in units of the nominal Bz: a quadratic in the global position, in metres. */
TPCD_INLINE vf tpcd_field_component(const float *c, vf x, vf y, vf z)
{
    return c[0] + x * (c[1] + c[4] * x + c[5] * y + c[6] * z) + y * (c[2] + c[7] * y + c[8] * z) +
           z * (c[3] + c[9] * z);
}

/* `arc` is the length of the step just made, in the transverse plane. The field b is taken half way
 * along it. With u the transverse direction and θ the turn in the nominal field,
 *
 *   Δφ = θ (bz - 1 - tgl (bx ux + by uy))      Δλ = θ (bx uy - by ux) */
TPCD_FN void tpcd_bend_by_map(const tpcd_detector *d, tpcd_track *t, vf arc, float max_snp)
{
    const float metres_per_cm = 0.01F, reach_m = 10;
    const vf cosine = vf_cosine_of(t->snp), back = -0.5F * arc;
    const vf c = vf_gather(d->alpha_cos, t->sector), s = vf_gather(d->alpha_sin, t->sector);
    const vf ux = cosine * c - t->snp * s, uy = cosine * s + t->snp * c;
    const vf x = vf_clamp((t->x * c - t->y * s + back * ux) * metres_per_cm, -reach_m, reach_m);
    const vf y = vf_clamp((t->x * s + t->y * c + back * uy) * metres_per_cm, -reach_m, reach_m);
    const vf z = vf_clamp((t->z + back * t->tgl) * metres_per_cm, -reach_m, reach_m);
    const vf bx = tpcd_field_component(d->field.coefficient[0], x, y, z);
    const vf by = tpcd_field_component(d->field.coefficient[1], x, y, z);
    const vf bz = tpcd_field_component(d->field.coefficient[2], x, y, z);

    const vf nominal_turn = t->qpt * d->curvature_per_qpt * arc;
    const vf turn = nominal_turn * (bz - 1.0F - t->tgl * (bx * ux + by * uy));
    const vf dip = nominal_turn * (bx * uy - by * ux);
    const vf tgl_change = dip * vf_fma(t->tgl, t->tgl, vf_all(1));
    t->y = t->y - turn * back / cosine;
    t->z = t->z - tgl_change * back;
    t->snp = vf_clamp(vf_fma(turn, cosine, t->snp), -max_snp, max_snp);
    t->qpt = vf_fma(dip * t->tgl, t->qpt, t->qpt);
    t->tgl = t->tgl + tgl_change;
}

#endif
