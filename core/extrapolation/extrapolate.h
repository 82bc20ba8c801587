/* Stage 3: a tracklet that ran into its sector's edge is followed on, inward or outward, through
 * as many neighbouring sectors as it crosses. What it finds joins its path without any matching. */
#ifndef TPCD_CORE_EXTRAPOLATION_EXTRAPOLATE_H
#define TPCD_CORE_EXTRAPOLATION_EXTRAPOLATE_H

#include "core/tracker/tracklets.h"

typedef struct {
    tpcd_hits hits;
    const uint32_t *ends; /* tracklet * TPCD_ENDS + end */
    const tpcd_state *state;
    tpcd_tracklet *tracklet;
    uint32_t *path;
    uint32_t *counters;
} tpcd_extrapolation_args;

TPCD_FN void tpcd_extrapolate(const tpcd_extrapolation_args *a, uint32_t first, uint32_t count)
{
    tpcd_follower f;
    memset(&f, 0, sizeof f);
    const vi which = vi_gather(a->ends, vi_items(first, count, &f.active));
    TPCD_EACH_LANE (lane) {
        const size_t item = (size_t)TPCD_LANE(which, lane) / TPCD_ENDS;
        const int end = TPCD_LANE(which, lane) % TPCD_ENDS, way = end == TPCD_OUTER ? 1 : -1;
        tpcd_load_lane(&f.track, lane, &a->state[TPCD_LANE(which, lane)]);
        TPCD_LANE(f.way, lane) = way;
        TPCD_LANE(f.row, lane) = a->tracklet[item].row[end] + way;
        f.path[lane] = a->path + item * (size_t)a->hits.detector->rows;
    }
    tpcd_inflate(&f.track, TPCD_EXTENSION_INFLATION);
    f.most_rows = TPCD_MAX_ROWS;
    f.crosses_sectors = true;
    tpcd_follow(&a->hits, &f);

    const vm extended =
        f.active & vf_above(f.score, TPCD_EXTENSION_LEAST_SCORE) & tpcd_is_sound(&f.track);
    uint32_t gained = 0, extensions[TPCD_ENDS] = {0, 0};
    TPCD_EACH_LANE (lane) {
        if (!TPCD_LANE(extended, lane))
            continue;
        tpcd_tracklet *tracklet = &a->tracklet[TPCD_LANE(which, lane) / TPCD_ENDS];
        const int end = TPCD_LANE(which, lane) % TPCD_ENDS;
        tracklet->row[end] = TPCD_LANE(f.row, lane);
        tracklet->score[end] = TPCD_LANE(f.score, lane);
        gained += (uint32_t)TPCD_LANE(f.hits, lane);
        extensions[end]++;
    }
    if (gained) {
        tpcd_atomic_add(&a->counters[TPCD_COUNT_extrapolated_clusters], gained);
        tpcd_atomic_add(&a->counters[TPCD_COUNT_extrapolations_inward], extensions[TPCD_INNER]);
        tpcd_atomic_add(&a->counters[TPCD_COUNT_extrapolations_outward], extensions[TPCD_OUTER]);
    }
}

#endif
