/* One reader for each kind of calibration file. Each returns one block to free, or NULL. */
#ifndef TPCD_PROTO_CALIBRATION_CALIBRATION_PARTS_H
#define TPCD_PROTO_CALIBRATION_CALIBRATION_PARTS_H

#include "core/model/calibration.h"
#include "proto/config/numbers.h"

#define TPCD_FURTHEST_POINT_CM 2000.0F

float *tpcd_read_gains(const tpcd_config *config, tpcd_file_image file, tpcd_error *error);
uint8_t *tpcd_read_pad_status(const tpcd_config *config, tpcd_file_image file, tpcd_error *error);
tpcd_baseline *tpcd_read_pedestals(const tpcd_config *config, tpcd_file_image file,
                                   tpcd_error *error);
tpcd_chamber_alignment *tpcd_read_alignment(const tpcd_config *config, tpcd_file_image file,
                                            tpcd_error *error);
tpcd_field_map *tpcd_read_field(const tpcd_config *config, tpcd_file_image file, tpcd_error *error);
tpcd_distortion_map *tpcd_read_distortions(const tpcd_config *config, tpcd_file_image file,
                                           tpcd_error *error);

#endif
