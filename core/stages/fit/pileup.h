/* Pile-up in a triggered frame. A track of an earlier or later collision seems displaced along z.
 * If the trigger's time puts it outside its drift volume, it gets a time of its own. */
#ifndef TPCD_CORE_STAGES_FIT_PILEUP_H
#define TPCD_CORE_STAGES_FIT_PILEUP_H

#include "core/stages/fit/parameters.h"
#include "core/track/lists.h"

typedef struct {
    const tpcd_detector *detector;
    tpcd_legs legs;
    tpcd_chains chains;
    uint32_t *needs_refit; /* by list, zeroed */
    uint32_t *counters;
} tpcd_pileup_args;

/* The state's z must count from the trigger's time. */
TPCD_INLINE bool tpcd_is_in_volume(const tpcd_detector *d, const tpcd_state *s)
{
    const float depth = tpcd_side_of(d, s->sector) * s->z;
    return depth > -tpcd_fit_parameters.volume_slack_cm &&
           depth < d->config.drift_length + tpcd_fit_parameters.volume_slack_cm;
}

/* An item is a track. The merger has timed each leg whose crossing of the electrode contradicts the
 * trigger, and the first of those times is the track's. */
TPCD_FN void tpcd_release_pileup(const tpcd_pileup_args *a, uint32_t item)
{
    const uint32_t first = a->chains.first[item];
    tpcd_hit_list *list = &a->legs.lists.list[first];
    const bool triggered = list->source == TPCD_TIME0_TRIGGER;
    for (uint32_t leg = first; leg != TPCD_NO_LIST && list->source != TPCD_TIME0_ELECTRODE;
         leg = a->chains.link[leg].next) {
        const tpcd_hit_list own = a->legs.lists.list[leg];
        const tpcd_state *state = a->legs.fit[leg].state;
        if (own.source == TPCD_TIME0_ELECTRODE) {
            list->source = TPCD_TIME0_ELECTRODE;
            list->time = own.time;
        } else if (own.source != TPCD_TIME0_TRIGGER ||
                   !tpcd_is_in_volume(a->detector, &state[TPCD_INNER]) ||
                   !tpcd_is_in_volume(a->detector, &state[TPCD_OUTER])) {
            list->source = TPCD_TIME0_ASSUMED;
        }
    }
    a->needs_refit[first] = triggered && list->source != TPCD_TIME0_TRIGGER;
    if (list->source != TPCD_TIME0_TRIGGER)
        tpcd_atomic_add(&a->counters[TPCD_COUNT_pileup_tracks], 1);
}

#endif
