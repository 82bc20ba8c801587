/* One side's normal equations, and their solution with LAPACK.
 *
 * Terms are expected to be smaller the higher their order. How large those of each field and
 * harmonic are, the data decide (MacKay's evidence approximation): one that they do not show
 * shrinks to nothing, and adds no noise. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_EQUATIONS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_EQUATIONS_H

#include "daemon/tools/calibrate/map_track.h"

enum { TPCD_WAITING_EQUATIONS = 4 * TPCD_TRACK_EQUATIONS };

/* Matrices are symmetric, and hold their lower triangle. */
typedef double tpcd_map_matrix[TPCD_MAX_UNKNOWNS][TPCD_MAX_UNKNOWNS];

typedef struct {
    int count;
    bool keeps_normal;
    size_t references; /* the tracks in the normal matrix that have one */
    tpcd_map_matrix normal, covariance;
    double gradient[TPCD_MAX_UNKNOWNS];

    /* The sums with the z of the vertex whose tracks are being added. */
    double vertex_normal, vertex_gradient, vertex_cross[TPCD_MAX_UNKNOWNS];

    /* Slopes wait here, to be multiplied in blocks. The padding keeps them apart in the cache. */
    int waiting;
    float slopes[TPCD_WAITING_EQUATIONS][TPCD_MAX_UNKNOWNS + 16];
} tpcd_map_equations;

/* With `keeps_normal` the last matrix serves again, and only the gradient is summed anew. */
void tpcd_map_equations_clear(tpcd_map_equations *equations, int count, bool keeps_normal);
void tpcd_map_equations_add(tpcd_map_equations *equations, const tpcd_track_equations *track,
                            double weight);
/* After a vertex's last track: eliminates its z. */
void tpcd_map_equations_end_vertex(tpcd_map_equations *equations);

/* Steps the unknowns to the solution. False, with them unchanged, if there is none. */
bool tpcd_map_equations_solve(tpcd_map_equations *equations, const tpcd_map_terms *terms,
                              double *unknown);

/* After a solution: the variance of the shift at a place, summed over its three components. */
double tpcd_map_variance_at(const tpcd_map_equations *equations, const tpcd_map_terms *terms,
                            const double place[3]);

#endif
