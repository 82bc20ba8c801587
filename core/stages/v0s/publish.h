/* Two tracks that are each other's best partner are a V0. This gives them its collision, and writes
 * the table. */
#ifndef TPCD_CORE_STAGES_V0S_PUBLISH_H
#define TPCD_CORE_STAGES_V0S_PUBLISH_H

#include "core/stages/v0s/pairs.h"

typedef struct {
    tpcd_v0_args search;
    uint32_t *is_positive;    /* by track, zeroed: whether it is a V0's positive daughter */
    const uint32_t *positive; /* by V0 */
    int32_t *track_collision;
    float *sigma_time0;
    tpcd_v0s v0s;
} tpcd_v0_table_args;

TPCD_FN void tpcd_flag_v0s(const tpcd_v0_table_args *a, uint32_t track)
{
    const uint64_t *best = a->search.best;
    const uint32_t partner = (uint32_t)best[track];
    a->is_positive[track] =
        best[track] && a->search.daughter[partner].negative &&
        (uint32_t)best[partner / TPCD_COLLISION_CHOICES] / TPCD_COLLISION_CHOICES == track;
}

/* An item is a V0. A daughter may have been taken for another collision's primary. */
TPCD_FN void tpcd_name_daughters(const tpcd_v0_table_args *a, uint32_t item)
{
    const tpcd_v0_args *s = &a->search;
    const uint64_t best = s->best[a->positive[item]];
    const uint32_t collision = s->daughter[(uint32_t)best].collision;
    const uint32_t track[TPCD_DAUGHTERS] = {a->positive[item],
                                            (uint32_t)best / TPCD_COLLISION_CHOICES};
    a->v0s.positive[item] = track[TPCD_POSITIVE];
    a->v0s.negative[item] = track[TPCD_NEGATIVE];
    a->v0s.collision[item] = (int32_t)collision;
    a->v0s.log_odds[item] =
        tpcd_bits_float((uint32_t)(best >> 32)) + s->detector->config.v0_min_log_odds;
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        int32_t *named = &a->track_collision[track[i]];
        if (*named >= 0)
            tpcd_atomic_add(&s->origins.collisions.tracks[*named], UINT32_MAX);
        *named = (int32_t)collision;
        a->sigma_time0[track[i]] = tpcd_join_collision(
            &s->origins, collision, &s->legs.lists.list[s->chains.first[track[i]]]);
    }
}

TPCD_INLINE void tpcd_write_vector(float *column, size_t item, tpcd_vector v)
{
    column[3 * item] = v.x;
    column[3 * item + 1] = v.y;
    column[3 * item + 2] = v.z;
}

/* An item is a V0. This runs on the fits that the search had, and again on the final ones. If those
 * no longer make a vertex, the row stays as it was. */
TPCD_FN void tpcd_write_v0s(const tpcd_v0_table_args *a, uint32_t item)
{
    const int32_t pdg_code[TPCD_V0_KINDS] = {310, 3122, -3122, 22};
    const tpcd_v0s *to = &a->v0s;
    const uint32_t collision = (uint32_t)to->collision[item];
    const uint32_t track[TPCD_DAUGHTERS] = {to->positive[item], to->negative[item]};
    const tpcd_global_state state[TPCD_DAUGHTERS] = {
        tpcd_state_at_origin(&a->search, track[0], collision),
        tpcd_state_at_origin(&a->search, track[1], collision)};
    const tpcd_v0_candidate c = tpcd_fit_v0(&a->search, track, state, collision);
    if (!(c.log_odds > -INFINITY))
        return;
    const tpcd_v0_vertex *v = &c.vertex;
    const tpcd_vector flight = tpcd_plus(v->place, -1, tpcd_origin_of(&a->search, collision).place);
    const tpcd_vector momentum = tpcd_v0_momentum(v), across = tpcd_cross(flight, momentum);
    to->species[item] = pdg_code[c.kind];
    to->x[item] = v->place.x;
    to->y[item] = v->place.y;
    to->z[item] = v->place.z;
    tpcd_write_vector(to->positive_momentum, item, v->momentum[TPCD_POSITIVE]);
    tpcd_write_vector(to->negative_momentum, item, v->momentum[TPCD_NEGATIVE]);
    to->mass_k0s[item] = c.mass[TPCD_V0_K0S];
    to->mass_lambda[item] = c.mass[TPCD_V0_LAMBDA];
    to->mass_antilambda[item] = c.mass[TPCD_V0_ANTILAMBDA];
    to->mass_photon[item] = c.mass[TPCD_V0_PHOTON];
    to->pointing_angle[item] =
        tpcd_angle(sqrtf(tpcd_dot(across, across)), tpcd_dot(flight, momentum));
    to->distance[item] = v->distance;
    to->chi2[item] = v->chi2;
}

#endif
