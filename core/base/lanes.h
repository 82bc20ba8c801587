/* TPCD_LANES values side by side: 16 or 8 in a vector, or one on a GPU and any other CPU.
 *
 * vf holds floats, vi integers and vm truths. + - * / work on vf, + - & | << >> on vi, and & | on
 * vm; all else goes through this header. Every operation rounds as its one-lane form does, so a
 * lane's result does not depend on the width. */
#ifndef TPCD_CORE_BASE_LANES_H
#define TPCD_CORE_BASE_LANES_H

#include "core/base/portable.h"

#ifndef TPCD_LANES
#define TPCD_LANES 1
#endif
enum { TPCD_MAX_LANES = 16 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define TPCD_EACH_LANE(lane) for (int lane = 0; (lane) < TPCD_LANES; (lane)++)

/* Over the lanes in which a mask is true. A lone lane's number is a constant, since a GPU must keep
 * a struct in memory if any array in it has a variable index. */
#if TPCD_LANES == 1
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define TPCD_EACH_LANE_OF(mask, lane) for (int lane = 0; (lane) < 1 && (mask); (lane)++)
#else
#define TPCD_EACH_LANE_OF(mask, lane) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */             \
    for (int left = (int)vm_bits(mask), lane;                                                      \
         left && ((lane) = tpcd_trailing_zeros((uint32_t)left), true); left &= left - 1)
#endif

#if TPCD_LANES == 1
#include "core/base/one.h"
#else
#include "core/base/vector.h"
#endif

TPCD_INLINE vm vf_gt(vf a, vf b)
{
    return vf_lt(b, a);
}

TPCD_INLINE vm vi_ne(vi a, vi b)
{
    return vm_not(vi_eq(a, b));
}

/* Comparisons with a constant. NaN is neither below nor above. */
TPCD_INLINE vm vf_below(vf a, float limit)
{
    return vf_lt(a, vf_all(limit));
}

TPCD_INLINE vm vf_above(vf a, float limit)
{
    return vf_lt(vf_all(limit), a);
}

TPCD_INLINE vm vm_all(bool truth)
{
    return vi_ne(vi_all(truth), vi_all(0));
}

TPCD_INLINE bool vm_lane(vm mask, int lane)
{
    return vm_bits(mask) >> lane & 1;
}

TPCD_INLINE vi vi_count(vm mask)
{
    return vi_select(mask, vi_all(1), vi_all(0));
}

TPCD_INLINE vf vf_where(vm mask, vf value)
{
    return vf_select(mask, value, vf_all(0));
}

/* Idle lanes gather index 0. */
TPCD_INLINE vi vi_where(vm mask, vi value)
{
    return vi_select(mask, value, vi_all(0));
}

/* The value of the lowest bits, as a signed number. */
TPCD_INLINE vi tpcd_wrapped(vi value, int bits)
{
    return vi_shift_left(value, 32 - bits) >> (32 - bits);
}

/* NaN goes to `low`. */
TPCD_INLINE vf vf_clamp(vf value, float low, float high)
{
    return vf_min(vf_max(value, vf_all(low)), vf_all(high));
}

/* Unlike an assignment to TPCD_LANE, this reads none of the other lanes. */
TPCD_INLINE void vi_store_lane(vi *to, int lane, uint32_t value)
{
    memcpy((char *)to + (size_t)lane * sizeof value, &value, sizeof value);
}

/* For scalar code that calls a function of lanes. */
TPCD_INLINE float vf_first(vf a)
{
    return TPCD_LANE(a, 0);
}

TPCD_INLINE vf vf_square(vf a)
{
    return a * a;
}

/* The items of a batch that starts at `first`. Lanes from `count` on repeat the first. */
TPCD_INLINE vi vi_items(uint32_t first, uint32_t count, vm *live)
{
    vi lanes = vi_all(0);
    TPCD_UNROLLED
    TPCD_EACH_LANE (lane)
        TPCD_LANE(lanes, lane) = lane;
    *live = vi_lt(lanes, vi_all((int32_t)TPCD_MIN(count - first, (uint32_t)TPCD_LANES)));
    return vi_where(*live, lanes) + (int32_t)first;
}

/* vf_gather_four for a table that is aligned only as a float is. */
TPCD_INLINE void vf_gather_four_unaligned(const float *table, vi index, vf *values)
{
#if TPCD_LANES == 1
    for (int k = 0; k < 4; k++)
        values[k] = table[4 * index + k];
#else
    vf_gather_four(table, index, values);
#endif
}

/* From a table of structs, each of so many `words`, a multiple of four. */
TPCD_INLINE void vf_gather_struct(const void *table, int words, vi index, vf *values)
{
    TPCD_UNROLLED
    for (int i = 0; i < words; i += 4)
        vf_gather_four((const float *)table + i, index * (words / 4), values + i);
}

/* Of a batch that starts at `first`, the lanes whose items come before `count`. */
TPCD_INLINE vm vm_before(uint32_t first, uint32_t count)
{
    vm live;
    vi_items(first, count, &live);
    return live;
}

TPCD_INLINE vm vm_of_lane(int lane)
{
    vm all;
    return vi_eq(vi_items(0, TPCD_LANES, &all), vi_all(lane));
}

#endif
