/* Efficiency, clones, resolutions and identity, from what became of each particle. */
#include <math.h>
#include <stdlib.h>

#include "core/sim/species.h"
#include "daemon/tools/qa/matching.h"

enum { PION = 211, KAON = 321, PROTON = 2212, LEAST_FOR_SLOPE = 5 };
enum { COV_Y = 0, COV_Z = 2, COV_SNP = 5, COV_TGL = 9, COV_QPT = 14 };

static const double SOFT_PT = 0.2, STIFF_PT = 1, VERY_STIFF_PT = 2; /* GeV/c */
static const double END_MARGIN_BINS = 5;                            /* for diffusion and shaping */

typedef struct {
    const tpcd_true_particle *particle;
    const tpcd_fate *fate;
    double first, last; /* when its signal arrives */
    double coverage;
    bool found;
    tpcd_place place;
} verdict;

typedef struct {
    tpcd_floats dedx, ionisation;
} charges;

/* Where the truth lacks the times, a straight path across the particle's rows gives them. */
static void find_arrival(const tpcd_conditions *d, verdict *v)
{
    const tpcd_true_particle *p = v->particle;
    const double pitch = (d->row[d->rows - 1].x - d->row[0].x) / TPCD_MAX(d->rows - 1.0, 1);
    const double inner = p->z, outer = p->z + p->tgl * pitch * p->rows;
    const double nearest = inner * outer < 0 ? 0 : fmin(fabs(inner), fabs(outer));
    const double farthest = fmin(fmax(fabs(inner), fabs(outer)), d->drift_length);
    const double electrode = p->time0 + tpcd_conditions_drift_bins(d);
    const bool given = isfinite(p->first_time + p->last_time);
    v->first = p->start + (given ? p->first_time : electrode - farthest / d->cm_per_bin);
    v->last = p->start + (given ? p->last_time : electrode - nearest / d->cm_per_bin);
}

/* Compares on the track's own plane, to which the particle is carried along its helix. */
static void add_position(const tpcd_matching *m, const verdict *v, double late_bins)
{
    const double reach_cm = 15, greatest_snp = 0.95;
    const tpcd_true_particle *p = v->particle;
    const tpcd_event_track *t = &v->fate->track;
    const double c = cos((double)t->alpha), s = sin((double)t->alpha);
    const double angle = remainder((double)p->phi - t->alpha, 2 * M_PI);
    const double step = t->x - (p->x * c + p->y * s);
    const double snp = sin(angle) + TPCD_CURVATURE_PER_KG * v->fate->bz * p->qpt * step;
    const bool near = fabs(step) < reach_cm && fabs(snp) < greatest_snp && cos(angle) > 0;
    tpcd_report_add(m->report, TPCD_FIGURE_efficiency_inner_end, near, NULL);
    if (!near)
        return;
    const double chord = (angle + asin(snp)) / 2;
    const double dy = t->y - (p->y * c - p->x * s + step * tan(chord));
    const double dz = t->z - v->fate->side * late_bins * v->fate->cm_per_bin -
                      (p->z + p->tgl * step / cos(chord));
    tpcd_report_add(m->report, TPCD_FIGURE_sigma_y_mm, 10 * dy, &v->place);
    tpcd_report_add(m->report, TPCD_FIGURE_sigma_z_mm, 10 * dz, &v->place);
    tpcd_report_add(m->report, TPCD_FIGURE_sigma_snp_e3, 1e3 * (t->snp - snp), &v->place);
    tpcd_report_add(m->report, TPCD_FIGURE_pull_y, dy / sqrtf(t->cov[COV_Y]), &v->place);
    tpcd_report_add(m->report, TPCD_FIGURE_pull_z, dz / sqrtf(t->cov[COV_Z]), &v->place);
    tpcd_report_add(m->report, TPCD_FIGURE_pull_snp, (t->snp - snp) / sqrtf(t->cov[COV_SNP]),
                    &v->place);
}

/* In a field that is too weak to measure a curvature, a track's q/pT is 0. */
static bool has_momentum(const tpcd_fate *fate)
{
    return fate->bz != 0 && fate->track.qpt != 0;
}

static void add_fit(const tpcd_matching *m, const verdict *v)
{
    tpcd_report *r = m->report;
    const tpcd_true_particle *p = v->particle;
    const tpcd_event_track *t = &v->fate->track;
    const double late_bins = v->fate->start - p->start + t->time0 - p->time0;
    const double tgl = t->tgl - p->tgl, qpt = t->qpt - p->qpt;
    add_position(m, v, late_bins);
    tpcd_report_add(r, TPCD_FIGURE_sigma_tgl_e3, 1e3 * tgl, &v->place);
    tpcd_report_add(r, TPCD_FIGURE_pull_tgl, tgl / sqrtf(t->cov[COV_TGL]), &v->place);
    tpcd_report_add(r, TPCD_FIGURE_sigma_time0_bins, late_bins, &v->place);
    tpcd_report_add(r, TPCD_FIGURE_pull_time0, late_bins / t->sigma_time0, &v->place);
    if (!has_momentum(v->fate) || p->qpt == 0) /* deposits need not name their particle's charge */
        return;
    tpcd_report_plot(r, TPCD_FIGURE_sigma_pt_percent, 100 * qpt / p->qpt,
                     &(tpcd_place){{p->pt, p->pt < STIFF_PT ? p->eta : NAN,
                                    p->pt < STIFF_PT ? v->place.on[TPCD_QA_OCCUPANCY] : NAN}},
                     p->pt < STIFF_PT);
    tpcd_report_add(r, TPCD_FIGURE_pull_qpt, qpt / sqrtf(t->cov[COV_QPT]), &v->place);
    if (p->pt > VERY_STIFF_PT)
        tpcd_report_add(r, TPCD_FIGURE_sigma_qpt_stiff_e3, 1e3 * qpt, NULL);
}

static float ionisation(const tpcd_matching *m, int64_t species, double momentum)
{
    return tpcd_ionisation(m->conditions.curve,
                           (float)momentum / tpcd_sim_species_of((int32_t)species).mass);
}

static void add_identity(const tpcd_matching *m, const verdict *v, charges *pions, charges *heavy)
{
    const double identity_from = 0.3, identity_to = 0.4, dedx_from = 0.4, dedx_to = 0.6;
    const int64_t species = llabs(v->particle->pdg);
    const double p = v->place.on[TPCD_QA_MOMENTUM];
    const tpcd_event_track *t = &v->fate->track;
    if (species != PION && species != KAON && species != PROTON)
        return;
    if (t->species >= 0 && has_momentum(v->fate))
        tpcd_report_plot(m->report,
                         species == PION   ? TPCD_FIGURE_species_pion
                         : species == KAON ? TPCD_FIGURE_species_kaon
                                           : TPCD_FIGURE_species_proton,
                         t->species == species, &v->place, p >= identity_from && p < identity_to);
    if (p > dedx_from && p < dedx_to && v->particle->pt > SOFT_PT &&
        (species == PION || t->dedx > 0)) {
        charges *to = species == PION ? pions : heavy;
        tpcd_report_keep(m->report, &to->dedx, t->dedx);
        tpcd_report_keep(m->report, &to->ionisation, ionisation(m, species, p));
    }
}

/* A response that rises less than the ionisation has a narrower peak and tells no more, so the
 * pions' spread is divided by its logarithmic slope, which the heavier particles give. */
static void add_dedx(tpcd_report *report, const charges *pions, const charges *heavy)
{
    const double least_slope = 0.5;
    if (heavy->dedx.count < LEAST_FOR_SLOPE || report->short_of_memory)
        return;
    const double dedx = tpcd_quantile(&pions->dedx, 0.5),
                 expected = tpcd_quantile(&pions->ionisation, 0.5);
    if (!(dedx > 0))
        return;
    for (size_t i = 0; i < heavy->dedx.count; i++)
        heavy->dedx.items[i] =
            (float)(log(heavy->dedx.items[i] / dedx) / log(heavy->ionisation.items[i] / expected));
    const double slope = tpcd_quantile(&heavy->dedx, 0.5);
    for (size_t i = 0; slope > least_slope && i < pions->dedx.count; i++)
        tpcd_report_add(report, TPCD_FIGURE_sigma_dedx_percent,
                        100 * (pions->dedx.items[i] / dedx - 1) / slope, NULL);
}

static void add_primary(const tpcd_matching *m, const verdict *v)
{
    tpcd_report *r = m->report;
    const bool soft = v->particle->pt < SOFT_PT;
    const bool cut =
        tpcd_truth_frame_at(m->truth, v->first) != tpcd_truth_frame_at(m->truth, v->last);
    tpcd_report_add(r, TPCD_FIGURE_primaries, 1, NULL);
    tpcd_report_add(r, TPCD_FIGURE_efficiency, v->found, &v->place);
    if (soft || v->particle->pt > STIFF_PT)
        tpcd_report_add(r, soft ? TPCD_FIGURE_efficiency_soft : TPCD_FIGURE_efficiency_stiff,
                        v->found, NULL);
    if (cut)
        tpcd_report_add(r, TPCD_FIGURE_efficiency_at_borders, v->found, NULL);
    if (!v->found)
        return;
    tpcd_report_add(r, TPCD_FIGURE_coverage, v->coverage, &v->place);
    if (cut)
        tpcd_report_add(r, TPCD_FIGURE_coverage_at_borders, v->coverage, NULL);
    tpcd_report_add(r, soft ? TPCD_FIGURE_clones_soft : TPCD_FIGURE_clones,
                    v->fate->finding.tracks - 1.0, &v->place);
    if (!soft)
        add_fit(m, v);
}

void tpcd_score_particles(const tpcd_matching *m)
{
    const double forward_eta = 0.5;
    const tpcd_qa_cuts *cuts = m->cuts;
    charges pions = {0}, heavy = {0};
    for (size_t i = 0; i < m->truth->particles.count; i++) {
        const tpcd_true_particle *p = &m->truth->particles.items[i];
        verdict v = {p, &m->fate[i],
                     .coverage = tpcd_finding_coverage(m->fate[i].finding, p->rows)};
        v.found = tpcd_finding_suffices(v.fate->finding, p->rows);
        find_arrival(&m->conditions, &v);
        v.place = (tpcd_place){{p->pt, p->eta, tpcd_matching_occupancy(m, v.first, v.last),
                                p->pt * cosh((double)p->eta), NAN}};
        if (v.fate->finding.tracks)
            tpcd_report_add(m->report, TPCD_FIGURE_fakes, 0, &v.place);
        if (!(p->pt > cuts->min_pt) || p->rows < tpcd_qa_least_short_rows(cuts) ||
            !tpcd_matching_covers(m, p->start + p->time0, v.last + END_MARGIN_BINS))
            continue;
        const bool central = fabsf(p->eta) < cuts->max_eta;
        if (!p->primary && central) {
            tpcd_report_add(m->report, TPCD_FIGURE_efficiency_secondary, v.found, &v.place);
        } else if (p->primary && central && p->rows >= cuts->min_rows) {
            add_primary(m, &v);
            if (v.found)
                add_identity(m, &v, &pions, &heavy);
        } else if (p->primary && !central && fabsf(p->eta) < cuts->max_eta + forward_eta) {
            tpcd_report_add(m->report, TPCD_FIGURE_efficiency_forward, v.found, NULL);
            tpcd_report_plot(m->report, TPCD_FIGURE_efficiency, v.found,
                             &(tpcd_place){{NAN, p->eta, NAN}}, false);
        }
    }
    add_dedx(m->report, &pions, &heavy);
    free(pions.dedx.items);
    free(pions.ionisation.items);
    free(heavy.dedx.items);
    free(heavy.ionisation.items);
}
