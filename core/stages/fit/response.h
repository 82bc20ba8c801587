/* What the detector makes of the ionisation on one pad row, and how to undo it. A cluster's charge
 * depends on the gain, on the pulse's length in bins, and on the cluster's size, which decides what
 * falls outside its 5×5 cells or under the threshold. That size is worked out from the track, as a
 * cluster's own widths scatter with its charge. */
#ifndef TPCD_CORE_STAGES_FIT_RESPONSE_H
#define TPCD_CORE_STAGES_FIT_RESPONSE_H

#include "core/base/maths.h"
#include "core/model/detector.h"
#include "core/stages/fit/parameters.h"

/* A pulse's length, and so its area for a given height, in bins. Electronics do not sample a pulse
 * of under half a bin, so such a `readout.shaping_delay` tells nothing of its length. */
TPCD_INLINE float tpcd_pulse_bins(const tpcd_config *c)
{
    return 2 * c->shaping_us < c->bin_us ? 1 : c->shaping_us / c->bin_us;
}

/* A track on one row. The variances are those of its electrons, in pads² and bins². */
typedef struct {
    vf path; /* cm */
    vf pad_variance, time_variance;
    vf pad_slant, time_slant; /* the parts of them that its angles give */
    vf area;                  /* σpad σtime of the cluster, with the pulse */
    vf mixing;                /* the diffusion's RMS over the pads' length */
} tpcd_passage;

/* `length` and `width` are the pads', and `sine` is that of the angle to the row's normal. A
 * uniform spread has 1/12 of its squared length. */
TPCD_INLINE tpcd_passage tpcd_passage_of(const tpcd_detector *d, vf length, vf width, vf sine,
                                         vf tgl, vf drift)
{
    const tpcd_config *c = &d->config;
    const float pulse = tpcd_pulse_bins(c), per_bin2 = 1 / (d->cm_per_bin * d->cm_per_bin);
    const vf sine2 = vf_square(sine), length2 = vf_square(length), tgl2 = vf_square(tgl);
    const vf arc2 = length2 / (1.0F - sine2), per_width2 = 1.0F / vf_square(width);
    const vf across = drift * (c->diffusion_across * c->diffusion_across);
    tpcd_passage p;
    p.path = vf_sqrt(vf_fma(arc2, tgl2, arc2));
    p.pad_slant = arc2 * sine2 * per_width2 * (1.0F / 12);
    p.time_slant = arc2 * tgl2 * (per_bin2 / 12);
    p.pad_variance = vf_fma(across, per_width2, p.pad_slant + 1.0F / 12);
    p.time_variance =
        vf_fma(drift, vf_all(c->diffusion_along * c->diffusion_along * per_bin2), p.time_slant);
    p.area = vf_sqrt(p.pad_variance *
                     (p.time_variance + tpcd_dedx_parameters.pulse_variance * pulse * pulse));
    p.mixing = vf_sqrt(across / length2);
    return p;
}

/* The charge that a cluster would have with no limit to its size and no threshold. A window holds
 * about (1 + (k σ²)²)^-1/4 of a Gaussian on each axis. A threshold takes from a Gaussian a charge
 * of its own height times 2π σpad σtime, and less from one that a few electrons fill in lumps. */
TPCD_INLINE vf tpcd_whole_charge(const tpcd_detector *d, const tpcd_passage *p, vf qtot)
{
    const float pulse = tpcd_pulse_bins(&d->config);
    const vf pads = (p->pad_variance - p->pad_slant) * tpcd_dedx_parameters.window_pad +
                    p->pad_slant * tpcd_dedx_parameters.window_pad_slant;
    const vf bins = (p->time_variance - p->time_slant) * tpcd_dedx_parameters.window_time +
                    p->time_slant * tpcd_dedx_parameters.window_time_slant +
                    tpcd_dedx_parameters.window_pulse * pulse * pulse;
    const vf outside = vf_fma(pads, pads, vf_all(1)) * vf_fma(bins, bins, vf_all(1));
    const vf per_area =
        vf_min(p->path * (d->config.ionisations * tpcd_dedx_parameters.suppressed_per_ionisation),
               vf_all(2 * TPCD_PI));
    const vf cells = vf_fma(p->area, per_area, vf_all(tpcd_dedx_parameters.suppressed_cells));
    return vf_fma(qtot, vf_sqrt(vf_sqrt(outside)), cells * d->config.digit_threshold);
}

/* The same for qmax, up to a factor. Besides the smooth shape's peak, which falls with the
 * cluster's widths, the highest cell holds a lump of electrons that stands out less among more of
 * them. */
TPCD_INLINE vf tpcd_whole_peak(const tpcd_detector *d, const tpcd_passage *p, vf qmax)
{
    const float pulse = tpcd_pulse_bins(&d->config);
    const vf blur =
        vf_fma(p->time_variance + tpcd_dedx_parameters.peak_sampling_variance,
               vf_all(1 / (pulse * pulse)), vf_all(tpcd_dedx_parameters.peak_pulse_variance));
    const vf size2 = blur * (p->pad_variance + tpcd_dedx_parameters.peak_pad_variance);
    const vf lump =
        tpcd_dedx_parameters.peak_lump * vf_sqrt(size2 / (p->path * d->config.ionisations));
    return qmax * vf_sqrt(size2) / (1.0F + lump);
}

/* Turns a whole charge into a sample of dE/dx, at a gain and a charge for each ionisation of 1.
 *
 * - Attachment leaves a fraction exp(-lost) of the electrons, which is undone to second order.
 * - A truncated mean lies under the whole mean, the more so, the fewer ionisations n a sample has.
 *   Diffusion mixes in those of the next rows.
 * - Other particles' charge adds to a cluster. `density` is in hits for each pad and bin. */
TPCD_INLINE vf tpcd_sample_scale(const tpcd_detector *d, const tpcd_passage *p, vf drift,
                                 vf density)
{
    const tpcd_config *c = &d->config;
    const vf lost = drift * (c->attachment / c->drift_velocity);
    const vf restore = vf_fma(lost, vf_fma(lost, vf_all(0.5F), vf_all(1)), vf_all(1));
    const vf n = p->path * c->ionisations;
    const vf mixed = n * vf_fma(p->mixing, vf_all(tpcd_dedx_parameters.mixing), vf_all(1));
    const vf root = vf_sqrt(vf_min(mixed, vf_all(tpcd_dedx_parameters.skew_max_ionisations)) +
                            tpcd_dedx_parameters.skew_offset);
    const vf others = density * (p->area + tpcd_dedx_parameters.pile_up_least_area) *
                      tpcd_dedx_parameters.pile_up_ionisations;
    return restore * (root + tpcd_dedx_parameters.skew) / (root * (n + others));
}

/* A further factor on qtot where the pads are so short that a row has only a few ionisations. The
 * truncated mean then falls faster than above, unless the threshold hides the lowest samples. */
TPCD_INLINE float tpcd_short_pad_factor(const tpcd_detector *d)
{
    const tpcd_config *c = &d->config;
    const float missing = tpcd_dedx_parameters.short_pad_ionisations - d->row_ionisations;
    if (missing <= 0)
        return 1;
    const float charge = d->row_ionisations * tpcd_dedx_parameters.qtot_per_ionisation *
                         tpcd_pulse_bins(c) * c->gain / tpcd_dedx_parameters.nominal_gain;
    const float hidden =
        TPCD_MIN(tpcd_dedx_parameters.short_pad_thresholds * c->digit_threshold / charge, 1.0F);
    const float whole = tpcd_dedx_parameters.short_pad_factor / (1 + hidden * hidden);
    return 1 + (whole - 1) * TPCD_MIN(missing / tpcd_dedx_parameters.short_pad_onset, 1.0F);
}

#endif
