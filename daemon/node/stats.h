/* What the node says about itself. docs/messages.md defines the keys. For the loop only. */
#ifndef TPCD_DAEMON_NODE_STATS_H
#define TPCD_DAEMON_NODE_STATS_H

#include "daemon/node/figures.h"
#include "daemon/node/snapshot.h"
#include "daemon/tools/live/watcher.h"

enum { TPCD_RATE_COUNT = 5, TPCD_RATE_SAMPLES = 10 }; /* a sample a second */

typedef struct {
    double time;
    uint64_t count[TPCD_RATE_COUNT];
} tpcd_rate_sample;

typedef struct {
    const tpcd_inlet *inlet; /* these four are borrowed */
    const tpcd_peers *senders, *askers;
    tpcd_watcher *watcher;
    double start;
    tpcd_rate_sample sample[TPCD_RATE_SAMPLES]; /* a ring */
    size_t sample_count;
    uint64_t statuses;
} tpcd_stats;

void tpcd_stats_init(tpcd_stats *stats, const tpcd_inlet *inlet, const tpcd_peers *senders,
                     const tpcd_peers *askers, tpcd_watcher *watcher);
/* Call it at least once a second. */
void tpcd_stats_sample(tpcd_stats *stats, const tpcd_snapshot *now);

void tpcd_stats_write(const tpcd_stats *stats, tpcd_figures out);
void tpcd_stats_send_status(tpcd_stats *stats, const tpcd_snapshot *now, tpcd_sink sink);

#endif
