/* Pairs the ends of segments or legs by mutual choice, which does not depend on the order of
 * threads. Every end records its best offer, a *bid*, by an atomic maximum, and two ends that chose
 * each other are linked. An end is numbered list * TPCD_ENDS + end. */
#ifndef TPCD_CORE_TRACK_BIDS_H
#define TPCD_CORE_TRACK_BIDS_H

#include "core/track/lists.h"

/* Offers ends `a` and `b` to each other. The cost must not be negative, so that its bits sort as it
 * does. The least cost wins, and among equal costs the partner with the higher number. */
TPCD_INLINE void tpcd_bid(uint64_t *best, uint32_t a, uint32_t b, float cost)
{
    const uint64_t merit = (uint64_t)~tpcd_float_bits(cost) << 32;
    tpcd_atomic_max64(&best[a], merit | b);
    tpcd_atomic_max64(&best[b], merit | a);
}

TPCD_INLINE uint32_t tpcd_mutual_choice(const uint64_t *best, uint32_t end)
{
    const uint32_t other = (uint32_t)best[end];
    return best[end] && (uint32_t)best[other] == end ? other : TPCD_NO_END;
}

#endif
