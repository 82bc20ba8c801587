/* The readout's end of the input of one node or of several, for `sim` and `replay`. */
#ifndef TPCD_DAEMON_CLIENTS_SENDER_H
#define TPCD_DAEMON_CLIENTS_SENDER_H

#include "daemon/base/interrupt.h"
#include "daemon/clients/keeper.h"
#include "daemon/clients/plain.h"
#include "daemon/net/client_keys.h"

/* Zeros are the defaults, but for the timeout. */
typedef struct {
    tpcd_text_list urls;
    const char *url; /* the last of them */
    const char *archiver_url;
    double timeout_seconds, patience_seconds;
    uint64_t deal, keep_mib, frames_in_flight;
    tpcd_pace pace;
} tpcd_sender_flags;

enum { TPCD_CONNECT_TIMEOUT_SECONDS = 10 };

/* clang-format off */
#define TPCD_SENDER_OPTIONS(flags) \
    {"to", "URL", "a node's input (default " TPCD_DEFAULT_INPUT "); repeat it for several", .list = &(flags).urls, .text = &(flags).url}, \
    {"deal", "N", "give each node N successive frames in its turn (default 1)", .count = &(flags).deal, .least = 1, .greatest = 1e9}, \
    {"archiver", "URL", "keep each frame until `tail --receipts URL` has its result", .text = &(flags).archiver_url}, \
    {"keep", "MIB", "with --archiver: the memory for kept frames (default 2048)", .count = &(flags).keep_mib, .least = 1, .greatest = 1e9}, \
    {"in-flight", "N", "with --archiver: frames that a node has at a time (default 4)", .count = &(flags).frames_in_flight, .least = 1, .greatest = 256}, \
    {"patience", "SECONDS", "pass over a node that takes nothing for this long (default never); with --archiver, send a frame again after it (default 30)", .number = &(flags).patience_seconds, .least = 0.1, .greatest = 1e9}, \
    {"timeout", "SECONDS", "how long to wait for a node at the start (default 10)", .number = &(flags).timeout_seconds, .least = 0, .greatest = 1e9}, \
    {"fps", "N", "frames a second (default 0: as fast as they are taken)", .number = &(flags).pace.frames_per_second, .least = 0, .greatest = 1e6}, \
    TPCD_KEY_OPTIONS
/* clang-format on */

typedef struct {
    void *context;
    tpcd_dealer dealer;
    tpcd_plain_sender plain;
    tpcd_keeper *keeper; /* with an archiver, in place of `plain` */
} tpcd_sender;

/* Waits until a node is there. Close the sender even if this fails. It must not be moved. */
bool tpcd_sender_open(tpcd_sender *sender, const tpcd_sender_flags *flags, tpcd_error *error);
/* Blocks while the nodes hold senders back, and then fails on an interrupt. */
tpcd_sink tpcd_sender_sink(tpcd_sender *sender);
/* Waits until the nodes have read everything, or the archiver has every result. `sent` says whether
 * all went well so far; if not, `error` keeps its cause. True if everything is delivered. */
bool tpcd_sender_close(tpcd_sender *sender, bool sent, tpcd_error *error);

#endif
