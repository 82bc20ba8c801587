#include "core/stages/clusters/clusters.h"

#include "core/stages/clusters/tiles.h"

/* Offsets are 32 bits wide, and loops step past their end. */
static const uint64_t MAX_DIGITS = 4000000000;

/* Collisions give 7 to 11; noise alone gives 1, but few clusters. */
enum { EXPECTED_DIGITS_PER_CLUSTER = 5 };

tpcd_clusters tpcd_take_clusters(tpcd_work *work, size_t capacity)
{
    if (capacity > TPCD_MAX_FRAME_CLUSTERS)
        TPCD_WORK_FAIL(work, "the frame has %zu clusters, over the limit of %d", capacity,
                       TPCD_MAX_FRAME_CLUSTERS);
    tpcd_clusters c;
#define TAKE_COLUMN(type, name, values)                                                            \
    c.name = tpcd_take(work, &work->kept, capacity + TPCD_SPARE_CLUSTERS, sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(TAKE_COLUMN)
#undef TAKE_COLUMN
    c.count = work->failed ? 0 : (uint32_t)capacity;
    return c;
}

tpcd_clusters tpcd_fetch_clusters(tpcd_work *work, const tpcd_device_clusters *clusters)
{
    tpcd_clusters host = {.count = clusters->count.upper_bound};
#define FETCH_COLUMN(type, name, values)                                                           \
    host.name =                                                                                    \
        tpcd_fetch_rows(work, clusters->columns.name, clusters->count, sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(FETCH_COLUMN)
#undef FETCH_COLUMN
    return host;
}

void tpcd_digest_clusters(tpcd_work *work, const tpcd_device_clusters *clusters)
{
#define DIGEST_COLUMN(type, name, values)                                                          \
    tpcd_digest(work, TPCD_STAGE_clusters, clusters->columns.name,                                 \
                clusters->count.upper_bound * sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(DIGEST_COLUMN)
#undef DIGEST_COLUMN
}

static uint64_t all_digits(const tpcd_clustering *clustering)
{
    uint64_t digits = 0;
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        digits += clustering->sector_digits[sector];
    return digits;
}

static size_t digits_in(const tpcd_frame *frame, tpcd_encoding encoding)
{
    size_t count = 0;
    for (size_t i = 0; i < frame->piece_count; i++)
        count += frame->pieces[i].encoding == encoding ? frame->pieces[i].count : 0;
    return count;
}

/* Puts all sectors' digits of an encoding side by side, so that one launch covers the frame. */
static tpcd_digit_source upload_digits(tpcd_work *work, tpcd_encoding encoding)
{
    const tpcd_frame *frame = work->frame;
    const size_t sectors = (size_t)work->detector.sectors, count = digits_in(frame, encoding);
    if (count == 0)
        return (tpcd_digit_source){0};
    uint32_t *begin = TPCD_TAKE(work, host, uint32_t, sectors + 1);
    uint32_t *device_begin = TPCD_TAKE(work, scratch, uint32_t, sectors + 1);
    tpcd_digit *digits = TPCD_TAKE(work, scratch, tpcd_digit, count);
    if (work->failed)
        return (tpcd_digit_source){0};
    uint32_t next[TPCD_MAX_SECTORS] = {0};
    for (size_t i = 0; i < frame->piece_count; i++)
        if (frame->pieces[i].encoding == encoding)
            next[frame->pieces[i].sector] += (uint32_t)frame->pieces[i].count;
    begin[0] = 0;
    for (size_t sector = 0; sector < sectors; sector++) {
        begin[sector + 1] = begin[sector] + next[sector];
        next[sector] = begin[sector];
    }
    for (size_t i = 0; i < frame->piece_count; i++) {
        const tpcd_piece *piece = &frame->pieces[i];
        if (piece->encoding != encoding)
            continue;
        tpcd_upload(work, digits + next[piece->sector], piece->digits,
                    piece->count * sizeof *digits);
        next[piece->sector] += (uint32_t)piece->count;
    }
    tpcd_upload(work, device_begin, begin, (sectors + 1) * sizeof *begin);
    return (tpcd_digit_source){digits, device_begin, tpcd_exactly((uint32_t)count),
                               encoding == TPCD_ENCODING_WIDE};
}

static tpcd_digit_source decode_pages(tpcd_work *work, tpcd_page_args *pages, tpcd_count digits)
{
    pages->digits = TPCD_TAKE(work, scratch, tpcd_digit, digits.upper_bound);
    TPCD_LAUNCH(work, decode_pages, pages, pages->pages);
    TPCD_LAUNCH_BLOCKS(work, decode_dense_pages, pages, pages->pages);
    return (tpcd_digit_source){pages->digits, pages->sector_begin, digits, false};
}

void tpcd_release_pieces(const tpcd_frame *frame)
{
    for (size_t i = 0; frame->piece_done && i < frame->piece_count; i++)
        frame->piece_done(&frame->pieces[i]);
}

/* Returns an upper bound on the digits. */
static size_t bucket_digits(tpcd_work *work, tpcd_clustering *clustering, tpcd_bucket_args *args)
{
    tpcd_page_args pages = tpcd_survey_pages(work, &clustering->pages);
    const tpcd_count in_pages = tpcd_scan_counts(work, pages.begin, pages.pages);
    const size_t count = all_digits(clustering) + in_pages.upper_bound;
    const size_t rows = tpcd_all_rows(&work->detector), buckets = rows * args->slots;
    args->begin = tpcd_take_counts(work, buckets);
    args->noisy = TPCD_TAKE_ZEROED(work, scratch, uint32_t, rows * work->detector.pad_words);
    args->sector_noisy_pads = TPCD_TAKE_ZEROED(work, kept, uint32_t, TPCD_MAX_SECTORS);
    args->bucketed = TPCD_TAKE(work, scratch, tpcd_bucket_digit, count);

    const tpcd_arena_mark mark = work->scratch.top;
    args->filled = tpcd_take_counts(work, buckets);
    tpcd_digit_source sources[3];
    sources[0] = upload_digits(work, TPCD_ENCODING_PLAIN);
    sources[1] = decode_pages(work, &pages, in_pages);
    sources[2] = upload_digits(work, TPCD_ENCODING_WIDE);
    for (size_t i = 0; i < TPCD_LENGTH(sources); i++) {
        args->source = sources[i];
        TPCD_LAUNCH(work, count_digits, args, tpcd_batch_threads(sources[i].count.upper_bound));
    }
    tpcd_scan(work, args->begin, buckets);
    /* A frame that exceeds its forecast needs its digits again. */
    if (!work->counts.forecast && tpcd_wait(work))
        tpcd_release_pieces(work->frame);
    for (size_t i = 0; i < TPCD_LENGTH(sources); i++) {
        args->source = sources[i];
        TPCD_LAUNCH(work, bucket_digits, args, tpcd_batch_threads(sources[i].count.upper_bound));
    }
    tpcd_arena_rewind(&work->scratch, mark);

    if (work->detector.config.mask_noisy_pads)
        TPCD_LAUNCH_BLOCKS(work, find_noisy_pads, args, rows * work->detector.pad_words);
    clustering->fetched_noisy_pads =
        tpcd_fetch(work, args->sector_noisy_pads, sizeof clustering->sector_noisy_pads);
    return count;
}

static void cluster_tiles(tpcd_work *work, tpcd_tile_args *args, uint32_t capacity)
{
    const size_t rows = tpcd_all_rows(&work->detector);
    tpcd_found_clusters *found = &args->found;
    found->capacity = capacity;
    found->count = TPCD_TAKE_ZEROED(work, scratch, uint32_t, 1);
    found->key = TPCD_TAKE(work, scratch, uint64_t, capacity);
    found->payload = TPCD_TAKE(work, scratch, uint64_t, capacity);
    found->arrival = TPCD_TAKE(work, scratch, uint32_t, capacity);
    found->begin = tpcd_take_counts(work, rows * found->slots);
    TPCD_LAUNCH_BLOCKS(work, cluster_tile, args, rows * args->spans * args->tiles);
}

static void order_clusters(tpcd_work *work, tpcd_found_clusters *found, tpcd_count count)
{
    tpcd_scan(work, found->begin, (size_t)tpcd_all_rows(&work->detector) * found->slots);
    found->bucketed_key = TPCD_TAKE(work, scratch, uint64_t, count.upper_bound);
    found->bucketed_payload = TPCD_TAKE(work, scratch, uint64_t, count.upper_bound);
    found->columns = tpcd_take_clusters(work, count.upper_bound);
    TPCD_LAUNCH_ON(work, bucket_clusters, found, count);
    TPCD_LAUNCH_ON(work, write_clusters, found, count);
}

static void find_with_kernels(tpcd_work *work, tpcd_clustering *clustering)
{
    const uint32_t bins = work->frame->bins, slots = (bins + TPCD_SLOT_BINS - 1) / TPCD_SLOT_BINS;
    int most_pads = 1;
    for (int row = 0; row < work->detector.rows; row++)
        most_pads = TPCD_MAX(most_pads, work->detector.pads[row]);
    tpcd_tile_args args = {.buckets = {.detector = work->device_detector,
                                       .bins = bins,
                                       .slots = slots,
                                       .counters = work->counters},
                           .spans = (uint32_t)tpcd_row_spans(most_pads),
                           .tiles = (slots - 1) / tpcd_tile_slots(most_pads) + 1,
                           .found = {.slots = slots, .rows = (uint32_t)work->detector.rows}};
    const size_t digits = bucket_digits(work, clustering, &args.buckets);

    const tpcd_arena_mark mark = work->scratch.top;
    cluster_tiles(work, &args, tpcd_expect(work, (uint32_t)(digits / EXPECTED_DIGITS_PER_CLUSTER)));
    const tpcd_count found = tpcd_count_at(work, args.found.count, UINT32_MAX);
    if (found.upper_bound > args.found.capacity) {
        tpcd_arena_rewind(&work->scratch, mark);
        tpcd_zero(work, work->counters + TPCD_COUNT_digits_repeated, sizeof *work->counters);
        cluster_tiles(work, &args, found.upper_bound);
    }
    order_clusters(work, &args.found, found);
    clustering->clusters.columns = args.found.columns;
    clustering->clusters.count = found;
}

/* Counts the plain digits. Pages are held to the same limit, since no byte holds two digits. */
static void admit_pieces(tpcd_work *work, tpcd_clustering *clustering)
{
    uint64_t digits = 0;
    for (size_t i = 0; i < work->frame->piece_count; i++) {
        const tpcd_piece *piece = &work->frame->pieces[i];
        if (piece->sector >= (uint32_t)work->detector.sectors)
            TPCD_WORK_FAIL(work, "digits of sector %u, in a detector with %d sectors",
                           piece->sector, work->detector.sectors);
        else if (piece->encoding == TPCD_ENCODING_PAGES)
            tpcd_admit_pages(work, &clustering->pages, piece);
        else
            clustering->sector_digits[piece->sector] += (uint32_t)piece->count;
        digits += piece->count;
    }
    if (digits > MAX_DIGITS)
        TPCD_WORK_FAIL(work, "the frame has %llu digits or bytes of pages, over the limit of %llu",
                       (unsigned long long)digits, (unsigned long long)MAX_DIGITS);
}

void tpcd_make_clusters(tpcd_work *work, const tpcd_wiring *wiring, tpcd_clustering *clustering)
{
    const tpcd_arena_mark mark = work->scratch.top;
    tpcd_device_clusters *clusters = &clustering->clusters;
    *clustering =
        (tpcd_clustering){.clusters.last_time = (float)work->frame->bins, .pages.wiring = wiring};
    admit_pieces(work, clustering);
    if (work->failed)
        return;
    if (work->frame->clusters)
        *clusters = tpcd_adopt_clusters(work, work->frame->clusters);
#ifdef __x86_64__
    else if (work->backend->uses_avx2 && !tpcd_has_wide_rows(&work->detector.config) &&
             digits_in(work->frame, TPCD_ENCODING_WIDE) == 0)
        tpcd_find_clusters_avx2(work, clustering);
#endif
    else
        find_with_kernels(work, clustering);
    tpcd_arena_rewind(&work->scratch, mark);
    if (work->failed)
        clusters->count = tpcd_exactly(0);
    tpcd_digest_clusters(work, clusters);
}

void tpcd_finish_clusters(tpcd_work *work, tpcd_clustering *clustering)
{
    clustering->triggers = tpcd_finish_decoding(work, &clustering->pages);
    for (int sector = 0; sector < work->detector.sectors; sector++) {
        clustering->sector_digits[sector] += clustering->pages.sector_digits[sector];
        if (clustering->fetched_noisy_pads)
            clustering->sector_noisy_pads[sector] = clustering->fetched_noisy_pads[sector];
        work->measured.counter[TPCD_COUNT_noisy_pads] += clustering->sector_noisy_pads[sector];
    }
    work->measured.counter[TPCD_COUNT_digits] = all_digits(clustering);
}
