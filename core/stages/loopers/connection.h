/* Whether two leg ends can be one particle. The *connecting helix* is the unseen path from one to
 * the other. Its length sets the scattering and the energy loss that may lie between them, and with
 * those the two ends are compared by a χ². docs/loopers.md has the equations. */
#ifndef TPCD_CORE_STAGES_LOOPERS_CONNECTION_H
#define TPCD_CORE_STAGES_LOOPERS_CONNECTION_H

#include "core/stages/loopers/end_helix.h"

typedef struct {
    float centre_x, centre_y, radius; /* cm */
    float turn;                       /* rad, in the first end's sense of rotation */
    float arc;                        /* cm, in the transverse plane */
    float tgl;
    float lag; /* bins from the first end's signal to the second's */
} tpcd_connecting_helix;

/* The turning angle comes from the ends' positions. One whole turn is added if their drift times
 * differ by more than that angle and half a turn can explain. */
TPCD_FN tpcd_connecting_helix tpcd_connect_ends(const tpcd_detector *d, const tpcd_end_helix *a,
                                                const tpcd_end_helix *b)
{
    const float full_turn = 2 * TPCD_PI, min_weight = tpcd_looper_parameters.helix_min_weight;
    const float sum = a->curvature_variance + b->curvature_variance;
    const float b_weight = min_weight + (1 - 2 * min_weight) * a->curvature_variance / sum;
    tpcd_connecting_helix helix;
    helix.centre_x = a->centre_x + b_weight * (b->centre_x - a->centre_x);
    helix.centre_y = a->centre_y + b_weight * (b->centre_y - a->centre_y);
    helix.radius = (1 - b_weight) / fabsf(a->curvature) + b_weight / fabsf(b->curvature);
    helix.tgl = 0.5F * (a->tgl - b->tgl);
    helix.lag = b->time - a->time + b->lag - a->lag;

    const float ax = a->x - helix.centre_x, ay = a->y - helix.centre_y;
    const float bx = b->x - helix.centre_x, by = b->y - helix.centre_y;
    helix.turn =
        tpcd_angle(ax * by - ay * bx, ax * bx + ay * by) * (a->curvature > 0 ? 1.0F : -1.0F);
    helix.turn += helix.turn < -tpcd_looper_parameters.helix_overlap_rad ? full_turn : 0;
    const float z_per_rad = fabsf(helix.tgl) * helix.radius;
    if (a->side == b->side && z_per_rad * full_turn > tpcd_looper_parameters.helix_min_pitch_cm &&
        fabsf(helix.lag) * d->cm_per_bin > z_per_rad * (helix.turn + TPCD_PI))
        helix.turn += full_turn;
    helix.arc = helix.turn * helix.radius;
    return helix;
}

/* The electrode time T of a helix that crosses the electrode, in bins after the first end's `time`.
 * The ends' signals arrive at t_a and t_b, and their distances from the electrode add up to the
 * helix's rise: v (T - t_a) + v (T - t_b) = |tgl| arc. */
TPCD_FN float tpcd_electrode_lag_of(const tpcd_detector *d, const tpcd_end_helix *a,
                                    tpcd_connecting_helix helix)
{
    return a->lag + 0.5F * (helix.lag + fabsf(helix.tgl) * helix.arc / d->cm_per_bin);
}

/* The radiation lengths of wall on the helix. One that dips inside the first row passes the inner
 * wall twice. */
TPCD_FN float tpcd_wall_on(const tpcd_detector *d, const tpcd_end_helix *a,
                           tpcd_connecting_helix helix)
{
    const float centre = sqrtf(helix.centre_x * helix.centre_x + helix.centre_y * helix.centre_y);
    const bool heads_inward = (a->x * a->centre_y - a->y * a->centre_x) * a->curvature < 0;
    const bool passes = fabsf(centre - helix.radius) < d->row_x[0] &&
                        (helix.turn > TPCD_PI ||
                         (heads_inward && helix.turn > tpcd_looper_parameters.wall_min_turn_rad));
    return passes ? 2 * d->config.wall_thickness : 0;
}

/* The radiation lengths beyond the last row, on the way out and back. */
TPCD_FN float tpcd_outer_material_on(const tpcd_detector *d, const tpcd_end_helix *a,
                                     tpcd_connecting_helix helix)
{
    const float last_row = d->row_x[d->rows - 1];
    const float centre = sqrtf(helix.centre_x * helix.centre_x + helix.centre_y * helix.centre_y);
    const float depth = tpcd_clamp(
        (centre + helix.radius - last_row) / (tpcd_looper_parameters.outer_depth * last_row), 0, 1);
    const bool heads_outward = (a->x * a->centre_y - a->y * a->centre_x) * a->curvature > 0;
    const bool passes = helix.turn > TPCD_PI ||
                        (heads_outward && helix.turn > tpcd_looper_parameters.wall_min_turn_rad);
    return passes ? 2 * d->config.outer_thickness * depth * depth : 0;
}

typedef struct {
    float chi2;
    float log_determinant; /* ln of the product of the five variances */
} tpcd_end_comparison;

/* Compares the centres in x and y, the curvatures, tgl and z, each as an independent Gaussian. */
TPCD_FN tpcd_end_comparison tpcd_compare_ends(const tpcd_detector *d, const tpcd_end_helix *a,
                                              const tpcd_end_helix *b, tpcd_connecting_helix helix)
{
    const float curvature_floor = tpcd_looper_parameters.curvature_floor;
    const float loss_uncertainty = tpcd_looper_parameters.loss_uncertainty;
    const float centre_shift = tpcd_looper_parameters.centre_shift_per_loss;
    const float secant2 = 1 + helix.tgl * helix.tgl, tgl2 = secant2 - 1, arc = fabsf(helix.arc);
    const float outer = tpcd_outer_material_on(d, a, helix);
    const float wall = tpcd_wall_on(d, a, helix) + outer, radius2 = helix.radius * helix.radius;

    /* The squared scattering angle and the relative loss of momentum between the ends. */
    const float angle2 = TPCD_MAX(a->angle_variance, b->angle_variance) *
                         (arc * sqrtf(secant2) / d->config.radiation_length + wall);
    const float loss =
        TPCD_MAX(a->loss, b->loss) * (arc + wall * tpcd_looper_parameters.wall_gas_cm_per_x0);
    const float outer_sigma = TPCD_MAX(a->loss, b->loss) * outer *
                              tpcd_looper_parameters.wall_gas_cm_per_x0 *
                              tpcd_looper_parameters.outer_loss_uncertainty;

    /* The variances of the curvature and of the radius are relative. */
    const float measured =
        a->curvature_variance + b->curvature_variance + angle2 * tgl2 + outer_sigma * outer_sigma;
    const float curvature_variance = measured + curvature_floor * curvature_floor +
                                     loss_uncertainty * loss_uncertainty * loss * loss;
    const float phi_variance = a->phi_variance + b->phi_variance + angle2 * secant2;
    const float tgl_variance = a->tgl_variance + b->tgl_variance + angle2 * secant2 * secant2;
    const float radius_variance = measured + centre_shift * centre_shift * loss * loss;
    const float centre_variance =
        radius2 * (phi_variance + radius_variance) + tpcd_looper_parameters.centre_floor_cm2;
    const float z_variance = a->z_variance + b->z_variance +
                             arc * arc * (tgl_variance + tgl2 * radius_variance) / 4 +
                             tgl2 * centre_variance;

    /* Which way the particle flew is not known yet, so either leg may have lost the momentum. */
    const float dcurvature =
        fabsf(2 * (a->curvature + b->curvature) / (a->curvature - b->curvature)) - loss;
    const float dx = a->centre_x - b->centre_x, dy = a->centre_y - b->centre_y,
                dtgl = a->tgl + b->tgl;
    /* Across the electrode the unknown collision time can absorb any difference in z, as long as
     * neither end comes to lie beyond the electrode. A match is then spread over the whole rise. */
    const float rise = -a->side * helix.tgl * helix.arc, seen = helix.lag * d->cm_per_bin;
    const float dz = a->side == b->side ? seen - rise : TPCD_MAX(fabsf(seen) - rise, 0);
    const float z_spread = z_variance + (a->side == b->side ? 0 : rise * rise);
    const tpcd_end_comparison comparison = {
        (dx * dx + dy * dy) / centre_variance + dcurvature * dcurvature / curvature_variance +
            dtgl * dtgl / tgl_variance + dz * dz / z_variance,
        tpcd_log(centre_variance * centre_variance * curvature_variance * tgl_variance * z_spread)};
    return comparison;
}

#endif
