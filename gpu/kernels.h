/* The kernels of core/runtime/kernel_list.h, as CUDA functions of two arrays:
 * TPCD_MAX_FRAMES_TOGETHER extents, and `batch_slots` sets of arguments. The grid has a row of
 * blocks for each frame. */
#ifndef TPCD_GPU_KERNELS_H
#define TPCD_GPU_KERNELS_H

#include "core/runtime/backend.h"

TPCD_BEGIN_C

/* Older drivers take 4 KiB of parameters. */
enum { TPCD_GPU_ARGS_BYTES = 4096 - TPCD_MAX_FRAMES_TOGETHER * sizeof(tpcd_extent) };

#define TPCD_GPU_BATCH_SLOTS(args_type)                                                            \
    TPCD_MIN(TPCD_GPU_ARGS_BYTES / sizeof(args_type), (size_t)TPCD_MAX_FRAMES_TOGETHER)

/* Of a BLOCK kernel. Shared memory lets a multiprocessor hold only six tiles, so each needs more
 * threads to hide its waits. */
#define TPCD_GPU_THREADS_OF(name)                                                                  \
    (TPCD_BLOCK_THREADS * (TPCD_KERNEL_##name == TPCD_KERNEL_cluster_tile ? 2 : 1))

typedef struct {
    const void *function;
    uint32_t threads_per_block, items_per_block;
    size_t args_bytes, batch_slots;
} tpcd_gpu_kernel;

extern const tpcd_gpu_kernel tpcd_gpu_kernels[TPCD_KERNEL_COUNT];

TPCD_END_C

#endif
