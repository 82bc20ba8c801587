/* A call that a stream has queued. A launch runs in slices, so that other streams' work can come
 * between its start and its end. */
#ifndef TPCD_TESTS_GPU_STRICT_JOB_H
#define TPCD_TESTS_GPU_STRICT_JOB_H

#include "core/sim/random.h"
#include "tests/gpu/strict/memory.h"
#include "tests/gpu/strict/strict.h"

typedef enum {
    STRICT_UPLOAD,
    STRICT_DOWNLOAD,
    STRICT_ZERO,
    STRICT_LAUNCH,
    STRICT_SCAN,
    STRICT_SORT,
    STRICT_LAP,
} strict_job_kind;

typedef struct strict_job {
    struct strict_job *next;
    strict_job_kind kind;
    size_t count, done; /* bytes, items or blocks */

    double *last_lap;
    void *target; /* of a copy, a zero or a lap; the values of a scan or a sort */
    const void *source;
    uint64_t *keys;
    int key_bits;

    const strict_kernel *kernel;
    tpcd_extent extent;
    bool corrupt;
    void *args;      /* owned */
    uint32_t *order; /* owned, once the launch has begun */
} strict_job;

/* Whether the call may be queued. A launch's arguments must be copied, and the memory closed. */
bool strict_job_check(const strict_job *job, const strict_memory *memory, tpcd_error *error);

/* Advances `done`. The memory must be open. */
bool strict_job_run_slice(strict_job *job, const strict_memory *memory, tpcd_random *random,
                          tpcd_error *error);

void strict_job_free(strict_job *job);

#endif
