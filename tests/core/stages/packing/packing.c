/* Seeded frames of every awkward kind: all back ends must pack them to the same bytes, which must
 * give the clusters back. tests/core/pipeline/extremes.c does the same for odd configurations.
 * TPCD_TEST_SEEDS=N tries N seeds of each. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "core/cpu/cpu.h"
#include "core/model/columns.h"
#include "core/pipeline/pipeline.h"
#include "core/selftest/selftest.h"
#include "tests/core/stages/packing/round_trip.h"
#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

enum { EMPTY, ONE_CLUSTER, ANY_VALUES, MANY_BLOCKS, LONGEST, WIDEST, STITCHED, SCENES };
enum { PRECISIONS = TPCD_PRECISION_COARSE + 1, ROOM = 20000, ROWS = 24, BINS = 400 };

static unsigned short seed[3];
static tpcd_config config;
static tpcd_clusters clusters;
static tpcd_error error;

static double between(double low, double high)
{
    return low + (high - low) * erand48(seed);
}

static int below(int count)
{
    return (int)between(0, count);
}

/* As the cluster finder gives them. Some lie on a single pad or bin. */
static uint32_t add_cluster(int sector, int row, double pad, double time)
{
    const uint32_t i = clusters.count++;
    const int single = below(20);
    clusters.sector[i] = (uint8_t)sector;
    clusters.row[i] = (uint8_t)row;
    clusters.pad[i] = (float)(single == 0 ? round(pad) : round(pad * 256) / 256);
    clusters.time[i] = (float)(single == 1 ? round(time) : round(time * 256) / 256);
    clusters.qtot[i] = (float)(round(exp(between(4, 13))) / 16);
    clusters.qmax[i] = roundf(clusters.qtot[i] * (float)between(2, 17)) / 16;
    clusters.sigma_pad[i] = single == 0 ? 0 : (float)below(129) / 64;
    clusters.sigma_time[i] = single == 1 ? 0 : (float)below(129) / 64;
    clusters.flags[i] = (uint8_t)(below(8) | (single < 2 ? TPCD_CLUSTER_SINGLE : 0));
    return i;
}

static uint32_t add_anywhere(int sector, double earliest, double latest)
{
    const int row = below(config.rows);
    return add_cluster(sector, row, between(-8, config.row[row].pads + 8),
                       between(earliest, latest));
}

static void add_tracks(int count, double earliest, double latest)
{
    for (int i = 0; i < count; i++) {
        const double across = between(-0.1, 0.1), time = between(earliest, latest - ROWS);
        const double dip = between(0, 1);
        const int sector = below(tpcd_config_sectors(&config));
        for (int row = 0; row < config.rows; row++) {
            const tpcd_row r = config.row[row];
            if (below(10))
                add_cluster(sector, row, across * r.x / r.pad_width + 0.5 * r.pads,
                            time + dip * row);
        }
    }
}

static void maybe_spoil(float *value)
{
    static const float odd[] = {0, -1, 1e-42F, 0.3F, 0.5F, 3.6F, 7, 32768, 65536, 1e20F, FLT_MAX};
    if (below(12) == 0)
        *value = below(2) ? odd[below(TPCD_LENGTH(odd))] : (float)exp(between(-8, 14));
}

/* Values off the cluster finder's steps or beyond its ranges, and clusters at one place. */
static void add_odd_clusters(int count)
{
    for (int n = 0; n < count; n++) {
        const uint32_t i = add_anywhere(0, 0, BINS);
        maybe_spoil(&clusters.qtot[i]);
        maybe_spoil(&clusters.qmax[i]);
        maybe_spoil(&clusters.sigma_pad[i]);
        maybe_spoil(&clusters.sigma_time[i]);
        clusters.pad[i] *= below(3) ? 1 : (float)between(0, 1);
        clusters.time[i] *= below(3) ? 1 : (float)between(-1e-3, 1);
        clusters.flags[i] = below(10) ? clusters.flags[i] : (uint8_t)below(256);
        if (n && below(10) == 0) {
            clusters.row[i] = clusters.row[i - 1];
            clusters.pad[i] = clusters.pad[i - 1];
            clusters.time[i] = clusters.time[i - 1];
        }
    }
}

static tpcd_frame make_scene(int scene)
{
    tpcd_config_preset(&config, "alice");
    config.rows = ROWS;
    config.sectors_per_side = 3;
    config.output.messages |= TPCD_OUTPUT_PACKED;
    if (scene == WIDEST) {
        config.row_shape = TPCD_ROWS_ARC;
        for (int row = 0; row < ROWS; row++) {
            config.row[row].pads = row % 2 ? TPCD_MAX_WIDE_PADS : 2000 + row;
            config.row[row].pad_width = 0.08F;
        }
        tpcd_config_fit_pad_stride(&config);
    }
    ck_assert(tpcd_allocate_clusters(&clusters, ROOM, &error));
    const uint32_t bins = scene == LONGEST ? TPCD_MAX_BINS : BINS;
    const double earliest = scene == LONGEST ? -TPCD_MAX_BINS : 0;
    const double latest = scene == LONGEST ? 2 * TPCD_MAX_BINS : BINS;
    const int loose[SCENES] = {0, 1, 0, 4200, 300, 300, 300};
    for (int i = 0; i < loose[scene]; i++)
        add_anywhere(scene == MANY_BLOCKS ? 1 : below(3), earliest, latest);
    if (scene > ONE_CLUSTER)
        add_tracks(12, earliest, latest);
    if (scene == ANY_VALUES)
        add_odd_clusters(3000);
    for (int i = 0; scene == LONGEST && i < 600; i++) /* a streak, longer than a chain may be */
        add_cluster(4, 5, between(20, 21), i < 2 ? (i ? earliest : latest) : 60000 + 2 * i);
    return (tpcd_frame){.bins = bins, .clusters = &clusters};
}

static bool run_stitched(tpcd_pipeline *pipeline, const tpcd_frame *frame, tpcd_result *result)
{
    tpcd_stitch *stitch = tpcd_stitch_create(3, &error);
    tpcd_held_clusters *held = tpcd_pipeline_find_clusters(pipeline, frame, result, &error);
    ck_assert_msg(stitch && held, "%s", error.text);
    for (size_t i = 0; i < stitch->count; i++)
        stitch->frames[i] = tpcd_held_clusters_share(held);
    stitch->own = 1;
    stitch->margin_bins = BINS / 2;
    const bool done = tpcd_pipeline_find_tracks(pipeline, stitch, result, &error);
    tpcd_held_clusters_release(held);
    tpcd_stitch_destroy(stitch);
    return done;
}

START_TEST(every_back_end_packs_alike_and_the_clusters_come_back)
{
    const int scene = _i % SCENES;
    seed[0] = seed[1] = 1, seed[2] = (unsigned short)_i;
    const tpcd_frame frame = make_scene(scene);
    config.precision = (tpcd_precision)(_i / SCENES % PRECISIONS);
    tpcd_backend *backend[] = {tpcd_cpu_create(2, 0, &error),
                               strict_create((strict_options){.seed = (uint64_t)_i}, &error)};
    tpcd_pipeline *pipeline[TPCD_LENGTH(backend)];
    tpcd_result result[TPCD_LENGTH(backend)];
    for (size_t i = 0; i < TPCD_LENGTH(backend); i++) {
        pipeline[i] = backend[i] ? tpcd_pipeline_create(backend[i], &config, &error) : NULL;
        ck_assert_msg(pipeline[i] &&
                          (scene == STITCHED
                               ? run_stitched(pipeline[i], &frame, &result[i])
                               : tpcd_pipeline_run(pipeline[i], &frame, &result[i], &error)) &&
                          tpcd_same_results(result, &result[i], &error),
                      "%s", error.text);
    }
    if (scene == STITCHED)
        ck_assert_uint_gt(result->clusters.count, clusters.count * 3 / 2);
    else
        ck_assert_uint_ge(result->clusters.count, clusters.count - clusters.count / 100);
    ck_assert(scene <= ONE_CLUSTER || result->tracks.count > 0);
    expect_round_trip(&config, result, _i % 2 ? backend[0]->pool : NULL);
    for (size_t i = 0; i < TPCD_LENGTH(backend); i++) {
        tpcd_pipeline_destroy(pipeline[i]);
        backend[i]->ops->destroy(backend[i]);
    }
    tpcd_free_clusters(&clusters);
}

void add_tests(TCase *tests)
{
    const char *wanted = getenv("TPCD_TEST_SEEDS");
    tcase_add_loop_test(tests, every_back_end_packs_alike_and_the_clusters_come_back, 0,
                        SCENES * PRECISIONS * (wanted ? (int)strtol(wanted, NULL, 10) : 1));
}
