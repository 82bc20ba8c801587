/* Fits the map, the chambers' motions or both to a sample of tracks, in Gauss-Newton steps with
 * robust weights. The two sides have equations of their own. They meet in the collisions' times,
 * and once the chambers move, in the beam line and the detector's size. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_FIT_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_FIT_H

#include "daemon/tools/calibrate/map_equations.h"

typedef struct {
    tpcd_map_sample sample;
    tpcd_map_model model;
    tpcd_map_equations equations[2];
    /* The part of the fit that `model.given` has by now. What is expected of a map or a motion
     * holds for the sum of the two. */
    tpcd_map_model adopted;
    double chi2; /* the tracks' median over the ideal one, when the normal matrix was summed */
    bool uses_collisions; /* else each track is taken to come from z = 0, at a time of its own */
    float *scratch;       /* for each track of the sample */
} tpcd_map_fit;

/* It starts from no change to `given`, which must outlive it. NULL if memory is short. */
tpcd_map_fit *tpcd_map_fit_create(const tpcd_config *given, double omega_tau);
void tpcd_map_fit_destroy(tpcd_map_fit *fit);

/* Takes a new sample of up to `limit` tracks, with the calibrator's settings. */
bool tpcd_map_fit_collect(tpcd_map_fit *fit, tpcd_calibrator *calibrator, size_t limit,
                          tpcd_error *error);

/* Once the model so far is part of the given calibration: its unknowns start from 0 again. */
void tpcd_map_fit_rebase(tpcd_map_fit *fit);

/* The tracks' median χ² over the ideal one. */
double tpcd_map_fit_chi2(tpcd_map_fit *fit);

/* Brings the tracks and their collisions in line with the map so far. */
void tpcd_map_fit_tracks(tpcd_map_fit *fit);

/* After that, with the map's first `unknowns` and the model's motions. After a small step with the
 * same tracks, the last normal matrix can be kept. False if the equations have no solution. */
bool tpcd_map_fit_step(tpcd_map_fit *fit, int unknowns, bool keeps_normal);

#endif
