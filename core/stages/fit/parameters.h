/* The numbers of the track fit, of dE/dx and of the choice of species. species.h has the table of
 * particles. docs/method.md explains the words in brackets, which say where each came from. */
#ifndef TPCD_CORE_STAGES_FIT_PARAMETERS_H
#define TPCD_CORE_STAGES_FIT_PARAMETERS_H

#include "core/base/portable.h"

enum { TPCD_SLOTS_PER_HIT = 3 }; /* of the hash set for a looper's repeated hits (bound) */

enum { TPCD_MAP_SAMPLES = 8 }; /* of a track's hits, for the errors from the map (bound) */

TPCD_PARAMETERS struct {
    float start_position_variance_cm2, start_angle_sigma, start_curvature_sigma_per_cm;
    float start_qpt_relative_sigma, start_max_curvature_per_cm;

    float max_snp, loss_uncertainty;
    int rows_per_material;
    float turn_inflation, outward_max_chi2, double_row_max_chi2;
    float edge_variance_pads2, foreign_suspicion, suspect_above_log_charge;
    float suspicion_per_log_charge, max_charge_suspicion, break_max_hit_chi2, break_max_offset_chi2;
    int min_points;
    float refit_above_shift_bins;
    int reference_max_sectors;
    float volume_slack_cm;

    float mip_dedx, nominal_gain, mip_qtot_per_cm, mip_qmax_per_cm, nominal_pad_width_cm;
    float qtot_under_threshold, dedx_exponent, dedx_kept_fraction, dedx_min_points;
    int dedx_bisections;
    float max_row_stretch;

    float aleph_p1, aleph_p2, aleph_p3, aleph_p4, aleph_p5, min_beta_gamma, max_beta_gamma;

    float band_sigma_of_one_point, band_sigma_floor, band_sigma_per_log, species_min_dedx;
} tpcd_fit_parameters = {
    /* The errors of the first state: wide enough to leave the result to the hits (empirical). */
    .start_position_variance_cm2 = 1,
    .start_angle_sigma = 0.05F, /* of snp and of tgl */
    .start_curvature_sigma_per_cm = 0.003F,
    .start_qpt_relative_sigma = 0.2F,   /* added to that in quadrature */
    .start_max_curvature_per_cm = 0.5F, /* (guard) */

    /* The two passes (empirical, unless marked). */
    .max_snp = 0.98F,               /* a hit that needs a steeper track is skipped */
    .loss_uncertainty = 0.3F,       /* relative, of the energy loss over a metre */
    .rows_per_material = 16,        /* after which it is worked out for the new momentum (bound) */
    .turn_inflation = 256,          /* of the covariance, between the passes */
    .outward_max_chi2 = 25,         /* the coarse cut on a hit, in y and z together */
    .double_row_max_chi2 = 20,      /* in y or z, for one of two hits on a row (ALICE) */
    .min_points = 3,                /* the fewest that fix a helix (derived) */
    .refit_above_shift_bins = 0.5F, /* of a track's time, if the calibration depends on z */
    .reference_max_sectors = 3,     /* tried on the way to the reference plane (ALICE) */

    .volume_slack_cm = 1, /* by which a triggered track's end may lie outside the drift volume */

    /* Hits that mislead, and breaks; passes.h has the formulas (empirical). */
    .edge_variance_pads2 = 0.5F, /* added in y: edge clusters of successive rows err the same way */
    .foreign_suspicion = 7.5F,
    .suspect_above_log_charge = 0.5F, /* over the track's mean */
    .suspicion_per_log_charge = 5,
    .max_charge_suspicion = 5,
    .break_max_hit_chi2 = 16,    /* that one hit adds to either pass */
    .break_max_offset_chi2 = 10, /* between the parts' positions, so that a jump is a break too */

    /* dE/dx (empirical, unless marked). The charges are in ADC counts. */
    .mip_dedx = 50,               /* the value for a minimum-ionising particle (ALICE) */
    .nominal_gain = 2000,         /* the gas gain that the next two are for (ALICE) */
    .mip_qtot_per_cm = 75.2F,     /* that particle's truncated mean */
    .mip_qmax_per_cm = 22.7F,     /* the same, on pads of the nominal width */
    .nominal_pad_width_cm = 0.5F, /* qmax grows with the fourth root of the width */
    .qtot_under_threshold = 12,   /* what a cluster loses to zero suppression */
    .dedx_exponent = 1.08F,       /* a truncated mean rises as this power of the ionisation */
    .dedx_kept_fraction = 0.7F,   /* the lowest samples; ALICE keeps about 0.6 */
    .dedx_min_points = 5,
    .dedx_bisections = 7, /* in the search for the cut (bound) */
    .max_row_stretch = 5, /* by a map as steep as may be given (guard) */

    /* ALEPH's form of the Bethe-Bloch curve, for Ne-CO₂-N₂ (ALICE). */
    .aleph_p1 = 0.0820172F,
    .aleph_p2 = 9.94795F,
    .aleph_p3 = 8.97292e-5F,
    .aleph_p4 = 2.05873F,
    .aleph_p5 = 1.65272F,
    .min_beta_gamma = 0.05F, /* (guard) */
    .max_beta_gamma = 1e4F,  /* (guard) */

    /* The width of a species' band in ln(dE/dx): three terms in quadrature (empirical). */
    .band_sigma_of_one_point = 0.6F, /* falls with the root of the number of points */
    .band_sigma_floor = 0.04F,
    .band_sigma_per_log = 0.06F, /* times ln(dE/dx / mip_dedx) */
    .species_min_dedx = 1,       /* below this the species is unknown (guard) */
};

#endif
