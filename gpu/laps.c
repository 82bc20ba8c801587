#include "gpu/laps.h"

static const double MS_PER_SECOND = 1e3;

cudaError_t tpcd_gpu_laps_add(tpcd_gpu_laps *laps, cudaStream_t stream, double *seconds)
{
    cudaEvent_t *event = &laps->point[laps->count].event;
    cudaError_t status =
        *event ? cudaSuccess : cudaEventCreateWithFlags(event, cudaEventBlockingSync);
    if (status == cudaSuccess)
        status = cudaEventRecord(*event, stream);
    if (status == cudaSuccess)
        laps->point[laps->count++].seconds = seconds;
    return status;
}

cudaError_t tpcd_gpu_laps_collect(tpcd_gpu_laps *laps)
{
    const int last = laps->count - 1;
    cudaError_t status = cudaSuccess;
    for (int i = 1; i <= last && status == cudaSuccess; i++) {
        float ms = 0;
        status = cudaEventElapsedTime(&ms, laps->point[i - 1].event, laps->point[i].event);
        if (laps->point[i].seconds)
            *laps->point[i].seconds += ms / MS_PER_SECOND;
    }
    if (last > 0) {
        cudaEvent_t spare = laps->point[0].event;
        laps->point[0].event = laps->point[last].event;
        laps->point[last].event = spare;
        laps->count = 1;
    }
    return status;
}

void tpcd_gpu_laps_free(tpcd_gpu_laps *laps)
{
    for (int i = 0; i < TPCD_GPU_MAX_LAPS; i++)
        if (laps->point[i].event)
            cudaEventDestroy(laps->point[i].event);
}
