/* Pairs a peak of side A with one of side C, if their edges lie half way between them. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_PAIRS_H
#define TPCD_CORE_STAGES_COLLISIONS_PAIRS_H

#include "core/stages/collisions/edges.h"

#define TPCD_NO_PEAK UINT32_MAX

typedef struct {
    uint32_t partner;
    float odds; /* the logarithm of those for this pair against chance */
} tpcd_choice;

/* By how much exits are late, in bins, where the drift velocity is off. */
typedef struct tpcd_offset {
    float measured, weight;
    float bins, variance; /* as used: with little evidence the configured velocity stands */
} tpcd_offset;

typedef struct {
    const tpcd_detector *detector;
    const tpcd_peak *peak; /* by side and time */
    const uint32_t *cell;  /* by peak */
    tpcd_count peaks;
    uint32_t cells;
    float first_time;
    tpcd_offset *offset;
    bool offset_known;
    tpcd_choice *choice; /* by peak */
} tpcd_pair_args;

#define TPCD_PAIR_MAX_Z_SIGMAS 4.5F
#define TPCD_PAIR_LEAST_ODDS 2.0F
#define TPCD_PAIR_LEAST_LEAD 2.0F /* over the second choice */
#define TPCD_DRIFT_DOUBT 0.02F    /* of the configured drift velocity */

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

/* The logarithm of the odds that an edge `off` from its place belongs there. */
TPCD_FN float tpcd_edge_odds(const tpcd_peak *peak, float off, float variance)
{
    const float chance_bins = 60, per_track = 2.0F, least = -12;
    if (!(peak->edge_tracks > 0))
        return 0;
    variance += peak->edge_variance;
    const float odds =
        tpcd_log(chance_bins / sqrtf(2 * TPCD_PI * variance)) - 0.5F * off * off / variance;
    return TPCD_MAX(odds - per_track / TPCD_MAX(peak->edge_tracks, 1),
                    TPCD_MAX(-per_track * peak->edge_tracks, least));
}

/* The mean of two peaks, counted from the first's origin. */
TPCD_INLINE float tpcd_pair_time(const tpcd_peak *p, const tpcd_peak *q)
{
    return 0.5F * (q->origin - p->origin + q->time + p->time);
}

TPCD_FN float tpcd_pair_odds(const tpcd_pair_args *a, const tpcd_peak *p, const tpcd_peak *q)
{
    const float asymmetry = 0.1F, worst_size_chi2 = 12;
    const tpcd_detector *d = a->detector;
    const float time = tpcd_pair_time(p, q),
                z_sigmas = (time - p->time) * d->cm_per_bin / d->config.vertex_sigma_z;
    const float both = p->tracks + q->tracks + 1, unequal = p->tracks - q->tracks;
    const float size_chi2 = unequal * unequal / (both + asymmetry * asymmetry * both * both);
    const float p_off = p->edge - time, q_off = q->origin - p->origin + q->edge - time;
    const float prior = -0.5F * (z_sigmas * z_sigmas + TPCD_MIN(size_chi2, worst_size_chi2));
    if (a->offset_known) {
        const float variance = 0.25F * (p->variance + q->variance) + a->offset->variance;
        return prior + tpcd_edge_odds(p, p_off - a->offset->bins, variance) +
               tpcd_edge_odds(q, q_off - a->offset->bins, variance);
    }
    const float doubt = TPCD_DRIFT_DOUBT * d->drift_bins;
    if (!(p->edge_tracks > 0 && q->edge_tracks > 0))
        return 0;
    return prior + tpcd_edge_odds(p, p_off - q_off, q->edge_variance) +
           tpcd_edge_odds(q, q_off, doubt * doubt);
}

TPCD_FN void tpcd_choose_peaks(const tpcd_pair_args *a, uint32_t item)
{
    const tpcd_detector *d = a->detector;
    const tpcd_peak *p = &a->peak[item];
    const float reach = 2 * TPCD_PAIR_MAX_Z_SIGMAS * d->config.vertex_sigma_z / d->cm_per_bin;
    const tpcd_range near = tpcd_peaks_between(a, !p->side, p->origin - reach, p->origin + reach);
    tpcd_choice best = {TPCD_NO_PEAK, 0};
    float second = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        /* Side A first, so that both peaks find the same odds. */
        const float odds =
            p->side ? tpcd_pair_odds(a, &a->peak[i], p) : tpcd_pair_odds(a, p, &a->peak[i]);
        second = TPCD_MAX(second, TPCD_MIN(odds, best.odds));
        if (odds > best.odds) {
            best.partner = i;
            best.odds = odds;
        }
    }
    if (best.odds < TPCD_PAIR_LEAST_ODDS || best.odds < second + TPCD_PAIR_LEAST_LEAD)
        best.partner = TPCD_NO_PEAK;
    a->choice[item] = best;
}

TPCD_INLINE bool tpcd_is_paired(const tpcd_pair_args *a, uint32_t peak)
{
    return a->choice[peak].partner != TPCD_NO_PEAK &&
           a->choice[a->choice[peak].partner].partner == peak;
}

#endif
