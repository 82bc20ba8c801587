#include "proto/config/row_table.h"

#include <math.h>
#include <stdlib.h>

#include "proto/wire/text.h"

static const char BLANKS[] = " \t", SEPARATORS[] = " \t,";
static const double GREATEST_CM = 1e6; /* keeps casts defined; tpcd_config_check is stricter */

static bool take_count(const char **text, long greatest, int *count)
{
    char *end;
    const long value = strtol(*text, &end, 10);
    if (end == *text || *end == '.' || value < 1 || value > greatest)
        return false;
    *text = end;
    *count = (int)value;
    return true;
}

static bool take_length(const char **text, double *cm)
{
    char *end;
    *cm = strtod(*text, &end);
    if (end == *text || strspn(*text, BLANKS) == 0 || !(fabs(*cm) < GREATEST_CM))
        return false;
    *text = end;
    return true;
}

static float x_of_row(double first_x, double pitch, int row)
{
    return (float)(first_x + row * pitch);
}

bool tpcd_regions_parse(const char *text, tpcd_config *config, tpcd_error *error)
{
    config->rows = 0;
    for (int region = 1;; region++) {
        int rows;
        double first_x, pitch, width, length = 0;
        const bool parsed = take_count(&text, TPCD_MAX_ROWS, &rows) &&
                            take_length(&text, &first_x) && take_length(&text, &pitch) &&
                            take_length(&text, &width);
        const bool has_length = parsed && take_length(&text, &length);
        text += strspn(text, BLANKS);
        if (!parsed || (has_length && length <= 0) || (*text != ',' && *text != '\0'))
            return tpcd_fail(
                error,
                "region %d is not ROWS FIRST_X PITCH PAD_WIDTH [PAD_LENGTH], with 1 to %d rows",
                region, TPCD_MAX_ROWS);
        if (config->rows + rows > TPCD_MAX_ROWS)
            return tpcd_fail(error, "more than %d rows", TPCD_MAX_ROWS);
        for (int i = 0; i < rows; i++) {
            tpcd_row *row = &config->row[config->rows++];
            *row = (tpcd_row){x_of_row(first_x, pitch, i), (float)pitch, (float)width, row->pads,
                              has_length && (float)length != (float)pitch ? (float)length : 0};
        }
        text += strspn(text, SEPARATORS);
        if (*text == '\0')
            return true;
    }
}

static bool take_times_sign(const char **text)
{
    static const char *const signs[] = {"x", "X", "*", "\xc3\x97"}; /* the last is U+00D7 */
    const char *start = *text + strspn(*text, BLANKS);
    for (size_t i = 0; i < TPCD_LENGTH(signs); i++)
        if (strncmp(start, signs[i], strlen(signs[i])) == 0) {
            *text = start + strlen(signs[i]);
            return true;
        }
    return false;
}

bool tpcd_pads_parse(const char *text, tpcd_config *config, int *rows, tpcd_error *error)
{
    *rows = 0;
    for (int run = 1;; run++) {
        int pads, length = 1;
        if (!take_count(&text, TPCD_MAX_WIDE_PADS, &pads) ||
            (take_times_sign(&text) && !take_count(&text, TPCD_MAX_ROWS, &length)) ||
            (*text != '\0' && strspn(text, SEPARATORS) == 0))
            return tpcd_fail(error, "entry %d is not PADSxROWS, with 1 to %d pads", run,
                             TPCD_MAX_WIDE_PADS);
        if (*rows + length > TPCD_MAX_ROWS)
            return tpcd_fail(error, "more than %d rows", TPCD_MAX_ROWS);
        while (length-- > 0)
            config->row[(*rows)++].pads = pads;
        text += strspn(text, SEPARATORS);
        if (*text == '\0')
            return true;
    }
}

/* Half a pad may stand out at each end. Fewer than three sectors have no width. */
static void warn_of_wide_rows(const tpcd_config *config, tpcd_warnings *warnings)
{
    for (int i = 0; config->sectors_per_side >= 3 && i < config->rows; i++) {
        const tpcd_row *row = &config->row[i];
        const double width = (double)row->pads * row->pad_width;
        const double half_angle = M_PI / config->sectors_per_side;
        const double sector_width =
            2 * row->x * (config->row_shape == TPCD_ROWS_ARC ? half_angle : tan(half_angle));
        if (width > sector_width + row->pad_width) {
            tpcd_warn(warnings,
                      "the sectors overlap: row %d is %.4g cm wide, in a sector of %.3g cm; check "
                      "detector.regions, detector.pads and detector.sectors_per_side",
                      i, width, sector_width);
            return;
        }
    }
}

void tpcd_warn_of_overlaps(const tpcd_config *config, tpcd_warnings *warnings)
{
    static const float LEAST_SHARE_OF_PITCH = 0.9F; /* leaves room for rounded figures */
    warn_of_wide_rows(config, warnings);
    for (int i = 1; i < config->rows; i++) {
        const tpcd_row *row = &config->row[i];
        const float distance = row->x - row[-1].x, needed = (row->pitch + row[-1].pitch) / 2;
        if (distance < LEAST_SHARE_OF_PITCH * needed) {
            tpcd_warn(
                warnings,
                "rows %d and %d overlap: they are %.3g cm apart, and their pitches need %.3g; "
                "check detector.regions",
                i - 1, i, distance, needed);
            return;
        }
    }
}

void tpcd_regions_print(const tpcd_config *config, FILE *file)
{
    for (int first = 0, rows; first < config->rows; first += rows) {
        const tpcd_row *row = &config->row[first];
        const tpcd_decimal x = tpcd_decimal_of(row->x), pitch = tpcd_decimal_of(row->pitch);
        const double read_x = strtod(x.text, NULL), read_pitch = strtod(pitch.text, NULL);
        rows = 1;
        while (first + rows < config->rows && row[rows].pitch == row->pitch &&
               row[rows].pad_width == row->pad_width &&
               row[rows].short_length == row->short_length &&
               row[rows].x == x_of_row(read_x, read_pitch, rows))
            rows++;
        fprintf(file, "%s%d %s %s %s", first ? ", " : "", rows, x.text, pitch.text,
                tpcd_decimal_of(row->pad_width).text);
        if (row->short_length > 0)
            fprintf(file, " %s", tpcd_decimal_of(row->short_length).text);
    }
}

void tpcd_pads_print(const tpcd_config *config, FILE *file)
{
    for (int first = 0, rows; first < config->rows; first += rows) {
        const tpcd_row *row = &config->row[first];
        rows = 1;
        while (first + rows < config->rows && row[rows].pads == row->pads)
            rows++;
        fprintf(file, "%s%dx%d", first ? " " : "", row->pads, rows);
    }
}
