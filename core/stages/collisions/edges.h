/* Tracks that leave through the end plate give a peak a second time, its *edge*, which does not
 * depend on the collision's z. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_EDGES_H
#define TPCD_CORE_STAGES_COLLISIONS_EDGES_H

#include "core/stages/collisions/peaks.h"

enum {
    TPCD_EDGE_CELLS = 256, /* of one bin, around the peak */
    TPCD_EDGE_WINDOW_BINS = 4,
};

#define TPCD_EXIT_VARIANCE_BINS2 1.8F /* mostly from the row pitch */

/* The edge is where exits pile up, with few before it: a track that ends too soon seems late. */
TPCD_FN bool tpcd_place_edge(const tpcd_ballot *b, tpcd_range near, tpcd_peak *peak)
{
    const int window = TPCD_EDGE_WINDOW_BINS;
    float exits[TPCD_EDGE_CELLS] = {0}, most = 0;
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vote *v = &b->vote[i];
        const float cell = v->time - peak->origin + v->exit_lag + TPCD_EDGE_CELLS / 2.0F;
        if (cell >= 0 && cell < TPCD_EDGE_CELLS)
            exits[(int)cell] += tpcd_membership(b, peak, i);
    }
    for (int cell = window; cell + window <= TPCD_EDGE_CELLS; cell++) {
        float excess = 0;
        for (int i = 0; i < window; i++)
            excess += exits[cell + i] - exits[cell - 1 - i];
        if (excess > most) {
            most = excess;
            peak->edge = (float)cell + 0.5F * (float)(window - TPCD_EDGE_CELLS);
        }
    }
    return most > 0;
}

TPCD_FN void tpcd_find_edges(const tpcd_peak_args *a, uint32_t item)
{
    const int steps = 4;
    const float half_width_bins = 2.5F, least_variance_bins2 = 0.02F, least_tracks = 0.1F;
    const tpcd_ballot *b = &a->ballot;
    tpcd_peak *peak = &a->peak[item];
    const tpcd_range near =
        tpcd_votes_near(b, peak->side, peak->origin + peak->time, TPCD_PEAK_REACH_BINS);
    if (!tpcd_place_edge(b, near, peak))
        return;
    for (int step = 0; step < steps; step++) {
        float sum = 0, count = least_tracks;
        for (uint32_t i = near.begin; i < near.end; i++) {
            const float off = b->vote[i].time - peak->origin + b->vote[i].exit_lag - peak->edge;
            const float member = fabsf(off) <= half_width_bins ? tpcd_membership(b, peak, i) : 0;
            sum += member * off;
            count += member;
        }
        peak->edge += sum / count;
        peak->edge_tracks = count;
        peak->edge_variance = TPCD_EXIT_VARIANCE_BINS2 / TPCD_MAX(count, 1) + least_variance_bins2;
    }
}

#endif
