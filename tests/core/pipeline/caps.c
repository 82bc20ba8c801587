/* Every cap on candidates is counted when it cuts, and alike on every back end. */
#include <math.h>

#include "core/cpu/cpu.h"
#include "core/selftest/selftest.h"
#include "core/stages/merger/join.h"
#include "tests/core/pipeline/crowd.h"
#include "tests/gpu/strict/strict.h"

static uint64_t counter[TPCD_COUNTER_COUNT];
static uint32_t tracks_found;

#define COUNTED(name) counter[TPCD_COUNT_##name]

static void run_everywhere(const crowd *c)
{
    tpcd_error error;
    tpcd_backend *backend[] = {tpcd_cpu_create(2, 0, &error),
                               strict_create((strict_options){.seed = 1}, &error)};
    tpcd_pipeline *pipeline[TPCD_LENGTH(backend)];
    tpcd_result result[TPCD_LENGTH(backend)];
    for (size_t i = 0; i < TPCD_LENGTH(backend); i++) {
        pipeline[i] = tpcd_pipeline_create(backend[i], &c->config, &error);
        ck_assert_msg(pipeline[i] &&
                          tpcd_pipeline_run(pipeline[i], &c->frame, &result[i], &error) &&
                          tpcd_same_results(result, &result[i], &error),
                      "%s: %s", backend[i]->description, error.text);
    }
    memcpy(counter, result->counter, sizeof counter);
    tracks_found = result->tracks.count;
    for (size_t i = 0; i < TPCD_LENGTH(backend); i++) {
        tpcd_pipeline_destroy(pipeline[i]);
        backend[i]->ops->destroy(backend[i]);
    }
}

START_TEST(tracks_with_room_meet_no_cap)
{
    crowd *c = new_crowd();
    add_bundle(c,
               (bundle){30, 1, .rows = 152, .gap_rows = 12, .tgl = 1, .width_cm = 26, .bins = 400});
    add_looper(c, 0, 1000, 30, 3);
    run_everywhere(c);
    ck_assert_uint_eq(tracks_found, 31);
    for (tpcd_counter i = TPCD_COUNT_capped_hit_searches; i <= TPCD_COUNT_capped_tube_neighbours;
         i++)
        ck_assert_msg(counter[i] == 0, "%s", tpcd_counter_name(i));
}

/* The grid of a long frame has cells of 64 bins, and these fill one with more than a search takes.
 */
START_TEST(a_burst_in_a_long_frame_loses_no_track)
{
    enum { ACROSS = 36, ALONG = 30, FIRST_ROW = 126 };
    crowd *c = new_crowd();
    for (int i = 0; i < ACROSS; i++)
        for (int k = 0; k < ALONG; k++)
            for (int row = FIRST_ROW; row < c->config.rows; row++)
                add_cluster(c, 0, row, 2.0 * i - ACROSS, 1 + 2.1 * k);
    c->config.min_clusters = 20;
    c->frame.bins = TPCD_MAX_BINS;
    run_everywhere(c);
    ck_assert_uint_eq(COUNTED(capped_hit_searches), 0);
    const uint32_t in_long_frame = tracks_found;
    ck_assert_uint_gt(in_long_frame, 0.9 * ACROSS * ALONG);
    c->frame.bins = 70;
    run_everywhere(c);
    ck_assert_uint_eq(tracks_found, in_long_frame);
}

START_TEST(a_pile_of_hits_counts_what_the_tracker_leaves_out)
{
    crowd *c = new_crowd();
    add_bundle(c, (bundle){1100, 1, .first_row = 120, .rows = 32, .gap_rows = 1, .width_cm = 10});
    c->config.min_clusters = 10;
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_hit_searches), 0);
    ck_assert_uint_gt(COUNTED(capped_seed_hits), 0);
    ck_assert_uint_gt(COUNTED(capped_seed_neighbours), 0);
}

START_TEST(a_pile_in_a_tracks_gap_counts_what_the_tube_leaves_out)
{
    enum { PILE = 100, GAP_ROW = 75, TIME = 20 };
    crowd *c = new_crowd();
    add_bundle(c, (bundle){1, 1, .rows = 152, .gap_rows = 1});
    for (int i = 0; i < PILE; i++)
        add_cluster(c, 0, GAP_ROW, 5 + 0.1 * i, TIME);
    run_everywhere(c);
    ck_assert_uint_eq(COUNTED(capped_tube_searches), 1);
    ck_assert_uint_eq(COUNTED(capped_tube_neighbours), PILE);
}

START_TEST(crowded_segments_are_joined_with_the_nearest)
{
    enum { TRACKS = 4400 };
    crowd *c = new_crowd();
    add_bundle(c, (bundle){TRACKS, 1, .first_row = 100, .rows = 40, .gap_rows = 12, .tgl = 1.5,
                           .width_cm = 56, .bins = 150});
    c->config.min_clusters = 20;
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_merge_searches), 0);
    ck_assert_uint_gt(COUNTED(capped_merge_pairs), 0);
    ck_assert_uint_gt(COUNTED(merges_within_sector), TRACKS / 2);
}

START_TEST(crowded_legs_are_joined_with_the_nearest)
{
    enum { LOOPERS = 250 };
    crowd *c = new_crowd();
    c->config.gas_density = 0;
    c->config.radiation_length = 1e6F;
    add_short_loopers(c, LOOPERS, 120, 200);
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_leg_pairs), LOOPERS / 2);
    ck_assert_uint_gt(COUNTED(merges_of_legs), LOOPERS / 2);
}

START_TEST(too_many_legs_around_one_centre_are_counted)
{
    crowd *c = new_crowd();
    add_short_loopers(c, 900, 280, 400);
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_leg_searches), 0);
}

/* Each inner half ends among the outer halves' starts. */
START_TEST(too_many_possible_daughters_are_counted)
{
    crowd *c = new_crowd();
    add_bundle(c, (bundle){100, 1, .first_row = 100, .rows = 24, .width_cm = 12, .bins = 30});
    add_bundle(
        c, (bundle){400, 1, .first_row = 126, .rows = 24, .tgl = 0.1, .width_cm = 24, .bins = 40});
    c->config.min_clusters = 20;
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_kink_pairs), 0);
}

/* Every track turns in z half way, by less than would stop the tracker. */
START_TEST(tracks_beyond_the_room_for_breaks_stay_whole_and_are_counted)
{
    enum { TRACKS = 180, FIRST_ROW = 64, TURN_ROW = 110, ROOM = 64 + TRACKS / 2 };
    crowd *c = new_crowd();
    const tpcd_row *row = c->config.row;
    for (int i = 0; i < TRACKS; i++)
        for (int k = FIRST_ROW; k < c->config.rows; k++)
            add_cluster(c, i % 18, k, 0, 20 + i + 0.05 * fmax(row[k].x - row[TURN_ROW].x, 0));
    run_everywhere(c);
    ck_assert_uint_eq(COUNTED(capped_breaks), TRACKS - ROOM);
    ck_assert_uint_eq(tracks_found, TRACKS + ROOM);
}

/* Parallel tracks that miss the beam line all have their perigees at one azimuth. */
START_TEST(too_many_halves_of_muons_are_counted)
{
    crowd *c = new_crowd();
    for (int i = 0; i < 600; i++)
        for (int row = 90; row < c->config.rows; row++)
            add_cluster(c, 0, row, 14 + 3 * (i % 4), 20 + 0.6 * i);
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_cosmic_searches), 0);
}

START_TEST(a_third_cluster_on_a_row_is_counted_and_a_repeated_one_is_not)
{
    uint8_t row[] = {7, 7, 7};
    enum { OFFERED = 5 };
    uint32_t counters[TPCD_COUNTER_COUNT] = {0}, hit[2 * OFFERED] = {0, 1, 0, 1, 2};
    uint8_t foreign[2 * OFFERED] = {1, 1, 0, 1, 0};
    const tpcd_hits hits = {.clusters.row = row, .counters = counters};
    const tpcd_hit_lists lists = {.hit = hit, .foreign = foreign};
    tpcd_hit_list merged = {.begin = OFFERED};
    for (uint32_t entry = 0; entry < OFFERED; entry++)
        tpcd_insert_hit(&hits, &lists, &merged, entry);
    ck_assert(merged.count == 2 && counters[TPCD_COUNT_capped_merge_rows] == 1);
    ck_assert(!foreign[OFFERED] && foreign[OFFERED + 1]);
}

/* Given tracks from the beam line, `copies` at each of some times. They share their clusters. */
static void give_tracks(crowd *c, uint32_t times, double spacing_bins, uint32_t copies,
                        const int *rows, uint32_t length)
{
    enum { MAX_LISTS = 70000, MAX_ROWS = 4 };
    static uint32_t first[MAX_LISTS + 1], cluster[MAX_LISTS * MAX_ROWS];
    static tpcd_given_tracks given;
    given = (tpcd_given_tracks){times * copies, first, cluster};
    for (uint32_t i = 0; i < length * times; i++) {
        const int row = rows[i / times];
        add_cluster(c, 0, row, 0, 400 + spacing_bins * (i % times) - 0.2 * c->config.row[row].x);
    }
    for (uint32_t list = 0; list < given.count; list++) {
        first[list + 1] = first[list] + length;
        for (uint32_t i = 0; i < length; i++)
            cluster[first[list] + i] = i * times + list % times;
    }
    c->frame.given_tracks = &given;
}

START_TEST(too_many_t0_estimates_at_one_time_are_counted)
{
    crowd *c = new_crowd();
    c->config.attach = false;
    give_tracks(c, 1, 0, 66000, (const int[]){0, 10, 20, 30}, 4);
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_estimate_searches), 0);
}

START_TEST(too_many_vertices_near_one_time_are_counted)
{
    crowd *c = new_crowd();
    c->config.attach = false;
    c->config.vertex_sigma_z = 100;
    c->frame.bins = 2000;
    give_tracks(c, 300, 4, 20, (const int[]){0, 50, 100, 150}, 4);
    run_everywhere(c);
    ck_assert_uint_gt(COUNTED(capped_vertex_searches), 0);
}

START_TEST(a_gap_of_too_many_steps_is_counted)
{
    crowd *c = new_crowd();
    c->config.row[1].pitch = 0.1F;
    give_tracks(c, 1, 0, 1, (const int[]){0, 1, 150, 151}, 4);
    run_everywhere(c);
    ck_assert_uint_eq(COUNTED(capped_tube_steps), 1);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, tracks_with_room_meet_no_cap);
    tcase_add_test(tests, a_burst_in_a_long_frame_loses_no_track);
    tcase_add_test(tests, a_pile_of_hits_counts_what_the_tracker_leaves_out);
    tcase_add_test(tests, a_pile_in_a_tracks_gap_counts_what_the_tube_leaves_out);
    tcase_add_test(tests, crowded_segments_are_joined_with_the_nearest);
    tcase_add_test(tests, crowded_legs_are_joined_with_the_nearest);
    tcase_add_test(tests, too_many_legs_around_one_centre_are_counted);
    tcase_add_test(tests, too_many_possible_daughters_are_counted);
    tcase_add_test(tests, tracks_beyond_the_room_for_breaks_stay_whole_and_are_counted);
    tcase_add_test(tests, too_many_halves_of_muons_are_counted);
    tcase_add_test(tests, a_third_cluster_on_a_row_is_counted_and_a_repeated_one_is_not);
    tcase_add_test(tests, too_many_t0_estimates_at_one_time_are_counted);
    tcase_add_test(tests, too_many_vertices_near_one_time_are_counted);
    tcase_add_test(tests, a_gap_of_too_many_steps_is_counted);
}
