/* The kernel's end of a connection that ZeroMQ made. ZeroMQ never says whether a peer has read what
 * was sent, and a peer that is full throws the rest away when the writer hangs up. So a writer
 * keeps a copy of the descriptor, closes ZeroMQ's socket, ends only its own direction, and waits:
 * any ZeroMQ socket hangs up in turn once it has read up to that end. */
#ifndef TPCD_DAEMON_NET_CONNECTION_H
#define TPCD_DAEMON_NET_CONNECTION_H

#include "core/base/portable.h"

typedef enum { TPCD_PEER_READING, TPCD_PEER_READ_ALL, TPCD_PEER_LOST } tpcd_peer_progress;

/* -1 if the number no longer stands for a connection, or if no descriptor is left. */
int tpcd_connection_copy(int descriptor);
bool tpcd_connection_has_room(int descriptor);
/* Close ZeroMQ's socket only once this holds: it drops its last bytes if they do not fit. */
bool tpcd_connection_make_room(int descriptor);
bool tpcd_connection_peer_hung_up(int descriptor);
/* What has arrived, and has not been read. */
uint64_t tpcd_connection_unread_bytes(int descriptor);

/* What has been written to a TCP connection so far; 0 for any other. */
uint64_t tpcd_connection_written_bytes(int descriptor);
/* Whether the peer is known to have read all that was written. TCP shows that once the peer has
 * hung up, and ipc only before: ZeroMQ swallows the one error that would tell afterwards. */
bool tpcd_connection_was_read(int descriptor);

/* Once ZeroMQ has let go of the connection. It never blocks: call it until the peer is done. */
tpcd_peer_progress tpcd_connection_finish(int copy);
/* Ends both directions, which makes ZeroMQ let go of what it has queued. */
bool tpcd_connection_cut(int copy);

#endif
