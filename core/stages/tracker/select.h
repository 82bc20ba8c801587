/* Removes clones, since several seeds can grow into the same track. A tracklet's *weight* is its
 * score, with a tie break in the low bits. Every hit records the greatest weight among the
 * tracklets that hold it; that tracklet *owns* the hit, and to the others it is *foreign*.
 *
 * Each tracklet keeps its best stretch of hits, if that has enough owned and few foreign ones. This
 * is done after every round, and for all survivors once more at the end. What is left are the
 * *segments*. */
#ifndef TPCD_CORE_STAGES_TRACKER_SELECT_H
#define TPCD_CORE_STAGES_TRACKER_SELECT_H

#include "core/runtime/kernel_list.h"
#include "core/stages/tracker/tracklets.h"
#include "core/track/lists.h"

enum { TPCD_MAX_ROUNDS = 16 };

/* Successive hits of a tracklet. */
typedef struct {
    uint32_t weight;
    uint32_t begin, count; /* in an array of hits; no count if the tracklet is killed */
} tpcd_stretch;

TPCD_FN uint32_t tpcd_weight_of(const tpcd_tracklet *t)
{
    const float score = t->own_score + t->score[TPCD_INNER] + t->score[TPCD_OUTER];
    const uint32_t quality = (uint32_t)tpcd_clamp(tpcd_tracker_parameters.weight_per_score * score,
                                                  1, (1 << (32 - TPCD_TIE_BREAK_BITS)) - 1);
    return quality << TPCD_TIE_BREAK_BITS | t->tie_break;
}

/* Reading a hit's weight is mostly a wait for memory. Few hits are *contested*, held by more than
 * one tracklet, and no other can be foreign. A bit for each hit says which, and those fit a cache.
 */
typedef struct {
    uint32_t *weight;    /* by hit: 0 if it is free */
    uint32_t *contested; /* by 32 hits */
} tpcd_ownership;

/* The places of a stretch's foreign hits, counted from its start. */
typedef struct {
    uint32_t count;
    uint8_t place[TPCD_MAX_ROWS];
} tpcd_foreign_hits;

static_assert(TPCD_MAX_ROWS <= UINT8_MAX + 1, "a place in a stretch is a byte");

TPCD_INLINE void tpcd_find_foreign_hits(tpcd_ownership o, tpcd_stretch whole, const uint32_t *hits,
                                        tpcd_foreign_hits *foreign)
{
    const uint32_t *hit = hits + whole.begin;
    uint32_t contested = 0, count = 0;
    for (uint32_t first = 0; first < whole.count; first += 32) {
        uint32_t bits = 0;
        TPCD_LOADS_AHEAD
        for (uint32_t i = TPCD_MIN(first + 32, whole.count); i-- > first;)
            bits = bits * 2 + (o.contested[hit[i] / 32] >> hit[i] % 32 & 1);
        for (; bits; bits &= bits - 1) {
            const uint32_t place = first + (uint32_t)tpcd_trailing_zeros(bits);
            TPCD_PREFETCH(o.weight, hit[place]);
            foreign->place[contested++] = (uint8_t)place;
        }
    }
    for (uint32_t i = 0; i < contested; i++)
        if (o.weight[hit[foreign->place[i]]] > whole.weight)
            foreign->place[count++] = foreign->place[i];
    foreign->count = count;
}

/* The stretch with the greatest number of owned minus foreign hits, by Kadane's algorithm over the
 * runs of owned hits. Its count is 0 if it fails the cuts. */
TPCD_INLINE tpcd_stretch tpcd_best_stretch(const tpcd_detector *d, tpcd_stretch whole,
                                           const tpcd_foreign_hits *foreign_hits)
{
    tpcd_stretch best = {whole.weight, whole.begin, 0};
    uint32_t begin = 0, run_begin = 0;
    int32_t worth = 0, best_worth = 0;
    for (uint32_t i = 0; i <= foreign_hits->count; i++) {
        const uint32_t run_end = i < foreign_hits->count ? foreign_hits->place[i] : whole.count;
        worth += (int32_t)(run_end - run_begin);
        const bool better = worth > best_worth;
        best_worth = better ? worth : best_worth;
        best.begin = better ? whole.begin + begin : best.begin;
        best.count = better ? run_end - begin : best.count;
        run_begin = run_end + 1;
        worth = TPCD_MAX(worth - 1, 0);
        begin = worth ? begin : run_begin;
    }
    const float foreign = (float)((int32_t)best.count - best_worth) / 2;
    if ((float)best.count - foreign <
            TPCD_MIN(tpcd_tracker_parameters.select_min_owned_hits, (float)d->min_clusters) ||
        foreign > tpcd_tracker_parameters.select_max_foreign_fraction * (float)best.count)
        best.count = 0;
    return best;
}

typedef struct {
    tpcd_stretch *stretch;
    uint32_t *hit;
    tpcd_count count;
} tpcd_survivors;

/* One round's tracklets. */
typedef struct {
    const tpcd_detector *detector;
    const tpcd_tracklet *tracklet;
    tpcd_ownership ownership;
    uint32_t *path;        /* by tracklet and row; tpcd_weigh_hits removes the holes */
    uint32_t *length;      /* by tracklet: its hits */
    tpcd_stretch *stretch; /* by tracklet, in its own path */
    uint32_t *place;       /* by tracklet: 1 if it survives, then offsets */
    uint32_t *first_hit;   /* by tracklet: the hits that it keeps, then offsets */
    tpcd_survivors kept;
} tpcd_select_args;

TPCD_INLINE uint32_t *tpcd_path_of(const tpcd_select_args *a, uint32_t item)
{
    return a->path + (size_t)item * (size_t)a->detector->rows;
}

/* Moves a tracklet's hits to the start of its path, and raises their weights to its own. */
TPCD_FN void tpcd_weigh_hits(const tpcd_select_args *a, uint32_t item)
{
    const tpcd_tracklet *t = &a->tracklet[item];
    const uint32_t weight = tpcd_weight_of(t);
    uint32_t *path = tpcd_path_of(a, item), length = 0;
    for (int row = t->row[TPCD_INNER], end = t->own_score > 0 ? t->row[TPCD_OUTER] + 1 : row;
         row < end; row++) {
        const uint32_t hit = path[length] = path[row];
        length += hit != TPCD_NO_HIT;
    }
    const tpcd_ownership o = a->ownership;
    for (uint32_t i = 0; i < length; i++) {
        const uint32_t hit = path[i];
        TPCD_PREFETCH(o.weight, path[TPCD_MIN(i + TPCD_FETCHES_AHEAD, length - 1)]);
        if (tpcd_atomic_max(&o.weight[hit], weight))
            tpcd_atomic_or(&o.contested[hit / 32], 1U << hit % 32);
    }
    a->length[item] = length;
}

TPCD_FN void tpcd_select_tracklets(const tpcd_select_args *a, uint32_t item)
{
    const tpcd_stretch whole = {tpcd_weight_of(&a->tracklet[item]), 0, a->length[item]};
    tpcd_foreign_hits foreign;
    tpcd_find_foreign_hits(a->ownership, whole, tpcd_path_of(a, item), &foreign);
    a->stretch[item] = tpcd_best_stretch(a->detector, whole, &foreign);
    a->first_hit[item] = a->stretch[item].count;
    a->place[item] = a->stretch[item].count > 0;
}

/* Saves a survivor's stretch, and frees the hits that a tracklet owned outside it. */
TPCD_FN void tpcd_keep_tracklets(const tpcd_select_args *a, uint32_t item, tpcd_team team)
{
    const tpcd_stretch kept = a->stretch[item],
                       saved = {kept.weight, a->first_hit[item], kept.count};
    const uint32_t *path = tpcd_path_of(a, item);
    if (kept.count && team.member == 0)
        a->kept.stretch[a->place[item]] = saved;
    for (size_t i = team.member; i < kept.count; i += team.members)
        a->kept.hit[saved.begin + i] = path[kept.begin + i];
    for (uint32_t i = team.member; i < kept.begin; i += team.members)
        tpcd_atomic_clear_if(&a->ownership.weight[path[i]], kept.weight);
    for (uint32_t i = kept.begin + kept.count + team.member; i < a->length[item]; i += team.members)
        tpcd_atomic_clear_if(&a->ownership.weight[path[i]], kept.weight);
}

/* All rounds' survivors, which are selected once more against the final weights. */
typedef struct {
    tpcd_hits hits;
    tpcd_ownership ownership;
    tpcd_survivors round[TPCD_MAX_ROUNDS];
    uint64_t *key;
    uint32_t *order;             /* the survivors by their place in the frame, which suits caches */
    uint32_t *place, *first_hit; /* in that order: counts, then offsets */
    tpcd_hit_lists segments;
} tpcd_segment_args;

/* Items count through all rounds, each with its upper bound on survivors. Returns NULL for an item
 * beyond a round's actual number. */
TPCD_FN tpcd_stretch *tpcd_survivor(const tpcd_segment_args *a, uint32_t item, uint32_t **hits)
{
    const tpcd_survivors *round = a->round;
    for (; item >= round->count.upper_bound; round++)
        item -= round->count.upper_bound;
    *hits = round->hit;
    return item < tpcd_counted(round->count) ? &round->stretch[item] : NULL;
}

enum { TPCD_SURVIVOR_KEY_BITS = 22 };

TPCD_FN void tpcd_key_survivors(const tpcd_segment_args *a, uint32_t item)
{
    uint32_t *hits;
    const tpcd_stretch *stretch = tpcd_survivor(a, item, &hits);
    const tpcd_clusters *c = &a->hits.clusters;
    a->order[item] = item;
    a->key[item] = 0;
    if (!stretch)
        return;
    const uint32_t hit = hits[stretch->begin + stretch->count / 2];
    a->key[item] = (uint32_t)c->sector[hit] << 14 |
                   (uint32_t)tpcd_clamp(c->time[hit], 0, TPCD_MAX_BINS - 1) >> 2;
}

/* Marks a hit from the last selection, while its weight is at hand, until its segment is written.
 */
#define TPCD_FOREIGN_BIT 0x80000000U

TPCD_FN void tpcd_select_segments(const tpcd_segment_args *a, uint32_t item)
{
    uint32_t *hits;
    tpcd_stretch *stretch = tpcd_survivor(a, a->order[item], &hits);
    if (!stretch)
        return;
    tpcd_foreign_hits foreign;
    tpcd_find_foreign_hits(a->ownership, *stretch, hits, &foreign);
    for (uint32_t i = 0; i < foreign.count; i++)
        hits[stretch->begin + foreign.place[i]] |= TPCD_FOREIGN_BIT;
    *stretch = tpcd_best_stretch(a->hits.detector, *stretch, &foreign);
    a->place[item] = stretch->count > 0;
    a->first_hit[item] = stretch->count;
}

TPCD_FN void tpcd_write_segments(const tpcd_segment_args *a, uint32_t item, tpcd_team team)
{
    uint32_t *hits;
    if (a->place[item] == a->place[item + 1])
        return;
    const tpcd_stretch stretch = *tpcd_survivor(a, a->order[item], &hits);
    const uint32_t first = hits[stretch.begin] & ~TPCD_FOREIGN_BIT;
    const bool side_a = a->hits.clusters.sector[first] < a->hits.detector->config.sectors_per_side;
    const bool triggered = a->hits.triggered;
    const tpcd_hit_list list = {a->first_hit[item],
                                stretch.count,
                                triggered ? a->hits.trigger_time : a->hits.clusters.time[first],
                                (uint8_t)(triggered ? TPCD_TIME0_TRIGGER : TPCD_TIME0_ASSUMED),
                                (uint8_t)(side_a ? TPCD_SIDE_A : TPCD_SIDE_C),
                                0};
    if (team.member == 0)
        a->segments.list[a->place[item]] = list;
    uint32_t *hit = a->segments.hit + list.begin;
    uint8_t *foreign = a->segments.foreign + list.begin;
    const uint32_t *marked = hits + stretch.begin;
    for (size_t i = team.member; i < stretch.count; i += team.members) {
        const uint32_t word = marked[i];
        hit[i] = word & ~TPCD_FOREIGN_BIT;
        foreign[i] = word >= TPCD_FOREIGN_BIT;
    }
}

#endif
