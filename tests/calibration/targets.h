/* What the fuzz targets and the property tests hold the readers to. Each aborts if a reader breaks
 * its promise, and returns whether the input was accepted. */
#ifndef TPCD_TESTS_CALIBRATION_TARGETS_H
#define TPCD_TESTS_CALIBRATION_TARGETS_H

#include <math.h>
#include <stdlib.h>

#include "proto/calibration.h"
#include "proto/row_table.h"

TPCD_FN void require(bool promise)
{
    if (!promise)
        abort();
}

/* Two sectors of three rows by four pads, so that a whole file is short. */
TPCD_FN tpcd_config tiny_detector(void)
{
    tpcd_config config;
    tpcd_config_preset(&config, "alice");
    config.sectors_per_side = 1;
    config.drift_length = 10;
    config.rows = 3;
    for (int row = 0; row < config.rows; row++)
        config.row[row] = (tpcd_row){10 + (float)row, 1, 1, 4};
    return config;
}

TPCD_FN void require_usable(const tpcd_config *config)
{
    const tpcd_calibration *c = config->calibration;
    for (size_t i = 0; i < tpcd_pad_index(config, 2, 0, 0) && (c->gain || c->status); i++)
        require(c->gain ? c->gain[i] >= TPCD_LEAST_PAD_GAIN && c->gain[i] <= TPCD_GREATEST_PAD_GAIN
                        : c->status[i] <= TPCD_PAD_NOISY);
    for (int i = 0; i < 8; i++) {
        const double at[3] = {i & 1 ? -11 : 1e4, i & 2 ? -1 : 1, i & 4 ? -10 : 3};
        double value[3] = {0, 0, 0};
        if (c->field)
            tpcd_field_at(c->field, at, value);
        if (c->distortions)
            tpcd_distortion_at(config, at[2] < 0, at, value);
        require(isfinite(value[0] + value[1] + value[2]));
    }
}

/* The first byte picks the kind of file. */
TPCD_FN bool try_calibration(const uint8_t *data, size_t size)
{
    if (size == 0)
        return false;
    const tpcd_calibration_part part = data[0] % TPCD_CALIBRATION_PARTS;
    const tpcd_file_image file = {"input", (const char *)data + 1, size - 1};
    tpcd_config config = tiny_detector();
    tpcd_error error = {""};
    const bool accepted = tpcd_calibration_add(&config, part, file, &error);
    require(strlen(config.calibration->checksum[part]) == (accepted ? TPCD_CHECKSUM_CHARS : 0));
    if (accepted)
        require_usable(&config);
    else
        require(strncmp(error.text, file.name, strlen(file.name)) == 0);
    tpcd_calibration_close(&config);
    return accepted;
}

/* The regions, a line break, and the pads. */
TPCD_FN bool parse_rows(char *text, tpcd_config *config)
{
    char *pads = strchr(text, '\n');
    if (!pads)
        return false;
    *pads++ = '\0';
    tpcd_config_preset(config, "alice");
    tpcd_error error = {""};
    int rows = 0;
    const bool valid = tpcd_regions_parse(text, config, &error) &&
                       tpcd_pads_parse(pads, config, &rows, &error) &&
                       tpcd_config_check(config, &error);
    require(valid || *error.text);
    return valid && rows == config->rows;
}

/* Valid rows print as a text that gives the same rows. */
TPCD_FN bool try_row_table(const uint8_t *data, size_t size)
{
    tpcd_config first, second;
    char *text = strndup((const char *)data, size);
    require(text);
    const bool accepted = parse_rows(text, &first);
    free(text);
    if (!accepted)
        return false;
    FILE *printed = open_memstream(&text, &size);
    tpcd_regions_print(&first, printed);
    fputc('\n', printed);
    tpcd_pads_print(&first, printed);
    fclose(printed);
    require(parse_rows(text, &second) && second.rows == first.rows);
    for (int i = 0; i < first.rows; i++) {
        const tpcd_row a = first.row[i], b = second.row[i];
        require(a.x == b.x && a.pitch == b.pitch && a.pad_width == b.pad_width && a.pads == b.pads);
    }
    free(text);
    return true;
}

#endif
