/* Packing, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_PACKING_PACKING_H
#define TPCD_CORE_STAGES_PACKING_PACKING_H

#include "core/runtime/work.h"

/* Packs clusters that lie on the host. */
tpcd_packed tpcd_pack(tpcd_work *work, const tpcd_clusters *clusters);

#endif
