/* Whether two parts are two particles, and whether two legs are mother and daughter. A χ² alone
 * decides neither: single scatterings, steep tracks and overlapping clusters give it long tails. So
 * each is a *score*, twice the ln of the odds, from a logistic regression. docs/kinks.md has both.
 */
#ifndef TPCD_CORE_STAGES_KINKS_ODDS_H
#define TPCD_CORE_STAGES_KINKS_ODDS_H

#include "core/stages/kinks/vertex.h"
#include "core/track/global_state.h"

typedef struct {
    vf chi2;        /* of the differences in direction and curvature */
    vf qpt;         /* the weighted mean */
    vf gain_sigmas; /* by which the upper leg has the greater pT, or 0: a decay loses momentum */
    vf charge_chi2; /* that it takes to give both the same charge */
} tpcd_kink_change;

TPCD_FN tpcd_kink_change tpcd_change_at(const tpcd_kink_vertex *v)
{
    const float least_variance = 1e-12F; /* keeps the divisions finite */
    const tpcd_track *a = &v->lower, *b = &v->upper;
    const vf va = a->cqq + least_variance, vb = b->cqq + least_variance;
    const vf qpt = (a->qpt * vb + b->qpt * va) / (va + vb);
    const vf gain = vf_select(vf_above(qpt, 0), a->qpt - b->qpt, b->qpt - a->qpt);
    const tpcd_kink_change change = {
        tpcd_transverse_chi2(a, b) + tpcd_longitudinal_chi2(a, b, a->z - b->z) - v->chi2, qpt,
        vf_clamp(gain / vf_sqrt(va + vb), 0, tpcd_kink_parameters.max_gain_sigmas),
        vf_where(vf_below(a->qpt * b->qpt, 0), vf_min(a->qpt * a->qpt / va, b->qpt * b->qpt / vb))};
    return change;
}

TPCD_INLINE vf tpcd_log_chi2(vf chi2)
{
    return vf_log(vf_clamp(chi2, 1, tpcd_kink_parameters.max_change_chi2));
}

/* The χ² of a state's distance from the beam line, if it were a primary of the species of `fit`. A
 * fit through a decay mostly misses the beam line, and one of the mother alone does not. */
TPCD_FN float tpcd_pointing_chi2(const tpcd_detector *d, const tpcd_fit *fit,
                                 const tpcd_state *inner)
{
    const float most = tpcd_kink_parameters.max_pointing_chi2;
    tpcd_global_state g = tpcd_global_state_of(d, inner, inner->time);
    tpcd_enter_wall(d, fit, &g);
    tpcd_approach(&g, d->config.beam_x, d->config.beam_y);
    tpcd_undo_tracker(d, &g);
    const float left = tpcd_left_of(&g, d->config.beam_x, d->config.beam_y);
    const float chi2 = left * left / (fabsf(g.cyy) + tpcd_kink_parameters.pointing_floor_cm2);
    return chi2 < most ? chi2 : most;
}

/* Slow and heavy particles scatter, and their clusters' errors are too small. This is the ln of the
 * dE/dx above that of any pion. */
TPCD_INLINE float tpcd_log_heaviness(const tpcd_fit *fit)
{
    const float light = tpcd_kink_parameters.light_dedx_mips * tpcd_dedx_parameters.mip_dedx;
    return tpcd_log(
        tpcd_clamp(fit->dedx[TPCD_QTOT][0] / light, 1, tpcd_kink_parameters.max_heaviness));
}

TPCD_INLINE float tpcd_steepest_snp2(const tpcd_fit *fit)
{
    const float inner = fit->state[TPCD_INNER].snp, outer = fit->state[TPCD_OUTER].snp;
    return TPCD_MAX(inner * inner, outer * outer);
}

/* Whether to part a leg on trial. A near miss of the beam line speaks for a decay, and a far one
 * for a secondary. That may lie anywhere in z, so a map may have bent it as a decay would. */
TPCD_FN float tpcd_trial_score(const tpcd_detector *d, const tpcd_fit *fit)
{
    const int rows =
        TPCD_MIN(fit->break_row - fit->row[TPCD_INNER], fit->row[TPCD_OUTER] - fit->break_row);
    const float pointing = tpcd_pointing_chi2(d, fit, &fit->state[TPCD_INNER]);
    const float secondary = pointing / (pointing + tpcd_kink_parameters.secondary_miss_chi2);
    const float expected_chi2 =
        d->config.break_chi2 *
        (1 + secondary * fit->map_doubt_cm / tpcd_kink_parameters.bending_doubt_cm);
    return tpcd_kink_parameters.trial_offset +
           tpcd_kink_parameters.trial_per_log_gain * tpcd_log(fit->break_chi2 / expected_chi2) -
           tpcd_kink_parameters.trial_per_log_rows *
               tpcd_log((float)TPCD_MAX(rows, (int)tpcd_kink_parameters.min_part_hits)) -
           tpcd_kink_parameters.per_log_heaviness * tpcd_log_heaviness(fit) -
           tpcd_kink_parameters.trial_per_snp2 * tpcd_steepest_snp2(fit) +
           tpcd_kink_parameters.trial_per_log_near_miss *
               tpcd_log(1 + TPCD_MIN(pointing, tpcd_kink_parameters.near_miss_chi2)) -
           tpcd_kink_parameters.trial_per_log_miss * tpcd_log(1 + pointing);
}

/* Whether the parts of a leg, which had the fit `whole`, stay apart. */
TPCD_FN float tpcd_break_score(const tpcd_detector *d, const tpcd_kink_vertex *v,
                               const tpcd_fit *whole, const tpcd_fit *lower, const tpcd_fit *upper)
{
    const tpcd_kink_change change = tpcd_change_at(v);
    const vf qt = v->sine * tpcd_momentum_of(change.qpt, v->lower.tgl);
    const vf at_vertex =
        tpcd_kink_parameters.break_per_log_chi2 * tpcd_log_chi2(change.chi2) -
        tpcd_kink_parameters.break_per_cm *
            vf_min(vf_abs(v->past[TPCD_INNER]), vf_all(tpcd_kink_parameters.max_gap_cm)) -
        tpcd_kink_parameters.break_per_missing_gev *
            vf_max(tpcd_kink_parameters.least_qt_gev - qt, vf_all(0));
    const float before = tpcd_pointing_chi2(d, whole, &whole->state[TPCD_INNER]);
    const float mended = TPCD_MIN(before, tpcd_kink_parameters.max_mended_chi2) -
                         tpcd_pointing_chi2(d, whole, &lower->state[TPCD_INNER]);
    return tpcd_kink_parameters.break_offset + vf_first(at_vertex) +
           tpcd_kink_parameters.break_per_log_gain * tpcd_log(whole->break_chi2) +
           tpcd_kink_parameters.break_per_log_pointing * tpcd_log(1 + TPCD_MAX(mended, 0)) -
           tpcd_kink_parameters.per_log_heaviness * tpcd_log_heaviness(whole) -
           tpcd_kink_parameters.break_per_snp2 * tpcd_steepest_snp2(whole) -
           tpcd_kink_parameters.break_per_log_hits *
               tpcd_log((float)TPCD_MIN(lower->hits, upper->hits)) -
           tpcd_kink_parameters.break_per_log_upper_hits * tpcd_log((float)upper->hits);
}

TPCD_INLINE vf tpcd_cost_of_reach(vf past_cm)
{
    return vf_max(past_cm * tpcd_kink_parameters.kink_per_gap_cm,
                  past_cm * -tpcd_kink_parameters.kink_per_overlap_cm);
}

TPCD_FN vf tpcd_kink_score(const tpcd_kink_vertex *v)
{
    const tpcd_track *a = &v->lower, *b = &v->upper;
    const tpcd_kink_change change = tpcd_change_at(v);
    /* 2 sin(angle / 2), up to a right angle. */
    const vf angle = vf_select(vf_above(v->cosine, 0), v->sine, vf_all(1)) /
                     vf_sqrt(0.5F + 0.5F * vf_max(v->cosine, vf_all(0)));
    const vf momentum = tpcd_momentum_of(change.qpt, a->tgl);
    const vf qt = angle * vf_min(momentum, tpcd_momentum_of(b->qpt, b->tgl));
    return tpcd_kink_parameters.kink_offset +
           tpcd_kink_parameters.kink_per_log_chi2 * tpcd_log_chi2(change.chi2) -
           tpcd_kink_parameters.kink_per_log_angle *
               vf_log(angle + tpcd_kink_parameters.angle_floor) -
           tpcd_kink_parameters.kink_per_log_momentum * vf_log(1.0F + momentum) -
           tpcd_kink_parameters.kink_per_missing_gev *
               vf_max(tpcd_kink_parameters.least_qt_gev - qt, vf_all(0)) -
           vf_log(a->cyy + b->cyy + a->czz + b->czz) - tpcd_cost_of_reach(v->past[TPCD_INNER]) -
           tpcd_cost_of_reach(v->past[TPCD_OUTER]) -
           tpcd_kink_parameters.per_gain_sigma * change.gain_sigmas -
           tpcd_kink_parameters.kink_per_chi2 * (v->chi2 + change.charge_chi2);
}

#endif
