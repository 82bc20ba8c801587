/* Wraps each kernel's body, and adds no arithmetic. Arguments are __grid_constant__, so that
 * taking their address does not copy them to every thread's stack. */
#include "gpu/kernels.h"

#include "core/kernels.h"

enum { MOST_ARGUMENT_BYTES = 4096 - 8, MOST_SHARED_BYTES = 48 << 10 };

#define KERNEL(name, args_type)                                                                    \
    static_assert(sizeof(args_type) <= MOST_ARGUMENT_BYTES, #name "'s arguments are too large");   \
    extern "C" __global__ void __launch_bounds__(TPCD_BLOCK_THREADS)                               \
        tpcd_kernel_##name(const __grid_constant__ args_type args, uint32_t count)

#define ITEM_KERNEL(name, args_type)                                                               \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        const uint32_t item = blockIdx.x * TPCD_BLOCK_THREADS + threadIdx.x;                       \
        if (item < count)                                                                          \
            tpcd_##name(&args, item);                                                              \
    }

#define LANES_KERNEL(name, args_type)                                                              \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        const uint32_t item = blockIdx.x * TPCD_BLOCK_THREADS + threadIdx.x;                       \
        if (item < count)                                                                          \
            tpcd_##name(&args, item, count);                                                       \
    }

/* The barrier lets a phase read what any of the block's threads wrote in the one before. */
#define BLOCK_KERNEL(name, args_type)                                                              \
    static_assert(sizeof(tpcd_##name##_shared) <= MOST_SHARED_BYTES, #name " shares too much");    \
    KERNEL(name, args_type)                                                                        \
    {                                                                                              \
        __shared__ tpcd_##name##_shared shared;                                                    \
        const tpcd_block_thread self = {blockIdx.x, threadIdx.x, TPCD_BLOCK_THREADS};              \
        _Pragma("unroll") for (int phase = 0; phase < tpcd_##name##_phases; phase++)               \
        {                                                                                          \
            if (phase > 0)                                                                         \
                __syncthreads();                                                                   \
            tpcd_##name(&args, &shared, self, phase);                                              \
        }                                                                                          \
    }

TPCD_KERNELS(ITEM_KERNEL, LANES_KERNEL, BLOCK_KERNEL)

#define THREAD_ENTRY(name, args_type) {(const void *)tpcd_kernel_##name, TPCD_BLOCK_THREADS},
#define BLOCK_ENTRY(name, args_type) {(const void *)tpcd_kernel_##name, 1},

const tpcd_gpu_kernel tpcd_gpu_kernels[TPCD_KERNEL_COUNT] = {
    TPCD_KERNELS(THREAD_ENTRY, THREAD_ENTRY, BLOCK_ENTRY)};
