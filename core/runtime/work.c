#include "core/runtime/work.h"

#include <stdlib.h>

#include "core/runtime/utility_kernels.h"

void tpcd_work_init(tpcd_work *work, tpcd_backend *backend, tpcd_stream *stream, size_t block_bytes)
{
    *work = (tpcd_work){.backend = backend, .commands = {.backend = backend, .stream = stream}};
    const tpcd_arena empty = {.commands = &work->commands, .block_bytes = block_bytes};
    work->lasting = work->kept = work->stage = work->scratch = work->host = empty;
    work->host.kind = TPCD_MEMORY_HOST;
}

static void each_frame_arena(tpcd_work *work, void (*act)(tpcd_arena *))
{
    act(&work->kept);
    act(&work->stage);
    act(&work->scratch);
    act(&work->host);
}

void tpcd_work_release_memory(tpcd_work *work)
{
    each_frame_arena(work, tpcd_arena_free);
}

void tpcd_work_reset_memory(tpcd_work *work)
{
    each_frame_arena(work, tpcd_arena_reset);
}

void tpcd_work_free(tpcd_work *work)
{
    tpcd_work_release_memory(work);
    tpcd_arena_free(&work->lasting);
    tpcd_commands_free(&work->commands);
    free(work->counts.values.items);
    free(work->counts.pending.items);
    free(work->counts.late.items);
}

void tpcd_begin_work(tpcd_work *work, const tpcd_frame *frame)
{
    work->frame = frame;
    work->measured = (tpcd_measurements){0};
    work->failed = false;
    work->counts.forecast = NULL;
    work->counts.halted = NULL;
    work->counts.values.count = work->counts.pending.count = work->counts.late.count = 0;
    if (work->keeps_time)
        tpcd_commands_add(&work->commands, (tpcd_call){.kind = TPCD_CALL_LAP});
}

void *tpcd_take(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size)
{
    if (work->failed)
        return NULL;
    void *memory = tpcd_arena_take(arena, count * size);
    if (!memory)
        TPCD_WORK_FAIL_AS(work, TPCD_ERROR_NO_MEMORY,
                          "out of memory: the %s back end has no room for %zu MiB more",
                          work->backend->name, (count * size >> 20) + 1);
    return memory;
}

void *tpcd_take_zeroed(tpcd_work *work, tpcd_arena *arena, size_t count, size_t size)
{
    void *memory = tpcd_take(work, arena, count, size);
    tpcd_zero(work, memory, count * size);
    return memory;
}

static void call(tpcd_work *work, tpcd_call wanted)
{
    if (!work->failed)
        tpcd_commands_add(&work->commands, wanted);
}

void tpcd_zero(tpcd_work *work, void *device, size_t bytes)
{
    if (bytes)
        call(work, (tpcd_call){TPCD_CALL_ZERO, device, .size = bytes});
}

void tpcd_upload(tpcd_work *work, void *device, const void *host, size_t bytes)
{
    if (bytes)
        call(work, (tpcd_call){TPCD_CALL_UPLOAD, device, host, .size = bytes});
}

static uint32_t as_items(tpcd_work *work, size_t count)
{
    if (count > UINT32_MAX)
        TPCD_WORK_FAIL(work, "the frame is too large: a step has %zu items, over 2^32", count);
    return (uint32_t)count;
}

void tpcd_launch_over(tpcd_work *work, tpcd_bound_kernel bound, tpcd_extent extent)
{
    if (extent.count.upper_bound)
        call(work, (tpcd_call){TPCD_CALL_LAUNCH, .source = bound.args, .size = bound.args_bytes,
                               .kernel = bound.kernel, .extent = extent});
}

void tpcd_launch_on(tpcd_work *work, tpcd_bound_kernel bound, tpcd_count count)
{
    tpcd_launch_over(work, bound, (tpcd_extent){count, work->counts.halted});
}

void tpcd_launch(tpcd_work *work, tpcd_bound_kernel bound, size_t count)
{
    tpcd_launch_on(work, bound, tpcd_exactly(as_items(work, count)));
}

void tpcd_sort(tpcd_work *work, uint64_t *keys, uint32_t *values, tpcd_count count, int key_bits)
{
    const tpcd_pad_args args = {keys, UINT64_MAX >> (64 - key_bits), {count, work->counts.halted}};
    if (work->counts.forecast)
        tpcd_launch_over(work, TPCD_BIND(pad_keys, &args),
                         (tpcd_extent){tpcd_exactly(count.upper_bound), NULL});
    if (count.upper_bound)
        call(work, (tpcd_call){TPCD_CALL_SORT, values, .size = count.upper_bound, .keys = keys,
                               .key_bits = key_bits});
}

bool tpcd_wait(tpcd_work *work)
{
    tpcd_error error;
    tpcd_command_buffer *commands = &work->commands;
    tpcd_commands_submit(&commands, 1);
    commands->made.waits++;
    if (work->backend->ops->wait(commands->stream, &error))
        return !work->failed;
    /* A broken GPU refuses allocations too, and only its wait tells why. */
    if (!work->failed || error.code == TPCD_ERROR_GPU)
        work->error = error;
    work->failed = true;
    return false;
}

void tpcd_download(tpcd_work *work, void *host, const void *device, size_t bytes)
{
    if (bytes)
        call(work, (tpcd_call){TPCD_CALL_DOWNLOAD, host, device, .size = bytes});
}

void *tpcd_fetch(tpcd_work *work, void *device, size_t bytes)
{
    if (work->backend->host_is_device)
        return device;
    void *copy = tpcd_take(work, &work->host, bytes, 1);
    tpcd_download(work, copy, device, bytes);
    return copy;
}

void *tpcd_fetch_rows(tpcd_work *work, void *device, tpcd_count rows, size_t row_bytes)
{
    const size_t bytes = rows.upper_bound * row_bytes, large = work->backend->late_download_bytes;
    tpcd_device_counts *counts = &work->counts;
    if (!rows.actual || !large || bytes < large || !TPCD_RESERVE(counts->late, 1))
        return tpcd_fetch(work, device, bytes);
    void *copy = tpcd_take(work, &work->host, bytes, 1);
    counts->late.items[counts->late.count++] = (tpcd_late_download){copy, device, rows, row_bytes};
    return copy;
}

uint32_t *tpcd_take_counts(tpcd_work *work, size_t count)
{
    return TPCD_TAKE_ZEROED(work, scratch, uint32_t, count + 1);
}

void tpcd_scan(tpcd_work *work, uint32_t *counts, size_t count)
{
    if (count)
        call(work, (tpcd_call){TPCD_CALL_SCAN, counts, .size = as_items(work, count + 1)});
}

void tpcd_digest(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes)
{
    static const uint64_t fnv_prime = 0x100000001b3U;
    if (!work->keeps_digests)
        return;
    const uint8_t *data = tpcd_fetch(work, device, bytes);
    if (!tpcd_wait(work) || !data)
        return;
    uint64_t digest = work->measured.digest[stage] + bytes;
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ data[i]) * fnv_prime;
    work->measured.digest[stage] = digest;
}

void *tpcd_fetch_result_if(tpcd_work *work, bool wanted, tpcd_stage stage, void *device,
                           tpcd_count rows, size_t row_bytes)
{
    tpcd_digest(work, stage, device, rows.upper_bound * row_bytes);
    return wanted || work->backend->host_is_device ? tpcd_fetch_rows(work, device, rows, row_bytes)
                                                   : NULL;
}

void *tpcd_fetch_result(tpcd_work *work, tpcd_stage stage, void *device, size_t bytes)
{
    return tpcd_fetch_result_if(work, true, stage, device, tpcd_exactly(1), bytes);
}

void tpcd_take_table(tpcd_work *work, tpcd_side_table_id id, void *table, size_t rows)
{
    const tpcd_columns all = tpcd_schema.side[id].columns;
    for (const tpcd_column *c = all.column; c < all.column + all.count; c++)
        tpcd_column_set(c, table, tpcd_take(work, &work->kept, rows, c->bytes));
}

void tpcd_fetch_table(tpcd_work *work, tpcd_side_table_id id, void *table, size_t rows)
{
    const tpcd_side_table *side = &tpcd_schema.side[id];
    const tpcd_columns all = side->columns;
    for (const tpcd_column *c = all.column; c < all.column + all.count; c++)
        tpcd_column_set(
            c, table,
            tpcd_fetch_result(work, side->stage, tpcd_column_get(c, table), rows * c->bytes));
}

void tpcd_book_time(tpcd_work *work, tpcd_stage stage)
{
    if (work->keeps_time)
        call(work, (tpcd_call){TPCD_CALL_LAP, .target = &work->measured.seconds[stage]});
}

int tpcd_bits_below(uint64_t count)
{
    return count > 2 ? 64 - __builtin_clzll(count - 1) : 1;
}
