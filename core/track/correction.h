/* Corrects positions for drift distortions. For each row the map is a grid over the distance along
 * it and |z| as they are read out, and is interpolated bilinearly.
 *
 * The table holds the correction c at one scale of the map. At r times that scale an electron that
 * is read out at the same place has started elsewhere, so the correction is not r c. To first order
 * it is r (c + (r - 1) b), with b = (c·∇) c.
 *
 * Lookups are bound by loads, so one load of 16 bytes gives a *cell*: all that a line of constant z
 * has between two knots. A track steps from row to row, so the rows' cells lie side by side. */
#ifndef TPCD_CORE_TRACK_CORRECTION_H
#define TPCD_CORE_TRACK_CORRECTION_H

#include "core/track/state.h"

/* A cell has a word for each of c's x, y and z, whose lower and upper halves are the values at its
 * two knots, in `correction_unit`. The fourth has b's three at the first, in `scale_term_unit`. All
 * are signed. */
enum {
    TPCD_CORRECTION_CELLS_ACROSS = TPCD_CORRECTION_ACROSS - 1,
    TPCD_CORRECTION_CELLS = TPCD_CORRECTION_CELLS_ACROSS * TPCD_CORRECTION_ALONG, /* of a row */
    TPCD_CORRECTION_CELL_WORDS = 4,
    TPCD_SCALE_TERM_BITS = 10,
};

/* True position minus that read out, in the sector's frame. */
typedef struct {
    vf x, y, z;
} tpcd_shift;

TPCD_INLINE tpcd_shift tpcd_no_shift(void)
{
    const tpcd_shift none = {vf_all(0), vf_all(0), vf_all(0)};
    return none;
}

TPCD_INLINE tpcd_shift tpcd_scaled(tpcd_shift s, vf factor)
{
    const tpcd_shift scaled = {s.x * factor, s.y * factor, s.z * factor};
    return scaled;
}

/* a + factor b */
TPCD_INLINE tpcd_shift tpcd_shift_plus(tpcd_shift a, vf factor, tpcd_shift b)
{
    const tpcd_shift sum = {vf_fma(factor, b.x, a.x), vf_fma(factor, b.y, a.y),
                            vf_fma(factor, b.z, a.z)};
    return sum;
}

TPCD_INLINE vf tpcd_shift_size(tpcd_shift s)
{
    return vf_abs(s.x) + vf_abs(s.y) + vf_abs(s.z);
}

TPCD_INLINE void tpcd_take_shift(vm lanes, tpcd_shift *to, tpcd_shift from)
{
    to->x = vf_select(lanes, from.x, to->x);
    to->y = vf_select(lanes, from.y, to->y);
    to->z = vf_select(lanes, from.z, to->z);
}

TPCD_INLINE vi tpcd_table_cell(const tpcd_detector *d, vi sector, vi row, vi across, vi along)
{
    const vi strip = sector * (int)TPCD_CORRECTION_CELLS_ACROSS + across;
    return (strip * (int)TPCD_CORRECTION_ALONG + along) * d->rows + row;
}

typedef struct {
    vi cell;
    vf across, along; /* from 0 to 1, toward the next knots */
} tpcd_table_place;

TPCD_INLINE tpcd_table_place tpcd_place_in_table(const tpcd_detector *d, vi sector, vi row, vf y,
                                                 vf z)
{
    const float last_across = TPCD_CORRECTION_ACROSS - 1, last_along = TPCD_CORRECTION_ALONG - 1;
    const vf across =
        vf_clamp(vf_fma(y, vf_gather(d->correction_knots_per_cm, row), vf_all(0.5F * last_across)),
                 0, last_across);
    const vf along = vf_clamp(z * tpcd_side_sign(d, sector) * (last_along / d->config.drift_length),
                              0, last_along);
    const vi i = vi_of(vf_min(across, vf_all(last_across - 1)));
    const vi j = vi_of(vf_min(along, vf_all(last_along - 1)));
    const tpcd_table_place place = {tpcd_table_cell(d, sector, row, i, j), across - vf_of(i),
                                    along - vf_of(j)};
    return place;
}

TPCD_INLINE vf tpcd_value_in_cell(vf word, vf across)
{
    const vi bits = vf_bits(word);
    const vf first = vf_of(tpcd_wrapped(bits, 16));
    return vf_fma(across, vf_of(bits >> 16) - first, first);
}

TPCD_INLINE vf tpcd_scale_term_in_cell(vf word, int axis)
{
    return vf_of(tpcd_wrapped(vf_bits(word) >> axis * TPCD_SCALE_TERM_BITS, TPCD_SCALE_TERM_BITS));
}

/* of_c c, and `with_b` plus of_b b. */
TPCD_INLINE tpcd_shift tpcd_read_table(const tpcd_detector *d, tpcd_table_place at, vf of_c,
                                       bool with_b, vf of_b)
{
    vf near[TPCD_CORRECTION_CELL_WORDS], far[TPCD_CORRECTION_CELL_WORDS], value[3];
    vf_gather_four(d->correction, at.cell, near);
    vf_gather_four(d->correction + (size_t)d->rows * TPCD_CORRECTION_CELL_WORDS, at.cell, far);
    for (int axis = 0; axis < 3; axis++) {
        const vf c = tpcd_value_in_cell(near[axis], at.across);
        value[axis] = vf_fma(at.along, tpcd_value_in_cell(far[axis], at.across) - c, c) *
                      (of_c * d->correction_unit);
        if (with_b) {
            const vf b = tpcd_scale_term_in_cell(near[3], axis);
            value[axis] = vf_fma(vf_fma(at.along, tpcd_scale_term_in_cell(far[3], axis) - b, b),
                                 of_b * d->scale_term_unit, value[axis]);
        }
    }
    const tpcd_shift shift = {value[0], value[1], value[2]};
    return shift;
}

/* The map's scale for tracks of an electrode time. */
TPCD_INLINE vf tpcd_scale_at(const tpcd_detector *d, vf time)
{
    const tpcd_scale_knots *k = &d->scale;
    if (!k->intervals)
        return vf_all(k->value[0]);
    const vf place = vf_clamp((time - k->first_time) * (1 / k->step_bins), 0, (float)k->intervals);
    const vi knot = vi_of(vf_min(place, vf_all((float)k->intervals - 1)));
    const vf before = vf_gather(k->value, knot);
    return vf_fma(place - vf_of(knot), vf_gather(k->value + 1, knot) - before, before);
}

/* For a track of that electrode time. */
TPCD_INLINE tpcd_shift tpcd_correction_in(const tpcd_detector *d, tpcd_table_place at, vf time)
{
    if (!d->rescaled)
        return tpcd_read_table(d, at, vf_all(1), false, vf_all(0));
    const vf r = tpcd_scale_at(d, time) * (1 / d->table_scale);
    return tpcd_read_table(d, at, r, true, r * (r - 1.0F));
}

/* At the position that was read out. */
TPCD_FN tpcd_shift tpcd_correction_at(const tpcd_detector *d, vi sector, vi row, vf y, vf z,
                                      vf time)
{
    return tpcd_correction_in(d, tpcd_place_in_table(d, sector, row, y, z), time);
}

/* The correction's derivative by the scale. */
TPCD_FN tpcd_shift tpcd_correction_per_scale(const tpcd_detector *d, tpcd_table_place at, vf time)
{
    const float per_scale = 1 / d->table_scale;
    const vf r = tpcd_scale_at(d, time) * per_scale;
    return tpcd_read_table(d, at, vf_all(per_scale), true, (2.0F * r - 1.0F) * per_scale);
}

TPCD_INLINE void tpcd_prefetch_correction(const tpcd_detector *d, tpcd_table_place at)
{
    const uint32_t *table = (const uint32_t *)d->correction;
    const vi word = at.cell * (int)TPCD_CORRECTION_CELL_WORDS;
    vi_prefetch(table, word);
    vi_prefetch(table + (size_t)d->rows * TPCD_CORRECTION_CELL_WORDS, word);
}

#endif
