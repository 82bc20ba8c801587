/* The lane operations on vectors; one.h defines their meaning. Include core/base/lanes.h instead.
 * 16 lanes without AVX-512 work lane by lane, so that tests can run that width anywhere. */
#ifndef TPCD_CORE_BASE_VECTOR_H
#define TPCD_CORE_BASE_VECTOR_H

#include <math.h>

#include "core/base/portable.h"

typedef float vf __attribute__((vector_size(4 * TPCD_LANES)));
typedef int32_t vi __attribute__((vector_size(4 * TPCD_LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * TPCD_LANES)));

#define TPCD_LANE(value, lane) (value)[lane]

/* clang-format off */
TPCD_INLINE vi vi_all(int32_t value) { return (vi){0} + value; }
TPCD_INLINE vf vf_all(float value) { return value - (vf){0}; } /* a sum would lose -0 */

#if TPCD_LANES == 16 && defined(__AVX512F__)
#include <immintrin.h>

typedef __mmask16 vm;
TPCD_INLINE vm vf_lt(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
TPCD_INLINE vm vi_lt(vi a, vi b) { return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b); }
TPCD_INLINE vm vi_eq(vi a, vi b) { return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b); }
#else
typedef vi vm; /* all ones for true */
TPCD_INLINE vm vf_lt(vf a, vf b) { return a < b; }
TPCD_INLINE vm vi_lt(vi a, vi b) { return a < b; }
TPCD_INLINE vm vi_eq(vi a, vi b) { return a == b; }
#endif
TPCD_INLINE vm vm_not(vm mask) { return (vm)~mask; }

TPCD_INLINE vi vi_shift_left(vi a, int bits) { return (vi)((vu)a << bits); }
TPCD_INLINE vf vf_of(vi a) { return __builtin_convertvector(a, vf); }
TPCD_INLINE vi vi_of(vf a) { return __builtin_convertvector(a, vi); }
TPCD_INLINE vi vf_bits(vf a) { return (vi)a; }
TPCD_INLINE vf vf_from_bits(vi a) { return (vf)a; }
TPCD_INLINE vf vf_load(const float *values) { vf loaded; memcpy(&loaded, values, sizeof loaded); return loaded; }
TPCD_INLINE vi vi_load(const uint32_t *values) { vi loaded; memcpy(&loaded, values, sizeof loaded); return loaded; }
TPCD_INLINE vf vf_abs(vf a) { return (vf)((vi)a & INT32_MAX); }

#if TPCD_LANES == 16 && defined(__AVX512F__)
TPCD_INLINE uint32_t vm_bits(vm mask) { return mask; }
TPCD_INLINE vf vf_select(vm mask, vf yes, vf no) { return _mm512_mask_blend_ps(mask, no, yes); }
TPCD_INLINE void vi_store_where(vm mask, uint32_t *to, vi values) { _mm512_mask_storeu_epi32(to, mask, (__m512i)values); }
TPCD_INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
TPCD_INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
TPCD_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
TPCD_INLINE vf vf_sqrt(vf a) { return _mm512_sqrt_ps(a); }
TPCD_INLINE vi vi_load_bytes(const uint8_t *values) { return (vi)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)values)); }

#elif TPCD_LANES == 8 && defined(__AVX2__)
#include <immintrin.h>

TPCD_INLINE uint32_t vm_bits(vm mask) { return (uint32_t)_mm256_movemask_ps((vf)mask); }
TPCD_INLINE vf vf_select(vm mask, vf yes, vf no) { return _mm256_blendv_ps(no, yes, (vf)mask); }
TPCD_INLINE void vi_store_where(vm mask, uint32_t *to, vi values) { _mm256_maskstore_epi32((int *)to, (__m256i)mask, (__m256i)values); }
TPCD_INLINE vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
TPCD_INLINE vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
TPCD_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
TPCD_INLINE vf vf_sqrt(vf a) { return _mm256_sqrt_ps(a); }
TPCD_INLINE vi vi_load_bytes(const uint8_t *values) { return (vi)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)values)); }

#else
#define TPCD_LANE_BY_LANE(expression) vf result = {0}; TPCD_EACH_LANE (i) result[i] = (expression); return result

TPCD_INLINE uint32_t vm_bits(vm mask) { uint32_t bits = 0; TPCD_EACH_LANE (i) bits |= (uint32_t)mask[i] & 1U << i; return bits; }
TPCD_INLINE vf vf_select(vm mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }
static inline void vi_store_where(vm mask, uint32_t *to, vi values) { TPCD_EACH_LANE_OF (mask, i) to[i] = (uint32_t)values[i]; }
static inline vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
static inline vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
static inline vf vf_fma(vf a, vf b, vf c) { TPCD_LANE_BY_LANE(fmaf(a[i], b[i], c[i])); }
static inline vf vf_sqrt(vf a) { TPCD_LANE_BY_LANE(sqrtf(a[i])); }
static inline vi vi_load_bytes(const uint8_t *values) { vi result = {0}; TPCD_EACH_LANE (i) result[i] = values[i]; return result; }
#endif

TPCD_INLINE bool vm_any(vm mask) { return vm_bits(mask); }
TPCD_INLINE vi vi_select(vm mask, vi yes, vi no) { return (vi)vf_select(mask, (vf)yes, (vf)no); }

/* Gathers are single loads: the gather instructions are far slower on AMD's cores, and on Intel's
 * with recent microcode. The indices go through memory, which is quicker than extracting them. */
typedef struct {
    uint32_t at[TPCD_LANES];
} tpcd_indices;

TPCD_INLINE void tpcd_spill(tpcd_indices *to, vi index) { memcpy(to, &index, sizeof index); __asm__("" : "+m"(*to)); }

#define TPCD_EIGHT_FROM(X, n) X(n), X((n) + 1), X((n) + 2), X((n) + 3), X((n) + 4), X((n) + 5), X((n) + 6), X((n) + 7)
#if TPCD_LANES == 8
#define TPCD_ALL_LANES(X) {TPCD_EIGHT_FROM(X, 0)}
#else
#define TPCD_ALL_LANES(X) {TPCD_EIGHT_FROM(X, 0), TPCD_EIGHT_FROM(X, 8)}
#endif
#define TPCD_GATHERED(lane) table[i.at[lane]]
#define TPCD_GATHERED_INT(lane) (int32_t)table[i.at[lane]]

TPCD_INLINE vf vf_gather(const float *table, vi index) { tpcd_indices i; tpcd_spill(&i, index); return (vf)TPCD_ALL_LANES(TPCD_GATHERED); }
TPCD_INLINE vi vi_gather(const uint32_t *table, vi index) { tpcd_indices i; tpcd_spill(&i, index); return (vi)TPCD_ALL_LANES(TPCD_GATHERED_INT); }
TPCD_INLINE vi vi_gather_bytes(const uint8_t *table, vi index) { tpcd_indices i; tpcd_spill(&i, index); return (vi)TPCD_ALL_LANES(TPCD_GATHERED_INT); }
/* clang-format on */

TPCD_INLINE void vi_prefetch(const uint32_t *table, vi index)
{
    tpcd_indices i;
    tpcd_spill(&i, index);
#pragma GCC unroll 16
    TPCD_EACH_LANE (lane)
        TPCD_PREFETCH(table, i.at[lane]);
}

#if TPCD_LANES == 16 && defined(__AVX512F__)
#define TPCD_WIDE(operation) _mm512_##operation
typedef __m512i tpcd_raw;
TPCD_INLINE vf tpcd_every_fourth(const float *table, const uint32_t *at)
{
    const vf one = _mm512_castps128_ps512(_mm_loadu_ps(table + at[0]));
    const vf two = _mm512_insertf32x4(one, _mm_loadu_ps(table + at[4]), 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(two, _mm_loadu_ps(table + at[8]), 2),
                              _mm_loadu_ps(table + at[12]), 3);
}
#elif TPCD_LANES == 8 && defined(__AVX2__)
#define TPCD_WIDE(operation) _mm256_##operation
typedef __m256i tpcd_raw;
TPCD_INLINE vf tpcd_every_fourth(const float *table, const uint32_t *at)
{
    return _mm256_loadu2_m128(table + at[4], table + at[0]);
}
#endif

#ifdef TPCD_WIDE
TPCD_INLINE vi vi_min(vi a, vi b)
{
    return (vi)TPCD_WIDE(min_epi32)((tpcd_raw)a, (tpcd_raw)b);
}

/* Each step halves the vectors: two become one, which holds the minima of their pairs. */
TPCD_INLINE vi vi_least_of_each(vi *of)
{
#pragma GCC unroll 8
    for (int i = 0; i < TPCD_LANES / 2; i++) {
        const tpcd_raw a = (tpcd_raw)of[2 * i], b = (tpcd_raw)of[2 * i + 1];
        of[i] = vi_min((vi)TPCD_WIDE(unpacklo_epi32)(a, b), (vi)TPCD_WIDE(unpackhi_epi32)(a, b));
    }
#pragma GCC unroll 4
    for (int i = 0; i < TPCD_LANES / 4; i++) {
        const tpcd_raw a = (tpcd_raw)of[2 * i], b = (tpcd_raw)of[2 * i + 1];
        of[i] = vi_min((vi)TPCD_WIDE(unpacklo_epi64)(a, b), (vi)TPCD_WIDE(unpackhi_epi64)(a, b));
    }
#pragma GCC unroll 3
    for (int i = 0; i < TPCD_LANES / 4 - 1; i++) {
        const tpcd_raw a = (tpcd_raw)of[2 * i], b = (tpcd_raw)of[2 * i + 1];
#if TPCD_LANES == 16
        of[4 + i] =
            vi_min((vi)_mm512_shuffle_i32x4(a, b, 0x88), (vi)_mm512_shuffle_i32x4(a, b, 0xdd));
#else
        of[2] = vi_min((vi)_mm256_permute2x128_si256(a, b, 0x20),
                       (vi)_mm256_permute2x128_si256(a, b, 0x31));
#endif
    }
    return of[TPCD_LANES / 2 - 2];
}
#endif

/* `at` has each lane's place in the table. */
TPCD_INLINE void tpcd_transpose_fours(const float *table, const uint32_t *at, vf *values)
{
#ifdef TPCD_WIDE
    const vf a = tpcd_every_fourth(table, at), b = tpcd_every_fourth(table, at + 1);
    const vf c = tpcd_every_fourth(table, at + 2), d = tpcd_every_fourth(table, at + 3);
    const vf ab_low = TPCD_WIDE(unpacklo_ps)(a, b), ab_high = TPCD_WIDE(unpackhi_ps)(a, b);
    const vf cd_low = TPCD_WIDE(unpacklo_ps)(c, d), cd_high = TPCD_WIDE(unpackhi_ps)(c, d);
    values[0] = TPCD_WIDE(shuffle_ps)(ab_low, cd_low, 0x44);
    values[1] = TPCD_WIDE(shuffle_ps)(ab_low, cd_low, 0xee);
    values[2] = TPCD_WIDE(shuffle_ps)(ab_high, cd_high, 0x44);
    values[3] = TPCD_WIDE(shuffle_ps)(ab_high, cd_high, 0xee);
#else
    for (int k = 0; k < 4; k++)
        TPCD_EACH_LANE (lane)
            values[k][lane] = table[at[lane] + (uint32_t)k];
#endif
}

TPCD_INLINE void vf_gather_four(const float *table, vi index, vf *values)
{
    tpcd_indices i;
    tpcd_spill(&i, index * 4);
    tpcd_transpose_fours(table, i.at, values);
}

TPCD_INLINE void vf_load_fours(const float *first, uint32_t apart, vf *values)
{
#define TPCD_PLACE(lane) ((lane)*apart)
    const uint32_t at[TPCD_LANES] = TPCD_ALL_LANES(TPCD_PLACE);
#undef TPCD_PLACE
    tpcd_transpose_fours(first, at, values);
}

#endif
