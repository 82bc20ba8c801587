#include "daemon/node/budget.h"

#include <malloc.h>
#include <uv.h>

#include "daemon/base/log.h"
#include "proto/config/host_limits.h"

static const double MEASURE_SECONDS = 0.002, TRIM_SECONDS = 0.2, PEAK_WINDOW_SECONDS = 30;
/* Room kept for a frame's work and its result before they are seen, for each byte of its input. */
static const double WORK_PER_INPUT_BYTE = 1.5;

static void measure(tpcd_budget *budget)
{
    size_t resident = 0;
    const uint64_t before = budget->frames + budget->output;
    uv_resident_set_memory(&resident);
    const uint64_t after = budget->frames + budget->output, counted = TPCD_MAX(before, after);
    budget->resident = resident;
    budget->measured_work = resident - TPCD_MIN(resident, counted);
    budget->last_measured = tpcd_seconds();
}

void tpcd_budget_init(tpcd_budget *budget, const tpcd_node_settings *settings)
{
    budget->limit =
        settings->memory_mib ? (uint64_t)settings->memory_mib << 20 : tpcd_host_memory("") / 2;
    /* Beyond a sender's full queue, one more message is being received. */
    budget->buffered_messages =
        (uint64_t)settings->senders * ((uint64_t)settings->input_messages + 1);
    measure(budget);
    budget->resident_at_start = budget->resident;
}

void tpcd_budget_update(tpcd_budget *budget)
{
    const double now = tpcd_seconds();
    if (now - budget->last_measured < MEASURE_SECONDS)
        return;
    /* What malloc keeps for later would otherwise pass for work. */
    if (tpcd_budget_spent(budget) && now - budget->last_trimmed >= TRIM_SECONDS) {
        malloc_trim(0);
        budget->last_trimmed = now;
    }
    measure(budget);
    if (now - budget->window_start >= PEAK_WINDOW_SECONDS) {
        budget->message = (tpcd_peak){0, budget->message.now};
        budget->frame = (tpcd_peak){0, budget->frame.now};
        budget->window_start = now;
    }
}

void tpcd_peak_note(tpcd_peak *peak, uint64_t bytes)
{
    peak->now = TPCD_MAX(peak->now, bytes);
}

uint64_t tpcd_peak_of(tpcd_peak peak)
{
    return TPCD_MAX(peak.now, peak.before);
}

tpcd_memory_use tpcd_budget_use(const tpcd_budget *budget)
{
    const uint64_t expected_work =
        budget->resident_at_start +
        (uint64_t)(WORK_PER_INPUT_BYTE * (double)tpcd_peak_of(budget->frame));
    return (tpcd_memory_use){budget->buffered_messages * tpcd_peak_of(budget->message),
                             budget->frames, TPCD_MAX(budget->measured_work, expected_work),
                             budget->output};
}

bool tpcd_budget_spent(const tpcd_budget *budget)
{
    const tpcd_memory_use use = tpcd_budget_use(budget);
    return use.input_buffers + use.frames + use.work + use.output >=
           budget->limit - budget->limit / TPCD_SPARE_SHARE;
}
