/* Whether two leg ends can be one particle. The *connecting helix* is the unseen path from one to
 * the other. Its length sets the scattering and the energy loss that may lie between them, and with
 * those the two ends are compared by a χ². docs/loopers.md has the equations. One end `a`
 * meets another `b` in each lane. */
#ifndef TPCD_CORE_STAGES_LOOPERS_CONNECTION_H
#define TPCD_CORE_STAGES_LOOPERS_CONNECTION_H

#include "core/stages/loopers/end_helix.h"

typedef struct {
    vf centre_x, centre_y, radius; /* cm */
    vf turn;                       /* rad, in the first end's sense of rotation */
    vf arc;                        /* cm, in the transverse plane */
    vf tgl;
    vf lag; /* bins from the first end's signal to the second's */
} tpcd_connecting_helix;

TPCD_INLINE vm tpcd_on_same_side(const tpcd_end_helix *a, const tpcd_end_helices *b)
{
    return vf_above(b->side * a->side, 0);
}

/* The turning angle comes from the ends' positions. One whole turn is added if their drift times
 * differ by more than that angle and half a turn can explain. */
TPCD_INLINE tpcd_connecting_helix tpcd_connect_ends(const tpcd_detector *d, const tpcd_end_helix *a,
                                                    const tpcd_end_helices *b)
{
    const float full_turn = 2 * TPCD_PI, min_weight = tpcd_looper_parameters.helix_min_weight;
    const vf sum = a->curvature_variance + b->curvature_variance;
    const vf b_weight = min_weight + (1 - 2 * min_weight) * a->curvature_variance / sum;
    tpcd_connecting_helix helix;
    helix.centre_x = a->centre_x + b_weight * (b->centre_x - a->centre_x);
    helix.centre_y = a->centre_y + b_weight * (b->centre_y - a->centre_y);
    helix.radius = (1.0F - b_weight) / fabsf(a->curvature) + b_weight / vf_abs(b->curvature);
    helix.tgl = 0.5F * (a->tgl - b->tgl);
    helix.lag = b->time - a->time + b->lag - a->lag;

    const vf ax = a->x - helix.centre_x, ay = a->y - helix.centre_y;
    const vf bx = b->x - helix.centre_x, by = b->y - helix.centre_y;
    vf turn = vf_angle(ax * by - ay * bx, ax * bx + ay * by) * (a->curvature > 0 ? 1.0F : -1.0F);
    turn = turn +
           vf_where(vf_below(turn, -tpcd_looper_parameters.helix_overlap_rad), vf_all(full_turn));
    const vf z_per_rad = vf_abs(helix.tgl) * helix.radius;
    const vm missed = tpcd_on_same_side(a, b) &
                      vf_above(z_per_rad * full_turn, tpcd_looper_parameters.helix_min_pitch_cm) &
                      vf_gt(vf_abs(helix.lag) * d->cm_per_bin, z_per_rad * (turn + TPCD_PI));
    helix.turn = turn + vf_where(missed, vf_all(full_turn));
    helix.arc = helix.turn * helix.radius;
    return helix;
}

/* The electrode time T of a helix that crosses the electrode, in bins after the first end's `time`.
 * The ends' signals arrive at t_a and t_b, and their distances from the electrode add up to the
 * helix's rise: v (T - t_a) + v (T - t_b) = |tgl| arc. */
TPCD_INLINE vf tpcd_electrode_lag_of(const tpcd_detector *d, const tpcd_end_helix *a,
                                     tpcd_connecting_helix helix)
{
    return a->lag + 0.5F * (helix.lag + vf_abs(helix.tgl) * helix.arc / d->cm_per_bin);
}

/* Whether the helix gets to its point nearest to the beam line, or with `outward` to its furthest.
 */
TPCD_INLINE vm tpcd_reaches_extreme(const tpcd_end_helix *a, tpcd_connecting_helix helix,
                                    bool outward)
{
    const float heading = (a->x * a->centre_y - a->y * a->centre_x) * a->curvature;
    const bool heads_there = outward ? heading > 0 : heading < 0;
    return vf_above(helix.turn, heads_there ? tpcd_looper_parameters.wall_min_turn_rad : TPCD_PI);
}

TPCD_INLINE vf tpcd_centre_distance(tpcd_connecting_helix helix)
{
    return vf_sqrt(helix.centre_x * helix.centre_x + helix.centre_y * helix.centre_y);
}

/* The radiation lengths of wall on the helix. One that dips inside the first row passes the inner
 * wall twice. */
TPCD_INLINE vf tpcd_wall_on(const tpcd_detector *d, const tpcd_end_helix *a,
                            tpcd_connecting_helix helix)
{
    const vm dips = vf_below(vf_abs(tpcd_centre_distance(helix) - helix.radius), d->row_x[0]);
    return vf_where(dips & tpcd_reaches_extreme(a, helix, false),
                    vf_all(2 * d->config.wall_thickness));
}

/* The radiation lengths beyond the last row, on the way out and back. */
TPCD_INLINE vf tpcd_outer_material_on(const tpcd_detector *d, const tpcd_end_helix *a,
                                      tpcd_connecting_helix helix)
{
    const float last_row = d->row_x[d->rows - 1];
    const vf beyond = tpcd_centre_distance(helix) + helix.radius - last_row;
    const vf depth = vf_clamp(beyond / (tpcd_looper_parameters.outer_depth * last_row), 0, 1);
    return vf_where(tpcd_reaches_extreme(a, helix, true),
                    2 * d->config.outer_thickness * depth * depth);
}

typedef struct {
    vf chi2;
    vf log_determinant; /* ln of the product of the five variances */
} tpcd_end_comparison;

/* Compares the centres in x and y, the curvatures, tgl and z, each as an independent Gaussian. */
TPCD_INLINE tpcd_end_comparison tpcd_compare_ends(const tpcd_detector *d, const tpcd_end_helix *a,
                                                  const tpcd_end_helices *b,
                                                  tpcd_connecting_helix helix)
{
    const float curvature_floor = tpcd_looper_parameters.curvature_floor;
    const float loss_uncertainty = tpcd_looper_parameters.loss_uncertainty;
    const float centre_shift = tpcd_looper_parameters.centre_shift_per_loss;
    const vf secant2 = 1.0F + helix.tgl * helix.tgl, tgl2 = secant2 - 1.0F, arc = vf_abs(helix.arc);
    const vf outer = tpcd_outer_material_on(d, a, helix);
    const vf wall = tpcd_wall_on(d, a, helix) + outer, radius2 = helix.radius * helix.radius;

    /* The squared scattering angle and the relative loss of momentum between the ends. */
    const vf angle2 = vf_max(vf_all(a->angle_variance), b->angle_variance) *
                      (arc * vf_sqrt(secant2) / d->config.radiation_length + wall);
    const vf loss_per_cm = vf_max(vf_all(a->loss), b->loss);
    const vf loss = loss_per_cm * (arc + wall * tpcd_looper_parameters.wall_gas_cm_per_x0);
    const vf outer_sigma = loss_per_cm * outer * tpcd_looper_parameters.wall_gas_cm_per_x0 *
                           tpcd_looper_parameters.outer_loss_uncertainty;

    /* The variances of the curvature and of the radius are relative. */
    const vf measured =
        a->curvature_variance + b->curvature_variance + angle2 * tgl2 + outer_sigma * outer_sigma;
    const vf curvature_variance = measured + curvature_floor * curvature_floor +
                                  loss_uncertainty * loss_uncertainty * loss * loss;
    const vf phi_variance = a->phi_variance + b->phi_variance + angle2 * secant2;
    const vf tgl_variance = a->tgl_variance + b->tgl_variance + angle2 * secant2 * secant2;
    const vf radius_variance = measured + centre_shift * centre_shift * loss * loss;
    const vf centre_variance =
        radius2 * (phi_variance + radius_variance) + tpcd_looper_parameters.centre_floor_cm2;
    const vf z_variance = a->z_variance + b->z_variance +
                          arc * arc * (tgl_variance + tgl2 * radius_variance) / 4.0F +
                          tgl2 * centre_variance;

    /* Which way the particle flew is not known yet, so either leg may have lost the momentum. */
    const vf dcurvature =
        vf_abs(2.0F * (a->curvature + b->curvature) / (a->curvature - b->curvature)) - loss;
    const vf dx = a->centre_x - b->centre_x, dy = a->centre_y - b->centre_y, dtgl = a->tgl + b->tgl;
    /* Across the electrode the unknown collision time can absorb any difference in z, as long as
     * neither end comes to lie beyond the electrode. A match is then spread over the whole rise. */
    const vf rise = -a->side * helix.tgl * helix.arc, seen = helix.lag * d->cm_per_bin;
    const vm same_side = tpcd_on_same_side(a, b);
    const vf dz = vf_select(same_side, seen - rise, vf_max(vf_abs(seen) - rise, vf_all(0)));
    const vf z_spread = z_variance + vf_where(vm_not(same_side), rise * rise);
    const tpcd_end_comparison comparison = {
        (dx * dx + dy * dy) / centre_variance + dcurvature * dcurvature / curvature_variance +
            dtgl * dtgl / tgl_variance + dz * dz / z_variance,
        vf_log(centre_variance * centre_variance * curvature_variance * tgl_variance * z_spread)};
    return comparison;
}

#endif
