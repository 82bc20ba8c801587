/* Particle identification: chooses the species whose Bethe-Bloch band best fits a track's momentum
 * and dE/dx. The fit then uses its mass for scattering and energy loss. */
#ifndef TPCD_CORE_STAGES_FIT_SPECIES_H
#define TPCD_CORE_STAGES_FIT_SPECIES_H

#include "core/base/maths.h"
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
    X(alpha, 1000020040, 1.86369F, 2, 30)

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

/* ln f, where f is the ionisation in units of a minimum-ionising particle's, in ALEPH's form:
 *
 *   f = p1 (p2 - β^p4 - ln(p3 + (βγ)^-p5)) / β^p4 */
TPCD_FN vf tpcd_log_ionisation(vf beta_gamma)
{
    const float p1 = tpcd_fit_parameters.aleph_p1, p2 = tpcd_fit_parameters.aleph_p2;
    const float p3 = tpcd_fit_parameters.aleph_p3, p4 = tpcd_fit_parameters.aleph_p4;
    const float p5 = tpcd_fit_parameters.aleph_p5;
    const vf held = vf_clamp(beta_gamma, tpcd_fit_parameters.min_beta_gamma,
                             tpcd_fit_parameters.max_beta_gamma);
    const vf log_beta_gamma = vf_log(held);
    const vf log_power = p4 * (log_beta_gamma - 0.5F * vf_log(vf_fma(held, held, vf_all(1))));
    return vf_log(p1 * (p2 - vf_exp(log_power) - vf_log(p3 + vf_exp(-p5 * log_beta_gamma)))) -
           log_power;
}

/* `rigidity` is the momentum over the charge z. The species with the least cost wins:
 *
 *   cost = (ln(dedx / mip_dedx) - dedx_exponent ln(z² f))² / σ² + rarity */
TPCD_FN vi tpcd_likeliest_species(vf rigidity, vf dedx, vf points)
{
    const float width_of_one_point = tpcd_fit_parameters.band_sigma_of_one_point;
    const float least_width = tpcd_fit_parameters.band_sigma_floor;
    const float width_per_log = tpcd_fit_parameters.band_sigma_per_log;
    const float least_dedx = tpcd_fit_parameters.species_min_dedx;
    const vf measured = vf_log(vf_max(dedx, vf_all(least_dedx)) / tpcd_fit_parameters.mip_dedx);
    const vf variance = width_of_one_point * width_of_one_point / vf_max(points, vf_all(1)) +
                        least_width * least_width + vf_square(width_per_log * measured);
    vi best = vi_all(TPCD_SPECIES_unknown);
    vf least = vf_all(INFINITY);
#define TPCD_TRY(name, code, mass, charge, rarity)                                                 \
    if (code) {                                                                                    \
        const vf expected =                                                                        \
            tpcd_fit_parameters.dedx_exponent *                                                    \
            (tpcd_log_ionisation(rigidity / (mass)) + 2 * TPCD_LN_2 * ((charge)-1));               \
        const vf cost = vf_square(measured - expected) / variance + (float)(rarity);               \
        best = vi_select(vf_lt(cost, least), vi_all(TPCD_SPECIES_##name), best);                   \
        least = vf_min(cost, least);                                                               \
    }
    TPCD_SPECIES(TPCD_TRY)
#undef TPCD_TRY
    return vi_where(vf_above(dedx, least_dedx), best);
}

#endif
