#include "core/sim/readout.h"

#include <float.h>
#include <stdlib.h>

enum { WORD_BITS = 64, STEPS_PER_ADC = 4 };

static const float SATURATION_ADC = 1023;
static const float NOISY_PAD_ADC = 10; /* RMS */

static uint32_t words_of(const tpcd_sim_model *model)
{
    return (model->pads + WORD_BITS - 1) / WORD_BITS;
}

/* How many samples of noise alone stay under the threshold before the next one passes it. */
static uint64_t quiet_samples(const tpcd_sim_model *model, tpcd_random *random)
{
    static const double for_ever = 0x1p62;
    if (model->noise_digit_chance == 0)
        return (uint64_t)for_ever;
    const double samples = log(tpcd_random_uniform(random)) / log1p(-model->noise_digit_chance);
    return (uint64_t)TPCD_MIN(samples, for_ever);
}

static tpcd_sim_pad pad_of(const tpcd_sim_model *model, size_t index)
{
    const tpcd_calibration *flaws = &model->flaws;
    tpcd_sim_pad pad = {
        flaws->gain ? flaws->gain[index] : 1, flaws->status ? flaws->status[index] : TPCD_PAD_GOOD,
        model->config.pedestal, model->options.unsuppressed ? (float)model->options.noise : -1};
    if (flaws->baseline && !isnan(flaws->baseline[index].pedestal)) {
        pad.pedestal = flaws->baseline[index].pedestal;
        pad.own_noise = flaws->baseline[index].noise;
    }
    if (pad.status == TPCD_PAD_NOISY)
        pad.own_noise = fmaxf(pad.own_noise, NOISY_PAD_ADC);
    return pad;
}

static bool take_flaws(tpcd_sim_readout *readout, const tpcd_sim_model *model, int sector)
{
    const tpcd_calibration *flaws = &model->flaws;
    if (!flaws->gain && !flaws->status && !flaws->baseline && !model->options.unsuppressed)
        return true;
    readout->pad = calloc(model->pads, sizeof *readout->pad);
    for (uint32_t pad = 0; readout->pad && pad < model->pads; pad++) {
        const int row = model->pad_row[pad];
        readout->pad[pad] = pad_of(model, tpcd_pad_index(&model->config, sector, row,
                                                         (int)(pad - model->row[row].first_pad)));
        readout->live[pad / WORD_BITS] |= (uint64_t)(readout->pad[pad].own_noise >= 0)
                                          << pad % WORD_BITS;
    }
    return readout->pad;
}

bool tpcd_sim_readout_init(tpcd_sim_readout *readout, const tpcd_sim_model *model, int sector,
                           tpcd_random random)
{
    readout->next_noisy = quiet_samples(model, &random);
    readout->random = random;
    readout->pulse = calloc(model->pads, sizeof *readout->pulse);
    readout->live = calloc(words_of(model), sizeof *readout->live);
    readout->noisy = calloc(words_of(model), sizeof *readout->noisy);
    if (model->options.truth)
        readout->contributions = calloc(model->pads, sizeof *readout->contributions);
    return readout->pulse && readout->live && readout->noisy &&
           (readout->contributions || !model->options.truth) &&
           take_flaws(readout, model, sector) && tpcd_sim_baseline_init(&readout->baseline, model);
}

void tpcd_sim_readout_free(tpcd_sim_readout *readout)
{
    tpcd_sim_baseline_free(&readout->baseline);
    free(readout->pad);
    free(readout->pulse);
    free(readout->contributions);
    free(readout->live);
    free(readout->noisy);
    free(readout->digits.items);
    free(readout->labels.items);
}

static void add_pulses(tpcd_sim_readout *readout, const tpcd_sim_model *model,
                       const tpcd_sim_hits *hits)
{
    const size_t count = hits->count;
    for (size_t i = 0; i < count; i++) {
        const tpcd_sim_hit hit = hits->items[i];
        const tpcd_sim_pulse pulse = hit.height * model->pulse[hit.shape];
        readout->pulse[hit.pad] += pulse;
        readout->live[hit.pad / WORD_BITS] |= (uint64_t)1 << hit.pad % WORD_BITS;
        if (readout->contributions)
            tpcd_sim_contributions_add(&readout->contributions[hit.pad], hit.particle, pulse);
    }
}

static void mark_noisy_pads(tpcd_sim_readout *readout, const tpcd_sim_model *model)
{
    uint64_t pad = readout->next_noisy;
    for (; pad < model->pads; pad += 1 + quiet_samples(model, &readout->random))
        readout->noisy[pad / WORD_BITS] |= (uint64_t)1 << pad % WORD_BITS;
    readout->next_noisy = pad - model->pads;
}

static void label(tpcd_sim_readout *readout, uint32_t pad, bool live, size_t digit)
{
    uint32_t *labels = readout->labels.items + TPCD_SIM_LABELS * digit;
    if (live)
        tpcd_sim_contributions_take(&readout->contributions[pad], readout->pulse[pad][0], labels);
    else
        labels[0] = labels[1] = TPCD_SIM_NOBODY;
}

static float flawed_sample(tpcd_sim_pad pad, float signal, float noise, float normal)
{
    if (pad.status == TPCD_PAD_DEAD)
        return -INFINITY;
    return pad.gain * signal + (pad.own_noise >= 0 ? pad.own_noise * normal : noise);
}

/* Every sample is written as a digit, and counted only if it passes: half do, unpredictably. */
static void digitise(tpcd_sim_readout *readout, const tpcd_sim_model *model, uint32_t time)
{
    tpcd_random random = readout->random;
    tpcd_sim_pulse *pulses = readout->pulse;
    const tpcd_sim_pad *flawed = readout->pad;
    const float *shift = readout->baseline.shift;
    const float threshold = model->options.unsuppressed ? -FLT_MAX : model->config.digit_threshold;
    const float common_pedestal = model->config.pedestal;
    const bool wide = tpcd_has_wide_rows(&model->config);
    tpcd_digit *digits = readout->digits.items;
    size_t count = readout->digits.count;
    const uint32_t words = words_of(model);
    for (uint32_t word = 0; word < words; word++) {
        const uint64_t live = readout->live[word];
        uint64_t still_live = 0;
        for (uint64_t left = live | readout->noisy[word]; left; left &= left - 1) {
            const uint32_t bit = (uint32_t)__builtin_ctzll(left), pad = word * WORD_BITS + bit;
            const bool is_live = live >> bit & 1;
            if (readout->contributions)
                label(readout, pad, is_live, count);
            const tpcd_sim_pulse pulse = pulses[pad];
            pulses[pad] = tpcd_sim_next_bin(pulse);
            still_live |= (uint64_t)(pulse[1] > 0) << bit;

            uint64_t bits = tpcd_random_bits(&random);
            const float noise = model->noise[!is_live][tpcd_sim_draw(&bits)];
            const float signal = shift ? pulse[0] + shift[pad] : pulse[0];
            float adc = signal + noise, sample = adc + common_pedestal;
            if (flawed) {
                adc =
                    flawed_sample(flawed[pad], signal, noise, model->normal[tpcd_sim_draw(&bits)]);
                sample = TPCD_MAX(adc + flawed[pad].pedestal, 0);
                still_live |= (uint64_t)(flawed[pad].own_noise >= 0) << bit;
            }
            const int steps = (int)(TPCD_MIN(sample, SATURATION_ADC) * STEPS_PER_ADC + 0.5F);
            const uint8_t row = model->pad_row[pad];
            const tpcd_wide_digit made = {(uint16_t)time, row,
                                          (uint16_t)(pad - model->row[row].first_pad),
                                          (uint16_t)(steps * (TPCD_CHARGE_UNIT / STEPS_PER_ADC))};
            if (wide)
                memcpy(&digits[count], &made, sizeof made);
            else
                digits[count] = (tpcd_digit){time, row, (uint8_t)made.pad, made.charge};
            count += adc >= threshold;
        }
        readout->live[word] = still_live;
        readout->noisy[word] = 0;
    }
    readout->random = random;
    readout->digits.count = count;
}

bool tpcd_sim_sample(tpcd_sim_readout *readout, const tpcd_sim_model *model,
                     const tpcd_sim_hits *hits, uint32_t time)
{
    readout->labels.count = TPCD_SIM_LABELS * readout->digits.count;
    if (!TPCD_RESERVE(readout->digits, model->pads) ||
        (readout->contributions &&
         !TPCD_RESERVE(readout->labels, TPCD_SIM_LABELS * (size_t)model->pads)))
        return false;
    add_pulses(readout, model, hits);
    if (readout->baseline.shift)
        tpcd_sim_baseline_advance(&readout->baseline, model, readout->pulse, readout->live);
    mark_noisy_pads(readout, model);
    digitise(readout, model, time);
    return true;
}
