#include "core/stages/merger/merger.h"

#include "core/stages/merger/crossings.h"

tpcd_match_args tpcd_sort_inner_ends(tpcd_work *work, const tpcd_legs *legs)
{
    const uint32_t count = legs->lists.count.upper_bound;
    const size_t groups = count ? (size_t)work->detector.sectors + 1 : 0;
    const size_t room = (size_t)count + TPCD_MAX_LANES;
    const tpcd_match_args args = {
        .detector = work->device_detector,
        .legs = *legs,
        .triggered = work->frame->triggered && !work->detector.config.pileup,
        .ends = {TPCD_TAKE(work, scratch, uint64_t, count),
                 TPCD_TAKE(work, scratch, uint32_t, groups), legs->lists.count},
        .order = TPCD_TAKE(work, scratch, uint32_t, count),
        .summary = TPCD_TAKE(work, scratch, tpcd_end_summary, room),
        .point = TPCD_TAKE(work, scratch, float, room *TPCD_END_POINT),
        .counters = work->counters,
        .best = TPCD_TAKE_ZEROED(work, scratch, uint64_t, (size_t)count * TPCD_ENDS)};
    TPCD_LAUNCH_ON(work, key_ends, &args, legs->lists.count);
    tpcd_sort(work, args.ends.key, args.order, args.ends.count, TPCD_END_KEY_BITS);
    TPCD_LAUNCH(work, index_groups, &args.ends, groups);
    TPCD_LAUNCH_ON(work, summarise_ends, &args, legs->lists.count);
    return args;
}

static const uint64_t *choose_partners(tpcd_work *work, const tpcd_legs *legs)
{
    const tpcd_match_args args = tpcd_sort_inner_ends(work, legs);
    TPCD_LAUNCH_ON(work, match_ends, &args, legs->lists.count);
    return args.best;
}

static tpcd_list join_partners(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs)
{
    const uint32_t count = legs->lists.count.upper_bound;
    tpcd_join_args args = {.hits = *hits, .legs = *legs, .counters = work->counters};
    args.best = choose_partners(work, legs);
    args.is_head = tpcd_take_counts(work, count);
    args.first_hit = tpcd_take_counts(work, count);
    TPCD_LAUNCH_ON(work, size_merged_lists, &args, legs->lists.count);
    const tpcd_list heads = tpcd_list_where(work, args.is_head, count);
    tpcd_scan(work, args.first_hit, count);
    args.heads = heads.items;
    TPCD_LAUNCH_ON(work, join_segments, &args, heads.count);
    return heads;
}

void tpcd_merge(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_list joined = join_partners(work, hits, legs);
    tpcd_book_time(work, TPCD_STAGE_merge);
    tpcd_refit(work, hits, legs, joined);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_digest(work, TPCD_STAGE_merge, legs->lists.list,
                legs->lists.count.upper_bound * sizeof(tpcd_hit_list));
}

void tpcd_time_given_lists(tpcd_work *work, const tpcd_hits *hits, const tpcd_hit_lists *lists)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const uint32_t halves = 2 * lists->count.upper_bound;
    tpcd_crossing_args args = {*hits, *lists, {.lists = *lists}, tpcd_take_counts(work, halves)};
    args.halves.lists.list = TPCD_TAKE(work, scratch, tpcd_hit_list, halves);
    args.halves.lists.count = tpcd_exactly(halves);
    args.halves.fit = TPCD_TAKE_ZEROED(work, scratch, tpcd_fit, halves);
    args.halves.fate = TPCD_TAKE(work, scratch, uint8_t, tpcd_hit_room(lists));
    TPCD_LAUNCH_ON(work, halve_crossings, &args, lists->count);
    tpcd_refit_tracks(work, &(tpcd_tracking){.hits = *hits, .legs = args.halves},
                      tpcd_list_where(work, args.needs_fit, halves));
    TPCD_LAUNCH_ON(work, time_crossings, &args, lists->count);
    tpcd_arena_rewind(&work->scratch, mark);
}
