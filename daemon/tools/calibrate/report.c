#include "daemon/tools/calibrate/report.h"

#include <json.h>
#include <stdarg.h>

#include "calibrate_assets.h"
#include "daemon/base/log.h"
#include "daemon/tools/html/page.h"

enum { FIGURE_DIGITS = 6, PLOT_DIGITS = 4 };

tpcd_json *tpcd_report_section(tpcd_json *report, const char *title)
{
    tpcd_json *section = tpcd_json_add(report, tpcd_json_map());
    tpcd_json_set(section, "title", tpcd_json_text(title));
    const char *const lists[] = {"notes", "lacks", "figures", "plots"};
    for (size_t i = 0; i < TPCD_LENGTH(lists); i++)
        tpcd_json_set(section, lists[i], tpcd_json_list());
    return section;
}

static tpcd_json *append(tpcd_json *section, const char *list, tpcd_json *value)
{
    return tpcd_json_add(json_object_object_get(section, list), value);
}

void tpcd_report_note(tpcd_json *section, const char *format, ...)
{
    char text[TPCD_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    append(section, "notes", tpcd_json_text(text));
}

void tpcd_report_lack(tpcd_json *section, const char *format, ...)
{
    char text[TPCD_ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    append(section, "lacks", tpcd_json_text(text));
    tpcd_log_warning("%s", text);
}

void tpcd_report_figure(tpcd_json *section, const char *name, const char *unit, double before,
                        double after, double error)
{
    tpcd_json *figure = append(section, "figures", tpcd_json_map());
    tpcd_json_set(figure, "name", tpcd_json_text(name));
    tpcd_json_set(figure, "unit", tpcd_json_text(unit));
    tpcd_json_set(figure, "before", tpcd_json_number(before, FIGURE_DIGITS));
    tpcd_json_set(figure, "after", tpcd_json_number(after, FIGURE_DIGITS));
    tpcd_json_set(figure, "error", tpcd_json_number(error, 2));
}

static void set_axis(tpcd_json *plot, const char *key, tpcd_report_axis axis)
{
    tpcd_json *map = tpcd_json_set(plot, key, tpcd_json_map());
    tpcd_json_set(map, "label", tpcd_json_text(axis.label));
    tpcd_json_set(map, "from", tpcd_json_number(axis.from, FIGURE_DIGITS));
    tpcd_json_set(map, "to", tpcd_json_number(axis.to, FIGURE_DIGITS));
    tpcd_json_set(map, "bins", tpcd_json_count((uint64_t)axis.bins));
}

static void set_values(tpcd_json *plot, const char *key, const float *values, int count)
{
    tpcd_json *list = tpcd_json_set(plot, key, tpcd_json_list());
    for (int i = 0; i < count; i++)
        tpcd_json_add(list, tpcd_json_number(values[i], PLOT_DIGITS));
}

static tpcd_json *add_plot(tpcd_json *section, const char *title, tpcd_report_axis x)
{
    tpcd_json *plot = append(section, "plots", tpcd_json_map());
    tpcd_json_set(plot, "title", tpcd_json_text(title));
    set_axis(plot, "x", x);
    return plot;
}

void tpcd_report_map(tpcd_json *section, const char *title, tpcd_report_axis x, tpcd_report_axis y,
                     const float *values)
{
    tpcd_json *plot = add_plot(section, title, x);
    set_axis(plot, "y", y);
    set_values(plot, "values", values, x.bins * y.bins);
}

void tpcd_report_curves(tpcd_json *section, const char *title, tpcd_report_axis x,
                        const float *before, const float *after)
{
    tpcd_json *plot = add_plot(section, title, x);
    if (before)
        set_values(plot, "before", before, x.bins);
    set_values(plot, "after", after, x.bins);
}

bool tpcd_report_write_page(tpcd_json *report, const char *title, const char *path,
                            tpcd_error *error)
{
    const char *const scripts[] = {report_js, NULL};
    return tpcd_page_write(&(tpcd_page){title, report_css, "", report, scripts, .served = false},
                           path, error);
}
