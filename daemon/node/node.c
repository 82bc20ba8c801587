#include "daemon/node/node.h"

#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "daemon/base/log.h"
#include "daemon/net/address.h"
#include "daemon/node/http.h"
#include "daemon/node/ports.h"
#include "daemon/node/report.h"
#include "daemon/node/stop.h"

enum {
    TICK_MS = 100, /* the grain of timeouts, alarms and status messages */
    STOP_TICK_MS = 10,
    MAX_POLLS = 2 * TPCD_PORT_COUNT + 2,
};

static const double WATCHDOG_SECONDS = 1;
static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

typedef struct {
    const tpcd_settings *settings;
    tpcd_ports ports;
    tpcd_budget budget;
    tpcd_reloader reloader;
    tpcd_recorder *recorder;
    tpcd_watcher *watcher;
    tpcd_workers *workers;
    tpcd_draft draft; /* of the frame that is being delivered */
    tpcd_inlet inlet;
    tpcd_outlet outlet;
    tpcd_stats stats;
    tpcd_http *http;
    tpcd_stop stop;

    bool raised[TPCD_ALARM_COUNT];
    double last_status, last_watchdog;

    uv_loop_t loop;
    uv_poll_t poll[MAX_POLLS];
    size_t poll_count;
    uv_signal_t signal[TPCD_LENGTH(signals)];
    uv_timer_t tick, stop_tick;
    uv_async_t wake;
} node;

/* ZeroMQ's descriptors signal edges, and any call on a socket may swallow one. So every event
 * leads here, and each socket is served until it is quiet or the loop is told to come back. */
static void serve(node *n)
{
    tpcd_ports_serve(&n->ports);
    tpcd_budget_update(&n->budget);
    tpcd_outlet_serve(&n->outlet);
    const bool more_input = n->stop.stage <= TPCD_STOP_READING && tpcd_inlet_serve(&n->inlet);
    const bool more_requests = tpcd_report_serve(n->ports.socket[TPCD_PORT_STATS], &n->stats);
    const bool more_pages = tpcd_http_serve(n->http);
    const bool notices = !n->outlet.lossless && tpcd_outlet_frames_waiting(&n->outlet) > 0;
    if (more_input || more_requests || more_pages || notices)
        uv_async_send(&n->wake);
    if (n->stop.stage > TPCD_STOP_READING)
        uv_poll_stop(&n->poll[TPCD_PORT_INPUT]);
    if (n->stop.stage == TPCD_STOPPED)
        uv_stop(&n->loop);
}

static void log_alarms(node *n, const tpcd_snapshot *now)
{
    for (int i = 0; i < TPCD_ALARM_COUNT; i++) {
        const bool raised = *now->alarm[i].text != '\0';
        if (raised && !n->raised[i])
            tpcd_log_warning("alarm %s: %s", tpcd_alarm_names[i], now->alarm[i].text);
        if (!raised && n->raised[i])
            tpcd_log_note("alarm %s is over", tpcd_alarm_names[i]);
        n->raised[i] = raised;
    }
}

static void release_idle_frames(node *n, const tpcd_snapshot *now)
{
    const tpcd_totals *t = &now->totals;
    if (t->frames_held > 0 && t->frames_queued + t->frames_running == 0 &&
        now->time - t->last_progress > n->settings->node.frame_timeout)
        tpcd_workers_release(n->workers);
}

static void on_tick(uv_timer_t *handle)
{
    node *n = handle->loop->data;
    tpcd_snapshot now;
    tpcd_snapshot_take(&now, &n->inlet);
    tpcd_stats_sample(&n->stats, &now);
    log_alarms(n, &now);
    release_idle_frames(n, &now);
    const double interval = n->settings->node.status_interval;
    if (interval > 0 && n->stop.stage < TPCD_STOP_PUBLISHED &&
        now.time - n->last_status >= interval - TICK_MS * 1e-3 / 2) {
        n->last_status = now.time;
        tpcd_stats_send_status(&n->stats, &now, tpcd_outlet_status_sink(&n->outlet));
    }
    /* A stalled node falls silent, so that systemd restarts it. */
    if (!n->raised[TPCD_ALARM_stalled] && now.time - n->last_watchdog >= WATCHDOG_SECONDS) {
        n->last_watchdog = now.time;
        sd_notify(0, "WATCHDOG=1");
    }
    serve(n);
}

static void on_socket(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    serve(handle->loop->data);
}

static void on_wake(uv_async_t *handle)
{
    serve(handle->loop->data);
}

static void on_stop_tick(uv_timer_t *handle)
{
    node *n = handle->loop->data;
    serve(n);
    tpcd_stop_advance(&n->stop);
    serve(n);
}

static void close_output(void *context)
{
    node *n = context;
    uv_poll_stop(&n->poll[TPCD_PORT_OUTPUT]);
    n->outlet.socket = NULL;
    tpcd_ports_flush_output(&n->ports);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
    node *n = handle->loop->data;
    if (signal_number == SIGHUP) {
        tpcd_reloader_start(&n->reloader);
    } else {
        sd_notify(0, "STOPPING=1");
        tpcd_stop_request(&n->stop);
        uv_timer_start(&n->stop_tick, on_stop_tick, 0, STOP_TICK_MS);
    }
    serve(n);
}

/* On a worker's thread. */
static void on_finished(void *context)
{
    node *n = context;
    tpcd_draft_post(&n->draft);
    uv_async_send(&n->wake);
}

static void mask_signals(int how, const int *numbers, size_t count)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < count; i++)
        sigaddset(&set, numbers[i]);
    pthread_sigmask(how, &set, NULL);
}

void tpcd_node_defer_reloads(void)
{
    mask_signals(SIG_BLOCK, &(int){SIGHUP}, 1);
}

/* These return 0 or a libuv error. */
static int watch_descriptor(node *n, int descriptor)
{
    uv_poll_t *poll = &n->poll[n->poll_count++];
    const int status = uv_poll_init(&n->loop, poll, descriptor);
    return status ? status : uv_poll_start(poll, UV_READABLE, on_socket);
}

static int watch_socket(node *n, void *socket)
{
    int descriptor = -1;
    zmq_getsockopt(socket, ZMQ_FD, &descriptor, &(size_t){sizeof descriptor});
    return watch_descriptor(n, descriptor);
}

static int watch_events(node *n)
{
    int status = uv_async_init(&n->loop, &n->wake, on_wake);
    status = status ? status : uv_timer_init(&n->loop, &n->tick);
    status = status ? status : uv_timer_init(&n->loop, &n->stop_tick);
    status = status ? status : uv_timer_start(&n->tick, on_tick, 0, TICK_MS);
    for (int i = 0; !status && i < TPCD_PORT_COUNT; i++)
        status = watch_socket(n, n->ports.socket[i]);
    for (int i = 0; !status && i < TPCD_PORT_COUNT; i++)
        status = watch_socket(n, n->ports.peers[i].monitor);
    status = status ? status : watch_socket(n, n->ports.authenticator);
    if (!status && n->http)
        status = watch_descriptor(n, tpcd_http_descriptor(n->http));
    for (size_t i = 0; !status && i < TPCD_LENGTH(signals); i++) {
        status = uv_signal_init(&n->loop, &n->signal[i]);
        status = status ? status : uv_signal_start(&n->signal[i], on_signal, signals[i]);
    }
    if (!status)
        mask_signals(SIG_UNBLOCK, signals, TPCD_LENGTH(signals));
    return status;
}

static bool start_parts(node *n, const tpcd_node_flags *flags, tpcd_backend *backend,
                        tpcd_error *error)
{
    const tpcd_node_settings *settings = &n->settings->node;
    if (!(n->watcher = tpcd_watcher_create(&n->settings->config, flags->http != NULL, error)))
        return false;
    const tpcd_workers_options work = {.backend = backend,
                                       .fallback = &flags->backend,
                                       .settings = n->settings,
                                       .sink = tpcd_draft_sink(&n->draft),
                                       .finished = on_finished,
                                       .context = n,
                                       .observer = tpcd_watcher_observer(n->watcher)};
    if (!tpcd_reloader_init(&n->reloader, &n->loop, &flags->settings, n->settings, &n->ports.gate,
                            error) ||
        !(n->workers = tpcd_workers_create(&work, error)))
        return false;
    tpcd_budget_init(&n->budget, settings);
    if (n->budget.resident >= n->budget.limit)
        return tpcd_fail(error,
                         "node.memory is less than the %" PRIu64 " MiB that an idle node needs",
                         (n->budget.resident >> 20) + 1);
    if (*settings->record_folder.text &&
        !(n->recorder =
              tpcd_recorder_create(settings, n->budget.limit / TPCD_RECORDING_SHARE, error)))
        return false;
    n->outlet.socket = n->ports.socket[TPCD_PORT_OUTPUT];
    n->outlet.recorder = n->recorder;
    n->inlet = (tpcd_inlet){.socket = n->ports.socket[TPCD_PORT_INPUT],
                            .settings = settings,
                            .workers = n->workers,
                            .outlet = &n->outlet,
                            .budget = &n->budget,
                            .reloader = &n->reloader,
                            .recorder = n->recorder,
                            .senders = &n->ports.peers[TPCD_PORT_INPUT]};
    n->stop = (tpcd_stop){
        .inlet = &n->inlet, .ports = &n->ports, .close_output = close_output, .context = n};
    tpcd_stats_init(&n->stats, &n->inlet, &n->ports.peers[TPCD_PORT_INPUT],
                    &n->ports.peers[TPCD_PORT_STATS], n->watcher);
    if (!tpcd_inlet_init(&n->inlet, tpcd_config_sectors(&n->settings->config), error) ||
        (flags->http && !(n->http = tpcd_http_open(flags->http, &n->stats, error))))
        return false;
    const int status = watch_events(n);
    return status == 0 || tpcd_fail(error, "cannot start the event loop: %s", uv_strerror(status));
}

static void log_ready(const node *n, const tpcd_backend *backend)
{
    char url[TPCD_PORT_COUNT][TPCD_URL_BYTES] = {""};
    for (int i = 0; i < TPCD_PORT_COUNT; i++)
        zmq_getsockopt(n->ports.socket[i], ZMQ_LAST_ENDPOINT, url[i], &(size_t){TPCD_URL_BYTES});
    tpcd_log_note("ready: input %s output %s stats %s on %s", url[TPCD_PORT_INPUT],
                  url[TPCD_PORT_OUTPUT], url[TPCD_PORT_STATS], backend->description);
}

static bool run_loop(node *n, const tpcd_backend *backend, tpcd_error *error)
{
    log_ready(n, backend);
    sd_notify(0, "READY=1");
    uv_run(&n->loop, UV_RUN_DEFAULT);
    tpcd_outlet_serve(&n->outlet);

    tpcd_snapshot last;
    tpcd_snapshot_take(&last, &n->inlet);
    tpcd_log_note("stopped: frames %" PRIu64 " done, %" PRIu64 " incomplete, %" PRIu64
                  " dropped; %" PRIu64 " tracks; %" PRIu64 " messages refused",
                  last.totals.frames_done, last.totals.frames_incomplete,
                  last.totals.frames_dropped, last.totals.tracks, last.messages_rejected);
    return tpcd_stop_lost_nothing(&n->stop, error);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    uv_close(handle, NULL);
}

bool tpcd_node_run(const tpcd_node_flags *flags, const tpcd_settings *settings,
                   tpcd_backend *backend, tpcd_error *error)
{
    node n = {.settings = settings,
              .draft = {.outlet = &n.outlet, .pool = backend->pool},
              .outlet = {.subscribers = &n.ports.peers[TPCD_PORT_OUTPUT],
                         .budget = &n.budget,
                         .lossless = settings->node.lossless,
                         .last_topic =
                             tpcd_output_name(tpcd_last_output(settings->config.output.messages))}};
    const int status = uv_loop_init(&n.loop);
    if (status != 0)
        return tpcd_fail(error, "cannot start the event loop: %s", uv_strerror(status));
    n.loop.data = &n;
    tpcd_outlet_init(&n.outlet);

    const char *const urls[TPCD_PORT_COUNT] = {flags->input, flags->output, flags->stats};
    const bool ran =
        tpcd_ports_open(&n.ports, urls, &settings->node, tpcd_pool_threads(backend->pool), error) &&
        start_parts(&n, flags, backend, error) && run_loop(&n, backend, error);

    /* The workers wake the loop, so they end before its handles do. */
    tpcd_workers_destroy(n.workers);
    tpcd_watcher_destroy(n.watcher);
    tpcd_inlet_destroy(&n.inlet);
    tpcd_recorder_destroy(n.recorder);
    tpcd_outlet_destroy(&n.outlet);
    /* Closing a signal's handle brings back its default, which would cut the last results short. */
    mask_signals(SIG_BLOCK, signals, TPCD_LENGTH(signals));
    uv_walk(&n.loop, close_handle, NULL);
    uv_run(&n.loop, UV_RUN_DEFAULT);
    uv_loop_close(&n.loop);
    tpcd_reloader_destroy(&n.reloader);
    tpcd_http_close(n.http);
    tpcd_ports_close(&n.ports);
    return ran;
}
