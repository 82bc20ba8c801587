#include "daemon/tools/qa/printing.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { LISTED_UNMATCHED = 10, NAME_WIDTH = 26, FIGURE_DIGITS = 7, SCALE_DIGITS = 9 };

static double overall(const tpcd_report *report, int figure)
{
    return tpcd_tally_value(&report->all[figure], tpcd_figure_kinds[figure].reduction);
}

static bool has_bins(const tpcd_report *report, int figure, int axis)
{
    for (int bin = 0; bin < tpcd_axis_kinds[axis].bins; bin++)
        if (report->by[figure][axis][bin].count)
            return true;
    return false;
}

static void print_bins(const tpcd_report *report, int axis, FILE *file)
{
    const tpcd_axis_kind *kind = &tpcd_axis_kinds[axis];
    bool headed = false;
    for (int f = 0; f < TPCD_FIGURE_COUNT; f++) {
        if (!has_bins(report, f, axis))
            continue;
        if (!headed) {
            fprintf(file, "\n%-*s from", NAME_WIDTH - (int)strlen(" from"), kind->label);
            for (int bin = 0; bin < kind->bins; bin++)
                fprintf(file, " %6g", kind->edge[bin]);
            fputc('\n', file);
            headed = true;
        }
        fprintf(file, "%-*s", NAME_WIDTH, tpcd_figure_kinds[f].name);
        for (int bin = 0; bin < kind->bins; bin++) {
            const double value =
                tpcd_tally_value(&report->by[f][axis][bin], tpcd_figure_kinds[f].reduction);
            fprintf(file, isnan(value) ? "      -" : " %6.2f", value);
        }
        fputc('\n', file);
    }
}

static void print_unmatched(const tpcd_report *report, bool other, FILE *file)
{
    int listed = 0;
    for (size_t i = 0; i < report->unmatched.count && listed < LISTED_UNMATCHED; i++) {
        const tpcd_unmatched *u = &report->unmatched.items[i];
        if (u->other != other || u->piece)
            continue;
        if (listed++ == 0)
            fprintf(file, "\nthe first tracks that are only %s\n%8s %8s %8s %8s %8s %8s\n",
                    other ? "there" : "here", "frame", "track", "clusters", "pT", "eta", "phi");
        fprintf(file, "%8" PRIu64 " %8" PRIu64 " %8" PRIu64 " %8.3f %8.3f %8.3f\n", u->frame,
                u->track, u->clusters, u->pt, u->eta, u->phi);
    }
}

void tpcd_report_print_table(const tpcd_report *report, bool binned, FILE *file)
{
    fprintf(file, "%-*s %10s %9s\n", NAME_WIDTH, "figure", "value", "sample");
    for (int f = 0; f < TPCD_FIGURE_COUNT; f++) {
        const tpcd_figure_kind *kind = &tpcd_figure_kinds[f];
        const double value = overall(report, f);
        if (isnan(value))
            continue;
        fprintf(file, "%-*s ", NAME_WIDTH, kind->name);
        if (kind->reduction == TPCD_QA_SUM)
            fprintf(file, "%10.0f %9s", value, "");
        else
            fprintf(file, "%10.3f %9" PRIu64, value, report->all[f].count);
        fprintf(file, "  %s\n", kind->meaning);
    }
    for (int axis = 0; binned && axis < TPCD_QA_AXES; axis++)
        print_bins(report, axis, file);
    print_unmatched(report, false, file);
    print_unmatched(report, true, file);
}

static tpcd_json *figure(double value)
{
    return tpcd_json_number(value, FIGURE_DIGITS);
}

static void add_figures(const tpcd_report *report, tpcd_json *top)
{
    tpcd_json *figures = tpcd_json_set(top, "figures", tpcd_json_map());
    tpcd_json *samples = tpcd_json_set(top, "samples", tpcd_json_map());
    tpcd_json *meanings = tpcd_json_set(top, "meanings", tpcd_json_map());
    for (int f = 0; f < TPCD_FIGURE_COUNT; f++) {
        const tpcd_figure_kind *kind = &tpcd_figure_kinds[f];
        if (isnan(overall(report, f)))
            continue;
        tpcd_json_set(figures, kind->name, figure(overall(report, f)));
        if (kind->reduction != TPCD_QA_SUM)
            tpcd_json_set(samples, kind->name, tpcd_json_count(report->all[f].count));
        tpcd_json_set(meanings, kind->name, tpcd_json_text(kind->meaning));
    }
}

static tpcd_json *json_interval(tpcd_interval interval)
{
    if (isnan(interval.low))
        return NULL;
    tpcd_json *pair = tpcd_json_list();
    tpcd_json_add(pair, figure(interval.low));
    tpcd_json_add(pair, figure(interval.high));
    return pair;
}

static tpcd_json *json_axis(const tpcd_report *report, int axis)
{
    const tpcd_axis_kind *kind = &tpcd_axis_kinds[axis];
    tpcd_json *map = tpcd_json_map();
    tpcd_json_set(map, "label", tpcd_json_text(kind->label));
    tpcd_json *edges = tpcd_json_set(map, "edges", tpcd_json_list());
    for (int bin = 0; bin <= kind->bins; bin++)
        tpcd_json_add(edges, tpcd_json_number(kind->edge[bin], FLT_DIG));
    tpcd_json *figures = tpcd_json_set(map, "figures", tpcd_json_map());
    tpcd_json *samples = tpcd_json_set(map, "samples", tpcd_json_map());
    tpcd_json *intervals = tpcd_json_set(map, "intervals", tpcd_json_map());
    for (int f = 0; f < TPCD_FIGURE_COUNT; f++) {
        if (!has_bins(report, f, axis))
            continue;
        tpcd_json *values = tpcd_json_set(figures, tpcd_figure_kinds[f].name, tpcd_json_list());
        tpcd_json *counts = tpcd_json_set(samples, tpcd_figure_kinds[f].name, tpcd_json_list());
        tpcd_json *ranges = tpcd_json_set(intervals, tpcd_figure_kinds[f].name, tpcd_json_list());
        for (int bin = 0; bin < kind->bins; bin++) {
            const tpcd_tally *tally = &report->by[f][axis][bin];
            tpcd_json_add(values, figure(tpcd_tally_value(tally, tpcd_figure_kinds[f].reduction)));
            tpcd_json_add(counts, tpcd_json_count(tally->count));
            tpcd_json_add(
                ranges, json_interval(tpcd_tally_interval(tally, tpcd_figure_kinds[f].reduction)));
        }
    }
    return map;
}

static void add_scale(tpcd_json *histogram, const char *key, const tpcd_scale *scale)
{
    if (!scale->label)
        return;
    tpcd_json *map = tpcd_json_set(histogram, key, tpcd_json_map());
    tpcd_json_set(map, "label", tpcd_json_text(scale->label));
    tpcd_json_set(map, "bins", tpcd_json_count((uint64_t)scale->bins));
    tpcd_json_set(map, "from", tpcd_json_number(scale->from, SCALE_DIGITS));
    tpcd_json_set(map, "to", tpcd_json_number(scale->to, SCALE_DIGITS));
    tpcd_json_set(map, "log", tpcd_json_bool(scale->logarithmic));
}

static tpcd_json *json_histogram(const tpcd_report *report, int h)
{
    const tpcd_histogram_kind *kind = &tpcd_histogram_kinds[h];
    tpcd_json *map = tpcd_json_map();
    add_scale(map, "x", &kind->x);
    add_scale(map, "y", &kind->y);
    tpcd_json_set(map, "outside", tpcd_json_count(report->outside[h]));
    tpcd_json *counts = tpcd_json_set(map, "counts", tpcd_json_list());
    for (int i = 0; i < kind->x.bins * kind->y.bins; i++)
        tpcd_json_add(counts, tpcd_json_count(report->histogram[h][i]));
    return map;
}

static tpcd_json *json_unmatched(const tpcd_unmatched *u)
{
    tpcd_json *map = tpcd_json_map();
    tpcd_json_set(map, "other", tpcd_json_bool(u->other));
    tpcd_json_set(map, "piece", tpcd_json_bool(u->piece));
    tpcd_json_set(map, "run", tpcd_json_count(u->run));
    tpcd_json_set(map, "frame", tpcd_json_count(u->frame));
    tpcd_json_set(map, "track", tpcd_json_count(u->track));
    tpcd_json_set(map, "clusters", tpcd_json_count(u->clusters));
    tpcd_json_set(map, "eta", figure(u->eta));
    tpcd_json_set(map, "phi", figure(u->phi));
    tpcd_json_set(map, "pt", figure(u->pt));
    return map;
}

tpcd_json *tpcd_figure_kinds_json(void)
{
    tpcd_json *kinds = tpcd_json_map();
    for (const tpcd_figure_kind *k = tpcd_figure_kinds; k < tpcd_figure_kinds + TPCD_FIGURE_COUNT;
         k++) {
        tpcd_json *kind = tpcd_json_set(kinds, k->name, tpcd_json_map());
        tpcd_json_set(kind, "meaning", tpcd_json_text(k->meaning));
        tpcd_json_set(kind, "percent", tpcd_json_bool(k->reduction == TPCD_QA_PERCENT));
    }
    return kinds;
}

void tpcd_print_maps(const tpcd_map_summary *s, bool by_row, FILE *file)
{
    fprintf(file, "\n%6s", by_row ? "row" : "sector");
    for (int f = 0; f < TPCD_MAP_FIGURE_COUNT; f++)
        fprintf(file, "  %s", tpcd_map_figure_names[f]);
    for (int i = 0; i < (by_row ? s->detector.rows : s->sectors); i++) {
        fprintf(file, "\n%6d", i);
        for (int f = 0; f < TPCD_MAP_FIGURE_COUNT; f++) {
            const double value = (by_row ? s->by_row : s->by_sector)[i].value[f];
            const int width = (int)strlen(tpcd_map_figure_names[f]);
            if (isnan(value))
                fprintf(file, "  %*s", width, "-");
            else
                fprintf(file, "  %*.*f", width, f == TPCD_MAP_gain ? 2 : 3, value);
        }
    }
    fputc('\n', file);
}

tpcd_json *tpcd_report_json(const tpcd_report *report)
{
    tpcd_json *top = tpcd_json_map();
    tpcd_json_set(top, "version", tpcd_json_count(1));
    add_figures(report, top);
    tpcd_json *by = tpcd_json_set(top, "by", tpcd_json_map());
    for (int axis = 0; axis < TPCD_QA_AXES; axis++)
        tpcd_json_set(by, tpcd_axis_kinds[axis].name, json_axis(report, axis));
    tpcd_json *histograms = tpcd_json_set(top, "histograms", tpcd_json_map());
    for (int h = 0; h < TPCD_HISTOGRAM_COUNT; h++)
        if (report->histogram[h])
            tpcd_json_set(histograms, tpcd_histogram_kinds[h].name, json_histogram(report, h));
    tpcd_json *unmatched = tpcd_json_set(top, "unmatched", tpcd_json_list());
    for (size_t i = 0; i < report->unmatched.count; i++)
        tpcd_json_add(unmatched, json_unmatched(&report->unmatched.items[i]));
    return top;
}
