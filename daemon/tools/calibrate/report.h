/* The sections of the calibration's report, which report.js draws. No text may be a user's. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_REPORT_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_REPORT_H

#include "core/base/error.h"
#include "daemon/base/json.h"

typedef struct {
    const char *label;
    double from, to;
    int bins;
} tpcd_report_axis;

/* The report owns the section. */
tpcd_json *tpcd_report_section(tpcd_json *report, const char *title);

void tpcd_report_note(tpcd_json *section, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* A note on what was left alone and how much more data it needs. It is logged as a warning too. */
void tpcd_report_lack(tpcd_json *section, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A row of the section's table. Here and below, NAN is a value that there is not. */
void tpcd_report_figure(tpcd_json *section, const char *name, const char *unit, double before,
                        double after, double error);
/* A coloured map, with x running fastest. */
void tpcd_report_map(tpcd_json *section, const char *title, tpcd_report_axis x, tpcd_report_axis y,
                     const float *values);
/* Two curves with a value for each bin. `before` may be NULL. */
void tpcd_report_curves(tpcd_json *section, const char *title, tpcd_report_axis x,
                        const float *before, const float *after);

/* Takes over the report, which is a list of sections. */
bool tpcd_report_write_page(tpcd_json *report, const char *title, const char *path,
                            tpcd_error *error);

#endif
