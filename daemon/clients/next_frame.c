#include "daemon/clients/next_frame.h"

#include "daemon/base/log.h"
#include "daemon/net/sockets.h"

enum { QUEUE_MESSAGES = 256 };

/* A frame that was under way when the subscription began never becomes whole, and is passed over.
 */
static bool receive(const tpcd_frame_wish *wish, void *socket, tpcd_results_reader *reader,
                    tpcd_event *event, tpcd_error *error)
{
    const double deadline = tpcd_seconds() + wish->timeout_seconds;
    uint64_t others = 0;
    while (tpcd_seconds() < deadline && tpcd_socket_wait(socket, ZMQ_POLLIN, deadline)) {
        tpcd_bytes *bytes = tpcd_socket_receive_last(socket, &(size_t){0});
        bool complete = false;
        if (bytes && !tpcd_results_reader_add(reader, bytes, (tpcd_origin){wish->url, 0}, event,
                                              &complete, error))
            return false;
        if (!complete)
            continue;
        if (wish->is_wanted(wish->context, &event->address))
            return true;
        others++;
        tpcd_event_free(event);
        memset(event, 0, sizeof *event);
    }
    return tpcd_fail(error, "%s gave %s in %g s", wish->url,
                     others ? "only other frames" : "no whole frame", wish->timeout_seconds);
}

bool tpcd_await_frame(const tpcd_frame_wish *wish, tpcd_event *event, tpcd_error *error)
{
    const tpcd_socket_options options = {.type = ZMQ_SUB,
                                         .url = wish->url,
                                         .queue_messages = QUEUE_MESSAGES,
                                         .greatest_bytes = TPCD_MAX_MESSAGE_BYTES};
    void *context = tpcd_context_open(), *socket = tpcd_socket_open(context, &options, error);
    bool found = false;
    if (socket) {
        zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
        tpcd_log_note("waiting for a frame from %s", wish->url);
        tpcd_results_reader reader = {.fallback = wish->fallback};
        found = receive(wish, socket, &reader, event, error);
        tpcd_results_reader_free(&reader);
        zmq_close(socket);
    }
    tpcd_context_close(context);
    return found;
}
