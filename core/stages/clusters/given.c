/* Clusters that come as input: checked, put in order and uploaded. Those that are valid and in
 * order already, as results are, are checked and copied on all of a CPU back end's threads. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/pool.h"
#include "core/model/given_clusters.h"
#include "core/stages/clusters/clusters.h"

enum { SLICE_CLUSTERS = 1 << 13 };

typedef struct {
    const tpcd_config *config;
    const tpcd_clusters *given, *to;
    atomic_bool flawed; /* by something that only the general way mends */
} adoption;

static void copy_or_clear(void *to, const void *from, size_t first, size_t end, size_t size)
{
    if (from)
        memcpy((char *)to + first * size, (const char *)from + first * size, (end - first) * size);
    else
        memset((char *)to + first * size, 0, (end - first) * size);
}

static void adopt_slice(void *context, size_t index, int worker)
{
    (void)worker;
    adoption *a = context;
    const tpcd_clusters *given = a->given, *to = a->to;
    const size_t first = index * SLICE_CLUSTERS;
    const size_t end = TPCD_MIN(first + SLICE_CLUSTERS, (size_t)given->count);
    if (a->flawed || !tpcd_clusters_are_ready(a->config, given, first, end)) {
        a->flawed = true;
        return;
    }
#define COPY_COLUMN(type, name, values)                                                            \
    copy_or_clear(to->name, given->name, first, end, sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(COPY_COLUMN)
#undef COPY_COLUMN
}

static void upload_or_clear(tpcd_work *work, void *device, const void *host, size_t bytes)
{
    if (host)
        tpcd_upload(work, device, host, bytes);
    else
        tpcd_zero(work, device, bytes);
}

static bool adopt_as_they_are(tpcd_work *work, const tpcd_clusters *given, const tpcd_clusters *to)
{
    if (work->backend->host_is_device) {
        adoption a = {&work->detector.config, given, to, false};
        tpcd_pool_run(work->backend->pool, adopt_slice, &a,
                      ((size_t)given->count + SLICE_CLUSTERS - 1) / SLICE_CLUSTERS);
        return !a.flawed;
    }
    if (!tpcd_clusters_are_ready(&work->detector.config, given, 0, given->count))
        return false;
#define UPLOAD_COLUMN(type, name, values)                                                          \
    upload_or_clear(work, to->name, given->name, given->count * sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(UPLOAD_COLUMN)
#undef UPLOAD_COLUMN
    return true;
}

/* Returns how many are valid. */
static uint32_t sort_and_adopt(tpcd_work *work, const tpcd_clusters *given, const tpcd_clusters *to)
{
    typedef union {
        TPCD_CLUSTER_COLUMNS(TPCD_VALUES_FIELD)
    } widest_column;
    uint32_t count = 0;
    tpcd_given_cluster *sorted = tpcd_order_clusters(&work->detector.config, given, &count);
    widest_column *column = malloc(((size_t)count + 1) * sizeof *column);
    if (sorted && column) {
        work->measured.counter[TPCD_COUNT_clusters_invalid] = given->count - count;

#define UPLOAD_COLUMN(type, name, values)                                                          \
    for (size_t i = 0; i < count; i++)                                                             \
        memcpy((char *)column + i * sizeof sorted->name, sorted[i].name, sizeof sorted->name);     \
    tpcd_upload(work, to->name, column, count * sizeof sorted->name);                              \
    tpcd_wait(work);
        TPCD_CLUSTER_COLUMNS(UPLOAD_COLUMN)
#undef UPLOAD_COLUMN
    } else {
        TPCD_WORK_FAIL_AS(work, TPCD_ERROR_NO_MEMORY, "out of memory for ordering %u clusters",
                          given->count);
    }
    free(column);
    free(sorted);
    return count;
}

/* Given clusters may lie outside the frame. */
static void span_times(const tpcd_clusters *given, float *first, float *last)
{
    for (uint32_t i = 0; i < given->count; i++) {
        const float time = given->time[i];
        if (time < *first && time >= -TPCD_MAX_BINS)
            *first = floorf(time);
        if (time > *last && time <= 2 * TPCD_MAX_BINS)
            *last = time;
    }
}

tpcd_device_clusters tpcd_adopt_clusters(tpcd_work *work, const tpcd_clusters *given)
{
    tpcd_device_clusters adopted = {.columns = tpcd_take_clusters(work, given->count),
                                    .last_time = (float)work->frame->bins,
                                    .may_be_borrowed = true};
    if (work->failed)
        return adopted;
    adopted.count = tpcd_exactly(adopt_as_they_are(work, given, &adopted.columns)
                                     ? given->count
                                     : sort_and_adopt(work, given, &adopted.columns));
    span_times(given, &adopted.first_time, &adopted.last_time);
    return adopted;
}
