/* The usual gases, and how much a particle ionises in the configured one. */
#ifndef TPCD_CORE_MODEL_GAS_H
#define TPCD_CORE_MODEL_GAS_H

#include "core/model/config.h"

TPCD_BEGIN_C

enum { TPCD_BETHE_BLOCH_TERMS = 5 };
#define TPCD_BETHE_BLOCH_NAMES                                                                     \
    "bethe_bloch_1", "bethe_bloch_2", "bethe_bloch_3", "bethe_bloch_4", "bethe_bloch_5"

/* The ranges that βγ and f are held to. */
#define TPCD_LEAST_BETA_GAMMA 0.05F
#define TPCD_GREATEST_BETA_GAMMA 1e4F
#define TPCD_LEAST_IONISATION 0.1F
#define TPCD_GREATEST_IONISATION 1e3F

/* p1 to p5 of ALEPH's form of the curve, which is about 1 at its minimum:
 *
 *   f(βγ) = p1 (p2 - β^p4 - ln(p3 + (βγ)^-p5)) / β^p4 */
typedef struct {
    float p[TPCD_BETHE_BLOCH_TERMS];
} tpcd_bethe_bloch;

TPCD_INLINE tpcd_bethe_bloch tpcd_bethe_bloch_of(const tpcd_config *c)
{
    const tpcd_bethe_bloch curve = {
        {c->bethe_bloch_1, c->bethe_bloch_2, c->bethe_bloch_3, c->bethe_bloch_4, c->bethe_bloch_5}};
    return curve;
}

/* f, by libm. Kernels have tpcd_log_ionisation. */
float tpcd_ionisation(tpcd_bethe_bloch curve, float beta_gamma);

/* Whether f is near 1 at its minimum, and no lower at either end. */
bool tpcd_bethe_bloch_check(tpcd_bethe_bloch curve, tpcd_error *error);

/* The name of gas number 0, 1 and so on, and then NULL. */
const char *tpcd_gas_name(size_t number);

/* Sets the density, the radiation length, the ionisations and the curve. Drift and diffusion also
 * depend on the fields, and stay. False, with nothing changed, for an unknown name. */
bool tpcd_config_set_gas(tpcd_config *config, const char *name);

/* Those of a minimum-ionising particle over the pads' mean length. */
float tpcd_ionisations_per_row(const tpcd_config *config);

/* By how much the logarithmic slope of dE/dx against f exceeds 1, at the minimum. A truncated mean
 * comes closer to the whole mean, the more ionisations a sample has. */
float tpcd_dedx_rise(const tpcd_config *config);

TPCD_END_C

#endif
