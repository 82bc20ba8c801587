/* Joins a frame's clusters with those of the frames around it, between the two phases. All of a
 * collision's signal arrives within one drift, so with that margin each way a frame sees all its
 * tracks whole. It publishes those whose latest cluster is its own. */
#ifndef TPCD_CORE_PIPELINE_STITCH_H
#define TPCD_CORE_PIPELINE_STITCH_H

#include "core/pipeline/pipeline.h"
#include "core/stages/clusters/clusters.h"

/* Waits for their number and their span of time, so it comes before the counts are opened. */
tpcd_device_clusters tpcd_join_clusters(tpcd_work *work, const tpcd_stitch *stitch);

/* Recounts the collisions' tracks once the neighbours' tracks are gone, and drops the collisions
 * that have none and lie outside the frame. On the host. */
void tpcd_keep_own_collisions(tpcd_result *result, uint32_t bins);

#endif
