/* The checksum by which results say which configuration made them. */
#ifndef TPCD_PROTO_CONFIG_CHECKSUM_H
#define TPCD_PROTO_CONFIG_CHECKSUM_H

#include "core/model/config.h"

/* Sets config->checksum, from the values in force and not from how they were written. The
 * calibration and the wiring must have been read. `sectors_off` is by sector, and NULL if all are
 * on. */
void tpcd_config_set_checksum(tpcd_config *config, const bool *sectors_off, bool stitch);

#endif
