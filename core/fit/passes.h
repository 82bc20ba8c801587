/* Stage 5: fits each list outward, then inward. The outward pass records what it predicts at each
 * row, so that the inward pass can judge a hit by the hits on both sides of it. */
#ifndef TPCD_CORE_FIT_PASSES_H
#define TPCD_CORE_FIT_PASSES_H

#include "core/fit/points.h"

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    const uint32_t *order; /* the lists to fit */
    uint32_t *counters;
} tpcd_fit_args;

typedef struct {
    vf x;
    vi place; /* from the high byte down: sector, row, nothing, TPCD_USES flags; 0 past the end */
    tpcd_point point, predicted;
} tpcd_fit_row;

typedef struct {
    tpcd_list_lanes lists;
    vm active;
    bool cuts;

    tpcd_track end[TPCD_ENDS];
    vi end_row[TPCD_ENDS];
    vf chi2;
    vi rows, points, tolerated; /* in the list, fitted, and out of the transport's reach */
    int most_rows;
    tpcd_fit_row row[TPCD_MAX_ROWS];
} tpcd_fitter;

TPCD_INLINE tpcd_material tpcd_fit_material(const tpcd_detector *d, tpcd_track now)
{
    return d->config.fit_material
               ? tpcd_material_for(d, &now, TPCD_FIT_MASS_GEV, TPCD_FIT_LOSS_DOUBT)
               : tpcd_vacuum();
}

TPCD_FN void tpcd_fit_outward(tpcd_fitter *f)
{
    const float unknown_cm2 = 1e4F;
    const tpcd_list_lanes *l = &f->lists;
    const tpcd_detector *d = l->hits->detector;
    const float max_chi2 = f->cuts ? TPCD_FIT_COARSE_CHI2 : INFINITY;
    tpcd_three_point_state(l, &f->end[TPCD_OUTER]);
    tpcd_track t = f->end[TPCD_OUTER];
    tpcd_material material = tpcd_vacuum();
    vi entry = l->begin;
    vm active = f->active;
    tpcd_placed_hit next = tpcd_place_hit(l, entry);
    f->rows = f->end_row[TPCD_OUTER] = vi_all(0);
    for (f->most_rows = 0; f->most_rows < TPCD_MAX_ROWS && vm_any(active); f->most_rows++) {
        if (f->most_rows % TPCD_STEPS_PER_MATERIAL == 0)
            material = tpcd_fit_material(d, t);
        tpcd_placed_hit hit = next;
        vm more = active & vi_lt(entry + 1, l->end);
        entry = entry + vi_count(more);
        next = tpcd_place_hit(l, entry);
        const vm reached =
            tpcd_move_to(d, &t, &material, hit.sector, hit.x, TPCD_FIT_MAX_SNP, active);

        vi uses = vi_all(TPCD_USES_FIRST);
        const vm doubled = more & vi_eq(next.row, hit.row);
        if (vm_any(doubled)) {
            const tpcd_track now = t;
            tpcd_placed_hit joined = hit;
            uses = tpcd_join_double_row(l, &now, &joined, entry, doubled);
            hit.point = joined.point;
            more = more & (vm_not(doubled) | vi_lt(entry + 1, l->end));
            entry = entry + vi_count(doubled & more);
            next = tpcd_place_hit(l, entry);
        }
        tpcd_add_track_variance(d, &t, hit.pitch, &hit.point.vy, &hit.point.vz);
        const tpcd_fit_row row = {hit.x,
                                  vi_where(active, (hit.sector << 8 | hit.row) << 8 | uses),
                                  hit.point,
                                  {vf_select(reached, t.y, hit.point.y),
                                   vf_select(reached, t.z, hit.point.z),
                                   vf_select(reached, t.cyy, vf_all(unknown_cm2)),
                                   vf_select(reached, t.czz, vf_all(unknown_cm2))}};
        f->row[f->most_rows] = row;

        const tpcd_residual r = tpcd_residual_of(&t, hit.point);
        const vm taken = reached & vf_below(r.chi2_y + r.chi2_z, max_chi2);
        tpcd_update(&t, &r, taken);
        tpcd_copy_where(taken, &f->end[TPCD_OUTER], &t);
        f->end_row[TPCD_OUTER] = vi_select(taken, hit.row, f->end_row[TPCD_OUTER]);
        f->rows = f->rows + vi_count(active);
        active = more;
    }
}

/* χ² of a value against the mean of two predictions. */
TPCD_INLINE vf tpcd_interpolated_chi2(vf value, vf variance, vf a, vf a_variance, vf b,
                                      vf b_variance)
{
    const vf sum = a_variance + b_variance;
    const vf off = vf_fma(value - a, b_variance, (value - b) * a_variance);
    return off * off / (sum * vf_fma(variance, sum, a_variance * b_variance));
}

TPCD_FN void tpcd_fit_inward(tpcd_fitter *f)
{
    const tpcd_detector *d = f->lists.hits->detector;
    const float max_chi2 = f->cuts ? TPCD_FIT_OUTLIER_CHI2 : INFINITY;
    tpcd_track t = f->end[TPCD_INNER] = f->end[TPCD_OUTER];
    tpcd_inflate(&t, TPCD_FIT_TURN_INFLATION);
    tpcd_material material = tpcd_fit_material(d, t);
    f->chi2 = vf_all(0);
    f->points = f->tolerated = f->end_row[TPCD_INNER] = vi_all(0);
    for (int i = f->most_rows - 1; i >= 0; i--) {
        tpcd_fit_row *row = &f->row[i];
        if (i % TPCD_STEPS_PER_MATERIAL == 0)
            material = tpcd_fit_material(d, t);
        const vm active = vi_lt(vi_all(i), f->rows);
        const vm reached =
            tpcd_move_to(d, &t, &material, row->place >> 16, row->x, TPCD_FIT_MAX_SNP, active);
        const tpcd_point p = row->point, other = row->predicted;
        const vf chi2 = tpcd_interpolated_chi2(p.y, p.vy, t.y, t.cyy, other.y, other.vy) +
                        tpcd_interpolated_chi2(p.z, p.vz, t.z, t.czz, other.z, other.vz);
        const vm taken = reached & vf_below(chi2, max_chi2);
        const tpcd_residual r = tpcd_residual_of(&t, p);
        tpcd_update(&t, &r, taken);
        tpcd_copy_where(taken, &f->end[TPCD_INNER], &t);
        f->end_row[TPCD_INNER] = vi_select(taken, row->place >> 8 & 0xff, f->end_row[TPCD_INNER]);
        f->chi2 = f->chi2 + vf_where(taken, r.chi2_y + r.chi2_z);
        f->points = f->points + vi_count(taken);
        f->tolerated = f->tolerated + vi_count(active & vm_not(reached));
        row->place = vi_select(taken, row->place, row->place & (int)TPCD_HAS_SECOND);
    }
}

/* The numerical checks, and whether enough of the list was fitted. */
TPCD_FN vm tpcd_fit_holds(const tpcd_fitter *f)
{
    const int fewest_points = 3;
    const float greatest_chi2 = 1e9F;
    return tpcd_is_sound(&f->end[TPCD_INNER]) & tpcd_is_sound(&f->end[TPCD_OUTER]) &
           vf_below(f->chi2, greatest_chi2) & vi_lt(vi_all(fewest_points - 1), f->points) &
           vi_lt(f->rows, f->points + f->points + f->tolerated) & vi_lt(f->tolerated, f->points);
}

TPCD_FN void tpcd_store_fit(const tpcd_fitter *f, int lane, tpcd_fit *fit, uint8_t *fitted)
{
    for (int end = 0; end < TPCD_ENDS; end++) {
        tpcd_store_lane(&fit->state[end], &f->end[end], lane);
        fit->row[end] = TPCD_LANE(f->end_row[end], lane);
    }
    fit->chi2 = TPCD_LANE(f->chi2, lane);
    fit->points = TPCD_LANE(f->points, lane);
    int32_t hits = 0;
    for (int i = 0, rows = TPCD_LANE(f->rows, lane); i < rows; i++) {
        const int32_t uses = TPCD_LANE(f->row[i].place, lane);
        hits += *fitted++ = (uses & TPCD_USES_FIRST) != 0;
        if (uses & TPCD_HAS_SECOND)
            hits += *fitted++ = (uses & TPCD_USES_SECOND) != 0;
    }
    fit->hits = hits;
}

TPCD_FN void tpcd_fit_lists(const tpcd_fit_args *a, uint32_t first, uint32_t count)
{
    tpcd_fitter f;
    const vi index = vi_gather(a->order, vi_items(first, count, &f.active));
    tpcd_list_lanes lists = {&a->hits, a->legs.lists.hit, vi_all(0), vi_all(0), vf_all(0)};
    TPCD_EACH_LANE (lane) {
        const tpcd_hit_list list = a->legs.lists.list[TPCD_LANE(index, lane)];
        TPCD_LANE(lists.begin, lane) = (int32_t)list.begin;
        TPCD_LANE(lists.end, lane) = (int32_t)(list.begin + list.count);
        TPCD_LANE(lists.time, lane) = list.time;
    }
    f.lists = lists;
    for (int attempt = 0; attempt < 2 && vm_any(f.active); attempt++) {
        f.cuts = attempt == 0 && a->hits.detector->config.reject_outliers;
        tpcd_fit_outward(&f);
        tpcd_fit_inward(&f);
        const vm holds = tpcd_fit_holds(&f);
        TPCD_EACH_LANE (lane) {
            tpcd_fit *fit = &a->legs.fit[TPCD_LANE(index, lane)];
            if (!TPCD_LANE(f.active, lane))
                continue;
            if (TPCD_LANE(holds, lane)) {
                tpcd_store_fit(&f, lane, fit, a->legs.fitted + TPCD_LANE(lists.begin, lane));
            } else {
                memset(fit, 0, sizeof *fit);
                tpcd_atomic_add(
                    &a->counters[attempt ? TPCD_COUNT_fit_failures : TPCD_COUNT_fit_retries], 1);
            }
        }
        f.active = f.active & vm_not(holds);
    }
}

/* Keys that bring lists of like length, in one part of the frame, into one batch. */
typedef struct {
    tpcd_hits hits;
    tpcd_hit_lists lists;
    const uint32_t *which; /* the lists to fit, or NULL for all */
    uint64_t *key;
    uint32_t *order;
} tpcd_batch_args;

enum { TPCD_BATCH_KEY_BITS = 26, TPCD_BATCH_BINS = 256 };

TPCD_FN void tpcd_key_lists(const tpcd_batch_args *a, uint32_t item)
{
    const uint32_t index = a->which ? a->which[item] : item;
    const tpcd_hit_list list = a->lists.list[index];
    const uint32_t sector = a->hits.tag[a->lists.hit[list.begin + list.count / 2]] >> 24;
    const uint32_t period = (uint32_t)tpcd_clamp(list.time, 0, TPCD_MAX_BINS - 1) / TPCD_BATCH_BINS;
    a->key[item] = sector << 18 | period << 10 | list.count;
    a->order[item] = index;
}

#endif
