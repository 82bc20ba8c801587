/* Joins the two halves of a cosmic muon. They are two legs whose inner ends face each other, and
 * whose helices have the same *perigee*, the point nearest to the beam line. Legs are sorted by the
 * azimuth of that point, and by time. See docs/loopers.md. */
#ifndef TPCD_CORE_STAGES_LOOPERS_COSMICS_H
#define TPCD_CORE_STAGES_LOOPERS_COSMICS_H

#include "core/base/maths.h"
#include "core/stages/loopers/parameters.h"
#include "core/track/bids.h"
#include "core/track/sorted.h"

/* A leg's helix at its perigee, directed toward the leg. */
typedef struct {
    float distance;             /* cm: the perigee lies so far to the left of the beam line */
    float heading_x, heading_y; /* a unit vector, global */
    float curvature, tgl;       /* 1/cm; dz/ds */
    float time, lag;            /* bins: a signal from there would arrive at their sum */
    float side;                 /* of the leg's inner end */
    float distance_variance, phi_variance, curvature_variance, tgl_variance, z_variance;
} tpcd_perigee;

/* With p the inner end's place from the beam line, u its direction and n its left, the helix turns
 * by ψ on the way from the perigee, where tan ψ = κ p·u / (1 + κ p·n). The errors add up linearly,
 * since a fit's are strongly correlated. */
TPCD_FN tpcd_perigee tpcd_perigee_of(const tpcd_detector *d, const tpcd_fit *fit)
{
    const float small_turn = 1e-3F, least_norm = 1e-6F;
    const tpcd_state *s = &fit->state[TPCD_INNER];
    const float x = s->x - (d->beam_off_axis ? d->beam_x[s->sector] : 0);
    const float y = s->y - (d->beam_off_axis ? d->beam_y[s->sector] : 0);
    const float cosine = sqrtf(1 - s->snp * s->snp), curvature = s->qpt * d->curvature_per_qpt;
    const float along = x * cosine + y * s->snp, left = y * cosine - x * s->snp;
    const float a = curvature * along, b = 1 + curvature * left;
    const float norm = TPCD_MAX(sqrtf(a * a + b * b), least_norm);
    const float arc = fabsf(a) > small_turn ? tpcd_angle(a, b) / curvature : along / norm;
    const float heading_x = (cosine * b + s->snp * a) / norm,
                heading_y = (s->snp * b - cosine * a) / norm;
    tpcd_perigee p;
    p.distance = (2 * left + curvature * (x * x + y * y)) / (1 + norm);
    p.heading_x = heading_x * d->alpha_cos[s->sector] - heading_y * d->alpha_sin[s->sector];
    p.heading_y = heading_x * d->alpha_sin[s->sector] + heading_y * d->alpha_cos[s->sector];
    p.curvature = curvature;
    p.tgl = s->tgl;
    p.side = tpcd_side_of(d, s->sector);
    p.time = s->time;
    p.lag = -p.side * (s->z - arc * s->tgl) / d->cm_per_bin;

    const float secant2 = 1 + s->tgl * s->tgl, path = fabsf(arc);
    const float wall = fabsf(p.distance) < d->row_x[0]
                           ? tpcd_looper_parameters.cosmic_walls * d->config.wall_thickness
                           : 0;
    const float angle2 =
        fit->angle_variance * (path / d->config.radiation_length + wall) * sqrtf(secant2) +
        tpcd_looper_parameters.cosmic_angle_floor * tpcd_looper_parameters.cosmic_angle_floor;
    /* Where a muon runs along the rows, its clusters err more, and together. */
    const float snp2 = s->snp * s->snp;
    const float inflation = 1 + tpcd_looper_parameters.cosmic_steep_inflation * snp2 * snp2;
    const float sigma_curvature = sqrtf(inflation * s->cqq) * fabsf(d->curvature_per_qpt);
    const float sigma_phi = sqrtf(inflation * s->css / (cosine * cosine) + angle2 * secant2);
    const float sigma_tgl = sqrtf(inflation * s->ctt + angle2 * secant2 * secant2);
    const float sigma_distance =
        sqrtf(inflation * s->cyy) + path * (sigma_phi + 0.5F * path * sigma_curvature);
    const float sigma_turned = sigma_phi + path * sigma_curvature;
    const float sigma_z =
        sqrtf(inflation * s->czz) + path * sigma_tgl + fabsf(s->tgl * p.distance) * sigma_turned;
    const float curvature_floor = tpcd_looper_parameters.curvature_floor * curvature;
    p.distance_variance = sigma_distance * sigma_distance;
    p.phi_variance = sigma_turned * sigma_turned;
    p.curvature_variance = sigma_curvature * sigma_curvature + curvature_floor * curvature_floor;
    p.tgl_variance = sigma_tgl * sigma_tgl;
    p.z_variance = sigma_z * sigma_z;
    return p;
}

/* For halves on opposite sides: the electrode time that gives both one z, after a's `time`. */
TPCD_INLINE float tpcd_lag_between_halves(const tpcd_perigee *a, const tpcd_perigee *b)
{
    return 0.5F * (a->lag + b->lag + (b->time - a->time));
}

enum {
    TPCD_PERIGEE_CELLS = 64,
    TPCD_SEARCHED_PERIGEE_CELLS = 3,
    TPCD_PERIGEE_KEY_BITS = TPCD_KEY_TIME_BITS + 7
};

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    bool after_loopers;    /* if not, `partner` is still undefined */
    tpcd_grouped halves;   /* by the cell of the perigee's azimuth; the other legs come last */
    uint32_t *list_of;     /* in that order */
    tpcd_perigee *perigee; /* by list, for those in a cell */
    uint64_t *best;        /* by end, zeroed */
    uint32_t *partner;     /* by end */
    uint32_t *counters;
} tpcd_cosmic_args;

/* A half is long and stiff, and clearly misses the beam line: two particles that leave a collision
 * back to back would look like one. It has no other link, so no chain can close on itself. */
TPCD_FN void tpcd_key_cosmic_halves(const tpcd_cosmic_args *a, uint32_t item)
{
    const tpcd_detector *d = a->detector;
    const tpcd_fit *fit = &a->legs.fit[item];
    uint32_t *partner = a->partner + (size_t)item * TPCD_ENDS;
    if (!a->after_loopers)
        partner[TPCD_INNER] = partner[TPCD_OUTER] = TPCD_NO_END;
    a->list_of[item] = item;
    a->halves.key[item] = tpcd_time_key(TPCD_PERIGEE_CELLS, 0);
    if (!tpcd_is_fitted(&a->legs, item) || 2 * fit->hits < d->min_clusters ||
        partner[TPCD_INNER] != TPCD_NO_END || partner[TPCD_OUTER] != TPCD_NO_END ||
        tpcd_has_kink(&a->legs, item * TPCD_ENDS + TPCD_INNER) ||
        fabsf(fit->state[TPCD_INNER].qpt) * d->softness_per_qpt >
            tpcd_looper_parameters.cosmic_max_qpt)
        return;
    const tpcd_perigee p = a->perigee[item] = tpcd_perigee_of(d, fit);
    if (!(fabsf(p.distance) > tpcd_looper_parameters.cosmic_min_distance_cm &&
          p.distance * p.distance > tpcd_looper_parameters.cosmic_max_chi2 * p.distance_variance))
        return;
    const float turns =
        tpcd_angle(p.distance * p.heading_x, p.distance * -p.heading_y) / (2 * TPCD_PI);
    const uint32_t cell =
        (uint32_t)tpcd_clamp((turns + 0.5F) * TPCD_PERIGEE_CELLS, 0, TPCD_PERIGEE_CELLS - 1);
    a->halves.key[item] = tpcd_time_key(cell, tpcd_state_arrival(d, &fit->state[TPCD_INNER]));
}

/* Whether the electrode time `lag` bins after `time` keeps a leg inside the drift volume. */
TPCD_FN bool tpcd_time_suits_leg(const tpcd_cosmic_args *a, uint32_t list, float time, float lag)
{
    const tpcd_detector *d = a->detector;
    const float slack = tpcd_looper_parameters.window_slack_bins;
    const tpcd_hit_list own = a->legs.lists.list[list];
    if (own.source != TPCD_TIME0_ASSUMED)
        return fabsf(time - own.time + lag) < slack;
    bool suits = true;
    for (int end = 0; end < TPCD_ENDS; end++) {
        const tpcd_state *s = &a->legs.fit[list].state[end];
        const float depth =
            time - s->time + lag + tpcd_side_of(d, s->sector) * s->z / d->cm_per_bin;
        suits &= depth > -slack && depth < d->drift_bins + slack;
    }
    return suits;
}

/* Infinite if the legs cannot be one muon. */
TPCD_FN float tpcd_halves_chi2(const tpcd_cosmic_args *a, uint32_t first, uint32_t second)
{
    const float least_variance = 1e-20F; /* with no field, the curvature has none */
    const tpcd_perigee *p = &a->perigee[first], *q = &a->perigee[second];
    if (p->heading_x * q->heading_x + p->heading_y * q->heading_y > 0)
        return INFINITY;
    float dz = (q->time - p->time + q->lag - p->lag) * a->detector->cm_per_bin;
    if (p->side != q->side) {
        const float lag = tpcd_lag_between_halves(p, q);
        if (!a->detector->config.merge_electrode || !tpcd_time_suits_leg(a, first, p->time, lag) ||
            !tpcd_time_suits_leg(a, second, p->time, lag))
            return INFINITY;
        dz = 0;
    }
    const float dphi = p->heading_x * q->heading_y - p->heading_y * q->heading_x;
    const float apart = p->distance + q->distance, dtgl = p->tgl + q->tgl;
    const float dcurvature = p->curvature + q->curvature;
    return apart * apart / (p->distance_variance + q->distance_variance) +
           dphi * dphi / (p->phi_variance + q->phi_variance) +
           dcurvature * dcurvature /
               (p->curvature_variance + q->curvature_variance + least_variance) +
           dtgl * dtgl / (p->tgl_variance + q->tgl_variance) +
           dz * dz / (p->z_variance + q->z_variance);
}

/* The chance that an unrelated leg of the searched cells matches as closely as the errors allow. */
TPCD_FN float tpcd_chance_of_halves(const tpcd_detector *d, const tpcd_perigee *p,
                                    const tpcd_perigee *q)
{
    const float phi_span = TPCD_SEARCHED_PERIGEE_CELLS * 2 * TPCD_PI / TPCD_PERIGEE_CELLS;
    const float span[] = {d->row_x[0], phi_span, tpcd_looper_parameters.cosmic_tgl_span,
                          p->side == q->side ? d->config.drift_length : 0,
                          d->has_field ? 2 * tpcd_looper_parameters.cosmic_max_qpt *
                                             fabsf(d->curvature_per_qpt) / d->softness_per_qpt
                                       : 0};
    const float variance[] = {p->distance_variance + q->distance_variance,
                              p->phi_variance + q->phi_variance, p->tgl_variance + q->tgl_variance,
                              p->z_variance + q->z_variance,
                              p->curvature_variance + q->curvature_variance};
    float chance = 1;
    for (size_t i = 0; i < TPCD_LENGTH(span); i++)
        if (span[i] > 0)
            chance *= sqrtf(2 * TPCD_PI * variance[i]) / span[i];
    return chance;
}

/* An item is a sorted leg. It tries those within a drift time, in its own and the adjacent cells.
 * The more there are, the better a match must be. */
TPCD_FN void tpcd_match_cosmic_halves(const tpcd_cosmic_args *a, uint32_t item)
{
    const float least_chance = 1e-30F;
    const tpcd_detector *d = a->detector;
    const uint32_t cell = (uint32_t)(a->halves.key[item] >> TPCD_KEY_TIME_BITS),
                   list = a->list_of[item];
    if (cell == TPCD_PERIGEE_CELLS)
        return;
    const float time = tpcd_state_arrival(d, &a->legs.fit[list].state[TPCD_INNER]);
    uint32_t legs = 0, best = TPCD_NO_LIST;
    float least_chi2 = tpcd_looper_parameters.cosmic_max_chi2;
    for (uint32_t step = 0; step < TPCD_SEARCHED_PERIGEE_CELLS; step++) {
        const uint32_t next = (cell + TPCD_PERIGEE_CELLS - 1 + step) % TPCD_PERIGEE_CELLS;
        tpcd_range near =
            tpcd_group_between(&a->halves, next, time - d->drift_bins, time + d->drift_bins);
        legs += near.end - near.begin;
        near = tpcd_cap_range(near, tpcd_looper_parameters.cosmic_max_legs_per_cell,
                              &a->counters[TPCD_COUNT_capped_cosmic_searches]);
        for (uint32_t i = near.begin; i < near.end; i++) {
            const float chi2 = tpcd_halves_chi2(a, list, a->list_of[i]);
            best = chi2 < least_chi2 ? a->list_of[i] : best;
            least_chi2 = TPCD_MIN(chi2, least_chi2);
        }
    }
    if (best == TPCD_NO_LIST)
        return;
    const float chance =
        ((float)legs - 2) * tpcd_chance_of_halves(d, &a->perigee[list], &a->perigee[best]);
    if (least_chi2 + 2 * tpcd_log(TPCD_MAX(chance, least_chance)) <
        tpcd_looper_parameters.cosmic_max_cost)
        tpcd_bid(a->best, list * TPCD_ENDS + TPCD_INNER, best * TPCD_ENDS + TPCD_INNER, least_chi2);
}

TPCD_FN void tpcd_settle_cosmic_halves(const tpcd_cosmic_args *a, uint32_t item)
{
    const uint32_t end = item * TPCD_ENDS + TPCD_INNER, other = tpcd_mutual_choice(a->best, end);
    if (other == TPCD_NO_END)
        return;
    a->partner[end] = other;
    if (end < other)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_merges_of_cosmics], 1);
}

#endif
