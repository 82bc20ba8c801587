/* Gives each track and each published collision its counterpart in the truth, frame by frame. */
#ifndef TPCD_DAEMON_TOOLS_QA_MATCHING_H
#define TPCD_DAEMON_TOOLS_QA_MATCHING_H

#include "daemon/tools/qa/plain.h"
#include "proto/truth/tracks.h"

/* What became of a particle. */
typedef struct {
    tpcd_finding finding;
    tpcd_event_track track; /* the best */
    double start;           /* of that track's frame */
    double cm_per_bin, bz;  /* of that frame too */
    double side;            /* of its first cluster: 1 or -1 */
    size_t collision;       /* 1 + its position among the published ones, or 0 */
    bool vertex_published;  /* the kink or the V0 that made it */
} tpcd_fate;

typedef struct {
    tpcd_event_collision as_published;
    double time;       /* as in the truth */
    double cm_per_bin; /* of its frame */
    uint64_t frame;
    uint32_t source; /* the id of the collision that gave most of its tracks, or TPCD_NOBODY */
} tpcd_published;

typedef struct {
    const tpcd_truth *truth;
    const tpcd_qa_cuts *cuts;
    tpcd_report *report;
    tpcd_conditions conditions; /* the first frame's, for what has no frame of its own */
    double pads;
    bool lists_collisions;
    tpcd_fate *fate;  /* by particle */
    bool *has_result; /* by frame */
    TPCD_ARRAY(tpcd_published) published;
    uint64_t fakes_beyond_truth; /* with clusters of a frame that the truth lacks */
} tpcd_matching;

/* Set the first three fields, and zero the rest. Impure tracks go into the report at once. */
bool tpcd_match_event(tpcd_matching *matching, const tpcd_event *event, tpcd_error *error);
/* The part of that for kinks and V0s; `matches` are by track. */
void tpcd_match_decays(const tpcd_matching *matching, const tpcd_event *event,
                       const tpcd_match *matches);
void tpcd_matching_free(tpcd_matching *matching);

/* Whether every frame between the two times has a result. */
bool tpcd_matching_covers(const tpcd_matching *matching, double from, double to);
/* The share of all pads' time bins that have a digit, in %. */
double tpcd_matching_occupancy(const tpcd_matching *matching, double from, double to);

/* After the last event. */
void tpcd_score_particles(const tpcd_matching *matching);
void tpcd_score_collisions(const tpcd_matching *matching);
void tpcd_score_decays(const tpcd_matching *matching);

#endif
