/* The numbers of the chambers' alignment. docs/method.md explains the words in brackets, which say
 * where each came from. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_PARAMETERS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    double min_pt_gev, unmeasured_pt_gev, any_species_above_gev, min_cosine, max_dca_cm,
        max_step_cm;
    int points_per_sector, min_points, edge_pads, map_iterations;
    double pion_mass_gev, scattering_gev, gas_loss_gev_cm2_per_g, wall_radius_share, least_wall_x0;
    double point_floor_cm, full_weight_chi2, max_chi2;

    double turn_lever_cm, first_spread_cm, size_sigma_cm, beam_sigma_cm, wall_loss_sigma_gev;
    double spread_floor_cm, spread_floor_with_map_cm, significance, error_scale, settled_cm,
        goal_cm;
    int spread_iterations, max_passes, max_chambers;
    size_t min_tracks, max_tracks;
} tpcd_alignment_parameters = {
    /* Tracks and their points (empirical, unless marked). */
    .min_pt_gev = 0.2,          /* soft tracks cross into the next sector, which ties the two */
    .unmeasured_pt_gev = 0.5,   /* without a field */
    .any_species_above_gev = 1, /* slower ones must be pions */
    .min_cosine = 0.6,          /* of the angle between a track and its sector's axis */
    .max_dca_cm = 4,            /* of a triggered track that is taken for a primary */
    .max_step_cm = 5,
    .points_per_sector =
        20, /* a point is the mean of the clusters on so large a share of the rows */
    .min_points = 6,
    .edge_pads = 3, /* clusters this near a row's end are pulled inward */
    .map_iterations = 5,

    /* Their errors. */
    .pion_mass_gev = 0.13957,
    .scattering_gev = 0.0136,         /* Highland's formula */
    .gas_loss_gev_cm2_per_g = 1.7e-3, /* at minimum ionisation (ALICE) */
    .wall_radius_share = 0.92,        /* of the first row's (ALICE) */
    .least_wall_x0 = 0.003,           /* the gas on the way in (guard) */
    .point_floor_cm = 0.005,          /* (empirical) */
    .full_weight_chi2 = 2, /* for each degree of freedom; beyond, the weight falls (empirical) */
    .max_chi2 = 200,       /* (guard) */

    /* The fit (empirical, unless marked). */
    .turn_lever_cm = 20, /* turns are solved for as the shift at this distance */
    .first_spread_cm = 0.1,
    .size_sigma_cm = 1e-5, /* of the mean change of dx */
    .beam_sigma_cm = 1,
    .wall_loss_sigma_gev = 0.005,
    .spread_floor_cm = 0.005,          /* a smaller spread may be the model's own, */
    .spread_floor_with_map_cm = 0.035, /* or the distortion map's error */
    .significance = 4,
    .error_scale = 1.3, /* true errors in the simulator, over the fit's */
    .settled_cm = 0.01, /* RMS of a pass's changes, under which it is the last */
    .goal_cm = 0.01,    /* the report says what data this error needs */
    .spread_iterations = 4,
    .max_passes = 4,      /* (bound) */
    .max_chambers = 512,  /* the time to solve grows with their cube (bound) */
    .min_tracks = 200,    /* (guard) */
    .max_tracks = 400000, /* (bound) */
};

#endif
