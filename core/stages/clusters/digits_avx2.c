#include "core/stages/clusters/digits_avx2.h"

enum { PREFETCH_CHUNKS = 4, PREFETCH_MAX_WORDS = 256, CACHE_LINE_WORDS = 16 };

static_assert(TPCD_LINE_CELLS == 256 + 32, "cells are made by two shifts");

static void unpack(const tpcd_chunk *chunk, uint32_t row, tpcd_digit_columns to)
{
    const size_t first = chunk->row[row].first, count = chunk->row[row].count;
    const uint32_t *words = chunk->words + first;
    const __m256i first_time = _mm256_set1_epi32((int)chunk->first_time);
    for (size_t i = 0; i < count; i += 8) {
        const __m256i word = tpcd_load256(words + i);
        const __m256i time = _mm256_add_epi32(
            _mm256_and_si256(word, _mm256_set1_epi32(TPCD_WORD_TIME_MASK)), first_time);
        const __m256i rest = _mm256_srli_epi32(word, TPCD_WORD_TIME_BITS);
        const __m256i line =
            _mm256_add_epi32(_mm256_slli_epi32(time, 8), _mm256_slli_epi32(time, 5));
        tpcd_store256(to.cell + i,
                      _mm256_add_epi32(line, _mm256_and_si256(rest, _mm256_set1_epi32(0xff))));
        tpcd_store256(to.signal + i, _mm256_slli_epi32(rest, 8));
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
        const size_t ahead = TPCD_MIN((size_t)later->row[row].count, (size_t)PREFETCH_MAX_WORDS);
        for (size_t k = 0; k < ahead; k += CACHE_LINE_WORDS)
            __builtin_prefetch(later->words + later->row[row].first + k);
        if (chunks[i].row[row].count)
            unpack(&chunks[i], row,
                   (tpcd_digit_columns){r->digits.cell + r->count, r->digits.signal + r->count});
        r->count += chunks[i].row[row].count;
    }
}

typedef struct {
    bool valid, by_cell;
} verdict;

/* In loops that the compiler vectorises. */
static verdict inspect(const tpcd_row_digits *r)
{
    const int32_t *cell = (const int32_t *)r->digits.cell;
    const tpcd_signal *signal = r->digits.signal;
    int32_t last_cell = cell[0], least_step = 1;
    uint32_t least_signal = UINT32_MAX, last_pad = 0;
    for (size_t i = 0; i < r->count; i++) {
        uint32_t bits;
        memcpy(&bits, &signal[i], sizeof bits);
        least_signal = TPCD_MIN(least_signal, bits);
        last_pad = TPCD_MAX(last_pad, bits & UINT16_MAX);
    }
    for (size_t i = 1; i < r->count; i++) {
        const int32_t step = cell[i] - cell[i - 1];
        least_step = TPCD_MIN(least_step, step);
        last_cell = TPCD_MAX(last_cell, cell[i]);
    }
    return (verdict){(uint32_t)last_cell < r->bins * TPCD_LINE_CELLS && least_signal > UINT16_MAX &&
                         last_pad >> 8 < r->pads,
                     least_step > 0};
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
