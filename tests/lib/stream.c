/* libtpcd's stream of frames through its header alone, on frames of one cluster. */
#include <string.h>

#include "lib/tpcd.h"
#include "tests/suite.h"

enum { RUN = 7, BINS = 600 }; /* longer than a drift */

static tpcd_reco *create(const char *setting)
{
    char error[256];
    tpcd_reco *reco =
        tpcd_reco_create(NULL, (const char *[]){setting, NULL}, 1, error, sizeof error);
    ck_assert_msg(reco != NULL, "%s", error);
    return reco;
}

static bool push(tpcd_reco *reco, uint64_t number)
{
    static const char *const names[] = {"sector", "row", "pad", "time", "qmax", "qtot", NULL};
    const uint8_t zero = 0;
    const float value = 20, time = BINS / 2.0F;
    const void *columns[] = {&zero, &zero, &value, &time, &value, &value};
    return tpcd_reco_begin(reco, RUN, number, BINS) && tpcd_reco_set_start_ns(reco, number) &&
           tpcd_reco_add_clusters(reco, 1, names, columns) && tpcd_reco_push(reco);
}

static void expect_pull(tpcd_reco *reco, uint64_t number, size_t clusters, bool stitched)
{
    uint32_t run = 0;
    uint64_t frame = 0;
    tpcd_reco_column time = {0};
    ck_assert_msg(tpcd_reco_pull(reco, &run, &frame) &&
                      tpcd_reco_get_column(reco, "clusters", "time", &time),
                  "%s", tpcd_reco_error(reco));
    ck_assert(run == RUN && frame == number && tpcd_reco_is_stitched(reco) == stitched);
    ck_assert_uint_eq(time.count, clusters);
}

static void expect_error(const tpcd_reco *reco, const char *words)
{
    ck_assert_msg(strstr(tpcd_reco_error(reco), words), "%s", tpcd_reco_error(reco));
}

START_TEST(frames_become_due_once_their_neighbours_have_come)
{
    tpcd_reco *reco = create("frames.stitch=true");
    for (size_t i = 0; i < 3; i++) {
        ck_assert(push(reco, 10 + i));
        ck_assert_uint_eq(tpcd_reco_due(reco), i);
        /* They start 1 ns apart, which is told at the first border. */
        ck_assert((tpcd_reco_frame_warning(reco, 0) != NULL) == (i == 1));
    }
    expect_pull(reco, 10, 2, false);
    expect_pull(reco, 11, 3, true);
    ck_assert(tpcd_reco_flush(reco));
    expect_pull(reco, 12, 2, false);
    /* It is destroyed with one frame due and one waiting. */
    ck_assert(push(reco, 13) && push(reco, 14) && tpcd_reco_due(reco) == 1);
    tpcd_reco_destroy(reco);
}

START_TEST(a_call_that_fails_says_why_and_the_stream_goes_on)
{
    tpcd_reco *reco = create(NULL);
    ck_assert(!push(reco, 0));
    expect_error(reco, "frames.stitch=true");
    tpcd_reco_destroy(reco);

    reco = create("frames.stitch=true");
    ck_assert(push(reco, 0) && !tpcd_reco_pull(reco, NULL, NULL));
    expect_error(reco, "no frame is due");
    ck_assert(tpcd_reco_begin(reco, RUN, 1, BINS) && !tpcd_reco_push(reco));
    expect_error(reco, "neither digits nor clusters");
    ck_assert(push(reco, 1));
    expect_pull(reco, 0, 2, false);
    tpcd_reco_destroy(reco);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, frames_become_due_once_their_neighbours_have_come);
    tcase_add_test(tests, a_call_that_fails_says_why_and_the_stream_goes_on);
}
