/* Keeps a node's maps, trends and latest event. A worker copies a sample of a frame whenever the
 * watcher wants one. The watcher's own thread does the rest, and then rests for so long that it
 * takes a small share of one core. The loop only reads what that thread has finished. */
#ifndef TPCD_DAEMON_TOOLS_LIVE_WATCHER_H
#define TPCD_DAEMON_TOOLS_LIVE_WATCHER_H

#include "daemon/engine/workers.h"
#include "daemon/tools/maps/summary.h"

typedef struct tpcd_watcher tpcd_watcher;

/* `config` is borrowed, for the frames that have no version. Events are drawn only if asked for. */
tpcd_watcher *tpcd_watcher_create(const tpcd_config *config, bool draws_events, tpcd_error *error);
/* After the workers have ended. Accepts NULL. */
void tpcd_watcher_destroy(tpcd_watcher *watcher);

tpcd_observer tpcd_watcher_observer(tpcd_watcher *watcher);

/* The rest is for one thread, the loop. */

/* NULL before the first frame. It holds until the next call. */
const tpcd_map_summary *tpcd_watcher_maps(tpcd_watcher *watcher);
/* For live.js: the maps, the trends, and how many events have been drawn. */
tpcd_json *tpcd_watcher_json(tpcd_watcher *watcher);
/* The display's page, for the caller to free, or NULL if there is no newer one than the last. */
char *tpcd_watcher_take_event(tpcd_watcher *watcher, size_t *size);

#endif
