#include "daemon/engine/edition.h"

#include <stdlib.h>

static bool parse_keys(const tpcd_settings *settings, bool *sectors_off, tpcd_frame_id *from,
                       tpcd_error *error)
{
    const tpcd_node_settings *node = &settings->node;
    const int sectors = tpcd_config_sectors(&settings->config);
    tpcd_error cause;
    if (!tpcd_sectors_parse(node->sectors_off.text, sectors, sectors_off, &cause))
        return tpcd_fail(error, "readout.sectors_off: %s", cause.text);
    if (!memchr(sectors_off, false, (size_t)sectors))
        return tpcd_fail(error, "readout.sectors_off: no sector is left");
    return !*node->reload_from.text || tpcd_frame_id_parse(node->reload_from.text, from, &cause) ||
           tpcd_fail(error, "reload.from: %s", cause.text);
}

bool tpcd_edition_check(const tpcd_settings *settings, tpcd_error *error)
{
    bool sectors_off[TPCD_MAX_SECTORS];
    return parse_keys(settings, sectors_off, &(tpcd_frame_id){0}, error);
}

tpcd_edition *tpcd_edition_create(const tpcd_settings *settings, uint64_t number, tpcd_error *error)
{
    tpcd_edition *edition = calloc(1, sizeof *edition);
    if (!edition) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    edition->number = number;
    edition->settings = *settings;
    edition->holders = 1;
    if (parse_keys(settings, edition->sectors_off, &edition->from, error))
        return edition;
    free(edition);
    return NULL;
}

tpcd_edition *tpcd_edition_hold(tpcd_edition *edition)
{
    if (edition)
        edition->holders++;
    return edition;
}

void tpcd_edition_release(tpcd_edition *edition)
{
    if (!edition || --edition->holders > 0)
        return;
    if (edition->number > 0)
        tpcd_settings_close_files(&edition->settings);
    free(edition);
}
