/* A report as a table and as JSON. A figure with too few values is left out. */
#ifndef TPCD_DAEMON_TOOLS_QA_PRINTING_H
#define TPCD_DAEMON_TOOLS_QA_PRINTING_H

#include <stdio.h>

#include "daemon/base/json.h"
#include "daemon/tools/maps/summary.h"
#include "daemon/tools/qa/report.h"

/* With `binned`, the figures by pT, eta and so on follow. */
void tpcd_report_print_table(const tpcd_report *report, bool binned, FILE *file);
tpcd_json *tpcd_report_json(const tpcd_report *report);
/* For plots.js. */
tpcd_json *tpcd_figure_kinds_json(void);
void tpcd_print_maps(const tpcd_map_summary *summary, bool by_row, FILE *file);

#endif
