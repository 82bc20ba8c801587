/* What a frame's counts will be at most, judged by its size and the frames before it. With that
 * the host can queue a whole frame and wait once. A frame that exceeds it runs again. */
#ifndef TPCD_CORE_RUNTIME_FORECAST_H
#define TPCD_CORE_RUNTIME_FORECAST_H

#include "core/model/frame.h"
#include "core/model/result.h"

enum {
    TPCD_MAX_STEPS_COUNTED = 96, /* in a frame */
    TPCD_ROUTES = 32,
};

/* Frames on one route through the stages count the same things in the same order. */
typedef struct {
    bool known;
    float per_byte[TPCD_MAX_STEPS_COUNTED]; /* by step: the greatest of late, for each byte of input
                                             */
} tpcd_forecast;

/* Which of TPCD_ROUTES. */
int tpcd_route_of(const tpcd_frame *frame);

uint32_t tpcd_forecast_upper_bound(const tpcd_forecast *forecast, size_t input_bytes, int step);

void tpcd_forecast_learn(tpcd_forecast *forecast, size_t input_bytes, const uint32_t *counts,
                         int steps);

#endif
