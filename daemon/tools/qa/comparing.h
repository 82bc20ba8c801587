/* Matches two results of one frame track by track, through the places of their clusters. */
#ifndef TPCD_DAEMON_TOOLS_QA_COMPARING_H
#define TPCD_DAEMON_TOOLS_QA_COMPARING_H

#include "daemon/tools/qa/plain.h"

void tpcd_qa_compare(tpcd_report *report, const tpcd_qa_cuts *cuts, const tpcd_event *here,
                     const tpcd_event *there);

#endif
