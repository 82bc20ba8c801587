/* Follows particles through field, wall and gas, and cuts their paths into short straight steps. */
#ifndef TPCD_CORE_SIM_TRANSPORT_H
#define TPCD_CORE_SIM_TRANSPORT_H

#include "core/base/array.h"
#include "core/sim/collision.h"

/* In a sector's frame: x from the first row's inner edge, and u toward higher pads, in cm. */
typedef struct {
    uint32_t bin; /* no electron arrives before it; counted from the run's start, and wraps */
    uint32_t particle;
    float x, u, time; /* of the start; the arrival time is in bins after `bin` */
    float dx, du, dtime;
    float drift;        /* cm */
    float ionisations;  /* the mean number of useful ones */
    uint32_t electrons; /* of a user's deposit, in their place */
} tpcd_sim_step;

typedef TPCD_ARRAY(tpcd_sim_step) tpcd_sim_steps;

/* Successive steps in one sector. */
typedef struct {
    uint32_t sector, first, count;
} tpcd_sim_leg;

/* The particle's time0 is not set, and the passage's times count from the collision. */
typedef struct {
    tpcd_sim_particle particle;
    tpcd_sim_passage passage;
} tpcd_sim_record;

/* A particle that has yet to fly. */
typedef struct {
    tpcd_sim_origin origin;
    tpcd_random random;
    tpcd_sim_process process;
    uint32_t mother;
    int32_t mother_pdg;
} tpcd_sim_birth;

/* Some of a collision's particles, with their offspring: one thread's task. How many those are is
 * known only afterwards, so ids in it count from `first_id`. */
typedef struct {
    tpcd_sim_collision collision;
    uint32_t first, count; /* by their numbers in the collision */
    uint32_t first_id;

    TPCD_ARRAY(tpcd_sim_birth) births; /* by id */
    tpcd_sim_steps steps;
    TPCD_ARRAY(tpcd_sim_leg) legs;
    TPCD_ARRAY(tpcd_sim_record) particles; /* with truth only */
} tpcd_sim_bunch;

/* Replaces the bunch's births, steps, legs and particles. False if memory is short. */
bool tpcd_sim_transport(const tpcd_sim_model *model, tpcd_sim_bunch *bunch);

#endif
