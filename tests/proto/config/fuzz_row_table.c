#include "proto/config/row_file.h"
#include "proto/config/row_table.h"
#include "tests/fuzz/target.h"

static bool check(tpcd_config *config, tpcd_error *error)
{
    tpcd_config_fit_pad_stride(config);
    return tpcd_config_check(config, error);
}

/* The regions, a line break, and the pads. */
static bool parse_rows(char *text, tpcd_config *config)
{
    char *pads = strchr(text, '\n');
    if (!pads)
        return false;
    *pads++ = '\0';
    tpcd_config_preset(config, "alice");
    tpcd_error error = {0};
    int rows = 0;
    const bool valid = tpcd_regions_parse(text, config, &error) &&
                       tpcd_pads_parse(pads, config, &rows, &error) && check(config, &error);
    REQUIRE(valid || *error.text);
    return valid && rows == config->rows;
}

static bool read_rows(const uint8_t *data, size_t size, tpcd_config *config)
{
    tpcd_config_preset(config, "alice");
    tpcd_error error = {0};
    const tpcd_file_image file = {"rows.csv", (const char *)data, size};
    const bool valid = tpcd_rows_read(file, config, &error) && check(config, &error);
    REQUIRE(valid || *error.text);
    return valid;
}

/* Valid rows print as a text that gives the same rows. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpcd_config first, second;
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    const bool accepted = parse_rows(text, &first) || read_rows(data, size, &first);
    free(text);
    if (!accepted)
        return 0;
    FILE *printed = open_memstream(&text, &size);
    tpcd_regions_print(&first, printed);
    fputc('\n', printed);
    tpcd_pads_print(&first, printed);
    fclose(printed);
    REQUIRE(parse_rows(text, &second) && second.rows == first.rows);
    for (int i = 0; i < first.rows; i++) {
        const tpcd_row a = first.row[i], b = second.row[i];
        REQUIRE(a.x == b.x && a.pitch == b.pitch && a.pad_width == b.pad_width &&
                a.pads == b.pads && a.short_length == b.short_length);
    }
    free(text);
    return 0;
}
