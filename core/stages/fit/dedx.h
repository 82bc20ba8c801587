/* dE/dx, one track in each lane. The charge per cm has a long tail toward high values, so the
 * estimate is a truncated mean: that of the lowest samples alone. */
#ifndef TPCD_CORE_STAGES_FIT_DEDX_H
#define TPCD_CORE_STAGES_FIT_DEDX_H

#include "core/stages/fit/species.h"
#include "core/track/lists.h"

typedef struct {
    vf charge[TPCD_CHARGES]; /* for each cm */
    vi chamber;              /* -1 where there is no sample */
} tpcd_sample;

/* The factor that gives a minimum-ionising particle a dE/dx of 50 in this gas and at this gain. */
TPCD_FN vf tpcd_dedx_unit(const tpcd_detector *d)
{
    const vf log_ratio = vf_log(vf_all(d->config.ionisations / TPCD_NOMINAL_IONISATIONS_PER_CM));
    return vf_exp(-tpcd_fit_parameters.dedx_exponent * log_ratio) *
           (tpcd_fit_parameters.mip_dedx * tpcd_fit_parameters.nominal_gain / d->config.gain);
}

/* Turns a cluster's charges into dE/dx. Attachment over `drift` cm leaves a fraction exp(-lost) of
 * the electrons, which is undone to second order. `per_path` is 1 / the path across the row. */
TPCD_INLINE void tpcd_correct_sample(const tpcd_detector *d, tpcd_sample *s, vf per_path, vf drift,
                                     vf unit)
{
    const vf lost = vf_clamp(drift, 0, d->config.drift_length) *
                    (d->config.attachment / d->config.drift_velocity);
    const vf restore = vf_fma(lost, vf_fma(lost, vf_all(0.5F), vf_all(1)), vf_all(1));
    const vf scale = per_path * unit;
    s->charge[TPCD_QTOT] =
        vf_fma(s->charge[TPCD_QTOT], restore, vf_all(tpcd_fit_parameters.qtot_under_threshold)) *
        scale * (1 / tpcd_fit_parameters.mip_qtot_per_cm);
    s->charge[TPCD_QMAX] =
        s->charge[TPCD_QMAX] * restore * scale * (1 / tpcd_fit_parameters.mip_qmax_per_cm);
}

TPCD_INLINE vm tpcd_sample_counts(const tpcd_sample *s, int chamber)
{
    return chamber < 0 ? vi_lt(vi_all(-1), s->chamber) : vi_eq(s->chamber, vi_all(chamber));
}

/* Both charges' truncated means over one chamber, or over all for -1; 0 with too few samples.
 * Returns the number of samples.
 *
 * Lanes cannot sort cheaply, so bisection finds a cut t near the k-th smallest of the n values. Up
 * to second order in the error of t, the mean of the k smallest is then
 *
 *   t - Σ max(t - value, 0) / k */
TPCD_FN vf tpcd_truncated_means(const tpcd_sample *samples, int count, int chamber,
                                vf mean[TPCD_CHARGES])
{
    const float fraction = tpcd_fit_parameters.dedx_kept_fraction;
    const tpcd_sample *begin = samples, *end = samples + count;
    while (begin < end && !vm_any(tpcd_sample_counts(begin, chamber)))
        begin++;
    while (begin < end && !vm_any(tpcd_sample_counts(end - 1, chamber)))
        end--;
    vf n = vf_all(0), cut[TPCD_CHARGES] = {n, n}, step[TPCD_CHARGES];
    for (const tpcd_sample *s = begin; s < end; s++) {
        const vm counts = tpcd_sample_counts(s, chamber);
        n = n + vf_where(counts, vf_all(1));
        for (int q = 0; q < TPCD_CHARGES; q++)
            cut[q] = cut[q] + vf_where(counts, s->charge[q]);
    }
    /* By Markov's inequality t is at most mean / (1 - fraction). The search starts at half that. */
    const vf kept = vf_max(n, vf_all(1)) * fraction;
    for (int q = 0; q < TPCD_CHARGES; q++)
        step[q] = cut[q] = cut[q] / kept * (0.5F * fraction / (1 - fraction));
    for (int i = 0; i < tpcd_fit_parameters.dedx_bisections; i++) {
        vi below[TPCD_CHARGES] = {vi_all(0), vi_all(0)};
        for (const tpcd_sample *s = begin; s < end; s++)
            for (int q = 0; q < TPCD_CHARGES; q++)
                below[q] = below[q] +
                           vi_count(tpcd_sample_counts(s, chamber) & vf_lt(s->charge[q], cut[q]));
        for (int q = 0; q < TPCD_CHARGES; q++) {
            step[q] = 0.5F * step[q];
            cut[q] = cut[q] + vf_select(vf_lt(vf_of(below[q]), kept), step[q], -step[q]);
        }
    }
    vf short_of[TPCD_CHARGES] = {vf_all(0), vf_all(0)};
    for (const tpcd_sample *s = begin; s < end; s++)
        for (int q = 0; q < TPCD_CHARGES; q++)
            short_of[q] = short_of[q] + vf_where(tpcd_sample_counts(s, chamber),
                                                 vf_max(cut[q] - s->charge[q], vf_all(0)));
    for (int q = 0; q < TPCD_CHARGES; q++)
        mean[q] = vf_where(vm_not(vf_below(n, tpcd_fit_parameters.dedx_min_points)),
                           vf_max(cut[q] - short_of[q] / kept, vf_all(0)));
    return n;
}

#endif
