/* The passes of tracklets.h and extrapolate.h, with the same results, in two launches that suit a
 * GPU. The outward *sweep* has the first and the outward pass. The inward one has the inward pass
 * and both extensions.
 *
 * A launch lasts as long as its longest track. A tracklet that leaves its sector is short, so its
 * thread can extend it while others still follow theirs, and the extrapolation takes no time of its
 * own. A CPU instead turns round at once, while the hits are in its cache. */
#ifndef TPCD_CORE_STAGES_TRACKER_SWEEPS_H
#define TPCD_CORE_STAGES_TRACKER_SWEEPS_H

#include "core/stages/tracker/tracklets.h"

enum { TPCD_SWEEP_FAILED, TPCD_SWEEP_ENDED, TPCD_SWEEP_LEFT_SECTOR };

typedef struct {
    tpcd_hits hits;
    tpcd_tracklet *tracklet; /* this and the next two as in tpcd_tracklet_args */
    uint32_t *path;
    tpcd_pass_start *from;
    bool extends;
    uint8_t *outward; /* by tracklet: how that sweep ended */
} tpcd_sweep_args;

#if TPCD_LANES == 1

enum { TPCD_INNER_EXTENSION = TPCD_INWARD_PASS + 1, TPCD_OUTER_EXTENSION };

/* Makes one of a tracklet's stored ends the follower's best. */
TPCD_INLINE void tpcd_resume_at(const tpcd_sweep_args *a, tpcd_follower *f, size_t item, size_t end)
{
    tpcd_load_start(f, 0, &a->from[item * TPCD_ENDS + end]);
    f->best.row = a->tracklet[item].row[end];
    f->path[0] = a->path + item * (size_t)a->hits.detector->rows;
}

TPCD_INLINE void tpcd_start_sweep_pass(const tpcd_detector *d, tpcd_follower *f, int pass)
{
    const bool first = pass == TPCD_FIRST_PASS, extension = pass >= TPCD_INNER_EXTENSION;
    const float inflation = extension ? tpcd_tracker_parameters.extension_inflation
                                      : tpcd_tracker_parameters.turn_inflation;
    f->direction = pass == TPCD_OUTWARD_PASS || pass == TPCD_OUTER_EXTENSION ? 1 : -1;
    f->best.row += extension ? f->direction : 0;
    tpcd_start_pass(d, f, true, first ? 1 : inflation,
                    first ? tpcd_tracker_parameters.first_pass_rows : (int)TPCD_MAX_ROWS);
}

/* Takes a few steps of a pass, and returns whether it is over. A sweep has one loop over these for
 * all its passes, so that a warp's threads need not be in the same one. */
TPCD_INLINE bool tpcd_sweep_on(const tpcd_hits *h, tpcd_follower *f, int pass, bool crosses_sectors)
{
    if (!f->active)
        tpcd_start_sweep_pass(h->detector, f, pass);
    tpcd_follow(h, f, crosses_sectors);
    return !f->active;
}

TPCD_INLINE bool tpcd_pass_holds(const tpcd_follower *f, float min_score)
{
    return f->best.score > min_score && tpcd_is_sound(&f->best.track);
}

TPCD_FN void tpcd_sweep_outward(const tpcd_sweep_args *a, uint32_t item)
{
    a->outward[item] = TPCD_SWEEP_FAILED;
    if (a->tracklet[item].row[TPCD_INNER] < 0)
        return;
    tpcd_follower f;
    memset(&f, 0, sizeof f);
    tpcd_resume_at(a, &f, item, TPCD_INNER);
    for (int pass = TPCD_FIRST_PASS; pass <= TPCD_OUTWARD_PASS;)
        pass += tpcd_sweep_on(&a->hits, &f, pass, false);
    if (!tpcd_pass_holds(&f, tpcd_tracker_parameters.tracklet_min_score))
        return;
    a->tracklet[item].row[TPCD_OUTER] = f.best.row;
    tpcd_store_start(&a->from[(size_t)item * TPCD_ENDS + TPCD_OUTER], &f.best.track,
                     &f.best.distortion, 0);
    a->outward[item] = a->extends && f.at_boundary ? TPCD_SWEEP_LEFT_SECTOR : TPCD_SWEEP_ENDED;
}

TPCD_INLINE void tpcd_keep_extension(const tpcd_sweep_args *a, const tpcd_follower *f, size_t item,
                                     int end)
{
    uint32_t *counters = a->hits.counters;
    tpcd_atomic_add(&counters[TPCD_COUNT_extrapolations_tried], 1);
    if (!tpcd_pass_holds(f, tpcd_tracker_parameters.extension_min_score))
        return;
    a->tracklet[item].row[end] = f->best.row;
    a->tracklet[item].score[end] = f->best.score;
    tpcd_atomic_add(&counters[TPCD_COUNT_extrapolated_clusters], (uint32_t)f->best.hits);
    tpcd_atomic_add(&counters[end == TPCD_INNER ? TPCD_COUNT_extrapolations_inward
                                                : TPCD_COUNT_extrapolations_outward],
                    1);
}

/* Stores what a pass of the inward sweep has found, and returns the pass that follows. */
TPCD_INLINE int tpcd_pass_after(const tpcd_sweep_args *a, tpcd_follower *f, size_t item, int pass)
{
    if (pass == TPCD_INWARD_PASS) {
        if (!tpcd_pass_holds(f, tpcd_tracker_parameters.tracklet_min_score))
            return TPCD_NO_PASS;
        a->tracklet[item].row[TPCD_INNER] = f->best.row;
        a->tracklet[item].own_score = f->best.score;
        if (a->extends && f->at_boundary)
            return TPCD_INNER_EXTENSION;
    } else {
        tpcd_keep_extension(a, f, item, pass == TPCD_INNER_EXTENSION ? TPCD_INNER : TPCD_OUTER);
    }
    if (pass == TPCD_OUTER_EXTENSION || a->outward[item] != TPCD_SWEEP_LEFT_SECTOR)
        return TPCD_NO_PASS;
    tpcd_resume_at(a, f, item, TPCD_OUTER);
    return TPCD_OUTER_EXTENSION;
}

TPCD_FN void tpcd_sweep_inward(const tpcd_sweep_args *a, uint32_t item)
{
    if (a->outward[item] == TPCD_SWEEP_FAILED)
        return;
    tpcd_follower f;
    memset(&f, 0, sizeof f);
    tpcd_resume_at(a, &f, item, TPCD_OUTER);
    for (int pass = TPCD_INWARD_PASS; pass != TPCD_NO_PASS;)
        if (tpcd_sweep_on(&a->hits, &f, pass, pass != TPCD_INWARD_PASS))
            pass = tpcd_pass_after(a, &f, item, pass);
}

#else

/* A back end with several lanes is a CPU, which never launches them. */
TPCD_FN void tpcd_sweep_outward(const tpcd_sweep_args *a, uint32_t item)
{
    (void)a, (void)item;
    __builtin_trap();
}

TPCD_FN void tpcd_sweep_inward(const tpcd_sweep_args *a, uint32_t item)
{
    tpcd_sweep_outward(a, item);
}

#endif

#endif
