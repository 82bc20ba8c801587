/* What one track says of the map and of its chambers. Its points, moved back by the map so far, are
 * compared with a helix across the track and along z, with the covariance of scattering in the gas.
 * The vertex is one more point. The helix's own five parameters are then projected out, as in
 * Millepede. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_TRACK_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_TRACK_H

#include "daemon/tools/calibrate/map_sample.h"
#include "daemon/tools/calibrate/map_terms.h"

enum {
    TPCD_REFERENCE_POINTS = 3,
    TPCD_TRACK_EQUATIONS = 2 * (TPCD_SAMPLE_POINTS + 1) + TPCD_REFERENCE_POINTS
};

/* A chamber's, as in an alignment file. The turn is in cm, as the shift at turn_lever_cm. */
enum { TPCD_MOTION_X, TPCD_MOTION_Y, TPCD_MOTION_Z, TPCD_MOTION_TURN, TPCD_MOTIONS };

enum {
    TPCD_MAX_FITTED_CHAMBERS = 256, /* on a side: the time to solve grows with their cube */
    TPCD_MAX_SIDE_UNKNOWNS = TPCD_MAX_UNKNOWNS + TPCD_MOTIONS * TPCD_MAX_FITTED_CHAMBERS
};

/* The map and the alignment so far: those that were given, plus the terms and the motions. */
typedef struct {
    const tpcd_config *given;
    const tpcd_detector *detector;
    const tpcd_chambers *chambers;
    tpcd_map_terms terms;
    int count;   /* of the map's unknowns in use */
    int motions; /* on a side, by sector and chamber; 0 while the chambers are held */
    double unknown[2][TPCD_MAX_UNKNOWNS];
    double motion[2][TPCD_MOTIONS * TPCD_MAX_FITTED_CHAMBERS];
} tpcd_map_model;

/* A track's columns: the unknowns before TPCD_FIRST_TERM, each of the map's fields at each point,
 * and the motions that the track depends on. */
enum {
    TPCD_FIRST_MOTION_COLUMN = TPCD_FIRST_TERM + TPCD_MAP_FIELDS * TPCD_SAMPLE_POINTS,
    TPCD_TRACK_COLUMNS_AT_MOST = TPCD_FIRST_MOTION_COLUMN + TPCD_MOTIONS * TPCD_SAMPLE_POINTS
};

static inline int tpcd_column_of_field(int field, int point)
{
    return TPCD_FIRST_TERM + field * TPCD_SAMPLE_POINTS + point;
}

/* Independent, and of unit variance: residual = Σ slope × a column's step + vertex × its z's. */
typedef struct {
    int count, columns;
    int motion[TPCD_MOTIONS * TPCD_SAMPLE_POINTS]; /* which those of the last columns are */
    double place[TPCD_SAMPLE_POINTS][3];           /* where the fields act */
    double residual[TPCD_TRACK_EQUATIONS], vertex[TPCD_TRACK_EQUATIONS];
    double slope[TPCD_TRACK_EQUATIONS][TPCD_TRACK_COLUMNS_AT_MOST];
} tpcd_track_equations;

/* Where the map so far says that the point's electrons started. */
void tpcd_map_place_of(const tpcd_map_model *model, const tpcd_sample_track *track, int point,
                       double place[3]);

double tpcd_map_z_at_beam(const tpcd_map_model *model, const tpcd_sample_track *track);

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
