#include "daemon/engine/config_version.h"

#include <stdlib.h>

static bool parse_keys(const tpcd_settings *settings, bool *sectors_off, tpcd_frame_id *from,
                       tpcd_error *error)
{
    const tpcd_node_settings *node = &settings->node;
    tpcd_error cause;
    if (!tpcd_settings_sectors_off(settings, sectors_off, error))
        return false;
    return !*node->reload_from.text || tpcd_frame_id_parse(node->reload_from.text, from, &cause) ||
           tpcd_fail(error, "reload.from: %s", cause.text);
}

bool tpcd_config_version_check(const tpcd_settings *settings, tpcd_error *error)
{
    bool sectors_off[TPCD_MAX_SECTORS];
    return parse_keys(settings, sectors_off, &(tpcd_frame_id){0}, error);
}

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
    if (parse_keys(settings, version->sectors_off, &version->from, error))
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
