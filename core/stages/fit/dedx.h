/* Truncated means of the charge for each cm of path, one track a lane. */
#ifndef TPCD_CORE_STAGES_FIT_DEDX_H
#define TPCD_CORE_STAGES_FIT_DEDX_H

#include "core/stages/fit/species.h"
#include "core/track/lists.h"

/* What a minimum-ionising particle gives at a gain of 2000, and how the means are taken. */
#define TPCD_NOMINAL_GAIN 2000.0F
#define TPCD_MIP_QTOT_PER_CM 75.2F
#define TPCD_MIP_QMAX_PER_CM 22.7F
#define TPCD_QTOT_UNDER_THRESHOLD 12.0F /* ADC counts that a cluster loses in digits not sent */
#define TPCD_QMAX_PAD_WIDTH_CM 0.5F     /* qmax grows with the fourth root of the pads' width */
#define TPCD_DEDX_KEPT 0.7F
#define TPCD_DEDX_FEWEST_POINTS 5.0F

typedef struct {
    vf charge[TPCD_CHARGES]; /* for each cm */
    vi chamber;              /* -1 where there is no sample */
} tpcd_sample;

/* What makes a minimum-ionising particle's dE/dx 50 in this gas and at this gain. */
TPCD_FN vf tpcd_dedx_unit(const tpcd_detector *d)
{
    const vf log_ratio = vf_log(vf_all(d->config.ionisations / TPCD_NOMINAL_IONISATIONS_PER_CM));
    return vf_exp(-TPCD_DEDX_RESPONSE * log_ratio) *
           (TPCD_MIP_DEDX * TPCD_NOMINAL_GAIN / d->config.gain);
}

/* `drift` is in cm. */
TPCD_INLINE void tpcd_correct_sample(const tpcd_detector *d, tpcd_sample *s, vf per_path, vf drift,
                                     vf unit)
{
    const vf lost = vf_clamp(drift, 0, d->config.drift_length) *
                    (d->config.attachment / d->config.drift_velocity);
    const vf restore = vf_fma(lost, vf_fma(lost, vf_all(0.5F), vf_all(1)), vf_all(1));
    const vf scale = per_path * unit;
    s->charge[TPCD_QTOT] =
        vf_fma(s->charge[TPCD_QTOT], restore, vf_all(TPCD_QTOT_UNDER_THRESHOLD)) * scale *
        (1 / TPCD_MIP_QTOT_PER_CM);
    s->charge[TPCD_QMAX] = s->charge[TPCD_QMAX] * restore * scale * (1 / TPCD_MIP_QMAX_PER_CM);
}

TPCD_INLINE vm tpcd_sample_counts(const tpcd_sample *s, int chamber)
{
    return chamber < 0 ? vi_lt(vi_all(-1), s->chamber) : vi_eq(s->chamber, vi_all(chamber));
}

/* Both charges' means over one chamber, or over all for -1; 0 with too few samples. Returns their
 * number. Bisection takes the place of a sort: with t near the k-th smallest of n values,
 * Σ min(value, t) - (n - k) t is the sum of the k smallest, up to second order in t's error. */
TPCD_FN vf tpcd_truncated_means(const tpcd_sample *samples, int count, int chamber,
                                vf mean[TPCD_CHARGES])
{
    const int halvings = 7;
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
    /* No quantile lies above the mean over the share that it leaves out. */
    const vf kept = vf_max(n, vf_all(1)) * TPCD_DEDX_KEPT;
    for (int q = 0; q < TPCD_CHARGES; q++)
        step[q] = cut[q] = cut[q] / kept * (0.5F * TPCD_DEDX_KEPT / (1 - TPCD_DEDX_KEPT));
    for (int i = 0; i < halvings; i++) {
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
        mean[q] = vf_where(vm_not(vf_below(n, TPCD_DEDX_FEWEST_POINTS)),
                           vf_max(cut[q] - short_of[q] / kept, vf_all(0)));
    return n;
}

#endif
