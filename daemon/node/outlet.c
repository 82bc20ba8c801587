#include "daemon/node/outlet.h"

#include <stdlib.h>

#include "daemon/base/log.h"

enum { UNSUBSCRIBE, SUBSCRIBE }; /* the first byte of what an XPUB socket receives */

static const double PROBE_SECONDS = 0.02;
static const double STALLED_SECONDS = 0.5; /* with a full send buffer, before a cut */

typedef struct {
    const char *topic;
    tpcd_bytes *body;
} publication;

struct tpcd_pending_result {
    tpcd_pending_result *next;
    tpcd_frame_id id;
    uint64_t bytes;
    size_t count, sent;
    publication message[];
};

void tpcd_outlet_init(tpcd_outlet *outlet)
{
    outlet->end = &outlet->first;
    pthread_mutex_init(&outlet->lock, NULL);
}

static void remove_first(tpcd_outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    tpcd_pending_result *pending = outlet->first;
    outlet->first = pending->next;
    if (!outlet->first)
        outlet->end = &outlet->first;
    outlet->frames_waiting--;
    pthread_mutex_unlock(&outlet->lock);
    for (size_t i = 0; i < pending->count; i++)
        pending->message[i].body->release(pending->message[i].body);
    free(pending);
}

void tpcd_outlet_destroy(tpcd_outlet *outlet)
{
    while (outlet->first)
        remove_first(outlet);
    pthread_mutex_destroy(&outlet->lock);
}

/* The pipeline's columns last only until its next frame, so a socket needs this one copy. */
static bool add_message(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_draft *draft = context;
    const size_t count = draft->pending ? draft->pending->count : 0;
    tpcd_bytes *body = tpcd_shared_copy(message, draft->pool, &draft->outlet->budget->output);
    tpcd_pending_result *pending =
        body ? realloc(draft->pending, sizeof *pending + (count + 1) * sizeof(publication)) : NULL;
    if (!pending) {
        if (body)
            body->release(body);
        tpcd_fail(error, "out of memory for a `%s` message of %zu bytes", message->type,
                  message->size);
        tpcd_log_error("%s", error->text);
        return false;
    }
    if (count == 0) {
        tpcd_token run = {0}, frame = {0};
        tpcd_message_lookup(body->data, body->size, "run", &run);
        tpcd_message_lookup(body->data, body->size, "frame", &frame);
        *pending = (tpcd_pending_result){.id = {(uint32_t)run.count, frame.count}};
    }
    pending->message[pending->count++] = (publication){message->type, body};
    pending->bytes += body->size;
    draft->pending = pending;
    return true;
}

tpcd_sink tpcd_draft_sink(tpcd_draft *draft)
{
    return (tpcd_sink){add_message, draft};
}

static tpcd_bytes *body_at(const void *pending, size_t index)
{
    return ((const tpcd_pending_result *)pending)->message[index].body;
}

void tpcd_draft_post(tpcd_draft *draft)
{
    tpcd_outlet *outlet = draft->outlet;
    tpcd_pending_result *pending = draft->pending;
    if (!pending)
        return;
    draft->pending = NULL;
    tpcd_recorder_add(outlet->recorder, TPCD_RECORD_RESULTS, pending, pending->count, body_at);
    pthread_mutex_lock(&outlet->lock);
    *outlet->end = pending;
    outlet->end = &pending->next;
    outlet->frames_waiting++;
    pthread_mutex_unlock(&outlet->lock);
}

static void count_subscriptions(tpcd_outlet *outlet)
{
    const char *topic = outlet->last_topic;
    tpcd_outlet_counts *counts = &outlet->counts;
    zmq_msg_t part;
    zmq_msg_init(&part);
    while (tpcd_socket_receive(outlet->socket, &part)) {
        const uint8_t *data = zmq_msg_data(&part);
        if (zmq_msg_size(&part) == 0)
            continue;
        const size_t length = zmq_msg_size(&part) - 1;
        const bool last = length <= strlen(topic) && memcmp(data + 1, topic, length) == 0;
        if (*data == SUBSCRIBE) {
            counts->subscriptions++;
            counts->subscriptions_to_last += last;
        } else if (*data == UNSUBSCRIBE) {
            counts->subscriptions -= counts->subscriptions > 0;
            counts->subscriptions_to_last -= last && counts->subscriptions_to_last > 0;
        }
    }
    zmq_msg_close(&part);
}

/* True if the message's body must follow. */
static bool send_topic(tpcd_outlet *outlet, const char *topic)
{
    /* Brings the socket's view of its subscribers and their queues up to date. */
    tpcd_socket_events(outlet->socket);
    count_subscriptions(outlet);
    /* A plain send would drop in silence. Refused once, the message goes to all that have room. */
    tpcd_socket_set(outlet->socket, ZMQ_XPUB_NODROP, 1);
    const bool fits = tpcd_socket_send_text(outlet->socket, topic, ZMQ_SNDMORE);
    tpcd_socket_set(outlet->socket, ZMQ_XPUB_NODROP, 0);
    if (fits || outlet->lossless)
        return fits;
    outlet->counts.overruns++;
    tpcd_log_warning("a subscriber is too slow, and loses results until it catches up");
    return tpcd_socket_send_text(outlet->socket, topic, ZMQ_SNDMORE);
}

typedef struct {
    tpcd_account *account;
    /* Atomic, and written last, so that a race detector sees it pass through ZeroMQ's queues. */
    tpcd_bytes *_Atomic body;
} loan;

/* On any thread, once every subscriber has been sent the body or has gone. */
static void end_loan(void *data, void *hint)
{
    loan *lent = hint;
    (void)data;
    tpcd_bytes *body = lent->body;
    *lent->account -= body->size;
    body->release(body);
    free(lent);
}

static bool archiver_is_away(tpcd_outlet *outlet)
{
    tpcd_socket_events(outlet->socket);
    count_subscriptions(outlet);
    return outlet->counts.subscriptions_to_last == 0;
}

static bool publish(tpcd_outlet *outlet, publication sending)
{
    loan *lent = malloc(sizeof *lent);
    zmq_msg_t part;
    if (!lent || zmq_msg_init_data(&part, (void *)sending.body->data, sending.body->size, end_loan,
                                   lent) != 0) {
        free(lent);
        return false;
    }
    lent->account = &outlet->bytes_in_zmq;
    lent->body = tpcd_shared_hold(sending.body);
    outlet->bytes_in_zmq += sending.body->size;
    const bool begun = send_topic(outlet, sending.topic);
    /* Asked between the two parts: the topic has fixed who gets the message, and nobody can yet
     * have left because it has had it. */
    const bool missed = begun && outlet->lossless && archiver_is_away(outlet);
    const bool sent = begun && tpcd_socket_send(outlet->socket, &part, 0);
    zmq_msg_close(&part);
    return sent && !missed;
}

static bool publish_status(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_outlet *outlet = context;
    zmq_msg_t part;
    if (!tpcd_part_from(&part, message, error))
        return false;
    if (send_topic(outlet, message->type))
        tpcd_socket_send(outlet->socket, &part, 0);
    zmq_msg_close(&part);
    return true;
}

tpcd_sink tpcd_outlet_status_sink(tpcd_outlet *outlet)
{
    return (tpcd_sink){publish_status, outlet};
}

static void note_published(tpcd_outlet *outlet, tpcd_frame_id id)
{
    tpcd_frame_range *last = &outlet->range[(outlet->range_count - 1) % TPCD_PUBLISHED_RANGES];
    if (outlet->range_count > 0 && last->run == id.run && id.frame > 0 &&
        last->last == id.frame - 1)
        last->last = id.frame;
    else
        outlet->range[outlet->range_count++ % TPCD_PUBLISHED_RANGES] =
            (tpcd_frame_range){id.run, id.frame, id.frame};
    outlet->counts.frames++;
}

/* False if there is none, or if the rest of it has to wait. */
static bool publish_first(tpcd_outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    tpcd_pending_result *pending = outlet->first;
    pthread_mutex_unlock(&outlet->lock);
    if (!pending)
        return false;
    for (; pending->sent < pending->count; pending->sent++) {
        if ((outlet->lossless && archiver_is_away(outlet)) ||
            !publish(outlet, pending->message[pending->sent])) {
            if (outlet->lossless && outlet->counts.subscriptions_to_last == 0)
                pending->sent = 0; /* the next archiver gets the frame from its start */
            return false;
        }
        outlet->counts.messages++;
        outlet->counts.bytes += pending->message[pending->sent].body->size;
    }
    outlet->last_frame_bytes = pending->bytes;
    note_published(outlet, pending->id);
    remove_first(outlet);
    return true;
}

uint64_t tpcd_outlet_frames_waiting(tpcd_outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    const uint64_t frames = outlet->frames_waiting;
    pthread_mutex_unlock(&outlet->lock);
    return frames;
}

bool tpcd_outlet_behind(tpcd_outlet *outlet)
{
    if (outlet->lossless)
        return outlet->bytes_in_zmq > 0 || tpcd_outlet_frames_waiting(outlet) > 0;
    /* Nobody is behind for being busy with the latest frame, however large it is. */
    return outlet->bytes_in_zmq >
           outlet->budget->limit / TPCD_OUTPUT_SHARE + outlet->last_frame_bytes;
}

static void watch_subscribers(tpcd_outlet *outlet)
{
    if (outlet->lossless || tpcd_seconds() - outlet->last_probe < PROBE_SECONDS)
        return;
    outlet->last_probe = tpcd_seconds();
    tpcd_peers_probe(outlet->subscribers);
    if (tpcd_outlet_behind(outlet) &&
        tpcd_peers_cut_slowest(outlet->subscribers, STALLED_SECONDS)) {
        outlet->counts.cut++;
        tpcd_log_warning("a subscriber held too much of node.memory, and was disconnected");
    }
}

void tpcd_outlet_serve(tpcd_outlet *outlet)
{
    if (!outlet->socket)
        return;
    /* Once more if a last look at the socket has swallowed the news that there is room. */
    for (int pass = 0; pass < (outlet->lossless ? 2 : 1); pass++) {
        while (publish_first(outlet))
            continue;
        /* Last, because only a receive that finds nothing arms the socket's descriptor again. */
        count_subscriptions(outlet);
    }
    watch_subscribers(outlet);
}
