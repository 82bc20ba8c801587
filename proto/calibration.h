#ifndef TPCD_PROTO_CALIBRATION_H
#define TPCD_PROTO_CALIBRATION_H

#include "proto/settings.h"

/* Sets config->calibration, which stays NULL where no file is named. */
bool tpcd_calibration_open(const tpcd_setting_files *files, tpcd_config *config, tpcd_error *error);
void tpcd_calibration_close(tpcd_config *config);

#endif
