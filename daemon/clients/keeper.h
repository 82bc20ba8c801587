/* Keeps each frame until the archiver has its result, and sends it again if its node dies or the
 * archiver asks. A thread of its own does the sending, so that this goes on while the caller makes
 * or awaits the next frame. docs/delivery.md has the rules. */
#ifndef TPCD_DAEMON_CLIENTS_KEEPER_H
#define TPCD_DAEMON_CLIENTS_KEEPER_H

#include "daemon/clients/dealer.h"

typedef struct {
    tpcd_dealer *dealer; /* with probes; the keeper's alone until it has finished */
    void *context;
    const char *archiver_url;
    uint64_t memory_bytes;
    uint64_t frames_in_flight; /* to each node */
    double timeout_seconds;    /* for the archiver, at the start */
    double patience_seconds;   /* for a verdict, before a frame is sent again */
} tpcd_keeper_options;

typedef struct tpcd_keeper tpcd_keeper;

/* Waits until the archiver is there. */
tpcd_keeper *tpcd_keeper_start(const tpcd_keeper_options *options, tpcd_error *error);
/* May take over the message. Blocks while the memory is used up. */
bool tpcd_keeper_send(tpcd_keeper *keeper, zmq_msg_t *message, tpcd_error *error);
/* Waits until every frame is archived; after an interrupt, only while verdicts keep coming. Frees
 * the keeper. */
bool tpcd_keeper_finish(tpcd_keeper *keeper, tpcd_error *error);

#endif
