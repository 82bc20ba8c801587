/* The work queue of `serve` and `reco`: closed frames go in, and encoded results come out in the
 * same order, or with stitching in that of their numbers. There is a thread for each stream of the
 * back end. One thread submits. */
#ifndef TPCD_DAEMON_ENGINE_WORKERS_H
#define TPCD_DAEMON_ENGINE_WORKERS_H

#include "daemon/engine/config_version.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/outcome.h"
#include "daemon/engine/recent.h"

/* Sees each result once it has been sent. The columns hold only during the call. */
typedef struct {
    void (*observe)(void *context, const tpcd_outcome *outcome, tpcd_config_version *version);
    void *context;
} tpcd_observer;

/* The sink, `finished` and the observer are called on the thread that ran the frame, one frame at a
 * time. */
typedef struct {
    tpcd_backend *backend;
    const tpcd_backend_flags *fallback; /* optional: the CPU that takes over from a GPU */
    const tpcd_settings *settings;
    bool caller_works; /* with one stream, submitting runs the frame, and no thread is started */
    tpcd_sink sink;
    /* The totals include the frame, or it is held for stitching. A sink that fails logs the cause
     * itself. */
    void (*finished)(void *context);
    void *context;
    tpcd_observer observer; /* optional */
} tpcd_workers_options;

typedef struct tpcd_workers tpcd_workers;

tpcd_workers *tpcd_workers_create(const tpcd_workers_options *options, tpcd_error *error);
/* Finishes the queue first. */
void tpcd_workers_destroy(tpcd_workers *workers);

/* Takes over the frame. The queue has no limit of its own: the caller stops reading. */
void tpcd_workers_submit(tpcd_workers *workers, tpcd_assembly *frame);
/* The same, with a configuration version in place of the options' settings. It is held for as long
 * as needed. */
void tpcd_workers_submit_with(tpcd_workers *workers, tpcd_assembly *frame,
                              tpcd_config_version *version);
/* A frame that is there only for its neighbours to be stitched: it is neither published nor
 * counted. */
void tpcd_workers_submit_context(tpcd_workers *workers, tpcd_assembly *frame);
/* Once the queue is empty, the frames that wait for neighbours go on without them. */
void tpcd_workers_release(tpcd_workers *workers);
/* Takes over a frame, counts it, and at once sends its notice to the sink given here. */
void tpcd_workers_drop(tpcd_workers *workers, tpcd_assembly *frame, tpcd_drop cause,
                       const char *reason, tpcd_sink sink);
/* How many frames like this one a stream runs together. */
int tpcd_workers_batch_slots_for(const tpcd_workers *workers, const tpcd_assembly *frame);
/* Blocks until at most `frames` are queued or running. */
void tpcd_workers_wait(tpcd_workers *workers, uint64_t frames);
/* From now on, frames that have not started are dropped, for this reason. Any thread. */
void tpcd_workers_abandon(tpcd_workers *workers, const char *reason);

/* Any thread. */
tpcd_totals tpcd_workers_totals(tpcd_workers *workers);
void tpcd_workers_recent(tpcd_workers *workers, tpcd_recent *recent);
tpcd_engine_state tpcd_workers_engine(tpcd_workers *workers);

#endif
