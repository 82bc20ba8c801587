/* The numbers of the collision finder, in one place. docs/collisions.md has the equations that they
 * enter. Log odds are natural logarithms.
 *
 * Times are in *coarse bins* of about half a cm of drift, since the tracks' errors and the rows'
 * pitch set their scale. One is `rebinning` of the readout's bins, which is 1 in ALICE.
 *
 * Each is empirical unless a word in brackets names another origin; docs/method.md explains those.
 * ALICE finds its collisions with other detectors, so none is ALICE's. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_PARAMETERS_H
#define TPCD_CORE_STAGES_COLLISIONS_PARAMETERS_H

#include "core/base/portable.h"

/* These set the sizes of arrays and the phases of blocks. All are empirical. */
enum {
    TPCD_CELLS_PER_BIN = 2,         /* of the density in which peaks are sought */
    TPCD_EXIT_HISTOGRAM_BINS = 256, /* around a peak: 128 bins each way are 66 cm in ALICE's gas */
    TPCD_LONG_EXIT_HISTOGRAM_BINS = 1024, /* for a luminous region that reaches further */
    TPCD_PEAK_ITERATIONS = 4,             /* of a peak's mean, and of its exit time */
    TPCD_PARTIAL_SUMS = 128,              /* into which a block divides a collision's estimates */
    TPCD_WEIGHT_UNIT = 4096, /* for weights that are summed as integers, in any order */
};

TPCD_PARAMETERS struct {
    int rounds, refits;
    float max_z_sigmas, drift_uncertainty, triweight_max_chi2, clear_probability;
    uint32_t max_estimates_near, max_vertices_near;

    float estimate_max_dca_chi2, estimate_max_sigma_z_cm, estimate_floor_bins2, beam_variance_cm2;

    float exit_min_tgl;
    int exit_outer_rows;
    float exit_frame_margin_bins, exit_rows_beyond, exit_variance_bins2, exit_true_fraction;
    float exit_true_height_per_bin, exit_late_tail, exit_early_tail, exit_tail_core_bins;
    float exit_crossing_bins2;

    float peak_window_bins, peak_smoothing_bins2, peak_sharpening, peak_min_density;
    uint32_t peak_maximum_cells, peak_valley_bins;
    float peak_noise_variance, peak_min_sigmas;
    float peak_variance_scale;

    int onset_window_bins;
    float onset_half_width_bins;
    float onset_damping_tracks, onset_floor_bins2;

    float pair_size_asymmetry, pair_max_size_chi2, pair_chance_bins, pair_log_odds_per_exit;
    float pair_min_exit_log_odds, pair_min_log_odds, pair_min_margin;

    int offset_iterations;
    float offset_narrowing, offset_prior_per_bins2;

    float lone_min_exit_tracks, lone_min_exit_fraction, min_evidence, min_evidence_per_track;
    float evidence_max_tracks, min_clear_tracks, min_clear_tracks_if_vague, vague_time_bins2;

    float background_near_bins, background_near_fraction, background_far_bins;
    float background_far_fraction, background_far_max_per_bin;

    float fit_window_bins, fit_damping_per_bins2, fit_variance_scale, fit_overlap_bias_bins;
    float fit_side_floor_bins2, fit_exit_floor_bins2, fit_min_likelihood_ratio, duplicate_bins;
    float duplicate_tail_bins, duplicate_tail_fraction, duplicate_halo_fraction;

    float trigger_time_variance_bins2, trigger_min_clear_tracks;

    float halo_per_dca, halo_per_sigma, halo_fraction_if_pointing, halo_reach, halo_max_dca_radii;
    float halo_background_scale, halo_max_background_per_bin, halo_clear_probability,
        choice_max_dca_radii;

    float z_variance_scale_alone, z_crowded_spacing_bins, z_max_variance_scale;
    uint32_t z_spacing_neighbours;
    float z_spacing_min_span_bins, shaping_variance_bins2, xy_prior_per_cm2, hidden_fraction;
    float hidden_max_bins, join_slack_bins, crossing_sigma_cm, min_time_sigma_bins;
    float end_plate_fraction, chance_fraction;
} tpcd_collision_parameters = {
    /* The search as a whole */
    .rounds = 3,                 /* each on the estimates that the earlier ones left unexplained */
    .refits = 3,                 /* in each round */
    .max_z_sigmas = 4.5F,        /* limits a vertex's |z|, in units of collisions.sigma_z */
    .drift_uncertainty = 0.02F,  /* relative, of drift.velocity */
    .triweight_max_chi2 = 12,    /* where the triweight kernel reaches 0 */
    .clear_probability = 0.85F,  /* above which an estimate clearly belongs to one vertex */
    .max_estimates_near = 65536, /* (bound: capped_estimate_searches) */
    .max_vertices_near = 256,    /* (bound: capped_vertex_searches) */

    /* A track's t0 estimate (estimates.h) */
    .estimate_max_dca_chi2 = 12,
    .estimate_max_sigma_z_cm = 2.5F, /* at the beam line */
    .estimate_floor_bins2 = 0.02F,   /* added to its variance */
    .beam_variance_cm2 = 0.01F,      /* added to the DCA's variance */

    /* A track's exit time (estimates.h, mixture.h) */
    .exit_min_tgl = 0.3F,               /* toward its end plate */
    .exit_outer_rows = 2,               /* a track that ends on these left through the outer wall */
    .exit_frame_margin_bins = 4,        /* the readout's: a track that ends earlier was cut off */
    .exit_rows_beyond = 0.18F,          /* the mean distance from the last hit to the end plate */
    .exit_variance_bins2 = 1.8F,        /* mostly due to the row pitch */
    .exit_true_fraction = 0.72F,        /* of the exit times, those that are right */
    .exit_true_height_per_bin = 0.273F, /* (derived: 35 / (32 h) for a half width h of 4 bins) */
    .exit_late_tail = 0.06F,     /* the fraction that is late, for each factor of e in the delay */
    .exit_early_tail = 0.004F,   /* the same for those that are early */
    .exit_tail_core_bins = 2,    /* within which both tails level off */
    .exit_crossing_bins2 = 0.2F, /* the squared scale of a time from the central electrode */

    /* Peaks (peaks.h) */
    .peak_window_bins = 4,         /* each way, for all sums over a peak's estimates */
    .peak_smoothing_bins2 = 0.25F, /* added to each estimate's variance in the density */
    .peak_sharpening = 2.5F,       /* multiplies the χ² there */
    .peak_min_density = 1.5F,      /* a precise estimate adds 1 to 2 */
    .peak_maximum_cells = 2,       /* each way, over which a peak must be the maximum */
    .peak_valley_bins = 4,         /* each way, within which its valleys are sought */
    .peak_noise_variance = 0.5F,   /* the density's variance, as a fraction of the density */
    .peak_min_sigmas = 1.5F,       /* of that noise, above the higher valley */
    .peak_variance_scale = 1.7F,   /* for what the robust weights cost in precision */

    /* A peak's exit time (exits.h) */
    .onset_window_bins = 4,        /* the width of the two windows whose counts are compared */
    .onset_half_width_bins = 2.5F, /* of the window for the mean */
    .onset_damping_tracks = 0.1F,  /* added to the mean's denominator */
    .onset_floor_bins2 = 0.02F,    /* added to the mean's variance */

    /* Pairs of peaks (pairs.h) */
    .pair_size_asymmetry = 0.1F,   /* the RMS of (A - C) / (A + C), beyond counting statistics */
    .pair_max_size_chi2 = 12,      /* limits that term */
    .pair_chance_bins = 60,        /* the range over which an unrelated exit time is spread */
    .pair_log_odds_per_exit = 2,   /* limits what an exit time from few tracks can say */
    .pair_min_exit_log_odds = -12, /* limits what any exit time can say against a pair */
    .pair_min_log_odds = 2,
    .pair_min_margin = 2, /* in log odds, over the second choice */

    /* The drift offset (drift_offset.h) */
    .offset_iterations = 12,
    .offset_narrowing = 0.75F,      /* multiplies the kernel's width in each */
    .offset_prior_per_bins2 = 0.5F, /* the weight of the configured drift velocity */

    /* Vertices, and which of them are collisions (vertices.h) */
    .lone_min_exit_tracks = 1.7F,   /* for a peak without a partner to take its exit time */
    .lone_min_exit_fraction = 0.1F, /* the same, as a fraction of its tracks */
    .min_evidence = 6,              /* log odds */
    .min_evidence_per_track = 0.5F, /* added for each track on one side */
    .evidence_max_tracks = 30,      /* up to so many */
    .min_clear_tracks = 7,
    .min_clear_tracks_if_vague = 12,
    .vague_time_bins2 = 0.12F, /* the variance above which a vertex's time is vague */

    /* The background of estimates (mixture.h) */
    .background_near_bins = 16,         /* each way */
    .background_near_fraction = 0.02F,  /* of the estimates there: secondaries and poor fits */
    .background_far_bins = 128,         /* each way */
    .background_far_fraction = 0.12F,   /* of those there: collisions too small for a peak */
    .background_far_max_per_bin = 1.5F, /* limits their density, which one large collision raises */

    /* The fit of a vertex (refit.h) */
    .fit_window_bins = 10,             /* each way, around each side's peak */
    .fit_damping_per_bins2 = 1e-2F,    /* added to a mean's denominator */
    .fit_variance_scale = 1.2F,        /* for the tails of the residuals */
    .fit_overlap_bias_bins = 0.5F,     /* of a peak that lies wholly under another */
    .fit_side_floor_bins2 = 5e-5F,     /* added to the variance of each side's mean */
    .fit_exit_floor_bins2 = 0.03F,     /* and to that of the exit times' mean */
    .fit_min_likelihood_ratio = 1e-4F, /* limits one track's evidence to 9.2 */
    .duplicate_bins = 2.5F,            /* from a larger vertex, in time and in z */
    .duplicate_tail_bins = 6,          /* the same for a much smaller vertex */
    .duplicate_tail_fraction = 0.05F, /* the ratio of tracks below which a vertex is much smaller */
    .duplicate_halo_fraction = 0.02F, /* and below which its z does not matter */

    /* A trigger's collision (trigger.h) */
    .trigger_time_variance_bins2 = 0.01F, /* with which the fit holds T, if one side is empty */
    .trigger_min_clear_tracks = 3,

    /* A secondary's collision (choices.h) */
    .halo_per_dca = 0.7F,              /* the halo's scale in z, over the DCA and sec λ */
    .halo_per_sigma = 1.5F,            /* added in quadrature, times the estimate's error */
    .halo_fraction_if_pointing = 0.1F, /* its tracks over the peak's */
    .halo_reach = 3,                   /* scales, beyond the luminous region */
    .halo_max_dca_radii = 0.1F, /* of the first row's; beyond it only a V0 names a collision */
    .halo_background_scale = 3,
    .halo_max_background_per_bin = 0.2F, /* before that scale */
    .halo_clear_probability = 0.92F,
    .choice_max_dca_radii = 0.6F, /* beyond it a track has no choices, and so is in no V0 */

    /* What is published (publish.h) */
    .z_variance_scale_alone = 0.65F, /* for a collision far from others (fitted) */
    .z_crowded_spacing_bins = 22,    /* the spacing of collisions that adds 1 to that (fitted) */
    .z_max_variance_scale = 2,
    .z_spacing_neighbours = 16,        /* each way, over which the spacing is averaged */
    .z_spacing_min_span_bins = 100,    /* the least time that those are taken to span */
    .shaping_variance_bins2 = 4.5e-4F, /* a pulse's centre depends a little on its size */
    .xy_prior_per_cm2 = 1,             /* the weight of x = y = 0, for a collision of few tracks */
    .hidden_fraction = 0.25F,          /* a hidden collision's tracks over one side's excess */
    .hidden_max_bins = 30,             /* limits those to the background of so many bins */
    .join_slack_bins = 4,              /* by which a track may contradict its collision's time */
    .crossing_sigma_cm = 0.15F,  /* the error of a time from the electrode, as a drift length */
    .min_time_sigma_bins = 0.5F, /* of a time that only the drift volume limits */
    .end_plate_fraction = 0.15F, /* of such tracks touch an end plate */
    .chance_fraction = 0.05F,    /* of all estimates are of secondaries that point by chance */
};

#endif
