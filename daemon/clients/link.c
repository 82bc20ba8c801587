#include "daemon/clients/link.h"

#include <stdio.h>
#include <unistd.h>

enum {
    QUEUE_MESSAGES = 16,
    HANDSHAKE_BYTES = 4096,
    SILENCE_MS = 2000, /* without an answer to a ping, after which a node is down */
    URL_BYTES = 64,
};

/* What ZeroMQ's wire protocol adds to a message. */
enum { SHORT_HEADER_BYTES = 2, LONG_HEADER_BYTES = 9, CURVE_BOX_BYTES = 33 };

bool tpcd_link_open(tpcd_link *link, void *context, const char *url, size_t index, bool probed,
                    tpcd_error *error)
{
    *link = (tpcd_link){.url = url, .descriptor = -1, .copy = -1};
    char monitor_url[URL_BYTES];
    snprintf(monitor_url, sizeof monitor_url, "inproc://link-%zu", index);
    tpcd_socket_options options = {.type = ZMQ_PUSH,
                                   .url = url,
                                   .queue_messages = QUEUE_MESSAGES,
                                   .greatest_bytes = HANDSHAKE_BYTES,
                                   .node = index,
                                   .monitor_url = monitor_url};
    if (!(link->monitor = tpcd_socket_open_inner(context, ZMQ_PAIR, monitor_url, false, error)) ||
        !(link->socket = tpcd_socket_open(context, &options, error)))
        return false;
    link->opened = true;
    options.monitor_url = NULL;
    options.silence_ms = SILENCE_MS;
    return !probed || (link->probe = tpcd_socket_open(context, &options, error)) != NULL;
}

static void note_break(tpcd_link *link)
{
    const bool read = link->copy >= 0 && tpcd_connection_was_read(link->copy) &&
                      tpcd_connection_written_bytes(link->copy) >= link->bytes_due;
    if (!read && link->messages > link->messages_earlier) {
        if (link->end_of_doubt == link->first_in_doubt)
            link->first_in_doubt = link->messages_earlier;
        link->end_of_doubt = link->messages;
    }
    if (link->copy >= 0)
        close(link->copy);
    link->descriptor = link->copy = -1;
    link->messages_earlier = link->messages;
    link->breaks++;
}

void tpcd_link_serve(tpcd_link *link)
{
    for (tpcd_socket_event event; tpcd_socket_next_event(link->monitor, &event);) {
        if (event.kind == ZMQ_EVENT_CONNECTED) {
            link->descriptor = event.descriptor;
        } else if (event.kind == ZMQ_EVENT_DISCONNECTED) {
            note_break(link);
        } else if (event.kind == ZMQ_EVENT_MONITOR_STOPPED) {
            link->flushed = true;
        }
    }
}

void tpcd_link_close(tpcd_link *link)
{
    if (!link->monitor)
        return;
    if (link->socket)
        zmq_close(link->socket);
    else if (link->copy >= 0 && !link->flushed)
        tpcd_connection_cut(link->copy);
    /* ZeroMQ's thread would block on a monitor that is closed before its socket has gone. */
    while (link->opened && !link->flushed) {
        tpcd_socket_wait(link->monitor, ZMQ_POLLIN, 0);
        tpcd_link_serve(link);
    }
    if (link->copy >= 0)
        close(link->copy);
    if (link->probe)
        zmq_close(link->probe);
    zmq_close(link->monitor);
}

/* A PUSH socket with ZMQ_IMMEDIATE has room only while it is connected. */
bool tpcd_link_has_room(const tpcd_link *link)
{
    return tpcd_socket_events(link->socket) & ZMQ_POLLOUT;
}

bool tpcd_link_answers(const tpcd_link *link)
{
    return !link->probe || tpcd_socket_events(link->probe) & ZMQ_POLLOUT;
}

static uint64_t framed_bytes(const tpcd_link *link, size_t size)
{
    int mechanism = ZMQ_NULL;
    zmq_getsockopt(link->socket, ZMQ_MECHANISM, &mechanism, &(size_t){sizeof mechanism});
    size += mechanism == ZMQ_CURVE ? CURVE_BOX_BYTES : 0;
    return size + (size > UINT8_MAX ? LONG_HEADER_BYTES : SHORT_HEADER_BYTES);
}

/* False between two connections. */
static bool watch_connection(tpcd_link *link)
{
    tpcd_link_serve(link);
    if (link->copy < 0 && tpcd_link_has_room(link)) { /* so the handshake has been written */
        link->copy = tpcd_connection_copy(link->descriptor);
        link->bytes_due = tpcd_connection_written_bytes(link->copy);
        tpcd_link_serve(link); /* if the number has been used again, this finds the break */
    }
    return link->copy >= 0;
}

bool tpcd_link_send(tpcd_link *link, zmq_msg_t *message)
{
    zmq_msg_t copy;
    zmq_msg_init(&copy);
    zmq_msg_copy(&copy, message);
    const bool sent = watch_connection(link) && tpcd_socket_send(link->socket, &copy, 0);
    zmq_msg_close(&copy);
    link->messages += sent;
    link->bytes_due += sent ? framed_bytes(link, zmq_msg_size(message)) : 0;
    return sent;
}

void tpcd_link_excuse(tpcd_link *link, uint64_t messages)
{
    link->messages -= messages;
    link->messages_earlier = TPCD_MIN(link->messages_earlier, link->messages);
    link->first_in_doubt = TPCD_MIN(link->first_in_doubt, link->messages);
    link->end_of_doubt = TPCD_MIN(link->end_of_doubt, link->messages);
}

tpcd_peer_progress tpcd_link_finish(tpcd_link *link)
{
    if (link->socket && link->copy >= 0 && tpcd_connection_make_room(link->copy)) {
        tpcd_socket_set(link->socket, ZMQ_LINGER, -1);
        zmq_close(link->socket);
        link->socket = NULL;
    }
    tpcd_link_serve(link);
    const tpcd_peer_progress progress = link->messages == link->messages_earlier
                                            ? TPCD_PEER_READ_ALL
                                        : link->flushed ? tpcd_connection_finish(link->copy)
                                                        : TPCD_PEER_READING;
    return progress == TPCD_PEER_READ_ALL && link->end_of_doubt > link->first_in_doubt
               ? TPCD_PEER_LOST
               : progress;
}
