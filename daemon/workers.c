#include "daemon/workers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/log.h"
#include "daemon/threads.h"

typedef struct job {
    struct job *next;
    tpcd_assembly *frame;
    tpcd_edition *edition; /* or NULL */
    double submitted;
} job;

/* What became of a frame. */
typedef struct {
    tpcd_header header;
    uint64_t input_bytes;
    bool done;
    tpcd_result result; /* these three if done, */
    int lacking;        /* (sectors that are switched on, and missing) */
    tpcd_shortfall shortfall;
    tpcd_drop drop; /* and else these two */
    tpcd_error error;
} outcome;

typedef struct {
    tpcd_workers *all;
    pthread_t thread;
    bool started;
} worker;

struct tpcd_workers {
    tpcd_workers_options options;
    tpcd_engine *engine;
    tpcd_monitor monitor; /* guards all below but the workers */
    job *first, **end;
    uint64_t taken, delivered; /* a frame's turn comes when `delivered` reaches its ticket */
    const char *abandoned;
    bool stopping;
    tpcd_totals totals;
    tpcd_recent recent;
    int count;
    worker workers[];
};

static void count_frame(tpcd_totals *totals, const outcome *o)
{
    totals->input_bytes += o->input_bytes;
    if (!o->done) {
        totals->frames_dropped++;
        totals->dropped[o->drop]++;
        totals->last_drop = tpcd_seconds();
        return;
    }
    totals->frames_done += o->lacking == 0;
    totals->frames_incomplete += o->lacking > 0;
    totals->incomplete[o->shortfall] += o->lacking > 0;
    totals->clusters += o->result.clusters.count;
    totals->tracks += o->result.tracks.count;
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        totals->counter[i] += o->result.counter[i];
    for (int i = 0; i < TPCD_STAGE_COUNT; i++)
        totals->seconds[i] += o->result.seconds[i];
}

static void describe_input(outcome *o, const tpcd_assembly *frame)
{
    o->header = *tpcd_assembly_header(frame);
    o->input_bytes = tpcd_assembly_bytes(frame);
    o->shortfall = tpcd_assembly_shortfall(frame);
    for (int sector = 0; o->done && sector < TPCD_MAX_SECTORS; sector++) {
        o->header.missing[sector] |= o->result.damaged[sector];
        o->lacking += o->header.missing[sector] && !tpcd_assembly_is_off(frame, sector);
    }
}

static void send_notice(const outcome *o, tpcd_sink sink)
{
    tpcd_log_error("run %u frame %" PRIu64 " is dropped: %s", o->header.run, o->header.frame,
                   o->error.text);
    tpcd_encode_dropped(&o->header, o->error.text, sink, &(tpcd_error){{0}});
}

static void warn_of_input(const outcome *o, const tpcd_config *config)
{
    static const char *const causes[TPCD_SHORTFALL_COUNT] = {
        [TPCD_SHORT_damaged] = "its input was damaged, or marked as partial",
        [TPCD_SHORT_timeout] = "nothing more came within node.frame_timeout",
        [TPCD_SHORT_open_frames] = "the limit node.open_frames closed it",
        [TPCD_SHORT_memory] = "the limit node.memory closed it",
        [TPCD_SHORT_silent_sector] = "they are silent",
        [TPCD_SHORT_end_of_input] = "the input ended"};
    const tpcd_header *header = &o->header;
    if (o->lacking > 0)
        tpcd_log_warning("run %u frame %" PRIu64 " lacks %d of %d sectors: %s", header->run,
                         header->frame, o->lacking, tpcd_config_sectors(config),
                         causes[o->shortfall]);
    if (header->stated_rows && header->stated_rows != (uint64_t)config->rows)
        tpcd_log_warning("run %u frame %" PRIu64 ": the clusters are of a detector with %" PRIu64
                         " rows, and this one has %d; check detector.preset",
                         header->run, header->frame, header->stated_rows, config->rows);
}

static void send_outcome(const tpcd_workers_options *options, const tpcd_config *config, outcome *o)
{
    if (!o->done) {
        send_notice(o, options->sink);
        return;
    }
    warn_of_input(o, config);
    o->done =
        tpcd_encode_result(&o->header, config, &o->result,
                           (size_t)options->settings->node.part_bytes, options->sink, &o->error);
    if (!o->done) /* a sink with no room for the result may still take a notice */
        tpcd_encode_dropped(&o->header, o->error.text, options->sink, &(tpcd_error){{0}});
}

static void await_turn(tpcd_workers *all, uint64_t ticket)
{
    tpcd_monitor_enter(&all->monitor);
    while (all->delivered != ticket)
        tpcd_monitor_wait(&all->monitor);
    tpcd_monitor_leave(&all->monitor);
}

/* In the frame's turn. */
static void deliver(tpcd_workers *all, const job *j, const tpcd_order *order, outcome *o)
{
    describe_input(o, j->frame);
    if (!order->pinned)
        tpcd_assembly_destroy(j->frame);
    send_outcome(&all->options, order->config, o);

    tpcd_monitor_enter(&all->monitor);
    count_frame(&all->totals, o);
    all->totals.frames_running--;
    all->totals.last_progress = tpcd_seconds();
    if (o->done)
        tpcd_recent_add(&all->recent, order->config, o->header.bins, &o->result,
                        all->totals.last_progress - j->submitted);
    tpcd_monitor_leave(&all->monitor);
    all->options.finished(all->options.context);
    if (!order->pinned)
        tpcd_edition_release(j->edition);
}

/* Entered and left inside the monitor. With a `refusal` the frame is dropped in its turn. */
static void run_frame(tpcd_workers *all, int stream, const job *j, const char *refusal)
{
    const uint64_t ticket = all->taken++;
    outcome o = {.drop = all->abandoned ? TPCD_DROPPED_stopping : TPCD_DROPPED_failed};
    all->totals.frames_running++;
    tpcd_monitor_leave(&all->monitor);

    const tpcd_settings *settings = j->edition ? &j->edition->settings : all->options.settings;
    tpcd_order order = {.config = &settings->config,
                        .edition = j->edition ? j->edition->number : 0};
    tpcd_attempt attempt = TPCD_ATTEMPT_FAILED;
    if (refusal)
        tpcd_fail(&o.error, "%s", refusal);
    else if (tpcd_assembly_input(j->frame, &order.frame, &o.error))
        attempt = tpcd_engine_attempt(all->engine, stream, &order, &o.result, &o.error);

    /* The streams share the one CPU pipeline by using it only in their turns. */
    await_turn(all, ticket);
    o.done = attempt == TPCD_ATTEMPT_NEEDS_CPU
                 ? tpcd_engine_run_on_cpu(all->engine, &order, &o.result, &o.error)
                 : attempt == TPCD_ATTEMPT_DONE;
    deliver(all, j, &order, &o);

    tpcd_monitor_enter(&all->monitor);
    all->delivered++;
    tpcd_monitor_notify(&all->monitor);
}

static void *work(void *argument)
{
    const worker *self = argument;
    tpcd_workers *all = self->all;
    tpcd_monitor_enter(&all->monitor);
    while (all->first || !all->stopping) {
        job *next = all->first;
        if (!next) {
            tpcd_monitor_wait(&all->monitor);
            continue;
        }
        all->first = next->next;
        if (!all->first)
            all->end = &all->first;
        all->totals.frames_queued--;
        run_frame(all, (int)(self - all->workers), next, all->abandoned);
        free(next);
    }
    tpcd_monitor_leave(&all->monitor);
    return NULL;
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
    tpcd_monitor_enter(&workers->monitor);
    workers->stopping = true;
    tpcd_monitor_notify(&workers->monitor);
    tpcd_monitor_leave(&workers->monitor);
    for (worker *w = workers->workers; w < workers->workers + workers->count; w++)
        if (w->started)
            pthread_join(w->thread, NULL);
    tpcd_engine_destroy(workers->engine);
    tpcd_monitor_destroy(&workers->monitor);
    free(workers);
}

void tpcd_workers_submit_with(tpcd_workers *workers, tpcd_assembly *frame, tpcd_edition *edition)
{
    const job given = {NULL, frame, tpcd_edition_hold(edition), tpcd_seconds()};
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
        run_frame(workers, 0, &given, threaded ? "out of memory" : workers->abandoned);
    }
    tpcd_monitor_leave(&workers->monitor);
}

void tpcd_workers_submit(tpcd_workers *workers, tpcd_assembly *frame)
{
    tpcd_workers_submit_with(workers, frame, NULL);
}

void tpcd_workers_drop(tpcd_workers *workers, tpcd_assembly *frame, tpcd_drop cause,
                       const char *reason, tpcd_sink sink)
{
    outcome o = {.drop = cause};
    tpcd_fail(&o.error, "%s", reason);
    describe_input(&o, frame);
    tpcd_assembly_destroy(frame);
    send_notice(&o, sink);
    tpcd_monitor_enter(&workers->monitor);
    count_frame(&workers->totals, &o);
    tpcd_monitor_leave(&workers->monitor);
}

void tpcd_workers_wait(tpcd_workers *workers, uint64_t frames)
{
    tpcd_monitor_enter(&workers->monitor);
    while (workers->totals.frames_queued + (workers->taken - workers->delivered) > frames)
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
