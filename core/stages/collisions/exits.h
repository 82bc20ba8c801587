/* A peak's time mixes the collision's time with its z. The exit times of the peak's tracks do not
 * depend on z, so this gives each peak a second time from them.
 *
 * A track that was lost before the end plate gives an exit time that is too late, and hardly any
 * gives one that is too early. So T is the *onset* of the exit times, not their mean. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_EXITS_H
#define TPCD_CORE_STAGES_COLLISIONS_EXITS_H

#include "core/stages/collisions/peaks.h"

typedef struct {
    tpcd_peak peak;
    tpcd_range near;
    uint32_t bins;
    uint32_t exits[TPCD_LONG_EXIT_HISTOGRAM_BINS]; /* in TPCD_WEIGHT_UNIT */
    uint64_t onset; /* the greatest excess, above its bin as counted from the end; or 0 */
    tpcd_peak_sums part[TPCD_PARTIAL_SUMS];
} tpcd_measure_exit_times_shared;

enum {
    TPCD_EXITS_START,
    TPCD_EXITS_FILL,
    TPCD_EXITS_FIND_ONSET,
    TPCD_EXITS_TAKE_ONSET, /* two for each iteration follow */
    tpcd_measure_exit_times_phases = TPCD_EXITS_TAKE_ONSET + 1 + 2 * TPCD_PEAK_ITERATIONS
};

TPCD_FN void tpcd_fill_exits(const tpcd_sorted_estimates *sorted, tpcd_measure_exit_times_shared *s,
                             tpcd_block_thread t)
{
    for (uint32_t i = s->near.begin + t.thread; i < s->near.end; i += t.threads) {
        const tpcd_t0_estimate *e = &sorted->estimate[i];
        const float bin = e->time - s->peak.origin + e->exit_lag + (float)s->bins / 2;
        if (bin >= 0 && bin < (float)s->bins)
            tpcd_atomic_add(&s->exits[(int)bin],
                            tpcd_whole_weight(tpcd_weight_in_peak(sorted, &s->peak, i)));
    }
}

/* The onset is the window whose count of exit times most exceeds that of the window before it. */
TPCD_FN void tpcd_find_onset(tpcd_measure_exit_times_shared *s, tpcd_block_thread t)
{
    const uint32_t window = (uint32_t)tpcd_collision_parameters.onset_window_bins;
    for (uint32_t bin = window + t.thread; bin + window <= s->bins; bin += t.threads) {
        uint32_t within = 0, before = 0;
        for (uint32_t i = 0; i < window; i++) {
            within += s->exits[bin + i];
            before += s->exits[bin - 1 - i];
        }
        if (within > before)
            tpcd_atomic_max64(&s->onset, (uint64_t)(within - before) << 32 | (s->bins - bin));
    }
}

TPCD_INLINE tpcd_peak_sums tpcd_sum_exits(const tpcd_sorted_estimates *sorted,
                                          const tpcd_peak *peak, uint32_t first, uint32_t end)
{
    tpcd_peak_sums sums = {0, 0, 0};
    for (uint32_t i = first; i < end; i += TPCD_PARTIAL_SUMS) {
        const tpcd_t0_estimate *e = &sorted->estimate[i];
        const float residual = e->time - peak->origin + e->exit_lag - peak->exit_time;
        if (!(fabsf(residual) <= tpcd_collision_parameters.onset_half_width_bins))
            continue;
        const float weight = tpcd_weight_in_peak(sorted, peak, i);
        sums.tracks += weight;
        sums.residual += weight * residual;
    }
    return sums;
}

TPCD_FN void tpcd_move_exit_time(tpcd_peak *peak, tpcd_peak_sums total)
{
    peak->exit_tracks = total.tracks + tpcd_collision_parameters.onset_damping_tracks;
    peak->exit_time += total.residual / peak->exit_tracks;
    peak->exit_variance =
        tpcd_collision_parameters.exit_variance_bins2 / TPCD_MAX(peak->exit_tracks, 1) +
        tpcd_collision_parameters.onset_floor_bins2;
}

/* A block is a peak. Its exit time moves from the onset's middle to the mean of those around it. */
TPCD_FN void tpcd_measure_exit_times(const tpcd_peak_args *a, tpcd_measure_exit_times_shared *s,
                                     tpcd_block_thread t, int phase)
{
    if (phase == TPCD_EXITS_START) {
        for (uint32_t bin = t.thread; bin < a->exit_bins; bin += t.threads)
            s->exits[bin] = 0;
        if (t.thread == 0) {
            s->peak = a->peak[t.block];
            s->near = tpcd_estimates_of_peak(a, &s->peak);
            s->bins = a->exit_bins;
            s->onset = 0;
        }
    } else if (phase == TPCD_EXITS_FILL) {
        tpcd_fill_exits(&a->estimates, s, t);
    } else if (phase == TPCD_EXITS_FIND_ONSET) {
        tpcd_find_onset(s, t);
    } else if (!s->onset) {
        return;
    } else if ((phase - TPCD_EXITS_TAKE_ONSET) % 2) {
        for (uint32_t p = t.thread; p < tpcd_parts_of(s->near); p += t.threads)
            s->part[p] = tpcd_sum_exits(&a->estimates, &s->peak, s->near.begin + p, s->near.end);
    } else if (t.thread == 0 && phase == TPCD_EXITS_TAKE_ONSET) {
        const int span = (int)s->bins + tpcd_collision_parameters.onset_window_bins;
        s->peak.exit_time = 0.5F * (float)span - (float)(uint32_t)s->onset;
    } else if (t.thread == 0) {
        tpcd_move_exit_time(&s->peak, tpcd_total_of(s->part, s->near));
        a->peak[t.block] = s->peak;
    }
}

#endif
