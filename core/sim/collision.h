/* What a collision sends out: how many particles, of which species, from where and how fast. */
#ifndef TPCD_CORE_SIM_COLLISION_H
#define TPCD_CORE_SIM_COLLISION_H

#include "core/sim/model.h"
#include "core/sim/random.h"

typedef struct {
    double time; /* in bins from the start of the run, and late by the signals' offset */
    tpcd_random random;
    uint32_t id;
    float x, y, z;
    uint32_t primaries, secondaries; /* numbered in this order, and then the loopers */
    uint32_t particles;
} tpcd_sim_collision;

/* Charged primaries per unit of eta in the average collision. */
double tpcd_sim_mean_dndeta(const tpcd_sim_options *options);

tpcd_sim_collision tpcd_sim_collide(const tpcd_sim_model *model, tpcd_random random, double time);

tpcd_sim_origin tpcd_sim_emit(const tpcd_sim_model *model, const tpcd_sim_collision *collision,
                              uint32_t number, tpcd_random *random);

/* In GeV/c^2; 0 for a code that the simulator does not know. */
float tpcd_sim_mass(int32_t pdg);
float tpcd_sim_charge(int32_t pdg);

#endif
