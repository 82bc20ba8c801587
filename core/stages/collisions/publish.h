/* Writes the collisions' columns, and gives their tracks their time. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_PUBLISH_H
#define TPCD_CORE_STAGES_COLLISIONS_PUBLISH_H

#include "core/stages/collisions/mixture.h"

typedef struct {
    tpcd_mixture_args mixture;
    uint32_t *is_collision; /* by vertex */
    uint32_t *vertex_of;    /* by collision */
    uint64_t *key;          /* by collision */
    int32_t *collision_of;  /* by vertex: 1 + its collision, or 0 */
    tpcd_count count;
    tpcd_collisions collisions;

    const uint32_t *track_of; /* by vote */
    tpcd_legs legs;
    tpcd_chains chains;
    int32_t *track_collision;
    float *sigma_time0;
} tpcd_collision_args;

TPCD_FN void tpcd_flag_collisions(const tpcd_collision_args *a, uint32_t item)
{
    a->is_collision[item] = tpcd_is_collision(&a->mixture.vertex[item]);
}

TPCD_INLINE float tpcd_vertex_time(const tpcd_vertex *v)
{
    const vf lag = tpcd_whole_steps(vf_all(v->time));
    return v->origin + TPCD_LANE(lag, 0);
}

enum { TPCD_COLLISION_KEY_BITS = 27 };

TPCD_FN void tpcd_key_collisions(const tpcd_collision_args *a, uint32_t item)
{
    const float before = TPCD_MAX_BINS,
                steps =
                    tpcd_vertex_time(&a->mixture.vertex[a->vertex_of[item]]) / TPCD_TIME_STEP_BINS;
    const float reach = before / TPCD_TIME_STEP_BINS;
    a->key[item] = (uint32_t)((int32_t)tpcd_clamp(steps, -reach, 3 * reach) + (int32_t)reach);
}

/* The fit's variance of z is too wide for a collision that stands alone, and too narrow where they
 * are so frequent that others hide in its peaks. Both terms are measured on simulated data. */
TPCD_FN float tpcd_lead_variance_scale(const tpcd_collision_args *a, uint32_t item)
{
    const uint32_t neighbours = 16; /* each way */
    const float alone = 0.65F, crowded_spacing_bins = 22, least_span_bins = 100, greatest = 2;
    const uint32_t first = item - TPCD_MIN(item, neighbours);
    const uint32_t last = TPCD_MIN(item + neighbours, tpcd_counted(a->count) - 1);
    const float span = tpcd_vertex_time(&a->mixture.vertex[a->vertex_of[last]]) -
                       tpcd_vertex_time(&a->mixture.vertex[a->vertex_of[first]]);
    const float crowding =
        crowded_spacing_bins * (float)(last - first) / TPCD_MAX(span, least_span_bins);
    return TPCD_MIN(alone + crowding * crowding, greatest);
}

TPCD_FN void tpcd_write_collisions(const tpcd_collision_args *a, uint32_t item)
{
    const float beam_weight_per_cm2 = 1;        /* keeps x and y finite with few tracks */
    const float delay_variance_bins2 = 4.5e-4F; /* a pulse's centre depends a little on its size */
    const tpcd_detector *d = a->mixture.detector;
    const tpcd_vertex *v = &a->mixture.vertex[a->vertex_of[item]];
    const float *s = v->sums, xx = s[0] + beam_weight_per_cm2, yy = s[2] + beam_weight_per_cm2;
    const float determinant = TPCD_MAX(xx * yy - s[1] * s[1], beam_weight_per_cm2);
    const tpcd_collisions *to = &a->collisions;
    a->collision_of[a->vertex_of[item]] = (int32_t)item + 1;
    to->time[item] = tpcd_vertex_time(v) - d->delay_bins;
    to->sigma_time[item] = sqrtf(v->time_variance + delay_variance_bins2);
    to->z[item] = v->lead * d->cm_per_bin;
    to->sigma_z[item] = sqrtf(v->lead_variance * tpcd_lead_variance_scale(a, item)) * d->cm_per_bin;
    to->x[item] = (yy * s[3] - s[1] * s[4]) / determinant;
    to->y[item] = (xx * s[4] - s[1] * s[3]) / determinant;
    to->sigma_x[item] = sqrtf(yy / determinant);
    to->sigma_y[item] = sqrtf(xx / determinant);
    to->tracks[item] = 0;
}

/* Where collisions are frequent, a side with more tracks than the other often hides a second one
 * in its peak. Its size is bounded by the strays of so many bins, which are few where they are
 * rare. */
TPCD_FN float tpcd_hidden_density(const tpcd_mixture_args *m, uint32_t vote, const tpcd_vertex *x)
{
    const float hidden_share = 0.25F, bound_bins = 30.0F;
    const tpcd_vote *v = &m->ballot.vote[vote];
    const float tracks = tpcd_clamp(hidden_share * (v->side ? -x->surplus : x->surplus), 0,
                                    bound_bins * m->stray[vote]);
    return tracks * tpcd_tailed_density(tpcd_vote_off(v, x), v->variance) *
           tpcd_untimed_exit_density(m, v);
}

/* The collision that explains a vote far better than all else together, or -1. */
TPCD_FN int32_t tpcd_collision_for(const tpcd_collision_args *a, uint32_t vote)
{
    const tpcd_mixture_args *m = &a->mixture;
    const tpcd_vote *v = &m->ballot.vote[vote];
    const tpcd_range near = tpcd_sources_of(m, v);
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vertex *x = &m->vertex[i];
        if (a->collision_of[i] &&
            tpcd_time_density(v, x) * tpcd_exit_density(m, v, x) >
                TPCD_SURE_SHARE * (m->total[vote] + tpcd_hidden_density(m, vote, x)))
            return a->collision_of[i] - 1;
    }
    return -1;
}

/* The error of a time that no collision confirms. */
TPCD_FN float tpcd_own_time_sigma(const tpcd_collision_args *a, uint32_t track, float variance)
{
    const float crossing_cm = 0.15F, uniform = 0.288675F, least_bins = 0.5F;
    const tpcd_detector *d = a->mixture.detector;
    const tpcd_fit *fit = &a->legs.fit[a->chains.first[track]];
    const uint8_t source = a->legs.lists.list[a->chains.first[track]].source;
    if (source != TPCD_TIME0_ASSUMED)
        return source == TPCD_TIME0_TRIGGER ? 0 : crossing_cm / d->cm_per_bin;
    const float span = fabsf(fit->state[TPCD_OUTER].z - fit->state[TPCD_INNER].z) / d->cm_per_bin;
    const float slack = TPCD_MAX(uniform * (d->drift_bins - span), least_bins);
    const float beam = d->config.vertex_sigma_z / d->cm_per_bin;
    return variance > 0 ? TPCD_MIN(sqrtf(beam * beam + variance), slack) : slack;
}

TPCD_FN void tpcd_join_collisions(const tpcd_collision_args *a, uint32_t item)
{
    const float slack_bins = 4;
    const tpcd_detector *d = a->mixture.detector;
    const uint32_t track = a->track_of[item];
    const float variance = a->mixture.ballot.vote[item].variance;
    tpcd_hit_list *list = &a->legs.lists.list[a->chains.first[track]];
    const tpcd_fit *fit = &a->legs.fit[a->chains.first[track]];
    const int32_t collision =
        tpcd_counted(a->count) && variance > 0 ? tpcd_collision_for(a, item) : -1;
    if (list->source == TPCD_TIME0_COLLISION) /* by an earlier search */
        list->source = list->sides == TPCD_BOTH_SIDES ? TPCD_TIME0_ELECTRODE : TPCD_TIME0_ASSUMED;
    a->track_collision[track] = -1;
    a->sigma_time0[track] = tpcd_own_time_sigma(a, track, variance);
    if (collision < 0)
        return;
    const float time = tpcd_vertex_time(&a->mixture.vertex[a->vertex_of[collision]]);
    if (list->source == TPCD_TIME0_ELECTRODE && fabsf(time - list->time) > slack_bins)
        return;
    for (int end = 0; end < TPCD_ENDS; end++) {
        const float depth = time - tpcd_state_arrival(d, &fit->state[end]);
        if (depth < -slack_bins || depth > d->drift_bins * (1 + TPCD_DRIFT_DOUBT) + slack_bins)
            return;
    }
    list->time = time;
    list->source = TPCD_TIME0_COLLISION;
    a->track_collision[track] = collision;
    a->sigma_time0[track] = a->collisions.sigma_time[collision];
    tpcd_atomic_add(&a->collisions.tracks[collision], 1);
}

#endif
