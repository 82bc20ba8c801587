#include "core/stages/collisions/collisions.h"

#include "core/stages/collisions/publish.h"
#include "core/stages/collisions/search.h"

static tpcd_estimate_args estimate_t0(tpcd_work *work, const tpcd_legs *legs,
                                      const tpcd_chains *chains)
{
    const uint32_t count = chains->count.upper_bound;
    const tpcd_estimate_args args = {work->device_detector,
                                     *legs,
                                     *chains,
                                     TPCD_TAKE(work, scratch, tpcd_t0_estimate, count),
                                     TPCD_TAKE(work, scratch, uint64_t, count),
                                     TPCD_TAKE(work, scratch, uint32_t, count),
                                     NULL,
                                     work->frame->triggered,
                                     work->first_time};
    TPCD_LAUNCH_ON(work, estimate_t0, &args, chains->count);
    return args;
}

const tpcd_t0_estimate *tpcd_estimate_tracks(tpcd_work *work, const tpcd_legs *legs,
                                             const tpcd_chains *chains)
{
    return estimate_t0(work, legs, chains).estimate;
}

static tpcd_estimate_args sort_estimates(tpcd_work *work, const tpcd_legs *legs,
                                         const tpcd_chains *chains)
{
    tpcd_estimate_args args = estimate_t0(work, legs, chains);
    args.sorted = TPCD_TAKE(work, scratch, tpcd_t0_estimate, chains->count.upper_bound);
    tpcd_sort(work, args.key, args.order, chains->count, TPCD_ESTIMATE_KEY_BITS);
    TPCD_LAUNCH_ON(work, sort_estimates, &args, chains->count);
    return args;
}

static void write_collisions(tpcd_work *work, tpcd_collision_args *args)
{
    const uint32_t vertices = args->mixture.vertices.upper_bound;
    args->is_collision = tpcd_take_counts(work, vertices);
    args->collision_of = TPCD_TAKE_ZEROED(work, scratch, int32_t, vertices);
    TPCD_LAUNCH_ON(work, flag_collisions, args, args->mixture.vertices);
    const tpcd_list chosen = tpcd_list_where(work, args->is_collision, vertices);
    const uint32_t count = chosen.count.upper_bound;
    args->origins.count = chosen.count;
    args->vertex_of = chosen.items;
    args->key = TPCD_TAKE(work, scratch, uint64_t, count);
    TPCD_LAUNCH_ON(work, key_collisions, args, chosen.count);
    tpcd_sort(work, args->key, args->vertex_of, chosen.count, TPCD_COLLISION_KEY_BITS);
    tpcd_take_table(work, TPCD_TABLE_collisions, &args->origins.collisions, count);
    args->origins.electrode_time = TPCD_TAKE(work, stage, float, count);
    TPCD_LAUNCH_ON(work, write_collisions, args, chosen.count);
}

void tpcd_fetch_collisions(tpcd_work *work, tpcd_found_collisions *found)
{
    found->columns = found->origins.collisions;
    tpcd_fetch_table(work, TPCD_TABLE_collisions, &found->columns,
                     found->origins.count.upper_bound);
    if (found->device_offset)
        found->offset = tpcd_fetch(work, found->device_offset, sizeof(tpcd_drift_offset));
}

tpcd_collisions tpcd_finish_collisions(const tpcd_work *work, const tpcd_found_collisions *found)
{
    tpcd_collisions host = found->columns;
    const tpcd_drift_offset *offset = found->offset;
    host.count = tpcd_value_of(work, found->origins.count);
    if (offset && offset->weight > 0) {
        host.drift_bins = work->detector.drift_bins - offset->measured;
        host.drift_weight = offset->weight;
    }
    return host;
}

bool tpcd_seeks_times(const tpcd_work *work)
{
    return work->detector.config.find_collisions && !work->frame->triggered;
}

tpcd_found_collisions tpcd_find_collisions(tpcd_work *work, const tpcd_legs *legs,
                                           const tpcd_chains *chains, const tpcd_tracks *tracks,
                                           tpcd_collisions_sought sought)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_estimate_args estimates = sort_estimates(work, legs, chains);
    tpcd_collision_args args = {.mixture = {.detector = work->device_detector,
                                            .estimates = {.key = estimates.key,
                                                          .estimate = estimates.sorted,
                                                          .count = chains->count,
                                                          .counters = work->counters}},
                                .trigger_time0 = work->frame->time0,
                                .track_of = estimates.order,
                                .legs = *legs,
                                .chains = *chains,
                                .track_collision = tracks->collision,
                                .sigma_time0 = tracks->sigma_time0};
    args.origins.choices =
        TPCD_TAKE(work, stage, tpcd_collision_choices, chains->count.upper_bound);
    if (work->detector.config.find_collisions)
        tpcd_search_vertices(work, &args.mixture,
                             sought == TPCD_ALL_COLLISIONS ? tpcd_collision_parameters.rounds : 1);
    write_collisions(work, &args);
    TPCD_LAUNCH_ON(work, join_collisions, &args, chains->count);
    const tpcd_found_collisions found = {.origins = args.origins,
                                         .device_offset = args.mixture.offset};
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_collisions);
    return found;
}
