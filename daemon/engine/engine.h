/* Runs frames on a back end's streams, and on the CPU when a GPU fails or is stuck. A GPU that may
 * be given up is driven from threads of the engine's own, since a stuck call never returns. */
#ifndef TPCD_DAEMON_ENGINE_ENGINE_H
#define TPCD_DAEMON_ENGINE_ENGINE_H

#include "core/pipeline/pipeline.h"
#include "daemon/engine/backends.h"

/* One frame to be reconstructed. */
typedef struct {
    tpcd_frame_run run;
    const tpcd_config *config;
    uint64_t version; /* a pipeline is configured anew when this changes */
    bool pinned;      /* out: a stuck stream may yet read what the above point to; never free it */
    bool needs_cpu;   /* out */
} tpcd_job;

typedef struct {
    const tpcd_backend *backend; /* the one in use */
    bool fallen_back;
    tpcd_error cause;       /* of that, or of the latest frames' running on the CPU; else none */
    tpcd_error gpu_missing; /* as in the fallback's flags */
    uint64_t frames_rerun, memory_releases;
} tpcd_engine_state;

typedef struct tpcd_engine tpcd_engine;

/* `config` is version 0. `fallback` has the CPU's threads and lanes; with NULL, a frame that fails
 * on a GPU has failed. All are borrowed. */
tpcd_engine *tpcd_engine_create(tpcd_backend *backend, const tpcd_config *config,
                                const tpcd_backend_flags *fallback, double timeout_seconds,
                                tpcd_error *error);
void tpcd_engine_destroy(tpcd_engine *engine);

/* One thread for each stream. The jobs are of one configuration version, and no more than a
 * pipeline has batch slots. Their results hold until that stream's next attempt. */
void tpcd_engine_attempt(tpcd_engine *engine, int stream, tpcd_job *jobs, int count);
/* For a job that needs it. One thread at a time, and the result holds until the next call. */
void tpcd_engine_run_on_cpu(tpcd_engine *engine, tpcd_job *job);

/* Between frames, and now and then while there are none: memory that they have not needed of late
 * goes back, and with it the last results. For a stream's thread, and for one thread at a time. */
void tpcd_engine_tidy_stream(tpcd_engine *engine, int stream);
void tpcd_engine_tidy_cpu(tpcd_engine *engine);

/* Any thread. */
tpcd_engine_state tpcd_engine_state_of(tpcd_engine *engine);

#endif
