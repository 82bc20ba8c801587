/* The cluster finder for one row, shaped for a CPU core with AVX2. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_ROW_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_ROW_AVX2_H

#include "core/stages/clusters/digits_avx2.h"

enum {
    TPCD_STRIP_BINS = 200,
    TPCD_STRIP_LINES = TPCD_STRIP_BINS + 2 * TPCD_HALO_BINS + 2, /* and an empty one at each end */
    TPCD_STRIP_MARGIN_PADS = 8,
    TPCD_QUIET_LINES = 5, /* follow in the maps, and are never written */
    TPCD_STRIP_CELLS = (TPCD_STRIP_LINES + TPCD_QUIET_LINES) * TPCD_LINE_CELLS,
    TPCD_STRIP_PEAKS = TPCD_STRIP_LINES * TPCD_MAX_PADS / 4 + TPCD_MAX_PADS,
    TPCD_PAIRS_PER_PEAK = 13, /* a peak has at most 24 others within four pads and bins */
};

/* They start as zeros, and a row leaves them so by erasing what it wrote. */
typedef struct {
    uint16_t charge[TPCD_STRIP_CELLS];
    uint16_t mark[TPCD_STRIP_CELLS]; /* the peaks that have a share in each cell */
} tpcd_strip_maps;

typedef struct {
    uint16_t first, second; /* places in the list of peaks */
} tpcd_peak_pair;

/* One thread's. Only the maps need a first value. */
typedef struct {
    tpcd_strip_maps maps;
    uint16_t healthy[TPCD_LINE_CELLS]; /* by column: 1, or 0 on a noisy pad */
    uint32_t found[TPCD_ROW_RUNS][TPCD_STRIP_PEAKS];
    uint16_t peaks[TPCD_STRIP_PEAKS]; /* cells of the maps */
    uint16_t peak_line[TPCD_STRIP_PEAKS], peak_column[TPCD_STRIP_PEAKS];
    uint8_t suppressed[TPCD_STRIP_PEAKS], crowded[TPCD_STRIP_PEAKS];
    uint16_t sharers[TPCD_STRIP_PEAKS], own[TPCD_STRIP_PEAKS], own_marks[TPCD_STRIP_PEAKS];
    uint32_t fired[TPCD_NOISY_WINDOW_WORDS][TPCD_MAX_PADS];
    tpcd_peak_pair pairs[TPCD_STRIP_PEAKS * TPCD_PAIRS_PER_PEAK];
    tpcd_peak_pair rivals[TPCD_STRIP_PEAKS * TPCD_PAIRS_PER_PEAK]; /* the closest pairs */
} tpcd_row_finder;

typedef struct {
    size_t count;
    uint32_t noisy_pads;
} tpcd_row_outcome;

/* Writes the clusters in order. `clusters` has room for one for each digit. */
tpcd_row_outcome tpcd_cluster_row_avx2(tpcd_row_finder *finder, tpcd_row_digits *row,
                                       tpcd_packed_cluster *clusters);

#endif
