/* The numbers of the drift's measurement. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_DRIFT_PARAMETERS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_DRIFT_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    double least_exits, primary_max_sine, search_range, window_sigmas, lost_tracks_bias,
        rough_error, rough_least_change;
    double wanted_error, least_significance, settled_change;
    double exit_bias_rows, onset_least_bins, onset_pad_lengths, onset_charge_cap, onset_floor_bins;
    double offset_floor_bins;
    int max_passes;
    size_t enough_exits, most_triggers, enough_collisions;
} tpcd_drift_parameters = {
    /* The rough velocity. Errors and changes are relative, here and below. */
    .least_exits = 15,       /* tracks through each end plate (empirical) */
    .enough_exits = 20000,   /* (bound) */
    .primary_max_sine = 0.1, /* of a track's angle to a primary's direction (empirical) */
    .search_range = 0.25,    /* each way around the given drift time (bound) */
    .window_sigmas = 2.5,    /* of collisions.sigma_z, each way around the peak (empirical) */
    .lost_tracks_bias =
        0.004, /* by which tracks that end early lower the peak (derived from exit_late_tail) */
    .rough_error = 0.01,         /* (measured on simulated Pb–Pb) */
    .rough_least_change = 0.015, /* below this the pipeline finds its collisions (empirical) */

    /* The fine velocity, and the offset. */
    .wanted_error = 2e-4,  /* 0.5 mm over ALICE's drift */
    .exit_bias_rows = 0.1, /* in the distance from tracks' last hits to the end plate (empirical) */
    .onset_least_bins = 4, /* the width of onset.c's windows: more than a pulse, */
    .onset_pad_lengths = 1.3,  /* and than half of a steep track's cluster (empirical) */
    .onset_charge_cap = 20,    /* times the clusters' mean charge (guard) */
    .onset_floor_bins = 0.06,  /* from the electrode time and the threshold (empirical) */
    .least_significance = 3,   /* of a change to a value that was given */
    .settled_change = 1e-3,    /* after a larger one the input is tracked anew (empirical) */
    .offset_floor_bins = 0.03, /* a pulse's centre depends a little on its size (empirical) */
    .max_passes = 4,
    .enough_collisions = 1000, /* more do not improve on that floor (empirical) */
    .most_triggers = 4096,     /* (bound) */
};

#endif
