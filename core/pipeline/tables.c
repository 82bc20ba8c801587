#include "core/pipeline/tables.h"

#include <math.h>

#include "core/pipeline/correction_table.h"

static const void *keep_on_device(tpcd_work *work, const void *host, size_t bytes)
{
    void *device = tpcd_take(work, &work->lasting, bytes, 1);
    tpcd_upload(work, device, host, bytes);
    return device;
}

static void upload_gains(tpcd_work *work, const tpcd_calibration *calibration)
{
    const size_t pads = tpcd_pad_index(&work->detector.config, work->detector.sectors, 0, 0);
    uint16_t *factor = TPCD_TAKE(work, host, uint16_t, pads);
    if (!factor)
        return;
    for (size_t i = 0; i < pads; i++) {
        const float gain = calibration->gain ? calibration->gain[i] : 1;
        const float held = tpcd_clamp(gain, TPCD_LEAST_PAD_GAIN, TPCD_GREATEST_PAD_GAIN);
        const bool dead = calibration->status && calibration->status[i] == TPCD_PAD_DEAD;
        factor[i] = dead ? 0 : (uint16_t)lroundf(TPCD_GAIN_UNIT / held);
    }
    work->detector.gain_factor = keep_on_device(work, factor, pads * sizeof *factor);
}

static void upload_levels(tpcd_work *work, const tpcd_config *config)
{
    const size_t pads = tpcd_pad_index(&work->detector.config, work->detector.sectors, 0, 0);
    tpcd_pad_level *level = TPCD_TAKE(work, host, tpcd_pad_level, pads);
    if (!level)
        return;
    for (size_t i = 0; i < pads; i++)
        level[i] = tpcd_level_of_pad(config, i);
    work->detector.level = keep_on_device(work, level, pads * sizeof *level);
}

static void upload_flawed_pads(tpcd_work *work, const uint8_t *status)
{
    const size_t words = (size_t)tpcd_all_rows(&work->detector) * work->detector.pad_words;
    uint32_t *bits = TPCD_TAKE(work, host, uint32_t, words);
    if (!bits)
        return;
    memset(bits, 0, words * sizeof *bits);
    for (size_t i = 0; i < words * 32; i++)
        bits[i / 32] |= (uint32_t)(status[i] != TPCD_PAD_GOOD) << i % 32;
    work->detector.flawed_pads = keep_on_device(work, bits, words * sizeof *bits);
}

static void upload_alignment(tpcd_work *work, const tpcd_config *config)
{
    const uint32_t rows = tpcd_all_rows(&work->detector);
    const tpcd_chambers chambers = tpcd_chambers_of(config);
    tpcd_chamber_alignment *table = TPCD_TAKE(work, host, tpcd_chamber_alignment, rows);
    if (!table)
        return;
    for (int i = 0; i < (int)rows; i++)
        table[i] = tpcd_alignment_of_row(config, &chambers, i / config->rows, i % config->rows);
    work->detector.alignment = keep_on_device(work, table, rows * sizeof *table);
}

void tpcd_upload_calibration(tpcd_work *work, const tpcd_config *config)
{
    const tpcd_calibration *calibration = config->calibration;
    tpcd_detector *d = &work->detector;
    if (!calibration)
        return;
    if (calibration->gain || calibration->status)
        upload_gains(work, calibration);
    if (calibration->alignment)
        upload_alignment(work, config);
    if (calibration->baseline)
        upload_levels(work, config);
    if (calibration->status)
        upload_flawed_pads(work, calibration->status);
    if (calibration->field && d->has_field) {
        d->has_field_map = true;
        d->field = *calibration->field;
    }
    if (calibration->distortions)
        tpcd_upload_corrections(work, config);
}
