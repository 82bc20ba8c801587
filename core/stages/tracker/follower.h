/* A *follower* holds a track in each lane, with its own row and direction, while follow.h takes it
 * from row to row. */
#ifndef TPCD_CORE_STAGES_TRACKER_FOLLOWER_H
#define TPCD_CORE_STAGES_TRACKER_FOLLOWER_H

#include "core/stages/tracker/parameters.h"
#include "core/stages/tracker/row_crossing.h"

/* The distortion changes slowly along a track. So it is looked up only every few rows, ahead of the
 * track, and is linear in the rows' x up to there. */
typedef struct {
    tpcd_shift at_x, per_cm;
    vf x;
} tpcd_distortion_line;

/* A track in each lane, and its progress. It must start as zeros. */
typedef struct {
    tpcd_track track;
    tpcd_material material;
    tpcd_distortion_line distortion;
    vi row, rows_left;
    vi direction; /* 1 outward, -1 inward */
    vf score;
    vi hits;
    vm active;
    uint32_t *path[TPCD_LANES]; /* by row: gets the hit or TPCD_NO_HIT, also past the end */

    /* The state at the hit with the highest score, or at the start while that score is 0. */
    struct {
        tpcd_track track;
        tpcd_shift distortion; /* of its row, if there is a map */
        vi row, hits;
        vf score;
    } best;
    vm at_boundary; /* has reached its sector's boundary */
} tpcd_follower;

/* Where a later pass starts. */
typedef struct {
    tpcd_state state;
    float distortion[3];
} tpcd_pass_start;

TPCD_INLINE void tpcd_store_start(tpcd_pass_start *to, const tpcd_track *track,
                                  const tpcd_shift *distortion, int lane)
{
    tpcd_store_lane(&to->state, track, lane);
    to->distortion[0] = TPCD_LANE(distortion->x, lane);
    to->distortion[1] = TPCD_LANE(distortion->y, lane);
    to->distortion[2] = TPCD_LANE(distortion->z, lane);
}

TPCD_INLINE void tpcd_load_start(tpcd_follower *f, int lane, const tpcd_pass_start *from)
{
    tpcd_load_lane(&f->best.track, lane, &from->state);
    TPCD_LANE(f->best.distortion.x, lane) = from->distortion[0];
    TPCD_LANE(f->best.distortion.y, lane) = from->distortion[1];
    TPCD_LANE(f->best.distortion.z, lane) = from->distortion[2];
}

TPCD_INLINE tpcd_shift tpcd_distortion_on_line(const tpcd_distortion_line *line, vf x)
{
    return tpcd_shift_plus(line->at_x, x - line->x, line->per_cm);
}

/* Starts the lanes' lines anew at their rows, from a `guess` there. */
TPCD_FN void tpcd_anchor_distortion(const tpcd_detector *d, tpcd_follower *f, vm lanes,
                                    tpcd_shift guess)
{
    tpcd_distortion_line *line = &f->distortion;
    const vi row = vi_where(lanes, f->row);
    const vf x = vf_gather(d->row_x, row);
    line->x = vf_select(lanes, x, line->x);
    tpcd_take_shift(lanes, &line->per_cm, tpcd_no_shift());
    for (int i = 0; i < tpcd_tracker_parameters.distortion_iterations && vm_any(lanes); i++) {
        const tpcd_shift better = tpcd_distortion_on_row(d, &f->track, row, x, guess);
        tpcd_take_shift(lanes, &line->at_x, better);
        lanes = lanes & vf_above(tpcd_shift_size(tpcd_shift_plus(better, vf_all(-1), guess)),
                                 tpcd_tracker_parameters.distortion_settled_cm);
        guess = better;
    }
}

/* Where the lanes' lines are to end, a few rows on. */
typedef struct {
    tpcd_table_place at;
    vf per_span; /* 1 over the distance in x */
    vi sector;   /* -1 in the other lanes */
} tpcd_distortion_aim;

/* Starts the lanes' lines at their rows. Their slopes matter only from the next row on, so the map
 * can be fetched before tpcd_slope_distortion reads it. */
TPCD_FN void tpcd_aim_distortion(const tpcd_detector *d, tpcd_follower *f, vm lanes,
                                 tpcd_distortion_aim *aim)
{
    tpcd_distortion_line *line = &f->distortion;
    const vi row = vi_where(lanes, f->row), last = vi_all(d->rows - 1);
    vi ahead = row + f->direction * tpcd_tracker_parameters.rows_per_distortion;
    ahead = vi_where(vi_lt(vi_all(0), ahead), vi_select(vi_lt(ahead, last), ahead, last));
    const vf x = vf_gather(d->row_x, row), far_x = vf_gather(d->row_x, ahead);
    aim->at =
        tpcd_crossing_in_map(d, &f->track, ahead, far_x, tpcd_distortion_on_line(line, far_x));
    aim->per_span = vf_where(vi_ne(ahead, row), 1.0F / (far_x - x));
    aim->sector = vi_select(lanes, f->track.sector, vi_all(-1));
    if (TPCD_LANES > 1)
        tpcd_prefetch_correction(d, aim->at);
    tpcd_take_shift(lanes, &line->at_x, tpcd_distortion_on_line(line, x));
    line->x = vf_select(lanes, x, line->x);
}

/* A lane that has changed its sector since it aimed has a newer line, and keeps that. */
TPCD_FN void tpcd_slope_distortion(const tpcd_detector *d, tpcd_follower *f,
                                   const tpcd_distortion_aim *aim)
{
    tpcd_distortion_line *line = &f->distortion;
    const tpcd_shift rise =
        tpcd_shift_plus(tpcd_correction_in(d, aim->at, f->track.time), vf_all(-1), line->at_x);
    tpcd_take_shift(vi_eq(aim->sector, f->track.sector), &line->per_cm,
                    tpcd_scaled(rise, aim->per_span));
}

TPCD_INLINE void tpcd_renew_distortion(const tpcd_detector *d, tpcd_follower *f, vm lanes)
{
    tpcd_distortion_aim aim;
    tpcd_aim_distortion(d, f, lanes, &aim);
    tpcd_slope_distortion(d, f, &aim);
}

/* The distortion and the chamber's alignment on a row at `x`. */
TPCD_INLINE tpcd_shift tpcd_shift_on_row(const tpcd_detector *d, const tpcd_follower *f, vi row,
                                         vf x)
{
    const tpcd_shift shift =
        d->correction ? tpcd_distortion_on_line(&f->distortion, x) : tpcd_no_shift();
    if (!d->alignment)
        return shift;
    return tpcd_shift_plus(shift, vf_all(1),
                           tpcd_alignment_at(d, f->track.sector, row, f->track.y));
}

/* Takes the lanes that have left their sector to the same row of the next. */
TPCD_FN vm tpcd_cross_boundary(const tpcd_detector *d, tpcd_follower *f, vi row, tpcd_shift *shift,
                               vm outside)
{
    tpcd_track *t = &f->track;
    const vf x = vf_gather(d->row_x, row);
    outside = tpcd_rotate(d, t, tpcd_neighbour(d, t->sector, vf_gt(t->y, shift->y)), outside);
    if (d->correction) {
        tpcd_anchor_distortion(d, f, outside, *shift);
        tpcd_renew_distortion(d, f, outside);
    }
    tpcd_take_shift(outside, shift, tpcd_shift_on_row(d, f, row, x));
    return tpcd_transport(d, t, &f->material, tpcd_x_on_row(d, t, x, *shift),
                          tpcd_tracker_parameters.follow_max_snp, outside);
}

/* Starts lanes from their `best` track, distortion and row, with a score of 0. Their `direction`
 * and `path` must be set. */
TPCD_FN void tpcd_start_pass(const tpcd_detector *d, tpcd_follower *f, vm lanes, vf inflation,
                             vi max_rows)
{
    tpcd_track start = f->best.track;
    tpcd_inflate(&start, inflation);
    tpcd_copy_where(lanes, &f->track, &start);
    tpcd_copy_where(lanes, &f->best.track, &start);
    f->row = vi_select(lanes, f->best.row, f->row);
    f->rows_left = vi_select(lanes, max_rows, f->rows_left);
    const vm others = vm_not(lanes);
    f->score = vf_where(others, f->score);
    f->hits = vi_where(others, f->hits);
    f->best.score = vf_where(others, f->best.score);
    f->best.hits = vi_where(others, f->best.hits);
    f->at_boundary = f->at_boundary & others;
    lanes = lanes & vi_lt(vi_all(-1), f->row) & vi_lt(f->row, vi_all(d->rows));
    f->active = f->active | lanes;
    if (d->correction) {
        tpcd_take_shift(lanes, &f->distortion.at_x, f->best.distortion);
        tpcd_take_shift(lanes, &f->distortion.per_cm, tpcd_no_shift());
    }
}

#endif
