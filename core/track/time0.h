/* Places a track along z. What is sought is its *electrode time*: when a signal from the central
 * electrode would arrive, which is the collision's time plus the delays and a full drift. */
#ifndef TPCD_CORE_TRACK_TIME0_H
#define TPCD_CORE_TRACK_TIME0_H

#include "core/base/maths.h"
#include "core/track/state.h"

enum { TPCD_PLACING_STEPS = 2 }; /* the time and the correction for distortions need each other */

/* Times are multiples of this, so that their differences are exact anywhere in a frame. */
#define TPCD_TIME_STEP_BINS (1.0F / 256)

TPCD_INLINE vf tpcd_whole_steps(vf bins)
{
    const float longest = TPCD_MAX_BINS;
    return vf_of(vi_of(vf_clamp(bins, -longest, longest) / TPCD_TIME_STEP_BINS)) *
           TPCD_TIME_STEP_BINS;
}

/* When the signal from the track's place arrives, in bins after the state's `time`. */
TPCD_INLINE vf tpcd_lag(const tpcd_detector *d, const tpcd_track *t)
{
    return t->z * tpcd_side_sign(d, t->sector) * (-1 / d->cm_per_bin);
}

/* Makes z count from another time. */
TPCD_INLINE void tpcd_count_from(const tpcd_detector *d, tpcd_track *t, vf time)
{
    t->z = vf_fma(tpcd_side_sign(d, t->sector) * d->cm_per_bin, time - t->time, t->z);
    t->time = time;
}

/* The way back to the beam line, on the circle through it that touches the track. */
typedef struct {
    vf distance, arc;
    vf half_turn; /* its sine */
    vf lag;       /* of the electrode time that puts z = 0 there */
} tpcd_beam_extrapolation;

TPCD_FN tpcd_beam_extrapolation tpcd_extrapolate_to_beam(const tpcd_detector *d,
                                                         const tpcd_track *t)
{
    const float least_cm = 1;
    const vf distance = vf_max(vf_sqrt(t->x * t->x + t->y * t->y), vf_all(least_cm));
    const vf half_turn = (t->snp * t->x - vf_cosine_of(t->snp) * t->y) / distance;
    const vf arc = distance * vf_arc_ratio(half_turn);
    const tpcd_beam_extrapolation to_beam = {distance, arc, half_turn,
                                             tpcd_lag(d, t) + tpcd_side_sign(d, t->sector) *
                                                                  t->tgl * arc / d->cm_per_bin};
    return to_beam;
}

TPCD_INLINE vm tpcd_may_be_primary(const tpcd_detector *d, const tpcd_track *t,
                                   tpcd_beam_extrapolation to_beam)
{
    const float tolerance = 0.2F;
    return vf_below(
        vf_abs(t->qpt * (0.5F * d->curvature_per_qpt) * to_beam.distance - to_beam.half_turn),
        tolerance);
}

/* The time that makes the track point to z = 0 on the beam line. One that does not come from the
 * beam line gets its later end put on a cone through the middle of the drift volume. Both ends
 * stay within that volume. `far_lag` and `far_x` are those of the other end. */
TPCD_FN vf tpcd_assumed_electrode_time(const tpcd_detector *d, const tpcd_track *inner, vf far_lag,
                                       vf far_x)
{
    const float cone_slope = 0.521F;
    const tpcd_beam_extrapolation to_beam = tpcd_extrapolate_to_beam(d, inner);
    const vf lag = tpcd_lag(d, inner), earliest = vf_min(lag, far_lag),
             latest = vf_max(lag, far_lag);
    const vf on_cone =
        latest + vf_select(vf_lt(lag, far_lag), far_x, inner->x) * (cone_slope / d->cm_per_bin);
    const vf assumed = vf_select(tpcd_may_be_primary(d, inner, to_beam), to_beam.lag, on_cone);
    return inner->time +
           tpcd_whole_steps(vf_max(vf_min(assumed, earliest + d->drift_bins), latest));
}

#endif
