/* A follower's step to the next row. The *advance* moves the tracks there and opens their search
 * windows. The *pick* takes the nearest hit in each, if that passes a χ² cut. A score says where
 * the track ends, which is where the score was highest. Each row adds to it
 *
 *   with a hit:  score_hit - score_per_chi2 χ² - min(score_per_cm2 σy σz, score_max_area_cost)
 *   at a hole:   -score_hole, or -score_blind_hole where no hit could be expected
 *
 * Both come in short parts, in the order of this file, so that follow.h can interleave them. */
#ifndef TPCD_CORE_STAGES_TRACKER_STEP_H
#define TPCD_CORE_STAGES_TRACKER_STEP_H

#include "core/stages/tracker/follower.h"
#include "core/track/nearest.h"

/* What the parts of the advance hand to each other. */
typedef struct {
    vi row;
    tpcd_row_lanes shape;
    tpcd_shift shift; /* of the row */
    vf x;             /* where the track crosses it */
    tpcd_step step;
    vf reach_steps, reach_bins, lag; /* the window's half widths, and its time */
} tpcd_advance;

/* What the advance hands to the pick. */
typedef struct {
    tpcd_cell_spans cells;
    tpcd_windows windows;
    vf pad_steps;       /* of the window's centre, without wrapping */
    vf vy, vz;          /* what the track's angles add to a hit's variances */
    vf cm_per_pad_step; /* with the side's sign */
    vf row_x;           /* without the distortion */
    vm over_pads;
} tpcd_search;

/* What the parts of the pick hand to each other. */
typedef struct {
    vi hit;
    vm found;
    tpcd_residual residual;
    vf area; /* σy σz of the prediction */
} tpcd_hit_pick;

TPCD_INLINE void tpcd_look_up_rows(const tpcd_detector *d, const tpcd_follower *f, tpcd_advance *a)
{
    a->row = vi_where(f->active, f->row);
    a->shape = tpcd_rows_at(d, a->row);
    a->shift = tpcd_shift_on_row(d, f, a->row, a->shape.x);
    a->x = tpcd_x_on_row(d, &f->track, a->shape.x, a->shift);
}

TPCD_INLINE void tpcd_move_to_rows(const tpcd_detector *d, tpcd_follower *f, tpcd_advance *a)
{
    a->step = tpcd_move_on_helix(d, &f->track, &f->material, a->x,
                                 tpcd_tracker_parameters.follow_max_snp, f->active);
}

/* A lane that has left its sector stops, unless the follower `crosses_sectors`. */
TPCD_INLINE void tpcd_arrive_on_rows(const tpcd_detector *d, tpcd_follower *f, tpcd_advance *a,
                                     bool crosses_sectors)
{
    tpcd_finish_step(d, &f->track, &f->material, &a->step);
    const vm outside =
        a->step.moved & vf_gt(vf_abs(f->track.y - a->shift.y), a->shape.x * d->boundary_on_row);
    f->active = a->step.moved & vm_not(outside);
    f->at_boundary = f->at_boundary | outside;
    if (crosses_sectors && vm_any(outside)) {
        tpcd_shift shift = a->shift; /* so that the advance can stay in registers */
        const vm crossed = tpcd_cross_boundary(d, f, a->row, &shift, outside);
        f->active = f->active | crossed;
        a->shift = shift;
    }
}

/* In cm, for a prediction with this variance. */
TPCD_INLINE vf tpcd_window_reach(vf variance)
{
    const float sigmas = tpcd_tracker_parameters.window_sigmas;
    const float widest = tpcd_tracker_parameters.window_max_cm;
    return vf_sqrt(vf_clamp(variance * (sigmas * sigmas), 0, widest * widest));
}

/* The windows lie around where the tracks are read out. */
TPCD_INLINE void tpcd_size_windows(const tpcd_detector *d, const tpcd_track *t, tpcd_advance *a,
                                   tpcd_search *s)
{
    const float hit_variance = tpcd_tracker_parameters.window_hit_variance_cm2;
    const float bins_per_cm = 1 / d->cm_per_bin;
    const tpcd_row_lanes r = a->shape;
    vf vy = vf_all(0), vz = vf_all(0);
    tpcd_add_track_variance(d, t, r.pitch, &vy, &vz);
    tpcd_point sought = {t->y - a->shift.y, t->z - a->shift.z, t->cyy + vy + hit_variance,
                         t->czz + vz + hit_variance};
    const vf sign = tpcd_side_sign(d, t->sector), steps_per_cm = TPCD_STEPS_PER_PAD / r.pad_width;
    vf cm_per_step = sign * r.pad_width * (1 / TPCD_STEPS_PER_PAD);
    if (tpcd_has_arcs(d)) {
        const vf projection2 = tpcd_arc_projection2(t, tpcd_incidence(d, t));
        sought.y = tpcd_along_arc(r.x, sought.y);
        sought.vy = sought.vy / projection2;
        cm_per_step = cm_per_step * vf_sqrt(projection2);
    }
    a->reach_steps = tpcd_window_reach(sought.vy) * steps_per_cm;
    a->reach_bins = tpcd_window_reach(sought.vz) * bins_per_cm;
    a->lag = sought.z * (sign * -bins_per_cm);
    s->pad_steps = vf_fma(sign * sought.y, steps_per_cm, r.middle_pad * TPCD_STEPS_PER_PAD);
    s->row_x = r.x;
    s->vy = vy;
    s->vz = vz;
    s->cm_per_pad_step = cm_per_step;
    s->over_pads = tpcd_over_live_pads(d, t->sector, a->row, &r, sought.y);
}

TPCD_INLINE void tpcd_open_windows(const tpcd_hits *h, const tpcd_follower *f,
                                   const tpcd_advance *a, tpcd_search *s)
{
    s->cells = tpcd_place_windows(h, &s->windows, f->track.sector * h->detector->rows + a->row,
                                  s->pad_steps, a->reach_steps, f->track.time, a->lag,
                                  a->reach_bins, f->active);
}

TPCD_INLINE void tpcd_find_nearest_hits(const tpcd_hits *h, tpcd_search *s, tpcd_hit_pick *p)
{
    const vi nearest = tpcd_nearest_in_each(h, &s->windows);
    p->hit = tpcd_nearest_hits(&s->windows, nearest);
    p->found = tpcd_is_in_window(nearest);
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

TPCD_INLINE void tpcd_compare_hits(const tpcd_hits *h, const tpcd_track *t, const tpcd_search *s,
                                   tpcd_hit_pick *p)
{
    p->area = vf_sqrt((t->cyy + s->vy) * (t->czz + s->vz));
    p->residual = tpcd_residual_of(t, tpcd_point_in_window(h, t, s, vi_gather(h->packed, p->hit)));
}

/* The lanes whose hit lies at the row's other end, and seems to be in the window only because
 * packed pads wrap round. */
TPCD_INLINE vm tpcd_aliases(const tpcd_hits *h, const tpcd_search *s, vi hit, vm lanes)
{
    const vf pad = vf_gather(h->clusters.pad, vi_where(lanes, hit));
    return vf_gt(vf_abs(pad - s->pad_steps * (1 / TPCD_STEPS_PER_PAD)), vf_all(TPCD_ALIAS_PADS));
}

TPCD_INLINE void tpcd_filter_hits(const tpcd_hits *h, tpcd_follower *f, const tpcd_search *s,
                                  tpcd_hit_pick *p)
{
    p->found = p->found & f->active &
               vf_below(p->residual.chi2_y + p->residual.chi2_z, h->detector->config.follow_chi2);
    if (h->has_long_rows)
        p->found = p->found & vm_not(tpcd_aliases(h, s, p->hit, p->found));
    tpcd_update(&f->track, &p->residual, p->found);
}

/* Ends the step, and stops the lanes that have given up or have no row left. */
TPCD_INLINE void tpcd_score_hits(const tpcd_detector *d, tpcd_follower *f, const tpcd_search *s,
                                 const tpcd_hit_pick *p)
{
    const vf chi2 = p->residual.chi2_y + p->residual.chi2_z;
    const vf gain = tpcd_tracker_parameters.score_hit -
                    chi2 * tpcd_tracker_parameters.score_per_chi2 -
                    vf_min(p->area * tpcd_tracker_parameters.score_per_cm2,
                           vf_all(tpcd_tracker_parameters.score_max_area_cost));
    const vf loss = vf_select(s->over_pads, vf_all(-tpcd_tracker_parameters.score_hole),
                              vf_all(-tpcd_tracker_parameters.score_blind_hole));
    f->score = f->score + vf_select(p->found, gain, loss);
    f->hits = f->hits + vi_count(p->found);
    const vm best = p->found & vf_gt(f->score, f->best.score);
    tpcd_copy_where(best, &f->best.track, &f->track);
    if (d->correction)
        tpcd_take_shift(best, &f->best.distortion,
                        tpcd_distortion_on_line(&f->distortion, s->row_x));
    f->best.row = vi_select(best, f->row, f->best.row);
    f->best.hits = vi_select(best, f->hits, f->best.hits);
    f->best.score = vf_select(best, f->score, f->best.score);

    f->row = f->row + f->direction;
    f->rows_left = f->rows_left - 1;
    f->active = f->active & vf_gt(f->score + tpcd_tracker_parameters.score_give_up, f->best.score) &
                vi_lt(vi_all(0), f->rows_left) & vi_lt(vi_all(-1), f->row) &
                vi_lt(f->row, vi_all(d->rows));
}

#endif
