#include "daemon/tools/calibrate/map_equations.h"

#include <lapacke.h>
#include <math.h>

#include "daemon/tools/calibrate/map_parameters.h"

enum { FAMILIES = TPCD_MAP_FAMILIES };

/* Asks that the sum of one field's terms with these values is 0. */
static void add_condition(tpcd_map_equations *e, const tpcd_map_terms *terms, const double *unknown,
                          tpcd_map_field field, const double *values)
{
    const double weight = pow(tpcd_map_parameters.wall_sigma_cm, -2);
    double slope[TPCD_MAX_UNKNOWNS], sum = 0;
    for (int k = 0; k < e->count; k++) {
        slope[k] = terms->term[k].field == field ? values[k] : 0;
        sum += slope[k] * unknown[k];
    }
    for (int i = 0; i < e->count; i++) {
        for (int j = 0; !e->keeps_normal && slope[i] != 0 && j <= i; j++)
            e->normal[i][j] += weight * slope[i] * slope[j];
        e->gradient[i] -= weight * slope[i] * sum;
    }
}

/* Tracks from the beam line hardly see a stretching of r or z that depends on their dip angle. But
 * the field cage fixes the potential: so A and Z vanish there, and R has no mean between its walls.
 */
static void add_walls(tpcd_map_equations *e, const tpcd_map_terms *terms, const double *unknown)
{
    const int azimuths = 2 * TPCD_MAP_HARMONICS + 1, depths = 5, radii = 32;
    const double width = terms->outer_wall - terms->inner_wall;
    for (int a = 0; a < azimuths; a++)
        for (int d = 0; d < depths; d++) {
            const double phi = 2 * M_PI * a / azimuths, z = terms->drift_length * d / depths;
            double values[TPCD_MAX_UNKNOWNS], mean[TPCD_MAX_UNKNOWNS] = {0};
            for (int i = 0; i <= radii; i++) {
                const double r = terms->inner_wall + width * i / radii;
                const bool wall = i == 0 || i == radii;
                tpcd_map_terms_at(terms, e->count, (const double[]){r * cos(phi), r * sin(phi), z},
                                  values);
                for (int k = 0; k < e->count; k++)
                    mean[k] += values[k] / (wall ? 2 * radii : radii);
                if (!wall)
                    continue;
                add_condition(e, terms, unknown, TPCD_AXIAL, values);
                add_condition(e, terms, unknown, TPCD_AZIMUTHAL, values);
            }
            if (e->references < tpcd_map_parameters.least_tracks) /* else they measure it */
                add_condition(e, terms, unknown, TPCD_RADIAL, mean);
        }
}

static int family_of(const tpcd_map_equations *e, const tpcd_map_terms *terms, int k)
{
    if (k >= e->count)
        return (k - e->count) % TPCD_MOTIONS;
    return TPCD_MOTIONS + (terms->term[k].wave + 1) / 2 * TPCD_MAP_FIELDS + terms->term[k].field;
}

static double prior_weight(const tpcd_map_equations *e, const tpcd_map_terms *terms,
                           const double size[FAMILIES], int k)
{
    if (k < TPCD_FIRST_TERM)
        return pow(k == TPCD_WALL_LOSS ? tpcd_map_parameters.loss_sigma_gev
                                       : tpcd_map_parameters.beam_sigma_cm,
                   -2);
    const int order = k < e->count ? terms->term[k].radial_order + terms->term[k].drift_order : 0;
    return pow(size[family_of(e, terms, k)] * pow(tpcd_map_parameters.order_decay, order), -2);
}

/* Fills in the covariance too. To LAPACK, which goes by columns, our triangle is the upper one. */
static bool solve_with(tpcd_map_equations *e, const tpcd_map_terms *terms,
                       const double size[FAMILIES], const double *unknown, double *solution)
{
    const double rounding = 1e-7; /* of the floats in the sums */
    const int stride = TPCD_LENGTH(*e->covariance);
    for (int i = 0; i < e->all; i++) {
        const double weight = prior_weight(e, terms, size, i);
        memcpy(e->covariance[i], e->normal[i], (size_t)(i + 1) * sizeof(double));
        e->covariance[i][i] += weight + rounding * e->normal[i][i];
        solution[i] = e->gradient[i] - weight * unknown[i];
    }
    bool solved = LAPACKE_dposv(LAPACK_COL_MAJOR, 'U', e->all, 1, *e->covariance, stride, solution,
                                e->all) == 0 &&
                  LAPACKE_dpotri(LAPACK_COL_MAJOR, 'U', e->all, *e->covariance, stride) == 0;
    for (int i = 0; i < e->all; i++) {
        solution[i] += unknown[i];
        solved = solved && isfinite(solution[i]);
    }
    return solved;
}

/* A family's size is that of its solution, over the number of its terms that the data fix. */
static void learn_sizes(tpcd_map_equations *e, const tpcd_map_terms *terms, const double *solution)
{
    double squares[FAMILIES] = {0}, fixed[FAMILIES] = {0};
    for (int k = TPCD_FIRST_TERM; k < e->all; k++) {
        const double weight = prior_weight(e, terms, e->size, k);
        squares[family_of(e, terms, k)] += weight * solution[k] * solution[k];
        fixed[family_of(e, terms, k)] += 1 - weight * e->covariance[k][k];
    }
    for (int f = 0; f < FAMILIES; f++)
        if (fixed[f] > 0)
            e->size[f] =
                fmax(e->size[f] * sqrt(squares[f] / fixed[f]), tpcd_map_parameters.least_sigma_cm);
}

/* That the data show nothing of a family must not pass for knowing it well. */
static bool widen_covariance(tpcd_map_equations *e, const tpcd_map_terms *terms,
                             const double *unknown)
{
    double size[FAMILIES], unused[TPCD_MAX_SIDE_UNKNOWNS];
    for (int f = 0; f < FAMILIES; f++)
        size[f] = fmax(e->size[f], f < TPCD_MOTIONS + TPCD_MAP_FIELDS
                                       ? tpcd_map_parameters.uneven_sigma_cm
                                       : tpcd_map_parameters.doubted_uneven_cm);
    return solve_with(e, terms, size, unknown, unused);
}

bool tpcd_map_equations_solve(tpcd_map_equations *e, const tpcd_map_terms *terms, double *unknown)
{
    add_walls(e, terms, unknown);
    for (int f = 0; !e->keeps_normal && f < FAMILIES; f++)
        e->size[f] = f < TPCD_MOTIONS                     ? tpcd_map_parameters.motion_sigma_cm
                     : f < TPCD_MOTIONS + TPCD_MAP_FIELDS ? tpcd_map_parameters.even_sigma_cm
                                                          : tpcd_map_parameters.uneven_sigma_cm;
    double solution[TPCD_MAX_SIDE_UNKNOWNS];
    const int steps =
        e->keeps_normal ? tpcd_map_parameters.further_prior_steps : tpcd_map_parameters.prior_steps;
    for (int step = 0; step < steps; step++) {
        if (!solve_with(e, terms, e->size, unknown, solution))
            return false;
        learn_sizes(e, terms, solution);
    }
    if (e->all == e->count && !widen_covariance(e, terms, unknown))
        return false;
    memcpy(unknown, solution, (size_t)e->all * sizeof *unknown);
    return true;
}

double tpcd_map_variance_at(const tpcd_map_equations *e, const tpcd_map_terms *terms,
                            const double place[3])
{
    double values[TPCD_MAX_UNKNOWNS], variance = 0;
    tpcd_map_terms_at(terms, e->count, place, values);
    for (int i = TPCD_FIRST_TERM; i < e->count; i++) {
        const int field = terms->term[i].field;
        double sum = e->covariance[i][i] * values[i];
        for (int j = TPCD_FIRST_TERM; j < i; j++)
            sum += terms->term[j].field == field ? 2 * e->covariance[i][j] * values[j] : 0;
        variance +=
            sum * values[i] * (field == TPCD_AXIAL ? 1 : 1 + terms->omega_tau * terms->omega_tau);
    }
    return variance;
}
