/* Turns linked legs into tracks: finds which way each chain was flown, numbers its legs, and gives
 * it one time. A leg without links is a chain of one. */
#ifndef TPCD_CORE_STAGES_LOOPERS_CHAINS_H
#define TPCD_CORE_STAGES_LOOPERS_CHAINS_H

#include "core/stages/loopers/rays.h"
#include "core/track/bids.h"
#include "core/track/hits.h"
#include "core/track/time0.h"

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    const uint32_t *partner; /* by end, or NULL where loopers are not joined */
    uint32_t *is_first;      /* by list, zeroed: whether a track starts with it */
    tpcd_chains chains;
    uint64_t *key; /* by track */
    uint32_t *own; /* counts this frame's tracks; NULL if no cluster can be borrowed */
    bool keeps_short;
    uint32_t *counters;
} tpcd_chain_args;

TPCD_INLINE uint32_t tpcd_partner_of(const tpcd_chain_args *a, uint32_t end)
{
    return a->partner ? a->partner[end] : TPCD_NO_END;
}

/* A soft track turns back before it has crossed many rows. */
TPCD_FN int tpcd_fewest_clusters(const tpcd_detector *d, float qpt)
{
    const float softness = fabsf(qpt) * d->softness_per_qpt, soft = 5, softer = 10;
    const int share = softness > softer ? 3 : (softness > soft ? 2 : 1);
    return (d->min_clusters + share - 1) / share;
}

/* How much speaks for a chain's having started at this free end rather than the other, as a sum of
 * logarithms of odds: particles lose momentum, most fly away from the electrode, and outward. */
TPCD_FN float tpcd_start_evidence(const tpcd_chain_args *a, uint32_t end, uint32_t other_end)
{
    const float outward = 3, away_per_tgl = 30, away = 3, loss = 4;
    const tpcd_state *s = &a->legs.fit[end / TPCD_ENDS].state[end % TPCD_ENDS];
    const tpcd_state *other = &a->legs.fit[other_end / TPCD_ENDS].state[other_end % TPCD_ENDS];
    const float side = tpcd_side_of(a->hits.detector, s->sector);
    const bool inner = end % TPCD_ENDS == TPCD_INNER;
    const float softer = (fabsf(other->qpt) - fabsf(s->qpt)) / sqrtf(s->cqq + other->cqq);
    return (inner ? outward : 0) + tpcd_clamp(softer, -loss, loss) +
           tpcd_clamp((inner ? side : -side) * s->tgl * away_per_tgl, -away, away) / 2;
}

/* The first crossing of the electrode, in or between legs, fixes the time of the first leg. */
TPCD_FN void tpcd_fix_chain_time(const tpcd_chain_args *a, tpcd_hit_list *first, uint32_t left,
                                 uint32_t entered)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_hit_list next = a->legs.lists.list[entered / TPCD_ENDS];
    if (first->source != TPCD_TIME0_ASSUMED || first->sides == next.sides)
        return;
    first->source = TPCD_TIME0_ELECTRODE;
    first->time = next.time;
    if (next.source != TPCD_TIME0_ASSUMED)
        return;
    const tpcd_ray from = tpcd_ray_of(d, &a->legs, left), to = tpcd_ray_of(d, &a->legs, entered);
    const vf lag = tpcd_whole_steps(
        vf_all(tpcd_bridge_crossing(d, &from, tpcd_bridge_between(d, &from, &to))));
    first->time = from.time + TPCD_LANE(lag, 0);
}

/* Links the legs from `start` on. Returns their number. */
TPCD_FN uint32_t tpcd_lay_out_chain(const tpcd_chain_args *a, uint32_t start)
{
    const tpcd_detector *d = a->hits.detector;
    uint32_t legs = 0, number = 0;
    for (uint32_t entered = start; entered != TPCD_NO_END; legs++) {
        const uint32_t left = entered ^ 1, next = tpcd_partner_of(a, left);
        tpcd_leg_link link = {TPCD_NO_LIST, 0, (uint8_t)TPCD_MIN(number, UINT8_MAX - 1U),
                              entered % TPCD_ENDS == TPCD_OUTER};
        if (next != TPCD_NO_END) {
            const tpcd_ray from = tpcd_ray_of(d, &a->legs, left),
                           to = tpcd_ray_of(d, &a->legs, next);
            link.next = next / TPCD_ENDS;
            link.turns = tpcd_bridge_between(d, &from, &to).turn / (2 * TPCD_PI);
            /* Pieces of one leg, which the merger missed, keep its number. */
            number += next % TPCD_ENDS == left % TPCD_ENDS || link.turns > 0.5F;
            tpcd_fix_chain_time(a, &a->legs.lists.list[start / TPCD_ENDS], left, next);
        }
        a->chains.link[entered / TPCD_ENDS] = link;
        entered = next;
    }
    return legs;
}

/* Each chain is handled from the lower-numbered of its two free ends. */
TPCD_FN void tpcd_make_chains(const tpcd_chain_args *a, uint32_t item)
{
    if (tpcd_partner_of(a, item) != TPCD_NO_END || !tpcd_is_fitted(&a->legs, item / TPCD_ENDS))
        return;
    uint32_t far = item ^ 1;
    int32_t hits = a->legs.fit[item / TPCD_ENDS].hits;
    while (tpcd_partner_of(a, far) != TPCD_NO_END) {
        far = tpcd_partner_of(a, far) ^ 1;
        hits += a->legs.fit[far / TPCD_ENDS].hits;
    }
    if (far < item)
        return;
    const bool reversed =
        far != (item ^ 1) && tpcd_start_evidence(a, far, item) > tpcd_start_evidence(a, item, far);
    const uint32_t start = reversed ? far : item;
    if (!a->keeps_short &&
        hits < tpcd_fewest_clusters(a->hits.detector,
                                    a->legs.fit[start / TPCD_ENDS].state[TPCD_INNER].qpt))
        return;
    a->is_first[start / TPCD_ENDS] = 1;
    const uint32_t legs = tpcd_lay_out_chain(a, start);
    if (legs > 1)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_merges_of_legs], legs - 1);
}

/* Judged by the legs' ends, which is as good as all hits, and the same in both frames. */
TPCD_FN bool tpcd_latest_is_borrowed(const tpcd_chain_args *a, uint32_t first)
{
    const tpcd_clusters *c = &a->hits.clusters;
    uint32_t latest = a->legs.lists.hit[a->legs.lists.list[first].begin];
    for (uint32_t leg = first; leg != TPCD_NO_LIST; leg = a->chains.link[leg].next) {
        const tpcd_hit_list list = a->legs.lists.list[leg];
        for (uint32_t end = 0; end < TPCD_ENDS; end++) {
            const uint32_t hit = a->legs.lists.hit[list.begin + end * (list.count - 1)];
            latest = c->time[hit] > c->time[latest] ? hit : latest;
        }
    }
    return c->flags[latest] & TPCD_CLUSTER_BORROWED;
}

/* Tracks are published by falling pT. */
TPCD_FN void tpcd_key_tracks(const tpcd_chain_args *a, uint32_t item)
{
    const uint32_t first = a->chains.first[item];
    const bool foreign = a->own && tpcd_latest_is_borrowed(a, first);
    a->key[item] =
        (uint32_t)foreign << 31 | tpcd_float_bits(fabsf(a->legs.fit[first].state[TPCD_INNER].qpt));
    if (a->own && !foreign)
        tpcd_atomic_add(a->own, 1);
}

enum { TPCD_TRACK_KEY_BITS = 32 };

#endif
