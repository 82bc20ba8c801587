#include "core/pipeline/stages.h"

#include <math.h>

#include "core/pipeline/held_clusters.h"
#include "core/pipeline/stitch.h"
#include "core/stages/attachment/attachment.h"
#include "core/stages/bundles/bundles.h"
#include "core/stages/kinks/kinks.h"
#include "core/stages/loopers/loopers.h"
#include "core/stages/merger/merger.h"
#include "core/stages/tracker/tracker.h"
#include "core/stages/v0s/v0s.h"

static void check_frame(tpcd_work *work)
{
    const tpcd_frame *frame = work->frame;
    if (frame->bins < 1 || frame->bins > TPCD_MAX_BINS)
        TPCD_WORK_FAIL(work, "the frame has %u time bins; there can be 1 to %d", frame->bins,
                       TPCD_MAX_BINS);
    if (frame->triggered && !(fabsf(frame->time0) <= 2 * TPCD_MAX_BINS))
        TPCD_WORK_FAIL(work, "the trigger's time0 is %g, over %d bins from the frame's start",
                       frame->time0, 2 * TPCD_MAX_BINS);
    if (frame->has_scale && !(fabsf(frame->distortion_scale) <= TPCD_MAX_DISTORTION_SCALE))
        TPCD_WORK_FAIL(work, "the frame's distortion scale is %g, outside -%d to %d",
                       frame->distortion_scale, TPCD_MAX_DISTORTION_SCALE,
                       TPCD_MAX_DISTORTION_SCALE);
    if (!work->device_detector)
        TPCD_WORK_FAIL(work, "the pipeline's last configuration failed");
}

static tpcd_found_collisions find_collisions(tpcd_work *work, const tpcd_tracking *t,
                                             tpcd_collisions_sought sought)
{
    return tpcd_find_collisions(work, &t->legs, &t->chains, &t->columns, sought);
}

/* The first search has tracks that were corrected as if each vertex were at z = 0, and with a
 * rougher drift velocity. Where that matters they are fitted anew, for a second search. */
static void queue_collisions(tpcd_batch_slot *slot, const tpcd_tracking *t)
{
    tpcd_work *work = &slot->work;
    if (work->detector.config.follow) {
        tpcd_follow_tracks(work, &slot->conditions, t);
        slot->collisions = find_collisions(work, t, TPCD_ALL_COLLISIONS);
        tpcd_follow_collisions(work, &slot->conditions, t, &slot->collisions);
        tpcd_update_fits(work, t, slot->conditions.changed);
    } else if (work->detector.correction && tpcd_seeks_times(work)) {
        find_collisions(work, t, TPCD_CLEAR_COLLISIONS);
        tpcd_update_fits(work, t, slot->conditions.changed);
    }
    slot->collisions = find_collisions(work, t, TPCD_ALL_COLLISIONS);
    tpcd_watch_conditions(work, &slot->conditions, t, &slot->collisions);
}

/* Turns fitted segments into legs. What the bundles change is fitted along with the parts of
 * breaks, which saves a GPU a long launch. */
static void queue_legs(tpcd_work *work, tpcd_tracking *t)
{
    const tpcd_config *c = &work->detector.config;
    tpcd_merge(work, &t->hits, &t->legs);
    if (!work->detector.has_field)
        return;
    uint32_t *stale = c->resolve_bundles ? tpcd_resolve_bundles(work, &t->hits, &t->legs) : NULL;
    if (c->find_kinks)
        tpcd_find_kinks(work, &t->hits, &t->legs, stale);
    else if (c->resolve_bundles)
        tpcd_refit(work, &t->hits, &t->legs,
                   tpcd_list_where(work, stale, t->legs.lists.count.upper_bound));
}

static void queue_tracks(tpcd_batch_slot *slot, const tpcd_device_clusters *clusters)
{
    tpcd_work *work = &slot->work;
    tpcd_result *result = &slot->run->result;
    const bool given = work->frame->given_tracks != NULL;
    work->first_time = clusters->first_time;
    slot->conditions = tpcd_open_conditions(work, clusters->first_time, clusters->last_time);
    tpcd_tracking t = {.hits = tpcd_make_hits(work, clusters)};
    tpcd_hit_lists segments = {0};
    if (given)
        segments = tpcd_adopt_lists(work, &t.hits, &result->clusters);
    if (work->detector.config.follow)
        tpcd_follow_pilots(work, &slot->conditions, &t.hits, given ? &segments : NULL);
    if (!given)
        segments = tpcd_find_segments(work, &t.hits);
    else
        tpcd_time_given_lists(work, &t.hits, &segments);
    t.legs = tpcd_fit_all(work, &t.hits, &segments);
    if (!given)
        queue_legs(work, &t);
    t.chains = tpcd_make_tracks(work, &t.hits, &t.legs, clusters->may_be_borrowed);
    tpcd_time_pileup(work, &t);
    t.columns = tpcd_take_tracks(work, t.chains.count.upper_bound);
    queue_collisions(slot, &t);
    slot->all_tracks = t.chains.count;
    slot->own_tracks = t.chains.count = t.chains.own;
    t.origins = slot->collisions.origins;
    const tpcd_found_v0s v0s = tpcd_find_v0s(work, &t);
    tpcd_fetch_collisions(work, &slot->collisions);
    result->tracks = tpcd_finish_fit(work, &t);
    result->v0s = tpcd_finish_v0s(work, &t, &v0s);
    slot->v0s = v0s.count;
    slot->kinks = tpcd_exactly(0);
    if (t.legs.kink)
        result->kinks = tpcd_publish_kinks(work, &t, &slot->kinks);
    const tpcd_attachment attachment = tpcd_attach(work, &t);
    result->tracks.first_attached = attachment.first_attached;
    result->tracks.attached = attachment.attached;
    result->tracks.best_track = attachment.best_track;
    if (work->detector.config.output.messages & TPCD_OUTPUT_PACKED)
        slot->packing = tpcd_pack(work, &t);
    if (given)
        result->given_list =
            tpcd_fetch(work, t.chains.first, t.chains.count.upper_bound * sizeof(uint32_t));
}

static bool host_needs_clusters(const tpcd_batch_slot *slot)
{
    const tpcd_work *work = &slot->work;
    if (slot->run->phases == TPCD_CLUSTER_PHASE)
        return slot->run->copies_to_host;
    return work->backend->host_is_device || work->frame->given_tracks ||
           (work->detector.config.output.messages & TPCD_OUTPUT_CLUSTERS);
}

void tpcd_queue_frame(tpcd_batch_slot *slot, const tpcd_forecast *forecast)
{
    tpcd_work *work = &slot->work;
    tpcd_frame_run *run = slot->run;
    run->result = (tpcd_result){0};
    tpcd_begin_work(work, &run->frame);
    work->device_detector = slot->configured;
    check_frame(work);
    tpcd_device_clusters *clusters = &slot->clustering.clusters;
    if (run->phases == TPCD_TRACK_PHASE) {
        *clusters = tpcd_join_clusters(work, run->stitch);
        tpcd_open_counts(work, forecast,
                         clusters->count.upper_bound * TPCD_ROW_BYTES(TPCD_CLUSTER_COLUMNS));
    } else {
        tpcd_open_counts(work, forecast, tpcd_input_bytes(work->frame));
        tpcd_make_clusters(work, slot->wiring, &slot->clustering);
    }
    if (host_needs_clusters(slot))
        run->result.clusters = tpcd_fetch_clusters(work, clusters);
    run->result.clusters.count = clusters->count.upper_bound;
    tpcd_book_time(work, TPCD_STAGE_clusters);
    if (run->phases != TPCD_CLUSTER_PHASE)
        queue_tracks(slot, clusters);
    tpcd_fetch_counts(work);
}

static void finish_clusters(tpcd_batch_slot *slot)
{
    tpcd_result *result = &slot->run->result;
    tpcd_clustering *clustering = &slot->clustering;
    tpcd_finish_clusters(&slot->work, clustering);
    uint64_t *counter = slot->work.measured.counter;
    counter[TPCD_COUNT_packed_blocks_damaged] = slot->run->frame.damaged_blocks;
    counter[TPCD_COUNT_packed_clusters_lost] = slot->run->frame.lost_clusters;
    result->clusters.count = tpcd_value_of(&slot->work, clustering->clusters.count);
    result->triggers = clustering->triggers;
    memcpy(result->damaged, clustering->pages.damaged, sizeof result->damaged);
    memcpy(result->sector_digits, clustering->sector_digits, sizeof result->sector_digits);
    memcpy(result->sector_noisy_pads, clustering->sector_noisy_pads,
           sizeof result->sector_noisy_pads);
}

/* What the frame's own cluster phase found, but for the clusters. */
static void recall_clusters(tpcd_batch_slot *slot, const tpcd_result *earlier)
{
    tpcd_work *work = &slot->work;
    tpcd_result *result = &slot->run->result;
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        work->measured.counter[i] += earlier->counter[i];
    work->measured.seconds[TPCD_STAGE_clusters] += earlier->seconds[TPCD_STAGE_clusters];
    void *triggers = tpcd_take(work, &work->host, tpcd_triggers_bytes(earlier->triggers.count), 1);
    if (triggers)
        result->triggers = tpcd_copy_triggers(&earlier->triggers, triggers);
    memcpy(result->damaged, earlier->damaged, sizeof result->damaged);
    memcpy(result->sector_digits, earlier->sector_digits, sizeof result->sector_digits);
    memcpy(result->sector_noisy_pads, earlier->sector_noisy_pads, sizeof result->sector_noisy_pads);
}

static void finish_tracks(tpcd_batch_slot *slot)
{
    tpcd_work *work = &slot->work;
    tpcd_result *result = &slot->run->result;
    result->collisions = tpcd_finish_collisions(work, &slot->collisions);
    result->v0s.count = tpcd_value_of(work, slot->v0s);
    result->tracks.count = tpcd_value_of(work, slot->own_tracks);
    result->kinks.count = tpcd_value_of(work, slot->kinks);
    /* Only `tracks` lists collisions. The stats count those within the frame, which all stay. */
    if (work->detector.config.output.messages & TPCD_OUTPUT_TRACKS &&
        result->tracks.count < tpcd_value_of(work, slot->all_tracks))
        tpcd_keep_own_collisions(result, work->frame->bins);
    tpcd_finish_conditions(work, &slot->conditions, result);
    work->measured.counter[TPCD_COUNT_collisions] = result->collisions.count;
    if (work->detector.config.output.messages & TPCD_OUTPUT_PACKED)
        result->packed = tpcd_finish_packing(work, &slot->packing);
}

void tpcd_finish_frame(tpcd_batch_slot *slot)
{
    tpcd_work *work = &slot->work;
    tpcd_result *result = &slot->run->result;
    tpcd_close_counts(work);
    if (work->failed)
        return;
    const tpcd_stitch *stitch = slot->run->stitch;
    if (slot->run->phases == TPCD_TRACK_PHASE)
        recall_clusters(slot, &stitch->frames[stitch->own]->result);
    else
        finish_clusters(slot);
    if (slot->run->phases != TPCD_CLUSTER_PHASE)
        finish_tracks(slot);
    memcpy(result->counter, work->measured.counter, sizeof result->counter);
    memcpy(result->seconds, work->measured.seconds, sizeof result->seconds);
    memcpy(result->digest, work->measured.digest, sizeof result->digest);
}
