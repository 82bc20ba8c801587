#include "core/pipeline/stitch.h"

#include <stdlib.h>

#include "core/stages/clusters/clusters.h"

uint32_t tpcd_stitch_margin_bins(const tpcd_config *config)
{
    const float spare = 1.04F, spare_bins = 8; /* for a wrong drift velocity, and for distortions */
    const float bins = config->drift_length / (config->drift_velocity * config->bin_us);
    return (uint32_t)TPCD_MIN(bins * spare + spare_bins, (float)TPCD_MAX_BINS);
}

void tpcd_free_clusters(tpcd_clusters *clusters)
{
#define FREE_COLUMN(type, name, values) free(clusters->name);
    TPCD_CLUSTER_COLUMNS(FREE_COLUMN)
    *clusters = (tpcd_clusters){0};
}

static bool allocate(tpcd_clusters *c, uint64_t capacity, tpcd_error *error)
{
    bool has_room = capacity < UINT32_MAX;
    *c = (tpcd_clusters){0};
#define ALLOCATE_COLUMN(type, name, values)                                                        \
    has_room = has_room && (c->name = malloc((capacity + 1) * sizeof(type) * (values)));
    TPCD_CLUSTER_COLUMNS(ALLOCATE_COLUMN)
    if (!has_room)
        tpcd_free_clusters(c);
    return has_room ||
           TPCD_FAIL_NO_MEMORY(error, "stitching %llu clusters", (unsigned long long)capacity);
}

static void append(tpcd_clusters *to, const tpcd_stitch_part *part, uint32_t begin, uint32_t end)
{
    const tpcd_clusters *from = part->clusters;
#define COPY_COLUMN(type, name, values)                                                            \
    memcpy(to->name + (size_t)to->count * (values), from->name + (size_t)begin * (values),         \
           (end - begin) * sizeof(type) * (values));
    TPCD_CLUSTER_COLUMNS(COPY_COLUMN)
    for (size_t i = to->count; part->start && i < to->count + (end - begin); i++) {
        to->time[i] += (float)part->start;
        to->flags[i] |= TPCD_CLUSTER_BORROWED;
    }
    to->count += end - begin;
}

static uint32_t row_key(const tpcd_clusters *c, uint32_t i)
{
    return (uint32_t)c->sector[i] << 8 | c->row[i];
}

/* The first cluster from `low` on that lies on a later row, or at `time` or later on this one. */
static uint32_t first_from(const tpcd_clusters *c, uint32_t low, uint32_t row, double time)
{
    for (uint32_t high = c->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2, key = row_key(c, middle);
        if (key < row || (key == row && c->time[middle] < time))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Goes through the rows in order. Returns how many clusters that takes, and copies them if `to` is
 * set. */
static uint64_t join_rows(const tpcd_stitch_part *parts, size_t count, double from, double until,
                          tpcd_clusters *to)
{
    const double ever = 4.0 * TPCD_MAX_BINS;
    uint64_t total = 0;
    for (uint32_t row = 0, next; row != UINT32_MAX; row = next) {
        next = UINT32_MAX;
        for (const tpcd_stitch_part *p = parts; p < parts + count; p++) {
            const tpcd_clusters *c = p->clusters;
            uint32_t begin = first_from(c, 0, row, p->start ? from - (double)p->start : -ever);
            uint32_t end = first_from(c, begin, row, p->start ? until - (double)p->start : ever);
            const uint32_t after = first_from(c, end, row, ever);
            if (after < c->count)
                next = TPCD_MIN(next, row_key(c, after));
            while (begin < end && c->flags[begin] & TPCD_CLUSTER_BORROWED)
                begin++;
            while (begin < end && c->flags[end - 1] & TPCD_CLUSTER_BORROWED)
                end--;
            total += end - begin;
            if (to && begin < end)
                append(to, p, begin, end);
        }
    }
    return total;
}

bool tpcd_stitch(const tpcd_stitch_part *parts, size_t count, uint32_t bins, uint32_t margin_bins,
                 tpcd_clusters *joined, tpcd_error *error)
{
    const double from = -(double)margin_bins, until = (double)bins + margin_bins;
    if (!allocate(joined, join_rows(parts, count, from, until, NULL), error))
        return false;
    join_rows(parts, count, from, until, joined);
    return true;
}

bool tpcd_copy_clusters(const tpcd_clusters *from, tpcd_clusters *to, tpcd_error *error)
{
    return tpcd_stitch(&(tpcd_stitch_part){from, 0}, 1, 0, 0, to, error);
}

void tpcd_add_clustering(tpcd_result *result, const tpcd_result *clustering)
{
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        result->counter[i] += clustering->counter[i];
    result->seconds[TPCD_STAGE_clusters] += clustering->seconds[TPCD_STAGE_clusters];
    result->triggers = clustering->triggers;
    memcpy(result->damaged, clustering->damaged, sizeof result->damaged);
    memcpy(result->sector_digits, clustering->sector_digits, sizeof result->sector_digits);
    memcpy(result->sector_noisy_pads, clustering->sector_noisy_pads,
           sizeof result->sector_noisy_pads);
}

static void count_tracks(const tpcd_collisions *c, const tpcd_tracks *tracks)
{
    memset(c->tracks, 0, c->count * sizeof *c->tracks);
    for (uint32_t i = 0; i < tracks->count; i++)
        if (tracks->collision[i] >= 0)
            c->tracks[tracks->collision[i]]++;
}

void tpcd_keep_own_collisions(tpcd_result *result, uint32_t bins)
{
    tpcd_collisions *c = &result->collisions;
    int32_t *named = result->tracks.collision;
    count_tracks(c, &result->tracks);

    /* For a while `tracks` holds each collision's new position. */
    uint32_t kept = 0;
    for (uint32_t i = 0; i < c->count; i++) {
        const bool stays = c->tracks[i] || (c->time[i] >= 0 && c->time[i] < (float)bins);
#define MOVE(type, name, values)                                                                   \
    if ((void *)c->name != (void *)c->tracks)                                                      \
        memmove(c->name + (size_t)kept * (values), c->name + (size_t)i * (values),                 \
                sizeof(type) * (values));
        TPCD_COLLISION_COLUMNS(MOVE)
        c->tracks[i] = kept;
        kept += stays;
    }
    for (uint32_t i = 0; i < result->tracks.count; i++)
        if (named[i] >= 0)
            named[i] = (int32_t)c->tracks[named[i]];
    count_tracks(c, &result->tracks);
    c->count = kept;
}
