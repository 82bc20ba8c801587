/* Fits each vertex to its shares of the votes, and weighs the evidence for its time. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_REFIT_H
#define TPCD_CORE_STAGES_COLLISIONS_REFIT_H

#include "core/stages/collisions/mixture.h"

/* A weighted mean of residuals, with the weight that is left where its votes are shared. */
typedef struct {
    float sum, weight, own_weight;
} tpcd_shared_mean;

TPCD_INLINE void tpcd_add_share(tpcd_shared_mean *mean, float share, float weight, float off)
{
    mean->sum += share * weight * off;
    mean->weight += share * weight;
    mean->own_weight += share * share * weight;
}

/* One over its variance. A peak that is mostly another's is drawn to that one's centre. */
TPCD_FN float tpcd_mean_weight(const tpcd_shared_mean *mean, float least_variance)
{
    const float drawn_bins = 0.5F, tails = 1.2F, least_weight = 1e-4F;
    if (!(mean->own_weight > least_weight))
        return least_weight;
    const float foreign = 1 - mean->own_weight / mean->weight;
    const float doubt = drawn_bins * foreign * foreign;
    return 1 / (tails / mean->own_weight + doubt * doubt + least_variance);
}

TPCD_INLINE float tpcd_mean_value(const tpcd_shared_mean *mean)
{
    const float damping = 1e-2F;
    return mean->sum / (mean->weight + damping);
}

typedef struct {
    tpcd_shared_mean side[TPCD_SIDES], exits;
    float tracks[TPCD_SIDES];
    float sure_tracks, evidence;
    float sums[5];
} tpcd_vertex_sums;

TPCD_FN void tpcd_add_vote(const tpcd_mixture_args *a, const tpcd_vertex *x, uint32_t vote,
                           tpcd_vertex_sums *s)
{
    const float least_ratio = 1e-4F;
    const tpcd_vote *v = &a->ballot.vote[vote];
    const float by_time = tpcd_time_density(v, x) / a->total[vote], off = tpcd_vote_off(v, x);
    const float by_exit = tpcd_exit_density(a, v, x), share = TPCD_MIN(by_time * by_exit, 1);
    const float weight = (TPCD_TAIL_DEGREES + 1) / (TPCD_TAIL_DEGREES * v->variance + off * off);
    s->tracks[v->side] += share;
    s->sure_tracks += share > TPCD_SURE_SHARE ? 1.0F : 0;
    tpcd_add_share(&s->side[v->side], share, weight, off);
    const float terms[] = {v->normal_x * v->normal_x, v->normal_x * v->normal_y,
                           v->normal_y * v->normal_y, -v->normal_x * v->miss,
                           -v->normal_y * v->miss};
    for (size_t k = 0; k < TPCD_LENGTH(terms); k++)
        s->sums[k] += share / v->miss_variance * terms[k];
    if (!tpcd_has_exit(v))
        return;
    /* Against the same vertex at an unknown time. */
    s->evidence -=
        tpcd_log(TPCD_MAX(1 - share + by_time * tpcd_untimed_exit_density(a, v), least_ratio));
    const float late = tpcd_exit_off(a, v, x);
    if (!v->crosses)
        tpcd_add_share(&s->exits, share * (tpcd_true_exit_density(late) / by_exit),
                       1 / TPCD_EXIT_VARIANCE_BINS2, late);
}

/* Both sides' peaks can each found the same collision, and a large one's tails a small one. */
TPCD_FN bool tpcd_is_echo(const tpcd_mixture_args *a, uint32_t item)
{
    const float same_bins = 2.5F, tail_bins = 6.0F, tail_share = 0.05F;
    const tpcd_vertex *x = &a->vertex[item];
    const tpcd_range near = tpcd_vertices_near(a, x->origin + x->time, 2 * tail_bins);
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vertex *y = &a->vertex[i];
        const float reach = x->tracks[0] < tail_share * y->tracks[0] ? tail_bins : same_bins;
        const bool larger =
            y->tracks[0] > x->tracks[0] || (y->tracks[0] == x->tracks[0] && i < item);
        if (y->timed && larger && fabsf(y->origin - x->origin + y->time - x->time) < reach &&
            fabsf(y->lead - x->lead) < reach)
            return true;
    }
    return false;
}

/* Side A measures time − lead, side C time + lead, and the exits the time. */
TPCD_FN void tpcd_move_vertex(const tpcd_mixture_args *a, const tpcd_vertex_sums *s, tpcd_vertex *x)
{
    const float side_floor_bins2 = 5e-5F, exit_floor_bins2 = 0.03F;
    const float wa = tpcd_mean_weight(&s->side[0], side_floor_bins2),
                wc = tpcd_mean_weight(&s->side[1], side_floor_bins2),
                we = tpcd_mean_weight(&s->exits, exit_floor_bins2 + a->offset->variance);
    const float on_a = tpcd_mean_value(&s->side[0]), on_c = tpcd_mean_value(&s->side[1]);
    const float pair = 4 * wa * wc / (wa + wc);
    const float step =
        (0.5F * (on_a + on_c) * pair + tpcd_mean_value(&s->exits) * we) / (pair + we);
    x->time += step;
    x->lead += (wa * (step - on_a) + wc * (on_c - step)) / (wa + wc);
    x->time_variance = 1 / (pair + we);
    x->lead_variance = (1 + we / (wa + wc)) / (pair + we);
}

TPCD_FN void tpcd_refit_vertices(const tpcd_mixture_args *a, uint32_t item)
{
    tpcd_vertex x = a->vertex[item];
    if (x.timed && tpcd_is_echo(a, item))
        memset(&x, 0, sizeof x);
    if (x.timed) {
        tpcd_vertex_sums s;
        memset(&s, 0, sizeof s);
        for (uint32_t side = 0; side < TPCD_SIDES; side++) {
            const float peak = x.origin + x.time + (side ? x.lead : -x.lead);
            const tpcd_range near = tpcd_votes_near(&a->ballot, side, peak, TPCD_VERTEX_REACH_BINS);
            for (uint32_t i = near.begin; i < near.end; i++)
                tpcd_add_vote(a, &x, i, &s);
        }
        tpcd_move_vertex(a, &s, &x);
        /* Equal sides tell how much of a shared peak is this one's. */
        x.tracks[0] = x.tracks[1] = (s.tracks[0] + s.tracks[1]) / (float)a->detector->config.sides;
        x.surplus = a->detector->config.sides == TPCD_SIDES ? s.tracks[0] - s.tracks[1] : 0;
        x.sure_tracks = s.sure_tracks;
        x.evidence = s.evidence;
        memcpy(x.sums, s.sums, sizeof x.sums);
    }
    a->refitted[item] = x;
}

#endif
