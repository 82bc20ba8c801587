#include "core/stages/clusters/order_avx2.h"

#include <immintrin.h>

enum { WINDOW = 3, STEP = 4 };

static_assert(WINDOW + STEP <= (int)TPCD_SPARE_ROW_CLUSTERS, "the loops run past the end");
static_assert(5 * TPCD_MAX_PADS < 1 << (TPCD_TAG_BITS - 1), "a cluster passes those of 5 bins");

/* Adds a key to the greatest, and takes out the least of them. */
TPCD_INLINE __m128d pass_through(__m128d greatest[WINDOW], const uint64_t *next)
{
    __m128d key = _mm_castsi128_pd(_mm_loadl_epi64((const __m128i *)next));
    for (size_t k = 0; k < WINDOW; k++) {
        const __m128d lesser = _mm_min_pd(key, greatest[k]);
        greatest[k] = _mm_max_pd(key, greatest[k]);
        key = lesser;
    }
    return key;
}

/* An insertion sort, since a cluster's time is within two bins of its peak's. The greatest keys so
 * far stay in registers, where doubles have a minimum and a maximum, and few keys pass them all. */
static void sort_keys(uint64_t *keys, size_t count)
{
    __m128d greatest[WINDOW], last = _mm_setzero_pd();
    for (size_t k = 0; k < WINDOW; k++) {
        keys[count + k] = tpcd_tagged_key(UINT64_C(1) << TPCD_KEY_ROW_SHIFT, 0);
        greatest[k] = last;
    }
    for (size_t i = 0; i < WINDOW; i++)
        pass_through(greatest, keys + i);
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++) {
        const __m128d key = pass_through(greatest, keys + i + WINDOW);
        size_t place = i;
        if (__builtin_expect(_mm_cvtsd_f64(key) < _mm_cvtsd_f64(last), 0)) {
            const uint64_t bits = (uint64_t)_mm_cvtsi128_si64(_mm_castpd_si128(key));
            for (; place > 0 && keys[place - 1] > bits; place--)
                keys[place] = keys[place - 1];
        }
        _mm_storel_epi64((__m128i *)(keys + place), _mm_castpd_si128(key));
        last = _mm_max_pd(key, last);
    }
}

size_t tpcd_order_clusters_avx2(tpcd_cluster_words found, size_t count, int least_qtot,
                                tpcd_cluster_words ordered)
{
    sort_keys(found.key, count);
    for (size_t i = count; i < count + STEP; i++) {
        found.key[i] = tpcd_tagged_key(0, (uint32_t)i);
        found.payload[i] = 0;
    }
    const uint64_t least_payload = (uint64_t)TPCD_MAX(least_qtot, 1) << TPCD_PAYLOAD_QTOT_SHIFT;
    size_t kept = 0;
    for (size_t i = 0; i < count; i += STEP) {
        uint64_t key[STEP], payload[STEP];
        for (size_t k = 0; k < STEP; k++) {
            key[k] = found.key[i + k];
            const int64_t moved = (int64_t)((key[k] - i) << (64 - TPCD_TAG_BITS));
            payload[k] = (found.payload + i)[moved >> (64 - TPCD_TAG_BITS)];
        }
        for (size_t k = 0; k < STEP; k++) {
            ordered.key[kept] = key[k] >> TPCD_TAG_BITS;
            ordered.payload[kept] = payload[k];
            kept += payload[k] >= least_payload;
        }
    }
    return kept;
}
