#include "daemon/node/outlet.h"

#include <stdlib.h>

#include "daemon/log.h"

enum { UNSUBSCRIBE, SUBSCRIBE }; /* the first byte of what an XPUB socket receives */

struct tpcd_letter {
    tpcd_letter *next;
    const char *topic;
    zmq_msg_t body;
};

void tpcd_outlet_init(tpcd_outlet *outlet, void *socket)
{
    *outlet = (tpcd_outlet){.socket = socket};
    pthread_mutex_init(&outlet->lock, NULL);
}

void tpcd_outlet_destroy(tpcd_outlet *outlet)
{
    assert(!outlet->draft.first && !outlet->posted.first);
    pthread_mutex_destroy(&outlet->lock);
}

static void append(tpcd_letters *list, tpcd_letters more)
{
    if (!more.first)
        return;
    if (list->first)
        list->last->next = more.first;
    else
        list->first = more.first;
    list->last = more.last;
}

/* The pipeline's columns last only until its next frame, so a socket needs this one copy. */
static bool draft(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_outlet *outlet = context;
    tpcd_letter *letter = calloc(1, sizeof *letter);
    if (letter && tpcd_part_from(&letter->body, message, error)) {
        letter->topic = message->type;
        append(&outlet->draft, (tpcd_letters){letter, letter});
        return true;
    }
    free(letter);
    tpcd_fail(error, "out of memory for a `%s` message of %zu bytes", message->type, message->size);
    tpcd_log_error("%s", error->text);
    return false;
}

tpcd_sink tpcd_outlet_sink(tpcd_outlet *outlet)
{
    return (tpcd_sink){draft, outlet};
}

void tpcd_outlet_post(tpcd_outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    append(&outlet->posted, outlet->draft);
    pthread_mutex_unlock(&outlet->lock);
    outlet->draft = (tpcd_letters){0};
}

static void publish(tpcd_outlet *outlet, tpcd_letter *letter)
{
    /* Brings the socket's view of its subscribers' queues up to date. */
    tpcd_socket_events(outlet->socket);
    /* A plain send would drop in silence. Refused once, the message goes to all that have room. */
    tpcd_socket_set(outlet->socket, ZMQ_XPUB_NODROP, 1);
    const bool room = tpcd_socket_send_text(outlet->socket, letter->topic, ZMQ_SNDMORE);
    tpcd_socket_set(outlet->socket, ZMQ_XPUB_NODROP, 0);
    if (!room) {
        outlet->counts.overruns++;
        tpcd_log_warning("a subscriber is too slow, and loses results until it catches up");
        tpcd_socket_send_text(outlet->socket, letter->topic, ZMQ_SNDMORE);
    }
    outlet->counts.messages++;
    outlet->counts.bytes += zmq_msg_size(&letter->body);
    tpcd_socket_send(outlet->socket, &letter->body, 0);
    zmq_msg_close(&letter->body);
}

static void count_subscriptions(tpcd_outlet *outlet)
{
    zmq_msg_t part;
    zmq_msg_init(&part);
    while (tpcd_socket_receive(outlet->socket, &part)) {
        const int change = zmq_msg_size(&part) > 0 ? *(const uint8_t *)zmq_msg_data(&part) : -1;
        if (change == SUBSCRIBE)
            outlet->counts.subscriptions++;
        else if (change == UNSUBSCRIBE && outlet->counts.subscriptions > 0)
            outlet->counts.subscriptions--;
    }
    zmq_msg_close(&part);
}

void tpcd_outlet_serve(tpcd_outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    tpcd_letter *letter = outlet->posted.first;
    outlet->posted = (tpcd_letters){0};
    pthread_mutex_unlock(&outlet->lock);
    while (letter) {
        tpcd_letter *next = letter->next;
        publish(outlet, letter);
        free(letter);
        letter = next;
    }
    /* Last, because only a receive that finds nothing arms the socket's descriptor again. */
    count_subscriptions(outlet);
}
