/* The reader of a wiring table. */
#include "proto/calibration/wiring.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static tpcd_config config;
    static tpcd_wiring_draft draft;
    FILE *table = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!table)
        return 0;
    tpcd_config_preset(&config, "alice");
    memset(&draft, 0, sizeof draft);
    tpcd_error error = {0};
    REQUIRE(tpcd_wiring_read(table, &config, &draft, &error) || strstr(error.text, "line "));
    fclose(table);
    for (uint32_t region = 0; region < TPCD_REGIONS; region++) {
        for (uint32_t i = 0; i < TPCD_MAX_CARDS * TPCD_CARD_CHANNELS; i++) {
            const uint32_t card = i / TPCD_CARD_CHANNELS, channel = i % TPCD_CARD_CHANNELS;
            const uint16_t place = draft.wiring.place[region][card][channel];
            if (draft.channel_seen[region][card][channel])
                REQUIRE(card < tpcd_region_cards(region) &&
                        place >> 8 < config.row[place & UINT8_MAX].pads);
        }
    }
    return 0;
}
