/* The lane operations on one value, which defines them. Include core/base/lanes.h instead. */
#ifndef TPCD_CORE_BASE_ONE_H
#define TPCD_CORE_BASE_ONE_H

#include <math.h>

#include "core/base/portable.h"

typedef float vf;
typedef int32_t vi;
typedef uint32_t vu; /* by a cast from vi, for arithmetic that wraps round */
typedef int32_t vm;

#define TPCD_LANE(value, lane) (value)

/* clang-format off */
TPCD_INLINE vf vf_all(float value) { return value; }
TPCD_INLINE vi vi_all(int32_t value) { return value; }

TPCD_INLINE vm vf_lt(vf a, vf b) { return a < b; }
TPCD_INLINE vm vi_lt(vi a, vi b) { return a < b; }
TPCD_INLINE vm vi_eq(vi a, vi b) { return a == b; }
TPCD_INLINE vm vm_not(vm mask) { return !mask; }
TPCD_INLINE bool vm_any(vm mask) { return mask; }
TPCD_INLINE uint32_t vm_bits(vm mask) { return (uint32_t)mask; }
TPCD_INLINE vf vf_select(vm mask, vf yes, vf no) { return mask ? yes : no; }
TPCD_INLINE vi vi_select(vm mask, vi yes, vi no) { return mask ? yes : no; }

/* With a NaN, or zeros of both signs, these two give b. */
TPCD_INLINE vf vf_min(vf a, vf b) { return a < b ? a : b; }
TPCD_INLINE vf vf_max(vf a, vf b) { return a > b ? a : b; }
TPCD_INLINE vf vf_abs(vf a) { return fabsf(a); }
TPCD_INLINE vf vf_fma(vf a, vf b, vf c) { return fmaf(a, b, c); }
TPCD_INLINE vf vf_sqrt(vf a) { return sqrtf(a); }

/* Unlike <<, this may reach the sign bit. */
TPCD_INLINE vi vi_shift_left(vi a, int bits) { return (vi)((uint32_t)a << bits); }
TPCD_INLINE vf vf_of(vi a) { return (float)a; }
/* Toward zero. Clamp first: machines disagree on a value that is out of range. */
TPCD_INLINE vi vi_of(vf a) { return (int32_t)a; }
TPCD_INLINE vi vf_bits(vf a) { return (int32_t)tpcd_float_bits(a); }
TPCD_INLINE vf vf_from_bits(vi a) { return tpcd_bits_float((uint32_t)a); }

TPCD_INLINE vf vf_load(const float *values) { return *values; }
TPCD_INLINE vi vi_load(const uint32_t *values) { return (int32_t)*values; }
TPCD_INLINE vi vi_load_bytes(const uint8_t *values) { return *values; }
TPCD_INLINE void vi_store_where(vm mask, uint32_t *to, vi values) { if (mask) *to = (uint32_t)values; }
TPCD_INLINE vf vf_gather(const float *table, vi index) { return table[index]; }
TPCD_INLINE vi vi_gather(const uint32_t *table, vi index) { return (int32_t)table[index]; }
TPCD_INLINE vi vi_gather_bytes(const uint8_t *table, vi index) { return table[index]; }
TPCD_INLINE void vi_prefetch(const uint32_t *table, vi index) { TPCD_PREFETCH(table, index); }
/* clang-format on */

/* From a table with four values at each index. It must be aligned to 16 bytes, so that a GPU reads
 * them in one load. */
TPCD_INLINE void vf_gather_four(const float *table, vi index, vf *values)
{
    tpcd_load_four(values, table + (ptrdiff_t)4 * index);
}

/* The same for successive items, whose fours lie `apart` floats from each other. It is far cheaper
 * than a gather, but reads past the last item: the table needs TPCD_MAX_LANES spare ones. */
TPCD_INLINE void vf_load_fours(const float *first, uint32_t apart, vf *values)
{
    (void)apart;
    tpcd_load_four(values, first);
}

#endif
