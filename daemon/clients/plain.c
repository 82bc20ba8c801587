#include "daemon/clients/plain.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/base/interrupt.h"
#include "daemon/base/log.h"

static const double STEP_SECONDS = 0.002;
static const double HUNG_SECONDS = 5; /* at the end, for one of several nodes to answer again */

static bool another_is_up(tpcd_dealer *dealer, size_t node)
{
    for (size_t other = 0; other < dealer->count; other++)
        if (other != node && tpcd_dealer_is_up(dealer, other))
            return true;
    return false;
}

/* False if the node goes down first, or on an interrupt. */
static bool send_to(tpcd_plain_sender *sender, size_t index, zmq_msg_t *message)
{
    tpcd_dealt_node *node = &sender->dealer->node[index];
    const double start = tpcd_seconds();
    while (tpcd_dealer_is_up(sender->dealer, index)) {
        const uint64_t breaks = node->link.breaks;
        const bool sent = tpcd_link_send(&node->link, message);
        if (node->link.breaks > breaks)
            tpcd_log_warning("the connection to %s has ended", node->link.url);
        if (sent)
            return true;
        if (tpcd_socket_wait(node->link.socket, ZMQ_POLLOUT, 0))
            continue;
        if (tpcd_interrupted_long_ago())
            break;
        node->stalled = tpcd_seconds() - start > sender->patience_seconds &&
                        another_is_up(sender->dealer, index);
    }
    return false;
}

/* A frame stays with the node that it began on, even if its own node comes back meanwhile. */
static size_t *node_of(tpcd_plain_sender *sender, uint64_t frame)
{
    for (uint64_t i = 0; i < TPCD_MIN(sender->dealt_count, TPCD_DEALT_FRAMES); i++)
        if (sender->dealt[i].frame == frame)
            return &sender->dealt[i].node;
    const size_t at = sender->dealt_count++ % TPCD_DEALT_FRAMES;
    sender->dealt[at].frame = frame;
    sender->dealt[at].node = TPCD_NO_NODE;
    return &sender->dealt[at].node;
}

bool tpcd_plain_send(tpcd_plain_sender *sender, zmq_msg_t *message, tpcd_error *error)
{
    tpcd_kept_messages *latest = &sender->latest;
    tpcd_frame_id id = sender->latest_frame;
    tpcd_frame_of(message, &id);
    if (tpcd_frame_id_compare(id, sender->latest_frame) != 0 || sender->dealer->count == 1)
        tpcd_kept_clear(latest);
    sender->latest_frame = id;
    if (!tpcd_kept_add(latest, message, error))
        return false;

    size_t *node = node_of(sender, id.frame);
    for (size_t next = latest->count - 1; next < latest->count;) {
        if (*node == TPCD_NO_NODE)
            *node = tpcd_dealer_choose(sender->dealer, id.frame);
        if (*node != TPCD_NO_NODE && send_to(sender, *node, &latest->message[next])) {
            next++;
            continue;
        }
        if (tpcd_interrupted_long_ago())
            return tpcd_fail(error, "interrupted inside a frame, while waiting for the node");
        if (*node == TPCD_NO_NODE)
            tpcd_nap(STEP_SECONDS);
        else
            tpcd_link_excuse(&sender->dealer->node[*node].link, next);
        *node = TPCD_NO_NODE;
        next = 0; /* the next node gets the frame from its start */
    }
    return true;
}

static bool await_reading(tpcd_link *link, tpcd_error *error)
{
    for (double answered = tpcd_seconds();; tpcd_nap(STEP_SECONDS)) {
        const tpcd_peer_progress progress = tpcd_link_finish(link);
        if (progress != TPCD_PEER_READING)
            return progress == TPCD_PEER_READ_ALL ||
                   tpcd_fail(error,
                             "the connection to %s broke: the last of %" PRIu64
                             " messages sent before that may not have been read",
                             link->url, link->end_of_doubt ? link->end_of_doubt : link->messages);
        if (tpcd_interrupted_long_ago())
            return tpcd_fail(error, "interrupted before %s had read the last messages", link->url);
        if (tpcd_link_answers(link))
            answered = tpcd_seconds();
        else if (tpcd_seconds() - answered > HUNG_SECONDS)
            return tpcd_fail(error, "%s does not answer, and has not read the last messages",
                             link->url);
    }
}

bool tpcd_plain_finish(tpcd_plain_sender *sender, tpcd_error *error)
{
    tpcd_kept_clear(&sender->latest);
    bool read = true;
    for (size_t i = 0; i < sender->dealer->count; i++) {
        tpcd_link *link = &sender->dealer->node[i].link;
        tpcd_error cause;
        if (link->messages == 0 || await_reading(link, &cause))
            continue;
        if (read)
            *error = cause;
        else
            tpcd_log_error("%s", cause.text);
        read = false;
    }
    return read;
}
