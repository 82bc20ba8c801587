/* Corrects positions for drift distortions. For each row the map is a grid over the distance along
 * it and |z| as they are read out, and is interpolated bilinearly.
 *
 * The table holds the correction c at one scale of the map. At r times that scale an electron that
 * is read out at the same place has started elsewhere, so the correction is not r c. To first order
 * it is r (c + (r - 1) b), with b = (c·∇) c. A second table, behind the first, holds b. */
#ifndef TPCD_CORE_TRACK_CORRECTION_H
#define TPCD_CORE_TRACK_CORRECTION_H

#include "core/track/state.h"

enum {
    TPCD_CORRECTION_ACROSS = 9, /* knots in y */
    TPCD_CORRECTION_ALONG = 17, /* knots in z */
    TPCD_CORRECTION_KNOTS = TPCD_CORRECTION_ACROSS * TPCD_CORRECTION_ALONG,
};

/* True position minus that read out, in the sector's frame. */
typedef struct {
    vf x, y, z;
} tpcd_shift;

TPCD_INLINE size_t tpcd_correction_floats(const tpcd_detector *d)
{
    return (size_t)tpcd_all_rows(d) * TPCD_CORRECTION_KNOTS * 3;
}

TPCD_INLINE tpcd_shift tpcd_interpolate_shift(const tpcd_detector *d, const float *table, vi sector,
                                              vi row, vf y, vf z)
{
    const float last_across = TPCD_CORRECTION_ACROSS - 1, last_along = TPCD_CORRECTION_ALONG - 1;
    const vf width = (2.0F * vf_gather(d->middle_pad, row) + 1.0F) * vf_gather(d->pad_width, row);
    const vf across = vf_clamp((y / width + 0.5F) * last_across, 0, last_across);
    const vf along = vf_clamp(z * tpcd_side_sign(d, sector) * (last_along / d->config.drift_length),
                              0, last_along);
    const vi i = vi_of(vf_min(across, vf_all(last_across - 1)));
    const vi j = vi_of(vf_min(along, vf_all(last_along - 1)));
    const vi knot =
        (((sector * d->rows + row) * (int)TPCD_CORRECTION_ALONG + j) * (int)TPCD_CORRECTION_ACROSS +
         i) *
        3;
    const vf u = across - vf_of(i), v = along - vf_of(j);
    vf value[3];
    for (int axis = 0; axis < 3; axis++) {
        const float *near = table + axis, *far = near + (size_t)3 * TPCD_CORRECTION_ACROSS;
        const vf a = vf_gather(near, knot), b = vf_gather(far, knot);
        const vf low = vf_fma(u, vf_gather(near + 3, knot) - a, a);
        const vf high = vf_fma(u, vf_gather(far + 3, knot) - b, b);
        value[axis] = vf_fma(v, high - low, low);
    }
    const tpcd_shift shift = {value[0], value[1], value[2]};
    return shift;
}

/* The map's scale for tracks of an electrode time, in a frame that has its own. */
TPCD_INLINE vf tpcd_scale_at(const tpcd_detector *d, vf time)
{
    const tpcd_scale_knots *k = &d->scale;
    const vf place = vf_clamp((time - k->first_time) / k->step_bins, 0, (float)k->intervals);
    const vi knot = vi_of(vf_min(place, vf_all((float)k->intervals - 1)));
    const vf before = vf_gather(k->value, knot);
    return vf_fma(place - vf_of(knot), vf_gather(k->value + 1, knot) - before, before);
}

/* of_c c + of_b b */
TPCD_FN tpcd_shift tpcd_mix_tables(const tpcd_detector *d, vi sector, vi row, vf y, vf z, vf of_c,
                                   vf of_b)
{
    const tpcd_shift c = tpcd_interpolate_shift(d, d->correction, sector, row, y, z);
    const tpcd_shift b =
        tpcd_interpolate_shift(d, d->correction + tpcd_correction_floats(d), sector, row, y, z);
    const tpcd_shift mixed = {vf_fma(of_c, c.x, of_b * b.x), vf_fma(of_c, c.y, of_b * b.y),
                              vf_fma(of_c, c.z, of_b * b.z)};
    return mixed;
}

/* `time` is the track's electrode time. */
TPCD_FN tpcd_shift tpcd_correction_at(const tpcd_detector *d, vi sector, vi row, vf y, vf z,
                                      vf time)
{
    if (!d->rescaled)
        return tpcd_interpolate_shift(d, d->correction, sector, row, y, z);
    const vf r = tpcd_scale_at(d, time) / d->table_scale;
    return tpcd_mix_tables(d, sector, row, y, z, r, r * (r - 1.0F));
}

/* Its derivative by the scale. */
TPCD_FN tpcd_shift tpcd_correction_per_scale(const tpcd_detector *d, vi sector, vi row, vf y, vf z,
                                             vf time)
{
    const float per_scale = 1 / d->table_scale;
    const vf r = tpcd_scale_at(d, time) * per_scale;
    return tpcd_mix_tables(d, sector, row, y, z, vf_all(per_scale), (2.0F * r - 1.0F) * per_scale);
}

#endif
