/* Turns the distortion map into the table of core/track/correction.h. */
#ifndef TPCD_CORE_PIPELINE_CORRECTION_TABLE_H
#define TPCD_CORE_PIPELINE_CORRECTION_TABLE_H

#include "core/runtime/work.h"

/* Points work->detector to it, in the lasting arena. A table that it has already must be of this
 * map and detector; it stays if this scale would get the same, and is overwritten if not. */
void tpcd_upload_corrections(tpcd_work *work, const tpcd_config *config);

#endif
