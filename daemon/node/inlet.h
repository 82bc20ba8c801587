/* The node's input: reads messages into frames while the work queue has room. For the loop only. */
#ifndef TPCD_DAEMON_NODE_INLET_H
#define TPCD_DAEMON_NODE_INLET_H

#include "daemon/workers.h"
#include "proto/assembler.h"

typedef struct {
    uint64_t messages, bytes, rejected, ignored;
} tpcd_inlet_counts;

typedef struct {
    void *socket; /* PULL; it, the workers and the settings are borrowed */
    tpcd_workers *workers;
    const tpcd_node_settings *settings;
    tpcd_assembler *assembler;
    tpcd_inlet_counts counts;

    /* Frames age only while the node reads: in a pause their messages may be waiting outside. */
    bool paused;
    double reading_seconds, last_served;

    double log_window_start;
    uint64_t refusals_in_window;
} tpcd_inlet;

/* The inlet must not be moved afterwards. */
bool tpcd_inlet_init(tpcd_inlet *inlet, void *socket, tpcd_workers *workers,
                     const tpcd_settings *settings, tpcd_error *error);
void tpcd_inlet_destroy(tpcd_inlet *inlet);

/* Reads a batch, and closes idle frames. True if more is waiting, which no event will announce. */
bool tpcd_inlet_serve(tpcd_inlet *inlet);

/* Reads what ZeroMQ has buffered already, and closes every open frame. */
void tpcd_inlet_finish(tpcd_inlet *inlet);

#endif
