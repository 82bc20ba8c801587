/* The archiver's side of receipts: judges each frame's result, has it stored, and tells the
 * senders. A result that is not whole waits for a better one first. docs/delivery.md has the rules.
 */
#ifndef TPCD_DAEMON_CLIENTS_ARCHIVER_H
#define TPCD_DAEMON_CLIENTS_ARCHIVER_H

#include "daemon/base/files.h"
#include "proto/wire/message.h"

typedef struct {
    void *context; /* ZeroMQ's */
    const char *url;
    tpcd_writer *file;   /* is synced before each receipt */
    double wait_seconds; /* for a better result */
    /* Writes a message to that file. */
    bool (*store)(void *store_context, size_t node, const tpcd_bytes *bytes, tpcd_error *error);
    void *store_context;
} tpcd_archiver_options;

typedef struct tpcd_archiver tpcd_archiver;

/* With a client's key it is a CURVE server under that key. */
tpcd_archiver *tpcd_archiver_open(const tpcd_archiver_options *options, tpcd_error *error);
/* For polling: it is readable when a sender has come. */
void *tpcd_archiver_socket(const tpcd_archiver *archiver);

/* Takes over the bytes of a result's message. These fail if storing does. */
bool tpcd_archiver_add(tpcd_archiver *archiver, size_t node, const tpcd_message *message,
                       tpcd_bytes *bytes, tpcd_error *error);
/* Call it often. */
bool tpcd_archiver_serve(tpcd_archiver *archiver, tpcd_error *error);
/* What is waiting is stored as it is. Takes NULL. */
bool tpcd_archiver_close(tpcd_archiver *archiver, tpcd_error *error);

#endif
