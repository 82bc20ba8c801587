/* The lane operations on vectors; one.h defines their meaning. Include core/lanes/lanes.h instead.
 * 16 lanes without AVX-512 work lane by lane, so that tests can run that width anywhere. */
#ifndef TPCD_CORE_LANES_VECTOR_H
#define TPCD_CORE_LANES_VECTOR_H

#include <math.h>

#include "core/portable.h"

typedef float vf __attribute__((vector_size(4 * TPCD_LANES)));
typedef int32_t vi __attribute__((vector_size(4 * TPCD_LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * TPCD_LANES)));
typedef vi vm; /* all ones for true */

#define TPCD_LANE(value, lane) (value)[lane]

/* clang-format off */
TPCD_INLINE vi vi_all(int32_t value) { return (vi){0} + value; }
TPCD_INLINE vf vf_all(float value) { return value - (vf){0}; } /* a sum would lose -0 */

TPCD_INLINE vm vf_lt(vf a, vf b) { return a < b; }
TPCD_INLINE vm vi_lt(vi a, vi b) { return a < b; }
TPCD_INLINE vm vi_eq(vi a, vi b) { return a == b; }
TPCD_INLINE vm vm_not(vm mask) { return ~mask; }

TPCD_INLINE vi vi_shift_left(vi a, int bits) { return (vi)((vu)a << bits); }
TPCD_INLINE vf vf_of(vi a) { return __builtin_convertvector(a, vf); }
TPCD_INLINE vi vi_of(vf a) { return __builtin_convertvector(a, vi); }
TPCD_INLINE vi vf_bits(vf a) { return (vi)a; }
TPCD_INLINE vf vf_from_bits(vi a) { return (vf)a; }
TPCD_INLINE vf vf_load(const float *values) { vf loaded; memcpy(&loaded, values, sizeof loaded); return loaded; }
TPCD_INLINE vf vf_abs(vf a) { return (vf)((vi)a & INT32_MAX); }

#if TPCD_LANES == 16 && defined(__AVX512F__)
#include <immintrin.h>

TPCD_INLINE bool vm_any(vm mask) { return _mm512_movepi32_mask((__m512i)mask); }
TPCD_INLINE vf vf_select(vm mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }
TPCD_INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
TPCD_INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
TPCD_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
TPCD_INLINE vf vf_sqrt(vf a) { return _mm512_sqrt_ps(a); }
TPCD_INLINE vi vi_load_bytes(const uint8_t *values) { return (vi)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)values)); }
TPCD_INLINE vf vf_gather(const float *table, vi index) { return _mm512_i32gather_ps((__m512i)index, table, 4); }

#elif TPCD_LANES == 8 && defined(__AVX2__)
#include <immintrin.h>

TPCD_INLINE bool vm_any(vm mask) { return _mm256_movemask_ps((vf)mask); }
TPCD_INLINE vf vf_select(vm mask, vf yes, vf no) { return _mm256_blendv_ps(no, yes, (vf)mask); }
TPCD_INLINE vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
TPCD_INLINE vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
TPCD_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
TPCD_INLINE vf vf_sqrt(vf a) { return _mm256_sqrt_ps(a); }
TPCD_INLINE vi vi_load_bytes(const uint8_t *values) { return (vi)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)values)); }
TPCD_INLINE vf vf_gather(const float *table, vi index) { return _mm256_i32gather_ps(table, (__m256i)index, 4); }

#else
#define TPCD_LANE_BY_LANE(expression) vf result = {0}; TPCD_EACH_LANE (i) result[i] = (expression); return result

TPCD_INLINE bool vm_any(vm mask) { int32_t any = 0; TPCD_EACH_LANE (i) any |= mask[i]; return any; }
TPCD_INLINE vf vf_select(vm mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }
static inline vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
static inline vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
static inline vf vf_fma(vf a, vf b, vf c) { TPCD_LANE_BY_LANE(fmaf(a[i], b[i], c[i])); }
static inline vf vf_sqrt(vf a) { TPCD_LANE_BY_LANE(sqrtf(a[i])); }
static inline vi vi_load_bytes(const uint8_t *values) { vi result = {0}; TPCD_EACH_LANE (i) result[i] = values[i]; return result; }
static inline vf vf_gather(const float *table, vi index) { vf result; TPCD_EACH_LANE (i) memcpy((char *)&result + i * sizeof *table, table + index[i], sizeof *table); return result; }
#endif

TPCD_INLINE vi vi_select(vm mask, vi yes, vi no) { return (vi)vf_select(mask, (vf)yes, (vf)no); }
TPCD_INLINE vi vi_gather(const uint32_t *table, vi index) { return (vi)vf_gather((const float *)table, index); }
/* clang-format on */

#endif
