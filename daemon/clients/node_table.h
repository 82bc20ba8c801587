/* The stats of several nodes side by side, as text for `tpcd top`. */
#ifndef TPCD_DAEMON_CLIENTS_NODE_TABLE_H
#define TPCD_DAEMON_CLIENTS_NODE_TABLE_H

#include <stdio.h>

#include "proto/wire/message.h"

/* A reply may hold any bytes, and is NULL for a node that did not answer. */
void tpcd_print_node_table(FILE *file, const char *const *urls, tpcd_bytes *const *replies,
                           size_t count);

#endif
