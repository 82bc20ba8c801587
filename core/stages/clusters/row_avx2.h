/* The cluster finder for one row, shaped for a CPU core with AVX2. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_ROW_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_ROW_AVX2_H

#include "core/stages/clusters/masks_avx2.h"

/* One thread's. */
typedef struct {
    tpcd_strip strip;
    tpcd_fired_bins fired;
} tpcd_row_finder;

typedef struct {
    size_t count;
    uint32_t noisy_pads;
} tpcd_row_outcome;

/* Writes the clusters to `ordered`. That and `found` have room for one for each digit, and spare.
 */
tpcd_row_outcome tpcd_cluster_row_avx2(tpcd_row_finder *finder, tpcd_row_digits *row,
                                       tpcd_cluster_words found, tpcd_cluster_words ordered);

#endif
