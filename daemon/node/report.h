/* The stats socket. For the loop only. */
#ifndef TPCD_DAEMON_NODE_REPORT_H
#define TPCD_DAEMON_NODE_REPORT_H

#include "daemon/node/stats.h"

/* Answers a batch of requests on a ROUTER socket. True if more are waiting. */
bool tpcd_report_serve(void *socket, const tpcd_stats *stats);

#endif
