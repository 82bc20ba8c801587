/* An item of many kernels starts by following a few pointers, as from a track to its list and on to
 * its hits, and each step waits for main memory. A GPU runs other threads meanwhile. A CPU's loop
 * instead fetches what later items will read: the further ahead, the earlier the step.
 *
 * Nothing here changes a result, and only items before `end`, which are this thread's, are read. */
#ifndef TPCD_CORE_CPU_LOOKAHEAD_H
#define TPCD_CORE_CPU_LOOKAHEAD_H

#include "core/pipeline/kernels.h"

/* In items. A track's work is short, so it takes a few to cover one wait. */
enum { TPCD_TRACKS_AHEAD = 8 };

TPCD_INLINE void tpcd_prefetch_stretch(tpcd_stretch s, const uint32_t *hits)
{
    tpcd_prefetch_bytes(hits + s.begin, s.count * sizeof *hits);
}

TPCD_INLINE void tpcd_ahead_of_seed_fits(const tpcd_tracklet_args *a, uint32_t item, uint32_t end)
{
    if (item + 2 * TPCD_LANES >= end)
        return;
    TPCD_PREFETCH(a->seed, a->start[item + 2 * TPCD_LANES]);
    const tpcd_seed *seed = &a->seed[a->start[item + TPCD_LANES]];
    for (int i = 0; i < TPCD_SEED_HITS; i++)
        tpcd_prefetch_exact_hit(&a->hits, seed->hit[i]);
}

TPCD_INLINE void tpcd_ahead_of_weighing(const tpcd_select_args *a, uint32_t item, uint32_t end)
{
    if (item + 1 >= end)
        return;
    const tpcd_tracklet *t = &a->tracklet[item + 1];
    const uint32_t *path = tpcd_path_of(a, item + 1);
    tpcd_prefetch_bytes(path + 2 * a->detector->rows, (size_t)a->detector->rows * sizeof *path);
    if (!(t->own_score > 0))
        return;
    const int last = TPCD_MIN(t->row[TPCD_OUTER], t->row[TPCD_INNER] + TPCD_FETCHES_AHEAD);
    for (int row = t->row[TPCD_INNER]; row <= last; row++)
        TPCD_PREFETCH(a->ownership.weight, (int32_t)path[row]); /* a hole is -1 */
}

TPCD_INLINE void tpcd_ahead_of_selecting(const tpcd_select_args *a, uint32_t item, uint32_t end)
{
    if (item + 3 >= end)
        return;
    tpcd_prefetch_stretch((tpcd_stretch){0, 0, a->length[item + 3]}, tpcd_path_of(a, item + 3));
}

TPCD_INLINE void tpcd_ahead_of_segments(const tpcd_segment_args *a, uint32_t item, uint32_t end,
                                        bool writes)
{
    uint32_t *hits;
    if (item + 6 >= end)
        return;
    TPCD_PREFETCH(tpcd_survivor(a, a->order[item + 6], &hits), 0);
    const tpcd_stretch *later = tpcd_survivor(a, a->order[item + 3], &hits);
    if (later)
        tpcd_prefetch_stretch(*later, hits);
    const tpcd_stretch *next = tpcd_survivor(a, a->order[item + 1], &hits);
    if (writes && next && next->count) {
        TPCD_PREFETCH(a->hits.clusters.sector, hits[next->begin] & ~TPCD_FOREIGN_BIT);
        TPCD_PREFETCH(a->hits.clusters.time, hits[next->begin] & ~TPCD_FOREIGN_BIT);
    }
}

/* The three hits of the first state, whose exact positions are read. */
TPCD_INLINE void tpcd_prefetch_first_state(const tpcd_fit_args *a, tpcd_hit_list list)
{
    const uint32_t entries[] = {0, list.count / 2, list.count - 1};
    for (size_t i = 0; i < TPCD_LENGTH(entries) && list.count; i++)
        tpcd_prefetch_exact_hit(&a->hits, a->legs.lists.hit[list.begin + entries[i]]);
}

TPCD_INLINE void tpcd_ahead_of_fitting(const tpcd_fit_args *a, uint32_t item, uint32_t end)
{
    const tpcd_hit_lists *lists = &a->legs.lists;
    if (a->fitters || item + 3 * TPCD_LANES >= end)
        return;
    TPCD_PREFETCH(lists->list, a->order[item + 3 * TPCD_LANES]);
    const tpcd_hit_list later = lists->list[a->order[item + 2 * TPCD_LANES]];
    tpcd_prefetch_list(&a->legs, later);
    if (lists->foreign)
        tpcd_prefetch_bytes(lists->foreign + later.begin, later.count);
    tpcd_prefetch_first_state(a, lists->list[a->order[item + TPCD_LANES]]);
}

TPCD_INLINE void tpcd_prefetch_first_leg(const tpcd_legs *legs, const tpcd_chains *chains,
                                         uint32_t track)
{
    const uint32_t leg = chains->first[track];
    TPCD_PREFETCH(legs->lists.list, leg);
    TPCD_PREFETCH(chains->link, leg);
    tpcd_prefetch_bytes(&legs->fit[leg], sizeof *legs->fit);
}

/* For kernels whose items are tracks. Those are in order of pT, and so lie anywhere. */
TPCD_INLINE void tpcd_ahead_of_tracks(const tpcd_legs *legs, const tpcd_chains *chains,
                                      uint32_t item, uint32_t end)
{
    if (item + TPCD_TRACKS_AHEAD < end)
        tpcd_prefetch_first_leg(legs, chains, item + TPCD_TRACKS_AHEAD);
}

/* A looper's next leg lies anywhere, and the arc to it ends at one of its outermost hits. */
TPCD_INLINE void tpcd_ahead_of_claims(const tpcd_claim_args *a, uint32_t item, uint32_t end)
{
    if (item + 3 >= end)
        return;
    TPCD_PREFETCH(&a->legs.fit[item + 3].state[TPCD_INNER].qpt, 0);
    TPCD_PREFETCH(&a->legs.fit[item + 3].state[TPCD_OUTER].qpt, 0);
    if (a->track[item + 3])
        TPCD_PREFETCH(a->legs.lists.list, a->chains.link[item + 3].next);
    if (a->track[item + 2] && a->chains.link[item + 2].next != TPCD_NO_LIST)
        tpcd_prefetch_list(&a->legs, a->legs.lists.list[a->chains.link[item + 2].next]);
}

/* Called before each item. `kernel` is a constant, so only its own case is compiled. */
TPCD_INLINE void tpcd_look_ahead(tpcd_kernel kernel, const void *args, uint32_t item, uint32_t end)
{
#define TPCD_TRACKS_OF(type) &((const type *)args)->legs, &((const type *)args)->chains, item, end
    switch (kernel) {
    case TPCD_KERNEL_start_tracklets:
        tpcd_ahead_of_seed_fits(args, item, end);
        break;
    case TPCD_KERNEL_weigh_hits:
        tpcd_ahead_of_weighing(args, item, end);
        break;
    case TPCD_KERNEL_select_tracklets:
    case TPCD_KERNEL_keep_tracklets:
        tpcd_ahead_of_selecting(args, item, end);
        break;
    case TPCD_KERNEL_select_segments:
    case TPCD_KERNEL_write_segments:
        tpcd_ahead_of_segments(args, item, end, kernel == TPCD_KERNEL_write_segments);
        break;
    case TPCD_KERNEL_fit_lists:
        tpcd_ahead_of_fitting(args, item, end);
        break;
    case TPCD_KERNEL_estimate_t0:
        tpcd_ahead_of_tracks(TPCD_TRACKS_OF(tpcd_estimate_args));
        break;
    case TPCD_KERNEL_join_collisions: {
        const tpcd_collision_args *a = args;
        if (item + TPCD_TRACKS_AHEAD < end)
            tpcd_prefetch_first_leg(&a->legs, &a->chains, a->track_of[item + TPCD_TRACKS_AHEAD]);
        break;
    }
    case TPCD_KERNEL_offer_daughters:
        tpcd_ahead_of_tracks(TPCD_TRACKS_OF(tpcd_v0_args));
        break;
    case TPCD_KERNEL_plan_refits:
    case TPCD_KERNEL_count_track_clusters:
        tpcd_ahead_of_tracks(TPCD_TRACKS_OF(tpcd_publish_args));
        break;
    case TPCD_KERNEL_constrain_tracks:
        tpcd_ahead_of_tracks(TPCD_TRACKS_OF(tpcd_constraint_args));
        break;
    case TPCD_KERNEL_claim_clusters:
        tpcd_ahead_of_claims(args, item, end);
        break;
    default:
        break;
    }
#undef TPCD_TRACKS_OF
}

#endif
