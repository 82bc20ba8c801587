/* Device time per kernel and per other operation, measured between events. */
#ifndef TPCD_GPU_PROFILE_H
#define TPCD_GPU_PROFILE_H

#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdio.h>

#include "core/runtime/kernel_list.h"

/* An operation is a tpcd_kernel, or one of these. */
enum {
    TPCD_GPU_UPLOAD = TPCD_KERNEL_COUNT,
    TPCD_GPU_DOWNLOAD,
    TPCD_GPU_ZERO,
    TPCD_GPU_SCAN,
    TPCD_GPU_SORT,
    TPCD_GPU_OPERATIONS,
};

const char *tpcd_gpu_operation_name(int operation);

/* The totals of all streams. */
typedef struct {
    atomic_uint_least64_t calls[TPCD_GPU_OPERATIONS], nanoseconds[TPCD_GPU_OPERATIONS];
} tpcd_gpu_profile;

void tpcd_gpu_profile_print(const tpcd_gpu_profile *profile, FILE *out);

enum { TPCD_GPU_LAPS = 64 };

/* One stream's measurements under way. It starts zeroed; with no `profile` it does nothing. */
typedef struct {
    tpcd_gpu_profile *profile;
    int count;
    struct {
        cudaEvent_t start, stop;
        int operation;
    } laps[TPCD_GPU_LAPS];
} tpcd_gpu_timer;

cudaError_t tpcd_gpu_timer_start(tpcd_gpu_timer *timer, cudaStream_t stream);
cudaError_t tpcd_gpu_timer_stop(tpcd_gpu_timer *timer, cudaStream_t stream, int operation);
/* Waits for the stopped laps, and adds them to the profile. */
cudaError_t tpcd_gpu_timer_collect(tpcd_gpu_timer *timer);
void tpcd_gpu_timer_free(tpcd_gpu_timer *timer);

#endif
