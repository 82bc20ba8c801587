#include "core/clusters/clusters.h"

#include "core/clusters/tiles.h"
#include "core/pages/pages.h"

/* Offsets are 32 bits wide, and loops step past their end. */
static const uint64_t MAX_DIGITS = 4000000000;

/* Collisions give 7 to 11; noise alone gives 1, but few clusters. */
enum { EXPECTED_DIGITS_PER_CLUSTER = 5 };

void tpcd_take_clusters(tpcd_work *work, size_t count)
{
    if (count > TPCD_MAX_FRAME_CLUSTERS)
        TPCD_WORK_FAIL(work, "the frame has %zu clusters, over the limit of %d", count,
                       TPCD_MAX_FRAME_CLUSTERS);
    tpcd_clusters *c = &work->clusters;
#define TAKE_COLUMN(name)                                                                          \
    c->name = tpcd_take(work, &work->kept, count + TPCD_SPARE_CLUSTERS, sizeof *c->name);
    TPCD_CLUSTER_COLUMNS(TAKE_COLUMN)
#undef TAKE_COLUMN
    c->count = work->failed ? 0 : (uint32_t)count;
}

static uint64_t all_digits(const tpcd_work *work)
{
    uint64_t digits = 0;
    for (int sector = 0; sector < work->detector.sectors; sector++)
        digits += work->result->sector_digits[sector];
    return digits;
}

/* Puts all sectors' digits side by side, so that one launch covers the frame. */
static void upload_digits(tpcd_work *work, tpcd_bucket_args *args, tpcd_page_args *pages)
{
    const tpcd_frame *frame = work->frame;
    const size_t sectors = (size_t)work->detector.sectors;
    uint32_t *begin = TPCD_TAKE(work, host, uint32_t, sectors + 1);
    uint32_t *device_begin = TPCD_TAKE(work, scratch, uint32_t, sectors + 1);
    tpcd_digit *digits = TPCD_TAKE(work, scratch, tpcd_digit, all_digits(work));
    if (work->failed)
        return;
    uint32_t end[TPCD_MAX_SECTORS]; /* plain digits fill a sector from its end */
    begin[0] = 0;
    for (size_t sector = 0; sector < sectors; sector++)
        end[sector] = begin[sector + 1] = begin[sector] + work->result->sector_digits[sector];
    for (size_t i = 0; i < frame->piece_count; i++) {
        const tpcd_piece *piece = &frame->pieces[i];
        if (piece->encoding == TPCD_ENCODING_PAGES)
            continue;
        end[piece->sector] -= (uint32_t)piece->count;
        tpcd_upload(work, digits + end[piece->sector], piece->digits,
                    piece->count * sizeof *digits);
    }
    tpcd_upload(work, device_begin, begin, (sectors + 1) * sizeof *begin);
    args->digits = pages->digits = digits;
    args->sector_begin = device_begin;
    tpcd_launch(work, TPCD_KERNEL_decode_pages, pages, pages->pages);
}

static tpcd_bucket_args bucket_digits(tpcd_work *work)
{
    tpcd_page_args pages = tpcd_survey_pages(work);
    const size_t count = all_digits(work);
    const tpcd_frame *frame = work->frame;
    const size_t rows = tpcd_all_rows(&work->detector);
    tpcd_bucket_args args = {.detector = work->device_detector,
                             .bins = frame->bins,
                             .slots = (frame->bins + TPCD_SLOT_BINS - 1) / TPCD_SLOT_BINS,
                             .counters = work->counters};
    const size_t buckets = rows * args.slots;
    args.begin = tpcd_take_counts(work, buckets);
    args.noisy = TPCD_TAKE_ZEROED(work, scratch, uint32_t, rows * TPCD_PAD_WORDS);
    args.sector_noisy_pads = tpcd_take_counts(work, (size_t)work->detector.sectors);
    args.bucketed = TPCD_TAKE(work, scratch, tpcd_bucket_digit, count);

    const tpcd_arena_mark mark = work->scratch.top;
    args.filled = tpcd_take_counts(work, buckets);
    upload_digits(work, &args, &pages);
    tpcd_launch(work, TPCD_KERNEL_count_digits, &args, count);
    tpcd_scan_counts(work, args.begin, buckets);
    /* The scan has waited for the uploads. */
    for (size_t i = 0; frame->piece_done && i < frame->piece_count; i++)
        frame->piece_done(&frame->pieces[i]);
    tpcd_launch(work, TPCD_KERNEL_bucket_digits, &args, count);
    tpcd_arena_rewind(&work->scratch, mark);

    if (work->detector.config.mask_noisy_pads)
        tpcd_launch(work, TPCD_KERNEL_find_noisy_pads, &args, rows * TPCD_PAD_WORDS);
    return args;
}

/* Returns how many clusters there are, whether or not they had room. */
static uint32_t cluster_tiles(tpcd_work *work, tpcd_tile_args *args, uint32_t room)
{
    args->room = room;
    args->found = TPCD_TAKE_ZEROED(work, scratch, uint32_t, 1);
    args->repeated = TPCD_TAKE_ZEROED(work, scratch, uint32_t, 1);
    args->key = TPCD_TAKE(work, scratch, uint64_t, room);
    args->payload = TPCD_TAKE(work, scratch, uint64_t, room);
    args->order = TPCD_TAKE(work, scratch, uint32_t, room);
    tpcd_launch(work, TPCD_KERNEL_cluster_tile, args,
                (size_t)tpcd_all_rows(&work->detector) * args->tiles);
    return tpcd_read(work, args->found);
}

static void find_with_kernels(tpcd_work *work)
{
    tpcd_tile_args args = {.buckets = bucket_digits(work)};
    const size_t digits = all_digits(work);
    args.tiles = (args.buckets.slots + TPCD_TILE_SLOTS - 1) / TPCD_TILE_SLOTS;
    const size_t noisy_bytes = (size_t)work->detector.sectors * sizeof(uint32_t);
    const uint32_t *noisy = tpcd_fetch(work, args.buckets.sector_noisy_pads, noisy_bytes);

    const tpcd_arena_mark mark = work->scratch.top;
    uint32_t found = cluster_tiles(work, &args, (uint32_t)(digits / EXPECTED_DIGITS_PER_CLUSTER));
    if (found > args.room) {
        tpcd_arena_rewind(&work->scratch, mark);
        found = cluster_tiles(work, &args, found);
    }
    work->result->counter[TPCD_COUNT_digits_repeated] = tpcd_read(work, args.repeated);
    if (!work->failed)
        memcpy(work->result->sector_noisy_pads, noisy, noisy_bytes);
    tpcd_sort(work, args.key, args.order, found,
              TPCD_KEY_ROW_SHIFT + tpcd_bits_below(tpcd_all_rows(&work->detector)));
    tpcd_take_clusters(work, found);
    args.columns = work->clusters;
    tpcd_launch(work, TPCD_KERNEL_write_clusters, &args, found);
}

/* Counts the plain digits. Pages are held to the same limit, since no byte holds two digits. */
static void admit_pieces(tpcd_work *work)
{
    uint64_t digits = 0;
    for (size_t i = 0; i < work->frame->piece_count; i++) {
        const tpcd_piece *piece = &work->frame->pieces[i];
        if (piece->sector >= (uint32_t)work->detector.sectors)
            TPCD_WORK_FAIL(work, "digits of sector %u, in a detector with %d sectors",
                           piece->sector, work->detector.sectors);
        else if (piece->encoding == TPCD_ENCODING_PAGES)
            tpcd_admit_pages(work, piece);
        else
            work->result->sector_digits[piece->sector] += (uint32_t)piece->count;
        digits += piece->count;
    }
    if (digits > MAX_DIGITS)
        TPCD_WORK_FAIL(work, "the frame has %llu digits or bytes of pages, over the limit of %llu",
                       (unsigned long long)digits, (unsigned long long)MAX_DIGITS);
}

void tpcd_make_clusters(tpcd_work *work)
{
    const tpcd_arena_mark mark = work->scratch.top;
    admit_pieces(work);
    if (work->failed)
        return;
    if (work->frame->clusters)
        tpcd_adopt_clusters(work);
    else if (work->backend->find_clusters)
        work->backend->find_clusters(work);
    else
        find_with_kernels(work);
    tpcd_arena_rewind(&work->scratch, mark);
    work->result->counter[TPCD_COUNT_digits] = all_digits(work);
    for (int sector = 0; sector < work->detector.sectors; sector++)
        work->result->counter[TPCD_COUNT_noisy_pads] += work->result->sector_noisy_pads[sector];

    const tpcd_clusters *c = &work->clusters;
#define DIGEST_COLUMN(name)                                                                        \
    tpcd_digest(work, TPCD_STAGE_clusters, c->name, c->count * sizeof *c->name);
    TPCD_CLUSTER_COLUMNS(DIGEST_COLUMN)
#undef DIGEST_COLUMN
}
