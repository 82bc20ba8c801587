/* A node's stats as text, for `tpcd stats`. */
#ifndef TPCD_DAEMON_CLIENTS_STATS_TEXT_H
#define TPCD_DAEMON_CLIENTS_STATS_TEXT_H

#include <stdio.h>

#include "proto/wire/message.h"

/* As a table, or as one line of JSON. False, with nothing printed, unless the reply is a map. */
bool tpcd_print_stats(FILE *file, const tpcd_bytes *reply, bool json);

#endif
