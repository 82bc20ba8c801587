#include "daemon/sender.h"

#include <math.h>

#include "daemon/log.h"

enum { QUEUE_MESSAGES = 16, HANDSHAKE_BYTES = 4096, INTERRUPTED_LINGER_MS = 1000 };

bool tpcd_sender_open(tpcd_sender *sender, const tpcd_sender_flags *flags, tpcd_error *error)
{
    const tpcd_socket_options options = {.type = ZMQ_PUSH,
                                         .url = flags->url ? flags->url : TPCD_DEFAULT_INPUT,
                                         .queue_messages = QUEUE_MESSAGES,
                                         .greatest_bytes = HANDSHAKE_BYTES,
                                         .linger_ms = -1};
    sender->context = zmq_ctx_new();
    sender->socket = tpcd_socket_open(sender->context, &options, error);
    if (!sender->socket)
        return false;
    return tpcd_socket_wait(sender->socket, ZMQ_POLLOUT, tpcd_seconds() + flags->timeout_seconds) ||
           tpcd_fail(error, "no node takes input at %s; is `tpcd serve` running?", options.url);
}

static bool push(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    const tpcd_sender *sender = context;
    zmq_msg_t part;
    if (!tpcd_part_from(&part, message, error))
        return false;
    while (!tpcd_socket_send(sender->socket, &part, 0))
        if (!tpcd_socket_wait(sender->socket, ZMQ_POLLOUT, INFINITY)) {
            zmq_msg_close(&part);
            return tpcd_fail(error, "interrupted inside a frame, while waiting for the node");
        }
    return true;
}

tpcd_sink tpcd_sender_sink(tpcd_sender *sender)
{
    return (tpcd_sink){push, sender};
}

void tpcd_sender_close(tpcd_sender *sender)
{
    if (sender->socket && tpcd_interrupted())
        tpcd_socket_set(sender->socket, ZMQ_LINGER, INTERRUPTED_LINGER_MS);
    if (sender->socket)
        zmq_close(sender->socket);
    if (!tpcd_context_close(sender->context))
        tpcd_log_warning("interrupted before the node had taken the last messages");
}
