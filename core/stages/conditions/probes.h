/* A *probe* is a long, stiff track that passes near the beam line. Most are primaries, which should
 * meet that line within their errors, so their DCAs show how good the calibration is. */
#ifndef TPCD_CORE_STAGES_CONDITIONS_PROBES_H
#define TPCD_CORE_STAGES_CONDITIONS_PROBES_H

#include "core/stages/collisions/estimates.h"
#include "core/stages/conditions/histogram.h"
#include "core/stages/fit/species.h"

/* The sides' times are sought near the expected one, and else within a full drift of it. */
enum { TPCD_NEAR_TIMES, TPCD_FAR_TIMES, TPCD_TIME_RANGES };

/* Of an even sample of the frame's tracks. Starts as zeros. */
typedef struct {
    uint32_t long_tracks;     /* long and stiff, wherever they point */
    uint32_t quadrants;       /* a bit for each that a probe points into */
    tpcd_histogram dca, pull; /* their magnitudes */
    /* The trigger's or exit time minus the t0 estimate. */
    tpcd_histogram side[TPCD_TIME_RANGES][TPCD_SIDES];
    tpcd_histogram ionisation; /* ln of dE/dx over a pion's, near the minimum */
} tpcd_survey;

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    const tpcd_t0_estimate *estimate; /* by track */
    bool triggered;
    float trigger_time0;
    tpcd_survey *survey;
} tpcd_probe_args;

TPCD_INLINE float tpcd_near_beam_cm(const tpcd_detector *d)
{
    return tpcd_conditions_parameters.near_beam_radii * d->row_x[0];
}

TPCD_INLINE float tpcd_side_range_bins(const tpcd_detector *d, int range)
{
    if (range == TPCD_FAR_TIMES)
        return 2 * d->drift_bins;
    return 2 * (tpcd_conditions_parameters.side_range_drifts * d->drift_bins +
                tpcd_conditions_parameters.side_range_z_sigmas * d->config.vertex_sigma_z /
                    d->cm_per_bin);
}

TPCD_INLINE bool tpcd_is_long_and_stiff(const tpcd_probe_args *a, uint32_t track)
{
    const tpcd_detector *d = a->detector;
    const tpcd_fit *fit = &a->legs.fit[a->chains.first[track]];
    const float curvature = fabsf(fit->state[TPCD_INNER].qpt * d->curvature_per_qpt);
    return (float)fit->points >= tpcd_conditions_parameters.min_row_fraction * (float)d->rows &&
           curvature * d->row_x[d->rows - 1] < tpcd_conditions_parameters.max_curvature_radii;
}

TPCD_INLINE bool tpcd_is_near_beam(const tpcd_probe_args *a, uint32_t track)
{
    const tpcd_t0_estimate *e = &a->estimate[track];
    return fabsf(e->dca) < tpcd_near_beam_cm(a->detector) && e->dca_variance > 0;
}

TPCD_INLINE bool tpcd_is_probe(const tpcd_probe_args *a, uint32_t track)
{
    return tpcd_is_near_beam(a, track) && tpcd_is_long_and_stiff(a, track);
}

TPCD_FN void tpcd_survey_ionisation(const tpcd_probe_args *a, const tpcd_fit *fit)
{
    const tpcd_state *s = &fit->state[TPCD_INNER];
    const float secant = sqrtf(1 + s->tgl * s->tgl), qpt = fabsf(s->qpt);
    const float dedx = fit->dedx[TPCD_QTOT][0];
    if (!(secant > tpcd_conditions_parameters.gain_min_gev * qpt &&
          secant < tpcd_conditions_parameters.gain_max_gev * qpt &&
          dedx > tpcd_dedx_parameters.species_min_dedx))
        return;
    const vf beta_gamma = secant / qpt / tpcd_mass_of(vi_all(TPCD_SPECIES_pion));
    const vf expected =
        tpcd_expected_log_dedx(a->detector, tpcd_log_ionisation(&a->detector->config, beta_gamma));
    const float log_ratio = tpcd_log(dedx / tpcd_dedx_parameters.mip_dedx) - vf_first(expected);
    tpcd_histogram_add(&a->survey->ionisation,
                       0.5F + 0.5F * log_ratio / tpcd_conditions_parameters.gain_log_range);
}

/* Tracks are in order of pT, so every nth of them is an even sample. */
TPCD_FN void tpcd_survey_tracks(const tpcd_probe_args *a, uint32_t track)
{
    const uint32_t every =
        tpcd_counted(a->chains.count) / tpcd_conditions_parameters.max_sampled_tracks + 1;
    const tpcd_detector *d = a->detector;
    tpcd_survey *s = a->survey;
    if (track % every || !tpcd_is_long_and_stiff(a, track))
        return;
    tpcd_atomic_add(&s->long_tracks, 1);
    if (d->config.follow)
        tpcd_survey_ionisation(a, &a->legs.fit[a->chains.first[track]]);
    if (!tpcd_is_near_beam(a, track))
        return;
    const tpcd_t0_estimate *e = &a->estimate[track];
    tpcd_atomic_or(&s->quadrants, 1U << (2 * (e->normal_x > 0) + (e->normal_y > 0)));
    tpcd_histogram_add(&s->dca, sqrtf(fabsf(e->dca) / tpcd_near_beam_cm(d)));
    tpcd_histogram_add(&s->pull, fabsf(e->dca) / sqrtf(e->dca_variance) /
                                     tpcd_conditions_parameters.pull_range);
    const float known_lag = a->triggered ? a->trigger_time0 + d->delay_bins - e->time : e->exit_lag;
    if (e->crosses || known_lag == TPCD_NO_EXIT)
        return;
    for (int range = 0; range < TPCD_TIME_RANGES; range++)
        tpcd_histogram_add(&s->side[range][e->side],
                           0.5F + (known_lag - e->lag) / tpcd_side_range_bins(d, range));
}

/* Cosmic rays mostly pass far from the beam line, and a test beam has one direction. */
TPCD_FN bool tpcd_tracks_come_from_beam(const tpcd_detector *d, const tpcd_survey *s)
{
    return d->has_neighbours && s->pull.entries >= tpcd_conditions_parameters.min_tracks &&
           2 * s->pull.entries > s->long_tracks &&
           tpcd_popcount(s->quadrants) >= tpcd_conditions_parameters.min_quadrants;
}

#endif
