#include "core/stages/collisions/search.h"

#include "core/stages/collisions/offset.h"
#include "core/stages/collisions/refit.h"

/* Each round looks among the votes that the earlier ones left unexplained. */
enum { ROUNDS = 3, REFITS = 3 };

static tpcd_pair_args find_peaks(tpcd_work *work, const tpcd_ballot *ballot)
{
    const uint32_t margin_bins =
        (uint32_t)TPCD_MIN(work->detector.drift_bins, (float)TPCD_MAX_BINS) + TPCD_EDGE_CELLS;
    tpcd_peak_args args = {.ballot = *ballot,
                           .first_time = -(float)margin_bins,
                           .cells = (work->frame->bins + 3 * margin_bins) * TPCD_CELLS_PER_BIN};
    const size_t cells = (size_t)args.cells * TPCD_SIDES;
    args.density = TPCD_TAKE(work, scratch, float, cells);
    args.is_peak = tpcd_take_counts(work, cells);
    TPCD_LAUNCH(work, sum_votes, &args, cells);
    TPCD_LAUNCH(work, flag_peaks, &args, cells);
    const tpcd_list peaks = tpcd_list_where(work, args.is_peak, cells);
    args.cell = peaks.items;
    args.peak = TPCD_TAKE(work, scratch, tpcd_peak, peaks.count.upper_bound);
    TPCD_LAUNCH_ON(work, measure_peaks, &args, peaks.count);
    TPCD_LAUNCH_ON(work, find_edges, &args, peaks.count);
    return (tpcd_pair_args){.detector = work->device_detector,
                            .peak = args.peak,
                            .cell = args.cell,
                            .peaks = peaks.count,
                            .cells = args.cells,
                            .first_time = args.first_time,
                            .choice =
                                TPCD_TAKE(work, scratch, tpcd_choice, peaks.count.upper_bound)};
}

/* A first pairing, which allows for a wrong drift velocity, measures it for the others. */
static void pair_peaks(tpcd_work *work, tpcd_pair_args *args, bool first)
{
    if (first) {
        TPCD_LAUNCH_ON(work, choose_peaks, args, args->peaks);
        TPCD_LAUNCH(work, measure_offset, args, 1);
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
    TPCD_LAUNCH_ON(work, found_vertices, &args, count);
    tpcd_sort(work, args.key, args.order, count, TPCD_VERTEX_KEY_BITS);
    TPCD_LAUNCH_ON(work, sort_vertices, &args, count);
    mixture->vertex = args.sorted;
    mixture->refitted = args.vertex;
    mixture->key = args.key;
    mixture->vertices = count;
}

static void refit(tpcd_work *work, tpcd_mixture_args *mixture)
{
    for (int i = 0; i < REFITS; i++) {
        tpcd_vertex *spare = mixture->vertex;
        TPCD_LAUNCH_ON(work, share_votes, mixture, mixture->ballot.count);
        TPCD_LAUNCH_ON(work, refit_vertices, mixture, mixture->vertices);
        mixture->vertex = mixture->refitted;
        mixture->refitted = spare;
    }
    TPCD_LAUNCH_ON(work, share_votes, mixture, mixture->ballot.count);
}

void tpcd_search_vertices(tpcd_work *work, tpcd_mixture_args *mixture)
{
    const uint32_t votes = mixture->ballot.count.upper_bound;
    mixture->offset = TPCD_TAKE_ZEROED(work, kept, tpcd_offset, 1);
    mixture->ballot.unclaimed = TPCD_TAKE(work, scratch, float, votes);
    mixture->stray = TPCD_TAKE(work, scratch, float, votes);
    mixture->total = TPCD_TAKE(work, scratch, float, votes);
    TPCD_LAUNCH_ON(work, expect_strays, mixture, mixture->ballot.count);
    for (int round = 0; round < ROUNDS; round++) {
        tpcd_pair_args pairs = find_peaks(work, &mixture->ballot);
        pairs.offset = mixture->offset;
        pair_peaks(work, &pairs, round == 0);
        /* A lone peak's edge may be a neighbour's, until that has claimed its votes. */
        add_vertices(work, &pairs, round > 0, mixture);
        refit(work, mixture);
    }
}
