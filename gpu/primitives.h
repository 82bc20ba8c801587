/* Scan and sort, from CUB. With `scratch` NULL each only sets `*scratch_bytes` to its need. */
#ifndef TPCD_GPU_PRIMITIVES_H
#define TPCD_GPU_PRIMITIVES_H

#include <cuda_runtime_api.h>

#include "core/base/portable.h"

TPCD_BEGIN_C

cudaError_t tpcd_gpu_scan(void *scratch, size_t *scratch_bytes, uint32_t *values, uint32_t count,
                          cudaStream_t stream);

cudaError_t tpcd_gpu_sort(void *scratch, size_t *scratch_bytes, uint64_t *keys, uint32_t *values,
                          uint32_t count, int key_bits, cudaStream_t stream);

TPCD_END_C

#endif
