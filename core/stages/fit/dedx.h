/* dE/dx, one track in each lane. The charge per cm has a long tail toward high values, so the
 * estimate is a truncated mean: that of the lowest samples alone. Samples have weights: a long path
 * tells more than a short one, and a split cluster little. */
#ifndef TPCD_CORE_STAGES_FIT_DEDX_H
#define TPCD_CORE_STAGES_FIT_DEDX_H

#include "core/stages/fit/response.h"
#include "core/track/lists.h"
#include "core/track/nearest.h"

enum { TPCD_MAX_SAMPLE_WEIGHT = 255, TPCD_SAMPLE_CHAMBER_SHIFT = 8 };

typedef struct __attribute__((aligned(16))) {
    vf charge[TPCD_CHARGES];
    vi tag; /* its chamber << TPCD_SAMPLE_CHAMBER_SHIFT | its weight; 0 where there is no sample */
} tpcd_sample;

/* Whether the calibration lists the hit's pad, or one beside it. */
TPCD_INLINE vm tpcd_near_flawed_pad(const tpcd_hits *h, const tpcd_placed_hit *hit)
{
    const tpcd_detector *d = h->detector;
    const vf pad = vf_gather(h->clusters.pad, hit->hit) + 0.5F;
    const vf last = 2.0F * vf_gather(d->middle_pad, hit->row);
    const vi first_word = (hit->sector * d->rows + hit->row) * (int)d->pad_words;
    vi listed = vi_all(0);
    for (int step = -1; step <= 1; step++) {
        const vi other = vi_of(vf_min(vf_max(pad + (float)step, vf_all(0)), last));
        listed = listed | vi_gather(d->flawed_pads, first_word + (other >> 5)) >> (other & 31);
    }
    return vi_ne(listed & 1, vi_all(0));
}

/* The weight that a cluster has for itself. One at the row's end or at a flawed pad has lost or
 * gained charge, and has none; nor has one without a charge. */
TPCD_INLINE vi tpcd_cluster_weight(const tpcd_hits *h, const tpcd_placed_hit *hit, vi detail)
{
    const vi split = detail & (int)TPCD_DETAIL_SPLIT;
    vm spoilt = hit->at_edge | vm_not(tpcd_has_charge(detail, TPCD_DETAIL_QTOT_SHIFT));
    if (h->detector->flawed_pads)
        spoilt = spoilt | tpcd_near_flawed_pad(h, hit);
    return vi_where(vm_not(spoilt),
                    vi_select(vi_eq(split, vi_all(0)), vi_all(tpcd_dedx_parameters.whole_weight),
                              vi_all(tpcd_dedx_parameters.split_weight)));
}

/* The cells of a row in which the density of hits about a time is measured. */
TPCD_INLINE tpcd_cell_spans tpcd_density_cells(const tpcd_hits *h, vi sector, vi row, vf time)
{
    const tpcd_detector *d = h->detector;
    const float reach = tpcd_dedx_parameters.density_reach_cm / d->cm_per_bin;
    const vi row_cell = (sector * d->rows + row) * (int32_t)h->shape->cells;
    const tpcd_cell_spans cells = {row_cell + tpcd_cells_of(h, time - reach),
                                   row_cell + tpcd_cells_of(h, time + reach) + 1};
    return cells;
}

/* Other hits for each pad and bin there. */
TPCD_INLINE vf tpcd_hit_density(const tpcd_hits *h, vi row, tpcd_cell_spans cells)
{
    const vi hits = vi_gather(h->grid, cells.end) - vi_gather(h->grid, cells.first);
    return vf_max(vf_of(hits - 1), vf_all(0)) * h->shape->cells_per_bin /
           (vf_of(cells.end - cells.first) *
            (2.0F * vf_gather(h->detector->middle_pad, row) + 1.0F));
}

/* Sums over a track's samples, with w a sample's weight and n a minimum-ionising particle's
 * ionisations in it. */
typedef struct {
    vf weight, weight2, weight2_per_ionisation; /* Σw, Σw², Σw²/n */
    vf overlaps;                                /* Σw density area */
} tpcd_sample_sums;

/* Turns a cluster's charges into dE/dx, and its own weight into the sample's. */
TPCD_INLINE void tpcd_correct_sample(const tpcd_detector *d, tpcd_sample *s, const tpcd_passage *p,
                                     vi row, vf drift, vf density, tpcd_sample_sums *sums)
{
    const float unit =
        tpcd_dedx_parameters.mip_dedx * tpcd_dedx_parameters.nominal_gain / d->config.gain;
    const vf scale = tpcd_sample_scale(d, p, drift, density) * unit;
    s->charge[TPCD_QTOT] = tpcd_whole_charge(d, p, s->charge[TPCD_QTOT]) * scale *
                           (tpcd_short_pad_factor(d) / (tpcd_dedx_parameters.qtot_per_ionisation *
                                                        tpcd_pulse_bins(&d->config)));
    s->charge[TPCD_QMAX] = tpcd_whole_peak(d, p, s->charge[TPCD_QMAX]) * scale *
                           (1 / tpcd_dedx_parameters.qmax_per_ionisation);

    const vi weight = vi_of(vf_min(vf_fma(vf_of(s->tag), vf_sqrt(p->path), vf_all(0.5F)),
                                   vf_all(TPCD_MAX_SAMPLE_WEIGHT)));
    s->tag =
        vi_where(vi_lt(vi_all(0), weight),
                 vi_shift_left(vi_gather(d->chamber, row), TPCD_SAMPLE_CHAMBER_SHIFT) | weight);
    const vf w = vf_of(weight);
    sums->weight = sums->weight + w;
    sums->weight2 = vf_fma(w, w, sums->weight2);
    sums->weight2_per_ionisation =
        sums->weight2_per_ionisation + w * w / (p->path * d->config.ionisations);
    sums->overlaps = vf_fma(w, density * p->area, sums->overlaps);
}

/* The relative variance of `dedx`. That of one sample is a / (its ionisations) + b, and more among
 * other particles' clusters. */
TPCD_FN vf tpcd_dedx_variance(const tpcd_sample_sums *sums, vf dedx)
{
    const vf weight = vf_max(sums->weight, vf_all(1));
    const vf times_mip = vf_max(dedx / tpcd_dedx_parameters.mip_dedx, vf_all(1));
    const vf counting = (tpcd_dedx_parameters.variance_of_one_ionisation *
                             sums->weight2_per_ionisation / times_mip +
                         tpcd_dedx_parameters.variance_of_any_sample * sums->weight2) /
                        vf_square(weight);
    return counting * (1.0F + tpcd_dedx_parameters.variance_per_overlap * sums->overlaps / weight) +
           tpcd_dedx_parameters.sigma_floor * tpcd_dedx_parameters.sigma_floor;
}

/* In the mean over one chamber, or over all for -1. */
TPCD_INLINE vi tpcd_sample_weight(const tpcd_sample *s, int chamber)
{
    const vi weight = s->tag & (int)TPCD_MAX_SAMPLE_WEIGHT;
    return chamber < 0
               ? weight
               : vi_where(vi_eq(s->tag >> (int)TPCD_SAMPLE_CHAMBER_SHIFT, vi_all(chamber)), weight);
}

/* Both charges' truncated means over one chamber, or over all for -1; 0 with too few samples.
 *
 * Lanes cannot sort cheaply, so bisection finds a cut t below which the samples have about the
 * weight k that is to be kept. Up to second order in the error of t, their mean is then
 *
 *   t - Σ weight max(t - value, 0) / k */
TPCD_INLINE void tpcd_truncated_means(const tpcd_sample *samples, ptrdiff_t apart, int count,
                                      int chamber, vf mean[TPCD_CHARGES])
{
    const float fraction = tpcd_dedx_parameters.kept_fraction;
    const vi none = vi_all(0);
    vi n = none, total = none;
    vf cut[TPCD_CHARGES] = {vf_all(0), vf_all(0)}, step[TPCD_CHARGES];
    TPCD_LOADS_AHEAD
    for (int k = 0; k < count; k++) {
        const tpcd_sample sample = samples[k * apart]; /* in one load on a GPU */
        const vi weight = tpcd_sample_weight(&sample, chamber);
        n = n + vi_count(vi_lt(none, weight));
        total = total + weight;
        for (int q = 0; q < TPCD_CHARGES; q++)
            cut[q] = vf_fma(vf_of(weight), sample.charge[q], cut[q]);
    }
    /* By Markov's inequality t is at most mean / (1 - fraction). The search starts at half that. */
    const vf kept = vf_max(vf_of(total), vf_all(1)) * fraction;
    for (int q = 0; q < TPCD_CHARGES; q++)
        step[q] = cut[q] = cut[q] / kept * (0.5F * fraction / (1 - fraction));
    for (int i = 0; i < tpcd_dedx_parameters.bisections; i++) {
        vi below[TPCD_CHARGES] = {none, none};
        TPCD_LOADS_AHEAD
        for (int k = 0; k < count; k++) {
            const tpcd_sample sample = samples[k * apart];
            for (int q = 0; q < TPCD_CHARGES; q++)
                below[q] = below[q] + vi_where(vf_lt(sample.charge[q], cut[q]),
                                               tpcd_sample_weight(&sample, chamber));
        }
        for (int q = 0; q < TPCD_CHARGES; q++) {
            step[q] = 0.5F * step[q];
            cut[q] = cut[q] + vf_select(vf_lt(vf_of(below[q]), kept), step[q], -step[q]);
        }
    }
    vf short_of[TPCD_CHARGES] = {vf_all(0), vf_all(0)};
    TPCD_LOADS_AHEAD
    for (int k = 0; k < count; k++) {
        const tpcd_sample sample = samples[k * apart];
        for (int q = 0; q < TPCD_CHARGES; q++)
            short_of[q] = vf_fma(vf_of(tpcd_sample_weight(&sample, chamber)),
                                 vf_max(cut[q] - sample.charge[q], vf_all(0)), short_of[q]);
    }
    for (int q = 0; q < TPCD_CHARGES; q++)
        mean[q] = vf_where(vm_not(vi_lt(n, vi_all(tpcd_dedx_parameters.min_samples))),
                           vf_max(cut[q] - short_of[q] / kept, vf_all(0)));
}

#endif
