#include "daemon/tools/maps/maps.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/tools/maps/parameters.h"

static bool has_same_pads(const tpcd_conditions *a, const tpcd_conditions *b)
{
    bool same =
        a->sides == b->sides && a->sectors_per_side == b->sectors_per_side && a->rows == b->rows;
    for (int row = 0; same && row < a->rows; row++)
        same = a->row[row].pads == b->row[row].pads;
    return same;
}

/* Leaves the sums NULL for a detector that is too large. */
static bool begin(tpcd_maps *maps, const tpcd_conditions *detector)
{
    maps->detector = *detector;
    maps->sectors = detector->sides * detector->sectors_per_side;
    for (int row = 0; row < detector->rows; row++)
        maps->first_pad[row + 1] = maps->first_pad[row] + (size_t)detector->row[row].pads;
    const size_t pads = (size_t)maps->sectors * tpcd_maps_sector_pads(maps);
    if (pads == 0 || pads > TPCD_MAPS_MAX_PADS)
        return true;
    maps->row = calloc((size_t)maps->sectors * (size_t)detector->rows, sizeof *maps->row);
    maps->pad = calloc(pads, sizeof *maps->pad);
    if (maps->row && maps->pad)
        return true;
    tpcd_maps_free(maps);
    return false;
}

void tpcd_maps_free(tpcd_maps *maps)
{
    free(maps->row);
    free(maps->pad);
    maps->row = NULL;
    maps->pad = NULL;
}

static tpcd_row_sums *row_of(const tpcd_maps *maps, const tpcd_event_cluster *cluster)
{
    return &maps->row[cluster->sector * maps->detector.rows + cluster->row];
}

static tpcd_pad_sums *pad_of(const tpcd_maps *maps, const tpcd_event_cluster *cluster)
{
    const int nearest = (int)(cluster->pad + 0.5F),
              last = maps->detector.row[cluster->row].pads - 1;
    return &maps->pad[cluster->sector * tpcd_maps_sector_pads(maps) +
                      maps->first_pad[cluster->row] + (size_t)TPCD_MIN(TPCD_MAX(nearest, 0), last)];
}

/* Frames go into the two halves in turn. One of several drifts is itself split between them. */
static void count_clusters(tpcd_maps *maps, const tpcd_event *event, tpcd_thinning thinning)
{
    const double bins = (double)event->address.bins;
    const double middle =
        bins > 4 * tpcd_conditions_drift_bins(&event->conditions) ? bins / 2 : INFINITY;
    for (size_t i = 0; i < thinning.clusters; i++) {
        const tpcd_event_cluster *cluster = &event->clusters.items[i];
        if (cluster->flags & TPCD_CLUSTER_BORROWED)
            continue;
        row_of(maps, cluster)->clusters++;
        pad_of(maps, cluster)->clusters[(maps->frames + (cluster->time > middle)) % 2]++;
    }
    maps->row_bins += bins / (double)thinning.stride;
    maps->pad_bins += bins / (double)thinning.stride;
}

static bool is_long_and_stiff(const tpcd_conditions *c, const tpcd_event_track *track)
{
    const double curvature = fabs(TPCD_CURVATURE_PER_KG * c->bz * track->qpt);
    return track->legs <= 1 &&
           (double)track->size >= tpcd_maps_parameters.min_row_share * c->rows &&
           curvature * c->row[c->rows - 1].x * tpcd_maps_parameters.min_radius_share < 1;
}

static double greatest_dedx(const tpcd_event *event)
{
    double logs = 0, count = 0;
    for (size_t i = 0; i < event->tracks.count; i++) {
        const tpcd_event_track *track = &event->tracks.items[i];
        if (track->dedx > 0 && is_long_and_stiff(&event->conditions, track)) {
            logs += logf(track->dedx);
            count++;
        }
    }
    return count > 0 ? tpcd_maps_parameters.max_dedx_ratio * exp(logs / count) : INFINITY;
}

static void add_track(tpcd_maps *maps, tpcd_hit_geometry *geometry, const tpcd_event *event,
                      const tpcd_event_track *track)
{
    const tpcd_track_path path = tpcd_begin_track(geometry, track);
    for (size_t i = track->first; i < track->first + track->size; i++) {
        const tpcd_event_cluster *cluster = &event->clusters.items[event->members.items[i]];
        double value[TPCD_HIT_VALUES];
        if (cluster->flags & TPCD_CLUSTER_EDGE ||
            !tpcd_measure_hit(geometry, &path, cluster, value))
            continue;
        tpcd_row_sums *row = row_of(maps, cluster);
        tpcd_pad_sums *pad = pad_of(maps, cluster);
        row->hits++;
        pad->hits++;
        for (int k = 0; k < TPCD_HIT_VALUES; k++) {
            row->sum[k] += value[k];
            row->square[k] += value[k] * value[k];
            pad->sum[k] += (float)value[k];
        }
    }
}

bool tpcd_maps_add(tpcd_maps *maps, const tpcd_event *event, tpcd_thinning thinning,
                   const tpcd_config *config)
{
    if (!event->has_clusters)
        return true;
    if (!maps->row && !begin(maps, &event->conditions))
        return false;
    if (!maps->row || !has_same_pads(&maps->detector, &event->conditions)) {
        maps->frames_left_out++;
        return true;
    }
    count_clusters(maps, event, thinning);
    tpcd_hit_geometry geometry;
    const bool at_hand = tpcd_hit_geometry_init(&geometry, &event->conditions, config);
    maps->lacks_corrections |= !at_hand && !event->lacks;
    const double dedx_limit = greatest_dedx(event);
    for (size_t i = 0; !event->lacks && i < event->tracks.count; i++) {
        const tpcd_event_track *track = &event->tracks.items[i];
        if (is_long_and_stiff(&event->conditions, track) && track->dedx < dedx_limit)
            add_track(maps, &geometry, event, track);
    }
    maps->frames++;
    return true;
}

void tpcd_maps_fade(tpcd_maps *maps, double row_factor, double pad_factor)
{
    const double forgotten = 1e-3; /* clusters; what is left then would end as slow denormals */
    if (!maps->row)
        return;
    maps->row_bins *= row_factor;
    maps->pad_bins *= pad_factor;
    for (int i = 0; i < maps->sectors * maps->detector.rows; i++) {
        tpcd_row_sums *row = &maps->row[i];
        const double factor = row->hits > forgotten ? row_factor : 0;
        row->clusters *= row->clusters > forgotten ? row_factor : 0;
        row->hits *= factor;
        for (int k = 0; k < TPCD_HIT_VALUES; k++) {
            row->sum[k] *= factor;
            row->square[k] *= factor;
        }
    }
    for (size_t i = 0; i < (size_t)maps->sectors * tpcd_maps_sector_pads(maps); i++) {
        tpcd_pad_sums *pad = &maps->pad[i];
        if (pad->hits + pad->clusters[0] + pad->clusters[1] == 0)
            continue; /* which leaves its page of memory untouched */
        const float factor = pad->hits > forgotten ? (float)pad_factor : 0;
        for (int half = 0; half < 2; half++)
            pad->clusters[half] *= pad->clusters[half] > forgotten ? (float)pad_factor : 0;
        pad->hits *= factor;
        for (int k = 0; k < TPCD_HIT_VALUES; k++)
            pad->sum[k] *= factor;
    }
}
