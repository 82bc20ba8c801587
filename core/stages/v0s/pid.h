/* Particle identification: what a track's dE/dx says for each part that it could play in a V0. */
#ifndef TPCD_CORE_STAGES_V0S_PID_H
#define TPCD_CORE_STAGES_V0S_PID_H

#include "core/stages/fit/species.h"
#include "core/stages/v0s/parameters.h"
#include "core/track/lists.h"

/* Terms of a pair's log odds, from the probability of each species. */
typedef struct {
    float pion, electron, proton;
} tpcd_pid;

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_pid *pid; /* by track */
} tpcd_pid_args;

TPCD_INLINE vf tpcd_pid_term(float weight, vf probability)
{
    return weight * vf_log(probability + tpcd_v0_parameters.species_floor);
}

/* Each species up to the proton counts with its abundance, and with Student's t about its band. A
 * track without a dE/dx has the abundances alone. */
TPCD_FN void tpcd_identify_daughters(const tpcd_pid_args *a, uint32_t first, uint32_t count)
{
    const tpcd_detector *d = a->detector;
    vm live;
    const vi list = vi_gather(a->chains.first, vi_items(first, count, &live));
    vf dedx = vf_all(0), sigma = dedx, tgl = dedx, qpt = dedx;
    TPCD_EACH_LANE (lane) {
        const tpcd_fit *fit = &a->legs.fit[TPCD_LANE(list, lane)];
        TPCD_LANE(dedx, lane) = fit->dedx[TPCD_QTOT][0];
        TPCD_LANE(sigma, lane) = fit->sigma_dedx;
        TPCD_LANE(tgl, lane) = fit->state[TPCD_INNER].tgl;
        TPCD_LANE(qpt, lane) = fit->state[TPCD_INNER].qpt;
    }
    const vf p =
        vf_sqrt(1.0F + tgl * tgl) / vf_max(vf_abs(qpt), vf_all(tpcd_v0_parameters.min_qpt));
    const vf held = vf_max(dedx, vf_all(tpcd_dedx_parameters.species_min_dedx));
    const vf measured = vf_log(held / tpcd_dedx_parameters.mip_dedx);
    const vf variance = tpcd_v0_parameters.dedx_variance_scale * vf_square(sigma / held) +
                        vf_square((float)TPCD_BAND_PERCENT_PER_LOG / 100 * measured);
    const vm has_dedx = vf_above(dedx, tpcd_dedx_parameters.species_min_dedx) & vf_above(sigma, 0);
    const vf weight = vf_where(has_dedx, 1.0F / (tpcd_v0_parameters.dedx_core_chi2 * variance));

    vf density[TPCD_SPECIES_alpha + 1], total = vf_all(0);
#define TPCD_WEIGH(name, code, mass, charge, rarity)                                               \
    if ((code) && TPCD_SPECIES_##name <= TPCD_SPECIES_proton) {                                    \
        const vf expected =                                                                        \
            tpcd_expected_log_dedx(d, tpcd_log_ionisation(&d->config, p / (mass)));                \
        const vf fall = 1.0F / (1.0F + vf_square(measured - expected) * weight);                   \
        const vf own = vf_exp(vf_all(-0.5F * (rarity))) * vf_square(vf_square(fall)) * fall;       \
        density[TPCD_SPECIES_##name] = own;                                                        \
        total += own;                                                                              \
    }
    TPCD_SPECIES(TPCD_WEIGH)
#undef TPCD_WEIGH
    const vf pion =
        tpcd_pid_term(tpcd_v0_parameters.per_log_pion, density[TPCD_SPECIES_pion] / total);
    const vf electron =
        tpcd_pid_term(tpcd_v0_parameters.per_log_electron, density[TPCD_SPECIES_electron] / total);
    const vf proton =
        tpcd_pid_term(tpcd_v0_parameters.per_log_proton, density[TPCD_SPECIES_proton] / total);
    TPCD_EACH_LANE_OF (live, lane) {
        const tpcd_pid pid = {TPCD_LANE(pion, lane), TPCD_LANE(electron, lane),
                              TPCD_LANE(proton, lane)};
        a->pid[first + (uint32_t)lane] = pid;
    }
}

#endif
