#include "core/stages/v0s/v0s.h"

#include "core/stages/v0s/publish.h"

static tpcd_v0_args search_args(const tpcd_work *work, const tpcd_tracking *t)
{
    return (tpcd_v0_args){.detector = work->device_detector,
                          .legs = t->legs,
                          .chains = t->chains,
                          .origins = t->origins,
                          .counters = work->counters};
}

static const tpcd_pid *identify_daughters(tpcd_work *work, const tpcd_tracking *t)
{
    const tpcd_pid_args args = {work->device_detector, t->legs, t->chains,
                                TPCD_TAKE(work, stage, tpcd_pid, t->chains.count.upper_bound)};
    TPCD_LAUNCH_ON(work, identify_daughters, &args, t->chains.count);
    return args.pid;
}

static void pair_daughters(tpcd_work *work, tpcd_v0_args *args, uint32_t collisions)
{
    const size_t numbers = (size_t)args->chains.count.upper_bound * TPCD_COLLISION_CHOICES;
    args->state = TPCD_TAKE(work, scratch, tpcd_global_state, numbers);
    args->daughter = TPCD_TAKE(work, scratch, tpcd_daughter, numbers);
    args->is_daughter = tpcd_take_counts(work, numbers);
    TPCD_LAUNCH_ON(work, offer_daughters, args, args->chains.count);
    const tpcd_list offered = tpcd_list_where(work, args->is_daughter, numbers);
    args->daughters = offered.count;
    args->order = offered.items;
    args->key = TPCD_TAKE(work, scratch, uint64_t, offered.count.upper_bound);
#define TAKE(name)                                                                                 \
    args->sorted.name =                                                                            \
        TPCD_TAKE(work, scratch, float, (size_t)offered.count.upper_bound + TPCD_SPARE_DAUGHTERS);
    TPCD_DAUGHTER_FLOATS(TAKE)
#undef TAKE
    TPCD_LAUNCH_ON(work, key_daughters, args, offered.count);
    tpcd_sort(work, args->key, args->order, offered.count,
              tpcd_bits_below(collisions) + 1 + TPCD_SPIN_KEY_BITS);
    TPCD_LAUNCH_ON(work, sort_daughters, args, offered.count);
    TPCD_LAUNCH_ON(work, pair_daughters, args, offered.count);
}

tpcd_found_v0s tpcd_find_v0s(tpcd_work *work, const tpcd_tracking *tracking)
{
    const tpcd_config *config = &work->detector.config;
    const tpcd_arena_mark mark = work->scratch.top;
    const uint32_t tracks = tracking->chains.count.upper_bound;
    tpcd_v0_table_args args = {.search = search_args(work, tracking),
                               .track_collision = tracking->columns.collision,
                               .sigma_time0 = tracking->columns.sigma_time0};
    tpcd_list found = {NULL, tpcd_exactly(0)};
    if (config->find_v0s && config->find_collisions && work->detector.has_field) {
        args.search.pid = identify_daughters(work, tracking);
        args.search.best = TPCD_TAKE_ZEROED(work, scratch, uint64_t, tracks);
        args.is_positive = tpcd_take_counts(work, tracks);
        pair_daughters(work, &args.search, tracking->origins.count.upper_bound);
        TPCD_LAUNCH_ON(work, flag_v0s, &args, tracking->chains.count);
        found = tpcd_list_where(work, args.is_positive, tracks);
    }
    args.positive = found.items;
    tpcd_take_table(work, TPCD_TABLE_v0s, &args.v0s, found.count.upper_bound);
    TPCD_LAUNCH_ON(work, name_daughters, &args, found.count);
    TPCD_LAUNCH_ON(work, write_v0s, &args, found.count);
    tpcd_add_to_counter(work, TPCD_COUNT_v0s, found.count);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_v0s);
    return (tpcd_found_v0s){args.v0s, found.count, args.search.pid};
}

tpcd_v0s tpcd_finish_v0s(tpcd_work *work, const tpcd_tracking *tracking,
                         const tpcd_found_v0s *found)
{
    tpcd_v0_table_args args = {.search = search_args(work, tracking), .v0s = found->columns};
    args.search.pid = found->pid;
    TPCD_LAUNCH_ON(work, write_v0s, &args, found->count);
    tpcd_fetch_table(work, TPCD_TABLE_v0s, &args.v0s, found->count.upper_bound);
    tpcd_book_time(work, TPCD_STAGE_v0s);
    return args.v0s;
}
