/* Picks the few candidates that are worth a full comparison, which bounds the work in a crowded
 * frame.
 *
 * A search first lists all that it finds. If they are too many it runs again, `ranked` by a rough
 * distance. The list then holds those below a limit, which is halved until they fit. So the result
 * does not depend on how many lanes offer candidates at a time. */
#ifndef TPCD_CORE_TRACK_SHORTLIST_H
#define TPCD_CORE_TRACK_SHORTLIST_H

#include "core/base/lanes.h"
#include "core/track/parameters.h"

enum { TPCD_SHORTLIST_CAPACITY = 64 };

typedef struct {
    bool ranked, overflowed;
    int count;
    float limit_cm2;
    uint32_t item[TPCD_SHORTLIST_CAPACITY]; /* in the order in which they were found */
    float distance_cm2[TPCD_SHORTLIST_CAPACITY];
} tpcd_shortlist;

TPCD_INLINE void tpcd_shortlist_start(tpcd_shortlist *s, bool ranked)
{
    s->ranked = ranked;
    s->overflowed = false;
    s->count = 0;
    s->limit_cm2 = 2 * tpcd_track_parameters.shortlist_farthest_cm2;
}

/* False once the search may stop, since it must run again. */
TPCD_INLINE bool tpcd_shortlist_is_open(const tpcd_shortlist *s)
{
    return s->ranked || !s->overflowed;
}

/* Halves the limit of a full list until there is a free place, or the newcomer is left out too. */
TPCD_FN void tpcd_shortlist_narrow(tpcd_shortlist *s, float newcomer_cm2)
{
    s->overflowed = true;
    while (s->ranked && s->count == TPCD_SHORTLIST_CAPACITY && newcomer_cm2 < s->limit_cm2 &&
           s->limit_cm2 > tpcd_track_parameters.shortlist_nearest_cm2) {
        s->limit_cm2 /= 2;
        s->count = 0;
        for (int i = 0; i < TPCD_SHORTLIST_CAPACITY; i++) {
            s->item[s->count] = s->item[i];
            s->distance_cm2[s->count] = s->distance_cm2[i];
            s->count += s->distance_cm2[i] < s->limit_cm2;
        }
    }
}

/* Offers the `wanted` ones of the items from `first` on. Their distances count only if ranked. */
TPCD_INLINE void tpcd_shortlist_offer(tpcd_shortlist *s, uint32_t first, vm wanted, vf distance_cm2)
{
    distance_cm2 = vf_clamp(distance_cm2, 0, tpcd_track_parameters.shortlist_farthest_cm2);
    wanted = wanted & vf_below(distance_cm2, s->limit_cm2);
    TPCD_EACH_LANE_OF (wanted, lane) {
        const float own_cm2 = TPCD_LANE(distance_cm2, lane);
        if (s->count == TPCD_SHORTLIST_CAPACITY)
            tpcd_shortlist_narrow(s, own_cm2);
        if (s->count < TPCD_SHORTLIST_CAPACITY && own_cm2 < s->limit_cm2) {
            s->item[s->count] = first + (uint32_t)lane;
            s->distance_cm2[s->count++] = own_cm2;
        }
    }
}

#endif
