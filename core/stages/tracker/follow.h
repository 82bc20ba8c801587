/* Track following: a Kalman filter steps from row to row, and takes the nearest hit in its window
 * if that passes a χ² cut. Each lane has its own track, row and direction. A score says where the
 * track ends, which is where the score was highest. Each row adds to it
 *
 *   with a hit:  score_hit - score_per_chi2 χ² - min(score_per_cm2 σy σz, score_max_area_cost)
 *   at a hole:   -score_hole, or -score_blind_hole where no hit could be expected
 *
 * Tracks differ in length, so after every few rows the caller gives idle lanes new ones. A step
 * waits for memory twice, for the grid and for the hits. It is therefore split into three parts,
 * and several *followers* take turns, each working while the others' data are fetched. */
#ifndef TPCD_CORE_STAGES_TRACKER_FOLLOW_H
#define TPCD_CORE_STAGES_TRACKER_FOLLOW_H

#include "core/stages/tracker/parameters.h"
#include "core/track/nearest.h"

/* A follower's next part comes so many turns after its last. */
enum { TPCD_TURNS_PER_PART = TPCD_LANES > 1 ? 2 : 0, TPCD_FOLLOWERS = 2 * TPCD_TURNS_PER_PART + 1 };

/* What one part of a step hands to the next. */
typedef struct {
    tpcd_cell_spans cells;
    tpcd_windows windows;
    vf pad_steps;       /* of the window's centre, without wrapping */
    vf vy, vz;          /* what the track's angles add to a hit's variances */
    vf cm_per_pad_step; /* with the side's sign */
    vm over_pads;
} tpcd_search;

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
    tpcd_search search;

    /* The state at the hit with the highest score, or at the start while that score is 0. */
    struct {
        tpcd_track track;
        vi row, hits;
        vf score;
    } best;
    vm at_boundary; /* has reached its sector's boundary */
} tpcd_follower;

/* Whether a track at `y`, as read out, must be expected to leave a hit. */
TPCD_INLINE vm tpcd_over_live_pads(const tpcd_detector *d, vi sector, vi row,
                                   const tpcd_row_lanes *r, vf y)
{
    const vm inside = vf_lt(vf_abs(y), (r->middle_pad - 0.5F) * r->pad_width);
    if (!d->flawed_pads)
        return inside;
    const vi pad = vi_of(
        vf_where(inside, tpcd_side_sign(d, sector) * y / r->pad_width + r->middle_pad + 0.5F));
    const vi word =
        vi_gather(d->flawed_pads, (sector * d->rows + row) * (int)d->pad_words + (pad >> 5));
    return inside & vi_eq(word >> (pad & 31) & 1, vi_all(0));
}

/* The x at which the track crosses a row that is displaced by `shift`. */
TPCD_INLINE vf tpcd_x_on_row(const tpcd_detector *d, const tpcd_track *t, vf row_x,
                             tpcd_shift shift)
{
    return tpcd_has_arcs(d) ? tpcd_x_on_arc(d, t, row_x, shift.x, shift.y) : row_x + shift.x;
}

/* Where in the map the track crosses a row of its sector, which lies at `x`. The map is indexed by
 * the position as read out, which is the true one minus the distortion. So this needs a `guess`. */
TPCD_INLINE tpcd_table_place tpcd_crossing_in_map(const tpcd_detector *d, const tpcd_track *t,
                                                  vi row, vf x, tpcd_shift guess)
{
    const vf arc = (tpcd_x_on_row(d, t, x, guess) - t->x) / vf_cosine_of(t->snp);
    const vf y = vf_fma(arc, t->snp, t->y) - guess.y;
    return tpcd_place_in_table(d, t->sector, row, tpcd_has_arcs(d) ? tpcd_along_arc(x, y) : y,
                               vf_fma(arc, t->tgl, t->z) - guess.z);
}

/* The distortion there, which improves the guess by one step of fixed-point iteration. */
TPCD_INLINE tpcd_shift tpcd_distortion_on_row(const tpcd_detector *d, const tpcd_track *t, vi row,
                                              vf x, tpcd_shift guess)
{
    return tpcd_correction_in(d, tpcd_crossing_in_map(d, t, row, x, guess), t->time);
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

/* Lets the lanes' lines run from their rows to the distortion a few rows on. */
TPCD_FN void tpcd_aim_distortion(const tpcd_detector *d, tpcd_follower *f, vm lanes)
{
    tpcd_distortion_line *line = &f->distortion;
    const vi row = vi_where(lanes, f->row), last = vi_all(d->rows - 1);
    vi ahead = row + f->direction * tpcd_tracker_parameters.rows_per_distortion;
    ahead = vi_where(vi_lt(vi_all(0), ahead), vi_select(vi_lt(ahead, last), ahead, last));
    const vf x = vf_gather(d->row_x, row), far_x = vf_gather(d->row_x, ahead);
    const tpcd_shift here = tpcd_distortion_on_line(line, x);
    tpcd_table_place at =
        tpcd_crossing_in_map(d, &f->track, ahead, far_x, tpcd_distortion_on_line(line, far_x));
    const tpcd_shift there = tpcd_correction_in(d, at, f->track.time);
    at.cell = at.cell + (ahead - row); /* for the next lookup */
    tpcd_prefetch_correction(d, at);
    tpcd_take_shift(lanes, &line->per_cm,
                    tpcd_scaled(tpcd_shift_plus(there, vf_all(-1), here),
                                vf_where(vi_ne(ahead, row), 1.0F / (far_x - x))));
    tpcd_take_shift(lanes, &line->at_x, here);
    line->x = vf_select(lanes, x, line->x);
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
        tpcd_aim_distortion(d, f, outside);
    }
    tpcd_take_shift(outside, shift, tpcd_shift_on_row(d, f, row, x));
    return tpcd_transport(d, t, &f->material, tpcd_x_on_row(d, t, x, *shift),
                          tpcd_tracker_parameters.follow_max_snp, outside);
}

/* Starts lanes from their `best` track and row, with a score of 0. Their `direction` and `path`
 * must be set. */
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
    if (d->correction)
        tpcd_anchor_distortion(d, f, lanes, tpcd_no_shift());
}

/* The window around where the track is read out, and the cells that it touches. */
TPCD_INLINE void tpcd_open_windows(const tpcd_hits *h, const tpcd_track *t, vi row,
                                   const tpcd_row_lanes *r, tpcd_point sought, vm active,
                                   tpcd_search *s)
{
    const tpcd_detector *d = h->detector;
    const float sigmas2 =
        tpcd_tracker_parameters.window_sigmas * tpcd_tracker_parameters.window_sigmas;
    const float widest2 =
        tpcd_tracker_parameters.window_max_cm * tpcd_tracker_parameters.window_max_cm;
    const float bins_per_cm = 1 / d->cm_per_bin;
    const vf sign = tpcd_side_sign(d, t->sector), steps_per_cm = TPCD_STEPS_PER_PAD / r->pad_width;
    const vf y_window = vf_sqrt(vf_clamp(sought.vy * sigmas2, 0, widest2)) * steps_per_cm;
    const vf bins = vf_sqrt(vf_clamp(sought.vz * sigmas2, 0, widest2)) * bins_per_cm;
    const vf lag = sought.z * (sign * -bins_per_cm);
    s->pad_steps = vf_fma(sign * sought.y, steps_per_cm, r->middle_pad * TPCD_STEPS_PER_PAD);
    s->cm_per_pad_step = sign * r->pad_width * (1 / TPCD_STEPS_PER_PAD);
    s->cells = tpcd_place_windows(h, &s->windows, t->sector * d->rows + row, s->pad_steps, y_window,
                                  t->time, lag, bins, active);
}

TPCD_INLINE void tpcd_reach_rows_of_shape(const tpcd_hits *h, tpcd_follower *f,
                                          bool crosses_sectors, bool arcs)
{
    const tpcd_detector *d = h->detector;
    tpcd_track *t = &f->track;
    tpcd_search *s = &f->search;
    const vi row = vi_where(f->active, f->row);
    const tpcd_row_lanes r = tpcd_rows_at(d, row);
    tpcd_shift shift = tpcd_shift_on_row(d, f, row, r.x);
    const vf x = arcs ? tpcd_x_on_arc(d, t, r.x, shift.x, shift.y) : r.x + shift.x;
    vm active =
        tpcd_transport(d, t, &f->material, x, tpcd_tracker_parameters.follow_max_snp, f->active);
    const vm outside = active & vf_gt(vf_abs(t->y - shift.y), r.x * d->boundary_on_row);
    active = active & vm_not(outside);
    f->at_boundary = f->at_boundary | outside;
    if (crosses_sectors && vm_any(outside))
        active = active | tpcd_cross_boundary(d, f, row, &shift, outside);
    f->active = active;

    s->vy = s->vz = vf_all(0);
    tpcd_add_track_variance(d, t, r.pitch, &s->vy, &s->vz);
    tpcd_point sought = {t->y - shift.y, t->z - shift.z,
                         t->cyy + s->vy + tpcd_tracker_parameters.window_hit_variance_cm2,
                         t->czz + s->vz + tpcd_tracker_parameters.window_hit_variance_cm2};
    vf projection2 = vf_all(1);
    if (arcs) {
        projection2 = tpcd_arc_projection2(t, tpcd_incidence(d, t));
        sought.y = tpcd_along_arc(r.x, sought.y);
        sought.vy = sought.vy / projection2;
    }
    s->over_pads = tpcd_over_live_pads(d, t->sector, row, &r, sought.y);
    tpcd_open_windows(h, t, row, &r, sought, active, s);
    if (arcs)
        s->cm_per_pad_step = s->cm_per_pad_step * vf_sqrt(projection2);
    vi_prefetch(h->grid, s->cells.first);
    vi_prefetch(h->grid, s->cells.end);
}

/* The first part of a step: moves the tracks to their rows, and opens their search windows. It is
 * compiled for each shape, so that straight rows keep their registers. */
TPCD_FN void tpcd_reach_rows(const tpcd_hits *h, tpcd_follower *f, bool crosses_sectors)
{
    if (tpcd_has_arcs(h->detector))
        tpcd_reach_rows_of_shape(h, f, crosses_sectors, true);
    else
        tpcd_reach_rows_of_shape(h, f, crosses_sectors, false);
}

/* The second part: reads each window's hit range from the grid. */
TPCD_FN void tpcd_find_hit_ranges(const tpcd_hits *h, tpcd_search *s)
{
    tpcd_windows *w = &s->windows;
    const uint32_t *grid = h->grid, *packed = h->packed;
    TPCD_UNROLLED
    TPCD_EACH_LANE (lane) {
        const uint32_t begin = grid[(uint32_t)TPCD_LANE(s->cells.first, lane)];
        const uint32_t end = grid[(uint32_t)TPCD_LANE(s->cells.end, lane)];
        TPCD_PREFETCH(packed, begin);
        TPCD_PREFETCH(packed + TPCD_FIRST_LOOK_HITS - 1, begin);
        TPCD_LANE(w->begin, lane) = (int32_t)begin;
        TPCD_LANE(w->count, lane) = (int32_t)(end - begin);
    }
}

/* A packed hit as a measurement: the track's position plus the hit's offset from the window's
 * centre. The distortion cancels in that offset. */
TPCD_INLINE tpcd_point tpcd_point_in_window(const tpcd_hits *h, const tpcd_track *t,
                                            const tpcd_search *s, vi packed)
{
    const tpcd_detector *d = h->detector;
    const vi centre = s->windows.centre;
    const vi pad_off = tpcd_wrapped((packed >> 16) - (centre >> 16), 16);
    const vi time_off = tpcd_wrapped((packed & 0xffff) - (centre & 0xffff), 16);
    const vf cm_per_time_step = tpcd_side_sign(d, t->sector) * (-d->cm_per_bin / h->steps_per_bin);
    const tpcd_point point = {vf_fma(vf_of(pad_off), s->cm_per_pad_step, t->y),
                              vf_fma(vf_of(time_off), cm_per_time_step, t->z),
                              tpcd_unpack_variance(h, packed >> 16) + s->vy,
                              tpcd_unpack_variance(h, packed) + s->vz};
    return point;
}

/* The lanes whose hit lies at the row's other end, and seems to be in the window only because
 * packed pads wrap round. */
TPCD_INLINE vm tpcd_aliases(const tpcd_hits *h, const tpcd_search *s, vi hit, vm lanes)
{
    const vf pad = vf_gather(h->clusters.pad, vi_where(lanes, hit));
    return vf_gt(vf_abs(pad - s->pad_steps * (1 / TPCD_STEPS_PER_PAD)), vf_all(TPCD_ALIAS_PADS));
}

/* The third part: filters in the nearest hit if it passes the χ² cut, and updates the score. */
TPCD_FN void tpcd_take_hits(const tpcd_hits *h, tpcd_follower *f)
{
    tpcd_track *t = &f->track;
    tpcd_search *s = &f->search;
    const vi nearest = tpcd_nearest_in_each(h, &s->windows);
    const vi hit = tpcd_nearest_hits(&s->windows, nearest);
    const vf area = vf_sqrt((t->cyy + s->vy) * (t->czz + s->vz));
    const tpcd_residual residual =
        tpcd_residual_of(t, tpcd_point_in_window(h, t, s, vi_gather(h->packed, hit)));
    const vf chi2 = residual.chi2_y + residual.chi2_z;
    vm found =
        f->active & tpcd_is_in_window(nearest) & vf_below(chi2, h->detector->config.follow_chi2);
    if (h->has_long_rows)
        found = found & vm_not(tpcd_aliases(h, s, hit, found));
    tpcd_update(t, &residual, found);
    vi_scatter_each(f->path, f->row, vi_select(found, hit, vi_all(-1)), f->active);

    const vf gain = tpcd_tracker_parameters.score_hit -
                    chi2 * tpcd_tracker_parameters.score_per_chi2 -
                    vf_min(area * tpcd_tracker_parameters.score_per_cm2,
                           vf_all(tpcd_tracker_parameters.score_max_area_cost));
    const vf loss = vf_select(s->over_pads, vf_all(-tpcd_tracker_parameters.score_hole),
                              vf_all(-tpcd_tracker_parameters.score_blind_hole));
    f->score = f->score + vf_select(found, gain, loss);
    f->hits = f->hits + vi_count(found);
    const vm best = found & vf_gt(f->score, f->best.score);
    tpcd_copy_where(best, &f->best.track, t);
    f->best.row = vi_select(best, f->row, f->best.row);
    f->best.hits = vi_select(best, f->hits, f->best.hits);
    f->best.score = vf_select(best, f->score, f->best.score);

    f->row = f->row + f->direction;
    f->rows_left = f->rows_left - 1;
    f->active = f->active & vf_gt(f->score + tpcd_tracker_parameters.score_give_up, f->best.score) &
                vi_lt(vi_all(0), f->rows_left) & vi_lt(vi_all(-1), f->row) &
                vi_lt(f->row, vi_all(h->detector->rows));
}

/* Moves all active lanes on by up to `rows_per_refill` rows. */
TPCD_FN void tpcd_follow(const tpcd_hits *h, tpcd_follower *followers, bool crosses_sectors)
{
    bool busy[TPCD_FOLLOWERS];
    for (int i = 0; i < TPCD_FOLLOWERS; i++)
        if (vm_any(followers[i].active))
            followers[i].material = tpcd_material_for(
                h->detector, &followers[i].track, vf_all(tpcd_tracker_parameters.follow_mass_gev),
                tpcd_tracker_parameters.follow_loss_uncertainty);
    /* Each turn does every part for another follower, which spreads the fetches evenly. */
    const int turns = tpcd_tracker_parameters.rows_per_refill * TPCD_FOLLOWERS;
    for (int turn = 0; turn < turns + 2 * TPCD_TURNS_PER_PART; turn++) {
        const int second = turn - TPCD_TURNS_PER_PART, third = second - TPCD_TURNS_PER_PART;
        tpcd_follower *f = &followers[turn % TPCD_FOLLOWERS];
        busy[turn % TPCD_FOLLOWERS] = turn < turns && vm_any(f->active);
        if (busy[turn % TPCD_FOLLOWERS]) {
            if (h->detector->correction &&
                turn / TPCD_FOLLOWERS % tpcd_tracker_parameters.rows_per_distortion == 0)
                tpcd_aim_distortion(h->detector, f, f->active);
            tpcd_reach_rows(h, f, crosses_sectors);
        }
        if (second >= 0 && busy[second % TPCD_FOLLOWERS])
            tpcd_find_hit_ranges(h, &followers[second % TPCD_FOLLOWERS].search);
        if (third >= 0 && busy[third % TPCD_FOLLOWERS])
            tpcd_take_hits(h, &followers[third % TPCD_FOLLOWERS]);
    }
}

#endif
