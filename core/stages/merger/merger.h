/* Stage 4 as the pipeline calls it. */
#ifndef TPCD_CORE_STAGES_MERGER_MERGER_H
#define TPCD_CORE_STAGES_MERGER_MERGER_H

#include "core/stages/fit/fit.h"
#include "core/stages/merger/match.h"

/* Joins the lists that are parts of one leg, in place, and fits what it joined. */
void tpcd_merge(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs);

/* The open inner ends by sector and time, with no bids yet, in the scratch arena. */
tpcd_match_args tpcd_sort_inner_ends(tpcd_work *work, const tpcd_legs *legs);

/* In place of merging: gives the lists that cross the electrode the time of that crossing. */
void tpcd_time_given_lists(tpcd_work *work, const tpcd_hits *hits, const tpcd_hit_lists *lists);

#endif
