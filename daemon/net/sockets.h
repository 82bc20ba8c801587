/* What the node and its clients share of ZeroMQ. Calls that do not block repeat after a signal. */
#ifndef TPCD_DAEMON_NET_SOCKETS_H
#define TPCD_DAEMON_NET_SOCKETS_H

#include <zmq.h>

#include "proto/config/key_file.h"
#include "proto/wire/message.h"
#include "proto/wire/packet.h"

#define TPCD_DEFAULT_INPUT "tcp://127.0.0.1:5550"
#define TPCD_DEFAULT_OUTPUT "tcp://127.0.0.1:5551"
#define TPCD_DEFAULT_STATS "tcp://127.0.0.1:5552"

typedef struct {
    int type;
    const char *url;
    bool bind;
    int queue_messages;     /* for each peer, in each direction */
    int64_t greatest_bytes; /* of a message that comes in; a larger one cuts the connection */
    int linger_ms;          /* how long closing waits for unsent messages */

    /* The rest is optional. */
    const tpcd_curve_key *server_key; /* secret: makes a socket that binds a CURVE server */
    size_t node;                      /* which of a client's nodes it connects to */
    int silence_ms;                   /* cuts a connection whose peer stops answering pings */
    const char *monitor_url;          /* where connections' comings and goings are reported */
} tpcd_socket_options;

/* `context` may be NULL, as from a tpcd_context_open that failed. A socket that connects takes the
 * keys of daemon/net/client_keys.h. */
void *tpcd_socket_open(void *context, const tpcd_socket_options *options, tpcd_error *error);
/* One for an inproc:// address, such as a monitor's. Its queue has no limit, since ZeroMQ's own
 * thread would block on a full one. */
void *tpcd_socket_open_inner(void *context, int type, const char *url, bool bind,
                             tpcd_error *error);
void tpcd_socket_set(void *socket, int option, int value);
/* ZMQ_EVENTS. Reading it also quiets the socket's descriptor. */
int tpcd_socket_events(void *socket);
/* Waits for ZMQ_POLLIN or ZMQ_POLLOUT. False on an interrupt, or at `deadline` (tpcd_seconds). */
bool tpcd_socket_wait(void *socket, short event, double deadline);

/* These never block: false means that there is no message, or no room. */
bool tpcd_socket_receive(void *socket, zmq_msg_t *part);
bool tpcd_socket_send(void *socket, zmq_msg_t *part, int flags);
bool tpcd_socket_send_text(void *socket, const char *text, int flags);

typedef struct {
    uint16_t kind; /* ZMQ_EVENT_... */
    int32_t descriptor;
} tpcd_socket_event;

/* False if the monitor has no more to say. */
bool tpcd_socket_next_event(void *monitor, tpcd_socket_event *event);

/* The last part of the next message, with the number of its parts, or NULL if none is waiting. */
tpcd_bytes *tpcd_socket_receive_last(void *socket, size_t *parts);

/* Initialises `part` with a copy of the message. */
bool tpcd_part_from(zmq_msg_t *part, const tpcd_outgoing *message, tpcd_error *error);

/* Also raises the soft limit on descriptors, often 1024, to the hard one. */
void *tpcd_context_open(void);
/* Waits out the sockets' linger; false if a signal cut that short. */
bool tpcd_context_close(void *context);

#endif
