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

    float max_snp, scattering_across, scattering_upward, loss_uncertainty;
    int rows_per_material;
    float turn_inflation, outward_max_chi2, double_row_max_chi2;
    int min_points;
    float refit_above_shift_bins;
    int reference_max_sectors;
    float constraint_max_chi2, volume_slack_cm;
    float edge_variance_pads2, split_inflation, foreign_suspicion, suspect_above_log_charge;
    float suspicion_per_log_charge, max_charge_suspicion, break_max_hit_chi2, break_max_offset_chi2;
} tpcd_fit_parameters = {
    /* The errors of the first state: wide enough to leave the result to the hits (empirical). */
    .start_position_variance_cm2 = 1,
    .start_angle_sigma = 0.05F, /* of snp and of tgl */
    .start_curvature_sigma_per_cm = 0.003F,
    .start_qpt_relative_sigma = 0.2F,   /* added to that in quadrature */
    .start_max_curvature_per_cm = 0.5F, /* (guard) */

    /* The two passes (empirical, unless marked). */
    .max_snp = 0.98F,           /* a hit that needs a steeper track is skipped */
    .scattering_across = 0.79F, /* of the angle that searches allow: a thin gas has a narrow core */
    .scattering_upward = 0.88F, /* the same for the dip (both fitted, to the pulls) */
    .loss_uncertainty = 0.3F,   /* relative, of the energy loss over a metre */
    .rows_per_material = 16,    /* after which it is worked out for the new momentum (bound) */
    .turn_inflation = 256,      /* of the covariance, between the passes */
    .outward_max_chi2 = 25,     /* the coarse cut on a hit, in y and z together */
    .double_row_max_chi2 = 20,  /* in y or z, for one of two hits on a row (ALICE) */
    .min_points = 3,            /* the fewest that fix a helix (derived) */
    .refit_above_shift_bins = 0.5F, /* of a track's time, if the calibration depends on z */
    .reference_max_sectors = 3,     /* tried on the way to the reference plane (ALICE) */
    .constraint_max_chi2 = 100,     /* beyond it a track gets no state at its collision */

    .volume_slack_cm = 1, /* by which a triggered track's end may lie outside the drift volume */

    /* Hits that mislead, and breaks; passes.h has the formulas (empirical). */
    .edge_variance_pads2 = 0.5F, /* added in y: edge clusters of successive rows err the same way */
    .split_inflation = 4, /* of the squared shift of a split cluster: successive rows err alike */
    .foreign_suspicion = 7.5F,
    .suspect_above_log_charge = 0.5F, /* over the track's mean */
    .suspicion_per_log_charge = 5,
    .max_charge_suspicion = 5,
    .break_max_hit_chi2 = 16,    /* that one hit adds to either pass */
    .break_max_offset_chi2 = 10, /* between the parts' positions, so that a jump is a break too */
};

TPCD_PARAMETERS struct {
    float mip_dedx, nominal_gain, qtot_per_ionisation, qmax_per_ionisation;

    float pulse_variance, window_pad, window_pad_slant, window_time, window_time_slant,
        window_pulse;
    float suppressed_cells, suppressed_per_ionisation;
    float peak_pad_variance, peak_sampling_variance, peak_pulse_variance, peak_lump;
    float skew, skew_offset, skew_max_ionisations, mixing, max_row_stretch;
    float short_pad_ionisations, short_pad_onset, short_pad_factor, short_pad_thresholds;

    float pile_up_ionisations, pile_up_least_area, density_reach_cm;
    int rows_per_density;

    float kept_fraction;
    int whole_weight, split_weight, min_samples, bisections;

    float variance_of_one_ionisation, variance_of_any_sample, variance_per_overlap, sigma_floor;

    float species_min_dedx;
} tpcd_dedx_parameters = {
    /* The scale. Charges are in ADC counts, for a pulse of one bin (fitted, unless marked). */
    .mip_dedx = 50,       /* the value for a minimum-ionising particle (ALICE) */
    .nominal_gain = 2000, /* the gas gain that the next two are for (ALICE) */
    .qtot_per_ionisation = 10.95F,
    .qmax_per_ionisation = 1.85F,

    /* The response (response.h). Fitted together on pads of 1 to 7 mm by 5 to 20 mm, pulses of 0.6
     * to 4.5 bins, 14 to 40 ionisations for each cm, and gains of 700 to 4000. */
    .pulse_variance = 0.21F, /* over the pulse's squared length (derived) */
    .window_pad = 0.89F,     /* above the 0.25 of five cells, as a wide cluster breaks up */
    .window_pad_slant = 0.7F,
    .window_time = 0.46F,
    .window_time_slant = 0.66F,
    .window_pulse = 0.058F,
    .suppressed_cells = 0.43F,
    .suppressed_per_ionisation = 0.093F,
    .peak_pad_variance = 0.33F,
    .peak_sampling_variance = 0.1F,
    .peak_pulse_variance = 0.15F,
    .peak_lump = 2,
    .skew = 7.23F, /* the whole mean over the truncated one goes as 1 + skew / √(n + skew_offset) */
    .skew_offset = 5,
    .skew_max_ionisations = 110, /* beyond which it hardly changes (guard) */
    .mixing = 1,
    .max_row_stretch = 5, /* by a map as steep as may be given (guard) */

    /* Short pads (fitted on 4 to 11 ionisations a row, at gains of 1200 to 6000). */
    .short_pad_ionisations = 12.5F, /* a row: with fewer, the factor sets in */
    .short_pad_onset = 4.5F,        /* with so many fewer it is whole */
    .short_pad_factor = 1.1F,
    .short_pad_thresholds = 9, /* at a mean charge of so many, hidden samples double the mean */

    /* Pile-up (fitted on pp and Pb–Pb, unless marked). */
    .pile_up_ionisations = 116,
    .pile_up_least_area = 0.5F,
    .density_reach_cm = 10, /* along the drift, each way (empirical) */
    .rows_per_density = 8,  /* after which it is counted anew (bound) */

    /* The truncated mean (empirical, unless marked). */
    .kept_fraction = 0.55F, /* of the weight, from the lowest sample up; ALICE keeps about 0.6 */
    .whole_weight = 48,     /* times the root of the path in cm */
    .split_weight = 12,
    .min_samples = 5,
    .bisections = 6, /* in the search for the cut (bound) */

    /* Its relative error (fitted). */
    .variance_of_one_ionisation = 7.5F,
    .variance_of_any_sample = 0.05F,
    .variance_per_overlap = 40,
    .sigma_floor = 0.02F,

    /* The choice of species (empirical). */
    .species_min_dedx = 1, /* below this the species is unknown (guard) */
};

#endif
