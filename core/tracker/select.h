/* The selection that kills clones. Every hit records the greatest weight among the tracklets that
 * hold it, and a tracklet keeps the stretch in which it owns most, if that is enough. */
#ifndef TPCD_CORE_TRACKER_SELECT_H
#define TPCD_CORE_TRACKER_SELECT_H

#include "core/track/lists.h"
#include "core/tracker/tracklets.h"

enum { TPCD_MAX_ROUNDS = 16 };

/* A stretch of a tracklet's path. */
typedef struct {
    uint32_t weight;
    int32_t first_row, last_row;
    uint32_t hits; /* 0 if the tracklet is killed */
} tpcd_stretch;

TPCD_FN tpcd_stretch tpcd_whole_tracklet(const tpcd_tracklet *t)
{
    const float score = t->own_score + t->score[TPCD_INNER] + t->score[TPCD_OUTER];
    const uint32_t quality =
        (uint32_t)tpcd_clamp(2 * score, 1, (1 << (32 - TPCD_TIE_BREAK_BITS)) - 1);
    tpcd_stretch whole = {quality << TPCD_TIE_BREAK_BITS | t->tie_break, 0, -1, 0};
    if (t->own_score > 0) {
        whole.first_row = t->row[TPCD_INNER];
        whole.last_row = t->row[TPCD_OUTER];
    }
    return whole;
}

TPCD_FN tpcd_stretch tpcd_best_stretch(const tpcd_detector *d, tpcd_stretch whole,
                                       const uint32_t *path, const uint32_t *weight)
{
    tpcd_stretch best = {whole.weight, 0, -1, 0};
    int first_row = 0, owned = 0, foreign = 0, best_foreign = 0;
    float best_worth = 0;
    for (int row = whole.first_row; row <= whole.last_row; row++) {
        if (path[row] == TPCD_NO_HIT)
            continue;
        const bool own = weight[path[row]] <= whole.weight;
        first_row = owned ? first_row : row;
        owned += own;
        foreign += !own;
        const float worth = (float)owned - TPCD_SELECT_FOREIGN_COST * (float)foreign;
        if (worth > best_worth) {
            best_worth = worth;
            best_foreign = foreign;
            best.first_row = first_row;
            best.last_row = row;
            best.hits = (uint32_t)(owned + foreign);
        } else if (worth <= 0) {
            owned = foreign = 0;
        }
    }
    const float least_owned = TPCD_MIN(TPCD_SELECT_LEAST_OWNED, (float)d->min_clusters);
    if ((float)((int)best.hits - best_foreign) < least_owned ||
        (float)best_foreign > TPCD_SELECT_MAX_FOREIGN * (float)best.hits) {
        best.last_row = -1;
        best.hits = 0;
    }
    return best;
}

/* One round's tracklets. */
typedef struct {
    const tpcd_detector *detector;
    const tpcd_tracklet *tracklet;
    const uint32_t *path;
    uint32_t *weight;      /* by hit */
    tpcd_stretch *stretch; /* by tracklet */
    uint32_t *place;       /* by tracklet: whether it survives, then its place among those */
    tpcd_stretch *kept_stretch;
    uint32_t *kept_path;
} tpcd_select_args;

TPCD_FN void tpcd_claim_hits(const tpcd_select_args *a, uint32_t item)
{
    const tpcd_stretch whole = tpcd_whole_tracklet(&a->tracklet[item]);
    const uint32_t *path = a->path + (size_t)item * (size_t)a->detector->rows;
    for (int row = whole.first_row; row <= whole.last_row; row++)
        if (path[row] != TPCD_NO_HIT)
            tpcd_atomic_max(&a->weight[path[row]], whole.weight);
}

TPCD_FN void tpcd_select_tracklets(const tpcd_select_args *a, uint32_t item)
{
    a->stretch[item] =
        tpcd_best_stretch(a->detector, tpcd_whole_tracklet(&a->tracklet[item]),
                          a->path + (size_t)item * (size_t)a->detector->rows, a->weight);
    a->place[item] = a->stretch[item].hits > 0;
}

/* Saves a survivor's stretch, and frees the hits that a tracklet owned outside it. */
TPCD_FN void tpcd_keep_tracklets(const tpcd_select_args *a, uint32_t item)
{
    const size_t rows = (size_t)a->detector->rows;
    const tpcd_stretch whole = tpcd_whole_tracklet(&a->tracklet[item]), kept = a->stretch[item];
    const uint32_t *path = a->path + item * rows;
    if (kept.hits)
        a->kept_stretch[a->place[item]] = kept;
    for (int row = whole.first_row; row <= whole.last_row; row++) {
        if (row >= kept.first_row && row <= kept.last_row)
            a->kept_path[a->place[item] * rows + (size_t)row] = path[row];
        else if (path[row] != TPCD_NO_HIT)
            tpcd_atomic_clear_if(&a->weight[path[row]], whole.weight);
    }
}

typedef struct {
    tpcd_stretch *stretch;
    uint32_t *path;
    uint32_t end; /* of its survivors, counted through all rounds */
} tpcd_survivors;

/* All rounds' survivors, which are selected once more against the final weights. */
typedef struct {
    tpcd_hits hits;
    const uint32_t *weight;
    tpcd_survivors round[TPCD_MAX_ROUNDS];
    uint32_t *place, *first_hit; /* by survivor: counts, then offsets */
    tpcd_hit_lists segments;
} tpcd_segment_args;

TPCD_FN tpcd_stretch *tpcd_survivor(const tpcd_segment_args *a, uint32_t item,
                                    const uint32_t **path)
{
    int round = 0;
    while (a->round[round].end <= item)
        round++;
    const size_t index = item - (round ? a->round[round - 1].end : 0);
    *path = a->round[round].path + index * (size_t)a->hits.detector->rows;
    return &a->round[round].stretch[index];
}

TPCD_FN void tpcd_select_segments(const tpcd_segment_args *a, uint32_t item)
{
    const uint32_t *path;
    tpcd_stretch *stretch = tpcd_survivor(a, item, &path);
    *stretch = tpcd_best_stretch(a->hits.detector, *stretch, path, a->weight);
    a->place[item] = stretch->hits > 0;
    a->first_hit[item] = stretch->hits;
}

TPCD_FN void tpcd_write_segments(const tpcd_segment_args *a, uint32_t item)
{
    const uint32_t *path;
    const tpcd_stretch stretch = *tpcd_survivor(a, item, &path);
    if (!stretch.hits)
        return;
    const uint32_t first = path[stretch.first_row];
    const bool side_a = a->hits.clusters.sector[first] < a->hits.detector->config.sectors_per_side;
    const bool triggered = a->hits.triggered;
    const tpcd_hit_list list = {a->first_hit[item],
                                stretch.hits,
                                triggered ? a->hits.trigger_time : a->hits.clusters.time[first],
                                (uint8_t)(triggered ? TPCD_TIME0_TRIGGER : TPCD_TIME0_ASSUMED),
                                (uint8_t)(side_a ? TPCD_SIDE_A : TPCD_SIDE_C),
                                0};
    a->segments.list[a->place[item]] = list;
    uint32_t *hit = a->segments.hit + list.begin;
    for (int row = stretch.first_row; row <= stretch.last_row; row++) {
        *hit = path[row]; /* the last row has a hit, so this stays within the list */
        hit += path[row] != TPCD_NO_HIT;
    }
}

#endif
