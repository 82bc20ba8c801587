/* All that a node knows about itself at one moment, and the alarms that follow from it. */
#ifndef TPCD_DAEMON_NODE_SNAPSHOT_H
#define TPCD_DAEMON_NODE_SNAPSHOT_H

#include "daemon/node/inlet.h"

/* clang-format off */
#define TPCD_ALARMS(X) \
    X(stalled) X(silent_sector) X(frames_dropped) X(gpu_fallback) X(recording_stopped) \
    X(archiver_away) X(over_budget) X(reload_failed) X(gpu_missing) X(no_input) \
    X(calibration_off)
#define TPCD_ALARM_ID(name) TPCD_ALARM_##name,
typedef enum { TPCD_ALARMS(TPCD_ALARM_ID) TPCD_ALARM_COUNT } tpcd_alarm;
/* clang-format on */

extern const char *const tpcd_alarm_names[TPCD_ALARM_COUNT];

/* The pointers hold until the loop's next turn. */
typedef struct {
    double time;
    const tpcd_inlet *inlet;
    const tpcd_assembler_counts *assembled;
    uint64_t messages_rejected;
    tpcd_totals totals;
    tpcd_engine_state engine;
    tpcd_recorder_counts recording;
    const tpcd_config_version *version;
    int sectors;
    tpcd_error alarm[TPCD_ALARM_COUNT]; /* why it is raised; empty if it is not */
} tpcd_snapshot;

/* For the loop only. The inlet leads to the node's other parts. */
void tpcd_snapshot_take(tpcd_snapshot *snapshot, const tpcd_inlet *inlet);

#endif
