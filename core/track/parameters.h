/* The numbers that all stages have in common: cluster errors, material, and the limits of a track's
 * state. docs/method.md explains the words in brackets, which say where each came from. */
#ifndef TPCD_CORE_TRACK_PARAMETERS_H
#define TPCD_CORE_TRACK_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    float error_wide_y_per_cm2, error_wide_z_per_cm2, error_split, error_crowding_cm;
    float error_floor_pads2, error_floor_bins2, error_edge_pads2, error_max_snp2, edge_pads;

    float scattering_gev, loss_gev_cm2_per_g, ionisation_factor, plateau_beta_gamma;
    float loss_correlation_cm, no_field_qpt, material_min_qpt, material_max_qpt, material_min_beta2;
    float material_min_beta_gamma, material_max_beta_gamma, max_loss_per_cm;
    float search_mass_gev, search_loss_uncertainty;

    float wall_radius_fraction, wall_g_per_cm2, wall_min_cosine, inner_loss_uncertainty;
    float tracker_radius_fraction;

    float max_snp, max_position_variance_cm2, max_angle_variance, max_position_cm, max_tgl, max_qpt;

    float primary_max_sine, secondary_cone_slope;
    int placing_iterations;

    float shortlist_farthest_cm2, shortlist_nearest_cm2;
} tpcd_track_parameters = {
    /* A cluster's variance; errors.h has the formula, and the configuration its other terms. */
    .error_wide_y_per_cm2 = 0.35F, /* times the width's fourth power (fitted) */
    .error_wide_z_per_cm2 = 0.16F, /* (fitted) */
    .error_split = 0.12F,          /* times the squared width of a split cluster (fitted) */
    .error_crowding_cm = 3.5F,     /* times the root of the hits per cm² (fitted) */
    .error_floor_pads2 = 0.01F,    /* (fitted) */
    .error_floor_bins2 = 0.003F,   /* (fitted) */
    .error_edge_pads2 = 0.1F,      /* added for an edge cluster (empirical) */
    .error_max_snp2 = 0.9F,        /* in the angular term (ALICE: 0.95², rounded) */
    .edge_pads = 1.5F,             /* from the outermost pad's centre (ALICE: two pads) */

    /* Scattering and energy loss in the gas; transport.h has the formulas. */
    .scattering_gev = 0.0141F,       /* (ALICE) */
    .loss_gev_cm2_per_g = 0.153e-3F, /* (ALICE) */
    .ionisation_factor = 5940,       /* in the Bethe-Bloch logarithm (ALICE) */
    .plateau_beta_gamma = 3.5F,      /* where the density effect sets in (ALICE) */
    .loss_correlation_cm = 100,  /* the path for which the loss's uncertainty holds (empirical) */
    .no_field_qpt = 2.5F,        /* c/GeV, assumed where no curvature is measured (empirical) */
    .material_min_qpt = 0.01F,   /* c/GeV (guard) */
    .material_max_qpt = 100,     /* c/GeV (guard) */
    .material_min_beta2 = 0.02F, /* (guard) */
    .material_min_beta_gamma = 0.1F, /* (guard) */
    .material_max_beta_gamma = 1e4F, /* (guard) */
    .max_loss_per_cm = 0.005F,       /* as a fraction of the momentum (guard) */
    .search_mass_gev = 0.4F,         /* between a pion's and a proton's (empirical) */
    .search_loss_uncertainty = 1,    /* relative, over a metre (empirical) */

    /* detector.inner_material, as one thin wall; see global_state.h. */
    .wall_radius_fraction = 0.9F,   /* its radius over the first row's (empirical) */
    .wall_g_per_cm2 = 30,           /* in a radiation length, as in composites and aluminium */
    .wall_min_cosine = 0.2F,        /* of a track to its normal (guard) */
    .inner_loss_uncertainty = 0.5F, /* relative, of the momentum lost on the way (empirical) */
    .tracker_radius_fraction =
        0.5F, /* of the first row's: where detector.tracker_material ends (ALICE) */

    /* A sound state. */
    .max_snp = 0.999F,               /* (ALICE) */
    .max_position_variance_cm2 = 16, /* (ALICE) */
    .max_angle_variance = 4,         /* of snp and of tgl (ALICE) */
    .max_position_cm = 1e5F,         /* (guard) */
    .max_tgl = 1e3F,                 /* (guard) */
    .max_qpt = 1e3F,                 /* c/GeV, and also of its σ (guard) */

    /* The time that is assumed for a track; see time0.h. */
    .primary_max_sine = 0.2F,       /* of its angle to a primary's direction (ALICE) */
    .secondary_cone_slope = 0.521F, /* |z| / x at a secondary's later end (ALICE) */
    .placing_iterations = 2,        /* of time and distortions, which need each other (bound) */

    /* The squared distances between which a shortlist ranks its candidates. */
    .shortlist_farthest_cm2 = 1e4F, /* (guard) */
    .shortlist_nearest_cm2 = 1e-3F, /* of any nearer ones, the first stay (bound) */
};

#endif
