/* The kernel that fills the table of core/track/correction.h. The map says where an electron is
 * read out, and the table where it started, so each knot is found by fixed-point iteration. */
#ifndef TPCD_CORE_PIPELINE_MAP_INVERSION_H
#define TPCD_CORE_PIPELINE_MAP_INVERSION_H

#include "core/model/rows.h"
#include "core/track/correction.h"

typedef struct {
    const tpcd_detector *detector; /* with the table's scale and units */
    tpcd_distortion_map map;       /* on the device, with a fourth value at each knot */
    uint16_t *table;               /* the halves of its words */
} tpcd_inversion_args;

/* The knots of a row that differ only in z, in the sector's frame. */
typedef struct {
    vf x, y, side, alpha;
    vi first_circle; /* of the side, in the map */
} tpcd_knot_column;

typedef struct {
    vi low;
    vf beyond; /* from 0 to 1 */
} tpcd_map_interval;

TPCD_INLINE tpcd_map_interval tpcd_interval_at(vf place, int intervals)
{
    place = vf_clamp(place, 0, (float)intervals);
    const vi low = vi_of(vf_min(place, vf_all((float)intervals - 1)));
    const tpcd_map_interval interval = {low, place - vf_of(low)};
    return interval;
}

/* The unscaled dr, r dφ and dz, as tpcd_distortion_at interpolates them. */
TPCD_INLINE void tpcd_map_at(const tpcd_inversion_args *a, vi first_circle, vf radius, vf turns,
                             vf depth, vf *sum)
{
    const tpcd_distortion_map *m = &a->map;
    const float radii_per_cm = (float)(m->radii - 1) / (m->last_radius - m->first_radius);
    const float depths_per_cm = (float)(m->depths - 1) / a->detector->config.drift_length;
    turns = turns + 2.0F;
    const tpcd_map_interval r =
        tpcd_interval_at((radius - m->first_radius) * radii_per_cm, m->radii - 1);
    const tpcd_map_interval phi =
        tpcd_interval_at((turns - vf_of(vi_of(turns))) * (float)m->azimuths, m->azimuths);
    const tpcd_map_interval z = tpcd_interval_at(depth * depths_per_cm, m->depths - 1);
    const vi next_phi = vi_where(vi_lt(phi.low + 1, vi_all(m->azimuths)), phi.low + 1);
    sum[0] = sum[1] = sum[2] = vf_all(0);
    for (int corner = 0; corner < 4; corner++) {
        const int i = corner & 1, j = corner >> 1;
        const vi line = (first_circle + r.low + i) * m->azimuths + (j ? next_phi : phi.low);
        const vf weight = (i ? r.beyond : 1.0F - r.beyond) * (j ? phi.beyond : 1.0F - phi.beyond);
        vf near[4], far[4];
        vf_gather_four(m->shift, line * m->depths + z.low, near);
        vf_gather_four(m->shift + 4, line * m->depths + z.low, far);
        for (int axis = 0; axis < 3; axis++)
            sum[axis] =
                vf_fma(weight, vf_fma(z.beyond, far[axis] - near[axis], near[axis]), sum[axis]);
    }
}

/* The correction of an electron that starts at the knot plus `guess`. */
TPCD_INLINE tpcd_shift tpcd_improve_correction(const tpcd_inversion_args *a,
                                               const tpcd_knot_column *c, vf z, float scale,
                                               tpcd_shift guess)
{
    const vf least = vf_all(1e-6F), x = c->x + guess.x, y = c->y + guess.y;
    const vf radius = vf_sqrt(vf_max(x * x + y * y, least)), per_radius = 1.0F / radius;
    const vf half_sine = vf_clamp(y / vf_sqrt(vf_max(2.0F * radius * (radius + x), least)), -1, 1);
    const vf turns = vf_fma(2.0F * half_sine, vf_arc_ratio(half_sine), c->alpha) * (0.5F / TPCD_PI);
    vf shift[3];
    tpcd_map_at(a, c->first_circle, radius, turns, (z + guess.z) * c->side, shift);
    vf outward = shift[0] * scale, sideways = shift[1] * scale;
    if (a->detector->config.distortions_as_o2) { /* t is the tangent of half the turn */
        const vf half = vf_clamp(0.5F * sideways * per_radius, -1, 1), square = half * half;
        const vf t = half * (1.0F + square * (1.0F / 3 + square * (2.0F / 15)));
        const vf arm = (radius + outward) / (1.0F + t * t);
        outward = arm * (1.0F - t * t) - radius;
        sideways = 2.0F * arm * t;
    }
    const tpcd_shift better = {(sideways * y - outward * x) * per_radius,
                               -(outward * y + sideways * x) * per_radius, -shift[2] * scale};
    return better;
}

TPCD_FN tpcd_shift tpcd_find_correction(const tpcd_inversion_args *a, const tpcd_knot_column *c,
                                        vf z, float scale, tpcd_shift guess)
{
    const int max_steps = 30;
    const float close_cm = 3e-3F;
    vm open = vm_all(true);
    for (int step = 0; step < max_steps && vm_any(open); step++) {
        const tpcd_shift better = tpcd_improve_correction(a, c, z, scale, guess);
        const vf change = tpcd_shift_size(tpcd_shift_plus(better, vf_all(-1), guess));
        tpcd_take_shift(open, &guess, better);
        open = open & vf_above(change, close_cm);
    }
    return guess;
}

TPCD_INLINE vi tpcd_in_units(vf cm, float unit, int most)
{
    const float limit = (float)most;
    return vi_of(vf_clamp(cm * (1 / unit), -limit, limit) + (limit + 0.5F)) - most;
}

/* A knot begins one cell, which also gets its b, and ends the cell before. */
TPCD_INLINE void tpcd_store_knots(const tpcd_inversion_args *a, vi cell, vi across, vm live,
                                  tpcd_shift c, tpcd_shift b)
{
    enum { HALVES = 2 * TPCD_CORRECTION_CELL_WORDS, MASK = (1 << TPCD_SCALE_TERM_BITS) - 1 };
    const tpcd_detector *d = a->detector;
    const vf of_c[3] = {c.x, c.y, c.z}, of_b[3] = {b.x, b.y, b.z};
    const size_t strip_halves = (size_t)d->rows * TPCD_CORRECTION_ALONG * HALVES;
    vi value[3], term = vi_all(0);
    for (int axis = 0; axis < 3; axis++) {
        value[axis] = tpcd_in_units(of_c[axis], d->correction_unit, INT16_MAX);
        term = term | (tpcd_in_units(of_b[axis], d->scale_term_unit, MASK / 2) & (int)MASK)
                          << axis * TPCD_SCALE_TERM_BITS;
    }
    TPCD_EACH_LANE (lane) {
        if (!vm_lane(live, lane))
            continue;
        const size_t own = (size_t)TPCD_LANE(cell, lane) * HALVES, before = own - strip_halves;
        if (TPCD_LANE(across, lane) > 0)
            for (size_t axis = 0; axis < 3; axis++)
                a->table[before + 2 * axis + 1] = (uint16_t)TPCD_LANE(value[axis], lane);
        if (TPCD_LANE(across, lane) == TPCD_CORRECTION_CELLS_ACROSS)
            continue;
        for (size_t axis = 0; axis < 3; axis++)
            a->table[own + 2 * axis] = (uint16_t)TPCD_LANE(value[axis], lane);
        a->table[own + HALVES - 2] = (uint16_t)TPCD_LANE(term, lane);
        a->table[own + HALVES - 1] = (uint16_t)(TPCD_LANE(term, lane) >> 16);
    }
}

/* An item is a column. It is walked from the pads, where little has drifted, to the electrode, and
 * the knots so far give the next its guess. b comes from a second solution at a smaller scale. */
TPCD_FN void tpcd_invert_map(const tpcd_inversion_args *a, uint32_t first, uint32_t count)
{
    const float r = 0.9F;
    const tpcd_detector *d = a->detector;
    vm live;
    const vi item = vi_items(first, count, &live);
    const vi strip = item / d->rows, row = item - strip * d->rows;
    const vi sector = strip / (int)TPCD_CORRECTION_ACROSS;
    const vi across = strip - sector * (int)TPCD_CORRECTION_ACROSS;
    tpcd_knot_column column = {vf_gather(d->row_x, row),
                               (vf_of(across) - 0.5F * TPCD_CORRECTION_CELLS_ACROSS) /
                                   vf_gather(d->correction_knots_per_cm, row),
                               tpcd_side_sign(d, sector), vf_gather(d->alpha, sector),
                               sector / d->config.sectors_per_side * a->map.radii};
    TPCD_EACH_LANE (lane) {
        const tpcd_xy point = tpcd_point_on_row(d->config.row_shape, TPCD_LANE(column.x, lane),
                                                TPCD_LANE(column.y, lane));
        TPCD_LANE(column.x, lane) = point.x;
        TPCD_LANE(column.y, lane) = point.y;
    }
    const float z_step = d->config.drift_length / (TPCD_CORRECTION_ALONG - 1);
    tpcd_shift c = tpcd_no_shift(), b = c, c_step = c, b_step = c;
    for (int along = TPCD_CORRECTION_ALONG - 1; along >= 0; along--) {
        const vf z = column.side * (z_step * (float)along), one = vf_all(1);
        const tpcd_shift found =
            tpcd_find_correction(a, &column, z, d->table_scale, tpcd_shift_plus(c, one, c_step));
        const tpcd_shift b_guess = tpcd_shift_plus(b, one, b_step);
        const tpcd_shift smaller = tpcd_find_correction(
            a, &column, z, r * d->table_scale,
            tpcd_scaled(tpcd_shift_plus(found, vf_all(r - 1), b_guess), vf_all(r)));
        const tpcd_shift term =
            tpcd_scaled(tpcd_shift_plus(found, vf_all(-1 / r), smaller), vf_all(1 / (1 - r)));
        if (along < TPCD_CORRECTION_ALONG - 1) {
            c_step = tpcd_shift_plus(found, -one, c);
            b_step = tpcd_shift_plus(term, -one, b);
        }
        c = found;
        b = term;
        tpcd_store_knots(a, tpcd_table_cell(d, sector, row, across, vi_all(along)), across, live, c,
                         b);
    }
}

#endif
