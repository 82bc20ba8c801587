/* The cluster finder on CPU threads. It takes a few sectors at a time through three loops: chunks
 * of digits or pages are grouped by row, each row is clustered, and rows that had to wait for
 * earlier ones write their columns.
 * So it needs memory for those sectors only, and that memory stays warm. */
#include <pthread.h>

#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/stages/clusters/clusters.h"
#include "core/stages/clusters/row_avx2.h"
#include "core/stages/pages/pages.h"

enum {
    CHUNK_DIGITS = 1 << 14,
    CHUNK_PAGES = TPCD_CHUNK_MAX_DIGITS / TPCD_PAGE_MAX_DIGITS,
    GROUP_CHUNKS_PER_THREAD = 16, /* enough to pay for starting the threads */
    GROUP_MAX_OWN_SECTORS = 4,    /* more would cost a long frame much memory */
    POPULATED_CLUSTERS = 1 << 14, /* at a time */
};

typedef struct {
    const tpcd_piece *piece;
    size_t first; /* digit or page */
} chunk_source;

typedef struct {
    tpcd_cluster_words clusters;
    size_t count, first;
} row_result;

typedef struct {
    tpcd_row_finder finder;
    tpcd_chunk_memory grouping;
    tpcd_digit decoded[TPCD_CHUNK_MAX_DIGITS + TPCD_PAGE_SPARE_DIGITS];
    uint32_t tallies[TPCD_MAX_BINS];
    tpcd_row_digits row;
    tpcd_cluster_words found, ordered;
    size_t capacity; /* of the row's arrays, in digits */
} worker_memory;

typedef struct {
    tpcd_work *work;
    tpcd_clustering *clustering;
    tpcd_pool *pool;
    uint32_t first_orbit;
    worker_memory **workers; /* each NULL until it has a task */
    pthread_mutex_t lock; /* for all that a task does to the first two, and to the counts below */
    size_t first_chunk[TPCD_MAX_SECTORS + 1];
    size_t clusters, capacity; /* in the columns */

    uint32_t first_sector, end_sector; /* the group */
    chunk_source *sources;
    tpcd_chunk *chunks;
    row_result *rows;   /* those that wait */
    size_t placed_rows; /* so many have their places in the columns */
    bool released;      /* its pieces */
} finder;

static void *take(finder *f, tpcd_arena *arena, size_t bytes)
{
    pthread_mutex_lock(&f->lock);
    void *memory = tpcd_take(f->work, arena, bytes, 1);
    pthread_mutex_unlock(&f->lock);
    return memory;
}

static worker_memory *memory_of(finder *f, int worker)
{
    if (f->workers[worker])
        return f->workers[worker];
    worker_memory *w = take(f, &f->work->stage, sizeof *w);
    if (w) {
        memset(w->finder.strip.level, 0, sizeof w->finder.strip.level);
        memset(w->finder.strip.mark, 0, sizeof w->finder.strip.mark);
        w->row = (tpcd_row_digits){
            .detector = &f->work->detector, .bins = f->work->frame->bins, .tallies = w->tallies};
        w->capacity = 0;
    }
    return f->workers[worker] = w;
}

static size_t chunks_in(const tpcd_piece *piece)
{
    return piece->encoding == TPCD_ENCODING_PAGES
               ? (piece->count / TPCD_PAGE_BYTES + CHUNK_PAGES - 1) / CHUNK_PAGES
               : (piece->count + CHUNK_DIGITS - 1) / CHUNK_DIGITS;
}

/* Exact unless the chunk is of pages. */
static size_t max_digits_in(chunk_source source)
{
    const tpcd_piece *piece = source.piece;
    if (piece->encoding != TPCD_ENCODING_PAGES)
        return TPCD_MIN(piece->count - source.first, (size_t)CHUNK_DIGITS);
    return TPCD_MIN(piece->count / TPCD_PAGE_BYTES - source.first, (size_t)CHUNK_PAGES) *
           TPCD_PAGE_MAX_DIGITS;
}

static uint32_t decode_chunk(finder *f, chunk_source source, tpcd_digit *digits)
{
    tpcd_page_decoder *decoder = &f->clustering->pages;
    const tpcd_page_stream stream = {source.piece->digits,
                                     (uint32_t)(source.piece->count / TPCD_PAGE_BYTES),
                                     source.piece->sector, f->first_orbit, decoder->wiring};
    const uint32_t end = TPCD_MIN((uint32_t)source.first + CHUNK_PAGES, stream.pages);
    uint32_t count = 0;
    for (uint32_t page = (uint32_t)source.first; page < end; page++) {
        const tpcd_page_tally tally = tpcd_decode_page_avx2(&stream, page, digits + count);
        count += tally.digits;
        pthread_mutex_lock(&f->lock);
        tpcd_book_pages(f->work, decoder, stream.sector, tally);
        tpcd_mark_triggers(f->work, &decoder->trigger_marks, &stream, page);
        pthread_mutex_unlock(&f->lock);
    }
    return count;
}

static void group_chunk(void *context, size_t index, int worker)
{
    finder *f = context;
    const chunk_source source = f->sources[index];
    tpcd_chunk *chunk = &f->chunks[index];
    worker_memory *w = memory_of(f, worker);
    if (!w)
        return;
    const bool paged = source.piece->encoding == TPCD_ENCODING_PAGES;
    const void *digits =
        paged ? (const void *)w->decoded
              : (const char *)source.piece->digits + source.first * sizeof(tpcd_digit);
    const uint32_t count =
        paged ? decode_chunk(f, source, w->decoded) : (uint32_t)max_digits_in(source);
    if (!count) {
        memset(chunk->row, 0, sizeof chunk->row);
        return;
    }
    tpcd_group_by_row_avx2(&w->grouping, digits, count, chunk);
    for (int row = f->work->detector.rows; row < TPCD_MAX_ROWS; row++)
        w->row.out_of_range += chunk->row[row].count;
}

static bool reserve_row(finder *f, worker_memory *w, size_t digits)
{
    if (digits <= w->capacity)
        return true;
    const size_t capacity = 2 * digits, column = capacity + (size_t)2 * TPCD_SPARE_DIGITS;
    uint32_t *memory = take(f, &f->work->stage, 4 * column * sizeof *memory);
    const size_t clusters = capacity + TPCD_SPARE_ROW_CLUSTERS;
    uint64_t *words = take(f, &f->work->stage, 4 * clusters * sizeof *words);
    w->capacity = memory && words ? capacity : 0;
    if (!w->capacity)
        return false;
    w->found = (tpcd_cluster_words){words, words + clusters};
    w->ordered = (tpcd_cluster_words){words + 2 * clusters, words + 3 * clusters};
    memory += TPCD_SPARE_DIGITS;
    w->row.digits = (tpcd_digit_columns){memory, (tpcd_signal *)(memory + column)};
    w->row.spare = (tpcd_digit_columns){memory + 2 * column, (tpcd_signal *)(memory + 3 * column)};
    return true;
}

static void release_pieces(finder *f)
{
    const tpcd_frame *frame = f->work->frame;
    for (size_t i = 0; !f->released && frame->piece_done && i < frame->piece_count; i++)
        if (frame->pieces[i].sector >= f->first_sector && frame->pieces[i].sector < f->end_sector)
            frame->piece_done(&frame->pieces[i]);
    f->released = true;
}

/* Whoever writes the first cluster of a stretch asks for all its pages. */
static void populate_columns(const finder *f, row_result result)
{
    const size_t step = POPULATED_CLUSTERS, first = (result.first + step - 1) / step * step;
    const size_t end =
        TPCD_MIN((result.first + result.count + step - 1) / step * step, f->capacity);
    const tpcd_clusters *to = &f->clustering->clusters.columns;
    if (first >= end)
        return;
#define POPULATE(type, name, values)                                                               \
    tpcd_populate_pages(to->name + first * (values), (end - first) * sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(POPULATE)
#undef POPULATE
}

static void write_row(const finder *f, size_t index, row_result result)
{
    const size_t rows = (size_t)f->work->detector.rows;
    populate_columns(f, result);
    tpcd_clusters to = f->clustering->clusters.columns;
#define ADVANCE(type, name, values) to.name += (size_t)result.first * (values);
    TPCD_CLUSTER_COLUMNS(ADVANCE)
#undef ADVANCE
    memset(to.sector, (int)(f->first_sector + index / rows), result.count);
    memset(to.row, (int)(index % rows), result.count);
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (size_t i = 0; i < result.count; i++)
        tpcd_unpack_cluster(
            &to, i, (tpcd_packed_cluster){result.clusters.key[i], result.clusters.payload[i]});
}

/* A row goes straight to the columns if all before it have. Else it waits for the group's end. */
static void hand_in_row(finder *f, size_t index, tpcd_cluster_words clusters, size_t count)
{
    pthread_mutex_lock(&f->lock);
    const size_t first = f->clusters;
    const bool placed = index == f->placed_rows && first + count <= f->capacity;
    f->placed_rows += placed;
    f->clusters += placed ? count : 0;
    pthread_mutex_unlock(&f->lock);
    f->rows[index] = (row_result){0};
    if (count && placed) {
        write_row(f, index, (row_result){clusters, count, first});
    } else if (count) {
        const size_t bytes = count * sizeof *clusters.key;
        uint64_t *kept = take(f, &f->work->scratch, 2 * bytes);
        if (kept)
            f->rows[index] = (row_result){
                {memcpy(kept, clusters.key, bytes), memcpy(kept + count, clusters.payload, bytes)},
                count,
                0};
    }
}

static void write_waiting_row(void *context, size_t index, int worker)
{
    (void)worker;
    const finder *f = context;
    if (f->rows[f->placed_rows + index].count)
        write_row(f, f->placed_rows + index, f->rows[f->placed_rows + index]);
}

static void cluster_row(void *context, size_t index, int worker)
{
    finder *f = context;
    if (worker == 0) /* the frame's own thread; the others need not wait for it */
        release_pieces(f);
    const tpcd_detector *d = &f->work->detector;
    const size_t sector = f->first_sector + index / (size_t)d->rows, row = index % (size_t)d->rows;
    const tpcd_chunk *chunks =
        f->chunks + (f->first_chunk[sector] - f->first_chunk[f->first_sector]);
    const size_t chunk_count = f->first_chunk[sector + 1] - f->first_chunk[sector];
    size_t digits = 0;
    for (size_t i = 0; i < chunk_count; i++)
        digits += chunks[i].row[row].count;
    worker_memory *w = digits ? memory_of(f, worker) : NULL;
    if (!w || !reserve_row(f, w, digits)) {
        hand_in_row(f, index, (tpcd_cluster_words){0}, 0);
        return;
    }
    w->row.all_row = (uint32_t)(sector * (size_t)d->rows + row);
    w->row.pads = (uint32_t)d->pads[row];
    tpcd_collect_row_avx2(&w->row, chunks, chunk_count);
    const tpcd_row_outcome found = tpcd_cluster_row_avx2(&w->finder, &w->row, w->found, w->ordered);
    if (found.noisy_pads)
        tpcd_atomic_add(&f->clustering->sector_noisy_pads[sector], found.noisy_pads);
    hand_in_row(f, index, w->ordered, found.count);
}

static size_t rows_in_group(const finder *f)
{
    return (size_t)(f->end_sector - f->first_sector) * (size_t)f->work->detector.rows;
}

/* The columns are taken for what the sectors so far promise, and move if that was too little.
 * Memory that is never written costs nothing. */
static void reserve_clusters(finder *f, size_t count)
{
    tpcd_work *work = f->work;
    tpcd_clusters *columns = &f->clustering->clusters.columns;
    if (columns->pad && count <= f->capacity)
        return;
    const size_t done = f->first_chunk[f->end_sector], all = f->first_chunk[work->detector.sectors];
    const size_t likely = count + 3 * count * (all - done) / TPCD_MAX(2 * done, 1);
    const tpcd_clusters old = *columns;
    f->capacity = TPCD_MAX(count, TPCD_MIN(likely, (size_t)TPCD_MAX_FRAME_CLUSTERS));
    *columns = tpcd_take_clusters(work, f->capacity);
    if (work->failed || !old.pad)
        return;
#define MOVE(type, name, values)                                                                   \
    memcpy(columns->name, old.name, f->clusters * sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(MOVE)
#undef MOVE
}

/* Taken in order, so that a thread writes the same memory in every group. */
static void reserve_chunks(finder *f, size_t chunks)
{
    for (size_t i = 0; !f->work->failed && i < chunks; i++) {
        tpcd_chunk *chunk = &f->chunks[i];
        const size_t digits = max_digits_in(f->sources[i]);
        const size_t capacity = digits + TPCD_MIN(8 * digits, (size_t)TPCD_CHUNK_SLACK);
        chunk->words = tpcd_take(f->work, &f->work->scratch, capacity, sizeof *chunk->words + 1);
        chunk->high_times = chunk->words ? (uint8_t *)(chunk->words + capacity) : NULL;
    }
}

/* Chooses the next sectors, and cuts their pieces into chunks. Returns how many. A thread with a
 * sector of its own finds the digits in its own cache. */
static size_t plan_group(finder *f)
{
    tpcd_work *work = f->work;
    const size_t first = f->first_chunk[f->end_sector];
    const uint32_t threads = (uint32_t)tpcd_pool_threads(f->pool);
    const size_t enough = (size_t)threads * GROUP_CHUNKS_PER_THREAD;
    const uint32_t least_end = f->end_sector + TPCD_MIN(threads, (uint32_t)GROUP_MAX_OWN_SECTORS);
    size_t next[TPCD_MAX_SECTORS];
    for (f->first_sector = f->end_sector;
         f->end_sector < (uint32_t)work->detector.sectors &&
         (f->end_sector < least_end || f->first_chunk[f->end_sector] - first < enough);
         f->end_sector++)
        next[f->end_sector] = f->first_chunk[f->end_sector] - first;
    const size_t chunks = f->first_chunk[f->end_sector] - first;
    f->sources = TPCD_TAKE(work, scratch, chunk_source, chunks);
    f->chunks = TPCD_TAKE(work, scratch, tpcd_chunk, chunks);
    f->released = false;
    f->placed_rows = 0;
    for (size_t p = 0; !work->failed && p < work->frame->piece_count; p++) {
        const tpcd_piece *piece = &work->frame->pieces[p];
        const size_t step = piece->encoding == TPCD_ENCODING_PAGES ? CHUNK_PAGES : CHUNK_DIGITS;
        if (piece->sector >= f->first_sector && piece->sector < f->end_sector)
            for (size_t i = 0; i < chunks_in(piece); i++)
                f->sources[next[piece->sector]++] = (chunk_source){piece, i * step};
    }
    return chunks;
}

static void cluster_group(finder *f)
{
    tpcd_work *work = f->work;
    const size_t chunks = plan_group(f);
    const size_t rows = rows_in_group(f);
    f->rows = TPCD_TAKE(work, scratch, row_result, rows);
    reserve_chunks(f, chunks);
    if (!work->failed)
        tpcd_pool_run(f->pool, group_chunk, f, chunks);
    if (work->failed)
        return;
    tpcd_pool_run(f->pool, cluster_row, f, rows);
    release_pieces(f);
    size_t count = f->clusters;
    for (size_t row = f->placed_rows; row < rows; row++) {
        f->rows[row].first = count;
        count += f->rows[row].count;
    }
    reserve_clusters(f, count);
    if (!work->failed)
        tpcd_pool_run(f->pool, write_waiting_row, f, rows - f->placed_rows);
    f->clusters = count;
}

void tpcd_find_clusters_avx2(tpcd_work *work, tpcd_clustering *clustering)
{
    finder f = {.work = work,
                .clustering = clustering,
                .pool = work->backend->pool,
                .first_orbit = tpcd_first_orbit(work->frame),
                .lock = PTHREAD_MUTEX_INITIALIZER};
    const size_t threads = (size_t)tpcd_pool_threads(f.pool);
    f.workers = tpcd_take_zeroed(work, &work->scratch, threads, sizeof(void *));
    for (size_t i = 0; i < work->frame->piece_count; i++)
        f.first_chunk[work->frame->pieces[i].sector + 1] += chunks_in(&work->frame->pieces[i]);
    for (int sector = 0; sector < work->detector.sectors; sector++)
        f.first_chunk[sector + 1] += f.first_chunk[sector];

    const tpcd_arena_mark mark = work->scratch.top, stage_mark = work->stage.top;
    while (!work->failed && f.end_sector < (uint32_t)work->detector.sectors) {
        cluster_group(&f);
        tpcd_arena_rewind(&work->scratch, mark);
    }
    clustering->clusters.count = tpcd_exactly((uint32_t)f.clusters);
    for (size_t i = 0; !work->failed && i < threads; i++) {
        const tpcd_row_digits row = f.workers[i] ? f.workers[i]->row : (tpcd_row_digits){0};
        work->measured.counter[TPCD_COUNT_digits_out_of_range] += row.out_of_range;
        work->measured.counter[TPCD_COUNT_digits_on_dead_pads] += row.on_dead_pads;
        work->measured.counter[TPCD_COUNT_digits_repeated] += row.repeated;
    }
    tpcd_arena_rewind(&work->stage, stage_mark);
}
