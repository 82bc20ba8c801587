/* The numbers of the cluster finder, besides the thresholds in the configuration. Charges are in
 * 1/16 ADC count. docs/method.md explains the words in brackets, which say where each came from. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_PARAMETERS_H
#define TPCD_CORE_STAGES_CLUSTERS_PARAMETERS_H

#include "core/model/frame.h"

/* These also size arrays and masks. */
enum {
    TPCD_NOISY_WINDOW_BINS = 4000, /* pads are judged on this much of the frame's start (ALICE) */

    /* A *rival* is a higher peak within this distance of another (ALICE). */
    TPCD_RIVAL_PADS = 2,
    TPCD_RIVAL_BINS = 3,

    /* A cluster depends on the digits up to so many bins from its peak (derived). It sums cells 2
     * bins away; those are shared with peaks 2 further; those have rivals 3 further; and whether a
     * rival is a peak depends on cells 1 further. */
    TPCD_HALO_BINS = 8,
};

TPCD_PARAMETERS struct {
    int noisy_run_bins, noisy_min_bins, saturated_charge;

    int valley_depth, valley_depth_255ths;

    int edge_pads;
} tpcd_cluster_parameters = {
    /* Noisy pads. */
    .noisy_run_bins = 200, /* successive bins with charge make a pad noisy (ALICE) */
    .noisy_min_bins = 32,  /* or one pulse would fill half of a very short frame (guard) */
    .saturated_charge = 700 * TPCD_CHARGE_UNIT, /* a pad that reaches this is not noisy (ALICE) */

    /* A valley lies below a peak by more than both of these (ALICE). */
    .valley_depth = 10 * TPCD_CHARGE_UNIT,
    .valley_depth_255ths = 76, /* of the peak's charge */

    /* A peak on so many pads at either end of a row gives an edge cluster (ALICE). */
    .edge_pads = 2,
};

#endif
