/* The collision finder, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_COLLISIONS_H
#define TPCD_CORE_STAGES_COLLISIONS_COLLISIONS_H

#include "core/runtime/work.h"
#include "core/track/origins.h"

typedef struct {
    tpcd_origins origins;
    struct tpcd_drift_offset *device_offset; /* or NULL */

    /* Fetched, and so to be read once the frame is done. */
    tpcd_collisions columns;
    const struct tpcd_drift_offset *offset; /* or NULL */
} tpcd_found_collisions;

/* The clear ones are those of the search's first round, and have most of the tracks. */
typedef enum { TPCD_CLEAR_COLLISIONS, TPCD_ALL_COLLISIONS } tpcd_collisions_sought;

/* Also fills the device columns `collision` and `sigma_time0`. The first
 * legs' lists of a collision's tracks get its time. */
tpcd_found_collisions tpcd_find_collisions(tpcd_work *work, const tpcd_legs *legs,
                                           const tpcd_chains *chains, const tpcd_tracks *tracks,
                                           tpcd_collisions_sought sought);

/* Once no more tracks join them. */
void tpcd_fetch_collisions(tpcd_work *work, tpcd_found_collisions *found);

/* Each track's t0 estimate and DCA, in scratch memory. */
const struct tpcd_t0_estimate *tpcd_estimate_tracks(tpcd_work *work, const tpcd_legs *legs,
                                                    const tpcd_chains *chains);

/* False if the configuration or a trigger leaves no collision's time to look for. */
bool tpcd_seeks_times(const tpcd_work *work);

/* Once the frame is done: the table with its count and the drift that it measures. */
tpcd_collisions tpcd_finish_collisions(const tpcd_work *work, const tpcd_found_collisions *found);

#endif
