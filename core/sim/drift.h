/* Frees electrons along steps, drifts and amplifies them, and queues them by time bin. */
#ifndef TPCD_CORE_SIM_DRIFT_H
#define TPCD_CORE_SIM_DRIFT_H

#include "core/sim/transport.h"

/* An amplified electron, or one part of its pulse. */
typedef struct {
    uint32_t pad;   /* counting through the sector */
    uint32_t shape; /* in the model's pulses */
    float height;   /* ADC counts */
    uint32_t particle;
} tpcd_sim_hit;

typedef TPCD_ARRAY(tpcd_sim_hit) tpcd_sim_hits;

/* A ring: the hits first sampled in bin b are at b & mask. */
typedef struct {
    tpcd_sim_hits *bins;
    uint32_t mask; /* at least the model's spread_bins */
} tpcd_sim_arrivals;

/* The steps have one `bin`, and hits are added only to later ones. False if memory is short. */
bool tpcd_sim_drift(const tpcd_sim_model *model, const tpcd_sim_step *steps, size_t count,
                    const tpcd_sim_arrivals *arrivals, tpcd_random *random);

#endif
