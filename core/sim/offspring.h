/* Where a particle decays, converts or knocks on electrons. The charged products join its bunch's
 * births, and a call returns false if memory is short for them. */
#ifndef TPCD_CORE_SIM_OFFSPRING_H
#define TPCD_CORE_SIM_OFFSPRING_H

#include "core/sim/flight.h"

/* Draws its life, and the way to its first delta electron. `decay_length` is cτ in cm, or 0. */
void tpcd_sim_draw_fate(tpcd_sim_flight *f, float decay_length);

bool tpcd_sim_end_in_decay(tpcd_sim_flight *f);

/* Those of the last `path` cm of gas. */
bool tpcd_sim_free_deltas(tpcd_sim_flight *f, float path);

/* Takes a neutral particle straight to its decay or conversion. */
bool tpcd_sim_fly_neutral(tpcd_sim_flight *f);

#endif
