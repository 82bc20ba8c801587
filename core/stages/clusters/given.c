/* Clusters that come as input: checked, put in order and uploaded. Those that are valid and in
 * order already, as results are, are checked and copied on all of a CPU back end's threads. */
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/pool.h"
#include "core/model/given_clusters.h"
#include "core/stages/clusters/clusters.h"

enum { SLICE_CLUSTERS = 1 << 13 };

typedef struct {
    const tpcd_work *work;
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
    const tpcd_clusters *given = a->work->frame->clusters, *to = &a->work->clusters;
    const size_t first = index * SLICE_CLUSTERS;
    const size_t end = TPCD_MIN(first + SLICE_CLUSTERS, (size_t)given->count);
    if (a->flawed || !tpcd_clusters_are_ready(&a->work->detector.config, given, first, end)) {
        a->flawed = true;
        return;
    }
#define COPY_COLUMN(type, name, values)                                                            \
    copy_or_clear(to->name, given->name, first, end, sizeof(type[values]));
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

static bool adopt_as_they_are(tpcd_work *work)
{
    const tpcd_clusters *given = work->frame->clusters;
    tpcd_pool *pool = work->backend->pool;
    if (pool) {
        adoption a = {work, false};
        tpcd_pool_run(pool, adopt_slice, &a,
                      ((size_t)given->count + SLICE_CLUSTERS - 1) / SLICE_CLUSTERS);
        return !a.flawed;
    }
    if (!tpcd_clusters_are_ready(&work->detector.config, given, 0, given->count))
        return false;
#define UPLOAD_COLUMN(type, name, values)                                                          \
    upload_or_clear(work, work->clusters.name, given->name, given->count * sizeof(type[values]));
    TPCD_CLUSTER_COLUMNS(UPLOAD_COLUMN)
#undef UPLOAD_COLUMN
    return true;
}

static void sort_and_adopt(tpcd_work *work)
{
    const tpcd_clusters *given = work->frame->clusters;
    typedef union {
        TPCD_CLUSTER_COLUMNS(TPCD_VALUES_FIELD)
    } widest_column;
    uint32_t count = 0;
    tpcd_given_cluster *sorted = tpcd_order_clusters(&work->detector.config, given, &count);
    widest_column *column = malloc(((size_t)count + 1) * sizeof *column);
    if (sorted && column) {
        work->result->counter[TPCD_COUNT_clusters_invalid] = given->count - count;
        work->cluster_count = tpcd_exactly(count);

#define UPLOAD_COLUMN(type, name, values)                                                          \
    for (size_t i = 0; i < count; i++)                                                             \
        memcpy((char *)column + i * sizeof sorted->name, sorted[i].name, sizeof sorted->name);     \
    tpcd_upload(work, work->clusters.name, column, count * sizeof sorted->name);                   \
    tpcd_wait(work);
        TPCD_CLUSTER_COLUMNS(UPLOAD_COLUMN)
#undef UPLOAD_COLUMN
    } else {
        TPCD_WORK_FAIL_AS(work, TPCD_ERROR_NO_MEMORY, "out of memory for ordering %u clusters",
                          given->count);
    }
    free(column);
    free(sorted);
}

void tpcd_adopt_clusters(tpcd_work *work)
{
    tpcd_take_clusters(work, work->frame->clusters->count);
    work->cluster_count = tpcd_exactly(work->clusters.count);
    if (!work->failed && !adopt_as_they_are(work))
        sort_and_adopt(work);
}
