/* Judges the published collisions against the true ones. */
#include <math.h>
#include <stdlib.h>

#include "daemon/tools/qa/matching.h"

typedef struct {
    uint32_t tracks;              /* its primaries that have a pure track */
    const tpcd_published *latest; /* of those that match it */
    const tpcd_published *best;   /* the one with the most tracks */
} outcome;

static bool is_near(const tpcd_matching *m, const tpcd_published *p, double time, double z)
{
    const double window = m->cuts->collision_window;
    return fabs(p->time - time) * p->cm_per_bin < window && fabs(p->as_published.z - z) < window;
}

/* One whose tracks say nothing is matched by its place alone. */
static const tpcd_true_collision *counterpart(const tpcd_matching *m, const tpcd_published *p)
{
    const tpcd_true_collision *c = tpcd_truth_collision(m->truth, p->source);
    if (c)
        return is_near(m, p, c->start + c->time, c->z) ? c : NULL;
    for (size_t i = 0; i < m->truth->collisions.count; i++) {
        c = &m->truth->collisions.items[i];
        if (is_near(m, p, c->start + c->time, c->z))
            return c;
    }
    return NULL;
}

static bool repeats_false(const tpcd_matching *m, const bool *is_false, size_t index)
{
    const tpcd_published *p = &m->published.items[index];
    for (size_t i = 0; i < index; i++) {
        const tpcd_published *q = &m->published.items[i];
        if (is_false[i] && q->frame != p->frame && is_near(m, p, q->time, q->as_published.z))
            return true;
    }
    return false;
}

static tpcd_place place_of(uint32_t tracks)
{
    return (tpcd_place){{NAN, NAN, NAN, NAN, tracks}};
}

/* A frame that lists one collision twice has split it, and the second is false. */
static void judge_published(const tpcd_matching *m, outcome *outcomes, bool *is_false)
{
    for (size_t i = 0; i < m->published.count; i++) {
        const tpcd_published *p = &m->published.items[i];
        const tpcd_true_collision *c = counterpart(m, p);
        outcome *o = c ? &outcomes[c - m->truth->collisions.items] : NULL;
        const tpcd_place place = place_of(p->as_published.tracks);
        is_false[i] = !o || (o->latest && o->latest->frame == p->frame);
        if (is_false[i] && !repeats_false(m, is_false, i))
            tpcd_report_add(m->report, TPCD_FIGURE_collision_fakes, 1, &place);
        if (!o)
            continue;
        if (!o->best || p->as_published.tracks > o->best->as_published.tracks)
            o->best = p;
        o->latest = p;
    }
}

static void judge_true(const tpcd_matching *m, const tpcd_true_collision *c, const outcome *o)
{
    tpcd_report *r = m->report;
    const double time = c->start + c->time;
    tpcd_place place = place_of(o->tracks);
    if (tpcd_matching_covers(m, time, time + tpcd_conditions_drift_bins(&m->conditions)))
        tpcd_report_plot(r, TPCD_FIGURE_collision_efficiency, o->best != NULL, &place,
                         o->tracks >= m->cuts->min_collision_tracks);
    if (!o->best)
        return;
    const tpcd_event_collision *found = &o->best->as_published;
    const double late = o->best->time - time, dz = found->z - c->z;
    place = place_of(found->tracks);
    tpcd_report_add(r, TPCD_FIGURE_collision_fakes, 0, &place);
    tpcd_report_add(r, TPCD_FIGURE_collision_sigma_time_bins, late, &place);
    tpcd_report_add(r, TPCD_FIGURE_collision_sigma_z_mm, 10 * dz, &place);
    tpcd_report_add(r, TPCD_FIGURE_collision_pull_time, late / found->sigma_time, &place);
    tpcd_report_add(r, TPCD_FIGURE_collision_pull_z, dz / found->sigma_z, &place);
}

static void count_tracks(const tpcd_matching *m, outcome *outcomes)
{
    for (size_t i = 0; i < m->truth->particles.count; i++) {
        const tpcd_true_particle *p = &m->truth->particles.items[i];
        const tpcd_true_collision *c = tpcd_truth_collision(m->truth, p->collision);
        const tpcd_fate *fate = &m->fate[i];
        if (!c || !p->primary || !fate->finding.tracks)
            continue;
        outcomes[c - m->truth->collisions.items].tracks++;
        if (fate->collision)
            tpcd_report_add(m->report, TPCD_FIGURE_collision_wrong_tracks,
                            counterpart(m, &m->published.items[fate->collision - 1]) != c, NULL);
    }
}

void tpcd_score_collisions(const tpcd_matching *m)
{
    if (!m->lists_collisions || m->truth->collisions.count == 0)
        return;
    outcome *outcomes = calloc(m->truth->collisions.count, sizeof *outcomes);
    bool *is_false = calloc(m->published.count + 1, sizeof *is_false);
    if (outcomes && is_false) {
        count_tracks(m, outcomes);
        judge_published(m, outcomes, is_false);
        for (size_t i = 0; i < m->truth->collisions.count; i++)
            judge_true(m, &m->truth->collisions.items[i], &outcomes[i]);
    } else {
        m->report->short_of_memory = true;
    }
    free(outcomes);
    free(is_false);
}
