/* The search for K0S, Lambdas and conversions, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_V0S_V0S_H
#define TPCD_CORE_STAGES_V0S_V0S_H

#include "core/stages/fit/fit.h"
#include "core/stages/v0s/pid.h"

typedef struct {
    tpcd_v0s columns; /* device */
    tpcd_count count;
    const tpcd_pid *pid; /* device, by track */
} tpcd_found_v0s;

/* Before the last fit: the daughters get their V0's collision and its time. */
tpcd_found_v0s tpcd_find_v0s(tpcd_work *work, const tpcd_tracking *tracking);

/* After it: fits the vertices again, and returns the columns, fetched. */
tpcd_v0s tpcd_finish_v0s(tpcd_work *work, const tpcd_tracking *tracking,
                         const tpcd_found_v0s *found);

#endif
