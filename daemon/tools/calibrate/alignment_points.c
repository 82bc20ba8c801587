#include "daemon/tools/calibrate/alignment_points.h"

#include <math.h>
#include <stdlib.h>

#include "core/model/rows.h"
#include "core/stages/fit/species.h"
#include "daemon/tools/calibrate/alignment_parameters.h"

/* In global coordinates. */
typedef struct {
    double at[3], phi, tgl, curvature, arc;
    double stiffening; /* the curvature's relative growth in each cm of gas */
} path;

/* Sums over successive clusters of one chamber, in the sector's frame. */
typedef struct {
    int sector, first_row;
    double count, x, y, xx, time, per_charge;
} piece;

static void advance(const tpcd_config *config, path *p, double step)
{
    const tpcd_field_map *map = config->calibration ? config->calibration->field : NULL;
    double field[3] = {0, 0, 1};
    const double half = p->phi + p->curvature * step / 2, u[2] = {cos(half), sin(half)};
    if (map)
        tpcd_field_at(map,
                      (double[]){p->at[0] + u[0] * step / 2, p->at[1] + u[1] * step / 2,
                                 p->at[2] + p->tgl * step / 2},
                      field);
    const double turn =
        p->curvature * step * (field[2] - p->tgl * (field[0] * u[0] + field[1] * u[1]));
    const double dip =
        p->curvature * step * (1 + p->tgl * p->tgl) * (field[0] * u[1] - field[1] * u[0]);
    const double chord = step * (1 - turn * turn / 24), aside = p->phi + turn / 2 - half;
    p->at[0] += chord * (u[0] - aside * u[1]);
    p->at[1] += chord * (u[1] + aside * u[0]);
    p->at[2] += step * (p->tgl + dip / 2);
    p->phi += turn;
    p->tgl += dip;
    p->arc += step;
    p->curvature *= 1 + (p->arc > 0 ? p->stiffening * step : 0);
}

/* Moves the path to its closest approach to a place, and takes the residuals there. */
static bool compare(const tpcd_config *config, path *p, const double place[3],
                    tpcd_alignment_point *point)
{
    const int max_steps = 200;
    const double arrived_cm = 0.01, longest = tpcd_alignment_parameters.max_step_cm;
    for (int i = 0; i < max_steps; i++) {
        const double u[2] = {cos(p->phi), sin(p->phi)},
                     d[2] = {place[0] - p->at[0], place[1] - p->at[1]};
        const double ahead = d[0] * u[0] + d[1] * u[1];
        if (fabs(ahead) < arrived_cm) {
            point->residual[TPCD_LEFT] = d[1] * u[0] - d[0] * u[1];
            point->residual[TPCD_UP] = place[2] - p->at[2] - p->tgl * ahead;
            point->arc = p->arc;
            memcpy(point->heading, u, sizeof u);
            return true;
        }
        advance(config, p, fmax(fmin(ahead, longest), -longest));
    }
    return false;
}

static void add_point(const tpcd_alignment_model *model, piece s, double time0, path *p,
                      tpcd_alignment_track *track)
{
    if (s.count < 2 || track->count == TPCD_MAX_ALIGNMENT_POINTS)
        return;
    const tpcd_config *config = model->config;
    const tpcd_detector *d = &model->detector;
    const int side = s.sector / config->sectors_per_side,
              chamber = model->chambers.of_row[s.first_row];
    const double x = s.x / s.count, y = s.y / s.count, c = d->alpha_cos[s.sector],
                 n = d->alpha_sin[s.sector];
    tpcd_alignment_point point = {s.sector, chamber,
                                  x - tpcd_chamber_middle(&model->chambers, chamber), .y = y};
    tpcd_chamber_alignment a = {0};
    if (config->calibration && config->calibration->alignment)
        a = config->calibration->alignment[s.sector * TPCD_CHAMBERS + chamber];
    const double moved[2] = {x + a.dx - a.turn * y, y + a.dy + a.turn * point.x};
    double place[3] = {
        moved[0] * c - moved[1] * n, moved[0] * n + moved[1] * c,
        (side ? -1 : 1) * (time0 + d->delay_bins - s.time / s.count) * d->cm_per_bin + a.dz};
    if (config->calibration && config->calibration->distortions)
        tpcd_undistort(config, side, tpcd_alignment_parameters.map_iterations, place);
    if (!compare(config, p, place, &point))
        return;
    const double cosine = point.heading[0] * c + point.heading[1] * n;
    const double sine = point.heading[1] * c - point.heading[0] * n;
    if (cosine < tpcd_alignment_parameters.min_cosine || point.arc < 0 ||
        (track->count > 0 && point.arc <= track->point[track->count - 1].arc))
        return;
    point.heading[0] = cosine;
    point.heading[1] = sine;
    /* The mean of an arc lies inside it. */
    point.residual[TPCD_LEFT] -= p->curvature * (s.xx / s.count - x * x) / (cosine * cosine) / 2;

    const double angle = config->error_angle * d->pad_length[s.first_row] / (cosine * cosine);
    const double floor = pow(tpcd_alignment_parameters.point_floor_cm, 2),
                 per_charge = s.per_charge / s.count;
    point.variance[TPCD_LEFT] =
        floor +
        (config->error_counting_y * per_charge + angle * sine * sine) * cosine * cosine / s.count;
    point.variance[TPCD_UP] =
        floor + (config->error_counting_z * per_charge + angle * p->tgl * p->tgl) / s.count;
    track->point[track->count++] = point;
}

static void add_points(const tpcd_alignment_model *model, const tpcd_result *result, uint32_t index,
                       path p, tpcd_alignment_track *track)
{
    const tpcd_detector *d = &model->detector;
    const tpcd_tracks *t = &result->tracks;
    const tpcd_clusters *clusters = &result->clusters;
    const int rows = TPCD_MAX((d->rows - 1) / tpcd_alignment_parameters.points_per_sector + 1, 2);
    piece s = {0};
    for (uint32_t k = t->first_cluster[index]; k < t->first_cluster[index + 1]; k++) {
        const uint32_t i = t->cluster[k];
        const int sector = clusters->sector[i], row = clusters->row[i];
        const double pads = clusters->pad[i] - d->middle_pad[row];
        const tpcd_xy read = tpcd_pad_position(d, sector, row, clusters->pad[i]);
        if (fabs(pads) > d->middle_pad[row] - (float)tpcd_alignment_parameters.edge_pads ||
            !(clusters->qtot[i] > 0))
            continue;
        if (s.count == 0 || sector != s.sector || d->chamber[row] != d->chamber[s.first_row] ||
            abs(row - s.first_row) >= rows) {
            add_point(model, s, t->time0[index], &p, track);
            s = (piece){sector, .first_row = row};
        }
        s.count++;
        s.x += read.x;
        s.xx += (double)read.x * read.x;
        s.y += read.y;
        s.time += clusters->time[i];
        s.per_charge += 1 / clusters->qtot[i];
    }
    add_point(model, s, t->time0[index], &p, track);
}

/* A triggered frame lists no collision, so the beam line alone holds the tracks that come near it.
 * `per_x0` is the variance that a radiation length gives the track's angle. */
static void add_vertex(const tpcd_alignment_model *model, const tpcd_result *result, uint32_t index,
                       path p, double per_x0, tpcd_alignment_track *track)
{
    const double unknown_cm2 = 1e6;
    const tpcd_config *config = model->config;
    const int32_t collision = result->tracks.collision[index];
    const bool triggered =
        config->find_collisions && result->tracks.time0_source[index] == TPCD_TIME0_TRIGGER;
    const double place[3] = {config->beam_x, config->beam_y,
                             collision >= 0 ? result->collisions.z[collision] : 0};
    tpcd_alignment_point *vertex = &track->point[track->count];
    track->has_vertex = (collision >= 0 || triggered) && compare(config, &p, place, vertex);
    if (!track->has_vertex)
        return;
    const double lever2 = pow(tpcd_alignment_parameters.wall_radius_share * config->row[0].x, 2);
    const double variance =
        per_x0 * lever2 * fmax(config->wall_thickness, tpcd_alignment_parameters.least_wall_x0);
    vertex->variance[TPCD_LEFT] = variance;
    vertex->variance[TPCD_UP] = collision >= 0 ? variance * (1 + p.tgl * p.tgl) +
                                                     pow(result->collisions.sigma_z[collision], 2)
                                               : unknown_cm2;
    track->per_wall_loss *= lever2 / 2;
    track->has_vertex =
        collision >= 0 || fabs(vertex->residual[TPCD_LEFT]) < tpcd_alignment_parameters.max_dca_cm;
}

bool tpcd_alignment_track_of(const tpcd_alignment_model *model, const tpcd_result *result,
                             uint32_t index, tpcd_alignment_track *track)
{
    const uint8_t both_sides = 3;
    const double greatest_pt_gev = 20, mass = tpcd_alignment_parameters.pion_mass_gev;
    const tpcd_detector *d = &model->detector;
    const tpcd_config *config = model->config;
    const tpcd_tracks *t = &result->tracks;
    const double tgl = t->tgl[index], secant2 = 1 + tgl * tgl, secant = sqrt(secant2);
    const double pt = d->has_field ? fmin(1 / fabs((double)t->qpt[index]), greatest_pt_gev)
                                   : tpcd_alignment_parameters.unmeasured_pt_gev;
    const double momentum = pt * secant, beta = momentum / hypot(momentum, mass);
    const bool needs_time = config->calibration && config->calibration->distortions;
    const bool is_heavy = t->species[index] > tpcd_pdg_code(TPCD_SPECIES_pion);
    if (pt < tpcd_alignment_parameters.min_pt_gev || t->legs[index] > 1 ||
        t->sides[index] == both_sides ||
        (is_heavy && momentum < tpcd_alignment_parameters.any_species_above_gev) ||
        (needs_time && t->time0_source[index] == TPCD_TIME0_ASSUMED))
        return false;

    const double per_gev = secant / (beta * momentum), alpha = t->alpha[index];
    const double per_x0 =
        pow(tpcd_alignment_parameters.scattering_gev / (beta * momentum), 2) * secant * secant2;
    path p = {{t->x[index] * cos(alpha) - t->y[index] * sin(alpha),
               t->x[index] * sin(alpha) + t->y[index] * cos(alpha), t->z[index]},
              alpha + asinf(t->snp[index]),
              tgl,
              d->curvature_per_qpt * t->qpt[index],
              .stiffening = tpcd_alignment_parameters.gas_loss_gev_cm2_per_g * config->gas_density *
                            per_gev / (beta * beta)};
    track->count = 0;
    track->curvature = p.curvature;
    track->tgl = tgl;
    track->scattering[TPCD_LEFT] = per_x0 / config->radiation_length;
    track->scattering[TPCD_UP] = track->scattering[TPCD_LEFT] * secant2;
    add_points(model, result, index, p, track);

    track->per_wall_loss = -track->curvature * per_gev / (beta * beta);
    add_vertex(model, result, index, p, per_x0, track);
    return track->count >= tpcd_alignment_parameters.min_points;
}
