#include "core/runtime/forecast.h"

#include <stdlib.h>

/* Added to every frame's size, so that a nearly empty one teaches no wild ratio. */
static const double LEAST_BYTES = 1 << 16;
static const double MARGIN = 1.25, SPARE_ITEMS = 2048;
static const float KEPT_PER_FRAME = 0.98F;

uint32_t tpcd_forecast_upper_bound(const tpcd_forecast *forecast, size_t input_bytes, size_t step)
{
    if (step >= forecast->per_byte.count)
        return 0;
    const double expected = forecast->per_byte.items[step] * ((double)input_bytes + LEAST_BYTES);
    return (uint32_t)TPCD_MIN(expected * MARGIN + SPARE_ITEMS, (double)INT32_MAX);
}

void tpcd_forecast_learn(tpcd_forecast *forecast, size_t input_bytes, const uint32_t *counts,
                         size_t steps)
{
    while (forecast->per_byte.count < steps) {
        if (!TPCD_RESERVE(forecast->per_byte, 1))
            return;
        forecast->per_byte.items[forecast->per_byte.count++] = 0;
    }
    for (size_t step = 0; step < steps; step++) {
        const float seen = (float)(counts[step] / ((double)input_bytes + LEAST_BYTES));
        float *per_byte = &forecast->per_byte.items[step];
        *per_byte = TPCD_MAX(seen, *per_byte * KEPT_PER_FRAME);
    }
    forecast->known = true;
}

void tpcd_forecast_forget(tpcd_forecast *forecast)
{
    free(forecast->per_byte.items);
    *forecast = (tpcd_forecast){0};
}
