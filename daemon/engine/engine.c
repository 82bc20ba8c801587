#include "daemon/engine/engine.h"

#include <malloc.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/base/threads.h"
#include "daemon/engine/retention.h"

#define NO_VERSION UINT64_MAX

enum { RERUNS_FOR_ALARM = 3 }; /* in a row, for want of the GPU's memory */

typedef struct {
    tpcd_pipeline *pipeline;
    uint64_t version;
    tpcd_retention retention;
} configured;

typedef struct {
    configured device;
    bool threaded, stuck;
    pthread_t thread;
    tpcd_monitor monitor; /* guards the two flags; while `busy`, the rest is the thread's */
    bool busy, stopping;
    const tpcd_config *config;
    uint64_t version;
    tpcd_frame_run runs[TPCD_MAX_FRAMES_TOGETHER];
    int count; /* with none, the job is to release the memory */
} runner;

struct tpcd_engine {
    tpcd_backend *backend;
    const tpcd_backend_flags *fallback;
    double timeout_seconds;
    tpcd_backend *cpu_backend;
    configured cpu;
    pthread_mutex_t lock;
    tpcd_engine_state state; /* under the lock, like the next */
    int reruns_in_a_row;
    runner runners[];
};

static bool configure(configured *on, const tpcd_config *config, uint64_t version,
                      tpcd_error *error)
{
    if (on->version != version)
        on->version = tpcd_pipeline_reload(on->pipeline, config, error) ? version : NO_VERSION;
    return on->version == version;
}

static void run_frames(configured *on, tpcd_frame_run *runs, int count)
{
    tpcd_pipeline_run_together(on->pipeline, runs, count);
    tpcd_retention_note_run(&on->retention, tpcd_pipeline_memory_of(on->pipeline), tpcd_seconds());
}

static void release_memory(configured *on)
{
    tpcd_pipeline_release_memory(on->pipeline);
    tpcd_retention_note_release(&on->retention);
    malloc_trim(0); /* which keeps what the large frame's messages and sorts have freed */
}

static void run_jobs(runner *r)
{
    tpcd_error error;
    if (r->count == 0)
        release_memory(&r->device);
    else if (configure(&r->device, r->config, r->version, &error))
        run_frames(&r->device, r->runs, r->count);
    else
        for (int i = 0; i < r->count; i++)
            r->runs[i].error = error;
}

static void *drive(void *argument)
{
    runner *self = argument;
    tpcd_monitor_enter(&self->monitor);
    while (!self->stopping) {
        if (!self->busy) {
            tpcd_monitor_wait(&self->monitor);
            continue;
        }
        tpcd_monitor_leave(&self->monitor);
        run_jobs(self);
        tpcd_monitor_enter(&self->monitor);
        self->busy = false;
        tpcd_monitor_notify(&self->monitor);
    }
    tpcd_monitor_leave(&self->monitor);
    return NULL;
}

tpcd_engine *tpcd_engine_create(tpcd_backend *backend, const tpcd_config *config,
                                const tpcd_backend_flags *fallback, double timeout_seconds,
                                tpcd_error *error)
{
    tpcd_engine *engine = calloc(1, sizeof *engine + (size_t)backend->streams * sizeof(runner));
    if (!engine) {
        TPCD_FAIL_NO_MEMORY(error, "the engine");
        return NULL;
    }
    engine->state.backend = engine->backend = backend;
    engine->fallback = backend->host_is_device ? NULL : fallback;
    if (fallback)
        engine->state.gpu_missing = fallback->gpu_missing;
    engine->timeout_seconds = timeout_seconds;
    pthread_mutex_init(&engine->lock, NULL);
    bool started = true;
    for (runner *r = engine->runners; r < engine->runners + backend->streams; r++) {
        tpcd_monitor_init(&r->monitor);
        started = started && (r->device.pipeline = tpcd_pipeline_create(backend, config, error));
        if (started && engine->fallback)
            started = r->threaded = tpcd_thread_start(&r->thread, drive, r, error);
    }
    if (started)
        return engine;
    tpcd_engine_destroy(engine);
    return NULL;
}

static void end_runner(runner *r)
{
    tpcd_monitor_enter(&r->monitor);
    r->stopping = true;
    tpcd_monitor_notify(&r->monitor);
    tpcd_monitor_leave(&r->monitor);
    if (r->threaded)
        pthread_join(r->thread, NULL);
    tpcd_pipeline_destroy(r->device.pipeline);
    tpcd_monitor_destroy(&r->monitor);
}

void tpcd_engine_destroy(tpcd_engine *engine)
{
    if (!engine)
        return;
    tpcd_pipeline_destroy(engine->cpu.pipeline);
    tpcd_backend_close(engine->cpu_backend);
    /* Freeing a GPU's memory waits for all its streams, so one that is stuck pins everything. */
    for (int i = 0; i < engine->backend->streams; i++)
        if (engine->runners[i].stuck) {
            tpcd_backend_abandon(engine->backend);
            return;
        }
    for (int i = 0; i < engine->backend->streams; i++)
        end_runner(&engine->runners[i]);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

tpcd_engine_state tpcd_engine_state_of(tpcd_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    const tpcd_engine_state state = engine->state;
    pthread_mutex_unlock(&engine->lock);
    return state;
}

static void fall_back(tpcd_engine *engine, const tpcd_error *cause)
{
    pthread_mutex_lock(&engine->lock);
    const bool first = !engine->state.fallen_back;
    if (first)
        engine->state.cause = *cause;
    engine->state.fallen_back = true;
    pthread_mutex_unlock(&engine->lock);
    if (first)
        tpcd_log_error("going over to the CPU until the next start: %s", cause->text);
}

static bool finishes_in_time(runner *r, double seconds)
{
    const double deadline = tpcd_seconds() + seconds;
    tpcd_monitor_enter(&r->monitor);
    r->busy = true;
    tpcd_monitor_notify(&r->monitor);
    while (r->busy && tpcd_monitor_wait_until(&r->monitor, deadline))
        continue;
    r->stuck = r->busy;
    tpcd_monitor_leave(&r->monitor);
    return !r->stuck;
}

static tpcd_error give_up_on_stream(tpcd_engine *engine)
{
    tpcd_error cause;
    tpcd_fail_as(&cause, TPCD_ERROR_GPU,
                 "a stream is stuck: no result within node.gpu_timeout of %g s",
                 engine->timeout_seconds);
    fall_back(engine, &cause);
    return cause;
}

static void give_up_on(tpcd_engine *engine, tpcd_job *jobs, int count)
{
    const tpcd_error cause = give_up_on_stream(engine);
    for (tpcd_job *job = jobs; job < jobs + count; job++) {
        job->pinned = true;
        job->run.frame.piece_done = NULL;
        job->run.error = cause;
    }
}

/* `lack` is NULL for a frame that had room. A GPU that has none for any frame is as good as gone.
 */
static void note_gpu_memory(tpcd_engine *engine, const tpcd_error *lack)
{
    pthread_mutex_lock(&engine->lock);
    engine->reruns_in_a_row = lack ? TPCD_MIN(engine->reruns_in_a_row + 1, RERUNS_FOR_ALARM) : 0;
    if (!engine->state.fallen_back)
        engine->state.cause =
            lack && engine->reruns_in_a_row == RERUNS_FOR_ALARM ? *lack : (tpcd_error){0};
    pthread_mutex_unlock(&engine->lock);
}

static void count_release(tpcd_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    engine->state.memory_releases++;
    pthread_mutex_unlock(&engine->lock);
}

void tpcd_engine_tidy_stream(tpcd_engine *engine, int stream)
{
    runner *r = &engine->runners[stream];
    if (r->stuck || !tpcd_retention_is_over(&r->device.retention, tpcd_seconds()))
        return;
    r->count = 0;
    if (!engine->fallback)
        run_jobs(r);
    else if (tpcd_engine_state_of(engine).fallen_back)
        return; /* freeing would wait for a stream that may be stuck */
    else if (!finishes_in_time(r, engine->timeout_seconds))
        give_up_on_stream(engine);
    if (!r->stuck)
        count_release(engine);
}

void tpcd_engine_tidy_cpu(tpcd_engine *engine)
{
    if (!tpcd_retention_is_over(&engine->cpu.retention, tpcd_seconds()))
        return;
    release_memory(&engine->cpu);
    count_release(engine);
}

void tpcd_engine_attempt(tpcd_engine *engine, int stream, tpcd_job *jobs, int count)
{
    runner *r = &engine->runners[stream];
    for (int i = 0; i < count; i++)
        jobs[i].needs_cpu = engine->fallback != NULL;
    if (engine->fallback && tpcd_engine_state_of(engine).fallen_back)
        return;

    r->config = jobs->config;
    r->version = jobs->version;
    r->count = count;
    for (int i = 0; i < count; i++) {
        r->runs[i] = jobs[i].run;
        if (engine->fallback) { /* the CPU may need the digits again, or later the clusters */
            r->runs[i].frame.piece_done = NULL;
            r->runs[i].copies_to_host = true;
        }
    }
    if (!engine->fallback) {
        run_jobs(r);
    } else if (!finishes_in_time(r, engine->timeout_seconds)) {
        give_up_on(engine, jobs, count);
        return;
    }
    for (int i = 0; i < count; i++) {
        r->runs[i].frame = jobs[i].run.frame;
        jobs[i].run = r->runs[i];
        jobs[i].needs_cpu &= !r->runs[i].done;
        if (r->runs[i].done)
            note_gpu_memory(engine, NULL);
    }
}

static bool open_cpu(tpcd_engine *engine, const tpcd_job *job, tpcd_error *error)
{
    tpcd_backend_flags flags = *engine->fallback;
    flags.backend = TPCD_BACKEND_CPU;
    if (!engine->cpu_backend)
        engine->cpu_backend = tpcd_backend_open(&flags, error);
    if (engine->cpu_backend && !engine->cpu.pipeline)
        engine->cpu =
            (configured){.pipeline = tpcd_pipeline_create(engine->cpu_backend, job->config, error),
                         .version = job->version};
    return engine->cpu.pipeline != NULL;
}

void tpcd_engine_run_on_cpu(tpcd_engine *engine, tpcd_job *job)
{
    tpcd_frame_run *run = &job->run;
    const tpcd_error on_device = run->error;
    const bool rerun = on_device.code != TPCD_ERROR_NONE;
    if (open_cpu(engine, job, &run->error) &&
        configure(&engine->cpu, job->config, job->version, &run->error))
        run_frames(&engine->cpu, run, 1);

    /* A frame that was too large for the GPU, or that the CPU refuses too, is not the GPU's fault.
     */
    if (on_device.code == TPCD_ERROR_NO_MEMORY) {
        tpcd_log_warning("a frame ran on the CPU: %s", on_device.text);
        note_gpu_memory(engine, &on_device);
    } else if (on_device.code == TPCD_ERROR_GPU || (rerun && run->done)) {
        fall_back(engine, &on_device);
    }
    pthread_mutex_lock(&engine->lock);
    engine->state.frames_rerun += rerun;
    if (engine->state.fallen_back && engine->cpu_backend)
        engine->state.backend = engine->cpu_backend;
    pthread_mutex_unlock(&engine->lock);
}
