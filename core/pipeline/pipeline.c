#include "core/pipeline/pipeline.h"

#include <stdlib.h>

#include "core/pipeline/stages.h"
#include "core/pipeline/tables.h"
#include "core/stages/clusters/clusters.h"
#include "core/stages/pages/pages.h"

/* All batch slots but the first hold only small frames, so their arenas grow in smaller blocks. */
enum { SMALL_BLOCKS_PER_BLOCK = 16 };

struct tpcd_pipeline {
    tpcd_forecast forecast[TPCD_ROUTES];
    int batch_slots, slots_used; /* the second by the last run */
    tpcd_work slot[]; /* for each of the frames that run together; the first owns the calibration */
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

int tpcd_pipeline_batch_slots(const tpcd_backend *backend)
{
    return backend->host_is_device ? 1 : TPCD_MAX_FRAMES_TOGETHER;
}

tpcd_pipeline *tpcd_pipeline_create(tpcd_backend *backend, const tpcd_config *config,
                                    tpcd_error *error)
{
    const int batch_slots = tpcd_pipeline_batch_slots(backend);
    tpcd_pipeline *pipeline = calloc(1, sizeof *pipeline + (size_t)batch_slots * sizeof(tpcd_work));
    if (!pipeline) {
        TPCD_FAIL_NO_MEMORY(error, "a pipeline");
        return NULL;
    }
    tpcd_stream *stream = backend->ops->open_stream(backend, error);
    if (!stream) {
        free(pipeline);
        return NULL;
    }
    pipeline->batch_slots = batch_slots;
    for (int i = 0; i < batch_slots; i++) {
        tpcd_work *work = &pipeline->slot[i];
        work->backend = backend;
        work->commands = (tpcd_command_buffer){.backend = backend, .stream = stream};
        const tpcd_arena empty = {.commands = &work->commands,
                                  .block_bytes =
                                      backend->block_bytes / (i ? SMALL_BLOCKS_PER_BLOCK : 1)};
        work->lasting = work->kept = work->stage = work->scratch = work->host = empty;
        work->host.kind = TPCD_MEMORY_HOST;
    }
    if (tpcd_pipeline_configure(pipeline, config, error))
        return pipeline;
    tpcd_pipeline_destroy(pipeline);
    return NULL;
}

bool tpcd_pipeline_configure(tpcd_pipeline *pipeline, const tpcd_config *config, tpcd_error *error)
{
    tpcd_work *work = pipeline->slot;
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
    for (tpcd_work *other = work + 1; other < work + pipeline->batch_slots; other++) {
        other->detector = work->detector;
        other->device_detector = work->device_detector;
        other->wiring = work->wiring;
    }
    memset(pipeline->forecast, 0, sizeof pipeline->forecast);
    if (work->failed)
        *error = work->error;
    return !work->failed;
}

void tpcd_pipeline_destroy(tpcd_pipeline *pipeline)
{
    if (!pipeline)
        return;
    for (tpcd_work *work = pipeline->slot; work < pipeline->slot + pipeline->batch_slots; work++) {
        each_frame_arena(work, tpcd_arena_free);
        tpcd_arena_free(&work->lasting);
        tpcd_commands_free(&work->commands);
    }
    pipeline->slot->backend->ops->close_stream(pipeline->slot->commands.stream);
    free(pipeline);
}

tpcd_pipeline_memory tpcd_pipeline_memory_of(const tpcd_pipeline *pipeline)
{
    tpcd_pipeline_memory memory = {0, 0};
    for (int i = 0; i < pipeline->batch_slots; i++) {
        const tpcd_work *work = &pipeline->slot[i];
        const tpcd_arena *arenas[] = {&work->kept, &work->stage, &work->scratch, &work->host};
        for (size_t k = 0; k < TPCD_LENGTH(arenas); k++) {
            memory.used_bytes += i < pipeline->slots_used ? arenas[k]->peak : 0;
            memory.held_bytes += arenas[k]->highest_peak;
        }
    }
    return memory;
}

void tpcd_pipeline_release_memory(tpcd_pipeline *pipeline)
{
    for (int i = 0; i < pipeline->batch_slots; i++)
        each_frame_arena(&pipeline->slot[i], tpcd_arena_free);
    pipeline->slot->backend->ops->release_scratch(pipeline->slot->commands.stream);
    /* A forecast that remembers the large frame would take it all again. */
    memset(pipeline->forecast, 0, sizeof pipeline->forecast);
}

void tpcd_pipeline_keep_digests(tpcd_pipeline *pipeline, bool keep)
{
    for (int i = 0; i < pipeline->batch_slots; i++)
        pipeline->slot[i].keeps_digests = keep;
}

static tpcd_forecast *forecast_for(tpcd_pipeline *pipeline, const tpcd_work *work)
{
    return &pipeline->forecast[tpcd_route_of(work->frame)];
}

/* A CPU's waits cost nothing. Digests and given tracks need the counts on the host. */
static bool can_forecast(tpcd_pipeline *pipeline, const tpcd_work *work)
{
    return !work->backend->host_is_device && !work->keeps_digests && !work->frame->given_tracks &&
           forecast_for(pipeline, work)->known;
}

static void finish(tpcd_pipeline *pipeline, tpcd_work *work)
{
    const tpcd_device_counts *counts = &work->counts;
    tpcd_finish_frame(work);
    if (!work->failed)
        tpcd_forecast_learn(forecast_for(pipeline, work), counts->input_bytes, counts->count,
                            counts->steps);
}

static void run_counting(tpcd_pipeline *pipeline, tpcd_work *work)
{
    work->keeps_time = true;
    each_frame_arena(work, tpcd_arena_reset);
    tpcd_queue_frame(work, NULL);
    tpcd_wait(work);
    finish(pipeline, work);
}

/* The first of the frames has timed them all. */
static void share_costs(tpcd_work *const *group, int count)
{
    uint64_t launches = 0;
    for (int i = 0; i < count; i++)
        launches += group[i]->commands.made.launches;
    for (int i = count - 1; i >= 0; i--) {
        group[i]->commands.made.launches = (launches + (uint64_t)i) / (uint64_t)count;
        for (int stage = 0; stage < TPCD_STAGE_COUNT; stage++)
            group[i]->result->seconds[stage] = group[0]->result->seconds[stage] / count;
    }
}

static void run_on_forecasts(tpcd_pipeline *pipeline, tpcd_work *const *group, int count)
{
    tpcd_command_buffer *buffers[TPCD_MAX_FRAMES_TOGETHER] = {0};
    for (int i = 0; i < count; i++) {
        tpcd_work *work = group[i];
        buffers[i] = &work->commands;
        each_frame_arena(work, tpcd_arena_reset);
        work->keeps_time = i == 0;
        work->commands.recording = count > 1;
        tpcd_queue_frame(work, forecast_for(pipeline, work));
        work->commands.recording = false;
    }
    tpcd_commands_submit(buffers, count);
    /* A failure of the stream shows only once, and may be any frame's. */
    const bool succeeded = tpcd_wait(group[0]);
    share_costs(group, count);
    for (int i = 0; i < count; i++) {
        group[i]->failed |= !succeeded;
        finish(pipeline, group[i]);
        if (!group[i]->failed && !group[i]->frame->clusters)
            tpcd_release_pieces(group[i]->frame);
    }
}

void tpcd_pipeline_run_together(tpcd_pipeline *pipeline, tpcd_frame_run *runs, int count)
{
    tpcd_work *group[TPCD_MAX_FRAMES_TOGETHER];
    int grouped = 0;
    pipeline->slots_used = count;
    for (int i = 0; i < count; i++) {
        tpcd_work *work = &pipeline->slot[i];
        work->frame = &runs[i].frame;
        work->result = &runs[i].result;
        work->commands.made = (tpcd_calls){0};
        if (can_forecast(pipeline, work))
            group[grouped++] = work;
        else
            run_counting(pipeline, work);
    }
    if (grouped)
        run_on_forecasts(pipeline, group, grouped);
    /* Whatever the cause was, this either succeeds or finds the frame's own. */
    for (int i = 0; i < grouped; i++)
        if (group[i]->failed)
            run_counting(pipeline, group[i]);
    for (int i = 0; i < count; i++) {
        const tpcd_work *work = &pipeline->slot[i];
        runs[i].result.calls = work->commands.made;
        runs[i].done = !work->failed;
        runs[i].error = work->error;
    }
}

bool tpcd_pipeline_run(tpcd_pipeline *pipeline, const tpcd_frame *frame, tpcd_result *result,
                       tpcd_error *error)
{
    tpcd_frame_run run = {.frame = *frame};
    tpcd_pipeline_run_together(pipeline, &run, 1);
    *result = run.result;
    if (!run.done)
        *error = run.error;
    return run.done;
}
