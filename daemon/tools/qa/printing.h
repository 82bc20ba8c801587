/* A report as a table and as JSON. A figure with too few values is left out. */
#ifndef TPCD_DAEMON_TOOLS_QA_PRINTING_H
#define TPCD_DAEMON_TOOLS_QA_PRINTING_H

#include <stdio.h>

#include "daemon/base/json.h"
#include "daemon/tools/qa/report.h"

/* With `binned`, the figures by pT, eta and so on follow. */
void tpcd_report_print_table(const tpcd_report *report, bool binned, FILE *file);
tpcd_json *tpcd_report_json(const tpcd_report *report);

#endif
