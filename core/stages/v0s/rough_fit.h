/* Sets aside, in lanes, nearly all of the pairs that the vertex fit and the odds would refuse. It
 * takes both tracks as straight where they pass the collision, and seeks their vertex along their
 * summed momentum. */
#ifndef TPCD_CORE_STAGES_V0S_ROUGH_FIT_H
#define TPCD_CORE_STAGES_V0S_ROUGH_FIT_H

#include "core/stages/v0s/daughters.h"

typedef struct {
#define TPCD_FIELD(name) vf name;
    TPCD_DAUGHTER_FLOATS(TPCD_FIELD)
#undef TPCD_FIELD
} tpcd_daughter_lanes;

/* Least squares for the one unknown of the rough fit. */
typedef struct {
    vf weight, sum, squares;
} tpcd_flight_equations;

/* Adds that the daughter's tangent meets the point at the flight times (x, y, z). */
TPCD_INLINE void tpcd_add_tangent(tpcd_flight_equations *e, const tpcd_daughter_lanes *d, vf x,
                                  vf y, vf z)
{
    const vf leftward = y * d->cosine - x * d->sine;
    const vf upward = z - d->tgl * (x * d->cosine + y * d->sine);
    const vf left = d->left * d->left_weight, above = d->above * d->z_weight;
    e->weight += leftward * leftward * d->left_weight + upward * upward * d->z_weight;
    e->sum -= leftward * left + upward * above;
    e->squares += d->left * left + d->above * above;
}

typedef struct {
    vf pt2;          /* of the pair */
    vf weight;       /* the inverse variance of the next */
    vf flight_per_p; /* in cm c/GeV, which measures the proper time */
    vf gain;         /* the odds' factor from the flight's significance */
    vf least;        /* what the odds must exceed, without their factor from the χ² */
} tpcd_rough_fit;

/* A long flight bends the tracks, so its χ² gets some slack. The powers here and below are those of
 * odds.h, rounded. */
TPCD_INLINE tpcd_rough_fit tpcd_fit_roughly(const tpcd_daughter_lanes *p,
                                            const tpcd_daughter_lanes *q, float least_odds)
{
    const vf x = p->pt * p->cosine + q->pt * q->cosine, y = p->pt * p->sine + q->pt * q->sine;
    const vf z = p->pt * p->tgl + q->pt * q->tgl;
    tpcd_flight_equations e = {vf_all(0), vf_all(0), vf_all(0)};
    tpcd_add_tangent(&e, p, x, y, z);
    tpcd_add_tangent(&e, q, x, y, z);
    const vf flight_per_p = e.sum / e.weight, significance2 = flight_per_p * e.sum;
    const vf chi2 =
        vf_max((1 - tpcd_v0_parameters.rough_slack) * e.squares - significance2, vf_all(0));
    const vf misfit = 1.0F + chi2 * (1 / tpcd_v0_parameters.core_chi2);
    const tpcd_rough_fit fit = {x * x + y * y, e.weight, flight_per_p,
                                vf_square(1.0F + vf_sqrt(significance2)),
                                least_odds * misfit * misfit * misfit};
    return fit;
}

/* The first test, for a V0 of any kind. */
TPCD_INLINE vm tpcd_is_promising(const tpcd_daughter_lanes *p, const tpcd_daughter_lanes *q,
                                 const tpcd_rough_fit *fit)
{
    return vf_above(fit->flight_per_p, 0) & vf_gt(p->promise * q->promise * fit->gain,
                                                  tpcd_v0_parameters.rough_any_kind * fit->least);
}

/* The product of the momenta at the vertex. On the way there p turns by `bend` over its pT, and q
 * the other way. Their whole turn θ is taken as 2 tan(θ/2). */
TPCD_INLINE vf tpcd_rough_product(const tpcd_daughter_lanes *p, const tpcd_daughter_lanes *q,
                                  vf bend)
{
    const vf cosine = p->cosine * q->cosine + p->sine * q->sine,
             sine = p->cosine * q->sine - p->sine * q->cosine;
    const vf pts = p->pt * q->pt, turn = bend * (p->pt + q->pt) / pts, half2 = 0.25F * turn * turn;
    return pts * ((cosine * (1.0F - half2) + sine * turn) / (1.0F + half2) + p->tgl * q->tgl);
}

TPCD_INLINE vf tpcd_rough_mass(const tpcd_daughter_lanes *p, float p_gev,
                               const tpcd_daughter_lanes *q, float q_gev, vf product)
{
    const vf p2 = p->pt * p->pt * (1.0F + p->tgl * p->tgl),
             q2 = q->pt * q->pt * (1.0F + q->tgl * q->tgl);
    const vf energies = vf_sqrt((p2 + p_gev * p_gev) * (q2 + q_gev * q_gev));
    return vf_sqrt(p_gev * p_gev + q_gev * q_gev + 2.0F * vf_max(energies - product, vf_all(0)));
}

/* The second test: whether a kind suits both the mass and the daughters' species. `curvature_pt` is
 * p's curvature times its pT. */
TPCD_INLINE vm tpcd_suits_a_kind(const tpcd_daughter_lanes *p, const tpcd_daughter_lanes *q,
                                 const tpcd_rough_fit *fit, float curvature_pt)
{
    const float pion = tpcd_v0_parameters.pion_gev, proton = tpcd_v0_parameters.proton_gev;
    const vf flight = fit->flight_per_p * vf_sqrt(fit->pt2), bend = curvature_pt * flight;
    const vf product = tpcd_rough_product(p, q, bend);
    const vf slack = tpcd_v0_parameters.rough_mass_gev + vf_abs(bend);

    const vm as_k0s =
        vf_lt(vf_abs(tpcd_rough_mass(p, pion, q, pion, product) - tpcd_v0_parameters.k0s_gev),
              tpcd_v0_parameters.k0s_window_gev + slack);
    const vf most = tpcd_v0_parameters.lambda_gev + tpcd_v0_parameters.lambda_window_gev + slack;
    const vf lambda = vf_max(
        vf_where(vf_lt(tpcd_rough_mass(p, proton, q, pion, product), most), p->proton * q->pion),
        vf_where(vf_lt(tpcd_rough_mass(p, pion, q, proton, product), most), p->pion * q->proton));
    const vf decay = vf_max(vf_where(as_k0s, tpcd_v0_parameters.rough_k0s * p->pion * q->pion),
                            tpcd_v0_parameters.rough_lambda * lambda);
    const float range_per_p = tpcd_v0_parameters.lambda_ctau_cm / tpcd_v0_parameters.lambda_gev;
    const vf late =
        vf_square(1.0F + fit->flight_per_p * (1 / (tpcd_v0_parameters.range_tail * range_per_p)));
    const vf precise = vf_sqrt(range_per_p * vf_sqrt(fit->weight));

    const vm as_photon = vf_lt(tpcd_rough_mass(p, 0, q, 0, product),
                               tpcd_v0_parameters.photon_window_gev + 2.0F * vf_abs(bend));
    const vf photon = tpcd_v0_parameters.rough_photon * p->electron * q->electron *
                      (flight + tpcd_v0_parameters.photon_flight_floor_cm);
    return vf_gt(decay * fit->gain, fit->least * late * late * precise) |
           (as_photon & vf_gt(photon, fit->least));
}

#endif
