/* From legs to tracks, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_LOOPERS_LOOPERS_H
#define TPCD_CORE_STAGES_LOOPERS_LOOPERS_H

#include "core/runtime/work.h"
#include "core/track/hits.h"
#include "core/track/lists.h"

/* Joins loopers' legs, and lists the tracks that are long enough, in the stage arena. Where hits
 * `may_be_borrowed` from other frames, it counts the tracks that are this frame's own. */
tpcd_chains tpcd_make_tracks(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs,
                             bool may_be_borrowed);

#endif
