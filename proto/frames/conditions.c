#include "proto/frames/conditions.h"

#include <float.h>
#include <math.h>

#include "core/model/calibration.h"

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

static tpcd_cursor inside(const map *m, const tpcd_token *container)
{
    return (tpcd_cursor){m->pairs.data, m->pairs.size, (size_t)(container->body - m->pairs.data)};
}

static bool take_number(tpcd_cursor *cursor, double *number)
{
    tpcd_token token;
    if (tpcd_cursor_next(cursor, &token) != TPCD_READ_OK || !tpcd_token_is_number(&token))
        return false;
    *number = token.number;
    return fabs(token.number) <= TPCD_MAX_BINS * 4.0;
}

/* The knots are evenly spaced. */
static bool get_knots(const map *m, tpcd_scale_knots *knots)
{
    tpcd_token list, pair;
    if (!find(m, "distortion_scale_knots", &list))
        return true;
    bool valid = list.kind == TPCD_TOKEN_ARRAY && list.count <= TPCD_MAX_SCALE_KNOTS;
    tpcd_cursor cursor = valid ? inside(m, &list) : (tpcd_cursor){0};
    for (int i = 0; valid && i < (int)list.count; i++) {
        double time = 0, scale = 0;
        valid = tpcd_cursor_next(&cursor, &pair) == TPCD_READ_OK && pair.kind == TPCD_TOKEN_ARRAY &&
                pair.count == 2 && take_number(&cursor, &time) && take_number(&cursor, &scale);
        knots->intervals = i;
        knots->value[i] = (float)scale;
        if (i == 0)
            knots->first_time = (float)time;
        else
            knots->step_bins = (float)((time - knots->first_time) / i);
    }
    return valid || tpcd_fail(m->error,
                              "`distortion_scale_knots` in `conditions` is not up to %d pairs of "
                              "a time and a scale",
                              TPCD_MAX_SCALE_KNOTS);
}

static void get_checksum(const map *m, const char *file, char *checksum)
{
    tpcd_token files, text;
    if (find(m, "calibration", &files) && files.kind == TPCD_TOKEN_MAP &&
        find(&(map){inside(m, &files), files.count, NULL}, file, &text) &&
        text.kind == TPCD_TOKEN_STR)
        memcpy(checksum, text.body, TPCD_MIN(text.count, TPCD_CHECKSUM_CHARS));
}

static bool get_curve(const map *m, const tpcd_config *fallback, tpcd_bethe_bloch *curve)
{
    static const char *const names[] = {TPCD_BETHE_BLOCH_NAMES};
    const double greatest = 100;
    for (size_t i = 0; i < TPCD_LENGTH(names); i++) {
        double value = tpcd_bethe_bloch_of(fallback).p[i];
        if (!get_number(m, names[i], 0, greatest, &value))
            return false;
        curve->p[i] = (float)value;
    }
    return true;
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
    *c = (tpcd_conditions){.drift_length = fallback->drift_length,
                           .bz = fallback->bz,
                           .gain = NAN,
                           .distortion_scale = NAN};
    memcpy(c->row, fallback->row, (size_t)fallback->rows * sizeof *c->row);
    if (!get_number(&m, "sides", 1, 2, &sides) ||
        !get_number(&m, "sectors_per_side", 1, TPCD_MAX_SECTORS / 2.0, &sectors) ||
        !get_number(&m, "rows", 1, TPCD_MAX_ROWS, &rows) ||
        !get_number(&m, "drift_length", tiny, huge, &c->drift_length) ||
        !get_number(&m, "bz", -huge, huge, &c->bz) ||
        !get_number(&m, "drift_velocity", tiny, huge, &velocity) ||
        !get_number(&m, "gain", 0, FLT_MAX, &c->gain) ||
        !get_number(&m, "distortion_scale", -huge, huge, &c->distortion_scale) ||
        !get_knots(&m, &c->scale) || !get_number(&m, "bin", tiny, huge, &bin) ||
        !get_number(&m, "shaping_delay", -huge, huge, &shaping) ||
        !get_number(&m, "time_offset", -huge, huge, &offset))
        return false;
    c->sides = (int)sides;
    c->sectors_per_side = (int)sectors;
    c->rows = (int)rows;
    get_checksum(&m, "distortions", c->distortions_checksum);
    get_checksum(&m, "alignment", c->alignment_checksum);
    c->drift_velocity = velocity;
    c->cm_per_bin = velocity * bin;
    c->delay_bins = (shaping + offset) / bin;
    return get_curve(&m, fallback, &c->curve) && get_layout(&m, fallback, c) && get_rows(&m, c);
}

tpcd_conditions tpcd_conditions_of(const tpcd_config *config, const tpcd_frame_conditions *frame)
{
    tpcd_conditions c = {.sides = config->sides,
                         .sectors_per_side = config->sectors_per_side,
                         .rows = config->rows,
                         .row_shape = config->row_shape,
                         .first_sector_angle = 180 * tpcd_sector_half_turns(config, 0),
                         .beam_x = config->beam_x,
                         .beam_y = config->beam_y,
                         .drift_length = config->drift_length,
                         .bz = config->bz,
                         .curve = tpcd_bethe_bloch_of(config),
                         .cm_per_bin = (double)frame->drift_velocity.value * config->bin_us,
                         .delay_bins =
                             ((double)config->shaping_us + config->time_offset_us) / config->bin_us,
                         .drift_velocity = frame->drift_velocity.value,
                         .gain = frame->gain.value,
                         .distortion_scale = frame->distortion_scale.value};
    memcpy(c.row, config->row, (size_t)config->rows * sizeof *c.row);
    if (frame->distortion_scale.sigma > 0) {
        c.scale = frame->scale;
        c.scale.first_time -= (float)tpcd_conditions_drift_bins(&c);
    }
    const tpcd_calibration *files = config->calibration;
    if (files) {
        memcpy(c.distortions_checksum, files->checksum[TPCD_CALIBRATION_DISTORTIONS],
               TPCD_CHECKSUM_CHARS);
        memcpy(c.alignment_checksum, files->checksum[TPCD_CALIBRATION_ALIGNMENT],
               TPCD_CHECKSUM_CHARS);
    }
    return c;
}

static bool differ(double a, double b, double share)
{
    return fabs(a - b) > share * fmax(fabs(a), fabs(b));
}

bool tpcd_conditions_suit(const tpcd_bytes *bytes, const tpcd_config *config,
                          tpcd_error *difference)
{
    const double rounding = 1e-5, recalibration = 0.05;
    tpcd_conditions c = {0};
    if (!tpcd_conditions_read(bytes, config, &c, difference))
        return false;
    if (c.rows != config->rows)
        return tpcd_fail(difference,
                         "the clusters are of a detector with %d rows, and this one has %d; check "
                         "detector.preset",
                         c.rows, config->rows);
    const struct {
        const char *key;
        double theirs, ours, share;
    } numbers[] = {{"detector.sides", c.sides, config->sides, 0},
                   {"detector.sectors_per_side", c.sectors_per_side, config->sectors_per_side, 0},
                   {"detector.first_sector_angle", c.first_sector_angle,
                    180 * tpcd_sector_half_turns(config, 0), rounding},
                   {"detector.drift_length", c.drift_length, config->drift_length, rounding},
                   {"readout.bin", c.cm_per_bin / c.drift_velocity, config->bin_us, rounding},
                   {"drift.velocity", c.drift_velocity, config->drift_velocity, recalibration},
                   {"field.bz", c.bz, config->bz, recalibration}};
    for (size_t i = 0; i < TPCD_LENGTH(numbers); i++)
        if (differ(numbers[i].theirs, numbers[i].ours, numbers[i].share))
            return tpcd_fail(difference, "the clusters were stored with %s = %g, and here it is %g",
                             numbers[i].key, numbers[i].theirs, numbers[i].ours);
    if (c.row_shape != config->row_shape)
        return tpcd_fail(difference, "the clusters were stored with another detector.row_shape");
    for (int i = 0; i < c.rows; i++) {
        const tpcd_row *theirs = &c.row[i], *ours = &config->row[i];
        if (theirs->pads != ours->pads || differ(theirs->x, ours->x, rounding) ||
            differ(theirs->pad_width, ours->pad_width, rounding))
            return tpcd_fail(difference,
                             "the clusters were stored with %d pads of %g cm at x = %g cm in row "
                             "%d, and here it has %d of %g cm at %g cm",
                             theirs->pads, theirs->pad_width, theirs->x, i, ours->pads,
                             ours->pad_width, ours->x);
    }
    return true;
}

double tpcd_conditions_scale_at(const tpcd_conditions *c, double time0)
{
    const tpcd_scale_knots *k = &c->scale;
    if (k->intervals == 0)
        return c->distortion_scale;
    const double place = fmin(fmax((time0 - k->first_time) / k->step_bins, 0), k->intervals);
    const int knot = TPCD_MIN((int)place, k->intervals - 1);
    return k->value[knot] + (place - knot) * (k->value[knot + 1] - k->value[knot]);
}
