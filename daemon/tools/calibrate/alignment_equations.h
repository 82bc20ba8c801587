/* The normal equations of all chambers' motions. Each track's own five parameters are projected
 * out of its residuals before they are added, as in Millepede. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_EQUATIONS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_ALIGNMENT_EQUATIONS_H

#include "core/model/frame.h"
#include "daemon/tools/calibrate/alignment_points.h"

/* The unknowns are these, which keep the vertices from pulling at all chambers together, and then
 * the motions of each chamber of each sector. */
enum {
    TPCD_VERTEX_X,
    TPCD_VERTEX_Y,
    TPCD_VERTEX_Z_ON_A,
    TPCD_VERTEX_Z_ON_C,
    TPCD_VERTEX_LOSS,
    TPCD_VERTEX_UNKNOWNS
};
enum { TPCD_MOTION_X, TPCD_MOTION_Y, TPCD_MOTION_Z, TPCD_MOTION_TURN, TPCD_MOTIONS };

typedef struct {
    tpcd_alignment_model model;
    int unknowns;
    double *matrix, *vector; /* the caller's; the matrix has its lower triangle, by rows */
    size_t tracks;
    double chi2, freedom; /* of the tracks' own fits, with their weights */
    bool enough;
} tpcd_alignment_equations;

/* A callback of tpcd_pass, for a tpcd_alignment_equations. */
void tpcd_alignment_add_frame(void *equations, const tpcd_frame *frame, const tpcd_result *result);

#endif
