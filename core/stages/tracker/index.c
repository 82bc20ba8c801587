#include "core/stages/tracker/index.h"

#include "core/stages/tracker/tracker.h"

tpcd_hits tpcd_make_hits(tpcd_work *work, const tpcd_device_clusters *clusters)
{
    const tpcd_detector *d = &work->detector;
    const uint32_t count = clusters->count.upper_bound, rows = tpcd_all_rows(d);
    const float least_sigma = tpcd_tracker_parameters.min_sigma_pads * d->pad_width[0];
    tpcd_hits hits = {.detector = work->device_detector,
                      .clusters = clusters->columns,
                      .count = clusters->count,
                      .steps_per_bin = tpcd_tracker_parameters.max_steps_per_bin,
                      .least_variance = (int32_t)tpcd_float_bits(least_sigma * least_sigma),
                      .counters = work->counters,
                      .triggered = work->frame->triggered,
                      .trigger_time = work->frame->time0 + d->delay_bins};
    while (hits.steps_per_bin > 1 && (UINT16_MAX + 1) / hits.steps_per_bin * d->cm_per_bin <
                                         tpcd_tracker_parameters.min_time_wrap_cm)
        hits.steps_per_bin /= 2;
    for (int row = 0; row < d->rows; row++)
        hits.has_long_rows |= (TPCD_WRAP_PADS - (float)d->pads[row]) * d->pad_width[row] <
                              tpcd_tracker_parameters.min_pad_wrap_gap_cm;
    hits.first_time = clusters->first_time;
    hits.bins = clusters->last_time - hits.first_time;
    const uint32_t cells = tpcd_grid_shape_for(&hits, rows, count).cells;

    hits.packed = TPCD_TAKE(work, stage, uint32_t, (size_t)count + TPCD_SPARE_CLUSTERS);
    hits.block = TPCD_TAKE(work, stage, uint32_t, count / TPCD_BLOCK_HITS + 1);
    hits.grid = TPCD_TAKE(work, stage, uint32_t, (size_t)rows * cells + 1);
    hits.shape = TPCD_TAKE(work, stage, tpcd_grid_shape, 1);
    hits.owner = hits.detail = TPCD_TAKE(work, kept, uint32_t, (size_t)count + TPCD_SPARE_CLUSTERS);
    TPCD_LAUNCH(work, shape_grid, &hits, 1);
    TPCD_LAUNCH_ON(work, index_hits, &hits, hits.count);
    return hits;
}
