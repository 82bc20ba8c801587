#include "core/stages/packing/packing.h"

#include "core/stages/packing/encode.h"
#include "core/stages/packing/model.h"

enum { MAX_CLUSTERS = 1 << 29 }; /* so that their words can be counted, even if all are odd */

static size_t stretches_of(tpcd_count clusters)
{
    return ((size_t)clusters.upper_bound + TPCD_CLUSTERS_PER_STRETCH - 1) /
           TPCD_CLUSTERS_PER_STRETCH;
}

static tpcd_chaining chain_legs(tpcd_work *work, const tpcd_tracking *t, const tpcd_rounding *host)
{
    const size_t sectors = (size_t)work->detector.sectors, clusters = t->hits.count.upper_bound;
    tpcd_rounding *rounding = TPCD_TAKE(work, scratch, tpcd_rounding, 1);
    tpcd_upload(work, rounding, host, sizeof *host);
    tpcd_leg_chain_args args = {
        {t->hits.detector, rounding, t->hits.clusters, t->hits.count, .counters = work->counters},
        t->legs,
        t->hits.owner,
        t->columns.qpt};
    tpcd_chaining *c = &args.chaining;
    c->role = t->hits.packed;
    c->length = tpcd_take_counts(work, clusters);
    c->sector_first = TPCD_TAKE(work, scratch, uint32_t, sectors + 1);
    c->odd_in_sector = tpcd_take_counts(work, sectors);
    TPCD_LAUNCH(work, find_sector_starts, c, sectors + 1);
    TPCD_LAUNCH_ON(work, screen_clusters, &args, c->count);
    TPCD_LAUNCH_ON(work, bid_for_chains, &args, args.legs.lists.count);
    TPCD_LAUNCH_ON(work, chain_legs, &args, args.legs.lists.count);
    return *c;
}

static float *take_with_margins(tpcd_work *work, size_t count)
{
    float *values = TPCD_TAKE(work, scratch, float, count + 2 * TPCD_LOOSE_MARGIN);
    return values ? values + TPCD_LOOSE_MARGIN : NULL;
}

/* Returns the number of odd clusters before each stretch. */
static const uint32_t *chain_loose(tpcd_work *work, const tpcd_chaining *chaining,
                                   const uint32_t *best_track)
{
    const size_t stretches = stretches_of(chaining->count), rows = tpcd_all_rows(&work->detector);
    tpcd_loose_args args = {*chaining, .best_track = best_track,
                            .odd_before = tpcd_take_counts(work, stretches)};
    const tpcd_arena_mark mark = work->scratch.top;
    args.loose_before = tpcd_take_counts(work, stretches);
    TPCD_LAUNCH(work, count_loose, &args, stretches);
    tpcd_scan(work, args.odd_before, stretches);
    args.count = tpcd_scan_counts(work, args.loose_before, stretches);
    const size_t loose = args.count.upper_bound;
    args.row_first = TPCD_TAKE(work, scratch, uint32_t, rows + 2);
    args.cluster = TPCD_TAKE(work, scratch, uint32_t, loose);
    args.row = TPCD_TAKE(work, scratch, uint32_t, loose);
    args.y = take_with_margins(work, loose);
    args.time = take_with_margins(work, loose);
    args.next = TPCD_TAKE(work, scratch, uint32_t, loose);
    args.bid = TPCD_TAKE_ZEROED(work, scratch, uint32_t, loose);
    TPCD_LAUNCH(work, list_loose, &args, stretches);
    TPCD_LAUNCH(work, find_loose_rows, &args, rows + 2);
    if (work->detector.config.drop_loopers && work->detector.has_field)
        TPCD_LAUNCH_ON(work, drop_streaks, &args, args.count);
    TPCD_LAUNCH_ON(work, link_loose, &args, args.count);
    TPCD_LAUNCH_ON(work, chain_loose, &args, args.count);
    tpcd_arena_rewind(&work->scratch, mark);
    return args.odd_before;
}

static void fill_blocks(tpcd_work *work, tpcd_block_args *a)
{
    const uint32_t sectors = (uint32_t)work->detector.sectors,
                   clusters = a->chaining.count.upper_bound;
    a->blocks = clusters / TPCD_BLOCK_CLUSTERS + 2 * sectors;
    a->sector = TPCD_TAKE(work, scratch, tpcd_sector_blocks, sectors + 1);
    a->block = TPCD_TAKE(work, kept, tpcd_packed_block, a->blocks);
    a->chained = TPCD_TAKE(work, scratch, uint32_t, a->blocks);
    a->code = TPCD_TAKE(work, scratch, tpcd_block_code, a->blocks);
    a->words = tpcd_take_counts(work, a->blocks);
    a->records = TPCD_TAKE(work, scratch, uint32_t,
                           (size_t)a->blocks * TPCD_RECORDS_PER_BLOCK * TPCD_RECORD_WORDS);
    tpcd_scan(work, a->chaining.length, clusters);
    TPCD_LAUNCH(work, plan_blocks, a, 1);
    TPCD_LAUNCH(work, describe_blocks, a, a->blocks);
    TPCD_LAUNCH_ON(work, place_records, a, a->chaining.count);
}

static void encode_blocks(tpcd_work *work, tpcd_block_args *a)
{
    /* The stride grows once the clusters give 4/3 of a sample. Blocks that are not full add places.
     */
    const uint32_t most_blocks =
        4 * TPCD_SAMPLE_CLUSTERS / TPCD_BLOCK_CLUSTERS + 2 * (uint32_t)work->detector.sectors;
    a->samples =
        TPCD_MIN(a->blocks, most_blocks) * TPCD_BLOCK_CLUSTERS / TPCD_LEAST_SAMPLE_STRIDE + 1;
    a->histograms =
        TPCD_MIN(a->chaining.count.upper_bound / TPCD_SAMPLE_CLUSTERS + 1, TPCD_MOST_HISTOGRAMS);
    a->histogram =
        TPCD_TAKE_ZEROED(work, scratch, uint32_t, (size_t)a->histograms * TPCD_CODE_ENTRIES);
    a->weight = TPCD_TAKE(work, kept, uint8_t, TPCD_CODE_ENTRIES);
    a->entry = TPCD_TAKE(work, scratch, uint32_t, TPCD_CODE_ENTRIES);
    a->raw = TPCD_TAKE(work, scratch, uint32_t, (size_t)a->blocks * TPCD_RAW_WORDS_PER_BLOCK);
    TPCD_LAUNCH(work, predict_blocks, a, a->blocks);
    TPCD_LAUNCH(work, sample_entries, a, a->samples);
    TPCD_LAUNCH(work, make_code_tables, a, TPCD_CODE_TABLES);
    TPCD_LAUNCH(work, encode_blocks, a, a->blocks);
}

tpcd_packing tpcd_pack(tpcd_work *work, const tpcd_tracking *tracking)
{
    const tpcd_arena_mark mark = work->scratch.top;
    tpcd_rounding *rounding = TPCD_TAKE(work, host, tpcd_rounding, 1);
    if (tracking->hits.count.upper_bound > MAX_CLUSTERS)
        TPCD_WORK_FAIL(work, "the frame is too large to pack: it has over %d clusters",
                       MAX_CLUSTERS);
    if (work->failed)
        return (tpcd_packing){0};
    tpcd_choose_rounding(&work->detector.config, rounding);
    tpcd_block_args args = {.chaining = chain_legs(work, tracking, rounding)};
    args.odd_before = chain_loose(work, &args.chaining, tracking->hits.owner);
    fill_blocks(work, &args);
    encode_blocks(work, &args);
    const size_t words = tpcd_scan_counts(work, args.words, args.blocks).upper_bound;
    args.data = TPCD_TAKE(work, kept, uint32_t, words);
    TPCD_LAUNCH_BLOCKS(work, join_blocks, &args, args.blocks);
    TPCD_LAUNCH(work, copy_odd_clusters, &args, stretches_of(args.chaining.count));

    tpcd_packing packing = {&rounding->model, .blocks = args.blocks};
    packing.weight = tpcd_fetch_result(work, TPCD_STAGE_packing, args.weight, TPCD_CODE_ENTRIES);
    packing.block =
        tpcd_fetch_result(work, TPCD_STAGE_packing, args.block, args.blocks * sizeof *args.block);
    packing.data =
        tpcd_fetch_result(work, TPCD_STAGE_packing, args.data, words * sizeof *args.data);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_packing);
    return packing;
}

tpcd_packed tpcd_finish_packing(tpcd_work *work, const tpcd_packing *packing)
{
    uint8_t *model = TPCD_TAKE(work, host, uint8_t, TPCD_MAX_MODEL_BYTES);
    tpcd_packed packed = {model, .block = packing->block, .data = (const uint8_t *)packing->data};
    if (work->failed)
        return packed;
    packed.model_bytes = tpcd_write_model(packing->model, packing->weight, model);
    while (packed.blocks < packing->blocks && packing->block[packed.blocks].clusters)
        packed.blocks++;
    return packed;
}
