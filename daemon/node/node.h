/* A live node: three sockets on a libuv loop, with reconstruction on threads beside it. */
#ifndef TPCD_DAEMON_NODE_NODE_H
#define TPCD_DAEMON_NODE_NODE_H

#include "daemon/base/options.h"
#include "daemon/engine/backends.h"

typedef struct {
    const char *input, *output, *stats;
    const char *http; /* or NULL */
    tpcd_backend_flags backend;
    tpcd_settings_flags settings; /* read again on SIGHUP */
} tpcd_node_flags;

/* Returns after SIGINT or SIGTERM, once what was delivered is published. False if it could not
 * start, or if the stop lost anything. */
bool tpcd_node_run(const tpcd_node_flags *flags, const tpcd_settings *settings,
                   tpcd_backend *backend, tpcd_error *error);

/* Call before any thread starts. A SIGHUP then waits for the loop, and does not end the program. */
void tpcd_node_defer_reloads(void);

#endif
