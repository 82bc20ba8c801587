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

/* The unscaled dr, r dφ and dz. */
static void interpolate(const tpcd_distortion_map *map, int side, knots r, knots a, knots d,
                        double sum[3])
{
    sum[0] = sum[1] = sum[2] = 0;
    for (int corner = 0; corner < 4; corner++) {
        const int i = corner & 1, j = corner >> 1;
        const size_t line =
            (size_t)(side * map->radii + r.index[i]) * (size_t)map->azimuths + (size_t)a.index[j];
        const float *near = map->shift + (line * (size_t)map->depths + (size_t)d.index[0]) * 3;
        const double weight = r.weight[i] * a.weight[j];
        for (int axis = 0; axis < 3; axis++)
            sum[axis] += weight * (d.weight[0] * near[axis] + d.weight[1] * near[3 + axis]);
    }
}

/* O2 moves a point to r + dr, and turns it by drφ / r. This makes of that a shift along the radius
 * and the tangent at the start. Rotations by t = tan(angle / 2) need no libm. */
static void straighten_turn(double radius, double *outward, double *sideways)
{
    const double half = 0.5 * *sideways / radius, square = half * half;
    const double t = half * (1 + square * (1.0 / 3 + square * (2.0 / 15)));
    const double arm = (radius + *outward) / (1 + t * t);
    *outward = arm * (1 - t * t) - radius;
    *sideways = arm * 2 * t;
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
    double sum[3];
    interpolate(map, side, r, a, d, sum);
    for (int axis = 0; axis < 3; axis++)
        sum[axis] *= config->distortion_scale;
    if (config->distortions_as_o2)
        straighten_turn(radius, &sum[0], &sum[1]);
    shift[0] = (sum[0] * x - sum[1] * y) / radius;
    shift[1] = (sum[0] * y + sum[1] * x) / radius;
    shift[2] = sum[2];
}

size_t tpcd_knots_of_map(const tpcd_config *config, const tpcd_distortion_map *map)
{
    return (size_t)(config->sides * map->radii) * (size_t)map->azimuths * (size_t)map->depths;
}

static float squared_distance(const float *a, const float *b)
{
    const float x = a[0] - b[0], y = a[1] - b[1], z = a[2] - b[2];
    return x * x + y * y + z * z;
}

static float radial_step(const tpcd_distortion_map *map)
{
    return (map->last_radius - map->first_radius) / (float)(map->radii - 1);
}

/* Derivatives are taken toward the next knots, and at the last toward those before. */
tpcd_map_extremes tpcd_extremes_of_map(const tpcd_config *config, const tpcd_distortion_map *map)
{
    const float least_cm = 1e-3F, none[3] = {0, 0, 0}, r_step = radial_step(map);
    const float per_z = (float)(map->depths - 1) / config->drift_length, per_r = 1 / r_step;
    const ptrdiff_t line = (ptrdiff_t)3 * map->depths, circle = line * map->azimuths;
    tpcd_map_extremes most = {0}; /* squared, until the end */
    const float *s = map->shift;
    for (int i = 0; i < config->sides * map->radii * map->azimuths; i++) {
        const int r = i / map->azimuths % map->radii, azimuth = i % map->azimuths;
        const float radius = TPCD_MAX(map->first_radius + (float)r * r_step, least_cm);
        const float per_arc = (float)map->azimuths / (2 * TPCD_PI * radius);
        const ptrdiff_t to_r = r + 1 < map->radii ? circle : -circle;
        const ptrdiff_t to_azimuth = azimuth + 1 < map->azimuths ? line : line - circle;
        for (int depth = 0; depth < map->depths; depth++, s += 3) {
            const float slope =
                squared_distance(s, s + to_r) * per_r * per_r +
                squared_distance(s, s + to_azimuth) * per_arc * per_arc +
                squared_distance(s, depth + 1 < map->depths ? s + 3 : s - 3) * per_z * per_z;
            most.greatest_cm = TPCD_MAX(most.greatest_cm, squared_distance(s, none));
            if (slope > most.steepness) {
                most.steepness = slope;
                most.steepest_knot = (size_t)(s - map->shift) / 3;
            }
        }
    }
    return (tpcd_map_extremes){sqrtf(most.greatest_cm), sqrtf(most.steepness), most.steepest_knot};
}

/* The map's two knots around each of the table's two around one of the map's, with their joint
 * weights. */
typedef struct {
    int index[4];
    float weight[4];
} resampled;

static resampled resample(int knot, int count, int table_count, bool periodic)
{
    const double ratio = (double)(count - !periodic) / (table_count - !periodic);
    const knots table = knots_around(knot / ratio, table_count, periodic);
    resampled both;
    for (int i = 0; i < 4; i++) {
        const knots own = knots_around(table.index[i >> 1] * ratio, count, periodic);
        both.index[i] = own.index[i & 1];
        both.weight[i] = (float)(table.weight[i >> 1] * own.weight[i & 1]);
    }
    return both;
}

static float squared_loss(const float *circle, int depths, const float *given,
                          const resampled *across, const resampled *along)
{
    float kept[3] = {0, 0, 0};
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4 && across->weight[i] > 0; j++) {
            const float *knot = circle + ((size_t)across->index[i] * depths + along->index[j]) * 3;
            for (int axis = 0; axis < 3; axis++)
                kept[axis] += across->weight[i] * along->weight[j] * knot[axis];
        }
    return squared_distance(given, kept);
}

/* A row's knots lie nearly evenly in φ, and each row has its own, so nothing is lost in r. */
tpcd_smoothing tpcd_smoothing_of_map(const tpcd_config *config)
{
    const tpcd_distortion_map *map = config->calibration->distortions;
    const int around = config->sectors_per_side * (TPCD_CORRECTION_ACROSS - 1);
    const int per_circle = map->azimuths * map->depths;
    const float step = radial_step(map), scale = fabsf(config->distortion_scale);
    tpcd_smoothing worst = {0};
    double squares = 0, count = 0;
    for (int knot = 0; knot < per_circle; knot++) {
        const int azimuth = knot / map->depths, depth = knot % map->depths;
        const resampled across = resample(azimuth, map->azimuths, around, true);
        const resampled along = resample(depth, map->depths, TPCD_CORRECTION_ALONG, false);
        for (int i = 0; i < config->sides * map->radii; i++) {
            const float radius = map->first_radius + (float)(i % map->radii) * step;
            if (radius + step <= config->row[0].x ||
                radius - step >= config->row[config->rows - 1].x)
                continue;
            const float *circle = map->shift + (size_t)i * per_circle * 3;
            const double loss =
                scale * sqrtf(squared_loss(circle, map->depths, circle + (size_t)knot * 3, &across,
                                           &along));
            squares += loss * loss;
            count++;
            if (loss > worst.greatest_cm)
                worst = (tpcd_smoothing){loss, 0, radius, 2 * M_PI * azimuth / map->azimuths,
                                         (i < map->radii ? depth : -depth) *
                                             (double)config->drift_length / (map->depths - 1)};
        }
    }
    worst.rms_cm = sqrt(squares / TPCD_MAX(count, 1));
    return worst;
}
