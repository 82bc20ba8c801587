/* What a frame's counts will be at most, judged by its size and the frames before it. With that
 * the host can queue a whole frame and wait once. A frame that exceeds it runs again. */
#ifndef TPCD_CORE_RUNTIME_FORECAST_H
#define TPCD_CORE_RUNTIME_FORECAST_H

#include "core/base/array.h"

/* For frames that count the same things in the same order. Starts as zeros, which knows nothing. */
typedef struct {
    bool known;
    TPCD_ARRAY(float) per_byte; /* by step: the greatest of late, for each byte of input */
} tpcd_forecast;

/* 0 for a step that no frame has taken. */
uint32_t tpcd_forecast_upper_bound(const tpcd_forecast *forecast, size_t input_bytes, size_t step);

/* Learns nothing if memory is short. */
void tpcd_forecast_learn(tpcd_forecast *forecast, size_t input_bytes, const uint32_t *counts,
                         size_t steps);

/* Frees its memory, and leaves it as it started. */
void tpcd_forecast_forget(tpcd_forecast *forecast);

#endif
