/* Without a trigger, a track's z and its collision's time are known only in combination. This turns
 * each track that points to the beam line into a *t0 estimate*: the electrode time T that would put
 * its origin at z = 0. The tracks of a collision at z give T - z/v on side A and T + z/v on side C.
 *
 * A track that leaves through an end plate, or crosses the central electrode, passes a known z. It
 * also gives an *exit time*, which estimates T whatever the collision's z.
 *
 * The estimates are sorted by side and time, and all later steps search that list. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_ESTIMATES_H
#define TPCD_CORE_STAGES_COLLISIONS_ESTIMATES_H

#include "core/stages/collisions/parameters.h"
#include "core/track/global_state.h"
#include "core/track/sorted.h"
#include "core/track/time0.h"

/* Times come in two parts, so that they stay precise late in a frame. They are in the readout's
 * bins, and in coarse ones once sorted. */
typedef struct __attribute__((aligned(16))) tpcd_t0_estimate {
    float time, lag;          /* the estimate is their sum */
    float variance;           /* of the estimate; 0 if the track does not point to the beam line */
    float halo;               /* the scale of its error if the track is a secondary */
    float exit_lag;           /* the exit time is `time` plus this; or TPCD_NO_EXIT */
    float dca, dca_variance;  /* cm: from the track to the beam line, along the normal */
    float normal_x, normal_y; /* global: to the track's left at its closest approach */
    uint32_t side;            /* 0 for A, 1 for C */
    uint32_t crosses;         /* whether it crosses the electrode; `time` is then its exit time */
} tpcd_t0_estimate;

#define TPCD_NO_EXIT (-1e6F)

/* One in each lane. */
typedef struct {
    vf time, lag, variance, halo, exit_lag, dca, dca_variance, normal_x, normal_y;
    vm on_side_c, crosses, has_exit;
} tpcd_t0_estimates;

TPCD_INLINE tpcd_t0_estimates tpcd_gather_estimates(const tpcd_t0_estimate *table, vi index)
{
    enum { WORDS = sizeof *table / sizeof(float) };
    vf words[WORDS];
    vf_gather_struct(table, WORDS, index, words);
#define TPCD_WORD(name) words[offsetof(tpcd_t0_estimate, name) / sizeof(float)]
    const tpcd_t0_estimates e = {TPCD_WORD(time),
                                 TPCD_WORD(lag),
                                 TPCD_WORD(variance),
                                 TPCD_WORD(halo),
                                 TPCD_WORD(exit_lag),
                                 TPCD_WORD(dca),
                                 TPCD_WORD(dca_variance),
                                 TPCD_WORD(normal_x),
                                 TPCD_WORD(normal_y),
                                 vi_ne(vf_bits(TPCD_WORD(side)), vi_all(0)),
                                 vi_ne(vf_bits(TPCD_WORD(crosses)), vi_all(0)),
                                 vf_above(TPCD_WORD(exit_lag), TPCD_NO_EXIT)};
#undef TPCD_WORD
    return e;
}

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    tpcd_t0_estimate *estimate; /* by track */
    uint64_t *key;              /* side and estimate, sorted; tracks without one come last */
    uint32_t *order;            /* the keys' tracks */
    tpcd_t0_estimate *sorted;   /* in that order */
    bool triggered;
    float first_time; /* where the clusters begin, in bins */
} tpcd_estimate_args;

enum { TPCD_SIDES = 2, TPCD_ESTIMATE_KEY_BITS = TPCD_KEY_TIME_BITS + 2 };

TPCD_INLINE float tpcd_coarse_bin_cm(const tpcd_detector *d)
{
    return d->cm_per_bin * d->rebinning;
}

TPCD_INLINE float tpcd_coarse_drift_bins(const tpcd_detector *d)
{
    return d->drift_bins / d->rebinning;
}

/* The signal from the end plate does not drift, so T is its arrival plus a full drift. A row that
 * is crossed only in part still gives a hit, so the plate lies only a little beyond the last. */
TPCD_FN float tpcd_exit_lag(const tpcd_detector *d, const tpcd_fit *fit, bool crosses,
                            float first_time)
{
    const tpcd_state *s = &fit->state[TPCD_OUTER];
    const float side = tpcd_side_of(d, s->sector);
    if (crosses)
        return 0;
    if (side * s->tgl < tpcd_collision_parameters.exit_min_tgl ||
        fit->row[TPCD_OUTER] >= d->rows - tpcd_collision_parameters.exit_outer_rows ||
        tpcd_state_arrival(d, s) < first_time + tpcd_collision_parameters.exit_frame_margin_bins)
        return TPCD_NO_EXIT;
    const float z_per_row =
        d->row_pitch[fit->row[TPCD_OUTER]] * s->tgl / sqrtf(1 - s->snp * s->snp);
    const float z = s->z + tpcd_collision_parameters.exit_rows_beyond * z_per_row;
    return d->drift_bins - side * z / d->cm_per_bin;
}

/* Extrapolates the inner state of each track's first leg to the beam line. */
TPCD_FN void tpcd_estimate_t0(const tpcd_estimate_args *a, uint32_t first, uint32_t count)
{
    const tpcd_detector *d = a->detector;
    vm live;
    const vi list = vi_gather(a->chains.first, vi_items(first, count, &live));
    tpcd_track t;
    vf angle2 = vf_all(0); /* of the scattering in the inner wall, at right angles */
    TPCD_EACH_LANE (lane) {
        const tpcd_fit *fit = &a->legs.fit[TPCD_LANE(list, lane)];
        tpcd_load_lane(&t, lane, &fit->state[TPCD_INNER]);
        TPCD_LANE(angle2, lane) = fit->angle_variance * d->config.wall_thickness;
    }
    const tpcd_beam_extrapolation to_beam = tpcd_extrapolate_to_beam(d, &t);
    tpcd_place_from_beam(d, &t, &t.x, &t.y);
    const vf secant2 = vf_fma(t.tgl, t.tgl, vf_all(1)), cosine = vf_cosine_of(t.snp),
             s = to_beam.arc;
    /* The square of the scattering angle times the path from the wall to the beam line. */
    const float wall_radius = tpcd_wall_radius(d);
    const vf shift2 = angle2 * vf_sqrt(secant2) * vf_square(wall_radius * s / to_beam.distance);
    const vf z_variance = t.czz - 2.0F * s * t.czt + s * s * t.ctt + shift2 * secant2 * secant2;

    /* Seen from the track, the beam line lies `along` behind it and `across` to its left. At a
     * distance r, DCA = across - κ r² / 2 to first order. The by_ terms are its derivatives. */
    const vf along = t.x * cosine + t.y * t.snp, across = t.x * t.snp - t.y * cosine;
    const vf curvature = t.qpt * d->curvature_per_qpt,
             half_square = 0.5F * vf_square(to_beam.distance);
    const vf dca = across - curvature * half_square;
    const vf by_y = curvature * -t.y - cosine, by_snp = along / cosine,
             by_qpt = -d->curvature_per_qpt * half_square;
    const vf dca_variance = by_y * (by_y * t.cyy + 2.0F * (by_snp * t.cys + by_qpt * t.cyq)) +
                            by_snp * (by_snp * t.css + 2.0F * by_qpt * t.csq) +
                            by_qpt * by_qpt * t.cqq + shift2 * secant2 +
                            tpcd_collision_parameters.beam_variance_cm2;
    const vf normal_x = -t.snp + curvature * t.x, normal_y = cosine + curvature * t.y;
    const vf alpha_cos = vf_gather(d->alpha_cos, t.sector),
             alpha_sin = vf_gather(d->alpha_sin, t.sector);
    const vf global_x = normal_x * alpha_cos - normal_y * alpha_sin,
             global_y = normal_x * alpha_sin + normal_y * alpha_cos;
    const vf variance =
        z_variance / (d->cm_per_bin * d->cm_per_bin) +
        tpcd_collision_parameters.estimate_floor_bins2 * d->rebinning * d->rebinning;
    const float per_dca = tpcd_collision_parameters.halo_per_dca / d->cm_per_bin,
                per_sigma = tpcd_collision_parameters.halo_per_sigma;
    const vf halo =
        vf_sqrt(vf_square(per_dca * dca) * secant2 + per_sigma * per_sigma * vf_abs(variance));
    const float max_sigma_z = tpcd_collision_parameters.estimate_max_sigma_z_cm;
    const vm points =
        vf_lt(dca * dca, dca_variance * tpcd_collision_parameters.estimate_max_dca_chi2) &
        vf_above(z_variance, 0) & vf_below(z_variance, max_sigma_z * max_sigma_z);
    TPCD_EACH_LANE (lane) {
        if (!vm_lane(live, lane))
            continue;
        const uint32_t track = first + (uint32_t)lane, index = (uint32_t)TPCD_LANE(list, lane);
        const tpcd_fit *fit = &a->legs.fit[index];
        const bool crosses = a->legs.lists.list[index].sides == TPCD_BOTH_SIDES;
        const tpcd_t0_estimate e = {
            .time = TPCD_LANE(t.time, lane),
            .lag = TPCD_LANE(to_beam.lag, lane),
            .variance = vm_lane(points, lane) ? TPCD_LANE(variance, lane) : 0,
            .halo = TPCD_LANE(halo, lane),
            .exit_lag = tpcd_exit_lag(d, fit, crosses, a->first_time),
            .dca = TPCD_LANE(dca, lane),
            .dca_variance = TPCD_LANE(dca_variance, lane),
            .normal_x = TPCD_LANE(global_x, lane),
            .normal_y = TPCD_LANE(global_y, lane),
            .side = fit->state[TPCD_INNER].sector >= d->config.sectors_per_side,
            .crosses = crosses};
        a->estimate[track] = e;
        a->key[track] = tpcd_time_key(e.variance > 0 ? e.side : (uint32_t)TPCD_SIDES,
                                      (e.time + e.lag) / d->rebinning);
        a->order[track] = track;
    }
}

/* A trigger leaves nothing for exit times to settle. */
TPCD_FN void tpcd_sort_estimates(const tpcd_estimate_args *a, uint32_t item)
{
    const float scale = 1 / a->detector->rebinning;
    tpcd_t0_estimate e = a->estimate[a->order[item]];
    e.time *= scale;
    e.lag *= scale;
    e.variance *= scale * scale;
    e.halo *= scale;
    e.exit_lag = e.exit_lag > TPCD_NO_EXIT && !a->triggered ? e.exit_lag * scale : TPCD_NO_EXIT;
    a->sorted[item] = e;
}

/* The triweight kernel, (1 - χ²/χ²max)³. It resembles a Gaussian, but ends at a finite distance. */
TPCD_INLINE vf vf_triweight(vf chi2)
{
    const vf rest = vf_max(1.0F - chi2 / tpcd_collision_parameters.triweight_max_chi2, vf_all(0));
    return rest * rest * rest;
}

TPCD_INLINE float tpcd_triweight(float chi2)
{
    return vf_first(vf_triweight(vf_all(chi2)));
}

typedef struct {
    const uint64_t *key;
    const tpcd_t0_estimate *estimate;
    float *unexplained; /* by estimate: the probability that it is from no collision found so far */
    tpcd_count count;
    uint32_t *counters;
} tpcd_sorted_estimates;

/* One side's estimates within `window` bins of a time. */
TPCD_INLINE tpcd_range tpcd_all_estimates_near(const tpcd_sorted_estimates *sorted, uint32_t side,
                                               float time, float window)
{
    return tpcd_items_between(sorted->key, tpcd_counted(sorted->count), side, time - window,
                              time + window);
}

/* The same, but no more than a loop may visit. */
TPCD_INLINE tpcd_range tpcd_estimates_near(const tpcd_sorted_estimates *sorted, uint32_t side,
                                           float time, float window)
{
    return tpcd_cap_range(tpcd_all_estimates_near(sorted, side, time, window),
                          tpcd_collision_parameters.max_estimates_near,
                          &sorted->counters[TPCD_COUNT_capped_estimate_searches]);
}

/* A block sums over a range of estimates in *parts*: part p takes every TPCD_PARTIAL_SUMS-th from
 * the p-th on. Their number does not depend on the threads, so neither does the rounding. */
TPCD_INLINE uint32_t tpcd_parts_of(tpcd_range range)
{
    return TPCD_MIN(range.end - range.begin, (uint32_t)TPCD_PARTIAL_SUMS);
}

TPCD_INLINE uint32_t tpcd_whole_weight(float weight)
{
    return (uint32_t)tpcd_clamp(weight * TPCD_WEIGHT_UNIT + 0.5F, 0, 4 * TPCD_WEIGHT_UNIT);
}

#endif
