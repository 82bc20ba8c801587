#include "proto/wiring.h"

bool tpcd_wiring_open(const char *folder, tpcd_config *config, tpcd_error *error)
{
    config->wiring = NULL;
    return !(*folder) || tpcd_fail(error, "this tpcd reads no wiring files");
}

void tpcd_wiring_close(tpcd_config *config)
{
    config->wiring = NULL;
}
