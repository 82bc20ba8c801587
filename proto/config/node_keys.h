#ifndef TPCD_PROTO_CONFIG_NODE_KEYS_H
#define TPCD_PROTO_CONFIG_NODE_KEYS_H

#include "proto/config/key_types.h"
#include "proto/wire/results.h"

/* Keys of how a node runs, which the pipeline never sees. Laid out as TPCD_CONFIG_KEYS.
 * A change needs a restart, unless tpcd_settings_need_restart lists the key as reloadable. */
/* clang-format off */
#define TPCD_NODE_KEYS(X) \
    X(tpcd_key_text, sectors_off, "readout.sectors_off", TPCD_NO_TEXT, 0, 0, "", "sectors that frames do without, such as 3 7-9") \
    X(float, omega_tau, "gas.omega_tau", -0.32F, -20, 20, "", "for tpcd calibrate: an electron's shift toward larger phi, over its shift outward; by default it follows field.bz") \
    X(bool, stitch, "frames.stitch", false, 0, 1, "", "reconstruct successive frames as one stream, so that no track is cut at a border") \
    X(int, queue_frames, "node.queue_frames", 2, 1, 1024, "frames", "closed frames that may wait for the back end before senders are held back") \
    X(int, open_frames, "node.open_frames", 16, 1, 65536, "frames", "frames being assembled from a socket or a pipe; one more closes the oldest") \
    X(float, frame_timeout, "node.frame_timeout", 5, 0.01F, 86400, "s", "a frame that gets no message for this long closes with what it has") \
    X(int, io_threads, "node.io_threads", 0, 0, 64, "", "ZeroMQ's threads, which share the connections; 0 is one for every four busy threads") \
    X(int, input_messages, "node.input_messages", 16, 1, 1000000, "messages", "input that ZeroMQ buffers for each sender") \
    X(int, output_messages, "node.output_messages", 256, 1, 1000000, "messages", "results that ZeroMQ buffers for each subscriber; a slower one loses some") \
    X(int, part_bytes, "node.part_bytes", TPCD_GREATEST_PART_BYTES, TPCD_LEAST_PART_BYTES, TPCD_GREATEST_PART_BYTES, "bytes", "a larger result is sent in parts") \
    X(int, message_bytes, "node.message_bytes", TPCD_GREATEST_PART_BYTES, TPCD_LEAST_PART_BYTES, TPCD_GREATEST_PART_BYTES, "bytes", "a node refuses a larger message; at twice this, ZeroMQ cuts the connection") \
    X(int, memory_mib, "node.memory", 0, 0, 100000000, "MiB", "the budget for queued input, open frames, work and output; 0 is half of the host's memory") \
    X(int, senders, "node.senders", 1, 1, 65536, "", "senders whose buffers the budget allows for") \
    X(bool, shed, "node.shed", false, 0, 1, "", "drop whole frames instead of holding senders back") \
    X(bool, lossless, "node.lossless", false, 0, 1, "", "hold senders back while the one subscriber is slow or away") \
    X(float, status_interval, "node.status_interval", 1, 0, 3600, "s", "between two status messages; 0 sends none") \
    X(float, stall_timeout, "node.stall_timeout", 120, 0.01F, 86400, "s", "reconstruction counts as stalled if no frame in hand ends for this long") \
    X(float, input_timeout, "node.input_timeout", 30, 0, 86400, "s", "a node that has had input raises an alarm after this long without any; 0 never does") \
    X(float, gpu_timeout, "node.gpu_timeout", 30, 0.01F, 86400, "s", "a GPU that takes longer for a frame counts as stuck") \
    X(tpcd_key_path, record_folder, "record.folder", TPCD_NO_TEXT, 0, 0, "", "where a node records; empty for no recording") \
    X(bool, record_input, "record.input", true, 0, 1, "", "record the messages of each frame") \
    X(bool, record_results, "record.results", true, 0, 1, "", "record each frame's results") \
    X(float, record_file_mib, "record.file_size", 1024, 0.001F, 1e9F, "MiB", "a frame that would take a file past this begins a new one") \
    X(float, record_total_mib, "record.total_size", 0, 0, 1e9F, "MiB", "the oldest files are deleted to stay under this; 0 deletes none") \
    X(tpcd_key_text, reload_from, "reload.from", TPCD_NO_TEXT, 0, 0, "", "RUN:FRAME from which a reload holds; empty for the next frame") \
    X(tpcd_key_path, secret_key, "security.key", TPCD_NO_TEXT, 0, 0, "", "the node's key file, which switches CURVE on") \
    X(tpcd_key_path, allowed_keys, "security.allowed", TPCD_NO_TEXT, 0, 0, "", "a file of the public keys of the clients that may connect")
/* clang-format on */

typedef struct {
    TPCD_NODE_KEYS(TPCD_CONFIG_FIELD)
} tpcd_node_settings;

#endif
