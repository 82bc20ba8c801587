/* Gives every cluster a place in a chain. Tracks' legs come first, and loose.h chains the rest.
 * Chains are stored in the order of their heads, so one scan of their lengths places them all. */
#ifndef TPCD_CORE_STAGES_PACKING_CHAINS_H
#define TPCD_CORE_STAGES_PACKING_CHAINS_H

#include "core/model/detector.h"
#include "core/stages/packing/parameters.h"
#include "core/stages/packing/records.h"
#include "core/track/lists.h"

/* A cluster's `role` starts as 0, odd or dropped. A leg bids for it with its number plus 1. In a
 * chain it becomes CHAINED | distance from the head << 8 | rank, where a head, of rank 0, has its
 * chain's kind in place of the distance. */
#define TPCD_ROLE_CHAINED 0x40000000U
#define TPCD_ROLE_ODD 0x80000000U
#define TPCD_ROLE_DROPPED 0x80000001U
enum { TPCD_RANK_BITS = 8, TPCD_MAX_CHAIN = 1 << TPCD_RANK_BITS, TPCD_MAX_CHAIN_REACH = 1 << 22 };

typedef struct {
    const tpcd_detector *detector;
    const tpcd_rounding *rounding;
    tpcd_clusters clusters;
    tpcd_count count;
    uint32_t *role;          /* by cluster */
    uint32_t *length;        /* by cluster, zeroed: of the chain that it heads; then its offset */
    uint32_t *sector_first;  /* by sector, and one more: its first cluster */
    uint32_t *odd_in_sector; /* zeroed */
    uint32_t *counters;
} tpcd_chaining;

typedef struct {
    tpcd_chaining chaining;
    tpcd_legs legs;
    const uint32_t *best_track;
    const float *qpt; /* by track */
} tpcd_leg_chain_args;

/* A chain that is being made. */
typedef struct {
    uint32_t kind, head, length;
    uint32_t reach; /* clusters from the head on that may join */
} tpcd_open_chain;

TPCD_INLINE void tpcd_close_chain(const tpcd_chaining *c, const tpcd_open_chain *chain)
{
    if (chain->length)
        c->length[chain->head] = chain->length;
}

/* Starts another chain where this one is full, or leaves its sector. */
TPCD_INLINE void tpcd_add_to_chain(const tpcd_chaining *c, tpcd_open_chain *chain, uint32_t cluster)
{
    uint32_t distance = cluster - chain->head;
    if (distance >= chain->reach || chain->length == TPCD_MAX_CHAIN) {
        const uint32_t left = c->sector_first[c->clusters.sector[cluster] + 1] - cluster;
        tpcd_close_chain(c, chain);
        chain->head = cluster;
        chain->length = 0;
        chain->reach = TPCD_MIN(left, (uint32_t)TPCD_MAX_CHAIN_REACH);
        distance = chain->kind;
    }
    tpcd_atomic_write(&c->role[cluster],
                      TPCD_ROLE_CHAINED | distance << TPCD_RANK_BITS | chain->length++);
}

/* An item is a sector, or one past the last. */
TPCD_FN void tpcd_find_sector_starts(const tpcd_chaining *c, uint32_t sector)
{
    uint32_t low = 0, high = tpcd_counted(c->count);
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (c->clusters.sector[middle] < sector)
            low = middle + 1;
        else
            high = middle;
    }
    c->sector_first[sector] = low;
}

/* Sorting by place cannot restore the order of clusters at one place. Verbatim blocks can. */
TPCD_INLINE vm tpcd_repeats_place(const tpcd_clusters *c, uint32_t first, vi item)
{
    const vm has_earlier = vi_lt(vi_all(0), item);
    const vi earlier = vi_where(has_earlier, item - 1);
    return has_earlier &
           vi_eq(vf_bits(vf_gather(c->time, earlier)), vf_bits(vf_load(c->time + first))) &
           vi_eq(vf_bits(vf_gather(c->pad, earlier)), vf_bits(vf_load(c->pad + first)));
}

TPCD_FN void tpcd_screen_clusters(const tpcd_leg_chain_args *a, uint32_t first, uint32_t count)
{
    const tpcd_chaining *c = &a->chaining;
    vm live, dropped = vm_all(false);
    vi word[TPCD_RECORD_WORDS];
    const vi item = vi_items(first, count, &live);
    vm odd = vm_not(tpcd_make_records(c->rounding, &c->clusters, first, live, word));
    if (c->rounding->model.keeps_order)
        odd = odd | tpcd_repeats_place(&c->clusters, first, item);
    if (c->detector->config.drop_loopers) {
        const vi track = vi_gather(a->best_track, item);
        const vm owned = live & vi_ne(track, vi_all((int32_t)TPCD_NO_TRACK));
        if (vm_any(owned))
            dropped = owned & vf_above(vf_abs(vf_gather(a->qpt, vi_where(owned, track))),
                                       1 / tpcd_packing_parameters.looper_pt_gev);
    }
    odd = odd & live & vm_not(dropped);
    TPCD_EACH_LANE_OF (odd, lane)
        tpcd_atomic_add(&c->odd_in_sector[c->clusters.sector[first + (uint32_t)lane]], 1);
    vi_store_where(live, c->role + first,
                   vi_select(dropped, vi_all((int32_t)TPCD_ROLE_DROPPED),
                             vi_where(odd, vi_all((int32_t)TPCD_ROLE_ODD))));
}

/* An item of these two is a leg. Legs may share a cluster, which goes to the last of them. */
TPCD_FN void tpcd_bid_for_chains(const tpcd_leg_chain_args *a, uint32_t item)
{
    const tpcd_hit_list list = a->legs.lists.list[item];
    const uint32_t *hit = a->legs.lists.hit + list.begin;
    for (uint32_t i = 0; i < list.count; i++)
        TPCD_PREFETCH(a->chaining.role, hit[i]);
    for (uint32_t i = 0; i < list.count; i++)
        tpcd_atomic_max(&a->chaining.role[hit[i]], item + 1);
}

TPCD_FN uint32_t tpcd_kind_of_leg(const tpcd_leg_chain_args *a, uint32_t leg)
{
    if (!tpcd_is_fitted(&a->legs, leg))
        return TPCD_CHAIN_KINDS - 1;
    const float softness =
        fabsf(a->legs.fit[leg].state[TPCD_INNER].qpt) * a->chaining.detector->softness_per_qpt;
    return 1U + (softness > tpcd_packing_parameters.stiff_softness) +
           (softness > tpcd_packing_parameters.medium_softness);
}

TPCD_FN void tpcd_chain_legs(const tpcd_leg_chain_args *a, uint32_t item)
{
    const tpcd_hit_list list = a->legs.lists.list[item];
    const uint32_t *hit = a->legs.lists.hit + list.begin;
    tpcd_open_chain chain = {tpcd_kind_of_leg(a, item), 0, 0, 0};
    for (uint32_t i = 0; i < list.count; i++)
        TPCD_PREFETCH(a->chaining.role, hit[i]);
    for (uint32_t i = 0; i < list.count; i++)
        if (tpcd_atomic_read(&a->chaining.role[hit[i]]) == item + 1)
            tpcd_add_to_chain(&a->chaining, &chain, hit[i]);
    tpcd_close_chain(&a->chaining, &chain);
}

#endif
