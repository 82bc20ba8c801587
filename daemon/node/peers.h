/* The connections of one socket, as ZeroMQ's monitor reports them. For the loop only. */
#ifndef TPCD_DAEMON_NODE_PEERS_H
#define TPCD_DAEMON_NODE_PEERS_H

#include <sys/types.h>

#include "core/base/array.h"
#include "daemon/net/connection.h"
#include "daemon/net/sockets.h"

typedef struct {
    int descriptor; /* ZeroMQ's, which may close it and use the number again at any time */
    int copy;       /* of it, or -1 */
    ino_t identity;
    double last_had_room;
    bool had_read_all; /* when it was held */
} tpcd_peer;

/* Start with zeros, and a PAIR socket connected to the monitor. */
typedef struct {
    void *monitor;
    size_t max_watched; /* senders' connections that get a copy, to show how they end */
    tpcd_peer *peer;
    size_t count, capacity;
    /* With several I/O threads, a connection's end can be told before its start. */
    TPCD_ARRAY(int) ended_early;
    bool socket_gone; /* it was closed, and has written all that it had */
    uint64_t connects, disconnects, cut, refused;
    uint64_t bytes_unread; /* that had arrived on connections when they ended */
    uint64_t lost;         /* connections that ended early, once they were held */
    bool held;
} tpcd_peers;

void tpcd_peers_destroy(tpcd_peers *peers);
/* Reads all that the monitor has to say. */
void tpcd_peers_serve(tpcd_peers *peers);

/* Notes which connections have room in their send buffers. True if all have. */
bool tpcd_peers_probe(tpcd_peers *peers);
/* Ends the connection that has had no room for longest, if that is `seconds` or more. This is the
 * only way to make ZeroMQ let go of the messages that it has queued for a peer. */
bool tpcd_peers_cut_slowest(tpcd_peers *peers, double seconds);
void tpcd_peers_cut_all(tpcd_peers *peers);

/* What has arrived, and waits in the kernel. */
uint64_t tpcd_peers_waiting_bytes(const tpcd_peers *peers);

/* For a stop. Keeps the connections open beyond ZeroMQ's socket, as far as descriptors last. */
void tpcd_peers_hold(tpcd_peers *peers);
/* Whether ZeroMQ has closed its end of every connection. */
bool tpcd_peers_released(const tpcd_peers *peers);
/* Ends them, and counts what is unread. */
void tpcd_peers_hang_up(tpcd_peers *peers);
/* Ends those whose peers have read everything, or never will. True once none is left. */
bool tpcd_peers_finish(tpcd_peers *peers);

#endif
