#include "core/stages/kinks/kinks.h"

#include "core/stages/kinks/border.h"
#include "core/stages/kinks/publish.h"
#include "core/stages/merger/merger.h"

static void part_at_breaks(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_count count = legs->lists.count;
    const uint32_t room = tpcd_list_room(count.upper_bound);
    tpcd_part_args args = {*hits,
                           *legs,
                           tpcd_take_counts(work, count.upper_bound),
                           tpcd_take_counts(work, room),
                           TPCD_TAKE_ZEROED(work, scratch, uint32_t, 1),
                           TPCD_TAKE(work, scratch, tpcd_hit_list, count.upper_bound)};
    TPCD_LAUNCH_ON(work, flag_breaks, &args, count);
    tpcd_scan(work, args.breaks, count.upper_bound);
    TPCD_LAUNCH_ON(work, part_lists, &args, count);
    legs->lists.count = tpcd_count_at(work, args.new_count, room);
    const tpcd_list parts = tpcd_list_where(work, args.needs_refit, room);
    tpcd_book_time(work, TPCD_STAGE_kinks);
    tpcd_refit(work, hits, legs, parts);
    args.needs_refit = tpcd_take_counts(work, count.upper_bound);
    TPCD_LAUNCH_ON(work, mend_breaks, &args, count);
    tpcd_refit(work, hits, legs, tpcd_list_where(work, args.needs_refit, count.upper_bound));
    tpcd_arena_rewind(&work->scratch, mark);
}

static void pair_legs(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_count count = legs->lists.count;
    const size_t ends = (size_t)count.upper_bound * TPCD_ENDS;
    legs->kink = TPCD_TAKE(work, stage, uint32_t, ends);
    const tpcd_kink_args args = {*hits,
                                 tpcd_sort_inner_ends(work, legs),
                                 TPCD_TAKE(work, scratch, int32_t, ends),
                                 TPCD_TAKE_ZEROED(work, scratch, tpcd_range, ends),
                                 tpcd_take_counts(work, count.upper_bound),
                                 tpcd_take_counts(work, count.upper_bound)};
    TPCD_LAUNCH_ON(work, match_kinks, &args, count);
    TPCD_LAUNCH_ON(work, settle_kinks, &args, count);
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

void tpcd_find_kinks(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs)
{
    part_at_breaks(work, hits, legs);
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
