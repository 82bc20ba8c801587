#ifndef TPCD_PROTO_WIRING_H
#define TPCD_PROTO_WIRING_H

#include "proto/settings.h"

/* Sets config->wiring, which stays NULL where no file is named. */
bool tpcd_wiring_open(const char *folder, tpcd_config *config, tpcd_error *error);
void tpcd_wiring_close(tpcd_config *config);

#endif
