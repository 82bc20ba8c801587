/* Frames of given clusters that are far more crowded than any collision, in ALICE's side A. */
#ifndef TPCD_TESTS_CORE_PIPELINE_CROWD_H
#define TPCD_TESTS_CORE_PIPELINE_CROWD_H

#include "core/pipeline/pipeline.h"
#include "tests/suite.h"

typedef struct {
    tpcd_config config;
    tpcd_frame frame;
    tpcd_clusters clusters;
} crowd;

/* The one crowd of a test, with no clusters. */
crowd *new_crowd(void);

/* `y` is in cm. A cluster beside the pads is left out. */
void add_cluster(crowd *c, int sector, int row, double y, double time);

/* Straight tracks, all of one slope. */
typedef struct {
    int tracks, sectors;
    int first_row, rows;
    int gap_rows; /* in the middle, with no clusters */
    double tgl;
    double width_cm, bins; /* over which they lie at random */
} bundle;

void add_bundle(crowd *c, bundle b);

/* Turns of one helix of 15 cm, each of two legs. `y` is its centre's. */
void add_looper(crowd *c, double y, double time, double bins_per_turn, int turns);

/* Loopers of one turn, whose centres lie close together. */
void add_short_loopers(crowd *c, int count, double bins_per_turn, double bins);

#endif
