/* A sender's connection to one node: whether it is up, and whether it has read everything. */
#ifndef TPCD_DAEMON_CLIENTS_LINK_H
#define TPCD_DAEMON_CLIENTS_LINK_H

#include "daemon/net/connection.h"
#include "daemon/net/sockets.h"

typedef struct {
    const char *url;
    void *socket, *monitor;
    /* Optional: a second connection, for pings alone. On the first they would wait behind the data
     * of a node that is merely holding its senders back. */
    void *probe;
    int descriptor; /* ZeroMQ's, or -1 between two connections */
    int copy;       /* of it, from the first message on, or -1 */
    bool opened;
    bool flushed; /* ZeroMQ has written all, and has let go */
    uint64_t breaks;
    uint64_t bytes_due; /* that the connection has been given to write, with ZeroMQ's framing */
    /* The messages that only this node was given, those of them on earlier connections, and the
     * range of those that may not have been read. */
    uint64_t messages, messages_earlier, first_in_doubt, end_of_doubt;
} tpcd_link;

/* `index` tells a sender's links apart. Close the link even if this fails. */
bool tpcd_link_open(tpcd_link *link, void *context, const char *url, size_t index, bool probed,
                    tpcd_error *error);
/* What has not left is dropped. */
void tpcd_link_close(tpcd_link *link);

/* Brings the counts up to date. */
void tpcd_link_serve(tpcd_link *link);
bool tpcd_link_has_room(const tpcd_link *link);
/* Always true without a probe. */
bool tpcd_link_answers(const tpcd_link *link);

/* Sends a copy, and never blocks. False if there is no room. */
bool tpcd_link_send(tpcd_link *link, zmq_msg_t *message);
/* The latest messages go to another node too, so it does not matter whether this one reads them. */
void tpcd_link_excuse(tpcd_link *link, uint64_t messages);

/* After the last message, if there was any. It never blocks: call it until the node is no longer
 * reading. */
tpcd_peer_progress tpcd_link_finish(tpcd_link *link);

#endif
