/* The numbers of the distortion map's fit. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_PARAMETERS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    size_t least_tracks, coarse_tracks, most_tracks;
    double least_row_share, max_turn, max_dca_share, point_growth, max_pointing_cm, border_cm;

    double match_cm, match_drift_share, reference_core_sigmas;

    double point_floor_cm, wall_radius_share, least_wall_x0, unmeasured_pt_gev;
    double pion_gev, scattering_gev, gas_loss_gev_cm2_per_g;
    double chi2_cut_medians, pull_cut_medians;

    double reach_share, wall_margin_cm, wall_sigma_cm, order_decay;
    double even_sigma_cm, uneven_sigma_cm, least_sigma_cm, doubted_uneven_cm;
    double beam_sigma_cm, loss_sigma_gev, motion_sigma_cm, turn_lever_cm;
    int prior_steps, further_prior_steps, coarse_steps, fine_steps, max_rounds;

    double still_cm, retrack_cm, settled_cm, least_significance, least_change_cm, wanted_error_cm,
        max_slope;
    int radii, azimuths, depths;
} tpcd_map_parameters = {
    /* The sample of tracks. */
    .least_tracks = 100,    /* on a side; fewer cannot outvote their outliers (empirical) */
    .coarse_tracks = 5000,  /* suffice for the terms without φ (empirical) */
    .most_tracks = 60000,   /* bounds the memory, at 35 MB (bound) */
    .least_row_share = 0.4, /* of the rows, with a cluster (empirical) */
    .max_turn = 1.5,        /* curvature times the last row's x: 0.25 GeV/c in ALICE (empirical) */
    .max_dca_share = 0.25,  /* of the first row's x: beyond it a track is no primary (empirical) */
    .point_growth = 1.6,    /* points are denser inside, where the map is steep (empirical) */
    .max_pointing_cm = 3,   /* along z, to a collision that has not claimed the track (empirical) */
    .border_cm = 1.2, /* rows this near the line between two chambers are left out (empirical) */

    /* Reference tracks (empirical). */
    .match_cm = 2,              /* across the track */
    .match_drift_share = 0.03,  /* in time and in tan λ, which allows for a rough drift velocity */
    .reference_core_sigmas = 3, /* beyond so many, one's error grows with its distance */

    /* A track's errors. */
    .point_floor_cm = 0.01,   /* for what averaging clusters does not reduce (empirical) */
    .wall_radius_share = 0.7, /* of the first row's x: where the inner material acts (empirical) */
    .least_wall_x0 = 0.002,   /* a beam pipe (guard) */
    .unmeasured_pt_gev = 0.5, /* with no field (empirical) */
    .pion_gev = 0.13957,
    .scattering_gev = 0.0141,         /* (ALICE) */
    .gas_loss_gev_cm2_per_g = 1.8e-3, /* near the minimum of ionisation (PDG, rounded) */
    .chi2_cut_medians = 2.5,          /* a track's weight is a half here (empirical) */
    .pull_cut_medians = 4,            /* the same for its squared pulls at the vertex */

    /* What is expected of a map. */
    /* Of the first row's x: electrons may be pushed onto the rows from this far beyond them. Terms
     * that reached further than any track would run wild there (9 cm in ALICE; bound). */
    .reach_share = 0.105,
    .wall_margin_cm = 3,       /* from the outermost rows to the field cage (ALICE: 2 and 5) */
    .wall_sigma_cm = 0.15,     /* how well the conditions at the cage hold, given that guess */
    .order_decay = 0.5,        /* of a term's size, for each order in r or z (empirical) */
    .even_sigma_cm = 3,        /* the first guess of the terms that do not depend on φ, */
    .uneven_sigma_cm = 0.3,    /* and of the others (ALICE at 50 kHz, roughly) */
    .least_sigma_cm = 1e-3,    /* (guard) */
    .doubted_uneven_cm = 0.03, /* errors allow for this much in a harmonic that was not seen */
    .beam_sigma_cm = 0.05,     /* of the beam line from the axis (empirical) */
    .loss_sigma_gev = 0.005,   /* the energy lost in the inner material (ALICE: about 0.003) */
    .motion_sigma_cm = 0.1,    /* the first guess of the chambers' motions (empirical) */
    .turn_lever_cm = 20,       /* a chamber's turn counts as the shift at this distance */

    /* Iterations (empirical). */
    .prior_steps = 5,
    .further_prior_steps = 2, /* with a normal matrix that is kept */
    .coarse_steps = 4,
    .fine_steps = 3,
    .max_rounds = 5,

    /* Decisions, on RMS values over the tracks' points (empirical). */
    .still_cm = 0.05,        /* a step this small is the last: the next would be a tenth of it */
    .retrack_cm = 0.3,       /* a map that moved this much finds other tracks and collisions */
    .settled_cm = 0.1,       /* and one that moved this much, other clusters on the first rows */
    .least_significance = 2, /* the change over its error */
    .least_change_cm = 0.05, /* a smaller one may come from the material or the clusters' shapes */
    .wanted_error_cm = 0.1,  /* one cluster's resolution */
    .max_slope = 0.75,       /* just under what a map's file may have */

    /* The file's knots: interpolation is then good to 0.1 mm in ALICE. */
    .radii = 64,
    .azimuths = 72,
    .depths = 25,
};

#endif
