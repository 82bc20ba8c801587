/* Stage 5 as the pipeline calls it. */
#ifndef TPCD_CORE_FIT_FIT_H
#define TPCD_CORE_FIT_FIT_H

#include "core/pipeline/work.h"
#include "core/track/hits.h"
#include "core/track/lists.h"

/* Fits every list. The result lies in the stage arena. */
tpcd_legs tpcd_fit_all(tpcd_work *work, const tpcd_hits *hits, const tpcd_hit_lists *lists);

/* Fits some lists anew. */
void tpcd_refit(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs, tpcd_list which);

/* Fills the result's tracks. */
void tpcd_publish(tpcd_work *work, const tpcd_legs *legs);

#endif
