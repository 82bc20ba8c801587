/* Kinks as the pipeline calls them: before the loopers, and for their table after the last fit. */
#ifndef TPCD_CORE_STAGES_KINKS_KINKS_H
#define TPCD_CORE_STAGES_KINKS_KINKS_H

#include "core/stages/fit/fit.h"

/* Parts the lists that have a break, so that their number grows. Then gives the legs their `kink`,
 * in the stage arena, and ends each at its vertex. What has changed is fitted again, and so
 * are the lists that `stale` flags, unless it is NULL. */
void tpcd_find_kinks(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs, uint32_t *stale);

/* The table, fetched, of the kinks whose tracks the frame publishes. Sets the number of rows. */
tpcd_kinks tpcd_publish_kinks(tpcd_work *work, const tpcd_tracking *tracking, tpcd_count *rows);

#endif
