#include "daemon/tools/html/column.h"
#include "daemon/tools/maps/summary.h"

enum { DIGITS = 4 };

static tpcd_json *profile(const tpcd_map_figures *figures, int count)
{
    tpcd_json *map = tpcd_json_map();
    tpcd_json *values = tpcd_json_set(map, "figures", tpcd_json_map());
    tpcd_json *errors = tpcd_json_set(map, "errors", tpcd_json_map());
    for (int f = 0; f < TPCD_MAP_FIGURE_COUNT; f++) {
        tpcd_json *value = tpcd_json_set(values, tpcd_map_figure_names[f], tpcd_json_list());
        tpcd_json *error = tpcd_json_set(errors, tpcd_map_figure_names[f], tpcd_json_list());
        for (int i = 0; i < count; i++) {
            tpcd_json_add(value, tpcd_json_number(figures[i].value[f], DIGITS));
            tpcd_json_add(error, tpcd_json_number(figures[i].error[f], DIGITS));
        }
    }
    return map;
}

static tpcd_json *odd_pads(const tpcd_odd_pads *pads)
{
    tpcd_json *map = tpcd_json_map();
    tpcd_json_set(map, "count", tpcd_json_count(pads->count));
    tpcd_json *list = tpcd_json_set(map, "first", tpcd_json_list());
    for (size_t i = 0; i < TPCD_MIN(pads->count, TPCD_LISTED_PADS); i++) {
        const tpcd_odd_pad *pad = &pads->listed[i];
        tpcd_json *entry = tpcd_json_add(list, tpcd_json_map());
        tpcd_json_set(entry, "sector", tpcd_json_count((uint64_t)pad->sector));
        tpcd_json_set(entry, "row", tpcd_json_count((uint64_t)pad->row));
        tpcd_json_set(entry, "pad", tpcd_json_count((uint64_t)pad->pad));
        tpcd_json_set(entry, "ratio", tpcd_json_number(pad->ratio, DIGITS));
    }
    return map;
}

tpcd_json *tpcd_map_profiles_json(const tpcd_map_summary *s)
{
    tpcd_json *top = tpcd_json_map();
    tpcd_json_set(top, "frames", tpcd_json_count(s->frames));
    tpcd_json_set(top, "sector", profile(s->by_sector, s->sectors));
    tpcd_json_set(top, "row", profile(s->by_row, s->detector.rows));
    tpcd_json_set(top, "hot_pads", odd_pads(&s->hot));
    tpcd_json_set(top, "cold_pads", odd_pads(&s->cold));
    return top;
}

tpcd_json *tpcd_map_page_json(const tpcd_map_summary *s)
{
    const tpcd_conditions *d = &s->detector;
    tpcd_json *top = tpcd_map_profiles_json(s);
    tpcd_json_set(top, "sides", tpcd_json_count((uint64_t)d->sides));
    tpcd_json_set(top, "sectorsPerSide", tpcd_json_count((uint64_t)d->sectors_per_side));
    tpcd_json_set(top, "firstSectorAngle", tpcd_json_number(d->first_sector_angle, DIGITS));
    tpcd_json_set(top, "arcs", tpcd_json_bool(d->row_shape == TPCD_ROWS_ARC));
    tpcd_json_set(top, "padBins", tpcd_json_number(s->pad_bins, DIGITS));
    tpcd_base64 rows = tpcd_base64_open((size_t)d->rows * sizeof(float[4]));
    for (const tpcd_row *r = d->row; r < d->row + d->rows; r++)
        tpcd_base64_add(&rows, (float[]){r->x, r->pitch, r->pad_width, (float)r->pads},
                        sizeof(float[4]));
    tpcd_json_set(top, "rows", tpcd_base64_close(&rows));
    tpcd_json_set(top, "cells",
                  tpcd_base64_of(s->cell, (size_t)s->sectors * (size_t)d->rows * sizeof *s->cell));
    return top;
}

tpcd_json *tpcd_map_pads_json(const tpcd_map_summary *s, int sector)
{
    return tpcd_base64_of(s->pad + (size_t)sector * s->sector_pads,
                          s->sector_pads * sizeof *s->pad);
}
