/* Prepares the clusters for the searches: works out their variances, and makes the packed hits,
 * their details, the grid and the block words that core/track/hits.h describes. */
#ifndef TPCD_CORE_STAGES_TRACKER_INDEX_H
#define TPCD_CORE_STAGES_TRACKER_INDEX_H

#include "core/stages/fit/response.h"
#include "core/stages/tracker/parameters.h"
#include "core/track/hits.h"

/* Widens the cells from one bin until they hold enough hits. More hits never give fewer cells, so
 * an upper bound on the hits gives one on the grid's size. */
TPCD_FN tpcd_grid_shape tpcd_grid_shape_for(const tpcd_hits *h, uint32_t rows, uint32_t count)
{
    const float hits_per_cell = tpcd_tracker_parameters.grid_hits_per_cell;
    tpcd_grid_shape shape = {0, 1};
    while (h->steps_per_bin < TPCD_MAX_STEPS_PER_CELL * shape.cells_per_bin &&
           (float)count < hits_per_cell * (float)rows * h->bins * shape.cells_per_bin)
        shape.cells_per_bin /= 2;
    shape.cells = count ? (uint32_t)(h->bins * shape.cells_per_bin) + 1 : 0;
    return shape;
}

/* Launched with a single item. */
TPCD_FN void tpcd_shape_grid(const tpcd_hits *h, uint32_t item)
{
    *h->shape = tpcd_grid_shape_for(h, tpcd_all_rows(h->detector), tpcd_counted(h->count));
    h->grid[item] = 0;
}

/* Half of a packed hit: the integer nearest to `steps` whose low bits are the variance's level. A
 * float's bits grow about as its logarithm, which gives the level without a call to log. */
TPCD_INLINE vi tpcd_pack_axis(const tpcd_hits *h, vi steps, vf variance)
{
    const vf above_least = vf_of(vf_bits(vf_max(variance, vf_all(0))) - h->least_variance);
    const vi level =
        vi_of(vf_clamp(vf_fma(above_least, vf_all(1.0F / TPCD_VARIANCE_STEP), vf_all(0.5F)), 0,
                       TPCD_VARIANCE_LEVELS - 1));
    return ((steps - level + TPCD_VARIANCE_LEVELS / 2) & -TPCD_VARIANCE_LEVELS) | level;
}

/* The factor 1 + crowding √ρ on a hit's variance. Among many hits, some hold a part of another's
 * charge that no flag shows. ρ, in hits per cm², comes from the time that the row's next
 * `density_hits` hits span. */
TPCD_INLINE vf tpcd_crowding(const tpcd_hits *h, uint32_t first, vi item, vi row, vi sector,
                             tpcd_row_lanes r)
{
    const float least_bins = 1;
    const int hits = tpcd_tracker_parameters.density_hits;
    const tpcd_detector *d = h->detector;
    const tpcd_clusters *c = &h->clusters;
    const size_t ahead = (size_t)first + (size_t)hits;
    const vm same_row = vi_lt(item + hits, vi_all((int32_t)tpcd_counted(h->count))) &
                        vi_eq(vi_load_bytes(c->row + ahead), row) &
                        vi_eq(vi_load_bytes(c->sector + ahead), sector);
    const vf bins = vf_max(vf_load(c->time + ahead) - vf_load(c->time + first), vf_all(least_bins));
    const vf width = (2.0F * r.middle_pad + 1.0F) * r.pad_width;
    return 1.0F + tpcd_track_parameters.error_crowding_cm *
                      vf_sqrt(vf_where(same_row, ((float)hits / d->cm_per_bin) / (bins * width)));
}

TPCD_INLINE uint32_t tpcd_cell_of_hit(const tpcd_hits *h, uint32_t hit)
{
    const tpcd_clusters *c = &h->clusters;
    return (c->sector[hit] * (uint32_t)h->detector->rows + c->row[hit]) * h->shape->cells +
           tpcd_cell_of(h, c->time[hit]);
}

/* Fills the grid's cells from just after the previous hit's cell up to that of this batch's last
 * hit, so every cell has one writer. A cell's entry is the number of hits in earlier cells. */
TPCD_INLINE void tpcd_fill_grid(const tpcd_hits *h, uint32_t first, vm live, vi cell)
{
    const uint32_t lanes = (uint32_t)tpcd_popcount(vm_bits(live));
    const uint32_t end = first + lanes == tpcd_counted(h->count)
                             ? tpcd_all_rows(h->detector) * h->shape->cells + 1
                             : (uint32_t)TPCD_LANE(cell, lanes - 1) + 1;
    cell = vi_select(live, cell, vi_all(INT32_MAX));
    for (uint32_t next = first ? tpcd_cell_of_hit(h, first - 1) + 1 : 0; next < end;
         next += TPCD_LANES) {
        vm wanted;
        const vi cells = vi_items(next, end, &wanted);
        vi hit = vi_all((int32_t)first);
        TPCD_EACH_LANE (lane)
            hit = hit + vi_count(vi_lt(vi_all(TPCD_LANE(cell, lane)), cells));
        vi_store_where(wanted, h->grid + next, hit);
    }
}

TPCD_FN uint32_t tpcd_block_word(const tpcd_hits *h, uint32_t first)
{
    const uint32_t count = TPCD_MIN(tpcd_counted(h->count) - first, (uint32_t)TPCD_BLOCK_HITS);
    const uint8_t *row = h->clusters.row + first, *sector = h->clusters.sector + first;
    if (sector[count - 1] != *sector || row[count - 1] > *row + 1)
        return TPCD_MIXED_BLOCK;
    uint32_t on_first_row = count;
    while (row[on_first_row - 1] != *row)
        on_first_row--;
    return on_first_row << 16 | (uint32_t)*sector << 8 | *row;
}

/* The RMS length of a typical cluster, in bins: the pulse's and the diffusion's. */
TPCD_INLINE float tpcd_default_time_width(const tpcd_detector *d)
{
    const float pulse = tpcd_pulse_bins(&d->config);
    const float diffusion = d->config.diffusion_along / d->cm_per_bin;
    const float drift = tpcd_tracker_parameters.default_drift_share * d->config.drift_length;
    const float width =
        sqrtf(tpcd_dedx_parameters.pulse_variance * pulse * pulse + diffusion * diffusion * drift);
    return TPCD_MIN(width, tpcd_tracker_parameters.default_max_bins);
}

/* Near a row's end a cluster may be cut short, or hold the charge of a track that passes beyond the
 * pads. Without its widths nothing shows that, so all that lie there get this variance, in cm². */
TPCD_INLINE vf tpcd_default_edge_variance(tpcd_row_lanes r, vf pad)
{
    const vf from_end = (r.middle_pad - vf_abs(pad - r.middle_pad)) * r.pad_width;
    return vf_where(vf_below(from_end, tpcd_tracker_parameters.default_edge_cm),
                    vf_square(vf_all(tpcd_tracker_parameters.default_edge_sigma_cm)));
}

typedef struct {
    vf y, z;
} tpcd_variances;

/* Of a batch of clusters, in cm²: the terms of errors.h that need no track. */
TPCD_INLINE tpcd_variances tpcd_cluster_variances(const tpcd_hits *h, uint32_t first, vi item,
                                                  vi row, vi sector)
{
    const float max_width = tpcd_tracker_parameters.max_width;
    const tpcd_detector *d = h->detector;
    const tpcd_clusters *c = &h->clusters;
    const vi flags = vi_load_bytes(c->flags + first), zero = vi_all(0);
    const vf qtot = vf_clamp(vf_load(c->qtot + first), tpcd_tracker_parameters.min_qtot,
                             tpcd_tracker_parameters.max_qtot);
    vf pad_width = vf_load(c->sigma_pad + first), time_width = vf_load(c->sigma_time + first);

    /* Given clusters may come without widths. */
    const vm unknown =
        vi_eq(flags & (int)TPCD_CLUSTER_SINGLE, zero) & vm_not(vf_above(pad_width + time_width, 0));
    pad_width = vf_clamp(pad_width, 0, max_width);
    time_width = vf_clamp(time_width, 0, max_width);
    const tpcd_row_lanes r = tpcd_rows_at(d, row);
    const vf pad = r.pad_width;
    vf if_cut_short = vf_all(0);
    if (vm_any(unknown)) {
        pad_width = vf_select(unknown, vf_all(tpcd_tracker_parameters.default_pads), pad_width);
        time_width = vf_select(unknown, vf_all(tpcd_default_time_width(d)), time_width);
        if_cut_short = vf_where(unknown, tpcd_default_edge_variance(r, vf_load(c->pad + first)));
    }
    const vf crowding = tpcd_crowding(h, first, item, row, sector, r);
    const vm edge = vi_ne(flags & (int)TPCD_CLUSTER_EDGE, zero);
    const tpcd_axis_errors y = {d->config.error_counting_y,
                                tpcd_track_parameters.error_wide_y_per_cm2};
    const tpcd_axis_errors z = {d->config.error_counting_z,
                                tpcd_track_parameters.error_wide_z_per_cm2};
    const tpcd_variances variances = {
        crowding * tpcd_shape_variance(y, pad_width * pad, qtot,
                                       vi_ne(flags & (int)TPCD_CLUSTER_SPLIT_PAD, zero)) +
            pad * pad *
                (tpcd_track_parameters.error_floor_pads2 +
                 vf_where(edge, vf_all(tpcd_track_parameters.error_edge_pads2))) +
            if_cut_short,
        crowding * tpcd_shape_variance(z, time_width * d->cm_per_bin, qtot,
                                       vi_ne(flags & (int)TPCD_CLUSTER_SPLIT_TIME, zero)) +
            d->cm_per_bin * d->cm_per_bin * tpcd_track_parameters.error_floor_bins2};
    return variances;
}

/* Of a batch of clusters. The first two are the steps that packing took off each position. */
TPCD_INLINE vi tpcd_pack_details(const tpcd_clusters *c, uint32_t first, vi pad_rest, vi time_rest,
                                 vi packed_time)
{
    const int rest = TPCD_VARIANCE_LEVELS - 1;
    const vi split =
        vi_load_bytes(c->flags + first) & (TPCD_CLUSTER_SPLIT_PAD | TPCD_CLUSTER_SPLIT_TIME);
    const vi wraps = packed_time >> 16 & ((1 << TPCD_DETAIL_WRAP_BITS) - 1);
    return (pad_rest & rest) | vi_shift_left(time_rest & rest, TPCD_DETAIL_TIME_SHIFT) |
           vi_shift_left(wraps, TPCD_DETAIL_WRAPS_SHIFT) |
           vi_where(vi_ne(split, vi_all(0)), vi_all(TPCD_DETAIL_SPLIT)) |
           vi_shift_left(tpcd_pack_charge(vf_load(c->qtot + first)), TPCD_DETAIL_QTOT_SHIFT) |
           vi_shift_left(tpcd_pack_charge(vf_load(c->qmax + first)), TPCD_DETAIL_QMAX_SHIFT);
}

/* Packs a batch of hits, and fills their part of the grid. */
TPCD_FN void tpcd_index_hits(const tpcd_hits *h, uint32_t first, uint32_t count)
{
    const tpcd_detector *d = h->detector;
    const tpcd_clusters *c = &h->clusters;
    vm live;
    const vi item = vi_items(first, count, &live);
    const vi row = vi_where(live, vi_load_bytes(c->row + first)),
             sector = vi_where(live, vi_load_bytes(c->sector + first));
    const tpcd_variances variances = tpcd_cluster_variances(h, first, item, row, sector);
    const vi pad = tpcd_steps_of(vf_load(c->pad + first) * TPCD_STEPS_PER_PAD);
    const vi time = tpcd_steps_of(vf_load(c->time + first) * h->steps_per_bin);
    const vi packed_y = tpcd_pack_axis(h, pad, variances.y);
    const vi packed_z = tpcd_pack_axis(h, time, variances.z);
    const vi detail = tpcd_pack_details(c, first, pad - packed_y, time - packed_z, packed_z);
    const vi cell = (sector * d->rows + row) * (int32_t)h->shape->cells +
                    tpcd_cells_of(h, vf_load(c->time + first));
    const vi packed = tpcd_pack_steps_in_lanes(packed_y, packed_z);
    memcpy(h->packed + first, &packed, sizeof packed); /* the columns end in spare places */
    memcpy(h->detail + first, &detail, sizeof detail);
    tpcd_fill_grid(h, first, live, cell);
    if (first % TPCD_BLOCK_HITS == 0)
        h->block[first / TPCD_BLOCK_HITS] = tpcd_block_word(h, first);
}

#endif
