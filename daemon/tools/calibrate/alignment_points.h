/* Boils a track's clusters down to points, each in one chamber, and compares them with the path
 * that its inner state leads to. The collision is the last point, where the track has one. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_POINTS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_POINTS_H

#include "core/model/detector.h"
#include "core/model/result.h"

enum { TPCD_MAX_ALIGNMENT_POINTS = 32 };
enum { TPCD_LEFT, TPCD_UP }; /* of the track in the bending plane, and along z */

typedef struct {
    int sector, chamber;
    double x, y;       /* from the chamber's middle, in the sector's frame; cm */
    double heading[2]; /* the track's unit vector in that frame; global at the vertex */
    double arc;        /* from the inner state, in the bending plane; cm */
    double residual[2], variance[2];
} tpcd_alignment_point;

typedef struct {
    int count; /* without the vertex */
    bool has_vertex;
    tpcd_alignment_point point[TPCD_MAX_ALIGNMENT_POINTS + 1];
    double curvature, tgl;
    double scattering[2]; /* the variance that its angles gain in each cm of gas */
    double per_wall_loss; /* the vertex's residual for each GeV lost in the inner material */
} tpcd_alignment_track;

typedef struct {
    const tpcd_config *config; /* with the calibration so far */
    tpcd_detector detector;
    tpcd_chambers chambers;
} tpcd_alignment_model;

/* False for a track that does not serve. */
bool tpcd_alignment_track_of(const tpcd_alignment_model *model, const tpcd_result *result,
                             uint32_t index, tpcd_alignment_track *track);

#endif
