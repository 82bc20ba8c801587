#include "core/pipeline/work.h"

#include <time.h>

#include "core/pipeline/list.h"

void *tpcd_take(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size)
{
    if (work->failed)
        return NULL;
    void *memory = tpcd_arena_take(arena, count * size);
    if (!memory)
        TPCD_WORK_FAIL(work, "out of memory: the %s back end has no room for %zu MiB more",
                       work->backend->name, (count * size >> 20) + 1);
    return memory;
}

void *tpcd_take_zeroed(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size)
{
    void *memory = tpcd_take(work, arena, count, size);
    tpcd_zero(work, memory, count * size);
    return memory;
}

void tpcd_zero(tpcd_work *work, void *device, size_t bytes)
{
    if (!work->failed && bytes)
        work->backend->ops->zero(work->stream, device, bytes);
}

void tpcd_upload(tpcd_work *work, void *device, const void *host, size_t bytes)
{
    work->calls.uploaded_bytes += bytes;
    if (!work->failed && bytes)
        work->backend->ops->upload(work->stream, device, host, bytes);
}

static bool fits_a_launch(tpcd_work *work, size_t count)
{
    if (count > UINT32_MAX)
        TPCD_WORK_FAIL(work, "the frame is too large: a step has %zu items, over 2^32", count);
    work->calls.launches += count > 0;
    return !work->failed && count;
}

void tpcd_launch(tpcd_work *work, tpcd_kernel kernel, const void *args, size_t count)
{
    if (fits_a_launch(work, count))
        work->backend->ops->launch(work->stream, kernel, args, (uint32_t)count);
}

void tpcd_sort(tpcd_work *work, uint64_t *keys, uint32_t *values, uint32_t count, int key_bits)
{
    if (fits_a_launch(work, count))
        work->backend->ops->sort(work->stream, keys, values, count, key_bits);
}

bool tpcd_wait(tpcd_work *work)
{
    tpcd_error error;
    work->calls.waits++;
    if (!work->backend->ops->wait(work->stream, &error))
        TPCD_WORK_FAIL(work, "%s", error.text);
    return !work->failed;
}

void *tpcd_fetch(tpcd_work *work, void *device, size_t bytes)
{
    if (work->backend->host_is_device)
        return device;
    void *copy = tpcd_take(work, &work->host, bytes, 1);
    work->calls.downloaded_bytes += bytes;
    if (copy && bytes)
        work->backend->ops->download(work->stream, copy, device, bytes);
    return copy;
}

uint32_t tpcd_read(tpcd_work *work, uint32_t *device)
{
    const uint32_t *value = tpcd_fetch(work, device, sizeof *device);
    return tpcd_wait(work) && value ? *value : 0;
}

uint32_t *tpcd_take_counts(tpcd_work *work, size_t count)
{
    return TPCD_TAKE_ZEROED(work, scratch, uint32_t, count + 1);
}

uint32_t tpcd_scan_counts(tpcd_work *work, uint32_t *counts, size_t count)
{
    if (!count || !fits_a_launch(work, count + 1))
        return 0;
    work->backend->ops->scan(work->stream, counts, (uint32_t)count + 1);
    return tpcd_read(work, counts + count);
}

tpcd_list tpcd_list_where(tpcd_work *work, uint32_t *flags, size_t count)
{
    return tpcd_list_in(work, &work->scratch, flags, count);
}

tpcd_list tpcd_list_in(tpcd_work *work, tpcd_arena *arena, uint32_t *flags, size_t count)
{
    const uint32_t flagged = tpcd_scan_counts(work, flags, count);
    const tpcd_list_args args = {flags, tpcd_take(work, arena, flagged, sizeof(uint32_t))};
    tpcd_launch(work, TPCD_KERNEL_list_flagged, &args, flagged ? count : 0);
    return (tpcd_list){args.list, work->failed ? 0 : flagged};
}

void tpcd_digest(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes)
{
    static const uint64_t fnv_prime = 0x100000001b3U;
    if (!work->keeps_digests)
        return;
    const uint8_t *data = tpcd_fetch(work, device, bytes);
    if (!tpcd_wait(work) || !data)
        return;
    uint64_t digest = work->result->digest[stage] + bytes;
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ data[i]) * fnv_prime;
    work->result->digest[stage] = digest;
}

void *tpcd_fetch_result(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes)
{
    tpcd_digest(work, stage, device, bytes);
    return tpcd_fetch(work, device, bytes);
}

double tpcd_now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void tpcd_book_time(tpcd_work *work, tpcd_stage stage)
{
    tpcd_wait(work);
    const double now = tpcd_now_s();
    work->result->seconds[stage] += now - work->stage_start_s;
    work->stage_start_s = now;
}

int tpcd_bits_below(uint64_t count)
{
    return count > 2 ? 64 - __builtin_clzll(count - 1) : 1;
}
