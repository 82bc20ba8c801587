/* A track's claim on a cluster, as one number of which the greatest wins. Tracks are ordered by
 * falling pT, so of equal claims the first track's wins. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_CLAIM_H
#define TPCD_CORE_STAGES_ATTACHMENT_CLAIM_H

#include "core/track/hits.h"

#define TPCD_TUBE_CM 1.0F
#define TPCD_TUBE_PER_CM_OF_GAP 0.01F
#define TPCD_TUBE_MAX_CM 2.5F

/* The two highest bits; the others are the track's number, inverted. 0 is no claim. */
enum { TPCD_CLAIM_NEARBY, TPCD_CLAIM_REJECTED, TPCD_CLAIM_LATER_LEG, TPCD_CLAIM_FIRST_LEG };
enum { TPCD_CLAIM_SHIFT = 30, TPCD_CLAIM_TRACKS = (1 << TPCD_CLAIM_SHIFT) - 1 };

enum { TPCD_MAX_IN_TUBE = 64 }; /* hits looked at on one row, which bounds the time */

/* Codes wrap round after TPCD_MAX_PADS, so a window also covers the pads that far away. */
TPCD_INLINE bool tpcd_is_alias(const tpcd_hits *h, uint32_t hit, float pad)
{
    return h->has_long_rows && fabsf(h->clusters.pad[hit] - pad) > TPCD_ALIAS_PADS;
}

TPCD_INLINE uint32_t tpcd_claim(uint32_t kind, uint32_t track)
{
    return kind << TPCD_CLAIM_SHIFT | (TPCD_CLAIM_TRACKS - track);
}

TPCD_INLINE uint32_t tpcd_claimant(uint32_t claim)
{
    return TPCD_CLAIM_TRACKS - (claim & TPCD_CLAIM_TRACKS);
}

#endif
