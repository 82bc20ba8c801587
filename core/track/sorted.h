/* Finds the items of a group, such as a sector, between two times. Items are sorted by a key that
 * has the group above the time, and searched by bisection. */
#ifndef TPCD_CORE_TRACK_SORTED_H
#define TPCD_CORE_TRACK_SORTED_H

#include "core/base/count.h"
#include "core/model/config.h"

/* A key's time is in quarter bins, and counts from TPCD_MAX_BINS before the frame's start. */
enum { TPCD_KEY_STEPS_PER_BIN = 4, TPCD_KEY_TIME_BITS = 20 };

TPCD_INLINE uint64_t tpcd_time_key(uint32_t group, float time)
{
    const int32_t before = TPCD_KEY_STEPS_PER_BIN * TPCD_MAX_BINS;
    const float steps = tpcd_clamp(time * TPCD_KEY_STEPS_PER_BIN, (float)-before,
                                   (float)((1 << TPCD_KEY_TIME_BITS) - before - 1));
    const int32_t whole = (int32_t)steps - (steps < (float)(int32_t)steps);
    return (uint64_t)group << TPCD_KEY_TIME_BITS | (uint32_t)(whole + before);
}

TPCD_INLINE uint32_t tpcd_first_at_least(const uint64_t *keys, uint32_t count, uint64_t key)
{
    uint32_t low = 0;
    for (; count > 1; count -= count / 2)
        low += count / 2 & tpcd_ones_if(keys[low + count / 2 - 1] < key);
    return low + (count && keys[low] < key);
}

typedef struct {
    uint32_t begin, end;
} tpcd_range;

/* The group's items from one time to another. Both ends are sought at once, since each step of a
 * search waits for the one before. */
TPCD_INLINE tpcd_range tpcd_items_between(const uint64_t *keys, uint32_t count, uint32_t group,
                                          float from, float to)
{
    const uint64_t first = tpcd_time_key(group, from), last = tpcd_time_key(group, to);
    tpcd_range range = {0, 0};
    for (; count > 1; count -= count / 2) {
        range.begin += count / 2 & tpcd_ones_if(keys[range.begin + count / 2 - 1] < first);
        range.end += count / 2 & tpcd_ones_if(keys[range.end + count / 2 - 1] <= last);
    }
    if (count) {
        range.begin += keys[range.begin] < first;
        range.end += keys[range.end] <= last;
    }
    range.end = TPCD_MAX(range.end, range.begin);
    return range;
}

/* The range's first `limit` items, which bounds the work on it. A cut is counted. */
TPCD_INLINE tpcd_range tpcd_cap_range(tpcd_range range, uint32_t limit, uint32_t *counter)
{
    if (range.end - range.begin > limit) {
        range.end = range.begin + limit;
        tpcd_atomic_add(counter, 1);
    }
    return range;
}

/* Sorted keys with an index of where each group starts. */
typedef struct {
    uint64_t *key;
    uint32_t *first; /* by group, and one more */
    tpcd_count count;
} tpcd_grouped;

TPCD_FN void tpcd_index_groups(const tpcd_grouped *g, uint32_t group)
{
    g->first[group] =
        tpcd_first_at_least(g->key, tpcd_counted(g->count), (uint64_t)group << TPCD_KEY_TIME_BITS);
}

TPCD_INLINE tpcd_range tpcd_group_between(const tpcd_grouped *g, uint32_t group, float from,
                                          float to)
{
    const uint32_t first = g->first[group];
    tpcd_range range =
        tpcd_items_between(g->key + first, g->first[group + 1] - first, group, from, to);
    range.begin += first;
    range.end += first;
    return range;
}

#endif
