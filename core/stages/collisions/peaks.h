/* Finds the peaks among each side's unclaimed votes. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_PEAKS_H
#define TPCD_CORE_STAGES_COLLISIONS_PEAKS_H

#include "core/stages/collisions/votes.h"

typedef struct {
    float origin; /* a whole bin nearby; the other times count from it */
    float time, variance;
    float tracks; /* their weights, each up to 1 */
    float edge, edge_variance;
    float edge_tracks; /* 0 if it has no edge */
    uint32_t side;
} tpcd_peak;

typedef struct {
    tpcd_ballot ballot;
    float first_time;     /* of cell 0, a whole number */
    uint32_t cells;       /* on a side */
    float *density;       /* by side and cell */
    uint32_t *is_peak;    /* by side and cell */
    const uint32_t *cell; /* by peak */
    tpcd_peak *peak;
} tpcd_peak_args;

enum { TPCD_CELLS_PER_BIN = 2 };

#define TPCD_PEAK_REACH_BINS 4.0F
#define TPCD_PEAK_LEAST_DENSITY 1.5F
#define TPCD_PEAK_CONTRAST 1.5F /* in standard deviations of the valley beside it */

/* A precise vote adds about 1 at its own time. */
TPCD_FN void tpcd_sum_votes(const tpcd_peak_args *a, uint32_t item)
{
    const float precise_bins2 = 0.25F, sharpening = 2.5F;
    const float time = a->first_time + (float)(item % a->cells) / TPCD_CELLS_PER_BIN;
    const tpcd_range near =
        tpcd_votes_near(&a->ballot, item / a->cells, time, TPCD_PEAK_REACH_BINS);
    float density = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vote *v = &a->ballot.vote[i];
        const float off = v->time - time + v->lag, weight = 1 / (v->variance + precise_bins2);
        density += a->ballot.unclaimed[i] * 2 * precise_bins2 * weight *
                   tpcd_bell(sharpening * off * off * weight);
    }
    a->density[item] = density;
}

TPCD_FN void tpcd_flag_peaks(const tpcd_peak_args *a, uint32_t item)
{
    const uint32_t near = 2, far = 4 * TPCD_CELLS_PER_BIN, cell = item % a->cells;
    const float *here = a->density + item;
    if (cell < far || cell + far >= a->cells || *here < TPCD_PEAK_LEAST_DENSITY)
        return;
    float before = *here, after = *here;
    for (uint32_t i = 1; i <= far; i++) {
        const float earlier = *(here - i), later = here[i];
        if (i <= near && (earlier > *here || later >= *here))
            return;
        before = TPCD_MIN(before, earlier);
        after = TPCD_MIN(after, later);
    }
    /* A bump on a larger peak's flank must stand out of its noise. */
    const float valley = TPCD_MAX(before, after);
    a->is_peak[item] = *here - valley > TPCD_PEAK_CONTRAST * sqrtf(valley * 0.5F);
}

TPCD_INLINE float tpcd_membership(const tpcd_ballot *b, const tpcd_peak *peak, uint32_t vote)
{
    const tpcd_vote *v = &b->vote[vote];
    const float off = v->time - peak->origin + v->lag - peak->time;
    return b->unclaimed[vote] * tpcd_bell(off * off / v->variance);
}

TPCD_FN void tpcd_centre_peak(const tpcd_peak_args *a, tpcd_range near, tpcd_peak *peak)
{
    const int steps = 4;
    const float least_weight = 1e-3F, robustness_cost = 1.7F;
    for (int step = 0; step < steps; step++) {
        float weights = least_weight, sum = 0;
        peak->tracks = 0;
        for (uint32_t i = near.begin; i < near.end; i++) {
            const tpcd_vote *v = &a->ballot.vote[i];
            const float member = tpcd_membership(&a->ballot, peak, i);
            peak->tracks += member;
            weights += member / v->variance;
            sum += member / v->variance * (v->time - peak->origin + v->lag - peak->time);
        }
        peak->time += sum / weights;
        peak->variance = robustness_cost / weights;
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
    const tpcd_range near =
        tpcd_votes_near(&a->ballot, peak.side, peak.origin + peak.time, TPCD_PEAK_REACH_BINS);
    tpcd_centre_peak(a, near, &peak);
    a->peak[item] = peak;
}

#endif
