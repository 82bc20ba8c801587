#include "core/pipeline/stitch.h"

#include <math.h>
#include <stdlib.h>

#include "core/pipeline/held_clusters.h"
#include "core/pipeline/stitch_kernels.h"

uint32_t tpcd_stitch_margin_bins(const tpcd_config *config)
{
    const float spare = 1.04F, spare_bins = 8; /* for a wrong drift velocity, and for distortions */
    const float bins = config->drift_length / (config->drift_velocity * config->bin_us);
    return (uint32_t)TPCD_MIN(bins * spare + spare_bins, (float)TPCD_MAX_BINS);
}

tpcd_stitch *tpcd_stitch_create(size_t count, tpcd_error *error)
{
    tpcd_stitch *stitch = calloc(1, sizeof *stitch + count * sizeof(tpcd_held_clusters *));
    if (stitch)
        stitch->count = count;
    else
        TPCD_FAIL_NO_MEMORY(error, "stitching");
    return stitch;
}

void tpcd_stitch_destroy(tpcd_stitch *stitch)
{
    for (size_t i = 0; stitch && i < stitch->count; i++)
        tpcd_held_clusters_release(stitch->frames[i]);
    free(stitch);
}

/* The frames that have clusters. */
static void upload_sources(tpcd_work *work, const tpcd_stitch *stitch, tpcd_stitch_args *args)
{
    tpcd_stitch_source *host = TPCD_TAKE(work, host, tpcd_stitch_source, stitch->count);
    tpcd_stitch_source *device = TPCD_TAKE(work, scratch, tpcd_stitch_source, stitch->count);
    int64_t start = 0;
    uint64_t clusters = 0;
    for (size_t i = 0; i < stitch->own; i++)
        start -= stitch->frames[i]->frame.bins;
    for (size_t i = 0; !work->failed && i < stitch->count; i++) {
        const tpcd_clusters columns = tpcd_reach_clusters(work, stitch->frames[i]);
        if (columns.count)
            host[args->sources++] = (tpcd_stitch_source){columns, (float)start};
        start += stitch->frames[i]->frame.bins;
        clusters += columns.count;
    }
    if (clusters > UINT32_MAX)
        TPCD_WORK_FAIL(work, "the frames to stitch have %llu clusters, over 2^32",
                       (unsigned long long)clusters);
    tpcd_upload(work, device, host, args->sources * sizeof *host);
    args->source = device;
}

/* Returns how many clusters the ranges have. */
static uint32_t find_ranges(tpcd_work *work, tpcd_stitch_args *args)
{
    const size_t ranges = (size_t)tpcd_all_rows(&work->detector) * args->sources;
    args->ranges = (uint32_t)ranges;
    args->first = TPCD_TAKE(work, scratch, uint32_t, ranges);
    args->place = tpcd_take_counts(work, ranges);
    TPCD_LAUNCH(work, find_stitch_ranges, args, ranges);
    tpcd_scan(work, args->place, ranges);
    const uint32_t *total =
        work->failed ? NULL : tpcd_fetch(work, args->place + ranges, sizeof *total);
    return tpcd_wait(work) && total ? *total : 0;
}

static tpcd_device_clusters join(tpcd_work *work, const tpcd_stitch *stitch)
{
    const float bins = (float)work->frame->bins;
    tpcd_stitch_args args = {.rows_per_sector = (uint32_t)work->detector.rows,
                             .from = -(float)stitch->margin_bins,
                             .until = bins + (float)stitch->margin_bins,
                             .check = TPCD_TAKE_ZEROED(work, scratch, tpcd_stitch_check, 1)};
    upload_sources(work, stitch, &args);
    args.joined = tpcd_take_clusters(work, find_ranges(work, &args));
    TPCD_LAUNCH(work, stitch_clusters, &args, args.joined.count);
    TPCD_LAUNCH(work, check_stitched, &args, args.joined.count);
    const tpcd_stitch_check *check = tpcd_fetch(work, args.check, sizeof *check);
    tpcd_device_clusters joined = {args.joined, tpcd_exactly(args.joined.count), .last_time = bins,
                                   .may_be_borrowed = true};
    if (!tpcd_wait(work) || !check)
        return joined;
    if (check->out_of_order) { /* rare enough to be left to the host */
        const tpcd_clusters unordered = tpcd_fetch_clusters(work, &joined);
        return tpcd_wait(work) ? tpcd_adopt_clusters(work, &unordered) : joined;
    }
    joined.first_time = floorf(0 - tpcd_bits_float(check->minus_first_time_bits));
    joined.last_time = TPCD_MAX(bins, tpcd_bits_float(check->last_time_bits));
    return joined;
}

static tpcd_device_clusters take_as_they_are(tpcd_work *work, const tpcd_held_clusters *held)
{
    tpcd_device_clusters clusters = held->device;
    clusters.columns = tpcd_take_clusters(work, clusters.count.upper_bound);
    clusters.may_be_borrowed = true;
    const tpcd_copy_clusters_args args = {clusters.columns, tpcd_reach_clusters(work, held)};
    TPCD_LAUNCH(work, copy_clusters, &args, clusters.count.upper_bound);
    return clusters;
}

tpcd_device_clusters tpcd_join_clusters(tpcd_work *work, const tpcd_stitch *stitch)
{
    const tpcd_arena_mark mark = work->scratch.top;
    const tpcd_held_clusters *own = stitch->frames[stitch->own];
    tpcd_device_clusters clusters =
        own->frame.triggered ? take_as_they_are(work, own) : join(work, stitch);
    tpcd_arena_rewind(&work->scratch, mark);
    if (work->failed)
        clusters.count = tpcd_exactly(0);
    tpcd_digest_clusters(work, &clusters);
    return clusters;
}

/* A column of positions among the collisions. */
typedef struct {
    int32_t *collision;
    uint32_t rows;
} references;

/* Returns how many: the tracks', and at most one of each side table. */
static int list_references(const tpcd_result *result, references *found)
{
    int count = 0;
    found[count++] = (references){result->tracks.collision, result->tracks.count};
    for (int i = 0; i < TPCD_SIDE_TABLE_COUNT; i++) {
        const tpcd_side_table *table = &tpcd_schema.side[i];
        const tpcd_columns all = table->columns;
        for (const tpcd_column *c = all.column; c < all.column + all.count; c++)
            if (strcmp(c->name + strlen(table->prefix), "collision") == 0)
                found[count++] =
                    (references){(void *)tpcd_column_get(c, tpcd_side_table_in(table, result)),
                                 tpcd_side_table_rows(table, result)};
    }
    return count;
}

static void count_references(const tpcd_collisions *c, const references *named, int columns)
{
    memset(c->tracks, 0, c->count * sizeof *c->tracks);
    for (const references *r = named; r < named + columns; r++)
        for (uint32_t i = 0; i < r->rows; i++)
            if (r->collision[i] >= 0)
                c->tracks[r->collision[i]]++;
}

void tpcd_keep_own_collisions(tpcd_result *result, uint32_t bins)
{
    tpcd_collisions *c = &result->collisions;
    references named[1 + TPCD_SIDE_TABLE_COUNT];
    const int columns = list_references(result, named);
    count_references(c, named, columns);

    /* For a while `tracks` holds each collision's new position. */
    uint32_t kept = 0;
    for (uint32_t i = 0; i < c->count; i++) {
        const bool stays = c->tracks[i] || (c->time[i] >= 0 && c->time[i] < (float)bins);
#define MOVE(row, type, name, values)                                                              \
    if ((void *)c->name != (void *)c->tracks)                                                      \
        memmove(c->name + (size_t)kept * (values), c->name + (size_t)i * (values),                 \
                sizeof(type) * (values));
        TPCD_COLLISION_COLUMNS(MOVE, )
        c->tracks[i] = kept;
        kept += stays;
    }
    for (const references *r = named; r < named + columns; r++)
        for (uint32_t i = 0; i < r->rows; i++)
            if (r->collision[i] >= 0)
                r->collision[i] = (int32_t)c->tracks[r->collision[i]];
    count_references(c, named, 1);
    c->count = kept;
}
