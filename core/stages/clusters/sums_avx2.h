/* Sums the cells around 16 peaks at once. A vector holds the same cell of each peak. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_SUMS_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_SUMS_AVX2_H

#include "core/stages/clusters/strip_avx2.h"

enum {
    TPCD_BATCH = 16,
    /* A cell's *mark* counts the peaks that have a share in it: in bits 5 to 7 those in its inner
     * ring, and in bits 0 to 4 these and the connected ones in its outer ring. */
    TPCD_INNER_SHIFT = 5,
    TPCD_INNER_MARK = (1 << TPCD_INNER_SHIFT) + 1,
};

/* As tpcd_cluster_sums. */
typedef struct {
    int32_t q[TPCD_BATCH], qi[TPCD_BATCH], qj[TPCD_BATCH], qii[TPCD_BATCH], qjj[TPCD_BATCH];
    int32_t split_pad[TPCD_BATCH], split_time[TPCD_BATCH], qmax[TPCD_BATCH];
} tpcd_batch_sums;

/* Five cells of one time bin, from two pads below the peak on. */
typedef struct {
    __m256i at[5];
} tpcd_five_cells;

/* One line around eight peaks, half transposed. */
typedef struct {
    __m256i levels[3]; /* of cells 0 and 1, 2 and 3, and 4 */
    __m256i marks[2];  /* of cells 0 to 3, and 4 */
} tpcd_half_line;

typedef struct {
    tpcd_half_line line[5][2];
} tpcd_batch_cells;

TPCD_INLINE tpcd_half_line tpcd_load_half_line(const tpcd_strip *s, const size_t peaks[8], int bins)
{
    __m256i levels[4], marks[4];
    for (size_t k = 0; k < 4; k++) {
        levels[k] = _mm256_set_m128i(tpcd_line_at(s->level + peaks[4 + k], bins),
                                     tpcd_line_at(s->level + peaks[k], bins));
        marks[k] = _mm256_set_m128i(_mm_loadu_si128(tpcd_marks_at(s, peaks[4 + k], bins)),
                                    _mm_loadl_epi64(tpcd_marks_at(s, peaks[k], bins)));
    }
    const __m256i a = _mm256_unpacklo_epi16(levels[0], levels[1]);
    const __m256i b = _mm256_unpacklo_epi16(levels[2], levels[3]);
    const __m256i c = _mm256_unpacklo_epi8(marks[0], marks[1]);
    const __m256i d = _mm256_unpacklo_epi8(marks[2], marks[3]);
    return (tpcd_half_line){{_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b),
                             _mm256_unpacklo_epi32(_mm256_unpackhi_epi16(levels[0], levels[1]),
                                                   _mm256_unpackhi_epi16(levels[2], levels[3]))},
                            {_mm256_unpacklo_epi16(c, d), _mm256_unpackhi_epi16(c, d)}};
}

/* Eight peaks at a time, whose addresses then stay in registers. Inlined, they would not. */
static __attribute__((noinline)) void tpcd_load_batch(const tpcd_strip *s, const uint16_t *peaks,
                                                      tpcd_batch_cells *to)
{
#pragma GCC unroll 1
    for (size_t half = 0; half < 2; half++) {
        size_t eight[8];
        for (size_t k = 0; k < 8; k++)
            eight[k] = peaks[8 * half + k];
        TPCD_UNROLLED
        for (int j = 0; j < 5; j++)
            to->line[j][half] = tpcd_load_half_line(s, eight, j - 2);
    }
}

/* The lanes' order is the one that widening undoes. */
TPCD_INLINE tpcd_five_cells tpcd_levels_of(const tpcd_half_line halves[2])
{
    const __m256i *a = halves[0].levels, *b = halves[1].levels;
    return (tpcd_five_cells){{_mm256_unpacklo_epi64(a[0], b[0]), _mm256_unpackhi_epi64(a[0], b[0]),
                              _mm256_unpacklo_epi64(a[1], b[1]), _mm256_unpackhi_epi64(a[1], b[1]),
                              _mm256_unpacklo_epi64(a[2], b[2])}};
}

/* Each is in both bytes of its lane. */
TPCD_INLINE tpcd_five_cells tpcd_marks_of(const tpcd_half_line halves[2])
{
    const __m256i *a = halves[0].marks, *b = halves[1].marks;
    const __m256i low = _mm256_unpacklo_epi32(a[0], b[0]), high = _mm256_unpackhi_epi32(a[0], b[0]);
    const __m256i last = _mm256_unpacklo_epi32(a[1], b[1]);
    return (tpcd_five_cells){{_mm256_unpacklo_epi8(low, low), _mm256_unpackhi_epi8(low, low),
                              _mm256_unpacklo_epi8(high, high), _mm256_unpackhi_epi8(high, high),
                              _mm256_unpacklo_epi8(last, last)}};
}

/* level * FACTOR(n) >> 17 is charge / n for every charge, where charge * any factor >> 16 is not.
 * As 16-bit integers, the factors for shared cells are positive, and that for one peak is -1. */
#define FACTOR(n) ((n) == 1 ? 65535 : (n) == 2 ? 32767 : (65536 + (n) / 2) / (n))
#define LOW(n) (char)(FACTOR(n) & 0xff)
#define HIGH(n) (char)(FACTOR(n) >> 8)

/* Is 0 for a cell in some peak's inner ring, whose index is negative. */
TPCD_INLINE __m256i tpcd_outer_factor(__m256i mark)
{
    const __m128i bytes =
        _mm_setr_epi8(LOW(1), LOW(2), LOW(3), LOW(4), LOW(5), LOW(6), LOW(7), LOW(8), HIGH(1),
                      HIGH(2), HIGH(3), HIGH(4), HIGH(5), HIGH(6), HIGH(7), HIGH(8));
    const __m256i others = _mm256_subs_epu8(mark, _mm256_set1_epi8(1));
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes),
                               _mm256_adds_epu8(others, _mm256_set1_epi16(0x6860)));
}

/* For n peaks, from 1 to 4, the low byte is at n and the high one at 7 n modulo 16. */
TPCD_INLINE __m256i tpcd_inner_factor(__m256i mark)
{
    const __m128i bytes = _mm_setr_epi8(0, LOW(1), LOW(2), LOW(3), LOW(4), HIGH(3), 0, HIGH(1), 0,
                                        0, 0, 0, HIGH(4), 0, HIGH(2), 0);
    const __m256i peaks = _mm256_srli_epi16(mark, 8 + TPCD_INNER_SHIFT);
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes),
                               _mm256_mullo_epi16(peaks, _mm256_set1_epi16(0x0701)));
}

#undef FACTOR
#undef LOW
#undef HIGH

/* Positive where a summed cell is shared that lies off the peak in pad, in time, or in both. */
typedef struct {
    __m256i in_pad, in_time, in_both;
} tpcd_splits;

/* The charges that the clusters get of a line. `links` is the line that connects it to the peak. */
TPCD_INLINE tpcd_five_cells tpcd_share_line(tpcd_five_cells levels, tpcd_five_cells links,
                                            tpcd_five_cells marks, int bins, bool divide,
                                            tpcd_splits *splits)
{
#pragma GCC unroll 5
    for (int i = -2; i <= 2; i++) {
        __m256i level = levels.at[2 + i];
        if (i || bins) {
            const __m256i factor = _mm256_sign_epi16(
                i * i > 1 || bins * bins > 1 ? _mm256_sign_epi16(tpcd_outer_factor(marks.at[2 + i]),
                                                                 links.at[2 + tpcd_sign(i)])
                                             : tpcd_inner_factor(marks.at[2 + i]),
                level);
            __m256i *split = !bins ? &splits->in_pad : i ? &splits->in_both : &splits->in_time;
            *split = _mm256_max_epi16(*split, factor);
            level = divide ? _mm256_mulhi_epu16(level, factor)
                           : _mm256_sign_epi16(level, _mm256_abs_epi16(factor));
        }
        levels.at[2 + i] = _mm256_srli_epi16(level, 1);
    }
    return levels;
}

typedef struct {
    __m256i low, high; /* of 32 bits: peaks 0 to 7, and 8 to 15 */
} tpcd_wide;

/* sum + a * a_weight + b * b_weight */
TPCD_INLINE tpcd_wide tpcd_weigh(tpcd_wide sum, __m256i a, int a_weight, __m256i b, int b_weight)
{
    const __m256i weights = _mm256_set1_epi32(b_weight * 65536 + (uint16_t)a_weight);
    return (tpcd_wide){
        _mm256_add_epi32(sum.low, _mm256_madd_epi16(_mm256_unpacklo_epi16(a, b), weights)),
        _mm256_add_epi32(sum.high, _mm256_madd_epi16(_mm256_unpackhi_epi16(a, b), weights))};
}

TPCD_INLINE void tpcd_store_wide(int32_t *to, tpcd_wide values)
{
    tpcd_store256(to, values.low);
    tpcd_store256(to + 8, values.high);
}

TPCD_INLINE tpcd_wide tpcd_widen(__m256i values)
{
    return (tpcd_wide){_mm256_unpacklo_epi16(values, _mm256_setzero_si256()),
                       _mm256_unpackhi_epi16(values, _mm256_setzero_si256())};
}

/* Two charges add up within 16 bits, so opposite lines are joined before they are widened. */
TPCD_INLINE void tpcd_sum_moments(const tpcd_five_cells share[5], tpcd_batch_sums *sums)
{
    const tpcd_wide zero = {_mm256_setzero_si256(), _mm256_setzero_si256()};
    tpcd_wide q = zero, qi = zero, qj = zero, qii = zero, qjj = zero;
    __m256i near[5], far[5];
#pragma GCC unroll 5
    for (int i = 0; i < 5; i++) {
        near[i] = _mm256_add_epi16(share[3].at[i], share[1].at[i]);
        far[i] = _mm256_add_epi16(share[4].at[i], share[0].at[i]);
        qj = tpcd_weigh(qj, _mm256_sub_epi16(share[3].at[i], share[1].at[i]), 1,
                        _mm256_sub_epi16(share[4].at[i], share[0].at[i]), 2);
        qjj = tpcd_weigh(qjj, near[i], 1, far[i], 4);
        q = tpcd_weigh(q, near[i], 1, far[i], 1);
    }
    const __m256i *at = share[2].at;
    const __m256i at_near = _mm256_add_epi16(at[3], at[1]), at_far = _mm256_add_epi16(at[4], at[0]);
    q = tpcd_weigh(q, at[2], 1, zero.low, 0);
    q = tpcd_weigh(q, at_near, 1, at_far, 1);
    qi = tpcd_weigh(qi, _mm256_sub_epi16(at[3], at[1]), 1, _mm256_sub_epi16(at[4], at[0]), 2);
    qii = tpcd_weigh(qii, at_near, 1, at_far, 4);
#pragma GCC unroll 2
    for (int i = 1; i <= 2; i++) {
        qi = tpcd_weigh(qi, _mm256_sub_epi16(near[2 + i], near[2 - i]), i,
                        _mm256_sub_epi16(far[2 + i], far[2 - i]), i);
        qii = tpcd_weigh(qii, near[2 + i], i * i, far[2 + i], i * i);
        qii = tpcd_weigh(qii, near[2 - i], i * i, far[2 - i], i * i);
    }
    tpcd_store_wide(sums->q, q);
    tpcd_store_wide(sums->qi, qi);
    tpcd_store_wide(sums->qj, qj);
    tpcd_store_wide(sums->qii, qii);
    tpcd_store_wide(sums->qjj, qjj);
}

TPCD_INLINE void tpcd_sum_batch(const tpcd_batch_cells *cells, bool divide, tpcd_batch_sums *sums)
{
    tpcd_splits splits = {0};
    tpcd_five_cells share[5];
    TPCD_UNROLLED
    for (int j = -2; j <= 2; j++) {
        share[2 + j] = tpcd_share_line(tpcd_levels_of(cells->line[2 + j]),
                                       tpcd_levels_of(cells->line[2 + tpcd_sign(j)]),
                                       tpcd_marks_of(cells->line[2 + j]), j, divide, &splits);
    }
    tpcd_store_wide(sums->qmax, tpcd_widen(share[2].at[2]));
    tpcd_store_wide(sums->split_pad, tpcd_widen(_mm256_max_epi16(splits.in_pad, splits.in_both)));
    tpcd_store_wide(sums->split_time, tpcd_widen(_mm256_max_epi16(splits.in_time, splits.in_both)));
    tpcd_sum_moments(share, sums);
}

#endif
