/* Clusters that come as input: checked, put in order and uploaded. Those that are valid and in
 * order already, as results are, are checked and copied on all of a CPU back end's threads. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/pool.h"
#include "core/cpu/cpu.h"
#include "core/stages/clusters/clusters.h"

typedef struct {
    uint8_t sector, row, flags;
    float pad, time, qmax, qtot, sigma_pad, sigma_time;
} cluster;

/* Adding 0 turns -0 into 0, so that values that compare equal have equal bytes. */
static float value_at(const float *column, uint32_t i)
{
    return column ? column[i] + 0.0F : 0;
}

static cluster cluster_at(const tpcd_clusters *c, uint32_t i)
{
    return (cluster){c->sector[i],
                     c->row[i],
                     c->flags ? c->flags[i] : 0,
                     value_at(c->pad, i),
                     value_at(c->time, i),
                     value_at(c->qmax, i),
                     value_at(c->qtot, i),
                     value_at(c->sigma_pad, i),
                     value_at(c->sigma_time, i)};
}

/* Times may lie outside the frame, by up to the longest frame's length. */
static bool is_valid(const tpcd_detector *d, const cluster *c)
{
    static const float pads_beyond_row = 8; /* corrected positions may leave the pads */
    return c->sector < d->sectors && c->row < d->rows && c->pad >= -pads_beyond_row &&
           c->pad <= (float)d->pads[c->row] + pads_beyond_row && c->time >= -TPCD_MAX_BINS &&
           c->time <= 2 * TPCD_MAX_BINS && isfinite(c->qmax) && isfinite(c->qtot) &&
           isfinite(c->sigma_pad) && isfinite(c->sigma_time);
}

static int compare(const void *left, const void *right)
{
    const cluster *a = left, *b = right;
    int order = 0;
#define THEN_BY(field) order = order ? order : (a->field > b->field) - (a->field < b->field);
#define PLACE(X) X(sector) X(row) X(time)
    PLACE(THEN_BY)
    TPCD_CLUSTER_COLUMNS(THEN_BY)
#undef PLACE
#undef THEN_BY
    return order;
}

enum { SLICE_CLUSTERS = 1 << 13 };

typedef struct {
    const tpcd_work *work;
    atomic_bool flawed; /* by something that only the general way mends */
} adoption;

static bool is_plain(const float *column, size_t first, size_t end)
{
    const uint32_t exponent = tpcd_float_bits(INFINITY), minus_zero = tpcd_float_bits(-0.0F);
    uint32_t flaws = 0;
    for (size_t i = first; i < end; i++) {
        const uint32_t bits = tpcd_float_bits(column[i]);
        flaws |= ((bits & exponent) == exponent) | (bits == minus_zero);
    }
    return !flaws;
}

static bool is_ready(const tpcd_detector *d, const tpcd_clusters *c, size_t first, size_t end)
{
    const float *const columns[] = {c->pad, c->time, c->qmax, c->qtot, c->sigma_pad, c->sigma_time};
    for (size_t i = 0; i < TPCD_LENGTH(columns); i++)
        if (columns[i] && !is_plain(columns[i], first, end))
            return false;
    for (size_t i = first; i < end; i++) {
        const cluster place = {c->sector[i], c->row[i], 0, c->pad[i], c->time[i], 0, 0, 0, 0};
        if (!is_valid(d, &place))
            return false;
        if (i == 0 || (c->sector[i - 1] == place.sector && c->row[i - 1] == place.row &&
                       c->time[i - 1] < place.time))
            continue;
        const cluster before = cluster_at(c, (uint32_t)i - 1), whole = cluster_at(c, (uint32_t)i);
        if (compare(&before, &whole) > 0)
            return false;
    }
    return true;
}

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
    if (a->flawed || !is_ready(&a->work->detector, given, first, end)) {
        a->flawed = true;
        return;
    }
#define COPY_COLUMN(name) copy_or_clear(to->name, given->name, first, end, sizeof *to->name);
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
    tpcd_pool *pool = tpcd_cpu_pool(work->backend);
    if (pool) {
        adoption a = {work, false};
        tpcd_pool_run(pool, adopt_slice, &a,
                      ((size_t)given->count + SLICE_CLUSTERS - 1) / SLICE_CLUSTERS);
        return !a.flawed;
    }
    if (!is_ready(&work->detector, given, 0, given->count))
        return false;
#define UPLOAD_COLUMN(name)                                                                        \
    upload_or_clear(work, work->clusters.name, given->name, given->count * sizeof *given->name);
    TPCD_CLUSTER_COLUMNS(UPLOAD_COLUMN)
#undef UPLOAD_COLUMN
    return true;
}

static void sort_and_adopt(tpcd_work *work)
{
    const tpcd_clusters *given = work->frame->clusters;
    cluster *sorted = malloc(((size_t)given->count + 1) * sizeof *sorted);
    float *column = malloc(((size_t)given->count + 1) * sizeof *column);
    if (sorted && column) {
        uint32_t count = 0;
        bool in_order = true;
        for (uint32_t i = 0; i < given->count; i++) {
            sorted[count] = cluster_at(given, i);
            if (is_valid(&work->detector, &sorted[count])) {
                in_order = in_order && (!count || compare(&sorted[count - 1], &sorted[count]) <= 0);
                count++;
            }
        }
        work->result->counter[TPCD_COUNT_clusters_invalid] = given->count - count;
        if (!in_order)
            qsort(sorted, count, sizeof *sorted, compare);
        work->cluster_count = tpcd_exactly(count);

#define UPLOAD_COLUMN(name)                                                                        \
    for (size_t i = 0; i < count; i++)                                                             \
        memcpy((char *)column + i * sizeof sorted->name, &sorted[i].name, sizeof sorted->name);    \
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
