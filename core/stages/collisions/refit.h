/* The maximisation step of the mixture in mixture.h. Each timed vertex is fitted to the estimates
 * around it, each weighted by the probability that it comes from this vertex. The same sums give
 * the evidence for the vertex's time, and its x and y. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_REFIT_H
#define TPCD_CORE_STAGES_COLLISIONS_REFIT_H

#include "core/stages/collisions/mixture.h"

/* Sums for a mean of residuals r, which have weights w and belong to it with probabilities p. */
typedef struct {
    float sum;        /* Σ p w r */
    float weight;     /* Σ p w */
    float own_weight; /* Σ p² w, which is less where other components compete for the tracks */
} tpcd_residual_mean;

TPCD_INLINE void tpcd_add_residual(tpcd_residual_mean *mean, float probability, float weight,
                                   float residual)
{
    mean->sum += probability * weight * residual;
    mean->weight += probability * weight;
    mean->own_weight += probability * probability * weight;
}

/* One over the mean's variance. A peak that overlaps another is pulled toward that one's centre, so
 * the variance includes a bias that grows with the overlap, 1 - Σ p² w / Σ p w. */
TPCD_FN float tpcd_mean_weight(const tpcd_residual_mean *mean, float floor_bins2)
{
    const float epsilon = 1e-4F; /* the weight of an empty mean, which keeps divisions finite */
    if (!(mean->own_weight > epsilon))
        return epsilon;
    const float overlap = 1 - mean->own_weight / mean->weight;
    const float bias = tpcd_collision_parameters.fit_overlap_bias_bins * overlap * overlap;
    return 1 / (tpcd_collision_parameters.fit_variance_scale / mean->own_weight + bias * bias +
                floor_bins2);
}

TPCD_INLINE float tpcd_mean_value(const tpcd_residual_mean *mean)
{
    return mean->sum / (mean->weight + tpcd_collision_parameters.fit_damping_per_bins2);
}

typedef struct {
    tpcd_residual_mean side[TPCD_SIDES], exits;
    float tracks[TPCD_SIDES];
    float clear_tracks, evidence;
    float xy_sums[TPCD_XY_SUMS];
} tpcd_vertex_sums;

TPCD_FN void tpcd_add_estimate(const tpcd_mixture_args *a, const tpcd_vertex *v, uint32_t estimate,
                               tpcd_vertex_sums *s)
{
    const float min_ratio = tpcd_collision_parameters.fit_min_likelihood_ratio;
    const tpcd_t0_estimate *e = &a->estimates.estimate[estimate];
    const float by_time = tpcd_estimate_density(e, v) / a->total[estimate];
    const float residual = tpcd_estimate_residual(e, v);
    const float by_exit = tpcd_exit_density(a, e, v), probability = TPCD_MIN(by_time * by_exit, 1);
    /* With this weight, least squares maximise the likelihood of Student's t. */
    const float weight =
        (TPCD_STUDENT_DEGREES + 1) / (TPCD_STUDENT_DEGREES * e->variance + residual * residual);
    s->tracks[e->side] += probability;
    s->clear_tracks += probability > tpcd_collision_parameters.clear_probability ? 1.0F : 0;
    tpcd_add_residual(&s->side[e->side], probability, weight, residual);
    /* The track's DCA to a point (x, y) is dca + normal_x x + normal_y y. */
    const float terms[TPCD_XY_SUMS] = {e->normal_x * e->normal_x, e->normal_x * e->normal_y,
                                       e->normal_y * e->normal_y, -e->normal_x * e->dca,
                                       -e->normal_y * e->dca};
    for (size_t k = 0; k < TPCD_LENGTH(terms); k++)
        s->xy_sums[k] += probability / e->dca_variance * terms[k];
    if (!tpcd_has_exit(e))
        return;
    /* The track's likelihood if this vertex were untimed, over its likelihood as it is. */
    const float ratio = 1 - probability + by_time * tpcd_untimed_exit_density(a, e);
    s->evidence -= tpcd_log(TPCD_MAX(ratio, min_ratio));
    /* An exit time enters the mean only as far as it is a right one. */
    const float exit_residual = tpcd_exit_residual(a, e, v);
    if (!e->crosses)
        tpcd_add_residual(&s->exits,
                          probability * (tpcd_true_exit_density(exit_residual) / by_exit),
                          1 / tpcd_collision_parameters.exit_variance_bins2, exit_residual);
}

/* A vertex is a duplicate if a larger one lies close to it in both T and z. That happens when each
 * of a collision's two peaks makes a vertex, or when the tail of a large peak makes a small one.
 * The secondaries of a large collision share its exit times and not its z, so a far smaller vertex
 * at its T is one too. */
TPCD_FN bool tpcd_is_duplicate_vertex(const tpcd_mixture_args *a, uint32_t item)
{
    const float same_bins = tpcd_collision_parameters.duplicate_bins;
    const float tail_bins = tpcd_collision_parameters.duplicate_tail_bins;
    const float tail_fraction = tpcd_collision_parameters.duplicate_tail_fraction;
    const float halo_fraction = tpcd_collision_parameters.duplicate_halo_fraction;
    const tpcd_vertex *v = &a->vertex[item];
    const tpcd_range near = tpcd_vertices_near(a, v->origin + v->time, 2 * tail_bins);
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vertex *other = &a->vertex[i];
        const float limit = v->tracks[0] < tail_fraction * other->tracks[0] ? tail_bins : same_bins;
        const bool larger =
            other->tracks[0] > v->tracks[0] || (other->tracks[0] == v->tracks[0] && i < item);
        const float apart = fabsf(other->origin - v->origin + other->time - v->time);
        const bool in_halo = v->tracks[0] < halo_fraction * other->tracks[0] && apart < same_bins;
        if (other->timed && larger &&
            (in_halo || (apart < limit && fabsf(other->z_bins - v->z_bins) < limit)))
            return true;
    }
    return false;
}

/* Least squares for two unknowns from three means. Side A measures T - z/v, side C T + z/v, and the
 * exit times measure T. */
TPCD_FN void tpcd_move_vertex(const tpcd_mixture_args *a, const tpcd_vertex_sums *s, tpcd_vertex *v)
{
    const float side_floor = tpcd_collision_parameters.fit_side_floor_bins2;
    const float exit_floor = tpcd_collision_parameters.fit_exit_floor_bins2 + a->offset->variance;
    const float wa = tpcd_mean_weight(&s->side[0], side_floor),
                wc = tpcd_mean_weight(&s->side[1], side_floor),
                we = v->triggered ? 1 / tpcd_collision_parameters.trigger_time_variance_bins2
                                  : tpcd_mean_weight(&s->exits, exit_floor);
    const float on_a = tpcd_mean_value(&s->side[0]), on_c = tpcd_mean_value(&s->side[1]);
    const float pair = 4 * wa * wc / (wa + wc); /* the weight of (on_a + on_c) / 2 */
    const float step =
        (0.5F * (on_a + on_c) * pair + tpcd_mean_value(&s->exits) * we) / (pair + we);
    v->time += step;
    v->z_bins += (wa * (step - on_a) + wc * (on_c - step)) / (wa + wc);
    v->time_variance = 1 / (pair + we);
    v->z_variance = (1 + we / (wa + wc)) / (pair + we);
}

enum { TPCD_VERTEX_SUMS = sizeof(tpcd_vertex_sums) / sizeof(float) };

typedef struct {
    tpcd_vertex vertex;
    tpcd_range near[TPCD_SIDES];
    uint32_t parts;
    float part[TPCD_PARTIAL_SUMS][TPCD_VERTEX_SUMS], total[TPCD_VERTEX_SUMS];
} tpcd_refit_vertices_shared;

enum {
    TPCD_REFIT_START,
    TPCD_REFIT_SUM_PARTS,
    TPCD_REFIT_SUM_ALL,
    TPCD_REFIT_MOVE,
    tpcd_refit_vertices_phases
};

TPCD_FN void tpcd_start_refit(const tpcd_mixture_args *a, tpcd_refit_vertices_shared *s,
                              uint32_t item)
{
    tpcd_vertex *v = &s->vertex;
    *v = a->vertex[item];
    if (v->timed && tpcd_is_duplicate_vertex(a, item))
        memset(v, 0, sizeof *v);
    s->parts = 0;
    for (uint32_t side = 0; v->timed && side < TPCD_SIDES; side++) {
        const float peak = v->origin + v->time + (side ? v->z_bins : -v->z_bins);
        s->near[side] = tpcd_estimates_near(&a->estimates, side, peak,
                                            tpcd_collision_parameters.fit_window_bins);
        s->parts = TPCD_MAX(s->parts, tpcd_parts_of(s->near[side]));
    }
}

TPCD_FN void tpcd_sum_vertex_part(const tpcd_mixture_args *a, tpcd_refit_vertices_shared *s,
                                  uint32_t part)
{
    tpcd_vertex_sums sums;
    memset(&sums, 0, sizeof sums);
    for (uint32_t side = 0; side < TPCD_SIDES; side++)
        for (uint32_t i = s->near[side].begin + part; i < s->near[side].end; i += TPCD_PARTIAL_SUMS)
            tpcd_add_estimate(a, &s->vertex, i, &sums);
    memcpy(s->part[part], &sums, sizeof sums);
}

TPCD_FN void tpcd_finish_refit(const tpcd_mixture_args *a, const float *total, tpcd_vertex *v)
{
    tpcd_vertex_sums s;
    memcpy(&s, total, sizeof s);
    tpcd_move_vertex(a, &s, v);
    /* A collision is taken to send as many tracks to each side. Where two collisions have one
     * peak in common, their peaks on the other side then say how to divide it. */
    v->tracks[0] = v->tracks[1] = (s.tracks[0] + s.tracks[1]) / (float)a->detector->config.sides;
    v->side_excess = a->detector->config.sides == TPCD_SIDES ? s.tracks[0] - s.tracks[1] : 0;
    v->clear_tracks = s.clear_tracks;
    v->evidence = s.evidence;
    memcpy(v->xy_sums, s.xy_sums, sizeof v->xy_sums);
}

/* A block is a vertex. */
TPCD_FN void tpcd_refit_vertices(const tpcd_mixture_args *a, tpcd_refit_vertices_shared *s,
                                 tpcd_block_thread t, int phase)
{
    if (phase == TPCD_REFIT_SUM_PARTS) {
        for (uint32_t part = t.thread; part < s->parts; part += t.threads)
            tpcd_sum_vertex_part(a, s, part);
    } else if (phase == TPCD_REFIT_SUM_ALL) {
        for (uint32_t k = t.thread; k < TPCD_VERTEX_SUMS; k += t.threads) {
            float total = 0;
            for (uint32_t part = 0; part < s->parts; part++)
                total += s->part[part][k];
            s->total[k] = total;
        }
    } else if (t.thread == 0 && phase == TPCD_REFIT_START) {
        tpcd_start_refit(a, s, t.block);
    } else if (t.thread == 0) {
        if (s->vertex.timed)
            tpcd_finish_refit(a, s->total, &s->vertex);
        a->refitted[t.block] = s->vertex;
    }
}

#endif
