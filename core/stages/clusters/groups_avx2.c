#include "core/stages/clusters/groups_avx2.h"

enum {
    CHUNK_DIGITS = 1 << 14,
    CHUNK_PAGES = TPCD_CHUNK_MAX_DIGITS / TPCD_PAGE_MAX_DIGITS,
    GROUP_CHUNKS_PER_THREAD = 16, /* enough to pay for starting the threads */
    GROUP_MAX_OWN_SECTORS = 4,    /* more would cost a long frame much memory */
    MEMORY_PAGE_BYTES = 4096,
};

static bool is_paged(const tpcd_piece *piece)
{
    return piece->encoding == TPCD_ENCODING_PAGES;
}

static size_t bytes_in(const tpcd_piece *piece)
{
    return is_paged(piece) ? piece->count / TPCD_PAGE_BYTES * TPCD_PAGE_BYTES
                           : piece->count * sizeof(tpcd_digit);
}

static size_t chunk_bytes_of(const tpcd_piece *piece)
{
    return is_paged(piece) ? (size_t)CHUNK_PAGES * TPCD_PAGE_BYTES
                           : CHUNK_DIGITS * sizeof(tpcd_digit);
}

static const char *input_of(const tpcd_chunk_source *source)
{
    return (const char *)source->piece->digits + source->first;
}

/* In words, with the slack. */
static size_t capacity_of(const tpcd_chunk_source *source)
{
    const size_t digits = is_paged(source->piece)
                              ? source->bytes / TPCD_PAGE_BYTES * TPCD_PAGE_MAX_DIGITS
                              : source->bytes / sizeof(tpcd_digit);
    return digits + TPCD_MIN(8 * digits, (size_t)TPCD_CHUNK_SLACK);
}

/* In words, with the high times. */
static size_t memory_of(const tpcd_chunk_source *source)
{
    return capacity_of(source) + (capacity_of(source) + 3) / 4;
}

static void cut_pieces(tpcd_grouped_input *in)
{
    const tpcd_frame *frame = in->work->frame;
    const int sectors = in->work->detector.sectors;
    for (const tpcd_piece *p = frame->pieces; p < frame->pieces + frame->piece_count; p++)
        in->first_chunk[p->sector + 1] += (bytes_in(p) + chunk_bytes_of(p) - 1) / chunk_bytes_of(p);
    size_t next[TPCD_MAX_SECTORS];
    for (int sector = 0; sector < sectors; sector++) {
        next[sector] = in->first_chunk[sector];
        in->first_chunk[sector + 1] += in->first_chunk[sector];
    }
    in->sources = TPCD_TAKE(in->work, scratch, tpcd_chunk_source, in->first_chunk[sectors]);
    for (size_t i = 0; in->sources && i < frame->piece_count; i++) {
        const tpcd_piece *p = &frame->pieces[i];
        for (size_t first = 0; first < bytes_in(p); first += chunk_bytes_of(p))
            in->sources[next[p->sector]++] = (tpcd_chunk_source){
                p, first, TPCD_MIN(bytes_in(p) - first, chunk_bytes_of(p)), false};
    }
}

static tpcd_sector_group group_from(const tpcd_grouped_input *in, uint32_t first, int threads)
{
    const size_t enough = (size_t)threads * GROUP_CHUNKS_PER_THREAD;
    const uint32_t least_end = first + (uint32_t)TPCD_MIN(threads, GROUP_MAX_OWN_SECTORS);
    tpcd_sector_group g = {first, first, .sources = in->sources + in->first_chunk[first]};
    while (g.end_sector < (uint32_t)in->work->detector.sectors &&
           (g.end_sector < least_end || g.count < enough))
        g.count = in->first_chunk[++g.end_sector] - in->first_chunk[first];
    for (size_t i = 0; i < g.count; i++)
        g.bytes += g.sources[i].bytes;
    return g;
}

void tpcd_plan_groups_avx2(tpcd_grouped_input *in, int threads)
{
    tpcd_work *work = in->work;
    in->first_orbit = tpcd_first_orbit(work->frame);
    cut_pieces(in);
    size_t most_chunks[2] = {0}, most_words[2] = {0};
    for (uint32_t sector = 0; in->sources && sector < (uint32_t)work->detector.sectors;) {
        const size_t parity = in->group_count % 2;
        const tpcd_sector_group g = in->groups[in->group_count++] = group_from(in, sector, threads);
        size_t words = 0;
        for (size_t i = 0; i < g.count; i++)
            words += memory_of(&g.sources[i]);
        most_chunks[parity] = TPCD_MAX(most_chunks[parity], g.count);
        most_words[parity] = TPCD_MAX(most_words[parity], words);
        sector = g.end_sector;
    }
    for (size_t parity = 0; parity < 2; parity++) {
        tpcd_chunk *chunks = TPCD_TAKE(work, scratch, tpcd_chunk, most_chunks[parity]);
        in->memory[parity] = TPCD_TAKE(work, scratch, uint32_t, most_words[parity]);
        for (size_t g = parity; g < in->group_count; g += 2)
            in->groups[g].chunks = chunks;
    }
}

void tpcd_open_group_avx2(tpcd_grouped_input *in, size_t group)
{
    const tpcd_sector_group *g = &in->groups[group];
    uint32_t *words = in->memory[group % 2];
    for (size_t i = 0; i < g->count; words += memory_of(&g->sources[i++])) {
        g->chunks[i].words = words;
        g->chunks[i].high_times = (uint8_t *)(words + capacity_of(&g->sources[i]));
    }
}

static size_t decode(const tpcd_grouped_input *in, const tpcd_chunk_source *source,
                     tpcd_digit *digits)
{
    const tpcd_piece *piece = source->piece;
    const tpcd_page_stream stream = {piece->digits, (uint32_t)(piece->count / TPCD_PAGE_BYTES),
                                     piece->sector, in->first_orbit, in->decoder->wiring};
    const uint32_t end = (uint32_t)((source->first + source->bytes) / TPCD_PAGE_BYTES);
    size_t count = 0;
    for (uint32_t page = (uint32_t)(source->first / TPCD_PAGE_BYTES); page < end; page++) {
        const tpcd_page_tally tally = tpcd_decode_page_avx2(&stream, page, digits + count);
        count += tally.digits;
        pthread_mutex_lock(in->lock);
        tpcd_book_pages(in->work, in->decoder, stream.sector, tally);
        tpcd_mark_triggers(in->work, &in->decoder->trigger_marks, &stream, page);
        pthread_mutex_unlock(in->lock);
    }
    return count;
}

void tpcd_fill_chunk_avx2(const tpcd_grouped_input *in, tpcd_sector_group *group, size_t index,
                          tpcd_chunk_filler *filler)
{
    tpcd_chunk_source *source = &group->sources[index];
    tpcd_chunk *chunk = &group->chunks[index];
    if (source->filled)
        return;
    source->filled = true;
    const bool paged = is_paged(source->piece);
    const size_t count =
        paged ? decode(in, source, filler->decoded) : source->bytes / sizeof(tpcd_digit);
    if (!count) {
        memset(chunk->row, 0, sizeof chunk->row);
        return;
    }
    tpcd_group_by_row_avx2(&filler->memory,
                           paged ? (const char *)filler->decoded : input_of(source),
                           (uint32_t)count, chunk);
    for (int row = in->work->detector.rows; row < TPCD_MAX_ROWS; row++)
        filler->beyond_rows += chunk->row[row].count;
}

/* A fetch is dropped where a mapped file's page has not been touched yet. */
static void touch_pages(const tpcd_chunk_source *source)
{
    const volatile char *input = input_of(source);
    for (size_t i = 0; i < source->bytes; i += MEMORY_PAGE_BYTES)
        (void)input[i];
    (void)input[source->bytes - 1];
}

void tpcd_read_ahead_avx2(const tpcd_grouped_input *in, tpcd_sector_group *group, size_t bytes,
                          tpcd_chunk_filler *filler, tpcd_fetch_list *list)
{
    if (filler->fetched && filler->fetched == group->sources[filler->claim].bytes) {
        tpcd_fill_chunk_avx2(in, group, filler->claim, filler);
        filler->fetched = 0;
    }
    if (!filler->fetched) {
        if (!bytes || tpcd_atomic_read(&group->claimed) >= group->count ||
            (filler->claim = tpcd_atomic_add(&group->claimed, 1)) >= group->count)
            return;
        touch_pages(&group->sources[filler->claim]);
    }
    const tpcd_chunk_source *source = &group->sources[filler->claim];
    bytes = TPCD_MIN(bytes, source->bytes - filler->fetched);
    tpcd_list_fetches(list, input_of(source) + filler->fetched, bytes);
    /* A word is half a digit, and the slack comes on top. What pages hold is not known yet. */
    if (!is_paged(source->piece))
        tpcd_list_fetches(
            list, (const char *)group->chunks[filler->claim].words + filler->fetched * 9 / 16,
            bytes * 9 / 16);
    filler->fetched += bytes;
}
