/* The CUDA back end. A build without nvcc links a version that says so. */
#ifndef TPCD_GPU_GPU_H
#define TPCD_GPU_GPU_H

#include "core/runtime/backend.h"

TPCD_BEGIN_C

/* Whether this program was built with the kernels. */
bool tpcd_gpu_compiled(void);

/* NULL, with the reason, where there is no GPU, no driver or no CUDA in the build. The host gets so
 * many `threads`, for its copies and its other work. */
tpcd_backend *tpcd_gpu_create(int threads, tpcd_error *error);

TPCD_END_C

#endif
