/* Packing, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_PACKING_PACKING_H
#define TPCD_CORE_STAGES_PACKING_PACKING_H

#include "core/stages/fit/fit.h"
#include "core/stages/packing/format.h"

/* What the host can read after the next wait. */
typedef struct {
    const tpcd_packing_model *model;
    const uint8_t *weight;
    const tpcd_packed_block *block;
    uint32_t blocks; /* an upper bound */
    const uint32_t *data;
} tpcd_packing;

/* Packs the frame's clusters, once they have their `best_track`. It takes the packed hits' memory,
 * so no stage may search for hits afterwards. */
tpcd_packing tpcd_pack(tpcd_work *work, const tpcd_tracking *tracking);

/* Once the frame is done. */
tpcd_packed tpcd_finish_packing(tpcd_work *work, const tpcd_packing *packing);

#endif
