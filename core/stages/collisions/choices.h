/* Weighs the collisions that a track may have come from, whether as a primary or as a secondary.
 *
 * A secondary misses its collision in z by about as much as it misses the beam line, with long
 * tails. So each vertex of the mixture gets a *halo*: a Cauchy density whose scale grows with the
 * track's DCA. Where collisions are far apart, that is enough to tell the right one. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_CHOICES_H
#define TPCD_CORE_STAGES_COLLISIONS_CHOICES_H

#include "core/stages/collisions/mixture.h"
#include "core/track/origins.h"

/* Where collisions are frequent, a vertex with more tracks on one side than on the other often has
 * a second collision hidden in that side's peak. This is the density of such a collision's tracks.
 * Their number is a fraction of the excess, limited in proportion to the background, so that it is
 * small where collisions are rare. */
TPCD_INLINE vf tpcd_hidden_density(const tpcd_t0_estimates *e, const tpcd_vertex *v,
                                   float background)
{
    const vf excess = tpcd_by_side(e, v->side_excess, -v->side_excess);
    const vf tracks = vf_clamp(tpcd_collision_parameters.hidden_fraction * excess, 0,
                               tpcd_collision_parameters.hidden_max_bins * background);
    return tracks * tpcd_student_t(tpcd_estimate_residual(e, v), e->variance);
}

/* The secondaries per bin that a vertex gives at the estimate. */
TPCD_INLINE vf tpcd_halo_density(const tpcd_t0_estimates *e, const tpcd_vertex *v)
{
    const vf residual = tpcd_estimate_residual(e, v);
    const vf fraction =
        vf_select(vf_above(e->variance, 0),
                  vf_all(tpcd_collision_parameters.halo_fraction_if_pointing), vf_all(1));
    return fraction * tpcd_by_side(e, v->tracks[0], v->tracks[1]) * e->halo /
           (TPCD_PI * (e->halo * e->halo + residual * residual));
}

/* The electrode times that a track allows. */
typedef struct {
    float earliest, latest;
} tpcd_time_range;

TPCD_INLINE void tpcd_offer_choice(tpcd_collision_choices *c, int32_t collision, float density)
{
    for (int i = 0; i < TPCD_COLLISION_CHOICES; i++) {
        if (!(density > c->probability[i]))
            continue;
        const int32_t displaced = c->collision[i];
        const float its_density = c->probability[i];
        c->collision[i] = collision;
        c->probability[i] = density;
        collision = displaced;
        density = its_density;
    }
}

/* `collision_of` is by vertex: 1 + its collision, or 0. Returns the collision that the estimate
 * clearly comes from, or -1. The peaks decide that if they can, and else the halos. */
TPCD_FN int32_t tpcd_weigh_collisions(const tpcd_mixture_args *m, const int32_t *collision_of,
                                      uint32_t estimate, tpcd_time_range allowed,
                                      tpcd_collision_choices *choices)
{
    const tpcd_t0_estimate *e = &m->estimates.estimate[estimate];
    const tpcd_t0_estimates alone = tpcd_gather_estimates(e, vi_all(0));
    const vf untimed = tpcd_untimed_exit_density(m, &alone);
    const tpcd_range near = tpcd_vertices_near(m, e->time + e->lag,
                                               tpcd_max_z_bins(m->detector) +
                                                   2 * tpcd_collision_parameters.fit_window_bins +
                                                   tpcd_collision_parameters.halo_reach * e->halo);
    /* The halos stand for the background that large collisions make, which leaves the small ones'.
     */
    float total =
        tpcd_collision_parameters.halo_background_scale * vf_first(untimed) *
        TPCD_MIN(m->background[estimate], tpcd_collision_parameters.halo_max_background_per_bin);
    int32_t by_peak = -1;
    for (uint32_t i = near.begin; i < near.end; i++) {
        const tpcd_vertex *v = &m->vertex[i];
        const float time = v->origin + v->time;
        if (v->timed && (time < allowed.earliest || time > allowed.latest))
            continue;
        const float by_exit = vf_first(tpcd_exit_density(m, &alone, v, untimed));
        const float peak =
            e->variance > 0 ? vf_first(tpcd_estimate_density(&alone, v)) * by_exit : 0;
        const float density = peak + vf_first(tpcd_halo_density(&alone, v)) * by_exit;
        if (!collision_of[i]) {
            /* One precise estimate makes a peak by itself, which is no evidence for its origin. */
            total += peak > 0 ? density * TPCD_MAX(1 - 1 / v->tracks[e->side], 0) : density;
            continue;
        }
        total += density;
        tpcd_offer_choice(choices, collision_of[i] - 1, density);
        if (!(peak > 0))
            continue;
        const float hidden =
            vf_first(tpcd_hidden_density(&alone, v, m->background[estimate]) * untimed);
        total += hidden;
        if (peak > tpcd_collision_parameters.clear_probability * (m->total[estimate] + hidden))
            by_peak = collision_of[i] - 1;
    }
    for (int i = 0; i < TPCD_COLLISION_CHOICES; i++)
        choices->probability[i] /= total;
    const bool by_halo =
        choices->probability[0] > tpcd_collision_parameters.halo_clear_probability &&
        fabsf(e->dca) < tpcd_collision_parameters.halo_max_dca_radii * m->detector->row_x[0];
    return by_peak < 0 && by_halo ? choices->collision[0] : by_peak;
}

#endif
