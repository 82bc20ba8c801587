/* Fits the map to a sample of tracks, in Gauss-Newton steps with robust weights. The two sides have
 * equations of their own, and meet only in the collisions' times. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_FIT_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_FIT_H

#include "daemon/tools/calibrate/map_equations.h"

typedef struct {
    tpcd_map_sample sample;
    tpcd_map_model model;
    tpcd_map_equations equations[2];
    bool uses_collisions; /* else each track is taken to come from z = 0, at a time of its own */
    float *scratch;       /* for as many tracks as a sample may have */
} tpcd_map_fit;

/* Brings the tracks and their collisions in line with the map so far. */
void tpcd_map_fit_tracks(tpcd_map_fit *fit);

/* After that, with the first `unknowns`. After a small step with the same tracks, the last normal
 * matrix can be kept. False if the equations have no solution. */
bool tpcd_map_fit_step(tpcd_map_fit *fit, int unknowns, bool keeps_normal);

#endif
