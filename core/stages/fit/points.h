/* Turns lists of hits into what the Kalman fit needs: one measured point for each row, and a first
 * state. Each lane has its own list. */
#ifndef TPCD_CORE_STAGES_FIT_POINTS_H
#define TPCD_CORE_STAGES_FIT_POINTS_H

#include "core/stages/fit/parameters.h"
#include "core/track/hits.h"
#include "core/track/lists.h"
#include "core/track/time0.h"

typedef struct {
    const tpcd_hits *hits;
    const uint32_t *hit;
    vi begin, end;
    vf time;
    const tpcd_hit_lists *all; /* for what lies parallel to `hit` */
    bool placed;               /* whether `time` is the electrode time, so that z is the true one */
} tpcd_list_lanes;

TPCD_INLINE tpcd_placed_hit tpcd_list_entry(const tpcd_list_lanes *l, vi entry)
{
    return tpcd_place_hit(l->hits, vi_gather(l->hit, entry), l->time, l->placed);
}

/* Goes through the lists' entries in order. */
typedef struct {
    vi entry, detail, time_steps;
    tpcd_placed_hit hit; /* without the correction for distortions, which is fetched meanwhile */
} tpcd_list_cursor;

/* Stays where it is in the lanes that do not `advance`. */
TPCD_INLINE void tpcd_read_entry(const tpcd_list_lanes *l, tpcd_list_cursor *c, vm advance)
{
    c->entry = c->entry + vi_count(advance);
    const vi hit = vi_gather(l->hit, c->entry);
    c->detail = vi_gather(l->hits->detail, hit);
    c->hit = tpcd_unpack_hit(l->hits, hit, c->detail, l->time, &c->time_steps);
    if (TPCD_LANES > 1 && l->hits->detector->correction)
        tpcd_prefetch_correction(l->hits->detector, c->hit.in_map);
}

TPCD_INLINE tpcd_list_cursor tpcd_first_entry(const tpcd_list_lanes *l)
{
    tpcd_list_cursor c;
    c.entry = l->begin;
    c.time_steps = tpcd_steps_of(vf_gather(l->hits->clusters.time, vi_gather(l->hit, l->begin)) *
                                 l->hits->steps_per_bin);
    tpcd_read_entry(l, &c, vm_all(false));
    return c;
}

/* The hit so many entries on, or the list's last. */
TPCD_INLINE vi tpcd_hit_ahead(const tpcd_list_lanes *l, vi entry, int entries)
{
    entry = entry + entries;
    return vi_gather(l->hit, vi_select(vi_lt(entry, l->end), entry, l->end - 1));
}

/* Gives a state the errors with which a filter starts, which leave the result to the hits. */
TPCD_INLINE void tpcd_set_start_errors(const tpcd_detector *d, tpcd_track *t, float angle_sigma)
{
    const float qpt_per_curvature = d->has_field ? 1 / d->curvature_per_qpt : 0;
    t->cys = t->cyq = t->csq = t->czt = vf_all(0);
    t->cyy = t->czz = vf_all(tpcd_fit_parameters.start_position_variance_cm2);
    t->css = t->ctt = vf_square(vf_all(angle_sigma));
    t->cqq =
        vf_square(vf_all(tpcd_fit_parameters.start_curvature_sigma_per_cm * qpt_per_curvature)) +
        vf_square(t->qpt * tpcd_fit_parameters.start_qpt_relative_sigma);
}

/* Adds what a hit's variances have in the fit beyond the cluster's own. */
TPCD_INLINE void tpcd_add_fit_variance(const tpcd_detector *d, const tpcd_track *t,
                                       tpcd_placed_hit *hit)
{
    tpcd_add_track_variance(d, t, hit->pitch, &hit->point.vy, &hit->point.vz);
    hit->point.vy = hit->point.vy + vf_where(hit->at_edge, tpcd_fit_parameters.edge_variance_pads2 *
                                                               hit->pad_width * hit->pad_width);
}

/* The state at the first hit, from the helix through the first, the middle and the last. A circle
 * through the corners of a triangle with sides a, b and c has the curvature 4 area / (a b c). */
TPCD_FN void tpcd_three_point_state(const tpcd_list_lanes *l, tpcd_track *t)
{
    const float least_cm2 = 1e-4F;
    const float greatest_curvature_per_cm = tpcd_fit_parameters.start_max_curvature_per_cm;
    const tpcd_detector *d = l->hits->detector;
    const tpcd_placed_hit first = tpcd_list_entry(l, l->begin);
    const vi others[2] = {l->begin + ((l->end - l->begin) >> 1), l->end - 1};
    vf dx[2], dy[2], dz = vf_all(0);
    for (int i = 0; i < 2; i++) {
        const tpcd_placed_hit other = tpcd_list_entry(l, others[i]);
        const vi turn = tpcd_turn_between(d, first.sector, other.sector);
        const vf cos_turn = vf_gather(d->turn_cos, turn), sin_turn = vf_gather(d->turn_sin, turn);
        dx[i] = other.x * cos_turn - other.point.y * sin_turn - first.x;
        dy[i] = other.x * sin_turn + other.point.y * cos_turn - first.point.y;
        dz = other.point.z - first.point.z;
    }
    const vf least = vf_all(least_cm2);
    const vf near = vf_sqrt(vf_max(dx[0] * dx[0] + dy[0] * dy[0], least));
    const vf far = vf_sqrt(vf_max(dx[1] * dx[1] + dy[1] * dy[1], least));
    const vf between = vf_sqrt(vf_max(vf_square(dx[1] - dx[0]) + vf_square(dy[1] - dy[0]), least));
    const vf curvature =
        vf_clamp(vf_where(vm_all(d->has_field), 2.0F * (dx[0] * dy[1] - dy[0] * dx[1])) /
                     (near * far * between),
                 -greatest_curvature_per_cm, greatest_curvature_per_cm);
    const vf half_turn = vf_clamp(0.5F * curvature * near, -1, 1);
    const float qpt_per_curvature = d->has_field ? 1 / d->curvature_per_qpt : 0;

    memset(t, 0, sizeof *t);
    t->x = first.x;
    t->y = first.point.y;
    t->z = first.point.z;
    t->snp = vf_clamp((dy[0] * vf_cosine_of(half_turn) - dx[0] * half_turn) / near,
                      -tpcd_fit_parameters.max_snp, tpcd_fit_parameters.max_snp);
    t->tgl =
        dz / (near * vf_arc_ratio(half_turn) + between * vf_arc_ratio(0.5F * curvature * between));
    t->qpt = curvature * qpt_per_curvature;
    t->time = l->time;
    t->sector = first.sector;
    tpcd_set_start_errors(d, t, tpcd_fit_parameters.start_angle_sigma);
}

/* Distortions and the field map need the true z. Lanes whose time is `assumed` get a rough
 * electrode time for that, from the helix through three hits. */
TPCD_FN void tpcd_place_lists(tpcd_list_lanes *l, vm assumed)
{
    const tpcd_detector *d = l->hits->detector;
    l->placed = false;
    for (int i = 0;
         i < tpcd_track_parameters.placing_iterations && tpcd_depends_on_z(d) && vm_any(assumed);
         i++) {
        tpcd_track t;
        tpcd_three_point_state(l, &t);
        const tpcd_placed_hit last = tpcd_list_entry(l, l->end - 1);
        const vf last_lag = last.point.z * tpcd_side_sign(d, t.sector) * (-1 / d->cm_per_bin);
        l->time = vf_select(assumed, tpcd_assumed_electrode_time(d, &t, last_lag, last.x), l->time);
        l->placed = true;
    }
    l->placed = true;
}

/* Where a cluster was split among close tracks, makes the point and the charges those of this
 * track's part. The split is more uncertain the larger it is. */
TPCD_INLINE void tpcd_take_own_part(const tpcd_hit_lists *all, vi entry, tpcd_point *point,
                                    vf *charge)
{
    const vi place = entry - (int32_t)tpcd_first_split_entry(all);
    const vm split = vi_lt(vi_all(-1), place);
    if (!all->split || !vm_any(split))
        return;
    const vi word = vi_where(split, place * (int)(sizeof(tpcd_hit_split) / sizeof(float)));
    const vf dy = vf_where(split, vf_gather(&all->split->dy, word));
    const vf dz = vf_where(split, vf_gather(&all->split->dz, word));
    const vf variance = tpcd_fit_parameters.split_inflation * (dy * dy + dz * dz);
    const tpcd_point own = {point->y + dy, point->z + dz, point->vy + variance,
                            point->vz + variance};
    *point = own;
    const vf share = vf_select(split, vf_gather(&all->split->share, word), vf_all(1));
    for (int q = 0; q < TPCD_CHARGES; q++)
        charge[q] = charge[q] * share;
}

/* Flags: which of a row's hits make up its point, whether the row has two, and whether a
 * better track holds the first. */
enum { TPCD_USES_FIRST = 1, TPCD_USES_SECOND = 2, TPCD_HAS_SECOND = 4, TPCD_IS_FOREIGN = 8 };

/* Where a row has a second hit, the point becomes the charge-weighted mean of those of the two
 * that agree with the track, and their charges add up. `qtot` comes as the first one's part.
 * Returns the TPCD_USES flags. */
TPCD_FN vi tpcd_join_double_row(const tpcd_list_lanes *l, const tpcd_track *t,
                                tpcd_placed_hit *first, vf *qtot, vi second_entry, vm doubled)
{
    tpcd_placed_hit second = tpcd_list_entry(l, second_entry);
    if (tpcd_has_arcs(l->hits->detector)) { /* it slides along the track to the first one's x */
        const vf arc = (first->x - second.x) / vf_cosine_of(t->snp);
        second.point.y = vf_fma(arc, t->snp, second.point.y);
        second.point.z = vf_fma(arc, t->tgl, second.point.z);
    }
    const tpcd_placed_hit *both[2] = {first, &second};
    vm agrees[2];
    for (int i = 0; i < 2; i++) {
        tpcd_point point = both[i]->point;
        tpcd_add_track_variance(l->hits->detector, t, first->pitch, &point.vy, &point.vz);
        const tpcd_residual r = tpcd_residual_of(t, point);
        agrees[i] = vf_below(vf_max(r.chi2_y, r.chi2_z), tpcd_fit_parameters.double_row_max_chi2);
    }
    const vm uses_second = doubled & agrees[1] & vi_eq(first->sector, second.sector);
    const vm uses_first = agrees[0] | vm_not(uses_second);
    const vf added =
        tpcd_unpack_charge(vi_gather(l->hits->detail, second.hit), TPCD_DETAIL_QTOT_SHIFT);
    *qtot = vf_where(uses_first, *qtot) + vf_where(uses_second, added);
    const vf fraction = added / *qtot;
    tpcd_point *p = &first->point;
    p->y = vf_select(uses_second, vf_fma(fraction, second.point.y - p->y, p->y), p->y);
    p->z = vf_select(uses_second, vf_fma(fraction, second.point.z - p->z, p->z), p->z);
    p->vy = vf_select(uses_second, vf_max(p->vy, second.point.vy), p->vy);
    p->vz = vf_select(uses_second, vf_max(p->vz, second.point.vz), p->vz);
    return vi_where(uses_first, vi_all(TPCD_USES_FIRST)) |
           vi_where(uses_second, vi_all(TPCD_USES_SECOND)) |
           vi_where(doubled, vi_all(TPCD_HAS_SECOND));
}

#endif
