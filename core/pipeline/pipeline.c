#include "core/pipeline/pipeline.h"

#include <math.h>
#include <stdlib.h>

#include "core/attachment/attachment.h"
#include "core/calibration/tables.h"
#include "core/clusters/clusters.h"
#include "core/collisions/collisions.h"
#include "core/loopers/loopers.h"
#include "core/merger/merger.h"
#include "core/pages/pages.h"
#include "core/stitch/stitch.h"
#include "core/tracker/tracker.h"

struct tpcd_pipeline {
    tpcd_work work;
};

const char *tpcd_stage_name(tpcd_stage stage)
{
#define STAGE_NAME(name) #name,
    static const char *const names[] = {TPCD_STAGES(STAGE_NAME)};
    return names[stage];
}

const char *tpcd_counter_name(tpcd_counter counter)
{
#define COUNTER_NAME(name, meaning) #name,
    static const char *const names[] = {TPCD_COUNTERS(COUNTER_NAME)};
    return names[counter];
}

static void each_frame_arena(tpcd_work *work, void (*act)(tpcd_arena *))
{
    act(&work->kept);
    act(&work->stage);
    act(&work->scratch);
    act(&work->host);
}

tpcd_pipeline *tpcd_pipeline_create(tpcd_backend *backend, const tpcd_config *config,
                                    tpcd_error *error)
{
    tpcd_pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (!pipeline) {
        tpcd_fail(error, "out of memory for a pipeline");
        return NULL;
    }
    tpcd_work *work = &pipeline->work;
    work->backend = backend;
    work->stream = backend->ops->open_stream(backend, error);
    if (!work->stream) {
        free(pipeline);
        return NULL;
    }
    const tpcd_arena empty = {.backend = backend, .stream = work->stream};
    work->lasting = work->kept = work->stage = work->scratch = work->host = empty;
    work->host.kind = TPCD_MEMORY_HOST;
    if (tpcd_pipeline_configure(pipeline, config, error))
        return pipeline;
    tpcd_pipeline_destroy(pipeline);
    return NULL;
}

bool tpcd_pipeline_configure(tpcd_pipeline *pipeline, const tpcd_config *config, tpcd_error *error)
{
    tpcd_work *work = &pipeline->work;
    if (!tpcd_config_check(config, error))
        return false;
    work->failed = false;
    tpcd_arena_reset(&work->lasting);
    tpcd_detector_init(&work->detector, config);
    tpcd_upload_calibration(work, config);
    tpcd_upload_wiring(work, config);
    tpcd_detector *detector = TPCD_TAKE(work, lasting, tpcd_detector, 1);
    tpcd_upload(work, detector, &work->detector, sizeof *detector);
    work->device_detector = tpcd_wait(work) ? detector : NULL;
    if (work->failed)
        *error = work->error;
    return !work->failed;
}

void tpcd_pipeline_destroy(tpcd_pipeline *pipeline)
{
    if (!pipeline)
        return;
    each_frame_arena(&pipeline->work, tpcd_arena_free);
    tpcd_arena_free(&pipeline->work.lasting);
    pipeline->work.backend->ops->close_stream(pipeline->work.stream);
    free(pipeline);
}

void tpcd_pipeline_keep_digests(tpcd_pipeline *pipeline)
{
    pipeline->work.keeps_digests = true;
}

static void begin_frame(tpcd_work *work, const tpcd_frame *frame, tpcd_result *result)
{
    *result = (tpcd_result){0};
    work->frame = frame;
    work->result = result;
    work->clusters = (tpcd_clusters){0};
    work->failed = false;
    work->calls = (tpcd_calls){0};
    work->stage_start_s = tpcd_now_s();
    each_frame_arena(work, tpcd_arena_reset);

    if (frame->bins < 1 || frame->bins > TPCD_MAX_BINS)
        TPCD_WORK_FAIL(work, "the frame has %u time bins; there can be 1 to %d", frame->bins,
                       TPCD_MAX_BINS);
    if (frame->triggered && !(fabsf(frame->time0) <= 2 * TPCD_MAX_BINS))
        TPCD_WORK_FAIL(work, "the trigger's time0 is %g, over %d bins from the frame's start",
                       frame->time0, 2 * TPCD_MAX_BINS);
    if (!work->device_detector)
        TPCD_WORK_FAIL(work, "the pipeline's last configuration failed");
    work->counters = TPCD_TAKE_ZEROED(work, kept, uint32_t, TPCD_COUNTER_COUNT);
}

static void fetch_clusters(tpcd_work *work)
{
    tpcd_clusters *to = &work->result->clusters;
    to->count = work->clusters.count;
#define FETCH_COLUMN(name)                                                                         \
    to->name = tpcd_fetch(work, work->clusters.name, to->count * sizeof *to->name);
    TPCD_CLUSTER_COLUMNS(FETCH_COLUMN)
#undef FETCH_COLUMN
}

static void make_tracks(tpcd_work *work)
{
    const bool given = work->frame->given_tracks != NULL;
    tpcd_tracking t = {.hits = tpcd_make_hits(work)};
    const tpcd_hit_lists segments = (given ? tpcd_adopt_lists : tpcd_find_segments)(work, &t.hits);
    t.legs = tpcd_fit_all(work, &t.hits, &segments);
    if (!given)
        tpcd_merge(work, &t.hits, &t.legs);
    t.chains = tpcd_make_tracks(work, &t.hits, &t.legs);
    t.columns = tpcd_take_tracks(work, t.chains.count);
    tpcd_find_collisions(work, &t.legs, &t.chains, &t.columns);
    /* Those votes came from hits corrected as if each vertex were at z = 0. */
    if (work->detector.correction && work->result->collisions.count) {
        tpcd_update_fits(work, &t);
        tpcd_find_collisions(work, &t.legs, &t.chains, &t.columns);
    }
    const bool has_foreign = t.chains.own < t.chains.count;
    t.chains.count = t.columns.count = t.chains.own;
    tpcd_finish_fit(work, &t);
    tpcd_attach(work, &t);
    if (has_foreign && tpcd_wait(work))
        tpcd_keep_own_collisions(work->result, work->frame->bins);
    if (given)
        work->result->given_list =
            tpcd_fetch(work, t.chains.first, t.chains.count * sizeof(uint32_t));
}

static void end_frame(tpcd_work *work)
{
    const uint32_t *counters =
        tpcd_fetch(work, work->counters, TPCD_COUNTER_COUNT * sizeof *counters);
    tpcd_book_time(work, TPCD_STAGE_fit);
    for (int i = 0; !work->failed && i < TPCD_COUNTER_COUNT; i++)
        work->result->counter[i] += counters[i];
}

bool tpcd_pipeline_run(tpcd_pipeline *pipeline, const tpcd_frame *frame, tpcd_result *result,
                       tpcd_error *error)
{
    tpcd_work *work = &pipeline->work;
    begin_frame(work, frame, result);
    tpcd_make_clusters(work);
    fetch_clusters(work);
    tpcd_book_time(work, TPCD_STAGE_clusters);
    if (!frame->clusters_only)
        make_tracks(work);
    end_frame(work);
    result->calls = work->calls;
    if (work->failed)
        *error = work->error;
    return !work->failed;
}
