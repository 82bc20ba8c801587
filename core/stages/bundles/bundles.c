#include "core/stages/bundles/bundles.h"

#include "core/stages/bundles/lists.h"

/* Returns the arguments of the rounds, but for their buffers. */
static tpcd_strand_args find_strands(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs,
                                     tpcd_count *strands)
{
    const tpcd_count count = legs->lists.count;
    const uint32_t lists = count.upper_bound, groups = lists ? TPCD_NO_AXIS + 1 : 0;
    const tpcd_axis_args args = {
        .hits = *hits,
        .legs = *legs,
        .axis = TPCD_TAKE(work, scratch, tpcd_axis, lists),
        .stiff = {TPCD_TAKE(work, scratch, uint64_t, lists),
                  TPCD_TAKE(work, scratch, uint32_t, groups), count},
        .order = TPCD_TAKE(work, scratch, uint32_t, lists),
        .strand_of = tpcd_take_counts(work, lists),
        .strands = TPCD_TAKE_ZEROED(work, scratch, uint32_t, 1),
        .plan = TPCD_TAKE(work, scratch, tpcd_strand_plan, tpcd_max_strands(lists))};
    TPCD_LAUNCH_ON(work, key_axes, &args, count);
    tpcd_sort(work, args.stiff.key, args.order, count, TPCD_AXIS_KEY_BITS);
    TPCD_LAUNCH(work, index_groups, &args.stiff, groups);
    TPCD_LAUNCH_ON(work, flag_strands, &args, count);
    tpcd_scan(work, args.strand_of, lists);
    TPCD_LAUNCH_ON(work, plan_strands, &args, count);
    *strands = tpcd_count_at(work, args.strands, tpcd_max_strands(lists));
    return (tpcd_strand_args){.hits = *hits, .legs = *legs, .axis = args.axis, .plan = args.plan};
}

static tpcd_bundle_state take_state(tpcd_work *work, size_t slots)
{
    return (tpcd_bundle_state){
        TPCD_TAKE(work, scratch, tpcd_slot, slots),
        TPCD_TAKE(work, scratch, tpcd_pick, slots * (size_t)work->detector.rows)};
}

static void swap_states(tpcd_strand_args *args)
{
    const tpcd_bundle_state written = args->next;
    args->next = args->last;
    args->last = written;
}

uint32_t *tpcd_resolve_bundles(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const size_t rows = (size_t)work->detector.rows,
                 room = tpcd_list_room(legs->lists.count.upper_bound);
    tpcd_count strands;
    tpcd_strand_args args = find_strands(work, hits, legs, &strands);
    const tpcd_count slots = tpcd_sum_of(work, strands, strands);
    args.crossing = TPCD_TAKE(work, scratch, tpcd_row_crossing, strands.upper_bound * rows);
    args.last = take_state(work, slots.upper_bound);
    args.next = take_state(work, slots.upper_bound);
    TPCD_LAUNCH_BLOCKS_ON(work, start_strands, &args, strands);
    swap_states(&args);
    for (; args.round < tpcd_bundle_parameters.rounds; args.round++) {
        if (args.round == tpcd_bundle_parameters.parting_round)
            TPCD_LAUNCH_ON(work, part_strands, &args, strands);
        TPCD_LAUNCH_BLOCKS_ON(work, follow_strands, &args, slots);
        swap_states(&args);
    }

    args.legs.lists.split = legs->lists.split =
        TPCD_TAKE(work, stage, tpcd_hit_split, slots.upper_bound * rows);
    const tpcd_strand_list_args lists = {args,
                                         TPCD_TAKE(work, scratch, uint32_t, slots.upper_bound),
                                         tpcd_take_counts(work, strands.upper_bound),
                                         TPCD_TAKE_ZEROED(work, stage, uint32_t, room + 1)};
    TPCD_LAUNCH_BLOCKS_ON(work, list_strands, &lists, slots);
    TPCD_LAUNCH_ON(work, flag_twins, &lists, strands);
    const tpcd_count twins = tpcd_list_where(work, lists.has_twin, strands.upper_bound).count;
    TPCD_LAUNCH_ON(work, install_strands, &lists, strands);
    legs->lists.count = tpcd_sum_of(work, legs->lists.count, twins);
    tpcd_add_to_counter(work, TPCD_COUNT_twins, twins);
    tpcd_digest(work, TPCD_STAGE_bundles, legs->lists.list,
                legs->lists.count.upper_bound * sizeof(tpcd_hit_list));
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_bundles);
    return lists.stale;
}
