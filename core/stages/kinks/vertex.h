/* Where a leg's outer end and another's inner end meet. On a plane x the two differ by Δy and Δz.
 * The vertex lies on the plane with the least
 *
 *   χ² = Δy² / Vy + Δz² / Vz + (x - middle)² / vertex_spread_cm²
 *
 * At a small angle the first two terms hardly depend on x, and the third keeps the vertex near the
 * middle between the ends. */
#ifndef TPCD_CORE_STAGES_KINKS_VERTEX_H
#define TPCD_CORE_STAGES_KINKS_VERTEX_H

#include "core/stages/kinks/parameters.h"
#include "core/stages/merger/match.h"

typedef struct {
    tpcd_track lower, upper; /* at the vertex, in the frame of `upper`; z counts from one time */
    vf y, z;
    vf chi2;            /* of the first two terms */
    vf past[TPCD_ENDS]; /* cm of path: from the vertex to the inner end, and to it from the outer */
    vf sine, cosine;    /* of the angle between the two */
    vm found;
} tpcd_kink_vertex;

TPCD_INLINE vf tpcd_y_slope(const tpcd_track *t)
{
    return t->snp / vf_cosine_of(t->snp);
}

TPCD_INLINE vf tpcd_z_slope(const tpcd_track *t)
{
    return t->tgl / vf_cosine_of(t->snp);
}

TPCD_INLINE vf tpcd_path_per_x(const tpcd_track *t)
{
    return vf_sqrt(1.0F + t->tgl * t->tgl) / vf_cosine_of(t->snp);
}

TPCD_INLINE void tpcd_measure_kink_angle(tpcd_kink_vertex *v)
{
    const vf ay = tpcd_y_slope(&v->lower), az = tpcd_z_slope(&v->lower);
    const vf by = tpcd_y_slope(&v->upper), bz = tpcd_z_slope(&v->upper);
    const vf lengths = tpcd_path_per_x(&v->lower) * tpcd_path_per_x(&v->upper);
    v->cosine = (1.0F + ay * by + az * bz) / lengths;
    v->sine =
        vf_sqrt(vf_square(ay * bz - az * by) + vf_square(az - bz) + vf_square(ay - by)) / lengths;
}

/* None is found for ends on opposite sides. */
TPCD_FN void tpcd_find_kink_vertex(const tpcd_detector *d, const tpcd_legs *legs,
                                   const tpcd_pairs *pairs, tpcd_kink_vertex *v)
{
    const float floor_cm2 = tpcd_kink_parameters.vertex_floor_cm2,
                max_snp = tpcd_fit_parameters.max_snp;
    const float pull =
        1 / (tpcd_kink_parameters.vertex_spread_cm * tpcd_kink_parameters.vertex_spread_cm);
    tpcd_track *lower = &v->lower, *upper = &v->upper;
    tpcd_load_pairs(legs, pairs, lower, upper);
    tpcd_count_from(d, upper, lower->time);
    const vm one_side =
        vf_above(tpcd_side_sign(d, lower->sector) * tpcd_side_sign(d, upper->sector), 0);
    const vm elsewhere = vi_ne(lower->sector, upper->sector);
    v->found = one_side & (vm_not(elsewhere) | tpcd_rotate(d, lower, upper->sector, elsewhere));
    const tpcd_material below = tpcd_search_material(d, lower),
                        above = tpcd_search_material(d, upper);
    const tpcd_track from = *lower, to = *upper;
    const vf middle = 0.5F * (from.x + to.x);
    vf x = middle, wy, wz;
    for (int i = 0;; i++) {
        *lower = from;
        *upper = to;
        v->found = tpcd_transport(d, lower, &below, x, max_snp, v->found) &
                   tpcd_transport(d, upper, &above, x, max_snp, v->found);
        wy = 1.0F / (lower->cyy + upper->cyy + floor_cm2);
        wz = 1.0F / (lower->czz + upper->czz + floor_cm2);
        if (i == tpcd_kink_parameters.vertex_iterations)
            break;
        const vf y_x = tpcd_y_slope(lower) - tpcd_y_slope(upper);
        const vf z_x = tpcd_z_slope(lower) - tpcd_z_slope(upper);
        x = x - ((lower->y - upper->y) * y_x * wy + (lower->z - upper->z) * z_x * wz +
                 (x - middle) * pull) /
                    (y_x * y_x * wy + z_x * z_x * wz + pull);
    }
    const vf dy = upper->y - lower->y, dz = upper->z - lower->z;
    v->y = lower->y + dy * (lower->cyy + 0.5F * floor_cm2) * wy;
    v->z = lower->z + dz * (lower->czz + 0.5F * floor_cm2) * wz;
    v->chi2 = dy * dy * wy + dz * dz * wz;
    v->past[TPCD_OUTER] = (x - from.x) * tpcd_path_per_x(lower);
    v->past[TPCD_INNER] = (to.x - x) * tpcd_path_per_x(upper);
    tpcd_measure_kink_angle(v);
}

/* In GeV/c, for a unit charge. */
TPCD_INLINE vf tpcd_momentum_of(vf qpt, vf tgl)
{
    return vf_sqrt(1.0F + tgl * tgl) /
           vf_max(vf_abs(qpt), vf_all(tpcd_track_parameters.material_min_qpt));
}

#endif
