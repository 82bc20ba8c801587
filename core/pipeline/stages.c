#include "core/pipeline/stages.h"

#include <math.h>

#include "core/pipeline/stitch.h"
#include "core/stages/attachment/attachment.h"
#include "core/stages/clusters/clusters.h"
#include "core/stages/collisions/collisions.h"
#include "core/stages/loopers/loopers.h"
#include "core/stages/merger/merger.h"
#include "core/stages/tracker/tracker.h"

static void check_frame(tpcd_work *work)
{
    const tpcd_frame *frame = work->frame;
    if (frame->bins < 1 || frame->bins > TPCD_MAX_BINS)
        TPCD_WORK_FAIL(work, "the frame has %u time bins; there can be 1 to %d", frame->bins,
                       TPCD_MAX_BINS);
    if (frame->triggered && !(fabsf(frame->time0) <= 2 * TPCD_MAX_BINS))
        TPCD_WORK_FAIL(work, "the trigger's time0 is %g, over %d bins from the frame's start",
                       frame->time0, 2 * TPCD_MAX_BINS);
    if (!work->device_detector)
        TPCD_WORK_FAIL(work, "the pipeline's last configuration failed");
}

static void fetch_clusters(tpcd_work *work)
{
    tpcd_clusters *to = &work->result->clusters;
    to->count = work->cluster_count.upper_bound;
#define FETCH_COLUMN(type, name, values)                                                           \
    to->name = tpcd_fetch(work, work->clusters.name, to->count * sizeof(type[values]));
    TPCD_CLUSTER_COLUMNS(FETCH_COLUMN)
#undef FETCH_COLUMN
}

static void make_tracks(tpcd_work *work)
{
    const bool given = work->frame->given_tracks != NULL;
    tpcd_tracking t = {.hits = tpcd_make_hits(work)};
    const tpcd_hit_lists segments = (given ? tpcd_adopt_lists : tpcd_find_segments)(work, &t.hits);
    t.legs = tpcd_fit_all(work, &t.hits, &segments);
    if (!given)
        tpcd_merge(work, &t.hits, &t.legs);
    t.chains = tpcd_make_tracks(work, &t.hits, &t.legs);
    t.columns = tpcd_take_tracks(work, t.chains.count.upper_bound);
    tpcd_find_collisions(work, &t.legs, &t.chains, &t.columns);
    /* Those votes came from hits corrected as if each vertex were at z = 0. */
    if (work->detector.correction && tpcd_seeks_collisions(work)) {
        tpcd_update_fits(work, &t);
        tpcd_find_collisions(work, &t.legs, &t.chains, &t.columns);
    }
    work->all_tracks = t.chains.count;
    work->own_tracks = t.chains.count = t.chains.own;
    tpcd_finish_fit(work, &t);
    tpcd_attach(work, &t);
    if (given)
        work->result->given_list =
            tpcd_fetch(work, t.chains.first, t.chains.count.upper_bound * sizeof(uint32_t));
}

void tpcd_queue_frame(tpcd_work *work, const tpcd_forecast *forecast)
{
    *work->result = (tpcd_result){0};
    work->clusters = (tpcd_clusters){0};
    work->cluster_count = work->all_tracks = work->own_tracks = work->collision_count =
        tpcd_exactly(0);
    memset(&work->late, 0, sizeof work->late);
    work->failed = false;
    check_frame(work);
    if (work->keeps_time)
        tpcd_commands_add(&work->commands, (tpcd_call){.kind = TPCD_CALL_LAP});
    tpcd_open_counts(work, forecast);
    work->counters = TPCD_TAKE_ZEROED(work, kept, uint32_t, TPCD_COUNTER_COUNT);

    tpcd_make_clusters(work);
    fetch_clusters(work);
    tpcd_book_time(work, TPCD_STAGE_clusters);
    if (!work->frame->clusters_only)
        make_tracks(work);
    work->late.counters = tpcd_fetch(work, work->counters, TPCD_COUNTER_COUNT * sizeof(uint32_t));
    tpcd_fetch_counts(work);
}

void tpcd_finish_frame(tpcd_work *work)
{
    tpcd_result *result = work->result;
    tpcd_close_counts(work);
    if (work->failed)
        return;
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        result->counter[i] += work->late.counters[i];
    tpcd_finish_clusters(work);
    tpcd_finish_collisions(work);
    result->tracks.count = tpcd_value_of(work, work->own_tracks);
    if (result->tracks.count < tpcd_value_of(work, work->all_tracks))
        tpcd_keep_own_collisions(result, work->frame->bins);
}
