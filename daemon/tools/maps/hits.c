#include "daemon/tools/maps/hits.h"

#include <math.h>

#include "daemon/tools/maps/parameters.h"

static const double NOMINAL_GAIN = 2000; /* any would do, since the maps show ratios */

/* A place as seen from a helix. */
typedef struct {
    double left, up, arc; /* cm */
    double heading[2];    /* of the helix there */
} offset;

static bool has_file(const tpcd_config *config, tpcd_calibration_part part, const char *checksum)
{
    return config->calibration && strcmp(config->calibration->checksum[part], checksum) == 0;
}

bool tpcd_hit_geometry_init(tpcd_hit_geometry *g, const tpcd_conditions *conditions,
                            const tpcd_config *config)
{
    const tpcd_conditions *c = conditions;
    const bool needs_map = *c->distortions_checksum, needs_alignment = *c->alignment_checksum;
    const bool at_hand =
        (!needs_map || has_file(config, TPCD_CALIBRATION_DISTORTIONS, c->distortions_checksum)) &&
        (!needs_alignment || has_file(config, TPCD_CALIBRATION_ALIGNMENT, c->alignment_checksum)) &&
        (!(needs_map || needs_alignment) || (config->rows == c->rows && config->sides == c->sides &&
                                             config->sectors_per_side == c->sectors_per_side));
    g->conditions = c;
    g->config = *config;
    g->chambers = tpcd_chambers_of(config);
    g->aligned = at_hand && needs_alignment;
    g->distorted = at_hand && needs_map;
    for (int sector = 0; sector < c->sides * c->sectors_per_side; sector++) {
        const double alpha =
            2 * M_PI * (c->first_sector_angle / 360 + (double)sector / c->sectors_per_side);
        g->alpha_cos[sector] = cos(alpha);
        g->alpha_sin[sector] = sin(alpha);
    }
    return at_hand;
}

static tpcd_helix helix_of(double bz, double alpha, const double local[3], double snp, double tgl,
                           double qpt)
{
    const double c = cos(alpha), s = sin(alpha), phi = alpha + asin(snp);
    return (tpcd_helix){{local[0] * c - local[1] * s, local[0] * s + local[1] * c, local[2]},
                        {cos(phi), sin(phi)},
                        tgl,
                        TPCD_CURVATURE_PER_KG * bz * qpt};
}

tpcd_track_path tpcd_begin_track(tpcd_hit_geometry *g, const tpcd_event_track *t)
{
    const double bz = g->conditions->bz, scale = tpcd_conditions_scale_at(g->conditions, t->time0);
    if (isfinite(scale))
        g->config.distortion_scale = (float)scale;
    return (tpcd_track_path){
        helix_of(bz, t->alpha, (double[]){t->x, t->y, t->z}, t->snp, t->tgl, t->qpt),
        helix_of(bz, t->outer_alpha, (double[]){t->outer_x, t->outer_y, t->outer_z}, t->outer_snp,
                 t->outer_tgl, t->outer_qpt),
        t->outer_x != 0, t->time0};
}

/* `normal` is the row's there, in global x and y. */
static void place_cluster(const tpcd_hit_geometry *g, const tpcd_event_cluster *cluster,
                          double time0, double place[3], double normal[2])
{
    const tpcd_conditions *c = g->conditions;
    const tpcd_row *row = &c->row[cluster->row];
    const double side = tpcd_conditions_side(c, cluster->sector);
    const tpcd_chamber_alignment moved =
        g->aligned ? tpcd_alignment_of_row(&g->config, &g->chambers, cluster->sector, cluster->row)
                   : (tpcd_chamber_alignment){0};
    const double along = side * (cluster->pad - (row->pads - 1) / 2.0) * row->pad_width;
    const bool arc = c->row_shape == TPCD_ROWS_ARC;
    const double out[2] = {arc ? cos(along / row->x) : 1, arc ? sin(along / row->x) : 0};
    const double read_x = row->x * out[0], read_y = arc ? row->x * out[1] : along;
    const double x = read_x + moved.dx - moved.turn * read_y;
    const double y = read_y + moved.dy + moved.turn * (read_x - row->x);
    const double drift = (cluster->time - time0 - c->delay_bins) * c->cm_per_bin;
    const double cosine = g->alpha_cos[cluster->sector], sine = g->alpha_sin[cluster->sector];
    normal[0] = out[0] * cosine - out[1] * sine;
    normal[1] = out[0] * sine + out[1] * cosine;
    place[0] = x * cosine - y * sine;
    place[1] = x * sine + y * cosine;
    place[2] = side * (c->drift_length - drift) + moved.dz;
    if (g->distorted)
        tpcd_undistort(&g->config, side < 0, tpcd_maps_parameters.undistort_iterations, place);
}

static offset offset_from(const tpcd_helix *h, const double place[3])
{
    const double dx = place[0] - h->at[0], dy = place[1] - h->at[1], k = h->curvature;
    const double ahead = dx * h->heading[0] + dy * h->heading[1];
    const double left = dy * h->heading[0] - dx * h->heading[1];
    const double turn_cos = 1 - k * left, turn_sin = k * ahead;
    const double arc = k != 0 ? atan2(turn_sin, turn_cos) / k : ahead;
    return (offset){left - k * (ahead * ahead + left * left) / 2,
                    place[2] - h->at[2] - h->tgl * arc,
                    arc,
                    {h->heading[0] * turn_cos - h->heading[1] * turn_sin,
                     h->heading[1] * turn_cos + h->heading[0] * turn_sin}};
}

bool tpcd_measure_hit(const tpcd_hit_geometry *g, const tpcd_track_path *path,
                      const tpcd_event_cluster *cluster, double value[TPCD_HIT_VALUES])
{
    double place[3], normal[2];
    place_cluster(g, cluster, path->time0, place, normal);
    const offset inner = offset_from(&path->inner, place);
    const offset outer = path->has_outer ? offset_from(&path->outer, place) : inner;
    /* Scattering and energy loss lead a track off each end's helix, so the nearer counts more. */
    const double share = fabs(inner.arc) / (fabs(inner.arc) + fabs(outer.arc));
    const double left = inner.left + share * (outer.left - inner.left);
    const double up = inner.up + share * (outer.up - inner.up), tgl = path->inner.tgl;

    const double c = normal[0], s = normal[1];
    const double cosine = inner.heading[0] * c + inner.heading[1] * s;
    const double sine = inner.heading[1] * c - inner.heading[0] * s;
    const double length =
        tpcd_pad_length(&g->conditions->row[cluster->row]) * sqrt(1 + tgl * tgl) / fabs(cosine);
    const double gain = g->conditions->gain > 0 ? g->conditions->gain / NOMINAL_GAIN : 1;
    value[TPCD_HIT_LOG_CHARGE] = cluster->qtot > 0 ? log(cluster->qtot / (length * gain)) : 0;
    value[TPCD_HIT_Y] = left / cosine;
    /* The track crosses the row before its closest approach to the cluster, by so much. */
    const double early = value[TPCD_HIT_Y] * sine;
    value[TPCD_HIT_Z] = (up + tgl * early) * tpcd_conditions_side(g->conditions, cluster->sector);
    return fabs(cosine) > tpcd_maps_parameters.min_cosine &&
           isfinite(value[TPCD_HIT_LOG_CHARGE] + value[TPCD_HIT_Y] + value[TPCD_HIT_Z]);
}
