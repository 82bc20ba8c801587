/* The numbers of the measurements of pedestals, bad pads and gains. Charges are in ADC counts.
 * docs/method.md explains the words in brackets, which say where each came from. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_PAD_PARAMETERS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_PAD_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    double unsuppressed_occupancy, window_sigmas, noisy_ratio, goal_error_adc;
    uint32_t min_frame_bins, min_samples;
} tpcd_pedestal_parameters = {
    .unsuppressed_occupancy = 0.75, /* of a sector's cells; collisions fill under 0.3 (guard) */
    .window_sigmas = 4,             /* samples further from the median are signals (empirical) */
    .noisy_ratio = 4,               /* of a noisy pad's noise to the median pad's (empirical) */
    .goal_error_adc = 0.1,          /* of a pedestal: the report says what data this needs */
    .min_frame_bins = 16,           /* for a median (guard) */
    .min_samples = 100,             /* these give the noise to 7% (derived) */
};

TPCD_PARAMETERS struct {
    double windows_per_drift, min_window_bins, hit_thresholds;
    double dead_fraction, least_live_fraction, false_pads, even_fraction;
    double noisy_occupancy, noisy_ratio, other_sectors_margin, noisy_sigmas, digits_per_pulse;
    uint32_t digits_per_cluster;
    int min_sectors, end_pads;
} tpcd_status_parameters = {
    /* A *hit* is a window of time in which a pad has a digit well above the noise. Windows are so
     * long that one looper cannot give the hits that a verdict needs (derived). */
    .windows_per_drift = 16,
    .min_window_bins = 8,
    .hit_thresholds = 2, /* times readout.threshold (empirical) */

    /* Dead pads, by their hits relative to their neighbours' (empirical). */
    .dead_fraction = 0.02,      /* at most this, */
    .least_live_fraction = 0.5, /* and too few for a live pad that has this */
    .end_pads = 2,              /* so many at the end of a row are judged from one side */
    .even_fraction = 0.7,       /* if the last live pad has this much of that side's hits */
    .false_pads = 0.01,         /* expected by chance in the whole detector */

    /* Noisy pads, by their digits beyond their neighbours' (empirical). */
    .noisy_occupancy = 0.05,     /* of all bins: what a noise of 0.6 thresholds gives */
    .noisy_ratio = 1.5,          /* a gain of 2 gives less */
    .other_sectors_margin = 1.3, /* on the digits that other sectors predict */
    .noisy_sigmas = 6,
    .digits_per_pulse = 10,  /* by which the variance of the digits exceeds Poisson's */
    .digits_per_cluster = 4, /* on the peak's pad, where the input is clusters */
    .min_sectors = 5,        /* for a median over sectors */
};

TPCD_PARAMETERS struct {
    float min_momentum_gev, mip_momentum_gev[2], pion_mass_gev, max_snp, sure_gas_cm,
        max_dip_variance;
    int min_segment_clusters, clear_pads;
    float half_window_bins, pulse_core, threshold_loss, wide_loss, max_variance,
        loss_per_dip_variance;
    float pile_up_cells, charge_cap, mip_charge_per_cm;
    float cluster_clip, segment_clip;
    size_t max_segments;
} tpcd_charge_parameters = {
    /* The tracks (empirical, unless marked). */
    .min_momentum_gev = 0.2F,
    .mip_momentum_gev = {0.3F, 0.62F}, /* pions ionise least, and other species 25% more */
    .pion_mass_gev = 0.13957F,
    .max_snp = 0.7F,
    .sure_gas_cm = 0.3F,       /* before the first row */
    .max_dip_variance = 1,     /* bins²: a steeper track's charge spills out of its cluster */
    .min_segment_clusters = 6, /* or most of the rows, in a chamber that has few */
    .clear_pads = 2,           /* a cluster's reach: no bad pad may lie within it (derived) */

    /* What a cluster's total charge lacks (empirical, from pads of 2 to 6 mm). */
    .half_window_bins = 2.5F, /* of a cluster (derived) */
    .pulse_core = 0.75F, /* the part of a pulse's variance that counts for what lies within that */
    .threshold_loss = 0.3F, /* times the threshold and the cluster's area, 2π σpad σtime */
    .wide_loss = 0.095F,    /* relative, times σpad⁴: wide clusters split, or exceed 5 pads */
    .max_variance = 2,      /* (guard) */
    .loss_per_dip_variance = 0.13F, /* relative, times the variance in time along a steep track */
    .pile_up_cells = 14,            /* a cluster gains the row's mean charge in so many cells */
    .charge_cap = 6.3F,             /* times its segment's geometric mean, against the long tail */
    .mip_charge_per_cm = 109, /* the mean with all this, at nominal gain, for a pulse of one bin */

    /* Limits to the tails of qmax (empirical). */
    .cluster_clip = 1.1F, /* of ln qmax about its segment's mean: twice the RMS */
    .segment_clip = 0.3F, /* of that mean about its chamber's, against other species */

    .max_segments = 1 << 22, /* 48 MB, which give ALICE's chambers to 0.2% (bound) */
};

TPCD_PARAMETERS struct {
    double cluster_sigma, species_sigma, track_sigmas, cut_response, offset_sigma,
        least_reference_share;
    int iterations, min_segments, edge_sectors;
    double pile_up_systematic, chamber_floor, kind_systematic, mean_systematic,
        drift_loss_systematic, significance, spread_significance;
    double pad_response, neighbours_error, pad_floor, least_pad_weight, band_width_ratio;
    double settled_change, chamber_goal, pad_goal;
    int max_passes;
} tpcd_gain_parameters = {
    /* The fit of the chambers (empirical). */
    .cluster_sigma = 0.74, /* relative, of one cluster's capped charge */
    .species_sigma = 0.04, /* of a pion's expected ionisation */
    .track_sigmas = 2.5,   /* a track that is further from a pion is left out */
    .cut_response = 0.9,   /* of the mean of what that cut keeps, to a shift (derived) */
    .offset_sigma = 0.02,  /* by which the other tracks' charge may differ from kind to kind */
    .least_reference_share = 0.1, /* of the tracks, for a class to give absolute values */
    .iterations = 12,
    .min_segments = 10, /* in a chamber */

    /* What more data does not improve: the scatter over detectors and gains (empirical). */
    .chamber_floor = 0.003,
    .kind_systematic = 0.006,   /* of all chambers at one radius, relative to the others */
    .pile_up_systematic = 0.15, /* of the correction for it */
    .mean_systematic = 0.015,
    .drift_loss_systematic = 0.025, /* of the loss over a full drift */
    .significance = 2.5,            /* errors by which a value must differ from the given one */
    .spread_significance = 4,       /* the same for a spread, whose χ² has a longer tail */

    /* Pads (empirical). */
    .pad_response = 0.7, /* d ln qmax / d ln gain: a high pad also wins its neighbours' peaks */
    .neighbours_error = 1.15, /* by so much their unknown gains raise a pad's error */
    .pad_floor = 0.02,        /* a smaller spread may be the model's own */
    .least_pad_weight = 0.1,  /* of a typical pad's measurement, for any pad to be changed */
    .edge_sectors = 8, /* with so many, a row's last pads are compared only among the sectors */
    .band_width_ratio = 1.1, /* qmax is compared among pads whose widths differ by less */

    .settled_change = 0.015, /* RMS of a pass's changes, under which it is the last */
    .chamber_goal = 0.01,    /* the report says what data these errors need */
    .pad_goal = 0.04,
    .max_passes = 4, /* (bound) */
};

#endif
