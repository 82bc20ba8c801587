#include "core/pipeline/held_clusters.h"

#include <stdlib.h>

#include "core/pipeline/stitch_kernels.h"

enum {
    COLUMN_ALIGNMENT = 256,       /* in clusters, and so in bytes too */
    MIN_BUFFER_CLUSTERS = 1024,   /* below which a buffer is never too large */
    MAX_CAPACITY_PER_CLUSTER = 4, /* of a buffer that is used again */
    MAX_SPARE_BUFFERS = 2,
};

struct tpcd_cluster_buffer {
    tpcd_cluster_buffer *next;
    void *memory;
    size_t capacity; /* in clusters */
};

static size_t capacity_for(size_t count)
{
    return (count + COLUMN_ALIGNMENT - 1) / COLUMN_ALIGNMENT * COLUMN_ALIGNMENT;
}

static size_t bytes_of(size_t capacity)
{
    return capacity * TPCD_ROW_BYTES(TPCD_CLUSTER_COLUMNS);
}

static tpcd_clusters lay_out(void *memory, uint32_t count)
{
    tpcd_clusters columns = {.count = count};
#define PLACE(type, name, values)                                                                  \
    columns.name = memory;                                                                         \
    memory = columns.name + capacity_for(count) * (values);
    TPCD_CLUSTER_COLUMNS(PLACE) /* NOLINT(clang-analyzer-deadcode.DeadStores) */
#undef PLACE
    return columns;
}

static void add_spare(tpcd_spare_buffers *spares, tpcd_cluster_buffer *buffer)
{
    pthread_mutex_lock(&spares->lock);
    buffer->next = spares->first;
    spares->first = buffer;
    pthread_mutex_unlock(&spares->lock);
}

/* Returns one that suits `count` clusters, keeps a few more such, and frees the rest. None suits a
 * count of 0. */
static tpcd_cluster_buffer *sift_spares(tpcd_work *work, tpcd_spare_buffers *spares, size_t count)
{
    pthread_mutex_lock(&spares->lock);
    tpcd_cluster_buffer *next = spares->first, *chosen = NULL;
    spares->first = NULL;
    pthread_mutex_unlock(&spares->lock);
    const size_t largest =
        count ? MAX_CAPACITY_PER_CLUSTER * TPCD_MAX(count, (size_t)MIN_BUFFER_CLUSTERS) : 0;
    for (int kept = 0; next;) {
        tpcd_cluster_buffer *buffer = next;
        next = buffer->next;
        const bool suits = buffer->capacity >= count && buffer->capacity <= largest;
        if (suits && !chosen) {
            chosen = buffer;
        } else if (suits && kept++ < MAX_SPARE_BUFFERS) {
            add_spare(spares, buffer);
        } else {
            work->backend->ops->release(work->commands.stream, TPCD_MEMORY_ALL_STREAMS,
                                        buffer->memory, bytes_of(buffer->capacity));
            free(buffer);
        }
    }
    return chosen;
}

void tpcd_free_spare_buffers(tpcd_work *work, tpcd_spare_buffers *spares)
{
    sift_spares(work, spares, 0);
}

/* A new one has a quarter more, so that a later frame fits if it is a little larger. */
static tpcd_cluster_buffer *take_buffer(tpcd_work *work, tpcd_spare_buffers *spares, size_t count)
{
    tpcd_cluster_buffer *buffer = sift_spares(work, spares, count);
    if (buffer || !(buffer = malloc(sizeof *buffer)))
        return buffer;
    buffer->capacity = capacity_for(count + count / 4);
    buffer->memory = work->backend->ops->allocate(work->commands.stream, TPCD_MEMORY_ALL_STREAMS,
                                                  bytes_of(buffer->capacity));
    if (buffer->memory)
        return buffer;
    free(buffer);
    return NULL;
}

/* False if memory is short. */
static bool copy_columns(tpcd_work *work, tpcd_held_clusters *held, const tpcd_clusters *device)
{
    tpcd_clusters *host = &held->result.clusters;
    const uint32_t count = host->count;
    held->device.count = tpcd_exactly(count);
    if (!count) {
        held->device.columns = *host = (tpcd_clusters){0};
        return true;
    }
    held->buffer = take_buffer(work, held->spares, count);
    if (!held->buffer)
        return false;
    const tpcd_copy_clusters_args args = {lay_out(held->buffer->memory, count), *device};
    TPCD_LAUNCH(work, copy_clusters, &args, count);
    held->device.columns = args.to;
    if (work->backend->host_is_device) {
        *host = args.to;
    } else if (host->time) {
        held->host_copy = malloc(bytes_of(capacity_for(count)));
        if (!held->host_copy)
            return false;
        const tpcd_clusters copy = lay_out(held->host_copy, count);
        tpcd_copy_cluster_range(&copy, 0, host, 0, count);
        *host = copy;
    }
    return true;
}

tpcd_held_clusters *tpcd_hold_clusters(tpcd_work *work, tpcd_spare_buffers *spares,
                                       const tpcd_device_clusters *clusters,
                                       const tpcd_result *result)
{
    const tpcd_frame *frame = work->frame;
    tpcd_held_clusters *held = malloc(sizeof *held + tpcd_triggers_bytes(result->triggers.count));
    if (held) {
        *held = (tpcd_held_clusters){.holders = 1,
                                     .backend = work->backend,
                                     .spares = spares,
                                     .sectors = work->detector.sectors,
                                     .rows = work->detector.rows,
                                     .frame = {.bins = frame->bins,
                                               .triggered = frame->triggered,
                                               .time0 = frame->time0,
                                               .has_scale = frame->has_scale,
                                               .distortion_scale = frame->distortion_scale},
                                     .device = *clusters,
                                     .result = *result};
        memcpy(held->pads, work->detector.pads, sizeof held->pads);
        held->result.triggers = tpcd_copy_triggers(&result->triggers, held->triggers);
    }
    if (!held || !copy_columns(work, held, &clusters->columns))
        TPCD_WORK_FAIL_AS(work, TPCD_ERROR_NO_MEMORY,
                          "out of memory: the %s back end cannot hold %u clusters",
                          work->backend->name, result->clusters.count);
    if (tpcd_wait(work) && held) {
        held->result.calls = work->commands.made;
        return held;
    }
    tpcd_held_clusters_release(held);
    return NULL;
}

tpcd_held_clusters *tpcd_held_clusters_share(tpcd_held_clusters *held)
{
    held->holders++;
    return held;
}

void tpcd_held_clusters_release(tpcd_held_clusters *held)
{
    if (!held || --held->holders > 0)
        return;
    if (held->buffer)
        add_spare(held->spares, held->buffer);
    free(held->host_copy);
    free(held);
}

tpcd_clusters tpcd_reach_clusters(tpcd_work *work, const tpcd_held_clusters *held)
{
    const tpcd_detector *d = &work->detector;
    const tpcd_clusters *host = &held->result.clusters;
    if (held->sectors != d->sectors || held->rows != d->rows ||
        memcmp(held->pads, d->pads, (size_t)d->rows * sizeof *d->pads) != 0)
        TPCD_WORK_FAIL(work,
                       "the clusters were found in a detector with other sectors, rows or pads");
    if (held->backend == work->backend || !host->count)
        return held->device.columns;
    if (!host->time)
        TPCD_WORK_FAIL(work, "the clusters lie on another back end, and the host has no copy");
    if (work->backend->host_is_device)
        return *host;
    tpcd_clusters uploaded = {.count = host->count};
#define UPLOAD_COLUMN(type, name, values)                                                          \
    uploaded.name = TPCD_TAKE(work, scratch, type, (size_t)host->count * (values));                \
    tpcd_upload(work, uploaded.name, host->name, host->count * sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(UPLOAD_COLUMN)
#undef UPLOAD_COLUMN
    return uploaded;
}
