/* Lanes work best on lists of similar length whose hits are close in memory. So lists are sorted by
 * sector, by period, by rough length and then by time. The length rises in one period and falls in
 * the next, so that a batch may span both. No result depends on this order. */
#ifndef TPCD_CORE_STAGES_FIT_BATCHES_H
#define TPCD_CORE_STAGES_FIT_BATCHES_H

#include "core/track/hits.h"
#include "core/track/lists.h"

typedef struct {
    tpcd_hits hits;
    tpcd_hit_lists lists;
    const uint32_t *which; /* the lists to fit, or NULL for all */
    uint64_t *key;
    uint32_t *order;
    uint32_t period_cells;
} tpcd_batch_args;

/* A period is so many cells of the grid, and so has about as many hits at any occupancy. A short
 * one suits a CPU's cache, but has lists of equal length only if most lists are fitted. */
enum { TPCD_SHORT_PERIOD_CELLS = 128, TPCD_LONG_PERIOD_CELLS = 512 };

enum { TPCD_BATCH_LENGTH_STEP = 4 };

/* The key's fields, from the lowest. */
enum {
    TPCD_BATCH_CELL_BITS = 9,
    TPCD_BATCH_LENGTH_BITS = 8,
    TPCD_BATCH_PERIOD_BITS = 7,
    TPCD_BATCH_SECTOR_BITS = 8,
    TPCD_BATCH_KEY_BITS = TPCD_BATCH_CELL_BITS + TPCD_BATCH_LENGTH_BITS + TPCD_BATCH_PERIOD_BITS +
                          TPCD_BATCH_SECTOR_BITS
};

TPCD_FN void tpcd_key_lists(const tpcd_batch_args *a, uint32_t item)
{
    const uint32_t last_period = (1U << TPCD_BATCH_PERIOD_BITS) - 1,
                   longest = (1U << TPCD_BATCH_LENGTH_BITS) - 1;
    const uint32_t index = a->which ? a->which[item] : item;
    const tpcd_hit_list list = a->lists.list[index];
    const uint32_t hit = a->lists.hit[list.begin + list.count / 2];
    const uint32_t cell = tpcd_cell_of(&a->hits, a->hits.clusters.time[hit]);
    const uint32_t period = TPCD_MIN(cell / a->period_cells, last_period);
    const uint32_t length = list.count / TPCD_BATCH_LENGTH_STEP;
    uint32_t key = (uint32_t)a->hits.clusters.sector[hit] << TPCD_BATCH_PERIOD_BITS | period;
    key = key << TPCD_BATCH_LENGTH_BITS | (period % 2 ? longest - length : length);
    a->key[item] = key << TPCD_BATCH_CELL_BITS | cell % a->period_cells;
    a->order[item] = index;
}

#endif
