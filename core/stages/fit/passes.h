/* The Kalman fit's two passes, outward and then inward. The outward pass records its prediction at
 * each row. The inward pass can then judge a hit against the hits on both sides of it, which finds
 * outliers better than either prediction alone. */
#ifndef TPCD_CORE_STAGES_FIT_PASSES_H
#define TPCD_CORE_STAGES_FIT_PASSES_H

#include "core/stages/fit/dedx.h"
#include "core/stages/fit/points.h"

typedef struct {
    vf x;
    vf per_path; /* 1 / the track's path across the row, in 1/cm */
    vi place;    /* a byte each for sector, row and TPCD_USES flags; 0 past the end */
    tpcd_point point, predicted; /* measured, and as the outward pass expected it */
} tpcd_fit_row;

typedef struct {
    tpcd_list_lanes lists;
    vf mass;
    vm active;
    bool cuts, samples; /* whether outliers are rejected, and whether dE/dx is measured */

    tpcd_track end[TPCD_ENDS];
    vi end_row[TPCD_ENDS];
    vf chi2;
    vi rows, points, tolerated; /* counts of rows: in the list, fitted, and too steep to reach */
    int max_rows;               /* of any lane */
    tpcd_fit_row row[TPCD_MAX_ROWS];
    tpcd_sample sample[TPCD_MAX_ROWS];
} tpcd_fitter;

TPCD_INLINE tpcd_material tpcd_fit_material(const tpcd_detector *d, tpcd_track now, vf mass)
{
    return d->config.fit_material
               ? tpcd_material_for(d, &now, mass, tpcd_fit_parameters.loss_uncertainty)
               : tpcd_vacuum();
}

/* Adds the configured errors for crossing the central electrode. */
TPCD_FN void tpcd_add_electrode_errors(const tpcd_detector *d, tpcd_track *t, vm crossing)
{
    const tpcd_config *c = &d->config;
    const float least_variance = 1e-20F; /* with no field, qpt has none */
    const float sigma[] = {c->electrode_sigma_y, c->electrode_sigma_z, c->electrode_sigma_snp,
                           c->electrode_sigma_tgl, d->has_field ? c->electrode_sigma_qpt : 0};
    vf *variance[] = {&t->cyy, &t->czz, &t->css, &t->ctt, &t->cqq};
    vf growth[TPCD_LENGTH(sigma)];
    for (size_t i = 0; i < TPCD_LENGTH(sigma); i++) {
        const vf added = vf_where(crossing, vf_all(sigma[i] * sigma[i]));
        growth[i] = vf_sqrt(1.0F + added / vf_max(*variance[i], vf_all(least_variance)));
        *variance[i] = *variance[i] + added;
    }
    if (c->electrode_correlated) {
        t->cys = t->cys * growth[0] * growth[2];
        t->cyq = t->cyq * growth[0] * growth[4];
        t->csq = t->csq * growth[2] * growth[4];
        t->czt = t->czt * growth[1] * growth[3];
    }
}

TPCD_INLINE vm tpcd_fit_step(const tpcd_detector *d, tpcd_track *t, const tpcd_material *material,
                             vi sector, vf x, vm wanted)
{
    const vm elsewhere = wanted & vi_ne(sector, t->sector);
    if (vm_any(elsewhere)) {
        tpcd_track turned = *t; /* so that the caller's state can stay in registers */
        const vm turns = tpcd_rotate(d, &turned, sector, elsewhere);
        tpcd_add_electrode_errors(
            d, &turned,
            vf_below(tpcd_side_sign(d, t->sector) * tpcd_side_sign(d, turned.sector), 0));
        wanted = (wanted & vm_not(elsewhere)) | turns;
        *t = turned;
    }
    return tpcd_transport(d, t, material, x, tpcd_fit_parameters.max_snp, wanted);
}

/* Edge clusters have lost charge, and give no sample. */
TPCD_INLINE tpcd_sample tpcd_sample_of(const tpcd_hits *h, const tpcd_placed_hit *hit)
{
    const vf narrowness =
        vf_sqrt(vf_sqrt(tpcd_fit_parameters.nominal_pad_width_cm / hit->pad_width));
    const tpcd_sample sample = {
        {tpcd_charge_of(h->clusters.qtot, hit->hit),
         tpcd_charge_of(h->clusters.qmax, hit->hit) * narrowness},
        vi_select(hit->at_edge, vi_all(-1), vi_gather(h->detector->chamber, hit->row))};
    return sample;
}

TPCD_FN void tpcd_fit_outward(tpcd_fitter *f)
{
    const float unknown_cm2 = 1e4F;
    const int rows_ahead = 3;
    const tpcd_list_lanes *l = &f->lists;
    const tpcd_detector *d = l->hits->detector;
    const float max_chi2 = f->cuts ? tpcd_fit_parameters.outward_max_chi2 : INFINITY;
    tpcd_three_point_state(l, &f->end[TPCD_OUTER]);
    tpcd_track t = f->end[TPCD_OUTER];
    tpcd_material material = tpcd_vacuum();
    vi entry = l->begin;
    vm active = f->active;
    tpcd_placed_hit next = tpcd_coming_entry(l, entry);
    f->rows = f->end_row[TPCD_OUTER] = vi_all(0);
    for (f->max_rows = 0; f->max_rows < TPCD_MAX_ROWS && vm_any(active); f->max_rows++) {
        if (f->max_rows % tpcd_fit_parameters.rows_per_material == 0)
            material = tpcd_fit_material(d, t, f->mass);
        if (TPCD_LANES > 1)
            tpcd_prefetch_entry(l, entry + rows_ahead, f->samples);
        tpcd_placed_hit hit = next;
        if (d->correction)
            tpcd_correct_hit(d, &hit, l->time);
        vm more = active & vi_lt(entry + 1, l->end);
        entry = entry + vi_count(more);
        next = tpcd_coming_entry(l, entry);
        const vi sector = hit.sector, row_number = hit.row;
        const vm reached = tpcd_fit_step(d, &t, &material, sector, hit.x, active);
        tpcd_sample *sample = &f->sample[f->max_rows];
        if (f->samples)
            *sample = tpcd_sample_of(l->hits, &hit);

        vi uses = vi_all(TPCD_USES_FIRST);
        const vm doubled = more & vi_eq(next.row, row_number);
        if (vm_any(doubled)) {
            const tpcd_track now = t;
            tpcd_placed_hit joined = hit;
            uses =
                tpcd_join_double_row(l, &now, &joined, &sample->charge[TPCD_QTOT], entry, doubled);
            hit.point = joined.point;
            more = more & (vm_not(doubled) | vi_lt(entry + 1, l->end));
            entry = entry + vi_count(doubled & more);
            next = tpcd_coming_entry(l, entry);
        }
        tpcd_add_track_variance(d, &t, hit.pitch, &hit.point.vy, &hit.point.vz);
        const vf sine = tpcd_incidence(d, &t);
        const tpcd_fit_row row = {
            hit.x,
            vf_sqrt(vf_fma(-sine, sine, vf_all(1)) / vf_fma(t.tgl, t.tgl, vf_all(1))) / hit.pitch,
            vi_where(active, (sector << 8 | row_number) << 8 | uses),
            hit.point,
            {vf_select(reached, t.y, hit.point.y), vf_select(reached, t.z, hit.point.z),
             vf_select(reached, t.cyy, vf_all(unknown_cm2)),
             vf_select(reached, t.czz, vf_all(unknown_cm2))}};
        f->row[f->max_rows] = row;

        const tpcd_residual r = tpcd_residual_of(&t, hit.point);
        const vm taken = reached & vf_below(r.chi2_y + r.chi2_z, max_chi2);
        tpcd_update(&t, &r, taken);
        tpcd_copy_where(taken, &f->end[TPCD_OUTER], &t);
        f->end_row[TPCD_OUTER] = vi_select(taken, row_number, f->end_row[TPCD_OUTER]);
        f->rows = f->rows + vi_count(active);
        active = more;
    }
}

/* χ² of a value against the weighted mean of two independent predictions a and b:
 *
 *   mean = (a Vb + b Va) / (Va + Vb)      χ² = (value - mean)² / (V + Va Vb / (Va + Vb)) */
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
    const float max_chi2 = f->cuts ? d->config.outlier_chi2 : INFINITY;
    tpcd_track t = f->end[TPCD_INNER] = f->end[TPCD_OUTER];
    tpcd_inflate(&t, vf_all(tpcd_fit_parameters.turn_inflation));
    tpcd_material material = tpcd_fit_material(d, t, f->mass);
    f->chi2 = vf_all(0);
    f->points = f->tolerated = f->end_row[TPCD_INNER] = vi_all(0);
    for (int i = f->max_rows - 1; i >= 0; i--) {
        tpcd_fit_row *row = &f->row[i];
        if (i % tpcd_fit_parameters.rows_per_material == 0)
            material = tpcd_fit_material(d, t, f->mass);
        const vm active = vi_lt(vi_all(i), f->rows);
        const vm reached = tpcd_fit_step(d, &t, &material, row->place >> 16, row->x, active);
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
        row->place =
            vi_select(taken, row->place, row->place & ~(int)(TPCD_USES_FIRST | TPCD_USES_SECOND));
    }
}

/* Both end states must be sound. The fitted rows must outnumber the rejected ones, and also those
 * that were too steep to reach. */
TPCD_FN vm tpcd_fit_holds(const tpcd_fitter *f)
{
    const int fewest_points = tpcd_fit_parameters.min_points;
    const float greatest_chi2 = 1e9F;
    return tpcd_is_sound(&f->end[TPCD_INNER]) & tpcd_is_sound(&f->end[TPCD_OUTER]) &
           vf_below(f->chi2, greatest_chi2) & vi_lt(vi_all(fewest_points - 1), f->points) &
           vi_lt(f->rows, f->points + f->points + f->tolerated) & vi_lt(f->tolerated, f->points);
}

#endif
