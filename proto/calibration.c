#include "proto/calibration.h"

bool tpcd_calibration_open(const tpcd_setting_files *files, tpcd_config *config, tpcd_error *error)
{
    config->calibration = NULL;
    return !(*files->gain.text || *files->pads.text || *files->field.text ||
             *files->distortions.text) ||
           tpcd_fail(error, "this tpcd reads no calibration files");
}

void tpcd_calibration_close(tpcd_config *config)
{
    config->calibration = NULL;
}
