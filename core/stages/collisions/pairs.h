/* A collision makes a peak at T - z/v on side A and one at T + z/v on side C, which together give
 * T and z precisely. Where collisions are frequent, a peak has several possible partners. This
 * picks the one for which both peaks' exit times lie half way between the two, at T. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_PAIRS_H
#define TPCD_CORE_STAGES_COLLISIONS_PAIRS_H

#include "core/stages/collisions/exits.h"

#define TPCD_NO_PEAK UINT32_MAX

typedef struct {
    uint32_t partner; /* a peak of the other side, or TPCD_NO_PEAK */
    float log_odds;   /* for this pair against a chance one */
} tpcd_peak_choice;

/* The configured time of a full drift minus the true one, in bins. Exit times at the end plate are
 * late by so much. drift_offset.h measures it. */
typedef struct tpcd_drift_offset {
    float measured, weight; /* in the readout's bins; the weight is one over the variance */
    float bins, variance;   /* as used, in coarse bins: drawn toward 0 where few pairs measure it */
} tpcd_drift_offset;

typedef struct {
    const tpcd_detector *detector;
    const tpcd_peak *peak; /* by side and time */
    const uint32_t *cell;  /* by peak */
    tpcd_count peaks;
    uint32_t cells;   /* as in tpcd_peak_args */
    float first_time; /* likewise */
    tpcd_drift_offset *offset;
    bool offset_known;
    tpcd_peak_choice *choice; /* by peak */
} tpcd_pair_args;

/* The greatest |z| / v of a vertex. */
TPCD_INLINE float tpcd_max_z_bins(const tpcd_detector *d)
{
    return tpcd_collision_parameters.max_z_sigmas * d->config.vertex_sigma_z /
           tpcd_coarse_bin_cm(d);
}

/* The peaks of one side between two times. */
TPCD_FN tpcd_range tpcd_peaks_between(const tpcd_pair_args *a, uint32_t side, float from, float to)
{
    const float times[] = {from, to};
    uint32_t found[2];
    for (int i = 0; i < 2; i++) {
        const float place =
            tpcd_clamp((times[i] - a->first_time) * TPCD_CELLS_PER_BIN, 0, (float)a->cells);
        const uint32_t cell = side * a->cells + (uint32_t)place;
        uint32_t low = 0, high = tpcd_counted(a->peaks);
        while (low < high) {
            const uint32_t middle = (low + high) / 2;
            if (a->cell[middle] < cell)
                low = middle + 1;
            else
                high = middle;
        }
        found[i] = low;
    }
    const tpcd_range range = {found[0], found[1]};
    return range;
}

/* The log odds that a peak's exit time, at `residual` from a prediction of that `variance`, agrees
 * with it: a Gaussian against a flat distribution. An exit time from few tracks may be false, so it
 * says less for a pair and less against it. */
TPCD_FN float tpcd_exit_log_odds(const tpcd_peak *peak, float residual, float variance)
{
    const float per_track = tpcd_collision_parameters.pair_log_odds_per_exit;
    const float min_log_odds = tpcd_collision_parameters.pair_min_exit_log_odds;
    if (!(peak->exit_tracks > 0))
        return 0;
    variance += peak->exit_variance;
    const float log_odds =
        tpcd_log(tpcd_collision_parameters.pair_chance_bins / sqrtf(2 * TPCD_PI * variance)) -
        0.5F * residual * residual / variance;
    return TPCD_MAX(log_odds - per_track / TPCD_MAX(peak->exit_tracks, 1),
                    TPCD_MAX(-per_track * peak->exit_tracks, min_log_odds));
}

/* The mean of two peaks' times, counted from the first's origin. */
TPCD_INLINE float tpcd_pair_time(const tpcd_peak *p, const tpcd_peak *q)
{
    return 0.5F * (q->origin - p->origin + q->time + p->time);
}

/* The log odds that `p` on side A and `q` on side C are one collision: its z should lie in the
 * luminous region, the peaks should be of like size, and their exit times at their mean. */
TPCD_FN float tpcd_pair_log_odds(const tpcd_pair_args *a, const tpcd_peak *p, const tpcd_peak *q)
{
    const float max_size_chi2 = tpcd_collision_parameters.pair_max_size_chi2;
    const tpcd_detector *d = a->detector;
    const float time = tpcd_pair_time(p, q),
                z_sigmas = (time - p->time) * tpcd_coarse_bin_cm(d) / d->config.vertex_sigma_z;
    /* Far from the electrode, one side sees most of a collision. */
    const float depth = fabsf(z_sigmas) * d->config.vertex_sigma_z / d->config.drift_length;
    const float asymmetry = TPCD_MAX(tpcd_collision_parameters.pair_size_asymmetry, depth);
    const float both = p->tracks + q->tracks + 1, excess = p->tracks - q->tracks;
    const float size_chi2 = excess * excess / (both + asymmetry * asymmetry * both * both);
    const float p_residual = p->exit_time - time;
    const float q_residual = q->origin - p->origin + q->exit_time - time;
    const float prior = -0.5F * (z_sigmas * z_sigmas + TPCD_MIN(size_chi2, max_size_chi2));
    if (a->offset_known) {
        const float variance = 0.25F * (p->variance + q->variance) + a->offset->variance;
        return prior + tpcd_exit_log_odds(p, p_residual - a->offset->bins, variance) +
               tpcd_exit_log_odds(q, q_residual - a->offset->bins, variance);
    }
    /* An unknown drift offset shifts both exit times alike. They must then agree closely with each
     * other, but only loosely with the pair's time. */
    const float offset_sigma =
        tpcd_collision_parameters.drift_uncertainty * tpcd_coarse_drift_bins(d);
    if (!(p->exit_tracks > 0 && q->exit_tracks > 0))
        return 0;
    return prior + tpcd_exit_log_odds(p, p_residual - q_residual, q->exit_variance) +
           tpcd_exit_log_odds(q, q_residual, offset_sigma * offset_sigma);
}

/* An item is a peak. It chooses its likeliest partner, unless a second one is nearly as likely. */
TPCD_FN void tpcd_choose_peaks(const tpcd_pair_args *a, uint32_t item)
{
    const tpcd_peak *p = &a->peak[item];
    const float window = 2 * tpcd_max_z_bins(a->detector);
    const tpcd_range near = tpcd_peaks_between(a, !p->side, p->origin - window, p->origin + window);
    tpcd_peak_choice best = {TPCD_NO_PEAK, 0};
    float second = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        /* Side A goes first, so that both peaks compute the same bits. */
        const float log_odds =
            p->side ? tpcd_pair_log_odds(a, &a->peak[i], p) : tpcd_pair_log_odds(a, p, &a->peak[i]);
        second = TPCD_MAX(second, TPCD_MIN(log_odds, best.log_odds));
        if (log_odds > best.log_odds) {
            best.partner = i;
            best.log_odds = log_odds;
        }
    }
    if (best.log_odds < tpcd_collision_parameters.pair_min_log_odds ||
        best.log_odds < second + tpcd_collision_parameters.pair_min_margin)
        best.partner = TPCD_NO_PEAK;
    a->choice[item] = best;
}

/* Two peaks are a pair if each chose the other. */
TPCD_INLINE bool tpcd_is_paired(const tpcd_pair_args *a, uint32_t peak)
{
    return a->choice[peak].partner != TPCD_NO_PEAK &&
           a->choice[a->choice[peak].partner].partner == peak;
}

#endif
