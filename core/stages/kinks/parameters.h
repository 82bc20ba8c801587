/* The numbers of the search for kinks. docs/kinks.md has the equations that they enter, and
 * docs/method.md explains the words in brackets, which say where each came from. */
#ifndef TPCD_CORE_STAGES_KINKS_PARAMETERS_H
#define TPCD_CORE_STAGES_KINKS_PARAMETERS_H

#include "core/base/portable.h"

enum { TPCD_BORDER_ROWS = 64 }; /* around a vertex, among which the border is sought (bound) */

TPCD_PARAMETERS struct {
    float min_trial_gain, min_drop_score;
    uint32_t min_part_hits;
    float long_leg_rows, clear_gain, max_broken_share, broken_slack;
    int32_t min_leg_hits;
    float max_gap_cm, max_overlap_cm, max_aside_cm;
    int vertex_iterations;
    float vertex_spread_cm, vertex_floor_cm2;
    float trace_angle_sigma, max_meeting_chi2, min_row_probability;

    float max_change_chi2, per_gain_sigma, max_gain_sigmas;
    float max_pointing_chi2, pointing_floor_cm2;
    float light_dedx_mips, max_heaviness, per_log_heaviness;
    float trial_offset, trial_per_log_gain, trial_per_log_rows, trial_per_snp2, near_miss_chi2;
    float trial_per_log_near_miss, trial_per_log_miss, secondary_miss_chi2, bending_doubt_cm;
    float break_offset, break_per_log_chi2, break_per_log_gain, max_mended_chi2;
    float break_per_log_pointing, break_per_snp2, break_per_log_hits, break_per_log_upper_hits;
    float break_per_cm, break_per_missing_gev;
    float kink_offset, kink_per_log_chi2, kink_per_log_angle, angle_floor, kink_per_log_momentum;
    float least_qt_gev, kink_per_missing_gev, kink_per_gap_cm, kink_per_overlap_cm, kink_per_chi2;
} tpcd_kink_parameters = {
    /* Which lists are parted on trial (empirical). */
    .min_trial_gain = 0.45F, /* in χ², over kinks.break_chi2 */
    .min_drop_score = 3,     /* of the trial, if a part is too short to be fitted */
    .min_part_hits = 6,      /* a shorter part is dropped */

    /* A frame in which too many break (empirical). */
    .long_leg_rows = 0.67F,   /* of the detector's, with a hit */
    .clear_gain = 1.5F,       /* in χ², over kinks.break_chi2 */
    .max_broken_share = 0.3F, /* of the long legs: 0.05 to 0.2 with a right calibration */
    .broken_slack = 12,       /* legs besides, for a small frame's chance */

    /* Which inner ends an outer end looks at (empirical). */
    .min_leg_hits = 10, /* of a mother and of a daughter */
    .max_gap_cm = 30,   /* along its helix */
    .max_overlap_cm = 20,
    .max_aside_cm = 8,

    /* The vertex; vertex.h has the formula (empirical). */
    .vertex_iterations = 2,
    .vertex_spread_cm = 6,
    .vertex_floor_cm2 = 0.002F, /* added to Vy and Vz */

    /* The border between the legs; locate.h has the formula (empirical). */
    .trace_angle_sigma = 0.1F, /* of snp and of tgl, before the first hit */
    .max_meeting_chi2 = 25,
    .min_row_probability = 0.75F,

    /* The scores of odds.h (fitted to collisions that Geant4 followed, and rounded). The
     * offsets are raised beyond even odds: a missed decay costs more than a parted track. */
    .max_change_chi2 = 1000,
    .per_gain_sigma = 0.4F,
    .max_gain_sigmas = 8,
    .max_pointing_chi2 = 1000,
    .pointing_floor_cm2 = 0.01F, /* added to the variance at the beam line */
    .light_dedx_mips = 2,
    .max_heaviness = 2.5F,
    .per_log_heaviness = 12,
    .trial_offset = 7.3F,
    .trial_per_log_gain = 5.2F, /* of the fit's gain in χ², over kinks.break_chi2 */
    .trial_per_log_rows = 3.2F, /* of the shorter part */
    .trial_per_snp2 = 8,        /* raised from 5, which parts too many loopers' legs */
    .near_miss_chi2 = 30,
    .trial_per_log_near_miss = 2.55F,
    .trial_per_log_miss = 0.95F,
    .secondary_miss_chi2 = 300, /* from which half of the map's doubt counts (empirical) */
    .bending_doubt_cm = 0.45F,  /* of a secondary: halves its gain (empirical) */
    .break_offset = -8,
    .break_per_log_chi2 = 2.2F,
    .break_per_log_gain = 2.8F,
    .max_mended_chi2 = 100,
    .break_per_log_pointing = 0.8F, /* of the χ² by which the lower part points better */
    .break_per_snp2 = 3.3F,
    .break_per_log_hits = 1.35F, /* of the shorter part */
    .break_per_log_upper_hits = 0.7F,
    .break_per_cm = 0.17F, /* from the vertex to the outer part's first hit */
    .break_per_missing_gev = 85,
    .kink_offset = -17,
    .kink_per_log_chi2 = 3.3F,
    .kink_per_log_angle = 4,
    .angle_floor = 0.003F,         /* rad */
    .kink_per_log_momentum = 6.3F, /* of 1 + p in GeV/c */
    .least_qt_gev = 0.02F,         /* most decays of pions have more, and most scatterings less */
    .kink_per_missing_gev = 450,
    .kink_per_gap_cm = 0.25F,
    .kink_per_overlap_cm = 0.45F,
    .kink_per_chi2 = 0.6F,
};

#endif
