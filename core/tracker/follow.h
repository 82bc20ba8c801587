/* Follows tracks from row to row, filtering in the nearest hit that fits. Each lane has its own
 * row and direction. Hits raise a score and misses lower it; a track ends at its highest. */
#ifndef TPCD_CORE_TRACKER_FOLLOW_H
#define TPCD_CORE_TRACKER_FOLLOW_H

#include "core/track/cuts.h"
#include "core/track/nearest.h"

typedef struct {
    /* In: where to start. Out: the last hit that counts, or as before if `score` is 0. */
    tpcd_track track;
    vi row;
    vi way;                     /* 1 outward, -1 inward */
    vm active;                  /* lanes that take part */
    uint32_t *path[TPCD_LANES]; /* by row: gets the hit or TPCD_NO_HIT, also past the end */
    int most_rows;
    bool crosses_sectors;

    vf score;
    vi hits;
    vm at_edge; /* reached the sector's edge */
} tpcd_follower;

typedef struct {
    vi hit;
    tpcd_point point; /* as far from the track as the hit is from the place sought */
} tpcd_found_hit;

/* The nearest hit within the window, in the lanes that `found` keeps. */
TPCD_INLINE tpcd_found_hit tpcd_search_row(const tpcd_hits *h, const tpcd_track *t, vi row,
                                           const tpcd_row_lanes *r, tpcd_point sought, vm *found)
{
    const tpcd_detector *d = h->detector;
    const float sigmas2 = TPCD_FOLLOW_WINDOW_SIGMAS * TPCD_FOLLOW_WINDOW_SIGMAS;
    const float widest2 = TPCD_FOLLOW_MAX_WINDOW_CM * TPCD_FOLLOW_MAX_WINDOW_CM;
    const float bins_per_cm = 1 / d->cm_per_bin;
    const vf sign = tpcd_side_sign(d, t->sector), steps_per_cm = TPCD_STEPS_PER_PAD / r->pad_width;
    const vf y_window = vf_sqrt(vf_clamp(sought.vy * sigmas2, 0, widest2)) * steps_per_cm;
    const vf bins = vf_sqrt(vf_clamp(sought.vz * sigmas2, 0, widest2)) * bins_per_cm;
    const vf lag = sought.z * (sign * -bins_per_cm);
    const vi pad =
        tpcd_steps_of(vf_fma(sign * sought.y, steps_per_cm, r->middle_pad * TPCD_STEPS_PER_PAD));
    const vi time =
        tpcd_steps_of(t->time * h->steps_per_bin) + tpcd_steps_of(lag * h->steps_per_bin);
    const vi centre = tpcd_code_words(pad, time);
    const vi scale =
        tpcd_code_words(tpcd_scales_for(y_window), tpcd_scales_for(bins * h->steps_per_bin));
    const vi first_cell = (t->sector * d->rows + row) * (int32_t)h->shape->cells;
    const vf reach = bins + TPCD_CODE_SLACK_STEPS / h->steps_per_bin;
    const vi low = vi_where(*found, first_cell + tpcd_cells_of(h, t->time + lag - reach));
    const vi high = vi_where(*found, first_cell + tpcd_cells_of(h, t->time + lag + reach) + 1);

    vi nearest = vi_all(0), hit = nearest, code = nearest;
    TPCD_EACH_LANE (lane) {
        const uint32_t begin = h->grid[TPCD_LANE(low, lane)];
        const tpcd_probe probe = {(uint32_t)TPCD_LANE(centre, lane),
                                  (uint32_t)TPCD_LANE(scale, lane)};
        const uint32_t best =
            tpcd_nearest(h->code + begin, h->grid[TPCD_LANE(high, lane)] - begin, probe);
        TPCD_LANE(nearest, lane) = (int32_t)best;
        TPCD_LANE(hit, lane) = (int32_t)(begin + tpcd_place_in_run(best));
        TPCD_LANE(code, lane) = (int32_t)h->code[begin + tpcd_place_in_run(best)];
    }
    *found = *found & vi_lt(nearest, vi_all(TPCD_AT_WINDOW << TPCD_PLACE_BITS));
    const vi pad_off = vi_shift_left((code >> 16) - (centre >> 16), 16) >> 16;
    const vi time_off = vi_shift_left((code & 0xffff) - (centre & 0xffff), 16) >> 16;
    const tpcd_found_hit result = {
        hit,
        {vf_fma(vf_of(pad_off), sign * r->pad_width * (1 / TPCD_STEPS_PER_PAD), t->y),
         vf_fma(vf_of(time_off), sign * (-d->cm_per_bin / h->steps_per_bin), t->z),
         tpcd_coded_variance(h, code >> 16), tpcd_coded_variance(h, code)}};
    return result;
}

/* Waiting for memory would take most of the time. So the hits some rows ahead are fetched now, and
 * their place in the grid as many rows earlier again. */
TPCD_INLINE void tpcd_prefetch_ahead(const tpcd_hits *h, const tpcd_track *t, vi row, vi way,
                                     vf pitch, vm active)
{
    const int rows = 2, run_hits = 7;
    const tpcd_detector *d = h->detector;
    const vf bins_per_cm = tpcd_side_sign(d, t->sector) * (-1 / d->cm_per_bin);
    const vf secant = vf_fma(t->snp, t->snp, vf_all(1)); /* roughly */
    const vf step = vf_of(way) * pitch * secant * t->tgl * bins_per_cm * (float)rows;
    const vf time = vf_fma(t->z, bins_per_cm, t->time) + step - 1.0F;
    const vi near_row = row + way * rows, stride = way * (rows * (int32_t)h->shape->cells);
    const vm exists = active & vi_lt(vi_all(-1), near_row) & vi_lt(near_row, vi_all(d->rows));
    const vi first_cell = (t->sector * d->rows + near_row) * (int32_t)h->shape->cells;
    const vi near = vi_where(exists, first_cell + tpcd_cells_of(h, time));
    const vi far = vi_where(exists, first_cell + stride + tpcd_cells_of(h, time + step));
    TPCD_EACH_LANE (lane) {
        const uint32_t hit = h->grid[TPCD_LANE(near, lane)];
        TPCD_PREFETCH(h->grid, TPCD_LANE(far, lane));
        TPCD_PREFETCH(h->code, hit);
        TPCD_PREFETCH(h->code, hit + run_hits);
    }
}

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
        vi_gather(d->flawed_pads, (sector * d->rows + row) * (int)TPCD_PAD_WORDS + (pad >> 5));
    return inside & vi_eq(word >> (pad & 31) & 1, vi_all(0));
}

/* Filters in the row's hit where there is one that fits, and returns the change in score. */
TPCD_INLINE vf tpcd_take_hit(const tpcd_hits *h, tpcd_track *t, vi row, const tpcd_row_lanes *r,
                             tpcd_shift shift, vm *found, vi *hit)
{
    vf vy = vf_all(0), vz = vf_all(0);
    tpcd_add_track_variance(h->detector, t, r->pitch, &vy, &vz);
    const vf area = vf_sqrt((t->cyy + vy) * (t->czz + vz));
    const tpcd_point sought = {t->y - shift.y, t->z - shift.z,
                               t->cyy + vy + TPCD_FOLLOW_TYPICAL_VARIANCE_CM2,
                               t->czz + vz + TPCD_FOLLOW_TYPICAL_VARIANCE_CM2};
    const vm over_pads = tpcd_over_live_pads(h->detector, t->sector, row, r, sought.y);
    const tpcd_found_hit near = tpcd_search_row(h, t, row, r, sought, found);
    const tpcd_point point = {near.point.y, near.point.z, near.point.vy + vy, near.point.vz + vz};
    *hit = near.hit;
    const tpcd_residual residual = tpcd_residual_of(t, point);
    const vf chi2 = residual.chi2_y + residual.chi2_z;
    *found = *found & vf_below(chi2, h->detector->config.follow_chi2);
    tpcd_update(t, &residual, *found);
    const vf gain = TPCD_SCORE_HIT - chi2 * TPCD_SCORE_PER_CHI2 -
                    vf_min(area * TPCD_SCORE_PER_AREA, vf_all(TPCD_SCORE_HIT * 0.5F));
    return vf_select(
        *found, gain,
        vf_select(over_pads, vf_all(-TPCD_SCORE_MISS), vf_all(-TPCD_SCORE_BLIND_MISS)));
}

/* The correction where the track is read out on a row of its sector. The map is indexed by the
 * answer, so `guess` is improved step by step. */
TPCD_FN tpcd_shift tpcd_shift_on_row(const tpcd_detector *d, tpcd_track t, vi row, tpcd_shift guess,
                                     int steps)
{
    const vf x = vf_gather(d->row_x, row), secant = 1.0F / vf_cosine_of(t.snp);
    for (int i = 0; i < steps; i++) {
        const vf arc = (x + guess.x - t.x) * secant;
        guess = tpcd_correction_at(d, t.sector, row, vf_fma(arc, t.snp, t.y) - guess.y,
                                   vf_fma(arc, t.tgl, t.z) - guess.z);
    }
    return guess;
}

enum { TPCD_SHIFT_STEPS_FROM_NOTHING = 4 };

/* Takes the lanes that have left their sector to the same row of the next. */
TPCD_FN vm tpcd_cross_edge(const tpcd_detector *d, tpcd_track *t, const tpcd_material *material,
                           vi row, tpcd_shift *shift, vm outside)
{
    outside = tpcd_rotate(d, t, tpcd_neighbour(d, t->sector, vf_gt(t->y, shift->y)), outside);
    if (d->correction) {
        const tpcd_shift there =
            tpcd_shift_on_row(d, *t, row, *shift, TPCD_SHIFT_STEPS_FROM_NOTHING);
        shift->x = vf_select(outside, there.x, shift->x);
        shift->y = vf_select(outside, there.y, shift->y);
        shift->z = vf_select(outside, there.z, shift->z);
    }
    return tpcd_transport(d, t, material, vf_gather(d->row_x, row) + shift->x, TPCD_FOLLOW_MAX_SNP,
                          outside);
}

TPCD_FN void tpcd_follow(const tpcd_hits *h, tpcd_follower *f)
{
    const tpcd_detector *d = h->detector;
    tpcd_track t = f->track;
    tpcd_material material = tpcd_vacuum();
    vi row = f->row, hits = vi_all(0);
    vf score = vf_all(0);
    vm active = f->active;
    tpcd_shift shift = {score, score, score};
    f->score = score;
    f->hits = hits;
    f->at_edge = vm_all(false);
    for (int step = 0; step < f->most_rows; step++, row = row + f->way) {
        active = active & vi_lt(vi_all(-1), row) & vi_lt(row, vi_all(d->rows));
        if (!vm_any(active))
            break;
        if (step % TPCD_STEPS_PER_MATERIAL == 0) {
            const tpcd_track now = t;
            material =
                tpcd_material_for(d, &now, vf_all(TPCD_FOLLOW_MASS_GEV), TPCD_FOLLOW_LOSS_DOUBT);
        }
        row = vi_where(active, row);
        const tpcd_row_lanes r = tpcd_rows_at(d, row);
        if (d->correction)
            shift = tpcd_shift_on_row(d, t, row, shift, step ? 1 : TPCD_SHIFT_STEPS_FROM_NOTHING);
        active = tpcd_transport(d, &t, &material, r.x + shift.x, TPCD_FOLLOW_MAX_SNP, active);
        const vm outside = active & vf_gt(vf_abs(t.y - shift.y), r.x * d->edge_slope);
        active = active & vm_not(outside);
        f->at_edge = f->at_edge | outside;
        if (f->crosses_sectors && vm_any(outside)) {
            tpcd_track crossed = t; /* so that `t` can stay in registers */
            active = active | tpcd_cross_edge(d, &crossed, &material, row, &shift, outside);
            t = crossed;
        }

        if (TPCD_LANES > 1)
            tpcd_prefetch_ahead(h, &t, row, f->way, r.pitch, active);
        vm found = active;
        vi hit;
        score = score + tpcd_take_hit(h, &t, row, &r, shift, &found, &hit);
        hits = hits + vi_count(found);
        hit = vi_select(found, hit, vi_all(-1));
        TPCD_EACH_LANE (lane)
            if (TPCD_LANE(active, lane))
                f->path[lane][TPCD_LANE(row, lane)] = (uint32_t)TPCD_LANE(hit, lane);

        const vm best = found & vf_gt(score, f->score);
        tpcd_copy_where(best, &f->track, &t);
        f->row = vi_select(best, row, f->row);
        f->hits = vi_select(best, hits, f->hits);
        f->score = vf_select(best, score, f->score);
        active = active & vf_gt(score + TPCD_SCORE_GIVE_UP, f->score);
    }
}

#endif
