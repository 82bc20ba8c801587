/* The cluster finder on CPU threads. It takes one group of sectors at a time, with a task for each
 * row, and so needs memory for a few sectors only. Between a row's strips a thread prepares what
 * comes later: it fills the next group's chunks, and lists what to fetch during the next strip. */
#include "core/base/memory.h"
#include "core/base/pool.h"
#include "core/stages/clusters/groups_avx2.h"
#include "core/stages/clusters/row_avx2.h"

enum {
    POPULATED_CLUSTERS = 1 << 14, /* at a time */
    MAX_AHEAD_BYTES_PER_DIGIT = 12,
};

typedef struct {
    tpcd_cluster_words clusters;
    size_t count, first;
} row_result;

typedef struct finder finder;

typedef struct {
    tpcd_row_finder finder;
    tpcd_chunk_filler filler;
    uint32_t tallies[TPCD_MAX_BINS];
    tpcd_row_digits row;
    tpcd_cluster_words found, ordered;
    size_t capacity; /* of the row's arrays, in digits */
    finder *shared;
} worker_memory;

struct finder {
    tpcd_work *work;
    tpcd_clustering *clustering;
    tpcd_pool *pool;
    tpcd_grouped_input input;
    worker_memory **workers; /* each NULL until it has a task */
    pthread_mutex_t lock;    /* for all that a task does to the first two, and to the next three */
    size_t clusters, capacity; /* in the columns */
    size_t placed_rows;        /* of the group: those whose places in the columns are settled */

    tpcd_sector_group *group;
    float ahead_bytes_per_digit; /* of the next group's input, for each digit of this one */
    row_result *rows;
    bool released; /* its pieces */
};

static void *take(finder *f, tpcd_arena *arena, size_t bytes)
{
    pthread_mutex_lock(&f->lock);
    void *memory = tpcd_take(f->work, arena, bytes, 1);
    pthread_mutex_unlock(&f->lock);
    return memory;
}

static size_t rows_in_group(const finder *f)
{
    return (size_t)(f->group->end_sector - f->group->first_sector) * (size_t)f->work->detector.rows;
}

static void look_ahead(void *context, size_t digits, tpcd_fetch_list *list)
{
    worker_memory *w = context;
    finder *f = w->shared;
    tpcd_read_ahead_avx2(&f->input, f->group + 1,
                         (size_t)((float)digits * f->ahead_bytes_per_digit), &w->filler, list);
}

static worker_memory *memory_of(finder *f, int worker)
{
    if (f->workers[worker])
        return f->workers[worker];
    worker_memory *w = take(f, &f->work->stage, sizeof *w);
    if (w) {
        memset(w->finder.strip.level, 0, sizeof w->finder.strip.level);
        memset(w->finder.strip.mark, 0, sizeof w->finder.strip.mark);
        w->finder.look_ahead = look_ahead;
        w->finder.context = w;
        w->filler.beyond_rows = w->filler.fetched = 0;
        w->row = (tpcd_row_digits){
            .detector = &f->work->detector, .bins = f->work->frame->bins, .tallies = w->tallies};
        w->capacity = 0;
        w->shared = f;
    }
    return f->workers[worker] = w;
}

static void fill_chunk(void *context, size_t index, int worker)
{
    finder *f = context;
    worker_memory *w = memory_of(f, worker);
    if (w)
        tpcd_fill_chunk_avx2(&f->input, f->group, index, &w->filler);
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
        if (frame->pieces[i].sector >= f->group->first_sector &&
            frame->pieces[i].sector < f->group->end_sector)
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
    memset(to.sector, (int)(f->group->first_sector + index / rows), result.count);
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
    const size_t sector = f->group->first_sector + index / (size_t)d->rows,
                 row = index % (size_t)d->rows;
    const size_t *first_chunk = f->input.first_chunk;
    const tpcd_chunk *chunks =
        f->group->chunks + (first_chunk[sector] - first_chunk[f->group->first_sector]);
    const size_t chunk_count = first_chunk[sector + 1] - first_chunk[sector];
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

/* The columns are taken for what the sectors so far promise, and move if that was too little.
 * Memory that is never written costs nothing. */
static void reserve_clusters(finder *f, size_t count)
{
    tpcd_work *work = f->work;
    tpcd_clusters *columns = &f->clustering->clusters.columns;
    if (columns->pad && count <= f->capacity)
        return;
    const size_t done = f->input.first_chunk[f->group->end_sector];
    const size_t all = f->input.first_chunk[work->detector.sectors];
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

/* At this pace the next group's chunks are all filled a little before this group's rows end. */
static void set_pace(finder *f)
{
    size_t digits = 1;
    for (size_t i = 0; i < f->group->count; i++)
        for (int row = 0; row < f->work->detector.rows; row++)
            digits += f->group->chunks[i].row[row].count;
    f->ahead_bytes_per_digit =
        TPCD_MIN(1.05F * (float)f->group[1].bytes / (float)digits, MAX_AHEAD_BYTES_PER_DIGIT);
    for (int i = 0; i < tpcd_pool_threads(f->pool); i++)
        if (f->workers[i])
            f->workers[i]->filler.fetched = 0;
}

static void cluster_group(finder *f, size_t group)
{
    tpcd_work *work = f->work;
    f->group = &f->input.groups[group];
    const size_t rows = rows_in_group(f);
    f->rows = TPCD_TAKE(work, scratch, row_result, rows);
    f->placed_rows = 0;
    f->released = false;
    if (!work->failed)
        tpcd_pool_run(f->pool, fill_chunk, f, f->group->count);
    if (work->failed)
        return;
    tpcd_open_group_avx2(&f->input, group + 1);
    set_pace(f);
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

static void count_dropped_digits(const finder *f)
{
    uint64_t *counter = f->work->measured.counter;
    for (int i = 0; i < tpcd_pool_threads(f->pool); i++) {
        const worker_memory *w = f->workers[i];
        if (!w)
            continue;
        counter[TPCD_COUNT_digits_out_of_range] += w->row.out_of_range + w->filler.beyond_rows;
        counter[TPCD_COUNT_digits_on_dead_pads] += w->row.on_dead_pads;
        counter[TPCD_COUNT_digits_repeated] += w->row.repeated;
    }
}

void tpcd_find_clusters_avx2(tpcd_work *work, tpcd_clustering *clustering)
{
    finder f = {.work = work,
                .clustering = clustering,
                .pool = work->backend->pool,
                .input = {.work = work, .decoder = &clustering->pages, .lock = &f.lock},
                .lock = PTHREAD_MUTEX_INITIALIZER};
    const int threads = tpcd_pool_threads(f.pool);
    f.workers = tpcd_take_zeroed(work, &work->scratch, (size_t)threads, sizeof(void *));
    tpcd_plan_groups_avx2(&f.input, threads);
    if (work->failed)
        return;
    tpcd_open_group_avx2(&f.input, 0);

    const tpcd_arena_mark mark = work->scratch.top, stage_mark = work->stage.top;
    for (size_t group = 0; !work->failed && group < f.input.group_count; group++) {
        cluster_group(&f, group);
        tpcd_arena_rewind(&work->scratch, mark);
    }
    clustering->clusters.count = tpcd_exactly((uint32_t)f.clusters);
    if (!work->failed)
        count_dropped_digits(&f);
    tpcd_arena_rewind(&work->stage, stage_mark);
}
