/* Places a track along z. The unknown is its *electrode time* T, at which a signal from the central
 * electrode would arrive: the collision's time plus the delays and a full drift. A cluster that
 * arrives at time t then lies at
 *
 *   z = side (T - t) cm_per_bin,   with side = 1 on side A and -1 on side C.
 *
 * A *lag* is a time in bins after a state's own `time`. */
#ifndef TPCD_CORE_TRACK_TIME0_H
#define TPCD_CORE_TRACK_TIME0_H

#include "core/base/maths.h"
#include "core/track/state.h"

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

/* Moves the origin of z to the place whose signal arrives at `time`. */
TPCD_INLINE void tpcd_count_from(const tpcd_detector *d, tpcd_track *t, vf time)
{
    t->z = vf_fma(tpcd_side_sign(d, t->sector) * d->cm_per_bin, time - t->time, t->z);
    t->time = time;
}

/* The track's place as seen from the beam line, in its sector's frame. */
TPCD_INLINE void tpcd_place_from_beam(const tpcd_detector *d, const tpcd_track *t, vf *x, vf *y)
{
    *x = d->beam_off_axis ? t->x - vf_gather(d->beam_x, t->sector) : t->x;
    *y = d->beam_off_axis ? t->y - vf_gather(d->beam_y, t->sector) : t->y;
}

/* A track's extrapolation to the beam line, along the circle that passes through the beam line and
 * is tangent to the track. That is exact for a primary, and needs no measured curvature. */
typedef struct {
    vf distance, arc; /* transverse, in cm: straight, and along the circle */
    vf half_turn;     /* the sine of half the angle turned on the way */
    vf lag;           /* of the electrode time that puts z = 0 on the beam line */
} tpcd_beam_extrapolation;

TPCD_FN tpcd_beam_extrapolation tpcd_extrapolate_to_beam(const tpcd_detector *d,
                                                         const tpcd_track *t)
{
    const float least_cm = 1;
    vf x, y;
    tpcd_place_from_beam(d, t, &x, &y);
    const vf distance = vf_max(vf_sqrt(x * x + y * y), vf_all(least_cm));
    const vf half_turn = (t->snp * x - vf_cosine_of(t->snp) * y) / distance;
    const vf arc = distance * vf_arc_ratio(half_turn);
    const tpcd_beam_extrapolation to_beam = {distance, arc, half_turn,
                                             tpcd_lag(d, t) + tpcd_side_sign(d, t->sector) *
                                                                  t->tgl * arc / d->cm_per_bin};
    return to_beam;
}

/* Whether the measured curvature κ agrees with that circle, on which half_turn = κ distance / 2. */
TPCD_INLINE vm tpcd_may_be_primary(const tpcd_detector *d, const tpcd_track *t,
                                   tpcd_beam_extrapolation to_beam)
{
    const float tolerance = tpcd_track_parameters.primary_max_sine;
    return vf_below(
        vf_abs(t->qpt * (0.5F * d->curvature_per_qpt) * to_beam.distance - to_beam.half_turn),
        tolerance);
}

/* The electrode time that makes the track point to z = 0 on the beam line. A track that does not
 * come from the beam line gets its later end put on a cone through the middle of the drift volume.
 * Both ends stay within that volume. `far_lag` and `far_x` are those of the outer end. */
TPCD_FN vf tpcd_assumed_electrode_time(const tpcd_detector *d, const tpcd_track *inner, vf far_lag,
                                       vf far_x)
{
    const float cone_slope = tpcd_track_parameters.secondary_cone_slope;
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
