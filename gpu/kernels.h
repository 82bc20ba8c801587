/* The kernels of core/kernel_list.h, as CUDA functions of (arguments, uint32_t count). */
#ifndef TPCD_GPU_KERNELS_H
#define TPCD_GPU_KERNELS_H

#include "core/kernel_list.h"

TPCD_BEGIN_C

typedef struct {
    const void *function;
    uint32_t items_per_block; /* of TPCD_BLOCK_THREADS threads */
} tpcd_gpu_kernel;

extern const tpcd_gpu_kernel tpcd_gpu_kernels[TPCD_KERNEL_COUNT];

TPCD_END_C

#endif
