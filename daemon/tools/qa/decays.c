/* Judges the published kinks and V0s against the true decays and conversions. A track stands for
 * the particle that most of its clusters have. */
#include <math.h>
#include <stdlib.h>

#include "core/sim/sim.h"
#include "core/sim/species.h"
#include "daemon/tools/qa/matching.h"

static const double MM_PER_CM = 10, MEV_PER_GEV = 1000;

static const tpcd_true_particle *particle_of(const tpcd_matching *m, const tpcd_match *match)
{
    return match->purity > 0 ? tpcd_truth_particle(m->truth, match->particle) : NULL;
}

static tpcd_fate *fate_of(const tpcd_matching *m, const tpcd_true_particle *p)
{
    return &m->fate[p - m->truth->particles.items];
}

static bool names_mothers(const tpcd_truth *truth)
{
    return truth->particles.count > 0 && truth->particles.items->process != TPCD_NOBODY;
}

static bool is_from_v0(const tpcd_true_particle *p)
{
    const int64_t code = llabs(p->mother_pdg);
    return p->mother != TPCD_NOBODY &&
           (code == TPCD_PDG_K0S || code == TPCD_PDG_LAMBDA || code == TPCD_PDG_PHOTON);
}

static double radial_error_mm(float x, float y, const tpcd_true_particle *daughter)
{
    return MM_PER_CM * (hypotf(x, y) - hypotf(daughter->origin_x, daughter->origin_y));
}

static void judge_kink(const tpcd_matching *m, const tpcd_event_kink *kink,
                       const tpcd_match *matches)
{
    const tpcd_true_particle *mother = particle_of(m, &matches[kink->mother]),
                             *daughter = particle_of(m, &matches[kink->daughter]);
    const bool right =
        mother && daughter && daughter->mother == mother->id && daughter->process == TPCD_SIM_DECAY;
    tpcd_report_add(m->report, TPCD_FIGURE_kink_purity, right, NULL);
    if (!right)
        return;
    fate_of(m, daughter)->vertex_published = true;
    tpcd_report_add(m->report, TPCD_FIGURE_kink_sigma_r_mm,
                    radial_error_mm(kink->x, kink->y, daughter), NULL);
}

static void judge_v0(const tpcd_matching *m, const tpcd_event_v0 *v0, const tpcd_match *matches)
{
    const tpcd_true_particle *a = particle_of(m, &matches[v0->positive]),
                             *b = particle_of(m, &matches[v0->negative]);
    const bool right = a && b && a != b && a->mother == b->mother && is_from_v0(a);
    tpcd_report_add(m->report, TPCD_FIGURE_v0_purity, right, NULL);
    if (!right)
        return;
    fate_of(m, a)->vertex_published = fate_of(m, b)->vertex_published = true;
    if (a->mother_pdg == TPCD_PDG_PHOTON)
        return;
    const bool kaon = a->mother_pdg == TPCD_PDG_K0S;
    const float lambda = a->mother_pdg > 0 ? v0->mass_lambda : v0->mass_antilambda;
    tpcd_report_add(
        m->report, kaon ? TPCD_FIGURE_v0_sigma_k0s_mev : TPCD_FIGURE_v0_sigma_lambda_mev,
        MEV_PER_GEV * ((kaon ? v0->mass_k0s : lambda) - tpcd_sim_species_of(a->mother_pdg).mass),
        NULL);
    tpcd_report_add(m->report, TPCD_FIGURE_v0_sigma_r_mm, radial_error_mm(v0->x, v0->y, a), NULL);
}

void tpcd_match_decays(const tpcd_matching *m, const tpcd_event *event, const tpcd_match *matches)
{
    if (!names_mothers(m->truth))
        return;
    for (size_t i = 0; i < event->kinks.count; i++)
        judge_kink(m, &event->kinks.items[i], matches);
    for (size_t i = 0; i < event->v0s.count; i++)
        judge_v0(m, &event->v0s.items[i], matches);
}

static bool should_be_found(const tpcd_matching *m, const tpcd_true_particle *p)
{
    return p->pt > m->cuts->min_pt && fabsf(p->eta) < m->cuts->max_eta &&
           p->rows >= tpcd_qa_least_short_rows(m->cuts) &&
           tpcd_matching_covers(m, p->start + p->time0, p->start + p->last_time);
}

static bool is_found(const tpcd_matching *m, const tpcd_true_particle *p)
{
    return tpcd_finding_suffices(fate_of(m, p)->finding, p->rows);
}

static void score_kink(const tpcd_matching *m, const tpcd_true_particle *daughter)
{
    const tpcd_true_particle *mother = tpcd_truth_particle(m->truth, daughter->mother);
    if (mother && should_be_found(m, mother))
        tpcd_report_add(m->report, TPCD_FIGURE_kink_efficiency,
                        fate_of(m, daughter)->vertex_published,
                        &(tpcd_place){{mother->pt, mother->eta, NAN, NAN, NAN}});
}

typedef struct {
    uint32_t mother;
    const tpcd_true_particle *particle;
} v0_daughter;

static int by_mother(const void *left, const void *right)
{
    const v0_daughter *a = left, *b = right;
    return (a->mother > b->mother) - (a->mother < b->mother);
}

void tpcd_score_decays(const tpcd_matching *m)
{
    const tpcd_true_particle *particles = m->truth->particles.items;
    if (!m->fate || !names_mothers(m->truth))
        return;
    v0_daughter *found = calloc(m->truth->particles.count, sizeof *found);
    if (!found) {
        m->report->short_of_memory = true;
        return;
    }
    size_t count = 0;
    for (const tpcd_true_particle *p = particles; p < particles + m->truth->particles.count; p++) {
        if (p->mother == TPCD_NOBODY || !should_be_found(m, p))
            continue;
        if (is_from_v0(p) && is_found(m, p))
            found[count++] = (v0_daughter){p->mother, p};
        else if (!is_from_v0(p) && p->process == TPCD_SIM_DECAY)
            score_kink(m, p);
    }
    qsort(found, count, sizeof *found, by_mother);
    for (size_t i = 1; i < count; i++) {
        const tpcd_true_particle *p = found[i].particle;
        if (found[i].mother == found[i - 1].mother)
            tpcd_report_add(m->report,
                            p->mother_pdg == TPCD_PDG_PHOTON ? TPCD_FIGURE_conversion_efficiency
                                                             : TPCD_FIGURE_v0_efficiency,
                            fate_of(m, p)->vertex_published, NULL);
    }
    free(found);
}
