/* The node's one memory budget. Messages are counted exactly. The rest, which is mostly the
 * pipeline's work, is what the process has resident beyond them. For the loop only, but for the
 * accounts. docs/operations.md has the rules. */
#ifndef TPCD_DAEMON_NODE_BUDGET_H
#define TPCD_DAEMON_NODE_BUDGET_H

#include "daemon/node/shared_bytes.h"
#include "proto/config/node_keys.h"

/* Of the budget, one part in so many. */
enum {
    TPCD_OPEN_FRAMES_SHARE = 2, /* that open frames may always have, so that the node moves on */
    TPCD_OUTPUT_SHARE = 4,      /* that subscribers who have fallen behind may hold */
    TPCD_SPARE_SHARE = 10,      /* that is kept for what grows between two measurements */
    TPCD_RECORDING_SHARE = 8,   /* that may wait for the disk */
};

/* The largest value of this window and of the last. */
typedef struct {
    uint64_t now, before;
} tpcd_peak;

typedef struct {
    uint64_t limit;
    uint64_t buffered_messages; /* that ZeroMQ may hold for all senders */
    tpcd_account frames, output;
    uint64_t resident, resident_at_start, measured_work;
    tpcd_peak message, frame;
    double last_measured, last_trimmed, window_start;
} tpcd_budget;

typedef struct {
    uint64_t input_buffers, frames, work, output;
} tpcd_memory_use;

void tpcd_budget_init(tpcd_budget *budget, const tpcd_node_settings *settings);
/* Call it often; it measures only now and then. */
void tpcd_budget_update(tpcd_budget *budget);
void tpcd_peak_note(tpcd_peak *peak, uint64_t bytes);
uint64_t tpcd_peak_of(tpcd_peak peak);

tpcd_memory_use tpcd_budget_use(const tpcd_budget *budget);
bool tpcd_budget_spent(const tpcd_budget *budget);

#endif
