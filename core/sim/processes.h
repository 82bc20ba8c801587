/* What makes new particles on the way: decays, conversions and knocked-on electrons. Only their
 * kinematics are here, and offspring.c decides where they happen. */
#ifndef TPCD_CORE_SIM_PROCESSES_H
#define TPCD_CORE_SIM_PROCESSES_H

#include "core/sim/random.h"
#include "core/sim/species.h"

enum { TPCD_SIM_MAX_PRODUCTS = 3 };

typedef struct {
    int32_t pdg;
    double p[3]; /* GeV/c */
} tpcd_sim_product;

/* Each fills `products`, and returns how many there are. */
int tpcd_sim_decay(const tpcd_sim_product *mother, tpcd_random *random, tpcd_sim_product *products);
int tpcd_sim_convert(const tpcd_sim_product *photon, tpcd_random *random,
                     tpcd_sim_product *products);

/* An upper bound on the delta electrons that a particle frees in 1 g/cm^2 of gas. */
double tpcd_sim_deltas_per_gram(double beta);
/* Makes one of those, or none if the particle cannot give that much energy. */
int tpcd_sim_knock_on(const tpcd_sim_product *mother, tpcd_random *random,
                      tpcd_sim_product *products);

#endif
