/* The output folder of `tpcd calibrate`. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_FOLDER_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_FOLDER_H

#include "daemon/tools/calibrate/calibrator.h"

/* Creates it if need be, and checks that the report and the settings may be written. */
bool tpcd_folder_prepare(const tpcd_calibrator *calibrator, tpcd_error *error);

/* Writes calibration.ini and report.html. Takes over the report. */
bool tpcd_folder_finish(tpcd_calibrator *calibrator, const char *title, tpcd_error *error);

#endif
