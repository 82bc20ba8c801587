/* Stage 5 as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_FIT_FIT_H
#define TPCD_CORE_STAGES_FIT_FIT_H

#include "core/runtime/work.h"
#include "core/track/hits.h"
#include "core/track/lists.h"
#include "core/track/origins.h"

/* All that the late stages work on, in device memory. */
typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_tracks columns;
    tpcd_origins origins;
} tpcd_tracking;

/* The frame's given tracks, in the stage arena. `fetched` are the hits' clusters. */
tpcd_hit_lists tpcd_adopt_lists(tpcd_work *work, const tpcd_hits *hits,
                                const tpcd_clusters *fetched);

/* Fits every list. The result lies in the stage arena. */
tpcd_legs tpcd_fit_all(tpcd_work *work, const tpcd_hits *hits, const tpcd_hit_lists *lists);

/* Fits lists whose hits have changed. */
void tpcd_refit(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs, tpcd_list which);

/* Allocates the columns that have a fixed size for each track. */
tpcd_tracks tpcd_take_tracks(tpcd_work *work, uint32_t count);

/* Fits finished tracks' lists again. They keep their dE/dx, and their old fit if the new one fails.
 */
void tpcd_refit_tracks(tpcd_work *work, const tpcd_tracking *tracking, tpcd_list which);

/* With trigger.pileup, gives the tracks that cannot be the trigger's a time of their own. */
void tpcd_time_pileup(tpcd_work *work, const tpcd_tracking *tracking);

/* Fits again the tracks whose species or new time makes a difference. `new_conditions` is NULL, or
 * TPCD_RENEW flags on the device, which name further tracks. */
void tpcd_update_fits(tpcd_work *work, const tpcd_tracking *tracking,
                      const uint32_t *new_conditions);

/* Fits tracks with their species and time, and fills the columns that come from the fit. Returns
 * those, fetched. */
tpcd_tracks tpcd_finish_fit(tpcd_work *work, tpcd_tracking *tracking);

#endif
