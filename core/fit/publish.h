/* Turns the fitted lists that are long enough into the published columns. */
#ifndef TPCD_CORE_FIT_PUBLISH_H
#define TPCD_CORE_FIT_PUBLISH_H

#include "core/fit/passes.h"
#include "core/fit/time0.h"

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    bool triggered;
    float trigger_time0;
    uint32_t *is_track;    /* by list */
    const uint32_t *which; /* by track: its list */
    tpcd_tracks tracks;
    uint32_t *counters;
} tpcd_publish_args;

/* A soft track turns back before it has crossed many rows. */
TPCD_FN int tpcd_fewest_clusters(const tpcd_detector *d, float qpt)
{
    const float softness = fabsf(qpt) * d->softness_per_qpt, soft = 5, softer = 10;
    const int share = softness > softer ? 3 : (softness > soft ? 2 : 1);
    return (d->min_clusters + share - 1) / share;
}

TPCD_FN void tpcd_accept_tracks(const tpcd_publish_args *a, uint32_t item)
{
    const tpcd_fit *fit = &a->legs.fit[item];
    a->is_track[item] = a->legs.lists.list[item].count &&
                        fit->hits >= tpcd_fewest_clusters(a->detector, fit->state[TPCD_INNER].qpt);
}

TPCD_FN void tpcd_count_track_clusters(const tpcd_publish_args *a, uint32_t item)
{
    const tpcd_fit *fit = &a->legs.fit[a->which[item]];
    const uint32_t hits = (uint32_t)fit->hits, listed = a->legs.lists.list[a->which[item]].count;
    a->tracks.first_cluster[item] = hits;
    if (fit->hits > fit->points)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_fit_double_rows], hits - (uint32_t)fit->points);
    if (listed > hits)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_fit_outliers], listed - hits);
}

/* Takes the frame of the sector that holds the point. A state that cannot get there stays. */
TPCD_FN void tpcd_move_to_reference(const tpcd_detector *d, tpcd_track *t, vm wanted)
{
    const int most_sectors = 3;
    const tpcd_material material = tpcd_fit_material(d, *t);
    const vf x = vf_all(d->config.reference_x);
    tpcd_track moved = *t;
    vi sector = t->sector;
    for (int i = 0; i < most_sectors; i++) {
        wanted = tpcd_move_to(d, &moved, &material, sector, x, TPCD_FIT_MAX_SNP, wanted);
        tpcd_copy_where(wanted & tpcd_is_sound(&moved), t, &moved);
        wanted = wanted & vf_gt(vf_abs(moved.y), x * d->edge_slope);
        sector = tpcd_neighbour(d, moved.sector, vf_above(moved.y, 0));
    }
}

TPCD_FN void tpcd_write_state(const tpcd_publish_args *a, size_t track, const tpcd_state *s)
{
    const tpcd_tracks *to = &a->tracks;
    const float cov[TPCD_COV_SIZE] = {s->cyy, 0,      s->czz, s->cys, 0,      s->css, 0,     s->czt,
                                      0,      s->ctt, s->cyq, 0,      s->csq, 0,      s->cqq};
    to->alpha[track] = a->detector->alpha[s->sector];
    to->x[track] = s->x;
    to->y[track] = s->y;
    to->z[track] = s->z;
    to->snp[track] = s->snp;
    to->tgl[track] = s->tgl;
    to->qpt[track] = s->qpt;
    memcpy(to->cov + track * TPCD_COV_SIZE, cov, sizeof cov);
}

TPCD_FN void tpcd_write_track(const tpcd_publish_args *a, size_t track, float time0)
{
    const tpcd_tracks *to = &a->tracks;
    const tpcd_hit_list list = a->legs.lists.list[a->which[track]];
    const tpcd_fit *fit = &a->legs.fit[a->which[track]];
    const int parameters = a->detector->has_field ? 5 : 4;
    to->time0[track] = a->triggered ? a->trigger_time0 : time0;
    to->time0_source[track] =
        a->triggered ? TPCD_TIME0_TRIGGER
                     : (list.sides == TPCD_BOTH_SIDES ? TPCD_TIME0_ELECTRODE : TPCD_TIME0_ASSUMED);
    to->sides[track] = (uint8_t)list.sides;
    to->chi2[track] = fit->chi2;
    to->ndf[track] = (int16_t)(2 * fit->points - parameters);
    to->dedx[track] = 0;
    uint32_t *cluster = to->cluster + to->first_cluster[track];
    for (uint32_t i = list.begin, left = (uint32_t)fit->hits; left; i++) {
        *cluster = a->legs.lists.hit[i];
        cluster += a->legs.fitted[i];
        left -= a->legs.fitted[i];
    }
}

TPCD_FN void tpcd_publish_tracks(const tpcd_publish_args *a, uint32_t first, uint32_t count)
{
    const tpcd_detector *d = a->detector;
    const float delay_bins = d->shaping_bins + d->drift_bins;
    vm live;
    const vi index = vi_gather(a->which, vi_items(first, count, &live));
    tpcd_track end[TPCD_ENDS];
    vi sides = vi_all(0);
    TPCD_EACH_LANE (lane) {
        for (int i = 0; i < TPCD_ENDS; i++)
            tpcd_load_lane(&end[i], lane, &a->legs.fit[TPCD_LANE(index, lane)].state[i]);
        TPCD_LANE(sides, lane) = (int32_t)a->legs.lists.list[TPCD_LANE(index, lane)].sides;
    }
    tpcd_track *t = &end[TPCD_INNER];
    vf electrode_time = vf_select(vi_eq(sides, vi_all(TPCD_BOTH_SIDES)), t->time,
                                  tpcd_assumed_electrode_time(d, t, &end[TPCD_OUTER]));
    if (a->triggered)
        electrode_time = vf_all(a->trigger_time0 + delay_bins);
    t->z = vf_fma(tpcd_side_sign(d, t->sector) * d->cm_per_bin, electrode_time - t->time, t->z);
    if (d->config.to_reference)
        tpcd_move_to_reference(d, t, live);
    TPCD_EACH_LANE (lane) {
        if (!TPCD_LANE(live, lane))
            continue;
        tpcd_state state;
        tpcd_store_lane(&state, t, lane);
        tpcd_write_state(a, first + (size_t)lane, &state);
        tpcd_write_track(a, first + (size_t)lane, TPCD_LANE(electrode_time, lane) - delay_bins);
    }
}

#endif
