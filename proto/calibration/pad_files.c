/* Values for each pad: from a table of some pads, or from an array of them all. */
#include <math.h>
#include <stdlib.h>

#include "proto/calibration/calibration_parts.h"

enum { SECTOR, ROW, PAD, VALUE };

static size_t all_pads(const tpcd_config *config)
{
    return tpcd_pad_index(config, tpcd_config_sectors(config), 0, 0);
}

/* `values` starts as NaN. */
static bool take_table(const tpcd_config *config, const tpcd_numbers *n,
                       const tpcd_number_columns *columns, float *values, tpcd_error *error)
{
    if (!tpcd_numbers_check_table(n, columns, error))
        return false;
    const size_t each = (size_t)columns->count - VALUE;
    for (size_t i = 0; i < n->shape[0]; i++) {
        const float *record = n->values + i * (VALUE + each);
        const int sector = (int)record[SECTOR], row = (int)record[ROW], pad = (int)record[PAD];
        if (pad >= config->row[row].pads)
            return tpcd_numbers_blame(n, i, error, "pad is %d, but row %d has pads 0 to %d", pad,
                                      row, config->row[row].pads - 1);
        for (size_t k = 0; k < each; k++) {
            float *value = &values[tpcd_pad_index(config, sector, row, pad) * each + k];
            if (!isnan(*value) && *value != record[VALUE + k])
                return tpcd_numbers_blame(
                    n, i, error, "sector %d, row %d, pad %d is listed twice, with %g and %g",
                    sector, row, pad, *value, record[VALUE + k]);
            *value = record[VALUE + k];
        }
    }
    return true;
}

static bool take_array(const tpcd_config *config, const tpcd_numbers *n,
                       const tpcd_number_columns *columns, float *values, tpcd_error *error)
{
    const size_t each = (size_t)columns->count - VALUE;
    const int sectors = tpcd_config_sectors(config);
    int widest = 0;
    for (int row = 0; row < config->rows; row++)
        widest = TPCD_MAX(widest, config->row[row].pads);
    const bool has_axes = each == 1 ? n->axes == 3 : n->axes == 4 && n->shape[VALUE] == each;
    if (!has_axes || n->shape[SECTOR] != (size_t)sectors || n->shape[ROW] != (size_t)config->rows ||
        n->shape[PAD] < (size_t)widest)
        return tpcd_fail(
            error, "%s: the shape is (%s), but the detector's pads need (%d, %d, %d%s)", n->name,
            tpcd_numbers_shape(n).text, sectors, config->rows, widest, each == 1 ? "" : ", 2");
    tpcd_error cause;
    const float *line = n->values;
    for (int sector = 0; sector < sectors; sector++)
        for (int row = 0; row < config->rows; row++, line += n->shape[PAD] * each)
            for (size_t i = 0; i < (size_t)config->row[row].pads * each; i++) {
                if (!tpcd_number_check(&columns->column[VALUE + i % each], line[i], &cause))
                    return tpcd_fail(error, "%s[%d, %d, %zu]: %s", n->name, sector, row, i / each,
                                     cause.text);
                values[tpcd_pad_index(config, sector, row, 0) * each + i] = line[i];
            }
    return true;
}

/* A pad has one value or two, which lie side by side. */
static float *read_values(const tpcd_config *config, tpcd_file_image file,
                          const tpcd_number_column *column, int each, float unlisted,
                          tpcd_error *error)
{
    const tpcd_number_columns columns = {
        VALUE + each,
        {{"sector", 0, (float)tpcd_config_sectors(config) - 1, .whole = true},
         {"row", 0, (float)config->rows - 1, .whole = true},
         {"pad", 0, (float)config->pad_stride - 1, .whole = true},
         column[0],
         column[each - 1]}};
    const size_t count = all_pads(config) * (size_t)each;
    float *values = calloc(count, sizeof *values);
    if (!values) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    tpcd_numbers n;
    const bool valid = tpcd_numbers_read(&n, file, &columns, error) &&
                       (n.axes == 2 ? take_table(config, &n, &columns, values, error)
                                    : take_array(config, &n, &columns, values, error));
    tpcd_numbers_free(&n);
    if (!valid) {
        free(values);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = isnan(values[i]) ? unlisted : values[i];
    return values;
}

float *tpcd_read_gains(const tpcd_config *config, tpcd_file_image file, tpcd_error *error)
{
    const tpcd_number_column gain = {"gain", TPCD_LEAST_PAD_GAIN, TPCD_GREATEST_PAD_GAIN,
                                     .hint = "1 is nominal, and dead pads go in calibration.pads"};
    return read_values(config, file, &gain, 1, 1, error);
}

tpcd_baseline *tpcd_read_pedestals(const tpcd_config *config, tpcd_file_image file,
                                   tpcd_error *error)
{
    const tpcd_number_column columns[] = {
        {"pedestal", 0, TPCD_GREATEST_PEDESTAL_ADC, .unit = "ADC"},
        {"noise", 0, TPCD_GREATEST_NOISE_ADC, .unit = "ADC"}};
    static_assert(sizeof(tpcd_baseline) == TPCD_LENGTH(columns) * sizeof(float), "just these");
    return (tpcd_baseline *)read_values(config, file, columns, TPCD_LENGTH(columns), NAN, error);
}

uint8_t *tpcd_read_pad_status(const tpcd_config *config, tpcd_file_image file, tpcd_error *error)
{
    static const char *const words[] = {"good", "dead", "noisy", NULL};
    const tpcd_number_column column = {"status",       TPCD_PAD_GOOD,
                                       TPCD_PAD_NOISY, "good (0), dead (1) or noisy (2)",
                                       true,           .words = words};
    float *values = read_values(config, file, &column, 1, TPCD_PAD_GOOD, error);
    if (!values)
        return NULL;
    const size_t pads = all_pads(config);
    uint8_t *status = malloc(pads);
    if (!status)
        tpcd_fail(error, "out of memory");
    for (size_t i = 0; status && i < pads; i++)
        status[i] = (uint8_t)values[i];
    free(values);
    return status;
}
