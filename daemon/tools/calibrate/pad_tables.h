/* What the measurements of single pads share: a sector's digits, and tables by tpcd_pad_index. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_PAD_TABLES_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_PAD_TABLES_H

#include "core/model/calibration.h"
#include "daemon/tools/calibrate/calibrator.h"
#include "daemon/tools/calibrate/median.h"

/* The length of a table. */
size_t tpcd_pad_table_size(const tpcd_config *config);
size_t tpcd_pads_in_sector(const tpcd_config *config);

typedef struct {
    int sector, row, pad;
    size_t index;
} tpcd_pad_place;

/* Steps through the pads that exist. */
void tpcd_next_pad(const tpcd_config *config, tpcd_pad_place *place);
#define TPCD_EACH_PAD(config, p)                                                                   \
    for (tpcd_pad_place p = {0}; (p).sector < tpcd_config_sectors(config);                         \
         tpcd_next_pad(config, &(p)))

tpcd_pad_status tpcd_status_of_pad(const tpcd_config *config, size_t index);

/* Gives a sector's digits in batches, decoded from pages if need be, without those out of range. */
typedef void (*tpcd_digit_visitor)(void *context, const tpcd_any_digit *digits, size_t count);
void tpcd_visit_digits(const tpcd_config *config, const tpcd_frame *frame, int sector,
                       tpcd_digit_visitor visit, void *context);

/* Adopts a file that lists each pad whose first value is not NaN. A pad has `each` values. */
bool tpcd_adopt_pad_table(tpcd_calibrator *calibrator, tpcd_key_path *key, const char *name,
                          const float *values, size_t each, tpcd_error *error);
/* Adopts the pads' status, if that of any has changed. */
bool tpcd_adopt_pad_status(tpcd_calibrator *calibrator, const uint8_t *status, tpcd_error *error);

/* Two maps: the mean of each row of each sector, and the pads of the sector that varies most. */
bool tpcd_report_pad_maps(tpcd_json *section, const tpcd_config *config, const char *title,
                          const float *values, size_t stride, tpcd_error *error);

#endif
