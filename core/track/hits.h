/* Clusters as tracking sees them. They are already ordered by row and time, so the grid is one
 * table of offsets, and the hits near a point are a short run of the columns. */
#ifndef TPCD_CORE_TRACK_HITS_H
#define TPCD_CORE_TRACK_HITS_H

#include "core/calibration/correction.h"
#include "core/track/errors.h"

#define TPCD_NO_HIT UINT32_MAX
#define TPCD_SIGMA_STEP_CM 0.0001F /* times a code's square */

enum { TPCD_TAG_EDGE = 0x80, TPCD_SIGMA_CODES = 0x7f };

typedef struct {
    const tpcd_detector *detector;
    tpcd_clusters clusters;
    uint32_t *tag;  /* from the high byte down: sector, row, σy's code, TPCD_TAG_EDGE and σz's */
    uint32_t *grid; /* by row of the detector and cell of time: its first hit; and the count last */
    uint32_t cells; /* in a row */
    float cells_per_bin;
    uint32_t *owner; /* by hit: first the tracker's weights, and in the end `best_track` */
    bool triggered;
    float trigger_time; /* as an electrode time */
} tpcd_hits;

TPCD_INLINE vi tpcd_tag_sector(vi tag)
{
    return tag >> 24 & 0xff;
}

TPCD_INLINE vi tpcd_tag_row(vi tag)
{
    return tag >> 16 & 0xff;
}

typedef struct {
    vf x, pitch, pad_width, middle_pad;
} tpcd_row_lanes;

TPCD_INLINE tpcd_row_lanes tpcd_rows_at(const tpcd_detector *d, vi row)
{
    const tpcd_row_lanes r = {vf_gather(d->row_x, row), vf_gather(d->row_pitch, row),
                              vf_gather(d->pad_width, row), vf_gather(d->middle_pad, row)};
    return r;
}

/* Times outside the frame go to the nearer end. */
TPCD_INLINE uint32_t tpcd_cell_of(const tpcd_hits *h, float time)
{
    return (uint32_t)(int32_t)tpcd_clamp(time * h->cells_per_bin, 0, (float)(h->cells - 1));
}

TPCD_INLINE vi tpcd_cells_of(const tpcd_hits *h, vf time)
{
    return vi_of(vf_clamp(time * h->cells_per_bin, 0, (float)(h->cells - 1)));
}

TPCD_INLINE uint32_t tpcd_row_begin(const tpcd_hits *h, uint32_t all_row)
{
    return h->grid[(size_t)all_row * h->cells];
}

TPCD_INLINE vi tpcd_sigma_code(vf variance)
{
    return vi_of(vf_clamp(vf_sqrt(vf_sqrt(variance) * (1 / TPCD_SIGMA_STEP_CM)) + 0.5F, 1,
                          TPCD_SIGMA_CODES));
}

TPCD_INLINE vf tpcd_coded_variance(vi code)
{
    return vf_square(vf_square(vf_of(code & (int)TPCD_SIGMA_CODES)) * TPCD_SIGMA_STEP_CM);
}

enum { TPCD_CROWD_HITS = 12 };

/* Among many hits, some hold a part of another that no flag shows. The hits for each cm² come from
 * how soon the next few on the row follow. */
TPCD_INLINE vf tpcd_crowding(const tpcd_hits *h, uint32_t first, vi item, vi row, vi sector)
{
    const float least_bins = 1;
    const tpcd_detector *d = h->detector;
    const tpcd_clusters *c = &h->clusters;
    const size_t ahead = (size_t)first + TPCD_CROWD_HITS;
    const vm same_row = vi_lt(item + (int)TPCD_CROWD_HITS, vi_all((int32_t)c->count)) &
                        vi_eq(vi_load_bytes(c->row + ahead), row) &
                        vi_eq(vi_load_bytes(c->sector + ahead), sector);
    const vf bins = vf_max(vf_load(c->time + ahead) - vf_load(c->time + first), vf_all(least_bins));
    const vf width = (2.0F * vf_gather(d->middle_pad, row) + 1.0F) * vf_gather(d->pad_width, row);
    return 1.0F +
           TPCD_ERROR_CROWDING_CM *
               vf_sqrt(vf_where(same_row, (TPCD_CROWD_HITS / d->cm_per_bin) / (bins * width)));
}

TPCD_INLINE uint32_t tpcd_cell_of_hit(const tpcd_hits *h, uint32_t hit)
{
    const tpcd_clusters *c = &h->clusters;
    return (c->sector[hit] * (uint32_t)h->detector->rows + c->row[hit]) * h->cells +
           tpcd_cell_of(h, c->time[hit]);
}

/* A hit is the first of its own cell and of the empty ones before, if the hit before it lies in an
 * earlier cell. */
TPCD_INLINE void tpcd_fill_grid(const tpcd_hits *h, uint32_t first, uint32_t count, vi cell)
{
    const uint32_t lanes = TPCD_MIN(count - first, (uint32_t)TPCD_LANES);
    uint32_t next = first ? tpcd_cell_of_hit(h, first - 1) + 1 : 0, spare;
    for (uint32_t lane = 0; lane < lanes; lane++) {
        const uint32_t own = (uint32_t)TPCD_LANE(cell, lane);
        *(next <= own ? &h->grid[own] : &spare) = first + lane;
        for (; next < own; next++)
            h->grid[next] = first + lane;
        next = own + 1;
    }
    if (first + lanes == h->clusters.count)
        for (; next <= tpcd_all_rows(h->detector) * h->cells; next++)
            h->grid[next] = h->clusters.count;
}

/* Tags the hits, and fills the grid. */
TPCD_FN void tpcd_index_hits(const tpcd_hits *h, uint32_t first, uint32_t count)
{
    const float typical_width = 0.5F, least_charge = 6, greatest_charge = 1e4F;
    const tpcd_detector *d = h->detector;
    const tpcd_clusters *c = &h->clusters;
    vm live;
    const vi item = vi_items(first, count, &live);
    const vi row = vi_where(live, vi_load_bytes(c->row + first)),
             sector = vi_where(live, vi_load_bytes(c->sector + first));
    const vi flags = vi_load_bytes(c->flags + first), zero = vi_all(0);
    const vf qtot = vf_clamp(vf_load(c->qtot + first), least_charge, greatest_charge);
    vf pad_width = vf_load(c->sigma_pad + first), time_width = vf_load(c->sigma_time + first);

    /* Given clusters may come without widths. */
    const vm unknown =
        vi_eq(flags & (int)TPCD_CLUSTER_SINGLE, zero) & vm_not(vf_above(pad_width + time_width, 0));
    pad_width = vf_select(unknown, vf_all(typical_width), vf_clamp(pad_width, 0, 4));
    time_width = vf_select(unknown, vf_all(typical_width), vf_clamp(time_width, 0, 4));
    const vf pad = vf_gather(d->pad_width, row);
    const vf crowding = tpcd_crowding(h, first, item, row, sector);
    const vm edge = vi_ne(flags & (int)TPCD_CLUSTER_EDGE, zero);
    const tpcd_axis_errors y = {d->config.error_counting_y, TPCD_ERROR_WIDE_Y};
    const tpcd_axis_errors z = {d->config.error_counting_z, TPCD_ERROR_WIDE_Z};
    const vi y_code = tpcd_sigma_code(
        crowding * tpcd_shape_variance(y, pad_width * pad, qtot,
                                       vi_ne(flags & (int)TPCD_CLUSTER_SPLIT_PAD, zero)) +
        pad * pad * (TPCD_ERROR_FLOOR_Y + vf_where(edge, vf_all(TPCD_ERROR_EDGE))));
    const vi z_code = tpcd_sigma_code(
        crowding * tpcd_shape_variance(z, time_width * d->cm_per_bin, qtot,
                                       vi_ne(flags & (int)TPCD_CLUSTER_SPLIT_TIME, zero)) +
        d->cm_per_bin * d->cm_per_bin * TPCD_ERROR_FLOOR_Z);
    const vi low_tag = row << 16 | y_code << 8 | vi_where(edge, vi_all(TPCD_TAG_EDGE)) | z_code;
    const vi cell =
        (sector * d->rows + row) * (int32_t)h->cells + tpcd_cells_of(h, vf_load(c->time + first));
    const vi tag = vi_shift_left(sector, 24) | low_tag;
    memcpy(h->tag + first, &tag, sizeof tag); /* the column has spare room */
    tpcd_fill_grid(h, first, count, cell);
}

/* A hit's position for a track whose z counts from `time`, with the cluster's own variances. */
TPCD_INLINE tpcd_point tpcd_hit_point(const tpcd_hits *h, vi hit, vi tag, vf time, vf middle_pad,
                                      vf pad_width)
{
    const tpcd_detector *d = h->detector;
    const vf sign = tpcd_side_sign(d, tpcd_tag_sector(tag));
    const tpcd_point p = {(vf_gather(h->clusters.pad, hit) - middle_pad) * (pad_width * sign),
                          (time - vf_gather(h->clusters.time, hit)) * (d->cm_per_bin * sign),
                          tpcd_coded_variance(tag >> 8), tpcd_coded_variance(tag)};
    return p;
}

typedef struct {
    vi hit, tag;
    vf x, pitch, pad_width;
    tpcd_point point;
} tpcd_placed_hit;

/* The same with its row. If `time` is the electrode's, the hit can be corrected for distortions. */
TPCD_INLINE tpcd_placed_hit tpcd_place_hit(const tpcd_hits *h, vi hit, vf time, bool corrected)
{
    const vi tag = vi_gather(h->tag, hit);
    const tpcd_row_lanes r = tpcd_rows_at(h->detector, tpcd_tag_row(tag));
    tpcd_placed_hit placed = {
        hit,     tag,         r.x,
        r.pitch, r.pad_width, tpcd_hit_point(h, hit, tag, time, r.middle_pad, r.pad_width)};
    if (corrected && h->detector->correction) {
        const tpcd_shift shift = tpcd_correction_at(
            h->detector, tpcd_tag_sector(tag), tpcd_tag_row(tag), placed.point.y, placed.point.z);
        placed.x = placed.x + shift.x;
        placed.point.y = placed.point.y + shift.y;
        placed.point.z = placed.point.z + shift.z;
    }
    return placed;
}

#endif
