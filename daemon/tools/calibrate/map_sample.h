/* A bounded sample of tracks that may be primaries, each boiled down to a few points as they were
 * read out. The map is fitted to it many times between two passes over the input. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_SAMPLE_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_SAMPLE_H

#include "core/base/array.h"
#include "core/model/detector.h"
#include "daemon/tools/calibrate/calibrator.h"
#include "daemon/tools/calibrate/references.h"

enum { TPCD_SAMPLE_POINTS = 12, TPCD_NO_COLLISION = -1 };

/* The mean of some successive clusters of one chamber. */
typedef struct {
    float x, y, time; /* global cm, and time bins */
    uint8_t sector, chamber;
    uint16_t clusters;
    float spread;   /* their variance along the track, cm² */
    float shift[3]; /* by the map and the motions so far, in the coordinates of map_terms.h */
} tpcd_sample_point;

typedef struct {
    int side, collision;
    uint32_t number;
    const tpcd_reference *reference;       /* or NULL */
    double electrode_time;                 /* see core/track/time0.h */
    float variance_across, variance_along; /* of one cluster across the track, and along z; cm² */
    tpcd_sample_point point[TPCD_SAMPLE_POINTS];

    /* The helix: at its closest approach to the z axis, and its curvature in 1/cm. */
    double dca, phi, curvature, z, tgl;
    /* Of its fit without the vertex. The variances are those of its distance from that. */
    float chi2, dca_variance, z_variance;
    float miss_across, miss_along; /* that distance, cm */
} tpcd_sample_track;

typedef struct {
    const tpcd_config *config;
    tpcd_detector detector;
    tpcd_chambers chambers;
    TPCD_ARRAY(tpcd_sample_track) tracks; /* by collision, and then by side */
    const tpcd_references *references;
    size_t limit;
    int frames, collisions;
    bool full, out_of_memory;
} tpcd_map_sample;

/* Replaces the tracks by the first `limit` that the calibrator's settings find. */
bool tpcd_map_sample_collect(tpcd_map_sample *sample, tpcd_calibrator *calibrator, size_t limit,
                             tpcd_error *error);

/* Keeps at most so many, evenly spread. False if there were no more. */
bool tpcd_map_sample_thin(tpcd_map_sample *sample, size_t count);

#endif
