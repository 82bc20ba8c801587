/* Records frames on a thread of its own, so that no disk can hold the node up. What finds the
 * queue full, or cannot be written, is counted as unrecorded. Any thread may call these, and each
 * accepts NULL for a node that does not record. */
#ifndef TPCD_DAEMON_NODE_RECORDER_H
#define TPCD_DAEMON_NODE_RECORDER_H

#include "daemon/node/archive.h"

typedef struct {
    uint64_t recorded[TPCD_RECORD_KINDS], unrecorded[TPCD_RECORD_KINDS]; /* frames */
    uint64_t bytes_recorded, bytes_queued, files_deleted;
    bool stopped[TPCD_RECORD_KINDS]; /* the latest frame whose fate is known went unrecorded */
    tpcd_error cause;
} tpcd_recorder_counts;

typedef struct tpcd_recorder tpcd_recorder;

/* An empty queue takes a frame of any size. */
tpcd_recorder *tpcd_recorder_create(const tpcd_node_settings *settings, uint64_t queue_bytes,
                                    tpcd_error *error);
/* Writes what is queued, unless the disk hangs. */
void tpcd_recorder_destroy(tpcd_recorder *recorder);

/* Gives one of a frame's messages, which are of daemon/node/shared_bytes.h. */
typedef tpcd_bytes *(*tpcd_message_at)(const void *frame, size_t index);

void tpcd_recorder_add(tpcd_recorder *recorder, tpcd_record_kind kind, const void *frame,
                       size_t messages, tpcd_message_at message_at);

tpcd_recorder_counts tpcd_recorder_count(tpcd_recorder *recorder);

#endif
