/* Histograms give robust averages over tracks, and their sums do not depend on the tracks' order.
 * Positions are fractions of the range, from 0 to 1. */
#ifndef TPCD_CORE_STAGES_CONDITIONS_HISTOGRAM_H
#define TPCD_CORE_STAGES_CONDITIONS_HISTOGRAM_H

#include <math.h>

#include "core/stages/conditions/parameters.h"

typedef struct {
    uint32_t entries; /* also those outside the range */
    uint32_t cell[TPCD_HISTOGRAM_CELLS];
} tpcd_histogram;

TPCD_INLINE void tpcd_histogram_add(tpcd_histogram *h, float position)
{
    tpcd_atomic_add(&h->entries, 1);
    if (position >= 0 && position < 1)
        tpcd_atomic_add(&h->cell[(int)(position * TPCD_HISTOGRAM_CELLS)], 1);
}

/* For a histogram with no entries below its range. */
TPCD_FN float tpcd_histogram_median(const tpcd_histogram *h)
{
    float left = 0.5F * (float)h->entries;
    for (int i = 0; i < TPCD_HISTOGRAM_CELLS; i++) {
        if ((float)h->cell[i] > left)
            return ((float)i + left / (float)h->cell[i]) / TPCD_HISTOGRAM_CELLS;
        left -= (float)h->cell[i];
    }
    return 1;
}

typedef struct {
    float position, sigma; /* the mean of its entries, and that mean's error */
    float entries;
} tpcd_histogram_peak;

/* Starts in the fullest window, and moves that to the mean of its entries. */
TPCD_FN tpcd_histogram_peak tpcd_find_histogram_peak(const tpcd_histogram *h, float half_width)
{
    const float reach = tpcd_clamp(half_width * TPCD_HISTOGRAM_CELLS, 1, TPCD_HISTOGRAM_CELLS);
    const int window = (int)(2 * reach);
    uint32_t inside = 0, most = 0;
    float centre = 0, entries = 0, squares = 0;
    for (int i = 0; i < TPCD_HISTOGRAM_CELLS; i++) {
        inside += h->cell[i] - (i >= window ? h->cell[i - window] : 0);
        if (inside > most) {
            most = inside;
            centre = (float)(i + 1) - 0.5F * (float)window;
        }
    }
    for (int step = 0; most && step < tpcd_conditions_parameters.peak_iterations; step++) {
        const int first = (int)TPCD_MAX(centre - reach, 0), last = (int)(centre + reach);
        float sum = 0;
        entries = squares = 0;
        for (int i = first; i <= last && i < TPCD_HISTOGRAM_CELLS; i++) {
            const float offset = (float)i + 0.5F - centre;
            const float count = (float)h->cell[i] * tpcd_clamp(reach + 0.5F - fabsf(offset), 0, 1);
            entries += count;
            sum += count * offset;
            squares += count * offset * offset;
        }
        centre += sum / TPCD_MAX(entries, 1);
    }
    const tpcd_histogram_peak peak = {centre / TPCD_HISTOGRAM_CELLS,
                                      sqrtf(squares) / TPCD_MAX(entries, 1) / TPCD_HISTOGRAM_CELLS,
                                      entries};
    return peak;
}

#endif
