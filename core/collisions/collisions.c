#include "core/collisions/collisions.h"

#include "core/collisions/pairs.h"

static tpcd_vote_args cast_votes(tpcd_work *work, const tpcd_legs *legs, const tpcd_chains *chains)
{
    const uint32_t count = chains->count;
    const tpcd_vote_args args = {work->device_detector,
                                 *legs,
                                 *chains,
                                 TPCD_TAKE(work, scratch, tpcd_vote, count),
                                 TPCD_TAKE(work, scratch, uint64_t, count),
                                 TPCD_TAKE(work, scratch, uint32_t, count),
                                 TPCD_TAKE(work, scratch, tpcd_vote, count)};
    tpcd_launch(work, TPCD_KERNEL_cast_votes, &args, count);
    return args;
}

static void find_peaks(tpcd_work *work, const tpcd_vote_args *votes, tpcd_pair_args *pairs)
{
    const uint32_t count = votes->chains.count;
    const uint32_t margin_bins =
        (uint32_t)TPCD_MIN(work->detector.drift_bins, (float)TPCD_MAX_BINS) + TPCD_EDGE_CELLS;
    tpcd_sort(work, votes->key, votes->order, count, TPCD_VOTE_KEY_BITS);
    tpcd_launch(work, TPCD_KERNEL_sort_votes, votes, count);
    tpcd_peak_args args = {.detector = work->device_detector,
                           .key = votes->key,
                           .vote = votes->sorted,
                           .votes = count,
                           .first_time = -(float)margin_bins,
                           .cells = (work->frame->bins + 3 * margin_bins) * TPCD_CELLS_PER_BIN};
    const size_t cells = (size_t)args.cells * TPCD_SIDES;
    args.density = TPCD_TAKE(work, scratch, float, cells);
    args.is_peak = tpcd_take_counts(work, cells);
    tpcd_launch(work, TPCD_KERNEL_sum_votes, &args, cells);
    tpcd_launch(work, TPCD_KERNEL_flag_peaks, &args, cells);
    const tpcd_list peaks = tpcd_list_where(work, args.is_peak, cells);
    pairs->cell = args.cell = peaks.items;
    pairs->peak = args.peak = TPCD_TAKE(work, scratch, tpcd_peak, peaks.count);
    tpcd_launch(work, TPCD_KERNEL_measure_peaks, &args, peaks.count);
    pairs->peaks = peaks.count;
    pairs->cells = args.cells;
    pairs->first_time = args.first_time;
}

/* A first pairing, which allows for a wrong drift velocity, measures it for the second. */
static tpcd_list pair_peaks(tpcd_work *work, tpcd_pair_args *args)
{
    const uint32_t peaks = args->peaks;
    args->choice = TPCD_TAKE(work, scratch, tpcd_choice, peaks);
    args->vertex = TPCD_TAKE(work, scratch, tpcd_vertex, peaks);
    args->founds = tpcd_take_counts(work, peaks);
    args->peak_collision = TPCD_TAKE_ZEROED(work, scratch, int32_t, peaks);
    tpcd_launch(work, TPCD_KERNEL_choose_peaks, args, peaks);
    tpcd_launch(work, TPCD_KERNEL_measure_offset, args, peaks > 0);
    args->offset_known = true;
    tpcd_launch(work, TPCD_KERNEL_choose_peaks, args, peaks);
    tpcd_launch(work, TPCD_KERNEL_found_collisions, args, peaks);
    return tpcd_list_where(work, args->founds, peaks);
}

static void fetch_collisions(tpcd_work *work, const tpcd_pair_args *args)
{
    tpcd_collisions *host = &work->result->collisions;
    const size_t count = host->count = args->collisions.count;
#define FETCH_COLUMN(type, name, values)                                                           \
    host->name = tpcd_fetch_result(work, TPCD_STAGE_collisions, args->collisions.name,             \
                                   count * sizeof(type));
    TPCD_COLLISION_COLUMNS(FETCH_COLUMN)
    const float *offset = tpcd_fetch(work, args->offset, TPCD_OFFSET_VALUES * sizeof *offset);
    if (tpcd_wait(work) && offset[3] > 0) {
        host->drift_bins = work->detector.drift_bins - offset[2];
        host->drift_weight = offset[3];
    }
    work->result->counter[TPCD_COUNT_collisions] = count;
}

void tpcd_find_collisions(tpcd_work *work, const tpcd_legs *legs, const tpcd_chains *chains,
                          const tpcd_tracks *tracks)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_vote_args votes = cast_votes(work, legs, chains);
    tpcd_pair_args args = {.detector = work->device_detector,
                           .offset = TPCD_TAKE_ZEROED(work, scratch, float, TPCD_OFFSET_VALUES),
                           .vote = votes.vote,
                           .legs = *legs,
                           .chains = *chains,
                           .track_collision = tracks->collision,
                           .sigma_time0 = tracks->sigma_time0};
    if (work->detector.config.find_collisions && !work->frame->triggered && chains->count)
        find_peaks(work, &votes, &args);
    const tpcd_list founders = pair_peaks(work, &args);
    const uint32_t count = args.collisions.count = founders.count;
    args.founder = founders.items;
    args.key = TPCD_TAKE(work, scratch, uint64_t, count);
    tpcd_launch(work, TPCD_KERNEL_key_collisions, &args, count);
    tpcd_sort(work, args.key, args.founder, count, TPCD_COLLISION_KEY_BITS);
#define TAKE_COLUMN(type, name, values) args.collisions.name = TPCD_TAKE(work, kept, type, count);
    TPCD_COLLISION_COLUMNS(TAKE_COLUMN)
    tpcd_launch(work, TPCD_KERNEL_write_collisions, &args, count);
    tpcd_launch(work, TPCD_KERNEL_join_collisions, &args, chains->count);
    fetch_collisions(work, &args);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_collisions);
}
