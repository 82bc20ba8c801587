/* Which pads are masked as noisy, and what masking does. */
#include "tests/core/stages/clusters/bench.h"

enum { WINDOW_BINS = 4000 };

static void fire(int first, int count, int step)
{
    for (int i = 0; i < count; i++)
        put(PAD, first + i * step, 10);
}

START_TEST(a_pad_is_noisy_by_half_of_the_window_or_a_run_within_it)
{
    static const struct {
        uint32_t bins;
        int first, count, step;
        bool noisy;
    } cases[] = {
        {1000, 0, 500, 2, true},     {1000, 0, 499, 2, false},  {1001, 0, 500, 2, false},
        {1000, 7, 200, 1, true},     {1000, 7, 199, 1, false},  {1000, 800, 200, 1, true},
        {9000, 0, 2000, 2, true},    {9000, 2, 4400, 2, false}, {9000, 3800, 200, 1, true},
        {9000, 3801, 900, 1, false}, {32, 0, 32, 1, true},      {31, 0, 31, 1, false},
    };
    bins = cases[_i].bins;
    fire(cases[_i].first, cases[_i].count, cases[_i].step);
    ck_assert_int_eq(find() == 0, cases[_i].noisy);
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], cases[_i].noisy);
}

/* The CPU's form counts a stretch of time in one way if it is crowded and in another if not, and
 * stops counting once no pad can reach half of the window. */
START_TEST(a_noisy_pad_is_found_wherever_it_fires_and_whatever_surrounds_it)
{
    enum { NARROW_ROW = 3, WIDE_ROW = 2 }; /* the same digits crowd the one, and not the other */
    static const int first_of_run[] = {1, 99, 101, 650}, rows[] = {NARROW_ROW, WIDE_ROW};
    const int missing = _i;
    bins = 900;
    for (int sector = 0; sector < SECTORS; sector++) {
        for (size_t i = 0; i < TPCD_LENGTH(rows); i++) {
            for (uint32_t bin = 0; bin < bins; bin += 50)
                put_raw(sector, rows[i], 0, bin, 160);
            for (int bin = missing; bin < 200; bin++)
                put_raw(sector, rows[i], 6, (uint32_t)(first_of_run[sector] + bin), 160);
        }
        /* Three bins of four, as early or as late as they can be. */
        for (int k = missing; k < 450; k++)
            put_raw(sector, sector / 2 ? 1 : 5, 32, (uint32_t)(sector % 2 * 301 + k + k / 3), 160);
    }
    find();
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], missing ? 0 : 3 * SECTORS);
}

START_TEST(a_saturated_pulse_with_a_long_tail_is_not_masked)
{
    const double height = _i ? 700 : 699.9375;
    bins = 300;
    put(PAD, 5, height);
    for (int bin = 6; bin < 290; bin++)
        put(PAD, bin, 300 - bin);
    ck_assert_uint_eq(find(), _i);
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], !_i);
    ck_assert(!_i || found->qmax == height);
}

START_TEST(the_mask_holds_for_the_whole_frame_and_for_that_pad_alone)
{
    bins = 2 * WINDOW_BINS;
    fire(0, 200, 1);
    put(PAD, WINDOW_BINS + 100, 800);
    put(PAD + 32, 100, 50);
    put_raw(0, 1, PAD, 100, 500);
    put_raw(1, 0, PAD, 100, 500);
    ck_assert_uint_eq(find(), 3);
    for (int i = 0; i < 3; i++)
        ck_assert_float_eq(found[i].time, 100);

    config.mask_noisy_pads = false;
    ck_assert_uint_eq(find(), 5);
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], 0);
}

START_TEST(a_noisy_pads_charge_stays_in_its_neighbours_cluster)
{
    fire(0, (int)bins, 1);
    put(PAD + 1, BIN, 50);
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qtot, 50 + 5 * 10);
}

START_TEST(a_noisy_pad_connects_no_digit_to_a_peak)
{
    /* The middle digit is connected to the right peak alone, so it is not halved. */
    bins = 300;
    fire(100, 200, 1);
    PICTURE(PAD - 1, BIN, 5, 90, 30, 10, 20, 60);
    ck_assert_uint_eq(find(), 2);
    ck_assert(found[0].qtot == 130 && found[1].qtot == 90);
}

START_TEST(repeated_digits_do_not_make_a_pad_noisy)
{
    fire(BIN, 500, 0);
    ck_assert_uint_eq(find(), 1);
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], 0);
}

void add_noisy_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_pad_is_noisy_by_half_of_the_window_or_a_run_within_it, 0, 12);
    tcase_add_loop_test(tests, a_noisy_pad_is_found_wherever_it_fires_and_whatever_surrounds_it, 0,
                        2);
    tcase_add_loop_test(tests, a_saturated_pulse_with_a_long_tail_is_not_masked, 0, 2);
    tcase_add_test(tests, the_mask_holds_for_the_whole_frame_and_for_that_pad_alone);
    tcase_add_test(tests, a_noisy_pads_charge_stays_in_its_neighbours_cluster);
    tcase_add_test(tests, a_noisy_pad_connects_no_digit_to_a_peak);
    tcase_add_test(tests, repeated_digits_do_not_make_a_pad_noisy);
}
