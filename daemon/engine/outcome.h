/* What became of a frame: how that is counted, logged and published. */
#ifndef TPCD_DAEMON_ENGINE_OUTCOME_H
#define TPCD_DAEMON_ENGINE_OUTCOME_H

#include "proto/frames/assembly.h"
#include "proto/wire/packet.h"

/* Since the start. A frame is counted once: as done, as incomplete or as dropped. */
typedef struct {
    uint64_t frames_done, frames_incomplete, frames_dropped;
    uint64_t incomplete[TPCD_SHORTFALL_COUNT], dropped[TPCD_DROP_COUNT];
    uint64_t frames_queued, frames_running, frames_held; /* now; the last for stitching */
    double last_progress; /* tpcd_seconds: a frame left the queue's end, or came to idle workers */
    double last_drop;
    uint64_t input_bytes;                      /* of the frames counted */
    uint64_t packed_bytes, packed_input_bytes; /* of `packed` messages, and of their frames */
    uint64_t clusters, tracks, launches, waits;
    uint64_t verdicts[TPCD_CHECK_COUNT];  /* on the frames' calibration */
    tpcd_calibration_check last_check;    /* of the latest frame that could tell */
    tpcd_calibration_check last_off;      /* of the latest whose calibration was off, */
    uint64_t good_since_off;              /* and the good ones after it */
    tpcd_measured gain, distortion_scale; /* of the latest frame */
    uint64_t counter[TPCD_COUNTER_COUNT];
    double seconds[TPCD_STAGE_COUNT];
} tpcd_totals;

typedef struct {
    tpcd_header header;
    uint64_t input_bytes, packed_bytes;
    bool done;
    tpcd_result result; /* these three if done, */
    int lacking;        /* (sectors that are switched on, and missing) */
    tpcd_shortfall shortfall;
    tpcd_drop drop; /* and else these two */
    tpcd_error error;
} tpcd_outcome;

/* Fills in what comes from the frame's messages, once `done` and the result are set. */
void tpcd_outcome_describe(tpcd_outcome *o, const tpcd_assembly *frame);
/* A result that the sink does not take leaves the frame dropped. */
void tpcd_outcome_send(tpcd_outcome *o, const tpcd_config *config, size_t part_bytes,
                       tpcd_sink sink);
void tpcd_outcome_send_notice(const tpcd_outcome *o, tpcd_sink sink);
void tpcd_outcome_count(tpcd_totals *totals, const tpcd_outcome *o);

/* NaN until a frame has been packed. The ratio is of the input to the `packed` messages. */
double tpcd_packing_ratio(const tpcd_totals *totals);
double tpcd_packed_bits_per_cluster(const tpcd_totals *totals);

/* The figures of a check, in words. */
tpcd_error tpcd_describe_check(const tpcd_calibration_check *check);

#endif
