/* Close tracks, as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_BUNDLES_BUNDLES_H
#define TPCD_CORE_STAGES_BUNDLES_BUNDLES_H

#include "core/stages/fit/fit.h"

/* Picks the hits of stiff legs anew where their clusters overlap, and adds the legs that this
 * uncovers. The legs that change are left without a fit. Returns, in the stage arena, a flag for
 * each list that needs one, with room for those that may yet be added. */
uint32_t *tpcd_resolve_bundles(tpcd_work *work, const tpcd_hits *hits, tpcd_legs *legs);

#endif
