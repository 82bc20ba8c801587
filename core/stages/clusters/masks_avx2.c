#include "core/stages/clusters/masks_avx2.h"

/* Whether some pad fires often enough that it could be noisy. */
static bool any_pad_is_busy(const tpcd_row_digits *row, uint32_t window)
{
    /* A run of bins that makes a pad noisy covers one whole stretch of half its length. */
    const uint32_t stretch_bins = (uint32_t)tpcd_cluster_parameters.noisy_run_bins / 2;
    uint16_t total[TPCD_MAX_PADS] = {0}, greatest = 0, greatest_in_all = 0;
    const size_t pads = ((size_t)row->pads + 15) / 16 * 16;
    tpcd_row_span left[TPCD_ROW_RUNS] = {tpcd_run_of(row, 0), tpcd_run_of(row, 1)};
    for (uint32_t time = 0; time < window; time += stretch_bins) {
        uint16_t fired[TPCD_MAX_PADS] = {0};
        for (int run = 0; run < TPCD_ROW_RUNS; run++) {
            const size_t end = tpcd_first_at(row->digits.cell, left[run],
                                             (int)TPCD_MIN(time + stretch_bins, window));
#pragma GCC unroll 8
            for (size_t i = left[run].first; i < end; i++)
                fired[row->digits.signal[i].pad]++;
            left[run].first = end;
        }
        for (size_t pad = 0; pad < pads; pad++) {
            total[pad] += fired[pad];
            greatest = TPCD_MAX(greatest, fired[pad]);
        }
    }
    for (size_t pad = 0; pad < pads; pad++)
        greatest_in_all = TPCD_MAX(greatest_in_all, total[pad]);
    return greatest >= stretch_bins || 2U * greatest_in_all >= window;
}

uint32_t tpcd_mask_noisy_pads_avx2(tpcd_row_finder *f, const tpcd_row_digits *row)
{
    const uint32_t window = TPCD_MIN(row->bins, (uint32_t)TPCD_NOISY_WINDOW_BINS);
    if (!row->detector->config.mask_noisy_pads || !any_pad_is_busy(row, window))
        return 0;
    bool saturated[TPCD_MAX_PADS] = {false};
    memset(f->fired, 0, (size_t)tpcd_noisy_window_words(row->bins) * sizeof f->fired[0]);
    for (size_t i = 0; i < row->count; i++) {
        const uint32_t time = row->digits.cell[i] / TPCD_LINE_CELLS;
        if (time >= window)
            continue;
        const tpcd_signal signal = row->digits.signal[i];
        f->fired[time / 32][signal.pad] |= 1U << time % 32;
        saturated[signal.pad] |= signal.charge >= tpcd_cluster_parameters.saturated_charge;
    }
    uint32_t noisy = 0;
    for (uint32_t pad = 0; pad < row->pads; pad++) {
        if (!saturated[pad] &&
            tpcd_pad_is_noisy((const uint32_t *)f->fired + pad, TPCD_MAX_PADS, row->bins)) {
            f->healthy[TPCD_STRIP_MARGIN_PADS + pad] = 0;
            noisy++;
        }
    }
    return noisy;
}

bool tpcd_mask_listed_pads_avx2(tpcd_row_finder *f, const tpcd_row_digits *row)
{
    const uint32_t *listed = row->detector->flawed_pads;
    bool any = false;
    for (uint32_t pad = 0; listed && pad < row->pads; pad++) {
        if (listed[(size_t)row->all_row * row->detector->pad_words + pad / 32] >> pad % 32 & 1) {
            f->healthy[TPCD_STRIP_MARGIN_PADS + pad] = 0;
            any = true;
        }
    }
    return any;
}
