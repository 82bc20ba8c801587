#include "daemon/node/ports.h"

#include "daemon/node/descriptors.h"

enum {
    OUTPUT_LINGER_MS = 2000, /* all that a stalled subscriber can add to a shutdown */
    REQUEST_BYTES = 4096,    /* of a stats request or a subscription */
    STATS_QUEUE_MESSAGES = 64,
    /* What ZeroMQ has queued is lost with a connection, so a lossless node queues it itself. */
    LOSSLESS_QUEUE_MESSAGES = 4,
    THREADS_PER_IO_THREAD = 4,
    WATCHED_SHARE = 8, /* of the descriptors, one in so many may be a copy of a sender's */
};

static const char *const monitor_urls[TPCD_PORT_COUNT] = {
    "inproc://input-monitor", "inproc://output-monitor", "inproc://stats-monitor"};

bool tpcd_ports_open(tpcd_ports *ports, const char *const url[TPCD_PORT_COUNT],
                     const tpcd_node_settings *settings, int busy_threads, tpcd_error *error)
{
    tpcd_socket_options options[TPCD_PORT_COUNT] = {
        [TPCD_PORT_INPUT] = {.type = ZMQ_PULL,
                             .queue_messages = settings->input_messages,
                             .greatest_bytes = 2 * (int64_t)settings->message_bytes},
        [TPCD_PORT_OUTPUT] = {.type = ZMQ_XPUB,
                              .queue_messages = settings->lossless ? LOSSLESS_QUEUE_MESSAGES
                                                                   : settings->output_messages,
                              .greatest_bytes = REQUEST_BYTES,
                              .linger_ms = OUTPUT_LINGER_MS},
        [TPCD_PORT_STATS] = {.type = ZMQ_ROUTER,
                             .queue_messages = STATS_QUEUE_MESSAGES,
                             .greatest_bytes = REQUEST_BYTES}};
    if (!tpcd_gate_init(&ports->gate, settings, error))
        return false;
    ports->context = tpcd_context_open();
    zmq_ctx_set(ports->context, ZMQ_IO_THREADS,
                settings->io_threads ? settings->io_threads
                                     : (busy_threads - 1) / THREADS_PER_IO_THREAD + 1);
    ports->peers[TPCD_PORT_INPUT].max_watched = tpcd_descriptor_limit() / WATCHED_SHARE;
    ports->authenticator =
        tpcd_socket_open_inner(ports->context, ZMQ_REP, TPCD_ZAP_URL, true, error);
    bool open = ports->authenticator != NULL;
    for (int i = 0; open && i < TPCD_PORT_COUNT; i++) {
        options[i].url = url[i];
        options[i].bind = true;
        options[i].server_key = ports->gate.secured ? &ports->gate.secret : NULL;
        options[i].monitor_url = monitor_urls[i];
        ports->peers[i].monitor =
            tpcd_socket_open_inner(ports->context, ZMQ_PAIR, monitor_urls[i], false, error);
        open = ports->peers[i].monitor &&
               (ports->socket[i] = tpcd_socket_open(ports->context, &options[i], error));
    }
    return open;
}

void tpcd_ports_flush_output(tpcd_ports *ports)
{
    tpcd_socket_set(ports->socket[TPCD_PORT_OUTPUT], ZMQ_LINGER, -1);
    zmq_close(ports->socket[TPCD_PORT_OUTPUT]);
    ports->socket[TPCD_PORT_OUTPUT] = NULL;
    ports->flushing = true;
}

void tpcd_ports_close(tpcd_ports *ports)
{
    /* ZeroMQ's thread would block on a monitor that is closed before its socket has gone. */
    tpcd_peers *subscribers = &ports->peers[TPCD_PORT_OUTPUT];
    while (ports->flushing && !subscribers->socket_gone) {
        tpcd_peers_cut_all(subscribers);
        tpcd_socket_wait(subscribers->monitor, ZMQ_POLLIN, 0);
        tpcd_peers_serve(subscribers);
    }
    for (int i = 0; i < TPCD_PORT_COUNT; i++) {
        if (ports->socket[i]) {
            zmq_socket_monitor(ports->socket[i], NULL, 0);
            zmq_close(ports->socket[i]);
        }
        if (ports->peers[i].monitor)
            zmq_close(ports->peers[i].monitor);
        tpcd_peers_destroy(&ports->peers[i]);
    }
    if (ports->authenticator)
        zmq_close(ports->authenticator);
    tpcd_context_close(ports->context);
}

void tpcd_ports_serve(tpcd_ports *ports)
{
    tpcd_gate_serve(&ports->gate, ports->authenticator);
    for (int i = 0; i < TPCD_PORT_COUNT; i++)
        tpcd_peers_serve(&ports->peers[i]);
}
