#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MEDIAN_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MEDIAN_H

#include <stddef.h>

/* Sorts the values, of which none may be NAN. 0 if there are none. */
double tpcd_median(float *values, size_t count);

#endif
