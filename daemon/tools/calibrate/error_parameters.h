/* The numbers of the measurement of the clusters' errors. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ERROR_PARAMETERS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ERROR_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    double min_pt_gev, max_snp, unseen_factor;
    size_t least_waves, most_waves;
    double clip, clipped_mean, clipped_response, clipped_rms, angle_sigma_share;
    double significance, least_change, settled_change, goal;
    int steps, max_passes;
} tpcd_error_parameters = {
    .min_pt_gev = 0.2, /* scattering adds under 3% to such a track's waves (derived) */
    .max_snp = 0.8,    /* (empirical) */
    /* On the waves' variance, for what a track's clusters share over more than a stretch: the mean
     * that five simulated detectors need for the tracks' pulls (empirical). */
    .unseen_factor = 1.2,
    .least_waves = 200,  /* (guard) */
    .most_waves = 20000, /* on each axis, which give a variance to 1% (bound) */

    /* A squared pull counts up to `clip`. For a Gaussian that has this mean, this derivative by
     * the logarithm of its variance, and this RMS (derived). */
    .clip = 4,
    .clipped_mean = 0.9205,
    .clipped_response = 0.7385,
    .clipped_rms = 1.1127,
    .angle_sigma_share = 1, /* of the given errors.angle: holds it where no track is steep */

    /* Changes are those of the logarithm of a typical cluster's variance (empirical). */
    .significance = 3,
    .least_change = 0.25,   /* a smaller one is within what unseen_factor leaves open */
    .settled_change = 0.15, /* after a larger one the tracks take other clusters */
    .goal = 0.05,           /* the report says what data this error needs */
    .steps = 12,
    .max_passes = 4, /* (bound) */
};

#endif
