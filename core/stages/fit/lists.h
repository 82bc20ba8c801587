/* The fit's kernel: fits lists of hits, places them along z, and measures their dE/dx. A fit that
 * fails is tried once more without cuts. */
#ifndef TPCD_CORE_STAGES_FIT_LISTS_H
#define TPCD_CORE_STAGES_FIT_LISTS_H

#include "core/runtime/kernel_list.h"
#include "core/stages/fit/passes.h"

typedef struct {
    tpcd_hits hits;
    tpcd_legs legs;
    const uint32_t *order; /* the lists to fit */
    /* A refit of finished tracks. It keeps dE/dx and species, and the old fit if it fails. */
    bool final;
    const uint32_t *new_conditions; /* or NULL; with TPCD_RENEW_ALL, a refit measures dE/dx anew */
    uint32_t *counters;

    /* Only on a GPU, whose driver would reserve a stack for every thread that the card can hold.
     * There a limited number of `fitters` take the lists in turn, and keep their records here: by
     * warp, row and thread. */
    tpcd_count lists;
    uint32_t fitters;
    void *rows, *samples;
} tpcd_fit_args;

typedef struct {
    vf dedx[1 + TPCD_CHAMBERS][TPCD_CHARGES], sigma_dedx;
    vi species;
    vf angle_variance, loss;
} tpcd_identity;

/* Makes both ends' z count from the electrode time, which the fit improves where it is
 * `assumed`. */
TPCD_FN void tpcd_place_ends(tpcd_fitter *f, vm assumed)
{
    const tpcd_detector *d = f->lists.hits->detector;
    const tpcd_track *outer = &f->end[TPCD_OUTER];
    const vf time = vf_select(
        assumed, tpcd_assumed_electrode_time(d, &f->end[TPCD_INNER], tpcd_lag(d, outer), outer->x),
        f->lists.time);
    for (int end = 0; end < TPCD_ENDS; end++)
        tpcd_count_from(d, &f->end[end], time);
}

/* By how much the correction differs between the two ends, if they lay half way to the pads. */
TPCD_FN vf tpcd_map_doubt(const tpcd_fitter *f)
{
    const tpcd_detector *d = f->lists.hits->detector;
    tpcd_shift at[TPCD_ENDS];
    for (int end = 0; end < TPCD_ENDS; end++) {
        const tpcd_track *t = &f->end[end];
        const vf z = tpcd_side_sign(d, t->sector) * (0.5F * d->config.drift_length);
        at[end] = tpcd_correction_at(d, t->sector, f->end_row[end], t->y, z, t->time);
    }
    return tpcd_shift_size(tpcd_shift_plus(at[TPCD_OUTER], vf_all(-1), at[TPCD_INNER]));
}

/* The map spreads or crowds the places from which successive rows collect. A row's true depth along
 * x over its pitch is measured toward a neighbour, and stays as it was where that lies in another
 * sector. */
TPCD_INLINE vf tpcd_row_stretch(const tpcd_fitter *f, int i, vf before)
{
    const tpcd_detector *d = f->lists.hits->detector;
    const float most = tpcd_dedx_parameters.max_row_stretch;
    const int later = TPCD_MAX(i, 1);
    if (later >= f->max_rows)
        return before;
    const tpcd_fit_row *a = tpcd_fitter_row(f, later - 1), *b = tpcd_fitter_row(f, later);
    const vf read =
        vf_gather(d->row_x, b->place >> 8 & 0xff) - vf_gather(d->row_x, a->place >> 8 & 0xff);
    const vm known = vi_eq(a->place >> 16, b->place >> 16) & vf_above(read, 0);
    const vf apart = tpcd_has_arcs(d) ? vf_sqrt(b->x * b->x + vf_square(b->point.y)) -
                                            vf_sqrt(a->x * a->x + vf_square(a->point.y))
                                      : b->x - a->x;
    return vf_select(known, vf_clamp(apart / read, 1 / most, most), before);
}

/* The rows between which any lane has samples in a chamber. */
typedef struct {
    int begin, end;
} tpcd_sampled_rows;

TPCD_INLINE void tpcd_note_sample(const tpcd_sample *sample, int i, tpcd_sampled_rows *chambers)
{
    TPCD_UNROLLED
    for (int chamber = 0; chamber < TPCD_CHAMBERS; chamber++) {
        tpcd_sampled_rows *rows = &chambers[chamber];
        const bool within = vm_any(vi_lt(vi_all(0), tpcd_sample_weight(sample, chamber)));
        rows->begin = within && !rows->end ? i : rows->begin;
        rows->end = within ? i + 1 : rows->end;
    }
}

/* Those of the i-th row, which a CPU starts to fetch. */
TPCD_INLINE tpcd_cell_spans tpcd_fetch_density_cells(const tpcd_fitter *f, int i)
{
    const tpcd_hits *h = f->lists.hits;
    const tpcd_fit_row *row = tpcd_fitter_row(f, i);
    const vi sector = row->place >> 16;
    const vf lead = row->point.z * tpcd_side_sign(h->detector, sector) / h->detector->cm_per_bin;
    const tpcd_cell_spans cells =
        tpcd_density_cells(h, sector, row->place >> 8 & 0xff, f->lists.time - lead);
    tpcd_prefetch_cells(h, cells);
    return cells;
}

/* Makes samples of the fitted rows' charges. `chambers` starts as zeros. */
TPCD_FN tpcd_sample_sums tpcd_correct_samples(tpcd_fitter *f, tpcd_sampled_rows *chambers)
{
    const tpcd_hits *h = f->lists.hits;
    const tpcd_detector *d = h->detector;
    const tpcd_track *t = &f->end[TPCD_INNER];
    const float max_snp = tpcd_fit_parameters.max_snp;
    const int rows_per_density = tpcd_dedx_parameters.rows_per_density;
    const vf drift_at_zero = d->config.drift_length - (t->time - f->lists.time) * d->cm_per_bin;
    vf stretch = vf_all(1), density = vf_all(0);
    tpcd_sample_sums sums = {density, density, density, density};
    tpcd_cell_spans cells = tpcd_fetch_density_cells(f, 0);
    for (int i = 0; i < f->max_rows; i++) {
        const tpcd_fit_row *row = tpcd_fitter_row(f, i);
        tpcd_sample sample = *tpcd_fitter_sample(f, i);
        const vf row_sine = row->sine;
        const vi sector = row->place >> 16, number = row->place >> 8 & 0xff;
        const vm fitted = vi_ne(row->place & (TPCD_USES_FIRST | TPCD_USES_SECOND), vi_all(0));
        const vf depth = row->point.z * tpcd_side_sign(d, sector);
        if (d->correction)
            stretch = tpcd_row_stretch(f, i, stretch);
        if (i % rows_per_density == 0) {
            density = vf_select(fitted, tpcd_hit_density(h, number, cells), density);
            cells = tpcd_fetch_density_cells(f, TPCD_MIN(i + rows_per_density, f->max_rows - 1));
        }
        /* A lane past its end holds anything, and a weight of 0 would not silence a NaN. */
        const vf drift =
            vf_where(fitted, vf_clamp(drift_at_zero - depth, 0, d->config.drift_length));
        const vf sine = vf_where(fitted, vf_clamp(row_sine, -max_snp, max_snp));
        const tpcd_row_lanes pads = tpcd_rows_at(d, number);
        const tpcd_passage passage =
            tpcd_passage_of(d, pads.pitch * stretch, pads.pad_width, sine, t->tgl, drift);
        sample.tag = vi_where(fitted, sample.tag);
        tpcd_correct_sample(d, &sample, &passage, number, drift, density, &sums);
        tpcd_note_sample(&sample, i, chambers);
        *tpcd_fitter_sample(f, i) = sample;
    }
    return sums;
}

/* Measures dE/dx, chooses the species, and notes what material does to it. */
TPCD_FN void tpcd_identify(tpcd_fitter *f, tpcd_identity *identity)
{
    const tpcd_detector *d = f->lists.hits->detector;
    const tpcd_track *t = &f->end[TPCD_INNER];
    tpcd_sampled_rows rows[TPCD_CHAMBERS];
    memset(rows, 0, sizeof rows);
    const tpcd_sample_sums sums = tpcd_correct_samples(f, rows);
    tpcd_truncated_means(f->sample, tpcd_row_step(f), f->max_rows, -1, identity->dedx[0]);
    const vf dedx = identity->dedx[0][TPCD_QTOT], variance = tpcd_dedx_variance(&sums, dedx);
    identity->sigma_dedx = dedx * vf_sqrt(variance);
    TPCD_UNROLLED
    for (int chamber = 0; chamber < TPCD_CHAMBERS; chamber++)
        tpcd_truncated_means(tpcd_fitter_sample(f, rows[chamber].begin), tpcd_row_step(f),
                             rows[chamber].end - rows[chamber].begin, chamber,
                             identity->dedx[1 + chamber]);

    /* The samples come from all along the track, so the momentum is that in its middle. */
    const float least_qpt = 1e-3F;
    const vf secant2 = vf_fma(t->tgl, t->tgl, vf_all(1));
    const vf qpt = vf_max(0.5F * vf_abs(t->qpt + f->end[TPCD_OUTER].qpt), vf_all(least_qpt));
    identity->species = vi_where(vm_all(d->has_field),
                                 tpcd_likeliest_species(d, vf_sqrt(secant2) / qpt, dedx, variance));
    const tpcd_material m = tpcd_material_for(d, t, tpcd_mass_of(identity->species), 0);
    identity->angle_variance =
        m.snp_variance / (secant2 * vf_sqrt(secant2)) * d->config.radiation_length;
    identity->loss =
        vf_abs(m.qpt_growth) / qpt * tpcd_charge_at_mass(tpcd_mass_of(identity->species));
}

TPCD_FN void tpcd_store_identity(const tpcd_identity *identity, int lane, tpcd_fit *fit)
{
    (void)lane;
    fit->species = TPCD_LANE(identity->species, lane);
    fit->angle_variance = TPCD_LANE(identity->angle_variance, lane);
    fit->sigma_dedx = tpcd_canonical(TPCD_LANE(identity->sigma_dedx, lane));
    fit->loss = TPCD_LANE(identity->loss, lane);
    for (int q = 0; q < TPCD_CHARGES; q++)
        for (int i = 0; i <= TPCD_CHAMBERS; i++)
            fit->dedx[q][i] = tpcd_canonical(TPCD_LANE(identity->dedx[i][q], lane));
}

TPCD_FN void tpcd_store_fit(const tpcd_fitter *f, int lane, tpcd_fit *fit)
{
    for (int end = 0; end < TPCD_ENDS; end++) {
        tpcd_store_lane(&fit->state[end], &f->end[end], lane);
        fit->row[end] = TPCD_LANE(f->end_row[end], lane);
    }
    fit->chi2 = TPCD_LANE(f->chi2, lane);
    fit->break_row = TPCD_LANE(f->break_row, lane);
    fit->break_chi2 = tpcd_canonical(TPCD_LANE(f->break_chi2, lane));
    fit->points = TPCD_LANE(f->points, lane);
}

/* Writes the fates of the lanes' hits, and returns how many were fitted. Nearly every row has one
 * hit and uses it, so only the others are looked at singly. Eight rows' flags share a word. */
TPCD_FN vi tpcd_store_fates(const tpcd_fitter *f, vm lanes, uint8_t *fate)
{
    enum { TOGETHER = 8, FLAG_BITS = 4, USUAL_FLAGS = 0x11111111 * TPCD_USES_FIRST };
    int32_t row_zero[TPCD_LANES], hits[TPCD_LANES]; /* a row's entry is its number plus the first */
    TPCD_EACH_LANE (lane) {
        row_zero[lane] = TPCD_LANE(f->lists.begin, lane);
        hits[lane] = TPCD_LANE(f->rows, lane);
        if (vm_lane(lanes, lane))
            memset(fate + row_zero[lane], TPCD_HIT_FITTED,
                   (size_t)(TPCD_LANE(f->lists.end, lane) - row_zero[lane]));
    }
    for (int first = 0; first < f->max_rows; first += TOGETHER) {
        vi flags = vi_all(0);
        TPCD_UNROLLED
        for (int i = 0; i < TOGETHER; i++) {
            const vi place = tpcd_fitter_row(f, TPCD_MIN(first + i, f->max_rows - 1))->place;
            const vi uses = place & (TPCD_USES_FIRST | TPCD_USES_SECOND | TPCD_HAS_SECOND);
            flags =
                flags | vi_select(vi_lt(vi_all(first + i), f->rows), uses, vi_all(TPCD_USES_FIRST))
                            << i * FLAG_BITS;
        }
        TPCD_EACH_LANE_OF (lanes &vi_ne(flags, vi_all(USUAL_FLAGS)), lane)
            for (uint32_t odd = (uint32_t)TPCD_LANE(flags, lane) ^ USUAL_FLAGS; odd;) {
                const int i = tpcd_trailing_zeros(odd) / FLAG_BITS;
                const uint32_t uses = (uint32_t)TPCD_LANE(flags, lane) >> i * FLAG_BITS;
                fate[row_zero[lane] + first + i] = (uses & TPCD_USES_FIRST) != 0;
                if (uses & TPCD_HAS_SECOND)
                    fate[++row_zero[lane] + first + i] = (uses & TPCD_USES_SECOND) != 0;
                hits[lane] += tpcd_popcount(uses & (TPCD_USES_FIRST | TPCD_USES_SECOND)) - 1;
                odd &= ~(((1U << FLAG_BITS) - 1) << i * FLAG_BITS);
            }
    }
    vi fitted;
    memcpy(&fitted, hits, sizeof fitted);
    return fitted;
}

/* Returns the lanes whose time is assumed. */
TPCD_FN vm tpcd_load_lists(const tpcd_fit_args *a, vi index, tpcd_fitter *f)
{
    tpcd_list_lanes lists = {&a->hits,  a->legs.lists.hit, vi_all(0), vi_all(0),
                             vf_all(0), &a->legs.lists,    false};
    vi species = vi_all(0), source = vi_all(0);
    TPCD_EACH_LANE (lane) {
        const tpcd_hit_list list = a->legs.lists.list[TPCD_LANE(index, lane)];
        tpcd_prefetch_list(&a->legs, list);
        TPCD_LANE(lists.begin, lane) = (int32_t)list.begin;
        TPCD_LANE(lists.end, lane) = (int32_t)(list.begin + list.count);
        TPCD_LANE(lists.time, lane) = list.time;
        TPCD_LANE(species, lane) = list.species;
        TPCD_LANE(source, lane) = list.source;
    }
    const vm assumed = vi_eq(source, vi_all(TPCD_TIME0_ASSUMED));
    tpcd_place_lists(&lists, assumed);
    f->lists = lists;
    f->mass = tpcd_mass_of(species);
    return assumed;
}

/* The batch from `first` on, or the last list if there is none. */
TPCD_INLINE void tpcd_note_later_lists(const tpcd_fit_args *a, uint32_t first, uint32_t count,
                                       tpcd_fitter *f)
{
    f->later_begin = f->later_last = vi_all(0);
    for (uint32_t lane = 0; lane < TPCD_LANES && TPCD_LANES > 1; lane++) {
        const tpcd_hit_list list = a->legs.lists.list[a->order[TPCD_MIN(first + lane, count - 1)]];
        TPCD_LANE(f->later_begin, lane) = (int32_t)list.begin;
        TPCD_LANE(f->later_last, lane) = (int32_t)(list.begin + list.count - 1);
    }
}

TPCD_FN void tpcd_fit_batch(const tpcd_fit_args *a, uint32_t first, uint32_t count,
                            tpcd_fit_row *rows, tpcd_sample *samples, ptrdiff_t step)
{
    tpcd_fitter f;
    f.row = rows;
    f.sample = samples;
    f.step = step;
    const vi index = vi_gather(a->order, vi_items(first, count, &f.active));
    const vm assumed = tpcd_load_lists(a, index, &f);
    tpcd_note_later_lists(a, first + TPCD_LANES, count, &f);
    f.samples = !a->final || (a->new_conditions && *a->new_conditions & TPCD_RENEW_ALL);
    for (int attempt = 0; attempt < 2 && vm_any(f.active); attempt++) {
        tpcd_identity identity;
        memset(&identity, 0, sizeof identity);
        f.cuts = attempt == 0 && a->hits.detector->config.reject_outliers;
        tpcd_fit_outward(&f);
        tpcd_fit_inward(&f);
        tpcd_place_ends(&f, assumed);
        const vf doubt = a->hits.detector->correction && !a->final
                             ? vf_where(assumed, tpcd_map_doubt(&f))
                             : vf_all(0);
        if (f.samples)
            tpcd_identify(&f, &identity);
        const vm holds = tpcd_fit_holds(&f);
        const vi hits = tpcd_store_fates(&f, f.active & holds, a->legs.fate);
        TPCD_EACH_LANE (lane) {
            tpcd_fit *fit = &a->legs.fit[TPCD_LANE(index, lane)];
            if (!vm_lane(f.active, lane))
                continue;
            if (vm_lane(holds, lane)) {
                tpcd_store_fit(&f, lane, fit);
                fit->hits = TPCD_LANE(hits, lane);
                fit->map_doubt_cm = TPCD_LANE(doubt, lane);
                if (f.samples)
                    tpcd_store_identity(&identity, lane, fit);
            } else if (!a->final) {
                memset(fit, 0, sizeof *fit);
                tpcd_atomic_add(
                    &a->counters[attempt ? TPCD_COUNT_fit_failures : TPCD_COUNT_fit_retries], 1);
            }
        }
        f.active = f.active & vm_not(holds);
    }
}

TPCD_FN void tpcd_fit_lists(const tpcd_fit_args *a, uint32_t first, uint32_t count)
{
#ifndef __CUDA_ARCH__
    if (TPCD_LANES > 1 || !a->fitters) {
        tpcd_fit_row rows[TPCD_MAX_ROWS];
        tpcd_sample samples[TPCD_MAX_ROWS];
        tpcd_fit_batch(a, first, count, rows, samples, 1);
        return;
    }
#endif
    const size_t thread = first % TPCD_WARP_THREADS;
    const size_t own = (first - thread) * (size_t)a->hits.detector->rows + thread;
    for (count = tpcd_counted(a->lists); first < count; first += a->fitters)
        tpcd_fit_batch(a, first, count, (tpcd_fit_row *)a->rows + own,
                       (tpcd_sample *)a->samples + own, TPCD_WARP_THREADS);
}

#endif
