/* The collision finder, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_COLLISIONS_H
#define TPCD_CORE_STAGES_COLLISIONS_COLLISIONS_H

#include "core/runtime/work.h"
#include "core/track/lists.h"

/* Fills the result's collisions, and the device columns `collision` and `sigma_time0`. The first
 * legs' lists of a collision's tracks get its time. */
void tpcd_find_collisions(tpcd_work *work, const tpcd_legs *legs, const tpcd_chains *chains,
                          const tpcd_tracks *tracks);

/* False if the configuration or a trigger leaves nothing to look for. */
bool tpcd_seeks_collisions(const tpcd_work *work);

/* Once the frame is done: the stage's counts in the result. */
void tpcd_finish_collisions(tpcd_work *work);

#endif
