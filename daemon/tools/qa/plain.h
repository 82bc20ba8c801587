/* The figures that need no truth. */
#ifndef TPCD_DAEMON_TOOLS_QA_PLAIN_H
#define TPCD_DAEMON_TOOLS_QA_PLAIN_H

#include "daemon/tools/maps/summary.h"
#include "daemon/tools/qa/report.h"
#include "proto/frames/results_reader.h"

/* What counts. docs/qa.md has the defaults. */
typedef struct {
    uint64_t min_clusters, min_rows, min_collision_tracks;
    double min_pt, max_eta;
    double collision_window; /* cm */
} tpcd_qa_cuts;

/* Gives the cuts that are 0 the values that suit the detector. */
void tpcd_qa_complete_cuts(tpcd_qa_cuts *cuts, const tpcd_conditions *conditions);
/* The rows that a secondary or a forward particle must cross. */
double tpcd_qa_least_short_rows(const tpcd_qa_cuts *cuts);

tpcd_place tpcd_place_of_track(const tpcd_event_track *track);

void tpcd_qa_describe(tpcd_report *report, const tpcd_qa_cuts *cuts, const tpcd_event *event);
void tpcd_qa_describe_maps(tpcd_report *report, const tpcd_map_summary *maps);

#endif
