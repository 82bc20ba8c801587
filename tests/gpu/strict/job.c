#include "tests/gpu/strict/job.h"

#include <stdlib.h>

#include "core/base/clock.h"

enum { SLICES_PER_LAUNCH = 8, KEY_BITS = 64 };

static const char *name_of(const strict_job *job)
{
    static const char *const names[] = {"upload", "download", "zero", NULL, "scan", "sort", "lap"};
    return job->kind == STRICT_LAUNCH ? job->kernel->name : names[job->kind];
}

static bool on_device(const strict_job *job, const strict_memory *memory, const void *data,
                      size_t item_bytes, tpcd_error *error)
{
    if (!strict_holds(memory, TPCD_MEMORY_DEVICE, data, job->count * item_bytes))
        return tpcd_fail(error, "%s: %zu bytes are not within one device buffer of this stream",
                         name_of(job), job->count * item_bytes);
    return (uintptr_t)data % item_bytes == 0 ||
           tpcd_fail(error, "%s: the array is misaligned", name_of(job));
}

/* On a copy, since GCC 12 also clears bytes that are no padding in a struct with a long array. */
static bool check_arguments(const strict_job *job, tpcd_error *error)
{
    const size_t bytes = job->kernel->args_bytes, count = bytes / sizeof(uintptr_t);
    uintptr_t *words = memcpy(strict_calloc(1, bytes), job->args, bytes);
    if (job->kernel->clear_padding)
        job->kernel->clear_padding(words);
    size_t at = 0;
    while (at < count && !strict_is_host_address(words[at]))
        at++;
    free(words);
    return at == count || tpcd_fail(error, "%s: byte %zu of the arguments holds a host address",
                                    name_of(job), at * sizeof *words);
}

bool strict_job_check(const strict_job *job, const strict_memory *memory, tpcd_error *error)
{
    if (job->count == 0)
        return tpcd_fail(error, "%s: size 0", name_of(job));
    switch (job->kind) {
    case STRICT_UPLOAD:
        if (strict_holds(memory, TPCD_MEMORY_DEVICE, job->source, 1))
            return tpcd_fail(error, "upload: the source is device memory");
        return on_device(job, memory, job->target, 1, error);
    case STRICT_DOWNLOAD:
        if (!strict_holds(memory, TPCD_MEMORY_HOST, job->target, job->count))
            return tpcd_fail(error, "download: the target is not within one pinned buffer");
        return on_device(job, memory, job->source, 1, error);
    case STRICT_ZERO:
        return on_device(job, memory, job->target, 1, error);
    case STRICT_LAP:
        return true;
    case STRICT_LAUNCH:
        if (strict_is_host_address((uintptr_t)job->extent.count.actual) ||
            strict_is_host_address((uintptr_t)job->extent.halted))
            return tpcd_fail(error, "%s: the extent holds a host address", name_of(job));
        return check_arguments(job, error);
    case STRICT_SORT:
        if (job->key_bits < 1 || job->key_bits > KEY_BITS)
            return tpcd_fail(error, "sort: keys of %d bits", job->key_bits);
        if (!on_device(job, memory, job->keys, sizeof *job->keys, error))
            return false;
        break;
    case STRICT_SCAN:
        break;
    }
    return on_device(job, memory, job->target, sizeof(uint32_t), error);
}

static void shuffle(uint32_t *order, size_t count, tpcd_random *random)
{
    for (size_t i = 0; i < count; i++) {
        const size_t other = tpcd_random_bits(random) % (i + 1);
        order[i] = order[other];
        order[other] = (uint32_t)i;
    }
}

static void run_blocks(const strict_job *job, size_t end, uint8_t poison, tpcd_random *random)
{
    static_assert((TPCD_BLOCK_THREADS & (TPCD_BLOCK_THREADS - 1)) == 0, "XOR must permute them");
    const strict_kernel *kernel = job->kernel;
    void *shared = strict_calloc(1, kernel->shared_bytes);
    uint32_t threads[TPCD_BLOCK_THREADS] = {0};
    shuffle(threads, TPCD_BLOCK_THREADS, random);
    for (size_t i = job->done; i < end; i++) {
        memset(shared, poison, kernel->shared_bytes);
        for (int phase = 0; phase < kernel->phases; phase++) {
            /* A new order for each phase, at less than a shuffle's cost. */
            const uint32_t mask = tpcd_random_bits(random) % TPCD_BLOCK_THREADS;
            for (int t = 0; t < TPCD_BLOCK_THREADS; t++)
                kernel->phase(
                    job->args, shared,
                    (tpcd_block_thread){job->order[i], threads[t] ^ mask, TPCD_BLOCK_THREADS},
                    phase);
        }
    }
    free(shared);
}

static void run_launch_slice(strict_job *job, const strict_memory *memory, tpcd_random *random)
{
    if (!job->order) {
        job->count = tpcd_items_in(job->extent);
        job->order = strict_calloc(job->count + 1, sizeof *job->order);
        shuffle(job->order, job->count, random);
        if (job->corrupt && job->count)
            strict_take_snapshot(memory);
    }
    const size_t end = TPCD_MIN(job->done + job->count / SLICES_PER_LAUNCH + 1, job->count);
    if (job->kernel->phase)
        run_blocks(job, end, memory->poison, random);
    else
        for (size_t i = job->done; i < end; i++)
            job->kernel->item(job->args, job->order[i], (uint32_t)job->count);
    job->done = end;
    if (job->corrupt && end && end == job->count)
        strict_corrupt_a_change(memory);
}

static void run_lap(double *seconds, double *last_lap)
{
    const double now = tpcd_seconds();
    if (seconds)
        *seconds += now - *last_lap;
    *last_lap = now;
}

static void run_scan(uint32_t *values, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t value = values[i];
        values[i] = sum;
        sum += value;
    }
}

typedef struct {
    uint64_t key;
    uint32_t place, value;
} pair;

static int compare_pairs(const void *left, const void *right)
{
    const pair *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static bool run_sort(const strict_job *job, tpcd_error *error)
{
    uint32_t *values = job->target;
    for (size_t i = 0; job->key_bits < KEY_BITS && i < job->count; i++)
        if (job->keys[i] >> job->key_bits)
            return tpcd_fail(error, "sort: key %zu has more than %d bits", i, job->key_bits);
    pair *pairs = strict_calloc(job->count, sizeof *pairs);
    for (size_t i = 0; i < job->count; i++)
        pairs[i] = (pair){job->keys[i], (uint32_t)i, values[i]};
    qsort(pairs, job->count, sizeof *pairs, compare_pairs);
    for (size_t i = 0; i < job->count; i++) {
        job->keys[i] = pairs[i].key;
        values[i] = pairs[i].value;
    }
    free(pairs);
    return true;
}

bool strict_job_run_slice(strict_job *job, const strict_memory *memory, tpcd_random *random,
                          tpcd_error *error)
{
    switch (job->kind) {
    case STRICT_LAP:
        run_lap(job->target, job->last_lap);
        break;
    case STRICT_LAUNCH:
        if (tpcd_items_in(job->extent) > job->extent.count.upper_bound)
            return tpcd_fail(error, "%s: more items than the launch has room for", name_of(job));
        run_launch_slice(job, memory, random);
        return true;
    case STRICT_UPLOAD:
    case STRICT_DOWNLOAD:
        memcpy(job->target, job->source, job->count);
        break;
    case STRICT_ZERO:
        memset(job->target, 0, job->count);
        break;
    case STRICT_SCAN:
        run_scan(job->target, job->count);
        break;
    case STRICT_SORT:
        if (!run_sort(job, error))
            return false;
        break;
    }
    job->done = job->count;
    return true;
}

void strict_job_free(strict_job *job)
{
    free(job->args);
    free(job->order);
    free(job);
}
