/* What a frame measures of its own conditions, as the pipeline calls it. Nothing here outlasts the
 * frame. */
#ifndef TPCD_CORE_STAGES_CONDITIONS_CONDITIONS_H
#define TPCD_CORE_STAGES_CONDITIONS_CONDITIONS_H

#include "core/stages/collisions/collisions.h"
#include "core/stages/fit/fit.h"

/* The pointers are NULL where a frame has no need of them. */
typedef struct {
    tpcd_frame_conditions given;     /* by the configuration and the frame's messages */
    int intervals;                   /* between the knots of its scale */
    tpcd_detector *detector;         /* device: the frame's own copy */
    tpcd_frame_conditions *followed; /* device */
    uint32_t *changed;               /* device: TPCD_RENEW flags, for what following has changed */

    /* Fetched, and so to be read once the frame is done. */
    const tpcd_frame_conditions *fetched;
    const tpcd_calibration_check *check;
} tpcd_conditions_state;

/* Before tracking. A frame whose conditions may differ from the configured ones gets its own
 * `device_detector`, which shares the tables. Its clusters lie between the two times. */
tpcd_conditions_state tpcd_open_conditions(tpcd_work *work, float first_time, float last_time);

/* Before tracking, which would lose hits at a wrong scale: measures that and the gain from
 * *pilots*, a small sample of tracks that is found for this alone, or else the `given` lists. */
void tpcd_follow_pilots(tpcd_work *work, const tpcd_conditions_state *state, const tpcd_hits *hits,
                        const tpcd_hit_lists *given);

/* Measures a first drift velocity. If that differs, fits the tracks near the beam line with it. */
void tpcd_follow_tracks(tpcd_work *work, const tpcd_conditions_state *state,
                        const tpcd_tracking *tracking);

/* Refines the scale and the drift velocity, and measures the gain if the pilots could not.
 * `changed` then says which tracks need a new fit. */
void tpcd_follow_collisions(tpcd_work *work, const tpcd_conditions_state *state,
                            const tpcd_tracking *tracking, const tpcd_found_collisions *collisions);

/* Judges the calibration by the tracks as they stand. */
void tpcd_watch_conditions(tpcd_work *work, tpcd_conditions_state *state,
                           const tpcd_tracking *tracking, const tpcd_found_collisions *collisions);

/* Once the result has its tracks and collisions: adds the conditions and the verdict, and widens
 * the errors of the collisions by what those leave in doubt. */
void tpcd_finish_conditions(const tpcd_work *work, const tpcd_conditions_state *state,
                            tpcd_result *result);

#endif
