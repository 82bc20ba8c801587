#include "gpu/profile.h"

#include <inttypes.h>

static const double NS_PER_MS = 1e6;

const char *tpcd_gpu_operation_name(int operation)
{
#define KERNEL_NAME(name, args) #name,
    static const char *const names[TPCD_GPU_OPERATIONS] = {
        TPCD_KERNELS(KERNEL_NAME, KERNEL_NAME, KERNEL_NAME, KERNEL_NAME, KERNEL_NAME) "upload",
        "download", "zero", "scan", "sort"};
    return names[operation];
}

void tpcd_gpu_profile_print(const tpcd_gpu_profile *profile, FILE *out)
{
    uint64_t total = 0;
    for (int i = 0; i < TPCD_GPU_OPERATIONS; i++)
        total += profile->nanoseconds[i];
    fprintf(out, "%-28s %10s %12s %6s\n", "GPU operation", "calls", "ms", "%");
    for (int i = 0; i < TPCD_GPU_OPERATIONS; i++) {
        const uint64_t calls = profile->calls[i];
        const double nanoseconds = (double)profile->nanoseconds[i];
        if (calls > 0)
            fprintf(out, "%-28s %10" PRIu64 " %12.3f %6.1f\n", tpcd_gpu_operation_name(i), calls,
                    nanoseconds / NS_PER_MS, 100 * nanoseconds / (double)TPCD_MAX(total, 1));
    }
}

static cudaError_t record(cudaEvent_t *event, cudaStream_t stream)
{
    const cudaError_t status =
        *event ? cudaSuccess : cudaEventCreateWithFlags(event, cudaEventBlockingSync);
    return status == cudaSuccess ? cudaEventRecord(*event, stream) : status;
}

cudaError_t tpcd_gpu_timer_start(tpcd_gpu_timer *timer, cudaStream_t stream)
{
    if (!timer->profile)
        return cudaSuccess;
    const cudaError_t status =
        timer->count == TPCD_GPU_LAPS ? tpcd_gpu_timer_collect(timer) : cudaSuccess;
    return status == cudaSuccess ? record(&timer->laps[timer->count].start, stream) : status;
}

cudaError_t tpcd_gpu_timer_stop(tpcd_gpu_timer *timer, cudaStream_t stream, int operation)
{
    if (!timer->profile)
        return cudaSuccess;
    const cudaError_t status = record(&timer->laps[timer->count].stop, stream);
    if (status == cudaSuccess)
        timer->laps[timer->count++].operation = operation;
    return status;
}

cudaError_t tpcd_gpu_timer_collect(tpcd_gpu_timer *timer)
{
    const int count = timer->count;
    timer->count = 0;
    for (int i = 0; i < count; i++) {
        float ms = 0;
        cudaError_t status = cudaEventSynchronize(timer->laps[i].stop);
        if (status == cudaSuccess)
            status = cudaEventElapsedTime(&ms, timer->laps[i].start, timer->laps[i].stop);
        if (status != cudaSuccess)
            return status;
        timer->profile->calls[timer->laps[i].operation]++;
        timer->profile->nanoseconds[timer->laps[i].operation] += (uint64_t)(ms * NS_PER_MS);
    }
    return cudaSuccess;
}

void tpcd_gpu_timer_free(tpcd_gpu_timer *timer)
{
    for (int i = 0; i < TPCD_GPU_LAPS; i++) {
        if (timer->laps[i].start)
            cudaEventDestroy(timer->laps[i].start);
        if (timer->laps[i].stop)
            cudaEventDestroy(timer->laps[i].stop);
    }
}
