/* A frame's counts: each is waited for, or else forecast and checked on the device. */
#include "core/runtime/utility_kernels.h"
#include "core/runtime/work.h"

void tpcd_open_counts(tpcd_work *work, const tpcd_forecast *forecast)
{
    tpcd_device_counts *counts = &work->counts;
    *counts =
        (tpcd_device_counts){.forecast = forecast, .input_bytes = tpcd_input_bytes(work->frame)};
    if (forecast)
        counts->device = TPCD_TAKE_ZEROED(work, kept, uint32_t, TPCD_MAX_STEPS_COUNTED + 1);
    if (counts->device)
        counts->halted = counts->device + TPCD_MAX_STEPS_COUNTED;
}

static tpcd_count take_step(tpcd_work *work, tpcd_count a, tpcd_count b, size_t upper_bound)
{
    tpcd_device_counts *counts = &work->counts;
    if (counts->steps == TPCD_MAX_STEPS_COUNTED - 1 || upper_bound > UINT32_MAX)
        TPCD_WORK_FAIL(work, "the frame has more to count than the device counts hold");
    if (work->failed)
        return tpcd_exactly(0);
    const int step = counts->steps++;
    if (!counts->forecast || !upper_bound)
        return tpcd_exactly(counts->count[step] = (uint32_t)upper_bound);
    const tpcd_note_args args = {
        {a, b}, (uint32_t)upper_bound, counts->device + step, counts->halted};
    TPCD_LAUNCH(work, note_count, &args, 1);
    return (tpcd_count){args.sum, args.upper_bound};
}

uint32_t tpcd_expect(const tpcd_work *work, uint32_t guess)
{
    const tpcd_device_counts *counts = &work->counts;
    return counts->forecast
               ? tpcd_forecast_upper_bound(counts->forecast, counts->input_bytes, counts->steps)
               : guess;
}

tpcd_count tpcd_count_at(tpcd_work *work, uint32_t *device, size_t limit)
{
    size_t upper_bound = TPCD_MIN(limit, tpcd_expect(work, 0));
    if (!work->counts.forecast && limit && !work->failed) {
        const uint32_t *value = tpcd_fetch(work, device, sizeof *device);
        upper_bound = tpcd_wait(work) && value ? *value : 0;
    }
    return take_step(work, (tpcd_count){.actual = device}, tpcd_exactly(0), upper_bound);
}

tpcd_count tpcd_sum_of(tpcd_work *work, tpcd_count a, tpcd_count b)
{
    return take_step(work, a, b, (size_t)a.upper_bound + b.upper_bound);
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
    const tpcd_list_args args = {flags,
                                 tpcd_take(work, arena, flagged.upper_bound, sizeof(uint32_t))};
    TPCD_LAUNCH(work, list_flagged, &args, flagged.upper_bound ? count : 0);
    return (tpcd_list){args.list, work->failed ? tpcd_exactly(0) : flagged};
}

void tpcd_add_to_counter(tpcd_work *work, tpcd_counter counter, tpcd_count count)
{
    uint64_t *total = &work->result->counter[counter];
    if (count.actual)
        work->counts.total[count.actual - work->counts.device] = total;
    else
        *total += count.upper_bound;
}

void tpcd_fetch_counts(tpcd_work *work)
{
    if (work->counts.forecast)
        work->late.counts =
            tpcd_fetch(work, work->counts.device, (TPCD_MAX_STEPS_COUNTED + 1) * sizeof(uint32_t));
}

void tpcd_close_counts(tpcd_work *work)
{
    tpcd_device_counts *counts = &work->counts;
    if (work->failed || !counts->forecast)
        return;
    if (work->late.counts[TPCD_MAX_STEPS_COUNTED])
        TPCD_WORK_FAIL(work, "the frame exceeded its forecast");
    memcpy(counts->count, work->late.counts, sizeof counts->count);
    for (int step = 0; step < counts->steps; step++)
        if (counts->total[step])
            *counts->total[step] += counts->count[step];
}

uint32_t tpcd_value_of(const tpcd_work *work, tpcd_count count)
{
    return count.actual ? work->counts.count[count.actual - work->counts.device]
                        : count.upper_bound;
}
