#include "daemon/engine/workers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/base/threads.h"
#include "proto/frames/stitcher.h"

static const double TIDY_SECONDS = 0.5; /* between an idle worker's looks at its memory */

typedef struct entry {
    struct entry *next;
    tpcd_assembly *frame;
    tpcd_config_version *version; /* or NULL */
    double submitted;
    bool context; /* only its neighbours are published */
    bool pinned;  /* see tpcd_job */
} entry;

/* A frame that has its clusters, and waits to be stitched. */
typedef struct {
    entry entry;
    tpcd_outcome outcome;
} held_entry;

typedef struct {
    tpcd_workers *all;
    pthread_t thread;
    bool started;
} worker;

struct tpcd_workers {
    tpcd_workers_options options;
    tpcd_engine *engine;
    tpcd_stitcher stitcher; /* for the frame that is being delivered */
    tpcd_monitor monitor;   /* guards all below but the workers */
    entry *first, **end;
    uint64_t taken, delivered; /* a frame is delivered when `delivered` reaches its ticket */
    const char *abandoned;
    bool stopping, release_wanted;
    bool other_detector; /* was stated by the latest frame's clusters */
    tpcd_totals totals;
    tpcd_recent recent;
    int count;
    worker workers[];
};

static void await_delivery(tpcd_workers *all, uint64_t ticket)
{
    tpcd_monitor_enter(&all->monitor);
    while (all->delivered != ticket)
        tpcd_monitor_wait(&all->monitor);
    tpcd_monitor_leave(&all->monitor);
}

static tpcd_job job_for(const tpcd_workers *all, const entry *e)
{
    const tpcd_settings *settings = e->version ? &e->version->settings : all->options.settings;
    return (tpcd_job){.config = &settings->config, .version = e->version ? e->version->number : 0};
}

/* This and the next four run in delivery order. `level` is the count that the frame leaves. */
static void deliver(tpcd_workers *all, const entry *e, tpcd_outcome *o, uint64_t *level)
{
    const tpcd_config *config = job_for(all, e).config;
    if (!e->context)
        tpcd_outcome_send(o, config, (size_t)all->options.settings->node.part_bytes,
                          all->options.sink);

    tpcd_monitor_enter(&all->monitor);
    if (!e->context)
        tpcd_outcome_count(&all->totals, o);
    --*level;
    all->totals.last_progress = tpcd_seconds();
    if (o->done && !e->context)
        tpcd_recent_add(&all->recent, config, o->header.bins, &o->result,
                        all->totals.last_progress - e->submitted);
    tpcd_monitor_leave(&all->monitor);
    all->options.finished(all->options.context);
    if (o->done && !e->context && all->options.observer.observe)
        all->options.observer.observe(all->options.observer.context, o, e->version);
    if (!e->pinned)
        tpcd_config_version_release(e->version);
}

/* The streams share the one CPU pipeline by using it only in delivery order. */
static void conclude(tpcd_workers *all, tpcd_job *job, tpcd_outcome *o)
{
    tpcd_engine_tidy_cpu(all->engine);
    if (job->needs_cpu)
        tpcd_engine_run_on_cpu(all->engine, job);
    o->done = job->run.done;
    o->result = job->run.result;
    o->error = job->run.error;
}

static void release_one(tpcd_workers *all, int stream, held_entry *held)
{
    tpcd_outcome *o = &held->outcome;
    tpcd_stitch *stitch = tpcd_stitcher_release(&all->stitcher, &o->header, &o->error);
    tpcd_job job = job_for(all, &held->entry);
    o->done = stitch && !held->entry.context;
    if (o->done) {
        job.run = (tpcd_frame_run){.phases = TPCD_TRACK_PHASE, .stitch = stitch};
        tpcd_engine_attempt(all->engine, stream, &job, 1);
        conclude(all, &job, o);
    }
    held->entry.pinned |= job.pinned;
    if (!job.pinned)
        tpcd_stitch_destroy(stitch);
    deliver(all, &held->entry, o, &all->totals.frames_held);
    free(held);
}

static void release_due(tpcd_workers *all, int stream, bool now)
{
    for (held_entry *held; (held = tpcd_stitcher_due(&all->stitcher, now));)
        release_one(all, stream, held);
}

/* Takes over the clusters. False if the frame is still to be delivered, as dropped. */
static bool hold(tpcd_workers *all, int stream, const entry *e, tpcd_outcome *o,
                 tpcd_held_clusters *clusters)
{
    const tpcd_config *config = job_for(all, e).config;
    tpcd_error warning;
    if (tpcd_stitcher_finds_gap(&all->stitcher, &o->header, config->bin_us, &warning))
        tpcd_log_warning("%s", warning.text);
    if (tpcd_stitcher_finds_pause(&all->stitcher, &o->header, &warning))
        tpcd_log_warning("%s", warning.text);
    tpcd_stitcher fresh = {0};
    const uint32_t margin_bins = tpcd_stitch_margin_bins(config);
    const bool breaks = tpcd_stitcher_breaks(&all->stitcher, &o->header);
    held_entry *held = malloc(sizeof *held);
    if (!held) {
        tpcd_held_clusters_release(clusters);
        return TPCD_FAIL_NO_MEMORY(&o->error, "stitching");
    }
    *held = (held_entry){*e, *o};
    if (!tpcd_stitcher_add(breaks ? &fresh : &all->stitcher, &o->header, o->lacking > 0,
                           margin_bins, clusters, held, &o->error)) {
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
        all->stitcher.first = fresh.first;
    }
    all->options.finished(all->options.context);
    release_due(all, stream, false);
    return true;
}

static void end_delivery(tpcd_workers *all)
{
    tpcd_monitor_enter(&all->monitor);
    all->delivered++;
    tpcd_monitor_notify(&all->monitor);
}

static void finish_frame(tpcd_workers *all, int stream, entry e, tpcd_job *job, tpcd_drop drop)
{
    tpcd_outcome o = {.drop = drop};
    conclude(all, job, &o);
    tpcd_outcome_describe(&o, e.frame);
    e.pinned = job->pinned;
    if (!e.pinned)
        tpcd_assembly_destroy(e.frame);
    const bool held = job->run.held && (o.done = hold(all, stream, &e, &o, job->run.held));
    if (!held)
        deliver(all, &e, &o, &all->totals.frames_running);
}

/* Only for the first of successive frames, since the difference may be meant. */
static void warn_of_other_detector(tpcd_workers *all, const tpcd_assembly *frame,
                                   const tpcd_config *config)
{
    const tpcd_header *header = tpcd_assembly_header(frame);
    tpcd_error difference;
    const bool other = !tpcd_assembly_suits(frame, config, &difference);
    tpcd_monitor_enter(&all->monitor);
    const bool is_news = other && !all->other_detector;
    all->other_detector = other;
    tpcd_monitor_leave(&all->monitor);
    if (is_news)
        tpcd_log_warning("from run %u frame %" PRIu64 " on: %s", header->run, header->frame,
                         difference.text);
}

/* Entered and left inside the monitor. With a `refusal` the frames are dropped in delivery order.
 */
static void run_frames(tpcd_workers *all, int stream, const entry *entries, int count,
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
    tpcd_job jobs[TPCD_MAX_FRAMES_TOGETHER], *job_of[TPCD_MAX_FRAMES_TOGETHER];
    int ready = 0, refused = 0;
    for (int i = 0; i < count; i++) {
        tpcd_job job = job_for(all, &entries[i]);
        tpcd_frame *frame = &job.run.frame;
        tpcd_assembly *input = entries[i].frame;
        warn_of_other_detector(all, input, job.config);
        const bool runs =
            refusal ? tpcd_fail(&job.run.error, "%s", refusal)
                    : tpcd_assembly_input(input, all->options.backend->pool, frame, &job.run.error);
        if (all->options.settings->node.stitch && !frame->triggered)
            job.run.phases = TPCD_CLUSTER_PHASE;
        job_of[i] = &jobs[runs ? ready++ : count - ++refused];
        *job_of[i] = job;
    }
    if (ready)
        tpcd_engine_attempt(all->engine, stream, jobs, ready);

    await_delivery(all, ticket);
    for (int i = 0; i < count; i++) {
        if (i > 0)
            tpcd_monitor_leave(&all->monitor);
        finish_frame(all, stream, entries[i], job_of[i], drop);
        end_delivery(all);
    }
}

/* Entered and left inside the monitor. */
static void run_release(tpcd_workers *all, int stream)
{
    const uint64_t ticket = all->taken++;
    all->release_wanted = false;
    tpcd_monitor_leave(&all->monitor);
    await_delivery(all, ticket);
    release_due(all, stream, true);
    end_delivery(all);
}

/* Entered and left inside the monitor. The CPU's pipeline needs a place in the delivery order,
 * which is not worth a wait.
 */
static void run_tidying(tpcd_workers *all, int stream)
{
    const bool delivers = all->taken == all->delivered;
    all->taken += delivers;
    tpcd_monitor_leave(&all->monitor);
    if (delivers) {
        tpcd_engine_tidy_cpu(all->engine);
        end_delivery(all);
        tpcd_monitor_leave(&all->monitor);
    }
    tpcd_engine_tidy_stream(all->engine, stream);
    tpcd_monitor_enter(&all->monitor);
}

/* Stitching reuses a pipeline during a frame's delivery, when later frames' results would lie in
 * it. */
int tpcd_workers_batch_slots_for(const tpcd_workers *workers, const tpcd_assembly *frame)
{
    return tpcd_assembly_unpacked_bytes(frame) < TPCD_SMALL_FRAME_BYTES &&
                   !workers->options.settings->node.stitch
               ? tpcd_pipeline_batch_slots(workers->options.backend)
               : 1;
}

/* The queue's first frame, and those that can run with it. No frame waits for company. */
static int take_entries(tpcd_workers *all, entry *entries)
{
    int count = 0;
    do {
        entry *next = all->first;
        entries[count++] = *next;
        all->first = next->next;
        free(next);
    } while (all->first && all->first->version == entries->version &&
             count < tpcd_workers_batch_slots_for(all, entries->frame) &&
             count < tpcd_workers_batch_slots_for(all, all->first->frame));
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
    entry entries[TPCD_MAX_FRAMES_TOGETHER];
    double next_tidying = tpcd_seconds() + TIDY_SECONDS;
    tpcd_monitor_enter(&all->monitor);
    while (all->first || all->release_wanted || !all->stopping) {
        if (all->first) {
            run_frames(all, stream, entries, take_entries(all, entries), all->abandoned);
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

static void submit(tpcd_workers *workers, entry given)
{
    given.submitted = tpcd_seconds();
    const bool threaded = workers->workers[0].started;
    entry *added = threaded ? malloc(sizeof *added) : NULL;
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

void tpcd_workers_submit_with(tpcd_workers *workers, tpcd_assembly *frame,
                              tpcd_config_version *version)
{
    submit(workers, (entry){.frame = frame, .version = tpcd_config_version_hold(version)});
}

void tpcd_workers_submit_context(tpcd_workers *workers, tpcd_assembly *frame)
{
    submit(workers, (entry){.frame = frame, .context = true});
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
