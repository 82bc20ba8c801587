/* Functions that libm has, in a form that gives the same bits on every machine. */
#ifndef TPCD_CORE_BASE_MATHS_H
#define TPCD_CORE_BASE_MATHS_H

#include "core/base/lanes.h"

#define TPCD_PI 3.14159265F
#define TPCD_LN_2 0.69314718F

/* cos φ from sin φ, for |φ| up to a right angle. */
TPCD_INLINE vf vf_cosine_of(vf sine)
{
    return vf_sqrt(vf_fma(-sine, sine, vf_all(1)));
}

/* asin(a) / a by its series: an arc over its chord. Within 1e-5 for |a| up to 0.4. */
TPCD_INLINE vf vf_short_arc_ratio(vf a_squared)
{
    vf sum = vf_fma(a_squared, vf_all(35.0F / 1152), vf_all(15.0F / 336));
    sum = vf_fma(a_squared, sum, vf_all(3.0F / 40));
    sum = vf_fma(a_squared, sum, vf_all(1.0F / 6));
    return vf_fma(a_squared, sum, vf_all(1));
}

/* The same for |a| up to 1, by halving the angle twice. */
TPCD_INLINE vf vf_arc_ratio(vf a)
{
    const vf cosine = vf_cosine_of(vf_clamp(a, -1, 1));
    const vf half_cosine = vf_sqrt((1.0F + cosine) * 0.5F);
    const vf quarter_cosine = vf_sqrt((1.0F + half_cosine) * 0.5F);
    return vf_short_arc_ratio((1.0F - half_cosine) * 0.5F) / (half_cosine * quarter_cosine);
}

/* The natural logarithm of a positive, normal number, within 2e-5. */
TPCD_INLINE vf vf_log(vf a)
{
    const vi bits = vf_bits(a);
    const vf mantissa = vf_from_bits((bits & 0x7fffff) | 0x3f800000);
    const vf u = (mantissa - 1.0F) / (mantissa + 1.0F), u2 = u * u;
    vf sum = vf_fma(u2, vf_all(2.0F / 7), vf_all(2.0F / 5));
    sum = vf_fma(u2, vf_fma(u2, sum, vf_all(2.0F / 3)), vf_all(2));
    return vf_fma(vf_of((bits >> 23) - 127), vf_all(TPCD_LN_2), u * sum);
}

TPCD_INLINE float tpcd_log(float value)
{
    return vf_first(vf_log(vf_all(value)));
}

/* e to the power of a, for |a| up to 80, within 2e-5 of its value. */
TPCD_INLINE vf vf_exp(vf a)
{
    const vf held = vf_clamp(a, -80, 80);
    const vi exponent = vi_of(vf_fma(held, vf_all(1 / TPCD_LN_2), vf_all(127.5F)));
    const vf rest = vf_fma(vf_of(exponent - 127), vf_all(-TPCD_LN_2), held);
    vf sum = vf_fma(rest, vf_all(1.0F / 120), vf_all(1.0F / 24));
    sum = vf_fma(rest, vf_fma(rest, sum, vf_all(1.0F / 6)), vf_all(0.5F));
    return vf_fma(rest, vf_fma(rest, sum, vf_all(1)), vf_all(1)) * vf_from_bits(exponent << 23);
}

/* The angle of (x, y), from -π to π, within 1e-6. Two halvings shorten the series. */
TPCD_INLINE vf vf_angle(vf y, vf x)
{
    const vf length = vf_sqrt(x * x + y * y);
    const vf half = y / (length + vf_abs(x)), t = half / (1.0F + vf_sqrt(1.0F + half * half));
    const vf u = t * t;
    const vf tail = 1.0F / 7 - u * (1.0F / 9 - u * (1.0F / 11 - u * (1.0F / 13 - u / 15.0F)));
    const vf angle = 4.0F * t * (1.0F - u * (1.0F / 3 - u * (1.0F / 5 - u * tail)));
    const vf half_turn = vf_select(vf_below(y, 0), vf_all(-TPCD_PI), vf_all(TPCD_PI));
    return vf_where(vf_above(length, 0), vf_select(vf_below(x, 0), half_turn - angle, angle));
}

TPCD_FN float tpcd_angle(float y, float x)
{
    return vf_first(vf_angle(vf_all(y), vf_all(x)));
}

#endif
