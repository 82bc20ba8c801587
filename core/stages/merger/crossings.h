/* Times the given lists that cross the central electrode. Each is fitted in two halves, one on each
 * side, and these give the time as two segments would that the merger joins. */
#ifndef TPCD_CORE_STAGES_MERGER_CROSSINGS_H
#define TPCD_CORE_STAGES_MERGER_CROSSINGS_H

#include "core/stages/merger/join.h"

typedef struct {
    tpcd_hits hits;
    tpcd_hit_lists lists;
    tpcd_legs halves;    /* two for each list; their fits start zeroed */
    uint32_t *needs_fit; /* by half, zeroed */
} tpcd_crossing_args;

TPCD_FN void tpcd_halve_crossings(const tpcd_crossing_args *a, uint32_t item)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_hit_list whole = a->lists.list[item];
    const uint32_t *hit = a->lists.hit + whole.begin;
    const uint8_t *sector = a->hits.clusters.sector;
    if (whole.source != TPCD_TIME0_ELECTRODE)
        return;
    uint32_t before = 1;
    while (tpcd_side_of(d, sector[hit[before]]) == tpcd_side_of(d, sector[hit[0]]))
        before++;
    for (uint32_t i = 0; i < 2; i++) {
        tpcd_hit_list half = whole;
        half.begin += i * before;
        half.count = i ? whole.count - before : before;
        half.source = TPCD_TIME0_ASSUMED;
        a->halves.lists.list[2 * item + i] = half;
        a->needs_fit[2 * item + i] = half.count >= tpcd_merger_parameters.crossing_min_hits;
    }
}

/* A list comes with the mean time of the two hits beside the electrode. Both signals arrive before
 * the electrode's, by half of the z between them on average. That serves if one half is too short.
 */
TPCD_FN void tpcd_time_crossings(const tpcd_crossing_args *a, uint32_t item)
{
    const tpcd_detector *d = a->hits.detector;
    const tpcd_fit *lower = &a->halves.fit[(size_t)2 * item], *upper = lower + 1;
    tpcd_hit_list *list = &a->lists.list[item];
    if (lower->points && upper->points) {
        list->time = tpcd_crossing_time(d, &a->halves, 2 * item, 2 * item + 1);
    } else if (lower->points || upper->points) {
        const tpcd_state *s = lower->points ? &lower->state[TPCD_OUTER] : &upper->state[TPCD_INNER];
        const uint32_t *after = a->lists.hit + a->halves.lists.list[2 * item + 1].begin;
        const float dx =
            d->row_x[a->hits.clusters.row[after[0]]] - d->row_x[a->hits.clusters.row[after[-1]]];
        const vf lag = tpcd_whole_steps(
            vf_all(0.5F * fabsf(s->tgl) * dx / sqrtf(1 - s->snp * s->snp) / d->cm_per_bin));
        list->time += vf_first(lag);
    }
}

#endif
