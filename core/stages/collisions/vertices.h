/* A *vertex* is a candidate for a collision, and one component of the mixture in mixture.h. This
 * makes vertices from a round's peaks, sorts them by time together with the collisions of earlier
 * rounds, and defines which vertices count as collisions.
 *
 * A peak whose T could not be found becomes an *untimed* vertex. That is never fitted or published,
 * but it keeps its tracks from being assigned to the collisions beside it. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_VERTICES_H
#define TPCD_CORE_STAGES_COLLISIONS_VERTICES_H

#include "core/stages/collisions/pairs.h"

/* The normal equations for a vertex's x and y: (XX XY; XY YY) (x y) = (X Y). */
enum { TPCD_SUM_XX, TPCD_SUM_XY, TPCD_SUM_YY, TPCD_SUM_X, TPCD_SUM_Y, TPCD_XY_SUMS };

typedef struct {
    float origin, time; /* bins: the electrode time T is their sum */
    float z_bins; /* z / v: side A's estimates lie at T minus this, and side C's at T plus it */
    float time_variance, z_variance; /* bins² */
    float tracks[TPCD_SIDES];        /* the expected number of its estimates */
    float clear_tracks; /* the estimates that are its own with over clear_probability */
    float side_excess;  /* the estimates that it got on side A, minus those on side C */
    float evidence;     /* the log odds, by the exit times, for this T against an unknown one */
    float xy_sums[TPCD_XY_SUMS];
    uint32_t timed;     /* whether T is known; if not, `time` is the peak's and z_bins is 0 */
    uint32_t triggered; /* whether a trigger vouches for it */
} tpcd_vertex;

typedef struct {
    tpcd_pair_args pairs;
    bool takes_lone_peaks; /* whether a peak without a partner may take T from its exit time */
    const tpcd_vertex *earlier;
    tpcd_count earlier_count;
    tpcd_vertex *vertex; /* the earlier rounds', then one for each peak */
    uint64_t *key;       /* their times, then sorted; the dropped ones come last */
    uint32_t *order;
    tpcd_vertex *sorted;
} tpcd_vertex_args;

enum { TPCD_VERTEX_KEY_BITS = TPCD_KEY_TIME_BITS + 1 };

/* False vertices are mostly fluctuations in the tails of a large collision. Three things tell them
 * from true ones. A true vertex's evidence grows with its tracks, so the threshold does too. Few of
 * a false one's estimates are clearly its own. And it has a peak on one side only, so its T rests
 * on exit times and is vague: such a vertex needs more clear tracks. */
TPCD_INLINE bool tpcd_is_collision(const tpcd_vertex *v)
{
    const float max_tracks = tpcd_collision_parameters.evidence_max_tracks;
    const float min_clear_tracks = v->time_variance > tpcd_collision_parameters.vague_time_bins2
                                       ? tpcd_collision_parameters.min_clear_tracks_if_vague
                                       : tpcd_collision_parameters.min_clear_tracks;
    if (v->triggered)
        return v->clear_tracks >= tpcd_collision_parameters.trigger_min_clear_tracks;
    return v->timed && v->clear_tracks >= min_clear_tracks &&
           v->evidence > tpcd_collision_parameters.min_evidence +
                             tpcd_collision_parameters.min_evidence_per_track *
                                 TPCD_MIN(v->tracks[0], max_tracks);
}

/* A pair has T = (t_A + t_C) / 2 and z / v = (t_C - t_A) / 2. A lone peak, whose partner is too
 * small to see or hidden in another collision's peak, takes T from its exit time if enough tracks
 * gave that. Returns false for a pair's peak on side C, as the one on side A makes the vertex. */
TPCD_FN bool tpcd_vertex_of_peak(const tpcd_vertex_args *a, uint32_t peak, tpcd_vertex *v)
{
    const float min_exit_tracks = tpcd_collision_parameters.lone_min_exit_tracks;
    const float min_exit_fraction = tpcd_collision_parameters.lone_min_exit_fraction;
    const tpcd_pair_args *pairs = &a->pairs;
    const tpcd_peak *p = &pairs->peak[peak];
    const bool paired = tpcd_is_paired(pairs, peak);
    const tpcd_peak *q = paired ? &pairs->peak[pairs->choice[peak].partner] : p;
    const float time = paired ? tpcd_pair_time(p, q) : p->exit_time - pairs->offset->bins;
    const float z_bins = p->side ? p->time - time : time - p->time;
    const bool enough_exits =
        p->exit_tracks >= TPCD_MAX(min_exit_tracks, min_exit_fraction * p->tracks);
    v->origin = p->origin;
    v->timed = (paired || (a->takes_lone_peaks && enough_exits)) &&
               fabsf(z_bins) < tpcd_max_z_bins(pairs->detector);
    v->time = v->timed ? time : p->time;
    v->z_bins = v->timed ? z_bins : 0;
    v->tracks[p->side] = 0.5F * (p->tracks + q->tracks);
    v->tracks[!p->side] = v->timed ? v->tracks[p->side] : 0;
    return !(v->timed && paired && p->side);
}

/* The items are the earlier rounds' vertices, of which only the collisions stay, then the peaks. */
TPCD_FN void tpcd_make_vertices(const tpcd_vertex_args *a, uint32_t item)
{
    const uint32_t earlier = tpcd_counted(a->earlier_count);
    tpcd_vertex v;
    memset(&v, 0, sizeof v);
    if (item < earlier)
        v = a->earlier[item];
    const bool stays =
        item < earlier ? tpcd_is_collision(&v) : tpcd_vertex_of_peak(a, item - earlier, &v);
    v.timed = stays && v.timed;
    a->vertex[item] = v;
    a->key[item] = tpcd_time_key(!stays, v.origin + v.time);
    a->order[item] = item;
}

TPCD_FN void tpcd_sort_vertices(const tpcd_vertex_args *a, uint32_t item)
{
    a->sorted[item] = a->vertex[a->order[item]];
}

#endif
