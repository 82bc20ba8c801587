/* A leg's end as a ray: the circle on which the track goes on, away from the leg. Each leg is
 * fitted as if it led outward, so two legs of one looper see each other mirrored: their rays lie
 * on one circle, turn opposite ways, and climb in opposite directions. */
#ifndef TPCD_CORE_STAGES_LOOPERS_RAYS_H
#define TPCD_CORE_STAGES_LOOPERS_RAYS_H

#include "core/base/maths.h"
#include "core/track/cuts.h"
#include "core/track/lists.h"

typedef struct {
    float curvature; /* 1/cm, positive if the ray turns anticlockwise; 0 if it cannot loop */
    float centre_x, centre_y, x, y;         /* global */
    float tgl;                              /* along the ray */
    float time, lag;                        /* the end's signal arrives at their sum */
    float side;                             /* 1 or -1 */
    float order;                            /* the whole leg's mean lag */
    bool later;                             /* whether this is the leg's end toward the electrode */
    float phi_variance, curvature_variance; /* the second is relative */
    float z_variance, tgl_variance;
    float angle_variance, loss; /* as in tpcd_fit */
} tpcd_ray;

TPCD_FN tpcd_ray tpcd_ray_of(const tpcd_detector *d, const tpcd_legs *legs, uint32_t end)
{
    const float beyond_rows_cm = 25; /* a looper may turn there unseen */
    tpcd_ray ray;
    memset(&ray, 0, sizeof ray);
    const tpcd_fit *fit = &legs->fit[end / TPCD_ENDS];
    const tpcd_state *s = &fit->state[end % TPCD_ENDS], *other = &fit->state[!(end % TPCD_ENDS)];
    const float reach = d->row_x[d->rows - 1] + beyond_rows_cm;
    const float curvature = s->qpt * d->curvature_per_qpt;
    if (!tpcd_is_fitted(legs, end / TPCD_ENDS) || !(fabsf(curvature) * reach > 1))
        return ray;
    const float cosine = sqrtf(1 - s->snp * s->snp), way = end % TPCD_ENDS == TPCD_OUTER ? 1 : -1;
    const float centre_x = s->x - s->snp / curvature, centre_y = s->y + cosine / curvature;
    const float c = d->alpha_cos[s->sector], n = d->alpha_sin[s->sector];
    if (sqrtf(centre_x * centre_x + centre_y * centre_y) + 1 / fabsf(curvature) > reach)
        return ray;
    ray.curvature = way * curvature;
    ray.centre_x = centre_x * c - centre_y * n;
    ray.centre_y = centre_x * n + centre_y * c;
    ray.x = s->x * c - s->y * n;
    ray.y = s->x * n + s->y * c;
    ray.tgl = way * s->tgl;
    ray.side = tpcd_side_of(d, s->sector);
    ray.time = s->time;
    ray.lag = -ray.side * s->z / d->cm_per_bin;
    ray.order = -ray.side * 0.5F * (s->z + other->z) / d->cm_per_bin;
    ray.later = legs->lists.list[end / TPCD_ENDS].sides != TPCD_BOTH_SIDES &&
                way * ray.side * (s->tgl + other->tgl) < 0;
    ray.phi_variance = s->css / (cosine * cosine);
    ray.curvature_variance = s->cqq / (s->qpt * s->qpt);
    ray.z_variance = s->czz;
    ray.tgl_variance = s->ctt;
    ray.angle_variance = fit->angle_variance;
    ray.loss = fit->loss;
    return ray;
}

/* The helix from one ray to another. */
typedef struct {
    float centre_x, centre_y, radius;
    float turn, arc, tgl;
    float lag; /* of the second end's signal after the first's */
} tpcd_bridge;

/* The angle comes from the ends' places. Whole turns are added as the drift times ask for. */
TPCD_FN tpcd_bridge tpcd_bridge_between(const tpcd_detector *d, const tpcd_ray *a,
                                        const tpcd_ray *b)
{
    const float overlap = 0.1F, least_pitch_cm = 5, full = 2 * TPCD_PI;
    const float sum = a->curvature_variance + b->curvature_variance;
    const float share = 0.25F + 0.5F * a->curvature_variance / sum; /* of the better-known end */
    tpcd_bridge bridge;
    bridge.centre_x = a->centre_x + share * (b->centre_x - a->centre_x);
    bridge.centre_y = a->centre_y + share * (b->centre_y - a->centre_y);
    bridge.radius = (1 - share) / fabsf(a->curvature) + share / fabsf(b->curvature);
    bridge.tgl = 0.5F * (a->tgl - b->tgl);
    bridge.lag = b->time - a->time + b->lag - a->lag;

    const float ax = a->x - bridge.centre_x, ay = a->y - bridge.centre_y;
    const float bx = b->x - bridge.centre_x, by = b->y - bridge.centre_y;
    bridge.turn =
        tpcd_angle(ax * by - ay * bx, ax * bx + ay * by) * (a->curvature > 0 ? 1.0F : -1.0F);
    bridge.turn += bridge.turn < -overlap ? full : 0;
    const float climb = fabsf(bridge.tgl) * bridge.radius; /* cm for each radian */
    if (a->side == b->side && climb * full > least_pitch_cm &&
        fabsf(bridge.lag) * d->cm_per_bin > climb * (bridge.turn + TPCD_PI))
        bridge.turn += full;
    bridge.arc = bridge.turn * bridge.radius;
    return bridge;
}

/* The electrode time, in bins after the first ray's `time`, if the bridge crosses it. */
TPCD_FN float tpcd_bridge_crossing(const tpcd_detector *d, const tpcd_ray *a, tpcd_bridge bridge)
{
    return a->lag + 0.5F * (bridge.lag + fabsf(bridge.tgl) * bridge.arc / d->cm_per_bin);
}

/* Radiation lengths of wall that the bridge passes, on its way through the detector's hole. */
TPCD_FN float tpcd_wall_on(const tpcd_detector *d, const tpcd_ray *a, tpcd_bridge bridge)
{
    const float centre =
        sqrtf(bridge.centre_x * bridge.centre_x + bridge.centre_y * bridge.centre_y);
    const bool heads_inward = (a->x * a->centre_y - a->y * a->centre_x) * a->curvature < 0;
    const bool passes = fabsf(centre - bridge.radius) < d->row_x[0] &&
                        (bridge.turn > TPCD_PI || (heads_inward && bridge.turn > 0.2F));
    return passes ? 2 * d->config.wall_thickness : 0;
}

typedef struct {
    float chi2;
    float spread; /* the logarithm of the determinant of its five variances */
} tpcd_agreement;

/* Compares the centres, the curvatures, the dips and the times. */
TPCD_FN tpcd_agreement tpcd_agreement_of(const tpcd_detector *d, const tpcd_ray *a,
                                         const tpcd_ray *b, tpcd_bridge bridge)
{
    const float least_cm2 = 0.01F, curvature_doubt = 0.012F, loss_doubt = 0.35F,
                centre_per_loss = 0.4F;
    const float secant2 = 1 + bridge.tgl * bridge.tgl, tgl2 = secant2 - 1, arc = fabsf(bridge.arc);
    const float wall = tpcd_wall_on(d, a, bridge), radius2 = bridge.radius * bridge.radius;
    const float angle2 = TPCD_MAX(a->angle_variance, b->angle_variance) *
                         (arc * sqrtf(secant2) / d->config.radiation_length + wall);
    const float loss = TPCD_MAX(a->loss, b->loss) * (arc + wall * TPCD_LOOP_WALL_CM_OF_GAS_PER_X0);
    const float measured = a->curvature_variance + b->curvature_variance + angle2 * tgl2;
    const float vq =
        measured + curvature_doubt * curvature_doubt + loss_doubt * loss_doubt * loss * loss;
    const float vphi = a->phi_variance + b->phi_variance + angle2 * secant2;
    const float vt = a->tgl_variance + b->tgl_variance + angle2 * secant2 * secant2;
    const float vr = measured + centre_per_loss * centre_per_loss * loss * loss;
    const float vc = radius2 * (vphi + vr) + least_cm2;
    const float vz = a->z_variance + b->z_variance + arc * arc * (vt + tgl2 * vr) / 4 + tgl2 * vc;

    /* Which way the particle flew is not known yet, so either leg may have lost the momentum. */
    const float dq =
        fabsf(2 * (a->curvature + b->curvature) / (a->curvature - b->curvature)) - loss;
    const float dx = a->centre_x - b->centre_x, dy = a->centre_y - b->centre_y,
                dt = a->tgl + b->tgl;
    /* Across the electrode any two z can be made to agree, but neither end may lie beyond it. */
    const float climbed = -a->side * bridge.tgl * bridge.arc, seen = bridge.lag * d->cm_per_bin;
    const float dz = a->side == b->side ? seen - climbed : TPCD_MAX(fabsf(seen) - climbed, 0);
    const float z_room = vz + (a->side == b->side ? 0 : climbed * climbed);
    const tpcd_agreement agreement = {(dx * dx + dy * dy) / vc + dq * dq / vq + dt * dt / vt +
                                          dz * dz / vz,
                                      tpcd_log(vc * vc * vq * vt * z_room)};
    return agreement;
}

#endif
