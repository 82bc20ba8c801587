/* What a fitted cluster says about its place in the detector, from the published columns alone. */
#ifndef TPCD_DAEMON_TOOLS_MAPS_HITS_H
#define TPCD_DAEMON_TOOLS_MAPS_HITS_H

#include "core/model/calibration.h"
#include "proto/frames/results_reader.h"

enum {
    TPCD_HIT_LOG_CHARGE, /* for each cm of track, over the frame's gain; 0 in a file without charges
                          */
    TPCD_HIT_Y,          /* cluster minus track along the row, in cm */
    TPCD_HIT_Z,          /* the same away from the central electrode */
    TPCD_HIT_VALUES,
};

/* A frame's geometry, with the corrections that its fit had. */
typedef struct {
    const tpcd_conditions *conditions;
    tpcd_config config; /* with the map's scale for the track in hand */
    tpcd_chambers chambers;
    bool aligned, distorted;
    double alpha_cos[TPCD_MAX_SECTORS], alpha_sin[TPCD_MAX_SECTORS];
} tpcd_hit_geometry;

/* The helix of one of a track's states, in global coordinates. */
typedef struct {
    double at[3], heading[2], tgl, curvature;
} tpcd_helix;

typedef struct {
    tpcd_helix inner, outer;
    bool has_outer;
    double time0;
} tpcd_track_path;

/* False if the frame was fitted with an alignment or a map that `config` lacks. The geometry is
 * then that of the readout. Both arguments are borrowed. */
bool tpcd_hit_geometry_init(tpcd_hit_geometry *geometry, const tpcd_conditions *conditions,
                            const tpcd_config *config);
/* Also gives the geometry the map's scale at the track's time. */
tpcd_track_path tpcd_begin_track(tpcd_hit_geometry *geometry, const tpcd_event_track *track);
/* False if the track runs nearly along the row. */
bool tpcd_measure_hit(const tpcd_hit_geometry *geometry, const tpcd_track_path *path,
                      const tpcd_event_cluster *cluster, double value[TPCD_HIT_VALUES]);

#endif
