#include "daemon/tools/calibrate/rough_drift.h"

#include <math.h>

#include "core/model/detector.h"
#include "core/stages/collisions/parameters.h"
#include "daemon/tools/calibrate/drift_parameters.h"

enum { BINS = 250, SHIFTS = 10 };

typedef struct {
    tpcd_detector detector;
    float exits[2][BINS]; /* by side, and by that time over the given time of a full drift */
    size_t count;
    bool enough;
} histograms;

static double ratio_at(double bin)
{
    return 1 + tpcd_drift_parameters.search_range * (2 * (bin + 0.5) / BINS - 1);
}

static void add_track(histograms *h, const tpcd_result *result, uint32_t i)
{
    const tpcd_detector *d = &h->detector;
    const tpcd_tracks *t = &result->tracks;
    const uint32_t last = t->cluster[t->first_cluster[i + 1] - 1];
    const int side = result->clusters.sector[last] >= d->config.sectors_per_side;
    const double sign = side ? -1 : 1, distance = hypotf(t->x[i], t->y[i]);
    const double half_turn =
        (t->snp[i] * t->x[i] - sqrtf(1 - t->snp[i] * t->snp[i]) * t->y[i]) / distance;
    if (t->legs[i] > 1 || sign * t->tgl[i] < tpcd_collision_parameters.exit_min_tgl ||
        result->clusters.row[last] >= d->rows - tpcd_collision_parameters.exit_outer_rows ||
        result->clusters.time[last] < tpcd_collision_parameters.exit_frame_margin_bins ||
        !(fabs(t->qpt[i] * d->curvature_per_qpt * distance / 2 - half_turn) <
          tpcd_drift_parameters.primary_max_sine))
        return;
    const double arc = half_turn != 0 ? distance * asin(half_turn) / half_turn : distance;
    const double ratio =
        sign * (t->outer_z[i] - t->z[i] + t->tgl[i] * arc) / d->config.drift_length;
    const double bin = ((ratio - 1) / tpcd_drift_parameters.search_range + 1) * BINS / 2;
    if (!(bin >= 0 && bin < BINS))
        return;
    h->exits[side][(int)bin]++;
    h->enough = ++h->count >= tpcd_drift_parameters.enough_exits;
}

static void add_frame(void *context, const tpcd_frame *frame, const tpcd_result *result)
{
    (void)frame;
    for (uint32_t i = 0; i < result->tracks.count; i++)
        add_track(context, result, i);
}

/* The tracks within `reach` bins of `*centre`, which moves to their mean. */
static double shift_window(const float exits[BINS], double reach, double *centre)
{
    double count = 0, sum = 0;
    for (int bin = 0; bin < BINS; bin++)
        if (fabs(bin - *centre) <= reach) {
            count += exits[bin];
            sum += (double)exits[bin] * bin;
        }
    *centre = count > 0 ? sum / count : *centre;
    return count;
}

/* Tracks that were lost on the way make a tail, so this takes the peak. NAN for too few. */
static double peak_of(const float exits[BINS], const tpcd_config *config)
{
    const double reach = tpcd_drift_parameters.window_sigmas * config->vertex_sigma_z /
                         config->drift_length / (ratio_at(1) - ratio_at(0));
    double peak = 0, most = 0;
    for (int bin = 0; bin < BINS; bin++) {
        double centre = bin;
        const double count = shift_window(exits, reach, &centre);
        peak = count > most ? centre : peak;
        most = fmax(most, count);
    }
    for (int i = 0; i < SHIFTS; i++)
        shift_window(exits, reach, &peak);
    return most >= tpcd_drift_parameters.least_exits ? ratio_at(peak) : NAN;
}

bool tpcd_find_rough_drift(tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    if (config->sides < 2)
        return true;
    histograms h = {0};
    tpcd_detector_init(&h.detector, config);
    const tpcd_pass pass = {.name = "drift",
                            .result = add_frame,
                            .context = &h,
                            .enough = &h.enough,
                            .ignores_triggers = true};
    if (!tpcd_calibrator_pass(calibrator, &pass, error))
        return false;
    const double ratio = (peak_of(h.exits[0], config) + peak_of(h.exits[1], config)) / 2 +
                         tpcd_drift_parameters.lost_tracks_bias;
    if (!(fabs(ratio - 1) > tpcd_drift_parameters.rough_least_change))
        return true;
    const double before = config->drift_velocity;
    config->drift_velocity = (float)(before / ratio);

    tpcd_json *section = tpcd_report_section(calibrator->report, "Drift velocity, roughly");
    tpcd_report_figure(section, "rough drift velocity", "cm/µs", before, config->drift_velocity,
                       tpcd_drift_parameters.rough_error * config->drift_velocity);
    const tpcd_report_axis axis = {"drift from the vertex, over the given full drift",
                                   ratio_at(-0.5), ratio_at(BINS - 0.5), BINS};
    tpcd_report_curves(section, "Tracks through the end plate of side A", axis, NULL, h.exits[0]);
    tpcd_report_curves(section, "Tracks through the end plate of side C", axis, NULL, h.exits[1]);
    return true;
}
