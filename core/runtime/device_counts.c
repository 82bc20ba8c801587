/* A frame's counts: each is waited for, or else forecast and checked on the device. */
#include "core/runtime/utility_kernels.h"
#include "core/runtime/work.h"

static size_t forecast_steps(const tpcd_device_counts *counts)
{
    return counts->forecast->per_byte.count;
}

void tpcd_open_counts(tpcd_work *work, const tpcd_forecast *forecast, size_t input_bytes)
{
    tpcd_device_counts *counts = &work->counts;
    counts->forecast = forecast;
    counts->input_bytes = input_bytes;
    counts->device =
        forecast ? TPCD_TAKE_ZEROED(work, kept, uint32_t, forecast_steps(counts) + 1) : NULL;
    counts->halted = counts->device ? counts->device + forecast_steps(counts) : NULL;
    work->counters = TPCD_TAKE_ZEROED(work, kept, uint32_t, TPCD_COUNTER_COUNT);
}

static tpcd_count take_step(tpcd_work *work, tpcd_count a, tpcd_count b, size_t upper_bound)
{
    tpcd_device_counts *counts = &work->counts;
    const size_t step = counts->values.count;
    if (upper_bound > UINT32_MAX)
        TPCD_WORK_FAIL(work, "the frame is too large: a step has %zu items, over 2^32",
                       upper_bound);
    if (counts->forecast && step == forecast_steps(counts))
        TPCD_WORK_FAIL(work, "the frame has more steps than its forecast");
    if (!TPCD_RESERVE(counts->values, 1))
        TPCD_WORK_FAIL_AS(work, TPCD_ERROR_NO_MEMORY, "out of memory for a frame's counts");
    if (work->failed)
        return tpcd_exactly(0);
    counts->values.items[counts->values.count++] = (uint32_t)upper_bound;
    if (!counts->forecast || !upper_bound)
        return tpcd_exactly((uint32_t)upper_bound);
    const tpcd_note_args args = {
        {a, b}, (uint32_t)upper_bound, counts->device + step, counts->halted};
    tpcd_launch_over(work, TPCD_BIND(note_count, &args), (tpcd_extent){tpcd_exactly(1), NULL});
    return (tpcd_count){args.sum, args.upper_bound};
}

uint32_t tpcd_expect(const tpcd_work *work, uint32_t guess)
{
    const tpcd_device_counts *counts = &work->counts;
    return counts->forecast ? tpcd_forecast_upper_bound(counts->forecast, counts->input_bytes,
                                                        counts->values.count)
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
    tpcd_device_counts *counts = &work->counts;
    if (TPCD_RESERVE(counts->pending, 1))
        counts->pending.items[counts->pending.count++] = (tpcd_pending_count){counter, count};
    else
        TPCD_WORK_FAIL_AS(work, TPCD_ERROR_NO_MEMORY, "out of memory for a frame's counts");
}

void tpcd_fetch_counts(tpcd_work *work)
{
    tpcd_device_counts *counts = &work->counts;
    work->fetched_counters =
        tpcd_fetch(work, work->counters, TPCD_COUNTER_COUNT * sizeof(uint32_t));
    if (counts->forecast)
        counts->fetched =
            tpcd_fetch(work, counts->device, (forecast_steps(counts) + 1) * sizeof(uint32_t));
}

/* Another frame may have taught the forecast more steps by now, so its length is not asked. */
void tpcd_close_counts(tpcd_work *work)
{
    tpcd_device_counts *counts = &work->counts;
    if (!work->failed && counts->forecast && counts->fetched[counts->halted - counts->device])
        TPCD_WORK_FAIL(work, "the frame exceeded its forecast");
    if (work->failed)
        return;
    for (size_t step = 0; counts->forecast && step < counts->values.count; step++)
        counts->values.items[step] = counts->fetched[step];
    for (size_t i = 0; i < counts->pending.count; i++) {
        const tpcd_pending_count pending = counts->pending.items[i];
        work->measured.counter[pending.counter] += tpcd_value_of(work, pending.count);
    }
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        work->measured.counter[i] += work->fetched_counters[i];
    for (size_t i = 0; i < counts->late.count; i++) {
        const tpcd_late_download late = counts->late.items[i];
        tpcd_download(work, late.host, late.device,
                      tpcd_value_of(work, late.rows) * late.row_bytes);
    }
    if (counts->late.count)
        tpcd_wait(work);
}

uint32_t tpcd_value_of(const tpcd_work *work, tpcd_count count)
{
    const tpcd_device_counts *counts = &work->counts;
    return count.actual ? counts->values.items[count.actual - counts->device] : count.upper_bound;
}
