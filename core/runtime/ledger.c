/* A frame's counts: each is waited for, or else forecast and checked on the device. */
#include "core/runtime/chores.h"
#include "core/runtime/work.h"

void tpcd_open_ledger(tpcd_work *work, const tpcd_forecast *forecast)
{
    tpcd_ledger *ledger = &work->ledger;
    *ledger = (tpcd_ledger){.forecast = forecast, .input_bytes = tpcd_input_bytes(work->frame)};
    if (forecast)
        ledger->device = TPCD_TAKE_ZEROED(work, kept, uint32_t, TPCD_MOST_STEPS_COUNTED + 1);
    if (ledger->device)
        ledger->halted = ledger->device + TPCD_MOST_STEPS_COUNTED;
}

static tpcd_count take_step(tpcd_work *work, tpcd_count a, tpcd_count b, size_t most)
{
    tpcd_ledger *ledger = &work->ledger;
    if (ledger->steps == TPCD_MOST_STEPS_COUNTED - 1 || most > UINT32_MAX)
        TPCD_WORK_FAIL(work, "the frame has more to count than a ledger holds");
    if (work->failed)
        return tpcd_exactly(0);
    const int step = ledger->steps++;
    if (!ledger->forecast || !most)
        return tpcd_exactly(ledger->count[step] = (uint32_t)most);
    const tpcd_note_args args = {{a, b}, (uint32_t)most, ledger->device + step, ledger->halted};
    tpcd_launch(work, TPCD_KERNEL_note_count, &args, 1);
    return (tpcd_count){args.sum, args.most};
}

uint32_t tpcd_expect(const tpcd_work *work, uint32_t guess)
{
    const tpcd_ledger *ledger = &work->ledger;
    return ledger->forecast
               ? tpcd_forecast_most(ledger->forecast, ledger->input_bytes, ledger->steps)
               : guess;
}

tpcd_count tpcd_count_at(tpcd_work *work, uint32_t *device, size_t limit)
{
    size_t most = TPCD_MIN(limit, tpcd_expect(work, 0));
    if (!work->ledger.forecast && limit && !work->failed) {
        const uint32_t *value = tpcd_fetch(work, device, sizeof *device);
        most = tpcd_wait(work) && value ? *value : 0;
    }
    return take_step(work, (tpcd_count){.actual = device}, tpcd_exactly(0), most);
}

tpcd_count tpcd_sum_of(tpcd_work *work, tpcd_count a, tpcd_count b)
{
    return take_step(work, a, b, (size_t)a.most + b.most);
}

static tpcd_count scan_up_to(tpcd_work *work, uint32_t *counts, size_t count, size_t limit)
{
    tpcd_scan(work, counts, count);
    return tpcd_count_at(work, work->failed ? NULL : counts + count, count ? limit : 0);
}

tpcd_count tpcd_scan_counts(tpcd_work *work, uint32_t *counts, size_t count)
{
    return scan_up_to(work, counts, count, UINT32_MAX);
}

tpcd_list tpcd_list_where(tpcd_work *work, uint32_t *flags, size_t count)
{
    return tpcd_list_in(work, &work->scratch, flags, count);
}

tpcd_list tpcd_list_in(tpcd_work *work, tpcd_arena *arena, uint32_t *flags, size_t count)
{
    const tpcd_count flagged = scan_up_to(work, flags, count, count);
    const tpcd_list_args args = {flags, tpcd_take(work, arena, flagged.most, sizeof(uint32_t))};
    tpcd_launch(work, TPCD_KERNEL_list_flagged, &args, flagged.most ? count : 0);
    return (tpcd_list){args.list, work->failed ? tpcd_exactly(0) : flagged};
}

void tpcd_add_to_counter(tpcd_work *work, tpcd_counter counter, tpcd_count count)
{
    uint64_t *total = &work->result->counter[counter];
    if (count.actual)
        work->ledger.total[count.actual - work->ledger.device] = total;
    else
        *total += count.most;
}

void tpcd_fetch_ledger(tpcd_work *work)
{
    if (work->ledger.forecast)
        work->late.ledger =
            tpcd_fetch(work, work->ledger.device, (TPCD_MOST_STEPS_COUNTED + 1) * sizeof(uint32_t));
}

void tpcd_close_ledger(tpcd_work *work)
{
    tpcd_ledger *ledger = &work->ledger;
    if (work->failed || !ledger->forecast)
        return;
    if (work->late.ledger[TPCD_MOST_STEPS_COUNTED])
        TPCD_WORK_FAIL(work, "the frame exceeded its forecast");
    memcpy(ledger->count, work->late.ledger, sizeof ledger->count);
    for (int step = 0; step < ledger->steps; step++)
        if (ledger->total[step])
            *ledger->total[step] += ledger->count[step];
}

uint32_t tpcd_value_of(const tpcd_work *work, tpcd_count count)
{
    return count.actual ? work->ledger.count[count.actual - work->ledger.device] : count.most;
}
