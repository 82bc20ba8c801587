/* The numbers of the search for V0s. docs/v0s.md has the equations that they enter. Log odds are
 * natural logarithms. Each is empirical unless a word in brackets names another origin. */
#ifndef TPCD_CORE_STAGES_V0S_PARAMETERS_H
#define TPCD_CORE_STAGES_V0S_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    float electron_gev, pion_gev, proton_gev, k0s_gev, lambda_gev, k0s_ctau_cm, lambda_ctau_cm;

    float min_collision_probability, daughter_min_log_odds, pair_min_log_odds;
    float spin_step, spin_max_chi2, spin_slack2;
    uint32_t max_partners;

    float min_qpt, pointing_floor_cm2, guess_sigma_cm, overshoot_cm, max_chi2;
    float parallel_sine, meeting_max_chi2;

    float secondary_fraction, secondary_core_chi2, tracks_floor, daughter_weight;
    float chi2_degrees, range_tail, per_log_significance, late_row_fraction, per_late_start;
    float species_clear_below_gev, k0s_sigma_gev, lambda_sigma_gev, peak_log_odds;
    float k0s_window_gev, k0s_log_odds, k0s_per_hardness, k0s_per_other_species;
    float lambda_window_gev, lambda_log_odds, lambda_per_hardness, lambda_per_other_species;
    float lambda_if_proton;
    float photon_window_gev, photon_log_odds, photon_per_hardness, photon_per_gev;
    float photon_per_other_than_pion;
} tpcd_v0_parameters = {
    /* Masses and decay lengths (PDG) */
    .electron_gev = 0.000511F,
    .pion_gev = 0.13957F,
    .proton_gev = 0.938272F,
    .k0s_gev = 0.497611F,
    .lambda_gev = 1.115683F,
    .k0s_ctau_cm = 2.684F,
    .lambda_ctau_cm = 7.85F,

    /* Which pairs are fitted (pairs.h) */
    .min_collision_probability = 0.05F,
    .daughter_min_log_odds = 1.3F, /* a track's term, less v0s.min_log_odds */
    .pair_min_log_odds = 1.9F, /* the same for the sum of both; few pairs below these would pass */
    .spin_step = 0.01F,        /* GeV cm/c, in a key */
    .spin_max_chi2 = 6.5F,
    .spin_slack2 = 0.07F, /* for the components across the field, as a fraction of the square */
    .max_partners = 384,  /* (bound: capped_v0_searches) */

    /* The vertex (vertex.h) */
    .min_qpt = 0.01F,             /* c/GeV (guard) */
    .pointing_floor_cm2 = 0.001F, /* added to a collision's variances */
    .guess_sigma_cm = 10,         /* how far the fit may move from the circles' crossing */
    .overshoot_cm = 5,            /* by which a vertex may lie beyond a daughter's first hit */
    .max_chi2 = 20,
    .parallel_sine = 0.1F, /* below it a crossing's place along the tracks says little */
    .meeting_max_chi2 = 12,

    /* The odds (odds.h). The weights are from a logistic regression on Pythia's and Geant4's pp and
     * Pb-Pb collisions, for pairs within about 3 σ of the mass (fitted). */
    .secondary_fraction = 0.15F, /* of a collision's tracks, for each factor of e² in χ² */
    .secondary_core_chi2 = 4,
    .tracks_floor = 5, /* added to a collision's tracks */
    .daughter_weight = 0.6F,
    .chi2_degrees = 8,
    .range_tail = 4,
    .per_log_significance = 1.7F, /* of the flight */
    .late_row_fraction = 0.2F,    /* of the rows; a track that starts further out starts late */
    .per_late_start = -1,
    .species_clear_below_gev = 1,
    .k0s_sigma_gev = 0.008F, /* these three only choose the published species */
    .lambda_sigma_gev = 0.003F,
    .peak_log_odds = 6, /* for a mass on its peak, over one far from it */

    .k0s_window_gev = 0.1F, /* each way; wide enough to leave side bands */
    .k0s_log_odds = 0.5F,
    .k0s_per_hardness = 1.15F,
    .k0s_per_other_species = -1,

    .lambda_window_gev = 0.04F,
    .lambda_log_odds = -0.5F,
    .lambda_per_hardness = 1.8F,
    .lambda_per_other_species = -2.1F,
    .lambda_if_proton = 1.6F,

    .photon_window_gev = 0.06F,
    .photon_log_odds = 2.5F,
    .photon_per_hardness = 0.7F,
    .photon_per_gev = -80,
    .photon_per_other_than_pion = 1.2F,
};

#endif
