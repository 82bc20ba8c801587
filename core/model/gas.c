#include "core/model/gas.h"

#include <math.h>

typedef struct {
    const char *name;
    float density, radiation_length, ionisations;
    tpcd_bethe_bloch curve;
} gas;

/* At 20 °C and 1 atm, from the components' figures. Each curve is ALICE's, times the ratio of the
 * two mixtures' restricted energy losses with Sternheimer's density effect, and fitted anew. */
static const gas OTHER_GASES[] = {
    {"ne-co2", 0.939e-3F, 32080, 14, {{0.081367F, 10.015F, 7.7045e-5F, 2.0592F, 1.67F}}},
    {"ar-co2", 1.680e-3F, 12260, 26, {{0.083363F, 9.702F, 5.657e-5F, 2.06F, 1.7028F}}},
    {"p10", 1.563e-3F, 12830, 25, {{0.082152F, 9.832F, 4.5432e-5F, 2.0608F, 1.7278F}}},
    {"ar-cf4", 2.509e-3F, 10470, 40, {{0.095239F, 8.6279F, 4.1714e-4F, 2.0531F, 1.4732F}}},
    {"t2k", 1.742e-3F, 11740, 27, {{0.08369F, 9.6629F, 5.7977e-5F, 2.0599F, 1.6999F}}},
};

/* The keys' defaults are those of this one. */
static const char *const DEFAULT_GAS = "ne-co2-n2";

float tpcd_ionisation(tpcd_bethe_bloch curve, float beta_gamma)
{
    const float *p = curve.p, power = powf(beta_gamma / hypotf(beta_gamma, 1), p[3]);
    return tpcd_clamp((p[1] - power - logf(p[2] + powf(beta_gamma, -p[4]))) * p[0] / power,
                      TPCD_LEAST_IONISATION, TPCD_GREATEST_IONISATION);
}

bool tpcd_bethe_bloch_check(tpcd_bethe_bloch curve, tpcd_error *error)
{
    static const float at_minimum = 3.5F, least = 0.7F, greatest = 1.4F;
    static const float ends[] = {TPCD_LEAST_BETA_GAMMA, TPCD_GREATEST_BETA_GAMMA};
    const float minimum = tpcd_ionisation(curve, at_minimum);
    if (!(minimum >= least && minimum <= greatest))
        return tpcd_fail(error,
                         "gas.bethe_bloch_1 to _5 give %.3g at a beta gamma of %g, where the curve "
                         "must be about 1: scale the first",
                         minimum, at_minimum);
    for (size_t i = 0; i < TPCD_LENGTH(ends); i++)
        if (!(tpcd_ionisation(curve, ends[i]) > least))
            return tpcd_fail(error,
                             "gas.bethe_bloch_1 to _5 give %.3g at a beta gamma of %g, which is "
                             "under the curve's minimum",
                             tpcd_ionisation(curve, ends[i]), ends[i]);
    return true;
}

const char *tpcd_gas_name(size_t number)
{
    if (number == 0)
        return DEFAULT_GAS;
    return number <= TPCD_LENGTH(OTHER_GASES) ? OTHER_GASES[number - 1].name : NULL;
}

static bool take(tpcd_config *config, gas g)
{
    config->gas_density = g.density;
    config->radiation_length = g.radiation_length;
    config->ionisations = g.ionisations;
    config->bethe_bloch_1 = g.curve.p[0];
    config->bethe_bloch_2 = g.curve.p[1];
    config->bethe_bloch_3 = g.curve.p[2];
    config->bethe_bloch_4 = g.curve.p[3];
    config->bethe_bloch_5 = g.curve.p[4];
    return true;
}

bool tpcd_config_set_gas(tpcd_config *config, const char *name)
{
    for (size_t i = 0; i < TPCD_LENGTH(OTHER_GASES); i++)
        if (strcmp(name, OTHER_GASES[i].name) == 0)
            return take(config, OTHER_GASES[i]);
    tpcd_config usual;
    return strcmp(name, DEFAULT_GAS) == 0 && tpcd_config_preset(&usual, tpcd_preset_names[0]) &&
           take(config, (gas){name, usual.gas_density, usual.radiation_length, usual.ionisations,
                              tpcd_bethe_bloch_of(&usual)});
}

float tpcd_ionisations_per_row(const tpcd_config *config)
{
    float length = 0;
    for (int row = 0; row < config->rows; row++)
        length += tpcd_pad_length(&config->row[row]) / (float)config->rows;
    return config->ionisations * length;
}

float tpcd_dedx_rise(const tpcd_config *config)
{
    static const float at_one_ionisation = 0.43F; /* falls with the fourth root (fitted) */
    return at_one_ionisation / sqrtf(sqrtf(fmaxf(tpcd_ionisations_per_row(config), 1)));
}
