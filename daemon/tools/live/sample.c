#include "daemon/tools/live/sample.h"

#define COPY_COLUMN(type, name, values)                                                            \
    memcpy(&record.name, table->name + index * (values), sizeof record.name);
#define COPY_SIDE_COLUMN(row, type, name, values) COPY_COLUMN(type, name, values)

static tpcd_event_cluster cluster_at(const tpcd_clusters *table, size_t index)
{
    tpcd_event_cluster record;
    TPCD_CLUSTER_COLUMNS(COPY_COLUMN)
    return record;
}

static tpcd_event_track track_at(const tpcd_tracks *table, size_t index)
{
    tpcd_event_track record = {.size =
                                   table->first_cluster[index + 1] - table->first_cluster[index]};
    TPCD_TRACK_COLUMNS(COPY_COLUMN)
    return record;
}

#define DEFINE_ROW_AT(table_type, row, COLUMNS)                                                    \
    static tpcd_event_##row row##_at(const tpcd_##table_type *table, size_t index)                 \
    {                                                                                              \
        tpcd_event_##row record;                                                                   \
        COLUMNS(COPY_SIDE_COLUMN, )                                                                \
        return record;                                                                             \
    }
DEFINE_ROW_AT(collisions, collision, TPCD_COLLISION_COLUMNS)
DEFINE_ROW_AT(kinks, kink, TPCD_KINK_COLUMNS)
DEFINE_ROW_AT(v0s, v0, TPCD_V0_COLUMNS)

static bool add_track(tpcd_frame_sample *sample, const tpcd_result *result, size_t index)
{
    tpcd_event *e = &sample->event;
    tpcd_event_track track = track_at(&result->tracks, index);
    if (!TPCD_RESERVE(e->tracks, 1) || !TPCD_RESERVE(e->members, track.size) ||
        !TPCD_RESERVE(e->clusters, track.size))
        return false;
    track.first = e->members.count;
    e->tracks.items[e->tracks.count++] = track;
    const uint32_t *members = result->tracks.cluster + result->tracks.first_cluster[index];
    const uint32_t stride = (uint32_t)sample->thinning.stride;
    for (size_t i = 0; i < track.size; i++) {
        const bool is_there = members[i] % stride == 0;
        e->members.items[e->members.count++] =
            is_there ? members[i] / stride : (uint32_t)e->clusters.count;
        if (!is_there)
            e->clusters.items[e->clusters.count++] = cluster_at(&result->clusters, members[i]);
    }
    return true;
}

/* Changes a track's position in the result to that in the sample, which takes it if need be. */
static bool bring_track(tpcd_frame_sample *sample, const tpcd_result *result, uint32_t *track)
{
    const uint32_t index = *track, stride = (uint32_t)sample->track_stride;
    const bool is_there = index % stride == 0;
    *track = is_there ? index / stride : (uint32_t)sample->event.tracks.count;
    return is_there || add_track(sample, result, index);
}

/* The kinks and V0s whose first track is in the sample, each with its other track. */
static bool add_decays(tpcd_frame_sample *sample, const tpcd_result *result)
{
    tpcd_event *e = &sample->event;
#define ADD_DECAYS(table, row, one, other)                                                         \
    for (size_t i = 0; i < result->table.count; i++) {                                             \
        if (result->table.one[i] % sample->track_stride != 0)                                      \
            continue;                                                                              \
        tpcd_event_##row decay = row##_at(&result->table, i);                                      \
        if (!TPCD_RESERVE(e->table, 1) || !bring_track(sample, result, &decay.one) ||              \
            !bring_track(sample, result, &decay.other))                                            \
            return false;                                                                          \
        e->table.items[e->table.count++] = decay;                                                  \
    }
    ADD_DECAYS(kinks, kink, mother, daughter)
    ADD_DECAYS(v0s, v0, positive, negative)
    return true;
}

bool tpcd_frame_sample_take(tpcd_frame_sample *sample, const tpcd_header *header,
                            const tpcd_config *config, const tpcd_result *result)
{
    tpcd_event *e = &sample->event;
    const size_t stride = result->clusters.count / TPCD_SAMPLE_CLUSTERS + 1;
    e->address = (tpcd_frame_address){header->run, header->frame, header->bins, .parts = 1};
    e->conditions = tpcd_conditions_of(config, &result->conditions);
    e->has_clusters = e->has_tracks = e->lists_collisions = true;
    e->missing_sectors = 0;
    for (int sector = 0; sector < tpcd_config_sectors(config); sector++)
        e->missing_sectors += header->missing[sector];
    e->clusters.count = e->tracks.count = e->members.count = e->collisions.count = 0;
    e->kinks.count = e->v0s.count = 0;
    if (!TPCD_RESERVE(e->clusters, result->clusters.count / stride + 1) ||
        !TPCD_RESERVE(e->collisions, result->collisions.count))
        return false;
    for (size_t i = 0; i < result->clusters.count; i += stride)
        e->clusters.items[e->clusters.count++] = cluster_at(&result->clusters, i);
    for (size_t i = 0; result->tracks.cluster && i < result->collisions.count; i++)
        e->collisions.items[e->collisions.count++] = collision_at(&result->collisions, i);
    sample->thinning = (tpcd_thinning){e->clusters.count, stride};
    sample->track_stride = result->tracks.count / TPCD_SAMPLE_TRACKS + 1;
    for (size_t i = 0; result->tracks.cluster && i < result->tracks.count;
         i += sample->track_stride)
        if (!add_track(sample, result, i))
            return false;
    return !result->tracks.cluster || add_decays(sample, result);
}
