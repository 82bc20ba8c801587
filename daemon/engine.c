#include "daemon/engine.h"

#include <stdlib.h>

#include "core/pipeline/pipeline.h"
#include "daemon/log.h"
#include "daemon/threads.h"

#define NO_EDITION UINT64_MAX

typedef struct {
    tpcd_pipeline *pipeline;
    uint64_t edition;
} configured;

typedef struct {
    configured device;
    bool threaded, stuck;
    pthread_t thread;
    tpcd_monitor monitor; /* guards the two flags; while `busy`, the rest is the thread's */
    bool busy, stopping;
    tpcd_order order;
    tpcd_result result;
    tpcd_error error;
    bool done;
} runner;

struct tpcd_engine {
    tpcd_backend *backend;
    const tpcd_backend_flags *fallback;
    double timeout_seconds;
    tpcd_backend *cpu_backend;
    configured cpu;
    pthread_mutex_t lock;
    tpcd_engine_state state; /* under the lock */
    runner runners[];
};

static bool run(configured *on, const tpcd_order *order, tpcd_result *result, tpcd_error *error)
{
    if (on->edition != order->edition) {
        on->edition = NO_EDITION;
        if (!tpcd_pipeline_configure(on->pipeline, order->config, error))
            return false;
        on->edition = order->edition;
    }
    return tpcd_pipeline_run(on->pipeline, &order->frame, result, error);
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
        self->done = run(&self->device, &self->order, &self->result, &self->error);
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
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    engine->state.backend = engine->backend = backend;
    engine->fallback = tpcd_cpu_pool(backend) ? NULL : fallback;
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

tpcd_attempt tpcd_engine_attempt(tpcd_engine *engine, int stream, tpcd_order *order,
                                 tpcd_result *result, tpcd_error *error)
{
    runner *r = &engine->runners[stream];
    if (!engine->fallback)
        return run(&r->device, order, result, error) ? TPCD_ATTEMPT_DONE : TPCD_ATTEMPT_FAILED;
    *error->text = '\0';
    if (tpcd_engine_state_of(engine).fallen_back)
        return TPCD_ATTEMPT_NEEDS_CPU;

    r->order = *order;
    r->order.frame.piece_done = NULL; /* the CPU may need the digits again */
    const double deadline = tpcd_seconds() + engine->timeout_seconds;
    tpcd_monitor_enter(&r->monitor);
    r->busy = true;
    tpcd_monitor_notify(&r->monitor);
    while (r->busy && tpcd_monitor_wait_until(&r->monitor, deadline))
        continue;
    order->pinned = r->stuck = r->busy;
    tpcd_monitor_leave(&r->monitor);

    if (r->stuck) {
        order->frame.piece_done = NULL;
        tpcd_fail(error, "a stream is stuck: no result within node.gpu_timeout of %g s",
                  engine->timeout_seconds);
        fall_back(engine, error);
        return TPCD_ATTEMPT_NEEDS_CPU;
    }
    *result = r->result;
    *error = r->error;
    return r->done ? TPCD_ATTEMPT_DONE : TPCD_ATTEMPT_NEEDS_CPU;
}

static bool open_cpu(tpcd_engine *engine, const tpcd_order *order, tpcd_error *error)
{
    tpcd_backend_flags flags = *engine->fallback;
    flags.backend = TPCD_BACKEND_CPU;
    if (!engine->cpu_backend)
        engine->cpu_backend = tpcd_backend_open(&flags, error);
    if (engine->cpu_backend && !engine->cpu.pipeline)
        engine->cpu = (configured){tpcd_pipeline_create(engine->cpu_backend, order->config, error),
                                   order->edition};
    return engine->cpu.pipeline != NULL;
}

bool tpcd_engine_run_on_cpu(tpcd_engine *engine, const tpcd_order *order, tpcd_result *result,
                            tpcd_error *error)
{
    const tpcd_error on_device = *error;
    const bool rerun = *on_device.text != '\0';
    const bool done = open_cpu(engine, order, error) && run(&engine->cpu, order, result, error);

    /* A frame that the CPU fails too, or that was too large for the GPU, is not the GPU's fault. */
    if (rerun && strstr(on_device.text, "out of memory"))
        tpcd_log_warning("a frame ran on the CPU: %s", on_device.text);
    else if (rerun && done)
        fall_back(engine, &on_device);
    pthread_mutex_lock(&engine->lock);
    engine->state.frames_rerun += rerun;
    if (engine->state.fallen_back && engine->cpu_backend)
        engine->state.backend = engine->cpu_backend;
    pthread_mutex_unlock(&engine->lock);
    return done;
}
