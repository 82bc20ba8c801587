/* Names the frames that are absent between those that came. Frames of several nodes come out of
 * order, so a gap is named only once it has lasted. */
#ifndef TPCD_DAEMON_CLIENTS_GAPS_H
#define TPCD_DAEMON_CLIENTS_GAPS_H

#include "proto/frames/frame_names.h"
#include "proto/wire/message.h"

enum { TPCD_GAP_RUNS = 8, TPCD_KEPT_GAPS = 1024, TPCD_GAP_FRAMES = 64 };

typedef struct {
    uint64_t first, last;
} tpcd_frame_span;

typedef struct {
    uint32_t run;
    tpcd_frame_span seen;
    bool repeating; /* numbers are coming again, as after a sender's restart */
    tpcd_frame_span repeated;
} tpcd_gap_run;

typedef struct {
    uint32_t run;
    tpcd_frame_span absent;
    double since;
    bool named;
} tpcd_gap;

/* The first message that came of a frame. If it comes again, so has the frame. */
typedef struct {
    tpcd_frame_id id;
    tpcd_message_type type;
    uint32_t sector, part;
} tpcd_frame_opening;

/* Start with zeros. */
typedef struct {
    tpcd_gap_run run[TPCD_GAP_RUNS]; /* a ring, of the latest */
    size_t run_count;
    tpcd_frame_opening opening[TPCD_GAP_FRAMES]; /* likewise */
    size_t opening_count;
    tpcd_gap gap[TPCD_KEPT_GAPS]; /* oldest first; named ones stay, since they may yet be filled */
    size_t gap_count;
} tpcd_gaps;

void tpcd_gaps_add(tpcd_gaps *gaps, const tpcd_message *message, double now);
/* Logs those that opened at or before `time`. */
void tpcd_gaps_name(tpcd_gaps *gaps, double time);

#endif
