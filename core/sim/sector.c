#include "core/sim/sector.h"

#include <stdlib.h>

bool tpcd_sim_sector_init(tpcd_sim_sector *sector, const tpcd_sim_model *model, uint32_t number,
                          tpcd_random random)
{
    sector->number = number;
    sector->random = tpcd_random_branch(random, 0);
    sector->arrivals.mask = UINT32_MAX >> tpcd_leading_zeros((uint32_t)model->spread_bins);
    sector->arrivals.bins = calloc(sector->arrivals.mask + 1, sizeof *sector->arrivals.bins);
    return sector->arrivals.bins && tpcd_sim_readout_init(&sector->readout, model, (int)number,
                                                          tpcd_random_branch(random, 1));
}

void tpcd_sim_sector_free(tpcd_sim_sector *sector)
{
    for (uint32_t i = 0; sector->arrivals.bins && i <= sector->arrivals.mask; i++)
        free(sector->arrivals.bins[i].items);
    free(sector->arrivals.bins);
    free(sector->waiting.items);
    tpcd_sim_readout_free(&sector->readout);
}

static bool collect_steps(tpcd_sim_sector *sector, const tpcd_sim_bunch *bunch)
{
    for (size_t i = 0; i < bunch->legs.count; i++) {
        const tpcd_sim_leg *leg = &bunch->legs.items[i];
        if (leg->sector != sector->number)
            continue;
        if (!TPCD_RESERVE(sector->waiting, leg->count))
            return false;
        memcpy(sector->waiting.items + sector->waiting.count, bunch->steps.items + leg->first,
               leg->count * sizeof(tpcd_sim_step));
        for (uint32_t k = 0; k < leg->count; k++)
            sector->waiting.items[sector->waiting.count++].particle += bunch->first_id;
    }
    return true;
}

/* Moves the stretch's steps to `due`, by bin. The sort is stable, so that the order of the draws
 * does not depend on where stretches begin. */
static bool take_due_steps(tpcd_sim_steps *waiting, const tpcd_sim_stretch *stretch,
                           tpcd_sim_steps *due)
{
    size_t place[TPCD_SIM_STRETCH_BINS + 1] = {0};
    for (size_t i = 0; i < waiting->count; i++) {
        const uint32_t bin = waiting->items[i].bin - stretch->first_bin;
        if (bin < stretch->bins)
            place[bin + 1]++;
    }
    for (uint32_t bin = 0; bin < stretch->bins; bin++)
        place[bin + 1] += place[bin];
    due->count = 0;
    if (!TPCD_RESERVE(*due, place[stretch->bins]))
        return false;
    due->count = place[stretch->bins];

    size_t kept = 0;
    for (size_t i = 0; i < waiting->count; i++) {
        const uint32_t bin = waiting->items[i].bin - stretch->first_bin;
        if (bin < stretch->bins)
            due->items[place[bin]++] = waiting->items[i];
        else if (bin <= INT32_MAX)
            waiting->items[kept++] = waiting->items[i];
    }
    waiting->count = kept;
    return true;
}

bool tpcd_sim_sector_advance(tpcd_sim_sector *sector, const tpcd_sim_model *model,
                             const tpcd_sim_stretch *stretch, tpcd_sim_steps *due)
{
    for (size_t i = 0; i < stretch->bunch_count; i++)
        if (!collect_steps(sector, &stretch->bunches[i]))
            return false;
    if (!take_due_steps(&sector->waiting, stretch, due))
        return false;

    size_t next = 0;
    for (uint32_t i = 0; i < stretch->bins; i++) {
        const uint32_t bin = stretch->first_bin + i;
        const size_t first = next;
        while (next < due->count && due->items[next].bin == bin)
            next++;
        if (next > first && !tpcd_sim_drift(model, due->items + first, next - first,
                                            &sector->arrivals, &sector->random))
            return false;
        tpcd_sim_hits *hits = &sector->arrivals.bins[bin & sector->arrivals.mask];
        if (!tpcd_sim_sample(&sector->readout, model, hits, stretch->first_time + i))
            return false;
        hits->count = 0;
    }
    return true;
}
