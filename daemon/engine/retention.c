#include "daemon/engine/retention.h"

enum { PATIENCE_RUNS = 8, SLACK_BYTES = 8 << 20 };

static const double PATIENCE_SECONDS = 3, LONGEST_IDLE_SECONDS = 30;

static bool is_surplus(size_t held_bytes, size_t used_bytes)
{
    return held_bytes > used_bytes + used_bytes / 4 + SLACK_BYTES;
}

void tpcd_retention_note_run(tpcd_retention *r, tpcd_pipeline_memory memory, double now)
{
    r->held_bytes = memory.held_bytes;
    r->used_bytes[r->runs++ % TPCD_RETENTION_HISTORY] = memory.used_bytes;
    r->last_run = now;
    r->runs_since_needed++;
    if (!is_surplus(memory.held_bytes, memory.used_bytes)) {
        r->runs_since_needed = 0;
        r->last_needed = now;
    }
}

void tpcd_retention_note_release(tpcd_retention *r)
{
    r->held_bytes = 0;
}

static bool is_surplus_for_most_runs(const tpcd_retention *r)
{
    int runs = 0;
    for (int i = 0; i < TPCD_RETENTION_HISTORY; i++)
        runs += is_surplus(r->held_bytes, r->used_bytes[i]);
    return runs > TPCD_RETENTION_HISTORY / 2;
}

bool tpcd_retention_is_over(const tpcd_retention *r, double now)
{
    const double idle_seconds = now - r->last_run;
    if (idle_seconds > LONGEST_IDLE_SECONDS)
        return is_surplus(r->held_bytes, 0);
    return now - r->last_needed > PATIENCE_SECONDS && is_surplus_for_most_runs(r) &&
           (r->runs_since_needed >= PATIENCE_RUNS || idle_seconds > PATIENCE_SECONDS);
}
