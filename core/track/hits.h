/* A *hit* is a cluster as tracking sees it: a position with its variances. Clusters are sorted by
 * sector, row and time, so the hits near a point are a short range of successive indices. The
 * *grid* finds that range: it divides each row into cells of time, and holds each cell's first hit.
 *
 * Searches spend their time waiting for memory, so they read only 32 bits a hit, the *packed hit*:
 *
 *   bits 31 to 16:  pad  × TPCD_STEPS_PER_PAD, modulo 2¹⁶
 *   bits 15 to 0:   time × steps_per_bin,      modulo 2¹⁶
 *
 * Since the values wrap round, only a difference from a nearby point has a meaning. Each half is
 * moved by up to 16 steps so that its five lowest bits give the variance on that axis, as a level
 * on a logarithmic scale.
 *
 * The fit would wait for five more of the clusters' columns. So it reads one more word, the hit's
 * *detail*, which restores the position to a whole step and has the charges:
 *
 *   bits 31 to 23:  qmax, and 22 to 14: qtot, as floats of 4 + 5 bits, from 1 to 2¹⁶
 *   bit 13:         whether the cluster is split
 *   bits 12 to 10:  the packed time's next three bits
 *   bits 9 to 5:    the steps by which the packed time was moved, and 4 to 0: the same for the pad
 */
#ifndef TPCD_CORE_TRACK_HITS_H
#define TPCD_CORE_TRACK_HITS_H

#include "core/base/count.h"
#include "core/track/alignment.h"
#include "core/track/errors.h"

#define TPCD_NO_HIT UINT32_MAX
#define TPCD_STEPS_PER_PAD 256.0F
#define TPCD_WRAP_PADS (65536 / TPCD_STEPS_PER_PAD)
/* A difference in pads that is greater than this has wrapped round in a packed hit. */
#define TPCD_ALIAS_PADS (0.5F * TPCD_WRAP_PADS)
/* More than the rounding of a packed hit and of a search window can add up to. */
#define TPCD_ROUNDING_SLACK_STEPS 32.0F

enum {
    TPCD_VARIANCE_LEVELS = 32,
    TPCD_VARIANCE_STEP = (1 << 23) / 3, /* in a float's bits: three levels double a variance */
    TPCD_MAX_STEPS_PER_CELL = 1 << 14,  /* so that the times in a hit range do not wrap */
};

enum {
    TPCD_DETAIL_TIME_SHIFT = 5,
    TPCD_DETAIL_WRAPS_SHIFT = 10,
    TPCD_DETAIL_WRAP_BITS = 3,
    TPCD_DETAIL_SPLIT = 1 << 13,
    TPCD_DETAIL_QTOT_SHIFT = 14,
    TPCD_DETAIL_QMAX_SHIFT = 23,
    TPCD_CHARGE_CODES = 1 << 9,
    TPCD_CHARGE_CODE_SHIFT = 18, /* of a float's bits */
    TPCD_BITS_OF_ONE = 127 << 23,
};

/* A track's hits lie far apart in memory, so every column that is read costs a cache miss. To spare
 * the row and sector columns, a small table has one word for each *block* of 64 successive hits:
 *
 *   (hits on the first hit's row) << 16 | its sector << 8 | its row
 *
 * The block's other hits are on the next row. Where that is not so the word is TPCD_MIXED_BLOCK,
 * and the columns are read after all. */
enum { TPCD_BLOCK_SHIFT = 6, TPCD_BLOCK_HITS = 1 << TPCD_BLOCK_SHIFT, TPCD_MIXED_BLOCK = 0 };

/* The size of the cells depends on the number of hits, which on a GPU only a kernel knows. */
typedef struct {
    uint32_t cells; /* in a row; 0 with no hits */
    float cells_per_bin;
} tpcd_grid_shape;

typedef struct {
    const tpcd_detector *detector;
    tpcd_clusters clusters;
    tpcd_count count;
    uint32_t *packed, *detail; /* by hit */
    uint32_t *block;           /* by block of hits */
    float steps_per_bin;
    int32_t least_variance; /* the variance of level 0, as the bits of a float */

    uint32_t *grid; /* by row of the detector and cell: its first hit; then the number of hits */
    tpcd_grid_shape *shape;
    float first_time, bins; /* the stretch of time that the grid covers */

    uint32_t *owner; /* by hit: `best_track`. The attachment writes it over `detail`. */
    uint32_t *counters;
    bool has_long_rows; /* so long that a window at one end wraps round to the other */
    bool triggered;
    float trigger_time; /* as an electrode time; see time0.h */
} tpcd_hits;

typedef struct {
    vf x, pitch, pad_width, middle_pad; /* this `pitch` is the pads' length, which may be less */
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

/* The signed distance from one packed position to another, along each axis. */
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

/* Whole steps, clamped so that the conversion is defined. */
TPCD_INLINE int32_t tpcd_step_of(float steps)
{
    return (int32_t)tpcd_clamp(steps, -TPCD_MAX_STEPS, TPCD_MAX_STEPS);
}

TPCD_INLINE vi tpcd_steps_of(vf steps)
{
    return vi_of(vf_clamp(steps, -TPCD_MAX_STEPS, TPCD_MAX_STEPS));
}

/* In cm². Only the five lowest bits of `half` are read. */
TPCD_INLINE vf tpcd_unpack_variance(const tpcd_hits *h, vi half)
{
    return vf_from_bits((half & (TPCD_VARIANCE_LEVELS - 1)) * (int)TPCD_VARIANCE_STEP +
                        h->least_variance);
}

/* Rounds by at most 1.6%, and by 0.6% RMS. Given clusters may have any finite charge. */
TPCD_INLINE vi tpcd_pack_charge(vf adc)
{
    const float greatest_adc = 64512; /* the last code's */
    const int32_t half_a_code = 1 << (TPCD_CHARGE_CODE_SHIFT - 1);
    return (vf_bits(vf_clamp(adc, 1, greatest_adc)) + (half_a_code - TPCD_BITS_OF_ONE)) >>
           (int)TPCD_CHARGE_CODE_SHIFT;
}

TPCD_INLINE vf tpcd_unpack_charge(vi detail, int shift)
{
    return vf_from_bits(
        ((detail >> shift & (TPCD_CHARGE_CODES - 1)) << (int)TPCD_CHARGE_CODE_SHIFT) +
        (int)TPCD_BITS_OF_ONE);
}

/* Given clusters may come without charges. Those get the lowest code. */
TPCD_INLINE vm tpcd_has_charge(vi detail, int shift)
{
    return vi_ne(detail >> shift & (TPCD_CHARGE_CODES - 1), vi_all(0));
}

/* Returns each hit's sector << 8 | row. */
TPCD_INLINE vi tpcd_places_of(const tpcd_hits *h, vi hit)
{
    const vi block = vi_gather(h->block, hit >> TPCD_BLOCK_SHIFT);
    if (vm_any(vi_eq(block, vi_all(TPCD_MIXED_BLOCK))))
        return vi_gather_bytes(h->clusters.sector, hit) << 8 |
               vi_gather_bytes(h->clusters.row, hit);
    return (block & 0xffff) + vi_count(vm_not(vi_lt(hit & (TPCD_BLOCK_HITS - 1), block >> 16)));
}

TPCD_INLINE int tpcd_place_of(const tpcd_hits *h, uint32_t hit)
{
    const uint32_t block = h->block[hit >> TPCD_BLOCK_SHIFT];
    if (block == TPCD_MIXED_BLOCK)
        return h->clusters.sector[hit] << 8 | h->clusters.row[hit];
    return (int)(block & 0xffff) + (hit % TPCD_BLOCK_HITS >= block >> 16);
}

typedef struct {
    vi hit, sector, row;
    vf x, pitch, pad_width;
    vm at_edge;              /* on the outermost pads of its row */
    tpcd_point point;        /* with the cluster's own variances */
    tpcd_table_place in_map; /* if there is one */
} tpcd_placed_hit;

TPCD_INLINE void tpcd_correct_hit(const tpcd_detector *d, tpcd_placed_hit *hit, vf time)
{
    const tpcd_shift shift = tpcd_correction_in(d, hit->in_map, time);
    hit->x = hit->x + shift.x;
    hit->point.y = hit->point.y + shift.y;
    hit->point.z = hit->point.z + shift.z;
}

/* Without the correction for distortions. `pads` counts from the row's middle, and `lead` is by how
 * many bins the signal arrives before that of z = 0. */
TPCD_INLINE tpcd_placed_hit tpcd_hit_on_row(const tpcd_hits *h, vi hit, vi packed, vi place,
                                            tpcd_row_lanes r, vf pads, vf lead)
{
    const float edge_pads = tpcd_track_parameters.edge_pads;
    const tpcd_detector *d = h->detector;
    const vi row = place & 0xff, sector = place >> 8;
    const vf sign = tpcd_side_sign(d, sector);
    tpcd_placed_hit placed = {hit,
                              sector,
                              row,
                              r.x,
                              r.pitch,
                              r.pad_width,
                              vf_gt(vf_abs(pads), r.middle_pad - edge_pads),
                              {pads * (r.pad_width * sign), lead * (d->cm_per_bin * sign),
                               tpcd_unpack_variance(h, packed >> 16),
                               tpcd_unpack_variance(h, packed)},
                              {vi_all(0), vf_all(0), vf_all(0)}};
    vf beyond_y = vf_all(0); /* the distance along the row, less y */
    if (tpcd_has_arcs(d)) {
        const vf sine = vf_clamp(vf_arc_sine(placed.point.y / r.x), -1, 1);
        placed.x = r.x * vf_cosine_of(sine);
        beyond_y = placed.point.y - r.x * sine;
        placed.point.y = r.x * sine;
    }
    if (d->alignment) {
        const tpcd_shift shift = tpcd_alignment_at(d, sector, row, placed.point.y);
        placed.x = placed.x + shift.x;
        placed.point.y = placed.point.y + shift.y;
        placed.point.z = placed.point.z + shift.z;
    }
    if (d->correction)
        placed.in_map =
            tpcd_place_in_table(d, sector, row, placed.point.y + beyond_y, placed.point.z);
    return placed;
}

/* A hit's exact position, with z = 0 for a signal that arrives at `time`. It may be `corrected` for
 * distortions only if that is the electrode time, since the map needs the true z. */
TPCD_INLINE tpcd_placed_hit tpcd_place_hit(const tpcd_hits *h, vi hit, vf time, bool corrected)
{
    const vi place = tpcd_places_of(h, hit);
    const tpcd_row_lanes r = tpcd_rows_at(h->detector, place & 0xff);
    tpcd_placed_hit placed = tpcd_hit_on_row(h, hit, vi_gather(h->packed, hit), place, r,
                                             vf_gather(h->clusters.pad, hit) - r.middle_pad,
                                             time - vf_gather(h->clusters.time, hit));
    if (corrected && h->detector->correction)
        tpcd_correct_hit(h->detector, &placed, time);
    return placed;
}

/* What tpcd_place_hit will read. */
TPCD_INLINE void tpcd_prefetch_exact_hit(const tpcd_hits *h, uint32_t hit)
{
    TPCD_PREFETCH(h->packed, hit);
    TPCD_PREFETCH(h->clusters.pad, hit);
    TPCD_PREFETCH(h->clusters.time, hit);
}

/* The position from the packed hit and its detail, uncorrected. `steps` holds the time of a hit
 * within four times min_time_wrap_cm, in steps, and gets this one's. */
TPCD_INLINE tpcd_placed_hit tpcd_unpack_hit(const tpcd_hits *h, vi hit, vi detail, vf time,
                                            vi *steps)
{
    const int level_bits = TPCD_DETAIL_TIME_SHIFT;
    const vi place = tpcd_places_of(h, hit), packed = vi_gather(h->packed, hit);
    const tpcd_row_lanes r = tpcd_rows_at(h->detector, place & 0xff);
    const vi pad = (packed >> 16) + tpcd_wrapped(detail, level_bits);
    const vf pads = h->has_long_rows
                        ? vf_gather(h->clusters.pad, hit) - r.middle_pad
                        : vf_of(tpcd_wrapped(pad - vi_of(r.middle_pad * TPCD_STEPS_PER_PAD), 16)) *
                              (1 / TPCD_STEPS_PER_PAD);
    const vi wraps = detail >> (int)TPCD_DETAIL_WRAPS_SHIFT & ((1 << TPCD_DETAIL_WRAP_BITS) - 1);
    const vi arrival =
        (wraps << 16 | (packed & 0xffff)) + tpcd_wrapped(detail >> level_bits, level_bits);
    *steps = *steps + tpcd_wrapped(arrival - *steps, 16 + TPCD_DETAIL_WRAP_BITS);
    return tpcd_hit_on_row(h, hit, packed, place, r, pads,
                           time - vf_of(*steps) * (1 / h->steps_per_bin));
}

#endif
