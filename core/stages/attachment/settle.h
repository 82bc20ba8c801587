/* The second step of the attachment. A cluster is *free* if it is on no track's list. Each free one
 * also gets the claims of the fitted clusters beside it on its row, which is cheaper than a search
 * around every fitted one. The winning claims then give `attached` and `best_track`. */
#ifndef TPCD_CORE_STAGES_ATTACHMENT_SETTLE_H
#define TPCD_CORE_STAGES_ATTACHMENT_SETTLE_H

#include "core/runtime/kernel_list.h"
#include "core/stages/attachment/claim.h"
#include "core/track/nearest.h"
#include "core/track/sorted.h"

typedef struct {
    tpcd_hits hits;
    tpcd_tracks tracks;
    uint32_t *place; /* by item: counts of attached clusters, then offsets */
    uint64_t *key;   /* by attached cluster: its track */
    tpcd_count attached;
} tpcd_settle_args;

/* The number of clusters in the item whose first is `begin`. */
TPCD_INLINE uint32_t tpcd_clusters_from(const tpcd_hits *h, uint32_t begin)
{
    const uint32_t count = tpcd_counted(h->count);
    return begin < count ? TPCD_MIN(count - begin, (uint32_t)TPCD_CLUSTERS_PER_ITEM) : 0;
}

/* Whether there is a claim, and of the kind TPCD_CLAIM_NEARBY. */
TPCD_INLINE bool tpcd_is_attachment(uint32_t claim)
{
    return claim - 1 < TPCD_CLAIM_TRACK_MASK;
}

/* If `other` is fitted, its track's claim on the free `hit` beside it; else 0. Their packed hits
 * are close, but those wrap round and hold no row, so the clusters themselves are compared too. */
TPCD_INLINE uint32_t tpcd_claim_from_neighbour(const tpcd_hits *h, uint32_t hit, uint32_t other)
{
    const tpcd_clusters *c = &h->clusters;
    const float wrap_bins = (UINT16_MAX + 1) / h->steps_per_bin;
    const uint32_t claim = tpcd_atomic_read(&h->owner[other]);
    const bool near = (c->row[other] == c->row[hit]) & (c->sector[other] == c->sector[hit]) &
                      (fabsf(c->time[other] - c->time[hit]) < 0.5F * wrap_bins) &
                      !tpcd_is_alias(h, other, c->pad[hit]);
    return (near & (claim >> TPCD_CLAIM_SHIFT >= TPCD_CLAIM_LATER_LEG))
               ? claim & TPCD_CLAIM_TRACK_MASK
               : 0;
}

/* The hits beside one, which lie just before and after it, as hits are in order of time. */
TPCD_INLINE uint32_t tpcd_first_neighbour(uint32_t hit)
{
    return hit - TPCD_MIN(hit, (uint32_t)TPCD_WITHIN_HITS);
}

/* A bit for each of those, from the first on, whose packed hit lies within the tube. */
TPCD_INLINE uint32_t tpcd_near_neighbours(const tpcd_hits *h, uint32_t hit, uint32_t scale)
{
    const uint32_t begin = tpcd_first_neighbour(hit), after = hit + 1;
    const tpcd_search_window window = {h->packed[hit], scale};
    return tpcd_within(h->packed + begin, hit - begin, window) |
           tpcd_within(h->packed + after, tpcd_counted(h->count) - after, window)
               << (after - begin);
}

/* Raises a free hit's claim to the best of its fitted `neighbours`, and returns whether that is its
 * first. Other threads change only the claims on free hits, which are ignored here, so the result
 * does not depend on their order. */
TPCD_INLINE bool tpcd_adopt_neighbours_claim(const tpcd_hits *h, uint32_t hit, uint32_t neighbours)
{
    const uint32_t own = h->owner[hit];
    uint32_t best = own;
    do {
        const uint32_t claim = tpcd_claim_from_neighbour(
            h, hit, tpcd_first_neighbour(hit) + (uint32_t)tpcd_trailing_zeros(neighbours));
        best = TPCD_MAX(best, claim);
    } while (neighbours &= neighbours - 1);
    tpcd_atomic_write(&h->owner[hit], best);
    return !own & (best != 0);
}

/* Completes the claims on the free hits, which count from `begin`. Returns how many have one. */
TPCD_INLINE uint32_t tpcd_claim_beside_tracks(const tpcd_hits *h, uint32_t begin,
                                              const uint8_t *free_hit, uint32_t free_hits,
                                              uint32_t time_scale)
{
    enum { NO_ROW = -1, HIT_SHIFT = 24 };
    uint32_t with_neighbours[TPCD_CLUSTERS_PER_ITEM], listed = 0, count = 0, scale = 0;
    int row = NO_ROW;
    for (uint32_t i = 0; i < free_hits; i++) {
        const uint32_t hit = begin + free_hit[i];
        if (h->clusters.row[hit] != row) {
            row = h->clusters.row[hit];
            const float pads = tpcd_attachment_parameters.tube_cm / h->detector->pad_width[row];
            scale = tpcd_scale_for(pads * TPCD_STEPS_PER_PAD) << 16 | time_scale;
        }
        const uint32_t neighbours = tpcd_near_neighbours(h, hit, scale);
        count += h->owner[hit] != 0;
        if (TPCD_LANES == 1) {
            count += neighbours && tpcd_adopt_neighbours_claim(h, hit, neighbours);
        } else { /* no branch here would be predicted */
            with_neighbours[listed] = (uint32_t)free_hit[i] << HIT_SHIFT | neighbours;
            listed += neighbours != 0;
        }
    }
    for (uint32_t i = 0; i < listed; i++)
        count += tpcd_adopt_neighbours_claim(h, begin + (with_neighbours[i] >> HIT_SHIFT),
                                             with_neighbours[i] & ((1U << HIT_SHIFT) - 1));
    return count;
}

/* Whether the tube's time reaches further along the row than tpcd_near_neighbours looks. */
TPCD_INLINE bool tpcd_has_unseen_neighbours(const tpcd_hits *h, uint32_t hit, int32_t tube_steps)
{
    const tpcd_clusters *c = &h->clusters;
    const uint32_t beyond[] = {hit - TPCD_WITHIN_HITS - 1, hit + TPCD_WITHIN_HITS + 1};
    for (int i = 0; i < 2; i++) {
        const uint32_t other = beyond[i];
        if (other >= tpcd_counted(h->count))
            continue;
        const int32_t steps = tpcd_time_steps(h->packed[other], h->packed[hit]);
        if ((uint32_t)(steps + tube_steps) < 2 * (uint32_t)tube_steps &&
            c->row[other] == c->row[hit] && c->sector[other] == c->sector[hit] &&
            fabsf(c->time[other] - c->time[hit]) * h->detector->cm_per_bin <
                tpcd_attachment_parameters.tube_cm)
            return true;
    }
    return false;
}

/* A quick test of a whole item, by the packed hits alone. If it is false, none of the item's hits
 * has unseen neighbours. */
TPCD_INLINE bool tpcd_may_have_unseen_neighbours(const tpcd_hits *h, uint32_t begin, uint32_t size,
                                                 int32_t tube_steps)
{
    const uint32_t apart = TPCD_WITHIN_HITS + 1;
    const uint32_t end = TPCD_MIN(begin + size + apart, tpcd_counted(h->count));
    uint32_t close = 0;
    for (size_t i = TPCD_MAX(begin, apart); i < end; i++)
        close |= (uint32_t)(tpcd_time_steps(h->packed[i], h->packed[i - apart]) + tube_steps) <=
                 2 * (uint32_t)tube_steps;
    return close;
}

/* Completes the claims on an item's free clusters, and counts those that have one. */
TPCD_FN void tpcd_count_attached(const tpcd_settle_args *a, uint32_t item, tpcd_team team)
{
    const tpcd_hits *h = &a->hits;
    const uint32_t begin = item * TPCD_CLUSTERS_PER_ITEM;
    const uint32_t size = tpcd_clusters_from(h, begin);
    uint8_t free_hit[TPCD_CLUSTERS_PER_ITEM] = {0};
    const float tube_steps =
        tpcd_attachment_parameters.tube_cm / h->detector->cm_per_bin * h->steps_per_bin;
    uint32_t free_hits = 0, capped = 0;
    for (uint32_t i = team.member; i < size && h->detector->config.attach; i += team.members) {
        free_hit[free_hits] = (uint8_t)i;
        free_hits += h->owner[begin + i] <= TPCD_CLAIM_TRACK_MASK;
    }
    const uint32_t count =
        tpcd_claim_beside_tracks(h, begin, free_hit, free_hits, tpcd_scale_for(tube_steps));
    if (free_hits && (team.members > 1 ||
                      tpcd_may_have_unseen_neighbours(h, begin, size, tpcd_step_of(tube_steps))))
        for (uint32_t i = 0; i < free_hits; i++)
            capped += tpcd_has_unseen_neighbours(h, begin + free_hit[i], tpcd_step_of(tube_steps));
    if (capped)
        tpcd_atomic_add(&h->counters[TPCD_COUNT_capped_tube_neighbours], capped);
    if (count)
        tpcd_atomic_add(&a->place[item], count);
}

/* Lists an item's attached clusters with their tracks, and turns its claims into track numbers. */
TPCD_FN void tpcd_settle_claims(const tpcd_settle_args *a, uint32_t item)
{
    const uint32_t begin = item * TPCD_CLUSTERS_PER_ITEM;
    const uint32_t size = tpcd_clusters_from(&a->hits, begin);
    uint32_t *best = a->hits.owner + begin;
    for (uint32_t i = 0, place = a->place[item], end = a->place[item + 1]; place < end; i++) {
        a->key[place] = tpcd_track_of_claim(best[i]);
        a->tracks.attached[place] = begin + i;
        place += tpcd_is_attachment(best[i]);
    }
    for (size_t i = 0; i < size; i++)
        best[i] = best[i] ? tpcd_track_of_claim(best[i]) : TPCD_NO_TRACK;
}

/* An item is a track, or one past the last. The list has been sorted by track. */
TPCD_FN void tpcd_find_first_attached(const tpcd_settle_args *a, uint32_t item)
{
    a->tracks.first_attached[item] = tpcd_first_at_least(a->key, tpcd_counted(a->attached), item);
}

#endif
