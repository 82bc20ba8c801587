/* One side's normal equations, and their solution with LAPACK.
 *
 * Terms are expected to be smaller the higher their order. How large those of each field and
 * harmonic are, the data decide (MacKay's evidence approximation): one that they do not show
 * shrinks to nothing, and adds no noise. The same goes for each of the chambers' four motions.
 *
 * The unknowns are the map's that are in use, and then the motions. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_MAP_EQUATIONS_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_MAP_EQUATIONS_H

#include "daemon/tools/calibrate/map_track.h"

enum { TPCD_WAITING_POINTS = 16 * TPCD_SAMPLE_POINTS };

/* Unknowns of one family share a size. */
enum { TPCD_MAP_FAMILIES = TPCD_MOTIONS + TPCD_MAP_FIELDS * (TPCD_MAP_HARMONICS + 1) };

/* Large: make it with calloc, so that only the part in use takes memory. */
typedef struct {
    int count, all; /* the map's unknowns, and with the motions */
    bool keeps_normal;
    size_t references; /* the tracks in the normal matrix that have one */
    /* Matrices are symmetric, and only their lower triangle counts. */
    double normal[TPCD_MAX_SIDE_UNKNOWNS][TPCD_MAX_SIDE_UNKNOWNS + 8];
    double covariance[TPCD_MAX_SIDE_UNKNOWNS][TPCD_MAX_SIDE_UNKNOWNS + 8];
    double gradient[TPCD_MAX_SIDE_UNKNOWNS];
    double size[TPCD_MAP_FAMILIES]; /* cm; the motions come first */

    /* The sums with the z of the vertex whose tracks are being added. */
    double vertex_normal, vertex_gradient, vertex_cross[TPCD_MAX_SIDE_UNKNOWNS];

    /* The two factors of the map's part of the normal matrix wait here, to be multiplied in blocks:
     * see map_sums.c. The padding keeps rows apart in the cache. */
    int waiting;
    float values[TPCD_MAX_UNKNOWNS][TPCD_WAITING_POINTS];
    float products[TPCD_MAP_FIELDS][TPCD_WAITING_POINTS][TPCD_MAX_UNKNOWNS + 16];
} tpcd_map_equations;

/* With `keeps_normal` the last matrix serves again, and only the gradient is summed anew. */
void tpcd_map_equations_clear(tpcd_map_equations *equations, int count, int motions,
                              bool keeps_normal);
void tpcd_map_equations_add(tpcd_map_equations *equations, const tpcd_map_terms *terms,
                            const tpcd_track_equations *track, double weight);
/* After a vertex's last track: eliminates its z. */
void tpcd_map_equations_end_vertex(tpcd_map_equations *equations);

/* After the last track. */
void tpcd_map_equations_finish(tpcd_map_equations *equations, const tpcd_map_terms *terms);

/* After that: steps the unknowns to the solution. False, with them unchanged, if there is none. */
bool tpcd_map_equations_solve(tpcd_map_equations *equations, const tpcd_map_terms *terms,
                              double *unknown);

/* After a solution: an element of the unknowns' covariance. */
static inline double tpcd_map_covariance(const tpcd_map_equations *equations, int i, int j)
{
    return equations->covariance[TPCD_MAX(i, j)][TPCD_MIN(i, j)];
}

/* After a solution: the variance of the shift at a place, summed over its three components. */
double tpcd_map_variance_at(const tpcd_map_equations *equations, const tpcd_map_terms *terms,
                            const double place[3]);

#endif
