/* Numbers that a kernel finds, and that the host need not wait for. */
#ifndef TPCD_CORE_BASE_COUNT_H
#define TPCD_CORE_BASE_COUNT_H

#include "core/base/portable.h"

/* The host sizes buffers and launches by `upper_bound`, and kernels read the number itself. */
typedef struct {
    const uint32_t *actual; /* device, or NULL if it is `upper_bound` */
    uint32_t upper_bound;
} tpcd_count;

TPCD_INLINE tpcd_count tpcd_exactly(uint32_t number)
{
    const tpcd_count count = {NULL, number};
    return count;
}

TPCD_INLINE uint32_t tpcd_counted(tpcd_count count)
{
    return count.actual ? *count.actual : count.upper_bound;
}

/* What a launch covers of one frame. */
typedef struct {
    tpcd_count count;
    const uint32_t
        *halted; /* device, or NULL: set once one of the frame's counts passed `upper_bound` */
} tpcd_extent;

TPCD_INLINE uint32_t tpcd_items_in(tpcd_extent extent)
{
    return extent.halted && *extent.halted ? 0 : tpcd_counted(extent.count);
}

#endif
