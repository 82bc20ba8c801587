/* Turns linked legs into tracks. A *chain* is the legs of one track; a leg without links is a chain
 * of one. Links have no direction, so this decides from which end a chain was flown, numbers its
 * legs in that order, and takes its time from a crossing of the electrode if it has one. */
#ifndef TPCD_CORE_STAGES_LOOPERS_CHAINS_H
#define TPCD_CORE_STAGES_LOOPERS_CHAINS_H

#include "core/stages/loopers/connection.h"
#include "core/stages/loopers/cosmics.h"
#include "core/track/bids.h"
#include "core/track/hits.h"
#include "core/track/time0.h"

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    const uint32_t *partner;     /* by end, or NULL where no legs are joined */
    const uint64_t *cosmic_bids; /* by end, or NULL */
    uint32_t *is_first;          /* by list, zeroed: whether a track starts with it */
    tpcd_chains chains;
    uint64_t *key;    /* by track */
    uint32_t *own;    /* counts this frame's tracks; NULL if no cluster can be borrowed */
    bool keeps_short; /* whether to keep tracks that have too few clusters */
    uint32_t *counters;
} tpcd_chain_args;

TPCD_INLINE uint32_t tpcd_partner_of(const tpcd_chain_args *a, uint32_t end)
{
    return a->partner ? a->partner[end] : TPCD_NO_END;
}

/* Whether the link at this end joins a muon's halves. */
TPCD_FN bool tpcd_is_cosmic_link(const tpcd_chain_args *a, uint32_t end)
{
    return a->cosmic_bids && tpcd_mutual_choice(a->cosmic_bids, end) != TPCD_NO_END;
}

TPCD_INLINE float tpcd_height_of(const tpcd_chain_args *a, uint32_t end)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_state *s = &a->legs.fit[end / TPCD_ENDS].state[end % TPCD_ENDS];
    return s->x * d->alpha_sin[s->sector] + s->y * d->alpha_cos[s->sector];
}

/* The fewest clusters for a track. One of low pT needs fewer, as it turns back after few rows. */
TPCD_FN int tpcd_min_clusters_at(const tpcd_detector *d, float qpt)
{
    const float softness = fabsf(qpt) * d->softness_per_qpt;
    const int divisor = softness > tpcd_looper_parameters.third_clusters_above_qpt  ? 3
                        : softness > tpcd_looper_parameters.half_clusters_above_qpt ? 2
                                                                                    : 1;
    return (d->min_clusters + divisor - 1) / divisor;
}

/* The log odds that the particle started at `end` of its chain rather than at `other_end`. The
 * three terms say that most particles start outward, that all lose momentum, and that most fly away
 * from the electrode. */
TPCD_FN float tpcd_start_log_odds(const tpcd_chain_args *a, uint32_t end, uint32_t other_end)
{
    const float max_loss = tpcd_looper_parameters.direction_max_loss_sigmas;
    const float max_away = tpcd_looper_parameters.direction_max_away;
    const tpcd_state *s = &a->legs.fit[end / TPCD_ENDS].state[end % TPCD_ENDS];
    const tpcd_state *other = &a->legs.fit[other_end / TPCD_ENDS].state[other_end % TPCD_ENDS];
    const float side = tpcd_side_of(a->hits.detector, s->sector);
    const bool inner = end % TPCD_ENDS == TPCD_INNER;
    const float loss_sigmas = (fabsf(other->qpt) - fabsf(s->qpt)) / sqrtf(s->cqq + other->cqq);
    const float away =
        (inner ? side : -side) * s->tgl * tpcd_looper_parameters.direction_away_per_tgl;
    return (inner ? tpcd_looper_parameters.direction_outward : 0) +
           tpcd_clamp(loss_sigmas, -max_loss, max_loss) + tpcd_clamp(away, -max_away, max_away);
}

/* Whether a chain was flown from its end `far` to its end `near`. A cosmic muon comes from above.
 */
TPCD_FN bool tpcd_starts_at_far_end(const tpcd_chain_args *a, uint32_t near, uint32_t far)
{
    if (tpcd_is_cosmic_link(a, near ^ 1))
        return tpcd_height_of(a, far) > tpcd_height_of(a, near);
    return far != (near ^ 1) &&
           tpcd_start_log_odds(a, far, near) > tpcd_start_log_odds(a, near, far);
}

TPCD_FN tpcd_connecting_helix tpcd_connect_to_end(const tpcd_chain_args *a,
                                                  const tpcd_end_helix *from, uint32_t end)
{
    const tpcd_end_helix to = tpcd_end_helix_of(a->hits.detector, &a->legs, end);
    const tpcd_end_helices in_lanes = tpcd_gather_end_helices(&to, vi_all(0));
    return tpcd_connect_ends(a->hits.detector, from, &in_lanes);
}

/* The particle leaves a leg by the end `left` and enters the next by `entered`. Its first crossing
 * of the electrode, within a leg or between two, gives the first leg its time. */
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
    if (tpcd_is_cosmic_link(a, left)) {
        const tpcd_perigee above = tpcd_perigee_of(d, &a->legs.fit[left / TPCD_ENDS]),
                           below = tpcd_perigee_of(d, &a->legs.fit[entered / TPCD_ENDS]);
        const vf lag = tpcd_whole_steps(vf_all(tpcd_lag_between_halves(&above, &below)));
        first->time = above.time + vf_first(lag);
        return;
    }
    const tpcd_end_helix from = tpcd_end_helix_of(d, &a->legs, left);
    const vf lag = tpcd_electrode_lag_of(d, &from, tpcd_connect_to_end(a, &from, entered));
    first->time = from.time + vf_first(tpcd_whole_steps(lag));
}

/* Writes each leg's place in the chain that begins at the end `start`. Returns the number of legs.
 * `end ^ 1` is the other end of the same leg. */
TPCD_FN uint32_t tpcd_lay_out_chain(const tpcd_chain_args *a, uint32_t start)
{
    const tpcd_detector *d = a->hits.detector;
    uint32_t legs = 0, number = 0;
    for (uint32_t entered = start; entered != TPCD_NO_END; legs++) {
        const uint32_t left = entered ^ 1, next = tpcd_partner_of(a, left);
        tpcd_leg_link link = {TPCD_NO_LIST, 0, (uint8_t)TPCD_MIN(number, UINT8_MAX - 1U),
                              entered % TPCD_ENDS == TPCD_OUTER};
        if (next != TPCD_NO_END) {
            const tpcd_end_helix from = tpcd_end_helix_of(d, &a->legs, left);
            link.next = next / TPCD_ENDS;
            if (!tpcd_is_cosmic_link(a, left))
                link.turns = vf_first(tpcd_connect_to_end(a, &from, next).turn) / (2 * TPCD_PI);
            /* An outer end that meets an inner one within half a turn continues the same leg: the
             * merger missed that piece, and it keeps the leg's number. */
            number += next % TPCD_ENDS == left % TPCD_ENDS || link.turns > 0.5F;
            tpcd_fix_chain_time(a, &a->legs.lists.list[start / TPCD_ENDS], left, next);
        }
        a->chains.link[entered / TPCD_ENDS] = link;
        entered = next;
    }
    return legs;
}

/* An item is a leg's end. Each chain is handled from the lower-numbered of its two free ends. */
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
    const uint32_t start = tpcd_starts_at_far_end(a, item, far) ? far : item;
    if (!a->keeps_short && !tpcd_has_kink(&a->legs, item) && !tpcd_has_kink(&a->legs, far) &&
        hits < tpcd_min_clusters_at(a->hits.detector,
                                    a->legs.fit[start / TPCD_ENDS].state[TPCD_INNER].qpt))
        return;
    a->is_first[start / TPCD_ENDS] = 1;
    const uint32_t legs = tpcd_lay_out_chain(a, start);
    if (legs > 1)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_merges_of_legs], legs - 1);
}

/* With stitching, a track is published by the frame that holds its latest cluster. Only the legs'
 * end clusters are looked at, which gives the same answer in both frames. */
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

/* Tracks are sorted by falling pT, and those that a neighbouring frame publishes come last. */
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
