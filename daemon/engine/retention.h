/* When a pipeline's memory goes back. It is kept from frame to frame, since fresh memory is slow,
 * but one large frame must not hold its share for good. Times are in seconds, from any clock. */
#ifndef TPCD_DAEMON_ENGINE_RETENTION_H
#define TPCD_DAEMON_ENGINE_RETENTION_H

#include "core/pipeline/pipeline.h"

enum { TPCD_RETENTION_HISTORY = 5 };

/* It starts zeroed. */
typedef struct {
    size_t held_bytes;
    size_t used_bytes[TPCD_RETENTION_HISTORY]; /* by the latest runs, as a ring */
    uint64_t runs, runs_since_needed;
    double last_run, last_needed; /* the second: a run used most of what is held */
} tpcd_retention;

void tpcd_retention_note_run(tpcd_retention *r, tpcd_pipeline_memory memory, double now);
void tpcd_retention_note_release(tpcd_retention *r);

bool tpcd_retention_is_over(const tpcd_retention *r, double now);

#endif
