/* Reconstructs one frame at a time, or a few small ones, on one stream of a back end. For more in
 * flight, create several pipelines on one back end, and run each on a thread of its own. */
#ifndef TPCD_CORE_PIPELINE_PIPELINE_H
#define TPCD_CORE_PIPELINE_PIPELINE_H

#include "core/model/config.h"
#include "core/model/frame.h"
#include "core/model/result.h"
#include "core/runtime/backend.h"

TPCD_BEGIN_C

typedef struct tpcd_pipeline tpcd_pipeline;

/* Copies the configuration. The back end must outlive the pipeline. */
tpcd_pipeline *tpcd_pipeline_create(tpcd_backend *backend, const tpcd_config *config,
                                    tpcd_error *error);
void tpcd_pipeline_destroy(tpcd_pipeline *pipeline);

/* Between frames: replaces the configuration, and copies its calibration. An invalid one changes
 * nothing. After any other failure, frames fail until a call succeeds. */
bool tpcd_pipeline_configure(tpcd_pipeline *pipeline, const tpcd_config *config, tpcd_error *error);

/* The same for a calibration that was read from files, and so is known by its checksums. If only
 * the conditions change, the forecasts stay, and so do the tables, but for the map's at a scale
 * that is far from 1. The results are those of a fresh pipeline. */
bool tpcd_pipeline_reload(tpcd_pipeline *pipeline, const tpcd_config *config, tpcd_error *error);

/* Whether later runs fill the result's digests, which costs a download after every stage. */
void tpcd_pipeline_keep_digests(tpcd_pipeline *pipeline, bool keep);

/* Blocks until the frame is done. The result's columns hold until the next run. A frame that
 * fails for its own size or content leaves the pipeline fit for the next. */
bool tpcd_pipeline_run(tpcd_pipeline *pipeline, const tpcd_frame *frame, tpcd_result *result,
                       tpcd_error *error);

/* The same in two phases, clusters and tracks, between which frames can be stitched. */

/* A frame's clusters, in the back end's memory. Any thread may share or release them, also after a
 * GPU has failed. All must be released before their pipeline is destroyed. */
typedef struct tpcd_held_clusters tpcd_held_clusters;

tpcd_held_clusters *tpcd_held_clusters_share(tpcd_held_clusters *held);
void tpcd_held_clusters_release(tpcd_held_clusters *held);

/* Successive frames, of which one borrows from the others. A triggered one borrows nothing. */
typedef struct {
    uint32_t margin_bins; /* how far it borrows, on each side */
    size_t own, count;
    tpcd_held_clusters *frames[];
} tpcd_stitch;

/* The margin that keeps every track whole. */
uint32_t tpcd_stitch_margin_bins(const tpcd_config *config);

/* For the caller to fill in. Destroying it releases the frames. */
tpcd_stitch *tpcd_stitch_create(size_t count, tpcd_error *error);
void tpcd_stitch_destroy(tpcd_stitch *stitch);

/* NULL on failure. The result has the clusters' number and counters, but no columns of them. */
tpcd_held_clusters *tpcd_pipeline_find_clusters(tpcd_pipeline *pipeline, const tpcd_frame *frame,
                                                tpcd_result *result, tpcd_error *error);

/* On any pipeline of the back end that holds the clusters. The result is the whole frame's, with
 * the counters, time and calls of its cluster phase. */
bool tpcd_pipeline_find_tracks(tpcd_pipeline *pipeline, const tpcd_stitch *stitch,
                               tpcd_result *result, tpcd_error *error);

/* Frames with less input than this are worth running together. */
enum { TPCD_SMALL_FRAME_BYTES = 16 << 20 };

typedef enum {
    TPCD_BOTH_PHASES,
    TPCD_CLUSTER_PHASE,
    TPCD_TRACK_PHASE,
    TPCD_PHASE_CHOICES
} tpcd_phases;

/* Any of the three calls above. */
typedef struct {
    tpcd_phases phases;
    tpcd_frame frame;          /* unless it is the track phase alone, */
    const tpcd_stitch *stitch; /* which takes this */
    /* For the cluster phase alone: the host gets a copy too, so that another back end can go on.
     * Clusters in a CPU's memory need none. */
    bool copies_to_host;

    bool done; /* out, like all that follow */
    tpcd_error error;
    tpcd_result result;
    tpcd_held_clusters *held; /* from the cluster phase alone */
} tpcd_frame_run;

/* How many frames can run together. */
int tpcd_pipeline_batch_slots(const tpcd_backend *backend);

/* For frames that share their launches. Each gets the result that it would get alone. */
void tpcd_pipeline_run_together(tpcd_pipeline *pipeline, tpcd_frame_run *runs, int count);

/* Of the frames' buffers, on the device and the host together. */
typedef struct {
    size_t used_bytes; /* by the last run */
    size_t held_bytes; /* for the largest frames since the last release */
} tpcd_pipeline_memory;

tpcd_pipeline_memory tpcd_pipeline_memory_of(const tpcd_pipeline *pipeline);

/* Between frames: gives all of that back, and with it the last results' columns. */
void tpcd_pipeline_release_memory(tpcd_pipeline *pipeline);

const char *tpcd_stage_name(tpcd_stage stage);
const char *tpcd_counter_name(tpcd_counter counter);

TPCD_END_C

#endif
