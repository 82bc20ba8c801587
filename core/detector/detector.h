/* The configuration in the form that kernels read: columns by row, and derived constants. */
#ifndef TPCD_CORE_DETECTOR_DETECTOR_H
#define TPCD_CORE_DETECTOR_DETECTOR_H

#include "core/detector/config.h"

TPCD_BEGIN_C

typedef struct {
    tpcd_config config;
    int sectors, rows;
    int min_clusters; /* config.min_clusters, as far as the detector has the rows for it */
    bool has_field, has_neighbours;

    float cm_per_bin;
    float shaping_bins;
    float drift_bins;        /* a full drift */
    float curvature_per_qpt; /* 1/cm per c/GeV; its sign is that of dφ/ds */
    float softness_per_qpt;  /* makes |q/pT| the same measure of curling at any field */
    float edge_slope;        /* a sector spans |y| <= x * edge_slope */

    /* What the cluster finder compares with, in a digit's units. */
    int peak_above, least_qtot;

    float row_x[TPCD_MAX_ROWS], row_pitch[TPCD_MAX_ROWS], pad_width[TPCD_MAX_ROWS];
    float middle_pad[TPCD_MAX_ROWS]; /* the pad coordinate of y = 0 */
    int32_t pads[TPCD_MAX_ROWS];

    float alpha[TPCD_MAX_SECTORS];
    float turn_cos[TPCD_MAX_SECTORS], turn_sin[TPCD_MAX_SECTORS]; /* of so many sectors' turn */
} tpcd_detector;

/* The configuration must have passed tpcd_config_check. */
void tpcd_detector_init(tpcd_detector *detector, const tpcd_config *config);

/* The rows of all sectors, numbered through: sector * rows + row. */
TPCD_FN uint32_t tpcd_all_rows(const tpcd_detector *detector)
{
    return (uint32_t)(detector->sectors * detector->rows);
}

TPCD_END_C

#endif
