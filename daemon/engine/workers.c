#include "daemon/engine/workers.h"

#include <stdlib.h>

#include "core/pipeline/stitch.h"
#include "core/stages/pages/triggers.h"
#include "daemon/base/log.h"
#include "daemon/base/threads.h"
#include "daemon/engine/stitcher.h"

static const double TIDY_SECONDS = 0.5; /* between an idle worker's looks at its memory */

typedef struct job {
    struct job *next;
    tpcd_assembly *frame;
    tpcd_edition *edition; /* or NULL */
    double submitted;
    bool context; /* only its neighbours are published */
    bool pinned;  /* see tpcd_order */
} job;

/* A frame that has its clusters, and waits to be stitched. */
typedef struct {
    job job;
    tpcd_outcome outcome;
    max_align_t triggers[]; /* their columns */
} held_job;

typedef struct {
    tpcd_workers *all;
    pthread_t thread;
    bool started;
} worker;

struct tpcd_workers {
    tpcd_workers_options options;
    tpcd_engine *engine;
    tpcd_stitcher stitcher; /* for the frame whose turn it is */
    tpcd_monitor monitor;   /* guards all below but the workers */
    job *first, **end;
    uint64_t taken, delivered; /* a frame's turn comes when `delivered` reaches its ticket */
    const char *abandoned;
    bool stopping, release_wanted;
    tpcd_totals totals;
    tpcd_recent recent;
    int count;
    worker workers[];
};

static void await_turn(tpcd_workers *all, uint64_t ticket)
{
    tpcd_monitor_enter(&all->monitor);
    while (all->delivered != ticket)
        tpcd_monitor_wait(&all->monitor);
    tpcd_monitor_leave(&all->monitor);
}

static tpcd_order order_for(const tpcd_workers *all, const job *j)
{
    const tpcd_settings *settings = j->edition ? &j->edition->settings : all->options.settings;
    return (tpcd_order){.config = &settings->config,
                        .edition = j->edition ? j->edition->number : 0};
}

/* This and the next four run in a frame's turn. `level` is the count that the frame leaves. */
static void deliver(tpcd_workers *all, const job *j, tpcd_outcome *o, uint64_t *level)
{
    const tpcd_config *config = order_for(all, j).config;
    if (!j->context)
        tpcd_outcome_send(o, config, (size_t)all->options.settings->node.part_bytes,
                          all->options.sink);

    tpcd_monitor_enter(&all->monitor);
    if (!j->context)
        tpcd_outcome_count(&all->totals, o);
    --*level;
    all->totals.last_progress = tpcd_seconds();
    if (o->done && !j->context)
        tpcd_recent_add(&all->recent, config, o->header.bins, &o->result,
                        all->totals.last_progress - j->submitted);
    tpcd_monitor_leave(&all->monitor);
    all->options.finished(all->options.context);
    if (!j->pinned)
        tpcd_edition_release(j->edition);
}

/* The streams share the one CPU pipeline by using it only in their turns. */
static void conclude(tpcd_workers *all, tpcd_order *order, tpcd_outcome *o)
{
    tpcd_engine_tidy_cpu(all->engine);
    if (order->needs_cpu)
        tpcd_engine_run_on_cpu(all->engine, order);
    o->done = order->run.done;
    o->result = order->run.result;
    o->error = order->run.error;
}

static void release_one(tpcd_workers *all, int stream, held_job *held)
{
    tpcd_outcome *o = &held->outcome;
    const tpcd_result clustering = o->result;
    tpcd_clusters *joined = held->job.context ? NULL : calloc(1, sizeof *joined);
    tpcd_order order = order_for(all, &held->job);
    o->header.stitching = true;
    o->done = tpcd_stitcher_release(&all->stitcher, joined, &o->header.stitched, &o->error) &&
              (joined || TPCD_FAIL_NO_MEMORY(&o->error, "stitching"));
    if (o->done) {
        order.run.frame = (tpcd_frame){.bins = o->header.bins, .clusters = joined};
        tpcd_engine_attempt(all->engine, stream, &order, 1);
        conclude(all, &order, o);
        tpcd_add_clustering(&o->result, &clustering);
    }
    held->job.pinned |= order.pinned;
    if (joined && !order.pinned) {
        tpcd_free_clusters(joined);
        free(joined);
    }
    deliver(all, &held->job, o, &all->totals.frames_held);
    free(held);
}

static void release_due(tpcd_workers *all, int stream, bool now)
{
    for (held_job *held; (held = tpcd_stitcher_due(&all->stitcher, now));)
        release_one(all, stream, held);
}

/* The clusters are copied first, since releasing other frames reuses the pipeline. */
static bool hold(tpcd_workers *all, int stream, const job *j, tpcd_outcome *o)
{
    tpcd_stitcher fresh = {.margin_bins = tpcd_stitch_margin_bins(order_for(all, j).config)};
    const bool breaks = tpcd_stitcher_breaks(&all->stitcher, &o->header);
    held_job *held = malloc(sizeof *held + tpcd_triggers_bytes(o->result.triggers.count));
    if (!held)
        return TPCD_FAIL_NO_MEMORY(&o->error, "stitching");
    *held = (held_job){*j, *o};
    held->outcome.result.triggers = tpcd_copy_triggers(&o->result.triggers, held->triggers);
    if (!tpcd_stitcher_add(breaks ? &fresh : &all->stitcher, &o->header, o->lacking > 0,
                           &o->result.clusters, held, &o->error)) {
        free(held);
        return false;
    }
    tpcd_monitor_enter(&all->monitor);
    all->totals.frames_running--;
    all->totals.frames_held++;
    all->totals.last_progress = tpcd_seconds();
    tpcd_monitor_leave(&all->monitor);
    if (breaks) {
        release_due(all, stream, true);
        tpcd_stitcher_clear(&all->stitcher);
        all->stitcher = fresh;
    }
    all->stitcher.margin_bins = fresh.margin_bins;
    all->options.finished(all->options.context);
    release_due(all, stream, false);
    return true;
}

static void end_turn(tpcd_workers *all)
{
    tpcd_monitor_enter(&all->monitor);
    all->delivered++;
    tpcd_monitor_notify(&all->monitor);
}

static void finish_frame(tpcd_workers *all, int stream, job j, tpcd_order *order, tpcd_drop drop)
{
    tpcd_outcome o = {.drop = drop};
    conclude(all, order, &o);
    tpcd_outcome_describe(&o, j.frame);
    j.pinned = order->pinned;
    if (!j.pinned)
        tpcd_assembly_destroy(j.frame);
    const bool held =
        o.done && order->run.frame.clusters_only && (o.done = hold(all, stream, &j, &o));
    if (!held)
        deliver(all, &j, &o, &all->totals.frames_running);
}

/* Entered and left inside the monitor. With a `refusal` the frames are dropped in their turn. */
static void run_frames(tpcd_workers *all, int stream, const job *jobs, int count,
                       const char *refusal)
{
    const uint64_t ticket = all->taken;
    const tpcd_drop drop = all->abandoned ? TPCD_DROPPED_stopping : TPCD_DROPPED_failed;
    all->taken += (uint64_t)count;
    all->totals.frames_running += (uint64_t)count;
    tpcd_monitor_leave(&all->monitor);

    if (!refusal) /* which may be on the thread that submits */
        tpcd_engine_tidy_stream(all->engine, stream);

    /* Those that can run fill it from the front, and the others from the back. */
    tpcd_order orders[TPCD_MOST_FRAMES_TOGETHER], *order_of[TPCD_MOST_FRAMES_TOGETHER];
    int ready = 0, refused = 0;
    for (int i = 0; i < count; i++) {
        tpcd_order order = order_for(all, &jobs[i]);
        tpcd_frame *frame = &order.run.frame;
        const bool runs = refusal ? tpcd_fail(&order.run.error, "%s", refusal)
                                  : tpcd_assembly_input(jobs[i].frame, frame, &order.run.error);
        frame->clusters_only = all->options.settings->node.stitch && !frame->triggered;
        order_of[i] = &orders[runs ? ready++ : count - ++refused];
        *order_of[i] = order;
    }
    if (ready)
        tpcd_engine_attempt(all->engine, stream, orders, ready);

    await_turn(all, ticket);
    for (int i = 0; i < count; i++) {
        if (i > 0)
            tpcd_monitor_leave(&all->monitor);
        finish_frame(all, stream, jobs[i], order_of[i], drop);
        end_turn(all);
    }
}

/* Entered and left inside the monitor. */
static void run_release(tpcd_workers *all, int stream)
{
    const uint64_t ticket = all->taken++;
    all->release_wanted = false;
    tpcd_monitor_leave(&all->monitor);
    await_turn(all, ticket);
    release_due(all, stream, true);
    end_turn(all);
}

/* Entered and left inside the monitor. The CPU's pipeline needs a turn, which is not worth a wait.
 */
static void run_tidying(tpcd_workers *all, int stream)
{
    const bool takes_turn = all->taken == all->delivered;
    all->taken += takes_turn;
    tpcd_monitor_leave(&all->monitor);
    if (takes_turn) {
        tpcd_engine_tidy_cpu(all->engine);
        end_turn(all);
        tpcd_monitor_leave(&all->monitor);
    }
    tpcd_engine_tidy_stream(all->engine, stream);
    tpcd_monitor_enter(&all->monitor);
}

/* Stitching reuses a pipeline in a frame's turn, when later frames' results would lie in it. */
int tpcd_workers_seats_for(const tpcd_workers *workers, const tpcd_assembly *frame)
{
    return tpcd_assembly_bytes(frame) < TPCD_SMALL_FRAME_BYTES &&
                   !workers->options.settings->node.stitch
               ? tpcd_pipeline_seats(workers->options.backend)
               : 1;
}

/* The queue's first frame, and those that can run with it. No frame waits for company. */
static int take_jobs(tpcd_workers *all, job *jobs)
{
    int count = 0;
    do {
        job *next = all->first;
        jobs[count++] = *next;
        all->first = next->next;
        free(next);
    } while (all->first && all->first->edition == jobs->edition &&
             count < tpcd_workers_seats_for(all, jobs->frame) &&
             count < tpcd_workers_seats_for(all, all->first->frame));
    if (!all->first)
        all->end = &all->first;
    all->totals.frames_queued -= (uint64_t)count;
    return count;
}

static void *work(void *argument)
{
    const worker *self = argument;
    tpcd_workers *all = self->all;
    const int stream = (int)(self - all->workers);
    job jobs[TPCD_MOST_FRAMES_TOGETHER];
    double next_tidying = tpcd_seconds() + TIDY_SECONDS;
    tpcd_monitor_enter(&all->monitor);
    while (all->first || all->release_wanted || !all->stopping) {
        if (all->first) {
            run_frames(all, stream, jobs, take_jobs(all, jobs), all->abandoned);
        } else if (all->release_wanted) {
            run_release(all, stream);
        } else if (tpcd_seconds() >= next_tidying) {
            run_tidying(all, stream);
            next_tidying = tpcd_seconds() + TIDY_SECONDS;
        } else {
            tpcd_monitor_wait_until(&all->monitor, next_tidying);
        }
    }
    tpcd_monitor_leave(&all->monitor);
    return NULL;
}

tpcd_workers *tpcd_workers_create(const tpcd_workers_options *options, tpcd_error *error)
{
    const int count = options->backend->streams;
    tpcd_workers *all = calloc(1, sizeof *all + (size_t)count * sizeof(worker));
    if (!all) {
        TPCD_FAIL_NO_MEMORY(error, "the workers");
        return NULL;
    }
    all->options = *options;
    all->end = &all->first;
    all->count = count;
    tpcd_monitor_init(&all->monitor);
    all->engine = tpcd_engine_create(options->backend, &options->settings->config,
                                     options->fallback, options->settings->node.gpu_timeout, error);
    bool started = all->engine != NULL;
    const int threads = options->caller_works && count == 1 ? 0 : count;
    for (worker *w = all->workers; started && w < all->workers + threads; w++) {
        w->all = all;
        started = w->started = tpcd_thread_start(&w->thread, work, w, error);
    }
    if (started)
        return all;
    tpcd_workers_destroy(all);
    return NULL;
}

void tpcd_workers_destroy(tpcd_workers *workers)
{
    if (!workers)
        return;
    tpcd_workers_release(workers);
    tpcd_monitor_enter(&workers->monitor);
    workers->stopping = true;
    tpcd_monitor_notify(&workers->monitor);
    tpcd_monitor_leave(&workers->monitor);
    for (worker *w = workers->workers; w < workers->workers + workers->count; w++)
        if (w->started)
            pthread_join(w->thread, NULL);
    tpcd_stitcher_clear(&workers->stitcher);
    tpcd_engine_destroy(workers->engine);
    tpcd_monitor_destroy(&workers->monitor);
    free(workers);
}

static void submit(tpcd_workers *workers, job given)
{
    given.submitted = tpcd_seconds();
    const bool threaded = workers->workers[0].started;
    job *added = threaded ? malloc(sizeof *added) : NULL;
    tpcd_monitor_enter(&workers->monitor);
    if (workers->totals.frames_queued + workers->totals.frames_running == 0)
        workers->totals.last_progress = given.submitted;
    if (added) {
        *added = given;
        *workers->end = added;
        workers->end = &added->next;
        workers->totals.frames_queued++;
        tpcd_monitor_notify(&workers->monitor);
    } else {
        run_frames(workers, 0, &given, 1, threaded ? "out of memory" : workers->abandoned);
    }
    tpcd_monitor_leave(&workers->monitor);
}

void tpcd_workers_submit_with(tpcd_workers *workers, tpcd_assembly *frame, tpcd_edition *edition)
{
    submit(workers, (job){.frame = frame, .edition = tpcd_edition_hold(edition)});
}

void tpcd_workers_submit_context(tpcd_workers *workers, tpcd_assembly *frame)
{
    submit(workers, (job){.frame = frame, .context = true});
}

void tpcd_workers_release(tpcd_workers *workers)
{
    if (!workers->options.settings->node.stitch)
        return;
    tpcd_monitor_enter(&workers->monitor);
    workers->release_wanted = true;
    if (!workers->workers[0].started)
        run_release(workers, 0);
    tpcd_monitor_notify(&workers->monitor);
    tpcd_monitor_leave(&workers->monitor);
}

void tpcd_workers_submit(tpcd_workers *workers, tpcd_assembly *frame)
{
    tpcd_workers_submit_with(workers, frame, NULL);
}

void tpcd_workers_drop(tpcd_workers *workers, tpcd_assembly *frame, tpcd_drop cause,
                       const char *reason, tpcd_sink sink)
{
    tpcd_outcome o = {.drop = cause};
    tpcd_fail(&o.error, "%s", reason);
    tpcd_outcome_describe(&o, frame);
    tpcd_assembly_destroy(frame);
    tpcd_outcome_send_notice(&o, sink);
    tpcd_monitor_enter(&workers->monitor);
    tpcd_outcome_count(&workers->totals, &o);
    tpcd_monitor_leave(&workers->monitor);
}

void tpcd_workers_wait(tpcd_workers *workers, uint64_t frames)
{
    tpcd_monitor_enter(&workers->monitor);
    while (workers->totals.frames_queued + workers->release_wanted +
               (workers->taken - workers->delivered) >
           frames)
        tpcd_monitor_wait(&workers->monitor);
    tpcd_monitor_leave(&workers->monitor);
}

void tpcd_workers_abandon(tpcd_workers *workers, const char *reason)
{
    tpcd_monitor_enter(&workers->monitor);
    workers->abandoned = reason;
    tpcd_monitor_leave(&workers->monitor);
}

tpcd_totals tpcd_workers_totals(tpcd_workers *workers)
{
    tpcd_monitor_enter(&workers->monitor);
    const tpcd_totals totals = workers->totals;
    tpcd_monitor_leave(&workers->monitor);
    return totals;
}

void tpcd_workers_recent(tpcd_workers *workers, tpcd_recent *recent)
{
    tpcd_monitor_enter(&workers->monitor);
    *recent = workers->recent;
    tpcd_monitor_leave(&workers->monitor);
}

tpcd_engine_state tpcd_workers_engine(tpcd_workers *workers)
{
    return tpcd_engine_state_of(workers->engine);
}
