#include "daemon/tools/calibrate/map_report.h"

#include <math.h>

#include "daemon/tools/calibrate/map_grid.h"
#include "daemon/tools/calibrate/median.h"

enum { BINS = TPCD_RESIDUAL_BINS, MAP_BINS = 24, MM_PER_CM = 10, LEAST_ENTRIES = 5 };

static const tpcd_report_axis tgl_axis = {"tan λ", -1.5, 1.5, BINS};

static tpcd_report_axis radius_axis(const tpcd_map_fit *fit, int bins)
{
    const tpcd_map_terms *terms = &fit->model.terms;
    return (tpcd_report_axis){"r, cm", terms->inner_radius, terms->outer_radius, bins};
}

/* −1 outside. */
static int bin_of(tpcd_report_axis axis, double value)
{
    const double place = (value - axis.from) / (axis.to - axis.from) * axis.bins;
    return place >= 0 && place < axis.bins ? (int)place : -1;
}

static double centre_of(tpcd_report_axis axis, int bin)
{
    return axis.from + (axis.to - axis.from) * (bin + 0.5) / axis.bins;
}

/* In one bin of tan λ with its sign, or for −1 in all without. */
static float median_miss(tpcd_map_fit *fit, int along, int bin)
{
    size_t count = 0;
    for (size_t i = 0; i < fit->sample.tracks.count; i++) {
        const tpcd_sample_track *t = &fit->sample.tracks.items[i];
        const float sign = t->side ? -1 : 1, miss = along ? sign * t->miss_along : t->miss_across;
        if (!isnan(miss) && (bin < 0 || bin == bin_of(tgl_axis, sign * t->tgl)))
            fit->scratch[count++] = MM_PER_CM * (bin < 0 ? fabsf(miss) : miss);
    }
    return count >= LEAST_ENTRIES ? (float)tpcd_median(fit->scratch, count) : NAN;
}

tpcd_map_residuals tpcd_map_residuals_of(tpcd_map_fit *fit)
{
    const double outlier_cm = 1;
    double sum[2][BINS] = {0}, entries[BINS] = {0};
    for (size_t i = 0; i < fit->sample.tracks.count; i++) {
        tpcd_sample_track track = fit->sample.tracks.items[i];
        double r[2][TPCD_SAMPLE_POINTS];
        tpcd_map_fit_track(&fit->model, &track, r);
        for (int k = 0; k < TPCD_SAMPLE_POINTS; k++) {
            const int bin =
                bin_of(radius_axis(fit, BINS), hypotf(track.point[k].x, track.point[k].y));
            if (bin < 0 || !(fabs(r[0][k]) + fabs(r[1][k]) < outlier_cm))
                continue;
            sum[0][bin] += r[0][k];
            sum[1][bin] += r[1][k];
            entries[bin]++;
        }
    }
    tpcd_map_residuals found;
    for (int along = 0; along < 2; along++) {
        found.miss[along] = median_miss(fit, along, -1);
        for (int bin = 0; bin < BINS; bin++) {
            found.miss_by_tgl[along][bin] = median_miss(fit, along, bin);
            found.mean_by_radius[along][bin] =
                entries[bin] >= LEAST_ENTRIES ? (float)(MM_PER_CM * sum[along][bin] / entries[bin])
                                              : NAN;
        }
    }
    return found;
}

void tpcd_map_report_residuals(tpcd_json *section, const tpcd_map_fit *fit,
                               const tpcd_map_residuals *before, const tpcd_map_residuals *after)
{
    static const char *const titles[2][3] = {
        {"median distance of tracks from the beam line", "Median miss of the beam line, mm",
         "Mean residual across the track, mm"},
        {"median distance in z of tracks from their vertex", "Median miss of the vertex in z, mm",
         "Mean residual toward the pads, mm"}};
    for (int i = 0; i < 2; i++) {
        tpcd_report_figure(section, titles[i][0], "mm", before->miss[i], after->miss[i], NAN);
        tpcd_report_curves(section, titles[i][1], tgl_axis, before->miss_by_tgl[i],
                           after->miss_by_tgl[i]);
        tpcd_report_curves(section, titles[i][2], radius_axis(fit, BINS), before->mean_by_radius[i],
                           after->mean_by_radius[i]);
    }
}

void tpcd_map_report_maps(tpcd_json *section, const tpcd_map_fit *fit)
{
    static const char *const titles[] = {"dr at φ = 0, cm", "r dφ at φ = 0, cm", "dz at φ = 0, cm",
                                         "Error of the shift at φ = 0, mm"};
    static const char *const by_side[] = {"dr at the electrode on side A, cm",
                                          "dr at the electrode on side C, cm"};
    const tpcd_map_model *model = &fit->model;
    const int sides = model->given->sides;
    const double length = model->terms.drift_length;
    const tpcd_report_axis r = radius_axis(fit, MAP_BINS), phi = {"φ", 0, 2 * M_PI, 2 * MAP_BINS};
    const tpcd_report_axis z = {"z, cm", sides > 1 ? -length : 0, length, sides * MAP_BINS};
    float values[TPCD_LENGTH(titles)][2 * MAP_BINS * MAP_BINS];
    double shift[3];
    for (int i = 0; i < z.bins * r.bins; i++) {
        const double at = centre_of(z, i % z.bins), radius = centre_of(r, i / z.bins);
        tpcd_map_total_at(model, at < 0, radius, 0, fabs(at), shift);
        for (int axis = 0; axis < 3; axis++)
            values[axis][i] = (float)shift[axis];
        values[3][i] =
            (float)(MM_PER_CM * sqrt(tpcd_map_variance_at(&fit->equations[at < 0], &model->terms,
                                                          (const double[]){radius, 0, fabs(at)})));
    }
    for (size_t k = 0; k < TPCD_LENGTH(titles); k++)
        tpcd_report_map(section, titles[k], z, r, values[k]);
    for (int side = 0; side < TPCD_MIN(sides, 2); side++) {
        for (int i = 0; i < phi.bins * r.bins; i++) {
            tpcd_map_total_at(model, side, centre_of(r, i / phi.bins), centre_of(phi, i % phi.bins),
                              0, shift);
            values[0][i] = (float)shift[0];
        }
        tpcd_report_map(section, by_side[side], phi, r, values[0]);
    }
}
