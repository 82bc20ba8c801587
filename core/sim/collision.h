/* What a collision sends out: how many particles, of which species, from where and how fast. */
#ifndef TPCD_CORE_SIM_COLLISION_H
#define TPCD_CORE_SIM_COLLISION_H

#include "core/sim/model.h"
#include "core/sim/random.h"
#include "core/sim/species.h"

typedef struct {
    double time; /* in bins from the start of the run, and late by the signals' offset */
    tpcd_random random;
    uint32_t id;
    float x, y, z;
    uint32_t primaries, secondaries, loopers, v0s; /* numbered in this order, and then photons */
    uint32_t particles;
    bool cosmic; /* no collision, but one muon from above */

    /* For a user's event: where it is held, its particles, and its position among the events. */
    const struct tpcd_sim_events *events;
    const struct tpcd_sim_given *given;
    uint32_t event;
} tpcd_sim_collision;

/* Charged primaries per unit of eta in the average collision. */
double tpcd_sim_mean_dndeta(const tpcd_sim_options *options);

void tpcd_sim_draw_vertex(const tpcd_sim_model *model, tpcd_sim_collision *collision,
                          tpcd_random *random);
tpcd_sim_collision tpcd_sim_collide(const tpcd_sim_model *model, tpcd_random random, double time);
tpcd_sim_collision tpcd_sim_cosmic(tpcd_random random, double time);

tpcd_sim_origin tpcd_sim_emit(const tpcd_sim_model *model, const tpcd_sim_collision *collision,
                              uint32_t number, tpcd_random *random);

#endif
