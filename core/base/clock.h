#ifndef TPCD_CORE_BASE_CLOCK_H
#define TPCD_CORE_BASE_CLOCK_H

#include <time.h>

/* On a clock that never steps. */
static inline double tpcd_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
