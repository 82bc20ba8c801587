/* Noise suppression. A strip's peaks are in order of time, so a peak's later rivals are among the
 * next few. A *round* compares each peak with 16 of those that follow it. */
#include <stdlib.h>

#include "core/stages/clusters/strip_avx2.h"

enum { STRIDE = TPCD_LINE_CELLS, LANES = 16, ROUND_STEPS = 16, NOBODY = (1 << 14) - 1 };

static_assert(TPCD_STRIP_PEAKS <= (int)NOBODY && NOBODY < (int)TPCD_STRIP_DIGITS,
              "it is spare in the list");

/* A *place* is a peak's line : 8, and pad : 8. */
static void list_places(tpcd_strip *s)
{
    const size_t count = s->peak_count;
    const __m256i cell_bits = _mm256_set1_epi32(UINT16_MAX);
    for (size_t i = 0; i < count; i += LANES) {
        const __m256i cells = _mm256_permute4x64_epi64(
            _mm256_packus_epi32(_mm256_and_si256(tpcd_load256(s->peaks + i), cell_bits),
                                _mm256_and_si256(tpcd_load256(s->peaks + i + 8), cell_bits)),
            0xd8);
        const __m256i gaps =
            _mm256_mullo_epi16(tpcd_lines_of(cells), _mm256_set1_epi16(STRIDE - TPCD_MAX_PADS));
        tpcd_store256(s->places + i, _mm256_sub_epi16(_mm256_sub_epi16(cells, gaps),
                                                      _mm256_set1_epi16(TPCD_STRIP_MARGIN_PADS)));
    }
    /* These are far from every peak, and from each other. */
    static_assert(TPCD_STRIP_LINES + 20 <= UINT8_MAX, "their lines are bytes too");
    for (size_t i = 0; i < LANES + ROUND_STEPS; i++)
        s->places[count + i] = (uint16_t)((TPCD_STRIP_LINES + 10 + i / LANES * 10) << 8 | 8 * i);
}

/* Gives each peak a bit for each of 16 others, from `skipped` + 1 further on, that seems a rival.
 * Pads count modulo 256 here. Returns whether rivals may lie further still. */
static bool compare_places(tpcd_strip *s, size_t skipped)
{
    const __m256i reach = _mm256_set1_epi16(TPCD_RIVAL_BINS << 8 | 2 * TPCD_RIVAL_PADS);
    const __m256i zero = _mm256_setzero_si256();
    __m256i least_gaps = _mm256_set1_epi16(-1);
    for (size_t i = 0, count = s->peak_count - skipped; i < count; i += LANES) {
        const uint16_t *others = s->places + i + skipped;
        const __m256i corner =
            _mm256_sub_epi8(tpcd_load256(s->places + i), _mm256_set1_epi16(TPCD_RIVAL_PADS));
        __m256i rivals = zero;
        TPCD_UNROLLED
        for (size_t step = ROUND_STEPS; step > 0; step--) {
            const __m256i gaps = _mm256_sub_epi8(tpcd_load256(others + step), corner);
            least_gaps = step == ROUND_STEPS ? _mm256_min_epu16(least_gaps, gaps) : least_gaps;
            rivals = _mm256_sub_epi16(_mm256_add_epi16(rivals, rivals),
                                      _mm256_cmpeq_epi16(_mm256_subs_epu8(gaps, reach), zero));
        }
        tpcd_store256(s->rivals + i, rivals);
    }
    return _mm256_movemask_epi8(_mm256_cmpgt_epi16(_mm256_set1_epi16(TPCD_RIVAL_BINS + 1),
                                                   _mm256_srli_epi16(least_gaps, 8)));
}

/* Lists the peaks that have rivals, as their bits : 16, and their own position : 16. */
static size_t list_contested(tpcd_strip *s, size_t peaks)
{
    size_t count = 0;
    __m256i positions = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    for (size_t i = 0; i < peaks; i += 8) {
        const __m256i rivals =
            _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(s->rivals + i)));
        const uint32_t chosen = tpcd_mask_of(_mm256_cmpgt_epi32(rivals, _mm256_setzero_si256()));
        tpcd_store256(s->contested + count,
                      tpcd_pick(chosen, _mm256_or_si256(_mm256_slli_epi32(rivals, 16), positions)));
        count += (size_t)tpcd_popcount(chosen);
        positions = _mm256_add_epi32(positions, _mm256_set1_epi32(8));
    }
    return count;
}

/* Of two peaks, the one that is noise, or NOBODY: tpcd_parted_from, with its signs in tables. */
TPCD_INLINE uint32_t loser_of(const tpcd_strip *s, uint32_t a, uint32_t b)
{
    static_assert(TPCD_RIVAL_PADS == 2 && TPCD_RIVAL_BINS == 3 && STRIDE == 256 + 32, "the tables");
    static const ptrdiff_t aside[8] = {-1, -1, 0, 1, 1};
    static const ptrdiff_t onward[7] = {-STRIDE, -STRIDE, -STRIDE, 0, STRIDE, STRIDE, STRIDE};
    static const ptrdiff_t beyond[7] = {-2 * (ptrdiff_t)STRIDE, -STRIDE, -STRIDE, 0, STRIDE, STRIDE,
                                        2 * (ptrdiff_t)STRIDE};
    uint32_t first, second;
    memcpy(&first, &s->peaks[a], sizeof first);
    memcpy(&second, &s->peaks[b], sizeof second);
    const uint32_t low = TPCD_MIN(first, second), high = TPCD_MAX(first, second);
    const size_t way = (uint16_t)(high - low + TPCD_RIVAL_BINS * STRIDE + TPCD_RIVAL_PADS);
    const uint16_t *beside = s->level + (uint16_t)low + aside[way % 8];
    const int near = beside[onward[way / 256]], far = beside[beyond[way / 256]];
    const int charge = (int)(low >> 17), depth = charge - (TPCD_MIN(near, far) >> 1);
    const int least = TPCD_MAX(255 * tpcd_cluster_parameters.valley_depth,
                               charge * tpcd_cluster_parameters.valley_depth_255ths);
    const uint32_t spared =
        (uint32_t)(((least - 255 * depth) | ((int)(high >> 17) - charge - 1)) >> 31);
    return (a ^ ((a ^ b) & (uint32_t)((int32_t)(second - first) >> 31))) | (spared & NOBODY);
}

/* Takes out those that only seem rivals, at opposite ends of a row of the greatest width. */
static void part_row_ends(tpcd_strip *s, size_t skipped)
{
    for (size_t i = 0; i < s->peak_count - skipped; i++)
        for (size_t step = 0; step < ROUND_STEPS; step++)
            if (abs(s->places[i + skipped + 1 + step] % 256 - s->places[i] % 256) > TPCD_RIVAL_PADS)
                s->rivals[i] &= (uint16_t) ~(1U << step);
}

/* Adds a loser for each pair to the list that has this end, and returns its new end. */
static uint16_t *settle_contests(const tpcd_strip *s, size_t contested, uint32_t skipped,
                                 uint16_t *end)
{
    for (const uint32_t *entry = s->contested; entry < s->contested + contested; entry++) {
        const uint32_t peak = *entry & UINT16_MAX;
        uint32_t rivals = *entry >> 16;
        do
            *end++ = (uint16_t)loser_of(s, peak, peak + skipped + 1 + _tzcnt_u32(rivals));
        while ((rivals = _blsr_u32(rivals)));
    }
    return end;
}

void tpcd_suppress_noise_avx2(tpcd_strip *s)
{
    list_places(s);
    uint16_t *end = s->losers;
    bool further = true;
    for (uint32_t skipped = 0; further && skipped < s->peak_count; skipped += ROUND_STEPS) {
        further = compare_places(s, skipped);
        if (s->row->pads > TPCD_MAX_PADS - TPCD_RIVAL_PADS)
            part_row_ends(s, skipped);
        end = settle_contests(s, list_contested(s, s->peak_count - skipped), skipped, end);
    }
    for (const uint16_t *loser = s->losers; loser < end; loser++)
        s->peaks[*loser].level = 0;
}
