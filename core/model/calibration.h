/* What users know of their detector's flaws, as plain arrays in host memory. A part whose pointer
 * is NULL is absent. docs/calibration.md describes the files that these come from. */
#ifndef TPCD_CORE_MODEL_CALIBRATION_H
#define TPCD_CORE_MODEL_CALIBRATION_H

#include "core/model/config.h"
#include "core/model/schema.h"

TPCD_BEGIN_C

typedef enum { TPCD_PAD_GOOD, TPCD_PAD_DEAD, TPCD_PAD_NOISY } tpcd_pad_status;

typedef enum {
    TPCD_CALIBRATION_GAIN,
    TPCD_CALIBRATION_PADS,
    TPCD_CALIBRATION_FIELD,
    TPCD_CALIBRATION_DISTORTIONS,
    TPCD_CALIBRATION_PEDESTALS,
    TPCD_CALIBRATION_ALIGNMENT,
    TPCD_CALIBRATION_PARTS
} tpcd_calibration_part;

#define TPCD_LEAST_PAD_GAIN 0.125F
#define TPCD_GREATEST_PAD_GAIN 8.0F
#define TPCD_GREATEST_PEDESTAL_ADC 1023.0F
#define TPCD_GREATEST_NOISE_ADC 200.0F
#define TPCD_GREATEST_CHAMBER_SHIFT_CM 1.0F
#define TPCD_GREATEST_CHAMBER_TURN 0.02F
#define TPCD_GREATEST_DISTORTION_CM 20.0F
#define TPCD_GREATEST_STEEPNESS                                                                    \
    0.8F /* of a scaled map; at 1, two places may be read out as one                               \
          */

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

/* The knots at which the reconstruction samples that map, for each row: in y, and in z. */
enum { TPCD_CORRECTION_ACROSS = 9, TPCD_CORRECTION_ALONG = 17 };

/* In ADC counts. Both are NaN for a pad that is not listed. */
typedef struct {
    float pedestal, noise;
} tpcd_baseline;

enum { TPCD_MAX_CHAMBERS = TPCD_MAX_SECTORS * TPCD_CHAMBERS };

/* Where a chamber lies, minus where it should: cm in its sector's frame, and radians about z. */
typedef struct {
    float dx, dy, dz, turn;
} tpcd_chamber_alignment;

/* A sector's chambers. A new one starts where the row pitch changes. */
typedef struct {
    int count;
    uint8_t of_row[TPCD_MAX_ROWS];
    float first_x[TPCD_CHAMBERS],
        last_x[TPCD_CHAMBERS]; /* of its rows; it turns about the middle */
} tpcd_chambers;

typedef struct tpcd_calibration {
    const float *gain;     /* by tpcd_pad_index: 1 for a pad of nominal gain */
    const uint8_t *status; /* by tpcd_pad_index: a tpcd_pad_status */
    const tpcd_field_map *field;
    const tpcd_distortion_map *distortions;
    const tpcd_baseline *baseline;           /* by tpcd_pad_index */
    const tpcd_chamber_alignment *alignment; /* by sector * TPCD_CHAMBERS + chamber */
    char checksum[TPCD_CALIBRATION_PARTS][TPCD_CHECKSUM_CHARS + 1]; /* empty for an absent part */
} tpcd_calibration;

TPCD_FN size_t tpcd_pad_index(const tpcd_config *config, int sector, int row, int pad)
{
    return ((size_t)sector * (size_t)config->rows + (size_t)row) * (size_t)config->pad_stride +
           (size_t)pad;
}

/* Whether its digits need the encoding `wide`. */
TPCD_FN bool tpcd_has_wide_rows(const tpcd_config *config)
{
    return config->pad_stride > TPCD_MAX_PADS;
}

tpcd_chambers tpcd_chambers_of(const tpcd_config *config);

TPCD_FN float tpcd_chamber_middle(const tpcd_chambers *chambers, int chamber)
{
    return (chambers->first_x[chamber] + chambers->last_x[chamber]) / 2;
}

/* That of a row's chamber, with the shifts of the row's own middle; 0 where there is none. */
tpcd_chamber_alignment tpcd_alignment_of_row(const tpcd_config *config,
                                             const tpcd_chambers *chambers, int sector, int row);

/* `position` is global, in cm. */
void tpcd_field_terms(const double position[3], double terms[TPCD_FIELD_TERMS]);
void tpcd_field_at(const tpcd_field_map *map, const double position[3], double field[3]);

/* The global shift at a global position on a side (0 for A), times the configured scale. Beyond
 * the grid the border's values hold. The configuration must have a distortion map. */
void tpcd_distortion_at(const tpcd_config *config, int side, const double position[3],
                        double shift[3]);
/* Takes a position from where it is seen back to where the electrons started. */
void tpcd_undistort(const tpcd_config *config, int side, int iterations, double position[3]);

size_t tpcd_knots_of_map(const tpcd_config *config, const tpcd_distortion_map *map);

/* Of the unscaled map. Its steepness is the root of the sum of all squared derivatives. */
typedef struct {
    float greatest_cm, steepness;
    size_t steepest_knot;
} tpcd_map_extremes;

tpcd_map_extremes tpcd_extremes_of_map(const tpcd_config *config, const tpcd_distortion_map *map);

/* What the scaled map loses between the reconstruction's knots, at its own knots over the rows. */
typedef struct {
    double greatest_cm, rms_cm;
    double radius, azimuth, z; /* of the greatest loss */
} tpcd_smoothing;

tpcd_smoothing tpcd_smoothing_of_map(const tpcd_config *config);

TPCD_END_C

#endif
