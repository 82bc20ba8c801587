/* The Kalman fit's two passes, outward and then inward. The outward pass records its prediction at
 * each row. The inward pass can then judge a hit against the hits on both sides of it, which finds
 * outliers better than either prediction alone.
 *
 * The two passes also show where a track *breaks*, as at a decay. The χ² of a linear fit does not
 * depend on the order of its hits. So fitting the hits from row k on apart from the others gains
 *
 *   G(k) = Σ (χ² in the outward pass - χ² in the inward pass), over the rows from k on.
 *
 * At a decay the two parts still meet, so the χ² between their positions is taken off G. Steep
 * tracks show many false breaks, so what is left is multiplied by 1 - snp². */
#ifndef TPCD_CORE_STAGES_FIT_PASSES_H
#define TPCD_CORE_STAGES_FIT_PASSES_H

#include "core/stages/fit/dedx.h"
#include "core/stages/fit/points.h"
#include "core/stages/fit/species.h"

typedef struct __attribute__((aligned(16))) {
    vf x;
    vf log_charge;
    vf sine;  /* of the track's angle to the row's normal */
    vi place; /* a byte each for sector, row and TPCD_USES flags; 0 past the end */
    vf chi2;  /* in the outward pass */
    tpcd_point point, predicted; /* measured, and as the outward pass expected it */
} tpcd_fit_row;

typedef struct {
    tpcd_list_lanes lists;
    vi later_begin, later_last; /* the entries of the lists that this thread fits next */
    vf mass;
    vm active;
    bool cuts, samples; /* whether outliers are rejected, and whether dE/dx is measured */

    tpcd_track end[TPCD_ENDS];
    vi end_row[TPCD_ENDS];
    vf mean_log_charge; /* of all rows, as tpcd_log_charge gives it */
    vf chi2, break_chi2;
    vi break_row;
    vi rows, points, tolerated; /* counts of rows: in the list, fitted, and too steep to reach */
    int max_rows;               /* of any lane */

    /* A record of each for every row, `step` records apart. */
    tpcd_fit_row *row;
    tpcd_sample *sample;
    ptrdiff_t step;
} tpcd_fitter;

TPCD_INLINE ptrdiff_t tpcd_row_step(const tpcd_fitter *f)
{
    return TPCD_LANES > 1 ? 1 : f->step;
}

TPCD_INLINE tpcd_fit_row *tpcd_fitter_row(const tpcd_fitter *f, int i)
{
    return f->row + i * tpcd_row_step(f);
}

TPCD_INLINE tpcd_sample *tpcd_fitter_sample(const tpcd_fitter *f, int i)
{
    return f->sample + i * tpcd_row_step(f);
}

/* The state holds the momentum over the charge z. The loss of energy goes with z², so that of the
 * state goes with z, and its scattering does not depend on z. */
TPCD_INLINE tpcd_material tpcd_fit_material(const tpcd_detector *d, tpcd_track now, vf mass)
{
    if (!d->config.fit_material)
        return tpcd_vacuum();
    const float across = tpcd_fit_parameters.scattering_across;
    const float upward = tpcd_fit_parameters.scattering_upward;
    const vf charge = tpcd_charge_at_mass(mass);
    const tpcd_material m = tpcd_material_for(d, &now, mass, tpcd_fit_parameters.loss_uncertainty);
    const tpcd_material fitted = {across * across * m.snp_variance,
                                  upward * upward * m.tgl_variance,
                                  m.qpt_variance * charge * charge, m.qpt_growth * charge};
    return fitted;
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
        const vm crossing =
            vf_below(tpcd_side_sign(d, t->sector) * tpcd_side_sign(d, turned.sector), 0);
        if (vm_any(crossing))
            tpcd_add_electrode_errors(d, &turned, crossing);
        wanted = (wanted & vm_not(elsewhere)) | turns;
        *t = turned;
    }
    return tpcd_transport(d, t, material, x, tpcd_fit_parameters.max_snp, wanted);
}

TPCD_INLINE tpcd_sample tpcd_sample_of(const tpcd_hits *h, const tpcd_list_cursor *c)
{
    const vf qmax = vf_where(tpcd_has_charge(c->detail, TPCD_DETAIL_QMAX_SHIFT),
                             tpcd_unpack_charge(c->detail, TPCD_DETAIL_QMAX_SHIFT));
    const tpcd_sample sample = {{tpcd_unpack_charge(c->detail, TPCD_DETAIL_QTOT_SHIFT), qmax},
                                tpcd_cluster_weight(h, &c->hit, c->detail)};
    return sample;
}

/* ln of a row's charge for each cm of path, plus a constant, within 0.06: a float's bits grow about
 * as its logarithm. */
TPCD_INLINE vf tpcd_log_charge(vf qtot, vf per_path)
{
    const vf charge = vf_max(qtot * per_path, vf_all(1));
    return vf_of(vf_bits(charge) - (int)TPCD_BITS_OF_ONE) * (TPCD_LN_2 / (1 << 23));
}

TPCD_INLINE vf tpcd_break_term(const tpcd_residual *r)
{
    return vf_min(r->chi2_y + r->chi2_z, vf_all(tpcd_fit_parameters.break_max_hit_chi2));
}

TPCD_FN void tpcd_fit_outward(tpcd_fitter *f)
{
    const float unknown_cm2 = 1e4F;
    const int rows_ahead = 4;
    const tpcd_list_lanes *l = &f->lists;
    const tpcd_detector *d = l->hits->detector;
    const float max_chi2 = f->cuts ? tpcd_fit_parameters.outward_max_chi2 : INFINITY;
    /* No hit lies beyond the last one, so this pass alone decides whether that is an outlier. */
    const float max_end_chi2 = f->cuts ? TPCD_MIN(d->config.outlier_chi2, max_chi2) : INFINITY;
    tpcd_three_point_state(l, &f->end[TPCD_OUTER]);
    tpcd_track t = f->end[TPCD_OUTER];
    tpcd_material material = tpcd_vacuum();
    vm active = f->active;
    for (int i = 1; i < rows_ahead && TPCD_LANES > 1; i++) {
        const vi coming = tpcd_hit_ahead(l, l->begin, i);
        vi_prefetch(l->hits->packed, coming);
        vi_prefetch(l->hits->detail, coming);
    }
    tpcd_list_cursor next = tpcd_first_entry(l);
    vf log_charges = vf_all(0);
    f->rows = f->end_row[TPCD_OUTER] = vi_all(0);
    for (f->max_rows = 0; f->max_rows < d->rows && vm_any(active); f->max_rows++) {
        if (f->max_rows % tpcd_fit_parameters.rows_per_material == 0)
            material = tpcd_fit_material(d, t, f->mass);
        const vi coming = tpcd_hit_ahead(l, next.entry, rows_ahead);
        vi_prefetch(l->hits->packed, coming);
        tpcd_placed_hit hit = next.hit;
        tpcd_sample sample = tpcd_sample_of(l->hits, &next);
        if (d->correction)
            tpcd_correct_hit(d, &hit, l->time);
        tpcd_take_own_part(l->all, next.entry, &hit.point, sample.charge);
        const vm foreign = l->all->foreign
                               ? vi_ne(vi_gather_bytes(l->all->foreign, next.entry), vi_all(0))
                               : vm_all(false);
        vm more = active & vi_lt(next.entry + 1, l->end);
        tpcd_read_entry(l, &next, more);
        const vi sector = hit.sector, row_number = hit.row;
        const vm reached = tpcd_fit_step(d, &t, &material, sector, hit.x, active);

        vi uses = vi_all(TPCD_USES_FIRST);
        const vm doubled = more & vi_eq(next.hit.row, row_number);
        if (vm_any(doubled)) {
            const tpcd_track now = t;
            tpcd_placed_hit joined = hit;
            uses = tpcd_join_double_row(l, &now, &joined, &sample.charge[TPCD_QTOT], next.entry,
                                        doubled);
            hit.point = joined.point;
            more = more & (vm_not(doubled) | vi_lt(next.entry + 1, l->end));
            tpcd_read_entry(l, &next, doubled & more);
        }
        tpcd_add_fit_variance(d, &t, &hit);
        vi_prefetch(l->hits->detail, coming); /* only now, as a core can wait for few at once */
        const tpcd_residual r = tpcd_residual_of(&t, hit.point);
        const vf chi2 = r.chi2_y + r.chi2_z;
        const vf sine = tpcd_incidence(d, &t);
        const vf per_path =
            vf_sqrt(vf_fma(-sine, sine, vf_all(1)) / vf_fma(t.tgl, t.tgl, vf_all(1))) / hit.pitch;
        const tpcd_fit_row row = {hit.x,
                                  tpcd_log_charge(sample.charge[TPCD_QTOT], per_path),
                                  sine,
                                  vi_where(active, (sector << 8 | row_number) << 8 | uses |
                                                       vi_where(foreign, vi_all(TPCD_IS_FOREIGN))),
                                  vf_where(reached, tpcd_break_term(&r)),
                                  hit.point,
                                  {vf_select(reached, t.y, hit.point.y),
                                   vf_select(reached, t.z, hit.point.z),
                                   vf_select(reached, t.cyy, vf_all(unknown_cm2)),
                                   vf_select(reached, t.czz, vf_all(unknown_cm2))}};
        *tpcd_fitter_row(f, f->max_rows) = row;
        *tpcd_fitter_sample(f, f->max_rows) = sample;
        log_charges = log_charges + vf_where(active, row.log_charge);

        tpcd_update(&t, &r, reached & vf_below(chi2, max_chi2));
        const vm may_end = reached & vf_below(chi2, max_end_chi2);
        tpcd_copy_where(may_end, &f->end[TPCD_OUTER], &t);
        f->end_row[TPCD_OUTER] = vi_select(may_end, row_number, f->end_row[TPCD_OUTER]);
        f->rows = f->rows + vi_count(active);
        active = more;
    }
    f->mean_log_charge = log_charges / vf_max(vf_of(f->rows), vf_all(1));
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

/* A hit that a better track holds too, or whose charge is far above the track's, is likelier to be
 * mostly another particle's. This is twice the ln of that factor, which the cut adds to its χ². */
TPCD_INLINE vf tpcd_suspicion(const tpcd_fitter *f, const tpcd_fit_row *row)
{
    const vf excess =
        row->log_charge - f->mean_log_charge - tpcd_fit_parameters.suspect_above_log_charge;
    return vf_where(vi_ne(row->place & (int)TPCD_IS_FOREIGN, vi_all(0)),
                    vf_all(tpcd_fit_parameters.foreign_suspicion)) +
           vf_clamp(excess * tpcd_fit_parameters.suspicion_per_log_charge, 0,
                    tpcd_fit_parameters.max_charge_suspicion);
}

/* Keeps the row if it is the likeliest so far to be the first beyond a break. `t` is the inward
 * pass's state there, and `gain` is G. */
TPCD_INLINE void tpcd_note_break(tpcd_fitter *f, const tpcd_track *t, const tpcd_fit_row *row,
                                 vf gain, vm reached)
{
    if (!vm_any(vf_gt(gain, f->break_chi2)))
        return;
    const tpcd_residual apart = tpcd_residual_of(t, row->predicted);
    const vf offset =
        vf_min(apart.chi2_y + apart.chi2_z, vf_all(tpcd_fit_parameters.break_max_offset_chi2));
    const vf chi2 = (gain - offset) * vf_fma(-t->snp, t->snp, vf_all(1));
    const vm likelier = reached & vf_gt(gain, f->break_chi2) & vf_gt(chi2, f->break_chi2);
    f->break_chi2 = vf_select(likelier, chi2, f->break_chi2);
    f->break_row = vi_select(likelier, row->place >> 8 & 0xff, f->break_row);
}

/* The outward pass needs more lines of cache than a core can fetch in its time, and the inward one
 * none. So that one fetches half of the next batch's. */
TPCD_INLINE void tpcd_prefetch_later_details(const tpcd_fitter *f, int i)
{
    if (TPCD_LANES == 1)
        return;
    const vi entry = f->later_begin + i;
    vi_prefetch(
        f->lists.hits->detail,
        vi_gather(f->lists.hit, vi_select(vi_lt(entry, f->later_last), entry, f->later_last)));
}

TPCD_FN void tpcd_fit_inward(tpcd_fitter *f)
{
    const tpcd_detector *d = f->lists.hits->detector;
    const float max_chi2 = f->cuts ? d->config.outlier_chi2 : INFINITY;
    tpcd_track t = f->end[TPCD_INNER] = f->end[TPCD_OUTER];
    tpcd_inflate(&t, vf_all(tpcd_fit_parameters.turn_inflation));
    tpcd_material material = tpcd_fit_material(d, t, f->mass);
    vf gain = f->chi2 = f->break_chi2 = vf_all(0);
    f->break_row = f->points = f->tolerated = f->end_row[TPCD_INNER] = vi_all(0);
    /* A GPU's threads keep to the same i, and so renew their material together. */
    const int own_rows = f->max_rows;
    for (int i = tpcd_greatest_in_warp(own_rows) - 1; i >= 0; i--) {
        if (i >= own_rows)
            continue;
        const tpcd_fit_row copy = *tpcd_fitter_row(f, i); /* a GPU waits once for all of it */
        const tpcd_fit_row *row = TPCD_LANES > 1 ? tpcd_fitter_row(f, i) : &copy;
        if (i % tpcd_fit_parameters.rows_per_material == 0)
            material = tpcd_fit_material(d, t, f->mass);
        const vm active = vi_lt(vi_all(i), f->rows);
        const vm reached = tpcd_fit_step(d, &t, &material, row->place >> 16, row->x, active);
        const tpcd_point p = row->point, other = row->predicted;
        const vf chi2 = tpcd_interpolated_chi2(p.y, p.vy, t.y, t.cyy, other.y, other.vy) +
                        tpcd_interpolated_chi2(p.z, p.vz, t.z, t.czz, other.z, other.vz);
        const vi row_number = row->place >> 8 & 0xff;
        const vm within = vi_lt(row_number, f->end_row[TPCD_OUTER]);
        const vm taken = reached & ((within & vf_below(chi2 + tpcd_suspicion(f, row), max_chi2)) |
                                    vi_eq(row_number, f->end_row[TPCD_OUTER]));
        const tpcd_residual r = tpcd_residual_of(&t, p);
        tpcd_update(&t, &r, taken);

        gain = gain + vf_where(reached, row->chi2 - vf_where(within, tpcd_break_term(&r)));
        tpcd_prefetch_later_details(f, own_rows - 1 - i);
        tpcd_note_break(f, &t, row, gain, reached);
        tpcd_copy_where(taken, &f->end[TPCD_INNER], &t);
        f->end_row[TPCD_INNER] = vi_select(taken, row_number, f->end_row[TPCD_INNER]);
        f->chi2 = f->chi2 + vf_where(taken, r.chi2_y + r.chi2_z);
        f->points = f->points + vi_count(taken);
        f->tolerated = f->tolerated + vi_count(active & vm_not(reached));
        tpcd_fitter_row(f, i)->place =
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
