/* Writes the table of kinks, from the final fits of their two legs. */
#ifndef TPCD_CORE_STAGES_KINKS_PUBLISH_H
#define TPCD_CORE_STAGES_KINKS_PUBLISH_H

#include "core/stages/kinks/vertex.h"

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    uint32_t *track;       /* by list, zeroed: 1 + its track */
    uint32_t *is_kink;     /* by list, zeroed: whether the kink at its outer end is published */
    const uint32_t *lower; /* by kink: that list */
    tpcd_kinks kinks;
    uint32_t *counters;
} tpcd_kink_table_args;

/* Only a track's two free ends can have a kink. */
TPCD_FN void tpcd_map_kinked_legs(const tpcd_kink_table_args *a, uint32_t item)
{
    for (uint32_t leg = a->chains.first[item]; leg != TPCD_NO_LIST; leg = a->chains.link[leg].next)
        a->track[leg] = item + 1;
}

TPCD_FN void tpcd_find_vertex_above(const tpcd_kink_table_args *a, uint32_t lower,
                                    tpcd_kink_vertex *v)
{
    const tpcd_pairs pair = {
        {lower}, {a->legs.kink[lower * TPCD_ENDS + TPCD_OUTER] / TPCD_ENDS}, 1};
    tpcd_find_kink_vertex(a->detector, &a->legs, &pair, v);
}

TPCD_FN void tpcd_flag_kinks(const tpcd_kink_table_args *a, uint32_t item)
{
    const uint32_t other = a->legs.kink[item * TPCD_ENDS + TPCD_OUTER];
    if (other == TPCD_NO_END || !a->track[item])
        return;
    const uint32_t upper = other / TPCD_ENDS;
    tpcd_kink_vertex v;
    const bool whole = a->track[upper] && a->track[upper] != a->track[item];
    if (whole)
        tpcd_find_vertex_above(a, item, &v);
    if (whole && vm_lane(v.found, 0))
        a->is_kink[item] = 1;
    else
        tpcd_atomic_add(&a->counters[TPCD_COUNT_kinks_unpublished], 1);
}

/* 1 if a looper's other legs show that this one was flown inward, -1 for outward, and 0 for a track
 * of one leg, whose direction is only assumed. */
TPCD_INLINE int tpcd_inward_vote(const tpcd_kink_table_args *a, uint32_t leg)
{
    const uint32_t first = a->chains.first[a->track[leg] - 1];
    return a->chains.link[first].next == TPCD_NO_LIST ? 0 : a->chains.link[leg].inward ? 1 : -1;
}

TPCD_FN void tpcd_write_kinks(const tpcd_kink_table_args *a, uint32_t item)
{
    const tpcd_detector *d = a->detector;
    const uint32_t lower = a->lower[item];
    const uint32_t upper = a->legs.kink[lower * TPCD_ENDS + TPCD_OUTER] / TPCD_ENDS;
    const bool inward = tpcd_inward_vote(a, lower) + tpcd_inward_vote(a, upper) > 0;
    const uint32_t mother = a->track[inward ? upper : lower] - 1;
    tpcd_kink_vertex v;
    tpcd_find_vertex_above(a, lower, &v);

    const float time = tpcd_track_time(d, &a->legs, &a->chains, a->chains.first[mother]);
    const int sector = TPCD_LANE(v.upper.sector, 0);
    const float x = vf_first(v.upper.x), y = vf_first(v.y);
    const tpcd_track *daughter = inward ? &v.lower : &v.upper;
    const vf qt = tpcd_momentum_of(daughter->qpt, daughter->tgl) * v.sine;
    const tpcd_kinks *to = &a->kinks;
    to->mother[item] = mother;
    to->daughter[item] = a->track[inward ? lower : upper] - 1;
    to->x[item] = tpcd_canonical(x * d->alpha_cos[sector] - y * d->alpha_sin[sector]);
    to->y[item] = tpcd_canonical(x * d->alpha_sin[sector] + y * d->alpha_cos[sector]);
    to->z[item] = tpcd_canonical(vf_first(v.z) + tpcd_side_of(d, sector) * d->cm_per_bin *
                                                     (time - vf_first(v.lower.time)));
    to->angle[item] = tpcd_angle(vf_first(v.sine), vf_first(v.cosine));
    to->qt[item] = tpcd_canonical(vf_first(qt));
    to->chi2[item] = tpcd_canonical(vf_first(v.chi2));
}

#endif
