#include "core/stages/attachment/attachment.h"

#include "core/stages/attachment/legs.h"
#include "core/stages/attachment/settle.h"

static void claim_clusters(tpcd_work *work, const tpcd_tracking *tracking)
{
    const uint32_t lists = tracking->legs.lists.count.upper_bound;
    const tpcd_claim_args args = {tracking->hits, tracking->legs, tracking->chains,
                                  TPCD_TAKE_ZEROED(work, scratch, uint32_t, lists)};
    tpcd_zero(work, args.hits.owner, args.hits.count.upper_bound * sizeof *args.hits.owner);
    TPCD_LAUNCH_ON(work, map_legs_to_tracks, &args, args.chains.count);
    TPCD_LAUNCH_ON(work, claim_clusters, &args, args.legs.lists.count);
}

tpcd_attachment tpcd_attach(tpcd_work *work, const tpcd_tracking *tracking)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const uint32_t clusters = tracking->hits.count.upper_bound,
                   count = tracking->chains.count.upper_bound;
    const size_t items = ((size_t)clusters + TPCD_CLUSTERS_PER_ITEM - 1) / TPCD_CLUSTERS_PER_ITEM;
    tpcd_settle_args args = {.tracks = tracking->columns, .hits = tracking->hits};
    tpcd_tracks *columns = &args.tracks;
    columns->best_track = args.hits.owner;
    claim_clusters(work, tracking);

    args.place = tpcd_take_counts(work, items);
    TPCD_LAUNCH(work, count_attached, &args, items);
    args.attached = tpcd_scan_counts(work, args.place, items);
    args.key = TPCD_TAKE(work, scratch, uint64_t, args.attached.upper_bound);
    columns->attached = TPCD_TAKE(work, kept, uint32_t, args.attached.upper_bound);
    TPCD_LAUNCH(work, settle_claims, &args, items);
    tpcd_sort(work, args.key, columns->attached, args.attached, tpcd_bits_below(count));
    TPCD_LAUNCH(work, find_first_attached, &args,
                args.attached.upper_bound ? (size_t)count + 1 : 0);

    const bool wanted = tpcd_output_has_lists(work->detector.config.output);
    tpcd_attachment host;
#define FETCH(name, rows)                                                                          \
    host.name = tpcd_fetch_result_if(work, wanted, TPCD_STAGE_attachment, columns->name, rows,     \
                                     sizeof(uint32_t))
    FETCH(first_attached, tpcd_exactly(count + 1));
    FETCH(attached, args.attached);
    FETCH(best_track, args.hits.count);
    tpcd_add_to_counter(work, TPCD_COUNT_attached_clusters, args.attached);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_attachment);
    return host;
}
