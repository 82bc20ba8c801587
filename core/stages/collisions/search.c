#include "core/stages/collisions/search.h"

#include "core/stages/collisions/drift_offset.h"
#include "core/stages/collisions/refit.h"
#include "core/stages/collisions/trigger.h"

/* A collision's electrode time can lie outside the frame, so the density has a margin: one before
 * the frame and two after it. */
static tpcd_pair_args find_peaks(tpcd_work *work, const tpcd_sorted_estimates *estimates)
{
    const uint32_t margin_bins =
        (uint32_t)TPCD_MIN(tpcd_coarse_drift_bins(&work->detector), (float)TPCD_MAX_BINS) +
        TPCD_EXIT_HISTOGRAM_BINS;
    const uint32_t bins = work->frame->bins / (uint32_t)work->detector.rebinning;
    tpcd_peak_args args = {.estimates = *estimates,
                           .exit_bins =
                               2 * tpcd_max_z_bins(&work->detector) > TPCD_EXIT_HISTOGRAM_BINS
                                   ? TPCD_LONG_EXIT_HISTOGRAM_BINS
                                   : TPCD_EXIT_HISTOGRAM_BINS,
                           .first_time = -(float)margin_bins,
                           .cells = (bins + 3 * margin_bins) * TPCD_CELLS_PER_BIN};
    const size_t cells = (size_t)args.cells * TPCD_SIDES;
    args.density = TPCD_TAKE_ZEROED(work, scratch, uint32_t, cells);
    args.is_peak = tpcd_take_counts(work, cells);
    TPCD_LAUNCH_ON(work, sum_estimates, &args, estimates->count);
    TPCD_LAUNCH(work, flag_peaks, &args, cells);
    const tpcd_list peaks = tpcd_list_where(work, args.is_peak, cells);
    args.cell = peaks.items;
    args.peak = TPCD_TAKE(work, scratch, tpcd_peak, peaks.count.upper_bound);
    TPCD_LAUNCH_BLOCKS_ON(work, measure_peaks, &args, peaks.count);
    TPCD_LAUNCH_BLOCKS_ON(work, measure_exit_times, &args, peaks.count);
    return (tpcd_pair_args){
        .detector = work->device_detector,
        .peak = args.peak,
        .cell = args.cell,
        .peaks = peaks.count,
        .cells = args.cells,
        .first_time = args.first_time,
        .choice = TPCD_TAKE(work, scratch, tpcd_peak_choice, peaks.count.upper_bound)};
}

/* The first round pairs twice: loosely, to measure the drift offset, and then with that offset. */
static void pair_peaks(tpcd_work *work, tpcd_pair_args *args, bool first)
{
    if (first) {
        TPCD_LAUNCH_ON(work, choose_peaks, args, args->peaks);
        TPCD_LAUNCH(work, measure_drift_offset, args, 1);
    }
    args->offset_known = true;
    TPCD_LAUNCH_ON(work, choose_peaks, args, args->peaks);
}

static void add_vertices(tpcd_work *work, const tpcd_pair_args *pairs, bool takes_lone_peaks,
                         tpcd_mixture_args *mixture)
{
    const tpcd_count count = tpcd_sum_of(work, mixture->vertices, pairs->peaks);
    const tpcd_vertex_args args = {*pairs,
                                   takes_lone_peaks,
                                   mixture->vertex,
                                   mixture->vertices,
                                   TPCD_TAKE(work, scratch, tpcd_vertex, count.upper_bound),
                                   TPCD_TAKE(work, scratch, uint64_t, count.upper_bound),
                                   TPCD_TAKE(work, scratch, uint32_t, count.upper_bound),
                                   TPCD_TAKE(work, scratch, tpcd_vertex, count.upper_bound)};
    TPCD_LAUNCH_ON(work, make_vertices, &args, count);
    tpcd_sort(work, args.key, args.order, count, TPCD_VERTEX_KEY_BITS);
    TPCD_LAUNCH_ON(work, sort_vertices, &args, count);
    mixture->vertex = args.sorted;
    mixture->refitted = args.vertex;
    mixture->key = args.key;
    mixture->vertices = count;
}

/* Expectation and maximisation in turn. The last sum is for the vertices as they end up. */
static void refit(tpcd_work *work, tpcd_mixture_args *mixture)
{
    for (int i = 0; i < tpcd_collision_parameters.refits; i++) {
        tpcd_vertex *spare = mixture->vertex;
        TPCD_LAUNCH_ON(work, sum_mixture, mixture, mixture->estimates.count);
        TPCD_LAUNCH_BLOCKS_ON(work, refit_vertices, mixture, mixture->vertices);
        mixture->vertex = mixture->refitted;
        mixture->refitted = spare;
    }
    TPCD_LAUNCH_ON(work, sum_mixture, mixture, mixture->estimates.count);
}

static void find_trigger_vertex(tpcd_work *work, tpcd_mixture_args *mixture)
{
    const tpcd_trigger_vertex_args args = {
        find_peaks(work, &mixture->estimates), work->frame->time0,
        TPCD_TAKE_ZEROED(work, scratch, tpcd_vertex, 1), TPCD_TAKE(work, scratch, uint64_t, 1)};
    TPCD_LAUNCH(work, make_trigger_vertex, &args, 1);
    mixture->vertex = args.vertex;
    mixture->refitted = TPCD_TAKE(work, scratch, tpcd_vertex, 1);
    mixture->key = args.key;
    mixture->vertices = tpcd_exactly(1);
    refit(work, mixture);
}

void tpcd_search_vertices(tpcd_work *work, tpcd_mixture_args *mixture, int rounds)
{
    const uint32_t count = mixture->estimates.count.upper_bound;
    mixture->offset = TPCD_TAKE_ZEROED(work, kept, tpcd_drift_offset, 1);
    mixture->estimates.unexplained = TPCD_TAKE(work, scratch, float, count);
    mixture->background = TPCD_TAKE(work, scratch, float, count);
    mixture->total = TPCD_TAKE(work, scratch, float, count);
    TPCD_LAUNCH_ON(work, estimate_background, mixture, mixture->estimates.count);
    if (work->frame->triggered) {
        find_trigger_vertex(work, mixture);
        return;
    }
    for (int round = 0; round < rounds; round++) {
        tpcd_pair_args pairs = find_peaks(work, &mixture->estimates);
        pairs.offset = mixture->offset;
        pair_peaks(work, &pairs, round == 0);
        /* In the first round a lone peak's exit time may come from a larger neighbour's tracks,
         * since nothing has explained those yet. */
        add_vertices(work, &pairs, round > 0, mixture);
        refit(work, mixture);
    }
}
