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

/* Kernels whose warps take very unequal times. A block keeps its registers until its last warp is
 * done, so theirs have a single one. That also spreads a small launch over more multiprocessors. */
#define TPCD_GPU_IS_UNEVEN(id)                                                                     \
    ((id) == TPCD_KERNEL_check_pages || (id) == TPCD_KERNEL_find_start_hits ||                     \
     (id) == TPCD_KERNEL_sweep_outward || (id) == TPCD_KERNEL_sweep_inward ||                      \
     (id) == TPCD_KERNEL_fit_lists || (id) == TPCD_KERNEL_match_ends ||                            \
     (id) == TPCD_KERNEL_match_kinks || (id) == TPCD_KERNEL_match_leg_ends ||                      \
     (id) == TPCD_KERNEL_pair_daughters || (id) == TPCD_KERNEL_claim_clusters)

/* Shared memory lets a multiprocessor hold only six tiles, so each needs more threads to hide its
 * waits. */
#define TPCD_GPU_THREADS_OF(name)                                                                  \
    (TPCD_GPU_IS_UNEVEN(TPCD_KERNEL_##name)                                                        \
         ? (int)TPCD_WARP_THREADS                                                                  \
         : TPCD_BLOCK_THREADS * (TPCD_KERNEL_##name == TPCD_KERNEL_cluster_tile ? 2 : 1))

typedef struct {
    const void *function;
    uint32_t threads_per_block, items_per_block;
    size_t args_bytes, batch_slots;
} tpcd_gpu_kernel;

extern const tpcd_gpu_kernel tpcd_gpu_kernels[TPCD_KERNEL_COUNT];

TPCD_END_C

#endif
