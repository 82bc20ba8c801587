/* Fits the field's quadratic to sample points. Givens rotations in the file's order need only
 * arithmetic and square roots, so every machine gets the same bits. */
#include <math.h>
#include <stdlib.h>

#include "core/model/rows.h"
#include "proto/calibration/calibration_parts.h"

enum { AXES = 3, COLUMNS = 2 * AXES, TERMS = TPCD_FIELD_TERMS, WIDTH = TERMS + AXES };

static const float GREATEST_DEVIATION = 0.5F; /* from (0, 0, 1) */
static const double GREATEST_RESIDUAL = 0.01;
static const double GREATEST_ERROR_GROWTH = 30; /* from a sample to the fit in the drift volume */

/* The triangular factor of the samples' terms, and beside it their rotated field values. */
typedef struct {
    double at[TERMS][WIDTH];
} triangle;

static void add_sample(triangle *t, const float *sample)
{
    double row[WIDTH];
    tpcd_field_terms((const double[]){sample[0], sample[1], sample[2]}, row);
    for (int axis = 0; axis < AXES; axis++)
        row[TERMS + axis] = sample[AXES + axis];
    for (int i = 0; i < TERMS; i++) {
        double *upper = t->at[i];
        const double length = sqrt(upper[i] * upper[i] + row[i] * row[i]);
        if (length == 0)
            continue;
        const double c = upper[i] / length, s = row[i] / length;
        for (int j = i; j < WIDTH; j++) {
            const double kept = upper[j];
            upper[j] = c * kept + s * row[j];
            row[j] = c * row[j] - s * kept;
        }
    }
}

static bool is_determined_at(const triangle *t, const double position[AXES])
{
    double v[TERMS], variance = 0;
    tpcd_field_terms(position, v);
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < i; j++)
            v[i] -= t->at[j][i] * v[j];
        if (t->at[i][i] == 0)
            return false;
        v[i] /= t->at[i][i];
        variance += v[i] * v[i];
    }
    return variance <= GREATEST_ERROR_GROWTH * GREATEST_ERROR_GROWTH;
}

/* At the corners of each sector's drift volume. */
static bool check_coverage(const tpcd_config *config, const triangle *t, const char *name,
                           tpcd_error *error)
{
    for (int sector = 0; sector < tpcd_config_sectors(config); sector++)
        for (int corner = 0; corner < 8; corner++) {
            const tpcd_row *row = &config->row[corner & 1 ? config->rows - 1 : 0];
            const double alpha = M_PI * tpcd_sector_half_turns(config, sector);
            const float along = (corner & 2 ? 0.5F : -0.5F) * (float)row->pads * row->pad_width;
            const tpcd_xy end = tpcd_point_on_row(config->row_shape, row->x, along);
            const double z = corner & 4 ? config->drift_length : 0;
            const double at[AXES] = {end.x * cos(alpha) - end.y * sin(alpha),
                                     end.x * sin(alpha) + end.y * cos(alpha),
                                     sector < config->sectors_per_side ? z : 0 - z};
            if (!is_determined_at(t, at))
                return tpcd_fail(error,
                                 "%s: the points do not determine the field at (%.0f, %.0f, %.0f) "
                                 "cm; spread 10 or more through the drift volume",
                                 name, at[0], at[1], at[2]);
        }
    return true;
}

static void solve(const triangle *t, tpcd_field_map *map)
{
    for (int axis = 0; axis < AXES; axis++) {
        double c[TERMS];
        for (int i = TERMS - 1; i >= 0; i--) {
            c[i] = t->at[i][TERMS + axis];
            for (int j = i + 1; j < TERMS; j++)
                c[i] -= t->at[i][j] * c[j];
            c[i] /= t->at[i][i];
            map->coefficient[axis][i] = (float)c[i];
        }
    }
}

static bool check_residuals(const tpcd_numbers *n, const tpcd_field_map *map, tpcd_error *error)
{
    double greatest = 0;
    size_t worst = 0;
    for (size_t i = 0; i < n->count / COLUMNS; i++) {
        const float *sample = n->values + i * COLUMNS;
        double field[AXES];
        tpcd_field_at(map, (const double[]){sample[0], sample[1], sample[2]}, field);
        for (int axis = 0; axis < AXES; axis++) {
            const double residual = fabs(field[axis] - sample[AXES + axis]);
            if (!(residual <= greatest)) {
                greatest = residual;
                worst = i;
            }
        }
    }
    return greatest <= GREATEST_RESIDUAL ||
           tpcd_numbers_blame(n, worst, error,
                              "the best quadratic misses this point by %.3g of field.bz, over %g; "
                              "mend it, or leave out points far from the drift volume",
                              greatest, GREATEST_RESIDUAL);
}

static bool fit(const tpcd_config *config, const tpcd_numbers *n, tpcd_field_map *map,
                tpcd_error *error)
{
    triangle t = {0};
    for (size_t i = 0; i < n->count; i += COLUMNS)
        add_sample(&t, n->values + i);
    if (!check_coverage(config, &t, n->name, error))
        return false;
    solve(&t, map);
    return check_residuals(n, map, error);
}

tpcd_field_map *tpcd_read_field(const tpcd_config *config, tpcd_file_image file, tpcd_error *error)
{
    const char *const cm = "positions are in cm", *const unit = "divide the field by field.bz";
    const float far = TPCD_FURTHEST_POINT_CM, off = GREATEST_DEVIATION;
    const tpcd_number_columns columns = {COLUMNS,
                                         {{"x", -far, far, .hint = cm, .unit = "cm"},
                                          {"y", -far, far, .hint = cm, .unit = "cm"},
                                          {"z", -far, far, .hint = cm, .unit = "cm"},
                                          {"bx", -off, off, .hint = unit},
                                          {"by", -off, off, .hint = unit},
                                          {"bz", 1 - off, 1 + off, .hint = unit}}};
    tpcd_numbers n;
    tpcd_field_map *map = calloc(1, sizeof *map);
    const bool valid = tpcd_numbers_read(&n, file, &columns, error) &&
                       tpcd_numbers_check_table(&n, &columns, error) &&
                       (map ? fit(config, &n, map, error) : tpcd_fail(error, "out of memory"));
    tpcd_numbers_free(&n);
    if (valid)
        return map;
    free(map);
    return NULL;
}
