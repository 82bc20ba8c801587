/* The connections of one socket, as ZeroMQ's monitor reports them. For the loop only. */
#ifndef TPCD_DAEMON_NODE_PEERS_H
#define TPCD_DAEMON_NODE_PEERS_H

#include <sys/types.h>

#include "daemon/sockets.h"

typedef struct {
    int descriptor; /* ZeroMQ's, which may close it and use the number again at any time */
    int copy;       /* of it, or -1 */
    ino_t identity;
    double last_had_room;
} tpcd_peer;

/* Start with zeros, and a PAIR socket connected to the monitor. */
typedef struct {
    void *monitor;
    bool counts_cuts;
    tpcd_peer *peer;
    size_t count, capacity;
    uint64_t connects, disconnects, cut, refused;
} tpcd_peers;

void tpcd_peers_destroy(tpcd_peers *peers);
/* Reads all that the monitor has to say. */
void tpcd_peers_serve(tpcd_peers *peers);

/* Notes which connections have room in their send buffers. */
void tpcd_peers_probe(tpcd_peers *peers);
/* Ends the connection that has had no room for longest, if that is `seconds` or more. This is the
 * only way to make ZeroMQ let go of the messages that it has queued for a peer. */
bool tpcd_peers_cut_slowest(tpcd_peers *peers, double seconds);

#endif
