/* What the collision finder hands on: the collisions, and which each track may have come from. */
#ifndef TPCD_CORE_TRACK_ORIGINS_H
#define TPCD_CORE_TRACK_ORIGINS_H

#include "core/track/lists.h"

enum { TPCD_COLLISION_CHOICES = 2 };

/* The likeliest collisions first. An unused place has the probability 0. */
typedef struct {
    int32_t collision[TPCD_COLLISION_CHOICES];
    float probability[TPCD_COLLISION_CHOICES];
} tpcd_collision_choices;

/* In device memory. */
typedef struct {
    tpcd_collisions collisions;
    tpcd_count count;
    float *electrode_time;           /* by collision */
    tpcd_collision_choices *choices; /* by track */
} tpcd_origins;

/* Counts a track for a collision, and gives its first leg that time. Returns the time's error. */
TPCD_FN float tpcd_join_collision(const tpcd_origins *o, uint32_t collision, tpcd_hit_list *first)
{
    tpcd_atomic_add(&o->collisions.tracks[collision], 1);
    if (first->source != TPCD_TIME0_TRIGGER) {
        first->time = o->electrode_time[collision];
        first->source = TPCD_TIME0_COLLISION;
    }
    return o->collisions.sigma_time[collision];
}

#endif
