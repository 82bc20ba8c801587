/* Uploads through a fixed ring of pinned slots, since a copy straight from pageable memory can
 * block until the stream is idle. The host's threads fill one slot while the device reads the
 * others. Uploads to adjoining addresses leave as one copy. */
#ifndef TPCD_GPU_STAGING_H
#define TPCD_GPU_STAGING_H

#include <cuda_runtime_api.h>

#include "core/base/portable.h"
#include "core/base/spans.h"

enum { TPCD_STAGING_SLOTS = 4, TPCD_STAGING_SLOT_BYTES = 8 << 20, TPCD_STAGING_SPANS = 256 };

typedef struct {
    cudaStream_t stream;
    char *pinned;
    cudaEvent_t drained[TPCD_STAGING_SLOTS]; /* the device has read the slot */
    int slot;
    size_t sent, filled; /* bytes of this slot; those between the two are held back */
    char *target;        /* where they go */
    tpcd_pool *pool;
    tpcd_span span[TPCD_STAGING_SPANS]; /* where they still lie, until they are copied together */
    size_t spans;
} tpcd_staging;

/* `staging` starts zeroed, and must be freed also after a failure. */
cudaError_t tpcd_staging_init(tpcd_staging *staging, cudaStream_t stream, tpcd_pool *pool);
/* The stream must be idle. */
void tpcd_staging_free(tpcd_staging *staging);

/* Blocks while all slots are in use. Adjoining addresses must be of one allocation. */
cudaError_t tpcd_staging_add(tpcd_staging *staging, void *device, const void *host, size_t bytes);

/* Queues what was held back. Must come before any other work on the stream. */
cudaError_t tpcd_staging_flush(tpcd_staging *staging);

#endif
