#include "core/sim/baseline.h"

#include <stdlib.h>

/* The sizes in ALICE's chambers, before its readout corrects them. */
static const float TAIL_OVER_PULSE = 0.1276F, TAIL_DECAY_US = 3.88F; /* the first of the areas */
static const float UNDERSHOOT_OVER_MEAN = 0.5F;
static const float LEAST_TAIL_ADC = 0.02F;

bool tpcd_sim_baseline_init(tpcd_sim_baseline *baseline, const tpcd_sim_model *model)
{
    if (model->options.ion_tail == 0 && model->options.common_mode == 0)
        return true;
    baseline->tail = calloc(model->pads, sizeof *baseline->tail);
    baseline->shift = calloc(model->pads, sizeof *baseline->shift);
    return baseline->tail && baseline->shift;
}

void tpcd_sim_baseline_free(tpcd_sim_baseline *baseline)
{
    free(baseline->tail);
    free(baseline->shift);
}

static void advance_chamber(tpcd_sim_baseline *baseline, const tpcd_sim_model *model,
                            const tpcd_sim_pulse *pulses, uint64_t *live, uint32_t first,
                            uint32_t end)
{
    const float fade = (float)exp(-(double)model->config.bin_us / TAIL_DECAY_US);
    const float rise = (float)model->options.ion_tail * TAIL_OVER_PULSE * (1 - fade);
    float sum = 0;
    for (uint32_t pad = first; pad < end; pad++) {
        const float tail = baseline->shift[pad] = baseline->tail[pad], signal = pulses[pad][0];
        if (tail == 0 && signal == 0)
            continue;
        sum += signal + tail;
        const float next = tail * fade + rise * signal;
        baseline->tail[pad] = signal > 0 || next > LEAST_TAIL_ADC ? next : 0;
        live[pad / 64] |= (uint64_t)1 << pad % 64;
    }
    const float undershoot =
        (float)model->options.common_mode * UNDERSHOOT_OVER_MEAN * sum / (float)(end - first);
    for (uint32_t pad = first; pad < end; pad++)
        baseline->shift[pad] -= undershoot;
}

void tpcd_sim_baseline_advance(tpcd_sim_baseline *baseline, const tpcd_sim_model *model,
                               const tpcd_sim_pulse *pulses, uint64_t *live)
{
    const uint8_t *chamber = model->chambers.of_row;
    uint32_t first = 0;
    for (int r = 0; r < model->config.rows; r++) {
        if (r + 1 < model->config.rows && chamber[r + 1] == chamber[r])
            continue;
        const uint32_t end = model->row[r].first_pad + model->row[r].pads;
        advance_chamber(baseline, model, pulses, live, first, end);
        first = end;
    }
}
