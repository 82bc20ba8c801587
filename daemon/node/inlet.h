/* The node's input: reads messages into frames while the work queue and the budget have room, and
 * hands closed frames on. For the loop only. */
#ifndef TPCD_DAEMON_NODE_INLET_H
#define TPCD_DAEMON_NODE_INLET_H

#include "daemon/engine/workers.h"
#include "daemon/node/outlet.h"
#include "daemon/node/reloader.h"
#include "proto/frames/assembler.h"

/* Set the borrowed fields, zero the rest, and call init. It must not be moved afterwards. */
typedef struct {
    void *socket; /* PULL */
    const tpcd_node_settings *settings;
    tpcd_workers *workers;
    tpcd_outlet *outlet;
    tpcd_budget *budget;
    tpcd_reloader *reloader;
    tpcd_recorder *recorder;
    const tpcd_peers *senders;

    tpcd_assembler *assembler;
    uint64_t messages, bytes;
    bool paused, input_waiting;
    bool stopping; /* from then on nothing is shed */
    double paused_seconds, last_served, last_sweep;
    double quiet_since; /* the last usable message or pause; 0 before the first message */
} tpcd_inlet;

bool tpcd_inlet_init(tpcd_inlet *inlet, int sectors, tpcd_error *error);
void tpcd_inlet_destroy(tpcd_inlet *inlet);

/* Reads a batch, and closes idle frames. True if more is waiting, which no event will announce. */
bool tpcd_inlet_serve(tpcd_inlet *inlet);

/* Once the socket is unbound: reads all that ZeroMQ has buffered, whatever the budget says. */
void tpcd_inlet_drain(tpcd_inlet *inlet);
/* The same, and then closes every open frame. */
void tpcd_inlet_finish(tpcd_inlet *inlet);

#endif
