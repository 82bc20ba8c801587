/* From packed blocks to clusters, on the host. It needs no back end and no configuration. */
#ifndef TPCD_CORE_STAGES_PACKING_UNPACK_H
#define TPCD_CORE_STAGES_PACKING_UNPACK_H

#include "core/base/pool.h"
#include "core/model/packed.h"
#include "core/model/schema.h"

/* `damaged` has a flag for each block. Those that are set are skipped, and those of blocks that
 * contradict the format get set. The columns have room for all blocks' clusters. They get the other
 * blocks' in the order of a result, and their count. `pool` may be NULL. Fails for a model that is
 * not valid, or for want of memory. */
bool tpcd_unpack_blocks(const tpcd_packed *packed, bool *damaged, tpcd_pool *pool,
                        tpcd_clusters *clusters, tpcd_error *error);

#endif
