/* How well a cluster measures a track. Its charge says how many electrons it has, and too great a
 * width that it holds a second track's or a delta electron's. docs/method.md has the fit. */
#ifndef TPCD_CORE_TRACK_ERRORS_H
#define TPCD_CORE_TRACK_ERRORS_H

#include "core/model/result.h"
#include "core/track/cuts.h"
#include "core/track/filter.h"

typedef struct {
    float counting;  /* cm² for a charge of one count */
    float per_width; /* times the width's fourth power */
} tpcd_axis_errors;

/* The variance along one axis, in cm², from the cluster alone. `width` is in cm. */
TPCD_INLINE vf tpcd_shape_variance(tpcd_axis_errors axis, vf width, vf qtot, vm split)
{
    const vf spread = vf_square(width);
    return axis.counting / qtot +
           spread * (axis.per_width * spread + vf_where(split, vf_all(TPCD_ERROR_SPLIT)));
}

/* Adds what the track's angles to the row cost, and the configured floor. */
TPCD_INLINE void tpcd_add_track_variance(const tpcd_detector *d, const tpcd_track *t, vf pitch,
                                         vf *vy, vf *vz)
{
    const vf sine2 = vf_min(vf_square(t->snp), vf_all(0.9F));
    const vf scale = d->config.error_angle * pitch / (1.0F - sine2);
    const float floor2 = d->config.error_floor * d->config.error_floor;
    *vy = vf_fma(scale, sine2, *vy + floor2);
    *vz = vf_fma(scale, vf_square(t->tgl), *vz + floor2);
}

#endif
