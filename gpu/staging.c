#include "gpu/staging.h"

cudaError_t tpcd_staging_init(tpcd_staging *staging, cudaStream_t stream, tpcd_pool *pool)
{
    void *pinned = NULL;
    cudaError_t status = cudaMallocHost(&pinned, TPCD_STAGING_SLOTS * TPCD_STAGING_SLOT_BYTES);
    staging->stream = stream;
    staging->pool = pool;
    staging->pinned = status == cudaSuccess ? pinned : NULL;
    for (int i = 0; status == cudaSuccess && i < TPCD_STAGING_SLOTS; i++)
        status = cudaEventCreateWithFlags(&staging->drained[i],
                                          cudaEventBlockingSync | cudaEventDisableTiming);
    return status;
}

void tpcd_staging_free(tpcd_staging *staging)
{
    for (int i = 0; i < TPCD_STAGING_SLOTS; i++)
        if (staging->drained[i])
            cudaEventDestroy(staging->drained[i]);
    if (staging->pinned)
        cudaFreeHost(staging->pinned);
}

static char *slot_of(const tpcd_staging *staging)
{
    return staging->pinned + (size_t)staging->slot * TPCD_STAGING_SLOT_BYTES;
}

cudaError_t tpcd_staging_flush(tpcd_staging *staging)
{
    const size_t sent = staging->sent, bytes = staging->filled - sent;
    staging->sent = staging->filled;
    if (bytes == 0)
        return cudaSuccess;
    tpcd_join_spans(staging->pool, slot_of(staging) + sent, staging->span, staging->spans);
    staging->spans = 0;
    return cudaMemcpyAsync(staging->target, slot_of(staging) + sent, bytes, cudaMemcpyHostToDevice,
                           staging->stream);
}

/* Waiting for an event that was never recorded returns at once, as the first round needs. */
static cudaError_t take_next_slot(tpcd_staging *staging)
{
    const int next = (staging->slot + 1) % TPCD_STAGING_SLOTS;
    cudaError_t status = tpcd_staging_flush(staging);
    if (status == cudaSuccess)
        status = cudaEventRecord(staging->drained[staging->slot], staging->stream);
    if (status == cudaSuccess)
        status = cudaEventSynchronize(staging->drained[next]);
    if (status == cudaSuccess) {
        staging->slot = next;
        staging->sent = staging->filled = 0;
    }
    return status;
}

cudaError_t tpcd_staging_add(tpcd_staging *staging, void *device, const void *host, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        char *target = (char *)device + done;
        const size_t held = staging->filled - staging->sent;
        cudaError_t status = cudaSuccess;
        if (staging->filled == TPCD_STAGING_SLOT_BYTES)
            status = take_next_slot(staging);
        else if (staging->spans == TPCD_STAGING_SPANS ||
                 (held > 0 && target != staging->target + held))
            status = tpcd_staging_flush(staging);
        if (status != cudaSuccess)
            return status;

        if (staging->sent == staging->filled)
            staging->target = target;
        const size_t part = TPCD_MIN(bytes - done, TPCD_STAGING_SLOT_BYTES - staging->filled);
        staging->span[staging->spans++] = (tpcd_span){(const char *)host + done, part};
        staging->filled += part;
        done += part;
    }
    return cudaSuccess;
}
