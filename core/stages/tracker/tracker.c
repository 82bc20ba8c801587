#include "core/stages/tracker/tracker.h"

#include "core/stages/tracker/extrapolate.h"
#include "core/stages/tracker/select.h"
#include "core/stages/tracker/sweeps.h"

static_assert(TPCD_LENGTH(tpcd_tracker_rounds) <= TPCD_MAX_ROUNDS,
              "the tie break has four bits for the round");

static tpcd_round lay_out_round(uint32_t number, int rows)
{
    const tpcd_round_plan *plan = &tpcd_tracker_rounds[number];
    tpcd_round round = {.step = plan->step,
                        .max_y_slope = plan->max_y_slope,
                        .max_z_slope = plan->max_z_slope,
                        .number = number};
    const int reach = TPCD_SEED_MIDDLE * plan->step;
    for (int i = 0; i < TPCD_MIN(plan->rows, (int)TPCD_MAX_SEED_ROWS) && rows > 2 * reach; i++) {
        const int wanted = (int)((plan->first + (float)i * plan->spacing) * (float)rows);
        const int row = TPCD_MIN(TPCD_MAX(wanted, reach), rows - 1 - reach);
        if (wanted < rows && (!round.row_count || row > round.row[round.row_count - 1]))
            round.row[round.row_count++] = row;
    }
    return round;
}

static tpcd_list find_start_hits(tpcd_work *work, tpcd_seed_args *args)
{
    const size_t rows = (size_t)work->detector.sectors * (size_t)args->round.row_count;
    args->first_item = tpcd_take_counts(work, rows);
    TPCD_LAUNCH(work, count_seed_hits, args, rows);
    const tpcd_count items = tpcd_scan_counts(work, args->first_item, rows);
    args->seed = TPCD_TAKE(work, scratch, tpcd_seed, items.upper_bound);
    args->is_start = tpcd_take_counts(work, items.upper_bound);
    TPCD_LAUNCH_ON(work, find_start_hits, args, items);
    return tpcd_list_where(work, args->is_start, items.upper_bound);
}

static bool extrapolates(const tpcd_detector *d)
{
    return d->config.extrapolate && d->has_neighbours;
}

static void grow_and_extrapolate(tpcd_work *work, tpcd_tracklet_args *tracklets, tpcd_count seeds)
{
    tracklets->at_boundary = tpcd_take_counts(work, (size_t)seeds.upper_bound * TPCD_ENDS);
    TPCD_LAUNCH_ON(work, make_tracklets, tracklets, seeds);
    if (!extrapolates(&work->detector))
        return;
    tpcd_book_time(work, TPCD_STAGE_sector_tracks);
    const tpcd_list ends =
        tpcd_list_where(work, tracklets->at_boundary, (size_t)seeds.upper_bound * TPCD_ENDS);
    const tpcd_extrapolation_args args = {tracklets->hits,     ends.items,      tracklets->from,
                                          tracklets->tracklet, tracklets->path, work->counters};
    TPCD_LAUNCH_ON(work, extrapolate, &args, ends.count);
    tpcd_add_to_counter(work, TPCD_COUNT_extrapolations_tried, ends.count);
    tpcd_book_time(work, TPCD_STAGE_extrapolation);
}

static void grow_in_sweeps(tpcd_work *work, const tpcd_tracklet_args *tracklets, tpcd_count seeds)
{
    const tpcd_sweep_args args = {.hits = tracklets->hits,
                                  .tracklet = tracklets->tracklet,
                                  .path = tracklets->path,
                                  .from = tracklets->from,
                                  .extends = extrapolates(&work->detector),
                                  .outward = TPCD_TAKE(work, scratch, uint8_t, seeds.upper_bound)};
    TPCD_LAUNCH_ON(work, sweep_outward, &args, seeds);
    TPCD_LAUNCH_ON(work, sweep_inward, &args, seeds);
}

static tpcd_survivors select_tracklets(tpcd_work *work, const tpcd_tracklet_args *tracklets,
                                       tpcd_ownership ownership, tpcd_count made)
{
    const size_t count = made.upper_bound;
    tpcd_select_args args = {.detector = work->device_detector,
                             .tracklet = tracklets->tracklet,
                             .ownership = ownership,
                             .path = tracklets->path,
                             .length = TPCD_TAKE(work, scratch, uint32_t, count),
                             .stretch = TPCD_TAKE(work, scratch, tpcd_stretch, count),
                             .place = tpcd_take_counts(work, count),
                             .first_hit = tpcd_take_counts(work, count)};
    TPCD_LAUNCH_ON(work, weigh_hits, &args, made);
    TPCD_LAUNCH_ON(work, select_tracklets, &args, made);
    const tpcd_count kept = tpcd_scan_counts(work, args.place, count);
    const tpcd_count hits = tpcd_scan_counts(work, args.first_hit, count);
    args.kept = (tpcd_survivors){TPCD_TAKE(work, kept, tpcd_stretch, kept.upper_bound),
                                 TPCD_TAKE(work, kept, uint32_t, hits.upper_bound), kept};
    TPCD_LAUNCH_ON(work, keep_tracklets, &args, made);
    return args.kept;
}

static tpcd_survivors run_round(tpcd_work *work, const tpcd_hits *hits, tpcd_ownership ownership,
                                uint32_t number, uint32_t max_row_hits)
{
    const tpcd_detector *d = &work->detector;
    const tpcd_arena_mark mark = work->scratch.top;
    tpcd_seed_args seeds = {.hits = *hits,
                            .weight = ownership.weight,
                            .round = lay_out_round(number, d->rows),
                            .max_row_hits = max_row_hits};
    const tpcd_list starts = find_start_hits(work, &seeds);
    const size_t count = starts.count.upper_bound;
    tpcd_add_to_counter(work, TPCD_COUNT_start_hits, starts.count);

    tpcd_tracklet_args args = {.hits = *hits,
                               .round = seeds.round,
                               .seed = seeds.seed,
                               .start = starts.items,
                               .tracklet = TPCD_TAKE(work, scratch, tpcd_tracklet, count),
                               .path = TPCD_TAKE(work, scratch, uint32_t, count * (size_t)d->rows),
                               .from =
                                   TPCD_TAKE(work, scratch, tpcd_pass_start, count * TPCD_ENDS)};
    TPCD_LAUNCH_ON(work, start_tracklets, &args, starts.count);
    if (work->backend->host_is_device)
        grow_and_extrapolate(work, &args, starts.count);
    else
        grow_in_sweeps(work, &args, starts.count);
    tpcd_digest(work, number ? TPCD_STAGE_extrapolation : TPCD_STAGE_sector_tracks, args.tracklet,
                count * sizeof *args.tracklet);
    const tpcd_survivors survivors = select_tracklets(work, &args, ownership, starts.count);
    tpcd_arena_rewind(&work->scratch, mark);
    return survivors;
}

static tpcd_hit_lists run_rounds(tpcd_work *work, const tpcd_hits *hits, uint32_t rounds,
                                 uint32_t max_row_hits)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_arena_mark kept_mark =
        work->kept.top; /* the result will reuse the weights' and survivors' memory */
    tpcd_segment_args args = {.hits = *hits};
    args.ownership.weight = TPCD_TAKE_ZEROED(work, kept, uint32_t, hits->count.upper_bound);
    args.ownership.contested =
        TPCD_TAKE_ZEROED(work, kept, uint32_t, hits->count.upper_bound / 32 + 1);
    size_t survivors = 0;
    for (uint32_t i = 0; i < rounds; i++) {
        args.round[i] = run_round(work, hits, args.ownership, i, max_row_hits);
        survivors += args.round[i].count.upper_bound;
    }

    tpcd_hit_lists *segments = &args.segments;
    args.place = tpcd_take_counts(work, survivors);
    args.first_hit = tpcd_take_counts(work, survivors);
    args.key = TPCD_TAKE(work, scratch, uint64_t, survivors);
    args.order = TPCD_TAKE(work, scratch, uint32_t, survivors);
    TPCD_LAUNCH(work, key_survivors, &args, survivors);
    tpcd_sort(work, args.key, args.order, tpcd_exactly((uint32_t)survivors),
              TPCD_SURVIVOR_KEY_BITS);
    TPCD_LAUNCH(work, select_segments, &args, survivors);
    segments->count = tpcd_scan_counts(work, args.place, survivors);
    segments->hit_count = tpcd_scan_counts(work, args.first_hit, survivors).upper_bound;
    segments->split_room = tpcd_split_room(segments->count.upper_bound, work->detector.rows);
    segments->list =
        TPCD_TAKE(work, stage, tpcd_hit_list, tpcd_list_room(segments->count.upper_bound));
    segments->hit = TPCD_TAKE(work, stage, uint32_t, tpcd_hit_room(segments));
    segments->foreign = TPCD_TAKE(work, stage, uint8_t, tpcd_hit_room(segments));
    TPCD_LAUNCH(work, write_segments, &args, survivors);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_arena_rewind(&work->kept, kept_mark);
    tpcd_digest(work, TPCD_STAGE_extrapolation, segments->hit,
                segments->hit_count * sizeof *segments->hit);
    tpcd_digest(work, TPCD_STAGE_extrapolation, segments->foreign, segments->hit_count);
    tpcd_add_to_counter(work, TPCD_COUNT_segments, segments->count);
    tpcd_book_time(work, TPCD_STAGE_sector_tracks);
    return *segments;
}

tpcd_hit_lists tpcd_find_segments(tpcd_work *work, const tpcd_hits *hits)
{
    return run_rounds(work, hits, TPCD_LENGTH(tpcd_tracker_rounds), UINT32_MAX);
}

tpcd_hit_lists tpcd_sample_segments(tpcd_work *work, const tpcd_hits *hits, uint32_t seeds)
{
    return run_rounds(work, hits, 1, seeds / (uint32_t)work->detector.sectors + 1);
}
