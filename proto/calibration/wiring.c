#include "proto/calibration/wiring.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "proto/wire/text.h"

enum { ROW = 1, PAD = 2, REGION = 8, CARD = 9, CHIP = 12, CHIP_CHANNEL = 13, COLUMNS };
enum { LINE_BYTES = 512, GREATEST_VALUE = 9999 };

const char *const tpcd_wiring_tables[] = {"TABLE-IROC.txt", "TABLE-OROC1.txt", "TABLE-OROC2.txt",
                                          "TABLE-OROC3.txt"};
static const char BLANKS[] = " \t\r\n";

static bool parse_line(char *line, int values[COLUMNS], tpcd_error *error)
{
    char *rest = NULL;
    for (int column = 0; column < COLUMNS; column++) {
        const char *word = strtok_r(column ? NULL : line, BLANKS, &rest);
        double value;
        if (!word)
            return tpcd_fail(error, "%d columns instead of %d", column, COLUMNS);
        if (column != ROW && column != PAD && column != REGION && column != CARD && column < CHIP)
            continue;
        if (!tpcd_parse_number(word, &value) || value < 0 || value > GREATEST_VALUE ||
            value != (int)value)
            return tpcd_fail(error, "column %d, counted from 0, is no whole number from 0 to %d",
                             column, GREATEST_VALUE);
        values[column] = (int)value;
    }
    return true;
}

/* A card's five chips have two sets of 16 channels each. An even region has five of these sets and
 * the next region the others, and the sets take turns in giving a pair of channels. -1 if the
 * region has no such channel. */
static int channel_of(int region, int chip, int chip_channel)
{
    enum { SETS = 5, SET_CHANNELS = 16 };
    static const int chips[2][SETS] = {{0, 0, 1, 1, 2}, {3, 3, 4, 4, 2}};
    static const int halves[2][SETS] = {{0, 1, 0, 1, 0}, {0, 1, 0, 1, 1}};
    const int within = chip_channel % SET_CHANNELS;
    for (int set = 0; set < SETS; set++)
        if (chips[region % 2][set] == chip &&
            halves[region % 2][set] == chip_channel / SET_CHANNELS)
            return within / 2 * 2 * SETS + 2 * set + within % 2;
    return -1;
}

static bool add_pad(const int v[COLUMNS], const tpcd_config *config, tpcd_wiring_draft *draft,
                    tpcd_error *error)
{
    const uint32_t region = (uint32_t)v[REGION], row = (uint32_t)v[ROW];
    if (region >= TPCD_REGIONS || row < tpcd_region_first_row(region) ||
        row >= tpcd_region_first_row(region + 1))
        return tpcd_fail(error, "region %u has no row %u", region, row);
    if (v[PAD] >= TPCD_MIN(config->row[row].pads, (int)TPCD_MAX_PADS))
        return tpcd_fail(error, "row %u has no pad %d", row, v[PAD]);
    int card = v[CARD]; /* counted through the sector, with two regions on each */
    for (uint32_t inner = 0; inner + 1 < region; inner += 2)
        card -= (int)tpcd_region_cards(inner);
    const int channel = channel_of((int)region, v[CHIP], v[CHIP_CHANNEL]);
    if (card < 0 || card >= (int)tpcd_region_cards(region) || channel < 0)
        return tpcd_fail(error, "region %u has no card %d with a chip %d and its channel %d",
                         region, v[CARD], v[CHIP], v[CHIP_CHANNEL]);
    if (draft->pad_seen[row][v[PAD]] || draft->channel_seen[region][card][channel])
        return tpcd_fail(error, "this %s is wired already",
                         draft->pad_seen[row][v[PAD]] ? "pad" : "channel");
    draft->pad_seen[row][v[PAD]] = draft->channel_seen[region][card][channel] = true;
    draft->wiring.place[region][card][channel] = (uint16_t)(v[ROW] | v[PAD] << 8);
    return true;
}

bool tpcd_wiring_read(FILE *table, const tpcd_config *config, tpcd_wiring_draft *draft,
                      tpcd_error *error)
{
    char line[LINE_BYTES];
    for (size_t number = 1; fgets(line, sizeof line, table); number++) {
        int values[COLUMNS] = {0};
        tpcd_error cause;
        if (!strchr(line, '\n') && !feof(table))
            return tpcd_fail(error, "line %zu: too long, or not text", number);
        if (line[strspn(line, BLANKS)] &&
            !(parse_line(line, values, &cause) && add_pad(values, config, draft, &cause)))
            return tpcd_fail(error, "line %zu: %s", number, cause.text);
    }
    return !ferror(table) || tpcd_fail(error, "%s", strerror(errno));
}

static bool read_file(const char *folder, const char *name, const tpcd_config *config,
                      tpcd_wiring_draft *draft, tpcd_error *error)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return tpcd_fail(error, "readout.wiring: the path is too long");
    FILE *table = fopen(path, "re");
    if (!table)
        return tpcd_fail(error, "readout.wiring: %s: %s", path, strerror(errno));
    tpcd_error cause;
    const bool read = tpcd_wiring_read(table, config, draft, &cause);
    fclose(table);
    return read || tpcd_fail(error, "readout.wiring: %s: %s", path, cause.text);
}

static bool read_folder(const char *folder, const tpcd_config *config, tpcd_wiring_draft *draft,
                        tpcd_error *error)
{
    for (size_t i = 0; i < TPCD_WIRING_TABLES; i++)
        if (!read_file(folder, tpcd_wiring_tables[i], config, draft, error))
            return false;
    for (uint32_t region = 0; region < TPCD_REGIONS; region++)
        for (uint32_t i = 0; i < tpcd_region_cards(region) * TPCD_CARD_CHANNELS; i++)
            if (!draft->channel_seen[region][i / TPCD_CARD_CHANNELS][i % TPCD_CARD_CHANNELS])
                return tpcd_fail(
                    error, "readout.wiring: %s: no line for channel %u of card %u in region %u",
                    folder, i % TPCD_CARD_CHANNELS, i / TPCD_CARD_CHANNELS, region);
    return true;
}

bool tpcd_wiring_open(const char *folder, tpcd_config *config, tpcd_error *error)
{
    config->wiring = NULL;
    if (!*folder)
        return true;
    if (config->rows != TPCD_PAGE_ROWS)
        return tpcd_fail(error, "readout.wiring is for ALICE's %d rows, and the detector has %d",
                         TPCD_PAGE_ROWS, config->rows);
    static_assert(offsetof(tpcd_wiring_draft, wiring) == 0, "freeing the wiring frees the draft");
    tpcd_wiring_draft *draft = calloc(1, sizeof *draft);
    if (!draft)
        return tpcd_fail(error, "out of memory for the wiring");
    if (!read_folder(folder, config, draft, error)) {
        free(draft);
        return false;
    }
    config->wiring = &draft->wiring;
    return true;
}

void tpcd_wiring_close(tpcd_config *config)
{
    free((void *)config->wiring);
    config->wiring = NULL;
}
