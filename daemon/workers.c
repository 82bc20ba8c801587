#include "daemon/workers.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/pipeline/pipeline.h"
#include "daemon/log.h"

typedef struct job {
    struct job *next;
    tpcd_assembly *frame;
} job;

typedef struct {
    tpcd_workers *all;
    tpcd_pipeline *pipeline;
    pthread_t thread;
    bool started;
} worker;

struct tpcd_workers {
    tpcd_workers_options options;
    pthread_mutex_t lock; /* guards all below but the workers */
    pthread_cond_t changed;
    job *first, **end;
    uint64_t taken, delivered; /* a frame's turn comes when `delivered` reaches its ticket */
    const char *abandoned;
    bool stopping;
    tpcd_totals totals;
    int count;
    worker workers[];
};

static void count_frame(tpcd_totals *totals, const tpcd_header *header, const tpcd_result *result)
{
    if (!result) {
        totals->frames_dropped++;
        return;
    }
    if (tpcd_header_missing_count(header) > 0)
        totals->frames_incomplete++;
    else
        totals->frames_done++;
    totals->clusters += result->clusters.count;
    totals->tracks += result->tracks.count;
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        totals->counter[i] += result->counter[i];
    for (int i = 0; i < TPCD_STAGE_COUNT; i++)
        totals->seconds[i] += result->seconds[i];
}

static bool send_outcome(const tpcd_workers_options *options, const tpcd_header *header,
                         const tpcd_result *result, const char *failure, tpcd_error *error)
{
    if (!result) {
        tpcd_log_error("run %u frame %" PRIu64 " is dropped: %s", header->run, header->frame,
                       failure);
        return tpcd_encode_dropped(header, failure, options->sink, error);
    }
    const tpcd_config *config = &options->settings->config;
    const int missing = tpcd_header_missing_count(header);
    if (missing > 0)
        tpcd_log_warning("run %u frame %" PRIu64 " lacks %d of %d sectors", header->run,
                         header->frame, missing, tpcd_config_sectors(config));
    if (header->stated_rows && header->stated_rows != (uint64_t)config->rows)
        tpcd_log_warning("run %u frame %" PRIu64 ": the clusters are of a detector with %" PRIu64
                         " rows, and this one has %d; check detector.preset",
                         header->run, header->frame, header->stated_rows, config->rows);
    return tpcd_encode_result(header, config, result, (size_t)options->settings->node.part_bytes,
                              options->sink, error);
}

/* Entered and left with the lock held. `result` is NULL for a frame that failed. */
static void deliver(tpcd_workers *all, uint64_t ticket, tpcd_assembly *frame,
                    const tpcd_result *result, const char *failure)
{
    while (all->delivered != ticket)
        pthread_cond_wait(&all->changed, &all->lock);
    pthread_mutex_unlock(&all->lock);
    tpcd_header header = *tpcd_assembly_header(frame);
    for (int sector = 0; result && sector < TPCD_MAX_SECTORS; sector++)
        header.missing[sector] |= result->damaged[sector];
    const uint64_t input_bytes = tpcd_assembly_bytes(frame);
    tpcd_assembly_destroy(frame);
    tpcd_error error;
    const bool sent = send_outcome(&all->options, &header, result, failure, &error);
    if (!sent && result) /* a sink with no room for the result may still take a notice */
        tpcd_encode_dropped(&header, error.text, all->options.sink, &(tpcd_error){{0}});

    pthread_mutex_lock(&all->lock);
    count_frame(&all->totals, &header, sent ? result : NULL);
    all->totals.input_bytes += input_bytes;
    all->totals.frames_running--;
    pthread_mutex_unlock(&all->lock);
    all->options.finished(all->options.context);

    pthread_mutex_lock(&all->lock);
    all->delivered++;
    pthread_cond_broadcast(&all->changed);
}

/* Entered and left with the lock held. */
static void run_frame(tpcd_workers *all, tpcd_pipeline *pipeline, tpcd_assembly *frame)
{
    const uint64_t ticket = all->taken++;
    const char *abandoned = all->abandoned;
    all->totals.frames_running++;
    pthread_mutex_unlock(&all->lock);

    tpcd_frame input;
    tpcd_result result;
    tpcd_error error;
    const bool done = !abandoned && tpcd_assembly_input(frame, &input, &error) &&
                      tpcd_pipeline_run(pipeline, &input, &result, &error);

    pthread_mutex_lock(&all->lock);
    deliver(all, ticket, frame, done ? &result : NULL, abandoned ? abandoned : error.text);
}

static void *work(void *argument)
{
    const worker *self = argument;
    tpcd_workers *all = self->all;
    pthread_mutex_lock(&all->lock);
    while (all->first || !all->stopping) {
        job *next = all->first;
        if (!next) {
            pthread_cond_wait(&all->changed, &all->lock);
            continue;
        }
        all->first = next->next;
        if (!all->first)
            all->end = &all->first;
        all->totals.frames_queued--;
        run_frame(all, self->pipeline, next->frame);
        free(next);
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static bool start_worker(tpcd_workers *all, worker *self, tpcd_error *error)
{
    const tpcd_workers_options *options = &all->options;
    self->all = all;
    self->pipeline = tpcd_pipeline_create(options->backend, &options->settings->config, error);
    if (!self->pipeline)
        return false;
    if (options->caller_works && all->count == 1)
        return true;
    const int status = pthread_create(&self->thread, NULL, work, self);
    self->started = status == 0;
    return self->started || tpcd_fail(error, "cannot start a thread: %s", strerror(status));
}

tpcd_workers *tpcd_workers_create(const tpcd_workers_options *options, tpcd_error *error)
{
    const int count = options->backend->streams;
    tpcd_workers *all = calloc(1, sizeof *all + (size_t)count * sizeof(worker));
    if (!all) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    all->options = *options;
    all->end = &all->first;
    all->count = count;
    pthread_mutex_init(&all->lock, NULL);
    pthread_cond_init(&all->changed, NULL);
    for (int i = 0; i < count; i++)
        if (!start_worker(all, &all->workers[i], error)) {
            tpcd_workers_destroy(all);
            return NULL;
        }
    return all;
}

void tpcd_workers_destroy(tpcd_workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
    for (worker *w = workers->workers; w < workers->workers + workers->count; w++) {
        if (w->started)
            pthread_join(w->thread, NULL);
        if (w->pipeline)
            tpcd_pipeline_destroy(w->pipeline);
    }
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

void tpcd_workers_submit(tpcd_workers *workers, tpcd_assembly *frame)
{
    const bool threaded = workers->workers[0].started;
    job *added = threaded ? malloc(sizeof *added) : NULL;
    pthread_mutex_lock(&workers->lock);
    if (!threaded) {
        run_frame(workers, workers->workers[0].pipeline, frame);
    } else if (!added) {
        workers->totals.frames_running++;
        deliver(workers, workers->taken++, frame, NULL, "out of memory");
    } else {
        *added = (job){NULL, frame};
        *workers->end = added;
        workers->end = &added->next;
        workers->totals.frames_queued++;
        pthread_cond_broadcast(&workers->changed);
    }
    pthread_mutex_unlock(&workers->lock);
}

void tpcd_workers_wait(tpcd_workers *workers, uint64_t frames)
{
    pthread_mutex_lock(&workers->lock);
    while (workers->totals.frames_queued + (workers->taken - workers->delivered) > frames)
        pthread_cond_wait(&workers->changed, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
}

void tpcd_workers_abandon(tpcd_workers *workers, const char *reason)
{
    pthread_mutex_lock(&workers->lock);
    workers->abandoned = reason;
    pthread_mutex_unlock(&workers->lock);
}

tpcd_totals tpcd_workers_totals(tpcd_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    const tpcd_totals totals = workers->totals;
    pthread_mutex_unlock(&workers->lock);
    return totals;
}
