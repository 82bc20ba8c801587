/* Finds the peaks among each side's votes. Tracks that leave through the end plate give a peak a
 * second time, its *edge*, which does not depend on the collision's z. */
#ifndef TPCD_CORE_COLLISIONS_PEAKS_H
#define TPCD_CORE_COLLISIONS_PEAKS_H

#include "core/collisions/votes.h"

typedef struct {
    float origin; /* a whole bin nearby; the other times count from it */
    float time, variance;
    float tracks; /* their weights, each up to 1 */
    float edge, edge_variance;
    float edge_tracks; /* 0 if it has no edge */
    float sums[5];     /* of the least squares for x and y: xx, xy, yy, x and y */
    uint32_t side;
} tpcd_peak;

typedef struct {
    const tpcd_detector *detector;
    const uint64_t *key;
    const tpcd_vote *vote; /* sorted */
    uint32_t votes;
    float first_time;     /* of cell 0, a whole number */
    uint32_t cells;       /* on a side */
    float *density;       /* by side and cell */
    uint32_t *is_peak;    /* by side and cell */
    const uint32_t *cell; /* by peak */
    tpcd_peak *peak;
} tpcd_peak_args;

enum {
    TPCD_CELLS_PER_BIN = 2,
    TPCD_MOST_VOTES = 1 << 16, /* near one time, which bounds the work */
    TPCD_EDGE_CELLS = 256,     /* of one bin, around the peak */
};

#define TPCD_PEAK_REACH_BINS 4.0F
#define TPCD_PEAK_LEAST_DENSITY 2.0F
#define TPCD_PEAK_CONTRAST                                                                         \
    2.5F /* over the density to one side, which may be a larger peak's tail */
#define TPCD_EDGE_HALF_WIDTH_BINS 2.0F

/* 1 at a χ² of 0, and falling as a bell does, but to 0 at a finite distance. */
TPCD_INLINE float tpcd_bell(float chi2)
{
    const float rest = TPCD_MAX(1 - chi2 / TPCD_VOTE_MAX_CHI2, 0);
    return rest * rest * rest;
}

TPCD_INLINE tpcd_range tpcd_votes_near(const tpcd_peak_args *a, uint32_t side, float time)
{
    return tpcd_items_between(a->key, a->votes, side, time - TPCD_PEAK_REACH_BINS,
                              time + TPCD_PEAK_REACH_BINS, TPCD_MOST_VOTES);
}

/* A precise vote adds about 1 at its own time. */
TPCD_FN void tpcd_sum_votes(const tpcd_peak_args *a, uint32_t item)
{
    const float precise_bins2 = 0.25F, sharpening = 2.5F;
    const float time = a->first_time + (float)(item % a->cells) / TPCD_CELLS_PER_BIN;
    const tpcd_range near = tpcd_votes_near(a, item / a->cells, time);
    float density = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vote *v = &a->vote[i];
        const float off = v->time - time + v->lag, weight = 1 / (v->variance + precise_bins2);
        density += 2 * precise_bins2 * weight * tpcd_bell(sharpening * off * off * weight);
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

TPCD_INLINE float tpcd_membership(const tpcd_peak *peak, const tpcd_vote *v)
{
    const float off = v->time - peak->origin + v->lag - peak->time;
    return tpcd_bell(off * off / v->variance);
}

TPCD_FN void tpcd_centre_peak(const tpcd_peak_args *a, tpcd_range near, tpcd_peak *peak)
{
    const int steps = 4;
    const float least_weight = 1e-3F, robustness_cost = 1.7F;
    for (int step = 0; step < steps; step++) {
        float weights = least_weight, sum = 0;
        peak->tracks = 0;
        for (uint32_t i = near.begin; i < near.end; i++) {
            const tpcd_vote *v = &a->vote[i];
            const float member = tpcd_membership(peak, v);
            peak->tracks += member;
            weights += member / v->variance;
            sum += member / v->variance * (v->time - peak->origin + v->lag - peak->time);
        }
        peak->time += sum / weights;
        peak->variance = robustness_cost / weights;
    }
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vote *v = &a->vote[i];
        const float weight = tpcd_membership(peak, v) / v->miss_variance;
        const float terms[] = {v->normal_x * v->normal_x, v->normal_x * v->normal_y,
                               v->normal_y * v->normal_y, -v->normal_x * v->miss,
                               -v->normal_y * v->miss};
        for (size_t k = 0; k < TPCD_LENGTH(terms); k++)
            peak->sums[k] += weight * terms[k];
    }
}

/* The edge is where exits pile up, with few before it. */
TPCD_FN void tpcd_find_edge(const tpcd_peak_args *a, tpcd_range near, tpcd_peak *peak)
{
    const int window = 2 * (int)TPCD_EDGE_HALF_WIDTH_BINS, steps = 3;
    const float member = 0.2F, exit_variance_bins2 = 1, least_variance_bins2 = 0.02F;
    uint16_t exits[TPCD_EDGE_CELLS] = {0};
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vote *v = &a->vote[i];
        const float cell = v->time - peak->origin + v->exit_lag + TPCD_EDGE_CELLS / 2.0F;
        if (tpcd_membership(peak, v) > member && cell >= 0 && cell < TPCD_EDGE_CELLS)
            exits[(int)cell] += exits[(int)cell] < UINT16_MAX;
    }
    int most = 0;
    for (int cell = window; cell + window <= TPCD_EDGE_CELLS; cell++) {
        int excess = 0;
        for (int i = 0; i < window; i++)
            excess += exits[cell + i] - exits[cell - 1 - i];
        if (excess > most) {
            most = excess;
            peak->edge = (float)cell + TPCD_EDGE_HALF_WIDTH_BINS - TPCD_EDGE_CELLS / 2.0F;
        }
    }
    for (int step = 0; step < steps && most; step++) {
        float sum = 0, count = 0;
        for (uint32_t i = near.begin; i < near.end; i++) {
            const tpcd_vote *v = &a->vote[i];
            const float off = v->time - peak->origin + v->exit_lag - peak->edge;
            const bool counts =
                tpcd_membership(peak, v) > member && fabsf(off) <= TPCD_EDGE_HALF_WIDTH_BINS;
            sum += counts ? off : 0;
            count += counts ? 1.0F : 0;
        }
        peak->edge += sum / TPCD_MAX(count, 1);
        peak->edge_tracks = count;
        peak->edge_variance = exit_variance_bins2 / TPCD_MAX(count, 1) + least_variance_bins2;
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
    const tpcd_range near = tpcd_votes_near(a, peak.side, peak.origin + peak.time);
    tpcd_centre_peak(a, near, &peak);
    tpcd_find_edge(a, near, &peak);
    a->peak[item] = peak;
}

#endif
