/* Clusters that come as input: checked, put in order and uploaded. */
#include <math.h>
#include <stdlib.h>

#include "core/clusters/clusters.h"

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

void tpcd_adopt_clusters(tpcd_work *work)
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
        tpcd_take_clusters(work, count);

#define UPLOAD_COLUMN(name)                                                                        \
    for (size_t i = 0; i < count; i++)                                                             \
        memcpy((char *)column + i * sizeof sorted->name, &sorted[i].name, sizeof sorted->name);    \
    tpcd_upload(work, work->clusters.name, column, count * sizeof sorted->name);                   \
    tpcd_wait(work);
        TPCD_CLUSTER_COLUMNS(UPLOAD_COLUMN)
#undef UPLOAD_COLUMN
    } else {
        TPCD_WORK_FAIL(work, "out of memory for ordering %u clusters", given->count);
    }
    free(column);
    free(sorted);
}
