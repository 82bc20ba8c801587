/* A drift velocity that is 1% off moves every exit time by about 5 bins in ALICE's TPC, which would
 * spoil the pairing. So each frame measures that offset. The mean of a pair's peaks is the
 * collision's time plus the true time of a full drift, and their exit times are the collision's
 * time plus the configured one. The difference also gives the published drift velocity. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_DRIFT_OFFSET_H
#define TPCD_CORE_STAGES_COLLISIONS_DRIFT_OFFSET_H

#include "core/stages/collisions/pairs.h"

/* There is one item. It takes a robust mean of that difference over all paired peaks, with a
 * triweight that starts as wide as the drift's uncertainty and narrows in each iteration. */
TPCD_FN void tpcd_measure_drift_offset(const tpcd_pair_args *a, uint32_t item)
{
    const float prior_weight = tpcd_collision_parameters.offset_prior_per_bins2;
    float width = tpcd_collision_parameters.drift_uncertainty * tpcd_coarse_drift_bins(a->detector);
    float offset = 0, weights = 0;
    (void)item;
    for (int step = 0; step < tpcd_collision_parameters.offset_iterations; step++) {
        float sum = 0;
        weights = 0;
        for (uint32_t i = 0; i < tpcd_counted(a->peaks); i++) {
            const tpcd_peak *p = &a->peak[i];
            if (!tpcd_is_paired(a, i) || !(p->exit_tracks > 0))
                continue;
            const tpcd_peak *q = &a->peak[a->choice[i].partner];
            const float residual = p->exit_time - tpcd_pair_time(p, q) - offset;
            const float variance = p->exit_variance + 0.25F * (p->variance + q->variance);
            const float weight =
                tpcd_triweight(residual * residual / (variance + width * width)) / variance;
            sum += weight * residual;
            weights += weight;
        }
        offset += weights > 0 ? sum / weights : 0;
        width *= tpcd_collision_parameters.offset_narrowing;
    }
    a->offset->measured = offset * a->detector->rebinning;
    a->offset->weight = weights / (a->detector->rebinning * a->detector->rebinning);
    a->offset->bins = offset * weights / (weights + prior_weight);
    a->offset->variance = 1 / (weights + prior_weight);
}

#endif
