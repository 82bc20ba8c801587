/* Fits the point at which two tracks of opposite charge meet, and asks whether their summed
 * momentum points back to a collision.
 *
 * Near a first guess each track is a straight line, and so gives two linear equations for the
 * point: one across the track, and one in z. The line of flight from the collision gives two more
 * of the same form. */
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

/* Adds that the point lies on a state's tangent. */
TPCD_FN void tpcd_add_line(tpcd_step_equations *e, const tpcd_global_state *g, tpcd_vector guess)
{
    const tpcd_vector across = {-g->sine, g->cosine, 0};
    const tpcd_vector upward = {-g->tgl * g->cosine, -g->tgl * g->sine, 1};
    const tpcd_vector away = {g->x - guess.x, g->y - guess.y, g->z - guess.z};
    tpcd_add_equation(e, across, tpcd_dot(across, away), g->cyy);
    tpcd_add_equation(e, upward, tpcd_dot(upward, away), g->czz);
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

/* A quick test, before the fit: the pair must fly outward there, and agree in z. The crossing's own
 * error along the tracks grows as they become parallel. */
TPCD_FN bool tpcd_may_meet_at(const tpcd_global_state *g, tpcd_vector crossing)
{
    float z[TPCD_DAUGHTERS], outward = 0;
    tpcd_vector way[TPCD_DAUGHTERS];
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        const float k = g[i].qpt * g[i].curvature_per_qpt;
        const float dx = crossing.x - g[i].x, dy = crossing.y - g[i].y, chord2 = dx * dx + dy * dy;
        const float ahead = dx * g[i].cosine + dy * g[i].sine, u = 0.25F * k * k * chord2;
        const float arc = sqrtf(chord2) * (1 + u * (1.0F / 6 + u * (3.0F / 40 + u / 5)));
        const tpcd_vector turned = {g[i].cosine - k * dy, g[i].sine + k * dx, 0};
        way[i] = turned;
        z[i] = g[i].z + g[i].tgl * (ahead < 0 ? -arc : arc);
        outward += ahead;
    }
    const float sine = tpcd_cross(way[0], way[1]).z, cosine = tpcd_dot(way[0], way[1]);
    const float by_first = g[1].tgl - cosine * g[0].tgl, by_second = g[0].tgl - cosine * g[1].tgl;
    const float variance = (g[0].czz + g[1].czz) * sine * sine + g[0].cyy * by_first * by_first +
                           g[1].cyy * by_second * by_second;
    const float off = (z[0] - z[1]) * sine;
    return (outward > 0 || fabsf(sine) < tpcd_v0_parameters.parallel_sine) &&
           off * off <= tpcd_v0_parameters.meeting_max_chi2 * variance;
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

/* The line of flight, as a state at the collision with the errors that it has at the guess. */
TPCD_FN tpcd_global_state tpcd_line_of_flight(const tpcd_global_state *g, const tpcd_origin *origin,
                                              tpcd_vector guess)
{
    const tpcd_vector sum = tpcd_plus(tpcd_momentum_vector(&g[0]), 1, tpcd_momentum_vector(&g[1]));
    const float per_pt = 1 / sqrtf(sum.x * sum.x + sum.y * sum.y);
    tpcd_global_state line = g[0];
    line.x = origin->place.x;
    line.y = origin->place.y;
    line.z = origin->place.z;
    line.cosine = sum.x * per_pt;
    line.sine = sum.y * per_pt;
    line.tgl = sum.z * per_pt;
    line.cyy = origin->xy_variance;
    line.czz = origin->z_variance;
    const float lever = tpcd_ahead_of(&line, guess.x, guess.y) * per_pt;
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        const float pt = tpcd_pt_of(&g[i]), share = lever * pt * lever * pt;
        const float along = g[i].cosine * line.cosine + g[i].sine * line.sine;
        const float across2 = 1 - along * along, above = g[i].tgl - line.tgl * along;
        const float relative2 = g[i].cqq * pt * pt;
        line.cyy += share * (g[i].css * along * along + relative2 * across2);
        line.czz += share * (g[i].ctt + relative2 * above * above);
    }
    return line;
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

    const tpcd_global_state line = tpcd_line_of_flight(g, origin, guess);
    const float per_secant = 1 / sqrtf(1 + line.tgl * line.tgl);
    const tpcd_vector way = {line.cosine * per_secant, line.sine * per_secant,
                             line.tgl * per_secant};
    tpcd_add_line(&e, &line, guess);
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
