/* How well a cluster measures a track. A cluster's own width and charge say how many electrons it
 * has and how far they spread, so the drift length, which is unknown, is not needed. */
#ifndef TPCD_CORE_TRACK_ERRORS_H
#define TPCD_CORE_TRACK_ERRORS_H

#include "core/frame.h"
#include "core/track/filter.h"

/* The variance along one axis, in cm², from the cluster alone. `cell` is a pad's or a bin's size
 * in cm, and `width` is in cells. */
TPCD_INLINE vf tpcd_shape_variance(vf cell, vf width, vf qtot, vm split, vm edge)
{
    const vf spread = vf_square(cell * width);
    vf variance = 0.0009F + (spread + 0.01F) * 10.0F / qtot + spread * spread * 0.1F;
    variance = variance + vf_where(vf_below(width, 0.01F), cell * cell * 0.04F);
    return variance + vf_where(split, vf_all(0.03F)) + vf_where(edge, vf_all(0.1F));
}

/* Adds what the track's angles to the row cost, and the configured floor. */
TPCD_INLINE void tpcd_add_track_variance(const tpcd_detector *d, const tpcd_track *t, vf pitch,
                                         vf *vy, vf *vz)
{
    const vf sine2 = vf_min(vf_square(t->snp), vf_all(0.9F));
    const vf scale = 0.015F * pitch * pitch / (1.0F - sine2);
    const float floor2 = d->config.error_floor * d->config.error_floor;
    *vy = vf_fma(scale, sine2, *vy + floor2);
    *vz = vf_fma(scale, vf_square(t->tgl), *vz + floor2);
}

#endif
