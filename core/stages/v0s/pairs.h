/* Finds the pairs of daughters that are likely to be V0s, without trying all pairs. A daughter
 * meets those whose angular momentum would balance its own. A rough fit in lanes sets most of them
 * aside, and the rest get the vertex fit. */
#ifndef TPCD_CORE_STAGES_V0S_PAIRS_H
#define TPCD_CORE_STAGES_V0S_PAIRS_H

#include "core/runtime/kernel_list.h"
#include "core/stages/v0s/rough_fit.h"
#include "core/track/sorted.h"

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
    tpcd_pid pid[TPCD_DAUGHTERS];
    for (int i = 0; i < TPCD_DAUGHTERS; i++) {
        const tpcd_state *s = &tpcd_first_fit(a, track[i])->state[TPCD_INNER];
        reach = TPCD_MIN(reach, sqrtf(s->x * s->x + s->y * s->y) + tpcd_v0_parameters.overshoot_cm);
        pid[i] = a->pid[track[i]];
    }
    tpcd_vector crossing[2];
    const int crossings = tpcd_crossings(state, crossing);
    for (int k = 0; k < crossings; k++) {
        const float radius2 = tpcd_dot(crossing[k], crossing[k]);
        if (!(radius2 < reach * reach))
            continue;
        tpcd_global_state g[TPCD_DAUGHTERS];
        for (int i = 0; i < TPCD_DAUGHTERS; i++)
            g[i] = radius2 < wall * wall ? state[i] : tpcd_state_in_gas(a, track[i], collision);
        tpcd_v0_vertex vertex = tpcd_fit_v0_near(a->detector, g, &origin, crossing[k]);
        if (!(vertex.chi2 < tpcd_v0_parameters.max_chi2 && vertex.flight > 0 &&
              vertex.flight_sigma > 0))
            continue;
        tpcd_join_daughters(g, &vertex);
        const tpcd_v0_candidate judged = tpcd_judge_v0(&vertex, pid);
        if (judged.log_odds > best.log_odds)
            best = judged;
    }
    return best;
}

/* Each track keeps the best offer, by an atomic maximum. */
TPCD_FN void tpcd_try_pair(const tpcd_v0_args *a, uint32_t one, uint32_t other)
{
    const tpcd_daughter *p = &a->daughter[one], *q = &a->daughter[other];
    const uint32_t number[TPCD_DAUGHTERS] = {p->negative ? other : one, p->negative ? one : other};
    const uint32_t track[TPCD_DAUGHTERS] = {number[0] / TPCD_COLLISION_CHOICES,
                                            number[1] / TPCD_COLLISION_CHOICES};
    const tpcd_global_state state[TPCD_DAUGHTERS] = {a->state[number[0]], a->state[number[1]]};
    const float margin = p->log_odds + q->log_odds - a->detector->config.v0_min_log_odds +
                         tpcd_fit_v0(a, track, state, p->collision).log_odds;
    for (int i = 0; margin > 0 && i < TPCD_DAUGHTERS; i++)
        tpcd_atomic_max64(&a->best[track[i]], (uint64_t)tpcd_float_bits(margin) << 32 | number[!i]);
}

/* The daughters of the other charge whose spins could balance this one's, as far as they are more
 * precise. */
TPCD_FN tpcd_range tpcd_partners_of(const tpcd_v0_args *a, const tpcd_daughter *p, tpcd_team team)
{
    const uint32_t count = tpcd_counted(a->daughters), half = tpcd_v0_parameters.max_partners / 2;
    const float window = sqrtf(2 * tpcd_v0_parameters.spin_max_chi2 * p->spin_variance);
    uint32_t place[3];
    for (int i = 0; i < 3; i++)
        place[i] = tpcd_first_at_least(
            a->key, count,
            tpcd_spin_key(p->collision, !p->negative, p->spin + (float)(i - 1) * window) +
                (i == 2));
    if (team.member == 0 && (place[1] - place[0] > half || place[2] - place[1] > half))
        tpcd_atomic_add(&a->counters[TPCD_COUNT_capped_v0_searches], 1);
    const tpcd_range range = {place[1] - TPCD_MIN(place[1] - place[0], half),
                              TPCD_MIN(place[2], place[1] + half)};
    return range;
}

/* An item is a sorted daughter. Of two, the less precise one does the search. */
TPCD_FN void tpcd_pair_daughters(const tpcd_v0_args *a, uint32_t item, tpcd_team team)
{
    const uint32_t number = a->order[item];
    const tpcd_daughter own = a->daughter[number];
    const tpcd_range partners = tpcd_partners_of(a, &own, team);
    const tpcd_detector *d = a->detector;
    const float least = tpcd_odds_of(d->config.v0_min_log_odds);
    const float curvature_pt = own.negative ? -d->curvature_per_qpt : d->curvature_per_qpt;
    tpcd_daughter_lanes p, q;
#define TPCD_SPREAD(name) p.name = vf_all(own.name);
    TPCD_DAUGHTER_FLOATS(TPCD_SPREAD)
#undef TPCD_SPREAD
    for (uint32_t first = partners.begin + team.member * TPCD_LANES; first < partners.end;
         first += team.members * TPCD_LANES) {
#define TPCD_LOAD(name) q.name = vf_load(a->sorted.name + first);
        TPCD_DAUGHTER_FLOATS(TPCD_LOAD)
#undef TPCD_LOAD
        const vm is_mine = own.negative ? vm_not(vf_gt(q.spin_variance, p.spin_variance))
                                        : vf_lt(q.spin_variance, p.spin_variance);
        const vm balances =
            vf_lt(vf_square(p.spin - q.spin),
                  tpcd_v0_parameters.spin_max_chi2 * (p.spin_variance + q.spin_variance));
        const tpcd_rough_fit fit = tpcd_fit_roughly(&p, &q, least);
        const vm near = is_mine & balances & tpcd_is_promising(&p, &q, &fit);
        if (!vm_any(near))
            continue;
        TPCD_EACH_LANE_OF (near &tpcd_suits_a_kind(&p, &q, &fit, curvature_pt), lane)
            if (first + (uint32_t)lane < partners.end)
                tpcd_try_pair(a, number, a->order[first + (uint32_t)lane]);
    }
}

#endif
