#include "daemon/tools/calibrate/error_waves.h"

#include "core/stages/tracker/index.h"
#include "daemon/tools/calibrate/crossings.h"
#include "daemon/tools/calibrate/error_parameters.h"

enum { SHORTEST = 8, LONGEST = 24 }; /* points in a stretch */
enum { FIRST_ORDER = 3, ORDERS = 5, WAVES = ORDERS - FIRST_ORDER };

typedef struct {
    double arc, residual[TPCD_AXES];
    tpcd_variance_terms terms[TPCD_AXES];
} point;

typedef struct {
    tpcd_waves *waves;
    const tpcd_config *config;
    /* The three keys are 0 in the first, and 1 in the second, which has no errors.floor. */
    tpcd_detector bare, unit;
    bool full, out_of_memory;
} collector;

static tpcd_variances variances_of(const tpcd_detector *d, const tpcd_clusters *c, uint32_t i)
{
    const tpcd_hits hits = {.detector = d, .clusters = *c, .count = tpcd_exactly(c->count)};
    return tpcd_cluster_variances(&hits, i, (vi)i, c->row[i], c->sector[i]);
}

static bool point_of(const collector *s, const tpcd_circle *circle, float tgl,
                     const tpcd_clusters *c, uint32_t i, point *p)
{
    const tpcd_detector *d = &s->bare;
    const tpcd_row_place at = tpcd_place_on_row(d, c->sector[i], c->row[i], c->pad[i]);
    const tpcd_track track = {
        .x = d->row_x[c->row[i]], .snp = (float)tpcd_crossing_sine(circle, at), .tgl = tgl};
    /* A cluster's variance depends on those that follow it. */
    if (!(fabsf(track.snp) < tpcd_error_parameters.max_snp) || c->flags[i] & TPCD_CLUSTER_EDGE ||
        c->count - i <= (uint32_t)tpcd_tracker_parameters.density_hits)
        return false;
    double left;
    tpcd_along_circle(circle, at, &p->arc, &left);
    const double cosine = sqrtf(1 - track.snp * track.snp);
    const double sign = c->sector[i] < d->config.sectors_per_side ? 1 : -1;
    p->residual[TPCD_ALONG_ROW] = left / cosine;
    /* The track's z is taken where it crosses the row, which an error along the row does not move.
     */
    p->arc -= track.snp * left / cosine;
    p->residual[TPCD_ALONG_DRIFT] = -sign * c->time[i] * d->cm_per_bin - tgl * p->arc;

    tpcd_variances bare = variances_of(d, c, i), angle = {0, 0};
    const tpcd_variances unit = variances_of(&s->unit, c, i);
    const tpcd_variances counting = {unit.y - bare.y, unit.z - bare.z};
    tpcd_add_track_variance(d, &track, d->pad_length[c->row[i]], &bare.y, &bare.z);
    tpcd_add_track_variance(&s->unit, &track, d->pad_length[c->row[i]], &angle.y, &angle.z);
    p->terms[TPCD_ALONG_ROW] = (tpcd_variance_terms){bare.y, counting.y, angle.y};
    p->terms[TPCD_ALONG_DRIFT] = (tpcd_variance_terms){bare.z, counting.z, angle.z};
    return true;
}

static double product(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The points have the weights that the track's fit gives them. */
static void measure_axis(const tpcd_config *config, const point *points, int count, int axis,
                         tpcd_wave *waves)
{
    const double counting = axis ? config->error_counting_z : config->error_counting_y;
    double weight[LONGEST], shape[ORDERS][LONGEST];
    for (int i = 0; i < count; i++) {
        const tpcd_variance_terms t = points[i].terms[axis];
        weight[i] = 1 / sqrt(t.fixed + counting * t.counting + config->error_angle * t.angle);
    }
    for (int order = 0; order < ORDERS; order++) {
        double *own = shape[order];
        for (int i = 0; i < count; i++)
            own[i] =
                order ? shape[order - 1][i] * (points[i].arc - points[count / 2].arc) : weight[i];
        for (int lower = 0; lower < order; lower++) {
            const double part = product(own, shape[lower], count);
            for (int i = 0; i < count; i++)
                own[i] -= part * shape[lower][i];
        }
        const double norm = sqrt(product(own, own, count));
        double sum = 0, squares = 0, fixed = 0, counted = 0, angle = 0;
        for (int i = 0; i < count; i++) {
            own[i] /= norm;
            const double factor = own[i] * weight[i], square = factor * factor;
            sum += factor * (points[i].residual[axis] - points->residual[axis]);
            squares += square;
            fixed += square * points[i].terms[axis].fixed;
            counted += square * points[i].terms[axis].counting;
            angle += square * points[i].terms[axis].angle;
        }
        if (order < FIRST_ORDER)
            continue;
        waves[order - FIRST_ORDER][axis].square =
            (float)(tpcd_error_parameters.unseen_factor * sum * sum / squares);
        waves[order - FIRST_ORDER][axis].terms = (tpcd_variance_terms){
            (float)(fixed / squares), (float)(counted / squares), (float)(angle / squares)};
    }
}

/* The innermost stretch that is long enough, which counts most for the published state. Returns
 * its number of points, or less if there is none. */
static int find_stretch(const collector *s, const tpcd_result *result, uint32_t track,
                        point points[LONGEST])
{
    const tpcd_detector *d = &s->bare;
    const tpcd_tracks *t = &result->tracks;
    const tpcd_clusters *c = &result->clusters;
    const tpcd_circle circle = tpcd_circle_of(d, t, track);
    int count = 0;
    uint32_t last = 0;
    for (uint32_t k = t->first_cluster[track]; k < t->first_cluster[track + 1] && count < LONGEST;
         k++) {
        const uint32_t i = t->cluster[k];
        if (c->sector[i] != c->sector[last] || d->chamber[c->row[i]] != d->chamber[c->row[last]]) {
            if (count >= SHORTEST)
                break;
            count = 0;
        }
        last = i;
        count += point_of(s, &circle, t->tgl[track], c, i, &points[count]);
    }
    return count;
}

static void add_track(collector *s, const tpcd_result *result, uint32_t track)
{
    const tpcd_tracks *t = &result->tracks;
    if (t->legs[track] > 1 ||
        (s->bare.has_field && fabsf(t->qpt[track]) * tpcd_error_parameters.min_pt_gev > 1))
        return;
    point points[LONGEST];
    const int count = find_stretch(s, result, track, points);
    if (count < SHORTEST)
        return;
    s->out_of_memory = !TPCD_RESERVE(*s->waves, WAVES);
    if (!s->out_of_memory) {
        tpcd_wave *waves = &s->waves->items[s->waves->count];
        for (int axis = 0; axis < TPCD_AXES; axis++)
            measure_axis(s->config, points, count, axis, waves);
        if (isfinite(waves[WAVES - 1][TPCD_ALONG_ROW].square +
                     waves[WAVES - 1][TPCD_ALONG_DRIFT].square))
            s->waves->count += WAVES;
    }
    s->full = s->out_of_memory || s->waves->count >= tpcd_error_parameters.most_waves;
}

static void add_frame(void *context, const tpcd_frame *frame, const tpcd_result *result)
{
    collector *s = context;
    (void)frame;
    for (uint32_t track = 0; track < result->tracks.count && !s->full; track++)
        add_track(s, result, track);
}

bool tpcd_waves_collect(tpcd_waves *waves, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config, given = *config;
    collector s = {.waves = waves, .config = config};
    tpcd_detector_init(&s.bare, config);
    s.bare.config.error_counting_y = s.bare.config.error_counting_z = s.bare.config.error_angle = 0;
    s.unit = s.bare;
    s.unit.config.error_counting_y = s.unit.config.error_counting_z = s.unit.config.error_angle = 1;
    s.unit.config.error_floor = 0;
    waves->count = 0;
    config->attach = false;
    const tpcd_pass pass = {
        .name = "clusters' errors", .result = add_frame, .context = &s, .enough = &s.full};
    const bool done = tpcd_calibrator_pass(calibrator, &pass, error);
    *config = given;
    return done && (!s.out_of_memory || TPCD_FAIL_NO_MEMORY(error, "the clusters' residuals"));
}
