/* Finds the messages that another node has published already, as happens when a frame is sent again
 * because its node seemed dead. A message that one node publishes twice is no duplicate. */
#ifndef TPCD_DAEMON_CLIENTS_DUPLICATES_H
#define TPCD_DAEMON_CLIENTS_DUPLICATES_H

#include "daemon/base/options.h"
#include "proto/wire/message.h"

enum { TPCD_REMEMBERED_MESSAGES = 16384 };

/* Start with zeros. */
typedef struct {
    uint64_t digest[TPCD_REMEMBERED_MESSAGES][2]; /* a ring, of those that were passed on */
    uint64_t nodes[TPCD_REMEMBERED_MESSAGES]
                  [TPCD_MAX_REPEATS / 64]; /* a bit for each that had it */
    uint64_t passed, found;
} tpcd_duplicates;

bool tpcd_is_duplicate(tpcd_duplicates *duplicates, size_t node, const tpcd_bytes *message);

#endif
