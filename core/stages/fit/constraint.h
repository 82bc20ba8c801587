/* A track's second state: its direction and q/pT at its collision, given that it starts there. The
 * collision is one more measured point, on a long lever arm, so a stiff track gains most. */
#ifndef TPCD_CORE_STAGES_FIT_CONSTRAINT_H
#define TPCD_CORE_STAGES_FIT_CONSTRAINT_H

#include "core/stages/fit/parameters.h"
#include "core/track/global_state.h"

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_collisions collisions;
    tpcd_tracks tracks;
} tpcd_constraint_args;

#define TPCD_NOT_CONSTRAINED (-1.0F) /* as a χ² */

/* The published covariance also has the distortion map's errors. */
TPCD_INLINE void tpcd_read_covariance(tpcd_state *s, const float *cov)
{
    float *const element[TPCD_COV_SIZE] = {&s->cyy, NULL, &s->czz, &s->cys, NULL,
                                           &s->css, NULL, &s->czt, NULL,    &s->ctt,
                                           &s->cyq, NULL, &s->csq, NULL,    &s->cqq};
    for (int i = 0; i < TPCD_COV_SIZE; i++)
        if (element[i])
            *element[i] = cov[i];
}

/* Returns the χ². */
TPCD_FN float tpcd_constrain(const tpcd_constraint_args *a, uint32_t track, tpcd_global_state *g)
{
    const tpcd_detector *d = a->detector;
    const tpcd_collisions *c = &a->collisions;
    const int32_t i = a->tracks.collision[track];
    const uint32_t list = a->chains.first[track];
    const tpcd_fit *fit = &a->legs.fit[list];
    if (i < 0)
        return TPCD_NOT_CONSTRAINED;
    tpcd_state inner = fit->state[TPCD_INNER];
    if (d->correction)
        tpcd_read_covariance(&inner, a->tracks.cov + (size_t)track * TPCD_COV_SIZE);
    *g = tpcd_global_state_of(d, &inner, a->legs.lists.list[list].time);
    if (!tpcd_enter_wall(d, fit, g))
        return TPCD_NOT_CONSTRAINED;
    tpcd_approach(g, c->x[i], c->y[i]);
    tpcd_undo_tracker(d, g);
    const float across_x = c->sigma_x[i] * g->sine, across_y = c->sigma_y[i] * g->cosine;
    const float by_time = c->sigma_time[i] * d->cm_per_bin;
    const float chi2 = tpcd_pass_through(g, tpcd_left_of(g, c->x[i], c->y[i]), c->z[i] - g->z,
                                         across_x * across_x + across_y * across_y,
                                         c->sigma_z[i] * c->sigma_z[i] + by_time * by_time);
    const bool sound = chi2 >= 0 && chi2 < tpcd_fit_parameters.constraint_max_chi2 && g->css > 0 &&
                       g->ctt > 0 && g->csq * g->csq <= g->css * g->cqq;
    return sound ? chi2 : TPCD_NOT_CONSTRAINED;
}

TPCD_FN void tpcd_constrain_tracks(const tpcd_constraint_args *a, uint32_t track)
{
    const tpcd_tracks *to = &a->tracks;
    tpcd_global_state g;
    memset(&g, 0, sizeof g);
    to->constrained_chi2[track] = tpcd_constrain(a, track, &g);
    if (to->constrained_chi2[track] < 0)
        memset(&g, 0, sizeof g);
    to->constrained_phi[track] = tpcd_angle(g.sine, g.cosine);
    to->constrained_tgl[track] = g.tgl;
    to->constrained_qpt[track] = tpcd_canonical(g.qpt);
    const float cov[TPCD_CONSTRAINED_COV_SIZE] = {g.css, 0, g.ctt, g.csq, 0, g.cqq};
    for (size_t i = 0; i < TPCD_LENGTH(cov); i++)
        to->constrained_cov[track * TPCD_LENGTH(cov) + i] = tpcd_canonical(cov[i]);
}

#endif
