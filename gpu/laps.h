/* Times between points in a stream, which the host does not wait for. */
#ifndef TPCD_GPU_LAPS_H
#define TPCD_GPU_LAPS_H

#include <cuda_runtime_api.h>

enum { TPCD_GPU_MAX_LAPS = 64 };

/* It starts zeroed. The first point only begins the second's lap. */
typedef struct {
    int count;
    struct {
        cudaEvent_t event;
        double *seconds; /* or NULL */
    } point[TPCD_GPU_MAX_LAPS];
} tpcd_gpu_laps;

/* There must be room. */
cudaError_t tpcd_gpu_laps_add(tpcd_gpu_laps *laps, cudaStream_t stream, double *seconds);
/* Once the stream is idle: adds each lap's time to its sum. */
cudaError_t tpcd_gpu_laps_collect(tpcd_gpu_laps *laps);
void tpcd_gpu_laps_free(tpcd_gpu_laps *laps);

#endif
