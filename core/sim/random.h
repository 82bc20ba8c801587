/* Random numbers (SplitMix64). Every particle and sector has a sequence of its own, so that no
 * draw depends on which thread makes it. */
#ifndef TPCD_CORE_SIM_RANDOM_H
#define TPCD_CORE_SIM_RANDOM_H

#include "core/base/portable.h"

#include <math.h>

typedef struct {
    uint64_t state;
} tpcd_random;

TPCD_INLINE uint64_t tpcd_random_bits(tpcd_random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* A sequence unrelated to the parent's, and to that of any other `number`. */
TPCD_FN tpcd_random tpcd_random_branch(tpcd_random parent, uint64_t number)
{
    tpcd_random mixed = {tpcd_random_bits(&parent) ^ number};
    return (tpcd_random){tpcd_random_bits(&mixed)};
}

/* Between 0 and 1, and never either. */
TPCD_FN double tpcd_random_uniform(tpcd_random *random)
{
    return ((double)(tpcd_random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

TPCD_FN double tpcd_random_between(tpcd_random *random, double low, double high)
{
    return low + (high - low) * tpcd_random_uniform(random);
}

TPCD_FN double tpcd_random_normal(tpcd_random *random)
{
    const double radius = sqrt(-2 * log(tpcd_random_uniform(random)));
    return radius * cos(2 * M_PI * tpcd_random_uniform(random));
}

/* The sum of `shape` exponentials of mean 1. */
TPCD_FN double tpcd_random_gamma(tpcd_random *random, int shape)
{
    double product = 1;
    for (int i = 0; i < shape; i++)
        product *= tpcd_random_uniform(random);
    return -log(product);
}

/* Takes time in proportion to the mean. */
TPCD_FN uint32_t tpcd_random_poisson(tpcd_random *random, double mean)
{
    uint32_t count = 0;
    while ((mean -= tpcd_random_gamma(random, 1)) > 0)
        count++;
    return count;
}

#endif
