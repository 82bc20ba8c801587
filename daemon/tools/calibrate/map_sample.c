#include "daemon/tools/calibrate/map_sample.h"

#include <math.h>
#include <stdlib.h>

#include "core/model/rows.h"
#include "daemon/tools/calibrate/collision_times.h"
#include "daemon/tools/calibrate/map_parameters.h"

typedef struct {
    double x, y, time;
    uint8_t sector, chamber;
} hit;

/* A track's successive hits in one chamber. */
typedef struct {
    int begin, end, points;
    double from, to; /* on a scale along the track that is to have evenly spaced points */
} stretch;

static int side_of(const tpcd_detector *d, int sector)
{
    return sector >= d->config.sectors_per_side;
}

/* Whether the row adjoins another chamber, whose place then has a part in its clusters, or the
 * field cage, whose shadow moves them outward. */
static bool is_border_row(const tpcd_map_sample *sample, int row)
{
    const tpcd_chambers *chambers = &sample->chambers;
    const int own = chambers->of_row[row];
    const double x = sample->detector.row_x[row], reach = 2 * tpcd_map_parameters.border_cm;
    return row == 0 ||
           (own > 0 && 2 * x - chambers->last_x[own - 1] - chambers->first_x[own] < reach) ||
           (own + 1 < chambers->count &&
            chambers->last_x[own] + chambers->first_x[own + 1] - 2 * x < reach);
}

/* Those on the side where the track ends. Clusters at a row's edge are biased inward. */
static int gather_hits(const tpcd_map_sample *sample, const tpcd_result *result, uint32_t track,
                       int side, hit hits[TPCD_MAX_ROWS])
{
    const tpcd_detector *d = &sample->detector;
    const tpcd_clusters *c = &result->clusters;
    const tpcd_tracks *t = &result->tracks;
    int count = 0;
    for (uint32_t i = t->first_cluster[track];
         i < t->first_cluster[track + 1] && count < TPCD_MAX_ROWS; i++) {
        const uint32_t k = t->cluster[i];
        const int sector = c->sector[k], row = c->row[k];
        if (side_of(d, sector) != side || c->flags[k] & TPCD_CLUSTER_EDGE ||
            is_border_row(sample, row))
            continue;
        const double cosine = d->alpha_cos[sector], sine = d->alpha_sin[sector];
        const double sign = side ? -1 : 1;
        const tpcd_xy read = tpcd_pad_position(d, sector, row, c->pad[k]);
        const tpcd_chamber_alignment a =
            tpcd_alignment_of_row(sample->config, &sample->chambers, sector, row);
        const double x = read.x + a.dx - a.turn * read.y,
                     y = read.y + a.dy + a.turn * (read.x - d->row_x[row]);
        hits[count++] = (hit){x * cosine - y * sine, x * sine + y * cosine,
                              c->time[k] - sign * a.dz / d->cm_per_bin, (uint8_t)sector,
                              (uint8_t)sample->chambers.of_row[row]};
    }
    return count;
}

/* From how far each hit lies off the line through its neighbours, which no smooth map changes. */
static void measure_scatter(const tpcd_detector *d, const hit *hits, int count,
                            tpcd_sample_track *track)
{
    const double variance_of_difference = 1.5, least_cm2 = 1e-6;
    double across = 0, along = 0;
    for (const hit *h = hits + 1; h < hits + count - 1; h++) {
        const double dx = h[1].x - h[-1].x, dy = h[1].y - h[-1].y;
        const double x = h->x - h[-1].x, y = h->y - h[-1].y;
        const double length2 = fmax(dx * dx + dy * dy, least_cm2);
        const double share = fmin(fmax((x * dx + y * dy) / length2, 0), 1);
        const double lag = h->time - h[-1].time - share * (h[1].time - h[-1].time);
        across += (x * dy - y * dx) * (x * dy - y * dx) / length2;
        along += lag * lag * d->cm_per_bin * d->cm_per_bin;
    }
    track->variance_across = (float)(across / (variance_of_difference * (count - 2)));
    track->variance_along = (float)(along / (variance_of_difference * (count - 2)));
}

static tpcd_sample_point mean_of(const hit *hits, int count)
{
    hit mean = {0};
    for (const hit *h = hits; h < hits + count; h++) {
        mean.x += h->x / count;
        mean.y += h->y / count;
        mean.time += h->time / count;
    }
    double spread = 0;
    for (const hit *h = hits; h < hits + count; h++)
        spread += ((h->x - mean.x) * (h->x - mean.x) + (h->y - mean.y) * (h->y - mean.y)) / count;
    return (tpcd_sample_point){(float)mean.x, (float)mean.y,   (float)mean.time,       hits->sector,
                               hits->chamber, (uint16_t)count, .spread = (float)spread};
}

/* Leaves out lone hits, and the stretches that there are no points for. */
static int split_by_chamber(const hit *hits, int count, stretch stretches[TPCD_SAMPLE_POINTS])
{
    const double exponent = 1 / tpcd_map_parameters.point_growth;
    int found = 0;
    for (int begin = 0, end = 0; begin < count && found < TPCD_SAMPLE_POINTS; begin = end) {
        while (end < count && hits[end].sector == hits[begin].sector &&
               hits[end].chamber == hits[begin].chamber)
            end++;
        if (end - begin > 1)
            stretches[found++] = (stretch){begin, end, 1, pow(begin, exponent), pow(end, exponent)};
    }
    return found;
}

/* Each further point goes to the stretch whose points lie furthest apart. False for too few hits.
 */
static bool share_points(stretch *stretches, int count)
{
    for (int given = count; given < TPCD_SAMPLE_POINTS; given++) {
        stretch *widest = NULL;
        for (stretch *s = stretches; s < stretches + count; s++)
            if (s->points < s->end - s->begin &&
                (!widest ||
                 (s->to - s->from) * widest->points > (widest->to - widest->from) * s->points))
                widest = s;
        if (!widest)
            return false;
        widest->points++;
    }
    return true;
}

static bool make_points(const hit *hits, int count, tpcd_sample_point *point)
{
    stretch stretches[TPCD_SAMPLE_POINTS];
    const int found = split_by_chamber(hits, count, stretches);
    if (!share_points(stretches, found))
        return false;
    for (const stretch *s = stretches; s < stretches + found; s++)
        for (int k = 1, begin = s->begin; k <= s->points; k++) {
            const double place =
                pow(s->from + (s->to - s->from) * k / s->points, tpcd_map_parameters.point_growth);
            const int even = TPCD_MAX((int)lround(place), begin + 1);
            const int end = TPCD_MIN(even, s->end - (s->points - k));
            *point++ = mean_of(hits + begin, end - begin);
            begin = end;
        }
    return true;
}

/* The published state, moved to its closest approach. False if that is far from the beam line. */
static bool start_helix(const tpcd_detector *d, const tpcd_tracks *t, uint32_t i,
                        tpcd_sample_track *track)
{
    const double curvature = (double)t->qpt[i] * d->curvature_per_qpt, sine = t->snp[i];
    const double cosine = sqrt(1 - sine * sine), x = t->x[i], y = t->y[i];
    const double ahead = x * cosine + y * sine, left = y * cosine - x * sine;
    const double turn = atan2(curvature * ahead, 1 + curvature * left);
    const double power = 2 * left + curvature * (x * x + y * y);
    const double arc = curvature != 0 ? turn / curvature : ahead, sign = track->side ? -1 : 1;
    track->curvature = curvature;
    track->phi = t->alpha[i] + asin(sine) - turn;
    track->dca = power / (1 + sqrt(fmax(1 + curvature * power, 0)));
    track->tgl = sign * t->tgl[i];
    track->z = sign * t->z[i] - track->tgl * arc;
    const double beam = d->config.beam_y * cos(track->phi) - d->config.beam_x * sin(track->phi);
    return fabs(curvature) * d->row_x[d->rows - 1] < tpcd_map_parameters.max_turn &&
           fabs(track->dca - beam) < tpcd_map_parameters.max_dca_share * d->row_x[0];
}

/* A wrong map keeps tracks from their collision, and those are the ones that show it. */
static int nearest_collision(const tpcd_detector *d, const tpcd_collisions *collisions,
                             const tpcd_sample_track *track)
{
    const double time = track->electrode_time - d->delay_bins - track->z / d->cm_per_bin;
    const double reach = d->drift_bins, far = 2 * tpcd_map_parameters.max_pointing_cm;
    double best = far, second = far;
    int found = TPCD_NO_COLLISION;
    for (uint32_t i = tpcd_first_collision_from(collisions, time - reach);
         i < collisions->count && collisions->time[i] < time + reach; i++) {
        const double z = track->side ? -collisions->z[i] : collisions->z[i];
        const double distance = fabs((collisions->time[i] - time) * d->cm_per_bin - z);
        second = fmin(second, fmax(distance, best));
        found = distance < best ? (int)i : found;
        best = fmin(best, distance);
    }
    return 2 * best < second ? found : TPCD_NO_COLLISION;
}

static void add_track(tpcd_map_sample *sample, const tpcd_frame *frame, const tpcd_result *result,
                      uint32_t i)
{
    const tpcd_detector *d = &sample->detector;
    const tpcd_tracks *t = &result->tracks;
    const uint32_t last = t->cluster[t->first_cluster[i + 1] - 1];
    tpcd_sample_track track = {.side = side_of(d, result->clusters.sector[last]),
                               .collision = frame->triggered ? 0 : t->collision[i],
                               .number = (uint32_t)sample->tracks.count,
                               .electrode_time = (double)t->time0[i] + d->delay_bins};
    const bool piled_up = frame->triggered && t->time0_source[i] != TPCD_TIME0_TRIGGER;
    if (t->legs[i] > 1 || piled_up || !start_helix(d, t, i, &track))
        return;
    hit hits[TPCD_MAX_ROWS];
    const int count = gather_hits(sample, result, i, track.side, hits);
    if (count < tpcd_map_parameters.least_row_share * d->rows ||
        !make_points(hits, count, track.point))
        return;
    measure_scatter(d, hits, count, &track);
    track.reference = tpcd_references_match(sample->references, d,
                                            (tpcd_reference){.frame = (float)sample->frames,
                                                             .time0 = t->time0[i],
                                                             .dca = (float)track.dca,
                                                             .phi = (float)track.phi,
                                                             .tgl = t->tgl[i],
                                                             .qpt = t->qpt[i]});
    if (track.collision == TPCD_NO_COLLISION)
        track.collision = nearest_collision(d, &result->collisions, &track);
    if (track.collision != TPCD_NO_COLLISION) {
        if (!frame->triggered)
            track.electrode_time = (double)result->collisions.time[track.collision] + d->delay_bins;
        track.collision += sample->collisions;
    }
    sample->out_of_memory |= !TPCD_RESERVE(sample->tracks, 1);
    if (!sample->out_of_memory)
        sample->tracks.items[sample->tracks.count++] = track;
    sample->full = sample->out_of_memory || sample->tracks.count == sample->limit;
}

static void add_frame(void *context, const tpcd_frame *frame, const tpcd_result *result)
{
    tpcd_map_sample *sample = context;
    for (uint32_t i = 0; i < result->tracks.count && !sample->full; i++)
        add_track(sample, frame, result, i);
    sample->frames++;
    sample->collisions += frame->triggered ? 1 : (int)result->collisions.count;
}

static int by_collision(const void *left, const void *right)
{
    const tpcd_sample_track *a = left, *b = right;
    if (a->collision != b->collision)
        return a->collision < b->collision ? -1 : 1;
    return a->side != b->side ? a->side - b->side
                              : (a->number > b->number) - (a->number < b->number);
}

bool tpcd_map_sample_collect(tpcd_map_sample *sample, tpcd_calibrator *calibrator, size_t limit,
                             tpcd_error *error)
{
    tpcd_detector_init(&sample->detector, &calibrator->settings.config);
    sample->config = &calibrator->settings.config;
    sample->chambers = tpcd_chambers_of(sample->config);
    sample->tracks.count = 0;
    sample->references = calibrator->references;
    sample->frames = sample->collisions = 0;
    sample->limit = limit;
    sample->full = false;
    const tpcd_pass pass = {
        .name = "tracks to fit", .result = add_frame, .context = sample, .enough = &sample->full};
    if (!tpcd_calibrator_pass(calibrator, &pass, error))
        return false;
    if (sample->tracks.count > 0)
        qsort(sample->tracks.items, sample->tracks.count, sizeof *sample->tracks.items,
              by_collision);
    return !sample->out_of_memory || TPCD_FAIL_NO_MEMORY(error, "the sample of tracks");
}

bool tpcd_map_sample_thin(tpcd_map_sample *sample, size_t count)
{
    if (sample->tracks.count <= count)
        return false;
    for (size_t i = 1; i < count; i++)
        sample->tracks.items[i] = sample->tracks.items[i * sample->tracks.count / count];
    sample->tracks.count = count;
    return true;
}
