#include "core/pipeline/pipeline.h"

#include <stdlib.h>

#include "core/pipeline/correction_table.h"
#include "core/pipeline/held_clusters.h"
#include "core/pipeline/stages.h"
#include "core/pipeline/tables.h"

/* All batch slots but the first hold only small frames, so their arenas grow in smaller blocks. */
enum { SMALL_BLOCKS_PER_BLOCK = 16 };

enum { INPUT_KINDS = 16, ROUTES = INPUT_KINDS * TPCD_PHASE_CHOICES }; /* see route_of */

struct tpcd_pipeline {
    tpcd_forecast forecast[ROUTES];
    tpcd_spare_buffers spares;
    char table_files[TPCD_CALIBRATION_PARTS][TPCD_CHECKSUM_CHARS + 1]; /* their checksums */
    tpcd_arena_mark after_tables;                                      /* in the lasting arena */
    int batch_slots, slots_used; /* the second by the last run */
    tpcd_batch_slot slot[];      /* the first owns the calibration */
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

static void forget_forecasts(tpcd_pipeline *pipeline)
{
    for (int route = 0; route < ROUTES; route++)
        tpcd_forecast_forget(&pipeline->forecast[route]);
}

int tpcd_pipeline_batch_slots(const tpcd_backend *backend)
{
    return backend->host_is_device ? 1 : TPCD_MAX_FRAMES_TOGETHER;
}

tpcd_pipeline *tpcd_pipeline_create(tpcd_backend *backend, const tpcd_config *config,
                                    tpcd_error *error)
{
    const int batch_slots = tpcd_pipeline_batch_slots(backend);
    tpcd_pipeline *pipeline =
        calloc(1, sizeof *pipeline + (size_t)batch_slots * sizeof(tpcd_batch_slot));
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
    pthread_mutex_init(&pipeline->spares.lock, NULL);
    for (int i = 0; i < batch_slots; i++)
        tpcd_work_init(&pipeline->slot[i].work, backend, stream,
                       backend->block_bytes / (i ? SMALL_BLOCKS_PER_BLOCK : 1));
    if (tpcd_pipeline_configure(pipeline, config, error))
        return pipeline;
    tpcd_pipeline_destroy(pipeline);
    return NULL;
}

/* Uploads what lies behind the calibration's tables, and gives every slot the detector. */
static bool finish_configuring(tpcd_pipeline *pipeline, const tpcd_config *config,
                               tpcd_error *error)
{
    tpcd_work *work = &pipeline->slot->work;
    pipeline->after_tables = work->lasting.top;
    const tpcd_wiring *wiring = tpcd_upload_wiring(work, config);
    tpcd_detector *detector = TPCD_TAKE(work, lasting, tpcd_detector, 1);
    tpcd_upload(work, detector, &work->detector, sizeof *detector);
    work->device_detector = tpcd_wait(work) ? detector : NULL;
    for (int i = 0; i < pipeline->batch_slots; i++) {
        tpcd_batch_slot *slot = &pipeline->slot[i];
        slot->work.detector = work->detector;
        slot->configured = work->device_detector;
        slot->wiring = wiring;
    }
    if (work->failed)
        *error = work->error;
    return !work->failed;
}

static const tpcd_calibration *calibration_of(const tpcd_config *config)
{
    static const tpcd_calibration none;
    return config->calibration ? config->calibration : &none;
}

bool tpcd_pipeline_configure(tpcd_pipeline *pipeline, const tpcd_config *config, tpcd_error *error)
{
    tpcd_work *work = &pipeline->slot->work;
    if (!tpcd_config_check(config, error))
        return false;
    work->failed = false;
    tpcd_arena_reset(&work->lasting);
    tpcd_detector_init(&work->detector, config);
    tpcd_upload_calibration(work, config);
    memcpy(pipeline->table_files, calibration_of(config)->checksum, sizeof pipeline->table_files);
    forget_forecasts(pipeline);
    return finish_configuring(pipeline, config, error);
}

bool tpcd_pipeline_reload(tpcd_pipeline *pipeline, const tpcd_config *config, tpcd_error *error)
{
    tpcd_work *work = &pipeline->slot->work;
    const tpcd_calibration *calibration = calibration_of(config);
    tpcd_detector *d = &work->detector;
    if (!pipeline->slot->configured || !tpcd_config_same_but_conditions(&d->config, config) ||
        memcmp(pipeline->table_files, calibration->checksum, sizeof pipeline->table_files) != 0)
        return tpcd_pipeline_configure(pipeline, config, error);
    if (!tpcd_config_check(config, error))
        return false;
    work->failed = false;
    tpcd_arena_rewind(&work->lasting, pipeline->after_tables);
    tpcd_detector_set_conditions(d, config);
    if (calibration->distortions)
        tpcd_upload_corrections(work, config);
    return finish_configuring(pipeline, config, error);
}

void tpcd_pipeline_destroy(tpcd_pipeline *pipeline)
{
    if (!pipeline)
        return;
    tpcd_free_spare_buffers(&pipeline->slot->work, &pipeline->spares);
    pthread_mutex_destroy(&pipeline->spares.lock);
    for (int i = 0; i < pipeline->batch_slots; i++)
        tpcd_work_free(&pipeline->slot[i].work);
    const tpcd_work *first = &pipeline->slot->work;
    first->backend->ops->close_stream(first->commands.stream);
    forget_forecasts(pipeline);
    free(pipeline);
}

tpcd_pipeline_memory tpcd_pipeline_memory_of(const tpcd_pipeline *pipeline)
{
    tpcd_pipeline_memory memory = {0, 0};
    for (int i = 0; i < pipeline->batch_slots; i++) {
        const tpcd_work *work = &pipeline->slot[i].work;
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
        tpcd_work_release_memory(&pipeline->slot[i].work);
    tpcd_work *first = &pipeline->slot->work;
    tpcd_free_spare_buffers(first, &pipeline->spares);
    first->backend->ops->release_scratch(first->commands.stream);
    /* A forecast that remembers the large frame would take it all again. */
    forget_forecasts(pipeline);
}

void tpcd_pipeline_keep_digests(tpcd_pipeline *pipeline, bool keep)
{
    for (int i = 0; i < pipeline->batch_slots; i++)
        pipeline->slot[i].work.keeps_digests = keep;
}

/* Frames on one route through the stages count the same things in the same order. */
static int route_of(const tpcd_frame_run *run)
{
    const tpcd_frame *frame = &run->frame;
    bool pages = false;
    for (size_t i = 0; i < frame->piece_count; i++)
        pages |= frame->pieces[i].encoding == TPCD_ENCODING_PAGES;
    const int input = pages | frame->triggered << 1 | (frame->clusters != NULL) << 2 |
                      (frame->given_tracks != NULL) << 3;
    return (int)run->phases * INPUT_KINDS + input;
}

static tpcd_forecast *forecast_for(tpcd_pipeline *pipeline, const tpcd_batch_slot *slot)
{
    return &pipeline->forecast[route_of(slot->run)];
}

/* A CPU's waits cost nothing. Digests and given tracks need the counts on the host. */
static bool can_forecast(tpcd_pipeline *pipeline, const tpcd_batch_slot *slot)
{
    return !slot->work.backend->host_is_device && !slot->work.keeps_digests &&
           !slot->run->frame.given_tracks && forecast_for(pipeline, slot)->known;
}

static void finish(tpcd_pipeline *pipeline, tpcd_batch_slot *slot)
{
    const tpcd_device_counts *counts = &slot->work.counts;
    tpcd_finish_frame(slot);
    if (!slot->work.failed)
        tpcd_forecast_learn(forecast_for(pipeline, slot), counts->input_bytes, counts->values.items,
                            counts->values.count);
}

static void run_counting(tpcd_pipeline *pipeline, tpcd_batch_slot *slot)
{
    slot->work.keeps_time = true;
    tpcd_work_reset_memory(&slot->work);
    tpcd_queue_frame(slot, NULL);
    tpcd_wait(&slot->work);
    finish(pipeline, slot);
}

/* The first of the frames has timed them all. */
static void share_costs(tpcd_batch_slot *const *batch, int count)
{
    uint64_t launches = 0;
    for (int i = 0; i < count; i++)
        launches += batch[i]->work.commands.made.launches;
    for (int i = count - 1; i >= 0; i--) {
        tpcd_work *work = &batch[i]->work;
        work->commands.made.launches = (launches + (uint64_t)i) / (uint64_t)count;
        for (int stage = 0; stage < TPCD_STAGE_COUNT; stage++)
            work->measured.seconds[stage] = batch[0]->work.measured.seconds[stage] / count;
    }
}

static void run_on_forecasts(tpcd_pipeline *pipeline, tpcd_batch_slot *const *batch, int count)
{
    tpcd_command_buffer *buffers[TPCD_MAX_FRAMES_TOGETHER] = {0};
    for (int i = 0; i < count; i++) {
        tpcd_work *work = &batch[i]->work;
        buffers[i] = &work->commands;
        tpcd_work_reset_memory(work);
        work->keeps_time = i == 0;
        work->commands.recording = count > 1;
        tpcd_queue_frame(batch[i], forecast_for(pipeline, batch[i]));
        work->commands.recording = false;
    }
    tpcd_commands_submit(buffers, count);
    /* A failure of the stream shows only once, and may be any frame's. */
    const bool succeeded = tpcd_wait(&batch[0]->work);
    share_costs(batch, count);
    for (int i = 0; i < count; i++) {
        tpcd_work *work = &batch[i]->work;
        work->failed |= !succeeded;
        finish(pipeline, batch[i]);
        if (!work->failed && !work->frame->clusters)
            tpcd_release_pieces(work->frame);
    }
}

static const tpcd_held_clusters *own_frame(const tpcd_frame_run *run)
{
    return run->stitch->frames[run->stitch->own];
}

static void conclude(tpcd_pipeline *pipeline, tpcd_batch_slot *slot)
{
    tpcd_work *work = &slot->work;
    tpcd_frame_run *run = slot->run;
    run->held = NULL;
    if (run->phases == TPCD_CLUSTER_PHASE && !work->failed) {
        run->held =
            tpcd_hold_clusters(work, &pipeline->spares, &slot->clustering.clusters, &run->result);
        run->result.clusters = (tpcd_clusters){.count = run->result.clusters.count};
    }
    const tpcd_calls now = work->commands.made;
    const tpcd_calls before =
        run->phases == TPCD_TRACK_PHASE ? own_frame(run)->result.calls : (tpcd_calls){0};
    run->result.calls = (tpcd_calls){before.launches + now.launches, before.waits + now.waits,
                                     before.uploaded_bytes + now.uploaded_bytes,
                                     before.downloaded_bytes + now.downloaded_bytes};
    run->done = !work->failed;
    run->error = work->error;
}

void tpcd_pipeline_run_together(tpcd_pipeline *pipeline, tpcd_frame_run *runs, int count)
{
    tpcd_batch_slot *batch[TPCD_MAX_FRAMES_TOGETHER];
    int batched = 0;
    pipeline->slots_used = count;
    for (int i = 0; i < count; i++) {
        tpcd_batch_slot *slot = &pipeline->slot[i];
        slot->run = &runs[i];
        slot->work.commands.made = (tpcd_calls){0};
        if (runs[i].phases == TPCD_TRACK_PHASE)
            runs[i].frame = own_frame(&runs[i])->frame;
        if (can_forecast(pipeline, slot))
            batch[batched++] = slot;
        else
            run_counting(pipeline, slot);
    }
    if (batched)
        run_on_forecasts(pipeline, batch, batched);
    /* Whatever the cause was, this either succeeds or finds the frame's own. */
    for (int i = 0; i < batched; i++)
        if (batch[i]->work.failed)
            run_counting(pipeline, batch[i]);
    for (int i = 0; i < count; i++)
        conclude(pipeline, &pipeline->slot[i]);
}

static bool run_alone(tpcd_pipeline *pipeline, tpcd_frame_run *run, tpcd_result *result,
                      tpcd_error *error)
{
    tpcd_pipeline_run_together(pipeline, run, 1);
    *result = run->result;
    if (!run->done)
        *error = run->error;
    return run->done;
}

bool tpcd_pipeline_run(tpcd_pipeline *pipeline, const tpcd_frame *frame, tpcd_result *result,
                       tpcd_error *error)
{
    return run_alone(pipeline, &(tpcd_frame_run){.frame = *frame}, result, error);
}

tpcd_held_clusters *tpcd_pipeline_find_clusters(tpcd_pipeline *pipeline, const tpcd_frame *frame,
                                                tpcd_result *result, tpcd_error *error)
{
    tpcd_frame_run run = {.phases = TPCD_CLUSTER_PHASE, .frame = *frame};
    run_alone(pipeline, &run, result, error);
    return run.held;
}

bool tpcd_pipeline_find_tracks(tpcd_pipeline *pipeline, const tpcd_stitch *stitch,
                               tpcd_result *result, tpcd_error *error)
{
    return run_alone(pipeline, &(tpcd_frame_run){.phases = TPCD_TRACK_PHASE, .stitch = stitch},
                     result, error);
}
