/* The first step of the attachment. Each leg claims the clusters on its own list, and those in the
 * tube over the rows that it missed and on the way to the next leg. settle.h has the second. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_LEGS_H
#define TPCD_CORE_STAGES_ATTACHMENT_LEGS_H

#include "core/stages/attachment/tube.h"
#include "core/track/lists.h"

typedef struct {
    tpcd_hits hits; /* `owner` starts as 0, and gets the claims */
    tpcd_legs legs;
    tpcd_chains chains;
    uint32_t *track; /* by list: 1 + its track, or 0 if it is on none */
} tpcd_claim_args;

TPCD_FN void tpcd_map_legs_to_tracks(const tpcd_claim_args *a, uint32_t item)
{
    for (uint32_t leg = a->chains.first[item]; leg != TPCD_NO_LIST; leg = a->chains.link[leg].next)
        a->track[leg] = item + 1;
}

/* The fitted hit nearest to one end of a leg. */
TPCD_FN tpcd_tube_point tpcd_end_point(const tpcd_claim_args *a, uint32_t leg, bool outer)
{
    const tpcd_hit_list list = a->legs.lists.list[leg];
    uint32_t i = 0;
    while (i + 1 < list.count &&
           a->legs.fate[list.begin + (outer ? list.count - 1 - i : i)] != TPCD_HIT_FITTED)
        i++;
    const uint32_t hit = a->legs.lists.hit[list.begin + (outer ? list.count - 1 - i : i)];
    return tpcd_tube_point_of(&a->hits, hit);
}

/* Follows the arc to the next leg, if that is less than a turn and stays on one side. */
TPCD_FN void tpcd_claim_on_turn(const tpcd_claim_args *a, uint32_t leg, tpcd_team team,
                                tpcd_tube_searches *searches)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_leg_link link = a->chains.link[leg];
    if (link.next == TPCD_NO_LIST || link.turns >= 1)
        return;
    const float qpt = a->legs.fit[leg].state[link.inward ? TPCD_INNER : TPCD_OUTER].qpt;
    const tpcd_tube_point from = tpcd_end_point(a, leg, !link.inward);
    const tpcd_tube_point to = tpcd_end_point(a, link.next, a->chains.link[link.next].inward);
    if (tpcd_side_of(d, from.sector) == tpcd_side_of(d, to.sector))
        tpcd_claim_on_arc(searches, from, to, (link.inward ? -qpt : qpt) * d->curvature_per_qpt,
                          link.turns > 0.5F, team);
}

/* A gap is one or more rows without a hit between two of a leg's hits. Of the batch of entries from
 * `first` on, these are the ones just beyond a gap. */
TPCD_INLINE vm tpcd_beyond_gaps(const tpcd_hits *h, const uint32_t *hit, uint32_t first,
                                uint32_t count)
{
    vm live;
    const vi entry = vi_items(first, count, &live);
    const bool whole = first + TPCD_LANES <= count;
    const vi row = tpcd_places_of(h, whole ? vi_load(hit + first) : vi_gather(hit, entry));
    const vi before =
        tpcd_places_of(h, whole ? vi_load(hit + first - 1) : vi_gather(hit - 1, entry));
    return live & vi_lt((before & 0xff) + 1, row & 0xff);
}

/* Lists the entries beyond gaps, starts to fetch the hits at their ends, and returns their number.
 * The batches fill a word of bits first, which spares a CPU most branches. */
TPCD_INLINE int tpcd_list_gaps(const tpcd_hits *h, const uint32_t *hit, uint32_t count,
                               tpcd_team team, uint16_t *gap)
{
    const uint32_t apart = team.members * TPCD_LANES;
    int gaps = 0;
    for (uint32_t first = 1 + team.member * TPCD_LANES; first < count;) {
        const uint32_t start = first;
        uint64_t bits = 0;
        for (int shift = 0; shift < 64 && first < count; shift += TPCD_LANES, first += apart)
            bits |= (uint64_t)vm_bits(tpcd_beyond_gaps(h, hit, first, count)) << shift;
        for (; bits; bits &= bits - 1) {
            const uint32_t bit = (uint32_t)tpcd_trailing_zeros64(bits);
            const uint32_t beyond = start + bit / TPCD_LANES * apart + bit % TPCD_LANES;
            gap[gaps++] = (uint16_t)beyond;
            for (uint32_t i = beyond - 1; i <= beyond; i++) {
                TPCD_PREFETCH(h->clusters.pad, hit[i]);
                TPCD_PREFETCH(h->clusters.time, hit[i]);
            }
        }
    }
    return gaps;
}

TPCD_INLINE void tpcd_claim_own_hits(const tpcd_claim_args *a, uint32_t leg, uint32_t track,
                                     tpcd_team team)
{
    const tpcd_hit_list list = a->legs.lists.list[leg];
    const uint32_t *hit = a->legs.lists.hit + list.begin;
    const uint8_t *fate = a->legs.fate + list.begin;
    const uint32_t rejected = tpcd_claim(TPCD_CLAIM_REJECTED, track);
    const uint32_t fitted =
        tpcd_claim(a->chains.link[leg].number ? TPCD_CLAIM_LATER_LEG : TPCD_CLAIM_FIRST_LEG, track);
    uint32_t *owner = a->hits.owner;
    for (uint32_t i = team.member; i < list.count; i += team.members) {
        TPCD_PREFETCH(owner, hit[TPCD_MIN(i + TPCD_FETCHES_AHEAD, list.count - 1)]);
        tpcd_atomic_max(&owner[hit[i]], fate[i] == TPCD_HIT_FITTED ? fitted : rejected);
    }
}

/* The steps are so ordered that each works while the next one's memory is fetched. */
TPCD_FN void tpcd_claim_clusters(const tpcd_claim_args *a, uint32_t leg, tpcd_team team)
{
    const tpcd_hits *h = &a->hits;
    const uint32_t track = a->track[leg] - 1;
    if (!a->track[leg])
        return;
    const tpcd_hit_list list = a->legs.lists.list[leg];
    const uint32_t *hit = a->legs.lists.hit + list.begin;
    if (leg + 1 < tpcd_counted(a->legs.lists.count))
        tpcd_prefetch_list(&a->legs, a->legs.lists.list[leg + 1]);
    for (uint32_t i = 0; i < TPCD_MIN(list.count, (uint32_t)TPCD_FETCHES_AHEAD); i++)
        TPCD_PREFETCH(h->owner, hit[i]);
    tpcd_tube_searches searches;
    searches.hits = h;
    searches.claim = tpcd_claim(TPCD_CLAIM_NEARBY, track);
    searches.count = 0;
    if (h->detector->config.attach) {
        uint16_t gap[TPCD_MAX_ROWS];
        const int gaps = tpcd_list_gaps(h, hit, list.count, team, gap);
        const float qpt = a->legs.fit[leg].state[TPCD_INNER].qpt;
        tpcd_claim_on_turn(a, leg, team, &searches);
        for (int i = 0; i < gaps; i++)
            tpcd_claim_in_gap(&searches, tpcd_tube_point_of(h, hit[gap[i] - 1]),
                              tpcd_tube_point_of(h, hit[gap[i]]),
                              qpt * h->detector->curvature_per_qpt);
    }
    tpcd_claim_own_hits(a, leg, track, team);
    tpcd_run_tube_searches(&searches);
}

#endif
