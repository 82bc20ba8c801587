/* Places a fitted track along z. What is sought is when a signal from the central electrode would
 * arrive, which is the collision's time plus the shaping delay and a full drift. */
#ifndef TPCD_CORE_FIT_TIME0_H
#define TPCD_CORE_FIT_TIME0_H

#include "core/track/transport.h"

/* The time that makes the track point to z = 0 on the beam line. One that does not come from the
 * beam line gets its later end put on a cone through the middle of the drift volume. */
TPCD_FN vf tpcd_assumed_electrode_time(const tpcd_detector *d, const tpcd_track *inner,
                                       const tpcd_track *outer)
{
    const float snp_tolerance = 0.2F, cone_slope = 0.521F;
    const vf distance = vf_sqrt(inner->x * inner->x + inner->y * inner->y);
    const vf half_turn = vf_clamp(inner->qpt * (0.5F * d->curvature_per_qpt) * distance, -1, 1);
    const vf snp = (inner->y * vf_cosine_of(half_turn) + inner->x * half_turn) / distance;
    const vm points =
        vf_below(vf_abs(half_turn), 1) & vf_below(vf_abs(snp - inner->snp), snp_tolerance);
    const vf z = inner->tgl * distance * vf_arc_ratio(half_turn);

    const vf inner_time = tpcd_arrival(d, inner), outer_time = tpcd_arrival(d, outer);
    const vf earliest = vf_min(inner_time, outer_time), latest = vf_max(inner_time, outer_time);
    const vf later_x = vf_select(vf_lt(inner_time, outer_time), outer->x, inner->x);
    const vf time =
        vf_select(points, inner_time + tpcd_side_sign(d, inner->sector) * z / d->cm_per_bin,
                  latest + later_x * (cone_slope / d->cm_per_bin));
    return vf_max(vf_min(time, earliest + d->drift_bins), latest);
}

#endif
