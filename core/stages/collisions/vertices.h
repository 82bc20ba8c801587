/* Makes vertices from a round's peaks, and puts them in order with those of earlier rounds. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_VERTICES_H
#define TPCD_CORE_STAGES_COLLISIONS_VERTICES_H

#include "core/stages/collisions/pairs.h"

/* A source of votes. An *orphan* is a peak that has found no time: it is never published, but
 * keeps its tracks from the collisions beside it. */
typedef struct {
    float origin, time; /* the electrode time is their sum */
    float lead;         /* z in bins: side A's votes are so much earlier, and side C's later */
    float time_variance, lead_variance;
    float tracks[TPCD_SIDES]; /* expected */
    float sure_tracks;        /* votes that are clearly its own */
    float surplus;            /* of the tracks that it got on side A over those on side C */
    float evidence;           /* the logarithm of the odds for its time */
    float sums[5];            /* of the least squares for x and y: xx, xy, yy, x and y */
    uint32_t timed;           /* 0 for an orphan */
} tpcd_vertex;

typedef struct {
    tpcd_pair_args pairs;
    bool takes_lone_peaks;
    const tpcd_vertex *earlier;
    tpcd_count earlier_count;
    tpcd_vertex *vertex; /* the earlier ones, then by peak */
    uint64_t *key;       /* beside them, then sorted; those that are gone come last */
    uint32_t *order;
    tpcd_vertex *sorted;
} tpcd_vertex_args;

enum { TPCD_VERTEX_KEY_BITS = TPCD_KEY_TIME_BITS + 1 };

#define TPCD_SURE_SHARE 0.85F

/* The evidence for a true one grows with its tracks. That for a bump among a large collision's
 * strays does not, and few votes are clearly its own. Such a bump has one side only, so its time
 * comes from exits and is vague. */
TPCD_INLINE bool tpcd_is_collision(const tpcd_vertex *v)
{
    const float least = 6.0F, per_track = 0.5F, max_tracks = 30, vague_bins2 = 0.12F;
    const float least_sure_tracks = v->time_variance > vague_bins2 ? 12 : 7;
    return v->timed && v->sure_tracks >= least_sure_tracks &&
           v->evidence > least + per_track * TPCD_MIN(v->tracks[0], max_tracks);
}

TPCD_INLINE float tpcd_greatest_lead(const tpcd_detector *d)
{
    return TPCD_PAIR_MAX_Z_SIGMAS * d->config.vertex_sigma_z / d->cm_per_bin;
}

/* A pair's peak on side A founds its vertex. A peak whose partner is hidden in another collision's
 * peak, or too small to be seen, founds one from its edge. */
TPCD_FN bool tpcd_vertex_of_peak(const tpcd_vertex_args *a, uint32_t peak, tpcd_vertex *v)
{
    const float least_edge_tracks = 1.7F, least_edge_share = 0.1F;
    const tpcd_pair_args *pairs = &a->pairs;
    const tpcd_peak *p = &pairs->peak[peak];
    const bool paired = tpcd_is_paired(pairs, peak);
    const tpcd_peak *q = paired ? &pairs->peak[pairs->choice[peak].partner] : p;
    const float time = paired ? tpcd_pair_time(p, q) : p->edge - pairs->offset->bins;
    const float lead = p->side ? p->time - time : time - p->time;
    const bool sharp_edge =
        p->edge_tracks >= TPCD_MAX(least_edge_tracks, least_edge_share * p->tracks);
    v->origin = p->origin;
    v->timed = (paired || (a->takes_lone_peaks && sharp_edge)) &&
               fabsf(lead) < tpcd_greatest_lead(pairs->detector);
    v->time = v->timed ? time : p->time;
    v->lead = v->timed ? lead : 0;
    v->tracks[p->side] = 0.5F * (p->tracks + q->tracks);
    v->tracks[!p->side] = v->timed ? v->tracks[p->side] : 0;
    return !(v->timed && paired && p->side);
}

TPCD_FN void tpcd_found_vertices(const tpcd_vertex_args *a, uint32_t item)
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
