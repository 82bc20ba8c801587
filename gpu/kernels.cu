/* Wraps each kernel's body, and adds no arithmetic. Arguments are __grid_constant__, so that
 * taking their address does not copy them to every thread's stack. */
#include "gpu/kernels.h"

#include "core/pipeline/kernels.h"

enum { MAX_SHARED_BYTES = 48 << 10 };

template <typename T, size_t count> struct by_frame {
    T of[count];
};

#define KERNEL(name, args_type)                                                                    \
    static_assert(TPCD_GPU_BATCH_SLOTS(args_type) > 0, #name "'s arguments are too large");        \
    extern "C" __global__ void __launch_bounds__(TPCD_GPU_THREADS_OF(name)) tpcd_kernel_##name(    \
        const __grid_constant__ by_frame<tpcd_extent, TPCD_MAX_FRAMES_TOGETHER> extents,           \
        const __grid_constant__ by_frame<args_type, TPCD_GPU_BATCH_SLOTS(args_type)> args)

#define ITEM_KERNEL(name, args_type)                                                               \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        const uint32_t item = blockIdx.x * TPCD_GPU_THREADS_OF(name) + threadIdx.x;                \
        if (item < tpcd_items_in(extents.of[blockIdx.y]))                                          \
            tpcd_##name(&args.of[blockIdx.y], item);                                               \
    }

#define LANES_KERNEL(name, args_type)                                                              \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        const uint32_t item = blockIdx.x * TPCD_GPU_THREADS_OF(name) + threadIdx.x;                \
        const uint32_t count = tpcd_items_in(extents.of[blockIdx.y]);                              \
        if (item < count)                                                                          \
            tpcd_##name(&args.of[blockIdx.y], item, count);                                        \
    }

#define RANGE_KERNEL(name, args_type)                                                              \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        const uint32_t item = blockIdx.x * TPCD_GPU_THREADS_OF(name) + threadIdx.x;                \
        if (item < tpcd_items_in(extents.of[blockIdx.y]))                                          \
            tpcd_##name(&args.of[blockIdx.y], item, item + 1);                                     \
    }

#define WARP_KERNEL(name, args_type)                                                               \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        const uint32_t item = blockIdx.x * (TPCD_GPU_THREADS_OF(name) / TPCD_WARP_THREADS) +       \
                              threadIdx.x / TPCD_WARP_THREADS;                                     \
        const tpcd_team team = {threadIdx.x % TPCD_WARP_THREADS, TPCD_WARP_THREADS};               \
        if (item < tpcd_items_in(extents.of[blockIdx.y]))                                          \
            tpcd_##name(&args.of[blockIdx.y], item, team);                                         \
    }

/* The barrier lets a phase read what any of the block's threads wrote in the one before. */
#define BLOCK_KERNEL(name, args_type)                                                              \
    static_assert(sizeof(tpcd_##name##_shared) <= MAX_SHARED_BYTES, #name " shares too much");     \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        __shared__ tpcd_##name##_shared shared;                                                    \
        const tpcd_block_thread self = {blockIdx.x, threadIdx.x, TPCD_GPU_THREADS_OF(name)};       \
        if (blockIdx.x >= tpcd_items_in(extents.of[blockIdx.y]))                                   \
            return;                                                                                \
        _Pragma("unroll") for (int phase = 0; phase < tpcd_##name##_phases; phase++)               \
        {                                                                                          \
            if (phase > 0)                                                                         \
                __syncthreads();                                                                   \
            tpcd_##name(&args.of[blockIdx.y], &shared, self, phase);                               \
        }                                                                                          \
    }

TPCD_KERNELS(ITEM_KERNEL, LANES_KERNEL, RANGE_KERNEL, WARP_KERNEL, BLOCK_KERNEL)

#define ENTRY(name, args_type, items_per_block)                                                    \
    {(const void *)tpcd_kernel_##name, TPCD_GPU_THREADS_OF(name), items_per_block,                 \
     sizeof(args_type), TPCD_GPU_BATCH_SLOTS(args_type)},
#define THREAD_ENTRY(name, args_type) ENTRY(name, args_type, TPCD_GPU_THREADS_OF(name))
#define WARP_ENTRY(name, args_type)                                                                \
    ENTRY(name, args_type, TPCD_GPU_THREADS_OF(name) / TPCD_WARP_THREADS)
#define BLOCK_ENTRY(name, args_type) ENTRY(name, args_type, 1)

const tpcd_gpu_kernel tpcd_gpu_kernels[TPCD_KERNEL_COUNT] = {
    TPCD_KERNELS(THREAD_ENTRY, THREAD_ENTRY, THREAD_ENTRY, WARP_ENTRY, BLOCK_ENTRY)};
