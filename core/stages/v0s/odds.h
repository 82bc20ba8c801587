/* The odds that a pair is a V0 and not two tracks that meet by chance. Their logarithm has a term
 * for each daughter and one for the vertex.
 *
 * A K0S's or a Lambda's mass only has to lie in a wide window, and is not otherwise used. So the
 * selection makes no peak out of chance pairs, and side bands measure them. */
#ifndef TPCD_CORE_STAGES_V0S_ODDS_H
#define TPCD_CORE_STAGES_V0S_ODDS_H

#include "core/stages/v0s/pid.h"
#include "core/stages/v0s/vertex.h"

/* A chance partner is as common as its collision's tracks are at that χ² from the collision: the
 * primaries as Student's t in two dimensions, and the secondaries evenly over the area of the
 * track's errors. Each daughter takes half of the collision's size. */
TPCD_FN float tpcd_daughter_log_odds(float chi2, float area_cm2, float pt, float probability,
                                     uint32_t tracks)
{
    const float fall = 1 / (1 + chi2 / tpcd_v0_parameters.core_chi2), fall2 = fall * fall;
    const float density = fall2 * fall2 + tpcd_v0_parameters.secondaries_per_cm2 * area_cm2;
    return tpcd_v0_parameters.per_log_density * tpcd_log(density) +
           tpcd_v0_parameters.per_log_probability * tpcd_log(probability) +
           tpcd_v0_parameters.per_log_pt_over_tracks *
               tpcd_log(pt / ((float)tracks + tpcd_v0_parameters.tracks_floor));
}

enum { TPCD_V0_K0S, TPCD_V0_LAMBDA, TPCD_V0_ANTILAMBDA, TPCD_V0_PHOTON, TPCD_V0_KINDS };

typedef struct {
    tpcd_v0_vertex vertex;
    float mass[TPCD_V0_KINDS];
    int kind;       /* the likeliest, by the masses too */
    float log_odds; /* the vertex's term, without the masses; -∞ if no kind fits */
} tpcd_v0_candidate;

/* The chance to end within the flight's error, for a particle of this mean range, and the gain
 * from a flight that stands clear of that error. The exponential has a longer tail, for V0s that
 * were themselves born further out. */
TPCD_FN float tpcd_decay_log_odds(const tpcd_v0_vertex *v, float range_cm)
{
    const float tail = tpcd_v0_parameters.range_tail;
    return tpcd_v0_parameters.per_log_sigma_over_range * tpcd_log(v->flight_sigma / range_cm) -
           (tail + 1) * tpcd_log(1 + v->flight / (tail * range_cm)) +
           tpcd_v0_parameters.per_log_significance * tpcd_log(1 + v->flight / v->flight_sigma);
}

TPCD_INLINE float tpcd_log_pt(tpcd_vector momentum)
{
    return 0.5F * tpcd_log(momentum.x * momentum.x + momentum.y * momentum.y);
}

TPCD_FN float tpcd_kind_log_odds(const tpcd_v0_candidate *c, int kind, const tpcd_pid *pid)
{
    const tpcd_v0_vertex *v = &c->vertex;
    const tpcd_vector sum = tpcd_v0_momentum(v);
    const float p = sqrtf(tpcd_dot(sum, sum)), mass = c->mass[kind];
    if (kind == TPCD_V0_PHOTON) {
        if (!(mass < tpcd_v0_parameters.photon_window_gev))
            return -INFINITY;
        return tpcd_v0_parameters.photon_log_odds + pid[0].electron + pid[1].electron +
               tpcd_v0_parameters.photon_per_gev * mass +
               tpcd_v0_parameters.photon_per_log_pt * tpcd_log_pt(sum) +
               tpcd_v0_parameters.photon_per_log_p * tpcd_log(p) +
               tpcd_v0_parameters.photon_per_cm * v->flight +
               tpcd_v0_parameters.photon_per_log_flight *
                   tpcd_log(v->flight + tpcd_v0_parameters.photon_flight_floor_cm);
    }
    if (kind == TPCD_V0_K0S) {
        if (!(fabsf(mass - tpcd_v0_parameters.k0s_gev) < tpcd_v0_parameters.k0s_window_gev))
            return -INFINITY;
        const float range_cm = tpcd_v0_parameters.k0s_ctau_cm * p / tpcd_v0_parameters.k0s_gev;
        return tpcd_v0_parameters.k0s_log_odds + pid[0].pion + pid[1].pion +
               tpcd_decay_log_odds(v, range_cm) +
               tpcd_v0_parameters.k0s_per_log_pt * tpcd_log_pt(sum);
    }
    if (!(fabsf(mass - tpcd_v0_parameters.lambda_gev) < tpcd_v0_parameters.lambda_window_gev))
        return -INFINITY;
    const float range_cm = tpcd_v0_parameters.lambda_ctau_cm * p / tpcd_v0_parameters.lambda_gev;
    const bool anti = kind == TPCD_V0_ANTILAMBDA;
    return tpcd_v0_parameters.lambda_log_odds + pid[anti].proton + pid[!anti].pion +
           tpcd_decay_log_odds(v, range_cm) +
           tpcd_v0_parameters.lambda_per_log_pt * tpcd_log_pt(sum) +
           tpcd_v0_parameters.lambda_per_log_proton_pt * tpcd_log_pt(v->momentum[anti]);
}

/* Against a mass that is off its peak. A conversion's odds have that already. */
TPCD_FN float tpcd_mass_log_odds(const tpcd_v0_candidate *c, int kind)
{
    const float sigmas =
        kind == TPCD_V0_K0S
            ? (c->mass[kind] - tpcd_v0_parameters.k0s_gev) / tpcd_v0_parameters.k0s_sigma_gev
            : (c->mass[kind] - tpcd_v0_parameters.lambda_gev) / tpcd_v0_parameters.lambda_sigma_gev;
    return kind == TPCD_V0_PHOTON
               ? 0
               : -TPCD_MIN(0.5F * sigmas * sigmas, tpcd_v0_parameters.peak_log_odds);
}

/* `pid` is by charge. The χ² counts as Student's t. */
TPCD_FN tpcd_v0_candidate tpcd_judge_v0(const tpcd_v0_vertex *v, const tpcd_pid *pid)
{
    const float pion = tpcd_v0_parameters.pion_gev, proton = tpcd_v0_parameters.proton_gev;
    const float electron = tpcd_v0_parameters.electron_gev;
    tpcd_v0_candidate c = {*v,
                           {tpcd_v0_mass(v, pion, pion), tpcd_v0_mass(v, proton, pion),
                            tpcd_v0_mass(v, pion, proton), tpcd_v0_mass(v, electron, electron)},
                           0,
                           -INFINITY};
    float likeliest = -INFINITY;
    for (int kind = 0; kind < TPCD_V0_KINDS; kind++) {
        const float log_odds = tpcd_kind_log_odds(&c, kind, pid);
        const float with_mass = log_odds + tpcd_mass_log_odds(&c, kind);
        c.log_odds = TPCD_MAX(c.log_odds, log_odds);
        c.kind = with_mass > likeliest ? kind : c.kind;
        likeliest = TPCD_MAX(likeliest, with_mass);
    }
    c.log_odds +=
        tpcd_v0_parameters.per_log_chi2 * tpcd_log(1 + v->chi2 / tpcd_v0_parameters.core_chi2);
    return c;
}

#endif
