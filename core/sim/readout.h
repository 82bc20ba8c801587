/* One sector's electronics: sums pulses, adds noise, and keeps the samples above the threshold.
 * It holds just the next few samples of each pad, which fit the cache, and visits only the pads
 * that have a signal or a noise digit. */
#ifndef TPCD_CORE_SIM_READOUT_H
#define TPCD_CORE_SIM_READOUT_H

#include "core/sim/baseline.h"
#include "core/sim/contributions.h"
#include "core/sim/drift.h"

typedef struct {
    float gain;
    tpcd_pad_status status;
    float pedestal;
    float own_noise; /* RMS, for a pad that is sampled in every bin; else negative */
} tpcd_sim_pad;

typedef struct {
    tpcd_sim_pad *pad; /* NULL if all are good and alike */
    tpcd_random random;
    tpcd_sim_baseline baseline;
    tpcd_sim_pulse *pulse;                 /* per pad */
    tpcd_sim_contributions *contributions; /* per pad, with truth only */
    uint64_t *live, *noisy; /* a bit per pad: it has a pulse; its noise passes the threshold */
    uint64_t next_noisy;    /* counts pads on through the following bins */

    /* Appended to; the caller may empty them. */
    TPCD_ARRAY(tpcd_digit) digits;
    TPCD_ARRAY(uint32_t) labels;
} tpcd_sim_readout;

/* `readout` starts zeroed, and must be freed also after a failure. False if memory is short. */
bool tpcd_sim_readout_init(tpcd_sim_readout *readout, const tpcd_sim_model *model, int sector,
                           tpcd_random random);
void tpcd_sim_readout_free(tpcd_sim_readout *readout);

/* Samples the next bin, which starts these hits' pulses, and gives its digits this `time`. */
bool tpcd_sim_sample(tpcd_sim_readout *readout, const tpcd_sim_model *model,
                     const tpcd_sim_hits *hits, uint32_t time);

#endif
