/* Measures the drift velocity and the time offset.
 *
 * The two sides' tracks meet at one vertex only for the right time of a signal from the electrode.
 * Tracks through the end plates give the time of one from the pads. The pipeline finds both for
 * each collision, and so the time of a full drift. The offset needs a clock besides: a trigger. */
#include <math.h>
#include <stdlib.h>

#include "core/model/detector.h"
#include "daemon/tools/calibrate/calibrator.h"
#include "daemon/tools/calibrate/drift_parameters.h"
#include "daemon/tools/calibrate/median.h"

typedef struct {
    tpcd_detector detector;
    double frames, weight, sum, squares; /* of the frames' full drifts, in bins */
    bool triggered;
    size_t triggers;
    float *delay;           /* by trigger: from it to its collision's electrode time, in bins */
    double delay_variances; /* their sum */
} sums;

static void add_frame(void *context, const tpcd_frame *frame, const tpcd_result *result)
{
    sums *s = context;
    const tpcd_collisions *c = &result->collisions;
    s->frames += c->drift_weight > 0;
    s->weight += c->drift_weight;
    s->sum += (double)c->drift_weight * c->drift_bins;
    s->squares += (double)c->drift_weight * c->drift_bins * c->drift_bins;
    s->triggered |= frame->triggered;
    if (!frame->triggered || c->count == 0 || s->triggers == tpcd_drift_parameters.most_triggers)
        return;
    uint32_t largest = 0;
    for (uint32_t i = 1; i < c->count; i++)
        largest = c->tracks[i] > c->tracks[largest] ? i : largest;
    s->delay[s->triggers++] = c->time[largest] - frame->time0 + s->detector.delay_bins;
    s->delay_variances += c->sigma_time[largest] * c->sigma_time[largest];
}

static bool add_frames(sums *s, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config, given = *config;
    *s = (sums){.delay = s->delay};
    tpcd_detector_init(&s->detector, config);
    config->attach = false;
    config->find_collisions = true;
    const tpcd_pass pass = {
        .name = "drift", .result = add_frame, .context = s, .ignores_triggers = true};
    const bool done = tpcd_calibrator_pass(calibrator, &pass, error);
    *config = given;
    return done;
}

static double velocity_of(const sums *s)
{
    return s->detector.config.drift_length * s->weight / (s->sum * s->detector.config.bin_us);
}

/* Relative. It grows if the frames disagree by more than their own errors. */
static double error_of(const sums *s)
{
    const double chi2 = s->squares - s->sum * s->sum / s->weight;
    const double scale = s->frames > 1 ? fmax(chi2 / (s->frames - 1), 1) : 1;
    return hypot(sqrt(scale * s->weight) / s->sum, tpcd_drift_parameters.error_floor);
}

static bool measure_velocity(sums *s, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    double change = INFINITY;
    for (int pass = 0;
         pass < tpcd_drift_parameters.max_passes && change > tpcd_drift_parameters.settled_change;
         pass++) {
        if (!add_frames(s, calibrator, error))
            return false;
        if (!(s->weight > 0))
            break;
        const double found = velocity_of(s), given = calibrator->given_velocity;
        change = fabs(found / config->drift_velocity - 1);
        const bool differs =
            fabs(found / given - 1) > tpcd_drift_parameters.least_significance * error_of(s);
        config->drift_velocity = (float)(differs ? found : given);
    }
    return true;
}

static void report_velocity(const sums *s, const tpcd_config *config, double before,
                            tpcd_json *section)
{
    if (!(s->weight > 0)) {
        tpcd_report_lack(section, "The drift velocity is not refined: that needs a collision with "
                                  "tracks through both end plates, and there is none.");
        return;
    }
    const double sigma = error_of(s), wanted = tpcd_drift_parameters.wanted_error;
    const double floor2 = pow(tpcd_drift_parameters.error_floor, 2);
    tpcd_report_figure(section, "drift velocity", "cm/µs", before, config->drift_velocity,
                       sigma * config->drift_velocity);
    if (config->drift_velocity == before)
        tpcd_report_note(section,
                         "The data give %.5g cm/µs, too near the given velocity to replace it.",
                         velocity_of(s));
    if (sigma > wanted)
        tpcd_report_lack(section,
                         "The drift velocity is known to %.2g%%. For %.2g%% it needs %.1f times as "
                         "much data.",
                         100 * sigma, 100 * wanted,
                         (sigma * sigma - floor2) / (wanted * wanted - floor2));
}

static void measure_offset(sums *s, tpcd_config *config, tpcd_json *section)
{
    const double sigmas_per_median_deviation = 1.48, median_error = 1.25; /* of a Gaussian */
    if (!s->triggered) {
        tpcd_report_note(section, "The time offset is left alone: only a trigger can show it.");
        return;
    }
    if (s->triggers == 0 || !(s->weight > 0)) {
        tpcd_report_lack(section, "The time offset is left alone: it needs the drift velocity, and "
                                  "a collision in a triggered frame.");
        return;
    }
    const double count = (double)s->triggers, delay = tpcd_median(s->delay, s->triggers);
    for (size_t i = 0; i < s->triggers; i++)
        s->delay[i] = fabsf(s->delay[i] - (float)delay);
    const double spread = fmax(sigmas_per_median_deviation * tpcd_median(s->delay, s->triggers),
                               sqrt(s->delay_variances / count));
    const double drift_us = config->drift_length / config->drift_velocity;
    const double sigma = config->bin_us * hypot(median_error * spread / sqrt(count),
                                                tpcd_drift_parameters.offset_floor_bins);
    const double before = config->time_offset_us;
    const double offset = delay * config->bin_us - drift_us - config->shaping_us;
    /* The sum of the offset and a full drift is known far better than either. */
    if (fabs(offset - before) > tpcd_drift_parameters.least_significance * sigma)
        config->time_offset_us = (float)offset;
    tpcd_report_figure(section, "time offset", "µs", before, config->time_offset_us,
                       hypot(sigma, error_of(s) * drift_us));
    tpcd_report_note(section, "The time offset is from %zu triggers.", s->triggers);
}

bool tpcd_measure_drift(tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    sums s = {.delay = calloc(tpcd_drift_parameters.most_triggers, sizeof *s.delay)};
    bool done = s.delay ? measure_velocity(&s, calibrator, error)
                        : TPCD_FAIL_NO_MEMORY(error, "the triggers");
    if (done) {
        tpcd_json *section = tpcd_report_section(calibrator->report, "Drift");
        report_velocity(&s, config, calibrator->given_velocity, section);
        measure_offset(&s, config, section);
    }
    free(s.delay);
    return done;
}
