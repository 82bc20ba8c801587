/* The numbers of the merger. It moves states with the tracker's mass and the fit's greatest snp,
 * and the configuration has its χ² cut. docs/method.md explains the words in brackets, which say
 * where each came from. */
#ifndef TPCD_CORE_STAGES_MERGER_PARAMETERS_H
#define TPCD_CORE_STAGES_MERGER_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    int min_free_rows;
    float max_gap_cm, max_overlap_cm, max_crossing_gap_cm, time_slack_bins;
    uint32_t max_ends_per_sector;

    float quick_sigmas2, quick_tgl_slack, quick_qpt_slack, rank_cm2_per_cm;

    float inflation, max_variance_cm2, crossing_chi2, chi2_per_cm, trigger_slack_cm;
    uint32_t crossing_min_hits;
} tpcd_merger_parameters = {
    /* Which inner ends an outer end looks at (empirical, unless marked). The distances are
     * transverse paths, which the track's tgl turns into a window of time. */
    .min_free_rows = 4, /* beyond an end, or nothing can continue it */
    .max_gap_cm = 80,
    .max_overlap_cm = 40,
    .max_crossing_gap_cm = 20,   /* for a partner across the central electrode */
    .time_slack_bins = 4,        /* added at both ends of the window */
    .max_ends_per_sector = 4096, /* (bound) */

    /* The quick comparison of tgl and qpt (empirical). match.h has the formula. */
    .quick_sigmas2 = 25,
    .quick_tgl_slack = 0.014F, /* in rad of dip angle, roughly */
    .quick_qpt_slack = 0.07F,  /* relative */
    .rank_cm2_per_cm = 0.01F,  /* of the gap, in ranking too many partners */

    /* The full comparison (empirical). */
    .inflation = 2,        /* of both ends' covariances */
    .max_variance_cm2 = 2, /* of the difference in y or in z */
    .crossing_chi2 = 3,    /* added across the electrode, where z tests little */
    .chi2_per_cm = 0.2F,   /* of the gap, only in choosing between partners */

    .trigger_slack_cm = 0.6F, /* of drift, by which a crossing's time may miss the trigger's */
    .crossing_min_hits = 10,  /* for one side of a given list to be fitted alone (empirical) */
};

#endif
