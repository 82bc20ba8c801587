/* Joins a frame's clusters with those of the frames around it. All of a collision's signal arrives
 * within one drift, so with that margin each way a frame sees all its tracks whole. It publishes
 * those whose latest cluster is its own. Everything here is in host memory. */
#ifndef TPCD_CORE_PIPELINE_STITCH_H
#define TPCD_CORE_PIPELINE_STITCH_H

#include "core/model/result.h"

typedef struct {
    const tpcd_clusters *clusters; /* in output order */
    int64_t start;                 /* in bins from the start of the frame being stitched */
} tpcd_stitch_part;

uint32_t tpcd_stitch_margin_bins(const tpcd_config *config);

/* `parts` are in order of time, and the one that starts at 0 is the frame, of `bins` bins. Clusters
 * that were borrowed before are left out. The columns are the caller's to free. */
bool tpcd_stitch(const tpcd_stitch_part *parts, size_t count, uint32_t bins, uint32_t margin_bins,
                 tpcd_clusters *joined, tpcd_error *error);

/* The same for a frame alone: a copy that outlasts the pipeline's result. */
bool tpcd_copy_clusters(const tpcd_clusters *from, tpcd_clusters *to, tpcd_error *error);

void tpcd_free_clusters(tpcd_clusters *clusters);

/* Adds the counts, the triggers and the time of finding a frame's own clusters to its stitched
 * result. */
void tpcd_add_clustering(tpcd_result *result, const tpcd_result *clustering);

/* Recounts the collisions' tracks once the neighbours' tracks are gone, and drops the collisions
 * that have none and lie outside the frame. */
void tpcd_keep_own_collisions(tpcd_result *result, uint32_t bins);

#endif
