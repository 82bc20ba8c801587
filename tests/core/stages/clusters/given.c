/* Clusters as input. */
#include <math.h>

#include "core/sim/random.h"
#include "tests/core/stages/clusters/bench.h"

enum { ROOM = 16 };

/* In the order of the output, with ties on more and more columns. */
static const cluster ORDERED[] = {
    {0, 0, 0, 30, -200.5F, 9, 20, 0.5F, 0.25F}, {0, 0, 1, 10, 7, 9, 20, 0.5F, 0.25F},
    {0, 0, 2, 11, 7, 8, 20, 0.5F, 0.25F},       {0, 0, 4, 11, 7, 9, 19, 0.5F, 0.25F},
    {0, 0, 4, 11, 7, 9, 20, 0.5F, 0.25F},       {0, 0, 8, 11, 7, 9, 20, 0.5F, 0.25F},
    {0, 0, 0, -0.5F, 300, 9, 20, 0, 0},         {0, 5, 0, 3, 1, 9, 20, 0.5F, 0.25F},
    {3, 1, 0, 137.25F, 0, 9, 20, 0.5F, 0.25F},
};

static size_t give(const cluster *clusters, uint32_t count, bool all_columns)
{
    uint8_t bytes[3][ROOM];
    float floats[6][ROOM];
    tpcd_clusters given = {.count = count,
                           .sector = bytes[0],
                           .row = bytes[1],
                           .pad = floats[0],
                           .time = floats[1],
                           .qmax = floats[2],
                           .qtot = floats[3],
                           .sigma_pad = floats[4],
                           .sigma_time = floats[5],
                           .flags = bytes[2]};
    for (size_t i = 0; i < count; i++) {
#define COPY(column) given.column[i] = clusters[i].column
        COPY(sector), COPY(row), COPY(flags), COPY(pad), COPY(time);
        COPY(qmax), COPY(qtot), COPY(sigma_pad), COPY(sigma_time);
    }
    if (!all_columns) {
        given.sigma_pad = given.sigma_time = NULL;
        given.flags = NULL;
    }
    return find_in(&(tpcd_frame){.bins = bins, .clusters = &given});
}

START_TEST(given_clusters_come_out_in_one_order_from_any)
{
    enum { COUNT = TPCD_LENGTH(ORDERED) };
    tpcd_random random = {(uint64_t)_i};
    cluster shuffled[COUNT] = {{0}};
    for (size_t i = 0; i < COUNT; i++) {
        const size_t other = _i ? tpcd_random_bits(&random) % (i + 1) : i;
        shuffled[i] = shuffled[other];
        shuffled[other] = ORDERED[i];
    }
    ck_assert_uint_eq(give(shuffled, COUNT, true), COUNT);
    ck_assert_mem_eq(found, ORDERED, sizeof ORDERED);
    ck_assert_uint_eq(counter[TPCD_COUNT_clusters_invalid], 0);
}

START_TEST(absent_columns_and_minus_zero_become_zero)
{
    ck_assert_uint_eq(give(&(cluster){1, 2, 3, -0.0F, -0.0F, 6, 7, 8, 9}, 1, false), 1);
    ck_assert_mem_eq(found, (&(cluster){1, 2, 0, 0, 0, 6, 7, 0, 0}), sizeof *found);
}

START_TEST(invalid_clusters_are_dropped_and_counted)
{
    const cluster clusters[] = {
        {.sector = SECTORS},   {.row = ROWS},      {.pad = NAN},       {.pad = -9},
        {.pad = 100},          {.time = NAN},      {.time = INFINITY}, {.time = -1e6F},
        {.qmax = NAN},         {.qtot = INFINITY}, {.sigma_pad = NAN}, {.sigma_time = -INFINITY},
        {.row = 1, .pad = 100}};
    const uint32_t invalid = TPCD_LENGTH(clusters) - 1;
    ck_assert_uint_eq(give(clusters, invalid + 1, true), 1);
    ck_assert_mem_eq(found, &clusters[invalid], sizeof *found);
    ck_assert_uint_eq(counter[TPCD_COUNT_clusters_invalid], invalid);
    ck_assert_uint_eq(give(clusters, invalid, true), 0);
    ck_assert_uint_eq(give(clusters, 0, true), 0);
}

/* As they are, and with the two swapped that two threads' slices meet at. */
START_TEST(many_clusters_keep_their_flags_and_their_times_beyond_the_frame)
{
    enum { COUNT = 20000, MEETING = 8192, FLAG = 16 };
    static uint8_t zeros[COUNT], flags[COUNT];
    static float times[COUNT], ones[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const int rank = _i && (i + 1) / 2 == MEETING / 2 ? 2 * MEETING - 1 - i : i;
        times[i] = (float)(rank - 500);
        flags[i] = (uint8_t)(FLAG | rank % FLAG);
        ones[i] = 1;
    }
    const tpcd_clusters given = {.count = COUNT,
                                 .sector = zeros,
                                 .row = zeros,
                                 .pad = ones,
                                 .time = times,
                                 .qmax = ones,
                                 .qtot = ones,
                                 .sigma_time = ones,
                                 .flags = flags};
    const tpcd_frame frame = {.bins = bins, .clusters = &given};
    ck_assert_uint_eq(find_in(&frame), COUNT);
    assert_same_on_cpu(&frame, 3, 0);
    for (int i = 0; i < COUNT; i++)
        if (found[i].time != (float)(i - 500) || found[i].flags != (FLAG | i % FLAG) ||
            found[i].sigma_pad != 0 || found[i].sigma_time != 1)
            ck_abort_msg("cluster %d has changed", i);
}

void add_given_tests(TCase *tests)
{
    tcase_add_loop_test(tests, given_clusters_come_out_in_one_order_from_any, 0, 6);
    tcase_add_loop_test(tests, many_clusters_keep_their_flags_and_their_times_beyond_the_frame, 0,
                        2);
    tcase_add_test(tests, absent_columns_and_minus_zero_become_zero);
    tcase_add_test(tests, invalid_clusters_are_dropped_and_counted);
}
