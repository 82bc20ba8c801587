#include "core/stages/kinks/kinks.h"

#include "core/stages/kinks/border.h"
#include "core/stages/kinks/publish.h"
#include "core/stages/merger/merger.h"

static void part_at_breaks(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs, uint32_t *stale)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_count count = legs->lists.count;
    const uint32_t room = tpcd_room_for_breaks(count.upper_bound);
    tpcd_part_args args = {*hits,
                           *legs,
                           tpcd_take_counts(work, count.upper_bound),
                           stale ? stale : tpcd_take_counts(work, room),
                           TPCD_TAKE_ZEROED(work, scratch, uint32_t, 1),
                           TPCD_TAKE(work, scratch, tpcd_whole_leg, room - count.upper_bound),
                           TPCD_TAKE(work, scratch, uint8_t, tpcd_hit_room(&legs->lists)),
                           TPCD_TAKE_ZEROED(work, scratch, uint32_t, 2)};
    TPCD_LAUNCH_ON(work, tally_breaks, &args, count);
    TPCD_LAUNCH_ON(work, flag_breaks, &args, count);
    tpcd_scan(work, args.breaks, count.upper_bound);
    TPCD_LAUNCH_ON(work, part_lists, &args, count);
    legs->lists.count = tpcd_count_at(work, args.new_count, room);
    const tpcd_list parts = tpcd_list_where(work, args.needs_refit, room);
    tpcd_book_time(work, TPCD_STAGE_kinks);
    tpcd_refit(work, hits, legs, parts);
    TPCD_LAUNCH_ON(work, mend_breaks, &args, count);
    tpcd_arena_rewind(&work->scratch, mark);
}

static void locate_borders(tpcd_work *work, const tpcd_kink_args *paired)
{
    const tpcd_legs *legs = &paired->match.legs;
    const tpcd_list kinks = tpcd_list_where(work, paired->is_lower, legs->lists.count.upper_bound);
    const size_t borders = (size_t)kinks.count.upper_bound * TPCD_BORDER_ROWS;
    const tpcd_locate_args args = {paired->hits,
                                   *legs,
                                   kinks.items,
                                   paired->border_row,
                                   TPCD_TAKE(work, scratch, tpcd_trace_step, borders * TPCD_ENDS),
                                   TPCD_TAKE(work, scratch, float, borders)};
    TPCD_LAUNCH_ON(work, trace_kinked_legs, &args, tpcd_sum_of(work, kinks.count, kinks.count));
    TPCD_LAUNCH_ON(work, cost_borders, &args, kinks.count);
    TPCD_LAUNCH_ON(work, choose_borders, &args, kinks.count);
}

static void pair_legs(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_count count = legs->lists.count;
    const size_t ends = (size_t)count.upper_bound * TPCD_ENDS;
    legs->kink = TPCD_TAKE(work, stage, uint32_t, ends);
    const tpcd_kink_args args = {*hits,
                                 tpcd_sort_inner_ends(work, legs),
                                 tpcd_take_counts(work, count.upper_bound),
                                 TPCD_TAKE(work, scratch, int32_t, ends),
                                 TPCD_TAKE_ZEROED(work, scratch, tpcd_range, ends),
                                 tpcd_take_counts(work, count.upper_bound),
                                 tpcd_take_counts(work, count.upper_bound)};
    TPCD_LAUNCH_ON(work, match_kinks, &args, count);
    TPCD_LAUNCH_ON(work, settle_kinks, &args, count);
    locate_borders(work, &args);
    TPCD_LAUNCH_ON(work, trim_at_kinks, &args, count);
    TPCD_LAUNCH_ON(work, size_kinked_lists, &args, count);
    tpcd_scan(work, args.first_hit, count.upper_bound);
    TPCD_LAUNCH_ON(work, take_handed_hits, &args, count);
    tpcd_digest(work, TPCD_STAGE_kinks, legs->kink, ends * sizeof *legs->kink);
    const tpcd_list changed = tpcd_list_where(work, args.needs_refit, count.upper_bound);
    tpcd_book_time(work, TPCD_STAGE_kinks);
    tpcd_refit(work, hits, legs, changed);
    tpcd_arena_rewind(&work->scratch, mark);
}

void tpcd_find_kinks(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs, uint32_t *stale)
{
    part_at_breaks(work, hits, legs, stale);
    pair_legs(work, hits, legs);
}

tpcd_kinks tpcd_publish_kinks(tpcd_work *work, const tpcd_tracking *tracking, tpcd_count *rows)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_count lists = tracking->legs.lists.count;
    tpcd_kink_table_args args = {.detector = work->device_detector,
                                 .legs = tracking->legs,
                                 .chains = tracking->chains,
                                 .track = tpcd_take_counts(work, lists.upper_bound),
                                 .is_kink = tpcd_take_counts(work, lists.upper_bound),
                                 .counters = work->counters};
    TPCD_LAUNCH_ON(work, map_kinked_legs, &args, args.chains.count);
    TPCD_LAUNCH_ON(work, flag_kinks, &args, lists);
    const tpcd_list kinks = tpcd_list_where(work, args.is_kink, lists.upper_bound);
    args.lower = kinks.items;
    tpcd_take_table(work, TPCD_TABLE_kinks, &args.kinks, kinks.count.upper_bound);
    TPCD_LAUNCH_ON(work, write_kinks, &args, kinks.count);
    tpcd_fetch_table(work, TPCD_TABLE_kinks, &args.kinks, kinks.count.upper_bound);
    tpcd_add_to_counter(work, TPCD_COUNT_kinks, kinks.count);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_kinks);
    *rows = kinks.count;
    return args.kinks;
}
