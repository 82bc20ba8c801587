/* Particle identification: chooses the species whose Bethe-Bloch band best fits a track's momentum
 * and dE/dx. The fit then uses its mass for scattering and energy loss. */
#ifndef TPCD_CORE_STAGES_FIT_SPECIES_H
#define TPCD_CORE_STAGES_FIT_SPECIES_H

#include "core/base/maths.h"
#include "core/model/detector.h"
#include "core/model/gas.h"
#include "core/stages/fit/parameters.h"

/* X(name, PDG code, mass over charge in GeV, charge, rarity). The rarity is a prior, -2 ln of the
 * abundance relative to pions (empirical). A track without a measurement is fitted as a pion. */
#define TPCD_SPECIES(X)                                                                            \
    X(unknown, 0, 0.13957F, 1, 0)                                                                  \
    X(pion, 211, 0.13957F, 1, 0)                                                                   \
    X(electron, 11, 0.000511F, 1, 7)                                                               \
    X(kaon, 321, 0.49368F, 1, 4)                                                                   \
    X(proton, 2212, 0.93827F, 1, 5)                                                                \
    X(deuteron, 1000010020, 1.87561F, 1, 16)                                                       \
    X(triton, 1000010030, 2.80892F, 1, 24)                                                         \
    X(helion, 1000020030, 1.40420F, 2, 24)                                                         \
    X(alpha, 1000020040, 1.86369F, 2, 28)

typedef enum {
#define TPCD_SPECIES_ID(name, ...) TPCD_SPECIES_##name,
    TPCD_SPECIES(TPCD_SPECIES_ID)
#undef TPCD_SPECIES_ID
} tpcd_species;

TPCD_FN int32_t tpcd_pdg_code(int species)
{
#define TPCD_CODE(name, code, ...) code,
    const int32_t codes[] = {TPCD_SPECIES(TPCD_CODE)};
#undef TPCD_CODE
    return codes[species];
}

TPCD_FN vf tpcd_mass_of(vi species)
{
    vf found = vf_all(0);
#define TPCD_MASS(name, code, mass, ...)                                                           \
    found = vf_select(vi_eq(species, vi_all(TPCD_SPECIES_##name)), vf_all(mass), found);
    TPCD_SPECIES(TPCD_MASS)
#undef TPCD_MASS
    return found;
}

/* The charge of the species that has this mass over charge, which no two share. */
TPCD_FN vf tpcd_charge_at_mass(vf mass_over_charge)
{
    vf found = vf_all(1);
#define TPCD_CHARGE(name, code, mass, charge, ...)                                                 \
    if ((charge) > 1)                                                                              \
        found = vf_select(vi_eq(vf_bits(mass_over_charge), vf_bits(vf_all(mass))), vf_all(charge), \
                          found);
    TPCD_SPECIES(TPCD_CHARGE)
#undef TPCD_CHARGE
    return found;
}

/* ln f, where f is the ionisation of gas.h. */
TPCD_FN vf tpcd_log_ionisation(const tpcd_config *config, vf beta_gamma)
{
    const tpcd_bethe_bloch curve = tpcd_bethe_bloch_of(config);
    const float *p = curve.p;
    const vf held = vf_clamp(beta_gamma, TPCD_LEAST_BETA_GAMMA, TPCD_GREATEST_BETA_GAMMA);
    const vf log_beta_gamma = vf_log(held);
    const vf power = vf_exp(p[3] * (log_beta_gamma - 0.5F * vf_log(vf_fma(held, held, vf_all(1)))));
    const vf f = p[0] * (p[1] - power - vf_log(p[2] + vf_exp(-p[4] * log_beta_gamma))) / power;
    return vf_log(vf_clamp(f, TPCD_LEAST_IONISATION, TPCD_GREATEST_IONISATION));
}

/* Whole numbers, since Python reads them too (fitted). */
enum {
    TPCD_DEDX_RISE_LOGS = 8,       /* the L below at which the rise has halved */
    TPCD_BAND_PERCENT_PER_LOG = 2, /* a band's own error, for each unit of ln(dedx / mip_dedx) */
};

/* The ln(dedx / mip_dedx) of a particle whose L = ln(z² f) is `log_ionisation`. */
TPCD_INLINE vf tpcd_expected_log_dedx(const tpcd_detector *d, vf log_ionisation)
{
    return log_ionisation *
           (1.0F + d->dedx_rise / (1.0F + log_ionisation * (1.0F / TPCD_DEDX_RISE_LOGS)));
}

/* `rigidity` is the momentum over the charge z. The species with the least cost wins:
 *
 *   cost = (ln dedx - its expected value)² / σ² + rarity */
TPCD_FN vi tpcd_likeliest_species(const tpcd_detector *d, vf rigidity, vf dedx,
                                  vf relative_variance)
{
    const float least_dedx = tpcd_dedx_parameters.species_min_dedx;
    const vf measured = vf_log(vf_max(dedx, vf_all(least_dedx)) / tpcd_dedx_parameters.mip_dedx);
    const vf variance =
        relative_variance + vf_square((float)TPCD_BAND_PERCENT_PER_LOG / 100 * measured);
    vi best = vi_all(TPCD_SPECIES_unknown);
    vf least = vf_all(INFINITY);
#define TPCD_TRY(name, code, mass, charge, rarity)                                                 \
    if (code) {                                                                                    \
        const vf expected = tpcd_expected_log_dedx(                                                \
            d, tpcd_log_ionisation(&d->config, rigidity / (mass)) + 2 * TPCD_LN_2 * ((charge)-1)); \
        const vf cost = vf_square(measured - expected) / variance + (float)(rarity);               \
        best = vi_select(vf_lt(cost, least), vi_all(TPCD_SPECIES_##name), best);                   \
        least = vf_min(cost, least);                                                               \
    }
    TPCD_SPECIES(TPCD_TRY)
#undef TPCD_TRY
    return vi_where(vf_above(dedx, least_dedx), best);
}

#endif
