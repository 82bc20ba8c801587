/* A frame's conditions, which may differ from the configured ones, and its verdict on them. The
 * structs have no padding, and kernels fill them. docs/messages.md has the meanings. */
#ifndef TPCD_CORE_MODEL_CONDITIONS_H
#define TPCD_CORE_MODEL_CONDITIONS_H

#include "core/base/portable.h"

enum { TPCD_MAX_SCALE_KNOTS = 64 };

/* The distortion map's scale against the electrode time: linear between knots, and even beyond. */
typedef struct {
    int32_t intervals; /* one fewer than the knots */
    float first_time, step_bins;
    float value[TPCD_MAX_SCALE_KNOTS];
} tpcd_scale_knots;

typedef struct {
    float value;
    float sigma; /* 0 if the frame has not measured it */
} tpcd_measured;

typedef struct {
    tpcd_measured drift_velocity, gain, distortion_scale;
    tpcd_scale_knots scale; /* if that was measured; `distortion_scale` is then its mean */
} tpcd_frame_conditions;

/* Flags for the tracks that new conditions call for fitting again: those whose time is known, or
 * all, which then get a new dE/dx too. */
enum { TPCD_RENEW_TIMED = 1, TPCD_RENEW_ALL = 2 };

enum { TPCD_CHECK_unknown, TPCD_CHECK_good, TPCD_CHECK_off, TPCD_CHECK_COUNT };
#define TPCD_CHECK_NAMES "unknown", "good", "off"

typedef struct {
    uint32_t verdict, tracks;
    float dca_width, dca_pull;            /* cm, and in errors; 0 if the verdict is unknown */
    float drift_error, sigma_drift_error; /* relative; the second is 0 if not measured */
} tpcd_calibration_check;

#endif
