/* Each track that points to the beam line votes for the electrode time that would put its origin at
 * z = 0. A collision at z makes two peaks of votes: z/v early on side A, and as late on side C. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_VOTES_H
#define TPCD_CORE_STAGES_COLLISIONS_VOTES_H

#include "core/track/lists.h"
#include "core/track/sorted.h"
#include "core/track/time0.h"

typedef struct {
    float time, lag; /* the vote is their sum */
    float variance;  /* of it, in bins²; 0 if the track does not point to the beam line */
    float exit_lag;  /* the electrode time, if the track left through the end plate */
    float miss, miss_variance; /* the beam line's distance from it along the normal, in cm */
    float normal_x, normal_y;  /* global */
    uint32_t side;
    uint32_t crosses; /* the electrode, which gave it its `time` */
} tpcd_vote;

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_vote *vote;   /* by track */
    uint64_t *key;     /* by side and vote, sorted; the tracks without a vote come last */
    uint32_t *order;   /* their tracks */
    tpcd_vote *sorted; /* in that order */
} tpcd_vote_args;

enum { TPCD_SIDES = 2, TPCD_VOTE_KEY_BITS = TPCD_KEY_TIME_BITS + 2 };

#define TPCD_VOTE_MAX_CHI2 12.0F
#define TPCD_VOTE_MAX_SIGMA_CM 2.5F
#define TPCD_NO_EXIT (-1e6F)

/* A row that is crossed in part still gives a hit, so the end plate lies on average only a little
 * beyond the last. A track that crosses the electrode has the time itself, and one that the frame's
 * start cuts off has none. */
TPCD_FN float tpcd_exit_lag(const tpcd_detector *d, const tpcd_fit *fit, bool crosses)
{
    const float rows_beyond = 0.18F, frame_margin_bins = 4, least_tgl = 0.3F;
    const tpcd_state *s = &fit->state[TPCD_OUTER];
    const float side = tpcd_side_of(d, s->sector);
    if (crosses)
        return 0;
    if (side * s->tgl < least_tgl || fit->row[TPCD_OUTER] >= d->rows - 2 ||
        tpcd_state_arrival(d, s) < frame_margin_bins)
        return TPCD_NO_EXIT;
    const float step = d->row_pitch[fit->row[TPCD_OUTER]] * s->tgl / sqrtf(1 - s->snp * s->snp);
    return d->drift_bins - side * (s->z + rows_beyond * step) / d->cm_per_bin;
}

TPCD_FN void tpcd_cast_votes(const tpcd_vote_args *a, uint32_t first, uint32_t count)
{
    const float beam_variance_cm2 = 0.01F, wall_share = 0.9F, least_variance_bins2 = 0.02F;
    const tpcd_detector *d = a->detector;
    vm live;
    const vi list = vi_gather(a->chains.first, vi_items(first, count, &live));
    tpcd_track t;
    vf angle2 = vf_all(0);
    TPCD_EACH_LANE (lane) {
        const tpcd_fit *fit = &a->legs.fit[TPCD_LANE(list, lane)];
        tpcd_load_lane(&t, lane, &fit->state[TPCD_INNER]);
        TPCD_LANE(angle2, lane) = fit->angle_variance * d->config.wall_thickness;
    }
    const tpcd_beam_extrapolation way = tpcd_extrapolate_to_beam(d, &t);
    const vf secant2 = vf_fma(t.tgl, t.tgl, vf_all(1)), cosine = vf_cosine_of(t.snp), s = way.arc;
    const vf lever2 =
        angle2 * vf_sqrt(secant2) * vf_square(wall_share * d->row_x[0] * s / way.distance);
    const vf z_variance = t.czz - 2.0F * s * t.czt + s * s * t.ctt + lever2 * secant2 * secant2;

    /* Seen from the track, the beam line lies `along` behind it and `across` to its left. */
    const vf along = t.x * cosine + t.y * t.snp, across = t.x * t.snp - t.y * cosine;
    const vf curvature = t.qpt * d->curvature_per_qpt, half_square = 0.5F * vf_square(way.distance);
    const vf miss = across - curvature * half_square;
    const vf by_y = curvature * -t.y - cosine, by_snp = along / cosine,
             by_qpt = -d->curvature_per_qpt * half_square;
    const vf miss_variance = by_y * (by_y * t.cyy + 2.0F * (by_snp * t.cys + by_qpt * t.cyq)) +
                             by_snp * (by_snp * t.css + 2.0F * by_qpt * t.csq) +
                             by_qpt * by_qpt * t.cqq + lever2 * secant2 + beam_variance_cm2;
    const vf normal_x = -t.snp + curvature * t.x, normal_y = cosine + curvature * t.y;
    const vf c = vf_gather(d->alpha_cos, t.sector), n = vf_gather(d->alpha_sin, t.sector);
    const vf global_x = normal_x * c - normal_y * n, global_y = normal_x * n + normal_y * c;
    const vf variance = z_variance / (d->cm_per_bin * d->cm_per_bin) + least_variance_bins2;
    const vm points = vf_lt(miss * miss, miss_variance * TPCD_VOTE_MAX_CHI2) &
                      vf_above(z_variance, 0) &
                      vf_below(z_variance, TPCD_VOTE_MAX_SIGMA_CM * TPCD_VOTE_MAX_SIGMA_CM);
    TPCD_EACH_LANE (lane) {
        if (!vm_lane(live, lane))
            continue;
        const uint32_t track = first + (uint32_t)lane, index = (uint32_t)TPCD_LANE(list, lane);
        const tpcd_fit *fit = &a->legs.fit[index];
        const bool crosses = a->legs.lists.list[index].sides == TPCD_BOTH_SIDES;
        const tpcd_vote vote = {TPCD_LANE(t.time, lane),
                                TPCD_LANE(way.lag, lane),
                                vm_lane(points, lane) ? TPCD_LANE(variance, lane) : 0,
                                tpcd_exit_lag(d, fit, crosses),
                                TPCD_LANE(miss, lane),
                                TPCD_LANE(miss_variance, lane),
                                TPCD_LANE(global_x, lane),
                                TPCD_LANE(global_y, lane),
                                fit->state[TPCD_INNER].sector >= d->config.sectors_per_side,
                                crosses};
        a->vote[track] = vote;
        a->key[track] = tpcd_time_key(vote.variance > 0 ? vote.side : (uint32_t)TPCD_SIDES,
                                      vote.time + vote.lag);
        a->order[track] = track;
    }
}

/* 1 at a χ² of 0, and falling as a bell does, but to 0 at a finite distance. */
TPCD_INLINE float tpcd_bell(float chi2)
{
    const float rest = TPCD_MAX(1 - chi2 / TPCD_VOTE_MAX_CHI2, 0);
    return rest * rest * rest;
}

/* The sorted votes, as the later steps read them. */
typedef struct {
    const uint64_t *key;
    const tpcd_vote *vote;
    float *unclaimed; /* by vote: the share of it that no collision explains */
    tpcd_count count;
    uint32_t *counters;
} tpcd_ballot;

enum { TPCD_MAX_VOTES = 1 << 16 }; /* near one time, which bounds the work */

TPCD_INLINE tpcd_range tpcd_all_votes_near(const tpcd_ballot *b, uint32_t side, float time,
                                           float reach)
{
    return tpcd_items_between(b->key, tpcd_counted(b->count), side, time - reach, time + reach);
}

TPCD_INLINE tpcd_range tpcd_votes_near(const tpcd_ballot *b, uint32_t side, float time, float reach)
{
    return tpcd_cap_range(tpcd_all_votes_near(b, side, time, reach), TPCD_MAX_VOTES,
                          &b->counters[TPCD_COUNT_capped_vote_searches]);
}

TPCD_FN void tpcd_sort_votes(const tpcd_vote_args *a, uint32_t item)
{
    a->sorted[item] = a->vote[a->order[item]];
}

#endif
