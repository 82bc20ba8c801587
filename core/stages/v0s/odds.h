/* The odds that a pair is a V0 and not two tracks that meet by chance. Their logarithm has a term
 * for each daughter and one for the vertex.
 *
 * A K0S's or a Lambda's mass only has to lie in a wide window, and is not otherwise used. So the
 * selection makes no peak out of chance pairs, and side bands measure them. */
#ifndef TPCD_CORE_STAGES_V0S_ODDS_H
#define TPCD_CORE_STAGES_V0S_ODDS_H

#include "core/stages/fit/species.h"
#include "core/stages/v0s/vertex.h"

/* A chance partner is as common as its collision's tracks are at that χ² from the collision: the
 * primaries as Student's t in two dimensions, and secondaries evenly in ln χ². Each daughter takes
 * half of the collision's size. */
TPCD_FN float tpcd_daughter_log_odds(float chi2, float probability, uint32_t tracks)
{
    const float fall = 1 / (1 + chi2 / 8), fall2 = fall * fall;
    const float density =
        fall2 * fall2 * fall +
        tpcd_v0_parameters.secondary_fraction / (chi2 + tpcd_v0_parameters.secondary_core_chi2);
    return tpcd_v0_parameters.daughter_weight *
           tpcd_log(probability /
                    (density * sqrtf((float)tracks + tpcd_v0_parameters.tracks_floor)));
}

enum { TPCD_V0_K0S, TPCD_V0_LAMBDA, TPCD_V0_ANTILAMBDA, TPCD_V0_PHOTON, TPCD_V0_KINDS };

typedef struct {
    tpcd_v0_vertex vertex;
    float mass[TPCD_V0_KINDS];
    int kind;       /* the likeliest, by the masses too */
    float log_odds; /* the vertex's term, without the masses; -∞ if no kind fits */
} tpcd_v0_candidate;

/* What a daughter's own fit says of it. */
typedef struct {
    int species; /* the likeliest */
    bool starts_late;
} tpcd_daughter_traits;

/* Against a daughter whose dE/dx names another species, where the bands lie apart. */
TPCD_INLINE bool tpcd_is_other_species(const tpcd_v0_vertex *v, const tpcd_daughter_traits *traits,
                                       int daughter, int species)
{
    const float clear_gev = tpcd_v0_parameters.species_clear_below_gev;
    return traits[daughter].species != species &&
           tpcd_dot(v->momentum[daughter], v->momentum[daughter]) < clear_gev * clear_gev;
}

/* The chance to end within the flight's error, for a particle of this mean range. The exponential
 * has a longer tail, for V0s that were themselves born further out. */
TPCD_INLINE float tpcd_flight_log_odds(const tpcd_v0_vertex *v, float range_cm)
{
    const float tail = tpcd_v0_parameters.range_tail;
    return tpcd_log(v->flight_sigma / range_cm) -
           (tail + 1) * tpcd_log(1 + v->flight / (tail * range_cm));
}

/* Chance pairs are mostly soft or forward, so each kind gains with ln(pT cos λ). */
TPCD_FN float tpcd_kind_log_odds(const tpcd_v0_candidate *c, int kind,
                                 const tpcd_daughter_traits *traits, float wall_cm)
{
    const tpcd_v0_vertex *v = &c->vertex;
    const tpcd_vector sum = tpcd_v0_momentum(v);
    const float p = sqrtf(tpcd_dot(sum, sum)), mass = c->mass[kind];
    const float hardness = tpcd_log((sum.x * sum.x + sum.y * sum.y) / p);
    if (kind == TPCD_V0_PHOTON) {
        const int not_pions =
            (traits[0].species > TPCD_SPECIES_pion) + (traits[1].species > TPCD_SPECIES_pion);
        if (!(mass < tpcd_v0_parameters.photon_window_gev))
            return -INFINITY;
        return tpcd_v0_parameters.photon_log_odds + tpcd_flight_log_odds(v, wall_cm) +
               tpcd_v0_parameters.photon_per_hardness * hardness +
               tpcd_v0_parameters.photon_per_gev * mass +
               tpcd_v0_parameters.photon_per_other_than_pion * (float)not_pions;
    }
    if (kind == TPCD_V0_K0S) {
        const float range_cm = tpcd_v0_parameters.k0s_ctau_cm * p / tpcd_v0_parameters.k0s_gev;
        const int others = tpcd_is_other_species(v, traits, TPCD_POSITIVE, TPCD_SPECIES_pion) +
                           tpcd_is_other_species(v, traits, TPCD_NEGATIVE, TPCD_SPECIES_pion);
        if (!(fabsf(mass - tpcd_v0_parameters.k0s_gev) < tpcd_v0_parameters.k0s_window_gev))
            return -INFINITY;
        return tpcd_v0_parameters.k0s_log_odds + tpcd_flight_log_odds(v, range_cm) +
               tpcd_v0_parameters.k0s_per_hardness * hardness +
               tpcd_v0_parameters.k0s_per_other_species * (float)others;
    }
    const float range_cm = tpcd_v0_parameters.lambda_ctau_cm * p / tpcd_v0_parameters.lambda_gev;
    const int baryon = kind == TPCD_V0_LAMBDA ? TPCD_POSITIVE : TPCD_NEGATIVE;
    const int others = tpcd_is_other_species(v, traits, baryon, TPCD_SPECIES_proton) +
                       tpcd_is_other_species(v, traits, !baryon, TPCD_SPECIES_pion);
    if (!(fabsf(mass - tpcd_v0_parameters.lambda_gev) < tpcd_v0_parameters.lambda_window_gev))
        return -INFINITY;
    return tpcd_v0_parameters.lambda_log_odds + tpcd_flight_log_odds(v, range_cm) +
           tpcd_v0_parameters.lambda_per_hardness * hardness +
           tpcd_v0_parameters.lambda_per_other_species * (float)others +
           (traits[baryon].species == TPCD_SPECIES_proton ? tpcd_v0_parameters.lambda_if_proton
                                                          : 0);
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

/* `traits` are by charge. The χ² counts as Student's t in three dimensions. */
TPCD_FN tpcd_v0_candidate tpcd_judge_v0(const tpcd_v0_vertex *v, const tpcd_daughter_traits *traits,
                                        float wall_cm)
{
    const float pion = tpcd_v0_parameters.pion_gev, proton = tpcd_v0_parameters.proton_gev;
    const float electron = tpcd_v0_parameters.electron_gev;
    const float degrees = tpcd_v0_parameters.chi2_degrees;
    tpcd_v0_candidate c = {*v,
                           {tpcd_v0_mass(v, pion, pion), tpcd_v0_mass(v, proton, pion),
                            tpcd_v0_mass(v, pion, proton), tpcd_v0_mass(v, electron, electron)},
                           0,
                           -INFINITY};
    float likeliest = -INFINITY;
    for (int kind = 0; kind < TPCD_V0_KINDS; kind++) {
        const float log_odds = tpcd_kind_log_odds(&c, kind, traits, wall_cm);
        const float with_mass = log_odds + tpcd_mass_log_odds(&c, kind);
        c.log_odds = TPCD_MAX(c.log_odds, log_odds);
        c.kind = with_mass > likeliest ? kind : c.kind;
        likeliest = TPCD_MAX(likeliest, with_mass);
    }
    c.log_odds +=
        tpcd_v0_parameters.per_log_significance * tpcd_log(1 + v->flight / v->flight_sigma) -
        0.5F * (degrees + 3) * tpcd_log(1 + v->chi2 / degrees) +
        tpcd_v0_parameters.per_late_start * (float)(traits[0].starts_late + traits[1].starts_late);
    return c;
}

#endif
