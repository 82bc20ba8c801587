/* Sums the tracks' equations into the normal equations of map_equations.h.
 *
 * A track sees the map only through the three fields at its points. With S its slopes by those, and
 * V the terms' values there, it adds Vᵀ (SᵀS V) to the normal matrix. A term belongs to one field,
 * so each element costs one product for each point, and not one for each equation. */
#include "daemon/tools/calibrate/map_equations.h"

enum { POINTS = TPCD_SAMPLE_POINTS, CHUNK = 4, TILE_ROWS = 4, TILE_COLUMNS = 16 };
enum { COLUMNS = TPCD_TRACK_COLUMNS_AT_MOST, PADDED = TPCD_MAX_UNKNOWNS + CHUNK };

typedef float chunk __attribute__((vector_size(CHUNK * sizeof(float)), aligned(4)));

/* V for one track. */
typedef struct {
    int runs;
    struct {
        int begin, end, field;
    } run[TPCD_MAP_FIELDS * (2 * TPCD_MAP_HARMONICS + 1)]; /* of successive terms of one field */
    float value[POINTS][PADDED];
} track_terms;

void tpcd_map_equations_clear(tpcd_map_equations *e, int count, int motions, bool keeps_normal)
{
    e->count = count;
    e->all = count + motions;
    e->keeps_normal = keeps_normal;
    memset(e->gradient, 0, sizeof e->gradient);
    if (keeps_normal)
        return;
    e->references = 0;
    for (int i = 0; i < e->all; i++)
        memset(e->normal[i], 0, (size_t)(i + 1) * sizeof(double));
}

static void evaluate(const tpcd_map_terms *terms, int count, const tpcd_track_equations *track,
                     track_terms *v)
{
    v->runs = 0;
    for (int k = TPCD_FIRST_TERM; k < count; k++) {
        if (k == TPCD_FIRST_TERM || terms->term[k].field != terms->term[k - 1].field) {
            v->run[v->runs].begin = k;
            v->run[v->runs++].field = terms->term[k].field;
        }
        v->run[v->runs - 1].end = k + 1;
    }
    for (int i = 0; v->runs > 0 && i < POINTS; i++) {
        double values[TPCD_MAX_UNKNOWNS];
        tpcd_map_terms_at(terms, count, track->place[i], values);
        for (int k = 0; k < count; k++)
            v->value[i][k] = (float)values[k];
        memset(&v->value[i][count], 0, sizeof(chunk));
    }
}

/* From a track's columns to the map's unknowns. It may write a chunk beyond those. */
static void expand(const track_terms *v, const double *columns, float *unknowns)
{
    chunk factor[TPCD_MAP_FIELDS][POINTS];
    for (int k = 0; k < TPCD_FIRST_TERM; k++)
        unknowns[k] = (float)columns[k];
    for (int field = 0; v->runs > 0 && field < TPCD_MAP_FIELDS; field++)
        for (int i = 0; i < POINTS; i++)
            factor[field][i] = (chunk){1, 1, 1, 1} * (float)columns[tpcd_column_of_field(field, i)];
    for (int r = 0; r < v->runs; r++)
        for (int k = v->run[r].begin; k < v->run[r].end; k += CHUNK) {
            chunk sum = {0};
            for (int i = 0; i < POINTS; i++)
                sum += factor[v->run[r].field][i] * *(const chunk *)&v->value[i][k];
            *(chunk *)&unknowns[k] = sum;
        }
}

/* The weighted sum of the track's equations' slopes, each times its factor. */
static void combine(const tpcd_track_equations *track, double weight, const double *factors,
                    double sum[COLUMNS])
{
    memset(sum, 0, (size_t)track->columns * sizeof *sum);
    for (int i = 0; i < track->count; i++)
        for (int k = 0; k < track->columns; k++)
            sum[k] += weight * factors[i] * track->slope[i][k];
}

/* A row of SᵀS. */
static void normal_row(const tpcd_track_equations *track, double weight, int column,
                       double sum[COLUMNS])
{
    double factors[TPCD_TRACK_EQUATIONS];
    for (int i = 0; i < track->count; i++)
        factors[i] = track->slope[i][column];
    combine(track, weight, factors, sum);
}

static int unknown_of_motion(const tpcd_map_equations *e, const tpcd_track_equations *track,
                             int column)
{
    return e->count + track->motion[column - TPCD_FIRST_MOTION_COLUMN];
}

static void add_columns(const tpcd_map_equations *e, const tpcd_track_equations *track,
                        const track_terms *v, const double *columns, double *to)
{
    float unknowns[PADDED] = {0};
    expand(v, columns, unknowns);
    for (int k = 0; k < e->count; k++)
        to[k] += unknowns[k];
    for (int column = TPCD_FIRST_MOTION_COLUMN; column < track->columns; column++)
        to[unknown_of_motion(e, track, column)] += columns[column];
}

/* The fit's costliest loop. It is not left to BLAS, whose reference form takes several times
 * as long. Each sum has a fixed order, and is short enough for floats. */
TPCD_INLINE void add_tile(tpcd_map_equations *e, int field, const int *rows, int count, int column)
{
    typedef float half __attribute__((vector_size(TILE_COLUMNS / 2 * sizeof(float)), aligned(4)));
    half sum[TILE_ROWS][2] = {0};
    const float *left[TILE_ROWS];
    for (int i = 0; i < TILE_ROWS; i++)
        left[i] = e->values[rows[TPCD_MIN(i, count - 1)]];
    for (int k = 0; k < e->waiting; k++) {
        const half *right = (const half *)&e->products[field][k][column];
        for (int i = 0; i < TILE_ROWS; i++) {
            sum[i][0] += left[i][k] * right[0];
            sum[i][1] += left[i][k] * right[1];
        }
    }
    float sums[TILE_ROWS][TILE_COLUMNS];
    for (int i = 0; i < TILE_ROWS; i++) {
        *(half *)sums[i] = sum[i][0];
        *(half *)&sums[i][TILE_COLUMNS / 2] = sum[i][1];
    }
    for (int i = 0; i < count; i++)
        for (int j = 0; j < TILE_COLUMNS; j++)
            e->normal[rows[i]][column + j] += sums[i][j];
}

TPCD_INLINE void add_tiles(tpcd_map_equations *e, const tpcd_map_terms *terms)
{
    for (int field = 0; field < TPCD_MAP_FIELDS; field++) {
        int rows[TPCD_MAX_UNKNOWNS], count = 0;
        for (int k = TPCD_FIRST_TERM; k < e->count; k++)
            if (terms->term[k].field == field)
                rows[count++] = k;
        for (int column = 0, first = 0; count > 0 && column <= rows[count - 1];
             column += TILE_COLUMNS) {
            while (rows[first] < column)
                first++;
            for (int i = first; i < count; i += TILE_ROWS)
                add_tile(e, field, rows + i, TPCD_MIN(count - i, (int)TILE_ROWS), column);
        }
    }
    e->waiting = 0;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void add_tiles_with_avx2(tpcd_map_equations *e,
                                                                const tpcd_map_terms *terms)
{
    add_tiles(e, terms);
}
#endif

void tpcd_map_equations_finish(tpcd_map_equations *e, const tpcd_map_terms *terms)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        add_tiles_with_avx2(e, terms);
        return;
    }
#endif
    add_tiles(e, terms);
}

static void add_normal(tpcd_map_equations *e, const tpcd_map_terms *terms,
                       const tpcd_track_equations *track, const track_terms *v, double weight)
{
    double row[COLUMNS];
    for (int k = 0; k < TPCD_FIRST_TERM; k++) {
        normal_row(track, weight, k, row);
        for (int j = 0; j <= k; j++)
            e->normal[k][j] += row[j];
    }
    for (int column = TPCD_FIRST_MOTION_COLUMN; column < track->columns; column++) {
        normal_row(track, weight, column, row);
        add_columns(e, track, v, row, e->normal[unknown_of_motion(e, track, column)]);
    }
    for (int i = 0; v->runs > 0 && i < POINTS; i++, e->waiting++) {
        for (int field = 0; field < TPCD_MAP_FIELDS; field++) {
            normal_row(track, weight, tpcd_column_of_field(field, i), row);
            expand(v, row, e->products[field][e->waiting]);
        }
        for (int k = 0; k < e->count; k++)
            e->values[k][e->waiting] = v->value[i][k];
    }
    if (e->waiting == TPCD_WAITING_POINTS)
        tpcd_map_equations_finish(e, terms);
}

void tpcd_map_equations_add(tpcd_map_equations *e, const tpcd_map_terms *terms,
                            const tpcd_track_equations *track, double weight)
{
    track_terms v;
    evaluate(terms, e->count, track, &v);
    double columns[COLUMNS];
    combine(track, weight, track->residual, columns);
    add_columns(e, track, &v, columns, e->gradient);
    combine(track, weight, track->vertex, columns);
    add_columns(e, track, &v, columns, e->vertex_cross);
    for (int i = 0; i < track->count; i++) {
        e->vertex_normal += weight * track->vertex[i] * track->vertex[i];
        e->vertex_gradient += weight * track->vertex[i] * track->residual[i];
    }
    if (e->keeps_normal)
        return;
    e->references += track->count == TPCD_TRACK_EQUATIONS;
    add_normal(e, terms, track, &v, weight);
}

void tpcd_map_equations_end_vertex(tpcd_map_equations *e)
{
    for (int i = 0; e->vertex_normal > 0 && i < e->all; i++) {
        const double share = e->vertex_cross[i] / e->vertex_normal;
        for (int j = 0; !e->keeps_normal && share != 0 && j <= i; j++)
            e->normal[i][j] -= share * e->vertex_cross[j];
        e->gradient[i] -= share * e->vertex_gradient;
    }
    e->vertex_normal = e->vertex_gradient = 0;
    memset(e->vertex_cross, 0, sizeof e->vertex_cross);
}
