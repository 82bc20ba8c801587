/* Fits the point at which two tracks of opposite charge meet, and asks whether their summed
 * momentum points back to a collision.
 *
 * Near a first guess each track is a straight line, and so gives two linear equations for the
 * point: one across the track, and one in z. The line of flight from the collision gives two
 * more. */
#ifndef TPCD_CORE_STAGES_V0S_VERTEX_H
#define TPCD_CORE_STAGES_V0S_VERTEX_H

#include "core/stages/v0s/parameters.h"
#include "core/track/global_state.h"

enum { TPCD_POSITIVE, TPCD_NEGATIVE, TPCD_DAUGHTERS };

typedef struct {
    float x, y, z;
} tpcd_vector;

TPCD_INLINE float tpcd_dot(tpcd_vector a, tpcd_vector b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

TPCD_INLINE tpcd_vector tpcd_times(float factor, tpcd_vector a)
{
    const tpcd_vector product = {factor * a.x, factor * a.y, factor * a.z};
    return product;
}

/* a + factor b */
TPCD_INLINE tpcd_vector tpcd_plus(tpcd_vector a, float factor, tpcd_vector b)
{
    const tpcd_vector sum = {a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z};
    return sum;
}

TPCD_INLINE tpcd_vector tpcd_cross(tpcd_vector a, tpcd_vector b)
{
    const tpcd_vector product = {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z,
                                 a.x * b.y - a.y * b.x};
    return product;
}

TPCD_INLINE float tpcd_pt_of(const tpcd_global_state *g)
{
    return 1 / TPCD_MAX(fabsf(g->qpt), tpcd_v0_parameters.min_qpt);
}

TPCD_INLINE tpcd_vector tpcd_momentum_vector(const tpcd_global_state *g)
{
    const float pt = tpcd_pt_of(g);
    const tpcd_vector momentum = {pt * g->cosine, pt * g->sine, pt * g->tgl};
    return momentum;
}

/* A collision as a point, with its variances across the beam and along it. */
typedef struct {
    tpcd_vector place;
    float xy_variance, z_variance;
} tpcd_origin;

/* The normal equations of least squares for a step from the first guess. */
typedef struct {
    tpcd_vector row[3], sum;
    float squares;
} tpcd_step_equations;

/* Adds: slope · step = value, within this variance. */
TPCD_INLINE void tpcd_add_equation(tpcd_step_equations *e, tpcd_vector slope, float value,
                                   float variance)
{
    const float weight = 1 / variance;
    e->row[0] = tpcd_plus(e->row[0], weight * slope.x, slope);
    e->row[1] = tpcd_plus(e->row[1], weight * slope.y, slope);
    e->row[2] = tpcd_plus(e->row[2], weight * slope.z, slope);
    e->sum = tpcd_plus(e->sum, weight * value, slope);
    e->squares += weight * value * value;
}

/* The two directions in which a point can miss a line. Their product with a step is the miss. */
TPCD_INLINE tpcd_vector tpcd_leftward(float cosine, float sine)
{
    const tpcd_vector slope = {-sine, cosine, 0};
    return slope;
}

TPCD_INLINE tpcd_vector tpcd_upward(float cosine, float sine, float tgl)
{
    const tpcd_vector slope = {-tgl * cosine, -tgl * sine, 1};
    return slope;
}

TPCD_INLINE tpcd_vector tpcd_step_to(const tpcd_global_state *g, tpcd_vector from)
{
    const tpcd_vector step = {g->x - from.x, g->y - from.y, g->z - from.z};
    return step;
}

/* Adds that the point lies on a state's tangent. */
TPCD_FN void tpcd_add_line(tpcd_step_equations *e, const tpcd_global_state *g, tpcd_vector guess)
{
    const tpcd_vector left = tpcd_leftward(g->cosine, g->sine), away = tpcd_step_to(g, guess);
    const tpcd_vector up = tpcd_upward(g->cosine, g->sine, g->tgl);
    tpcd_add_equation(e, left, tpcd_dot(left, away), g->cyy);
    tpcd_add_equation(e, up, tpcd_dot(up, away), g->czz);
}

/* Adds that the point does not miss the line of flight in the direction `normal`. `lever` is the
 * flight over the momentum. A daughter that is made to pass through the point turns about its hits,
 * and so turns the line of flight: that changes the slope, and leaves less of its angles' errors.
 */
TPCD_FN void tpcd_add_pointing(tpcd_step_equations *e, const tpcd_global_state *g,
                               tpcd_vector guess, tpcd_vector origin, float variance,
                               tpcd_vector normal, float lever)
{
    tpcd_vector slope = normal;
    float value = tpcd_dot(normal, tpcd_plus(origin, -1, guess));
    for (const tpcd_global_state *d = g; d < g + TPCD_DAUGHTERS; d++) {
        const tpcd_vector left = tpcd_leftward(d->cosine, d->sine);
        const float pt = tpcd_pt_of(d);
        const float by_s = lever * pt * tpcd_dot(normal, left), by_t = lever * pt * normal.z;
        const float by_q =
            lever * (d->qpt < 0 ? pt : -pt) * tpcd_dot(normal, tpcd_momentum_vector(d));
        const float with_y = by_s * d->cys + by_q * d->cyq, with_z = by_t * d->czt;
        const float per_y = with_y / d->cyy, per_z = with_z / d->czz;
        const tpcd_vector turn =
            tpcd_plus(tpcd_times(per_y, left), per_z, tpcd_upward(d->cosine, d->sine, d->tgl));
        slope = tpcd_plus(slope, -1, turn);
        value -= tpcd_dot(turn, tpcd_step_to(d, guess));
        variance += TPCD_MAX(by_s * (by_s * d->css + 2 * by_q * d->csq) + by_q * by_q * d->cqq +
                                 by_t * by_t * d->ctt - with_y * per_y - with_z * per_z,
                             0);
    }
    tpcd_add_equation(e, slope, value, variance);
}

/* The inverse of the equations' matrix times a vector, by Cramer's rule. */
TPCD_FN tpcd_vector tpcd_solve(const tpcd_step_equations *e, tpcd_vector right)
{
    const tpcd_vector first = tpcd_cross(e->row[1], e->row[2]);
    const float scale = 1 / tpcd_dot(e->row[0], first);
    const tpcd_vector solution = {scale * tpcd_dot(first, right),
                                  scale * tpcd_dot(tpcd_cross(e->row[2], e->row[0]), right),
                                  scale * tpcd_dot(tpcd_cross(e->row[0], e->row[1]), right)};
    return solution;
}

/* Where the tracks' circles cross, or else come nearest to each other. Returns how many such points
 * there are, with z = 0. */
TPCD_FN int tpcd_crossings(const tpcd_global_state *g, tpcd_vector *crossing)
{
    tpcd_vector centre[TPCD_DAUGHTERS];
    float radius[TPCD_DAUGHTERS];
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        const float to_left = (g[i].qpt < 0 ? -1 : 1) * tpcd_pt_of(&g[i]) / g[i].curvature_per_qpt;
        const tpcd_vector place = {g[i].x - to_left * g[i].sine, g[i].y + to_left * g[i].cosine, 0};
        centre[i] = place;
        radius[i] = fabsf(to_left);
    }
    /* Rounding is least from the smaller circle. */
    const int small = radius[1] < radius[0];
    const float r = radius[small], big = radius[!small];
    const tpcd_vector join = tpcd_plus(centre[!small], -1, centre[small]);
    const tpcd_vector normal = {-join.y, join.x, 0};
    const float apart = sqrtf(tpcd_dot(join, join)), gap = apart - big;
    const float along = (r * r + gap * (apart + big)) / (2 * apart),
                across2 = r * r - along * along;
    const float middle = across2 > 0 ? along : 0.5F * (gap + (along > 0 ? r : -r));
    const float across = sqrtf(TPCD_MAX(across2, 0)) / apart;
    const tpcd_vector foot = tpcd_plus(centre[small], middle / apart, join);
    crossing[0] = tpcd_plus(foot, across, normal);
    crossing[1] = tpcd_plus(foot, -across, normal);
    return across2 > 0 ? 2 : 1;
}

typedef struct {
    tpcd_vector place, momentum[TPCD_DAUGHTERS];
    float distance;             /* between the daughters there */
    float chi2;                 /* of meeting and of pointing back: 3 degrees of freedom */
    float flight, flight_sigma; /* from the collision, if it does point back */
} tpcd_v0_vertex;

TPCD_INLINE tpcd_vector tpcd_v0_momentum(const tpcd_v0_vertex *v)
{
    return tpcd_plus(v->momentum[TPCD_POSITIVE], 1, v->momentum[TPCD_NEGATIVE]);
}

/* `g` are the daughters' states, which this moves to the guess. */
TPCD_FN tpcd_v0_vertex tpcd_fit_v0_near(const tpcd_detector *d, tpcd_global_state *g,
                                        const tpcd_origin *origin, tpcd_vector guess)
{
    const float reach = tpcd_v0_parameters.guess_sigma_cm;
    tpcd_v0_vertex v;
    tpcd_step_equations e;
    memset(&v, 0, sizeof v);
    memset(&e, 0, sizeof e);
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        tpcd_approach(&g[i], guess.x, guess.y);
        tpcd_undo_tracker(d, &g[i]);
    }
    guess.z = 0.5F * (g[0].z + g[1].z);
    e.row[0].x = e.row[1].y = 1 / (reach * reach); /* a conversion's lines are parallel */
    for (int i = 0; i < TPCD_DAUGHTERS; i++)
        tpcd_add_line(&e, &g[i], guess);
    v.place = tpcd_plus(guess, 1, tpcd_solve(&e, e.sum));

    const tpcd_vector sum = tpcd_plus(tpcd_momentum_vector(&g[0]), 1, tpcd_momentum_vector(&g[1]));
    const float per_pt = 1 / sqrtf(sum.x * sum.x + sum.y * sum.y);
    const tpcd_vector way = tpcd_times(1 / sqrtf(tpcd_dot(sum, sum)), sum);
    const float cosine = sum.x * per_pt, sine = sum.y * per_pt;
    const float lever =
        ((guess.x - origin->place.x) * cosine + (guess.y - origin->place.y) * sine) * per_pt;
    tpcd_add_pointing(&e, g, guess, origin->place, origin->xy_variance, tpcd_leftward(cosine, sine),
                      lever);
    tpcd_add_pointing(&e, g, guess, origin->place, origin->z_variance,
                      tpcd_upward(cosine, sine, sum.z * per_pt), lever);
    const tpcd_vector step = tpcd_solve(&e, e.sum);
    v.chi2 = TPCD_MAX(e.squares - tpcd_dot(step, e.sum), 0);
    v.flight = tpcd_dot(way, tpcd_plus(tpcd_plus(guess, 1, step), -1, origin->place));
    v.flight_sigma = sqrtf(tpcd_dot(way, tpcd_solve(&e, way)));
    return v;
}

/* Gives the vertex the daughters' momenta, once they are made to pass through it. */
TPCD_FN void tpcd_join_daughters(tpcd_global_state *g, tpcd_v0_vertex *v)
{
    for (int i = 0; i < TPCD_DAUGHTERS; i++)
        tpcd_approach(&g[i], v->place.x, v->place.y);
    const tpcd_vector apart = {g[0].x - g[1].x, g[0].y - g[1].y, g[0].z - g[1].z};
    v->distance = sqrtf(tpcd_dot(apart, apart));
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        tpcd_pass_through(&g[i], tpcd_left_of(&g[i], v->place.x, v->place.y), v->place.z - g[i].z,
                          0, 0);
        v->momentum[i] = tpcd_momentum_vector(&g[i]);
    }
}

/* The invariant mass, for the daughters' masses. */
TPCD_FN float tpcd_v0_mass(const tpcd_v0_vertex *v, float positive_gev, float negative_gev)
{
    const tpcd_vector p = v->momentum[TPCD_POSITIVE], n = v->momentum[TPCD_NEGATIVE];
    const float p2 = positive_gev * positive_gev, n2 = negative_gev * negative_gev;
    const float energies = sqrtf((tpcd_dot(p, p) + p2) * (tpcd_dot(n, n) + n2));
    return sqrtf(p2 + n2 + 2 * TPCD_MAX(energies - tpcd_dot(p, n), positive_gev * negative_gev));
}

#endif
