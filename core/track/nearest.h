/* The hit nearest to a point, among a run of successive hits. */
#ifndef TPCD_CORE_TRACK_NEAREST_H
#define TPCD_CORE_TRACK_NEAREST_H

#include "core/track/hits.h"

/* The answer is one number: the squared distance's float bits, with the hit's place in the run in
 * the lowest. So the least is the nearest, and of equals the first. A longer run is cut, which
 * bounds the time where every pad fires. */
enum { TPCD_RUN_MASK = 0x3ff, TPCD_NOTHING_NEAR = 0x7f000000 };

typedef struct {
    float pad, time;        /* `time` counts from `origin`, which keeps the precision */
    float origin;           /* a hit's time, so that differences from it are exact */
    float per_pad, per_bin; /* scales of the distance */
} tpcd_probe;

/* tpcd_within gives a bit for each of this many hits: whether its distance is under 1. */
enum { TPCD_WITHIN_HITS = 8 };

#if TPCD_LANES > 1 && defined(__AVX2__)
#include <immintrin.h>

TPCD_INLINE int32_t tpcd_nearest(const tpcd_hits *h, uint32_t begin, uint32_t end, tpcd_probe p)
{
    const int32_t count = (int32_t)TPCD_MIN(end - begin, (uint32_t)TPCD_RUN_MASK);
    const float *pad = h->clusters.pad + begin, *time = h->clusters.time + begin;
    __m256i place = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    __m256i best = _mm256_set1_epi32(TPCD_NOTHING_NEAR);
    int32_t i = 0;
    do {
        const __m256 dy = (_mm256_loadu_ps(pad + i) - p.pad) * p.per_pad;
        const __m256 dz = (_mm256_loadu_ps(time + i) - p.origin - p.time) * p.per_bin;
        const __m256i distance = (__m256i)_mm256_fmadd_ps(dy, dy, dz * dz);
        const __m256i beyond = _mm256_cmpgt_epi32(place, _mm256_set1_epi32(count - 1));
        best = _mm256_min_epu32(
            best, _mm256_andnot_si256(_mm256_set1_epi32(TPCD_RUN_MASK), distance) | place | beyond);
        place = _mm256_add_epi32(place, _mm256_set1_epi32(8));
        i += 8;
    } while (i < count);
    __m128i four = _mm_min_epu32(_mm256_castsi256_si128(best), _mm256_extracti128_si256(best, 1));
    four = _mm_min_epu32(four, _mm_shuffle_epi32(four, 0x4e));
    return _mm_cvtsi128_si32(_mm_min_epu32(four, _mm_shuffle_epi32(four, 0xb1)));
}

TPCD_INLINE uint32_t tpcd_within(const tpcd_hits *h, uint32_t begin, uint32_t end, tpcd_probe p)
{
    const __m256 dy = (_mm256_loadu_ps(h->clusters.pad + begin) - p.pad) * p.per_pad;
    const __m256 dz = (_mm256_loadu_ps(h->clusters.time + begin) - p.origin - p.time) * p.per_bin;
    const __m256 near =
        _mm256_cmp_ps(_mm256_fmadd_ps(dy, dy, dz * dz), _mm256_set1_ps(1), _CMP_LT_OQ);
    return _bzhi_u32((uint32_t)_mm256_movemask_ps(near), end - begin);
}

#else

TPCD_INLINE uint32_t tpcd_within(const tpcd_hits *h, uint32_t begin, uint32_t end, tpcd_probe p)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < TPCD_WITHIN_HITS && begin + i < end; i++) {
        const float dy = (h->clusters.pad[begin + i] - p.pad) * p.per_pad;
        const float dz = (h->clusters.time[begin + i] - p.origin - p.time) * p.per_bin;
        bits |= (uint32_t)(fmaf(dy, dy, dz * dz) < 1) << i;
    }
    return bits;
}

TPCD_INLINE int32_t tpcd_nearest(const tpcd_hits *h, uint32_t begin, uint32_t end, tpcd_probe p)
{
    const uint32_t count = TPCD_MIN(end - begin, (uint32_t)TPCD_RUN_MASK);
    uint32_t best = TPCD_NOTHING_NEAR;
    for (uint32_t i = 0; i < count; i++) {
        const float dy = (h->clusters.pad[begin + i] - p.pad) * p.per_pad;
        const float dz = (h->clusters.time[begin + i] - p.origin - p.time) * p.per_bin;
        const uint32_t key =
            (tpcd_float_bits(fmaf(dy, dy, dz * dz)) & ~(uint32_t)TPCD_RUN_MASK) | i;
        best = TPCD_MIN(best, key);
    }
    return (int32_t)best;
}

#endif

#endif
