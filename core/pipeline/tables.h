/* Turns the calibration into the tables that kernels read. */
#ifndef TPCD_CORE_PIPELINE_TABLES_H
#define TPCD_CORE_PIPELINE_TABLES_H

#include "core/runtime/work.h"

/* Uploads them to the lasting arena, and points work->detector to them. */
void tpcd_upload_calibration(tpcd_work *work, const tpcd_config *config);

#endif
