#include "daemon/node/node.h"

#include <inttypes.h>
#include <signal.h>
#include <uv.h>

#include "daemon/log.h"
#include "daemon/node/report.h"

enum { INPUT, OUTPUT, STATS, SOCKET_COUNT };

enum {
    TICK_MS = 100,           /* the grain of frame timeouts */
    OUTPUT_LINGER_MS = 2000, /* all that a stalled subscriber can add to a shutdown */
    REQUEST_BYTES = 4096,    /* of a stats request or a subscription */
    STATS_QUEUE_MESSAGES = 64,
    URL_BYTES = 256,
};

static const int stop_signals[] = {SIGINT, SIGTERM};

typedef struct {
    void *context, *socket[SOCKET_COUNT];
    tpcd_workers *workers;
    tpcd_inlet inlet;
    tpcd_outlet outlet;
    tpcd_report report;
    bool stopping;

    uv_loop_t loop;
    uv_poll_t poll[SOCKET_COUNT];
    uv_signal_t signal[TPCD_LENGTH(stop_signals)];
    uv_timer_t tick;
    uv_async_t wake;
} node;

/* ZeroMQ's descriptors signal edges, and any call on a socket may swallow one. So every event
 * leads here, and each socket is served until it is quiet or the loop is told to come back. */
static void serve(node *n)
{
    tpcd_outlet_serve(&n->outlet);
    const bool more_input = !n->stopping && tpcd_inlet_serve(&n->inlet);
    const bool more_requests = tpcd_report_serve(&n->report);
    if (more_input || more_requests)
        uv_async_send(&n->wake);
    if (!n->stopping)
        return;
    const tpcd_totals totals = tpcd_workers_totals(n->workers);
    if (totals.frames_queued + totals.frames_running == 0)
        uv_stop(&n->loop);
}

static void on_socket(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    serve(handle->loop->data);
}

static void on_tick(uv_timer_t *handle)
{
    serve(handle->loop->data);
}

static void on_wake(uv_async_t *handle)
{
    serve(handle->loop->data);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
    node *n = handle->loop->data;
    (void)signal_number;
    if (n->stopping) {
        tpcd_workers_abandon(n->workers, "the node was told twice to stop");
        tpcd_log_note("stopping: dropping the frames that have not started");
    } else {
        n->stopping = true;
        uv_poll_stop(&n->poll[INPUT]);
        tpcd_inlet_finish(&n->inlet);
        tpcd_log_note("stopping: finishing the frames in hand");
    }
    serve(n);
}

/* On a worker's thread. */
static void on_finished(void *context)
{
    node *n = context;
    tpcd_outlet_post(&n->outlet);
    uv_async_send(&n->wake);
}

static bool bind_sockets(node *n, const tpcd_node_urls *urls, const tpcd_node_settings *settings,
                         tpcd_error *error)
{
    const tpcd_socket_options options[SOCKET_COUNT] = {
        [INPUT] = {ZMQ_PULL, urls->input, true, settings->input_messages, TPCD_MAX_MESSAGE_BYTES,
                   0},
        [OUTPUT] = {ZMQ_XPUB, urls->output, true, settings->output_messages, REQUEST_BYTES,
                    OUTPUT_LINGER_MS},
        [STATS] = {ZMQ_ROUTER, urls->stats, true, STATS_QUEUE_MESSAGES, REQUEST_BYTES, 0}};
    n->context = zmq_ctx_new();
    for (int i = 0; i < SOCKET_COUNT; i++) {
        n->socket[i] = tpcd_socket_open(n->context, &options[i], error);
        if (!n->socket[i])
            return false;
    }
    return true;
}

/* Returns 0 or a libuv error. */
static int watch_events(node *n)
{
    int status = uv_async_init(&n->loop, &n->wake, on_wake);
    status = status ? status : uv_timer_init(&n->loop, &n->tick);
    status = status ? status : uv_timer_start(&n->tick, on_tick, 0, TICK_MS);
    for (int i = 0; !status && i < SOCKET_COUNT; i++) {
        int descriptor = -1;
        zmq_getsockopt(n->socket[i], ZMQ_FD, &descriptor, &(size_t){sizeof descriptor});
        status = uv_poll_init(&n->loop, &n->poll[i], descriptor);
        status = status ? status : uv_poll_start(&n->poll[i], UV_READABLE, on_socket);
    }
    for (size_t i = 0; !status && i < TPCD_LENGTH(stop_signals); i++) {
        status = uv_signal_init(&n->loop, &n->signal[i]);
        status = status ? status : uv_signal_start(&n->signal[i], on_signal, stop_signals[i]);
    }
    return status;
}

static void log_ready(const node *n, const tpcd_backend *backend)
{
    char url[SOCKET_COUNT][URL_BYTES] = {""};
    for (int i = 0; i < SOCKET_COUNT; i++)
        zmq_getsockopt(n->socket[i], ZMQ_LAST_ENDPOINT, url[i], &(size_t){URL_BYTES});
    tpcd_log_note("ready: input %s output %s stats %s on %s", url[INPUT], url[OUTPUT], url[STATS],
                  backend->description);
}

static void log_totals(const node *n)
{
    const tpcd_totals totals = tpcd_workers_totals(n->workers);
    tpcd_log_note("stopped: frames %" PRIu64 " done, %" PRIu64 " incomplete, %" PRIu64
                  " dropped; %" PRIu64 " tracks; %" PRIu64 " messages refused",
                  totals.frames_done, totals.frames_incomplete, totals.frames_dropped,
                  totals.tracks, n->inlet.counts.rejected);
}

static bool run_loop(node *n, const tpcd_settings *settings, tpcd_backend *backend,
                     tpcd_error *error)
{
    const int status = watch_events(n);
    if (status != 0)
        return tpcd_fail(error, "cannot start the event loop: %s", uv_strerror(status));
    const tpcd_workers_options work = {.backend = backend,
                                       .settings = settings,
                                       .sink = tpcd_outlet_sink(&n->outlet),
                                       .finished = on_finished,
                                       .context = n};
    n->workers = tpcd_workers_create(&work, error);
    if (!n->workers || !tpcd_inlet_init(&n->inlet, n->socket[INPUT], n->workers, settings, error))
        return false;
    tpcd_report_init(&n->report, n->socket[STATS], backend, &n->inlet, &n->outlet);

    log_ready(n, backend);
    uv_run(&n->loop, UV_RUN_DEFAULT);
    tpcd_workers_wait(n->workers, 0); /* the last frame is counted before it is posted */
    tpcd_outlet_serve(&n->outlet);
    log_totals(n);
    return true;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    uv_close(handle, NULL);
}

/* Closing a signal's handle brings back its default, which would cut the last results short. */
static void block_stop_signals(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < TPCD_LENGTH(stop_signals); i++)
        sigaddset(&blocked, stop_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
}

bool tpcd_node_run(const tpcd_node_urls *urls, const tpcd_settings *settings, tpcd_backend *backend,
                   tpcd_error *error)
{
    node n = {0};
    const int status = uv_loop_init(&n.loop);
    if (status != 0)
        return tpcd_fail(error, "cannot start the event loop: %s", uv_strerror(status));
    n.loop.data = &n;

    const bool bound = bind_sockets(&n, urls, &settings->node, error);
    tpcd_outlet_init(&n.outlet, n.socket[OUTPUT]);
    const bool ran = bound && run_loop(&n, settings, backend, error);

    /* The workers wake the loop, so they end before its handles do. */
    tpcd_workers_destroy(n.workers);
    tpcd_inlet_destroy(&n.inlet);
    tpcd_outlet_destroy(&n.outlet);
    block_stop_signals();
    uv_walk(&n.loop, close_handle, NULL);
    uv_run(&n.loop, UV_RUN_DEFAULT);
    uv_loop_close(&n.loop);
    for (int i = 0; i < SOCKET_COUNT; i++)
        if (n.socket[i])
            zmq_close(n.socket[i]);
    tpcd_context_close(n.context);
    return ran;
}
