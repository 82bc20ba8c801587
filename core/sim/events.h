/* A user's own events, checked and held until their frame is simulated. They have a clock of their
 * own, so the simulator's collisions can be piled on them. */
#ifndef TPCD_CORE_SIM_EVENTS_H
#define TPCD_CORE_SIM_EVENTS_H

#include "core/base/array.h"
#include "core/sim/collision.h"

/* A straight part of a deposit, no longer than a step and on one side of the electrode. */
typedef struct {
    float start[3], end[3];
    float momentum[3];
    float delay;        /* after the collision, in bins */
    uint32_t electrons; /* that are not lost at the amplification */
} tpcd_sim_piece;

typedef struct tpcd_sim_given {
    tpcd_sim_origin origin;
    uint32_t given; /* the user's name for it */
    bool primary;
    bool has_deposits; /* and so does not fly */
    size_t first_piece, pieces;
} tpcd_sim_given;

typedef struct {
    tpcd_sim_collision collision;
    size_t first_particle;
} tpcd_sim_waiting_event;

typedef struct tpcd_sim_events {
    tpcd_random clock, root;
    uint32_t added;
    double next_time, signal_end; /* in bins from the start of the run */

    /* Of the next frame. */
    TPCD_ARRAY(tpcd_sim_waiting_event) waiting;
    TPCD_ARRAY(tpcd_sim_given) particles;
    TPCD_ARRAY(tpcd_sim_piece) pieces;
    size_t taken;
} tpcd_sim_events;

/* Puts the event at `next_time`, which the caller then advances. A failure changes nothing. */
bool tpcd_sim_events_add(tpcd_sim_events *events, const tpcd_sim_model *model,
                         const tpcd_sim_event *event, size_t *left_out, tpcd_error *error);

/* Of the first that waits; infinite if none does. */
double tpcd_sim_events_due(const tpcd_sim_events *events);
/* Takes that one. It points into `events`, until more are added. */
tpcd_sim_collision tpcd_sim_events_take(tpcd_sim_events *events);

/* Forgets those that were added. */
void tpcd_sim_events_clear(tpcd_sim_events *events);
void tpcd_sim_events_free(tpcd_sim_events *events);

#endif
