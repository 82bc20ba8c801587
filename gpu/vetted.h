/* The back end `auto`, for the program and the library alike: a GPU is used only once it has given
 * the CPU's bytes. This is inline, so that it serves whichever tpcd_gpu_create is linked. */
#ifndef TPCD_GPU_VETTED_H
#define TPCD_GPU_VETTED_H

#include "core/cpu/cpu.h"
#include "core/selftest/selftest.h"
#include "gpu/gpu.h"

/* NULL, with the cause, where there is none that agrees with `cpu`. */
static inline tpcd_backend *tpcd_vetted_gpu(tpcd_backend *cpu, tpcd_error *cause)
{
    tpcd_backend *gpu = tpcd_gpu_create(tpcd_pool_threads(cpu->pool), cause);
    if (!gpu)
        return NULL;
    tpcd_error difference;
    if (tpcd_selftest(cpu, gpu, TPCD_SELFTEST_SHORT, &difference))
        return gpu;
    tpcd_fail_as(cause, TPCD_ERROR_GPU, "%s failed the self-test: %s", gpu->description,
                 difference.text);
    gpu->ops->destroy(gpu);
    return NULL;
}

#endif
