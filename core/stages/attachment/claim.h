/* Several tracks may want one cluster. Each states its *claim* as one number, and an atomic maximum
 * keeps the strongest, whatever the order of the threads. The kind of claim decides first, then the
 * lower track number, which is the higher pT. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_CLAIM_H
#define TPCD_CORE_STAGES_ATTACHMENT_CLAIM_H

#include "core/stages/attachment/parameters.h"
#include "core/track/hits.h"

/* The kinds, from the weakest. They fill a claim's two highest bits, and the track's number,
 * inverted, fills the others. 0 is no claim. */
enum {
    TPCD_CLAIM_NEARBY,    /* the cluster lies in the track's tube */
    TPCD_CLAIM_REJECTED,  /* it is on the track's list, but was not fitted */
    TPCD_CLAIM_LATER_LEG, /* it was fitted, on a looper's later leg */
    TPCD_CLAIM_FIRST_LEG, /* it was fitted, on the first leg */
};
enum { TPCD_CLAIM_SHIFT = 30, TPCD_CLAIM_TRACK_MASK = (1 << TPCD_CLAIM_SHIFT) - 1 };

/* A packed hit's pad wraps round after TPCD_WRAP_PADS, so on a longer row a search window also
 * matches hits that far away. This tells them from the real matches. */
TPCD_INLINE bool tpcd_is_alias(const tpcd_hits *h, uint32_t hit, float pad)
{
    return h->has_long_rows && fabsf(h->clusters.pad[hit] - pad) > TPCD_ALIAS_PADS;
}

TPCD_INLINE uint32_t tpcd_claim(uint32_t kind, uint32_t track)
{
    return kind << TPCD_CLAIM_SHIFT | (TPCD_CLAIM_TRACK_MASK - track);
}

TPCD_INLINE uint32_t tpcd_track_of_claim(uint32_t claim)
{
    return TPCD_CLAIM_TRACK_MASK - (claim & TPCD_CLAIM_TRACK_MASK);
}

#endif
