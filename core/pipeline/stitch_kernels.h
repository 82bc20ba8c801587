/* Copies and joins frames' clusters where they lie. Each frame's are ordered by row and time, so
 * the joined ones are, row by row, a range of each frame's in turn. Times are in bins. */
#ifndef TPCD_CORE_PIPELINE_STITCH_KERNELS_H
#define TPCD_CORE_PIPELINE_STITCH_KERNELS_H

#include "core/model/config.h"
#include "core/model/schema.h"

TPCD_FN void tpcd_copy_cluster_range(const tpcd_clusters *to, size_t place,
                                     const tpcd_clusters *from, size_t first, size_t count)
{
#define TPCD_COPY_COLUMN(type, name, values)                                                       \
    {                                                                                              \
        const type *source = from->name + first * (values);                                        \
        type *target = to->name + place * (values); /* NOLINT(bugprone-macro-parentheses) */       \
        for (size_t i = 0; i < count * (values); i++)                                              \
            target[i] = source[i];                                                                 \
    }
    TPCD_CLUSTER_COLUMNS(TPCD_COPY_COLUMN)
#undef TPCD_COPY_COLUMN
}

typedef struct {
    tpcd_clusters to, from;
} tpcd_copy_clusters_args;

TPCD_FN void tpcd_copy_clusters(const tpcd_copy_clusters_args *a, uint32_t begin, uint32_t end)
{
    tpcd_copy_cluster_range(&a->to, begin, &a->from, begin, end - begin);
}

typedef struct {
    tpcd_clusters clusters;
    float start; /* from the start of the frame being stitched, and so 0 for that one */
} tpcd_stitch_source;

/* Starts as zeros. The bits of floats that are not negative are ordered as the floats are. */
typedef struct {
    uint32_t out_of_order;
    uint32_t minus_first_time_bits, last_time_bits;
} tpcd_stitch_check;

typedef struct {
    const tpcd_stitch_source *source; /* in order of time */
    uint32_t sources, rows_per_sector;
    float from, until; /* the times that are borrowed */
    uint32_t ranges;   /* one for each row of the detector and source */
    uint32_t *first;   /* by range: among the source's clusters */
    uint32_t *place;   /* by range: its length, and once scanned its place among the joined */
    tpcd_clusters joined;
    tpcd_stitch_check *check;
} tpcd_stitch_args;

TPCD_INLINE uint32_t tpcd_row_key(const tpcd_clusters *c, uint32_t i)
{
    return c->sector[i] * (uint32_t)TPCD_MAX_ROWS + c->row[i];
}

/* The first cluster that lies on a later row, or at `time` or later on this one. */
TPCD_FN uint32_t tpcd_first_cluster_from(const tpcd_clusters *c, uint32_t row_key, float time)
{
    uint32_t low = 0;
    for (uint32_t high = c->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2, key = tpcd_row_key(c, middle);
        if (key < row_key || (key == row_key && c->time[middle] < time))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* What a frame had borrowed before, as a result that is read again has, is left out. */
TPCD_FN void tpcd_find_stitch_ranges(const tpcd_stitch_args *a, uint32_t range)
{
    const float ever = 4.0F * (float)TPCD_MAX_BINS;
    const tpcd_stitch_source *source = &a->source[range % a->sources];
    const tpcd_clusters *c = &source->clusters;
    const uint32_t row = range / a->sources;
    const uint32_t key = row / a->rows_per_sector * TPCD_MAX_ROWS + row % a->rows_per_sector;
    const bool own = source->start == 0;
    uint32_t begin = tpcd_first_cluster_from(c, key, own ? -ever : a->from - source->start);
    uint32_t end = tpcd_first_cluster_from(c, key, own ? ever : a->until - source->start);
    while (begin < end && c->flags[begin] & TPCD_CLUSTER_BORROWED)
        begin++;
    while (begin < end && c->flags[end - 1] & TPCD_CLUSTER_BORROWED)
        end--;
    a->first[range] = begin;
    a->place[range] = end - begin;
}

/* Items are joined clusters. */
TPCD_FN void tpcd_stitch_clusters(const tpcd_stitch_args *a, uint32_t begin, uint32_t end)
{
    uint32_t range = 0; /* the first that ends after `begin` */
    for (uint32_t high = a->ranges; range < high;) {
        const uint32_t middle = range + (high - range) / 2;
        if (a->place[middle + 1] <= begin)
            range = middle + 1;
        else
            high = middle;
    }
    for (; begin < end; range++) {
        const tpcd_stitch_source *source = &a->source[range % a->sources];
        const uint32_t stop = TPCD_MIN(end, a->place[range + 1]);
        const float start = source->start;
        if (begin < stop)
            tpcd_copy_cluster_range(&a->joined, begin, &source->clusters,
                                    a->first[range] + (begin - a->place[range]), stop - begin);
        for (uint32_t i = begin; start != 0 && i < stop; i++) {
            a->joined.time[i] += start;
            a->joined.flags[i] |= TPCD_CLUSTER_BORROWED;
        }
        begin = stop;
    }
}

/* For two on one row, by the rule of core/model/given_clusters.h. */
TPCD_FN bool tpcd_follows_in_order(const tpcd_clusters *c, size_t i)
{
#define TPCD_ORDER_BY(type, name, values)                                                          \
    for (size_t k = i * (values); k < (i + 1) * (values); k++)                                     \
        if (c->name[k - (values)] != c->name[k])                                                   \
            return c->name[k - (values)] < c->name[k];
    TPCD_ORDER_BY(float, time, 1)
    TPCD_CLUSTER_COLUMNS(TPCD_ORDER_BY)
#undef TPCD_ORDER_BY
    return true;
}

/* The order breaks where given clusters lie outside their frame, or where shifted times round to
 * the same. While it holds, a row's ends are its extremes in time. */
TPCD_FN void tpcd_check_stitched(const tpcd_stitch_args *a, uint32_t i)
{
    const tpcd_clusters *c = &a->joined;
    const uint32_t key = tpcd_row_key(c, i);
    const float time = c->time[i];
    if (i > 0 && tpcd_row_key(c, i - 1) == key) {
        if (!tpcd_follows_in_order(c, i))
            tpcd_atomic_or(&a->check->out_of_order, 1);
    } else if (time < 0) {
        tpcd_atomic_max(&a->check->minus_first_time_bits, tpcd_float_bits(-time));
    }
    if (time > 0 && (i + 1 == c->count || tpcd_row_key(c, i + 1) != key))
        tpcd_atomic_max(&a->check->last_time_bits, tpcd_float_bits(time));
}

#endif
