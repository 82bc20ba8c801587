/* The shifts and the turn of each chamber that is listed. */
#include <stdlib.h>

#include "proto/calibration/calibration_parts.h"

enum { SECTOR, CHAMBER, DX, DY, DZ, TURN, COLUMNS };

static bool take_records(const tpcd_numbers *n, tpcd_chamber_alignment *alignment,
                         tpcd_error *error)
{
    bool listed[TPCD_MAX_CHAMBERS] = {false};
    for (size_t i = 0; i < n->count / COLUMNS; i++) {
        const float *record = n->values + i * COLUMNS;
        const int sector = (int)record[SECTOR], chamber = (int)record[CHAMBER];
        const int index = sector * TPCD_CHAMBERS + chamber;
        const tpcd_chamber_alignment was = alignment[index];
        if (listed[index] && (was.dx != record[DX] || was.dy != record[DY] ||
                              was.dz != record[DZ] || was.turn != record[TURN]))
            return tpcd_numbers_blame(n, i, error,
                                      "sector %d, chamber %d is listed twice, with other values",
                                      sector, chamber);
        listed[index] = true;
        alignment[index] =
            (tpcd_chamber_alignment){record[DX], record[DY], record[DZ], record[TURN]};
    }
    return true;
}

tpcd_chamber_alignment *tpcd_read_alignment(const tpcd_config *config, tpcd_file_image file,
                                            tpcd_error *error)
{
    const float shift = TPCD_GREATEST_CHAMBER_SHIFT_CM, turn = TPCD_GREATEST_CHAMBER_TURN;
    const tpcd_number_columns columns = {
        COLUMNS,
        {{"sector", 0, (float)tpcd_config_sectors(config) - 1, .whole = true},
         {"chamber", 0, (float)tpcd_chambers_of(config).count - 1,
          "a new one starts where the row pitch changes", .whole = true},
         {"dx", -shift, shift, .unit = "cm"},
         {"dy", -shift, shift, .unit = "cm"},
         {"dz", -shift, shift, .unit = "cm"},
         {"turn", -turn, turn, .unit = "rad"}}};
    tpcd_chamber_alignment *alignment = calloc(TPCD_MAX_CHAMBERS, sizeof *alignment);
    if (!alignment) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    tpcd_numbers n;
    const bool valid = tpcd_numbers_read(&n, file, &columns, error) &&
                       tpcd_numbers_check_table(&n, &columns, error) &&
                       take_records(&n, alignment, error);
    tpcd_numbers_free(&n);
    if (valid)
        return alignment;
    free(alignment);
    return NULL;
}
