#ifndef TPCD_PROTO_NODE_KEYS_H
#define TPCD_PROTO_NODE_KEYS_H

#include "proto/key_types.h"
#include "proto/results.h"

/* Keys that change how a node runs, but no value in its results. Laid out as TPCD_CONFIG_KEYS. */
/* clang-format off */
#define TPCD_NODE_KEYS(X) \
    X(int, queue_frames, "node.queue_frames", 2, 1, 1024, "frames", "closed frames that may wait for the back end before senders are held back") \
    X(int, open_frames, "node.open_frames", 16, 1, 65536, "frames", "frames being assembled from a socket or a pipe; one more closes the oldest") \
    X(float, frame_timeout, "node.frame_timeout", 5, 0.01F, 86400, "s", "a frame that gets no message for this long closes with what it has") \
    X(int, input_messages, "node.input_messages", 16, 1, 1000000, "messages", "input that ZeroMQ buffers for each sender") \
    X(int, output_messages, "node.output_messages", 64, 1, 1000000, "messages", "results that ZeroMQ buffers for each subscriber; a slower one loses some") \
    X(int, part_bytes, "node.part_bytes", TPCD_GREATEST_PART_BYTES, TPCD_LEAST_PART_BYTES, TPCD_GREATEST_PART_BYTES, "bytes", "a larger result is sent in parts")
/* clang-format on */

typedef struct {
    TPCD_NODE_KEYS(TPCD_CONFIG_FIELD)
} tpcd_node_settings;

#endif
