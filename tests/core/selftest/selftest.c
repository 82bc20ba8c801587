/* That the self-test's frames reach everything, and that its comparison misses nothing. */
#include "core/selftest/selftest.h"

#include "core/cpu/cpu.h"
#include "core/pipeline/pipeline.h"
#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

static const tpcd_backend_ops *real_ops;
static bool launched[TPCD_KERNEL_COUNT];

static void note_launch(tpcd_stream *stream, tpcd_kernel kernel, const tpcd_part *parts, int count)
{
    launched[kernel] = true;
    real_ops->launch(stream, kernel, parts, count);
}

/* No simulated track is sure to reach the fit's rare cases, and simulated dead pads are silent.
 * The caps take crowds, and have tests of their own, as has packed input. */
static bool may_stay_zero(tpcd_counter counter, tpcd_selftest_length length)
{
    return (counter >= TPCD_COUNT_capped_hit_searches &&
            counter <= TPCD_COUNT_capped_tube_neighbours) ||
           counter == TPCD_COUNT_breaks_ignored || counter == TPCD_COUNT_kinks_unpublished ||
           counter == TPCD_COUNT_merges_of_cosmics || counter == TPCD_COUNT_fit_retries ||
           counter == TPCD_COUNT_fit_failures || counter == TPCD_COUNT_fit_double_rows ||
           counter == TPCD_COUNT_digits_on_dead_pads ||
           counter == TPCD_COUNT_packed_blocks_damaged ||
           counter == TPCD_COUNT_packed_clusters_lost ||
           (counter == TPCD_COUNT_v0s && length == TPCD_SELFTEST_SHORT) ||
           (counter == TPCD_COUNT_clusters_invalid && length == TPCD_SELFTEST_SHORT);
}

static bool add_counters(void *context, const tpcd_config *config, const tpcd_frame *frame,
                         const tpcd_result *result, tpcd_error *error)
{
    (void)config, (void)frame, (void)error;
    uint64_t *totals = context;
    for (int i = 0; i < TPCD_COUNTER_COUNT; i++)
        totals[i] += result->counter[i];
    return true;
}

START_TEST(the_frames_launch_every_kernel_and_raise_the_counters)
{
    tpcd_error error;
    tpcd_backend *cpu = tpcd_cpu_create(1, 0, &error);
    tpcd_backend *strict = strict_create((strict_options){.seed = (uint64_t)_i * 2}, &error);
    real_ops = strict->ops;
    tpcd_backend_ops noting = *real_ops;
    noting.launch = note_launch;
    strict->ops = &noting;

    uint64_t totals[TPCD_COUNTER_COUNT] = {0};
    const tpcd_selftest_observer counting = {add_counters, totals};
    ck_assert_msg(tpcd_selftest_observed(cpu, strict, _i, counting, &error), "%s", error.text);
    for (int i = 0; i < TPCD_KERNEL_COUNT; i++) {
        const bool cpu_only = i == TPCD_KERNEL_make_tracklets || i == TPCD_KERNEL_extrapolate;
        ck_assert_msg(launched[i] || cpu_only, "%s never runs", strict_kernels[i].name);
    }
    for (tpcd_counter i = 0; i < TPCD_COUNTER_COUNT; i++)
        ck_assert_msg(totals[i] > 0 || may_stay_zero(i, _i), "%s stays 0", tpcd_counter_name(i));
    real_ops->destroy(strict);
    cpu->ops->destroy(cpu);
}

/* One row of every table and of every list, with every value 0. */
#define VALUES(type, name, values) type name[values];
#define LIST_VALUES(offsets, COLUMNS, required)                                                    \
    uint32_t offsets[2];                                                                           \
    COLUMNS(VALUES)
#define SIDE_VALUES(row, type, name, values) type name[values];
#define SIDE_ROW(table, row, COLUMNS, ...)                                                         \
    struct __attribute__((packed)) {                                                               \
        COLUMNS(SIDE_VALUES, row)                                                                  \
    }(row);
typedef struct __attribute__((packed)) {
    struct __attribute__((packed)) {
        TPCD_CLUSTER_COLUMNS(VALUES)
    } cluster;
    struct __attribute__((packed)) {
        TPCD_TRACK_COLUMNS(VALUES)
        TPCD_TRACK_LISTS(LIST_VALUES)
        TPCD_ASSIGNMENT_COLUMNS(VALUES)
    } track;
    TPCD_SIDE_TABLES(SIDE_ROW)
} columns;

/* The comparison reads bytes, so the columns need no alignment. */
#define AT(field) ((void *)((char *)c + offsetof(columns, field)))
#define CLUSTER_AT(type, name, values) .name = AT(cluster.name),
#define TRACK_AT(type, name, values) .name = AT(track.name),
#define LIST_AT(offsets, COLUMNS, required) .offsets = AT(track.offsets), COLUMNS(TRACK_AT)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): offsetof takes none */
#define SIDE_AT(row, type, name, values) .name = AT(row.name),
#define TABLE_AT(table, row, COLUMNS, ...) .table = {.count = 1, COLUMNS(SIDE_AT, row)},
#define ONE_ENTRY(offsets, ...) c->track.offsets[1] ^= 1;

static tpcd_result result_of(columns *c)
{
    TPCD_TRACK_LISTS(ONE_ENTRY)
    return (tpcd_result){.clusters = {.count = 1, TPCD_CLUSTER_COLUMNS(CLUSTER_AT)},
                         .tracks = {.count = 1,
                                    TPCD_TRACK_COLUMNS(TRACK_AT) TPCD_TRACK_LISTS(LIST_AT)
                                        TPCD_ASSIGNMENT_COLUMNS(TRACK_AT)},
                         TPCD_SIDE_TABLES(TABLE_AT)};
}

static void assert_differs(const tpcd_result *a, const tpcd_result *b, const char *cause)
{
    tpcd_error error;
    ck_assert(!tpcd_same_results(a, b, &error));
    ck_assert_msg(strstr(error.text, cause), "'%s' lacks '%s'", error.text, cause);
}

START_TEST(a_difference_in_any_byte_of_any_column_is_found)
{
    for (size_t byte = 0; byte < sizeof(columns); byte++) {
        columns plain = {0}, changed = {0};
        ((uint8_t *)&changed)[byte] = 0x80; /* which makes a float -0, among others */
        const tpcd_result a = result_of(&plain), b = result_of(&changed);
        assert_differs(&a, &b, "of column");
    }
}

START_TEST(the_earliest_difference_is_named)
{
    columns values = {0};
    const tpcd_result a = result_of(&values);
    tpcd_result b = a;
    b.counter[TPCD_COUNT_segments] = 2;
    assert_differs(&a, &b, "counter segments differs: 2 instead of 0");
    b.tracks.count = 0;
    assert_differs(&a, &b, "stage fit differs first: 0 tracks instead of 1");
    for (int stage = TPCD_STAGE_fit - 1; stage >= 0; stage--) {
        b.digest[stage] = 1;
        assert_differs(&a, &b, tpcd_stage_name(stage));
    }
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_frames_launch_every_kernel_and_raise_the_counters,
                        TPCD_SELFTEST_SHORT, TPCD_SELFTEST_FULL + 1);
    tcase_add_test(tests, a_difference_in_any_byte_of_any_column_is_found);
    tcase_add_test(tests, the_earliest_difference_is_named);
}
