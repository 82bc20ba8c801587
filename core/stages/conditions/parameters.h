/* The numbers by which a frame judges and follows its conditions. docs/calibration.md explains
 * them. Each is empirical unless a word in brackets names another origin; see docs/method.md. */
#ifndef TPCD_CORE_STAGES_CONDITIONS_PARAMETERS_H
#define TPCD_CORE_STAGES_CONDITIONS_PARAMETERS_H

#include "core/base/portable.h"

/* These set the sizes of arrays (bound). */
enum {
    TPCD_HISTOGRAM_CELLS = 256,
    TPCD_PROBE_HITS = 8,    /* at which a track samples the distortion map */
    TPCD_SCALE_SLICES = 16, /* that share the sums over one interval between the scale's knots */
};

TPCD_PARAMETERS struct {
    float min_row_fraction, max_curvature_radii, near_beam_radii;
    uint32_t max_sampled_tracks, min_tracks;
    int min_quadrants;

    float pull_range, max_pull_width, pull_allowance;
    float min_offset_weight_per_bins2, max_offset_fraction, max_offset_bins, offset_sigmas;
    float side_range_drifts, side_range_z_sigmas, side_min_peak_fraction, trigger_peak_bins;
    float exit_peak_z_sigmas, exit_floor_z_sigmas;
    int peak_iterations;

    uint32_t pilot_seeds, scale_min_tracks, scale_max_tracks_per_slice;
    int scale_passes, scale_iterations;
    float scale_start_width, scale_narrowing, scale_outlier_chi2, scale_step_sigma;
    float scale_prior_sigma, scale_max_sigma, scale_sigma_floor, scale_small_change;

    float drift_floor_bins, drift_min_sigmas, drift_min_sigmas_if_coarse;

    float gain_min_gev, gain_max_gev, gain_log_range, gain_peak_log, gain_sigma_floor;
    uint32_t gain_min_tracks;
} tpcd_conditions_parameters = {
    /* The tracks that are asked (probes.h) */
    .min_row_fraction = 0.6F,    /* of the detector's rows, fitted */
    .max_curvature_radii = 1.2F, /* times the last row's x: pT over 0.31 GeV/c in ALICE's TPC */
    .near_beam_radii = 0.25F,    /* limits the DCA, in units of the first row's x */
    .max_sampled_tracks = 32768, /* of a frame's tracks, for the histograms (bound) */
    .min_tracks = 20,
    .min_quadrants = 3, /* that they point into; a test beam fills one or two */

    /* The verdict (watch.h) */
    .pull_range = 32,       /* of the histogram (bound) */
    .max_pull_width = 1.8F, /* times 1 + pull_allowance / √tracks */
    .pull_allowance = 5,
    .min_offset_weight_per_bins2 = 10, /* about 20 tracks through the end plates */
    .max_offset_fraction = 0.002F,     /* of a full drift, */
    .max_offset_bins = 1,              /* but at least this, */
    .offset_sigmas = 4,                /* plus so many of its errors */
    .side_range_drifts = 0.08F,        /* each way, in which a side's peak is sought, */
    .side_range_z_sigmas = 3.5F,       /* plus so many collisions.sigma_z */
    .side_min_peak_fraction = 0.6F,    /* of that side's tracks */
    .trigger_peak_bins = 3,            /* the half width of a triggered collision's peak */
    .exit_peak_z_sigmas = 2.5F,        /* that of the exit times' peak, in collisions.sigma_z */
    .exit_floor_z_sigmas = 0.13F,      /* by which tracks that end early shift it */
    .peak_iterations = 4,

    /* The map's scale (scale.h) */
    .pilot_seeds = 800, /* hits that are tried, for each interval between knots */
    .scale_min_tracks = 50,
    .scale_max_tracks_per_slice = 256, /* (bound) */
    .scale_passes = 2,                 /* on the pilots; one on all probes follows */
    .scale_iterations = 5,             /* in a pass */
    .scale_start_width = 0.5F,         /* by which the scale may be off in the first */
    .scale_narrowing = 0.3F,           /* multiplies that in each */
    .scale_outlier_chi2 = 9,           /* at which a track's weight is a quarter */
    .scale_step_sigma = 0.03F,         /* between knots that are a full drift apart */
    .scale_prior_sigma = 10,           /* about the configured scale (guard) */
    .scale_max_sigma = 0.05F,          /* a vaguer measurement is not used */
    .scale_sigma_floor = 0.002F,
    .scale_small_change = 0.03F, /* matters less to a track than the error of an assumed time */

    /* The drift velocity (follow.h) */
    .drift_floor_bins = 0.15F, /* the systematic error of a full drift's time */
    .drift_min_sigmas = 2,     /* by which it must differ to replace the configured one */
    .drift_min_sigmas_if_coarse = 4,

    /* The gain (follow.h) */
    .gain_min_gev = 0.35F, /* the momenta at which pions ionise least */
    .gain_max_gev = 0.6F,
    .gain_log_range = 1.28F, /* each way: a factor of 3.6 (bound) */
    .gain_peak_log = 0.15F,  /* the half width of the pions' peak */
    .gain_sigma_floor = 0.02F,
    .gain_min_tracks = 20,
};

#endif
