/* The distortion map: a table of knots in any order, from which the grid is worked out. */
#include <math.h>
#include <stdlib.h>

#include "proto/calibration/calibration_parts.h"

enum { SIDE, R, PHI, Z, DR, DRPHI, DZ, COLUMNS, AXES = 3 };

static const double TURN = 2 * M_PI;
static const double SAME_VALUE = 2e-3;    /* in cm or radians: what rounding may have changed */
static const float SAME_SHIFT_CM = 1e-6F; /* a formula gives 0 and 2 pi slightly unequal shifts */
static const double OFF_KNOT = 0.01;      /* in steps */

typedef struct {
    double first, last;
    size_t count;
} axis;

typedef struct {
    const tpcd_config *config;
    const tpcd_numbers *numbers;
    size_t records, knots; /* a knot may be listed again, with the same shifts */
    axis axes[AXES];       /* r, phi and |z| */
    tpcd_error *error;
} grid;

static double coordinate(const float *record, int a)
{
    if (R + a != PHI)
        return fabsf(record[R + a]);
    return record[PHI] - TURN * floor((record[PHI] + SAME_VALUE) / TURN);
}

static double step_of(const axis *a)
{
    return a->count > 1 ? (a->last - a->first) / (double)(a->count - 1) : TURN;
}

static int by_value(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* Leaves out most repeats, which would make the sort slow. Returns the number of values. */
static size_t list_values(const grid *g, int a, double *values)
{
    enum { SLOTS = 1021 };
    size_t count = 0, last_place[SLOTS] = {0}; /* by a value's hash */
    for (size_t i = 0; i < g->records; i++) {
        const double value = coordinate(g->numbers->values + i * COLUMNS, a);
        size_t *place = &last_place[tpcd_float_bits((float)value) % SLOTS];
        if (!count || values[*place] != value) {
            *place = count++;
            values[*place] = value;
        }
    }
    return count;
}

static bool find_axes(grid *g)
{
    double *sorted = calloc(g->records, sizeof *sorted);
    if (!sorted)
        return tpcd_fail(g->error, "out of memory");
    for (int a = 0; a < AXES; a++) {
        const size_t count = list_values(g, a, sorted);
        qsort(sorted, count, sizeof *sorted, by_value);
        g->axes[a] = (axis){sorted[0], sorted[count - 1], 1};
        for (size_t i = 1; i < count; i++)
            g->axes[a].count += sorted[i] - sorted[i - 1] > SAME_VALUE;
    }
    free(sorted);
    return true;
}

/* Also puts the ends of phi and z where the map's users take them to be. */
static bool check_extent(grid *g)
{
    const tpcd_config *config = g->config;
    const tpcd_row *inner = config->row, *outer = &config->row[config->rows - 1];
    axis *r = &g->axes[0], *phi = &g->axes[1], *z = &g->axes[2];
    if (r->count < 2 || r->first > inner->x + inner->pitch || r->last < outer->x - outer->pitch)
        return tpcd_fail(g->error, "%s: r runs from %g to %g cm, but the rows from %g to %g",
                         g->numbers->name, r->first, r->last, inner->x, outer->x);
    const double slack = OFF_KNOT * step_of(z);
    if (z->count < 2 || z->first > slack || fabs(z->last - config->drift_length) > slack)
        return tpcd_fail(g->error,
                         "%s: |z| runs from %g to %g cm, not from 0 to the drift length, %g",
                         g->numbers->name, z->first, z->last, config->drift_length);
    *z = (axis){0, config->drift_length, z->count};
    *phi = (axis){0, TURN - TURN / (double)phi->count, phi->count};
    return true;
}

static bool find_knot(const grid *g, size_t i, size_t *knot)
{
    static const char *const names[AXES] = {"r", "phi", "|z|"};
    const float *record = g->numbers->values + i * COLUMNS;
    if (record[SIDE] > 0 ? record[Z] > SAME_VALUE : record[Z] < -SAME_VALUE)
        return tpcd_numbers_blame(g->numbers, i, g->error, "z is %g, which is not on side %c",
                                  record[Z], record[SIDE] > 0 ? 'C' : 'A');
    *knot = (size_t)record[SIDE];
    for (int a = 0; a < AXES; a++) {
        const axis *along = &g->axes[a];
        const double place = (coordinate(record, a) - along->first) / step_of(along);
        const double nearest = tpcd_clamp((float)round(place), 0, (float)(along->count - 1));
        if (fabs(place - nearest) > OFF_KNOT)
            return tpcd_numbers_blame(
                g->numbers, i, g->error,
                "%s is %g, but the file's %zu values of it must lie evenly from %g to %g", names[a],
                coordinate(record, a), along->count, along->first, along->last);
        *knot = *knot * along->count + (size_t)nearest;
    }
    return true;
}

static bool wrong_count(const grid *g, size_t listed, double needed)
{
    return tpcd_fail(g->error,
                     "%s: %zu knots, but %d sides with %zu r, %zu phi and %zu z make %.0f",
                     g->numbers->name, listed, g->config->sides, g->axes[0].count, g->axes[1].count,
                     g->axes[2].count, needed);
}

static bool same_shift(const float *a, const float *b)
{
    bool same = true;
    for (int i = 0; i < AXES; i++)
        same &= fabsf(a[i] - b[i]) <= SAME_SHIFT_CM;
    return same;
}

/* `source` starts zeroed, and gets each knot's first record, counted from 1. */
static bool fill(const grid *g, float *shift, uint32_t *source)
{
    size_t listed = 0;
    for (size_t i = 0; i < g->records; i++) {
        size_t knot = 0;
        if (!find_knot(g, i, &knot))
            return false;
        const float *given = g->numbers->values + i * COLUMNS + DR;
        if (source[knot] && !same_shift(given, shift + knot * AXES))
            return tpcd_numbers_blame(g->numbers, i, g->error,
                                      "this knot is listed twice, with different shifts");
        if (source[knot])
            continue;
        source[knot] = (uint32_t)i + 1;
        memcpy(shift + knot * AXES, given, AXES * sizeof *shift);
        listed++;
    }
    return listed == g->knots || wrong_count(g, listed, (double)g->knots);
}

static bool check_steepness(const grid *g, const tpcd_distortion_map *map, const uint32_t *source)
{
    const tpcd_map_extremes extremes = tpcd_extremes_of_map(g->config, map);
    const double steepness = extremes.steepness * fabsf(g->config->distortion_scale);
    return steepness <= TPCD_GREATEST_STEEPNESS ||
           tpcd_numbers_blame(g->numbers, source[extremes.steepest_knot] - 1, g->error,
                              "the scaled map changes by %.2f cm for each cm here, over %g: so "
                              "steep that it may fold",
                              steepness, TPCD_GREATEST_STEEPNESS);
}

static bool count_knots(grid *g)
{
    size_t knot;
    for (size_t i = 0; i < g->records; i++)
        if (!find_knot(g, i, &knot))
            return false;
    double knots = g->config->sides;
    for (int a = 0; a < AXES; a++)
        knots *= (double)g->axes[a].count;
    g->knots = knots <= (double)g->records ? (size_t)knots : 0;
    return g->knots > 0 || wrong_count(g, g->records, knots);
}

static tpcd_distortion_map *map_of(grid *g)
{
    if (g->records == 0) {
        tpcd_fail(g->error, "%s: no knots", g->numbers->name);
        return NULL;
    }
    if (!find_axes(g) || !check_extent(g) || !count_knots(g) || g->knots == 0)
        return NULL;
    tpcd_distortion_map *map = calloc(1, sizeof *map + g->knots * AXES * sizeof(float));
    uint32_t *source = calloc(g->knots, sizeof *source);
    bool valid = map && source;
    if (valid) {
        float *shift = (float *)(map + 1);
        *map = (tpcd_distortion_map){(int)g->axes[0].count,  (int)g->axes[1].count,
                                     (int)g->axes[2].count,  (float)g->axes[0].first,
                                     (float)g->axes[0].last, shift};
        valid = fill(g, shift, source) && check_steepness(g, map, source);
    } else {
        tpcd_fail(g->error, "out of memory");
    }
    free(source);
    if (valid)
        return map;
    free(map);
    return NULL;
}

tpcd_distortion_map *tpcd_read_distortions(const tpcd_config *config, tpcd_file_image file,
                                           tpcd_error *error)
{
    static const char *const sides[] = {"A", "C", NULL};
    const char *const cm = "lengths are in cm";
    const float far = TPCD_FURTHEST_POINT_CM, limit = TPCD_GREATEST_DISTORTION_CM, turn = 6.29F;
    const tpcd_number_columns columns = {
        COLUMNS,
        {{"side", 0, (float)config->sides - 1, "A (0) or, of two sides, C (1)", true,
          .words = sides},
         {"r", 0, far, .hint = cm, .unit = "cm"},
         {"phi", -turn, turn, .hint = "angles are in radians", .unit = "rad"},
         {"z", -far, far, .hint = cm, .unit = "cm"},
         {"dr", -limit, limit, .hint = cm, .unit = "cm"},
         {"drphi", -limit, limit, .hint = cm, .unit = "cm"},
         {"dz", -limit, limit, .hint = cm, .unit = "cm"}}};
    tpcd_numbers n;
    tpcd_distortion_map *map = NULL;
    if (tpcd_numbers_read(&n, file, &columns, error) &&
        tpcd_numbers_check_table(&n, &columns, error))
        map = map_of(&(grid){config, &n, n.count / COLUMNS, .error = error});
    tpcd_numbers_free(&n);
    return map;
}
