/* When memory goes back, on a clock that the tests move. */
#include "daemon/engine/retention.h"

#include "tests/suite.h"

enum { USUAL_MIB = 100, SPARK_MIB = 150 };

static tpcd_retention retention;
static size_t held_mib;
static double now;
static int releases;

static void start(void)
{
    retention = (tpcd_retention){0};
    held_mib = releases = 0;
    now = 1000;
}

static void pass(double seconds)
{
    now += seconds;
    if (tpcd_retention_is_over(&retention, now)) {
        tpcd_retention_note_release(&retention);
        held_mib = 0;
        releases++;
    }
}

static void run(int frames, size_t used_mib, double seconds_apart)
{
    for (int i = 0; i < frames; i++) {
        pass(seconds_apart);
        held_mib = TPCD_MAX(held_mib, used_mib);
        tpcd_retention_note_run(&retention, (tpcd_pipeline_memory){used_mib << 20, held_mib << 20},
                                now);
    }
}

START_TEST(steady_frames_keep_their_memory_at_any_rate)
{
    run(5, USUAL_MIB, 0.1);
    for (int i = 0; i < 100; i++)
        run(1, USUAL_MIB - (size_t)i % 20, _i ? 20 : 0.1);
    ck_assert_int_eq(releases, 0);
}

START_TEST(large_frames_that_keep_coming_keep_their_memory)
{
    for (int i = 0; i < 20; i++) {
        run(1, SPARK_MIB, 1);
        run(_i ? 1000 : 7, USUAL_MIB, _i ? 1e-3 : 1);
    }
    ck_assert_int_eq(releases, 0);
}

START_TEST(a_sparks_memory_goes_back_once)
{
    run(5, USUAL_MIB, 0.1);
    run(1, SPARK_MIB, 0.1);
    if (_i)
        run(100, USUAL_MIB, 0.1);
    else
        pass(4);
    ck_assert(releases == 1 && held_mib <= USUAL_MIB);
    run(100, USUAL_MIB, 0.1);
    ck_assert_int_eq(releases, 1);
}

START_TEST(after_many_sparks_it_goes_back_in_a_long_pause)
{
    run(10, SPARK_MIB, 0.1);
    pass(10);
    ck_assert_int_eq(releases, 0);
    pass(25);
    pass(25);
    ck_assert_int_eq(releases, 1);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_loop_test(tests, steady_frames_keep_their_memory_at_any_rate, 0, 2);
    tcase_add_loop_test(tests, large_frames_that_keep_coming_keep_their_memory, 0, 2);
    tcase_add_loop_test(tests, a_sparks_memory_goes_back_once, 0, 2);
    tcase_add_test(tests, after_many_sparks_it_goes_back_in_a_long_pause);
}
