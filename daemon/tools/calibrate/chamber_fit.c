/* A segment is expected to have the charge exp(level[chamber] - attachment × drift time). The
 * *reference* tracks, whose species and time are best known, fix the attachment and each kind's
 * mean level. The others have an offset for each kind, so they mainly compare sectors. Those
 * offsets are expected to be alike, which lets all tracks compare the kinds where the reference has
 * too few. */
#include "daemon/tools/calibrate/chamber_fit.h"

#include <math.h>

#include "daemon/tools/calibrate/pad_parameters.h"

/* Weighted by clusters. r is a segment's relative residual, and t its drift time. */
typedef struct {
    double segments, n, r, t, tt, rt;
    double nr_squared; /* Σ (n r)², which gives the error */
} sums;

typedef struct {
    const tpcd_charges *charges;
    tpcd_chamber_fit *fit;
    uint8_t reference; /* the flags that such a track has */
    double offset[TPCD_CHAMBERS];
    sums chamber[TPCD_MAX_CHAMBERS][2]; /* of the other tracks, and of the reference */
} fitter;

static uint8_t choose_reference(const tpcd_charges *charges)
{
    const uint8_t choices[] = {TPCD_SEGMENT_MIP | TPCD_SEGMENT_TIMED, TPCD_SEGMENT_MIP,
                               TPCD_SEGMENT_TIMED};
    for (size_t k = 0; k < TPCD_LENGTH(choices); k++) {
        double count = 0;
        for (size_t i = 0; i < charges->segment_count; i++)
            count += (charges->segments[i].flags & choices[k]) == choices[k];
        if (count > tpcd_gain_parameters.least_reference_share * (double)charges->segment_count)
            return choices[k];
    }
    return 0;
}

static bool is_reference(const fitter *f, const tpcd_segment *s)
{
    return (s->flags & f->reference) == f->reference;
}

static double log_ratio(const fitter *f, const tpcd_segment *s)
{
    return logf(s->charge) + f->fit->attachment * s->drift_us - f->fit->level[s->chamber] -
           (is_reference(f, s) ? 0 : f->offset[s->chamber % TPCD_CHAMBERS]);
}

/* `slack` widens the cut on the species. Without a finite one, residuals are logarithms, which
 * start the fit from any gain. */
static void accumulate(fitter *f, double slack)
{
    const tpcd_segment *end = f->charges->segments + f->charges->segment_count;
    memset(f->chamber, 0, sizeof f->chamber);
    f->fit->tracks = 0;
    for (const tpcd_segment *first = f->charges->segments, *next; first < end; first = next) {
        double n = 0, mean = 0;
        for (next = first; next < end && (next == first || !(next->flags & TPCD_SEGMENT_FIRST));
             next++) {
            n += next->clusters;
            mean += next->clusters * log_ratio(f, next);
        }
        const double sigma =
            hypot(tpcd_gain_parameters.cluster_sigma / sqrt(n), tpcd_gain_parameters.species_sigma);
        if (fabs(mean / n) > tpcd_gain_parameters.track_sigmas * sigma + slack)
            continue;
        f->fit->tracks++;
        for (const tpcd_segment *s = first; s < next; s++) {
            const double r = isinf(slack) ? log_ratio(f, s) : expm1(log_ratio(f, s));
            const double w = s->clusters, t = s->drift_us;
            sums *to = &f->chamber[s->chamber][is_reference(f, s)];
            *to = (sums){to->segments + 1,
                         to->n + w,
                         to->r + w * r,
                         to->t + w * t,
                         to->tt + w * t * t,
                         to->rt + w * r * t,
                         to->nr_squared + w * w * r * r};
        }
    }
}

static sums plus(sums a, sums b)
{
    return (sums){
        a.segments + b.segments,    a.n + b.n, a.r + b.r, a.t + b.t, a.tt + b.tt, a.rt + b.rt,
        a.nr_squared + b.nr_squared};
}

static double mean_residual(sums s)
{
    return s.n > 0 ? s.r / s.n : 0;
}

static double error_of_mean(sums s)
{
    return s.segments >= tpcd_gain_parameters.min_segments
               ? sqrt(s.nr_squared) / s.n / tpcd_gain_parameters.cut_response
               : INFINITY;
}

static void step_offsets(fitter *f, sums kind[TPCD_CHAMBERS][2], double change[TPCD_CHAMBERS])
{
    const double prior = pow(tpcd_gain_parameters.offset_sigma, 2);
    double own[TPCD_CHAMBERS], share[TPCD_CHAMBERS], shares = 0, common = 0;
    for (int k = 0; k < TPCD_CHAMBERS; k++) {
        const double error = hypot(error_of_mean(kind[k][false]), error_of_mean(kind[k][true]));
        own[k] = f->offset[k] + mean_residual(kind[k][false]) - mean_residual(kind[k][true]);
        share[k] = prior / (prior + error * error);
        shares += share[k];
        common += share[k] * own[k];
    }
    common = shares > 0 ? common / shares : 0;
    for (int k = 0; k < TPCD_CHAMBERS; k++) {
        change[k] = common + share[k] * (own[k] - common) - f->offset[k];
        f->offset[k] += change[k];
    }
}

static void step(fitter *f, double slack, bool fits_attachment)
{
    tpcd_chamber_fit *fit = f->fit;
    accumulate(f, slack);
    sums kind[TPCD_CHAMBERS][2] = {0}, all = {0};
    double leverage = 0, slope = 0;
    for (int c = 0; c < TPCD_MAX_CHAMBERS; c++) {
        const sums s = f->chamber[c][true];
        for (int k = 0; k < 2; k++)
            kind[c % TPCD_CHAMBERS][k] = plus(kind[c % TPCD_CHAMBERS][k], f->chamber[c][k]);
        all = plus(all, s);
        leverage += s.n > 0 ? s.tt - s.t * s.t / s.n : 0;
        slope += s.n > 0 ? s.rt - s.r * s.t / s.n : 0;
    }
    const bool has_slope = isfinite(error_of_mean(all)) && leverage > all.n;
    const double change = fits_attachment && has_slope ? -slope / leverage : 0;
    fit->attachment += change;
    fit->mean_drift_us = all.n > 0 ? all.t / all.n : 0;
    if (fits_attachment)
        fit->attachment_error = has_slope ? sqrt(all.nr_squared / all.n / leverage) : INFINITY;

    double offset_change[TPCD_CHAMBERS];
    step_offsets(f, kind, offset_change);
    fit->absolute = false;
    for (int k = 0; k < TPCD_CHAMBERS; k++) {
        const double by_reference = error_of_mean(kind[k][true]);
        const double by_all = hypot(error_of_mean(plus(kind[k][false], kind[k][true])),
                                    tpcd_gain_parameters.offset_sigma);
        fit->kind_error[k] = isfinite(by_reference) ? by_reference : by_all;
        fit->relative_kind_error[k] = fmin(by_reference, by_all);
        fit->absolute |= isfinite(by_reference) && f->reference & TPCD_SEGMENT_MIP;
    }
    for (int c = 0; c < TPCD_MAX_CHAMBERS; c++) {
        const sums other = f->chamber[c][false], both = plus(other, f->chamber[c][true]);
        if (both.n > 0)
            fit->level[c] +=
                (both.r + change * both.t - offset_change[c % TPCD_CHAMBERS] * other.n) / both.n;
        fit->level_error[c] = error_of_mean(both);
        fit->segments[c] = both.segments;
    }
}

float tpcd_within_key_range(size_t field, double value)
{
#define RANGE(type, name, key, initial, least, greatest, ...)                                      \
    {offsetof(tpcd_config, name), least, greatest},
    static const struct {
        size_t field;
        double least, greatest;
    } keys[] = {TPCD_CONFIG_KEYS(RANGE)};
    for (size_t i = 0; i < TPCD_LENGTH(keys); i++)
        if (keys[i].field == field)
            value = fmin(fmax(value, keys[i].least), keys[i].greatest);
    return (float)value;
}

void tpcd_fit_chambers(const tpcd_charges *charges, double attachment, tpcd_chamber_fit *fit)
{
    const tpcd_config *config = charges->config;
    *fit = (tpcd_chamber_fit){.attachment = attachment, .attachment_error = INFINITY};
    fitter f = {charges, fit, .reference = choose_reference(charges)};
    step(&f, INFINITY, false);
    for (int i = 0; i < tpcd_gain_parameters.iterations; i++)
        step(&f, ldexp(1, -i - 2), f.reference & TPCD_SEGMENT_TIMED);

    const double full_drift_us = config->drift_length / config->drift_velocity;
    fit->pile_up_error = charges->kept > 0 ? tpcd_gain_parameters.pile_up_systematic *
                                                 charges->pile_up / charges->kept
                                           : 0;
    fit->fitted_attachment = fit->attachment;
    fit->attachment_error = hypot(
        fit->attachment_error,
        hypot(tpcd_gain_parameters.drift_loss_systematic, fit->pile_up_error) / full_drift_us);
    fit->attachment_changed = fabs(fit->attachment - attachment) >
                              tpcd_gain_parameters.significance * fit->attachment_error;
    fit->attachment =
        fit->attachment_changed
            ? tpcd_within_key_range(offsetof(tpcd_config, attachment), fit->attachment)
            : attachment;
    for (int c = 0; c < TPCD_MAX_CHAMBERS; c++)
        fit->level[c] += (fit->attachment - fit->fitted_attachment) * fit->mean_drift_us;
    for (int i = 0; i < tpcd_gain_parameters.iterations / 2; i++)
        step(&f, 0, false);
}
