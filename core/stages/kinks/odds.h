/* Whether two parts are two particles, and whether two legs are mother and daughter. A χ² alone
 * decides neither: single scatterings, steep tracks and overlapping clusters give it long tails. So
 * each is a *score*, twice the ln of the odds, from a logistic regression. docs/kinks.md has both.
 */
#ifndef TPCD_CORE_STAGES_KINKS_ODDS_H
#define TPCD_CORE_STAGES_KINKS_ODDS_H

#include "core/stages/kinks/vertex.h"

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

/* `hits` are those of the shorter part. */
TPCD_FN vf tpcd_break_score(const tpcd_kink_vertex *v, vf hits)
{
    const tpcd_kink_change change = tpcd_change_at(v);
    return tpcd_kink_parameters.break_offset +
           tpcd_kink_parameters.break_per_log_chi2 * tpcd_log_chi2(change.chi2 + v->chi2) -
           tpcd_kink_parameters.break_per_snp2 * vf_square(v->lower.snp) -
           tpcd_kink_parameters.break_per_log_hits * vf_log(hits) -
           tpcd_kink_parameters.break_per_cm * vf_abs(v->past[TPCD_INNER]) -
           tpcd_kink_parameters.per_gain_sigma * change.gain_sigmas;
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
