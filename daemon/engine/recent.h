/* What the latest frames show: latency, collisions, the drift velocity, and each sector's load. */
#ifndef TPCD_DAEMON_ENGINE_RECENT_H
#define TPCD_DAEMON_ENGINE_RECENT_H

#include "core/model/result.h"

enum { TPCD_RECENT_FRAMES = 1000 };

/* Start with zeros. */
typedef struct {
    struct {
        float latency_seconds, detector_seconds, collisions, drift_bins, drift_weight;
    } frame[TPCD_RECENT_FRAMES]; /* a ring */
    uint64_t count;
    double drift_cm_per_us_bins; /* the drift length over a bin's length */
    /* Of the latest frame. Occupancy is the share of cells, pads times bins, that have a digit. */
    double occupancy[TPCD_MAX_SECTORS], noisy_pads[TPCD_MAX_SECTORS];
} tpcd_recent;

void tpcd_recent_add(tpcd_recent *recent, const tpcd_config *config, uint32_t bins,
                     const tpcd_result *result, double latency_seconds);

/* These are NaN while there is nothing to go by. `share` is from 0 to 1. */
double tpcd_recent_latency(const tpcd_recent *recent, double share);
double tpcd_recent_collision_hz(const tpcd_recent *recent);
double tpcd_recent_drift_velocity(const tpcd_recent *recent); /* cm/µs */

#endif
