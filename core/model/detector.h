/* The configuration in the form that kernels read: columns by row, and derived constants. */
#ifndef TPCD_CORE_MODEL_DETECTOR_H
#define TPCD_CORE_MODEL_DETECTOR_H

#include "core/model/calibration.h"
#include "core/model/conditions.h"

TPCD_BEGIN_C

enum { TPCD_GAIN_UNIT = 4096 };

/* A pad's zero suppression, in a digit's units. A signal lies above the threshold. */
typedef struct {
    uint16_t pedestal, threshold;
} tpcd_pad_level;

typedef struct {
    tpcd_config config;
    int sectors, rows;
    uint32_t pad_words; /* a row's room in a table of bits by pad */
    int min_clusters;   /* config.min_clusters, as far as the detector has the rows for it */
    bool has_field, has_neighbours;

    float cm_per_bin;
    float drift_bins;        /* a full drift */
    float delay_bins;        /* from a collision to its electrode time */
    float rebinning;         /* so many bins are one for the collision finder: a power of two */
    float curvature_per_qpt; /* 1/cm per c/GeV; its sign is that of dφ/ds */
    float softness_per_qpt;  /* makes |q/pT| the same measure of curling at any field */
    float dedx_rise;         /* see gas.h */
    float row_ionisations;   /* the same */
    float boundary_slope;    /* a sector spans |y| <= x * boundary_slope */
    float boundary_on_row;   /* that |y| on a row, over the row's x */

    /* What the cluster finder compares with, in a digit's units. */
    int peak_above, least_qtot, pedestal;

    float row_x[TPCD_MAX_ROWS], row_pitch[TPCD_MAX_ROWS], pad_width[TPCD_MAX_ROWS];
    float pad_length[TPCD_MAX_ROWS];
    float middle_pad[TPCD_MAX_ROWS]; /* the pad coordinate of y = 0 */
    /* x, the pads' length and width, and the middle pad */
    float row_shape[TPCD_MAX_ROWS][4] __attribute__((aligned(16)));
    int32_t pads[TPCD_MAX_ROWS];

    uint32_t chamber[TPCD_MAX_ROWS]; /* a new one starts where the row pitch changes */

    float alpha[TPCD_MAX_SECTORS], alpha_cos[TPCD_MAX_SECTORS], alpha_sin[TPCD_MAX_SECTORS];
    float turn_cos[TPCD_MAX_SECTORS], turn_sin[TPCD_MAX_SECTORS]; /* of so many sectors' turn */
    bool beam_off_axis;
    float beam_x[TPCD_MAX_SECTORS], beam_y[TPCD_MAX_SECTORS]; /* in each sector's frame */

    /* The calibration, in device memory. Each pointer is NULL where there is none. */
    const uint16_t *gain_factor; /* by tpcd_pad_index, in TPCD_GAIN_UNIT; 0 on a dead pad */
    const tpcd_pad_level *level; /* by tpcd_pad_index; in place of `pedestal` */
    const uint32_t *flawed_pads; /* by row: `pad_words` of bits, for dead and noisy pads */
    const float *correction;     /* see core/track/correction.h */
    float *correction_table;     /* the same, but also there while the scale is 0 */
    float table_scale;           /* the scale that it was made for */
    float correction_unit, scale_term_unit;       /* cm */
    float correction_knots_per_cm[TPCD_MAX_ROWS]; /* in y */
    bool rescaled;                                /* whether another is in force: */
    tpcd_scale_knots scale;
    bool has_field_map;
    tpcd_field_map field;
    const float *alignment; /* by row: the shift of its middle in x, y and z, and its turn */
} tpcd_detector;

/* Whether a track's shape depends on where along z it is taken to be. */
TPCD_INLINE bool tpcd_depends_on_z(const tpcd_detector *d)
{
    return d->correction || d->has_field_map;
}

TPCD_FN void tpcd_set_drift_velocity(tpcd_detector *d, float velocity)
{
    tpcd_config *config = &d->config;
    config->drift_velocity = velocity;
    d->cm_per_bin = velocity * config->bin_us;
    d->drift_bins = config->drift_length / d->cm_per_bin;
    d->delay_bins = (config->shaping_us + config->time_offset_us) / config->bin_us + d->drift_bins;
}

/* The configuration must have passed tpcd_config_check. Leaves the calibration out. */
void tpcd_detector_init(tpcd_detector *detector, const tpcd_config *config);

/* Takes on a configuration for which tpcd_config_same_but_conditions holds. */
void tpcd_detector_set_conditions(tpcd_detector *detector, const tpcd_config *config);

/* `index` is a tpcd_pad_index. The configuration need not have a calibration. */
tpcd_pad_level tpcd_level_of_pad(const tpcd_config *config, size_t index);

/* The rows of all sectors, numbered through: sector * rows + row. */
TPCD_FN uint32_t tpcd_all_rows(const tpcd_detector *detector)
{
    return (uint32_t)(detector->sectors * detector->rows);
}

TPCD_END_C

#endif
