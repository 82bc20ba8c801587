/* Finds the pairs of tracks that are likely to be V0s, without trying all pairs.
 *
 * A V0 flies straight from its collision, so its daughters' angular momenta about that point add up
 * to zero. Along the field that holds exactly for the canonical angular momentum, which a track
 * keeps all the way, and across the field it nearly holds. So each track is listed under its
 * likeliest collisions, sorted by that component, and meets only those that would balance it. */
#ifndef TPCD_CORE_STAGES_V0S_PAIRS_H
#define TPCD_CORE_STAGES_V0S_PAIRS_H

#include "core/runtime/kernel_list.h"
#include "core/stages/v0s/odds.h"
#include "core/track/origins.h"
#include "core/track/sorted.h"

/* A track under one of its collisions. It is numbered track * TPCD_COLLISION_CHOICES + choice. */
typedef struct {
    tpcd_vector spin; /* the angular momentum in GeV cm/c, negated for a negative track */
    float variance;   /* of a component */
    float log_odds;   /* its share of a pair's */
    uint32_t number, collision, negative;
} tpcd_daughter;

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_origins origins;
    tpcd_global_state *state; /* by number: where it passes the collision */
    tpcd_daughter *daughter;  /* by number */
    uint32_t *is_daughter;    /* by number, zeroed */
    tpcd_count daughters;
    uint64_t *key; /* sorted */
    uint32_t *order;
    tpcd_daughter *sorted;
    uint64_t *best; /* by track, zeroed: the best pair's log odds, above the partner's number */
    uint32_t *counters;
} tpcd_v0_args;

enum { TPCD_SPIN_KEY_BITS = 16 };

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

/* Where the track passes the collision at `left` and `above`, its
 * canonical angular momentum along z is pT left (1 - κ left / 2). */
TPCD_FN void tpcd_offer_daughter(const tpcd_v0_args *a, uint32_t number)
{
    const uint32_t track = number / TPCD_COLLISION_CHOICES,
                   choice = number % TPCD_COLLISION_CHOICES;
    const float probability = a->origins.choices[track].probability[choice];
    if (!(probability > tpcd_v0_parameters.min_collision_probability))
        return;
    const uint32_t collision = (uint32_t)a->origins.choices[track].collision[choice];
    const tpcd_origin origin = tpcd_origin_of(a, collision);
    const tpcd_global_state g = tpcd_state_at_origin(a, track, collision);
    const float left = tpcd_left_of(&g, origin.place.x, origin.place.y),
                above = origin.place.z - g.z;
    const float left_variance = g.cyy + origin.xy_variance, z_variance = g.czz + origin.z_variance;
    const float log_odds =
        tpcd_daughter_log_odds(left * left / left_variance + above * above / z_variance,
                               probability, a->origins.collisions.tracks[collision]);
    if (!(log_odds >
          a->detector->config.v0_min_log_odds + tpcd_v0_parameters.daughter_min_log_odds))
        return;
    const float pt = g.qpt < 0 ? -tpcd_pt_of(&g) : tpcd_pt_of(&g);
    const tpcd_daughter daughter = {{pt * (above * g.sine - left * g.tgl * g.cosine),
                                     -pt * (above * g.cosine + left * g.tgl * g.sine),
                                     pt * left * (1 - 0.5F * g.qpt * g.curvature_per_qpt * left)},
                                    pt * pt * TPCD_MAX(left_variance, z_variance),
                                    log_odds,
                                    number,
                                    collision,
                                    g.qpt < 0};
    a->daughter[number] = daughter;
    a->state[number] = g;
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
    a->key[item] = tpcd_spin_key(d->collision, d->negative, d->spin.z);
}

TPCD_FN void tpcd_sort_daughters(const tpcd_v0_args *a, uint32_t item)
{
    a->sorted[item] = a->daughter[a->order[item]];
}

/* Fits a pair at each crossing that lies before both tracks' first hits, and keeps the likelier.
 * `track` and `state` are by charge. */
TPCD_FN tpcd_v0_candidate tpcd_fit_v0(const tpcd_v0_args *a, const uint32_t *track,
                                      const tpcd_global_state *state, uint32_t collision)
{
    const tpcd_origin origin = tpcd_origin_of(a, collision);
    const float wall = tpcd_wall_radius(a->detector);
    tpcd_v0_candidate best;
    memset(&best, 0, sizeof best);
    best.log_odds = -INFINITY;
    float reach = INFINITY;
    tpcd_daughter_traits traits[TPCD_DAUGHTERS];
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        const tpcd_fit *fit = tpcd_first_fit(a, track[i]);
        const tpcd_state *s = &fit->state[TPCD_INNER];
        reach = TPCD_MIN(reach, sqrtf(s->x * s->x + s->y * s->y) + tpcd_v0_parameters.overshoot_cm);
        traits[i].species = fit->species;
        traits[i].starts_late = (float)fit->row[TPCD_INNER] >
                                tpcd_v0_parameters.late_row_fraction * (float)a->detector->rows;
    }
    tpcd_vector crossing[2];
    const int crossings = tpcd_crossings(state, crossing);
    for (int k = 0; k < crossings; k++) {
        const float radius2 = tpcd_dot(crossing[k], crossing[k]);
        if (!(radius2 < reach * reach) || !tpcd_may_meet_at(state, crossing[k]))
            continue;
        tpcd_global_state g[TPCD_DAUGHTERS];
        for (int i = 0; i < TPCD_DAUGHTERS; i++)
            g[i] = radius2 < wall * wall ? state[i] : tpcd_state_in_gas(a, track[i], collision);
        tpcd_v0_vertex vertex = tpcd_fit_v0_near(a->detector, g, &origin, crossing[k]);
        if (!(vertex.chi2 < tpcd_v0_parameters.max_chi2 && vertex.flight > 0 &&
              vertex.flight_sigma > 0))
            continue;
        tpcd_join_daughters(g, &vertex);
        const tpcd_v0_candidate judged = tpcd_judge_v0(&vertex, traits, wall);
        if (judged.log_odds > best.log_odds)
            best = judged;
    }
    return best;
}

TPCD_INLINE bool tpcd_spins_balance(const tpcd_daughter *p, const tpcd_daughter *q)
{
    const tpcd_vector off = tpcd_plus(p->spin, -1, q->spin);
    const float variance = tpcd_v0_parameters.spin_max_chi2 * (p->variance + q->variance);
    const float size2 = tpcd_dot(p->spin, q->spin);
    return off.z * off.z < variance &&
           tpcd_dot(off, off) < variance + tpcd_v0_parameters.spin_slack2 * size2 && size2 > 0;
}

/* Each track keeps the best offer, by an atomic maximum. */
TPCD_FN void tpcd_try_pair(const tpcd_v0_args *a, const tpcd_daughter *p, const tpcd_daughter *q)
{
    const uint32_t number[TPCD_DAUGHTERS] = {p->negative ? q->number : p->number,
                                             p->negative ? p->number : q->number};
    const uint32_t track[TPCD_DAUGHTERS] = {number[0] / TPCD_COLLISION_CHOICES,
                                            number[1] / TPCD_COLLISION_CHOICES};
    const tpcd_global_state state[TPCD_DAUGHTERS] = {a->state[number[0]], a->state[number[1]]};
    const float margin = p->log_odds + q->log_odds - a->detector->config.v0_min_log_odds +
                         tpcd_fit_v0(a, track, state, p->collision).log_odds;
    for (int i = 0; margin > 0 && i < TPCD_DAUGHTERS; i++)
        tpcd_atomic_max64(&a->best[track[i]], (uint64_t)tpcd_float_bits(margin) << 32 | number[!i]);
}

/* An item is a sorted daughter. Of two, the less precise one does the search. */
TPCD_FN void tpcd_pair_daughters(const tpcd_v0_args *a, uint32_t item, tpcd_team team)
{
    const tpcd_daughter p = a->sorted[item];
    const uint32_t count = tpcd_counted(a->daughters), half = tpcd_v0_parameters.max_partners / 2;
    const float window = sqrtf(2 * tpcd_v0_parameters.spin_max_chi2 * p.variance);
    const float least =
        a->detector->config.v0_min_log_odds - p.log_odds + tpcd_v0_parameters.pair_min_log_odds;
    uint32_t place[3];
    for (int i = 0; i < 3; i++)
        place[i] = tpcd_first_at_least(
            a->key, count,
            tpcd_spin_key(p.collision, !p.negative, p.spin.z + (float)(i - 1) * window) + (i == 2));
    if (team.member == 0 && (place[1] - place[0] > half || place[2] - place[1] > half))
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_v0_searches], 1);
    const uint32_t end = TPCD_MIN(place[2], place[1] + half);
    for (uint32_t i = place[1] - TPCD_MIN(place[1] - place[0], half) + team.member; i < end;
         i += team.members) {
        const tpcd_daughter *q = &a->sorted[i];
        const bool is_mine = q->variance < p.variance || (q->variance == p.variance && p.negative);
        if (tpcd_spins_balance(&p, q) && is_mine && q->log_odds > least)
            tpcd_try_pair(a, &p, q);
    }
}

#endif
