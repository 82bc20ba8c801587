/* Measures the drift velocity: a pair's peaks give its time plus the true drift, and its edges
 * give its time plus the configured one. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_OFFSET_H
#define TPCD_CORE_STAGES_COLLISIONS_OFFSET_H

#include "core/stages/collisions/pairs.h"

/* One item. A robust mean, over the pairs, of how late their edges are: first the place where
 * most weight gathers, then the mean around it. */
TPCD_FN void tpcd_measure_offset(const tpcd_pair_args *a, uint32_t item)
{
    const float doubt = TPCD_DRIFT_DOUBT * a->detector->drift_bins, trust = 0.5F, narrowing = 0.75F;
    const int steps = 12;
    float offset = 0, weights = 0, width = doubt;
    (void)item;
    for (int step = 0; step < steps; step++) {
        float sum = 0;
        weights = 0;
        for (uint32_t i = 0; i < tpcd_counted(a->peaks); i++) {
            const tpcd_peak *p = &a->peak[i];
            if (!tpcd_is_paired(a, i) || !(p->edge_tracks > 0))
                continue;
            const tpcd_peak *q = &a->peak[a->choice[i].partner];
            const float off = p->edge - tpcd_pair_time(p, q) - offset;
            const float variance = p->edge_variance + 0.25F * (p->variance + q->variance);
            const float weight = tpcd_bell(off * off / (variance + width * width)) / variance;
            sum += weight * off;
            weights += weight;
        }
        offset += weights > 0 ? sum / weights : 0;
        width *= narrowing;
    }
    a->offset->measured = offset;
    a->offset->weight = weights;
    a->offset->bins = offset * weights / (weights + trust);
    a->offset->variance = 1 / (weights + trust);
}

#endif
