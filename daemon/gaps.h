/* Names the frames that are absent between those that came. Frames of several nodes come out of
 * order, so a gap is named only once it has lasted. */
#ifndef TPCD_DAEMON_GAPS_H
#define TPCD_DAEMON_GAPS_H

#include "proto/frame_names.h"

enum { TPCD_GAP_RUNS = 8, TPCD_OPEN_GAPS = 1024 };

typedef struct {
    uint32_t run;
    uint64_t first, last;
    double since;
} tpcd_span_of_frames;

/* Start with zeros. */
typedef struct {
    tpcd_span_of_frames run[TPCD_GAP_RUNS]; /* a ring: what each of the latest runs has reached */
    size_t run_count;
    tpcd_span_of_frames gap[TPCD_OPEN_GAPS];
    size_t gap_count;
} tpcd_gaps;

void tpcd_gaps_add(tpcd_gaps *gaps, tpcd_frame_id frame, double now);
/* Logs and forgets those that opened at or before `time`. */
void tpcd_gaps_name(tpcd_gaps *gaps, double time);

#endif
