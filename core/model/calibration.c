#include "core/model/calibration.h"

#include <math.h>

#include "core/base/maths.h"

void tpcd_undistort(const tpcd_config *config, int side, int iterations, double position[3])
{
    const double seen[3] = {position[0], position[1], position[2]};
    for (int i = 0; i < iterations; i++) {
        double shift[3];
        tpcd_distortion_at(config, side, position, shift);
        for (int axis = 0; axis < 3; axis++)
            position[axis] = seen[axis] - shift[axis];
    }
}

tpcd_chambers tpcd_chambers_of(const tpcd_config *config)
{
    tpcd_chambers chambers = {0};
    for (int row = 0; row < config->rows; row++) {
        if (row == 0 || (config->row[row].pitch != config->row[row - 1].pitch &&
                         chambers.count < TPCD_CHAMBERS))
            chambers.first_x[chambers.count++] = config->row[row].x;
        chambers.of_row[row] = (uint8_t)(chambers.count - 1);
        chambers.last_x[chambers.count - 1] = config->row[row].x;
    }
    return chambers;
}

tpcd_chamber_alignment tpcd_alignment_of_row(const tpcd_config *config,
                                             const tpcd_chambers *chambers, int sector, int row)
{
    if (!config->calibration || !config->calibration->alignment)
        return (tpcd_chamber_alignment){0};
    const int chamber = chambers->of_row[row];
    tpcd_chamber_alignment a = config->calibration->alignment[sector * TPCD_CHAMBERS + chamber];
    a.dy += a.turn * (config->row[row].x - tpcd_chamber_middle(chambers, chamber));
    return a;
}

void tpcd_field_terms(const double position[3], double terms[TPCD_FIELD_TERMS])
{
    const double x = position[0] / 100, y = position[1] / 100, z = position[2] / 100;
    const double all[TPCD_FIELD_TERMS] = {1, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z};
    memcpy(terms, all, sizeof all);
}

void tpcd_field_at(const tpcd_field_map *map, const double position[3], double field[3])
{
    double terms[TPCD_FIELD_TERMS];
    tpcd_field_terms(position, terms);
    for (int axis = 0; axis < 3; axis++) {
        field[axis] = 0;
        for (int i = 0; i < TPCD_FIELD_TERMS; i++)
            field[axis] += map->coefficient[axis][i] * terms[i];
    }
}

typedef struct {
    int index[2];
    double weight[2];
} knots;

static knots knots_around(double place, int count, bool periodic)
{
    const int last = periodic ? count : count - 1;
    place = place > 0 ? TPCD_MIN(place, last) : 0;
    const int low = TPCD_MIN((int)place, last - 1);
    return (knots){{low, low + 1 < count ? low + 1 : 0}, {low + 1 - place, place - low}};
}

void tpcd_distortion_at(const tpcd_config *config, int side, const double position[3],
                        double shift[3])
{
    const double least_radius_cm = 1e-3;
    const tpcd_distortion_map *map = config->calibration->distortions;
    const double x = position[0], y = position[1], z = side ? -position[2] : position[2];
    const double radius = TPCD_MAX(sqrt(x * x + y * y), least_radius_cm);
    const double turns = tpcd_angle((float)y, (float)x) / (2 * M_PI);
    const knots r = knots_around((radius - map->first_radius) * (map->radii - 1) /
                                     (map->last_radius - map->first_radius),
                                 map->radii, false);
    const knots a = knots_around((turns + (turns < 0)) * map->azimuths, map->azimuths, true);
    const knots d = knots_around(z * (map->depths - 1) / config->drift_length, map->depths, false);

    double sum[3] = {0, 0, 0};
    for (int corner = 0; corner < 8; corner++) {
        const int i = corner & 1, j = corner >> 1 & 1, k = corner >> 2;
        const size_t line =
            (size_t)(side * map->radii + r.index[i]) * (size_t)map->azimuths + (size_t)a.index[j];
        const float *knot = map->shift + (line * (size_t)map->depths + (size_t)d.index[k]) * 3;
        const double weight = r.weight[i] * a.weight[j] * d.weight[k] * config->distortion_scale;
        for (int axis = 0; axis < 3; axis++)
            sum[axis] += weight * knot[axis];
    }
    shift[0] = (sum[0] * x - sum[1] * y) / radius;
    shift[1] = (sum[0] * y + sum[1] * x) / radius;
    shift[2] = sum[2];
}
