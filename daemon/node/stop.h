/* A node's way from a signal to its end: it reads what was delivered, finishes those frames, and
 * waits for a lossless node's archiver. For the loop only. docs/delivery.md has the rules. */
#ifndef TPCD_DAEMON_NODE_STOP_H
#define TPCD_DAEMON_NODE_STOP_H

#include "daemon/node/inlet.h"
#include "daemon/node/ports.h"

typedef enum {
    TPCD_RUNNING,
    TPCD_STOP_READING,    /* until the input runs dry */
    TPCD_STOP_UNBINDING,  /* ZeroMQ lets go of the senders */
    TPCD_STOP_FINISHING,  /* the frames in hand */
    TPCD_STOP_PUBLISHED,  /* ZeroMQ has written all results of a lossless node */
    TPCD_STOP_CONFIRMING, /* until the archiver has read them */
    TPCD_STOPPED,
} tpcd_stop_stage;

/* Set the borrowed fields, and zero the rest. */
typedef struct {
    tpcd_inlet *inlet;
    tpcd_ports *ports;
    void (*close_output)(void *context); /* the socket, with what watches it */
    void *context;

    tpcd_stop_stage stage;
    bool hurried; /* by a second signal */
    bool input_waits, held_back;
    double last_step, last_input, dry_seconds, last_progress;
    uint64_t input_then, input_at_start, output_then;
    uint64_t unread_before, unread_when_dry; /* the senders' `bytes_unread` at those times */
} tpcd_stop;

/* For each signal. */
void tpcd_stop_request(tpcd_stop *stop);
/* Call it every few milliseconds. */
void tpcd_stop_advance(tpcd_stop *stop);
/* At the end: fails, with the counts, if the stop has lost anything. */
bool tpcd_stop_lost_nothing(tpcd_stop *stop, tpcd_error *error);

#endif
