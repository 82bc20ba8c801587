#include "core/pipeline/correction_table.h"

#include "core/pipeline/map_inversion.h"

/* A table at scale 1 serves the scale s but for a term of at most about s (s - 1)² c (∇c)². It is
 * used where that is well under a cluster's error, so that a reload of the scale can keep it. */
static float table_scale_for(float scale, tpcd_map_extremes map)
{
    const float tolerated_cm = 0.05F;
    const float bend = (scale - 1) * map.steepness;
    return fabsf(scale) * map.greatest_cm * bend * bend <= tolerated_cm ? 1 : scale;
}

/* The units in which the greatest c and b just fit a cell: 2.5 µm for a c of 8 cm. */
static void choose_units(tpcd_detector *d, tpcd_map_extremes map)
{
    const float least = 0.01F, longer_arm = d->config.distortions_as_o2 ? 1.5F : 1;
    const float c = TPCD_MAX(map.greatest_cm * fabsf(d->table_scale) * longer_arm, least);
    const float slope =
        tpcd_clamp(map.steepness * fabsf(d->table_scale), least, TPCD_GREATEST_STEEPNESS);
    d->correction_unit = c / INT16_MAX;
    d->scale_term_unit = c * slope / (1 - slope) / ((1 << (TPCD_SCALE_TERM_BITS - 1)) - 1);
    for (int row = 0; row < d->rows; row++)
        d->correction_knots_per_cm[row] =
            TPCD_CORRECTION_CELLS_ACROSS / ((float)d->pads[row] * d->pad_width[row]);
}

static void make_table(tpcd_work *work, const tpcd_distortion_map *map)
{
    tpcd_detector *d = &work->detector;
    const size_t knots = tpcd_knots_of_map(&d->config, map), rows = tpcd_all_rows(d);
    const tpcd_arena_mark mark = work->scratch.top;
    if (!d->correction_table)
        d->correction_table = TPCD_TAKE(work, lasting, float,
                                        rows *TPCD_CORRECTION_CELLS *TPCD_CORRECTION_CELL_WORDS);
    float *padded = TPCD_TAKE(work, host, float, 4 * knots);
    float *shift = TPCD_TAKE(work, scratch, float, 4 * knots);
    tpcd_detector *detector = TPCD_TAKE(work, scratch, tpcd_detector, 1);
    for (size_t i = 0; padded && i < knots; i++) {
        memcpy(padded + 4 * i, map->shift + 3 * i, 3 * sizeof *padded);
        padded[4 * i + 3] = 0;
    }
    tpcd_upload(work, shift, padded, 4 * knots * sizeof *shift);
    tpcd_upload(work, detector, d, sizeof *d);
    tpcd_inversion_args args = {detector, *map, (uint16_t *)d->correction_table};
    args.map.shift = shift;
    tpcd_launch_over(work, TPCD_BIND(invert_map, &args),
                     (tpcd_extent){tpcd_exactly((uint32_t)rows * TPCD_CORRECTION_ACROSS), NULL});
    tpcd_wait(work);
    tpcd_arena_rewind(&work->scratch, mark);
}

/* A map whose scale is 0 gets its table too, for the frames that bring or measure another. */
void tpcd_upload_corrections(tpcd_work *work, const tpcd_config *config)
{
    tpcd_detector *d = &work->detector;
    const tpcd_distortion_map *map = config->calibration->distortions;
    const tpcd_map_extremes extremes = tpcd_extremes_of_map(config, map);
    const float scale = config->distortion_scale, table_scale = table_scale_for(scale, extremes);
    if (!d->correction_table || d->table_scale != table_scale) {
        d->table_scale = table_scale;
        choose_units(d, extremes);
        make_table(work, map);
    }
    d->correction = scale != 0 ? d->correction_table : NULL;
    d->rescaled = scale != table_scale;
    d->scale = (tpcd_scale_knots){.value = {scale}};
}
