/* To link two legs of a looper, each must say where its particle goes on. An *end helix* is the
 * helix that continues a leg beyond one of its ends, directed away from the leg and given in global
 * coordinates, so that legs of any sectors can be compared.
 *
 * Two end helices that face each other across a gap describe one path in opposite directions. They
 * have the same centre, and opposite curvature and tgl. See docs/loopers.md. */
#ifndef TPCD_CORE_STAGES_LOOPERS_END_HELIX_H
#define TPCD_CORE_STAGES_LOOPERS_END_HELIX_H

#include "core/base/maths.h"
#include "core/stages/loopers/parameters.h"
#include "core/track/lists.h"

#define TPCD_END_HELIX_FLOATS(X)                                                                   \
    X(curvature) /* 1/cm, positive if it turns anticlockwise; 0 if it cannot loop */               \
    X(centre_x)  /* cm */                                                                          \
    X(centre_y)                                                                                    \
    X(x) /* cm: the leg's end */                                                                   \
    X(y)                                                                                           \
    X(tgl)  /* dz/ds, away from the leg */                                                         \
    X(time) /* bins: the end's signal arrives at this plus the lag */                              \
    X(lag)                                                                                         \
    X(side)               /* 1 on side A, -1 on side C */                                          \
    X(mean_lag)           /* bins: the mean of both ends' lags, which puts legs in order */        \
    X(phi_variance)       /* rad² */                                                              \
    X(curvature_variance) /* relative */                                                           \
    X(z_variance)                                                                                  \
    X(tgl_variance)                                                                                \
    X(angle_variance) /* this and the next as in tpcd_fit */                                       \
    X(loss)

typedef struct __attribute__((aligned(16))) {
#define TPCD_FIELD(name) float name;
    TPCD_END_HELIX_FLOATS(TPCD_FIELD)
#undef TPCD_FIELD
} tpcd_end_helix;

/* One in each lane. */
typedef struct {
#define TPCD_FIELD(name) vf name;
    TPCD_END_HELIX_FLOATS(TPCD_FIELD)
#undef TPCD_FIELD
} tpcd_end_helices;

TPCD_INLINE tpcd_end_helices tpcd_gather_end_helices(const tpcd_end_helix *table, vi index)
{
    enum { FLOATS = sizeof *table / sizeof(float) };
    vf values[FLOATS];
    vf_gather_struct(table, FLOATS, index, values);
    const vf *next = values;
#define TPCD_NEXT(name) helices.name = *next++;
    tpcd_end_helices helices;
    TPCD_END_HELIX_FLOATS(TPCD_NEXT)
#undef TPCD_NEXT
    return helices;
}

/* Whether this is the end whose signal arrives later, of a leg that stays on one side. */
TPCD_FN bool tpcd_faces_electrode(const tpcd_detector *d, const tpcd_legs *legs, uint32_t end)
{
    const tpcd_state *state = legs->fit[end / TPCD_ENDS].state;
    const float sense = end % TPCD_ENDS == TPCD_OUTER ? 1 : -1;
    const float side = tpcd_side_of(d, state[end % TPCD_ENDS].sector);
    return legs->lists.list[end / TPCD_ENDS].sides != TPCD_BOTH_SIDES &&
           sense * side * (state[TPCD_INNER].tgl + state[TPCD_OUTER].tgl) < 0;
}

/* `end` is list * TPCD_ENDS + TPCD_INNER or TPCD_OUTER. The result is all zero if the leg has no
 * fit, or ends in a kink, or if its circle reaches too far out for the particle to come back. */
TPCD_FN tpcd_end_helix tpcd_end_helix_of(const tpcd_detector *d, const tpcd_legs *legs,
                                         uint32_t end)
{
    tpcd_end_helix helix;
    memset(&helix, 0, sizeof helix);
    const tpcd_fit *fit = &legs->fit[end / TPCD_ENDS];
    const tpcd_state *s = &fit->state[end % TPCD_ENDS], *other = &fit->state[!(end % TPCD_ENDS)];
    const float last_row = d->row_x[d->rows - 1],
                unseen = tpcd_looper_parameters.helix_beyond_rows_cm;
    const float reach =
        end % TPCD_ENDS == TPCD_OUTER ? tpcd_looper_parameters.outer_reach * last_row : 0;
    const float max_radius = last_row + TPCD_MAX(unseen, reach);
    const float curvature = s->qpt * d->curvature_per_qpt;
    if (!tpcd_is_fitted(legs, end / TPCD_ENDS) || tpcd_has_kink(legs, end) ||
        !(fabsf(curvature) * max_radius > 1))
        return helix;
    /* Every leg is fitted as if it led outward, so at the inner end the direction is reversed. */
    const float cosine = sqrtf(1 - s->snp * s->snp), sense = end % TPCD_ENDS == TPCD_OUTER ? 1 : -1;
    const float centre_x = s->x - s->snp / curvature, centre_y = s->y + cosine / curvature;
    const float alpha_cos = d->alpha_cos[s->sector], alpha_sin = d->alpha_sin[s->sector];
    if (sqrtf(centre_x * centre_x + centre_y * centre_y) + 1 / fabsf(curvature) > max_radius)
        return helix;
    const float length = d->row_x[fit->row[TPCD_OUTER]] - d->row_x[fit->row[TPCD_INNER]] +
                         tpcd_looper_parameters.doubt_extra_length_cm;
    const float bend = tpcd_looper_parameters.curvature_per_doubt * fit->map_doubt_cm / length;
    helix.curvature = sense * curvature;
    helix.centre_x = centre_x * alpha_cos - centre_y * alpha_sin;
    helix.centre_y = centre_x * alpha_sin + centre_y * alpha_cos;
    helix.x = s->x * alpha_cos - s->y * alpha_sin;
    helix.y = s->x * alpha_sin + s->y * alpha_cos;
    helix.tgl = sense * s->tgl;
    helix.side = tpcd_side_of(d, s->sector);
    helix.time = s->time;
    helix.lag = -helix.side * s->z / d->cm_per_bin;
    helix.mean_lag = -helix.side * 0.5F * (s->z + other->z) / d->cm_per_bin;
    helix.phi_variance = s->css / (cosine * cosine);
    helix.curvature_variance = s->cqq / (s->qpt * s->qpt) + bend * bend;
    helix.z_variance = s->czz;
    helix.tgl_variance = s->ctt;
    helix.angle_variance = fit->angle_variance;
    helix.loss = fit->loss;
    return helix;
}

#endif
