#include "daemon/tools/calibrate/map_equations.h"

#include <lapacke.h>
#include <math.h>

#include "daemon/tools/calibrate/map_parameters.h"

enum { TILE_ROWS = 4, TILE_COLUMNS = 8, FAMILIES = TPCD_MAP_FIELDS * (TPCD_MAP_HARMONICS + 1) };

typedef float tile_row __attribute__((vector_size(TILE_COLUMNS * sizeof(float) / 2), aligned(4)));

void tpcd_map_equations_clear(tpcd_map_equations *equations, int count, bool keeps_normal)
{
    if (keeps_normal)
        memset(equations->gradient, 0, sizeof equations->gradient);
    else
        memset(equations, 0, sizeof *equations);
    equations->count = count;
    equations->keeps_normal = keeps_normal;
}

/* The fit's costliest loop. It is not left to BLAS, whose reference form takes several times
 * as long. Each sum has a fixed order, and is short enough for floats. */
static void add_tile(tpcd_map_equations *e, int row, int column)
{
    tile_row sum[TILE_ROWS][2] = {0};
    for (int k = 0; k < e->waiting; k++) {
        const tile_row *right = (const tile_row *)&e->slopes[k][column];
        const tile_row left = *(const tile_row *)&e->slopes[k][row];
        for (int i = 0; i < TILE_ROWS; i++) {
            sum[i][0] += left[i] * right[0];
            sum[i][1] += left[i] * right[1];
        }
    }
    for (int i = 0; i < TILE_ROWS; i++)
        for (int j = 0; j < TILE_COLUMNS; j++)
            e->normal[row + i][column + j] += sum[i][j / TILE_ROWS][j % TILE_ROWS];
}

static void add_waiting(tpcd_map_equations *e)
{
    for (int row = 0; !e->keeps_normal && row < e->count; row += TILE_ROWS)
        for (int column = 0; column <= row; column += TILE_COLUMNS)
            add_tile(e, row, column);
    e->waiting = 0;
}

void tpcd_map_equations_add(tpcd_map_equations *e, const tpcd_track_equations *track, double weight)
{
    e->references += !e->keeps_normal && track->count == TPCD_TRACK_EQUATIONS;
    const float root = (float)sqrt(weight);
    for (int i = 0; i < track->count; i++) {
        const double residual = root * track->residual[i], vertex = root * track->vertex[i];
        float *slope = e->slopes[e->waiting++];
        for (int k = 0; k < e->count; k++) {
            slope[k] = root * track->slope[i][k];
            e->gradient[k] += residual * slope[k];
            e->vertex_cross[k] += vertex * slope[k];
        }
        e->vertex_normal += vertex * vertex;
        e->vertex_gradient += vertex * residual;
    }
    if (e->waiting + TPCD_TRACK_EQUATIONS > TPCD_WAITING_EQUATIONS)
        add_waiting(e);
}

void tpcd_map_equations_end_vertex(tpcd_map_equations *e)
{
    for (int i = 0; e->vertex_normal > 0 && i < e->count; i++) {
        const double share = e->vertex_cross[i] / e->vertex_normal;
        for (int j = 0; !e->keeps_normal && j <= i; j++)
            e->normal[i][j] -= share * e->vertex_cross[j];
        e->gradient[i] -= share * e->vertex_gradient;
    }
    e->vertex_normal = e->vertex_gradient = 0;
    memset(e->vertex_cross, 0, sizeof e->vertex_cross);
}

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

static int family_of(tpcd_map_term term)
{
    return (term.wave + 1) / 2 * TPCD_MAP_FIELDS + term.field;
}

static double prior_sigma(const tpcd_map_terms *terms, const double size[FAMILIES], int k)
{
    const tpcd_map_term term = terms->term[k];
    if (k < TPCD_FIRST_TERM)
        return k == TPCD_WALL_LOSS ? tpcd_map_parameters.loss_sigma_gev
                                   : tpcd_map_parameters.beam_sigma_cm;
    return size[family_of(term)] *
           pow(tpcd_map_parameters.order_decay, term.radial_order + term.drift_order);
}

/* Fills in the covariance too. To LAPACK, which goes by columns, our triangle is the upper one. */
static bool solve_with(tpcd_map_equations *e, const tpcd_map_terms *terms,
                       const double size[FAMILIES], const double *unknown, double *solution)
{
    const double rounding = 1e-7; /* of the floats in the sums */
    for (int i = 0; i < e->count; i++) {
        const double weight = pow(prior_sigma(terms, size, i), -2);
        memcpy(e->covariance[i], e->normal[i], (size_t)(i + 1) * sizeof(double));
        e->covariance[i][i] += weight + rounding * e->normal[i][i];
        solution[i] = e->gradient[i] - weight * unknown[i];
    }
    bool solved =
        LAPACKE_dposv(LAPACK_COL_MAJOR, 'U', e->count, 1, *e->covariance, TPCD_MAX_UNKNOWNS,
                      solution, e->count) == 0 &&
        LAPACKE_dpotri(LAPACK_COL_MAJOR, 'U', e->count, *e->covariance, TPCD_MAX_UNKNOWNS) == 0;
    for (int i = 0; i < e->count; i++) {
        solution[i] += unknown[i];
        solved = solved && isfinite(solution[i]);
    }
    return solved;
}

/* A family's size is that of its solution, over the number of its terms that the data fix. */
static void learn_sizes(const tpcd_map_equations *e, const tpcd_map_terms *terms,
                        const double *solution, double size[FAMILIES])
{
    double squares[FAMILIES] = {0}, fixed[FAMILIES] = {0};
    for (int k = TPCD_FIRST_TERM; k < e->count; k++) {
        const double weight = pow(prior_sigma(terms, size, k), -2);
        squares[family_of(terms->term[k])] += weight * solution[k] * solution[k];
        fixed[family_of(terms->term[k])] += 1 - weight * e->covariance[k][k];
    }
    for (int f = 0; f < FAMILIES; f++)
        if (fixed[f] > 0)
            size[f] =
                fmax(size[f] * sqrt(squares[f] / fixed[f]), tpcd_map_parameters.least_sigma_cm);
}

bool tpcd_map_equations_solve(tpcd_map_equations *e, const tpcd_map_terms *terms, double *unknown)
{
    add_waiting(e);
    add_walls(e, terms, unknown);
    double size[FAMILIES], solution[TPCD_MAX_UNKNOWNS], unused[TPCD_MAX_UNKNOWNS];
    for (int f = 0; f < FAMILIES; f++)
        size[f] = f < TPCD_MAP_FIELDS ? tpcd_map_parameters.even_sigma_cm
                                      : tpcd_map_parameters.uneven_sigma_cm;
    for (int step = 0; step < tpcd_map_parameters.prior_steps; step++) {
        if (!solve_with(e, terms, size, unknown, solution))
            return false;
        learn_sizes(e, terms, solution, size);
    }
    /* That the data show nothing of a family must not pass for knowing it well. */
    for (int f = 0; f < FAMILIES; f++)
        size[f] = fmax(size[f], f < TPCD_MAP_FIELDS ? tpcd_map_parameters.uneven_sigma_cm
                                                    : tpcd_map_parameters.doubted_uneven_cm);
    if (!solve_with(e, terms, size, unknown, unused))
        return false;
    memcpy(unknown, solution, (size_t)e->count * sizeof *unknown);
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
