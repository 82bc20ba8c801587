/* A radix sort orders the clusters by row and roughly by time. Comparisons settle the rest. */
#include "core/stages/packing/order.h"

#include <math.h>
#include <stdlib.h>

enum { TIME_BITS = 24, PASSES = 3, RADIX_BITS = 11, RADIX = 1 << RADIX_BITS, SHORT_RUN = 8 };

typedef struct {
    const tpcd_decoded_cluster *cluster;
    bool keeps_order;
} ordering;

/* Of two keys on one row. A key has its cluster's index in its lower half. */
static inline int compare(const void *left, const void *right, void *context)
{
    const ordering *o = context;
    const tpcd_decoded_cluster *a = &o->cluster[(uint32_t) * (const uint64_t *)left],
                               *b = &o->cluster[(uint32_t) * (const uint64_t *)right];
#define BY(field)                                                                                  \
    if (a->field != b->field)                                                                      \
        return (a->field > b->field) - (a->field < b->field);
    BY(time)
    BY(pad)
    if (!o->keeps_order) {
        BY(level[TPCD_LEVEL_QMAX])
        BY(level[TPCD_LEVEL_QTOT])
        BY(level[TPCD_LEVEL_SIGMA_PAD])
        BY(level[TPCD_LEVEL_SIGMA_TIME])
        BY(flags)
    }
    return (a > b) - (a < b);
}

static void sort_run(uint64_t *key, size_t count, ordering *o)
{
    if (count > SHORT_RUN) {
        qsort_r(key, count, sizeof *key, compare, o);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        const uint64_t moved = key[i];
        size_t k = i;
        for (; k > 0 && compare(&key[k - 1], &moved, o) > 0; k--)
            key[k] = key[k - 1];
        key[k] = moved;
    }
}

/* Returns the half of `keys` that has them sorted by their upper half. */
static uint64_t *sort_roughly(const tpcd_decoded_cluster *cluster, uint32_t count, uint64_t *keys)
{
    float earliest = INFINITY, latest = -INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        earliest = TPCD_MIN(earliest, cluster[i].time);
        latest = TPCD_MAX(latest, cluster[i].time);
    }
    const float last_step = (1 << TIME_BITS) - 1, scale = last_step / (latest - earliest);
    uint32_t next[PASSES][RADIX] = {{0}};
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t key =
            (uint32_t)cluster[i].row << TIME_BITS |
            (uint32_t)tpcd_clamp((cluster[i].time - earliest) * scale, 0, last_step);
        keys[i] = (uint64_t)key << 32 | i;
        for (int pass = 0; pass < PASSES; pass++)
            next[pass][(key >> pass * RADIX_BITS) % RADIX]++;
    }
    uint64_t *from = keys, *to = keys + count;
    for (int pass = 0; pass < PASSES; pass++) {
        for (uint32_t digit = 0, place = 0; digit < RADIX; digit++) {
            const uint32_t clusters = next[pass][digit];
            next[pass][digit] = place;
            place += clusters;
        }
        for (uint32_t i = 0; i < count; i++)
            to[next[pass][(from[i] >> (32 + pass * RADIX_BITS)) % RADIX]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

void tpcd_write_in_order(const tpcd_decoded_cluster *cluster, uint32_t count, bool keeps_order,
                         uint64_t *keys, const tpcd_clusters *to, size_t first)
{
    const uint32_t ahead = 16;
    const tpcd_clusters columns = *to;
    ordering o = {cluster, keeps_order};
    uint64_t *key = sort_roughly(cluster, count, keys);
    for (uint32_t i = 0, settled = 0; i < count; i++) {
        if (i + ahead < count)
            tpcd_prefetch_bytes(&cluster[(uint32_t)key[i + ahead]], 1);
        if (i + 1 < count && (key[i] ^ key[i + 1]) >> 32 == 0 && i >= settled) {
            for (settled = i + 2; settled < count && (key[i] ^ key[settled]) >> 32 == 0;)
                settled++;
            sort_run(key + i, settled - i, &o);
        }
        const tpcd_decoded_cluster c = cluster[(uint32_t)key[i]];
        columns.row[first + i] = c.row;
        columns.flags[first + i] = c.flags;
        columns.pad[first + i] = c.pad;
        columns.time[first + i] = c.time;
        columns.qtot[first + i] = c.level[TPCD_LEVEL_QTOT];
        columns.qmax[first + i] = c.level[TPCD_LEVEL_QMAX];
        columns.sigma_pad[first + i] = c.level[TPCD_LEVEL_SIGMA_PAD];
        columns.sigma_time[first + i] = c.level[TPCD_LEVEL_SIGMA_TIME];
    }
}
