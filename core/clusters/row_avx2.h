/* The cluster finder for one row, shaped for a CPU core with AVX2. */
#ifndef TPCD_CORE_CLUSTERS_ROW_AVX2_H
#define TPCD_CORE_CLUSTERS_ROW_AVX2_H

#include "core/clusters/rules.h"

enum {
    TPCD_STRIP_BINS = 112,
    TPCD_STRIP_LINES = TPCD_STRIP_BINS + 2 * TPCD_HALO_BINS,
    TPCD_STRIP_MARGIN_PADS = 8,
    TPCD_STRIP_STRIDE = TPCD_MAX_PADS + 32, /* an odd number of cache lines */
    TPCD_STRIP_CELLS = (TPCD_STRIP_LINES + 2) * TPCD_STRIP_STRIDE,
    TPCD_STRIP_PEAKS = TPCD_STRIP_LINES * TPCD_MAX_PADS / 4 + TPCD_MAX_PADS,
};

/* One thread's. It starts as zeros, and a row leaves the maps so by erasing what it wrote. */
typedef struct {
    uint16_t charge[TPCD_STRIP_CELLS];
    uint16_t mark[TPCD_STRIP_CELLS];     /* first the peaks' charges, then each cell's sharers */
    uint16_t healthy[TPCD_STRIP_STRIDE]; /* by column: all ones, or 0 on a noisy pad */
    uint32_t fired[TPCD_NOISY_WINDOW_WORDS][TPCD_MAX_PADS];
    uint16_t cells[TPCD_STRIP_CELLS];
    uint16_t peaks[TPCD_STRIP_PEAKS], survivors[TPCD_STRIP_PEAKS];
    tpcd_cluster_sums sums[TPCD_STRIP_PEAKS];
    uint64_t repeated, noisy_pads; /* counted on from row to row */
} tpcd_row_finder;

typedef struct {
    const tpcd_detector *detector;
    uint32_t bins, all_row;
    const tpcd_digit *digits; /* in range, with charge up to the greatest, and by rising time */
    size_t count;
} tpcd_row_digits;

/* Writes the clusters in order and returns their number. `clusters` has room for count + 1. */
size_t tpcd_cluster_row_avx2(tpcd_row_finder *finder, const tpcd_row_digits *row,
                             tpcd_packed_cluster *clusters);

#endif
