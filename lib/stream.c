/* Successive frames as one stream: a push is a frame's cluster phase, and a pull its track phase.
 */
#include <stdlib.h>

#include "lib/instance.h"

struct tpcd_pushed_frame {
    tpcd_pushed_frame *next;
    tpcd_header header;
    tpcd_stitch *stitch; /* once it is due; NULL if there was no memory for it */
};

static void make_due(tpcd_reco *reco, tpcd_pushed_frame *frame)
{
    *(reco->due++ ? &reco->last_due->next : &reco->first_due) = frame;
    reco->last_due = frame;
}

static tpcd_pushed_frame *take_due(tpcd_reco *reco)
{
    tpcd_pushed_frame *frame = reco->first_due;
    reco->first_due = frame->next;
    reco->due--;
    return frame;
}

static void release_due(tpcd_reco *reco, bool now)
{
    for (tpcd_pushed_frame *frame; (frame = tpcd_stitcher_due(&reco->stitcher, now));) {
        frame->stitch = tpcd_stitcher_release(&reco->stitcher, &frame->header, &(tpcd_error){0});
        make_due(reco, frame);
    }
}

static void break_stream(tpcd_reco *reco)
{
    release_due(reco, true);
    tpcd_stitcher_clear(&reco->stitcher);
}

/* This and the next take over the clusters. A triggered frame has no neighbours to wait for. */
static bool pass_by(tpcd_reco *reco, tpcd_pushed_frame *frame, tpcd_held_clusters *clusters)
{
    frame->stitch = tpcd_stitch_create(1, &reco->error);
    if (!frame->stitch) {
        tpcd_held_clusters_release(clusters);
        return false;
    }
    frame->stitch->frames[0] = clusters;
    make_due(reco, frame);
    return true;
}

static bool hold(tpcd_reco *reco, tpcd_pushed_frame *frame, tpcd_held_clusters *clusters)
{
    bool damaged = false;
    for (uint32_t sector = 0; sector < tpcd_reco_sectors(reco); sector++)
        damaged |= frame->header.missing[sector] && !reco->sectors_off[sector];
    const uint32_t margin_bins = tpcd_stitch_margin_bins(&reco->settings.config);
    tpcd_error gap;
    if (tpcd_stitcher_finds_gap(&reco->stitcher, &frame->header, reco->settings.config.bin_us,
                                &gap))
        tpcd_warn(&reco->frame_warnings, "%s", gap.text);
    if (tpcd_stitcher_breaks(&reco->stitcher, &frame->header))
        break_stream(reco);
    if (!tpcd_stitcher_add(&reco->stitcher, &frame->header, damaged, margin_bins, clusters, frame,
                           &reco->error))
        return false;
    release_due(reco, false);
    return true;
}

static tpcd_held_clusters *find_clusters(tpcd_reco *reco)
{
    tpcd_frame input;
    tpcd_held_clusters *clusters = NULL;
    if (tpcd_reco_take_input(reco, &input)) {
        tpcd_header_describe_frame(&reco->header, &input);
        clusters = tpcd_pipeline_find_clusters(reco->pipeline, &input, &reco->result, &reco->error);
    }
    tpcd_reco_end_frame(reco);
    return clusters;
}

/* The results' checksum of the configuration covers the key. */
static bool stitches(tpcd_reco *reco)
{
    return reco->settings.node.stitch ||
           tpcd_fail(&reco->error, "a stream needs an instance with frames.stitch=true");
}

bool tpcd_reco_push(tpcd_reco *reco)
{
    tpcd_held_clusters *clusters = stitches(reco) ? find_clusters(reco) : NULL;
    if (!clusters)
        return false;
    tpcd_pushed_frame *frame = malloc(sizeof *frame);
    if (!frame) {
        tpcd_held_clusters_release(clusters);
        return TPCD_FAIL_NO_MEMORY(&reco->error, "stitching");
    }
    *frame = (tpcd_pushed_frame){.header = reco->header};
    tpcd_header_add_damage(&frame->header, &reco->result);
    if (frame->header.triggered ? pass_by(reco, frame, clusters) : hold(reco, frame, clusters))
        return true;
    free(frame);
    return false;
}

bool tpcd_reco_flush(tpcd_reco *reco)
{
    release_due(reco, true);
    return stitches(reco);
}

size_t tpcd_reco_due(const tpcd_reco *reco)
{
    return reco->due;
}

static void free_frame(tpcd_pushed_frame *frame)
{
    tpcd_stitch_destroy(frame->stitch);
    free(frame);
}

bool tpcd_reco_pull(tpcd_reco *reco, uint32_t *run, uint64_t *frame)
{
    reco->has_result = false;
    if (!reco->due)
        return tpcd_fail(&reco->error, "no frame is due: push its neighbours, or flush");
    tpcd_pushed_frame *due = take_due(reco);
    reco->header = due->header;
    if (run)
        *run = due->header.run;
    if (frame)
        *frame = due->header.frame;
    reco->has_result = due->stitch ? tpcd_pipeline_find_tracks(reco->pipeline, due->stitch,
                                                               &reco->result, &reco->error)
                                   : TPCD_FAIL_NO_MEMORY(&reco->error, "stitching");
    free_frame(due);
    return reco->has_result;
}

bool tpcd_reco_is_stitched(const tpcd_reco *reco)
{
    return reco->has_result && reco->header.stitching && reco->header.stitched;
}

void tpcd_reco_end_stream(tpcd_reco *reco)
{
    break_stream(reco);
    while (reco->due)
        free_frame(take_due(reco));
}
