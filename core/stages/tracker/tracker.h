/* Stages 2 and 3: from clusters to segments, in rounds of seeding, following, extrapolation and
 * selection. Each round seeds only on hits that the rounds before it left free. */
#ifndef TPCD_CORE_STAGES_TRACKER_TRACKER_H
#define TPCD_CORE_STAGES_TRACKER_TRACKER_H

#include "core/stages/clusters/clusters.h"
#include "core/track/hits.h"
#include "core/track/lists.h"

/* Both results lie in the stage arena. */
tpcd_hits tpcd_make_hits(tpcd_work *work, const tpcd_device_clusters *clusters);
tpcd_hit_lists tpcd_find_segments(tpcd_work *work, const tpcd_hits *hits);

/* A sample of the long segments, from about so many hits on one outer row, or all that it has. */
tpcd_hit_lists tpcd_sample_segments(tpcd_work *work, const tpcd_hits *hits, uint32_t seeds);

#endif
