/* Sums the cells around 16 peaks at once. A vector holds the same cell of each peak. */
#ifndef TPCD_CORE_STAGES_CLUSTERS_SUMS_AVX2_H
#define TPCD_CORE_STAGES_CLUSTERS_SUMS_AVX2_H

#include "core/stages/clusters/row_avx2.h"

enum {
    TPCD_BATCH = 16,
    /* A cell's mark has this for each peak in its inner ring, and 1 for each connected one. */
    TPCD_INNER_SHIFT = 4,
    TPCD_INNER = 1 << TPCD_INNER_SHIFT,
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

/* Loads a line of each peak and transposes. The lanes' order is the one that widening undoes. */
TPCD_INLINE tpcd_five_cells tpcd_load_cells(const uint16_t *map, const uint16_t *peaks, int bins)
{
    __m256i low[4], high[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) {
        const uint16_t *p = peaks + (k % 2 * 2 + k / 2 * 8);
        const ptrdiff_t corner = (ptrdiff_t)bins * TPCD_LINE_CELLS - 2;
        const __m256i a = _mm256_loadu2_m128i((const __m128i *)(map + p[4] + corner),
                                              (const __m128i *)(map + p[0] + corner));
        const __m256i b = _mm256_loadu2_m128i((const __m128i *)(map + p[5] + corner),
                                              (const __m128i *)(map + p[1] + corner));
        low[k] = _mm256_unpacklo_epi16(a, b);
        high[k] = _mm256_unpackhi_epi16(a, b);
    }
    const __m256i a = _mm256_unpacklo_epi32(low[0], low[1]),
                  b = _mm256_unpacklo_epi32(low[2], low[3]);
    const __m256i c = _mm256_unpackhi_epi32(low[0], low[1]),
                  d = _mm256_unpackhi_epi32(low[2], low[3]);
    return (tpcd_five_cells){{_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b),
                              _mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d),
                              _mm256_unpacklo_epi64(_mm256_unpacklo_epi32(high[0], high[1]),
                                                    _mm256_unpacklo_epi32(high[2], high[3]))}};
}

/* (2q + 1) * FACTOR(n) >> 17 is q / n for every charge, where q * any factor >> 16 is not. */
static inline __m256i tpcd_share_factors(bool divide)
{
#define FACTOR(peaks) (int16_t)((65536 + (peaks) / 2) / (peaks))
    const __m128i factors = _mm_setr_epi16(-1, FACTOR(2), FACTOR(3), FACTOR(4), FACTOR(5),
                                           FACTOR(6), FACTOR(7), FACTOR(8));
#undef FACTOR
    return divide ? _mm256_broadcastsi128_si256(factors) : _mm256_set1_epi16(-1);
}

/* The cluster's share of a cell that `others` further peaks have a share in. */
TPCD_INLINE __m256i tpcd_share(__m256i charge, __m256i others, __m256i factors)
{
    const __m256i entry = _mm256_add_epi16(_mm256_mullo_epi16(others, _mm256_set1_epi16(0x0202)),
                                           _mm256_set1_epi16(0x0100));
    const __m256i odd = _mm256_or_si256(_mm256_add_epi16(charge, charge), _mm256_set1_epi16(1));
    return _mm256_srli_epi16(_mm256_mulhi_epu16(odd, _mm256_shuffle_epi8(factors, entry)), 1);
}

typedef struct {
    __m256i factors;
    __m256i split_pad, split_time; /* not 0 where a summed cell is shared */
} tpcd_sharing;

/* `links` is the line that connects this one to the peak. */
TPCD_INLINE tpcd_five_cells tpcd_share_line(tpcd_sharing *s, tpcd_five_cells charges,
                                            tpcd_five_cells links, tpcd_five_cells marks, int bins)
{
#pragma GCC unroll 5
    for (int i = -2; i <= 2; i++) {
        __m256i charge = charges.at[2 + i], sharers = marks.at[2 + i];
        if (i * i > 1 || bins * bins > 1) {
            const __m256i not_near = _mm256_cmpgt_epi16(_mm256_set1_epi16(TPCD_INNER), sharers);
            charge =
                _mm256_sign_epi16(charge, _mm256_and_si256(links.at[2 + tpcd_sign(i)], not_near));
        } else {
            sharers = _mm256_srli_epi16(sharers, TPCD_INNER_SHIFT);
        }
        const __m256i others = _mm256_subs_epu16(sharers, _mm256_set1_epi16(1));
        const __m256i split = _mm256_min_epi16(others, charge);
        s->split_pad = i ? _mm256_or_si256(s->split_pad, split) : s->split_pad;
        s->split_time = bins ? _mm256_or_si256(s->split_time, split) : s->split_time;
        charges.at[2 + i] = tpcd_share(charge, others, s->factors);
    }
    return charges;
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

/* `marks` are the peaks' cells again, or a quiet cell for a peak that shares nothing. */
TPCD_INLINE void tpcd_sum_batch(const tpcd_strip_maps *maps, const uint16_t *peaks,
                                const uint16_t *marks, bool divide, tpcd_batch_sums *sums)
{
    tpcd_sharing s = {tpcd_share_factors(divide), _mm256_setzero_si256(), _mm256_setzero_si256()};
    tpcd_five_cells share[5];
    const tpcd_five_cells at = tpcd_load_cells(maps->charge, peaks, 0);
    tpcd_store_wide(sums->qmax, tpcd_widen(at.at[2]));
    share[2] = tpcd_share_line(&s, at, at, tpcd_load_cells(maps->mark, marks, 0), 0);
#pragma GCC unroll 2
    for (int way = -1; way <= 1; way += 2) {
        const tpcd_five_cells near = tpcd_load_cells(maps->charge, peaks, way);
        share[2 + way] =
            tpcd_share_line(&s, near, near, tpcd_load_cells(maps->mark, marks, way), way);
        share[2 + 2 * way] =
            tpcd_share_line(&s, tpcd_load_cells(maps->charge, peaks, 2 * way), near,
                            tpcd_load_cells(maps->mark, marks, 2 * way), 2 * way);
    }
    tpcd_store_wide(sums->split_pad, tpcd_widen(s.split_pad));
    tpcd_store_wide(sums->split_time, tpcd_widen(s.split_time));
    tpcd_sum_moments(share, sums);
}

#endif
