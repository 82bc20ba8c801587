/* The choices that packing makes. None is part of the format: a message carries those that its
 * reader needs. docs/method.md explains the words in brackets, which say where each came from. */
#ifndef TPCD_CORE_STAGES_PACKING_PARAMETERS_H
#define TPCD_CORE_STAGES_PACKING_PARAMETERS_H

#include "core/base/portable.h"

enum {
    /* A block is one thread's work on a GPU, and costs about 30 bytes (empirical). */
    TPCD_BLOCK_CLUSTERS = 2048,

    /* The tables come from every third cluster, or from about so many (empirical). */
    TPCD_LEAST_SAMPLE_STRIDE = 3,
    TPCD_SAMPLE_CLUSTERS = 1 << 19,

    TPCD_STREAK_NEIGHBOURS =
        16, /* on each side in time, among a row's loose clusters (empirical) */

    /* These change no result. */
    TPCD_LOOSE_MARGIN = 32,         /* for loads beyond a batch's clusters */
    TPCD_CLUSTERS_PER_STRETCH = 64, /* that one item counts and lists */
    TPCD_MOST_HISTOGRAMS = 8,       /* so that threads seldom count in the same one */
};

TPCD_PARAMETERS struct {
    float looper_pt_gev, streak_pads, streak_cm, streak_least_returns;
    float stiff_softness, medium_softness;

    int same_row_candidates, next_row_candidates;
    float next_row_before_cells, link_floor_cells, next_row_factor, max_link_cost;
    uint32_t max_links_on_row;

    uint32_t least_table_symbols;
} tpcd_packing_parameters = {
    .looper_pt_gev = 0.05F, /* (ALICE) */

    /* A streak's clusters lie this near, and outnumber twice those of chance by this (empirical).
     */
    .streak_pads = 1,
    .streak_cm = 50,
    .streak_least_returns = 2,

    /* The greatest |q/pT| of two kinds of chain, in c/GeV at 5 kG (empirical). */
    .stiff_softness = 2.5F,
    .medium_softness = 7,

    /* Links between loose clusters; loose.h has the cost (all empirical). */
    .same_row_candidates = 8,
    .next_row_candidates = 4,
    .next_row_before_cells = 2,
    .link_floor_cells = 1,
    .next_row_factor = 1.5F,
    .max_link_cost = 11,
    .max_links_on_row = 256, /* bounds the chain that one thread follows */

    .least_table_symbols =
        32, /* a rarer context's table would cost more than it saves (empirical) */
};

#endif
