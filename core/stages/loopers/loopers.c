#include "core/stages/loopers/loopers.h"

#include "core/stages/loopers/chains.h"
#include "core/stages/loopers/link.h"

static uint32_t *link_legs(tpcd_work *work, const tpcd_legs *legs, tpcd_count count)
{
    const uint32_t ends = count.upper_bound;
    const size_t room = (size_t)ends + TPCD_MAX_LANES;
    tpcd_link_args args = {.detector = work->device_detector,
                           .legs = *legs,
                           .triggered = work->frame->triggered,
                           .ends = {TPCD_TAKE(work, scratch, uint64_t, ends),
                                    TPCD_TAKE(work, scratch, uint32_t, TPCD_NO_CENTRE + 1), count},
                           .end_of = TPCD_TAKE(work, scratch, uint32_t, ends),
                           .helix = TPCD_TAKE(work, scratch, tpcd_end_helix, ends),
                           .summary = TPCD_TAKE(work, scratch, float, room *TPCD_HELIX_SUMMARY),
                           .details = TPCD_TAKE(work, scratch, float, room *TPCD_HELIX_DETAILS),
                           .counters = work->counters,
                           .seeks = TPCD_TAKE(work, scratch, bool, ends),
                           .partner = TPCD_TAKE(work, scratch, uint32_t, ends)};
    TPCD_LAUNCH_ON(work, key_end_helices, &args, count);
    tpcd_sort(work, args.ends.key, args.end_of, count, TPCD_HELIX_KEY_BITS);
    TPCD_LAUNCH(work, index_groups, &args.ends, ends ? TPCD_NO_CENTRE + 1 : 0);
    TPCD_LAUNCH_ON(work, make_end_helices, &args, count);
    for (int round = 0; round < tpcd_looper_parameters.link_rounds; round++) {
        args.best = TPCD_TAKE_ZEROED(work, scratch, uint64_t, ends);
        TPCD_LAUNCH_ON(work, match_leg_ends, &args, count);
        TPCD_LAUNCH_ON(work, settle_links, &args, count);
    }
    tpcd_digest(work, TPCD_STAGE_loopers, args.partner, ends * sizeof *args.partner);
    return args.partner;
}

/* Adds to the loopers' links, which may be NULL. */
static void link_cosmics(tpcd_work *work, uint32_t *partner, tpcd_chain_args *chains)
{
    const tpcd_legs *legs = &chains->legs;
    const tpcd_count count = legs->lists.count;
    const size_t lists = count.upper_bound, groups = lists ? TPCD_PERIGEE_CELLS + 1 : 0;
    const tpcd_cosmic_args args = {
        .detector = work->device_detector,
        .legs = *legs,
        .after_loopers = partner != NULL,
        .halves = {TPCD_TAKE(work, scratch, uint64_t, lists),
                   TPCD_TAKE(work, scratch, uint32_t, groups), count},
        .list_of = TPCD_TAKE(work, scratch, uint32_t, lists),
        .perigee = TPCD_TAKE(work, scratch, tpcd_perigee, lists),
        .best = TPCD_TAKE_ZEROED(work, scratch, uint64_t, lists * TPCD_ENDS),
        .partner = partner ? partner : TPCD_TAKE(work, scratch, uint32_t, lists * TPCD_ENDS),
        .counters = work->counters};
    TPCD_LAUNCH_ON(work, key_cosmic_halves, &args, count);
    tpcd_sort(work, args.halves.key, args.list_of, count, TPCD_PERIGEE_KEY_BITS);
    TPCD_LAUNCH(work, index_groups, &args.halves, groups);
    TPCD_LAUNCH_ON(work, match_cosmic_halves, &args, count);
    TPCD_LAUNCH_ON(work, settle_cosmic_halves, &args, count);
    tpcd_digest(work, TPCD_STAGE_loopers, args.partner, lists * TPCD_ENDS * sizeof *args.partner);
    chains->partner = args.partner;
    chains->cosmic_bids = args.best;
}

tpcd_chains tpcd_make_tracks(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs,
                             bool may_be_borrowed)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const uint32_t lists = legs->lists.count.upper_bound;
    const tpcd_count ends = tpcd_sum_of(work, legs->lists.count, legs->lists.count);
    tpcd_chain_args args = {.hits = *hits, .legs = *legs, .counters = work->counters};
    args.keeps_short = work->frame->given_tracks != NULL;
    uint32_t *partner = NULL;
    if (!work->frame->given_tracks && work->detector.config.join_loopers &&
        work->detector.has_field)
        args.partner = partner = link_legs(work, legs, ends);
    if (!work->frame->given_tracks && work->detector.config.join_cosmics)
        link_cosmics(work, partner, &args);
    args.is_first = tpcd_take_counts(work, lists);
    args.chains.link = TPCD_TAKE(work, stage, tpcd_leg_link, lists);
    TPCD_LAUNCH_ON(work, make_chains, &args, ends);

    const tpcd_list first = tpcd_list_in(work, &work->stage, args.is_first, lists);
    args.chains.first = first.items;
    args.chains.count = first.count;
    args.key = TPCD_TAKE(work, scratch, uint64_t, first.count.upper_bound);
    if (may_be_borrowed && !work->frame->given_tracks)
        args.own = TPCD_TAKE_ZEROED(work, scratch, uint32_t, 1);
    TPCD_LAUNCH_ON(work, key_tracks, &args, first.count);
    args.chains.own =
        args.own ? tpcd_count_at(work, args.own, first.count.upper_bound) : first.count;
    tpcd_sort(work, args.key, first.items, first.count, TPCD_TRACK_KEY_BITS);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_loopers);
    return args.chains;
}
