/* A message's `model`: choosing it for a configuration, and its bytes. */
#ifndef TPCD_CORE_STAGES_PACKING_MODEL_H
#define TPCD_CORE_STAGES_PACKING_MODEL_H

#include "core/model/config.h"
#include "core/stages/packing/records.h"

enum {
    TPCD_MAX_MODEL_BYTES = sizeof(tpcd_packing_model) + 2 * TPCD_CODE_TABLES + TPCD_CODE_ENTRIES
};

void tpcd_choose_rounding(const tpcd_config *config, tpcd_rounding *rounding);

/* `weight` has a byte for each entry of the code tables. Returns the size. */
uint32_t tpcd_write_model(const tpcd_packing_model *model, const uint8_t *weight, uint8_t *bytes);

/* Both `model` and `weight` must be zeroed. */
bool tpcd_read_model(const uint8_t *bytes, size_t size, tpcd_packing_model *model, uint8_t *weight,
                     tpcd_error *error);

#endif
