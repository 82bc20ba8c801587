#include "core/stages/fit/fit.h"

#include "core/stages/fit/batches.h"
#include "core/stages/fit/constraint.h"
#include "core/stages/fit/lists.h"
#include "core/stages/fit/map_errors.h"
#include "core/stages/fit/pileup.h"
#include "core/stages/fit/publish.h"
#include "core/stages/fit/repeats.h"

/* About as many threads of this kernel as an H100 holds at once. */
static const uint32_t MAX_FITTERS = 48 << 10;

static void fit_lists(tpcd_work *work, tpcd_fit_args args, tpcd_list which)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const bool most = which.count.upper_bound > args.legs.lists.count.upper_bound / 2;
    const tpcd_batch_args batches = {
        args.hits,
        args.legs.lists,
        which.items,
        TPCD_TAKE(work, scratch, uint64_t, which.count.upper_bound),
        TPCD_TAKE(work, scratch, uint32_t, which.count.upper_bound),
        most && work->backend->host_is_device ? TPCD_SHORT_PERIOD_CELLS : TPCD_LONG_PERIOD_CELLS};
    TPCD_LAUNCH_ON(work, key_lists, &batches, which.count);
    tpcd_sort(work, batches.key, batches.order, which.count, TPCD_BATCH_KEY_BITS);
    args.order = batches.order;
    args.counters = work->counters;
    args.lists = which.count;
    if (!work->backend->host_is_device) {
        const size_t warps =
            (TPCD_MIN(which.count.upper_bound, MAX_FITTERS) + TPCD_WARP_THREADS - 1) /
            TPCD_WARP_THREADS;
        args.fitters = (uint32_t)warps * TPCD_WARP_THREADS;
        args.rows = TPCD_TAKE(work, scratch, tpcd_fit_row,
                              (size_t)args.fitters * (size_t)work->detector.rows);
        args.samples = TPCD_TAKE(work, scratch, tpcd_sample,
                                 (size_t)args.fitters * (size_t)work->detector.rows);
    }
    TPCD_LAUNCH_ON(work, fit_lists, &args, args.fitters ? tpcd_exactly(args.fitters) : which.count);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_fit);
}

void tpcd_refit(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs, tpcd_list which)
{
    fit_lists(work, (tpcd_fit_args){.hits = *hits, .legs = *legs}, which);
}

tpcd_legs tpcd_fit_all(tpcd_work *work, const tpcd_hits *hits, const tpcd_hit_lists *lists)
{
    const uint32_t room = tpcd_list_room(lists->count.upper_bound);
    const tpcd_legs legs = {*lists, TPCD_TAKE(work, stage, tpcd_fit, room),
                            TPCD_TAKE(work, stage, uint8_t, tpcd_hit_room(lists)), NULL};
    tpcd_refit(work, hits, &legs, (tpcd_list){NULL, lists->count});
    return legs;
}

tpcd_tracks tpcd_take_tracks(tpcd_work *work, uint32_t count)
{
    tpcd_tracks tracks = {.count = count};
#define TAKE_COLUMN(type, name, values)                                                            \
    tracks.name = TPCD_TAKE(work, kept, type, (size_t)count * (values));
    TPCD_TRACK_COLUMNS(TAKE_COLUMN)
#define TAKE_OFFSETS(offsets, ...)                                                                 \
    tracks.offsets = TPCD_TAKE_ZEROED(work, kept, uint32_t, (size_t)count + 1);
    TPCD_TRACK_LISTS(TAKE_OFFSETS)
    return tracks;
}

void tpcd_refit_tracks(tpcd_work *work, const tpcd_tracking *tracking, tpcd_list which)
{
    fit_lists(work, (tpcd_fit_args){.hits = tracking->hits, .legs = tracking->legs, .final = true},
              which);
}

void tpcd_time_pileup(tpcd_work *work, const tpcd_tracking *tracking)
{
    if (!work->frame->triggered || !work->detector.config.pileup)
        return;
    const tpcd_arena_mark mark = work->scratch.top;
    const uint32_t lists = tracking->legs.lists.count.upper_bound;
    const tpcd_pileup_args args = {work->device_detector, tracking->legs, tracking->chains,
                                   tpcd_take_counts(work, lists), work->counters};
    TPCD_LAUNCH_ON(work, release_pileup, &args, tracking->chains.count);
    tpcd_refit_tracks(work, tracking, tpcd_list_where(work, args.needs_refit, lists));
    tpcd_arena_rewind(&work->scratch, mark);
}

void tpcd_update_fits(tpcd_work *work, const tpcd_tracking *tracking,
                      const uint32_t *new_conditions)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const uint32_t lists = tracking->legs.lists.count.upper_bound;
    const tpcd_publish_args args = {.hits = tracking->hits,
                                    .legs = tracking->legs,
                                    .chains = tracking->chains,
                                    .trigger_time0 = work->frame->time0,
                                    .new_conditions = new_conditions,
                                    .needs_refit = tpcd_take_counts(work, lists)};
    TPCD_LAUNCH_ON(work, plan_refits, &args, tracking->chains.count);
    fit_lists(
        work,
        (tpcd_fit_args){
            .hits = args.hits, .legs = args.legs, .final = true, .new_conditions = new_conditions},
        tpcd_list_where(work, args.needs_refit, lists));
    tpcd_arena_rewind(&work->scratch, mark);
}

static void mark_repeats(tpcd_work *work, const tpcd_tracking *tracking)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_count tracks = tracking->chains.count;
    tpcd_repeat_args args = {.legs = tracking->legs,
                             .chains = tracking->chains,
                             .first_slot = tpcd_take_counts(work, tracks.upper_bound)};
    TPCD_LAUNCH_ON(work, size_hit_sets, &args, tracks);
    const tpcd_count slots = tpcd_scan_counts(work, args.first_slot, tracks.upper_bound);
    args.slot = TPCD_TAKE(work, scratch, uint32_t, slots.upper_bound);
    TPCD_LAUNCH_ON(work, mark_repeats, &args, tracks);
    tpcd_arena_rewind(&work->scratch, mark);
}

static tpcd_tracks fetch_tracks(tpcd_work *work, const tpcd_tracks *columns, tpcd_count count,
                                tpcd_count fitted, tpcd_count rejected)
{
    const tpcd_output output = work->detector.config.output;
    const bool tracks = output.messages & TPCD_OUTPUT_TRACKS, lists = tpcd_output_has_lists(output);
    tpcd_tracks host = {0};
    const tpcd_count offsets = tpcd_exactly(count.upper_bound + 1);
#define FETCH(wanted, name, rows, values)                                                          \
    host.name = tpcd_fetch_result_if(work, wanted, TPCD_STAGE_fit, columns->name, rows,            \
                                     (values) * sizeof *host.name)
#define FETCH_COLUMN(type, name, values) FETCH(tracks, name, count, values);
    TPCD_TRACK_COLUMNS(FETCH_COLUMN)
    FETCH(tracks, first_cluster, offsets, 1);
    FETCH(lists, first_rejected, offsets, 1);
#define FETCH_FITTED(type, name, values) FETCH(lists, name, fitted, values);
#define FETCH_REJECTED(type, name, values) FETCH(lists, name, rejected, values);
    TPCD_FITTED_COLUMNS(FETCH_FITTED)
    TPCD_REJECTED_COLUMNS(FETCH_REJECTED)
    return host;
}

static void write_tracks(tpcd_work *work, tpcd_publish_args args, bool to_reference)
{
    args.to_reference = to_reference;
    TPCD_LAUNCH_ON(work, publish_tracks, &args, args.chains.count);
    if (work->detector.correction)
        TPCD_LAUNCH_ON(work, add_map_errors, &args, args.chains.count);
}

tpcd_tracks tpcd_finish_fit(tpcd_work *work, tpcd_tracking *tracking)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const uint32_t count = tracking->chains.count.upper_bound;
    tpcd_publish_args args = {.hits = tracking->hits,
                              .legs = tracking->legs,
                              .chains = tracking->chains,
                              .trigger_time0 = work->frame->time0,
                              .tracks = tracking->columns,
                              .counters = work->counters};
    tpcd_update_fits(work, tracking, NULL);
    mark_repeats(work, tracking);

    tpcd_tracks *columns = &args.tracks;
    TPCD_LAUNCH_ON(work, count_track_clusters, &args, args.chains.count);
    const tpcd_count fitted = tpcd_scan_counts(work, columns->first_cluster, count);
    const tpcd_count rejected = tpcd_scan_counts(work, columns->first_rejected, count);
#define TAKE_FITTED(type, name, values)                                                            \
    columns->name = TPCD_TAKE(work, kept, type, (size_t)fitted.upper_bound * (values));
#define TAKE_REJECTED(type, name, values)                                                          \
    columns->name = TPCD_TAKE(work, kept, type, (size_t)rejected.upper_bound * (values));
    TPCD_FITTED_COLUMNS(TAKE_FITTED)
    TPCD_REJECTED_COLUMNS(TAKE_REJECTED)
    /* With a map the constraint reads `cov` at the innermost cluster, so the states move later. */
    const bool moves = work->detector.config.to_reference;
    write_tracks(work, args, moves && !work->detector.correction);
    const tpcd_constraint_args constraint = {args.hits.detector, args.legs, args.chains,
                                             tracking->origins.collisions, *columns};
    TPCD_LAUNCH_ON(work, constrain_tracks, &constraint, args.chains.count);
    if (moves && work->detector.correction)
        write_tracks(work, args, true);
    tracking->columns = *columns;
    tpcd_add_to_counter(work, TPCD_COUNT_fit_outliers, rejected);

    const tpcd_tracks host = fetch_tracks(work, columns, args.chains.count, fitted, rejected);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_fit);
    return host;
}
