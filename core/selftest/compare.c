/* Compares two results, stage by stage. */
#include "core/pipeline/pipeline.h"
#include "core/selftest/selftest.h"

static bool same_column(tpcd_stage stage, const char *name, const void *expected, const void *found,
                        size_t count, size_t size, tpcd_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (memcmp((const char *)expected + i * size, (const char *)found + i * size, size) != 0)
            return tpcd_fail(error, "stage %s differs first: value %zu of column %s",
                             tpcd_stage_name(stage), i, name);
    return true;
}

static bool same_count(tpcd_stage stage, const char *what, uint32_t expected, uint32_t found,
                       tpcd_error *error)
{
    return expected == found || tpcd_fail(error, "stage %s differs first: %u %s instead of %u",
                                          tpcd_stage_name(stage), found, what, expected);
}

#define SAME(column, count)                                                                        \
    same_column(stage, #column, a->column, b->column, count, sizeof *a->column, error)

static bool same_clusters(const tpcd_clusters *a, const tpcd_clusters *b, tpcd_error *error)
{
    const tpcd_stage stage = TPCD_STAGE_clusters;
    const size_t n = a->count;
    return same_count(stage, "clusters", a->count, b->count, error) && SAME(sector, n) &&
           SAME(row, n) && SAME(pad, n) && SAME(time, n) && SAME(qmax, n) && SAME(qtot, n) &&
           SAME(sigma_pad, n) && SAME(sigma_time, n) && SAME(flags, n);
}

static bool same_tracks(const tpcd_tracks *a, const tpcd_tracks *b, tpcd_error *error)
{
    const tpcd_stage stage = TPCD_STAGE_fit;
    const size_t n = a->count;
    bool same = same_count(stage, "tracks", a->count, b->count, error);
#define SAME_COLUMN(type, name, values) same = same && SAME(name, n * (values));
    TPCD_TRACK_COLUMNS(SAME_COLUMN)
    return same && SAME(first_cluster, n + 1) && SAME(cluster, a->first_cluster[n]) &&
           SAME(leg, a->first_cluster[n]) && SAME(first_rejected, n + 1) &&
           SAME(rejected, a->first_rejected[n]);
}

static bool same_collisions(const tpcd_collisions *a, const tpcd_collisions *b, tpcd_error *error)
{
    const tpcd_stage stage = TPCD_STAGE_collisions;
    const size_t n = a->count;
    bool same = same_count(stage, "collisions", a->count, b->count, error);
    TPCD_COLLISION_COLUMNS(SAME_COLUMN)
    return same;
}

static bool same_triggers(const tpcd_triggers *a, const tpcd_triggers *b, tpcd_error *error)
{
    const tpcd_stage stage = TPCD_STAGE_clusters;
    const size_t n = a->count;
    bool same = same_count(stage, "triggers", a->count, b->count, error);
    TPCD_TRIGGER_COLUMNS(SAME_COLUMN)
    return same;
}

static bool same_attachment(const tpcd_tracks *a, const tpcd_tracks *b, size_t clusters,
                            tpcd_error *error)
{
    const tpcd_stage stage = TPCD_STAGE_attachment;
    return SAME(first_attached, (size_t)a->count + 1) &&
           SAME(attached, a->first_attached[a->count]) && SAME(best_track, clusters);
}

bool tpcd_same_results(const tpcd_result *expected, const tpcd_result *found, tpcd_error *error)
{
    for (tpcd_stage stage = 0; stage < TPCD_STAGE_COUNT; stage++) {
        if (stage == TPCD_STAGE_clusters &&
            !(same_clusters(&expected->clusters, &found->clusters, error) &&
              same_triggers(&expected->triggers, &found->triggers, error)))
            return false;
        if (stage == TPCD_STAGE_fit && !same_tracks(&expected->tracks, &found->tracks, error))
            return false;
        if (stage == TPCD_STAGE_collisions &&
            !same_collisions(&expected->collisions, &found->collisions, error))
            return false;
        if (stage == TPCD_STAGE_attachment &&
            !same_attachment(&expected->tracks, &found->tracks, expected->clusters.count, error))
            return false;
        if (expected->digest[stage] != found->digest[stage])
            return tpcd_fail(error, "stage %s differs first: the digest of its output",
                             tpcd_stage_name(stage));
    }
    for (tpcd_counter i = 0; i < TPCD_COUNTER_COUNT; i++)
        if (expected->counter[i] != found->counter[i])
            return tpcd_fail(error, "counter %s differs: %llu instead of %llu",
                             tpcd_counter_name(i), (unsigned long long)found->counter[i],
                             (unsigned long long)expected->counter[i]);
    return true;
}
