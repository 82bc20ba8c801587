/* The numbers of the chambers' alignment. docs/method.md explains the words in brackets, which say
 * where each came from. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_PARAMETERS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_PARAMETERS_H

#include "core/base/portable.h"

TPCD_PARAMETERS struct {
    double spread_floor_cm, significance, error_scale, still_cm, retrack_cm, goal_cm, aim_cm,
        least_growth;
    int max_steps, max_passes;
    size_t min_tracks, first_tracks_per_chamber, max_tracks;
} tpcd_alignment_parameters = {
    /* Empirical, unless marked. */
    .spread_floor_cm = 0.008, /* a smaller spread may be the model's own */
    .significance = 4,
    .error_scale = 1.15, /* true errors in the simulator, over the fit's */
    .still_cm = 0.02,    /* RMS of a step that is the last: the next would be a tenth of it */
    .retrack_cm = 0.08,  /* chambers that moved this much give other tracks */
    .goal_cm = 0.01,     /* the report says what data this error needs */
    .aim_cm = 0.004,     /* a second sample is to have this error, */
    .least_growth = 1.5, /* if that needs so many times as many */
    .max_steps = 3,
    .max_passes = 4,   /* (bound) */
    .min_tracks = 200, /* (guard) */
    .first_tracks_per_chamber = 300,
    .max_tracks = 400000, /* bounds the memory, at 200 MB (bound) */
};

#endif
