#include "daemon/engine/backends.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/engine/gpu_signs.h"
#include "gpu/vetted.h"
#include "proto/config/host_limits.h"

const int tpcd_lane_choices[] = {0, 1, 8, 16};

int tpcd_thread_count(uint64_t requested)
{
    const uint64_t threads = requested ? requested : (uint64_t)tpcd_host_cpus("");
    return (int)TPCD_MIN(threads, TPCD_MAX_THREADS);
}

static tpcd_backend *gpu_that_agrees_with(tpcd_backend *cpu, tpcd_error *missing)
{
    tpcd_error cause;
    tpcd_backend *gpu = tpcd_vetted_gpu(cpu, &cause);
    if (gpu)
        return gpu;
    const bool absent = cause.code == TPCD_ERROR_NO_GPU;
    const char *sign = absent ? tpcd_sign_of_gpu("", getenv("CUDA_VISIBLE_DEVICES")) : NULL;
    if (sign) {
        tpcd_fail_as(missing, cause.code, "%s, though %s", cause.text, sign);
    } else if (!absent) {
        *missing = cause;
    } else {
        tpcd_log_note("using the CPU: %s", cause.text);
        return NULL;
    }
    tpcd_log_warning("using the CPU: %s", missing->text);
    return NULL;
}

tpcd_backend *tpcd_backend_open(const tpcd_backend_flags *flags, tpcd_error *error)
{
    tpcd_backend_flags own = *flags;
    return tpcd_backend_choose(&own, error);
}

tpcd_backend *tpcd_backend_choose(tpcd_backend_flags *flags, tpcd_error *error)
{
    if (flags->backend == TPCD_BACKEND_CUDA) {
        tpcd_error cause;
        tpcd_backend *gpu = tpcd_gpu_create(tpcd_thread_count(flags->threads), &cause);
        if (!gpu)
            tpcd_fail_as(error, cause.code, "--backend cuda: %s", cause.text);
        return gpu;
    }
    tpcd_backend *cpu =
        tpcd_cpu_create(tpcd_thread_count(flags->threads), tpcd_lane_choices[flags->lanes], error);
    tpcd_backend *gpu = cpu && flags->backend == TPCD_BACKEND_AUTO
                            ? gpu_that_agrees_with(cpu, &flags->gpu_missing)
                            : NULL;
    if (!gpu)
        return cpu;
    tpcd_backend_close(cpu);
    return gpu;
}

static void exit_at_once(int status, void *unused)
{
    (void)unused;
    fflush(NULL);
    _exit(status);
}

static const tpcd_backend *abandoned;

void tpcd_backend_abandon(tpcd_backend *backend)
{
    abandoned = backend;
    on_exit(exit_at_once, NULL);
}

void tpcd_backend_close(tpcd_backend *backend)
{
    if (backend && backend != abandoned)
        backend->ops->destroy(backend);
}
