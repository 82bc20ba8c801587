/* What one track says of the map. Its points, moved back by the map so far, are compared with a
 * helix across the track and along z, with the covariance of scattering in the gas. The vertex is
 * one more point. The helix's own five parameters are then projected out, as in Millepede. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_TRACK_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_TRACK_H

#include "daemon/tools/calibrate/map_sample.h"
#include "daemon/tools/calibrate/map_terms.h"

enum {
    TPCD_REFERENCE_POINTS = 3,
    TPCD_TRACK_EQUATIONS = 2 * (TPCD_SAMPLE_POINTS + 1) + TPCD_REFERENCE_POINTS
};

/* The map so far: the one that was given, plus the terms. */
typedef struct {
    const tpcd_config *given;
    const tpcd_detector *detector;
    tpcd_map_terms terms;
    int count; /* of the unknowns in use */
    double unknown[2][TPCD_MAX_UNKNOWNS];
} tpcd_map_model;

/* Independent, and of unit variance: residual = Σ slope × an unknown's step + vertex × its z's. */
typedef struct {
    int count;
    double residual[TPCD_TRACK_EQUATIONS], vertex[TPCD_TRACK_EQUATIONS];
    float slope[TPCD_TRACK_EQUATIONS][TPCD_MAX_UNKNOWNS];
} tpcd_track_equations;

/* Where the map so far says that the point's electrons started. */
void tpcd_map_place_of(const tpcd_map_model *model, const tpcd_sample_track *track, int point,
                       double place[3]);

/* One step toward the points' shifts, which depend on where they lead. */
void tpcd_map_correct_track(const tpcd_map_model *model, tpcd_sample_track *track);

/* Fits the helix without the vertex. `residuals` gets each point's, across and along, or is NULL.
 * A fit that fails leaves a chi2 that is not finite. */
void tpcd_map_fit_track(const tpcd_map_model *model, tpcd_sample_track *track,
                        double residuals[2][TPCD_SAMPLE_POINTS]);

/* For a fitted track. Unless `on_vertex`, only the beam line holds it, at any z, and its reference
 * track is not used. */
void tpcd_map_track_equations(const tpcd_map_model *model, const tpcd_sample_track *track,
                              bool on_vertex, tpcd_track_equations *equations);

#endif
