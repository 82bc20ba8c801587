#include <stdlib.h>

#include "lib/instance.h"

static bool run(tpcd_reco *reco, tpcd_frame *frame, const tpcd_given_tracks *lists)
{
    tpcd_header_describe_frame(&reco->header, frame);
    frame->given_tracks = lists;
    reco->has_result = tpcd_pipeline_run(reco->pipeline, frame, &reco->result, &reco->error);
    if (reco->has_result)
        tpcd_header_add_damage(&reco->header, &reco->result);
    return reco->has_result;
}

bool tpcd_reco_take_input(tpcd_reco *reco, tpcd_frame *frame)
{
    reco->has_result = false;
    if (!reco->assembly)
        return tpcd_fail(&reco->error, "the frame has neither digits nor clusters");
    if (!tpcd_assembly_input(reco->assembly, reco->backend->pool, frame, &reco->error))
        return false;
    reco->header = *tpcd_assembly_header(reco->assembly);
    if (reco->next.triggered) {
        reco->header.triggered = true;
        reco->header.time0 = reco->next.time0;
    }
    if (reco->next.has_scale) {
        reco->header.has_scale = true;
        reco->header.distortion_scale = reco->next.distortion_scale;
    }
    if (reco->next.has_first_orbit) {
        reco->header.has_first_orbit = true;
        reco->header.first_orbit = reco->next.first_orbit;
    }
    if (reco->next.has_start_ns) {
        reco->header.has_start_ns = true;
        reco->header.start_ns = reco->next.start_ns;
    }
    return true;
}

static bool run_input(tpcd_reco *reco, const tpcd_given_tracks *lists)
{
    tpcd_frame frame;
    const bool done = tpcd_reco_take_input(reco, &frame) && run(reco, &frame, lists);
    tpcd_reco_end_frame(reco);
    return done;
}

bool tpcd_reco_run(tpcd_reco *reco)
{
    return run_input(reco, NULL);
}

/* A run reuses the memory of the last result, so whatever may lie there is copied first. */
static void *copy_of(const void *data, size_t bytes)
{
    void *copy = malloc(bytes + 1);
    return copy && bytes > 0 ? memcpy(copy, data, bytes) : copy;
}

static bool run_last_clusters(tpcd_reco *reco, const tpcd_given_tracks *lists)
{
    if (!reco->has_result)
        return tpcd_fail(&reco->error, "nothing to refit: no frame has begun, and none has run");
    if (!tpcd_reco_has_columns(reco))
        return false;
    tpcd_clusters clusters = {.count = reco->result.clusters.count};
    bool copied = true;
    for (int c = 0; c < TPCD_CLUSTER_COLUMN_COUNT; c++) {
        const tpcd_column *column = &tpcd_cluster_columns[c];
        void *copy = copy_of(tpcd_column_get(column, &reco->result.clusters),
                             clusters.count * column->bytes);
        tpcd_column_set(column, &clusters, copy);
        copied = copied && copy;
    }
    tpcd_frame frame = {.clusters = &clusters};
    const bool done = copied ? run(reco, &frame, lists)
                             : TPCD_FAIL_NO_MEMORY(&reco->error, "%u clusters", clusters.count);
    tpcd_free_clusters(&clusters);
    return done;
}

bool tpcd_reco_refit(tpcd_reco *reco, size_t count, const uint32_t *first_cluster,
                     const uint32_t *cluster)
{
    static const uint32_t no_lists[] = {0};
    if (count == 0)
        first_cluster = no_lists;
    if (count >= UINT32_MAX)
        return tpcd_fail(&reco->error, "%zu lists are too many", count);
    if (!first_cluster || (first_cluster[count] > 0 && !cluster))
        return tpcd_fail(&reco->error, "the lists of clusters are NULL");
    for (size_t i = 0; i < count; i++)
        if (first_cluster[i] > first_cluster[i + 1])
            return tpcd_fail(&reco->error, "`first_cluster` falls at list %zu", i);

    uint32_t *first = copy_of(first_cluster, (count + 1) * sizeof *first);
    uint32_t *entries = copy_of(cluster, first_cluster[count] * sizeof *entries);
    const tpcd_given_tracks lists = {(uint32_t)count, first, entries};
    bool done;
    if (!first || !entries)
        done = TPCD_FAIL_NO_MEMORY(&reco->error, "%zu lists", count);
    else
        done = reco->begun ? run_input(reco, &lists) : run_last_clusters(reco, &lists);
    free(first);
    free(entries);
    return done;
}
