/* Which particle a track is, and when a particle counts as found: for `tpcd qa` and libtpcd. */
#ifndef TPCD_PROTO_TRUTH_TRACKS_H
#define TPCD_PROTO_TRUTH_TRACKS_H

#include "proto/frames/results_reader.h"
#include "proto/truth/truth.h"

typedef struct {
    uint32_t particle; /* the id that is on most of its clusters, or TPCD_NOBODY */
    uint32_t rows;     /* on which it has that particle's clusters */
    float purity;      /* their share of all its clusters */
    bool pure;
    bool counts; /* it has enough clusters to be a fake or to find a particle */
} tpcd_match;

/* A particle's pure tracks that count. Starts zeroed. */
typedef struct {
    uint32_t tracks;
    uint32_t rows; /* its own on the best of them */
} tpcd_finding;

/* The default of `min_clusters` below. */
uint64_t tpcd_least_track_clusters(const tpcd_conditions *conditions);

/* One for each track of an event whose tracks lead to its clusters. The caller frees them. NULL if
 * the truth lacks that frame, or memory is short. */
tpcd_match *tpcd_match_all_tracks(const tpcd_truth *truth, const tpcd_event *event,
                                  uint64_t min_clusters, tpcd_error *error);

/* Takes a track of this particle, and says whether it is the best so far. */
bool tpcd_finding_add(tpcd_finding *finding, const tpcd_match *match);
/* Of the rows that the particle crossed, the share on its best track. */
double tpcd_finding_coverage(tpcd_finding finding, uint32_t crossed_rows);
bool tpcd_finding_suffices(tpcd_finding finding, uint32_t crossed_rows);

#endif
