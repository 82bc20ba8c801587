#include "proto/calibration.h"
#include "proto/wiring.h"

bool tpcd_settings_open_files(tpcd_settings *settings, tpcd_error *error)
{
    if (tpcd_calibration_open(&settings->files, &settings->config, error) &&
        tpcd_wiring_open(settings->files.wiring.text, &settings->config, error))
        return true;
    tpcd_settings_close_files(settings);
    return false;
}

void tpcd_settings_close_files(tpcd_settings *settings)
{
    tpcd_calibration_close(&settings->config);
    tpcd_wiring_close(&settings->config);
}
