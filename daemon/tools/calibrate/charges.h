/* Collects the charges of the clusters on tracks, relative to what a pion would leave there. A
 * *segment* is a track's part in one chamber. Chambers are compared by qtot, whose mean is in
 * proportion to the path for any pads. Pads are compared by qmax, which is one pad's alone. */
#ifndef TPCD_DAEMON_TOOLS_CALIBRATE_CHARGES_H
#define TPCD_DAEMON_TOOLS_CALIBRATE_CHARGES_H

#include "core/model/detector.h"
#include "daemon/tools/calibrate/calibrator.h"

enum {
    TPCD_SEGMENT_FIRST = 1, /* of its track */
    TPCD_SEGMENT_TIMED = 2, /* its drift time is measured, not assumed */
    TPCD_SEGMENT_MIP = 4,   /* at its momentum pions stand apart from other species */
};

typedef struct {
    float charge; /* the mean, in units of a pion's at the nominal gain; not corrected for drift */
    float drift_us;
    uint16_t chamber; /* sector * TPCD_CHAMBERS + its *kind*, which counts from the inside */
    uint8_t clusters, flags;
} tpcd_segment;

typedef struct {
    double count, sum, squares; /* of ln qmax, less what the track's shape explains */
} tpcd_peak_sums;

typedef struct {
    const tpcd_config *config;
    tpcd_detector detector;
    int least_clusters[TPCD_CHAMBERS]; /* in a segment, by kind */
    float *stretch; /* by sector, row and depth: a row's true length over its pitch */
    float *load; /* of the present frame, by sector, row and slice of time: charge in each cell */
    uint32_t slices;
    float slice_bins;
    double pile_up,
        kept; /* the segments' charge that was put down to other particles, and the rest */
    tpcd_segment *segments;
    size_t segment_count;
    tpcd_peak_sums *pad;                       /* by tpcd_pad_index */
    tpcd_peak_sums chamber[TPCD_MAX_CHAMBERS]; /* of its segments' means */
    float typical[TPCD_MAX_CHAMBERS]; /* that mean as far as it is known, or NaN; the caller's */
} tpcd_charges;

/* NULL if memory is short. */
tpcd_charges *tpcd_charges_create(const tpcd_config *config);
void tpcd_charges_destroy(tpcd_charges *charges);

/* One pass, whose sums replace those of the last. */
bool tpcd_charges_collect(tpcd_charges *charges, tpcd_calibrator *calibrator, tpcd_error *error);

static inline int tpcd_chamber_of(const tpcd_detector *detector, int sector, int row)
{
    return sector * TPCD_CHAMBERS + (int)detector->chamber[row];
}

#endif
