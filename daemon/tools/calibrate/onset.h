/* The time at which a collision's charge begins to arrive: that from just before the pads.
 *
 * Collisions are stacked, and all clusters count by their charge, whether on a track or not. The
 * charge in each time bin then makes a step, whose middle depends on neither the rows' pitch nor
 * the tracks' angles, as the ends of tracks do. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ONSET_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ONSET_H

#include "core/model/detector.h"
#include "core/model/result.h"

enum { TPCD_ONSET_GROUPS = 16, TPCD_ONSET_CELLS = 208 };

typedef struct {
    size_t collisions;
    /* The same charge twice, for the error: in groups of sectors, and in groups of collisions. */
    double charge[2][TPCD_ONSET_GROUPS][TPCD_ONSET_CELLS];
} tpcd_onset;

void tpcd_onset_add(tpcd_onset *onset, const tpcd_detector *detector, uint32_t bins,
                    const tpcd_result *result);

/* By how many bins the step is later than a full drift before the collisions' electrode time, and
 * the statistical error of that. False if there is no step near. */
bool tpcd_onset_find(const tpcd_onset *onset, const tpcd_detector *detector, double *late_bins,
                     double *error_bins);

#endif
