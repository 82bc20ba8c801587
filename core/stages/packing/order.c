/* Clusters are dealt out to their rows, each of which fits a cache. A radix sort orders a row
 * roughly by time, and comparisons settle the rest. */
#include "core/stages/packing/order.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_RADIX_BITS = 11, SHORT_RUN = 8 };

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

/* Makes `count` keys, sorted by their upper half, with as many again for room. Two digits part
 * nearly all clusters whose times differ. */
static void sort_roughly(const tpcd_decoded_cluster *cluster, uint32_t count, uint64_t *key)
{
    const int bits = TPCD_MIN(30 - tpcd_leading_zeros(count | 16), MOST_RADIX_BITS);
    const uint32_t radix = 1U << bits;
    uint32_t next[2][1 << MOST_RADIX_BITS];
    memset(next[0], 0, radix * sizeof **next);
    memset(next[1], 0, radix * sizeof **next);
    float earliest = INFINITY, latest = -INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        earliest = TPCD_MIN(earliest, cluster[i].time);
        latest = TPCD_MAX(latest, cluster[i].time);
    }
    const float last_step = (float)(radix * radix - 1), scale = last_step / (latest - earliest);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t step =
            (uint32_t)tpcd_clamp((cluster[i].time - earliest) * scale, 0, last_step);
        key[i] = (uint64_t)step << 32 | i;
        next[0][step & (radix - 1)]++;
        next[1][step >> bits]++;
    }
    for (int pass = 0; pass < 2; pass++) {
        const uint64_t *from = pass ? key + count : key;
        uint64_t *to = pass ? key : key + count;
        for (uint32_t digit = 0, place = 0; digit < radix; digit++) {
            const uint32_t clusters = next[pass][digit];
            next[pass][digit] = place;
            place += clusters;
        }
        for (uint32_t i = 0; i < count; i++)
            to[next[pass][from[i] >> (32 + pass * bits) & (radix - 1)]++] = from[i];
    }
}

static void write_row(ordering *o, uint32_t count, uint64_t *key, tpcd_clusters to, size_t first)
{
    sort_roughly(o->cluster, count, key);
    for (uint32_t begin = 0, end; begin < count; begin = end) {
        for (end = begin + 1; end < count && (key[begin] ^ key[end]) >> 32 == 0;)
            end++;
        if (end - begin > 1)
            sort_run(key + begin, end - begin, o);
    }
    for (size_t i = first; i < first + count; i++) {
        const tpcd_decoded_cluster c = o->cluster[(uint32_t)*key++];
        to.flags[i] = c.flags;
        to.pad[i] = c.pad;
        to.time[i] = c.time;
        to.qtot[i] = c.level[TPCD_LEVEL_QTOT];
        to.qmax[i] = c.level[TPCD_LEVEL_QMAX];
        to.sigma_pad[i] = c.level[TPCD_LEVEL_SIGMA_PAD];
        to.sigma_time[i] = c.level[TPCD_LEVEL_SIGMA_TIME];
    }
    memset(to.row + first, o->cluster->row, count);
}

void tpcd_write_in_order(tpcd_decoded_cluster *cluster, uint32_t count, bool keeps_order,
                         const tpcd_clusters *to, size_t first)
{
    tpcd_decoded_cluster *by_row = cluster + count;
    uint32_t next[TPCD_CODED_MAX_ROWS + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        next[cluster[i].row + 1]++;
    for (int row = 1; row < TPCD_CODED_MAX_ROWS; row++)
        next[row] += next[row - 1];
    for (uint32_t i = 0; i < count; i++) {
        tpcd_decoded_cluster *place = &by_row[next[cluster[i].row]++];
        TPCD_PREFETCH(place, 4);
        memcpy(place, &cluster[i], sizeof *place);
    }
    static_assert(sizeof *cluster >= 2 * sizeof(uint64_t), "the keys take the clusters' old room");
    for (uint32_t row = 0, begin = 0; row < TPCD_CODED_MAX_ROWS; begin = next[row++])
        if (next[row] > begin)
            write_row(&(ordering){by_row + begin, keeps_order}, next[row] - begin, (void *)cluster,
                      *to, first + begin);
}
