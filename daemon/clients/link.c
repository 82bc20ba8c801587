#include "daemon/clients/link.h"

#include <stdio.h>
#include <unistd.h>

enum {
    QUEUE_MESSAGES = 16,
    HANDSHAKE_BYTES = 4096,
    SILENCE_MS = 2000, /* without an answer to a ping, after which a node is down */
    URL_BYTES = 64,
};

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
    options.monitor_url = NULL;
    options.silence_ms = SILENCE_MS;
    return !probed || (link->probe = tpcd_socket_open(context, &options, error)) != NULL;
}

void tpcd_link_serve(tpcd_link *link)
{
    for (tpcd_socket_event event; tpcd_socket_next_event(link->monitor, &event);) {
        if (event.kind == ZMQ_EVENT_CONNECTED) {
            link->descriptor = event.descriptor;
        } else if (event.kind == ZMQ_EVENT_DISCONNECTED) {
            link->descriptor = -1;
            link->breaks++;
            link->messages_in_doubt = link->messages;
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
    for (const bool opened = link->socket || link->copy >= 0; opened && !link->flushed;) {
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

bool tpcd_link_send(tpcd_link *link, zmq_msg_t *message)
{
    zmq_msg_t copy;
    zmq_msg_init(&copy);
    zmq_msg_copy(&copy, message);
    tpcd_link_serve(link);
    const bool sent = tpcd_socket_send(link->socket, &copy, 0);
    zmq_msg_close(&copy);
    link->messages += sent;
    return sent;
}

void tpcd_link_excuse(tpcd_link *link, uint64_t messages)
{
    link->messages -= messages;
    link->messages_in_doubt = TPCD_MIN(link->messages_in_doubt, link->messages);
}

tpcd_peer_progress tpcd_link_finish(tpcd_link *link)
{
    tpcd_link_serve(link);
    if (link->copy < 0) {
        link->copy = tpcd_connection_copy(link->descriptor);
        tpcd_link_serve(link); /* if the number has been used again, this finds the break */
    }
    if (link->messages == link->messages_in_doubt || link->copy < 0)
        return TPCD_PEER_LOST;
    if (link->socket && tpcd_connection_has_room(link->copy)) {
        tpcd_socket_set(link->socket, ZMQ_LINGER, -1);
        zmq_close(link->socket);
        link->socket = NULL;
    }
    const tpcd_peer_progress progress =
        link->flushed ? tpcd_connection_finish(link->copy) : TPCD_PEER_READING;
    return progress == TPCD_PEER_READ_ALL && link->messages_in_doubt > 0 ? TPCD_PEER_LOST
                                                                         : progress;
}
