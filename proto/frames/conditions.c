#include "proto/frames/conditions.h"

#include <math.h>

typedef struct {
    tpcd_cursor pairs;
    uint64_t count;
    tpcd_error *error;
} map;

static bool find(const map *m, const char *name, tpcd_token *value)
{
    tpcd_cursor cursor = m->pairs;
    tpcd_token key;
    for (uint64_t i = 0; i < m->count && tpcd_cursor_value(&cursor, &key) == TPCD_READ_OK &&
                         tpcd_cursor_value(&cursor, value) == TPCD_READ_OK;
         i++)
        if (tpcd_token_is(&key, name))
            return value->kind != TPCD_TOKEN_NIL;
    return false;
}

static bool get_number(const map *m, const char *name, double least, double greatest,
                       double *number)
{
    tpcd_token value;
    if (!find(m, name, &value))
        return true;
    if (!tpcd_token_is_number(&value) || !(value.number >= least && value.number <= greatest))
        return tpcd_fail(m->error, "`%s` in `conditions` is not a number from %g to %g", name,
                         least, greatest);
    *number = value.number;
    return true;
}

static bool get_rows(const map *m, tpcd_conditions *c)
{
    static const char *const names[] = {"row_x", "row_pitch", "pad_width", "pad_length", "pads"};
    const float longest_cm = 1e4F;
    for (int i = 0; i < c->rows && find(m, "row_pitch", &(tpcd_token){0}); i++)
        c->row[i].short_length = 0; /* that was for the fallback's pitch */
    for (size_t k = 0; k < TPCD_LENGTH(names); k++) {
        const bool whole = k + 1 == TPCD_LENGTH(names);
        const size_t size = whole ? sizeof(uint16_t) : sizeof(float);
        tpcd_token value;
        if (!find(m, names[k], &value))
            continue;
        if (value.kind != TPCD_TOKEN_BIN || value.count != size * (size_t)c->rows)
            return tpcd_fail(m->error, "`%s` in `conditions` does not have %d rows", names[k],
                             c->rows);
        for (int i = 0; i < c->rows; i++) {
            uint16_t pads = 0;
            void *const targets[] = {&c->row[i].x, &c->row[i].pitch, &c->row[i].pad_width,
                                     &c->row[i].short_length, &pads};
            memcpy(targets[k], value.body + size * (size_t)i, size);
            c->row[i].pads = whole ? pads : c->row[i].pads;
        }
    }
    for (const tpcd_row *r = c->row; r < c->row + c->rows; r++)
        if (!(fabsf(r->x) < longest_cm && r->pad_width > 0 && r->pad_width < longest_cm &&
              r->pitch > 0 && r->pitch < longest_cm && r->pads > 0))
            return tpcd_fail(m->error, "`conditions` give row %td no valid size", r - c->row);
    return true;
}

/* A message that states its sectors but not these comes from a release that had no choice. */
static bool get_layout(const map *m, const tpcd_config *fallback, tpcd_conditions *c)
{
    static const char *const shapes[] = {TPCD_ROW_SHAPE_NAMES};
    const double farthest_cm = 1e4;
    tpcd_token value;
    const bool stated = find(m, "sectors_per_side", &value);
    c->first_sector_angle =
        stated ? 180.0 / c->sectors_per_side : 180 * tpcd_sector_half_turns(fallback, 0);
    c->row_shape = stated ? TPCD_ROWS_STRAIGHT : fallback->row_shape;
    c->beam_x = stated ? 0 : fallback->beam_x;
    c->beam_y = stated ? 0 : fallback->beam_y;
    if (find(m, "row_shape", &value)) {
        c->row_shape =
            tpcd_token_is(&value, shapes[TPCD_ROWS_ARC]) ? TPCD_ROWS_ARC : TPCD_ROWS_STRAIGHT;
        if (!tpcd_token_is(&value, shapes[c->row_shape]))
            return tpcd_fail(m->error, "`row_shape` in `conditions` is neither straight nor arc");
    }
    return get_number(m, "first_sector_angle", -360, 360, &c->first_sector_angle) &&
           get_number(m, "beam_x", -farthest_cm, farthest_cm, &c->beam_x) &&
           get_number(m, "beam_y", -farthest_cm, farthest_cm, &c->beam_y);
}

bool tpcd_conditions_read(const tpcd_bytes *bytes, const tpcd_config *fallback, tpcd_conditions *c,
                          tpcd_error *error)
{
    const double tiny = 1e-3, huge = 1e4;
    map m = {.error = error};
    tpcd_token token;
    if (tpcd_bytes_key(bytes, "conditions", &token)) {
        if (token.kind != TPCD_TOKEN_MAP)
            return tpcd_fail(error, "`conditions` is not a map");
        m.pairs = (tpcd_cursor){bytes->data, bytes->size, (size_t)(token.body - bytes->data)};
        m.count = token.count;
    }
    double sides = fallback->sides, sectors = fallback->sectors_per_side, rows = fallback->rows,
           velocity = fallback->drift_velocity, bin = fallback->bin_us,
           shaping = fallback->shaping_us, offset = fallback->time_offset_us;
    *c = (tpcd_conditions){.drift_length = fallback->drift_length, .bz = fallback->bz};
    memcpy(c->row, fallback->row, (size_t)fallback->rows * sizeof *c->row);
    if (!get_number(&m, "sides", 1, 2, &sides) ||
        !get_number(&m, "sectors_per_side", 1, TPCD_MAX_SECTORS / 2.0, &sectors) ||
        !get_number(&m, "rows", 1, TPCD_MAX_ROWS, &rows) ||
        !get_number(&m, "drift_length", tiny, huge, &c->drift_length) ||
        !get_number(&m, "bz", -huge, huge, &c->bz) ||
        !get_number(&m, "drift_velocity", tiny, huge, &velocity) ||
        !get_number(&m, "bin", tiny, huge, &bin) ||
        !get_number(&m, "shaping_delay", -huge, huge, &shaping) ||
        !get_number(&m, "time_offset", -huge, huge, &offset))
        return false;
    c->sides = (int)sides;
    c->sectors_per_side = (int)sectors;
    c->rows = (int)rows;
    c->cm_per_bin = velocity * bin;
    c->delay_bins = (shaping + offset) / bin;
    return get_layout(&m, fallback, c) && get_rows(&m, c);
}
