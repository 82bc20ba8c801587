/* Runs the frame from memory to memory, after one run that warms the arenas. */
#include <stdlib.h>

#include "core/base/pool.h"
#include "core/model/columns.h"
#include "core/pipeline/pipeline.h"
#include "core/track/lists.h"
#include "daemon/base/log.h"
#include "daemon/tools/bench/bench.h"

enum { COPY_BYTES = 64 << 20, COPY_SLICES = 64, COPY_RUNS = 3, LINE_CHARS = 256 };

int tpcd_bench_median(const double *values, int count)
{
    for (int i = 1; i < count; i++) {
        int before = 0;
        for (int j = 0; j < count; j++)
            before += values[j] < values[i] || (values[j] == values[i] && j < i);
        if (before == count / 2)
            return i;
    }
    return 0;
}

static void copy_slice(void *context, size_t slice, int worker)
{
    (void)worker;
    char *from = (char *)context + slice * (COPY_BYTES / COPY_SLICES);
    memcpy(from + COPY_BYTES, from, COPY_BYTES / COPY_SLICES);
}

static double memory_bandwidth(tpcd_pool *pool)
{
    char *memory = malloc(2 * (size_t)COPY_BYTES);
    double best = 0;
    if (memory)
        memset(memory, 1, 2 * (size_t)COPY_BYTES);
    for (int run = 0; memory && run < COPY_RUNS; run++) {
        const double start = tpcd_seconds();
        tpcd_pool_run(pool, copy_slice, memory, COPY_SLICES);
        const double rate = 2.0 * COPY_BYTES / (tpcd_seconds() - start);
        best = TPCD_MAX(best, rate);
    }
    free(memory);
    return best;
}

static void reset_peak_memory(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "w");
    if (file) {
        fputs("5", file);
        fclose(file);
    }
}

static double peak_memory(void)
{
    static const char key[] = "VmHWM:";
    FILE *file = fopen("/proc/self/status", "r");
    double kib = 0;
    for (char line[LINE_CHARS]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, key, sizeof key - 1) == 0)
            kib = strtod(line + sizeof key - 1, NULL);
    if (file)
        fclose(file);
    return 1024 * kib;
}

static double bytes_per_item(const tpcd_column *columns, int count)
{
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += columns[i].bytes;
    return (double)bytes;
}

/* Each stage must read its input once and write its output once. */
static void least_traffic(const tpcd_frame *frame, const tpcd_result *r, double *bytes)
{
    const double word = sizeof(uint32_t), fit = sizeof(tpcd_fit), fitted_values = 6;
    const double cluster = bytes_per_item(tpcd_cluster_columns, TPCD_CLUSTER_COLUMN_COUNT);
    const double clusters = r->clusters.count, segments = (double)r->counter[TPCD_COUNT_segments];
    const double tracks = r->tracks.count;
    const uint32_t *first = r->tracks.first_cluster; /* a GPU keeps it unless `tracks` is wanted */
    const double listed = first ? first[r->tracks.count] : 0;
    double input = 0;
    for (const tpcd_piece *p = frame->pieces; p < frame->pieces + frame->piece_count; p++)
        input += (double)(p->count * (p->encoding != TPCD_ENCODING_PAGES ? sizeof(tpcd_digit) : 1));
    bytes[TPCD_STAGE_clusters] = input + clusters * cluster;
    bytes[TPCD_STAGE_sector_tracks] = clusters * cluster + listed * word;
    bytes[TPCD_STAGE_extrapolation] =
        (double)r->counter[TPCD_COUNT_extrapolated_clusters] * 2 * word;
    bytes[TPCD_STAGE_merge] = bytes[TPCD_STAGE_kinks] = bytes[TPCD_STAGE_loopers] = segments * fit;
    bytes[TPCD_STAGE_collisions] = bytes[TPCD_STAGE_v0s] = tracks * fit;
    bytes[TPCD_STAGE_fit] = listed * (fitted_values * word + word + 1) + segments * fit +
                            tracks * bytes_per_item(tpcd_track_columns, TPCD_TRACK_COLUMN_COUNT);
    bytes[TPCD_STAGE_attachment] = (listed + 2 * clusters) * word;
    bytes[TPCD_STAGE_packing] = r->packed.blocks ? clusters * cluster + listed * word : 0;
}

static bool run_frames(const tpcd_frame *frame, tpcd_pipeline *pipeline, tpcd_pool *pool,
                       int repeats, tpcd_bench_row *row, tpcd_error *error)
{
    struct {
        double shared, stage[TPCD_STAGE_COUNT];
    } runs[TPCD_BENCH_MAX_REPEATS] = {0};
    double seconds[TPCD_BENCH_MAX_REPEATS] = {0};
    tpcd_result result;
    if (!tpcd_pipeline_run(pipeline, frame, &result, error))
        return false;
    for (int i = 0; i < repeats; i++) {
        const double shared = pool ? tpcd_pool_shared_seconds(pool) : 0, start = tpcd_seconds();
        if (!tpcd_pipeline_run(pipeline, frame, &result, error))
            return false;
        seconds[i] = tpcd_seconds() - start;
        runs[i].shared = pool ? tpcd_pool_shared_seconds(pool) - shared : 0;
        memcpy(runs[i].stage, result.seconds, sizeof result.seconds);
    }
    const int median = tpcd_bench_median(seconds, repeats);
    row->seconds = seconds[median];
    row->unshared_seconds = runs[median].shared > 0 ? row->seconds - runs[median].shared : 0;
    memcpy(row->stage_seconds, runs[median].stage, sizeof row->stage_seconds);
    row->digits = result.counter[TPCD_COUNT_digits];
    row->clusters = result.clusters.count;
    row->tracks = result.tracks.count;
    row->launches = result.calls.launches;
    row->waits = result.calls.waits;
    row->uploaded_bytes = result.calls.uploaded_bytes;
    row->downloaded_bytes = result.calls.downloaded_bytes;
    least_traffic(frame, &result, row->stage_bytes);
    return true;
}

bool tpcd_bench_measure(const tpcd_bench_frame *frame, const tpcd_config *config, int repeats,
                        tpcd_bench_row *row, tpcd_error *error)
{
    tpcd_backend *backend = tpcd_backend_open(&row->flags, error);
    if (!backend)
        return false;
    memcpy(row->description, backend->description, sizeof row->description);
    tpcd_pool *pool = backend->host_is_device ? backend->pool : NULL;
    row->bytes_per_second = memory_bandwidth(backend->pool);
    reset_peak_memory();
    tpcd_pipeline *pipeline = tpcd_pipeline_create(backend, config, error);
    bool done = pipeline && run_frames(&frame->frame, pipeline, pool, repeats, row, error);
    row->peak_bytes = peak_memory();
    tpcd_pipeline_destroy(pipeline);
    if (done && row->sustains)
        done = tpcd_bench_sustain(&frame->frame, config, backend, repeats, row, error);
    tpcd_backend_close(backend);
    return done;
}
