#include "daemon/node/map_figures.h"

#include <math.h>

enum { KEY_BYTES = 48 };

static void write_profile(tpcd_figures out, const char *label, const tpcd_map_figures *figures,
                          size_t count)
{
    for (int f = 0; f < TPCD_MAP_FIGURE_COUNT; f++) {
        double values[TPCD_MAX_ROWS + TPCD_MAX_SECTORS];
        for (size_t i = 0; i < count; i++)
            values[i] = figures ? figures[i].value[f] : NAN;
        char key[KEY_BYTES];
        snprintf(key, sizeof key, "%s_%s", label, tpcd_map_figure_names[f]);
        tpcd_figures_list(out, (tpcd_figure){key, TPCD_GAUGE, tpcd_map_figure_meanings[f]}, label,
                          NULL, values, count);
    }
}

static void pack_pads(tpcd_packet *packet, const char *key, const tpcd_odd_pads *pads)
{
    const size_t listed = TPCD_MIN(pads->count, TPCD_LISTED_PADS);
    msgpack_packer *packer = tpcd_packet_key(packet, key);
    msgpack_pack_array(packer, listed);
    for (const tpcd_odd_pad *pad = pads->listed; pad < pads->listed + listed; pad++) {
        msgpack_pack_array(packer, 3);
        msgpack_pack_int(packer, pad->sector);
        msgpack_pack_int(packer, pad->row);
        msgpack_pack_int(packer, pad->pad);
    }
}

void tpcd_write_map_figures(tpcd_figures out, const tpcd_map_summary *maps,
                            const tpcd_config *config)
{
    static const tpcd_odd_pads none;
    const tpcd_odd_pads *hot = maps ? &maps->hot : &none, *cold = maps ? &maps->cold : &none;
    const size_t sectors = (size_t)tpcd_config_sectors(config);
    tpcd_figures_number(out, (tpcd_figure){"frames_mapped", TPCD_TALLY, "Sampled for the maps."},
                        maps ? (double)maps->frames : 0);
    write_profile(out, "sector", maps ? maps->by_sector : NULL, sectors);
    write_profile(out, "row", maps ? maps->by_row : NULL, (size_t)config->rows);
    tpcd_figures_list(out, (tpcd_figure){"sector_hot_pads", TPCD_LEVEL, "With too many clusters."},
                      "sector", NULL, hot->in_sector, sectors);
    tpcd_figures_list(out, (tpcd_figure){"sector_cold_pads", TPCD_LEVEL, "With too few clusters."},
                      "sector", NULL, cold->in_sector, sectors);
    if (out.packet) {
        pack_pads(out.packet, "hot_pads", hot);
        pack_pads(out.packet, "cold_pads", cold);
    }
}
