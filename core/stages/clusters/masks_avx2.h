/* The pads of a row that must give no peak. Few rows have a noisy one, so the strips first keep a
 * rough count, and only a row with a *busy* pad is judged by the rule. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_MASKS_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_MASKS_AVX2_H

#include "core/stages/clusters/strip_avx2.h"

typedef struct {
    uint32_t bins[TPCD_LINE_CELLS]; /* by column: at least those with charge so far */
    bool settled;                   /* too few bins are left for any pad to have charge in half */
} tpcd_pad_watch;

/* Counts a mapped strip into a watch that started as zeros. Returns whether a pad is busy for long
 * enough that its run of bins could make it noisy. */
bool tpcd_watch_pads_avx2(tpcd_pad_watch *watch, const tpcd_strip *s);

/* After the strips: whether a pad is busy so often that it could be noisy. */
bool tpcd_any_pad_is_often_busy_avx2(const tpcd_pad_watch *watch, const tpcd_row_digits *row);

typedef struct {
    uint32_t bits[TPCD_NOISY_WINDOW_WORDS][TPCD_MAX_PADS];
} tpcd_fired_bins;

/* Masks those that the row's digits show to be noisy, and returns how many. */
uint32_t tpcd_mask_noisy_pads_avx2(tpcd_strip *s, tpcd_fired_bins *fired);

/* Masks those that the detector lists as flawed, and no others. */
void tpcd_mask_listed_pads_avx2(tpcd_strip *s);

#endif
