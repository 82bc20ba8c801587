/* Clusters as tracking sees them. They are already ordered by row and time, so the grid is one
 * table of offsets, and the hits near a point are a short run.
 *
 * Searches are bound by memory, so they read one word a hit, its *code*: the pad in the high half
 * and the time in the low, both in fine steps and wrapping round. Only differences from a nearby
 * point mean anything. The five lowest bits of each half also give the variance on that axis. */
#ifndef TPCD_CORE_TRACK_HITS_H
#define TPCD_CORE_TRACK_HITS_H

#include "core/base/count.h"
#include "core/track/correction.h"
#include "core/track/errors.h"

#define TPCD_NO_HIT UINT32_MAX
#define TPCD_STEPS_PER_PAD 256.0F
#define TPCD_ALIAS_PADS (0.5F * (float)TPCD_MAX_PADS) /* any further, and a code has wrapped */
#define TPCD_ROUNDING_SLACK_STEPS 32.0F /* more than a code and a window can be off by rounding */

enum {
    TPCD_VARIANCE_LEVELS = 32,
    TPCD_VARIANCE_STEP = (1 << 23) / 3, /* in a float's bits: three codes double the variance */
    TPCD_MAX_STEPS_PER_CELL = 1 << 14,  /* so that the times in a run do not wrap */
};

/* A track's hits lie far apart, so each column that it reads costs a wait. A word for a block of
 * hits spares two of them: it has the first hit's row and sector, a byte each, and above them how
 * many hits are on that row. The others are on the next, unless the block is mixed. */
enum { TPCD_BLOCK_SHIFT = 6, TPCD_BLOCK_HITS = 1 << TPCD_BLOCK_SHIFT, TPCD_MIXED_BLOCK = 0 };

/* It follows the number of hits, so a kernel chooses it. */
typedef struct {
    uint32_t cells; /* in a row; 0 with no hits */
    float cells_per_bin;
} tpcd_grid_shape;

typedef struct {
    const tpcd_detector *detector;
    tpcd_clusters clusters;
    tpcd_count count;
    uint32_t *packed;
    uint32_t *block;
    float steps_per_bin;
    int32_t least_variance; /* the float bits of code 0's */

    uint32_t *grid; /* by row of the detector and cell of time: its first hit; and the count last */
    tpcd_grid_shape *shape;
    float first_time, bins; /* that it spans */

    uint32_t *owner; /* by hit: first the tracker's weights, and in the end `best_track` */
    uint32_t *counters;
    bool has_long_rows; /* on which a window can reach round to the pads at the other end */
    bool triggered;
    float trigger_time; /* as an electrode time */
} tpcd_hits;

typedef struct {
    vf x, pitch, pad_width, middle_pad;
} tpcd_row_lanes;

TPCD_INLINE tpcd_row_lanes tpcd_rows_at(const tpcd_detector *d, vi row)
{
    vf values[4];
    vf_gather_four(d->row_shape[0], row, values);
    const tpcd_row_lanes r = {values[0], values[1], values[2], values[3]};
    return r;
}

/* Times outside the grid go to the nearer end. */
TPCD_INLINE uint32_t tpcd_cell_of(const tpcd_hits *h, float time)
{
    return (uint32_t)(int32_t)tpcd_clamp((time - h->first_time) * h->shape->cells_per_bin, 0,
                                         (float)(h->shape->cells - 1));
}

TPCD_INLINE vi tpcd_cells_of(const tpcd_hits *h, vf time)
{
    return vi_of(vf_clamp((time - h->first_time) * h->shape->cells_per_bin, 0,
                          (float)(h->shape->cells - 1)));
}

TPCD_INLINE uint32_t tpcd_row_begin(const tpcd_hits *h, uint32_t all_row)
{
    return h->grid[(size_t)all_row * h->shape->cells];
}

TPCD_INLINE int32_t tpcd_pad_steps(uint32_t packed, uint32_t from)
{
    return (int16_t)((packed >> 16) - (from >> 16));
}

TPCD_INLINE int32_t tpcd_time_steps(uint32_t packed, uint32_t from)
{
    return (int16_t)(packed - from);
}

TPCD_INLINE uint32_t tpcd_pack_steps(int32_t pad_steps, int32_t time_steps)
{
    return (uint32_t)pad_steps << 16 | ((uint32_t)time_steps & 0xffff);
}

TPCD_INLINE vi tpcd_pack_steps_in_lanes(vi pad_steps, vi time_steps)
{
    return vi_shift_left(pad_steps, 16) | (time_steps & 0xffff);
}

#define TPCD_MAX_STEPS 1e9F

TPCD_INLINE int32_t tpcd_step_of(float steps)
{
    return (int32_t)tpcd_clamp(steps, -TPCD_MAX_STEPS, TPCD_MAX_STEPS);
}

TPCD_INLINE vi tpcd_steps_of(vf steps)
{
    return vi_of(vf_clamp(steps, -TPCD_MAX_STEPS, TPCD_MAX_STEPS));
}

TPCD_INLINE vf tpcd_unpack_variance(const tpcd_hits *h, vi half)
{
    return vf_from_bits((half & (TPCD_VARIANCE_LEVELS - 1)) * (int)TPCD_VARIANCE_STEP +
                        h->least_variance);
}

/* The hits' rows, and their sectors in the byte above. */
TPCD_INLINE vi tpcd_places_of(const tpcd_hits *h, vi hit)
{
    const vi block = vi_gather(h->block, hit >> TPCD_BLOCK_SHIFT);
    if (vm_any(vi_eq(block, vi_all(TPCD_MIXED_BLOCK))))
        return vi_gather_bytes(h->clusters.sector, hit) << 8 |
               vi_gather_bytes(h->clusters.row, hit);
    return (block & 0xffff) + vi_count(vm_not(vi_lt(hit & (TPCD_BLOCK_HITS - 1), block >> 16)));
}

typedef struct {
    vi hit, sector, row;
    vf x, pitch, pad_width;
    vm at_edge;
    tpcd_point point; /* with the cluster's own variances */
} tpcd_placed_hit;

/* A hit's exact position for a track whose z counts from `time`. If that is the electrode time,
 * the hit can be corrected for distortions. */
TPCD_INLINE tpcd_placed_hit tpcd_place_hit(const tpcd_hits *h, vi hit, vf time, bool corrected)
{
    const float edge_pads = 1.5F;
    const tpcd_detector *d = h->detector;
    const vi place = tpcd_places_of(h, hit), row = place & 0xff, sector = place >> 8;
    const vi packed = vi_gather(h->packed, hit);
    const tpcd_row_lanes r = tpcd_rows_at(d, row);
    const vf sign = tpcd_side_sign(d, sector),
             pads = vf_gather(h->clusters.pad, hit) - r.middle_pad;
    tpcd_placed_hit placed = {hit,
                              sector,
                              row,
                              r.x,
                              r.pitch,
                              r.pad_width,
                              vf_gt(vf_abs(pads), r.middle_pad - edge_pads),
                              {pads * (r.pad_width * sign),
                               (time - vf_gather(h->clusters.time, hit)) * (d->cm_per_bin * sign),
                               tpcd_unpack_variance(h, packed >> 16),
                               tpcd_unpack_variance(h, packed)}};
    if (corrected && d->correction) {
        const tpcd_shift shift = tpcd_correction_at(d, sector, row, placed.point.y, placed.point.z);
        placed.x = placed.x + shift.x;
        placed.point.y = placed.point.y + shift.y;
        placed.point.z = placed.point.z + shift.z;
    }
    return placed;
}

#endif
