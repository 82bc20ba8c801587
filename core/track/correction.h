/* Corrects positions for drift distortions. For each row the map is a grid over y and |z| as they
 * are read out, and is interpolated bilinearly. */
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

TPCD_FN tpcd_shift tpcd_correction_at(const tpcd_detector *d, vi sector, vi row, vf y, vf z)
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
        const float *near = d->correction + axis, *far = near + (size_t)3 * TPCD_CORRECTION_ACROSS;
        const vf a = vf_gather(near, knot), b = vf_gather(far, knot);
        const vf low = vf_fma(u, vf_gather(near + 3, knot) - a, a);
        const vf high = vf_fma(u, vf_gather(far + 3, knot) - b, b);
        value[axis] = vf_fma(v, high - low, low);
    }
    const tpcd_shift shift = {value[0], value[1], value[2]};
    return shift;
}

#endif
