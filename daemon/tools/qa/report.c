#include "daemon/tools/qa/report.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_FOR_WIDTH = 10 };
static const double ONE_SIGMA = 0.6827;

#define FIGURE(name, reduction, axes, meaning)                                                     \
    {#name, meaning, TPCD_QA_##reduction, TPCD_QA_BY_##axes},
const tpcd_figure_kind tpcd_figure_kinds[] = {TPCD_QA_FIGURES(FIGURE)};

/* clang-format off */
#define SCALE(...) {__VA_ARGS__}
#define HISTOGRAM(name, x, y) {#name, SCALE x, SCALE y},
const tpcd_histogram_kind tpcd_histogram_kinds[] = {TPCD_QA_HISTOGRAMS(HISTOGRAM)};

#define AXIS(name, label, ...) \
    {name, label, TPCD_LENGTH(((double[]){__VA_ARGS__})) - 1, {__VA_ARGS__}}
const tpcd_axis_kind tpcd_axis_kinds[] = {
    AXIS("pt", "pT (GeV/c)", 0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 100),
    AXIS("eta", "eta", -2, -1.4, -1.1, -0.9, -0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 0.9, 1.1, 1.4, 2),
    AXIS("occupancy", "occupancy (%)", 0, 0.1, 0.3, 1, 2, 3, 5, 7, 10, 15, 20, 30, 100),
    AXIS("p", "p (GeV/c)", 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.2, 1.5, 2, 3, 10),
    AXIS("tracks", "tracks", 0, 5, 10, 20, 40, 100, 300, 1000, 3000, 100000),
};
/* clang-format on */

void tpcd_report_keep(tpcd_report *report, tpcd_floats *values, double value)
{
    const double largest = 1e30;
    if (TPCD_RESERVE(*values, 1))
        values->items[values->count++] = (float)fmax(fmin(value, largest), -largest);
    else
        report->short_of_memory = true;
}

static void count_in(tpcd_report *report, tpcd_tally *tally, tpcd_figure figure, double value)
{
    tally->sum += value;
    tally->squares += value * value;
    tally->count++;
    if (tpcd_figure_kinds[figure].reduction >= TPCD_QA_MEDIAN)
        tpcd_report_keep(report, &tally->values, value);
}

void tpcd_report_plot(tpcd_report *report, tpcd_figure figure, double value,
                      const tpcd_place *place, bool overall)
{
    if (!isfinite(value))
        return;
    if (overall)
        count_in(report, &report->all[figure], figure, value);
    for (int axis = 0; place && axis < TPCD_QA_AXES; axis++) {
        const tpcd_axis_kind *kind = &tpcd_axis_kinds[axis];
        for (int bin = 0; (tpcd_figure_kinds[figure].axes >> axis & 1) && bin < kind->bins; bin++)
            if (place->on[axis] >= kind->edge[bin] && place->on[axis] < kind->edge[bin + 1])
                count_in(report, &report->by[figure][axis][bin], figure, value);
    }
}

void tpcd_report_add(tpcd_report *report, tpcd_figure figure, double value, const tpcd_place *place)
{
    tpcd_report_plot(report, figure, value, place, true);
}

/* Or -1. */
static int bin_on(const tpcd_scale *scale, double value)
{
    const double share = scale->logarithmic
                             ? log(value / scale->from) / log(scale->to / scale->from)
                             : (value - scale->from) / (scale->to - scale->from);
    return share >= 0 && share < 1 ? TPCD_MIN((int)(share * scale->bins), scale->bins - 1) : -1;
}

void tpcd_report_fill(tpcd_report *report, tpcd_histogram histogram, double x, double y)
{
    const tpcd_histogram_kind *kind = &tpcd_histogram_kinds[histogram];
    uint64_t **counts = &report->histogram[histogram];
    if (!isfinite(x) || !isfinite(y))
        return;
    if (!*counts)
        *counts = calloc((size_t)kind->x.bins * (size_t)kind->y.bins, sizeof **counts);
    const int column = bin_on(&kind->x, x), row = bin_on(&kind->y, y);
    if (!*counts)
        report->short_of_memory = true;
    else if (column < 0 || row < 0)
        report->outside[histogram]++;
    else
        (*counts)[row * kind->x.bins + column]++;
}

void tpcd_report_free(tpcd_report *report)
{
    for (int figure = 0; figure < TPCD_FIGURE_COUNT; figure++) {
        free(report->all[figure].values.items);
        for (int axis = 0; axis < TPCD_QA_AXES; axis++)
            for (int bin = 0; bin < TPCD_QA_MAX_BINS; bin++)
                free(report->by[figure][axis][bin].values.items);
    }
    for (int i = 0; i < TPCD_HISTOGRAM_COUNT; i++)
        free(report->histogram[i]);
    free(report->unmatched.items);
}

static int by_distance(const void *left, const void *right, void *centre)
{
    const double from = *(const double *)centre;
    const double a = fabs(*(const float *)left - from), b = fabs(*(const float *)right - from);
    return (a > b) - (a < b);
}

static int by_value(const void *left, const void *right)
{
    const float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* Of the values' distances from `centre`, or of the values themselves if that is NULL. */
static double quantile_of(const tpcd_floats *v, double share, double *centre)
{
    if (v->count == 0)
        return NAN;
    if (centre)
        qsort_r(v->items, v->count, sizeof *v->items, by_distance, centre);
    else
        qsort(v->items, v->count, sizeof *v->items, by_value);
    const double position = share * (double)(v->count - 1);
    const size_t below = (size_t)position, above = TPCD_MIN(below + 1, v->count - 1);
    const double low = centre ? fabs(v->items[below] - *centre) : v->items[below];
    const double high = centre ? fabs(v->items[above] - *centre) : v->items[above];
    return low + (high - low) * (position - (double)below);
}

double tpcd_quantile(const tpcd_floats *values, double share)
{
    return quantile_of(values, share, NULL);
}

double tpcd_tally_value(const tpcd_tally *tally, tpcd_qa_reduction reduction)
{
    if (tally->count < (reduction >= TPCD_QA_WIDTH ? LEAST_FOR_WIDTH : 1))
        return NAN;
    switch (reduction) {
    case TPCD_QA_SUM:
        return tally->sum;
    case TPCD_QA_MEAN:
        return tally->sum / (double)tally->count;
    case TPCD_QA_PERCENT:
        return 100 * tally->sum / (double)tally->count;
    case TPCD_QA_MEDIAN:
        return tpcd_quantile(&tally->values, 0.5);
    default: {
        double centre = reduction == TPCD_QA_SPREAD ? tpcd_quantile(&tally->values, 0.5) : 0;
        return quantile_of(&tally->values, ONE_SIGMA, &centre);
    }
    }
}

/* Wilson's, which stays within 0 and 100 and has a width there too. */
static tpcd_interval binomial_interval(double share, double n)
{
    const double middle = (n * share + 0.5) / (n + 1);
    const double half = sqrt(n * share * (1 - share) + 0.25) / (n + 1);
    return (tpcd_interval){100 * fmax(middle - half, 0), 100 * fmin(middle + half, 1)};
}

/* The number of values below a quantile is binomial, whatever their distribution. */
static tpcd_interval quantile_interval(const tpcd_floats *values, double share, double *centre)
{
    const double half = sqrt(share * (1 - share) / (double)values->count);
    return (tpcd_interval){quantile_of(values, fmax(share - half, 0), centre),
                           quantile_of(values, fmin(share + half, 1), centre)};
}

tpcd_interval tpcd_tally_interval(const tpcd_tally *tally, tpcd_qa_reduction reduction)
{
    const double value = tpcd_tally_value(tally, reduction), n = (double)tally->count;
    if (reduction == TPCD_QA_PERCENT && n > 0 && tally->squares == tally->sum && value <= 100)
        return binomial_interval(tally->sum / n, n); /* each value is 0 or 1 */
    if (isnan(value) || n < 2 || reduction == TPCD_QA_SUM)
        return (tpcd_interval){NAN, NAN};
    if (reduction == TPCD_QA_MEDIAN)
        return quantile_interval(&tally->values, 0.5, NULL);
    if (reduction >= TPCD_QA_WIDTH) {
        double centre = reduction == TPCD_QA_SPREAD ? tpcd_quantile(&tally->values, 0.5) : 0;
        return quantile_interval(&tally->values, ONE_SIGMA, &centre);
    }
    const double variance = fmax(tally->squares - tally->sum * tally->sum / n, 0) / (n - 1);
    const double error = (reduction == TPCD_QA_PERCENT ? 100 : 1) * sqrt(variance / n);
    return (tpcd_interval){value - error, value + error};
}
