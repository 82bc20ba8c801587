/* Sums up occupancy, gain and residuals over frames, for each row of each sector and for each pad.
 * `tpcd qa` gives it whole frames, and a node samples of them. One thread at a time. */
#ifndef TPCD_DAEMON_TOOLS_MAPS_MAPS_H
#define TPCD_DAEMON_TOOLS_MAPS_MAPS_H

#include "daemon/tools/maps/hits.h"

enum { TPCD_MAPS_MAX_PADS = 1 << 24 }; /* in the whole detector */

typedef struct {
    double clusters, hits, sum[TPCD_HIT_VALUES], square[TPCD_HIT_VALUES];
} tpcd_row_sums;

typedef struct {
    float clusters[2]; /* in two halves of the data: a particle that spirals on a pad is in one */
    float hits, sum[TPCD_HIT_VALUES];
} tpcd_pad_sums;

/* Start with zeros. The first frame gives the detector. */
typedef struct {
    tpcd_conditions detector;
    int sectors;
    size_t first_pad[TPCD_MAX_ROWS + 1]; /* by row, within a sector */
    tpcd_row_sums *row;                  /* by sector and row */
    tpcd_pad_sums *pad;                  /* by sector, row and pad */
    double row_bins, pad_bins;           /* the time for which their clusters were counted */
    uint64_t frames;
    uint64_t frames_left_out; /* of another detector, or of one with too many pads */
    bool lacks_corrections;   /* some tracks were fitted with files that were not at hand */
} tpcd_maps;

/* The event's first `clusters` are one in `stride` of the frame's. */
typedef struct {
    size_t clusters, stride;
} tpcd_thinning;

/* `config` has the alignment and the distortion map. False if memory is short. */
bool tpcd_maps_add(tpcd_maps *maps, const tpcd_event *event, tpcd_thinning thinning,
                   const tpcd_config *config);
/* Lets the past count less: the rows' and the pads' sums are multiplied by these. */
void tpcd_maps_fade(tpcd_maps *maps, double row_factor, double pad_factor);
void tpcd_maps_free(tpcd_maps *maps);

static inline size_t tpcd_maps_sector_pads(const tpcd_maps *maps)
{
    return maps->first_pad[maps->detector.rows];
}

#endif
