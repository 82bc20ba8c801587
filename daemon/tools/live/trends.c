#include "daemon/tools/live/trends.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/tools/html/column.h"

/* clang-format off */
#define SERIES(X) \
    X(tracks) X(off) X(dca_width) X(dca_pull) X(drift_error) X(distortion_scale) X(drift_velocity) \
    X(gain) X(rms_y_mm) X(rms_z_mm)
#define SERIES_ID(name) SERIES_##name,
#define SERIES_NAME(name) #name,
enum { SERIES(SERIES_ID) SERIES_COUNT };
/* clang-format on */

static const int SECTOR_FIGURES[] = {TPCD_MAP_cluster_occupancy, TPCD_MAP_gain, TPCD_MAP_rms_y_mm};
enum { PER_SECTOR = TPCD_LENGTH(SECTOR_FIGURES) };

typedef struct {
    double time; /* of its latest entry */
    double sum[SERIES_COUNT], count[SERIES_COUNT];
    bool has_sectors;
} point;

struct tpcd_trends {
    int sectors;
    size_t count;
    double step_began;
    point point[TPCD_TREND_POINTS]; /* a ring */
    float sector[];                 /* by point, figure and sector: the latest maps' */
};

tpcd_trends *tpcd_trends_create(int sectors)
{
    tpcd_trends *trends =
        calloc(1, sizeof *trends + (size_t)sectors * sizeof(float[TPCD_TREND_POINTS][PER_SECTOR]));
    if (trends)
        trends->sectors = sectors;
    return trends;
}

static size_t point_at(tpcd_trends *trends, double time)
{
    if (trends->count == 0 || time - trends->step_began >= TPCD_TREND_STEP_SECONDS) {
        trends->point[trends->count++ % TPCD_TREND_POINTS] = (point){0};
        trends->step_began = time;
    }
    const size_t index = (trends->count - 1) % TPCD_TREND_POINTS;
    trends->point[index].time = time;
    return index;
}

static void add(point *p, int series, double value)
{
    p->sum[series] += isfinite(value) ? value : 0;
    p->count[series] += isfinite(value) != 0;
}

void tpcd_trends_add_frame(tpcd_trends *trends, double time, const tpcd_result *result)
{
    point *p = &trends->point[point_at(trends, time)];
    const tpcd_calibration_check *check = &result->check;
    add(p, SERIES_tracks, result->tracks.count);
    if (check->verdict != TPCD_CHECK_unknown) {
        add(p, SERIES_off, check->verdict == TPCD_CHECK_off);
        add(p, SERIES_dca_width, check->dca_width);
        add(p, SERIES_dca_pull, check->dca_pull);
    }
    if (check->sigma_drift_error > 0)
        add(p, SERIES_drift_error, check->drift_error);
    add(p, SERIES_distortion_scale, result->conditions.distortion_scale.value);
    add(p, SERIES_drift_velocity, result->conditions.drift_velocity.value);
    add(p, SERIES_gain, result->conditions.gain.value);
}

void tpcd_trends_add_maps(tpcd_trends *trends, double time, const tpcd_map_summary *summary)
{
    const size_t index = point_at(trends, time);
    point *p = &trends->point[index];
    add(p, SERIES_rms_y_mm, summary->all.value[TPCD_MAP_rms_y_mm]);
    add(p, SERIES_rms_z_mm, summary->all.value[TPCD_MAP_rms_z_mm]);
    p->has_sectors = true;
    float *next = trends->sector + index * PER_SECTOR * (size_t)trends->sectors;
    for (int f = 0; f < PER_SECTOR; f++)
        for (int sector = 0; sector < trends->sectors; sector++)
            *next++ = summary->by_sector[sector].value[SECTOR_FIGURES[f]];
}

tpcd_json *tpcd_trends_json(const tpcd_trends *trends, double now)
{
    static const char *const names[] = {SERIES(SERIES_NAME)};
    const size_t kept = TPCD_MIN(trends->count, TPCD_TREND_POINTS);
    const size_t sector_values = PER_SECTOR * (size_t)trends->sectors;
    tpcd_json *top = tpcd_json_map();
    tpcd_json_set(top, "step", tpcd_json_count(TPCD_TREND_STEP_SECONDS));
    tpcd_json_set(top, "capacity", tpcd_json_count(TPCD_TREND_POINTS));
    tpcd_json *series = tpcd_json_set(top, "series", tpcd_json_list());
    for (int i = 0; i < SERIES_COUNT; i++)
        tpcd_json_add(series, tpcd_json_text(names[i]));
    tpcd_json *figures = tpcd_json_set(top, "sectorFigures", tpcd_json_list());
    for (int f = 0; f < PER_SECTOR; f++)
        tpcd_json_add(figures, tpcd_json_text(tpcd_map_figure_names[SECTOR_FIGURES[f]]));
    tpcd_json_set(top, "sectors", tpcd_json_count((uint64_t)trends->sectors));

    /* Each point is its age in seconds, its series, and its sectors' figures. */
    tpcd_base64 column =
        tpcd_base64_open(kept * (1 + SERIES_COUNT + sector_values) * sizeof(float));
    for (size_t i = trends->count - kept; i < trends->count; i++) {
        const size_t index = i % TPCD_TREND_POINTS;
        const point *p = &trends->point[index];
        float values[1 + SERIES_COUNT + PER_SECTOR * TPCD_MAX_SECTORS] = {(float)(now - p->time)};
        for (int k = 0; k < SERIES_COUNT; k++)
            values[1 + k] = p->count[k] > 0 ? (float)(p->sum[k] / p->count[k]) : NAN;
        for (size_t k = 0; k < sector_values; k++)
            values[1 + SERIES_COUNT + k] =
                p->has_sectors ? trends->sector[index * sector_values + k] : NAN;
        tpcd_base64_add(&column, values, (1 + SERIES_COUNT + sector_values) * sizeof(float));
    }
    tpcd_json_set(top, "points", tpcd_base64_close(&column));
    return top;
}
