/* The HTTP port, with the live page, /metrics for Prometheus and /health. For the loop only. */
#ifndef TPCD_DAEMON_NODE_HTTP_H
#define TPCD_DAEMON_NODE_HTTP_H

#include "daemon/node/stats.h"

typedef struct tpcd_http tpcd_http;

/* `address` is PORT, on loopback, or HOST:PORT. The port 0 picks a free one, which is logged. */
tpcd_http *tpcd_http_open(const char *address, const tpcd_stats *stats, tpcd_error *error);
/* Accepts NULL. */
void tpcd_http_close(tpcd_http *http);

/* Serve whenever this is readable, and now and then besides. Serving accepts NULL. */
int tpcd_http_descriptor(tpcd_http *http);
/* True if there is more to do, which no event will announce. */
bool tpcd_http_serve(tpcd_http *http);

#endif
