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

/* Whether later runs fill the result's digests, which costs a download after every stage. */
void tpcd_pipeline_keep_digests(tpcd_pipeline *pipeline, bool keep);

/* Blocks until the frame is done. The result's columns hold until the next run. A frame that
 * fails for its own size or content leaves the pipeline fit for the next. */
bool tpcd_pipeline_run(tpcd_pipeline *pipeline, const tpcd_frame *frame, tpcd_result *result,
                       tpcd_error *error);

/* Frames with less input than this are worth running together. */
enum { TPCD_SMALL_FRAME_BYTES = 16 << 20 };

typedef struct {
    tpcd_frame frame;
    tpcd_result result; /* out, like the next two */
    bool done;
    tpcd_error error;
} tpcd_frame_run;

/* How many frames can run together. */
int tpcd_pipeline_batch_slots(const tpcd_backend *backend);

/* The same for frames that share their launches. Each gets the result that it would get alone. */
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
