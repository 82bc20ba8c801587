/* Moves the chosen ones of eight lanes to the front, which AVX2 has no instruction for. */
#ifndef TPCD_CORE_BASE_PICKS_AVX2_H
#define TPCD_CORE_BASE_PICKS_AVX2_H

#include <immintrin.h>

#include "core/base/portable.h"

/* By mask: the positions of its bits, a byte each. */
extern const uint64_t tpcd_picks[256];

static inline __m128i tpcd_picked_lanes(uint32_t mask)
{
    return _mm_loadl_epi64((const __m128i *)&tpcd_picks[mask]);
}

/* Of eight lanes that are all ones or all zeros. */
static inline uint32_t tpcd_mask_of(__m256i truths)
{
    return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(truths));
}

static inline __m256i tpcd_pick(uint32_t mask, __m256i values)
{
    return _mm256_permutevar8x32_epi32(values, _mm256_cvtepu8_epi32(tpcd_picked_lanes(mask)));
}

static inline __m256i tpcd_load256(const void *from)
{
    return _mm256_loadu_si256((const __m256i *)from);
}

static inline void tpcd_store256(void *to, __m256i values)
{
    _mm256_storeu_si256((__m256i *)to, values);
}

#endif
