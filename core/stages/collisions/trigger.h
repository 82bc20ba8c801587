/* A trigger gives a collision's time, which leaves its position to find. This makes the one vertex
 * of a triggered frame from the peaks, and the mixture's fit does the rest. */
#ifndef TPCD_CORE_STAGES_COLLISIONS_TRIGGER_H
#define TPCD_CORE_STAGES_COLLISIONS_TRIGGER_H

#include "core/stages/collisions/vertices.h"

typedef struct {
    tpcd_pair_args pairs;
    float trigger_time0;
    tpcd_vertex *vertex; /* one, zeroed */
    uint64_t *key;       /* likewise */
} tpcd_trigger_vertex_args;

/* The other side's largest peak whose mean with this one lies at the trigger's T, as nearly as the
 * drift velocity is known; or NULL. `time` counts from the peak's origin. */
TPCD_FN const tpcd_peak *tpcd_mirrored_peak(const tpcd_pair_args *a, const tpcd_peak *p, float time)
{
    const float slack =
        2 * tpcd_collision_parameters.drift_uncertainty * tpcd_coarse_drift_bins(a->detector);
    const float mirror = p->origin + 2 * time - p->time;
    const tpcd_range near = tpcd_peaks_between(a, !p->side, mirror - slack, mirror + slack);
    const tpcd_peak *largest = NULL;
    for (const tpcd_peak *q = a->peak + near.begin; q < a->peak + near.end; q++)
        largest = !largest || q->tracks > largest->tracks ? q : largest;
    return largest;
}

/* There is one item. It takes the peaks with the greatest product of tracks, which prefers a pair
 * of mirror images to the lone peak of a pile-up collision. */
TPCD_FN void tpcd_make_trigger_vertex(const tpcd_trigger_vertex_args *a, uint32_t item)
{
    const tpcd_pair_args *pairs = &a->pairs;
    const tpcd_detector *d = pairs->detector;
    const float trigger = (a->trigger_time0 + d->delay_bins) / d->rebinning;
    const float reach = tpcd_max_z_bins(d);
    tpcd_vertex *v = &a->vertex[item];
    float best = 0;
    for (uint32_t side = 0; side < TPCD_SIDES; side++) {
        const tpcd_range near = tpcd_peaks_between(pairs, side, trigger - reach, trigger + reach);
        for (const tpcd_peak *p = pairs->peak + near.begin; p < pairs->peak + near.end; p++) {
            const tpcd_peak *q = tpcd_mirrored_peak(pairs, p, trigger - p->origin);
            const float score = p->tracks * (1 + (q ? q->tracks : 0));
            if (!(score > best))
                continue;
            best = score;
            v->timed = v->triggered = 1;
            v->origin = p->origin;
            v->time = q ? tpcd_pair_time(p, q) : trigger - p->origin;
            v->z_bins = side ? p->time - v->time : v->time - p->time;
            v->tracks[0] = v->tracks[1] = p->tracks;
        }
    }
    a->key[item] = tpcd_time_key(0, v->origin + v->time);
}

#endif
