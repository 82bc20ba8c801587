/* The numbers for close tracks. docs/bundles.md has the equations that they enter, and
 * docs/method.md explains the words in brackets, which say where each came from. */
#ifndef TPCD_CORE_STAGES_BUNDLES_PARAMETERS_H
#define TPCD_CORE_STAGES_BUNDLES_PARAMETERS_H

#include "core/base/portable.h"

enum { TPCD_MAX_BUNDLE_NEIGHBOURS = 12 }; /* of a strand (bound) */

TPCD_PARAMETERS struct {
    float max_qpt, max_turn, qpt_slack, qpt_sigmas;
    float near_cm, search_cm, double_dedx_mips;
    int radii, min_near_radii;
    uint32_t max_searched_legs;

    int rounds, parting_round;
    float window_cm, typical_sample_mips;
    float merged_variance, fraction_variance, spread_gain, max_spread_chi2, half_weight_chi2;
    float start_sigma_cm, dip_bend_sigma_cm, beam_sigma_cm, origin_sigma_cm, origin_inflation;
    float origin_max_chi2;

    float score_own, score_per_log_charge, score_max_shared, score_min_strongest, min_score;

    float excess_above_log_charge, max_row_excess, min_excess, parting_sigmas;
    int min_twin_rows, min_rival_rows;

    float cloud_sigma_cm, min_share, max_shared_distance_cm, max_chi2, min_explained;
    int min_shared_rows;
} tpcd_bundle_parameters = {
    /* Which legs are strands (empirical, unless marked). */
    .max_qpt = 0.67F,   /* c/GeV: scattering in the gas is then far below a cluster's error */
    .max_turn = 0.3F,   /* rad, from the beam line to the last row */
    .qpt_slack = 0.67F, /* c/GeV, by which the leg's own q/pT may exceed its axis's, besides */
    .qpt_sigmas = 3,    /* so many of its errors */
    .near_cm = 1.5F,    /* between two axes, on `min_near_radii` of `radii` */
    .search_cm = 6,     /* along the drift, at the middle radius */
    .double_dedx_mips = 2,
    .radii = 11,
    .min_near_radii = 2,
    .max_searched_legs = 256, /* (bound) */

    /* Picking hits and fitting them (empirical, unless marked). */
    .rounds = 8,
    .parting_round = 2, /* before which a strand may become two */
    .window_cm = 1.1F,
    .typical_sample_mips = 2,  /* a stiff track's typical sample of dE/dx */
    .merged_variance = 0.4F,   /* of a cluster's own, which allows for an overlap already */
    .fraction_variance = 0.3F, /* times the strands' mean squared distance from their centre */
    .spread_gain = 3,          /* speeds up the strands' parting or closing */
    .max_spread_chi2 = 5,
    .half_weight_chi2 = 8,
    .start_sigma_cm = 10,       /* of an offset's three terms: it leaves the result to the hits */
    .dip_bend_sigma_cm = 0.01F, /* but for the last in z, which is a straight line */
    .beam_sigma_cm = 0.1F,      /* of a primary's distance from the beam line, besides scattering */
    .origin_sigma_cm = 0.15F,   /* the same along it, from a neighbour's */
    .origin_inflation = 4,      /* of a fit's variance there, since other tracks' hits pull it */
    .origin_max_chi2 = 9,       /* beyond it a strand is drawn to the origin less and less */

    /* Where a strand ends; the tracker's score has the other terms (empirical). */
    .score_own = 1.5F,
    .score_per_log_charge = 2.2F,
    .score_max_shared = 1,
    .score_min_strongest = 0.2F,
    .min_score = 10,

    /* A strand that is two particles (empirical). */
    .excess_above_log_charge = 0.55F,
    .max_row_excess = 0.5F,
    .min_excess = 5,
    .parting_sigmas = 1.4F, /* of the residuals, by which each starts from their middle */
    .min_twin_rows = 4,     /* on which each has a cluster of its own */
    .min_rival_rows = 10,   /* shared with a strand that has the greater excess */

    /* The hits that a strand keeps (empirical). */
    .cloud_sigma_cm = 0.35F,
    .min_share = 0.85F, /* of an equal one */
    .max_shared_distance_cm = 0.36F,
    .max_chi2 = 8,
    .min_explained = 0.7F, /* rows that fit, over the leg's old ones; else it stays as it was */
    .min_shared_rows = 6,  /* likewise */
};

#endif
