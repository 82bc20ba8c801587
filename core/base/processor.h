/* What the CPU can run. */
#ifndef TPCD_CORE_BASE_PROCESSOR_H
#define TPCD_CORE_BASE_PROCESSOR_H

#include <stdbool.h>

#ifdef __x86_64__
/* All that the files named *_avx2.c are compiled for. */
static inline bool tpcd_has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}
#endif

#endif
