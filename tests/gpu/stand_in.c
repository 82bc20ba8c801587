#include "tests/gpu/stand_in.h"

#include <stdlib.h>

#include "core/pipeline/kernels.h"
#include "gpu/kernels.h"
#include "gpu/primitives.h"
#include "tests/gpu/strict/memory.h"
#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

enum { MAX_BUFFERS = 4096, SCRATCH_BYTES_PER_ITEM = 12 };

stand_in_state stand_in;

static tpcd_backend *device;
static tpcd_stream *queue;
static struct {
    void *memory;
    size_t bytes;
} buffers[MAX_BUFFERS];

/* Few batch slots, so that frames that run together need several launches. */
#define ENTRY(name, args, items_per_block)                                                         \
    {&strict_kernels[TPCD_KERNEL_##name], TPCD_GPU_THREADS_OF(name), items_per_block,              \
     sizeof(args), TPCD_MIN(TPCD_GPU_BATCH_SLOTS(args), 2)},
#define THREAD_ENTRY(name, args) ENTRY(name, args, TPCD_GPU_THREADS_OF(name))
#define WARP_ENTRY(name, args) ENTRY(name, args, TPCD_GPU_THREADS_OF(name) / TPCD_WARP_THREADS)
#define BLOCK_ENTRY(name, args) ENTRY(name, args, 1)
const tpcd_gpu_kernel tpcd_gpu_kernels[TPCD_KERNEL_COUNT] = {
    TPCD_KERNELS(THREAD_ENTRY, THREAD_ENTRY, THREAD_ENTRY, WARP_ENTRY, BLOCK_ENTRY)};

#define MAY_FAIL()                                                                                 \
    if (++stand_in.calls == stand_in.failing_call)                                                 \
    return stand_in.failure

void stand_in_open(void)
{
    tpcd_error error;
    stand_in = (stand_in_state){0};
    device = strict_create((strict_options){.seed = 2}, &error);
    queue = device->ops->open_stream(device, &error);
}

void stand_in_close(void)
{
    ck_assert_int_eq(stand_in.objects, 0);
    device->ops->close_stream(queue);
    device->ops->destroy(device);
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorMemoryAllocation ? "out of memory" : "a failure on purpose";
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    MAY_FAIL();
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device_number)
{
    MAY_FAIL();
    *prop = (struct cudaDeviceProp){.name = "a stand-in (no GPU)"};
    return device_number == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    MAY_FAIL();
    return attr && func ? cudaSuccess : cudaErrorInvalidValue;
}

static cudaError_t allocate(void **memory, tpcd_memory_kind kind, size_t bytes)
{
    MAY_FAIL();
    if (stand_in.largest_bytes && bytes > stand_in.largest_bytes)
        return cudaErrorMemoryAllocation;
    int i = 0;
    while (i < MAX_BUFFERS - 1 && buffers[i].memory)
        i++;
    *memory = buffers[i].memory = device->ops->allocate(queue, kind, bytes);
    buffers[i].bytes = bytes;
    stand_in.objects++;
    return cudaSuccess;
}

static cudaError_t release(void *memory, tpcd_memory_kind kind)
{
    int i = 0;
    while (i < MAX_BUFFERS - 1 && buffers[i].memory != memory)
        i++;
    device->ops->release(queue, kind, memory, buffers[i].bytes);
    buffers[i].memory = NULL;
    stand_in.objects--;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    return allocate(devPtr, TPCD_MEMORY_DEVICE, size);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return allocate(ptr, TPCD_MEMORY_HOST, size);
}

cudaError_t cudaFree(void *devPtr)
{
    return release(devPtr, TPCD_MEMORY_DEVICE);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return release(ptr, TPCD_MEMORY_HOST);
}

/* An event is the mark of the work before it. A stream is only its identity. */
static void *create_object(void)
{
    stand_in.objects++;
    return strict_calloc(1, sizeof(uint64_t));
}

static cudaError_t destroy_object(void *object)
{
    stand_in.objects--;
    free(object);
    return cudaSuccess;
}

/* The default stream, and any that waits for it, would keep frames from overlapping. */
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    MAY_FAIL();
    ck_assert(flags & cudaStreamNonBlocking);
    *pStream = create_object();
    return cudaSuccess;
}

static tpcd_stream *queue_of(cudaStream_t stream)
{
    if (!stream)
        ck_abort_msg("work on the default stream");
    return queue;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return destroy_object(stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    MAY_FAIL();
    ck_assert(flags & cudaEventBlockingSync);
    *event = create_object();
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return destroy_object(event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    MAY_FAIL();
    *(uint64_t *)event = strict_mark(queue_of(stream));
    return cudaSuccess;
}

static cudaError_t wait_for(uint64_t mark)
{
    tpcd_error error;
    if (!strict_wait_for_mark(queue, mark, &error))
        ck_abort_msg("%s", error.text);
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    MAY_FAIL();
    return wait_for(*(uint64_t *)event);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return wait_for(strict_mark(queue_of(stream)));
}

/* Each piece of work takes a millisecond. */
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    MAY_FAIL();
    *ms = (float)(*(uint64_t *)end - *(uint64_t *)start);
    return cudaSuccess;
}

static bool is_in_a_buffer(const void *memory, size_t bytes)
{
    for (int i = 0; i < MAX_BUFFERS; i++) {
        const uintptr_t offset = (uintptr_t)memory - (uintptr_t)buffers[i].memory;
        if (buffers[i].memory && offset < buffers[i].bytes && bytes <= buffers[i].bytes - offset)
            return true;
    }
    return false;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    MAY_FAIL();
    if (!is_in_a_buffer(src, count))
        ck_abort_msg("a copy from pageable memory");
    stand_in.copies_to_device += kind == cudaMemcpyHostToDevice;
    (kind == cudaMemcpyHostToDevice ? device->ops->upload : device->ops->download)(queue_of(stream),
                                                                                   dst, src, count);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    MAY_FAIL();
    device->ops->zero(queue_of(stream), devPtr, count);
    return value == 0 ? cudaSuccess : cudaErrorInvalidValue;
}

/* The grid must cover the items, with no block to spare. */
cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    MAY_FAIL();
    const strict_kernel *kernel = func;
    const tpcd_kernel id = (tpcd_kernel)(kernel - strict_kernels);
    const uint32_t per_block = tpcd_gpu_kernels[id].items_per_block;
    if (gridDim.y < 1 || gridDim.y > tpcd_gpu_kernels[id].batch_slots)
        return cudaErrorInvalidConfiguration;
    tpcd_part parts[TPCD_MAX_FRAMES_TOGETHER];
    uint32_t upper_bound = 0;
    for (unsigned i = 0; i < gridDim.y; i++) {
        parts[i] = (tpcd_part){(const char *)args[1] + i * kernel->args_bytes,
                               ((const tpcd_extent *)args[0])[i]};
        upper_bound = TPCD_MAX(upper_bound, parts[i].extent.count.upper_bound);
    }
    if (gridDim.x != (upper_bound + per_block - 1) / per_block ||
        blockDim.x != tpcd_gpu_kernels[id].threads_per_block ||
        gridDim.z * blockDim.y * blockDim.z != 1 || sharedMem != 0)
        return cudaErrorInvalidConfiguration;
    device->ops->launch(queue_of(stream), id, parts, (int)gridDim.y);
    return cudaSuccess;
}

/* States the need for scratch space, or writes all over the space given. */
static bool use_scratch(void *scratch, size_t *bytes, uint32_t count, cudaStream_t stream)
{
    const size_t need = (size_t)count * SCRATCH_BYTES_PER_ITEM;
    if (!scratch)
        *bytes = need;
    else if (*bytes < need)
        ck_abort_msg("too little scratch space");
    else
        device->ops->zero(queue_of(stream), scratch, *bytes);
    return scratch != NULL;
}

cudaError_t tpcd_gpu_scan(void *scratch, size_t *scratch_bytes, uint32_t *values, uint32_t count,
                          cudaStream_t stream)
{
    MAY_FAIL();
    if (use_scratch(scratch, scratch_bytes, count, stream))
        device->ops->scan(queue, values, count);
    return cudaSuccess;
}

cudaError_t tpcd_gpu_sort(void *scratch, size_t *scratch_bytes, uint64_t *keys, uint32_t *values,
                          uint32_t count, int key_bits, cudaStream_t stream)
{
    MAY_FAIL();
    if (use_scratch(scratch, scratch_bytes, count, stream))
        device->ops->sort(queue, keys, values, count, key_bits);
    return cudaSuccess;
}
