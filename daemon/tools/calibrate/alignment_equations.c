#include "daemon/tools/calibrate/alignment_equations.h"

#include <math.h>

#include "daemon/tools/calibrate/alignment_parameters.h"

/* A track's columns: its own parameters, the residuals, and the unknowns that it depends on. */
enum { OFFSET, ANGLE, Z, TGL, CURVATURE, RESIDUAL, FIRST_UNKNOWN };
enum {
    MAX_COLUMNS = FIRST_UNKNOWN + TPCD_VERTEX_UNKNOWNS + TPCD_MOTIONS * TPCD_MAX_ALIGNMENT_POINTS,
    MAX_ROWS = 2 * (TPCD_MAX_ALIGNMENT_POINTS + 1),
};

/* The rows come in two blocks of `points`, TPCD_LEFT and TPCD_UP. */
typedef struct {
    int points, columns;
    int unknown[MAX_COLUMNS];
    double value[MAX_COLUMNS][MAX_ROWS];
} design;

static double *column_of(design *m, int unknown)
{
    for (int c = m->columns - 1; c >= FIRST_UNKNOWN; c--)
        if (m->unknown[c] == unknown)
            return m->value[c];
    m->unknown[m->columns] = unknown;
    return memset(m->value[m->columns++], 0, sizeof *m->value);
}

/* A helix that lies further left by d(s) is shorter by κ ∫ d ds, and so has gained less z. */
static void set_helix(design *m, const tpcd_alignment_track *t, int i)
{
    const double least_per_cm = 1e-6;
    const double k = copysign(fmax(fabs(t->curvature), least_per_cm), t->curvature);
    const double s = t->point[i].arc, sine = sin(k * s), cosine = cos(k * s);
    const double integral[] = {cosine, sine / k, (1 - cosine) / (k * k),
                               (k * s - sine) / (k * k * k)};
    const int columns[] = {OFFSET, ANGLE, CURVATURE}, up = m->points + i;
    for (size_t c = 0; c < TPCD_LENGTH(columns); c++) {
        m->value[columns[c]][i] = integral[c];
        m->value[columns[c]][up] = -t->tgl * k * integral[c + 1];
    }
    m->value[Z][up] = 1;
    m->value[TGL][up] = s;
    m->value[RESIDUAL][i] = t->point[i].residual[TPCD_LEFT];
    m->value[RESIDUAL][up] = t->point[i].residual[TPCD_UP];
}

/* The residuals that point i has if it really lies further by this shift. */
static void set_shift(design *m, const tpcd_alignment_track *t, int i, int unknown, double dx,
                      double dy, double dz)
{
    const double *u = t->point[i].heading;
    double *column = column_of(m, unknown);
    column[i] = dx * u[1] - dy * u[0];
    column[m->points + i] = t->tgl * (dx * u[0] + dy * u[1]) - dz;
}

static void fill(design *m, const tpcd_alignment_model *model, const tpcd_alignment_track *t)
{
    const double lever = tpcd_alignment_parameters.turn_lever_cm;
    m->points = t->count + t->has_vertex;
    m->columns = FIRST_UNKNOWN;
    memset(m->value, 0, FIRST_UNKNOWN * sizeof *m->value);
    for (int i = 0; i < t->count; i++) {
        const tpcd_alignment_point *p = &t->point[i];
        const int first =
            TPCD_VERTEX_UNKNOWNS + (p->sector * model->chambers.count + p->chamber) * TPCD_MOTIONS;
        set_helix(m, t, i);
        set_shift(m, t, i, first + TPCD_MOTION_X, 1, 0, 0);
        set_shift(m, t, i, first + TPCD_MOTION_Y, 0, 1, 0);
        set_shift(m, t, i, first + TPCD_MOTION_Z, 0, 0, 1);
        set_shift(m, t, i, first + TPCD_MOTION_TURN, -p->y / lever, p->x / lever, 0);
    }
    if (!t->has_vertex)
        return;
    set_helix(m, t, t->count);
    set_shift(m, t, t->count, TPCD_VERTEX_X, 1, 0, 0);
    set_shift(m, t, t->count, TPCD_VERTEX_Y, 0, 1, 0);
    set_shift(m, t, t->count,
              TPCD_VERTEX_Z_ON_A + t->point->sector / model->config->sectors_per_side, 0, 0, 1);
    column_of(m, TPCD_VERTEX_LOSS)[t->count] = t->per_wall_loss;
}

/* Makes one block's rows independent and of unit variance, by Cholesky's factor of their
 * covariance. Scattering gives the points at the arcs a <= b the covariance θ² a² (b/2 - a/6). */
static void whiten(design *m, const tpcd_alignment_track *t, int block)
{
    double factor[TPCD_MAX_ALIGNMENT_POINTS + 1][TPCD_MAX_ALIGNMENT_POINTS + 1];
    for (int i = 0; i < m->points; i++) {
        for (int j = 0; j <= i; j++) {
            const double a = t->point[j].arc, b = t->point[i].arc;
            double sum = i < t->count ? t->scattering[block] * a * a * (b / 2 - a / 6) : 0;
            for (int k = 0; k < j; k++)
                sum -= factor[i][k] * factor[j][k];
            factor[i][j] = j < i ? sum / factor[j][j] : sqrt(sum + t->point[i].variance[block]);
        }
        for (int c = 0; c < m->columns; c++) {
            double *rows = m->value[c] + (ptrdiff_t)block * m->points, value = rows[i];
            for (int j = 0; j < i; j++)
                value -= factor[i][j] * rows[j];
            rows[i] = value / factor[i][i];
        }
    }
}

static double product(const design *m, int a, int b)
{
    double sum[2] = {0, 0};
    for (int i = 0; i < m->points; i++)
        for (int half = 0; half < 2; half++)
            sum[half] += m->value[a][2 * i + half] * m->value[b][2 * i + half];
    return sum[0] + sum[1];
}

static void add_track(tpcd_alignment_equations *e, const tpcd_alignment_track *t)
{
    design m;
    fill(&m, &e->model, t);
    whiten(&m, t, TPCD_LEFT);
    whiten(&m, t, TPCD_UP);
    const int own = e->model.detector.has_field ? CURVATURE + 1 : CURVATURE;
    for (int p = 0; p < own; p++) {
        const double norm2 = product(&m, p, p);
        for (int c = p + 1; c < m.columns; c++) {
            const double part = product(&m, p, c) / norm2;
            for (int i = 0; i < 2 * m.points; i++)
                m.value[c][i] -= part * m.value[p][i];
        }
    }
    const double freedom = 2 * m.points - own, chi2 = product(&m, RESIDUAL, RESIDUAL) / freedom;
    if (!(chi2 < tpcd_alignment_parameters.max_chi2))
        return;
    const double weight = fmin(tpcd_alignment_parameters.full_weight_chi2 / chi2, 1);
    for (int a = FIRST_UNKNOWN; a < m.columns; a++) {
        e->vector[m.unknown[a]] += weight * product(&m, a, RESIDUAL);
        for (int b = FIRST_UNKNOWN; b <= a; b++) {
            const size_t low = (size_t)TPCD_MIN(m.unknown[a], m.unknown[b]),
                         high = (size_t)TPCD_MAX(m.unknown[a], m.unknown[b]);
            e->matrix[high * (size_t)e->unknowns + low] += weight * product(&m, a, b);
        }
    }
    e->chi2 += weight * chi2 * freedom;
    e->freedom += freedom;
    e->tracks++;
}

void tpcd_alignment_add_frame(void *equations, const tpcd_frame *frame, const tpcd_result *result)
{
    (void)frame;
    tpcd_alignment_equations *e = equations;
    tpcd_alignment_track track;
    for (uint32_t i = 0; !e->enough && i < result->tracks.count; i++)
        if (tpcd_alignment_track_of(&e->model, result, i, &track))
            add_track(e, &track);
    e->enough = e->tracks >= tpcd_alignment_parameters.max_tracks;
}
