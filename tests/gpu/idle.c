/* gpu/gpu.h for tpcd-idle, which measures what a node's host can carry. It must be given one frame
 * again and again. Each stream computes that on the CPU until its buffers have settled. From then
 * on it only copies the input into a ring, as for a GPU, and leaves the last result where it lies.
 */
#include <stdlib.h>

#include "core/base/spans.h"
#include "core/cpu/cpu.h"
#include "gpu/gpu.h"

enum {
    STREAMS = 3,
    RING_BYTES = 32 << 20,
    WHOLE_FRAME_LAUNCHES = 200, /* between two waits; only a frame on a forecast has so many */
    SETTLING_FRAMES = 2,
};

typedef struct {
    tpcd_stream *cpu;
    tpcd_pool *pool;
    int launches, whole_frames;
    size_t filled;
    char ring[RING_BYTES];
} idle_stream;

static const tpcd_backend_ops *cpu_ops;

static tpcd_stream *cpu_of(tpcd_stream *stream)
{
    return ((idle_stream *)stream)->cpu;
}

static bool works(tpcd_stream *stream)
{
    return ((idle_stream *)stream)->whole_frames < SETTLING_FRAMES;
}

static tpcd_stream *open_stream(tpcd_backend *backend, tpcd_error *error)
{
    idle_stream *stream = calloc(1, sizeof *stream);
    if (!stream || !(stream->cpu = cpu_ops->open_stream(backend, error)))
        abort();
    stream->pool = backend->pool;
    return (tpcd_stream *)stream;
}

static void close_stream(tpcd_stream *stream)
{
    cpu_ops->close_stream(cpu_of(stream));
    free(stream);
}

static void *allocate(tpcd_stream *stream, tpcd_memory_kind kind, size_t bytes)
{
    ((idle_stream *)stream)->whole_frames = 0;
    return cpu_ops->allocate(cpu_of(stream), kind, bytes);
}

static void upload(tpcd_stream *stream, void *device, const void *host, size_t bytes)
{
    idle_stream *self = (idle_stream *)stream;
    if (works(stream)) {
        memcpy(device, host, bytes);
        return;
    }
    for (size_t done = 0; done < bytes;) {
        const tpcd_span span = {(const char *)host + done,
                                TPCD_MIN(bytes - done, RING_BYTES - self->filled)};
        tpcd_join_spans(self->pool, self->ring + self->filled, &span, 1);
        self->filled = (self->filled + span.size) % RING_BYTES;
        done += span.size;
    }
}

static void download(tpcd_stream *stream, void *host, const void *device, size_t bytes)
{
    if (works(stream))
        memcpy(host, device, bytes);
}

static void zero(tpcd_stream *stream, void *device, size_t bytes)
{
    if (works(stream))
        memset(device, 0, bytes);
}

static void launch(tpcd_stream *stream, tpcd_kernel kernel, const tpcd_part *parts, int count)
{
    ((idle_stream *)stream)->launches++;
    if (works(stream))
        cpu_ops->launch(cpu_of(stream), kernel, parts, count);
}

static void scan(tpcd_stream *stream, uint32_t *values, uint32_t count)
{
    if (works(stream))
        cpu_ops->scan(cpu_of(stream), values, count);
}

static void sort(tpcd_stream *stream, uint64_t *keys, uint32_t *values, uint32_t count, int bits)
{
    if (works(stream))
        cpu_ops->sort(cpu_of(stream), keys, values, count, bits);
}

static bool wait_for(tpcd_stream *stream, tpcd_error *error)
{
    idle_stream *self = (idle_stream *)stream;
    self->whole_frames += works(stream) && self->launches >= WHOLE_FRAME_LAUNCHES;
    self->launches = 0;
    return cpu_ops->wait(self->cpu, error);
}

static void lap(tpcd_stream *stream, double *seconds)
{
    cpu_ops->lap(cpu_of(stream), seconds);
}

bool tpcd_gpu_compiled(void)
{
    return true;
}

tpcd_backend *tpcd_gpu_create(int threads, tpcd_error *error)
{
    static tpcd_backend_ops ops;
    tpcd_backend *backend = tpcd_cpu_create(threads, 1, error); /* a GPU has one lane */
    if (!backend)
        return NULL;
    cpu_ops = backend->ops;
    ops = (tpcd_backend_ops){cpu_ops->destroy,
                             open_stream,
                             close_stream,
                             allocate,
                             cpu_ops->release,
                             cpu_ops->release_scratch,
                             upload,
                             download,
                             zero,
                             launch,
                             scan,
                             sort,
                             lap,
                             wait_for};
    backend->ops = &ops;
    backend->name = "idle";
    backend->streams = STREAMS;
    backend->host_is_device = backend->uses_avx2 = false;
    return backend;
}
