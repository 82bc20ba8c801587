/* The cluster finder's rules, written out plainly on the image of a whole row. It shares no code
 * with the product, and rounds nothing. */
#ifndef TPCD_TESTS_CORE_STAGES_CLUSTERS_REFERENCE_H
#define TPCD_TESTS_CORE_STAGES_CLUSTERS_REFERENCE_H

#include "tests/core/stages/clusters/bench.h"

typedef struct {
    int flags;
    double pad, time, qmax, qtot, sigma_pad, sigma_time;
} exact_cluster;

typedef struct {
    exact_cluster *clusters; /* by their peaks' time; the caller frees them */
    size_t count, noisy_pads, repeated, accepted, on_dead_pads;
} exact_row;

/* Of the bench's input and configuration. */
exact_row reference_row(int sector, int row);

#endif
