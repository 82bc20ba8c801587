/* The CPU back end: a pool of threads, and the kernels at the widest lanes that the CPU has. */
#ifndef TPCD_CORE_CPU_CPU_H
#define TPCD_CORE_CPU_CPU_H

#include "core/runtime/backend.h"

TPCD_BEGIN_C

enum { TPCD_MAX_THREADS = 1024 };

/* 16 with AVX-512, 8 with AVX2 and FMA, else 1. */
int tpcd_cpu_widest_lanes(void);

/* `threads` includes the caller's, which works during every launch. `lanes` is 1, 8, 16, or 0 for
 * the widest; NULL if this CPU lacks it. */
tpcd_backend *tpcd_cpu_create(int threads, int lanes, tpcd_error *error);

TPCD_END_C

#endif
