/* Lists the tracks that could be a V0's daughters, under their likeliest collisions.
 *
 * A V0 flies straight from its collision, so its daughters' angular momenta about that point add up
 * to zero. Along the field that holds exactly for the canonical angular momentum, which a track
 * keeps all the way. The list is sorted by it, so a daughter's partners lie side by side. */
#ifndef TPCD_CORE_STAGES_V0S_DAUGHTERS_H
#define TPCD_CORE_STAGES_V0S_DAUGHTERS_H

#include "core/stages/v0s/odds.h"
#include "core/track/origins.h"

/* What the search reads of a daughter, where it passes the collision:
 *
 *   pt, cosine, sine, tgl    its momentum
 *   left, above              where the collision lies from it, in cm
 *   left_weight, z_weight    the inverse variances of those
 *   spin, spin_variance      its angular momentum along z in GeV cm/c, negated for a negative track
 *   pion, electron, proton   its factor of a pair's odds, as each
 *   promise                  the same as the species that suits it best */
#define TPCD_DAUGHTER_FLOATS(X)                                                                    \
    X(pt)                                                                                          \
    X(cosine)                                                                                      \
    X(sine)                                                                                        \
    X(tgl)                                                                                         \
    X(left)                                                                                        \
    X(above)                                                                                       \
    X(left_weight) X(z_weight) X(spin) X(spin_variance) X(pion) X(electron) X(proton) X(promise)

/* A track under one of its collisions. It is numbered track * TPCD_COLLISION_CHOICES + choice. */
typedef struct {
#define TPCD_FIELD(name) float name;
    TPCD_DAUGHTER_FLOATS(TPCD_FIELD)
#undef TPCD_FIELD
    float log_odds; /* its term of a pair's, without its dE/dx */
    uint32_t collision, negative;
} tpcd_daughter;

/* Each has TPCD_SPARE_DAUGHTERS places at its end, which lanes may load. */
typedef struct {
#define TPCD_FIELD(name) float *name;
    TPCD_DAUGHTER_FLOATS(TPCD_FIELD)
#undef TPCD_FIELD
} tpcd_daughter_columns;

enum { TPCD_SPIN_KEY_BITS = 16, TPCD_SPARE_DAUGHTERS = 16 };

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_origins origins;
    const tpcd_pid *pid;      /* by track */
    tpcd_global_state *state; /* by number: where it passes the collision */
    tpcd_daughter *daughter;  /* by number */
    uint32_t *is_daughter;    /* by number, zeroed */
    tpcd_count daughters;
    uint64_t *key;   /* sorted */
    uint32_t *order; /* the numbers, as sorted */
    tpcd_daughter_columns sorted;
    uint64_t *best; /* by track, zeroed: the best pair's log odds, above the partner's number */
    uint32_t *counters;
} tpcd_v0_args;

TPCD_INLINE const tpcd_fit *tpcd_first_fit(const tpcd_v0_args *a, uint32_t track)
{
    return &a->legs.fit[a->chains.first[track]];
}

TPCD_FN tpcd_origin tpcd_origin_of(const tpcd_v0_args *a, uint32_t i)
{
    const tpcd_collisions *c = &a->origins.collisions;
    const float by_time = c->sigma_time[i] * a->detector->cm_per_bin;
    const tpcd_origin origin = {
        {c->x[i], c->y[i], c->z[i]},
        c->sigma_x[i] * c->sigma_y[i] + tpcd_v0_parameters.pointing_floor_cm2,
        c->sigma_z[i] * c->sigma_z[i] + by_time * by_time + tpcd_v0_parameters.pointing_floor_cm2};
    return origin;
}

TPCD_INLINE tpcd_global_state tpcd_state_in_gas(const tpcd_v0_args *a, uint32_t track,
                                                uint32_t collision)
{
    return tpcd_global_state_of(a->detector, &tpcd_first_fit(a, track)->state[TPCD_INNER],
                                a->origins.electrode_time[collision]);
}

/* The track where it passes the collision, if it started inside the wall. */
TPCD_FN tpcd_global_state tpcd_state_at_origin(const tpcd_v0_args *a, uint32_t track,
                                               uint32_t collision)
{
    tpcd_global_state g = tpcd_state_in_gas(a, track, collision);
    tpcd_enter_wall(a->detector, tpcd_first_fit(a, track), &g);
    tpcd_approach(&g, a->origins.collisions.x[collision], a->origins.collisions.y[collision]);
    return g;
}

TPCD_INLINE float tpcd_odds_of(float log_odds)
{
    return vf_first(vf_exp(vf_all(log_odds)));
}

TPCD_INLINE float tpcd_best_pid(tpcd_pid pid)
{
    const float other = TPCD_MAX(pid.proton + tpcd_v0_parameters.proton_promise,
                                 pid.electron + tpcd_v0_parameters.electron_promise);
    return TPCD_MAX(pid.pion, other);
}

/* The canonical angular momentum along z is pT left (1 - κ left / 2). */
TPCD_FN void tpcd_offer_daughter(const tpcd_v0_args *a, uint32_t number)
{
    const uint32_t track = number / TPCD_COLLISION_CHOICES,
                   choice = number % TPCD_COLLISION_CHOICES;
    const float probability = a->origins.choices[track].probability[choice];
    if (!(probability > tpcd_v0_parameters.min_collision_probability))
        return;
    const uint32_t collision = (uint32_t)a->origins.choices[track].collision[choice];
    const tpcd_origin origin = tpcd_origin_of(a, collision);
    const tpcd_global_state state = tpcd_state_at_origin(a, track, collision);
    tpcd_global_state g = state;
    tpcd_undo_tracker(a->detector, &g);
    const float left = tpcd_left_of(&g, origin.place.x, origin.place.y),
                above = origin.place.z - g.z, pt = tpcd_pt_of(&g);
    const float left_variance = g.cyy + origin.xy_variance, z_variance = g.czz + origin.z_variance;
    const float log_odds = tpcd_daughter_log_odds(
        left * left / left_variance + above * above / z_variance, sqrtf(left_variance * z_variance),
        pt, probability, a->origins.collisions.tracks[collision]);
    const tpcd_pid pid = a->pid[track];
    const float log_promise = log_odds + tpcd_best_pid(pid);
    if (!(log_promise >
          a->detector->config.v0_min_log_odds + tpcd_v0_parameters.daughter_min_log_odds))
        return;
    tpcd_daughter *d = &a->daughter[number];
    d->pt = pt;
    d->cosine = g.cosine;
    d->sine = g.sine;
    d->tgl = g.tgl;
    d->left = left;
    d->above = above;
    d->left_weight = 1 / left_variance;
    d->z_weight = 1 / z_variance;
    d->spin = (g.qpt < 0 ? -pt : pt) * left * (1 - 0.5F * g.qpt * g.curvature_per_qpt * left);
    d->spin_variance = pt * pt * left_variance;
    d->pion = tpcd_odds_of(log_odds + pid.pion);
    d->electron = tpcd_odds_of(log_odds + pid.electron);
    d->proton = tpcd_odds_of(log_odds + pid.proton);
    d->promise = tpcd_odds_of(log_promise);
    d->log_odds = log_odds;
    d->collision = collision;
    d->negative = g.qpt < 0;
    a->state[number] = state;
    a->is_daughter[number] = 1;
}

TPCD_FN void tpcd_offer_daughters(const tpcd_v0_args *a, uint32_t track)
{
    if (tpcd_has_kink(&a->legs, a->chains.first[track] * TPCD_ENDS + TPCD_INNER))
        return; /* it has a charged mother */
    for (uint32_t choice = 0; choice < TPCD_COLLISION_CHOICES; choice++)
        tpcd_offer_daughter(a, track * TPCD_COLLISION_CHOICES + choice);
}

TPCD_INLINE uint64_t tpcd_spin_key(uint32_t collision, uint32_t negative, float spin)
{
    const float middle = 1 << (TPCD_SPIN_KEY_BITS - 1);
    const float steps = tpcd_clamp(spin / tpcd_v0_parameters.spin_step + middle, 0, 2 * middle - 1);
    return ((uint64_t)collision << 1 | negative) << TPCD_SPIN_KEY_BITS | (uint32_t)steps;
}

TPCD_FN void tpcd_key_daughters(const tpcd_v0_args *a, uint32_t item)
{
    const tpcd_daughter *d = &a->daughter[a->order[item]];
    a->key[item] = tpcd_spin_key(d->collision, d->negative, d->spin);
}

TPCD_FN void tpcd_sort_daughters(const tpcd_v0_args *a, uint32_t item)
{
    const tpcd_daughter *d = &a->daughter[a->order[item]];
#define TPCD_COPY(name) a->sorted.name[item] = d->name;
    TPCD_DAUGHTER_FLOATS(TPCD_COPY)
#undef TPCD_COPY
}

#endif
