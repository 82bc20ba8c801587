/* The pads of a row that must give no peak. Each function clears them in `f->healthy`. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_MASKS_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_MASKS_AVX2_H

#include "core/stages/clusters/row_avx2.h"

/* Those that the row's digits show to be noisy. Returns how many. */
uint32_t tpcd_mask_noisy_pads_avx2(tpcd_row_finder *f, const tpcd_row_digits *row);

/* Those that the detector lists as flawed. Returns whether there are any. */
bool tpcd_mask_listed_pads_avx2(tpcd_row_finder *f, const tpcd_row_digits *row);

#endif
