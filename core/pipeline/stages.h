/* One frame's way through the stages. */
#ifndef TPCD_CORE_PIPELINE_STAGES_H
#define TPCD_CORE_PIPELINE_STAGES_H

#include "core/pipeline/pipeline.h"
#include "core/stages/clusters/clusters.h"
#include "core/stages/conditions/conditions.h"
#include "core/stages/packing/packing.h"

/* One frame of a batch, with what its stages have returned and only a wait completes. */
typedef struct {
    tpcd_work work;
    const tpcd_detector *configured; /* device; NULL if the last configuration failed */
    const tpcd_wiring *wiring;       /* device, or NULL */
    tpcd_frame_run *run;
    tpcd_clustering clustering; /* in the track phase alone, only its `clusters` */
    tpcd_found_collisions collisions;
    tpcd_conditions_state conditions;
    tpcd_packing packing;
    tpcd_count all_tracks, own_tracks;
    tpcd_count kinks, v0s;
} tpcd_batch_slot;

/* Makes all the calls for the slot's run, whose arenas must be empty. With no forecast it waits for
 * each count on the way. */
void tpcd_queue_frame(tpcd_batch_slot *slot, const tpcd_forecast *forecast);

/* After a wait: completes the run's result. */
void tpcd_finish_frame(tpcd_batch_slot *slot);

#endif
