/* The pad rows as text: the values of `detector.regions` and `detector.pads`. */
#ifndef TPCD_PROTO_CONFIG_ROW_TABLE_H
#define TPCD_PROTO_CONFIG_ROW_TABLE_H

#include <stdio.h>

#include "core/model/config.h"
#include "proto/config/warnings.h"

/* "ROWS FIRST_X PITCH PAD_WIDTH [PAD_LENGTH], ...". Sets config->rows, and all of each row but its
 * pads. */
bool tpcd_regions_parse(const char *text, tpcd_config *config, tpcd_error *error);
/* "PADSxROWS ...". Sets the pads of as many rows as it returns in `rows`. */
bool tpcd_pads_parse(const char *text, tpcd_config *config, int *rows, tpcd_error *error);

/* Warns of the first row that reaches into the next sector, and into the next row. */
void tpcd_warn_of_overlaps(const tpcd_config *config, tpcd_warnings *warnings);

/* Both print a text that parses back to the same bits. */
void tpcd_regions_print(const tpcd_config *config, FILE *file);
void tpcd_pads_print(const tpcd_config *config, FILE *file);

#endif
