/* A stream here does each call at once, on all the pool's threads. */
#include "core/cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/base/processor.h"
#include "core/cpu/kernel_table.h"
#include "core/cpu/primitives.h"

enum {
    BLOCK_BYTES = 256 << 20, /* address space only: a page costs memory once it is written */
};

typedef struct {
    tpcd_backend base;
    const tpcd_cpu_kernel *kernels;
} cpu_backend;

typedef struct {
    const cpu_backend *cpu;
    bool out_of_memory;
    double last_lap;
} cpu_stream;

static const cpu_backend *cpu_of(tpcd_stream *stream)
{
    return ((cpu_stream *)stream)->cpu;
}

static void destroy(tpcd_backend *backend)
{
    tpcd_pool_destroy(backend->pool);
    free(backend);
}

static tpcd_stream *open_stream(tpcd_backend *backend, tpcd_error *error)
{
    cpu_stream *stream = malloc(sizeof *stream);
    if (stream)
        *stream = (cpu_stream){.cpu = (cpu_backend *)backend};
    else
        TPCD_FAIL_NO_MEMORY(error, "a stream");
    return (tpcd_stream *)stream;
}

static void close_stream(tpcd_stream *stream)
{
    free(stream);
}

#ifdef __SANITIZE_ADDRESS__
/* Every buffer comes from malloc on its own, so that the sanitizer knows its ends. */
static const bool SEPARATE_BUFFERS = true;
#else
static const bool SEPARATE_BUFFERS = false;
#endif

static void *allocate(tpcd_stream *stream, tpcd_memory_kind kind, size_t bytes)
{
    (void)stream;
    return SEPARATE_BUFFERS ? malloc(bytes) : tpcd_map_pages(bytes, kind == TPCD_MEMORY_DEVICE);
}

static void release(tpcd_stream *stream, tpcd_memory_kind kind, void *memory, size_t bytes)
{
    (void)stream, (void)kind;
    if (SEPARATE_BUFFERS)
        free(memory);
    else
        tpcd_unmap_pages(memory, bytes);
}

/* A sort frees its own. */
static void release_scratch(tpcd_stream *stream)
{
    (void)stream;
}

static void copy(tpcd_stream *stream, void *to, const void *from, size_t bytes)
{
    (void)stream;
    memcpy(to, from, bytes);
}

static void zero(tpcd_stream *stream, void *memory, size_t bytes)
{
    tpcd_cpu_zero(cpu_of(stream)->base.pool, memory, bytes);
}

typedef struct {
    const tpcd_cpu_kernel *kernel;
    const void *args;
    size_t count, piece_items;
} launching;

static void run_piece(void *context, size_t index, int worker)
{
    (void)worker;
    const launching *l = context;
    const size_t begin = index * l->piece_items;
    l->kernel->run(l->args, (uint32_t)begin, (uint32_t)TPCD_MIN(begin + l->piece_items, l->count));
}

static void launch_part(tpcd_stream *stream, tpcd_kernel kernel, const void *args, uint32_t count)
{
    const cpu_backend *cpu = cpu_of(stream);
    const tpcd_cpu_kernel *entry = &cpu->kernels[kernel];
    const size_t threads = (size_t)tpcd_pool_threads(cpu->base.pool), least = entry->least_items;
    const size_t pieces = threads > 1 ? threads * entry->pieces_per_thread : 1;
    launching l = {entry, args, count, (count / pieces / least + 1) * least};
    if (!((cpu_stream *)stream)->out_of_memory)
        tpcd_pool_run(cpu->base.pool, run_piece, &l, (count + l.piece_items - 1) / l.piece_items);
}

static void launch(tpcd_stream *stream, tpcd_kernel kernel, const tpcd_part *parts, int count)
{
    for (int i = 0; i < count; i++)
        launch_part(stream, kernel, parts[i].args, tpcd_items_in(parts[i].extent));
}

static void scan(tpcd_stream *stream, uint32_t *values, uint32_t count)
{
    tpcd_cpu_scan(cpu_of(stream)->base.pool, values, count);
}

static void sort(tpcd_stream *stream, uint64_t *keys, uint32_t *values, uint32_t count,
                 int key_bits)
{
    if (!tpcd_cpu_sort(cpu_of(stream)->base.pool, keys, values, count, key_bits))
        ((cpu_stream *)stream)->out_of_memory = true;
}

static void lap(tpcd_stream *stream, double *seconds)
{
    cpu_stream *self = (cpu_stream *)stream;
    const double now = tpcd_seconds();
    if (seconds)
        *seconds += now - self->last_lap;
    self->last_lap = now;
}

static bool wait_for(tpcd_stream *stream, tpcd_error *error)
{
    cpu_stream *self = (cpu_stream *)stream;
    const bool failed = self->out_of_memory;
    self->out_of_memory = false; /* the next frame may fit */
    return !failed || TPCD_FAIL_NO_MEMORY(error, "sorting");
}

static const tpcd_backend_ops cpu_ops = {
    destroy, open_stream, close_stream, allocate, release, release_scratch, copy, copy,
    zero,    launch,      scan,         sort,     lap,     wait_for};

int tpcd_cpu_widest_lanes(void)
{
#ifdef __x86_64__
    if (!tpcd_has_avx2())
        return 1;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")
               ? 16
               : 8;
#else
    return 1;
#endif
}

tpcd_backend *tpcd_cpu_create_with(int threads, const tpcd_cpu_kernel *kernels, tpcd_error *error)
{
    if (threads < 1 || threads > TPCD_MAX_THREADS) {
        tpcd_fail(error, "%d threads: there can be 1 to %d", threads, TPCD_MAX_THREADS);
        return NULL;
    }
    cpu_backend *cpu = malloc(sizeof *cpu);
    if (!cpu) {
        TPCD_FAIL_NO_MEMORY(error, "the CPU back end");
        return NULL;
    }
    *cpu = (cpu_backend){.base = {.ops = &cpu_ops,
                                  .name = "cpu",
                                  .streams = 1,
                                  .host_is_device = true,
                                  .block_bytes = SEPARATE_BUFFERS ? 0 : BLOCK_BYTES,
                                  .pool = tpcd_pool_create(threads, error)},
                         .kernels = kernels};
    if (!cpu->base.pool) {
        free(cpu);
        return NULL;
    }
    return &cpu->base;
}

tpcd_backend *tpcd_cpu_create(int threads, int lanes, tpcd_error *error)
{
    const int widest = tpcd_cpu_widest_lanes();
    lanes = lanes ? lanes : widest;
    if ((lanes != 1 && lanes != 8 && lanes != 16) || lanes > widest) {
        tpcd_fail(error, "%d lanes: this CPU can run %s", lanes,
                  widest == 16 ? "1, 8 or 16" : (widest == 8 ? "1 or 8" : "only 1"));
        return NULL;
    }
    const tpcd_cpu_kernel *kernels = tpcd_cpu_kernels_1;
#ifdef __x86_64__
    if (lanes > 1)
        kernels = lanes == 16 ? tpcd_cpu_kernels_16 : tpcd_cpu_kernels_8;
#endif
    tpcd_backend *backend = tpcd_cpu_create_with(threads, kernels, error);
    if (backend) {
        backend->uses_avx2 = lanes > 1;
        (void)snprintf(backend->description, sizeof backend->description, "%d thread%s, %s",
                       threads, threads == 1 ? "" : "s",
                       lanes == 16 ? "16 lanes (AVX-512)"
                                   : (lanes == 8 ? "8 lanes (AVX2)" : "1 lane"));
    }
    return backend;
}
