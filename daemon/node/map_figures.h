/* The maps' part of the stats. */
#ifndef TPCD_DAEMON_NODE_MAP_FIGURES_H
#define TPCD_DAEMON_NODE_MAP_FIGURES_H

#include "daemon/node/figures.h"
#include "daemon/tools/maps/summary.h"

/* With NULL maps, as before the first frame, the same keys have nothing to go by. */
void tpcd_write_map_figures(tpcd_figures out, const tpcd_map_summary *maps,
                            const tpcd_config *config);

#endif
