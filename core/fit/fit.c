#include "core/fit/fit.h"

#include "core/fit/publish.h"

void tpcd_refit(tpcd_work *work, const tpcd_hits *hits, const tpcd_legs *legs, tpcd_list which)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_batch_args batches = {*hits, legs->lists, which.items,
                                     TPCD_TAKE(work, scratch, uint64_t, which.count),
                                     TPCD_TAKE(work, scratch, uint32_t, which.count)};
    tpcd_launch(work, TPCD_KERNEL_key_lists, &batches, which.count);
    tpcd_sort(work, batches.key, batches.order, which.count, TPCD_BATCH_KEY_BITS);
    const tpcd_fit_args args = {*hits, *legs, batches.order, work->counters};
    tpcd_launch(work, TPCD_KERNEL_fit_lists, &args, which.count);
    tpcd_arena_rewind(&work->scratch, mark);
    tpcd_book_time(work, TPCD_STAGE_fit);
}

tpcd_legs tpcd_fit_all(tpcd_work *work, const tpcd_hits *hits, const tpcd_hit_lists *lists)
{
    const tpcd_legs legs = {*lists, TPCD_TAKE(work, stage, tpcd_fit, lists->count),
                            TPCD_TAKE(work, stage, uint8_t, tpcd_hit_room(lists))};
    tpcd_refit(work, hits, &legs, (tpcd_list){NULL, lists->count});
    return legs;
}

/* X(column, values for each track) */
#define TRACK_COLUMNS(X)                                                                           \
    X(alpha, 1)                                                                                    \
    X(x, 1) X(y, 1) X(z, 1) X(snp, 1) X(tgl, 1) X(qpt, 1) X(cov, TPCD_COV_SIZE) X(time0, 1)        \
        X(time0_source, 1) X(sides, 1) X(chi2, 1) X(ndf, 1) X(dedx, 1)

static void *fetch_column(tpcd_work *work, void *column, size_t bytes)
{
    tpcd_digest(work, TPCD_STAGE_fit, column, bytes);
    return tpcd_fetch(work, column, bytes);
}

void tpcd_publish(tpcd_work *work, const tpcd_legs *legs)
{
    tpcd_publish_args args = {.detector = work->device_detector,
                              .legs = *legs,
                              .triggered = work->frame->triggered,
                              .trigger_time0 = work->frame->time0,
                              .is_track = tpcd_take_counts(work, legs->lists.count),
                              .counters = work->counters};
    tpcd_launch(work, TPCD_KERNEL_accept_tracks, &args, legs->lists.count);
    const tpcd_list accepted = tpcd_list_where(work, args.is_track, legs->lists.count);
    const size_t count = accepted.count;
    args.which = accepted.items;

    tpcd_tracks *device = &args.tracks, *host = &work->result->tracks;
    device->first_cluster = TPCD_TAKE_ZEROED(work, kept, uint32_t, count + 1);
    tpcd_launch(work, TPCD_KERNEL_count_track_clusters, &args, count);
    const size_t clusters = tpcd_scan_counts(work, device->first_cluster, count);
    device->cluster = TPCD_TAKE(work, kept, uint32_t, clusters);
#define TAKE_COLUMN(name, values)                                                                  \
    device->name = tpcd_take(work, &work->kept, count, sizeof *device->name * (values));
    TRACK_COLUMNS(TAKE_COLUMN)
    tpcd_launch(work, TPCD_KERNEL_publish_tracks, &args, count);

    host->count = accepted.count;
#define FETCH_COLUMN(name, values)                                                                 \
    host->name = fetch_column(work, device->name, count * sizeof *device->name * (values));
    TRACK_COLUMNS(FETCH_COLUMN)
    host->first_cluster = fetch_column(work, device->first_cluster, (count + 1) * sizeof(uint32_t));
    host->cluster = fetch_column(work, device->cluster, clusters * sizeof(uint32_t));
}
