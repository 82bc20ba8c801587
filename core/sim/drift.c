#include "core/sim/drift.h"

static const float ATTACHMENT_PER_US = 0.00125F;

enum {
    BATCH = 256,         /* electrons freed before they are drifted */
    USUAL_SURVIVORS = 8, /* of one ionisation */
    ATTACHMENT_BITS = 64 - 4 * TPCD_SIM_TABLE_BITS,
};

/* `part` is each electron's place along the step, from 0 to 1. */
static bool drift_electrons(const tpcd_sim_model *model, const tpcd_sim_step *given,
                            const float *part, uint32_t count, const tpcd_sim_arrivals *arrivals,
                            tpcd_random *sequence)
{
    /* Copies, which the compiler need not load again after every store of a hit. */
    const tpcd_sim_step step = *given;
    const tpcd_sim_arrivals ring = *arrivals;
    tpcd_random random = *sequence;
    const float strips = (float)model->strips;
    const int pulse_parts = model->pulse_parts;

    const float root = sqrtf(step.drift), across = TPCD_SIM_DIFFUSION_ACROSS * root;
    const float along = TPCD_SIM_DIFFUSION_ALONG * root * model->bins_per_cm;
    const float unattached = expf(-ATTACHMENT_PER_US * step.drift / model->config.drift_velocity);
    const uint32_t arrives_below = (uint32_t)(unattached * (1 << ATTACHMENT_BITS));

    for (uint32_t i = 0; i < count; i++) {
        uint64_t bits = tpcd_random_bits(&random);
        const float x = step.x + part[i] * step.dx + across * model->normal[tpcd_sim_draw(&bits)];
        const float u = step.u + part[i] * step.du + across * model->normal[tpcd_sim_draw(&bits)];
        const float time =
            step.time + part[i] * step.dtime + along * model->normal[tpcd_sim_draw(&bits)];
        const float height = model->avalanche[tpcd_sim_draw(&bits)];
        const float strip = x * TPCD_SIM_STRIPS_PER_CM;
        if (bits >= arrives_below || strip < 0 || strip >= strips)
            continue;
        const tpcd_sim_row *row = &model->row[model->strip_row[(int)strip]];
        const float pad = u * row->pads_per_cm + row->pads / 2;
        if (pad < 0 || pad >= row->pads)
            continue;

        const int signed_tick = (int)(time * TPCD_SIM_PHASES);
        const uint32_t tick = (uint32_t)TPCD_MAX(signed_tick, 0);
        uint32_t bin = step.bin + 1 + tick / TPCD_SIM_PHASES, shape = tick % TPCD_SIM_PHASES;
        for (int p = 0; p < pulse_parts; p++) {
            tpcd_sim_hits *hits = &ring.bins[bin & ring.mask];
            if (!TPCD_RESERVE(*hits, 1))
                return false;
            hits->items[hits->count++] = (tpcd_sim_hit){(uint16_t)(row->first_pad + (int)pad),
                                                        (uint16_t)shape, height, step.particle};
            bin += TPCD_SIM_PULSE_BINS;
            shape += TPCD_SIM_PHASES;
        }
    }
    *sequence = random;
    return true;
}

bool tpcd_sim_drift(const tpcd_sim_model *model, const tpcd_sim_step *step,
                    const tpcd_sim_arrivals *arrivals, tpcd_random *random)
{
    const float mean_gap = 1 / step->ionisations;
    float part[BATCH + UINT8_MAX], place = 0;
    uint32_t count = 0;
    for (;;) {
        uint64_t bits = tpcd_random_bits(random);
        place += mean_gap * model->exponential[tpcd_sim_draw(&bits)];
        if (place >= 1)
            return drift_electrons(model, step, part, count, arrivals, random);

        /* Writing too many is cheaper than a loop whose length cannot be predicted. */
        const uint32_t survivors = model->survivors[tpcd_sim_draw(&bits)];
        float *next = part + count;
        for (uint32_t i = 0; i < USUAL_SURVIVORS; i++)
            next[i] = place;
        for (uint32_t i = USUAL_SURVIVORS; i < survivors; i++)
            next[i] = place;
        count += survivors;
        if (count >= BATCH) {
            if (!drift_electrons(model, step, part, count, arrivals, random))
                return false;
            count = 0;
        }
    }
}
