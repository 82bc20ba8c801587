/* The configuration: a preset, then an INI file, then KEY=VALUE overrides. */
#ifndef TPCD_PROTO_SETTINGS_H
#define TPCD_PROTO_SETTINGS_H

#include <stdio.h>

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
#define TPCD_NODE_FIELD(type, field, ...) type field;
    TPCD_NODE_KEYS(TPCD_NODE_FIELD)
#undef TPCD_NODE_FIELD
} tpcd_node_settings;

typedef struct {
    const char *preset; /* one of tpcd_preset_names */
    tpcd_config config;
    tpcd_node_settings node;
} tpcd_settings;

/* `path` may be NULL, or "-" for the standard input. An error names the file and line, or the
 * override. Not for several threads at once: inih's options are global. */
bool tpcd_settings_load(tpcd_settings *settings, const char *path, const char *const *overrides,
                        size_t override_count, tpcd_error *error);

/* As a commented INI file that loads to the same settings. */
void tpcd_settings_print(const tpcd_settings *settings, FILE *file);

#endif
