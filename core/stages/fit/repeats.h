/* Two legs of a looper can hold the same hit, which the track must list only once. This marks the
 * later ones, with a hash set for each looper. */
#ifndef TPCD_CORE_STAGES_FIT_REPEATS_H
#define TPCD_CORE_STAGES_FIT_REPEATS_H

#include "core/stages/fit/parameters.h"
#include "core/track/lists.h"

typedef struct {
    tpcd_legs legs;
    tpcd_chains chains;
    uint32_t *first_slot; /* by track: the size of its set, then offsets */
    uint32_t *slot;       /* 1 + a hit, or 0 */
} tpcd_repeat_args;

/* The last leg's hits are only looked up, so they need no slots. */
TPCD_FN void tpcd_size_hit_sets(const tpcd_repeat_args *a, uint32_t item)
{
    uint32_t hits = 0;
    for (uint32_t leg = a->chains.first[item]; a->chains.link[leg].next != TPCD_NO_LIST;
         leg = a->chains.link[leg].next)
        hits += a->legs.lists.list[leg].count;
    a->first_slot[item] = hits * TPCD_SLOTS_PER_HIT;
}

/* The slot that holds the hit, or else the empty one that would. */
TPCD_INLINE uint32_t *tpcd_slot_for(uint32_t *set, uint32_t size, uint32_t hit)
{
    const uint32_t golden = 0x9e3779b1;
    uint32_t hash = hit * golden;
    hash = (hash ^ hash >> 15) * golden; /* a looper's hits are evenly spaced */
    uint32_t place = (uint32_t)((uint64_t)hash * size >> 32);
    while (set[place] && set[place] != hit + 1)
        place = place + 1 < size ? place + 1 : 0;
    return set + place;
}

TPCD_FN void tpcd_mark_repeats(const tpcd_repeat_args *a, uint32_t item)
{
    const uint32_t size = a->first_slot[item + 1] - a->first_slot[item];
    if (!size)
        return;
    uint32_t *set = a->slot + a->first_slot[item];
    for (uint32_t i = 0; i < size; i++) /* a GPU's memset would write each byte */
        set[i] = 0;
    for (uint32_t leg = a->chains.first[item]; leg != TPCD_NO_LIST;
         leg = a->chains.link[leg].next) {
        const tpcd_hit_list list = a->legs.lists.list[leg];
        const bool last = a->chains.link[leg].next == TPCD_NO_LIST;
        for (uint32_t i = list.begin; i < list.begin + list.count; i++) {
            uint32_t *slot = tpcd_slot_for(set, size, a->legs.lists.hit[i]);
            if (*slot)
                a->legs.fate[i] = TPCD_HIT_REPEATED;
            else if (!last)
                *slot = a->legs.lists.hit[i] + 1;
        }
    }
}

#endif
