#include "daemon/tools/qa/printing.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/tools/view/page.h"

enum { LISTED_UNMATCHED = 10, NAME_WIDTH = 26 };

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

static void json_figures(const tpcd_report *report, FILE *file)
{
    static const char *const maps[] = {"figures", "samples", "meanings"};
    for (size_t map = 0; map < TPCD_LENGTH(maps); map++) {
        const char *comma = "";
        fprintf(file, "\"%s\":{", maps[map]);
        for (int f = 0; f < TPCD_FIGURE_COUNT; f++) {
            const double value = overall(report, f);
            if (isnan(value) || (map == 1 && tpcd_figure_kinds[f].reduction == TPCD_QA_SUM))
                continue;
            fprintf(file, "%s\"%s\":", comma, tpcd_figure_kinds[f].name);
            if (map == 2)
                fprintf(file, "\"%s\"", tpcd_figure_kinds[f].meaning);
            else
                tpcd_json_number(file, map == 0 ? value : (double)report->all[f].count);
            comma = ",";
        }
        fputs("},\n", file);
    }
}

static void json_axis(const tpcd_report *report, int axis, FILE *file)
{
    const tpcd_axis_kind *kind = &tpcd_axis_kinds[axis];
    fprintf(file, "\"%s\":{\"label\":\"%s\",\"edges\":[", kind->name, kind->label);
    for (int bin = 0; bin <= kind->bins; bin++)
        fprintf(file, "%s%g", bin ? "," : "", kind->edge[bin]);
    for (int samples = 0; samples < 2; samples++) {
        const char *comma = "";
        fputs(samples ? "},\"samples\":{" : "],\"figures\":{", file);
        for (int f = 0; f < TPCD_FIGURE_COUNT; f++) {
            if (!has_bins(report, f, axis))
                continue;
            fprintf(file, "%s\"%s\":", comma, tpcd_figure_kinds[f].name);
            for (int bin = 0; bin < kind->bins; bin++) {
                const tpcd_tally *tally = &report->by[f][axis][bin];
                fputc(bin ? ',' : '[', file);
                tpcd_json_number(file,
                                 samples ? (double)tally->count
                                         : tpcd_tally_value(tally, tpcd_figure_kinds[f].reduction));
            }
            fputc(']', file);
            comma = ",";
        }
    }
    fputs("}}", file);
}

static void json_scale(const char *key, const tpcd_scale *scale, FILE *file)
{
    if (scale->label)
        fprintf(file, "\"%s\":{\"label\":\"%s\",\"bins\":%d,\"from\":%.9g,\"to\":%.9g,\"log\":%s},",
                key, scale->label, scale->bins, scale->from, scale->to,
                scale->logarithmic ? "true" : "false");
}

static void json_histograms(const tpcd_report *report, FILE *file)
{
    const char *comma = "";
    fputs("\"histograms\":{", file);
    for (int h = 0; h < TPCD_HISTOGRAM_COUNT; h++) {
        const tpcd_histogram_kind *kind = &tpcd_histogram_kinds[h];
        if (!report->histogram[h])
            continue;
        fprintf(file, "%s\"%s\":{", comma, kind->name);
        json_scale("x", &kind->x, file);
        json_scale("y", &kind->y, file);
        fprintf(file, "\"outside\":%" PRIu64 ",\"counts\":[", report->outside[h]);
        for (int i = 0; i < kind->x.bins * kind->y.bins; i++)
            fprintf(file, "%s%" PRIu64, i ? "," : "", report->histogram[h][i]);
        fputs("]}", file);
        comma = ",\n";
    }
    fputs("},\n", file);
}

static void json_unmatched(const tpcd_unmatched *u, FILE *file)
{
    fprintf(file,
            "{\"other\":%s,\"piece\":%s,\"run\":%" PRIu64 ",\"frame\":%" PRIu64
            ",\"track\":%" PRIu64 ",\"clusters\":%" PRIu64 ",\"eta\":%.4f,\"phi\":%.4f,\"pt\":",
            u->other ? "true" : "false", u->piece ? "true" : "false", u->run, u->frame, u->track,
            u->clusters, u->eta, u->phi);
    tpcd_json_number(file, u->pt);
    fputc('}', file);
}

void tpcd_report_print_json(const tpcd_report *report, FILE *file)
{
    fputs("{\"version\":1,\n", file);
    json_figures(report, file);
    fputs("\"by\":{", file);
    for (int axis = 0; axis < TPCD_QA_AXES; axis++) {
        fputs(axis ? ",\n" : "", file);
        json_axis(report, axis, file);
    }
    fputs("},\n", file);
    json_histograms(report, file);
    fputs("\"unmatched\":[", file);
    for (size_t i = 0; i < report->unmatched.count; i++) {
        fputs(i ? ",\n" : "", file);
        json_unmatched(&report->unmatched.items[i], file);
    }
    fputs("]}\n", file);
}
