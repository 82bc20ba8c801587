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

enum { TPCD_VERTEX_SUMS = sizeof(tpcd_vertex_sums) / sizeof(float) };

/* In an array of TPCD_VERTEX_SUMS, which has a tpcd_vertex_sums in each lane. */
#define TPCD_SUM(sums, member) ((sums) + offsetof(tpcd_vertex_sums, member) / sizeof(float))

TPCD_INLINE void tpcd_add_to_sum(vf *sum, vm wanted, vf term)
{
    *sum = *sum + vf_where(wanted, term);
}

/* `mean` has the three of a tpcd_residual_mean. */
TPCD_INLINE void tpcd_add_residuals(vf *mean, vm wanted, vf probability, vf weight, vf residual)
{
    tpcd_add_to_sum(mean, wanted, probability * weight * residual);
    tpcd_add_to_sum(mean + 1, wanted, probability * weight);
    tpcd_add_to_sum(mean + 2, wanted, probability * probability * weight);
}

/* Adds the `live` estimates to their lanes' sums. */
TPCD_INLINE void tpcd_add_estimates(const tpcd_mixture_args *a, const tpcd_vertex *v, vi estimate,
                                    vm live, vf *sums)
{
    const float min_ratio = tpcd_collision_parameters.fit_min_likelihood_ratio;
    const tpcd_t0_estimates e = tpcd_gather_estimates(a->estimates.estimate, estimate);
    const vf by_time = tpcd_estimate_density(&e, v) / vf_gather(a->total, estimate);
    const vf residual = tpcd_estimate_residual(&e, v), untimed = tpcd_untimed_exit_density(a, &e);
    const vf by_exit = tpcd_exit_density(a, &e, v, untimed),
             probability = vf_min(by_time * by_exit, vf_all(1));
    /* With this weight, least squares maximise the likelihood of Student's t. */
    const vf weight =
        (TPCD_STUDENT_DEGREES + 1) / (TPCD_STUDENT_DEGREES * e.variance + residual * residual);
    const vm on_a = live & vm_not(e.on_side_c), on_c = live & e.on_side_c;
    tpcd_add_to_sum(TPCD_SUM(sums, tracks[0]), on_a, probability);
    tpcd_add_to_sum(TPCD_SUM(sums, tracks[1]), on_c, probability);
    tpcd_add_residuals(TPCD_SUM(sums, side[0]), on_a, probability, weight, residual);
    tpcd_add_residuals(TPCD_SUM(sums, side[1]), on_c, probability, weight, residual);
    tpcd_add_to_sum(TPCD_SUM(sums, clear_tracks),
                    live & vf_above(probability, tpcd_collision_parameters.clear_probability),
                    vf_all(1));
    /* The track's DCA to a point (x, y) is dca + normal_x x + normal_y y. */
    const vf terms[TPCD_XY_SUMS] = {e.normal_x * e.normal_x, e.normal_x * e.normal_y,
                                    e.normal_y * e.normal_y, -e.normal_x * e.dca,
                                    -e.normal_y * e.dca};
    TPCD_UNROLLED
    for (int k = 0; k < TPCD_XY_SUMS; k++)
        tpcd_add_to_sum(TPCD_SUM(sums, xy_sums) + k, live, probability / e.dca_variance * terms[k]);
    live = live & e.has_exit;
    if (!vm_any(live))
        return;
    /* The track's likelihood if this vertex were untimed, over its likelihood as it is. */
    const vf ratio = 1.0F - probability + by_time * untimed;
    tpcd_add_to_sum(TPCD_SUM(sums, evidence), live, -vf_log(vf_max(ratio, vf_all(min_ratio))));
    /* An exit time enters the mean only as far as it is a right one. */
    const vf exit_residual = tpcd_exit_residual(a, &e, v);
    tpcd_add_residuals(TPCD_SUM(sums, exits), live & vm_not(e.crosses),
                       probability * (tpcd_true_exit_density(exit_residual) / by_exit),
                       vf_all(1 / tpcd_collision_parameters.exit_variance_bins2), exit_residual);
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

typedef struct {
    tpcd_vertex vertex;
    tpcd_range near[TPCD_SIDES];
    uint32_t parts;
    float part[TPCD_VERTEX_SUMS][TPCD_PARTIAL_SUMS + 1]; /* an odd length suits a GPU's banks */
    float total[TPCD_VERTEX_SUMS];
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

/* A part in each lane, from `first` on. */
TPCD_FN void tpcd_sum_vertex_parts(const tpcd_mixture_args *a, tpcd_refit_vertices_shared *s,
                                   uint32_t first)
{
    static_assert(TPCD_PARTIAL_SUMS % TPCD_MAX_LANES == 0, "a batch has parts of its own");
    vf sums[TPCD_VERTEX_SUMS];
    TPCD_UNROLLED
    for (int k = 0; k < TPCD_VERTEX_SUMS; k++)
        sums[k] = vf_all(0);
    for (uint32_t side = 0; side < TPCD_SIDES; side++)
        for (uint32_t i = s->near[side].begin + first; i < s->near[side].end;
             i += TPCD_PARTIAL_SUMS) {
            vm live;
            const vi estimate = vi_items(i, s->near[side].end, &live);
            tpcd_add_estimates(a, &s->vertex, estimate, live, sums);
        }
    TPCD_UNROLLED
    for (int k = 0; k < TPCD_VERTEX_SUMS; k++)
        TPCD_EACH_LANE (lane)
            s->part[k][first + (uint32_t)lane] = TPCD_LANE(sums[k], lane);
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
        for (uint32_t part = t.thread * TPCD_LANES; part < s->parts; part += t.threads * TPCD_LANES)
            tpcd_sum_vertex_parts(a, s, part);
    } else if (phase == TPCD_REFIT_SUM_ALL) {
        for (uint32_t k = t.thread; k < TPCD_VERTEX_SUMS; k += t.threads) {
            float total = 0;
            for (uint32_t part = 0; part < s->parts; part++)
                total += s->part[k][part];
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
