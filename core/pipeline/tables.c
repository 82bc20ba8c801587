#include "core/pipeline/tables.h"

#include "core/model/rows.h"
#include "core/track/correction.h"

static const void *keep_on_device(tpcd_work *work, const void *host, size_t bytes)
{
    void *device = tpcd_take(work, &work->lasting, bytes, 1);
    tpcd_upload(work, device, host, bytes);
    return device;
}

static void upload_gains(tpcd_work *work, const tpcd_calibration *calibration)
{
    const size_t pads = (size_t)tpcd_all_rows(&work->detector) * TPCD_MAX_PADS;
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
    const size_t pads = (size_t)tpcd_all_rows(&work->detector) * TPCD_MAX_PADS;
    tpcd_pad_level *level = TPCD_TAKE(work, host, tpcd_pad_level, pads);
    if (!level)
        return;
    for (size_t i = 0; i < pads; i++)
        level[i] = tpcd_level_of_pad(config, i);
    work->detector.level = keep_on_device(work, level, pads * sizeof *level);
}

static void upload_flawed_pads(tpcd_work *work, const uint8_t *status)
{
    const size_t words = (size_t)tpcd_all_rows(&work->detector) * TPCD_PAD_WORDS;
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

/* Inverts the map by iteration: where did the electron start that is read out at (x, y, z)? */
static void find_correction(const tpcd_detector *d, const tpcd_config *config, int sector,
                            const double read[3], float correction[3])
{
    const int max_steps = 30;
    const double close_cm = 1e-3, c = d->alpha_cos[sector], s = d->alpha_sin[sector];
    const double seen[3] = {read[0] * c - read[1] * s, read[0] * s + read[1] * c, read[2]};
    double shift[3] = {0, 0, 0}, change = 1;
    for (int step = 0; step < max_steps && change > close_cm; step++) {
        const double start[3] = {seen[0] - shift[0], seen[1] - shift[1], seen[2] - shift[2]};
        tpcd_distortion_at(config, sector / config->sectors_per_side, start, shift);
        change = 0;
        for (int axis = 0; axis < 3; axis++)
            change += fabs(start[axis] + shift[axis] - seen[axis]);
    }
    correction[0] = (float)(-shift[0] * c - shift[1] * s);
    correction[1] = (float)(shift[0] * s - shift[1] * c);
    correction[2] = (float)-shift[2];
}

/* b = (c·∇) c of core/track/correction.h for one row, from the differences between knots. */
static void find_scale_terms(const tpcd_detector *d, uint32_t all_row, const float *table, float *b)
{
    enum { ACROSS = TPCD_CORRECTION_ACROSS, ALONG = TPCD_CORRECTION_ALONG, KNOTS = ACROSS * ALONG };
    const int row = (int)all_row % d->rows, inward = row > 0, outward = row + 1 < d->rows;
    const float x_span = d->row_x[row + outward] - d->row_x[row - inward];
    const float y_step = (float)d->pads[row] * d->pad_width[row] / (ACROSS - 1);
    const float z_step =
        tpcd_side_of(d, (int)all_row / d->rows) * d->config.drift_length / (ALONG - 1);
    for (int knot = 0; knot < KNOTS; knot++) {
        const size_t at = ((size_t)all_row * KNOTS + (size_t)knot) * 3;
        const float *c = table + at;
        const int left = knot % ACROSS > 0, right = knot % ACROSS < ACROSS - 1;
        const int near = knot >= ACROSS, far = knot < KNOTS - ACROSS;
        const float by_x = x_span > 0 ? c[0] / x_span : 0;
        const float by_y = c[1] / ((float)(left + right) * y_step);
        const float by_z = c[2] / ((float)(near + far) * z_step);
        for (int axis = 0; axis < 3; axis++)
            b[at + (size_t)axis] =
                by_x * (c[axis + 3 * KNOTS * outward] - c[axis - 3 * KNOTS * inward]) +
                by_y * (c[axis + 3 * right] - c[axis - 3 * left]) +
                by_z * (c[axis + 3 * ACROSS * far] - c[axis - 3 * ACROSS * near]);
    }
}

/* A map whose scale is 0 gets its tables too, for the frames that bring or measure another. */
static void upload_corrections(tpcd_work *work, const tpcd_config *configured)
{
    tpcd_detector *d = &work->detector;
    tpcd_config scaled = *configured;
    const tpcd_config *config = &scaled;
    d->table_scale = scaled.distortion_scale =
        configured->distortion_scale != 0 ? configured->distortion_scale : 1;
    const size_t knots = (size_t)tpcd_all_rows(d) * TPCD_CORRECTION_KNOTS;
    float *table = TPCD_TAKE(work, host, float, 2 * knots * 3);
    if (!table)
        return;
    for (size_t i = 0; i < knots; i++) {
        const int all_row = (int)(i / TPCD_CORRECTION_KNOTS),
                  knot = (int)(i % TPCD_CORRECTION_KNOTS);
        const int sector = all_row / d->rows, row = all_row % d->rows;
        const int across = knot % TPCD_CORRECTION_ACROSS, along = knot / TPCD_CORRECTION_ACROSS;
        const double width = (double)d->pads[row] * d->pad_width[row];
        const double depth = config->drift_length * (double)along / (TPCD_CORRECTION_ALONG - 1);
        double read[3] = {d->row_x[row], width * (across / (TPCD_CORRECTION_ACROSS - 1.0) - 0.5),
                          sector < config->sectors_per_side ? depth : -depth};
        if (config->row_shape == TPCD_ROWS_ARC) {
            const tpcd_xy bent = tpcd_point_on_row(TPCD_ROWS_ARC, d->row_x[row], (float)read[1]);
            read[0] = bent.x;
            read[1] = bent.y;
        }
        find_correction(d, config, sector, read, table + i * 3);
    }
    for (uint32_t row = 0; row < tpcd_all_rows(d); row++)
        find_scale_terms(d, row, table, table + knots * 3);
    d->correction_table = keep_on_device(work, table, 2 * knots * 3 * sizeof *table);
    d->correction = configured->distortion_scale != 0 ? d->correction_table : NULL;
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
        upload_corrections(work, config);
}
