/* The numbers of the looper linking, in one place. docs/loopers.md has the equations that they
 * enter, and docs/method.md explains the words that say where each came from. */
#ifndef TPCD_CORE_STAGES_LOOPERS_PARAMETERS_H
#define TPCD_CORE_STAGES_LOOPERS_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    float helix_beyond_rows_cm, helix_min_weight, helix_overlap_rad, helix_min_pitch_cm;
    float wall_min_turn_rad, wall_gas_cm_per_x0;
    float outer_reach, outer_depth, outer_loss_uncertainty;
    float centre_floor_cm2, curvature_floor, loss_uncertainty, centre_shift_per_loss;
    float curvature_per_doubt, doubt_extra_length_cm;
    float window_centre_cm, window_centre_per_radius, window_curvature_fraction;
    float window_tgl_fraction, window_slack_bins, window_extra_tgl;
    uint32_t window_max_ends_per_cell;
    float link_max_turns, link_max_crossing_turns, link_trigger_tolerance_bins;
    float link_crossing_cost, link_missed_turn_cost, link_max_cost;
    int link_rounds;
    float direction_outward, direction_max_loss_sigmas, direction_away_per_tgl, direction_max_away;
    float cosmic_max_qpt, cosmic_min_distance_cm, cosmic_walls, cosmic_angle_floor;
    float cosmic_steep_inflation, cosmic_max_chi2, cosmic_tgl_span, cosmic_max_cost;
    uint32_t cosmic_max_legs_per_cell;
    float half_clusters_above_qpt, third_clusters_above_qpt;
} tpcd_looper_parameters = {
    /* The helices at and between the ends. All empirical. */
    .helix_beyond_rows_cm = 25, /* how far beyond the last row a looper may turn unseen */
    .helix_min_weight = 0.25F,  /* of either end in the connecting helix's centre and radius */
    .helix_overlap_rad = 0.1F,  /* two legs may overlap by this before a whole turn is assumed */
    .helix_min_pitch_cm = 5,    /* with less z per turn, drift times cannot count the turns */

    /* The inner wall. Both empirical. */
    .wall_min_turn_rad = 0.2F,   /* a shorter connection is taken to stay in the gas */
    .wall_gas_cm_per_x0 = 40000, /* the gas that takes as much energy as 1 X₀ of wall */

    /* What lies beyond the last row, in fractions of that row's x (fitted to an ALICE-like barrel).
     */
    .outer_reach = 0.25F, /* a particle that flies further out returns too changed to be known */
    .outer_depth = 0.35F, /* the material passed grows as the depth squared, up to here */
    .outer_loss_uncertainty = 0.5F, /* relative, besides loss_uncertainty */

    /* The variances of the χ². All empirical. The last three are relative, and have no unit. */
    .centre_floor_cm2 = 0.01F,     /* added to the variance of the centre's x and y */
    .curvature_floor = 0.012F,     /* added in quadrature to the curvature's error */
    .loss_uncertainty = 0.35F,     /* of the expected loss of momentum */
    .centre_shift_per_loss = 0.4F, /* in radii, per relative loss of momentum */

    /* A leg's relative error of curvature from a distortion map. Both empirical. */
    .curvature_per_doubt = 0.5F, /* times its fit's map_doubt_cm over its length along x */
    .doubt_extra_length_cm = 5,  /* added to that length */

    /* Half widths of the search for the next leg. Empirical, but for the last. */
    .window_centre_cm = 3,
    .window_centre_per_radius = 0.2F,  /* added to that */
    .window_curvature_fraction = 0.4F, /* of the end's own curvature */
    .window_tgl_fraction = 0.25F,      /* of 1 + |tgl| */
    .window_slack_bins = 6,            /* added at both ends of the interval of time */
    .window_extra_tgl = 0.1F,          /* added to |tgl| for the drift time that a turn spans */
    .window_max_ends_per_cell = 512,   /* of one sense (bound: capped_leg_searches) */

    /* The choice of a link. All empirical. A cost is -2 ln of odds, like a χ². */
    .link_max_turns = 1.6F,           /* that may lie unseen between two legs */
    .link_max_crossing_turns = 0.75F, /* the same across the central electrode */
    .link_trigger_tolerance_bins = 5, /* between a crossing's time and the trigger's */
    .link_crossing_cost = 9,          /* for a link across the electrode */
    .link_missed_turn_cost = 8,       /* for a link over more than one turn */
    .link_max_cost = -7,              /* odds of e^3.5 = 33 against a chance match */
    .link_rounds = 2,                 /* an end that was outbid tries again in the next */

    /* Terms of the log odds that the particle started at a given end. All empirical. */
    .direction_outward = 3,         /* if that is a leg's inner end */
    .direction_max_loss_sigmas = 4, /* limits the term for the loss of momentum */
    .direction_away_per_tgl = 15,   /* for flying away from the electrode */
    .direction_max_away = 1.5F,     /* limits that term */

    /* The halves of a cosmic muon. Empirical, but for the last. */
    .cosmic_max_qpt = 2.5F,       /* c/GeV at 5 kG */
    .cosmic_min_distance_cm = 3,  /* from the beam line */
    .cosmic_walls = 2,            /* times detector.inner_material, for each half */
    .cosmic_angle_floor = 0.001F, /* rad */
    .cosmic_steep_inflation = 10, /* of the variances, times snp⁴ */
    .cosmic_max_chi2 = 16,
    .cosmic_tgl_span = 2,   /* over which unrelated legs are spread */
    .cosmic_max_cost = -14, /* odds of e^7 = 1100 against a chance match, as muons are rare */
    .cosmic_max_legs_per_cell = 256, /* (bound: capped_cosmic_searches) */

    /* Above these |q/pT|, in c/GeV at 5 kG, a track needs a half or a third of
     * tracker.min_clusters. Both are ALICE's. */
    .half_clusters_above_qpt = 5,
    .third_clusters_above_qpt = 10,
};

#endif
