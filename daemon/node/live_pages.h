/* The live page and what it loads. However many watch, the loop builds the data at most once a
 * second, and holds two events. For the loop only. */
#ifndef TPCD_DAEMON_NODE_LIVE_PAGES_H
#define TPCD_DAEMON_NODE_LIVE_PAGES_H

#include <microhttpd.h>

#include "daemon/node/stats.h"

enum { TPCD_HELD_EVENTS = 2 }; /* the latest, and one that may still be on its way to a client */

/* Set `stats`, and zero the rest. It must outlive the server's connections. */
typedef struct {
    const tpcd_stats *stats;
    struct MHD_Response *page, *data;
    double data_time;
    struct {
        char *text;
        size_t size;
    } event[TPCD_HELD_EVENTS]; /* a ring */
    uint64_t events;
} tpcd_live_pages;

/* False if there is no such page. */
bool tpcd_live_pages_answer(tpcd_live_pages *pages, struct MHD_Connection *connection,
                            const char *url, enum MHD_Result *result);
void tpcd_live_pages_free(tpcd_live_pages *pages);

#endif
