#include "core/stages/clusters/masks_avx2.h"

enum {
    /* A run of bins that makes a pad noisy covers one half of some strip's own time. */
    HALF_BINS = TPCD_STRIP_BINS / 2,
    COUNTED_CELLS_PER_DIGIT = 40,
};

static uint32_t window_of(const tpcd_row_digits *row)
{
    return TPCD_MIN(row->bins, (uint32_t)TPCD_NOISY_WINDOW_BINS);
}

static size_t columns_of(const tpcd_row_digits *row)
{
    const size_t step = TPCD_VECTOR_CELLS;
    return (row->pads + TPCD_STRIP_MARGIN_PADS + step - 1) / step * step;
}

/* Returns whether a pad has charge throughout a half. */
static bool count_in_map(tpcd_pad_watch *watch, const tpcd_strip *s)
{
    const __m256i zero = _mm256_setzero_si256(), whole = _mm256_set1_epi16(HALF_BINS);
    __m256i full = zero;
    for (size_t column = 0, columns = columns_of(s->row); column < columns;
         column += TPCD_VECTOR_CELLS) {
        const uint16_t *cells = s->level + (size_t)TPCD_FIRST_OWN_LINE * TPCD_LINE_CELLS + column;
        __m256i halves[2] = {whole, whole};
#pragma GCC unroll 10
        for (size_t line = 0; line < HALF_BINS; line++) {
            for (size_t k = 0; k < 2; k++) {
                const __m256i level =
                    tpcd_load256(cells + (k * HALF_BINS + line) * TPCD_LINE_CELLS);
                halves[k] = _mm256_add_epi16(halves[k], _mm256_cmpeq_epi16(level, zero));
            }
        }
        full = _mm256_or_si256(full,
                               _mm256_cmpeq_epi16(_mm256_max_epi16(halves[0], halves[1]), whole));
        uint16_t bins[TPCD_VECTOR_CELLS];
        tpcd_store256(bins, _mm256_add_epi16(halves[0], halves[1]));
        for (size_t k = 0; k < TPCD_VECTOR_CELLS; k++)
            watch->bins[column + k] += bins[k];
    }
    return _mm256_movemask_epi8(full);
}

static void count_in_list(tpcd_pad_watch *watch, const tpcd_strip *s)
{
    uint32_t *by_pad = watch->bins + TPCD_STRIP_MARGIN_PADS;
    const tpcd_signal *signal = s->row->digits.signal;
    for (int run = 0; run < TPCD_ROW_RUNS; run++) {
        size_t i = s->runs[run].first;
        for (; i + 4 <= s->runs[run].end; i += 4) {
            const size_t pads[4] = {signal[i].pad, signal[i + 1].pad, signal[i + 2].pad,
                                    signal[i + 3].pad};
            for (size_t k = 0; k < 4; k++)
                by_pad[pads[k]]++;
        }
        for (; i < s->runs[run].end; i++)
            by_pad[signal[i].pad]++;
    }
}

/* Whether a pad has charge on some evenly spaced lines of a half. */
static bool any_pad_seems_full(const tpcd_strip *s)
{
    enum { SAMPLES = 5 };
    __m256i full = _mm256_setzero_si256();
    for (size_t column = 0, columns = columns_of(s->row); column < columns;
         column += TPCD_VECTOR_CELLS) {
        for (size_t half = 0; half < 2; half++) {
            const size_t first = TPCD_FIRST_OWN_LINE + half * HALF_BINS;
            __m256i all = _mm256_set1_epi16(1); /* a level is odd */
            for (size_t line = first; line < first + HALF_BINS; line += HALF_BINS / SAMPLES)
                all =
                    _mm256_and_si256(all, tpcd_load256(s->level + line * TPCD_LINE_CELLS + column));
            full = _mm256_or_si256(full, all);
        }
    }
    return !_mm256_testz_si256(full, full);
}

/* Even if it has charge in so many bins besides those counted. */
static bool any_pad_could_be_busy(const tpcd_pad_watch *watch, const tpcd_row_digits *row,
                                  uint32_t uncounted)
{
    if (2 * uncounted >= window_of(row))
        return true;
    uint32_t most = 0;
    for (size_t i = 0, columns = columns_of(row); i < columns; i++)
        most = TPCD_MAX(most, watch->bins[i]);
    return 2 * (most + uncounted) >= window_of(row);
}

bool tpcd_watch_pads_avx2(tpcd_pad_watch *watch, const tpcd_strip *s)
{
    assert(2 * HALF_BINS <= tpcd_cluster_parameters.noisy_run_bins);
    const uint32_t own_time = (uint32_t)(s->first_time + TPCD_FIRST_OWN_LINE);
    if (own_time >= window_of(s->row))
        return false;
    watch->settled =
        watch->settled || !any_pad_could_be_busy(watch, s->row, window_of(s->row) - own_time);
    if ((!watch->settled && tpcd_strip_is_dense(s, COUNTED_CELLS_PER_DIGIT)) ||
        (s->digit_count >= HALF_BINS && any_pad_seems_full(s)))
        return count_in_map(watch, s);
    if (!watch->settled)
        count_in_list(watch, s);
    return false;
}

bool tpcd_any_pad_is_often_busy_avx2(const tpcd_pad_watch *watch, const tpcd_row_digits *row)
{
    return !watch->settled && any_pad_could_be_busy(watch, row, 0);
}

static void mask(tpcd_strip *s, uint32_t pad)
{
    s->healthy[TPCD_STRIP_MARGIN_PADS + pad] = 0;
    s->any_masked = true;
}

uint32_t tpcd_mask_noisy_pads_avx2(tpcd_strip *s, tpcd_fired_bins *fired)
{
    const tpcd_row_digits *row = s->row;
    const uint32_t window = window_of(row);
    bool saturated[TPCD_MAX_PADS] = {false};
    memset(fired, 0, (size_t)tpcd_noisy_window_words(row->bins) * sizeof fired->bits[0]);
    for (size_t i = 0; i < row->count; i++) {
        const uint32_t time = row->digits.cell[i] / TPCD_LINE_CELLS;
        if (time >= window)
            continue;
        const tpcd_signal signal = row->digits.signal[i];
        fired->bits[time / 32][signal.pad] |= 1U << time % 32;
        saturated[signal.pad] |= signal.charge >= tpcd_cluster_parameters.saturated_charge;
    }
    uint32_t noisy = 0;
    for (uint32_t pad = 0; pad < row->pads; pad++) {
        if (!saturated[pad] &&
            tpcd_pad_is_noisy((const uint32_t *)fired->bits + pad, TPCD_MAX_PADS, row->bins)) {
            mask(s, pad);
            noisy++;
        }
    }
    return noisy;
}

void tpcd_mask_listed_pads_avx2(tpcd_strip *s)
{
    const tpcd_row_digits *row = s->row;
    for (size_t column = 0; column < TPCD_LINE_CELLS; column++)
        s->healthy[column] = 1;
    s->any_masked = false;
    const uint32_t *listed = row->detector->flawed_pads;
    for (uint32_t pad = 0; listed && pad < row->pads; pad++)
        if (listed[(size_t)row->all_row * row->detector->pad_words + pad / 32] >> pad % 32 & 1)
            mask(s, pad);
}
