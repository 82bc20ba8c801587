/* Gives a frame the drift velocity and the gain that its tracks show. The two kernels for that have
 * one item. */
#ifndef TPCD_CORE_STAGES_CONDITIONS_FOLLOW_H
#define TPCD_CORE_STAGES_CONDITIONS_FOLLOW_H

#include "core/stages/conditions/watch.h"

typedef struct {
    tpcd_watch_args watch;
    tpcd_detector *detector; /* the frame's own */
    tpcd_frame_conditions *conditions;
    uint32_t *changed;
} tpcd_follow_args;

/* An error of the drift time is one of every collision's time. A configured velocity that the frame
 * confirms is most likely better than the frame's own, and stays. */
TPCD_FN void tpcd_adopt_drift_velocity(const tpcd_follow_args *a, uint32_t item)
{
    (void)item;
    const float floor = tpcd_conditions_parameters.drift_floor_bins;
    tpcd_detector *d = a->detector;
    const tpcd_drift_error error = tpcd_measure_drift_error(&a->watch);
    const float sigma = sqrtf(error.sigma * error.sigma + floor * floor);
    if (!(error.sigma > 0 && 2 * fabsf(error.bins) < d->drift_bins))
        return;
    if (error.coarse && a->watch.probes.triggered) /* it may be another collision's */
        return;
    const float min_sigmas = error.coarse ? tpcd_conditions_parameters.drift_min_sigmas_if_coarse
                                          : tpcd_conditions_parameters.drift_min_sigmas;
    if (fabsf(error.bins) > min_sigmas * sigma) {
        tpcd_set_drift_velocity(d, d->config.drift_velocity * d->drift_bins /
                                       (d->drift_bins - error.bins));
        *a->changed |= TPCD_RENEW_ALL;
    }
    a->conditions->drift_velocity.value = d->config.drift_velocity;
    a->conditions->drift_velocity.sigma = d->config.drift_velocity * sigma / d->drift_bins;
}

/* dE/dx is proportional to one over the gain, and pions are the commonest particles. The
 * first measurement stays, since another would cost a new fit of all tracks. */
TPCD_FN void tpcd_adopt_gain(const tpcd_follow_args *a, uint32_t item)
{
    (void)item;
    const float range = 2 * tpcd_conditions_parameters.gain_log_range;
    const float floor = tpcd_conditions_parameters.gain_sigma_floor;
    const tpcd_histogram *h = &a->watch.probes.survey->ionisation;
    const tpcd_histogram_peak peak =
        tpcd_find_histogram_peak(h, tpcd_conditions_parameters.gain_peak_log / range);
    if (a->conditions->gain.sigma > 0 ||
        peak.entries < (float)tpcd_conditions_parameters.gain_min_tracks ||
        2 * peak.entries < (float)h->entries)
        return;
    const vf ratio = vf_exp(vf_all((peak.position - 0.5F) * range));
    const float gain = a->detector->config.gain * vf_first(ratio), sigma = peak.sigma * range;
    a->conditions->gain.value = a->detector->config.gain = gain;
    a->conditions->gain.sigma = gain * sqrtf(sigma * sigma + floor * floor);
    *a->changed |= TPCD_RENEW_ALL;
}

typedef struct {
    tpcd_probe_args probes;
    bool probes_only; /* or else all tracks near the beam line, if anything has changed */
    const uint32_t *changed;
    uint32_t *needs_refit; /* by list, zeroed */
} tpcd_renewal_args;

/* An item is a track. */
TPCD_FN void tpcd_plan_renewal(const tpcd_renewal_args *a, uint32_t track)
{
    const tpcd_probe_args *p = &a->probes;
    const uint32_t index = p->chains.first[track];
    if (!a->probes_only && !*a->changed)
        return;
    a->needs_refit[index] = a->probes_only ? tpcd_is_probe(p, track) : tpcd_is_near_beam(p, track);
    if (p->legs.lists.list[index].source == TPCD_TIME0_TRIGGER)
        p->legs.lists.list[index].time = p->trigger_time0 + p->detector->delay_bins;
}

typedef struct {
    tpcd_legs legs;
    uint32_t *is_fitted; /* by list */
} tpcd_fitted_args;

TPCD_FN void tpcd_flag_fitted(const tpcd_fitted_args *a, uint32_t list)
{
    a->is_fitted[list] = tpcd_is_fitted(&a->legs, list);
}

#endif
