/* The kernels as loops for a CPU thread, compiled once for each lane width. */
#ifndef TPCD_CORE_CPU_KERNEL_TABLE_H
#define TPCD_CORE_CPU_KERNEL_TABLE_H

#include "core/runtime/backend.h"

typedef struct {
    /* Runs the items from `begin`, a multiple of the lane width, up to `end`. */
    void (*run)(const void *args, uint32_t begin, uint32_t end);
    uint32_t least_items;       /* that are worth handing to another thread */
    uint32_t pieces_per_thread; /* at most; more even out the end, but each costs a start */
} tpcd_cpu_kernel;

extern const tpcd_cpu_kernel tpcd_cpu_kernels_1[TPCD_KERNEL_COUNT];
extern const tpcd_cpu_kernel tpcd_cpu_kernels_8[TPCD_KERNEL_COUNT];
extern const tpcd_cpu_kernel tpcd_cpu_kernels_16[TPCD_KERNEL_COUNT];

/* A CPU back end that runs the given table, and the cluster finder's kernels. */
tpcd_backend *tpcd_cpu_create_with(int threads, const tpcd_cpu_kernel *kernels, tpcd_error *error);

#endif
