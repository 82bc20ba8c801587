/* Judges a frame's calibration by its probes, and by the time of a full drift that it shows. */
#ifndef TPCD_CORE_STAGES_CONDITIONS_WATCH_H
#define TPCD_CORE_STAGES_CONDITIONS_WATCH_H

#include "core/stages/collisions/pairs.h"
#include "core/stages/conditions/probes.h"

typedef struct {
    tpcd_probe_args probes;
    const tpcd_drift_offset *offset; /* from the collision finder, or NULL */
    tpcd_calibration_check *check;   /* zeroed */
} tpcd_watch_args;

/* The time of a full drift in force minus the true one. With no measurement, sigma is 0. */
typedef struct {
    float bins, sigma;
    bool coarse;
} tpcd_drift_error;

/* The two sides' tracks must meet. Their t0 estimates lie at T - z/v and T + z/v, where T holds the
 * true time of a full drift. A trigger or an exit time gives T with the one in force. So the mean
 * of the two sides' differences is the error, whatever the collisions' z. */
TPCD_FN tpcd_drift_error tpcd_drift_error_within(const tpcd_probe_args *a, int times,
                                                 float half_width_bins, float floor_bins)
{
    const tpcd_drift_error none = {0, 0, false};
    const float range = tpcd_side_range_bins(a->detector, times);
    float sum = 0, variance = 0;
    for (int side = 0; side < TPCD_SIDES; side++) {
        const tpcd_histogram *h = &a->survey->side[times][side];
        const tpcd_histogram_peak peak = tpcd_find_histogram_peak(h, half_width_bins / range);
        if (2 * peak.entries < (float)tpcd_conditions_parameters.min_tracks ||
            peak.entries < tpcd_conditions_parameters.side_min_peak_fraction * (float)h->entries)
            return none;
        sum += peak.position;
        variance += peak.sigma * peak.sigma;
    }
    const tpcd_drift_error error = {
        0.5F * (sum - 1) * range, sqrtf(0.25F * variance * range * range + floor_bins * floor_bins),
        !a->triggered || times == TPCD_FAR_TIMES};
    return error;
}

/* A far peak shows a velocity that is grossly wrong, such as another gas's. With pile-up it may
 * instead be a collision other than the trigger's. */
TPCD_FN tpcd_drift_error tpcd_drift_error_of_sides(const tpcd_probe_args *a, float half_width_bins,
                                                   float floor_bins)
{
    const tpcd_drift_error near =
        tpcd_drift_error_within(a, TPCD_NEAR_TIMES, half_width_bins, floor_bins);
    if (near.sigma > 0 || (a->triggered && a->detector->config.pileup))
        return near;
    const float cell_bins =
        tpcd_side_range_bins(a->detector, TPCD_FAR_TIMES) / TPCD_HISTOGRAM_CELLS;
    return tpcd_drift_error_within(a, TPCD_FAR_TIMES, half_width_bins + cell_bins,
                                   floor_bins + 0.5F * cell_bins);
}

/* The collision finder's offset is the more precise. But where collisions are crowded and the error
 * is large, it pairs the wrong peaks or none. */
TPCD_FN tpcd_drift_error tpcd_measure_drift_error(const tpcd_watch_args *a)
{
    const tpcd_detector *d = a->probes.detector;
    const tpcd_drift_error none = {0, 0, false};
    if (!tpcd_tracks_come_from_beam(d, a->probes.survey))
        return none;
    if (a->probes.triggered)
        return tpcd_drift_error_of_sides(&a->probes, tpcd_conditions_parameters.trigger_peak_bins,
                                         0);
    const float beam_bins = d->config.vertex_sigma_z / d->cm_per_bin;
    const tpcd_drift_error coarse = tpcd_drift_error_of_sides(
        &a->probes, tpcd_conditions_parameters.exit_peak_z_sigmas * beam_bins,
        tpcd_conditions_parameters.exit_floor_z_sigmas * beam_bins);
    if (!a->offset || a->offset->weight < tpcd_conditions_parameters.min_offset_weight_per_bins2)
        return coarse;
    const tpcd_drift_error fine = {a->offset->measured, 1 / sqrtf(a->offset->weight), false};
    const bool disagree =
        coarse.sigma > 0 &&
        fabsf(fine.bins - coarse.bins) > tpcd_conditions_parameters.offset_sigmas * coarse.sigma;
    return disagree ? coarse : fine;
}

/* There is one item. */
TPCD_FN void tpcd_judge_calibration(const tpcd_watch_args *a, uint32_t item)
{
    const float median_sigmas = 0.6745F; /* the median magnitude of a standard Gaussian */
    const tpcd_detector *d = a->probes.detector;
    const tpcd_survey *s = a->probes.survey;
    tpcd_calibration_check *check = a->check;
    (void)item;
    check->tracks = s->pull.entries;
    if (!tpcd_tracks_come_from_beam(d, s))
        return;
    const float root = tpcd_histogram_median(&s->dca);
    check->dca_width = root * root * tpcd_near_beam_cm(d) / median_sigmas;
    check->dca_pull =
        tpcd_histogram_median(&s->pull) * tpcd_conditions_parameters.pull_range / median_sigmas;
    const tpcd_drift_error drift = tpcd_measure_drift_error(a);
    check->drift_error = drift.bins / d->drift_bins;
    check->sigma_drift_error = drift.sigma / d->drift_bins;

    const float max_pull =
        tpcd_conditions_parameters.max_pull_width *
        (1 + tpcd_conditions_parameters.pull_allowance / sqrtf((float)check->tracks));
    const float max_bins = TPCD_MAX(tpcd_conditions_parameters.max_offset_fraction * d->drift_bins,
                                    tpcd_conditions_parameters.max_offset_bins) +
                           tpcd_conditions_parameters.offset_sigmas * drift.sigma;
    check->verdict = check->dca_pull > max_pull || fabsf(drift.bins) > max_bins ? TPCD_CHECK_off
                                                                                : TPCD_CHECK_good;
}

#endif
