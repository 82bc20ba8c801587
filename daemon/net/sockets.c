#include "daemon/net/sockets.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "daemon/base/interrupt.h"
#include "daemon/base/log.h"
#include "daemon/net/address.h"
#include "daemon/net/client_keys.h"

enum {
    PINGS_IN_SILENCE = 4,
    /* A subscriber writes nothing, so only the kernel's probes can tell it that its node's host has
     * rebooted. They are answered even by a peer that is full. */
    KEEPALIVE_SECONDS = 5,
    KEEPALIVE_PROBES = 6,
    BACKLOG_CONNECTIONS = 4096, /* a whole readout may connect at once */
    MAX_SOCKETS = 4096,
    /* ZeroMQ leaves a smaller message in the buffer that it was read into, and so keeps all of it.
     */
    READ_BUFFER_BYTES = 8192,
};

static bool secure(void *socket, const tpcd_socket_options *options, tpcd_error *error)
{
    static const char domain[] = "tpcd";
    if (strncmp(options->url, "inproc://", strlen("inproc://")) == 0)
        return true;
    if (!options->bind)
        return tpcd_client_keys_apply(socket, options->node, error);
    return !options->server_key ||
           (zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0 &&
            zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, options->server_key->text,
                           sizeof options->server_key->text) == 0 &&
            zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, domain, strlen(domain)) == 0) ||
           tpcd_fail(error, "ZeroMQ cannot use CURVE: %s", zmq_strerror(errno));
}

static bool attach(void *socket, const tpcd_socket_options *options, tpcd_error *error)
{
    static const int monitored = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECTED | ZMQ_EVENT_DISCONNECTED |
                                 ZMQ_EVENT_MONITOR_STOPPED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                                 ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;
    if (options->monitor_url && zmq_socket_monitor(socket, options->monitor_url, monitored) != 0)
        return tpcd_fail(error, "cannot monitor a socket: %s", zmq_strerror(errno));
    tpcd_address address;
    const bool valid = tpcd_address_resolve(options->url, options->bind, &address);
    tpcd_socket_set(socket, ZMQ_IPV6, address.ipv6);
    errno = EINVAL;
    if (valid && (options->bind ? zmq_bind : zmq_connect)(socket, address.url) == 0)
        return true;
    return tpcd_fail(error, "cannot %s %s: %s", options->bind ? "bind" : "connect to", options->url,
                     errno == EINVAL ? "not an address like tcp://HOST:PORT" : zmq_strerror(errno));
}

void *tpcd_socket_open(void *context, const tpcd_socket_options *options, tpcd_error *error)
{
    void *socket = context ? zmq_socket(context, options->type) : NULL;
    if (!socket) {
        tpcd_fail(error, "cannot open a socket: %s", zmq_strerror(errno));
        return NULL;
    }
    /* All of these count only if they are set before the bind or the connect. */
    tpcd_socket_set(socket, ZMQ_SNDHWM, options->queue_messages);
    tpcd_socket_set(socket, ZMQ_RCVHWM, options->queue_messages);
    tpcd_socket_set(socket, ZMQ_LINGER, options->linger_ms);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &options->greatest_bytes, sizeof(int64_t));
    tpcd_socket_set(socket, ZMQ_BACKLOG, BACKLOG_CONNECTIONS);
    tpcd_socket_set(socket, ZMQ_TCP_KEEPALIVE, 1);
    tpcd_socket_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_SECONDS);
    tpcd_socket_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_SECONDS);
    tpcd_socket_set(socket, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES);
    if (options->type == ZMQ_PUSH) /* so that it is writable only once a node is there */
        tpcd_socket_set(socket, ZMQ_IMMEDIATE, 1);
    if (options->type == ZMQ_XPUB) /* so that every subscription and its end are seen */
        tpcd_socket_set(socket, ZMQ_XPUB_VERBOSER, 1);
    if (options->silence_ms > 0) {
        tpcd_socket_set(socket, ZMQ_HEARTBEAT_IVL, options->silence_ms / PINGS_IN_SILENCE);
        tpcd_socket_set(socket, ZMQ_HEARTBEAT_TIMEOUT, options->silence_ms);
    }
    if (secure(socket, options, error) && attach(socket, options, error))
        return socket;
    tpcd_socket_set(socket, ZMQ_LINGER, 0);
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(socket);
    return NULL;
}

void *tpcd_socket_open_inner(void *context, int type, const char *url, bool bind, tpcd_error *error)
{
    const tpcd_socket_options options = {
        .type = type, .url = url, .bind = bind, .greatest_bytes = -1};
    return tpcd_socket_open(context, &options, error);
}

void tpcd_socket_set(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

int tpcd_socket_events(void *socket)
{
    int events = 0;
    size_t size = sizeof events;
    while (zmq_getsockopt(socket, ZMQ_EVENTS, &events, &size) != 0 && errno == EINTR)
        continue;
    return events;
}

bool tpcd_socket_wait(void *socket, short event, double deadline)
{
    zmq_pollitem_t item = {.socket = socket, .events = event};
    for (;;) {
        const int ready = zmq_poll(&item, 1, TPCD_WAIT_STEP_MS);
        if (ready > 0)
            return true;
        if ((ready == 0 && tpcd_interrupted()) || tpcd_seconds() >= deadline)
            return false;
    }
}

bool tpcd_socket_receive(void *socket, zmq_msg_t *part)
{
    while (zmq_msg_recv(part, socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool tpcd_socket_send(void *socket, zmq_msg_t *part, int flags)
{
    while (zmq_msg_send(part, socket, flags | ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool tpcd_socket_send_text(void *socket, const char *text, int flags)
{
    while (zmq_send(socket, text, strlen(text), flags | ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool tpcd_socket_next_event(void *monitor, tpcd_socket_event *event)
{
    zmq_msg_t part;
    zmq_msg_init(&part);
    bool found = false;
    /* An event is its record, and then an address. */
    while (!found && tpcd_socket_receive(monitor, &part))
        found = zmq_msg_more(&part) &&
                zmq_msg_size(&part) == sizeof event->kind + sizeof event->descriptor;
    if (found) {
        const uint8_t *record = zmq_msg_data(&part);
        memcpy(&event->kind, record, sizeof event->kind);
        memcpy(&event->descriptor, record + sizeof event->kind, sizeof event->descriptor);
    }
    zmq_msg_close(&part);
    return found;
}

static void leave_read_buffer(zmq_msg_t *part)
{
    zmq_msg_t copy;
    const size_t size = zmq_msg_size(part);
    if (size >= READ_BUFFER_BYTES || zmq_msg_init_size(&copy, size) != 0)
        return;
    memcpy(zmq_msg_data(&copy), zmq_msg_data(part), size);
    zmq_msg_move(part, &copy);
    zmq_msg_close(&copy);
}

/* A small message lies inside its zmq_msg_t, which therefore must not move. */
typedef struct {
    tpcd_bytes bytes;
    zmq_msg_t part;
} received;

static void release_received(tpcd_bytes *bytes)
{
    zmq_msg_close(&((received *)bytes)->part);
    free(bytes);
}

tpcd_bytes *tpcd_socket_receive_last(void *socket, size_t *parts)
{
    received *last = malloc(sizeof *last);
    if (!last)
        return NULL;
    zmq_msg_init(&last->part);
    *parts = 0;
    do {
        if (!tpcd_socket_receive(socket, &last->part)) {
            release_received(&last->bytes);
            return NULL;
        }
        ++*parts;
    } while (zmq_msg_more(&last->part));
    leave_read_buffer(&last->part);
    last->bytes =
        (tpcd_bytes){zmq_msg_data(&last->part), zmq_msg_size(&last->part), release_received};
    return &last->bytes;
}

bool tpcd_part_from(zmq_msg_t *part, const tpcd_outgoing *message, tpcd_error *error)
{
    if (zmq_msg_init_size(part, message->size) != 0)
        return tpcd_fail(error, "out of memory for a message of %zu bytes", message->size);
    tpcd_outgoing_copy(message, zmq_msg_data(part));
    return true;
}

void *tpcd_context_open(void)
{
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    void *context = zmq_ctx_new();
    if (context)
        zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MAX_SOCKETS);
    return context;
}

bool tpcd_context_close(void *context)
{
    return !context || zmq_ctx_term(context) == 0;
}
