/* Sends each message once, and succeeds when the nodes have read them all. What a node had read
 * when it died is lost; keeper.h guards against that too. */
#ifndef TPCD_DAEMON_CLIENTS_PLAIN_H
#define TPCD_DAEMON_CLIENTS_PLAIN_H

#include "daemon/clients/dealer.h"
#include "daemon/clients/kept_messages.h"

enum { TPCD_DEALT_FRAMES = 64 }; /* whose messages may be interleaved */

/* Set the first two fields, and zero the rest. */
typedef struct {
    tpcd_dealer *dealer;
    double patience_seconds; /* with a node that takes nothing */
    struct {
        uint64_t frame;
        size_t node;
    } dealt[TPCD_DEALT_FRAMES]; /* a ring */
    uint64_t dealt_count;
    /* With several nodes: the latest messages, all of one frame, in case its node fails. */
    tpcd_kept_messages latest;
    tpcd_frame_id latest_frame;
} tpcd_plain_sender;

/* May take over the message. Blocks while the nodes hold senders back. */
bool tpcd_plain_send(tpcd_plain_sender *sender, zmq_msg_t *message, tpcd_error *error);
/* Waits until the nodes have read everything; after an interrupt, only briefly. */
bool tpcd_plain_finish(tpcd_plain_sender *sender, tpcd_error *error);

#endif
