/* Measures how clusters scatter about their track, in a way that needs no other calibration.
 *
 * Each track gives a short stretch of clusters in one chamber. A *wave* is the part of the
 * stretch's residuals along one orthogonal polynomial. The lowest orders take up the track's own
 * errors, scattering, distortions and misalignment, and are left out. So are the highest: clusters
 * on neighbouring rows err alike, and it is the long waves that move a track. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ERROR_WAVES_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ERROR_WAVES_H

#include "core/base/array.h"
#include "daemon/tools/calibrate/calibrator.h"

enum { TPCD_ALONG_ROW, TPCD_ALONG_DRIFT, TPCD_AXES };

/* The variance that core/track/errors.h gives, in cm², is fixed + errors.counting_y or _z times
 * `counting` + errors.angle times `angle`. */
typedef struct {
    float fixed, counting, angle;
} tpcd_variance_terms;

/* Scaled to the size of one cluster's residual. */
typedef struct {
    float square; /* cm² */
    tpcd_variance_terms terms;
} tpcd_wave[TPCD_AXES];

typedef TPCD_ARRAY(tpcd_wave) tpcd_waves;

/* Replaces the waves by those of the first tracks that the calibrator's settings find. */
bool tpcd_waves_collect(tpcd_waves *waves, tpcd_calibrator *calibrator, tpcd_error *error);

#endif
