#include "daemon/engine/config_version.h"

#include <stdlib.h>

tpcd_config_version *tpcd_config_version_create(const tpcd_settings *settings, uint64_t number,
                                                tpcd_error *error)
{
    tpcd_config_version *version = calloc(1, sizeof *version);
    if (!version) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    version->number = number;
    version->settings = *settings;
    version->holders = 1;
    if (tpcd_settings_sectors_off(settings, version->sectors_off, error) &&
        tpcd_settings_reload_from(settings, &version->from, error))
        return version;
    free(version);
    return NULL;
}

tpcd_config_version *tpcd_config_version_hold(tpcd_config_version *version)
{
    if (version)
        version->holders++;
    return version;
}

void tpcd_config_version_release(tpcd_config_version *version)
{
    if (!version || --version->holders > 0)
        return;
    if (version->number > 0)
        tpcd_settings_close_files(&version->settings);
    free(version);
}
