/* Clusters and tracks as two phases: on the strict back end's streams, on the CPU, and on both. */
#include "core/cpu/cpu.h"
#include "core/selftest/selftest.h"
#include "core/sim/sim.h"
#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

enum { SECTORS = 12, ROWS = 40, BINS = 80, FRAMES = 3, CPU = FRAMES, REFERENCE, PIPELINES };

static tpcd_error error;
static tpcd_config config;
static tpcd_backend *cpu, *strict;
static tpcd_pipeline
    *pipelines[PIPELINES]; /* first a stream of the strict back end for each frame */
static tpcd_sim *sims[FRAMES];
static tpcd_piece pieces[FRAMES][SECTORS];
static tpcd_frame frames[FRAMES];

static void simulate(int i)
{
    tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PBPB);
    options.seed = (uint64_t)i + 1;
    options.rate_hz = 0;
    options.bins = BINS;
    options.dndeta = 60;
    options.noise = 0;
    tpcd_sim_frame made = {0};
    sims[i] = tpcd_sim_create(&config, &options, NULL, &error);
    ck_assert_msg(sims[i] && tpcd_sim_next(sims[i], &made, &error), "%s", error.text);
    for (uint32_t sector = 0; sector < SECTORS; sector++)
        pieces[i][sector] =
            (tpcd_piece){made.digits[sector], made.digit_count[sector], .sector = sector};
    frames[i] = (tpcd_frame){.bins = BINS, .pieces = pieces[i], .piece_count = SECTORS};
}

static void open_all(void)
{
    tpcd_config_preset(&config, "alice");
    config.rows = ROWS;
    config.sectors_per_side = SECTORS / 2;
    config.drift_length = 30;
    cpu = tpcd_cpu_create(2, 0, &error);
    strict = strict_create((strict_options){.seed = 4}, &error);
    for (int i = 0; i < PIPELINES; i++)
        ck_assert_msg(pipelines[i] = tpcd_pipeline_create(i < CPU ? strict : cpu, &config, &error),
                      "%s", error.text);
    for (int i = 0; i < FRAMES; i++)
        simulate(i);
}

static void close_all(void)
{
    for (int i = 0; i < FRAMES; i++)
        tpcd_sim_destroy(sims[i]);
    for (int i = 0; i < PIPELINES; i++)
        tpcd_pipeline_destroy(pipelines[i]);
    strict->ops->destroy(strict);
    cpu->ops->destroy(cpu);
}

/* The middle frame and its neighbours, each clustered on the pipeline that is given for it. */
static tpcd_stitch *find_clusters(const int *where, bool copies_to_host, tpcd_calls *calls)
{
    tpcd_stitch *stitch = tpcd_stitch_create(FRAMES, &error);
    stitch->own = 1;
    stitch->margin_bins = tpcd_stitch_margin_bins(&config);
    for (int i = 0; i < FRAMES; i++) {
        tpcd_frame_run run = {TPCD_CLUSTER_PHASE, frames[i], .copies_to_host = copies_to_host};
        tpcd_pipeline_run_together(pipelines[where[i]], &run, 1);
        ck_assert_msg(run.done, "%s", run.error.text);
        stitch->frames[i] = run.held;
        if (calls && i == 1)
            *calls = run.result.calls;
    }
    return stitch;
}

static tpcd_result find_tracks(int where, const tpcd_stitch *stitch)
{
    tpcd_result result;
    ck_assert_msg(tpcd_pipeline_find_tracks(pipelines[where], stitch, &result, &error), "%s",
                  error.text);
    return result;
}

static tpcd_result expected_result(void)
{
    tpcd_stitch *stitch = find_clusters((int[]){REFERENCE, REFERENCE, REFERENCE}, false, NULL);
    const tpcd_result expected = find_tracks(REFERENCE, stitch);
    tpcd_stitch_destroy(stitch);
    return expected;
}

static void assert_same(tpcd_result expected, tpcd_result found)
{
    ck_assert_msg(tpcd_same_results(&expected, &found, &error), "%s", error.text);
}

START_TEST(only_digits_go_up_and_only_results_come_down)
{
    enum { TABLES_BYTES = 2048 }; /* sectors' offsets, the frames' addresses, and counts */
    const tpcd_result expected = expected_result();
    ck_assert_uint_gt(expected.tracks.count, 10);
    ck_assert_uint_gt(expected.clusters.count,
                      10 * TABLES_BYTES / TPCD_ROW_BYTES(TPCD_CLUSTER_COLUMNS));
    for (int round = 0; round < 2; round++) { /* the second on forecasts, and in reused buffers */
        tpcd_calls clustering;
        tpcd_stitch *stitch = find_clusters((int[]){0, 1, 2}, false, &clustering);
        const tpcd_result found = find_tracks(2, stitch);
        assert_same(expected, found);
        ck_assert_uint_ge(found.calls.uploaded_bytes, tpcd_input_bytes(&frames[1]));
        ck_assert_uint_lt(found.calls.uploaded_bytes, tpcd_input_bytes(&frames[1]) + TABLES_BYTES);
        ck_assert_uint_lt(clustering.downloaded_bytes, TABLES_BYTES);
        ck_assert(round ? found.calls.waits == 5 : found.calls.waits > 10);
        tpcd_stitch_destroy(stitch);
    }
}

START_TEST(either_back_end_goes_on_from_the_others_clusters)
{
    const tpcd_result expected = expected_result();
    tpcd_stitch *stitch = find_clusters((int[]){0, CPU, 1}, true, NULL);
    assert_same(expected, find_tracks(CPU, stitch));
    assert_same(expected, find_tracks(2, stitch));
    tpcd_stitch_destroy(stitch);
}

START_TEST(clusters_that_a_pipeline_cannot_use_are_refused)
{
    tpcd_result result;
    tpcd_stitch *stitch = find_clusters((int[]){0, CPU, CPU}, false, NULL);
    ck_assert(!tpcd_pipeline_find_tracks(pipelines[CPU], stitch, &result, &error));
    ck_assert_msg(strstr(error.text, "the host has no copy"), "%s", error.text);
    config.rows--;
    ck_assert(tpcd_pipeline_configure(pipelines[1], &config, &error));
    ck_assert(!tpcd_pipeline_find_tracks(pipelines[1], stitch, &result, &error));
    ck_assert_msg(strstr(error.text, "other sectors, rows or pads"), "%s", error.text);
    tpcd_stitch_destroy(stitch);
}

START_TEST(two_phases_give_a_lone_frame_the_result_of_one)
{
    tpcd_result expected, counted;
    frames->triggered = _i;
    ck_assert(tpcd_pipeline_run(pipelines[REFERENCE], frames, &expected, &error));
    tpcd_stitch *stitch = tpcd_stitch_create(1, &error);
    stitch->frames[0] = tpcd_pipeline_find_clusters(pipelines[0], frames, &counted, &error);
    ck_assert_uint_eq(counted.clusters.count, expected.clusters.count);
    tpcd_pipeline_release_memory(pipelines[0]);
    assert_same(expected, find_tracks(1, stitch));
    tpcd_stitch_destroy(stitch);
}

/* The first frame's cluster lies in the second's time, after that one's own. */
START_TEST(given_clusters_outside_their_frame_are_put_in_order)
{
    static const float joined_times[] = {5, 10, BINS + 5};
    float times[FRAMES] = {BINS + 10, 5, 5}, value = 20;
    uint8_t zero = 0;
    tpcd_clusters given[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        given[i] = (tpcd_clusters){1,
                                   .sector = &zero,
                                   .row = &zero,
                                   .pad = &value,
                                   .time = &times[i],
                                   .qmax = &value,
                                   .qtot = &value};
        frames[i] = (tpcd_frame){.bins = BINS, .clusters = &given[i]};
    }
    const int where = _i ? CPU : 0;
    tpcd_stitch *stitch = find_clusters((int[]){where, where, where}, false, NULL);
    const tpcd_clusters joined = find_tracks(where, stitch).clusters;
    ck_assert_uint_eq(joined.count, FRAMES);
    for (int i = 0; i < FRAMES; i++) {
        ck_assert_float_eq(joined.time[i], joined_times[i]);
        ck_assert_uint_eq(joined.flags[i], i ? TPCD_CLUSTER_BORROWED : 0);
    }
    tpcd_stitch_destroy(stitch);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_all, close_all);
    tcase_add_test(tests, only_digits_go_up_and_only_results_come_down);
    tcase_add_test(tests, either_back_end_goes_on_from_the_others_clusters);
    tcase_add_test(tests, clusters_that_a_pipeline_cannot_use_are_refused);
    tcase_add_loop_test(tests, two_phases_give_a_lone_frame_the_result_of_one, 0, 2);
    tcase_add_loop_test(tests, given_clusters_outside_their_frame_are_put_in_order, 0, 2);
}
