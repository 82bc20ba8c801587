/* The readout's end of a node's input, for `sim` and `replay`. */
#ifndef TPCD_DAEMON_SENDER_H
#define TPCD_DAEMON_SENDER_H

#include "daemon/interrupt.h"
#include "daemon/sockets.h"

typedef struct {
    const char *url; /* NULL: TPCD_DEFAULT_INPUT */
    double timeout_seconds;
    tpcd_pace pace;
} tpcd_sender_flags;

enum { TPCD_CONNECT_TIMEOUT_SECONDS = 10 };

/* clang-format off */
#define TPCD_SENDER_OPTIONS(flags) \
    {"to", "URL", "the node's input (default " TPCD_DEFAULT_INPUT ")", .text = &(flags).url}, \
    {"timeout", "SECONDS", "how long to wait for the node at the start (default 10)", .number = &(flags).timeout_seconds, .least = 0, .greatest = 1e9}, \
    {"fps", "N", "frames a second (default 0: as fast as they are taken)", .number = &(flags).pace.frames_per_second, .least = 0, .greatest = 1e6}
/* clang-format on */

typedef struct {
    void *context, *socket;
} tpcd_sender;

/* Waits until the node is there. Close the sender even if this fails. */
bool tpcd_sender_open(tpcd_sender *sender, const tpcd_sender_flags *flags, tpcd_error *error);
/* Blocks while the node holds senders back, and then fails on an interrupt. */
tpcd_sink tpcd_sender_sink(tpcd_sender *sender);
/* Waits until all messages have left; after an interrupt, only briefly. */
void tpcd_sender_close(tpcd_sender *sender);

#endif
