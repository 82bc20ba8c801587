/* How well a cluster measures a track's position. On each axis, with w the cluster's width,
 *
 *   σ² = (counting / qtot + wide w⁴ + split w²) (1 + crowding √ρ) + floor + angle pitch slope²
 *
 * The charge counts the cluster's electrons, and a great width betrays a second track or a delta
 * electron. ρ is the number of hits per cm². The tracker's index.h works out all but the last term
 * once for each hit; that one needs the track. */
#ifndef TPCD_CORE_TRACK_ERRORS_H
#define TPCD_CORE_TRACK_ERRORS_H

#include "core/model/result.h"
#include "core/track/arcs.h"
#include "core/track/filter.h"

typedef struct {
    float counting; /* cm² for a charge of one count */
    float wide;     /* 1/cm², times the width's fourth power */
} tpcd_axis_errors;

/* The variance along one axis, in cm², from the cluster alone. `width` is in cm. */
TPCD_INLINE vf tpcd_shape_variance(tpcd_axis_errors axis, vf width, vf qtot, vm split)
{
    const vf spread = vf_square(width);
    return axis.counting / qtot +
           spread *
               (axis.wide * spread + vf_where(split, vf_all(tpcd_track_parameters.error_split)));
}

/* Adds the angular term and the configured floor. The squared slope is tan²φ for y, and tgl²/cos²φ
 * for z. */
TPCD_INLINE void tpcd_add_track_variance(const tpcd_detector *d, const tpcd_track *t, vf pitch,
                                         vf *vy, vf *vz)
{
    const vf incidence = tpcd_incidence(d, t);
    const vf sine2 = vf_min(vf_square(incidence), vf_all(tpcd_track_parameters.error_max_snp2));
    const vf scale = d->config.error_angle * pitch / (1.0F - sine2);
    const float floor2 = d->config.error_floor * d->config.error_floor;
    *vy = vf_fma(scale, sine2, *vy + floor2);
    *vz = vf_fma(scale, vf_square(t->tgl), *vz + floor2);
    if (tpcd_has_arcs(d))
        *vy = *vy * tpcd_arc_projection2(t, incidence);
}

#endif
