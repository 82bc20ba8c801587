/* Runs the frame on all of a back end's streams at once, as a busy node does. */
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/pipeline/pipeline.h"
#include "daemon/tools/bench/bench.h"

/* The first learns a forecast, and the second takes the memory for it. */
enum { WARMING_RUNS = 2 };

typedef struct {
    tpcd_pipeline *pipeline;
    bool failed;
    tpcd_error error;
} stream_run;

typedef struct {
    const tpcd_frame *frame;
    int runs;
    stream_run *stream;
} all_streams;

static void run_stream(void *context, size_t index, int worker)
{
    (void)worker;
    const all_streams *all = context;
    stream_run *own = &all->stream[index];
    tpcd_result result;
    for (int i = 0; i < all->runs && !own->failed; i++)
        own->failed = !tpcd_pipeline_run(own->pipeline, all->frame, &result, &own->error);
}

static bool run_streams(tpcd_pool *pool, all_streams all, tpcd_error *error)
{
    const int streams = tpcd_pool_threads(pool);
    tpcd_pool_run(pool, run_stream, &all, (size_t)streams);
    for (const stream_run *own = all.stream; own < all.stream + streams; own++)
        if (own->failed) {
            *error = own->error;
            return false;
        }
    return true;
}

bool tpcd_bench_sustain(const tpcd_frame *frame, const tpcd_config *config, tpcd_backend *backend,
                        int repeats, tpcd_bench_row *row, tpcd_error *error)
{
    const int streams = backend->streams;
    stream_run *stream = calloc((size_t)streams, sizeof *stream);
    if (!stream)
        return TPCD_FAIL_NO_MEMORY(error, "the streams");
    tpcd_pool *pool = tpcd_pool_create(streams, error);
    bool done = pool != NULL;
    for (int i = 0; done && i < streams; i++) {
        stream[i].pipeline = tpcd_pipeline_create(backend, config, error);
        done = stream[i].pipeline != NULL;
    }
    done = done && run_streams(pool, (all_streams){frame, WARMING_RUNS, stream}, error);
    const double start = tpcd_seconds();
    done = done && run_streams(pool, (all_streams){frame, repeats, stream}, error);
    row->streams = streams;
    row->sustained_seconds = (tpcd_seconds() - start) / (streams * repeats);
    for (int i = 0; i < streams; i++)
        tpcd_pipeline_destroy(stream[i].pipeline);
    tpcd_pool_destroy(pool);
    free(stream);
    return done;
}
