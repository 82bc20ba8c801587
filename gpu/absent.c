/* gpu/gpu.h for a build without nvcc. */
#include "gpu/gpu.h"

bool tpcd_gpu_compiled(void)
{
    return false;
}

tpcd_backend *tpcd_gpu_create(int threads, tpcd_error *error)
{
    (void)threads;
    tpcd_fail_as(error, TPCD_ERROR_NO_GPU, "this tpcd was built without CUDA");
    return NULL;
}
