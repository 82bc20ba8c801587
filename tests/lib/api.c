/* libtpcd through its header alone, on helices that the test lays itself. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lib/tpcd.h"
#include "tests/suite.h"

enum { ROWS = 64, TRACKS = 2, CLUSTERS = TRACKS * ROWS, BINS = 600, PADS = 200, REPEATS = 5 };

#define GEOMETRY "detector.regions=64 100 1 0.4", "detector.pads=200x64"
#define EXPECT_FAILURE(reco, call, words)                                                          \
    do {                                                                                           \
        ck_assert(!(call));                                                                        \
        ck_assert_msg(strstr(tpcd_reco_error(reco), words), "%s", tpcd_reco_error(reco));          \
    } while (0)

static const double TRUE_QPT[TRACKS] = {0.5, -1}; /* at -5 kG; in the order of the result */
static const char *const NAMES[] = {"sector", "row", "pad", "time", "qmax", "qtot", NULL};

typedef struct {
    uint8_t sector[CLUSTERS], row[CLUSTERS];
    float pad[CLUSTERS], time[CLUSTERS], qmax[CLUSTERS], qtot[CLUSTERS];
} clusters;

static tpcd_reco *create(const char *field)
{
    char error[256];
    tpcd_reco *reco =
        tpcd_reco_create(NULL, (const char *[]){GEOMETRY, field, NULL}, 2, error, sizeof error);
    ck_assert_msg(reco != NULL, "%s", error);
    return reco;
}

/* Track t lies in sector t, and leaves the beam line along its x axis. */
static bool add_helices(tpcd_reco *reco, clusters *c)
{
    for (int i = 0; i < CLUSTERS; i++) {
        const int track = i / ROWS, row = i % ROWS;
        const double curvature = 2.99792458e-4 * 5 * TRUE_QPT[track];
        const double turn = asin(curvature * (100 + row));
        c->sector[i] = (uint8_t)track;
        c->row[i] = (uint8_t)row;
        c->pad[i] = (float)((1 - cos(turn)) / curvature / 0.4 + (PADS - 1) / 2.0);
        c->time[i] = (float)(500 - turn / curvature);
        c->qmax[i] = 30;
        c->qtot[i] = 100;
    }
    const void *columns[] = {c->sector, c->row, c->pad, c->time, c->qmax, c->qtot};
    return tpcd_reco_begin(reco, 1, 2, BINS) &&
           tpcd_reco_add_clusters(reco, CLUSTERS, NAMES, columns);
}

static tpcd_reco_column column(tpcd_reco *reco, const char *name)
{
    tpcd_reco_column found;
    ck_assert_msg(tpcd_reco_get_column(reco, "tracks", name, &found), "%s", tpcd_reco_error(reco));
    return found;
}

static void expect_qpt(tpcd_reco *reco, size_t position, double qpt)
{
    const tpcd_reco_column found = column(reco, "qpt");
    ck_assert_uint_gt(found.count, position);
    ck_assert_double_eq_tol(((const float *)found.values)[position], qpt, 0.02 * fabs(qpt));
}

START_TEST(finds_tracks_and_describes_their_columns)
{
    clusters c;
    tpcd_reco *reco = create("field.bz=-5");
    ck_assert(add_helices(reco, &c) && tpcd_reco_run(reco));
    expect_qpt(reco, 0, TRUE_QPT[0]);
    expect_qpt(reco, 1, TRUE_QPT[1]);
    const tpcd_reco_column cov = column(reco, "cov");
    ck_assert(cov.count == TRACKS && cov.width == 15 && cov.type == TPCD_RECO_F32);
    ck_assert_uint_eq(cov.bytes, sizeof(float[TRACKS][15]));
    ck_assert_int_eq(column(reco, "ndf").type, TPCD_RECO_I16);
    ck_assert_uint_eq(column(reco, "first_cluster").count, TRACKS + 1);
    ck_assert_uint_eq(column(reco, "best_track").count, CLUSTERS);
    ck_assert_uint_eq(column(reco, "given_list").count, 0);
    ck_assert(!tpcd_reco_is_missing(reco, 0));
    tpcd_reco_destroy(reco);
}
END_TEST

START_TEST(refits_lists_that_lie_in_its_own_result)
{
    clusters c;
    tpcd_reco *reco = create("field.bz=-5");
    ck_assert(add_helices(reco, &c) && tpcd_reco_set_trigger(reco, 14) && tpcd_reco_run(reco));
    const uint32_t *first = column(reco, "first_cluster").values;
    ck_assert(tpcd_reco_refit(reco, 1, first + 1, column(reco, "cluster").values));
    ck_assert_uint_eq(column(reco, "qpt").count, 1);
    expect_qpt(reco, 0, TRUE_QPT[1]);
    ck_assert_float_eq(*(const float *)column(reco, "time0").values, 14);

    ck_assert(tpcd_reco_refit(reco, 0, NULL, NULL));
    const tpcd_reco_column none = column(reco, "first_cluster");
    ck_assert(none.count == 1 && *(const uint32_t *)none.values == 0);
    tpcd_reco_destroy(reco);
}
END_TEST

START_TEST(refits_a_new_frame_and_names_each_tracks_list)
{
    clusters c;
    uint32_t backwards[CLUSTERS];
    for (uint32_t i = 0; i < CLUSTERS; i++)
        backwards[i] = CLUSTERS - 1 - i;
    tpcd_reco *reco = create("field.bz=-5");
    ck_assert(add_helices(reco, &c));
    ck_assert(tpcd_reco_refit(reco, TRACKS, (uint32_t[]){0, ROWS, CLUSTERS}, backwards));
    expect_qpt(reco, 0, TRUE_QPT[0]);
    ck_assert_mem_eq(column(reco, "given_list").values, ((uint32_t[]){1, 0}), sizeof(uint32_t[2]));

    EXPECT_FAILURE(reco, tpcd_reco_refit(reco, 2, (uint32_t[]){0, 9, 3}, backwards), "falls");
    EXPECT_FAILURE(reco, tpcd_reco_refit(reco, 1, (uint32_t[]){0, 3}, NULL), "NULL");
    EXPECT_FAILURE(reco, tpcd_reco_refit(reco, 1, (uint32_t[]){0, 3}, (uint32_t[]){1, 2, 999}),
                   "names cluster 999");
    EXPECT_FAILURE(reco, tpcd_reco_refit(reco, 0, NULL, NULL), "nothing to refit");
    tpcd_reco_destroy(reco);
}
END_TEST

typedef struct {
    const char *field;
    float qpt[REPEATS];
} job;

static void *run_instances(void *argument)
{
    job *own = argument;
    for (int i = 0; i < REPEATS; i++) {
        clusters c;
        tpcd_reco_column qpt;
        tpcd_reco *reco =
            tpcd_reco_create(NULL, (const char *[]){GEOMETRY, own->field, NULL}, 2, NULL, 0);
        if (reco && add_helices(reco, &c) && tpcd_reco_run(reco) &&
            tpcd_reco_get_column(reco, "tracks", "qpt", &qpt) && qpt.count == TRACKS)
            own->qpt[i] = *(const float *)qpt.values;
        tpcd_reco_destroy(reco);
    }
    return NULL;
}

START_TEST(instances_on_two_threads_keep_their_own_configuration)
{
    job jobs[] = {{.field = "field.bz=-5"}, {.field = "field.bz=2.5"}};
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, run_instances, &jobs[1]), 0);
    run_instances(&jobs[0]);
    pthread_join(other, NULL);
    for (int i = 0; i < REPEATS; i++) {
        ck_assert_double_eq_tol(jobs[0].qpt[i], TRUE_QPT[0], 0.02);
        ck_assert_double_eq_tol(jobs[1].qpt[i], -2 * TRUE_QPT[0], 0.04);
    }
}
END_TEST

START_TEST(marks_missing_sectors_and_counts_what_it_drops)
{
    const tpcd_reco_digit digits[] = {{10, 3, 20, 800}, {BINS, 3, 20, 800}};
    tpcd_reco *reco = create(NULL);
    ck_assert_uint_eq(tpcd_reco_sectors(reco), 36);
    ck_assert(tpcd_reco_begin(reco, 1, 2, BINS));
    ck_assert(tpcd_reco_add_digits(reco, 0, 0, 1, digits, 2));
    ck_assert(tpcd_reco_add_digits(reco, 1, 0, 1, NULL, 0));
    ck_assert(tpcd_reco_add_digits(reco, 2, 1, 2, NULL, 0));
    ck_assert(tpcd_reco_run(reco));
    for (uint32_t sector = 0; sector < 4; sector++)
        ck_assert_int_eq(tpcd_reco_is_missing(reco, sector), sector >= 2);
    uint64_t dropped;
    ck_assert(tpcd_reco_get_counter(reco, "digits_out_of_range", &dropped) && dropped == 1);
    ck_assert_str_eq(tpcd_reco_counter_name(0), "digits");
    tpcd_reco_destroy(reco);
}
END_TEST

static bool refuse(void *context, const void *data, size_t bytes)
{
    (void)context, (void)data, (void)bytes;
    return false;
}

START_TEST(says_why_a_call_fails_and_goes_on)
{
    char error[64];
    ck_assert(
        !tpcd_reco_create(NULL, (const char *[]){"field.bx=1", NULL}, 1, error, sizeof error));
    ck_assert(strstr(error, "unknown key \"field.bx\""));
    ck_assert(!tpcd_reco_create("absent.ini", NULL, 1, error, sizeof error));
    ck_assert(strstr(error, "absent.ini"));
    ck_assert(!tpcd_reco_create(NULL, NULL, -1, error, sizeof error) && strstr(error, "threads"));

    clusters c;
    tpcd_reco_column found;
    tpcd_reco *reco = create("field.bz=-5");
    EXPECT_FAILURE(reco, tpcd_reco_get_column(reco, "tracks", "qpt", &found), "no result");
    EXPECT_FAILURE(reco, tpcd_reco_add_digits(reco, 0, 0, 1, NULL, 0), "no frame has begun");
    EXPECT_FAILURE(reco, tpcd_reco_begin(reco, 1, 2, 0), "bins is 0");
    EXPECT_FAILURE(reco, tpcd_reco_run(reco), "neither digits nor clusters");
    ck_assert(tpcd_reco_begin(reco, 1, 2, BINS));
    EXPECT_FAILURE(reco, tpcd_reco_add_digits(reco, 36, 0, 1, NULL, 0), "36");
    EXPECT_FAILURE(reco, tpcd_reco_add_digits(reco, 1U << 31, 0, 1, NULL, 0), "36 sectors");
    EXPECT_FAILURE(reco, tpcd_reco_add_digits(reco, 0, 1, 1, NULL, 0), "part 1 of 1");
    EXPECT_FAILURE(reco, tpcd_reco_add_digits(reco, 0, 0, 1, NULL, 1), "NULL");
    EXPECT_FAILURE(reco, tpcd_reco_set_trigger(reco, NAN), "time0");
    EXPECT_FAILURE(reco, tpcd_reco_add_clusters(reco, 1, NAMES + 6, NULL), "`sector`");
    EXPECT_FAILURE(reco, tpcd_reco_add_clusters(reco, 1, (const char *[]){"q", NULL}, NULL),
                   "\"q\"");
    EXPECT_FAILURE(reco, tpcd_reco_add_message(reco, "\x81\xa4type\xa1z", 8), "neither");

    ck_assert(add_helices(reco, &c));
    EXPECT_FAILURE(reco, tpcd_reco_add_digits(reco, 0, 0, 1, NULL, 0), "`type` differs");
    ck_assert(tpcd_reco_run(reco));
    EXPECT_FAILURE(reco, tpcd_reco_get_column(reco, "clusters", "qpt", &found), "no column");
    EXPECT_FAILURE(reco, tpcd_reco_write(reco, refuse, NULL), "gave up");
    expect_qpt(reco, 0, TRUE_QPT[0]);
    tpcd_reco_destroy(reco);
}
END_TEST

START_TEST(given_clusters_are_placed_as_a_result_orders_them)
{
    const uint8_t sector[] = {1, 0, 99, 0, 0}, row[] = {0, 5, 0, 5, 5};
    const float pad[] = {1, 9, 1, 8, 1}, time[] = {1, 2, 1, 2, 3}, charge[] = {9, 9, 9, 9, 9};
    const char *const names[] = {"time", "pad", "sector", "row", "qmax", "qtot", NULL};
    const void *columns[] = {time, pad, sector, row, charge, charge};
    const uint32_t expected[] = {3, 1, TPCD_RECO_DROPPED, 0, 2};
    uint32_t positions[5];
    tpcd_reco *reco = tpcd_reco_create(NULL, NULL, 1, NULL, 0);
    ck_assert(tpcd_reco_place_clusters(reco, 5, names, columns, positions));
    ck_assert_mem_eq(positions, expected, sizeof expected);

    tpcd_reco_column ordered;
    ck_assert(tpcd_reco_begin(reco, 1, 0, 9) && tpcd_reco_add_clusters(reco, 5, names, columns) &&
              tpcd_reco_run(reco) && tpcd_reco_get_column(reco, "clusters", "pad", &ordered));
    ck_assert_uint_eq(ordered.count, 4);
    for (int i = 0; i < 5; i++)
        ck_assert(positions[i] == TPCD_RECO_DROPPED ||
                  ((const float *)ordered.values)[positions[i]] == pad[i]);

    EXPECT_FAILURE(reco, tpcd_reco_place_clusters(reco, 5, names + 1, columns + 1, positions),
                   "lack the column `time`");
    columns[0] = (const char *)time + 1;
    EXPECT_FAILURE(reco, tpcd_reco_place_clusters(reco, 4, names, columns, positions),
                   "`time` is not aligned");
    tpcd_reco_destroy(reco);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, finds_tracks_and_describes_their_columns);
    tcase_add_test(tests, refits_lists_that_lie_in_its_own_result);
    tcase_add_test(tests, refits_a_new_frame_and_names_each_tracks_list);
    tcase_add_test(tests, instances_on_two_threads_keep_their_own_configuration);
    tcase_add_test(tests, marks_missing_sectors_and_counts_what_it_drops);
    tcase_add_test(tests, says_why_a_call_fails_and_goes_on);
    tcase_add_test(tests, given_clusters_are_placed_as_a_result_orders_them);
}
