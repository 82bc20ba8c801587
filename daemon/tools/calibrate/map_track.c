#include "daemon/tools/calibrate/map_track.h"

#include <math.h>

#include "daemon/tools/calibrate/map_parameters.h"

/* Equations come in two blocks, across the track and along z, each with the vertex last. Those of a
 * reference track follow. */
enum {
    POINTS = TPCD_SAMPLE_POINTS,
    VERTEX = POINTS,
    BLOCK = POINTS + 1,
    REFERENCE = 2 * BLOCK,
    ROWS = TPCD_TRACK_EQUATIONS
};
enum { ACROSS, ALONG };
enum { CURVATURE, PHI, TGL, DCA, Z, HELIX }; /* the last two get their errors most cheaply */

typedef struct {
    double place[POINTS][3], heading[BLOCK][2], arc[POINTS];
    double residual[ROWS], slope[HELIX][ROWS];
    double loss_slope;                /* of the vertex's residual */
    double vertex_variance[2];        /* from scattering in the inner material */
    double factor[2][POINTS][POINTS]; /* Cholesky's, of the points' covariance */
} linearised;

void tpcd_map_place_of(const tpcd_map_model *model, const tpcd_sample_track *track, int point,
                       double place[3])
{
    const tpcd_sample_point *p = &track->point[point];
    place[0] = (double)p->x - p->shift[0];
    place[1] = (double)p->y - p->shift[1];
    place[2] = (track->electrode_time - p->time) * model->detector->cm_per_bin - p->shift[2];
}

/* The index of the first motion of the point's chamber. */
static int motions_of(const tpcd_map_model *model, const tpcd_sample_point *p)
{
    const int ring = model->detector->config.sectors_per_side;
    return (p->sector % ring * model->chambers->count + p->chamber) * TPCD_MOTIONS;
}

/* How each motion of the point's chamber shifts a place at x and y. */
static void motions_at(const tpcd_map_model *model, const tpcd_sample_point *p, double x, double y,
                       double shift[TPCD_MOTIONS][3])
{
    const tpcd_detector *d = model->detector;
    const int ring = d->config.sectors_per_side;
    const double cosine = d->alpha_cos[p->sector], sine = d->alpha_sin[p->sector];
    const double middle = tpcd_chamber_middle(model->chambers, p->chamber);
    const double lever = tpcd_map_parameters.turn_lever_cm;
    const double all[TPCD_MOTIONS][3] = {
        {cosine, sine, 0},
        {-sine, cosine, 0},
        {0, 0, p->sector < ring ? 1 : -1},
        {(middle * sine - y) / lever, (x - middle * cosine) / lever, 0}};
    memcpy(shift, all, sizeof all);
}

/* A chamber that lies further out sees its points further in. */
static void add_motions(const tpcd_map_model *model, int side, tpcd_sample_point *p)
{
    double shift[TPCD_MOTIONS][3];
    motions_at(model, p, p->x, p->y, shift);
    const double *motion = &model->motion[side][motions_of(model, p)];
    for (int m = 0; m < TPCD_MOTIONS; m++)
        for (int axis = 0; axis < 3; axis++)
            p->shift[axis] -= (float)(motion[m] * shift[m][axis]);
}

void tpcd_map_correct_track(const tpcd_map_model *model, tpcd_sample_track *track)
{
    const tpcd_calibration *calibration = model->given->calibration;
    const double sign = track->side ? -1 : 1;
    for (int k = 0; k < POINTS; k++) {
        double at[3], shift[3], given[3] = {0, 0, 0};
        tpcd_map_place_of(model, track, k, at);
        tpcd_map_shift_at(&model->terms, model->count, model->unknown[track->side], at, shift);
        if (calibration && calibration->distortions)
            tpcd_distortion_at(model->given, track->side,
                               (const double[]){at[0], at[1], sign * at[2]}, given);
        const double radius = sqrt(at[0] * at[0] + at[1] * at[1]);
        float *to = track->point[k].shift;
        to[0] = (float)(given[0] + (shift[0] * at[0] - shift[1] * at[1]) / radius);
        to[1] = (float)(given[1] + (shift[0] * at[1] + shift[1] * at[0]) / radius);
        to[2] = (float)(sign * given[2] + shift[2]);
        if (model->motions > 0)
            add_motions(model, track->side, &track->point[k]);
    }
}

/* Where the beam line lies from the z axis: along the track's first direction, and to its left. */
static void locate_beam(const tpcd_map_model *model, const tpcd_sample_track *t, double *ahead,
                        double *left)
{
    const tpcd_config *config = &model->detector->config;
    const double x = config->beam_x + model->unknown[t->side][TPCD_BEAM_X];
    const double y = config->beam_y + model->unknown[t->side][TPCD_BEAM_Y];
    *ahead = x * cos(t->phi) + y * sin(t->phi);
    *left = y * cos(t->phi) - x * sin(t->phi);
}

double tpcd_map_z_at_beam(const tpcd_map_model *model, const tpcd_sample_track *track)
{
    double ahead, left;
    locate_beam(model, track, &ahead, &left);
    return track->z + track->tgl * ahead;
}

/* The residuals of point k, and how the helix's parameters move its prediction. The place then
 * moves onto the helix. */
static void compare(const tpcd_sample_track *t, const double start[2], int k, linearised *l)
{
    double *at = l->place[k];
    const double kappa = t->curvature;
    const double a = at[0] * start[0] + at[1] * start[1];
    const double b = at[1] * start[0] - at[0] * start[1] - t->dca;
    const double power = 2 * b - kappa * (a * a + b * b), norm = sqrt(1 - kappa * power);
    const double sine = kappa * a / norm, cosine = (1 - kappa * b) / norm;
    const double arc = l->arc[k] = kappa != 0 ? atan2(sine, cosine) / kappa : a;
    double *heading = l->heading[k];
    heading[0] = start[0] * cosine - start[1] * sine;
    heading[1] = start[1] * cosine + start[0] * sine;

    const double distance = power / (1 + norm);
    l->residual[k] = distance - kappa * t->point[k].spread / 2; /* an arc's mean lies inside it */
    l->residual[BLOCK + k] = at[2] - t->z - t->tgl * arc;
    at[0] += distance * heading[1];
    at[1] -= distance * heading[0];
    at[2] -= l->residual[BLOCK + k];
    const double turn2 = kappa * arc * kappa * arc;
    const double left[HELIX] = {[CURVATURE] = a * a / (norm * norm * (1 + cosine)),
                                [PHI] = at[0] * heading[0] + at[1] * heading[1],
                                [DCA] = cosine};
    const double ahead[HELIX] = {[CURVATURE] = kappa * arc * arc * arc / 6 * (1 - turn2 / 20),
                                 [PHI] = at[0] * heading[1] - at[1] * heading[0],
                                 [DCA] = sine};
    for (int p = 0; p < HELIX; p++) {
        l->slope[p][k] = left[p];
        l->slope[p][BLOCK + k] = -t->tgl * ahead[p];
    }
    l->slope[TGL][BLOCK + k] = arc;
    l->slope[Z][BLOCK + k] = 1;
}

/* Takes out how far the energy loss in the gas and an uneven field lead the track off its helix.
 * `stiffening` is the curvature's relative growth for each cm. */
static void follow_forces(const tpcd_map_model *model, const tpcd_sample_track *t,
                          double stiffening, linearised *l)
{
    const tpcd_calibration *calibration = model->given->calibration;
    const double sign = t->side ? -1 : 1;
    double offset[2] = {0, 0}, angle[2] = {0, 0}, arc = 0, from[3] = {0, 0, t->z};
    for (int k = 0; k < POINTS; k++) {
        const double *to = l->place[k], *u = l->heading[k], step = l->arc[k] - arc;
        double field[3] = {0, 0, 1};
        if (calibration && calibration->field)
            tpcd_field_at(calibration->field,
                          (const double[]){(from[0] + to[0]) / 2, (from[1] + to[1]) / 2,
                                           sign * (from[2] + to[2]) / 2},
                          field);
        const double lost = k > 0 ? stiffening * (arc + step / 2 - l->arc[0]) : 0;
        const double bend[2] = {field[2] - 1 - sign * t->tgl * (field[0] * u[0] + field[1] * u[1]) +
                                    lost,
                                sign * (1 + t->tgl * t->tgl) * (field[0] * u[1] - field[1] * u[0])};
        for (int block = 0; block < 2; block++) {
            offset[block] += (angle[block] + t->curvature * bend[block] * step / 2) * step;
            angle[block] += t->curvature * bend[block] * step;
            l->residual[block * BLOCK + k] -= offset[block];
        }
        arc = l->arc[k];
        memcpy(from, to, sizeof from);
    }
}

/* `scattering` is the variance that the track's angle gains in each cm. */
static void factorise(const tpcd_sample_track *t, const double *arc, double cluster_variance,
                      double scattering, double factor[POINTS][POINTS])
{
    const double floor2 = tpcd_map_parameters.point_floor_cm * tpcd_map_parameters.point_floor_cm;
    for (int i = 0; i < POINTS; i++)
        for (int j = 0; j <= i; j++) {
            const double near = arc[j] - arc[0], far = arc[i] - arc[0];
            double sum = scattering * near * near * (far / 2 - near / 6);
            for (int k = 0; k < j; k++)
                sum -= factor[i][k] * factor[j][k];
            factor[i][j] = j < i ? sum / factor[j][j]
                                 : sqrt(sum + cluster_variance / t->point[i].clusters + floor2);
        }
}

static void linearise(const tpcd_map_model *model, const tpcd_sample_track *t, linearised *l)
{
    const tpcd_detector *d = model->detector;
    const double start[2] = {cos(t->phi), sin(t->phi)};
    memset(l->slope, 0, sizeof l->slope);
    memset(l->residual, 0, sizeof l->residual);
    for (int k = 0; k < POINTS; k++) {
        tpcd_map_place_of(model, t, k, l->place[k]);
        compare(t, start, k, l);
    }
    const double secant2 = 1 + t->tgl * t->tgl, secant = sqrt(secant2), greatest_pt_gev = 20;
    const double pt = d->has_field
                          ? fmin(fabs(d->curvature_per_qpt / t->curvature), greatest_pt_gev)
                          : tpcd_map_parameters.unmeasured_pt_gev;
    const double p = pt * secant, beta = p / hypot(p, tpcd_map_parameters.pion_gev);
    const double per_x0 =
        pow(tpcd_map_parameters.scattering_gev / (beta * p), 2) * secant * secant2;
    const double per_gev = secant / (beta * beta * beta * p);
    follow_forces(model, t,
                  tpcd_map_parameters.gas_loss_gev_cm2_per_g * d->config.gas_density * per_gev, l);
    const double in_gas = per_x0 / d->config.radiation_length;
    factorise(t, l->arc, t->variance_across, in_gas, l->factor[ACROSS]);
    factorise(t, l->arc, t->variance_along, in_gas * secant2, l->factor[ALONG]);

    const double lever2 = pow(tpcd_map_parameters.wall_radius_share * d->row_x[0], 2);
    l->vertex_variance[ACROSS] =
        per_x0 * fmax(d->config.wall_thickness, tpcd_map_parameters.least_wall_x0) * lever2;
    l->vertex_variance[ALONG] = l->vertex_variance[ACROSS] * secant2;
    l->loss_slope = -t->curvature * per_gev * lever2 / 2;
    memcpy(l->heading[VERTEX], start, sizeof start);
    double ahead, left;
    locate_beam(model, t, &ahead, &left);
    l->residual[VERTEX] = left - t->dca - t->curvature * ahead * ahead / 2 -
                          l->loss_slope * model->unknown[t->side][TPCD_WALL_LOSS];
    l->slope[PHI][VERTEX] = l->slope[TGL][BLOCK + VERTEX] = ahead;
    l->residual[BLOCK + VERTEX] = isnan(t->miss_along) ? 0 : t->miss_along;
    l->slope[DCA][VERTEX] = l->slope[Z][BLOCK + VERTEX] = 1;
}

/* The reference track measures the helix at its two ends and between them. These equations are
 * divided by their errors here already. */
static void compare_with_reference(const tpcd_detector *d, const tpcd_reference *reference,
                                   linearised *l)
{
    static const int points[TPCD_REFERENCE_POINTS] = {0, 2 * POINTS / 3 - 1, POINTS - 1};
    double *residual = &l->residual[REFERENCE], squares = 0;
    for (int i = 0; i < TPCD_REFERENCE_POINTS; i++) {
        const double *at = l->place[points[i]];
        residual[i] = -tpcd_reference_distance(reference, d, at[0], at[1]);
        squares += residual[i] * residual[i] / TPCD_REFERENCE_POINTS;
    }
    const double sigma =
        hypot(reference->sigma, sqrt(squares) / tpcd_map_parameters.reference_core_sigmas);
    for (int i = 0; i < TPCD_REFERENCE_POINTS; i++) {
        residual[i] /= sigma;
        for (int p = 0; p < HELIX; p++)
            l->slope[p][REFERENCE + i] = l->slope[p][points[i]] / sigma;
    }
}

static void whiten(const linearised *l, const double vertex_weight[2], double column[ROWS])
{
    for (int block = 0; block < 2; block++, column += BLOCK) {
        for (int i = 0; i < POINTS; i++) {
            for (int j = 0; j < i; j++)
                column[i] -= l->factor[block][i][j] * column[j];
            column[i] /= l->factor[block][i][i];
        }
        column[VERTEX] *= vertex_weight[block];
    }
}

/* Takes the part along a unit vector out of a column, and returns it. */
static double project_out(const double unit[ROWS], double column[ROWS])
{
    double part = 0;
    for (int i = 0; i < ROWS; i++)
        part += unit[i] * column[i];
    for (int i = 0; i < ROWS; i++)
        column[i] -= part * unit[i];
    return part;
}

/* Gram-Schmidt: the slopes become orthonormal, and `triangle` has R of their QR form, and the
 * residuals' parts in its last column. Without a field the curvature stays 0. */
static void eliminate_helix(linearised *l, bool has_field, const double vertex_weight[2],
                            double triangle[HELIX][HELIX + 1])
{
    whiten(l, vertex_weight, l->residual);
    for (int p = 0; p < HELIX; p++) {
        double *column = l->slope[p], norm2 = 0;
        whiten(l, vertex_weight, column);
        for (int q = 0; q < p; q++)
            triangle[q][p] = project_out(l->slope[q], column);
        for (int i = 0; i < ROWS; i++)
            norm2 += column[i] * column[i];
        triangle[p][p] = p == CURVATURE && !has_field ? INFINITY : sqrt(norm2);
        for (int i = 0; i < ROWS; i++)
            column[i] /= triangle[p][p];
        triangle[p][HELIX] = project_out(column, l->residual);
    }
}

static void step_helix(double triangle[HELIX][HELIX + 1], double step[HELIX],
                       tpcd_sample_track *track)
{
    for (int p = HELIX - 1; p >= 0; p--) {
        step[p] = triangle[p][HELIX];
        for (int q = p + 1; q < HELIX; q++)
            step[p] -= triangle[p][q] * step[q];
        step[p] /= triangle[p][p];
    }
    track->curvature += step[CURVATURE];
    track->phi += step[PHI];
    track->tgl += step[TGL];
    track->dca += step[DCA];
    track->z += step[Z];
    track->miss_along -= (float)step[Z];
}

void tpcd_map_fit_track(const tpcd_map_model *model, tpcd_sample_track *track,
                        double residuals[2][TPCD_SAMPLE_POINTS])
{
    const int max_steps = 4;
    const double linear_within_cm = 0.3;
    double r[HELIX][HELIX + 1], step[HELIX];
    linearised l;
    int steps = 0;
    do {
        linearise(model, track, &l);
        for (int block = 0; residuals && block < 2; block++)
            memcpy(residuals[block], &l.residual[(size_t)block * BLOCK], sizeof *residuals);
        const double miss = l.residual[VERTEX];
        eliminate_helix(&l, model->detector->has_field, (const double[]){0, 0}, r);
        step_helix(r, step, track);
        track->miss_across = (float)(miss - step[DCA]);
    } while (++steps < max_steps && fabs(step[DCA]) > linear_within_cm);
    double chi2 = 0;
    for (int i = 0; i < ROWS; i++)
        chi2 += l.residual[i] * l.residual[i];
    track->chi2 = (float)chi2;
    const double z_variance = 1 / (r[Z][Z] * r[Z][Z]);
    track->z_variance = (float)(z_variance + l.vertex_variance[ALONG]);
    track->dca_variance =
        (float)((1 + r[DCA][Z] * r[DCA][Z] * z_variance) / (r[DCA][DCA] * r[DCA][DCA]) +
                l.vertex_variance[ACROSS]);
}

static void subtract(double *restrict row, double factor, const double *restrict other, int count)
{
    for (int k = 0; k < count; k++)
        row[k] -= factor * other[k];
}

/* Lists the motions that the track depends on, and gives each point's first column. */
static void choose_columns(const tpcd_map_model *model, const tpcd_sample_track *track,
                           int column[POINTS], tpcd_track_equations *e)
{
    int listed = 0;
    for (int i = 0; model->motions > 0 && i < POINTS; i++) {
        const int first = motions_of(model, &track->point[i]);
        int at = 0;
        while (at < listed && e->motion[at] != first)
            at += TPCD_MOTIONS;
        for (int m = 0; m < TPCD_MOTIONS; m++)
            e->motion[at + m] = first + m;
        listed = TPCD_MAX(listed, at + TPCD_MOTIONS);
        column[i] = TPCD_FIRST_MOTION_COLUMN + at;
    }
    e->columns = TPCD_FIRST_MOTION_COLUMN + listed;
}

/* The whitened slopes of point i's two residuals. */
static void add_point(const tpcd_map_model *model, const tpcd_sample_track *track,
                      const linearised *l, int i, int column, tpcd_track_equations *e)
{
    const double *at = l->place[i], *u = l->heading[i], omega_tau = model->terms.omega_tau;
    const double radius = sqrt(at[0] * at[0] + at[1] * at[1]);
    const double outward = (at[0] * u[0] + at[1] * u[1]) / radius;
    const double around = (at[0] * u[1] - at[1] * u[0]) / radius;
    const double left = omega_tau * outward - around, ahead = outward + omega_tau * around;
    const double effect[2][TPCD_MAP_FIELDS] = {{left, ahead, 0},
                                               {-track->tgl * ahead, track->tgl * left, 1}};
    double shift[TPCD_MOTIONS][3];
    /* On the helix, and not where the point was read out: a turn of all chambers together must
     * leave a helix, or the equations would claim to measure it. */
    motions_at(model, &track->point[i], at[0], at[1], shift);
    for (int block = 0; block < 2; block++) {
        double(*rows)[TPCD_TRACK_COLUMNS_AT_MOST] = &e->slope[(size_t)block * BLOCK];
        const double *factor = l->factor[block][i], scale = 1 / factor[i];
        for (int field = 0; field < TPCD_MAP_FIELDS; field++)
            rows[i][tpcd_column_of_field(field, i)] = scale * effect[block][field];
        for (int m = 0; model->motions > 0 && m < TPCD_MOTIONS; m++) {
            const double *s = shift[m];
            rows[i][column + m] =
                scale * (block == ACROSS ? s[0] * u[1] - s[1] * u[0]
                                         : track->tgl * (s[0] * u[0] + s[1] * u[1]) - s[2]);
        }
        for (int j = 0; j < i; j++)
            subtract(rows[i], scale * factor[j], rows[j], e->columns);
    }
}

void tpcd_map_track_equations(const tpcd_map_model *model, const tpcd_sample_track *track,
                              bool on_vertex, tpcd_track_equations *e)
{
    /* Slopes are taken on the helix that is fitted with the vertex, the one place that does not
     * depend on the residuals. Else the fit would shrink the detector to make those smaller. */
    tpcd_sample_track held = *track;
    e->count = on_vertex && track->reference ? ROWS : REFERENCE;
    linearised l;
    double weight[2], triangle[HELIX][HELIX + 1], step[HELIX];
    for (int i = 0; i < 2; i++) {
        linearise(model, &held, &l);
        if (e->count == ROWS)
            compare_with_reference(model->detector, track->reference, &l);
        weight[ACROSS] = 1 / sqrt(l.vertex_variance[ACROSS]);
        weight[ALONG] = on_vertex ? 1 / sqrt(l.vertex_variance[ALONG]) : 0;
        eliminate_helix(&l, model->detector->has_field, weight, triangle);
        step_helix(triangle, step, &held);
    }
    memcpy(e->residual, l.residual, sizeof e->residual);
    memset(e->vertex, 0, sizeof e->vertex);
    e->vertex[BLOCK + VERTEX] = -weight[ALONG];

    int column[POINTS] = {0};
    choose_columns(model, track, column, e);
    memcpy(e->place, l.place, sizeof e->place);
    for (int i = 0; i < e->count; i++)
        memset(e->slope[i], 0, (size_t)e->columns * sizeof **e->slope);
    for (int i = 0; i < POINTS; i++)
        add_point(model, &held, &l, i, column[i], e);
    e->slope[VERTEX][TPCD_BEAM_X] = weight[ACROSS] * l.heading[VERTEX][1];
    e->slope[VERTEX][TPCD_BEAM_Y] = -weight[ACROSS] * l.heading[VERTEX][0];
    e->slope[BLOCK + VERTEX][TPCD_BEAM_X] = weight[ALONG] * held.tgl * l.heading[VERTEX][0];
    e->slope[BLOCK + VERTEX][TPCD_BEAM_Y] = weight[ALONG] * held.tgl * l.heading[VERTEX][1];
    e->slope[VERTEX][TPCD_WALL_LOSS] = weight[ACROSS] * l.loss_slope;
    for (int p = 0; p < HELIX; p++) {
        double part[TPCD_TRACK_COLUMNS_AT_MOST] = {0};
        for (int i = 0; i < e->count; i++)
            subtract(part, -l.slope[p][i], e->slope[i], e->columns);
        for (int i = 0; i < e->count; i++)
            subtract(e->slope[i], l.slope[p][i], part, e->columns);
        project_out(l.slope[p], e->vertex);
    }
}
