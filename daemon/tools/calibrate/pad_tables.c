#include "daemon/tools/calibrate/pad_tables.h"

#include <math.h>
#include <stdlib.h>

#include "core/stages/pages/pages.h"

size_t tpcd_pad_table_size(const tpcd_config *config)
{
    return tpcd_pad_index(config, tpcd_config_sectors(config), 0, 0);
}

size_t tpcd_pads_in_sector(const tpcd_config *config)
{
    size_t pads = 0;
    for (int row = 0; row < config->rows; row++)
        pads += (size_t)config->row[row].pads;
    return pads;
}

void tpcd_next_pad(const tpcd_config *config, tpcd_pad_place *place)
{
    if (++place->pad == config->row[place->row].pads) {
        place->pad = 0;
        place->row = (place->row + 1) % config->rows;
        place->sector += place->row == 0;
    }
    place->index = tpcd_pad_index(config, place->sector, place->row, place->pad);
}

tpcd_pad_status tpcd_status_of_pad(const tpcd_config *config, size_t index)
{
    const tpcd_calibration *known = config->calibration;
    return known && known->status ? known->status[index] : TPCD_PAD_GOOD;
}

/* Returns how many of the records lie in the frame and the detector. */
static size_t read_in_range(const tpcd_config *config, uint32_t bins, const char *records,
                            size_t count, bool wide, tpcd_any_digit *digits)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const tpcd_any_digit digit = digits[kept] =
            tpcd_digit_in(records + i * sizeof(tpcd_digit), wide);
        kept += digit.time < bins && digit.row < config->rows &&
                digit.pad < config->row[digit.row].pads;
    }
    return kept;
}

void tpcd_visit_digits(const tpcd_config *config, const tpcd_frame *frame, int sector,
                       tpcd_digit_visitor visit, void *context)
{
    tpcd_digit decoded[TPCD_PAGE_MAX_DIGITS];
    tpcd_any_digit batch[TPCD_PAGE_MAX_DIGITS];
    for (size_t i = 0; i < frame->piece_count; i++) {
        const tpcd_piece *piece = &frame->pieces[i];
        if (piece->sector != (uint32_t)sector)
            continue;
        if (piece->encoding != TPCD_ENCODING_PAGES) {
            for (size_t first = 0; first < piece->count; first += TPCD_LENGTH(batch)) {
                const size_t count = TPCD_MIN(piece->count - first, TPCD_LENGTH(batch));
                const char *records = (const char *)piece->digits + first * sizeof(tpcd_digit);
                visit(context, batch,
                      read_in_range(config, frame->bins, records, count,
                                    piece->encoding == TPCD_ENCODING_WIDE, batch));
            }
            continue;
        }
        const tpcd_page_stream stream = {piece->digits, (uint32_t)(piece->count / TPCD_PAGE_BYTES),
                                         piece->sector, tpcd_first_orbit(frame), config->wiring};
        for (uint32_t page = 0; page < stream.pages; page++) {
            const size_t count =
                tpcd_decode_page(&stream, page, decoded, TPCD_LENGTH(decoded)).digits;
            visit(context, batch,
                  read_in_range(config, frame->bins, (const char *)decoded, count, false, batch));
        }
    }
}

bool tpcd_adopt_pad_table(tpcd_calibrator *calibrator, tpcd_key_path *key, const char *name,
                          const float *values, size_t each, tpcd_error *error)
{
    enum { PLACE_COLUMNS = 3 };
    const tpcd_config *config = &calibrator->settings.config;
    const size_t columns = PLACE_COLUMNS + each;
    float *table = calloc(tpcd_pad_table_size(config), columns * sizeof *table);
    if (!table)
        return TPCD_FAIL_NO_MEMORY(error, "%s", name);
    size_t rows = 0;
    TPCD_EACH_PAD (config, p) {
        if (isnan(values[p.index * each]))
            continue;
        const float place[PLACE_COLUMNS] = {(float)p.sector, (float)p.row, (float)p.pad};
        float *record = memcpy(table + rows++ * columns, place, sizeof place);
        memcpy(record + PLACE_COLUMNS, values + p.index * each, each * sizeof *values);
    }
    const bool adopted =
        tpcd_calibrator_adopt_table(calibrator, key, name, table, rows, columns, error);
    free(table);
    tpcd_calibrator_forget_clusters(calibrator);
    return adopted;
}

bool tpcd_adopt_pad_status(tpcd_calibrator *calibrator, const uint8_t *status, tpcd_error *error)
{
    const tpcd_config *config = &calibrator->settings.config;
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        return TPCD_FAIL_NO_MEMORY(error, "the list of bad pads");
    bool changed = false;
    fputs("sector,row,pad,status\n", file);
    TPCD_EACH_PAD (config, p) {
        changed |= status[p.index] != tpcd_status_of_pad(config, p.index);
        if (status[p.index] != TPCD_PAD_GOOD)
            fprintf(file, "%d,%d,%d,%s\n", p.sector, p.row, p.pad,
                    status[p.index] == TPCD_PAD_DEAD ? "dead" : "noisy");
    }
    const bool printed = !ferror(file);
    bool sound =
        (fclose(file) == 0 && printed) || TPCD_FAIL_NO_MEMORY(error, "the list of bad pads");
    if (sound && changed) {
        sound = tpcd_calibrator_adopt(calibrator, &calibrator->settings.files.pads, "pads.csv",
                                      text, size, error);
        tpcd_calibrator_forget_clusters(calibrator);
    }
    free(text);
    return sound;
}

typedef struct {
    double count, sum, squares;
} moments;

static moments add_row(moments m, const float *values, int pads, size_t stride)
{
    for (int pad = 0; pad < pads; pad++) {
        const double value = values[(size_t)pad * stride];
        if (!isnan(value))
            m = (moments){m.count + 1, m.sum + value, m.squares + value * value};
    }
    return m;
}

bool tpcd_report_pad_maps(tpcd_json *section, const tpcd_config *config, const char *title,
                          const float *values, size_t stride, tpcd_error *error)
{
    const int sectors = tpcd_config_sectors(config), rows = config->rows;
    float *map = calloc((size_t)rows * (size_t)TPCD_MAX((int)TPCD_MAX_SECTORS, config->pad_stride),
                        sizeof *map);
    if (!map)
        return TPCD_FAIL_NO_MEMORY(error, "the report");
    int shown = 0, widest = 0;
    double greatest_variance = 0;
    for (int sector = 0; sector < sectors; sector++) {
        moments all = {0};
        for (int row = 0; row < rows; row++) {
            const float *line = values + tpcd_pad_index(config, sector, row, 0) * stride;
            const moments m = add_row((moments){0}, line, config->row[row].pads, stride);
            map[row * sectors + sector] = m.count > 0 ? (float)(m.sum / m.count) : NAN;
            all = add_row(all, line, config->row[row].pads, stride);
            widest = TPCD_MAX(widest, config->row[row].pads);
        }
        const double count = fmax(all.count, 1),
                     variance = (all.squares - all.sum * all.sum / count) / count;
        shown = variance > greatest_variance ? sector : shown;
        greatest_variance = fmax(variance, greatest_variance);
    }
    char text[TPCD_ERROR_BYTES];
    const tpcd_report_axis by_row = {"row", 0, rows, rows};
    snprintf(text, sizeof text, "%s: the mean of each row", title);
    if (sectors > 1)
        tpcd_report_map(section, text, (tpcd_report_axis){"sector", 0, sectors, sectors}, by_row,
                        map);

    for (int row = 0; row < rows; row++)
        for (int x = 0; x < widest; x++) {
            const int pads = config->row[row].pads, pad = x - (widest - pads) / 2;
            map[row * widest + x] = pad >= 0 && pad < pads
                                        ? values[tpcd_pad_index(config, shown, row, pad) * stride]
                                        : NAN;
        }
    snprintf(text, sizeof text, "%s: sector %d%s", title, shown,
             sectors > 1 ? ", which varies most" : "");
    tpcd_report_map(section, text,
                    (tpcd_report_axis){"pads from the middle", -widest / 2.0, widest / 2.0, widest},
                    by_row, map);
    free(map);
    return true;
}
