/* Brings the drift velocity near enough for the pipeline to find collisions, which it does within
 * about 2%. This needs none, and only a rough distortion map.
 *
 * A primary that leaves through an end plate shows the time of a drift from its vertex: that
 * between its last signal and its extrapolation to the beam line. Those of the two sides add up to
 * twice a full drift, wherever the vertex is. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ROUGH_DRIFT_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ROUGH_DRIFT_H

#include "daemon/tools/calibrate/calibrator.h"

/* One pass. Changes the velocity, and adds a section, only if it is too far off. */
bool tpcd_find_rough_drift(tpcd_calibrator *calibrator, tpcd_error *error);

#endif
