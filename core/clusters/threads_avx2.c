/* Feeds row_avx2.c on CPU threads. A few sectors at a time, chunks of digits are grouped by row
 * while they are in the cache, and then each row collects its own from all chunks. */
#include <pthread.h>

#include "core/clusters/clusters.h"
#include "core/clusters/row_avx2.h"
#include "core/cpu/cpu.h"
#include "core/cpu/pool.h"

enum {
    CHUNK_DIGITS = 1 << 14,
    GROUP_DIGITS_PER_THREAD = 1 << 18, /* enough to pay for starting the threads */
};

typedef struct {
    const char *source;
    tpcd_digit *by_row;
    uint16_t begin[TPCD_MAX_ROWS + 1]; /* in by_row; until it is grouped, begin[0] is the size */
} chunk;

typedef struct {
    tpcd_packed_cluster *clusters;
    size_t count, first;
} row_result;

typedef struct {
    tpcd_row_finder *finder;
    tpcd_digit *digits, *spare; /* for the group's longest row */
    tpcd_packed_cluster *clusters;
    uint64_t out_of_range, on_dead_pads;
} worker_memory;

typedef struct {
    tpcd_work *work;
    worker_memory *workers;
    row_result *rows;     /* of the whole detector */
    pthread_mutex_t lock; /* for taking memory in a task */

    uint32_t first_sector, end_sector; /* the group */
    chunk *chunks;
    size_t first_chunk[TPCD_MAX_SECTORS + 1];
} finder;

static void group_by_row(void *context, size_t index, int worker)
{
    const finder *f = context;
    chunk *c = &f->chunks[index];
    const char *source = c->source;
    const size_t count = c->begin[0];
    /* Successive digits share a row, so two tables halve the wait for the last increment. */
    uint32_t next[TPCD_MAX_ROWS] = {0}, odd[TPCD_MAX_ROWS] = {0};
    const uint8_t *row_of = (const uint8_t *)source + offsetof(tpcd_digit, row);
    for (size_t i = 0; i + 1 < count; i += 2) {
        next[row_of[i * sizeof(tpcd_digit)]]++;
        odd[row_of[(i + 1) * sizeof(tpcd_digit)]]++;
    }
    odd[row_of[(count - 1) * sizeof(tpcd_digit)]] += count % 2;
    c->begin[0] = 0;
    for (int row = 0; row < TPCD_MAX_ROWS; row++) {
        c->begin[row + 1] = (uint16_t)(c->begin[row] + next[row] + odd[row]);
        next[row] = c->begin[row];
    }
    tpcd_digit *restrict by_row = c->by_row;
    for (size_t i = 0; i < count; i++)
        memcpy(&by_row[next[row_of[i * sizeof *by_row]]++], source + i * sizeof *by_row,
               sizeof *by_row);
    f->workers[worker].out_of_range += count - c->begin[f->work->detector.rows];
}

static void sort_by_time(const worker_memory *w, size_t count)
{
    static_assert(TPCD_MAX_BINS <= 1 << 16, "two passes of a byte sort the times");
    tpcd_digit *from = w->digits, *to = w->spare;
    for (int shift = 0; shift < 16; shift += 8) {
        size_t next[257] = {0};
        for (size_t i = 0; i < count; i++)
            next[(uint8_t)(from[i].time >> shift) + 1]++;
        for (int byte = 1; byte < 256; byte++)
            next[byte] += next[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[next[(uint8_t)(from[i].time >> shift)]++] = from[i];
        from = w->spare;
        to = w->digits;
    }
}

/* Drops, calibrates and sorts until the digits are as tpcd_row_digits needs them. */
static size_t tidy(const tpcd_work *work, worker_memory *w, size_t all_row, size_t count)
{
    size_t kept = 0;
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        tpcd_digit digit = w->digits[i];
        if (!tpcd_digit_in_range(&work->detector, work->frame->bins, digit)) {
            w->out_of_range++;
        } else if (digit.charge) {
            digit.charge = tpcd_calibrated_charge(&work->detector, all_row, digit);
            sorted = sorted && (!kept || w->digits[kept - 1].time <= digit.time);
            w->digits[kept] = digit;
            kept += digit.charge > 0;
            w->on_dead_pads += !digit.charge;
        }
    }
    if (!sorted)
        sort_by_time(w, kept);
    return kept;
}

/* The usual case, in a loop that the compiler vectorises. */
static bool is_tidy(const tpcd_digit *digits, size_t count, uint32_t bins, uint32_t pads)
{
    uint32_t faults = digits[count - 1].time >= bins;
    for (size_t i = 0; i < count; i++) {
        uint32_t rest; /* row, pad and charge, from the lowest byte up */
        memcpy(&rest, (const char *)&digits[i] + offsetof(tpcd_digit, row), sizeof rest);
        faults |= ((rest >> 8 & 0xff) >= pads) | ((rest >> 16) - 1 >= TPCD_MAX_CHARGE);
    }
    for (size_t i = 1; i < count; i++)
        faults |= digits[i].time < digits[i - 1].time;
    return !faults;
}

static void cluster_row(void *context, size_t index, int worker)
{
    finder *f = context;
    const tpcd_detector *d = &f->work->detector;
    worker_memory *w = &f->workers[worker];
    const size_t sector = f->first_sector + index / (size_t)d->rows, row = index % (size_t)d->rows;
    size_t count = 0;
    for (size_t i = f->first_chunk[sector]; i < f->first_chunk[sector + 1]; i++) {
        const chunk *c = &f->chunks[i];
        const size_t length = c->begin[row + 1] - c->begin[row];
        memcpy(w->digits + count, c->by_row + c->begin[row], length * sizeof(tpcd_digit));
        count += length;
    }
    if (!count)
        return;
    if (d->gain_factor || !is_tidy(w->digits, count, f->work->frame->bins, (uint32_t)d->pads[row]))
        count = tidy(f->work, w, sector * (size_t)d->rows + row, count);
    const tpcd_row_digits digits = {d, f->work->frame->bins,
                                    (uint32_t)(sector * (size_t)d->rows + row), w->digits, count};
    row_result *result = &f->rows[digits.all_row];
    result->count = tpcd_cluster_row_avx2(w->finder, &digits, w->clusters);

    pthread_mutex_lock(&f->lock);
    f->work->result->sector_noisy_pads[sector] += (uint32_t)w->finder->noisy_pads;
    w->finder->noisy_pads = 0;
    result->clusters = TPCD_TAKE(f->work, stage, tpcd_packed_cluster, result->count);
    pthread_mutex_unlock(&f->lock);
    if (result->clusters)
        memcpy(result->clusters, w->clusters, result->count * sizeof *w->clusters);
}

static void write_row(void *context, size_t all_row, int worker)
{
    (void)worker;
    const finder *f = context;
    const row_result result = f->rows[all_row];
    const tpcd_clusters columns = f->work->clusters;
    const size_t rows = (size_t)f->work->detector.rows;
    memset(columns.sector + result.first, (int)(all_row / rows), result.count);
    memset(columns.row + result.first, (int)(all_row % rows), result.count);
    for (size_t i = 0; i < result.count; i++)
        tpcd_unpack_cluster(&columns, (uint32_t)(result.first + i), result.clusters[i]);
}

/* Chooses the next sectors, and cuts their pieces into chunks. */
static void plan_group(finder *f, int threads)
{
    tpcd_work *work = f->work;
    const tpcd_piece *pieces = work->frame->pieces, *end = pieces + work->frame->piece_count;
    size_t digits = 0, chunks = 0;
    f->first_sector = f->end_sector;
    for (; f->end_sector < (uint32_t)work->detector.sectors &&
           digits < (size_t)threads * GROUP_DIGITS_PER_THREAD;
         f->end_sector++) {
        for (const tpcd_piece *p = pieces; p != end; p++) {
            digits += p->sector == f->end_sector ? p->count : 0;
            chunks += p->sector == f->end_sector ? p->count / CHUNK_DIGITS + 1 : 0;
        }
    }
    f->chunks = TPCD_TAKE(work, scratch, chunk, chunks);
    tpcd_digit *by_row = TPCD_TAKE(work, scratch, tpcd_digit, digits);
    chunks = 0;
    for (uint32_t sector = f->first_sector; !work->failed && sector < f->end_sector; sector++) {
        f->first_chunk[sector] = chunks;
        for (const tpcd_piece *p = pieces; p != end; p++) {
            for (size_t at = 0; p->sector == sector && at < p->count; at += CHUNK_DIGITS) {
                chunk *c = &f->chunks[chunks++];
                c->source = (const char *)p->digits + at * sizeof *by_row;
                c->by_row = by_row;
                c->begin[0] = (uint16_t)TPCD_MIN(p->count - at, (size_t)CHUNK_DIGITS);
                by_row += c->begin[0];
            }
        }
    }
    f->first_chunk[f->end_sector] = chunks;
}

static size_t longest_row(const finder *f)
{
    size_t longest = 0;
    for (uint32_t sector = f->first_sector; sector < f->end_sector; sector++) {
        uint32_t length[TPCD_MAX_ROWS] = {0};
        for (size_t i = f->first_chunk[sector]; i < f->first_chunk[sector + 1]; i++)
            for (int row = 0; row < TPCD_MAX_ROWS; row++)
                length[row] += (uint32_t)(f->chunks[i].begin[row + 1] - f->chunks[i].begin[row]);
        for (int row = 0; row < TPCD_MAX_ROWS; row++)
            longest = TPCD_MAX(longest, length[row]);
    }
    return longest;
}

static void cluster_group(finder *f, tpcd_pool *pool)
{
    tpcd_work *work = f->work;
    const tpcd_frame *frame = work->frame;
    const int threads = tpcd_pool_threads(pool);
    plan_group(f, threads);
    if (work->failed)
        return;
    tpcd_pool_run(pool, group_by_row, f, f->first_chunk[f->end_sector]);
    for (size_t i = 0; frame->piece_done && i < frame->piece_count; i++)
        if (frame->pieces[i].sector >= f->first_sector && frame->pieces[i].sector < f->end_sector)
            frame->piece_done(&frame->pieces[i]);

    const size_t longest = longest_row(f);
    for (int i = 0; i < threads; i++) {
        f->workers[i].digits = TPCD_TAKE(work, scratch, tpcd_digit, longest);
        f->workers[i].spare = TPCD_TAKE(work, scratch, tpcd_digit, longest);
        f->workers[i].clusters = TPCD_TAKE(work, scratch, tpcd_packed_cluster, longest + 1);
    }
    if (!work->failed)
        tpcd_pool_run(pool, cluster_row, f,
                      (size_t)(f->end_sector - f->first_sector) * (size_t)work->detector.rows);
}

static void write_columns(finder *f, tpcd_pool *pool)
{
    tpcd_work *work = f->work;
    size_t count = 0;
    for (uint32_t row = 0; row < tpcd_all_rows(&work->detector); row++) {
        f->rows[row].first = count;
        count += f->rows[row].count;
    }
    tpcd_take_clusters(work, count);
    if (!work->failed)
        tpcd_pool_run(pool, write_row, f, tpcd_all_rows(&work->detector));
    for (int i = 0; i < tpcd_pool_threads(pool); i++) {
        work->result->counter[TPCD_COUNT_digits_out_of_range] += f->workers[i].out_of_range;
        work->result->counter[TPCD_COUNT_digits_on_dead_pads] += f->workers[i].on_dead_pads;
        work->result->counter[TPCD_COUNT_digits_repeated] += f->workers[i].finder->repeated;
    }
}

void tpcd_find_clusters_avx2(tpcd_work *work)
{
    tpcd_pool *pool = tpcd_cpu_pool(work->backend);
    finder f = {.work = work, .lock = PTHREAD_MUTEX_INITIALIZER};
    f.rows = TPCD_TAKE_ZEROED(work, scratch, row_result, tpcd_all_rows(&work->detector));
    f.workers = TPCD_TAKE_ZEROED(work, scratch, worker_memory, (size_t)tpcd_pool_threads(pool));
    for (int i = 0; !work->failed && i < tpcd_pool_threads(pool); i++)
        f.workers[i].finder = TPCD_TAKE_ZEROED(work, scratch, tpcd_row_finder, 1);

    const tpcd_arena_mark mark = work->scratch.top;
    while (!work->failed && f.end_sector < (uint32_t)work->detector.sectors) {
        cluster_group(&f, pool);
        tpcd_arena_rewind(&work->scratch, mark);
    }
    if (!work->failed)
        write_columns(&f, pool);
    tpcd_arena_rewind(&work->stage, (tpcd_arena_mark){0});
}
