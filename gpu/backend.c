/* The CUDA back end, on the first visible device. */
#include "gpu/gpu.h"

#include <stdlib.h>

#include "gpu/kernels.h"
#include "gpu/laps.h"
#include "gpu/primitives.h"
#include "gpu/profile.h"
#include "gpu/staging.h"

enum {
    STREAMS = 3, /* one frame each for upload, kernels and download */
    BLOCK_BYTES = 64 << 20,
    LATE_DOWNLOAD_BYTES = 4 << 20,
};

typedef struct {
    tpcd_backend base;
    bool profiling;
    tpcd_gpu_profile profile;
} gpu_backend;

typedef struct {
    cudaStream_t cuda;
    cudaEvent_t idle;
    tpcd_staging staging;
    bool uploading; /* a run of uploads is open */
    tpcd_gpu_timer timer;
    tpcd_gpu_laps laps;

    void *scratch; /* for scan and sort */
    size_t scratch_bytes;

    cudaError_t status; /* the first failure, and where it showed */
    const char *failed_at;
} gpu_stream;

static bool check(gpu_stream *stream, cudaError_t status, const char *what)
{
    if (status == cudaSuccess)
        return true;
    (void)cudaGetLastError(); /* clears it, or CUB would take it for a failure of its own */
    if (stream->status == cudaSuccess) {
        stream->status = status;
        stream->failed_at = what;
    }
    return false;
}

static bool report(const gpu_stream *stream, tpcd_error *error)
{
    const tpcd_error_code code =
        stream->status == cudaErrorMemoryAllocation ? TPCD_ERROR_NO_MEMORY : TPCD_ERROR_GPU;
    return stream->status == cudaSuccess ||
           tpcd_fail_as(error, code, "CUDA failed at or before %s: %s (error %d)",
                        stream->failed_at, cudaGetErrorString(stream->status), (int)stream->status);
}

static bool start_timer(gpu_stream *stream)
{
    return stream->status == cudaSuccess &&
           check(stream, tpcd_gpu_timer_start(&stream->timer, stream->cuda), "profiling");
}

static void end(gpu_stream *stream, cudaError_t status, int operation)
{
    if (check(stream, status, tpcd_gpu_operation_name(operation)) && stream->status == cudaSuccess)
        check(stream, tpcd_gpu_timer_stop(&stream->timer, stream->cuda, operation), "profiling");
}

static void end_uploads(gpu_stream *stream)
{
    if (stream->uploading)
        end(stream, tpcd_staging_flush(&stream->staging), TPCD_GPU_UPLOAD);
    stream->uploading = false;
}

/* Opens any operation but an upload. False if it is to be skipped. */
static bool begin(gpu_stream *stream)
{
    end_uploads(stream);
    return start_timer(stream);
}

/* Sleeps on an event, where cudaStreamSynchronize would spin on a core. It runs also after a
 * failure, since work that was queued before it may still be using the caller's memory. */
static void drain(gpu_stream *stream)
{
    end_uploads(stream);
    if (!check(stream, cudaEventRecord(stream->idle, stream->cuda), "a wait") ||
        !check(stream, cudaEventSynchronize(stream->idle), "a wait"))
        check(stream, cudaStreamSynchronize(stream->cuda), "a wait");
    check(stream, tpcd_gpu_timer_collect(&stream->timer), "profiling");
    check(stream, tpcd_gpu_laps_collect(&stream->laps), "a lap");
}

static bool wait_for(tpcd_stream *handle, tpcd_error *error)
{
    gpu_stream *stream = (gpu_stream *)handle;
    drain(stream);
    const bool succeeded = report(stream, error);
    if (stream->status == cudaErrorMemoryAllocation)
        stream->status = cudaSuccess; /* the device is unharmed, and the next frame may fit */
    return succeeded;
}

static void close_stream(tpcd_stream *handle)
{
    gpu_stream *stream = (gpu_stream *)handle;
    if (stream->idle) {
        drain(stream);
        cudaEventDestroy(stream->idle);
    }
    if (stream->scratch)
        cudaFree(stream->scratch);
    tpcd_gpu_timer_free(&stream->timer);
    tpcd_gpu_laps_free(&stream->laps);
    tpcd_staging_free(&stream->staging);
    if (stream->cuda)
        cudaStreamDestroy(stream->cuda);
    free(stream);
}

static tpcd_stream *open_stream(tpcd_backend *backend, tpcd_error *error)
{
    static const char what[] = "opening a stream";
    static const unsigned event_flags = cudaEventBlockingSync | cudaEventDisableTiming;
    gpu_backend *gpu = (gpu_backend *)backend;
    gpu_stream *stream = calloc(1, sizeof *stream);
    if (!stream) {
        TPCD_FAIL_NO_MEMORY(error, "a stream");
        return NULL;
    }
    stream->timer.profile = gpu->profiling ? &gpu->profile : NULL;
    if (check(stream, cudaStreamCreateWithFlags(&stream->cuda, cudaStreamNonBlocking), what) &&
        check(stream, cudaEventCreateWithFlags(&stream->idle, event_flags), what) &&
        check(stream, tpcd_staging_init(&stream->staging, stream->cuda, backend->pool), what))
        return (tpcd_stream *)stream;
    report(stream, error);
    close_stream((tpcd_stream *)stream);
    return NULL;
}

static void *allocate(tpcd_stream *handle, tpcd_memory_kind kind, size_t bytes)
{
    /* With the spare byte no two buffers adjoin, so staging never joins uploads across two. */
    void *memory = NULL;
    const cudaError_t status =
        kind == TPCD_MEMORY_HOST ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes + 1);
    if (status == cudaErrorMemoryAllocation)
        (void)cudaGetLastError();
    else
        check((gpu_stream *)handle, status, "an allocation");
    return status == cudaSuccess ? memory : NULL;
}

static void release(tpcd_stream *handle, tpcd_memory_kind kind, void *memory, size_t bytes)
{
    (void)bytes;
    gpu_stream *stream = (gpu_stream *)handle;
    drain(stream);
    check(stream, kind == TPCD_MEMORY_HOST ? cudaFreeHost(memory) : cudaFree(memory), "a release");
}

static void upload(tpcd_stream *handle, void *device, const void *host, size_t bytes)
{
    gpu_stream *stream = (gpu_stream *)handle;
    stream->uploading = stream->uploading || start_timer(stream);
    if (stream->status == cudaSuccess)
        check(stream, tpcd_staging_add(&stream->staging, device, host, bytes), "upload");
}

static void download(tpcd_stream *handle, void *host, const void *device, size_t bytes)
{
    gpu_stream *stream = (gpu_stream *)handle;
    if (begin(stream))
        end(stream, cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream->cuda),
            TPCD_GPU_DOWNLOAD);
}

static void zero(tpcd_stream *handle, void *device, size_t bytes)
{
    gpu_stream *stream = (gpu_stream *)handle;
    if (begin(stream))
        end(stream, cudaMemsetAsync(device, 0, bytes, stream->cuda), TPCD_GPU_ZERO);
}

static cudaError_t launch_parts(gpu_stream *stream, const tpcd_gpu_kernel *entry,
                                const tpcd_part *parts, size_t count)
{
    tpcd_extent extents[TPCD_MAX_FRAMES_TOGETHER] = {0};
    _Alignas(max_align_t) char args[TPCD_GPU_ARGS_BYTES];
    uint32_t upper_bound = 0;
    memset(args, 0, entry->batch_slots * entry->args_bytes);
    for (size_t i = 0; i < count; i++) {
        extents[i] = parts[i].extent;
        memcpy(args + i * entry->args_bytes, parts[i].args, entry->args_bytes);
        upper_bound = TPCD_MAX(upper_bound, extents[i].count.upper_bound);
    }
    const dim3 blocks = {(upper_bound - 1) / entry->items_per_block + 1, (unsigned)count, 1};
    const dim3 threads = {entry->threads_per_block, 1, 1};
    void *parameters[] = {extents, args};
    return cudaLaunchKernel(entry->function, blocks, threads, parameters, 0, stream->cuda);
}

static void launch(tpcd_stream *handle, tpcd_kernel kernel, const tpcd_part *parts, int count)
{
    gpu_stream *stream = (gpu_stream *)handle;
    const tpcd_gpu_kernel *entry = &tpcd_gpu_kernels[kernel];
    for (size_t done = 0; done < (size_t)count && begin(stream); done += entry->batch_slots)
        end(stream,
            launch_parts(stream, entry, parts + done, TPCD_MIN(count - done, entry->batch_slots)),
            (int)kernel);
}

static void lap(tpcd_stream *handle, double *seconds)
{
    gpu_stream *stream = (gpu_stream *)handle;
    end_uploads(stream);
    if (stream->laps.count == TPCD_GPU_MAX_LAPS)
        drain(stream);
    if (stream->status == cudaSuccess)
        check(stream, tpcd_gpu_laps_add(&stream->laps, stream->cuda, seconds), "a lap");
}

static void release_scratch(tpcd_stream *handle)
{
    gpu_stream *stream = (gpu_stream *)handle;
    if (stream->scratch)
        release(handle, TPCD_MEMORY_DEVICE, stream->scratch, stream->scratch_bytes);
    stream->scratch = NULL;
}

static bool reserve_scratch(gpu_stream *stream, size_t bytes)
{
    if (stream->scratch && bytes <= stream->scratch_bytes)
        return true;
    release_scratch((tpcd_stream *)stream);
    /* Half as much again, since freeing memory stalls all streams. */
    stream->scratch_bytes = bytes + bytes / 2;
    stream->scratch = allocate((tpcd_stream *)stream, TPCD_MEMORY_DEVICE, stream->scratch_bytes);
    return stream->scratch || check(stream, cudaErrorMemoryAllocation, "a scan or sort");
}

static void scan(tpcd_stream *handle, uint32_t *values, uint32_t count)
{
    gpu_stream *stream = (gpu_stream *)handle;
    size_t bytes = 0;
    if (check(stream, tpcd_gpu_scan(NULL, &bytes, values, count, stream->cuda), "scan") &&
        reserve_scratch(stream, bytes) && begin(stream))
        end(stream, tpcd_gpu_scan(stream->scratch, &bytes, values, count, stream->cuda),
            TPCD_GPU_SCAN);
}

static void sort(tpcd_stream *handle, uint64_t *keys, uint32_t *values, uint32_t count,
                 int key_bits)
{
    gpu_stream *stream = (gpu_stream *)handle;
    cudaStream_t cuda = stream->cuda;
    size_t bytes = 0;
    if (check(stream, tpcd_gpu_sort(NULL, &bytes, keys, values, count, key_bits, cuda), "sort") &&
        reserve_scratch(stream, bytes) && begin(stream))
        end(stream, tpcd_gpu_sort(stream->scratch, &bytes, keys, values, count, key_bits, cuda),
            TPCD_GPU_SORT);
}

static void destroy(tpcd_backend *backend)
{
    gpu_backend *gpu = (gpu_backend *)backend;
    if (gpu->profiling)
        tpcd_gpu_profile_print(&gpu->profile, stderr);
    tpcd_pool_destroy(backend->pool);
    free(gpu);
}

static const tpcd_backend_ops gpu_ops = {
    destroy, open_stream, close_stream, allocate, release, release_scratch, upload, download,
    zero,    launch,      scan,         sort,     lap,     wait_for};

static bool switched_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

static bool find_device(struct cudaDeviceProp *device, tpcd_error *error)
{
    int devices = 0; /* left unwritten where there is no driver */
    cudaError_t status = cudaGetDeviceCount(&devices);
    if (status == cudaErrorInsufficientDriver)
        return tpcd_fail_as(error, TPCD_ERROR_NO_GPU,
                            "no NVIDIA driver, or one too old for CUDA %d", CUDART_VERSION / 1000);
    if (status == cudaErrorNoDevice || (status == cudaSuccess && devices == 0))
        return tpcd_fail_as(error, TPCD_ERROR_NO_GPU, "the NVIDIA driver shows no GPU");
    if (status == cudaSuccess)
        status = cudaGetDeviceProperties(device, 0);
    return status == cudaSuccess ||
           tpcd_fail_as(error, TPCD_ERROR_GPU, "CUDA cannot start: %s (error %d)",
                        cudaGetErrorString(status), (int)status);
}

/* CUDA loads a kernel at its first use. Doing that now finds a card that has no code, and spares
 * the first frame the delay. */
static bool load_kernels(const struct cudaDeviceProp *device, tpcd_error *error)
{
    for (int i = 0; i < TPCD_KERNEL_COUNT; i++) {
        struct cudaFuncAttributes attributes;
        const cudaError_t status = cudaFuncGetAttributes(&attributes, tpcd_gpu_kernels[i].function);
        if (status != cudaSuccess)
            return tpcd_fail_as(error, TPCD_ERROR_GPU,
                                "%s (compute capability %d.%d) cannot load kernel %s: %s",
                                device->name, device->major, device->minor,
                                tpcd_gpu_operation_name(i), cudaGetErrorString(status));
    }
    return true;
}

bool tpcd_gpu_compiled(void)
{
    return true;
}

tpcd_backend *tpcd_gpu_create(int threads, tpcd_error *error)
{
    struct cudaDeviceProp device = {0};
    if (!find_device(&device, error) || !load_kernels(&device, error))
        return NULL;
    gpu_backend *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        TPCD_FAIL_NO_MEMORY(error, "the CUDA back end");
        return NULL;
    }
    gpu->profiling = switched_on("TPCD_GPU_PROFILE");
    gpu->base = (tpcd_backend){
        .ops = &gpu_ops,
        .name = "cuda",
        .streams = gpu->profiling ? 1 : STREAMS, /* overlapping work would blur the times */
        .block_bytes = switched_on("TPCD_GPU_SEPARATE_BUFFERS") ? 0 : BLOCK_BYTES,
        .late_download_bytes = LATE_DOWNLOAD_BYTES,
        .pool = tpcd_pool_create(threads, error),
    };
    if (!gpu->base.pool) {
        free(gpu);
        return NULL;
    }
    snprintf(gpu->base.description, sizeof gpu->base.description,
             "%.64s, compute capability %d.%d, %zu MiB", device.name, device.major, device.minor,
             device.totalGlobalMem >> 20);
    return &gpu->base;
}
