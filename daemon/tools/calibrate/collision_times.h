#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_COLLISION_TIMES_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_COLLISION_TIMES_H

#include "core/model/result.h"

/* The first collision whose time is not before `time`. */
static inline uint32_t tpcd_first_collision_from(const tpcd_collisions *c, double time)
{
    uint32_t low = 0;
    for (uint32_t high = c->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (c->time[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
