/* A SHA-256 over each key's name and its value as a little-endian double, which holds any of them
 * exactly. No struct's layout and no text of libc's goes in, so it is the same on every machine. */
#include "proto/config/checksum.h"

#include "core/model/calibration.h"
#include "core/stages/pages/layout.h"
#include "proto/config/sha256.h"

static void add_text(struct sha256_ctx *sum, const char *text)
{
    sha256_update(sum, strlen(text) + 1, (const uint8_t *)text);
}

static void add_number(struct sha256_ctx *sum, const char *key, double value)
{
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values go in as they lie in memory");
    value += 0.0; /* −0 is 0 */
    add_text(sum, key);
    sha256_update(sum, sizeof value, (const uint8_t *)&value);
}

void tpcd_config_set_checksum(tpcd_config *config, const bool *sectors_off, bool stitch)
{
    struct sha256_ctx sum;
    sha256_init(&sum);
#define ADD_KEY(type, field, key, ...) add_number(&sum, key, config->field);
    TPCD_CONFIG_KEYS(ADD_KEY)
    for (const tpcd_row *row = config->row; row < config->row + config->rows; row++) {
        add_number(&sum, "row_x", row->x);
        add_number(&sum, "row_pitch", row->pitch);
        add_number(&sum, "pad_width", row->pad_width);
        add_number(&sum, "pad_length", tpcd_pad_length(row));
        add_number(&sum, "pads", row->pads);
    }
    for (int sector = 0; sectors_off && sector < tpcd_config_sectors(config); sector++)
        if (sectors_off[sector])
            add_number(&sum, "readout.sectors_off", sector);
    add_number(&sum, "frames.stitch", stitch);
    for (int part = 0; part < TPCD_CALIBRATION_PARTS; part++)
        add_text(&sum, config->calibration ? config->calibration->checksum[part] : "");
    if (config->wiring)
        sha256_update(&sum, sizeof config->wiring->place, (const uint8_t *)config->wiring->place);
    tpcd_finish_checksum(&sum, config->checksum);
}
