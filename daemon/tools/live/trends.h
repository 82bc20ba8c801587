/* The last half hour of a node, as means over a few seconds. One thread at a time. */
#ifndef TPCD_DAEMON_TOOLS_LIVE_TRENDS_H
#define TPCD_DAEMON_TOOLS_LIVE_TRENDS_H

#include "daemon/tools/maps/summary.h"

enum { TPCD_TREND_POINTS = 360, TPCD_TREND_STEP_SECONDS = 5 };

typedef struct tpcd_trends tpcd_trends;

/* NULL if memory is short. End it with free. Times are those of tpcd_seconds, and never fall. */
tpcd_trends *tpcd_trends_create(int sectors);
void tpcd_trends_add_frame(tpcd_trends *trends, double time, const tpcd_result *result);
void tpcd_trends_add_maps(tpcd_trends *trends, double time, const tpcd_map_summary *summary);
/* For trends.js. */
tpcd_json *tpcd_trends_json(const tpcd_trends *trends, double now);

#endif
