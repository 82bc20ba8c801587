/* The node's ZeroMQ sockets: the three that clients use, a monitor of each, and the one that
 * answers for their keys. For the loop only. */
#ifndef TPCD_DAEMON_NODE_PORTS_H
#define TPCD_DAEMON_NODE_PORTS_H

#include "daemon/node/gate.h"
#include "daemon/node/peers.h"

enum { TPCD_PORT_INPUT, TPCD_PORT_OUTPUT, TPCD_PORT_STATS, TPCD_PORT_COUNT };

typedef struct {
    void *context, *socket[TPCD_PORT_COUNT], *authenticator;
    tpcd_peers peers[TPCD_PORT_COUNT];
    tpcd_gate gate;
    bool flushing;
} tpcd_ports;

/* Start with zeros, and close the ports even if this fails. */
bool tpcd_ports_open(tpcd_ports *ports, const char *const url[TPCD_PORT_COUNT],
                     const tpcd_node_settings *settings, int busy_threads, tpcd_error *error);
/* Closes the output's socket, which goes on writing until its peers say `socket_gone`. */
void tpcd_ports_flush_output(tpcd_ports *ports);
/* Waits briefly for results that have yet to leave. */
void tpcd_ports_close(tpcd_ports *ports);

/* Admits clients, and takes note of connections. */
void tpcd_ports_serve(tpcd_ports *ports);

#endif
