#include "daemon/tools/calibrate/map_grid.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/tools/calibrate/map_parameters.h"

enum { SIDE, RADIUS, PHI, DEPTH, SHIFT, COLUMNS = SHIFT + 3 };

static const tpcd_distortion_map *given_map(const tpcd_map_model *model)
{
    return model->given->calibration ? model->given->calibration->distortions : NULL;
}

void tpcd_map_total_at(const tpcd_map_model *model, int side, double radius, double phi,
                       double depth, double shift[3])
{
    const double c = cos(phi), s = sin(phi), sign = side ? -1 : 1;
    double given[3] = {0, 0, 0};
    tpcd_map_shift_at(&model->terms, model->count, model->unknown[side],
                      (const double[]){radius * c, radius * s, depth}, shift);
    if (given_map(model))
        tpcd_distortion_at(model->given, side,
                           (const double[]){radius * c, radius * s, sign * depth}, given);
    shift[0] += given[0] * c + given[1] * s;
    shift[1] += given[1] * c - given[0] * s;
    shift[2] = sign * shift[2] + given[2];
}

static size_t knots_of(const tpcd_distortion_map *grid, const tpcd_config *config)
{
    return (size_t)config->sides * (size_t)grid->radii * (size_t)grid->azimuths *
           (size_t)grid->depths;
}

static void locate(const tpcd_distortion_map *grid, const tpcd_config *config, size_t knot,
                   double place[SHIFT])
{
    const size_t line = knot / (size_t)grid->depths, ring = line / (size_t)grid->azimuths;
    const size_t side = ring / (size_t)grid->radii;
    place[SIDE] = (double)side;
    place[RADIUS] = grid->first_radius + (grid->last_radius - grid->first_radius) *
                                             (double)(ring % (size_t)grid->radii) /
                                             (grid->radii - 1);
    place[PHI] = 2 * M_PI * (double)(line % (size_t)grid->azimuths) / grid->azimuths;
    place[DEPTH] =
        config->drift_length * (double)(knot % (size_t)grid->depths) / (grid->depths - 1);
}

bool tpcd_map_grid_fill(tpcd_distortion_map *grid, const tpcd_map_model *model, tpcd_error *error)
{
    const tpcd_distortion_map none = {0}, *given = given_map(model) ? given_map(model) : &none;
    const int azimuths = model->count > model->terms.even ? tpcd_map_parameters.azimuths : 1;
    free((void *)grid->shift);
    *grid = (tpcd_distortion_map){.radii = TPCD_MAX(tpcd_map_parameters.radii, given->radii),
                                  .azimuths = TPCD_MAX(azimuths, given->azimuths),
                                  .depths = TPCD_MAX(tpcd_map_parameters.depths, given->depths),
                                  .first_radius = (float)model->terms.inner_radius,
                                  .last_radius = (float)model->terms.outer_radius};
    const size_t knots = knots_of(grid, model->given);
    float *shifts = calloc(knots, 3 * sizeof *shifts);
    if (!(grid->shift = shifts))
        return TPCD_FAIL_NO_MEMORY(error, "the distortion map");
    for (size_t knot = 0; knot < knots; knot++) {
        double at[SHIFT], shift[3];
        locate(grid, model->given, knot, at);
        tpcd_map_total_at(model, (int)at[SIDE], at[RADIUS], at[PHI], at[DEPTH], shift);
        for (int axis = 0; axis < 3; axis++)
            shifts[3 * knot + axis] = (float)shift[axis];
    }
    return true;
}

bool tpcd_map_grid_is_sound(const tpcd_distortion_map *grid, const tpcd_config *config)
{
    const size_t depths = (size_t)grid->depths, ring = depths * (size_t)grid->azimuths;
    for (size_t knot = 0; knot < knots_of(grid, config); knot++) {
        double at[SHIFT];
        locate(grid, config, knot, at);
        /* To the knot before it along z, φ and r, where there is one. */
        const size_t back[3] = {knot % depths > 0, knot % ring >= depths ? depths : 0,
                                knot / ring % (size_t)grid->radii > 0 ? ring : 0};
        const double cm[3] = {config->drift_length / (grid->depths - 1.0),
                              2 * M_PI * at[RADIUS] / grid->azimuths,
                              (grid->last_radius - grid->first_radius) / (grid->radii - 1.0)};
        for (size_t i = 3 * knot; i < 3 * knot + 3; i++) {
            double slope = 0;
            for (int way = 0; way < 3; way++)
                slope += fabsf(grid->shift[i] - grid->shift[i - 3 * back[way]]) / cm[way];
            if (!(fabsf(grid->shift[i]) < TPCD_GREATEST_DISTORTION_CM &&
                  slope < tpcd_map_parameters.max_slope))
                return false;
        }
    }
    return true;
}

bool tpcd_map_grid_adopt(const tpcd_distortion_map *grid, tpcd_calibrator *calibrator,
                         tpcd_error *error)
{
    tpcd_settings *settings = &calibrator->settings;
    const size_t knots = knots_of(grid, &settings->config);
    float(*table)[COLUMNS] = calloc(knots, sizeof *table);
    if (!table)
        return TPCD_FAIL_NO_MEMORY(error, "the distortion map");
    for (size_t knot = 0; knot < knots; knot++) {
        double at[SHIFT];
        locate(grid, &settings->config, knot, at);
        at[DEPTH] *= at[SIDE] > 0 ? -1 : 1;
        for (int column = 0; column < SHIFT; column++)
            table[knot][column] = (float)at[column];
        memcpy(&table[knot][SHIFT], &grid->shift[3 * knot], 3 * sizeof(float));
    }
    settings->config.distortion_scale = 1;
    settings->config.distortions_as_o2 = false;
    const bool adopted = tpcd_calibrator_adopt_table(
        calibrator, &settings->files.distortions, "distortions.npy", *table, knots, COLUMNS, error);
    free(table);
    return adopted;
}
