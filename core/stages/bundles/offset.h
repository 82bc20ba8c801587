/* A strand's *offset* from its axis, in y or in z. Stiff tracks hardly scatter, so it is a parabola
 * in the path s from the beam line, which weighted least squares give:
 *
 *   offset = term₀ + term₁ t + term₂ t²,   t = s - middle
 *
 * Paths are in units of the last row's radius. `middle` lies among the hits, which keeps the floats
 * exact enough. */
#ifndef TPCD_CORE_STAGES_BUNDLES_OFFSET_H
#define TPCD_CORE_STAGES_BUNDLES_OFFSET_H

#include "core/stages/bundles/parameters.h"

enum { TPCD_OFFSET_TERMS = 3 };

typedef struct {
    float middle;
    float term[TPCD_OFFSET_TERMS];                   /* cm */
    float cov[TPCD_OFFSET_TERMS][TPCD_OFFSET_TERMS]; /* cm² */
} tpcd_offset;

TPCD_INLINE float tpcd_parabola(const float *term, float t)
{
    return term[0] + t * (term[1] + t * term[2]);
}

TPCD_INLINE float tpcd_offset_at(const tpcd_offset *o, float path)
{
    return tpcd_parabola(o->term, path - o->middle);
}

TPCD_INLINE float tpcd_offset_variance_at(const tpcd_offset *o, float path)
{
    const float t = path - o->middle;
    const float with[] = {tpcd_parabola(o->cov[0], t), tpcd_parabola(o->cov[1], t),
                          tpcd_parabola(o->cov[2], t)};
    return fabsf(tpcd_parabola(with, t));
}

typedef struct {
    float weight[2 * TPCD_OFFSET_TERMS - 1]; /* Σ w tⁿ */
    float value[TPCD_OFFSET_TERMS];          /* Σ w value tⁿ */
} tpcd_offset_sums;

TPCD_INLINE void tpcd_add_to_offset(tpcd_offset_sums *sums, float t, float value, float weight)
{
    TPCD_UNROLLED
    for (int n = 0; n < 2 * TPCD_OFFSET_TERMS - 1; n++) {
        sums->weight[n] += weight;
        if (n < TPCD_OFFSET_TERMS)
            sums->value[n] += weight * value;
        weight *= t;
    }
}

/* Solves the normal equations by cofactors. `bend_sigma` is the last term's error beforehand. */
TPCD_FN tpcd_offset tpcd_solve_offset(const tpcd_offset_sums *sums, float middle, float bend_sigma)
{
    const float start_sigma = tpcd_bundle_parameters.start_sigma_cm;
    const float *w = sums->weight, start = 1 / (start_sigma * start_sigma);
    const float a = w[0] + start, b = w[2] + start, c = w[4] + 1 / (bend_sigma * bend_sigma);
    const float ab = w[2] * w[3] - w[1] * c, ac = w[1] * w[3] - b * w[2],
                bc = w[1] * w[2] - a * w[3];
    tpcd_offset o = {middle,
                     {0, 0, 0},
                     {{b * c - w[3] * w[3], ab, ac},
                      {ab, a * c - w[2] * w[2], bc},
                      {ac, bc, a * b - w[1] * w[1]}}};
    const float inverse = 1 / (a * o.cov[0][0] + w[1] * ab + w[2] * ac);
    for (int i = 0; i < TPCD_OFFSET_TERMS; i++)
        for (int j = 0; j < TPCD_OFFSET_TERMS; j++) {
            o.cov[i][j] *= inverse;
            o.term[i] += o.cov[i][j] * sums->value[j];
        }
    return o;
}

/* A Kalman update with the value that a primary has at the beam line. A secondary contradicts it,
 * so its variance grows with the χ². */
TPCD_FN void tpcd_draw_to_origin(tpcd_offset *o, float value, float variance)
{
    const float own = tpcd_offset_variance_at(o, 0), residual = value - tpcd_offset_at(o, 0);
    const float chi2 =
        residual * residual / (tpcd_bundle_parameters.origin_inflation * own + variance);
    const float weight =
        1 / ((own + variance) * (1 + TPCD_MAX(chi2 - tpcd_bundle_parameters.origin_max_chi2, 0)));
    float with[TPCD_OFFSET_TERMS];
    for (int i = 0; i < TPCD_OFFSET_TERMS; i++)
        with[i] = tpcd_parabola(o->cov[i], -o->middle);
    for (int i = 0; i < TPCD_OFFSET_TERMS; i++) {
        o->term[i] += with[i] * weight * residual;
        for (int j = 0; j < TPCD_OFFSET_TERMS; j++)
            o->cov[i][j] -= with[i] * with[j] * weight;
    }
}

#endif
