/* The t0 estimates of one collision pile up at one time on each side. This finds those peaks in a
 * kernel density of the estimates, and measures their times. Each estimate counts only as far as no
 * collision explains it yet, so that a later round sees the small peaks beside the large ones. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_PEAKS_H
#define TPCD_CORE_STAGES_COLLISIONS_PEAKS_H

#include "core/stages/collisions/estimates.h"

typedef struct {
    float origin; /* a whole bin nearby; the other times count from it */
    float time, variance;
    float tracks;                   /* the sum of its estimates' weights, each up to 1 */
    float exit_time, exit_variance; /* from exits.h */
    float exit_tracks; /* the weights of the tracks that gave the exit time; 0 if it has none */
    uint32_t side;
} tpcd_peak;

typedef struct {
    tpcd_sorted_estimates estimates;
    float first_time;     /* of cell 0, a whole number of bins */
    uint32_t cells;       /* on a side */
    float *density;       /* by side and cell */
    uint32_t *is_peak;    /* by side and cell */
    const uint32_t *cell; /* by peak */
    tpcd_peak *peak;
} tpcd_peak_args;

/* An item is a cell. An estimate of variance σ² adds a triweight of height 2 s² / (σ² + s²), where
 * s² is the smoothing. So a precise one adds 1 to 2 at its own time, and a vague one little. */
TPCD_FN void tpcd_sum_estimates(const tpcd_peak_args *a, uint32_t item)
{
    const float smoothing = tpcd_collision_parameters.peak_smoothing_bins2;
    const float time = a->first_time + (float)(item % a->cells) / TPCD_CELLS_PER_BIN;
    const tpcd_range near = tpcd_estimates_near(&a->estimates, item / a->cells, time,
                                                tpcd_collision_parameters.peak_window_bins);
    float density = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_t0_estimate *e = &a->estimates.estimate[i];
        const float residual = e->time - time + e->lag, weight = 1 / (e->variance + smoothing);
        const float chi2 = tpcd_collision_parameters.peak_sharpening * residual * residual * weight;
        density += a->estimates.unexplained[i] * 2 * smoothing * weight * tpcd_triweight(chi2);
    }
    a->density[item] = density;
}

/* A peak is a local maximum that stands significantly above the higher of its two valleys. That
 * rejects the fluctuations on a larger peak's flank. */
TPCD_FN void tpcd_flag_peaks(const tpcd_peak_args *a, uint32_t item)
{
    const uint32_t near = tpcd_collision_parameters.peak_maximum_cells, cell = item % a->cells;
    const uint32_t far = tpcd_collision_parameters.peak_valley_bins * TPCD_CELLS_PER_BIN;
    const float *here = a->density + item;
    if (cell < far || cell + far >= a->cells || *here < tpcd_collision_parameters.peak_min_density)
        return;
    float before = *here, after = *here;
    for (uint32_t i = 1; i <= far; i++) {
        const float earlier = *(here - i), later = here[i];
        if (i <= near && (earlier > *here || later >= *here))
            return;
        before = TPCD_MIN(before, earlier);
        after = TPCD_MIN(after, later);
    }
    const float valley = TPCD_MAX(before, after);
    const float noise = sqrtf(valley * tpcd_collision_parameters.peak_noise_variance);
    a->is_peak[item] = *here - valley > tpcd_collision_parameters.peak_min_sigmas * noise;
}

/* The weight, from 0 to 1, with which an estimate belongs to a peak. */
TPCD_INLINE float tpcd_weight_in_peak(const tpcd_sorted_estimates *sorted, const tpcd_peak *peak,
                                      uint32_t estimate)
{
    const tpcd_t0_estimate *e = &sorted->estimate[estimate];
    const float residual = e->time - peak->origin + e->lag - peak->time;
    return sorted->unexplained[estimate] * tpcd_triweight(residual * residual / e->variance);
}

/* Moves the peak to the mean of its estimates, weighted by w / σ², and repeats with the new w. */
TPCD_FN void tpcd_centre_peak(const tpcd_peak_args *a, tpcd_range near, tpcd_peak *peak)
{
    const float epsilon = 1e-3F; /* keeps the division finite */
    for (int step = 0; step < tpcd_collision_parameters.peak_iterations; step++) {
        float weights = epsilon, sum = 0;
        peak->tracks = 0;
        for (uint32_t i = near.begin; i < near.end; i++) {
            const tpcd_t0_estimate *e = &a->estimates.estimate[i];
            const float weight = tpcd_weight_in_peak(&a->estimates, peak, i);
            peak->tracks += weight;
            weights += weight / e->variance;
            sum += weight / e->variance * (e->time - peak->origin + e->lag - peak->time);
        }
        peak->time += sum / weights;
        peak->variance = tpcd_collision_parameters.peak_variance_scale / weights;
    }
}

TPCD_FN void tpcd_measure_peaks(const tpcd_peak_args *a, uint32_t item)
{
    const uint32_t cell = a->cell[item] % a->cells, bin = cell / TPCD_CELLS_PER_BIN;
    tpcd_peak peak;
    memset(&peak, 0, sizeof peak);
    peak.side = a->cell[item] / a->cells;
    peak.origin = a->first_time + (float)bin;
    peak.time = (float)(cell % TPCD_CELLS_PER_BIN) / TPCD_CELLS_PER_BIN;
    const tpcd_range near = tpcd_estimates_near(&a->estimates, peak.side, peak.origin + peak.time,
                                                tpcd_collision_parameters.peak_window_bins);
    tpcd_centre_peak(a, near, &peak);
    a->peak[item] = peak;
}

#endif
