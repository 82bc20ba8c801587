/* One sector's way through time. Its steps wait for their bin, are drifted, and are read out; all
 * that is under way stays here, which is what makes frames continuous. */
#ifndef TPCD_CORE_SIM_SECTOR_H
#define TPCD_CORE_SIM_SECTOR_H

#include "core/sim/readout.h"

enum { TPCD_SIM_STRETCH_BINS = 128 }; /* the most that is simulated at once */

typedef struct {
    uint32_t number;
    tpcd_random random;
    tpcd_sim_steps waiting; /* in the order of their making */
    tpcd_sim_arrivals arrivals;
    tpcd_sim_readout readout;
} tpcd_sim_sector;

typedef struct {
    uint32_t first_bin;  /* as a step counts bins */
    uint32_t first_time; /* as the digits count them */
    uint32_t bins;
    const tpcd_sim_bunch *bunches; /* of the collisions since the last stretch's end */
    size_t bunch_count;
} tpcd_sim_stretch;

/* `sector` starts zeroed, and must be freed also after a failure. False if memory is short. */
bool tpcd_sim_sector_init(tpcd_sim_sector *sector, const tpcd_sim_model *model, uint32_t number,
                          tpcd_random random);
void tpcd_sim_sector_free(tpcd_sim_sector *sector);

/* Appends the stretch's digits to the readout's. Steps from before it are dropped. `due` is
 * scratch space. */
bool tpcd_sim_sector_advance(tpcd_sim_sector *sector, const tpcd_sim_model *model,
                             const tpcd_sim_stretch *stretch, tpcd_sim_steps *due);

#endif
