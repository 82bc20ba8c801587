/* The pad rows as a CSV table, with a line for each: the file of `detector.rows`. */
#ifndef TPCD_PROTO_CONFIG_ROW_FILE_H
#define TPCD_PROTO_CONFIG_ROW_FILE_H

#include "core/model/config.h"
#include "proto/config/numbers.h"

/* Both set config->rows and every row. The rest is for tpcd_config_check. */
bool tpcd_rows_read(tpcd_file_image file, tpcd_config *config, tpcd_error *error);
bool tpcd_rows_open(const char *path, tpcd_config *config, tpcd_error *error);

#endif
