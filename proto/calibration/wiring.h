/* Reads ALICE's wiring tables, which say which pad each front-end channel reads. */
#ifndef TPCD_PROTO_CALIBRATION_WIRING_H
#define TPCD_PROTO_CALIBRATION_WIRING_H

#include "core/stages/pages/layout.h"
#include "proto/config/settings.h"

enum { TPCD_WIRING_TABLES = 4 };
extern const char *const tpcd_wiring_tables[TPCD_WIRING_TABLES]; /* their files' names */

/* Sets config->wiring, which stays NULL where no folder is named. */
bool tpcd_wiring_open(const char *folder, tpcd_config *config, tpcd_error *error);
void tpcd_wiring_close(tpcd_config *config);

/* What the tables have said so far. It starts as zeros. */
typedef struct {
    tpcd_wiring wiring;
    bool channel_seen[TPCD_REGIONS][TPCD_MAX_CARDS][TPCD_CARD_CHANNELS];
    bool pad_seen[TPCD_PAGE_ROWS][TPCD_MAX_PADS];
} tpcd_wiring_draft;

/* Adds one table. An error names the line. */
bool tpcd_wiring_read(FILE *table, const tpcd_config *config, tpcd_wiring_draft *draft,
                      tpcd_error *error);

#endif
