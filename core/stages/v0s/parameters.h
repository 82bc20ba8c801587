/* The numbers of the search for V0s. docs/v0s.md has the equations that they enter. Log odds are
 * natural logarithms. Each is empirical unless a word in brackets names another origin. */
#ifndef TPCD_CORE_STAGES_V0S_PARAMETERS_H
#define TPCD_CORE_STAGES_V0S_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    float electron_gev, pion_gev, proton_gev, k0s_gev, lambda_gev, k0s_ctau_cm, lambda_ctau_cm;

    float min_collision_probability, daughter_min_log_odds;
    float proton_promise, electron_promise, spin_step, spin_max_chi2;
    uint32_t max_partners;

    float rough_slack, rough_mass_gev, rough_any_kind, rough_k0s, rough_lambda, rough_photon;

    float min_qpt, pointing_floor_cm2, guess_sigma_cm, overshoot_cm, max_chi2;

    float dedx_variance_scale, dedx_core_chi2, species_floor;
    float per_log_pion, per_log_electron, per_log_proton;

    float core_chi2, secondaries_per_cm2, tracks_floor;
    float per_log_density, per_log_probability, per_log_pt_over_tracks;
    float per_log_chi2, range_tail, per_log_sigma_over_range, per_log_significance;
    float k0s_sigma_gev, lambda_sigma_gev, peak_log_odds;
    float k0s_window_gev, k0s_log_odds, k0s_per_log_pt;
    float lambda_window_gev, lambda_log_odds, lambda_per_log_pt, lambda_per_log_proton_pt;
    float photon_window_gev, photon_log_odds, photon_per_gev, photon_per_log_pt, photon_per_log_p;
    float photon_per_cm, photon_per_log_flight, photon_flight_floor_cm;
} tpcd_v0_parameters = {
    /* Masses and decay lengths (PDG) */
    .electron_gev = 0.000511F,
    .pion_gev = 0.13957F,
    .proton_gev = 0.938272F,
    .k0s_gev = 0.497611F,
    .lambda_gev = 1.115683F,
    .k0s_ctau_cm = 2.684F,
    .lambda_ctau_cm = 7.85F,

    /* Which pairs are fitted (daughters.h and pairs.h). Few below these limits would pass. */
    .min_collision_probability = 0.03F,
    .daughter_min_log_odds = -0.45F, /* a track's ln promise, less v0s.min_log_odds */
    .proton_promise = 1.5F,          /* what a pair tends to gain with that species, over a pion */
    .electron_promise = 2,
    .spin_step = 0.01F, /* GeV cm/c, in a key */
    .spin_max_chi2 = 6.0F,
    .max_partners = 2048, /* (bound: capped_v0_searches) */

    /* The rough fit (rough_fit.h) */
    .rough_slack = 0.12F,    /* of the χ² with which the tracks miss the collision */
    .rough_mass_gev = 0.01F, /* added to a window */
    .rough_any_kind = 2,     /* by which the first test's odds must exceed the least */
    .rough_k0s = 2,          /* each kind's factor of the odds, with room for errors */
    .rough_lambda = 15,
    .rough_photon = 25,

    /* The vertex (vertex.h) */
    .min_qpt = 0.01F,             /* c/GeV (guard) */
    .pointing_floor_cm2 = 0.001F, /* added to a collision's variances */
    .guess_sigma_cm = 5,          /* how far the fit may move from the circles' crossing */
    .overshoot_cm = 5,            /* by which a vertex may lie beyond a daughter's first hit */
    .max_chi2 = 20,

    /* A daughter's species (pid.h) */
    .dedx_variance_scale = 1.2F,
    .dedx_core_chi2 = 10,
    .species_floor = 0.003F, /* added to a probability */
    .per_log_pion = 1.3F,    /* (fitted, as the next two, with the odds) */
    .per_log_electron = 0.7F,
    .per_log_proton = 0.95F,

    /* The odds (odds.h). The weights are from a logistic regression on Pythia's and Geant4's pp and
     * Pb-Pb collisions, for pairs within about 3 σ of the mass (fitted). Momenta are in GeV/c. */
    .core_chi2 = 4, /* the scale of Student's t, for a track's miss and for a vertex */
    .secondaries_per_cm2 = 0.0068F,
    .tracks_floor = 5, /* added to a collision's tracks */
    .per_log_density = -0.68F,
    .per_log_probability = 0.84F,
    .per_log_pt_over_tracks = 0.41F,
    .per_log_chi2 = -3.15F,
    .range_tail = 3,
    .per_log_sigma_over_range = 0.5F,
    .per_log_significance = 2, /* of the flight */
    .k0s_sigma_gev = 0.008F,   /* these three only choose the published species */
    .lambda_sigma_gev = 0.003F,
    .peak_log_odds = 6, /* for a mass on its peak, over one far from it */

    .k0s_window_gev = 0.07F, /* each way; wide enough to leave side bands */
    .k0s_log_odds = -0.05F,
    .k0s_per_log_pt = -0.33F,

    .lambda_window_gev = 0.03F,
    .lambda_log_odds = 1.95F,
    .lambda_per_log_pt = 1.95F,
    .lambda_per_log_proton_pt = -1.6F,

    .photon_window_gev = 0.06F,
    .photon_log_odds = 3.15F, /* 1 under the fit's, as chance pairs of this kind lie under the Λ */
    .photon_per_gev = -58,
    .photon_per_log_pt = -2.4F,
    .photon_per_log_p = 1.75F,
    .photon_per_cm = -0.011F,
    .photon_per_log_flight = 1.15F,
    .photon_flight_floor_cm = 3,
};

#endif
