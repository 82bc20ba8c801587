#include "core/stages/clusters/digits_avx2.h"

enum { PREFETCH_CHUNKS = 3, PREFETCH_LINES = 8 };

static void unpack(const tpcd_chunk *chunk, uint32_t row, tpcd_digit_columns to)
{
    const size_t first = chunk->row[row].first, count = chunk->row[row].count;
    const uint32_t *words = chunk->words + first;
    const __m256i first_cell = _mm256_set1_epi32((int)(chunk->first_time * TPCD_LINE_CELLS));
    const __m256i time_and_pad = _mm256_set1_epi32(UINT8_MAX << 16 | TPCD_WORD_TIME_MASK);
    for (size_t i = 0; i < count; i += 8) {
        const __m256i word = tpcd_load256(words + i);
        const __m256i halves = _mm256_and_si256(
            _mm256_blend_epi16(word, _mm256_slli_epi32(word, 16 - TPCD_WORD_TIME_BITS), 0xaa),
            time_and_pad);
        const __m256i cell =
            _mm256_madd_epi16(halves, _mm256_set1_epi32(1 << 16 | TPCD_LINE_CELLS));
        tpcd_store256(to.cell + i, _mm256_add_epi32(cell, first_cell));
        tpcd_store256(to.signal + i, _mm256_srli_epi32(word, TPCD_WORD_TIME_BITS - 8));
    }
    for (size_t i = 0; chunk->wide && i < count; i++)
        to.cell[i] +=
            ((uint32_t)chunk->high_times[first + i] << TPCD_WORD_TIME_BITS) * TPCD_LINE_CELLS;
}

static void gather(tpcd_row_digits *r, const tpcd_chunk *chunks, size_t chunk_count)
{
    const uint32_t row = r->all_row % (uint32_t)r->detector->rows;
    r->count = 0;
    for (size_t i = 0; i < chunk_count; i++) {
        const tpcd_chunk *later = &chunks[TPCD_MIN(i + PREFETCH_CHUNKS, chunk_count - 1)];
        for (size_t line = 0; line < PREFETCH_LINES; line++)
            TPCD_PREFETCH(later->words, later->row[row].first + 16 * line);
        if (chunks[i].row[row].count)
            unpack(&chunks[i], row,
                   (tpcd_digit_columns){r->digits.cell + r->count, r->digits.signal + r->count});
        r->count += chunks[i].row[row].count;
    }
}

typedef struct {
    bool valid, by_cell;
} verdict;

static uint32_t greatest_lane(__m256i values)
{
    uint32_t lanes[8], greatest = 0;
    tpcd_store256(lanes, values);
    for (size_t k = 0; k < 8; k++)
        greatest = TPCD_MAX(greatest, lanes[k]);
    return greatest;
}

static verdict inspect(const tpcd_row_digits *r)
{
    uint32_t *cell = r->digits.cell;
    tpcd_signal *signal = r->digits.signal;
    const size_t count = r->count;
    for (size_t k = 0; k < TPCD_SPARE_DIGITS; k++) { /* they change no verdict */
        cell[count + k] = cell[count - 1] + 1 + (uint32_t)k;
        signal[count + k] = signal[0];
    }
    __m256i rising = _mm256_set1_epi32(-1), least = rising, most = _mm256_setzero_si256();
    for (size_t step = 0; step < count; step += 16) {
        for (size_t i = step; i < step + 16; i += 8) {
            rising = _mm256_and_si256(
                rising, _mm256_cmpgt_epi32(tpcd_load256(cell + i + 1), tpcd_load256(cell + i)));
            least = _mm256_min_epu32(least, tpcd_load256(signal + i));
            most = _mm256_max_epu8(most, tpcd_load256(signal + i));
        }
    }
    const bool by_cell = tpcd_mask_of(rising) == 0xff;
    uint32_t last_cell = 0;
    for (size_t i = by_cell ? count - 1 : 0; i < count; i++)
        last_cell = TPCD_MAX(last_cell, cell[i]);
    const uint32_t last_pad = greatest_lane(_mm256_slli_epi32(most, 16)) >> 24;
    const bool all_charged = !tpcd_mask_of(_mm256_cmpeq_epi16(least, _mm256_setzero_si256()));
    return (verdict){last_cell < r->bins * TPCD_LINE_CELLS && all_charged && last_pad < r->pads,
                     by_cell};
}

/* The first digit after this one whose time is earlier than its predecessor's, or the count. */
static size_t end_of_run(const tpcd_row_digits *r, size_t first)
{
    const __m256i pad = _mm256_set1_epi32(UINT8_MAX);
    for (size_t i = first; i + 1 < r->count; i += 8) {
        __m256i line[2];
        for (size_t k = 0; k < 2; k++)
            line[k] = _mm256_sub_epi32(
                tpcd_load256(r->digits.cell + i + k),
                _mm256_and_si256(_mm256_srli_epi32(tpcd_load256(r->digits.signal + i + k), 8),
                                 pad));
        const uint32_t earlier =
            (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi32(line[0], line[1]));
        if (earlier)
            return TPCD_MIN(i + 1 + (size_t)tpcd_trailing_zeros(earlier) / 4, r->count);
    }
    return r->count;
}

static void drop_and_calibrate(tpcd_row_digits *r)
{
    const tpcd_digit_columns d = r->digits;
    const uint32_t end_cell = r->bins * TPCD_LINE_CELLS, pads = r->pads;
    size_t kept = 0;
    for (size_t i = 0, count = r->count; i < count; i++) {
        const uint32_t cell = d.cell[i];
        tpcd_signal signal = d.signal[i];
        const tpcd_any_digit digit = {0, 0, signal.pad, signal.charge};
        if (cell >= end_cell || signal.pad >= pads) {
            r->out_of_range++;
        } else if (tpcd_has_signal(r->detector, r->all_row, digit)) {
            signal.charge = tpcd_calibrated_charge(r->detector, r->all_row, digit);
            d.cell[kept] = cell;
            d.signal[kept] = signal;
            if (signal.charge)
                kept++;
            else
                r->on_dead_pads++;
        }
    }
    r->count = kept;
}

/* A stable counting sort. */
TPCD_INLINE void sort(tpcd_row_digits *r, bool by_pad)
{
    const tpcd_digit_columns from = r->digits, to = r->spare;
    const size_t keys = by_pad ? TPCD_MAX_PADS : r->bins, count = r->count;
    uint32_t *next = memset(r->tallies, 0, keys * sizeof *next);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        next[by_pad ? from.signal[i].pad : from.cell[i] / TPCD_LINE_CELLS]++;
    for (uint32_t key = 0, first = 0; key < keys; key++) {
        const uint32_t tally = next[key];
        next[key] = first;
        first += tally;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint32_t cell = from.cell[i];
        const uint32_t place = next[by_pad ? from.signal[i].pad : cell / TPCD_LINE_CELLS]++;
        to.cell[place] = cell;
        to.signal[place] = from.signal[i];
    }
    r->digits = to;
    r->spare = from;
    r->second_run = count;
}

void tpcd_collect_row_avx2(tpcd_row_digits *row, const tpcd_chunk *chunks, size_t chunk_count)
{
    gather(row, chunks, chunk_count);
    const verdict v = inspect(row);
    if (!v.valid || row->detector->gain_factor || row->detector->pedestal || row->detector->level)
        drop_and_calibrate(row);
    row->second_run = v.by_cell ? row->count : end_of_run(row, 0);
    if (end_of_run(row, row->second_run) < row->count)
        sort(row, false);
    row->may_repeat = !v.by_cell;
}

void tpcd_drop_repeats_avx2(tpcd_row_digits *row)
{
    sort(row, true);
    sort(row, false);
    const tpcd_digit_columns d = row->digits;
    size_t kept = 0;
    for (size_t i = 0; i < row->count; i++) {
        if (kept && d.cell[kept - 1] == d.cell[i]) {
            d.signal[kept - 1].charge = TPCD_MAX(d.signal[kept - 1].charge, d.signal[i].charge);
        } else {
            d.cell[kept] = d.cell[i];
            d.signal[kept++] = d.signal[i];
        }
    }
    row->repeated += row->count - kept;
    row->count = row->second_run = kept;
    row->may_repeat = false;
}
