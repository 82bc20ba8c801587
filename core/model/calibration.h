/* What users know of their detector's flaws, as plain arrays in host memory. A part whose pointer
 * is NULL is absent. docs/calibration.md describes the files that these come from. */
#ifndef TPCD_CORE_MODEL_CALIBRATION_H
#define TPCD_CORE_MODEL_CALIBRATION_H

#include "core/model/config.h"

TPCD_BEGIN_C

typedef enum { TPCD_PAD_GOOD, TPCD_PAD_DEAD, TPCD_PAD_NOISY } tpcd_pad_status;

typedef enum {
    TPCD_CALIBRATION_GAIN,
    TPCD_CALIBRATION_PADS,
    TPCD_CALIBRATION_FIELD,
    TPCD_CALIBRATION_DISTORTIONS,
    TPCD_CALIBRATION_PEDESTALS,
    TPCD_CALIBRATION_PARTS
} tpcd_calibration_part;

#define TPCD_LEAST_PAD_GAIN 0.125F
#define TPCD_GREATEST_PAD_GAIN 8.0F
#define TPCD_GREATEST_PEDESTAL_ADC 1023.0F
#define TPCD_GREATEST_NOISE_ADC 200.0F
#define TPCD_GREATEST_DISTORTION_CM 20.0F

enum { TPCD_FIELD_TERMS = 10 };

/* (Bx, By, Bz) in units of field.bz. Each is a quadratic in global position, in metres, with the
 * terms of tpcd_field_terms. */
typedef struct {
    float coefficient[3][TPCD_FIELD_TERMS];
} tpcd_field_map;

/* Where an electron seems to have started, minus where it did, on an even grid of where it did. */
typedef struct {
    int radii, azimuths, depths;     /* at least 2, 1 and 2 */
    float first_radius, last_radius; /* cm; azimuths go round from 0 */
    /* cm, as [side][radius][azimuth][|z| from 0 to the drift length][dr, r dφ, dz] */
    const float *shift;
} tpcd_distortion_map;

/* In ADC counts. Both are NaN for a pad that is not listed. */
typedef struct {
    float pedestal, noise;
} tpcd_baseline;

typedef struct tpcd_calibration {
    const float *gain;     /* by tpcd_pad_index: 1 for a pad of nominal gain */
    const uint8_t *status; /* by tpcd_pad_index: a tpcd_pad_status */
    const tpcd_field_map *field;
    const tpcd_distortion_map *distortions;
    const tpcd_baseline *baseline;                                  /* by tpcd_pad_index */
    char checksum[TPCD_CALIBRATION_PARTS][TPCD_CHECKSUM_CHARS + 1]; /* empty for an absent part */
} tpcd_calibration;

TPCD_FN size_t tpcd_pad_index(const tpcd_config *config, int sector, int row, int pad)
{
    return ((size_t)sector * (size_t)config->rows + (size_t)row) * TPCD_MAX_PADS + (size_t)pad;
}

/* `position` is global, in cm. */
void tpcd_field_terms(const double position[3], double terms[TPCD_FIELD_TERMS]);
void tpcd_field_at(const tpcd_field_map *map, const double position[3], double field[3]);

/* The global shift at a global position on a side (0 for A), times the configured scale. Beyond
 * the grid the border's values hold. The configuration must have a distortion map. */
void tpcd_distortion_at(const tpcd_config *config, int side, const double position[3],
                        double shift[3]);

TPCD_END_C

#endif
