/* One particle on its way through the detector, as transport.c and offspring.c share it. */
#ifndef TPCD_CORE_SIM_FLIGHT_H
#define TPCD_CORE_SIM_FLIGHT_H

#include "core/sim/events.h"
#include "core/sim/transport.h"

typedef struct {
    float x, y, z, phi, tgl;
} tpcd_sim_point;

typedef struct {
    const tpcd_sim_model *model;
    tpcd_sim_bunch *bunch;
    tpcd_random random, fate; /* of its scattering, and of the processes */

    tpcd_sim_point at;
    float p, mass, charge, least_pt;
    float life;                     /* c times the proper time left to it, cm */
    float next_delta;               /* mean free paths to go */
    float relative_loss, refresh_p; /* f(beta gamma), and the momentum down to which it holds */

    const tpcd_sim_piece *piece; /* the user's deposit that it is making, or NULL */

    int sector; /* on its side */
    float cos_alpha, sin_alpha, cos_half_sector;

    tpcd_sim_particle truth;
    tpcd_sim_passage passage;
    int last_row;
    bool ionised, turned_back;
} tpcd_sim_flight;

static inline float tpcd_sim_length_of(float a, float b)
{
    return sqrtf(a * a + b * b);
}

static inline float tpcd_sim_pt_of(const tpcd_sim_flight *f)
{
    return f->p / tpcd_sim_length_of(1, f->at.tgl);
}

/* `arc` is measured in the transverse plane, and turns the particle by little. */
static inline tpcd_sim_point tpcd_sim_along_helix(tpcd_sim_point at, float curvature, float arc)
{
    const float half_turn = curvature * arc / 2, chord = arc * (1 - half_turn * half_turn / 6);
    return (tpcd_sim_point){at.x + chord * cosf(at.phi + half_turn),
                            at.y + chord * sinf(at.phi + half_turn), at.z + arc * at.tgl,
                            at.phi + 2 * half_turn, at.tgl};
}

static inline bool tpcd_sim_is_flying(const tpcd_sim_flight *f, float radius)
{
    const float least_beta_gamma = 0.08F;
    return radius < f->model->last_radius && fabsf(f->at.z) < f->model->config.drift_length &&
           f->p > least_beta_gamma * f->mass && tpcd_sim_pt_of(f) > f->least_pt;
}

#endif
