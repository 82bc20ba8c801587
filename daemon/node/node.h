/* A live node: three sockets on a libuv loop, with reconstruction on threads beside it. */
#ifndef TPCD_DAEMON_NODE_NODE_H
#define TPCD_DAEMON_NODE_NODE_H

#include "core/backend.h"
#include "proto/settings.h"

typedef struct {
    const char *input, *output, *stats;
} tpcd_node_urls;

/* Returns after SIGINT or SIGTERM, once the frames in hand are published; false if it could not
 * start. */
bool tpcd_node_run(const tpcd_node_urls *urls, const tpcd_settings *settings, tpcd_backend *backend,
                   tpcd_error *error);

#endif
