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
    uint32_t *density;    /* by side and cell, in TPCD_WEIGHT_UNIT; zeroed */
    uint32_t *is_peak;    /* by side and cell */
    const uint32_t *cell; /* by peak */
    tpcd_peak *peak;
    uint32_t exit_bins; /* of a peak's histogram of exit times */
} tpcd_peak_args;

/* An item is an estimate. One of variance σ² adds a triweight of height 2 s² / (σ² + s²), where s²
 * is the smoothing. So a precise one adds 1 to 2 at its own time, and a vague one little. */
TPCD_FN void tpcd_sum_estimates(const tpcd_peak_args *a, uint32_t item)
{
    const float smoothing = tpcd_collision_parameters.peak_smoothing_bins2;
    const float window = tpcd_collision_parameters.peak_window_bins * TPCD_CELLS_PER_BIN;
    const tpcd_t0_estimate *e = &a->estimates.estimate[item];
    const float weight = 1 / (e->variance + smoothing);
    const float height = a->estimates.unexplained[item] * 2 * smoothing * weight;
    const float middle = (e->time + e->lag - a->first_time) * TPCD_CELLS_PER_BIN;
    if (!(e->variance > 0 && middle > window && middle + window + 1 < (float)a->cells) ||
        !tpcd_whole_weight(height))
        return;
    for (uint32_t cell = (uint32_t)(middle - window) + 1; (float)cell < middle + window; cell++) {
        const float residual =
            e->time - (a->first_time + (float)cell / TPCD_CELLS_PER_BIN) + e->lag;
        const float chi2 = tpcd_collision_parameters.peak_sharpening * residual * residual * weight;
        const uint32_t added = tpcd_whole_weight(height * tpcd_triweight(chi2));
        if (added)
            tpcd_atomic_add(&a->density[e->side * a->cells + cell], added);
    }
}

/* A peak is a local maximum that stands significantly above the higher of its two valleys. That
 * rejects the fluctuations on a larger peak's flank. */
TPCD_FN void tpcd_flag_peaks(const tpcd_peak_args *a, uint32_t item)
{
    const uint32_t near = tpcd_collision_parameters.peak_maximum_cells, cell = item % a->cells;
    const uint32_t far = tpcd_collision_parameters.peak_valley_bins * TPCD_CELLS_PER_BIN;
    const float here = (float)a->density[item] / TPCD_WEIGHT_UNIT;
    if (cell < far || cell + far >= a->cells || here < tpcd_collision_parameters.peak_min_density)
        return;
    float before = here, after = here;
    for (uint32_t i = 1; i <= far; i++) {
        const float earlier = (float)a->density[item - i] / TPCD_WEIGHT_UNIT,
                    later = (float)a->density[item + i] / TPCD_WEIGHT_UNIT;
        if (i <= near && (earlier > here || later >= here))
            return;
        before = TPCD_MIN(before, earlier);
        after = TPCD_MIN(after, later);
    }
    const float valley = TPCD_MAX(before, after);
    const float noise = sqrtf(valley * tpcd_collision_parameters.peak_noise_variance);
    a->is_peak[item] = here - valley > tpcd_collision_parameters.peak_min_sigmas * noise;
}

/* The weight, from 0 to 1, with which an estimate belongs to a peak. */
TPCD_INLINE float tpcd_weight_in_peak(const tpcd_sorted_estimates *sorted, const tpcd_peak *peak,
                                      uint32_t estimate)
{
    const tpcd_t0_estimate *e = &sorted->estimate[estimate];
    const float residual = e->time - peak->origin + e->lag - peak->time;
    return sorted->unexplained[estimate] * tpcd_triweight(residual * residual / e->variance);
}

/* Sums over a peak's estimates, with their weights w and residuals r. */
typedef struct {
    float tracks, weight, residual; /* Σ w, Σ w / σ² and Σ w r / σ² */
} tpcd_peak_sums;

typedef struct {
    tpcd_peak peak;
    tpcd_range near;
    tpcd_peak_sums part[TPCD_PARTIAL_SUMS];
} tpcd_measure_peaks_shared;

/* One to start, and then two for each iteration. */
enum { tpcd_measure_peaks_phases = 1 + 2 * TPCD_PEAK_ITERATIONS };

TPCD_INLINE tpcd_peak_sums tpcd_total_of(const tpcd_peak_sums *part, tpcd_range near)
{
    tpcd_peak_sums total = {0, 0, 0};
    for (uint32_t i = 0; i < tpcd_parts_of(near); i++) {
        total.tracks += part[i].tracks;
        total.weight += part[i].weight;
        total.residual += part[i].residual;
    }
    return total;
}

TPCD_INLINE tpcd_range tpcd_estimates_of_peak(const tpcd_peak_args *a, const tpcd_peak *peak)
{
    return tpcd_estimates_near(&a->estimates, peak->side, peak->origin + peak->time,
                               tpcd_collision_parameters.peak_window_bins);
}

TPCD_FN void tpcd_start_peak(const tpcd_peak_args *a, tpcd_measure_peaks_shared *s, uint32_t item)
{
    const uint32_t cell = a->cell[item] % a->cells, bin = cell / TPCD_CELLS_PER_BIN;
    memset(&s->peak, 0, sizeof s->peak);
    s->peak.side = a->cell[item] / a->cells;
    s->peak.origin = a->first_time + (float)bin;
    s->peak.time = (float)(cell % TPCD_CELLS_PER_BIN) / TPCD_CELLS_PER_BIN;
    s->near = tpcd_estimates_of_peak(a, &s->peak);
}

TPCD_INLINE tpcd_peak_sums tpcd_sum_peak(const tpcd_sorted_estimates *sorted, const tpcd_peak *peak,
                                         uint32_t first, uint32_t end)
{
    tpcd_peak_sums sums = {0, 0, 0};
    for (uint32_t i = first; i < end; i += TPCD_PARTIAL_SUMS) {
        const tpcd_t0_estimate *e = &sorted->estimate[i];
        const float weight = tpcd_weight_in_peak(sorted, peak, i);
        sums.tracks += weight;
        sums.weight += weight / e->variance;
        sums.residual += weight / e->variance * (e->time - peak->origin + e->lag - peak->time);
    }
    return sums;
}

/* A block is a peak. It moves to the mean of its estimates, weighted by w / σ², and repeats that
 * with the new w. */
TPCD_FN void tpcd_measure_peaks(const tpcd_peak_args *a, tpcd_measure_peaks_shared *s,
                                tpcd_block_thread t, int phase)
{
    const float epsilon = 1e-3F; /* keeps the division finite */
    if (phase % 2) {
        for (uint32_t p = t.thread; p < tpcd_parts_of(s->near); p += t.threads)
            s->part[p] = tpcd_sum_peak(&a->estimates, &s->peak, s->near.begin + p, s->near.end);
    } else if (t.thread == 0 && phase == 0) {
        tpcd_start_peak(a, s, t.block);
    } else if (t.thread == 0) {
        const tpcd_peak_sums total = tpcd_total_of(s->part, s->near);
        s->peak.tracks = total.tracks;
        s->peak.time += total.residual / (total.weight + epsilon);
        s->peak.variance = tpcd_collision_parameters.peak_variance_scale / (total.weight + epsilon);
        a->peak[t.block] = s->peak;
    }
}

#endif
