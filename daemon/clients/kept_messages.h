/* Messages of one frame that a sender holds on to, in case it has to send them again. */
#ifndef TPCD_DAEMON_CLIENTS_KEPT_MESSAGES_H
#define TPCD_DAEMON_CLIENTS_KEPT_MESSAGES_H

#include "daemon/net/sockets.h"
#include "proto/frames/frame_names.h"

/* Start with zeros. */
typedef struct {
    zmq_msg_t *message;
    size_t count, capacity;
} tpcd_kept_messages;

/* Takes over the message on success. */
bool tpcd_kept_add(tpcd_kept_messages *kept, zmq_msg_t *message, tpcd_error *error);
void tpcd_kept_clear(tpcd_kept_messages *kept);

/* False for a message that names no frame. One without a run is of run 0. */
bool tpcd_frame_of(zmq_msg_t *message, tpcd_frame_id *id);

#endif
