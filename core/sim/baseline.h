/* How signals move the pads' baselines in a GEM chamber: the ions' slow tail after each pulse, and
 * the undershoot that all pads of a chamber share, the common mode. */
#ifndef TPCD_CORE_SIM_BASELINE_H
#define TPCD_CORE_SIM_BASELINE_H

#include "core/sim/model.h"

/* One sector's. Both arrays are per pad, in ADC counts, and NULL if neither effect is simulated. */
typedef struct {
    float *tail;
    float *shift; /* of the present bin */
} tpcd_sim_baseline;

/* `baseline` starts zeroed, and must be freed also after a failure. False if memory is short. */
bool tpcd_sim_baseline_init(tpcd_sim_baseline *baseline, const tpcd_sim_model *model);
void tpcd_sim_baseline_free(tpcd_sim_baseline *baseline);

/* Works out the shifts of the bin that `pulses` begin with, and sets the bit in `live` of each pad
 * whose tail matters. */
void tpcd_sim_baseline_advance(tpcd_sim_baseline *baseline, const tpcd_sim_model *model,
                               const tpcd_sim_pulse *pulses, uint64_t *live);

#endif
