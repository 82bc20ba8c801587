#include "daemon/sender.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "daemon/log.h"

enum {
    QUEUE_MESSAGES = 16,
    HANDSHAKE_BYTES = 4096,
    INTERRUPTED_LINGER_MS = 1000,
    SILENCE_MS = 2000, /* without an answer to a ping, after which a node is down */
    NO_NODE = TPCD_MAX_REPEATS,
};

static const double PATIENCE_SECONDS = 5, STRAGGLER_SECONDS = 2, STEP_SECONDS = 0.01;

/* A PUSH socket with ZMQ_IMMEDIATE has room only while it is connected. */
static bool has_room(void *socket)
{
    return tpcd_socket_events(socket) & ZMQ_POLLOUT;
}

static bool is_up(tpcd_sender_node *node)
{
    if (!node->probe)
        return true;
    node->stalled = node->stalled && !has_room(node->socket);
    const bool up = has_room(node->probe) && !node->stalled;
    if (!up && !node->was_down)
        tpcd_log_warning("%s %s; its share goes to the others", node->url,
                         node->stalled ? "takes nothing" : "does not answer");
    if (up && node->was_down)
        tpcd_log_note("%s is back", node->url);
    node->was_down = !up;
    return up;
}

static size_t choose_node(tpcd_sender *sender, uint64_t frame)
{
    const uint64_t turn = frame / sender->deal;
    const size_t home = turn % sender->node_count;
    if (is_up(&sender->node[home]))
        return home;
    size_t up[TPCD_MAX_REPEATS], count = 0;
    for (size_t i = 0; i < sender->node_count; i++)
        if (is_up(&sender->node[i]))
            up[count++] = i;
    return count > 0 ? up[turn / sender->node_count % count] : NO_NODE;
}

static bool open_node(tpcd_sender *sender, size_t index, const char *url, tpcd_error *error)
{
    tpcd_sender_node *node = &sender->node[index];
    tpcd_socket_options options = {.type = ZMQ_PUSH,
                                   .url = node->url = url,
                                   .queue_messages = QUEUE_MESSAGES,
                                   .greatest_bytes = HANDSHAKE_BYTES,
                                   .linger_ms = -1,
                                   .node = index};
    node->socket = tpcd_socket_open(sender->context, &options, error);
    if (!node->socket || sender->node_count == 1)
        return node->socket != NULL;
    options.linger_ms = 0;
    options.silence_ms = SILENCE_MS;
    node->probe = tpcd_socket_open(sender->context, &options, error);
    return node->probe != NULL;
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(STEP_SECONDS * 1e9)}, NULL);
}

/* Until all are there, or for a short while after the first. */
static bool await_nodes(tpcd_sender *sender, double deadline)
{
    for (;; nap()) {
        size_t there = 0;
        for (const tpcd_sender_node *n = sender->node; n < sender->node + sender->node_count; n++)
            there += has_room(n->socket) && (!n->probe || has_room(n->probe));
        if (there > 0)
            deadline = fmin(deadline, tpcd_seconds() + STRAGGLER_SECONDS);
        if (there == sender->node_count || tpcd_seconds() >= deadline || tpcd_interrupted())
            return there > 0;
    }
}

bool tpcd_sender_open(tpcd_sender *sender, const tpcd_sender_flags *flags, tpcd_error *error)
{
    *sender =
        (tpcd_sender){.context = zmq_ctx_new(),
                      .deal = TPCD_MAX(flags->deal, 1),
                      .patience_seconds =
                          flags->patience_seconds > 0 ? flags->patience_seconds : PATIENCE_SECONDS,
                      .node_count = TPCD_MAX(flags->urls.count, 1)};
    for (size_t i = 0; i < sender->node_count; i++)
        if (!open_node(sender, i, flags->urls.count ? flags->urls.item[i] : TPCD_DEFAULT_INPUT,
                       error))
            return false;
    return await_nodes(sender,
                       tpcd_seconds() + fmax(flags->timeout_seconds, TPCD_WAIT_STEP_MS * 1e-3)) ||
           tpcd_fail(error,
                     "no node takes input at %s%s; is `tpcd serve` running, with the same keys?",
                     sender->node[0].url, sender->node_count > 1 ? " or the others" : "");
}

static bool another_is_up(tpcd_sender *sender, const tpcd_sender_node *node)
{
    for (tpcd_sender_node *other = sender->node; other < sender->node + sender->node_count; other++)
        if (other != node && is_up(other))
            return true;
    return false;
}

/* Sends a copy. False if the node goes down first, or on an interrupt. */
static bool send_to(tpcd_sender *sender, tpcd_sender_node *node, zmq_msg_t *message)
{
    zmq_msg_t copy;
    zmq_msg_init(&copy);
    zmq_msg_copy(&copy, message);
    const double start = tpcd_seconds();
    bool sent = false;
    while (is_up(node) && !(sent = tpcd_socket_send(node->socket, &copy, 0))) {
        if (tpcd_socket_wait(node->socket, ZMQ_POLLOUT, tpcd_interrupted() ? INFINITY : 0))
            continue;
        if (tpcd_interrupted())
            break;
        node->stalled =
            tpcd_seconds() - start > sender->patience_seconds && another_is_up(sender, node);
    }
    zmq_msg_close(&copy);
    return sent;
}

static void forget_kept(tpcd_sender *sender)
{
    while (sender->kept_count > 0)
        zmq_msg_close(&sender->kept[--sender->kept_count]);
}

/* Takes over the message on success. */
static bool keep(tpcd_sender *sender, zmq_msg_t *message, uint64_t frame)
{
    if (frame != sender->kept_frame || sender->node_count == 1)
        forget_kept(sender);
    sender->kept_frame = frame;
    if (sender->kept_count == sender->kept_capacity) {
        const size_t capacity = 2 * sender->kept_capacity + 1;
        zmq_msg_t *grown = realloc(sender->kept, capacity * sizeof *grown);
        if (!grown)
            return false;
        sender->kept = grown;
        sender->kept_capacity = capacity;
    }
    zmq_msg_init(&sender->kept[sender->kept_count]);
    zmq_msg_move(&sender->kept[sender->kept_count++], message);
    return true;
}

/* A frame stays with the node that it began on, even if its own node comes back meanwhile. */
static size_t *node_of(tpcd_sender *sender, uint64_t frame)
{
    for (uint64_t i = 0; i < TPCD_MIN(sender->dealt_count, TPCD_DEALT_FRAMES); i++)
        if (sender->dealt[i].frame == frame)
            return &sender->dealt[i].node;
    const size_t at = sender->dealt_count++ % TPCD_DEALT_FRAMES;
    sender->dealt[at].frame = frame;
    sender->dealt[at].node = NO_NODE;
    return &sender->dealt[at].node;
}

static bool push(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_sender *sender = context;
    zmq_msg_t part;
    if (!tpcd_part_from(&part, message, error))
        return false;
    uint64_t frame;
    if (!tpcd_message_find_frame(&(tpcd_bytes){zmq_msg_data(&part), message->size, NULL}, &frame,
                                 &(size_t){0}, &(size_t){0}))
        frame = sender->kept_frame;
    const bool kept = keep(sender, &part, frame);
    zmq_msg_close(&part);
    if (!kept)
        return tpcd_fail(error, "out of memory");

    size_t *node = node_of(sender, frame);
    for (size_t next = sender->kept_count - 1; next < sender->kept_count;) {
        if (*node == NO_NODE)
            *node = choose_node(sender, frame);
        if (*node != NO_NODE && send_to(sender, &sender->node[*node], &sender->kept[next])) {
            next++;
            continue;
        }
        if (tpcd_interrupted())
            return tpcd_fail(error, "interrupted inside a frame, while waiting for the node");
        if (*node == NO_NODE)
            nap();
        *node = NO_NODE;
        next = 0; /* the next node gets the frame from its start */
    }
    return true;
}

tpcd_sink tpcd_sender_sink(tpcd_sender *sender)
{
    return (tpcd_sink){push, sender};
}

void tpcd_sender_close(tpcd_sender *sender)
{
    forget_kept(sender);
    free(sender->kept);
    for (tpcd_sender_node *node = sender->node; node < sender->node + sender->node_count; node++) {
        if (!node->socket)
            continue;
        const bool down = node->probe && (!has_room(node->probe) || node->stalled);
        if (down || tpcd_interrupted())
            tpcd_socket_set(node->socket, ZMQ_LINGER, INTERRUPTED_LINGER_MS);
        zmq_close(node->socket);
        if (node->probe)
            zmq_close(node->probe);
    }
    if (!tpcd_context_close(sender->context))
        tpcd_log_warning("interrupted before the node had taken the last messages");
}
