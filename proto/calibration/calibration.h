/* Reads the calibration files of docs/calibration.md, and checks them against the detector. */
#ifndef TPCD_PROTO_CALIBRATION_CALIBRATION_H
#define TPCD_PROTO_CALIBRATION_CALIBRATION_H

#include "core/model/calibration.h"
#include "proto/config/numbers.h"
#include "proto/config/settings.h"

/* Sets config->calibration, which stays NULL where no file is named. It must be closed also after
 * a failure. */
bool tpcd_calibration_open(const tpcd_setting_files *files, tpcd_config *config, tpcd_error *error);
void tpcd_calibration_close(tpcd_config *config);

/* Adds a part from memory, to a calibration that is NULL or was made here and lacks that part. */
bool tpcd_calibration_add(tpcd_config *config, tpcd_calibration_part part, tpcd_file_image file,
                          tpcd_error *error);

#endif
