/* Fits errors.counting_y, errors.counting_z and errors.angle, so that the waves of error_waves.h
 * have pulls of 1. Errors that are far off make tracks lose or gain clusters, so the input is then
 * tracked anew. */
#include <math.h>
#include <stdlib.h>

#include "daemon/tools/calibrate/chamber_fit.h"
#include "daemon/tools/calibrate/error_parameters.h"
#include "daemon/tools/calibrate/error_waves.h"

enum { ANGLE = TPCD_AXES, KEYS }; /* after each axis's counting term */

static const struct {
    const char *name, *unit;
    size_t field;
} keys[KEYS] = {{"errors.counting_y", "cm²", offsetof(tpcd_config, error_counting_y)},
                {"errors.counting_z", "cm²", offsetof(tpcd_config, error_counting_z)},
                {"errors.angle", "cm", offsetof(tpcd_config, error_angle)}};

typedef struct {
    tpcd_waves waves;
    double given[KEYS], value[KEYS], error[KEYS];
    bool adopted;
} error_fit;

static float *key_in(tpcd_config *config, int key)
{
    return (float *)((char *)config + keys[key].field);
}

static double variance_of(tpcd_variance_terms terms, int axis, const double value[KEYS])
{
    return terms.fixed + value[axis] * terms.counting + value[ANGLE] * terms.angle;
}

/* One of Fisher's scoring steps. The axes meet only in the angle's term, which is solved for first.
 */
static void step(error_fit *f)
{
    const double response = tpcd_error_parameters.clipped_response;
    const double weight = pow(response / tpcd_error_parameters.clipped_rms, 2);
    const double least_angle_sigma_cm = 0.01;
    const double prior = pow(
        fmax(tpcd_error_parameters.angle_sigma_share * f->given[ANGLE], least_angle_sigma_cm), -2);
    double normal[KEYS] = {[ANGLE] = prior}, cross[TPCD_AXES] = {0};
    double gradient[KEYS] = {[ANGLE] = prior * (f->given[ANGLE] - f->value[ANGLE])};
    for (size_t i = 0; i < f->waves.count; i++)
        for (int axis = 0; axis < TPCD_AXES; axis++) {
            const tpcd_variance_terms terms = f->waves.items[i][axis].terms;
            const double variance = variance_of(terms, axis, f->value);
            const double pull2 =
                fmin(f->waves.items[i][axis].square / variance, tpcd_error_parameters.clip);
            const double excess = (pull2 - tpcd_error_parameters.clipped_mean) / response;
            const double counting = terms.counting / variance, angle = terms.angle / variance;
            normal[axis] += weight * counting * counting;
            cross[axis] += weight * counting * angle;
            normal[ANGLE] += weight * angle * angle;
            gradient[axis] += weight * counting * excess;
            gradient[ANGLE] += weight * angle * excess;
        }
    for (int axis = 0; axis < TPCD_AXES; axis++)
        if (f->value[axis] > 0 || gradient[axis] > 0) { /* else it stays at its bound */
            normal[ANGLE] -= cross[axis] * cross[axis] / normal[axis];
            gradient[ANGLE] -= cross[axis] * gradient[axis] / normal[axis];
        }
    const double before = f->value[ANGLE];
    f->value[ANGLE] =
        tpcd_within_key_range(keys[ANGLE].field, before + gradient[ANGLE] / normal[ANGLE]);
    f->error[ANGLE] = 1 / sqrt(normal[ANGLE]);
    for (int axis = 0; axis < TPCD_AXES; axis++) {
        const double change =
            (gradient[axis] - cross[axis] * (f->value[ANGLE] - before)) / normal[axis];
        f->value[axis] = tpcd_within_key_range(keys[axis].field, f->value[axis] + change);
        f->error[axis] =
            hypot(1 / sqrt(normal[axis]), cross[axis] / normal[axis] * f->error[ANGLE]);
    }
}

/* The RMS of ln of the waves' fitted variances over those with other values, on the worse axis. */
static double change_from(const error_fit *f, const double other[KEYS])
{
    double sum[TPCD_AXES] = {0};
    for (size_t i = 0; i < f->waves.count; i++)
        for (int axis = 0; axis < TPCD_AXES; axis++) {
            const tpcd_variance_terms terms = f->waves.items[i][axis].terms;
            sum[axis] +=
                pow(log(variance_of(terms, axis, f->value) / variance_of(terms, axis, other)), 2);
        }
    return sqrt(fmax(sum[TPCD_ALONG_ROW], sum[TPCD_ALONG_DRIFT]) / (double)f->waves.count);
}

/* The statistical error of such a change. */
static double noise_of(const error_fit *f)
{
    return tpcd_error_parameters.clipped_rms / tpcd_error_parameters.clipped_response /
           sqrt((double)f->waves.count);
}

/* Rounded, since people copy these values. */
static float three_digits(double value)
{
    const double unit = value > 0 ? pow(10, floor(log10(value)) - 2) : 1;
    return (float)(unit * round(value / unit));
}

static bool iterate(error_fit *f, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    double change = INFINITY;
    for (int pass = 0;
         pass < tpcd_error_parameters.max_passes && change > tpcd_error_parameters.settled_change;
         pass++) {
        if (!tpcd_waves_collect(&f->waves, calibrator, error))
            return false;
        if (f->waves.count < tpcd_error_parameters.least_waves) {
            for (int key = 0; key < KEYS; key++)
                *key_in(config, key) = (float)f->given[key];
            return true;
        }
        double tracked[KEYS];
        memcpy(tracked, f->value, sizeof tracked);
        for (int i = 0; i < tpcd_error_parameters.steps; i++)
            step(f);
        change = change_from(f, tracked);
        f->adopted |= change > fmax(tpcd_error_parameters.least_change,
                                    tpcd_error_parameters.significance * noise_of(f));
        if (!f->adopted)
            return true;
        for (int key = 0; key < KEYS; key++)
            *key_in(config, key) = three_digits(f->value[key]);
    }
    return true;
}

/* The half-width that holds 68% of the pulls, as in `tpcd qa`. */
static double pull_width(const error_fit *f, int axis, const double value[KEYS])
{
    const double within_sigma = 0.6827;
    const int halvings = 16;
    double low = 0, high = 64;
    for (int i = 0; i < halvings; i++) {
        const double width = (low + high) / 2;
        size_t inside = 0;
        for (size_t k = 0; k < f->waves.count; k++)
            inside += f->waves.items[k][axis].square <
                      width * width * variance_of(f->waves.items[k][axis].terms, axis, value);
        if ((double)inside < within_sigma * (double)f->waves.count)
            low = width;
        else
            high = width;
    }
    return high;
}

static void report(const error_fit *f, tpcd_config *config, tpcd_json *section)
{
    static const char *const pulls[TPCD_AXES] = {"width of the pulls along the rows",
                                                 "width of the pulls along the drift"};
    const double count = (double)f->waves.count;
    if (f->waves.count < tpcd_error_parameters.least_waves) {
        tpcd_report_lack(
            section, "The clusters' errors stay as given: that needs %.1f times as many tracks.",
            (double)tpcd_error_parameters.least_waves / fmax(count, 1));
        return;
    }
    double final[KEYS];
    for (int key = 0; key < KEYS; key++) {
        final[key] = *key_in(config, key);
        tpcd_report_figure(section, keys[key].name, keys[key].unit, f->given[key], final[key],
                           f->error[key]);
    }
    for (int axis = 0; axis < TPCD_AXES; axis++)
        tpcd_report_figure(section, pulls[axis], "", pull_width(f, axis, f->given),
                           pull_width(f, axis, final), 1 / sqrt(count));
    if (!f->adopted)
        tpcd_report_note(
            section,
            "The data give %.3g, %.3g and %.3g, too near the given values to replace them.",
            f->value[TPCD_ALONG_ROW], f->value[TPCD_ALONG_DRIFT], f->value[ANGLE]);
    if (noise_of(f) > tpcd_error_parameters.goal)
        tpcd_report_lack(
            section,
            "The clusters' variances are known to %.0f%%. For %g%% they need %.1f times the data.",
            100 * noise_of(f), 100 * tpcd_error_parameters.goal,
            pow(noise_of(f) / tpcd_error_parameters.goal, 2));
}

bool tpcd_measure_errors(tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    error_fit f = {0};
    for (int key = 0; key < KEYS; key++)
        f.given[key] = f.value[key] = *key_in(config, key);
    const bool done = iterate(&f, calibrator, error);
    if (done)
        report(&f, config, tpcd_report_section(calibrator->report, "Clusters' errors"));
    free(f.waves.items);
    return done;
}
