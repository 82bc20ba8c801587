/* Grows each seed into a *tracklet*, a track candidate within one sector, in three passes: a little
 * way inward to learn the helix, out to the track's end, and back in to the other end. Each pass
 * picks its hits anew. A tracklet's *path* holds its hit on each row. */
#ifndef TPCD_CORE_STAGES_TRACKER_TRACKLETS_H
#define TPCD_CORE_STAGES_TRACKER_TRACKLETS_H

#include "core/stages/tracker/follow.h"
#include "core/stages/tracker/seeds.h"
#include "core/track/time0.h"

typedef struct {
    int32_t row[TPCD_ENDS]; /* the first and last valid rows of its path */
    float score[TPCD_ENDS]; /* gained by extrapolating each end */
    float own_score;        /* 0 if it failed */
    uint32_t tie_break;     /* decides between tracklets of equal score that want the same hit */
} tpcd_tracklet;

typedef struct {
    tpcd_hits hits;
    tpcd_round round;
    const tpcd_seed *seed;
    const uint32_t *start; /* by tracklet: its place in `seed` */
    tpcd_tracklet *tracklet;
    uint32_t *path;        /* by tracklet and row */
    tpcd_pass_start *from; /* by tracklet and end */
    uint32_t *at_boundary; /* by tracklet and end, zeroed */
} tpcd_tracklet_args;

enum { TPCD_TIE_BREAK_BITS = 22 };

/* The state at the seed's innermost hit, from a Kalman filter through its hits without material. */
TPCD_FN vm tpcd_fit_seed(const tpcd_hits *h, const vi *hit, vf time, bool corrected, vm live,
                         tpcd_track *t)
{
    const float least_cm = 0.01F;
    const float curvature_per_cm = tpcd_tracker_parameters.seed_curvature_sigma_per_cm;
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
    t->snp =
        vf_clamp(dy * per_chord, -tpcd_track_parameters.max_snp, tpcd_track_parameters.max_snp);
    t->tgl = (at[top].point.z - at[0].point.z) * per_chord;
    t->time = time;
    t->sector = at[top].sector;
    t->cyy = t->czz = vf_all(tpcd_tracker_parameters.seed_position_variance_cm2);
    t->css = t->ctt = vf_all(tpcd_tracker_parameters.seed_angle_variance);
    t->cqq = vf_all(qpt_range * qpt_range);
    for (int i = top; i >= 0; i--) {
        live = tpcd_transport(d, t, &vacuum, at[i].x, tpcd_tracker_parameters.follow_max_snp, live);
        tpcd_add_track_variance(d, t, at[i].pitch, &at[i].point.vy, &at[i].point.vz);
        const tpcd_residual residual = tpcd_residual_of(t, at[i].point);
        tpcd_update(t, &residual, live);
    }
    return live;
}

/* Fits a seed. Where the calibration depends on z, it is fitted again at the z that the trigger
 * gives, or else as if it came from z = 0 on the beam line. */
TPCD_FN vm tpcd_start_track(const tpcd_hits *h, const vi *hit, vm live, tpcd_track *t)
{
    const tpcd_detector *d = h->detector;
    const vf seed_time = vf_gather(h->clusters.time, hit[TPCD_SEED_MIDDLE]);
    live = tpcd_fit_seed(h, hit, seed_time, false, live, t);
    if (!tpcd_depends_on_z(d))
        return live;
    const vf lag = vf_clamp(tpcd_extrapolate_to_beam(d, t).lag, 0, d->drift_bins);
    const vf time = h->triggered ? vf_all(h->trigger_time) : seed_time + tpcd_whole_steps(lag);
    return tpcd_fit_seed(h, hit, time, true, live, t);
}

/* Stores each seed's state and row as its tracklet's inner ones. The row is -1 if the fit
 * failed. */
TPCD_FN void tpcd_start_tracklets(const tpcd_tracklet_args *a, uint32_t first, uint32_t count)
{
    const tpcd_hits *h = &a->hits;
    vm live;
    const vi seed = vi_gather(a->start, vi_items(first, count, &live));
    vi hit[TPCD_SEED_HITS];
    memset(hit, 0, sizeof hit);
    TPCD_EACH_LANE (lane)
        for (int i = 0; i < TPCD_SEED_HITS; i++)
            TPCD_LANE(hit[i], lane) = (int32_t)a->seed[TPCD_LANE(seed, lane)].hit[i];
    tpcd_track t;
    const vm starts = tpcd_start_track(h, hit, live, &t);
    const tpcd_shift distortion =
        h->detector->correction
            ? tpcd_correction_in(h->detector, tpcd_place_hit(h, hit[0], t.time, false).in_map,
                                 t.time)
            : tpcd_no_shift();
    const vi first_row = vi_select(starts, vi_gather_bytes(h->clusters.row, hit[0]), vi_all(-1));

    /* The earlier round wins, then the outer row, then the earlier hit on that row. None of these
     * changes if the same collision lies in another sector or at another time. */
    const vi middle = hit[TPCD_SEED_MIDDLE], row = vi_gather_bytes(h->clusters.row, middle);
    const vi all_row = vi_gather_bytes(h->clusters.sector, middle) * h->detector->rows + row;
    const vi place = middle - vi_gather(h->grid, all_row * (int32_t)h->shape->cells);
    const vi tie_break =
        vi_all((int32_t)(~a->round.number & 0xf) << 18) | row << 10 | (~place & 0x3ff);
    TPCD_EACH_LANE_OF (live, lane) {
        const size_t item = first + (size_t)lane;
        const tpcd_tracklet tracklet = {
            {TPCD_LANE(first_row, lane), 0}, {0, 0}, 0, (uint32_t)TPCD_LANE(tie_break, lane)};
        a->tracklet[item] = tracklet;
        tpcd_store_start(&a->from[item * TPCD_ENDS + TPCD_INNER], &t, &distortion, lane);
    }
}

enum { TPCD_NO_PASS, TPCD_FIRST_PASS, TPCD_OUTWARD_PASS, TPCD_INWARD_PASS };

/* Which tracklet each of a follower's lanes is growing, and in which pass. */
typedef struct {
    vi pass;
    uint32_t item[TPCD_LANES];
} tpcd_growth;

/* Stores the end that a lane has reached. A tracklet that fails keeps its score of 0. */
TPCD_FN void tpcd_store_end(const tpcd_tracklet_args *a, const tpcd_follower *f, int lane,
                            size_t item, int end, bool holds)
{
    (void)lane;
    uint32_t *at_boundary = a->at_boundary + item * TPCD_ENDS;
    if (!holds) {
        at_boundary[TPCD_OUTER] = 0;
        return;
    }
    a->tracklet[item].row[end] = TPCD_LANE(f->best.row, lane);
    if (end == TPCD_INNER)
        a->tracklet[item].own_score = TPCD_LANE(f->best.score, lane);
    at_boundary[end] = vm_lane(f->at_boundary, lane);
    if (at_boundary[end])
        tpcd_store_start(&a->from[item * TPCD_ENDS + (size_t)end], &f->best.track,
                         &f->best.distortion, lane);
}

/* Lanes whose pass is over turn round, or take the next tracklet. False once all are idle. */
TPCD_FN bool tpcd_refill_tracklet_lanes(const tpcd_tracklet_args *a, tpcd_follower *f,
                                        tpcd_growth *g, uint32_t *next, uint32_t end)
{
    const tpcd_detector *d = a->hits.detector;
    const vm idle = vm_not(f->active), outward = vi_eq(g->pass, vi_all(TPCD_OUTWARD_PASS));
    if (!vm_any(idle))
        return true;
    const vm holds = vf_above(f->best.score, tpcd_tracker_parameters.tracklet_min_score) &
                     tpcd_is_sound(&f->best.track);
    TPCD_EACH_LANE_OF (idle &vi_lt(vi_all(TPCD_FIRST_PASS), g->pass), lane)
        tpcd_store_end(a, f, lane, g->item[lane], vm_lane(outward, lane) ? TPCD_OUTER : TPCD_INNER,
                       vm_lane(holds, lane));
    const vm turns = idle & (vi_eq(g->pass, vi_all(TPCD_FIRST_PASS)) | (outward & holds));
    g->pass = vi_select(idle, vi_where(turns, g->pass + 1), g->pass);

    TPCD_EACH_LANE_OF (idle &vm_not(turns), lane) {
        while (*next < end && a->tracklet[*next].row[TPCD_INNER] < 0)
            ++*next;
        if (*next == end)
            break;
        const size_t item = g->item[lane] = (*next)++;
        tpcd_load_start(f, lane, &a->from[item * TPCD_ENDS + TPCD_INNER]);
        TPCD_LANE(f->best.row, lane) = a->tracklet[item].row[TPCD_INNER];
        TPCD_LANE(g->pass, lane) = TPCD_FIRST_PASS;
        f->path[lane] = a->path + item * (size_t)d->rows;
        tpcd_prefetch_bytes(f->path[lane], (size_t)d->rows * sizeof *a->path);
    }
    const vm busy = vi_ne(g->pass, vi_all(TPCD_NO_PASS));
    f->direction = vi_select(vi_eq(g->pass, vi_all(TPCD_OUTWARD_PASS)), vi_all(1), vi_all(-1));
    tpcd_start_pass(
        d, f, idle & busy,
        vf_select(turns, vf_all(tpcd_tracker_parameters.turn_inflation), vf_all(1)),
        vi_select(turns, vi_all(TPCD_MAX_ROWS), vi_all(tpcd_tracker_parameters.first_pass_rows)));
    return vm_any(busy);
}

TPCD_FN void tpcd_make_tracklets(const tpcd_tracklet_args *a, uint32_t begin, uint32_t end)
{
    tpcd_follower followers[TPCD_FOLLOWERS];
    tpcd_growth growth[TPCD_FOLLOWERS];
    memset(followers, 0, sizeof followers);
    memset(growth, 0, sizeof growth);
    for (bool busy = true; busy; tpcd_follow(&a->hits, followers, false)) {
        busy = false;
        for (int i = 0; i < TPCD_FOLLOWERS; i++)
            busy |= tpcd_refill_tracklet_lanes(a, &followers[i], &growth[i], &begin, end);
    }
}

#endif
