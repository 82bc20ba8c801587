/* The distortion map's part of the report. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_REPORT_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_REPORT_H

#include "daemon/tools/calibrate/map_fit.h"

enum { TPCD_RESIDUAL_BINS = 20 };

/* Each has two, across the track and along z, in mm. */
typedef struct {
    float miss[2];                               /* the median distance from the vertex */
    float miss_by_tgl[2][TPCD_RESIDUAL_BINS];    /* the same with its sign */
    float mean_by_radius[2][TPCD_RESIDUAL_BINS]; /* of the points from their helix */
} tpcd_map_residuals;

/* Of tracks that are in line with the map so far. */
tpcd_map_residuals tpcd_map_residuals_of(tpcd_map_fit *fit);

void tpcd_map_report_residuals(tpcd_json *section, const tpcd_map_fit *fit,
                               const tpcd_map_residuals *before, const tpcd_map_residuals *after);
/* The map so far, and the errors of the last solution. */
void tpcd_map_report_maps(tpcd_json *section, const tpcd_map_fit *fit);

#endif
