#include "core/runtime/forecast.h"

/* Added to every frame's size, so that a nearly empty one teaches no wild ratio. */
static const double LEAST_BYTES = 1 << 16;
static const double MARGIN = 1.25, SPARE_ITEMS = 2048;
static const float KEPT_PER_FRAME = 0.98F;

int tpcd_route_of(const tpcd_frame *frame)
{
    bool pages = false;
    for (size_t i = 0; i < frame->piece_count; i++)
        pages |= frame->pieces[i].encoding == TPCD_ENCODING_PAGES;
    return pages | frame->triggered << 1 | frame->clusters_only << 2 |
           (frame->clusters != NULL) << 3 | (frame->given_tracks != NULL) << 4;
}

uint32_t tpcd_forecast_upper_bound(const tpcd_forecast *forecast, size_t input_bytes, int step)
{
    const double upper_bound =
        forecast->per_byte[step] * ((double)input_bytes + LEAST_BYTES) * MARGIN + SPARE_ITEMS;
    return (uint32_t)TPCD_MIN(upper_bound, (double)INT32_MAX);
}

void tpcd_forecast_learn(tpcd_forecast *forecast, size_t input_bytes, const uint32_t *counts,
                         int steps)
{
    for (int step = 0; step < steps; step++) {
        const float seen = (float)(counts[step] / ((double)input_bytes + LEAST_BYTES));
        forecast->per_byte[step] = TPCD_MAX(seen, forecast->per_byte[step] * KEPT_PER_FRAME);
    }
    forecast->known = true;
}
