/* A peak's time mixes the collision's time with its z. The exit times of the peak's tracks do not
 * depend on z, so this gives each peak a second time from them.
 *
 * A track that was lost before the end plate gives an exit time that is too late, and hardly any
 * gives one that is too early. So T is the *onset* of the exit times, not their mean. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_EXITS_H
#define TPCD_CORE_STAGES_COLLISIONS_EXITS_H

#include "core/stages/collisions/peaks.h"

/* Sets the peak's exit time to the middle of the window whose count of exit times most exceeds that
 * of the window before it. Returns false if there is none. */
TPCD_FN bool tpcd_find_onset(const tpcd_sorted_estimates *sorted, tpcd_range near, tpcd_peak *peak)
{
    const int window = tpcd_collision_parameters.onset_window_bins;
    float exits[TPCD_EXIT_HISTOGRAM_BINS] = {0}, max_excess = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_t0_estimate *e = &sorted->estimate[i];
        const float bin = e->time - peak->origin + e->exit_lag + TPCD_EXIT_HISTOGRAM_BINS / 2.0F;
        if (bin >= 0 && bin < TPCD_EXIT_HISTOGRAM_BINS)
            exits[(int)bin] += tpcd_weight_in_peak(sorted, peak, i);
    }
    for (int bin = window; bin + window <= TPCD_EXIT_HISTOGRAM_BINS; bin++) {
        float excess = 0;
        for (int i = 0; i < window; i++)
            excess += exits[bin + i] - exits[bin - 1 - i];
        if (excess > max_excess) {
            max_excess = excess;
            peak->exit_time = (float)bin + 0.5F * (float)(window - TPCD_EXIT_HISTOGRAM_BINS);
        }
    }
    return max_excess > 0;
}

/* An item is a peak. Its exit time moves from the onset to the mean of those around it. */
TPCD_FN void tpcd_measure_exit_times(const tpcd_peak_args *a, uint32_t item)
{
    const tpcd_sorted_estimates *sorted = &a->estimates;
    tpcd_peak *peak = &a->peak[item];
    const tpcd_range near = tpcd_estimates_near(sorted, peak->side, peak->origin + peak->time,
                                                tpcd_collision_parameters.peak_window_bins);
    if (!tpcd_find_onset(sorted, near, peak))
        return;
    for (int step = 0; step < tpcd_collision_parameters.onset_iterations; step++) {
        float sum = 0, count = tpcd_collision_parameters.onset_damping_tracks;
        for (uint32_t i = near.begin; i < near.end; i++) {
            const tpcd_t0_estimate *e = &sorted->estimate[i];
            const float residual = e->time - peak->origin + e->exit_lag - peak->exit_time;
            const bool inside = fabsf(residual) <= tpcd_collision_parameters.onset_half_width_bins;
            const float weight = inside ? tpcd_weight_in_peak(sorted, peak, i) : 0;
            sum += weight * residual;
            count += weight;
        }
        peak->exit_time += sum / count;
        peak->exit_tracks = count;
        peak->exit_variance = tpcd_collision_parameters.exit_variance_bins2 / TPCD_MAX(count, 1) +
                              tpcd_collision_parameters.onset_floor_bins2;
    }
}

#endif
