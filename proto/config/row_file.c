#include "proto/config/row_file.h"

#include <math.h>
#include <stdlib.h>

#include "proto/config/typed_text.h"

enum { NUMBER, X, RADIUS, PITCH, LENGTH, WIDTH, PADS, COLUMN_COUNT };
enum { LARGEST_FILE_MIB = 1 };

static const float ROUNDING = 0.02F; /* relative: lengths that differ by less are meant alike */

static const tpcd_number_columns COLUMNS = {
    COLUMN_COUNT,
    {{"row", 0, TPCD_MAX_ROWS, .whole = true, .optional = true},
     {"x", 0.01F, 1000, .unit = "cm", .optional = true},
     {"radius", 0.01F, 1000, .unit = "cm", .optional = true},
     {"pitch", 0.01F, 20, .unit = "cm", .optional = true},
     {"pad_length", 0.01F, 20, .unit = "cm", .optional = true},
     {"pad_width", 0.01F, 20, .unit = "cm"},
     {"pads", 1, TPCD_MAX_WIDE_PADS, .whole = true}}};

typedef struct {
    float value[COLUMN_COUNT];
    size_t record; /* in the file */
} row_entry;

static int by_x(const void *left, const void *right)
{
    const row_entry *a = left, *b = right;
    if (a->value[X] != b->value[X])
        return a->value[X] > b->value[X] ? 1 : -1;
    return (a->record > b->record) - (a->record < b->record);
}

static bool alike(float a, float b)
{
    return fabsf(a - b) < ROUNDING * a;
}

/* From row i to the next; NaN beyond the table. */
static float gap_after(const row_entry *rows, int count, int i)
{
    return i >= 0 && i + 1 < count ? rows[i + 1].value[X] - rows[i].value[X] : NAN;
}

/* The distance to the nearer neighbour; but at a chamber's end, the one that its rows repeat. */
static float pitch_from_gaps(const row_entry *rows, int count, int i)
{
    const float before = gap_after(rows, count, i - 1), after = gap_after(rows, count, i);
    const bool repeats_before = alike(before, gap_after(rows, count, i - 2));
    const bool repeats_after = alike(after, gap_after(rows, count, i + 1));
    const float gap = repeats_before == repeats_after ? fminf(before, after)
                      : repeats_before                ? before
                                                      : after;
    const float steps_per_cm = 1e4F; /* drops what the subtraction added */
    return roundf(gap * steps_per_cm) / steps_per_cm;
}

static tpcd_row row_of(const row_entry *rows, int count, int i, float last_pitch)
{
    const float *v = rows[i].value;
    float pitch = v[PITCH];
    if (isnan(pitch)) {
        pitch = pitch_from_gaps(rows, count, i);
        pitch = alike(pitch, last_pitch) ? last_pitch : pitch;
        pitch = alike(pitch, v[LENGTH]) ? v[LENGTH] : fmaxf(pitch, v[LENGTH]);
    }
    return (tpcd_row){v[X], pitch, v[WIDTH], (int)v[PADS],
                      isnan(v[LENGTH]) || v[LENGTH] == pitch ? 0 : v[LENGTH]};
}

static bool take_rows(const tpcd_numbers *n, tpcd_config *config, tpcd_error *error)
{
    if (n->shape[0] < 1 || n->shape[0] > TPCD_MAX_ROWS)
        return tpcd_fail(error, "%s has %zu rows; there can be 1 to %d", n->name, n->shape[0],
                         TPCD_MAX_ROWS);
    if (isnan(n->values[X]) && isnan(n->values[RADIUS]))
        return tpcd_fail(error, "%s: the header names neither x nor radius", n->name);
    const int count = config->rows = (int)n->shape[0];
    row_entry rows[TPCD_MAX_ROWS];
    for (int i = 0; i < count; i++) {
        row_entry *r = &rows[i];
        r->record = (size_t)i;
        memcpy(r->value, n->values + r->record * COLUMN_COUNT, sizeof r->value);
        if (isnan(r->value[X]) || (config->row_shape == TPCD_ROWS_ARC && !isnan(r->value[RADIUS])))
            r->value[X] = r->value[RADIUS];
    }
    qsort(rows, (size_t)count, sizeof *rows, by_x);
    for (int i = 0; i < count; i++) {
        const float *v = rows[i].value, *inner = rows[TPCD_MAX(i - 1, 0)].value;
        if (i > 0 && v[X] == inner[X])
            return tpcd_numbers_blame(n, rows[i].record, error, "a second row at %g cm", v[X]);
        if (i > 0 && !isnan(v[NUMBER]) && v[NUMBER] != inner[NUMBER] + 1)
            return tpcd_numbers_blame(n, rows[i].record, error,
                                      "row %g follows row %g; they must count outward, one by one",
                                      v[NUMBER], inner[NUMBER]);
        config->row[i] = row_of(rows, count, i, i > 0 ? config->row[i - 1].pitch : NAN);
    }
    return !isnan(config->row[0].pitch) ||
           tpcd_fail(error, "%s: a single row needs a pitch or a pad_length", n->name);
}

bool tpcd_rows_read(tpcd_file_image file, tpcd_config *config, tpcd_error *error)
{
    tpcd_numbers numbers = {.name = file.name};
    const bool read = tpcd_csv_read(&numbers, file, &COLUMNS, error) &&
                      tpcd_numbers_check_table(&numbers, &COLUMNS, error) &&
                      take_rows(&numbers, config, error);
    tpcd_numbers_free(&numbers);
    return read;
}

bool tpcd_rows_open(const char *path, tpcd_config *config, tpcd_error *error)
{
    char *bytes;
    size_t size;
    if (!tpcd_read_path(path, LARGEST_FILE_MIB, &bytes, &size, error))
        return false;
    const bool read = tpcd_rows_read((tpcd_file_image){path, bytes, size}, config, error);
    free(bytes);
    return read;
}
