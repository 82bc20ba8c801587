/* Measures the drift velocity and the time offset.
 *
 * The two sides' tracks meet at one vertex only for the right time of a signal from the electrode.
 * Tracks through the end plates give the time of one from the pads. The pipeline finds both for
 * each collision, and so the time of a full drift. Once that is nearly right, the onset of all the
 * charge gives the second time better. The offset needs a clock besides: a trigger. */
#include <math.h>
#include <stdlib.h>

#include "core/model/detector.h"
#include "daemon/tools/calibrate/calibrator.h"
#include "daemon/tools/calibrate/drift_parameters.h"
#include "daemon/tools/calibrate/median.h"
#include "daemon/tools/calibrate/onset.h"

typedef struct {
    tpcd_detector detector;
    double frames, weight, sum, squares; /* of the frames' full drifts, in bins */
    tpcd_onset onset;
    bool triggered, enough;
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
    tpcd_onset_add(&s->onset, &s->detector, frame->bins, result);
    s->enough = s->onset.collisions >= tpcd_drift_parameters.enough_collisions;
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
    const tpcd_pass pass = {.name = "drift",
                            .result = add_frame,
                            .context = s,
                            .enough = &s->enough,
                            .ignores_triggers = true};
    const bool done = tpcd_calibrator_pass(calibrator, &pass, error);
    *config = given;
    return done;
}

/* A full drift and its errors, in bins. The systematic one is what more data leaves. */
typedef struct {
    double bins, statistical, systematic;
} drift_time;

static double sigma_of(drift_time t)
{
    return hypot(t.statistical, t.systematic);
}

/* The error grows if the frames disagree by more than their own. A track that reaches the end plate
 * at the last row goes pitch / x of a full drift with each row. */
static drift_time from_exits(const sums *s)
{
    const tpcd_detector *d = &s->detector;
    const double chi2 = s->squares - s->sum * s->sum / s->weight;
    const double scale = s->frames > 1 ? fmax(chi2 / (s->frames - 1), 1) : 1;
    const double bins_per_row = d->drift_bins * d->row_pitch[d->rows - 1] / d->row_x[d->rows - 1];
    return (drift_time){s->sum / s->weight, sqrt(scale / s->weight),
                        tpcd_drift_parameters.exit_bias_rows * bins_per_row};
}

static drift_time best_drift(const sums *s)
{
    const drift_time exits = from_exits(s);
    drift_time onset = {.systematic = tpcd_drift_parameters.onset_floor_bins};
    double late;
    if (!tpcd_onset_find(&s->onset, &s->detector, &late, &onset.statistical))
        return exits;
    onset.bins = s->detector.drift_bins - late;
    const bool agrees = fabs(onset.bins - exits.bins) < tpcd_drift_parameters.least_significance *
                                                            hypot(sigma_of(onset), sigma_of(exits));
    return agrees && sigma_of(onset) < sigma_of(exits) ? onset : exits;
}

static double velocity_of(const sums *s)
{
    return s->detector.config.drift_length / (best_drift(s).bins * s->detector.config.bin_us);
}

/* Relative. */
static double error_of(const sums *s)
{
    const drift_time best = best_drift(s);
    return sigma_of(best) / best.bins;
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
    const drift_time best = best_drift(s);
    const double sigma = error_of(s);
    const double wanted_bins = fmax(tpcd_drift_parameters.wanted_error * best.bins,
                                    tpcd_drift_parameters.onset_floor_bins);
    tpcd_report_figure(section, "drift velocity", "cm/µs", before, config->drift_velocity,
                       sigma * config->drift_velocity);
    if (config->drift_velocity == before)
        tpcd_report_note(section,
                         "The data give %.5g cm/µs, too near the given velocity to replace it.",
                         velocity_of(s));
    if (best.statistical > wanted_bins)
        tpcd_report_lack(
            section,
            "The drift velocity's statistical error is %.2g%%. For %.2g%% it needs %.1f times as "
            "much data.",
            100 * best.statistical / best.bins, 100 * wanted_bins / best.bins,
            pow(best.statistical / wanted_bins, 2));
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

static bool measure(tpcd_calibrator *calibrator, const char *title, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    sums s = {.delay = calloc(tpcd_drift_parameters.most_triggers, sizeof *s.delay)};
    bool done = s.delay ? measure_velocity(&s, calibrator, error)
                        : TPCD_FAIL_NO_MEMORY(error, "the triggers");
    if (done) {
        tpcd_json *section = tpcd_report_section(calibrator->report, title);
        report_velocity(&s, config, calibrator->given_velocity, section);
        measure_offset(&s, config, section);
    }
    free(s.delay);
    return done;
}

bool tpcd_measure_drift(tpcd_calibrator *calibrator, tpcd_error *error)
{
    return measure(calibrator, "Drift", error);
}

/* Chambers that were out of place along z have moved the times of both ends. */
bool tpcd_measure_drift_again(tpcd_calibrator *calibrator, tpcd_error *error)
{
    return !calibrator->moved_chambers ||
           measure(calibrator, "Drift, with the chambers aligned", error);
}
