/* Turns the calibration into the tables that kernels read. */
#ifndef TPCD_CORE_CALIBRATION_TABLES_H
#define TPCD_CORE_CALIBRATION_TABLES_H

#include "core/pipeline/work.h"

/* Uploads them to the lasting arena, and points work->detector to them. */
void tpcd_upload_calibration(tpcd_work *work, const tpcd_config *config);

#endif
