/* Moves the chosen ones of eight lanes to the front, which AVX2 has no instruction for. */
#ifndef TPCD_CORE_CLUSTERS_PICKS_AVX2_H
#define TPCD_CORE_CLUSTERS_PICKS_AVX2_H

#include <immintrin.h>

#include "core/portable.h"

typedef struct {
    uint8_t lanes[256][8]; /* by mask: the positions of its bits */
} tpcd_picks;

static inline void tpcd_make_picks(tpcd_picks *picks)
{
    memset(picks, 0, sizeof *picks);
    for (uint32_t mask = 0; mask < 256; mask++)
        for (uint32_t bits = mask, i = 0; bits; bits &= bits - 1)
            picks->lanes[mask][i++] = (uint8_t)tpcd_trailing_zeros(bits);
}

static inline __m128i tpcd_picked_lanes(const tpcd_picks *picks, uint32_t mask)
{
    return _mm_loadl_epi64((const __m128i *)picks->lanes[mask]);
}

static inline __m256i tpcd_pick(const tpcd_picks *picks, uint32_t mask, __m256i values)
{
    return _mm256_permutevar8x32_epi32(values,
                                       _mm256_cvtepu8_epi32(tpcd_picked_lanes(picks, mask)));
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
