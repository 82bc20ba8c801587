/* Grows each seed into a tracklet within its sector: a little way inward to learn the helix, out
 * to the end, and back in to the other end. Each pass picks its hits anew. */
#ifndef TPCD_CORE_TRACKER_TRACKLETS_H
#define TPCD_CORE_TRACKER_TRACKLETS_H

#include "core/track/time0.h"
#include "core/tracker/follow.h"
#include "core/tracker/seeds.h"

typedef struct {
    int32_t row[TPCD_ENDS]; /* its path holds between these */
    float score[TPCD_ENDS]; /* gained by extrapolating each end */
    float own_score;        /* 0 if it failed */
    uint32_t tie_break;     /* tells it from tracklets of equal score that share its hits */
} tpcd_tracklet;

typedef struct {
    tpcd_hits hits;
    tpcd_round round;
    const tpcd_seed *seed;
    const uint32_t *start; /* by tracklet: its place in `seed` */
    tpcd_tracklet *tracklet;
    uint32_t *path;    /* by tracklet and row */
    tpcd_state *state; /* by tracklet and end */
    uint32_t *at_edge; /* by tracklet and end, zeroed */
} tpcd_tracklet_args;

enum { TPCD_TIE_BREAK_BITS = 22 };

/* The state at the seed's lowest hit, from a filter down the chain. */
TPCD_FN vm tpcd_fit_seed(const tpcd_hits *h, const vi *hit, vf time, bool corrected, vm live,
                         tpcd_track *t)
{
    const float position_cm2 = 1, angle = 0.1F, curvature_per_cm = 0.01F, least_cm = 0.01F;
    const tpcd_detector *d = h->detector;
    const tpcd_material vacuum = tpcd_vacuum();
    tpcd_placed_hit at[TPCD_SEED_HITS];
    for (int i = 0; i < TPCD_SEED_HITS; i++)
        at[i] = tpcd_place_hit(h, hit[i], time, corrected);
    const int top = TPCD_SEED_HITS - 1;
    const vf dx = vf_max(at[top].x - at[0].x, vf_all(least_cm)),
             dy = at[top].point.y - at[0].point.y;
    const vf per_chord = 1.0F / vf_sqrt(dx * dx + dy * dy);
    const float qpt_range = d->has_field ? curvature_per_cm / d->curvature_per_qpt : 0;
    memset(t, 0, sizeof *t);
    t->x = at[top].x;
    t->y = at[top].point.y;
    t->z = at[top].point.z;
    t->snp = vf_clamp(dy * per_chord, -TPCD_MAX_SNP, TPCD_MAX_SNP);
    t->tgl = (at[top].point.z - at[0].point.z) * per_chord;
    t->time = time;
    t->sector = at[top].sector;
    t->cyy = t->czz = vf_all(position_cm2);
    t->css = t->ctt = vf_all(angle);
    t->cqq = vf_all(qpt_range * qpt_range);
    for (int i = top; i >= 0; i--) {
        live = tpcd_transport(d, t, &vacuum, at[i].x, TPCD_FOLLOW_MAX_SNP, live);
        tpcd_add_track_variance(d, t, at[i].pitch, &at[i].point.vy, &at[i].point.vz);
        const tpcd_residual residual = tpcd_residual_of(t, at[i].point);
        tpcd_update(t, &residual, live);
    }
    return live;
}

/* Where the calibration depends on z, a seed is taken to come from the middle of the beam line. */
TPCD_FN vm tpcd_start_track(const tpcd_hits *h, const vi *hit, vm live, tpcd_track *t)
{
    const tpcd_detector *d = h->detector;
    const vf seed_time = vf_gather(h->clusters.time, hit[TPCD_SEED_MIDDLE]);
    live = tpcd_fit_seed(h, hit, seed_time, false, live, t);
    for (int i = 0; i < TPCD_PLACING_STEPS && tpcd_depends_on_z(d); i++) {
        const vf lag = tpcd_way_back_of(d, t).lag + (t->time - seed_time);
        const vf time = h->triggered
                            ? vf_all(h->trigger_time)
                            : seed_time + tpcd_whole_steps(vf_clamp(lag, 0, d->drift_bins));
        live = tpcd_fit_seed(h, hit, time, true, live, t);
    }
    return live;
}

/* Follows back the way that the last pass came, and stores the end that it reaches. */
TPCD_FN void tpcd_follow_to_end(const tpcd_tracklet_args *a, tpcd_follower *f, uint32_t first,
                                int end)
{
    tpcd_inflate(&f->track, TPCD_TRACKLET_TURN_INFLATION);
    f->way = vi_all(end == TPCD_OUTER ? 1 : -1);
    f->most_rows = TPCD_MAX_ROWS;
    tpcd_follow(&a->hits, f);
    f->active =
        f->active & vf_above(f->score, TPCD_TRACKLET_LEAST_SCORE) & tpcd_is_sound(&f->track);
    TPCD_EACH_LANE (lane) {
        const size_t item = first + (size_t)lane;
        if (TPCD_LANE(f->active, lane)) {
            a->tracklet[item].row[end] = TPCD_LANE(f->row, lane);
            tpcd_store_lane(&a->state[item * TPCD_ENDS + (size_t)end], &f->track, lane);
        }
    }
}

TPCD_FN void tpcd_make_tracklets(const tpcd_tracklet_args *a, uint32_t first, uint32_t count)
{
    const tpcd_hits *h = &a->hits;
    vm live;
    const vi item = vi_items(first, count, &live);
    tpcd_follower f;
    vi hit[TPCD_SEED_HITS];
    memset(hit, 0, sizeof hit);
    TPCD_EACH_LANE (lane) {
        for (int i = 0; i < TPCD_SEED_HITS; i++)
            TPCD_LANE(hit[i], lane) = (int32_t)a->seed[a->start[TPCD_LANE(item, lane)]].hit[i];
        f.path[lane] = a->path + (size_t)TPCD_LANE(item, lane) * (size_t)h->detector->rows;
    }
    f.active = tpcd_start_track(h, hit, live, &f.track);
    f.row = vi_gather_bytes(h->clusters.row, hit[0]);
    f.way = vi_all(-1);
    f.most_rows = (int)TPCD_TRACKLET_FIRST_ROWS;
    f.crosses_sectors = false;
    tpcd_follow(h, &f);
    tpcd_follow_to_end(a, &f, first, TPCD_OUTER);
    const vm outer_edge = f.at_edge;
    tpcd_follow_to_end(a, &f, first, TPCD_INNER);

    /* Made of the seed's place in its row, so that it is the same in any sector and at any time. */
    const vi middle = hit[TPCD_SEED_MIDDLE], row = vi_gather_bytes(h->clusters.row, middle);
    const vi all_row = vi_gather_bytes(h->clusters.sector, middle) * h->detector->rows + row;
    const vi place = middle - vi_gather(h->grid, all_row * (int32_t)h->shape->cells);
    const vi tie_break =
        vi_all((int32_t)(~a->round.number & 0xf) << 18) | row << 10 | (~place & 0x3ff);
    TPCD_EACH_LANE (lane) {
        if (!TPCD_LANE(live, lane))
            continue;
        const size_t i = first + (size_t)lane;
        const bool made = TPCD_LANE(f.active, lane);
        if (!made)
            a->tracklet[i].row[TPCD_INNER] = a->tracklet[i].row[TPCD_OUTER] = 0;
        a->tracklet[i].own_score = made ? TPCD_LANE(f.score, lane) : 0;
        a->tracklet[i].score[TPCD_INNER] = a->tracklet[i].score[TPCD_OUTER] = 0;
        a->tracklet[i].tie_break = (uint32_t)TPCD_LANE(tie_break, lane);
        a->at_edge[i * TPCD_ENDS + TPCD_INNER] = made && TPCD_LANE(f.at_edge, lane);
        a->at_edge[i * TPCD_ENDS + TPCD_OUTER] = made && TPCD_LANE(outer_edge, lane);
    }
}

#endif
