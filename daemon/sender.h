/* The readout's end of the input of one node or of several, for `sim` and `replay`. Whole frames
 * are dealt by their numbers; docs/cluster.md has the rule. */
#ifndef TPCD_DAEMON_SENDER_H
#define TPCD_DAEMON_SENDER_H

#include "daemon/client_keys.h"
#include "daemon/interrupt.h"
#include "daemon/options.h"
#include "daemon/sockets.h"

/* Zeros are the defaults, but for the timeout. */
typedef struct {
    tpcd_text_list urls;
    const char *url; /* the last of them */
    double timeout_seconds, patience_seconds;
    uint64_t deal;
    tpcd_pace pace;
} tpcd_sender_flags;

enum { TPCD_CONNECT_TIMEOUT_SECONDS = 10 };

/* clang-format off */
#define TPCD_SENDER_OPTIONS(flags) \
    {"to", "URL", "a node's input (default " TPCD_DEFAULT_INPUT "); repeat it for several", .list = &(flags).urls, .text = &(flags).url}, \
    {"deal", "N", "give each node N successive frames in its turn (default 1)", .count = &(flags).deal, .least = 1, .greatest = 1e9}, \
    {"patience", "SECONDS", "pass over a node that takes nothing for this long (default 5)", .number = &(flags).patience_seconds, .least = 0.1, .greatest = 1e9}, \
    {"timeout", "SECONDS", "how long to wait for a node at the start (default 10)", .number = &(flags).timeout_seconds, .least = 0, .greatest = 1e9}, \
    {"fps", "N", "frames a second (default 0: as fast as they are taken)", .number = &(flags).pace.frames_per_second, .least = 0, .greatest = 1e6}, \
    TPCD_KEY_OPTIONS
/* clang-format on */

enum { TPCD_DEALT_FRAMES = 64 }; /* whose messages may be interleaved */

typedef struct {
    const char *url;
    void *socket;
    /* One of several nodes has a second connection, for pings alone: on the first, they would wait
     * behind the data of a node that is merely holding its senders back. */
    void *probe;
    bool stalled, was_down;
} tpcd_sender_node;

typedef struct {
    void *context;
    uint64_t deal;
    double patience_seconds;
    size_t node_count;
    tpcd_sender_node node[TPCD_MAX_REPEATS];
    struct {
        uint64_t frame;
        size_t node;
    } dealt[TPCD_DEALT_FRAMES]; /* a ring */
    uint64_t dealt_count;
    /* With several nodes: the latest messages, all of one frame, in case its node fails. */
    zmq_msg_t *kept;
    size_t kept_count, kept_capacity;
    uint64_t kept_frame;
} tpcd_sender;

/* Waits until a node is there. Close the sender even if this fails. */
bool tpcd_sender_open(tpcd_sender *sender, const tpcd_sender_flags *flags, tpcd_error *error);
/* Blocks while the nodes hold senders back, and then fails on an interrupt. */
tpcd_sink tpcd_sender_sink(tpcd_sender *sender);
/* Waits until all messages have left for the nodes that are up; after an interrupt, only briefly.
 */
void tpcd_sender_close(tpcd_sender *sender);

#endif
