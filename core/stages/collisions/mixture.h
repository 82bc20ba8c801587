/* Shares each vote among the vertices that may have made it, by its time and its exit. Densities
 * are in votes for each bin, and for each bin of the exit if there is one. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_MIXTURE_H
#define TPCD_CORE_STAGES_COLLISIONS_MIXTURE_H

#include "core/stages/collisions/vertices.h"

typedef struct {
    const tpcd_detector *detector;
    tpcd_ballot ballot;
    tpcd_offset *offset;
    float *stray; /* by vote: the density of those that come from no vertex */
    float *total; /* by vote: that and the vertices' */
    tpcd_vertex *vertex;
    const uint64_t *key; /* beside them: their times when they were sorted */
    tpcd_count vertices;
    tpcd_vertex *refitted;
} tpcd_mixture_args;

enum { TPCD_MAX_VERTICES = 256 }; /* near one time, which bounds the work */

#define TPCD_VERTEX_REACH_BINS 10.0F
#define TPCD_TAIL_DEGREES 7.0F

/* Student's t of TPCD_TAIL_DEGREES. */
TPCD_INLINE float tpcd_tailed_density(float off, float variance)
{
    const float height = 0.385F, fall = 1 / (1 + off * off / (TPCD_TAIL_DEGREES * variance));
    return height / sqrtf(variance) * (fall * fall) * (fall * fall);
}

/* The exits of tracks that end before the end plate are late, by about any factor alike. */
TPCD_INLINE float tpcd_wrong_exit_density(float late, float blur)
{
    const float late_share = 0.06F, early_share = 0.004F;
    return (late > 0 ? late_share : early_share) / (fabsf(late) + blur);
}

#define TPCD_TRUE_EXIT_SHARE 0.72F

TPCD_INLINE float tpcd_true_exit_density(float late)
{
    const float height = 0.273F, bell_variance_bins2 = 0.75F * TPCD_EXIT_VARIANCE_BINS2;
    return TPCD_TRUE_EXIT_SHARE * height * tpcd_bell(late * late / bell_variance_bins2);
}

TPCD_INLINE bool tpcd_has_exit(const tpcd_vote *v)
{
    return v->exit_lag > TPCD_NO_EXIT;
}

TPCD_INLINE float tpcd_vote_off(const tpcd_vote *v, const tpcd_vertex *x)
{
    return v->time - x->origin + v->lag - (x->time + (v->side ? x->lead : -x->lead));
}

TPCD_INLINE float tpcd_exit_off(const tpcd_mixture_args *a, const tpcd_vote *v,
                                const tpcd_vertex *x)
{
    return v->time - x->origin + v->exit_lag - x->time - (v->crosses ? 0 : a->offset->bins);
}

/* The density of a vote's exit if it comes from a collision at any z. */
TPCD_FN float tpcd_untimed_exit_density(const tpcd_mixture_args *a, const tpcd_vote *v)
{
    const float beam = a->detector->config.vertex_sigma_z / a->detector->cm_per_bin;
    const float late = v->exit_lag - v->lag - a->offset->bins;
    const float variance = beam * beam + v->variance + TPCD_EXIT_VARIANCE_BINS2;
    if (!tpcd_has_exit(v))
        return 1;
    return TPCD_TRUE_EXIT_SHARE * tpcd_tailed_density(late, variance) +
           tpcd_wrong_exit_density(late, sqrtf(variance));
}

TPCD_FN float tpcd_exit_density(const tpcd_mixture_args *a, const tpcd_vote *v,
                                const tpcd_vertex *x)
{
    const float blur_bins = 2, crossing_bins2 = 0.2F;
    if (!x->timed || !tpcd_has_exit(v))
        return tpcd_untimed_exit_density(a, v);
    const float late = tpcd_exit_off(a, v, x);
    if (v->crosses)
        return tpcd_tailed_density(late, crossing_bins2);
    return tpcd_true_exit_density(late) + tpcd_wrong_exit_density(late, blur_bins);
}

TPCD_INLINE float tpcd_time_density(const tpcd_vote *v, const tpcd_vertex *x)
{
    return x->tracks[v->side] * tpcd_tailed_density(tpcd_vote_off(v, x), v->variance);
}

TPCD_INLINE tpcd_range tpcd_vertices_near(const tpcd_mixture_args *a, float time, float reach)
{
    return tpcd_cap_range(
        tpcd_items_between(a->key, tpcd_counted(a->vertices), 0, time - reach, time + reach),
        TPCD_MAX_VERTICES, &a->ballot.counters[TPCD_COUNT_capped_vertex_searches]);
}

TPCD_INLINE tpcd_range tpcd_sources_of(const tpcd_mixture_args *a, const tpcd_vote *v)
{
    return tpcd_vertices_near(a, v->time + v->lag,
                              tpcd_greatest_lead(a->detector) + 2 * TPCD_VERTEX_REACH_BINS);
}

/* Stray votes are a share of those nearby, which are secondaries and poor fits, and of those far
 * around, which come from collisions too small for a peak. Only many small ones make the latter. */
TPCD_FN void tpcd_expect_strays(const tpcd_mixture_args *a, uint32_t item)
{
    const float near_bins = 16, near_share = 0.02F, far_bins = 128, far_share = 0.12F;
    const float greatest_far_density = 1.5F;
    const tpcd_vote *v = &a->ballot.vote[item];
    const tpcd_range near = tpcd_all_votes_near(&a->ballot, v->side, v->time + v->lag, near_bins),
                     far = tpcd_all_votes_near(&a->ballot, v->side, v->time + v->lag, far_bins);
    a->ballot.unclaimed[item] = 1;
    a->stray[item] =
        near_share * (float)(near.end - near.begin + 1) / (2 * near_bins) +
        far_share * TPCD_MIN((float)(far.end - far.begin) / (2 * far_bins), greatest_far_density);
}

TPCD_FN void tpcd_share_votes(const tpcd_mixture_args *a, uint32_t item)
{
    const tpcd_vote *v = &a->ballot.vote[item];
    if (!(v->variance > 0))
        return;
    const tpcd_range near = tpcd_sources_of(a, v);
    float claimed = 0, unclaimed = a->stray[item] * tpcd_untimed_exit_density(a, v);
    for (const tpcd_vertex *x = a->vertex + near.begin; x < a->vertex + near.end; x++)
        *(tpcd_is_collision(x) ? &claimed : &unclaimed) +=
            tpcd_time_density(v, x) * tpcd_exit_density(a, v, x);
    a->total[item] = claimed + unclaimed;
    a->ballot.unclaimed[item] = unclaimed / (claimed + unclaimed);
}

#endif
