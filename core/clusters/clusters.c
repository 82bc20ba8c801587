#include "core/clusters/clusters.h"

#include "core/clusters/tiles.h"

/* Offsets are 32 bits wide, loops step past their end, and gathers take signed indices. */
static const uint64_t MAX_DIGITS = 4000000000, MAX_CLUSTERS = 1000000000;

/* Collisions give 7 to 11; noise alone gives 1, but few clusters. */
enum { EXPECTED_DIGITS_PER_CLUSTER = 5 };

void tpcd_take_clusters(tpcd_work *work, size_t count)
{
    if (count > MAX_CLUSTERS)
        TPCD_WORK_FAIL(work, "the frame has %zu clusters, over the limit of %llu", count,
                       (unsigned long long)MAX_CLUSTERS);
    tpcd_clusters *c = &work->clusters;
#define TAKE_COLUMN(name)                                                                          \
    c->name = tpcd_take(work, &work->kept, count + TPCD_SPARE_CLUSTERS, sizeof *c->name);
    TPCD_CLUSTER_COLUMNS(TAKE_COLUMN)
#undef TAKE_COLUMN
    c->count = work->failed ? 0 : (uint32_t)count;
}

/* Puts all sectors' digits side by side, so that one launch covers the frame. */
static void upload_digits(tpcd_work *work, tpcd_bucket_args *args, size_t count)
{
    const tpcd_frame *frame = work->frame;
    const size_t sectors = (size_t)work->detector.sectors;
    uint32_t *begin = TPCD_TAKE(work, host, uint32_t, sectors + 1);
    uint32_t *device_begin = TPCD_TAKE(work, scratch, uint32_t, sectors + 1);
    tpcd_digit *digits = TPCD_TAKE(work, scratch, tpcd_digit, count);
    if (work->failed)
        return;
    begin[0] = 0;
    for (size_t sector = 0; sector < sectors; sector++) {
        begin[sector + 1] = begin[sector];
        for (size_t i = 0; i < frame->piece_count; i++) {
            const tpcd_piece *piece = &frame->pieces[i];
            if (piece->sector != sector)
                continue;
            tpcd_upload(work, digits + begin[sector + 1], piece->digits,
                        piece->count * sizeof *digits);
            begin[sector + 1] += (uint32_t)piece->count;
        }
    }
    tpcd_upload(work, device_begin, begin, (sectors + 1) * sizeof *begin);
    args->digits = digits;
    args->sector_begin = device_begin;
}

static tpcd_bucket_args bucket_digits(tpcd_work *work, size_t count)
{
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
    upload_digits(work, &args, count);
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

static void find_with_kernels(tpcd_work *work, size_t digits)
{
    tpcd_tile_args args = {.buckets = bucket_digits(work, digits)};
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

static uint64_t count_digits(tpcd_work *work)
{
    uint64_t digits = 0;
    for (size_t i = 0; i < work->frame->piece_count; i++) {
        const tpcd_piece *piece = &work->frame->pieces[i];
        if (piece->sector >= (uint32_t)work->detector.sectors)
            TPCD_WORK_FAIL(work, "digits of sector %u, in a detector with %d sectors",
                           piece->sector, work->detector.sectors);
        else if (piece->encoding != TPCD_ENCODING_PLAIN)
            TPCD_WORK_FAIL(work, "sector %u comes as raw pages, which this tpcd cannot read",
                           piece->sector);
        else
            work->result->sector_digits[piece->sector] += (uint32_t)piece->count;
        digits += piece->count;
    }
    if (digits > MAX_DIGITS)
        TPCD_WORK_FAIL(work, "the frame has %llu digits, over the limit of %llu",
                       (unsigned long long)digits, (unsigned long long)MAX_DIGITS);
    return digits;
}

void tpcd_make_clusters(tpcd_work *work)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const uint64_t digits = count_digits(work);
    work->result->counter[TPCD_COUNT_digits] = digits;
    if (work->failed)
        return;
    if (work->frame->clusters)
        tpcd_adopt_clusters(work);
    else if (work->backend->find_clusters)
        work->backend->find_clusters(work);
    else
        find_with_kernels(work, digits);
    tpcd_arena_rewind(&work->scratch, mark);
    for (int sector = 0; sector < work->detector.sectors; sector++)
        work->result->counter[TPCD_COUNT_noisy_pads] += work->result->sector_noisy_pads[sector];

    const tpcd_clusters *c = &work->clusters;
#define DIGEST_COLUMN(name)                                                                        \
    tpcd_digest(work, TPCD_STAGE_clusters, c->name, c->count * sizeof *c->name);
    TPCD_CLUSTER_COLUMNS(DIGEST_COLUMN)
#undef DIGEST_COLUMN
}
