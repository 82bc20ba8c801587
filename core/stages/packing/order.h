/* Puts a sector's decoded clusters into the order of a result. */
#ifndef TPCD_CORE_STAGES_PACKING_ORDER_H
#define TPCD_CORE_STAGES_PACKING_ORDER_H

#include "core/model/schema.h"
#include "core/stages/packing/decoder.h"

/* Writes all columns but the sector, from position `first` on. `cluster` has room for twice
 * `count`, and is overwritten. With `keeps_order`, clusters at one place stay in their order. */
void tpcd_write_in_order(tpcd_decoded_cluster *cluster, uint32_t count, bool keeps_order,
                         const tpcd_clusters *to, size_t first);

#endif
