/* Extrapolation: a tracklet that ran into its sector's boundary is followed on, inward or outward,
 * through as many sectors as it crosses. The hits of this *extension* join its path without any
 * matching. */
#ifndef TPCD_CORE_STAGES_TRACKER_EXTRAPOLATE_H
#define TPCD_CORE_STAGES_TRACKER_EXTRAPOLATE_H

#include "core/stages/tracker/tracklets.h"

typedef struct {
    tpcd_hits hits;
    const uint32_t *ends; /* tracklet * TPCD_ENDS + end */
    const tpcd_pass_start *from;
    tpcd_tracklet *tracklet;
    uint32_t *path;
    uint32_t *counters;
} tpcd_extrapolation_args;

/* Which end each of a follower's lanes is extending, and the totals for the counters. */
typedef struct {
    vm busy;
    uint32_t end[TPCD_LANES];
    uint32_t gained, extensions[TPCD_ENDS];
} tpcd_extensions;

/* Lanes that have come to their end store it, and take the next. False once all are idle. */
TPCD_FN bool tpcd_refill_extension_lanes(const tpcd_extrapolation_args *a, tpcd_follower *f,
                                         tpcd_extensions *e, uint32_t *next, uint32_t last)
{
    const tpcd_detector *d = a->hits.detector;
    const vm idle = vm_not(f->active);
    if (!vm_any(idle))
        return true;
    const vm extended = idle & e->busy &
                        vf_above(f->best.score, tpcd_tracker_parameters.extension_min_score) &
                        tpcd_is_sound(&f->best.track);
    TPCD_EACH_LANE_OF (extended, lane) {
        tpcd_tracklet *tracklet = &a->tracklet[e->end[lane] / TPCD_ENDS];
        const uint32_t end = e->end[lane] % TPCD_ENDS;
        tracklet->row[end] = TPCD_LANE(f->best.row, lane);
        tracklet->score[end] = TPCD_LANE(f->best.score, lane);
        e->gained += (uint32_t)TPCD_LANE(f->best.hits, lane);
        e->extensions[end]++;
    }
    e->busy = f->active;
    TPCD_EACH_LANE_OF (idle, lane) {
        if (*next == last)
            break;
        const size_t which = e->end[lane] = a->ends[(*next)++], item = which / TPCD_ENDS;
        const int direction = which % TPCD_ENDS == TPCD_OUTER ? 1 : -1;
        tpcd_load_start(f, lane, &a->from[which]);
        TPCD_LANE(f->direction, lane) = direction;
        TPCD_LANE(f->best.row, lane) = a->tracklet[item].row[which % TPCD_ENDS] + direction;
        f->path[lane] = a->path + item * (size_t)d->rows;
        tpcd_prefetch_bytes(f->path[lane], (size_t)d->rows * sizeof *a->path);
        e->busy = e->busy | vm_of_lane(lane);
    }
    tpcd_start_pass(d, f, idle & e->busy, vf_all(tpcd_tracker_parameters.extension_inflation),
                    vi_all(TPCD_MAX_ROWS));
    return vm_any(e->busy);
}

TPCD_FN void tpcd_extrapolate(const tpcd_extrapolation_args *a, uint32_t begin, uint32_t end)
{
    tpcd_follower followers[TPCD_FOLLOWERS];
    tpcd_extensions extensions[TPCD_FOLLOWERS];
    memset(followers, 0, sizeof followers);
    memset(extensions, 0, sizeof extensions);
    for (bool busy = true; busy; tpcd_follow(&a->hits, followers, true)) {
        busy = false;
        for (int i = 0; i < TPCD_FOLLOWERS; i++)
            busy |= tpcd_refill_extension_lanes(a, &followers[i], &extensions[i], &begin, end);
    }
    for (const tpcd_extensions *e = extensions; e < extensions + TPCD_FOLLOWERS; e++) {
        if (!e->gained)
            continue;
        tpcd_atomic_add(&a->counters[TPCD_COUNT_extrapolated_clusters], e->gained);
        tpcd_atomic_add(&a->counters[TPCD_COUNT_extrapolations_inward], e->extensions[TPCD_INNER]);
        tpcd_atomic_add(&a->counters[TPCD_COUNT_extrapolations_outward], e->extensions[TPCD_OUTER]);
    }
}

#endif
