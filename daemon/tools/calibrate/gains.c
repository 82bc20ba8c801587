/* The gain of each chamber and pad, their mean, and the attachment. Gains are found as factors on
 * those that were given. Each is shrunk by its error toward that of its group, a pad toward its
 * chamber and a chamber toward its kind, by the weight τ² / (τ² + error²), where τ is the true
 * spread that the measurements show beyond their errors. */
#include <math.h>
#include <stdlib.h>

#include "core/stages/fit/parameters.h"
#include "daemon/tools/calibrate/chamber_fit.h"
#include "daemon/tools/calibrate/pad_parameters.h"
#include "daemon/tools/calibrate/pad_tables.h"

/* qmax is lower on a pad that takes over the peaks of a missing neighbour. */
enum { AMID_LIVE_PADS, BESIDE_DEAD_PAD, LAST_IN_ROW, NEXT_TO_LAST, SURROUNDINGS };

typedef struct {
    double spread;        /* τ; 0 if it is not significant */
    double typical_error; /* of one measurement; infinite if there is none */
} population;

typedef struct {
    const tpcd_config *config;
    tpcd_charges *charges;
    tpcd_chamber_fit fit;
    float given_mean, given_attachment;
    /* By tpcd_pad_index. `pad` and `chamber` are the logarithms of the factors. */
    float *given, *pad, *measured, *error, *table;
    double chamber[TPCD_MAX_CHAMBERS];
    double mean, mean_error; /* ln of the mean gain, over the nominal one */
    population chambers, pads;
    bool adopted;
} gains;

/* A weighted estimate of τ² from deviations and their variances. */
typedef struct {
    double count, weight, excess, noise;
} scatter;

static void add_deviation(scatter *s, double deviation, double variance)
{
    *s = (scatter){s->count + 1, s->weight + 1 / variance,
                   s->excess + deviation * deviation / variance - 1, s->noise + 2};
}

static population population_of(scatter s, double floor)
{
    if (s.count == 0)
        return (population){0, INFINITY};
    const double spread = sqrt(fmax(s.excess, 0) / s.weight);
    const bool real =
        s.excess > tpcd_gain_parameters.spread_significance * sqrt(s.noise) && spread > floor;
    return (population){real ? spread : 0, sqrt(s.count / s.weight)};
}

static double weight_of(population p, double error)
{
    return p.spread > 0 ? p.spread * p.spread / (p.spread * p.spread + error * error) : 0;
}

/* The error of a kind's level less the mean of all `count` chambers, which holds its own. */
static double error_from_mean(const tpcd_chamber_fit *fit, const double *members, double count,
                              int kind)
{
    double error = 0;
    for (int k = 0; k < TPCD_CHAMBERS; k++)
        if (members[k] > 0 && members[k] < count)
            error = hypot(error, ((k == kind) - members[k] / count) * fit->relative_kind_error[k]);
    return error;
}

/* Returns the mean square of the changes. */
static double update_chambers(gains *g)
{
    const tpcd_chamber_fit *fit = &g->fit;
    double level[TPCD_MAX_CHAMBERS], kind[TPCD_CHAMBERS] = {0}, members[TPCD_CHAMBERS] = {0};
    double count = 0, mean = 0, precision = 0;
    for (int c = 0; c < TPCD_MAX_CHAMBERS; c++) {
        level[c] = g->chamber[c] + fit->level[c];
        /* Chambers with too few tracks for gains of their own still tell of their kind's. */
        const int k = c % TPCD_CHAMBERS;
        const double share = fmin(fit->segments[c] / tpcd_gain_parameters.min_segments, 1);
        if (share > 0 && (isfinite(fit->kind_error[k]) || share == 1)) {
            members[k] += share;
            count += share;
            kind[k] += (level[c] - kind[k]) * share / members[k];
            mean += (level[c] - mean) * share / count;
        }
    }
    scatter s = {0};
    for (int c = 0; c < TPCD_MAX_CHAMBERS; c++)
        if (isfinite(fit->level_error[c]))
            add_deviation(&s, level[c] - kind[c % TPCD_CHAMBERS], pow(fit->level_error[c], 2));
    g->chambers = population_of(s, tpcd_gain_parameters.chamber_floor);

    /* Where chambers differ, their kinds' means differ too, so those need no proof of their own. */
    const double systematic = hypot(tpcd_gain_parameters.kind_systematic, fit->pile_up_error);
    bool kinds_differ = g->chambers.spread > tpcd_gain_parameters.significance * systematic;
    for (int k = 0; k < TPCD_CHAMBERS; k++) {
        const double error = hypot(error_from_mean(fit, members, count, k), systematic);
        kinds_differ |=
            members[k] > 0 && fabs(kind[k] - mean) > tpcd_gain_parameters.significance * error;
        precision += pow(fit->kind_error[k], -2);
    }
    const int chambers = g->charges->detector.sectors * TPCD_CHAMBERS;
    double factors = 0, changed = 0, change = 0;
    for (int c = 0; c < chambers; c++) {
        const int k = c % TPCD_CHAMBERS;
        const double own = weight_of(g->chambers, fit->level_error[c]) * (level[c] - kind[k]);
        level[c] = own + (kinds_differ && isfinite(fit->kind_error[k]) ? kind[k] - mean : 0);
        factors += members[k] > 0 ? exp(level[c]) : 0;
        changed += members[k] > 0;
    }
    const double norm = changed > 0 ? log(factors / changed) : 0;
    for (int c = 0; c < chambers; c++) {
        const double value = members[c % TPCD_CHAMBERS] > 0 ? level[c] - norm : 0;
        change += pow(value - g->chamber[c], 2);
        g->chamber[c] = value;
    }
    g->mean = mean + norm;
    g->mean_error = count > 0 && fit->absolute
                        ? hypot(1 / sqrt(precision),
                                hypot(tpcd_gain_parameters.mean_systematic, fit->pile_up_error))
                        : INFINITY;
    if (fit->attachment_changed)
        g->mean_error = hypot(g->mean_error, fit->attachment_error * fit->mean_drift_us);
    return change / fmax(changed, 1);
}

static int surroundings_of(const tpcd_config *config, tpcd_pad_place p)
{
    const int from_end = TPCD_MIN(p.pad, config->row[p.row].pads - 1 - p.pad);
    if (from_end < 2)
        return from_end ? NEXT_TO_LAST : LAST_IN_ROW;
    return tpcd_status_of_pad(config, p.index - 1) == TPCD_PAD_DEAD ||
                   tpcd_status_of_pad(config, p.index + 1) == TPCD_PAD_DEAD
               ? BESIDE_DEAD_PAD
               : AMID_LIVE_PADS;
}

/* Takes from the measurements what a chamber's pads share, or else what like pads share: those in
 * like surroundings, in a *band* of rows of one pitch and about one width. */
static void centre_pads(gains *g, bool by_chamber)
{
    const tpcd_config *config = g->config;
    const tpcd_detector *d = &g->charges->detector;
    int band[TPCD_MAX_ROWS] = {0};
    for (int row = 1; row < config->rows; row++) {
        const int first = band[row - 1];
        const bool alike = d->chamber[row] == d->chamber[first] &&
                           fabsf(logf(d->pad_width[row] / d->pad_width[first])) <
                               log(tpcd_gain_parameters.band_width_ratio);
        band[row] = alike ? first : row;
    }
    enum { GROUPS = TPCD_MAX_ROWS * SURROUNDINGS };
    static_assert((int)GROUPS >= (int)TPCD_MAX_CHAMBERS, "one array serves both");
    double sum[GROUPS] = {0}, count[GROUPS] = {0};
    for (int subtracting = 0; subtracting < 2; subtracting++)
        TPCD_EACH_PAD (config, p) {
            const double n = g->charges->pad[p.index].count;
            /* How far a row ends from its sector's side differs from row to row. */
            const int surroundings = surroundings_of(config, p);
            const bool by_row =
                surroundings == LAST_IN_ROW && d->sectors >= tpcd_gain_parameters.edge_sectors;
            const int group = by_chamber
                                  ? tpcd_chamber_of(d, p.sector, p.row)
                                  : (by_row ? p.row : band[p.row]) * SURROUNDINGS + surroundings;
            /* A pad of high gain has more peaks, which must not give it more weight. */
            const double weight = n / (n + 1);
            if (subtracting && n > 0)
                g->measured[p.index] -= (float)(sum[group] / count[group]);
            sum[group] += subtracting ? 0 : weight * g->measured[p.index];
            count[group] += subtracting ? 0 : weight;
        }
}

static void measure_pads(gains *g)
{
    const double response = tpcd_gain_parameters.pad_response;
    double squares = 0, freedom = 0;
    TPCD_EACH_PAD (g->config, p) {
        const tpcd_peak_sums s = g->charges->pad[p.index];
        g->measured[p.index] =
            s.count > 0 ? g->pad[p.index] + (float)(s.sum / s.count / response) : 0;
        squares += s.count > 0 ? s.squares - s.sum * s.sum / s.count : 0;
        freedom += fmax(s.count - 1, 0);
    }
    for (int i = 0; i <= 4; i++)
        centre_pads(g, i % 2 == 0);
    scatter s = {0};
    TPCD_EACH_PAD (g->config, p) {
        const double n = g->charges->pad[p.index].count;
        g->error[p.index] =
            n > 0 && squares > 0 ? (float)(sqrt(squares / freedom / n) / response) : INFINITY;
        if (isfinite(g->error[p.index]))
            add_deviation(&s, g->measured[p.index], pow(g->error[p.index], 2));
    }
    g->pads = population_of(s, tpcd_gain_parameters.pad_floor);
    if (weight_of(g->pads, g->pads.typical_error) < tpcd_gain_parameters.least_pad_weight)
        g->pads.spread = 0;
}

/* Returns the mean square of the changes. The factors of a chamber's pads average 1. */
static double update_pads(gains *g)
{
    measure_pads(g);
    const tpcd_detector *d = &g->charges->detector;
    double sum[TPCD_MAX_CHAMBERS] = {0}, count[TPCD_MAX_CHAMBERS] = {0}, change = 0, pads = 0;
    TPCD_EACH_PAD (g->config, p) {
        g->measured[p.index] *= (float)weight_of(g->pads, g->error[p.index]);
        sum[tpcd_chamber_of(d, p.sector, p.row)] += expf(g->measured[p.index]);
        count[tpcd_chamber_of(d, p.sector, p.row)]++;
    }
    TPCD_EACH_PAD (g->config, p) {
        const int c = tpcd_chamber_of(d, p.sector, p.row);
        const float value = g->measured[p.index] - (float)log(sum[c] / count[c]);
        change += pow(value - g->pad[p.index], 2);
        pads++;
        g->pad[p.index] = value;
    }
    return change / pads;
}

/* Fills the table, and returns whether it differs from the given one. */
static bool fill_table(gains *g)
{
    bool differs = false;
    TPCD_EACH_PAD (g->config, p) {
        const double factor = exp(
            g->chamber[tpcd_chamber_of(&g->charges->detector, p.sector, p.row)] + g->pad[p.index]);
        g->table[p.index] = tpcd_clamp((float)(g->given[p.index] * factor), TPCD_LEAST_PAD_GAIN,
                                       TPCD_GREATEST_PAD_GAIN);
        differs |= g->table[p.index] != g->given[p.index];
    }
    return differs;
}

static bool iterate(gains *g, tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_config *config = &calibrator->settings.config;
    /* Given clusters keep their charges whatever the gains, so a second pass would show nothing. */
    const int passes = calibrator->has_given_clusters ? 1 : tpcd_gain_parameters.max_passes;
    double change = INFINITY;
    for (int pass = 0; pass < passes && change > tpcd_gain_parameters.settled_change; pass++) {
        if (!tpcd_charges_collect(g->charges, calibrator, error))
            return false;
        tpcd_fit_chambers(g->charges, g->given_attachment, &g->fit);
        double before[TPCD_MAX_CHAMBERS];
        memcpy(before, g->chamber, sizeof before);
        const double of_chambers = update_chambers(g), of_pads = update_pads(g);
        /* Another pass cannot improve pads that are mostly shrunk. */
        change = sqrt(of_chambers + of_pads * pow(weight_of(g->pads, g->pads.typical_error), 2));
        for (int c = 0; c < TPCD_MAX_CHAMBERS; c++) {
            const tpcd_peak_sums s = g->charges->chamber[c];
            const double shift = before[c] - g->chamber[c] +
                                 (g->fit.attachment - config->attachment) * g->fit.mean_drift_us;
            g->charges->typical[c] = s.count >= tpcd_gain_parameters.min_segments
                                         ? (float)(s.sum / s.count + shift)
                                         : NAN;
        }
        config->attachment = (float)g->fit.attachment;
        const double mean = tpcd_dedx_parameters.nominal_gain * exp(g->mean);
        const bool moved =
            fabs(log(mean / g->given_mean)) > tpcd_gain_parameters.significance * g->mean_error;
        config->gain =
            moved ? tpcd_within_key_range(offsetof(tpcd_config, gain), round(mean)) : g->given_mean;
        g->adopted |= fill_table(g);
        if (g->adopted && !tpcd_adopt_pad_table(calibrator, &calibrator->settings.files.gain,
                                                "gain.npy", g->table, 1, error))
            return false;
    }
    return true;
}

static double or_nan(double value)
{
    return isfinite(value) ? value : NAN;
}

static void report_population(tpcd_json *section, population p, const char *name, double goal)
{
    char text[TPCD_ERROR_BYTES];
    if (!isfinite(p.typical_error)) {
        tpcd_report_lack(
            section, "The gains of single %ss are not measured: there are too few tracks.", name);
        return;
    }
    /* What a shrunk gain still misses, and the error at which that meets the goal. */
    const double left =
        p.spread > 0 ? p.typical_error * sqrt(weight_of(p, p.typical_error)) : p.typical_error;
    const double needed = p.spread > goal ? goal / sqrt(1 - pow(goal / p.spread, 2)) : goal;
    snprintf(text, sizeof text, "spread of the %ss about the given gains, and one's error", name);
    tpcd_report_figure(section, text, "%", NAN, p.spread > 0 ? 100 * p.spread : NAN, 100 * left);
    if (left > goal)
        tpcd_report_lack(section, "The gains of %ss %s; %g%% needs %.1f times the data.", name,
                         p.spread > 0 ? "are shrunk by their errors"
                                      : "show no spread beyond their errors",
                         100 * goal, pow(p.typical_error / needed, 2));
}

static bool report(gains *g, tpcd_calibrator *calibrator, tpcd_error *error)
{
    const tpcd_config *config = g->config;
    const tpcd_detector *d = &g->charges->detector;
    tpcd_json *section = tpcd_report_section(calibrator->report, "Gain");
    tpcd_report_note(section,
                     "From %zu tracks that ionise like pions. A key keeps its value unless the "
                     "measured one differs by %g errors.",
                     g->fit.tracks, tpcd_gain_parameters.significance);
    const double mean = tpcd_dedx_parameters.nominal_gain * exp(g->mean);
    tpcd_report_figure(section, "readout.gain", "", g->given_mean, config->gain,
                       or_nan(mean * g->mean_error));
    if (isfinite(g->mean_error))
        tpcd_report_figure(section, "mean gain, as measured", "", NAN, mean, mean * g->mean_error);
    else
        tpcd_report_lack(
            section, "readout.gain stays as given: it needs pions of %g to %g GeV/c, in a field.",
            tpcd_charge_parameters.mip_momentum_gev[0], tpcd_charge_parameters.mip_momentum_gev[1]);
    tpcd_report_figure(section, "drift.attachment", "1/µs", g->given_attachment, config->attachment,
                       or_nan(g->fit.attachment_error));
    if (isfinite(g->fit.attachment_error))
        tpcd_report_figure(section, "attachment, as measured", "1/µs", NAN,
                           g->fit.fitted_attachment, g->fit.attachment_error);
    else
        tpcd_report_lack(section, "drift.attachment stays as given: it needs tracks with a "
                                  "trigger's or a collision's time.");
    report_population(section, g->chambers, "chamber", tpcd_gain_parameters.chamber_goal);
    g->pads.typical_error *= tpcd_gain_parameters.neighbours_error;
    report_population(section, g->pads, "pad", tpcd_gain_parameters.pad_goal);

    if (g->fit.pile_up_error > tpcd_gain_parameters.chamber_goal)
        tpcd_report_lack(section,
                         "Overlapping clusters leave the inner chambers' gain uncertain by %.1f%% "
                         "against the outer ones'. That needs a run at a lower rate.",
                         100 * g->fit.pile_up_error);

    const int kinds = (int)d->chamber[d->rows - 1] + 1;
    float factors[TPCD_MAX_CHAMBERS], errors[TPCD_MAX_CHAMBERS];
    for (int i = 0; i < kinds * d->sectors; i++) {
        const int c = i % d->sectors * TPCD_CHAMBERS + i / d->sectors;
        factors[i] = (float)(100 * expm1(g->chamber[c]));
        errors[i] = (float)or_nan(100 * g->fit.level_error[c]);
    }
    const tpcd_report_axis x = {"sector", 0, d->sectors, d->sectors},
                           y = {"chamber", 0, kinds, kinds};
    tpcd_report_map(section, "Change of the chambers' gain, %", x, y, factors);
    tpcd_report_map(section, "Its statistical error, %", x, y, errors);
    TPCD_EACH_PAD (config, p)
        g->error[p.index] =
            (float)or_nan(100 * tpcd_gain_parameters.neighbours_error * g->error[p.index]);
    return tpcd_report_pad_maps(section, config, "Gain", g->table, 1, error) &&
           tpcd_report_pad_maps(section, config, "Error of a pad's own measurement, %", g->error, 1,
                                error);
}

bool tpcd_measure_gains(tpcd_calibrator *calibrator, tpcd_error *error)
{
    enum { TABLES = 5 };
    const tpcd_config *config = &calibrator->settings.config;
    const size_t size = tpcd_pad_table_size(config);
    float *tables = calloc(size, TABLES * sizeof *tables);
    gains g = {config, tpcd_charges_create(config), .given_mean = config->gain,
               .given_attachment = config->attachment};
    bool sound = tables && g.charges;
    if (sound) {
        float **table[TABLES] = {&g.given, &g.pad, &g.measured, &g.error, &g.table};
        for (size_t i = 0; i < TABLES; i++)
            *table[i] = tables + i * size;
        for (size_t i = 0; i < size; i++)
            g.given[i] =
                config->calibration && config->calibration->gain ? config->calibration->gain[i] : 1;
        sound = iterate(&g, calibrator, error) && report(&g, calibrator, error);
    } else {
        TPCD_FAIL_NO_MEMORY(error, "the gains");
    }
    tpcd_charges_destroy(g.charges);
    free(tables);
    return sound;
}
