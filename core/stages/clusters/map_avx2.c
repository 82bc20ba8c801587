/* Writes a strip's digits into its map, and takes them out again. */
#include "core/stages/clusters/strip_avx2.h"

enum { STEP = 8, ERASED_CELLS_PER_DIGIT = 20 };

static void list_digits(tpcd_strip *s)
{
    const tpcd_digit_columns from = s->row->digits;
    const __m256i origin =
        _mm256_set1_epi32(s->first_time * TPCD_LINE_CELLS - TPCD_STRIP_MARGIN_PADS);
    tpcd_strip_digit *to = s->digits;
    *to++ = (tpcd_strip_digit){0};
    for (int run = 0; run < TPCD_ROW_RUNS; run++) {
        const size_t first = s->runs[run].first, count = s->runs[run].end - first;
        for (size_t i = 0; i < count; i += 16) {
            for (size_t k = i; k < i + 16; k += 8) {
                const __m256i signal = tpcd_load256(from.signal + first + k);
                const __m256i level =
                    _mm256_or_si256(_mm256_add_epi16(signal, signal), _mm256_set1_epi32(1 << 16));
                const __m256i cell = _mm256_sub_epi32(tpcd_load256(from.cell + first + k), origin);
                tpcd_store256(to + k, _mm256_blend_epi16(level, cell, 0x55));
            }
        }
        to += count;
    }
    /* Each of these is beaten by the next, so none is a candidate. */
    for (size_t i = 0; i < TPCD_LIST_PADDING; i++)
        to[i] = (tpcd_strip_digit){(uint16_t)(TPCD_QUIET_CELL + i), 0};
}

/* Returns what the cells held before, if asked. */
TPCD_INLINE uint16_t write_cells(tpcd_strip *s, bool erase, bool look_first)
{
    uint16_t *level = s->level, before = 0;
    const tpcd_strip_digit *end = s->digits + 1 + s->digit_count;
    for (const tpcd_strip_digit *digit = s->digits + 1; digit < end; digit += STEP) {
        size_t cells[STEP];
        TPCD_UNROLLED
        for (size_t k = 0; k < STEP; k++)
            cells[k] = digit[k].cell;
        TPCD_UNROLLED
        for (size_t k = 0; k < STEP; k++) {
            before |= look_first ? level[cells[k]] : 0;
            level[cells[k]] = erase ? 0 : digit[k].level;
        }
    }
    return before;
}

bool tpcd_map_strip_avx2(tpcd_strip *s)
{
    s->survivor_count = 0;
    if (s->digit_count > TPCD_STRIP_DIGITS) {
        s->digit_count = 0;
        return false;
    }
    list_digits(s);
    return !(s->row->may_repeat ? write_cells(s, false, true) : write_cells(s, false, false));
}

/* Marks reach two pads beyond the row. */
static void erase_lines(tpcd_strip *s)
{
    const size_t columns = s->row->pads + (size_t)2 * TPCD_STRIP_MARGIN_PADS;
    for (size_t column = 0; column < columns; column += (size_t)2 * TPCD_VECTOR_CELLS) {
#pragma GCC unroll 4
        for (size_t line = 0; line < TPCD_STRIP_LINES; line++) {
            const size_t cell = line * TPCD_LINE_CELLS + column;
            tpcd_store256(s->level + cell, _mm256_setzero_si256());
            tpcd_store256(s->level + cell + TPCD_VECTOR_CELLS, _mm256_setzero_si256());
            tpcd_store256(s->mark + cell, _mm256_setzero_si256());
        }
    }
}

static void erase_marks(tpcd_strip *s)
{
    for (size_t i = 0, count = s->survivor_count; i < count; i += 2) {
        const size_t peaks[2] = {s->survivors[i], s->survivors[i + 1]};
        for (size_t k = 0; k < 2; k++)
            for (int bins = -2; bins <= 2; bins++)
                _mm_storel_epi64(tpcd_marks_at(s, peaks[k], bins), _mm_setzero_si128());
    }
}

void tpcd_erase_strip_avx2(tpcd_strip *s)
{
    if (tpcd_strip_is_dense(s, ERASED_CELLS_PER_DIGIT)) {
        erase_lines(s);
    } else {
        write_cells(s, true, false);
        erase_marks(s);
    }
}
