/* Digits that are wrong, absent or everywhere. */
#include "tests/core/stages/clusters/bench.h"

START_TEST(digits_out_of_range_are_dropped_and_counted)
{
    put(65, 99, 20);
    put(66, 99, 50); /* a pad that longer rows have */
    put(65, 100, 50);
    put_raw(0, 0, 65, UINT32_MAX, 800);
    put_raw(0, 0, 65, TPCD_MAX_BINS + 99, 800);
    put_raw(2, ROWS, 0, 0, 800);
    put_raw(2, UINT8_MAX, UINT8_MAX, 0, 0);
    put_raw(3, 4, 1, 0, 800); /* leaves its row with no digit */
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qtot, 20);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits], 8);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_out_of_range], 7);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_repeated], 0);
}

START_TEST(of_the_digits_in_one_cell_the_largest_stays_and_the_rest_are_counted_once)
{
    /* Many fall into the halos of tiles, and there are enough clusters for a GPU to run twice. */
    enum { CELLS = 300, SPACING = 5 };
    bins = CELLS * SPACING;
    for (int cell = 0; cell < CELLS; cell++)
        for (int k = 0; k < 3; k++)
            put(PAD, cell * SPACING, 10 + (cell + k) % 3);
    ck_assert_uint_eq(find(), CELLS);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_repeated], 2 * (uint64_t)CELLS);
    for (int i = 0; i < CELLS; i++)
        ck_assert_float_eq(found[i].qtot, 12);
}

START_TEST(charge_is_capped_and_a_digit_with_none_is_no_digit)
{
    for (int cell = 0; cell < 25; cell++)
        put_raw(0, 0, PAD + cell % 5, BIN + cell / 5, cell == 12 ? UINT16_MAX : 16000);
    put_raw(0, 0, PAD, BIN, 0);
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qmax, 1023.9375F);
    ck_assert_float_eq(found->qtot, 1023.9375F + 24 * 1000);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_repeated], 0);
}

START_TEST(an_empty_frame_gives_no_clusters)
{
    bins = _i ? 1000 : 1;
    ck_assert_uint_eq(find(), 0);
    ck_assert_uint_eq(find_in(&(tpcd_frame){.bins = bins}), 0);
    put(PAD, 0, 1);
    ck_assert_uint_eq(find(), 0);
}

START_TEST(empty_sectors_and_empty_time_leave_the_rest_alone)
{
    bins = TPCD_MAX_BINS;
    for (int sector = 1; sector < SECTORS; sector += 2) {
        put_raw(sector, 2, 255, bins - 1, 300);
        put_raw(sector, 2, 255, bins - 2, 100);
        put_raw(sector, 2, 0, 0, 300);
    }
    ck_assert_uint_eq(find(), 4);
    for (int i = 0; i < 4; i++) {
        ck_assert(found[i].sector == 1 + i / 2 * 2 && found[i].row == 2);
        assert_at(i, i % 2 * 255, i % 2 * (bins - 1.25));
    }
}

static void fire_every_pad(int low, int high)
{
    for (uint32_t time = 0; time < bins; time++)
        for (int row = 0; row < ROWS; row++)
            for (int pad = 0; pad < config.row[row].pads; pad++)
                put_raw(0, row, pad, time, pad % 2 || time % 2 ? low : high);
}

START_TEST(every_pad_firing_is_masked_or_gives_the_most_clusters_there_can_be)
{
    enum { PADS = 66 + 138 + 256 + 7 + 1 + 33, EVEN_PADS = 33 + 69 + 128 + 4 + 1 + 17 };
    bins = 280;
    fire_every_pad(100, 1000);
    ck_assert_uint_eq(find(), 0);
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], PADS);
    config.mask_noisy_pads = false;
    ck_assert_uint_eq(find(), EVEN_PADS * bins / 2);
}

START_TEST(a_saturated_row_has_one_peak_in_its_last_cell)
{
    fire_every_pad(UINT16_MAX, UINT16_MAX);
    ck_assert_uint_eq(find(), ROWS);
    assert_at(0, 65, bins - 2);
    ck_assert_float_eq(found->qtot, 9 * 1023.9375F);
}

START_TEST(a_first_sector_that_promises_few_clusters_leaves_room_for_many)
{
    /* The first has enough digits to be taken alone, and one peak. */
    bins = 1100;
    for (uint32_t time = 0; time < bins; time++)
        for (int pad = 0; pad < TPCD_MAX_PADS; pad++)
            put_raw(0, 2, pad, time, time == BIN && pad == PAD ? UINT16_MAX : 1);
    for (uint32_t time = 0; time < bins; time += 5)
        put_raw(2, 0, PAD, time, 300);
    ck_assert_uint_eq(find(), 1 + bins / 5);
    assert_at(0, PAD, BIN);
}

START_TEST(a_frame_that_cannot_be_is_refused_by_name)
{
    const tpcd_piece stray = {.sector = SECTORS}, vast = {.count = (size_t)1 << 32};
    assert_refused(&(tpcd_frame){.bins = 0}, "0 time bins");
    assert_refused(&(tpcd_frame){.bins = TPCD_MAX_BINS + 1}, "65537 time bins");
    assert_refused(&(tpcd_frame){.bins = 1, .pieces = &stray, .piece_count = 1}, "sector 4");
    assert_refused(&(tpcd_frame){.bins = 1, .pieces = &vast, .piece_count = 1}, "over the limit");
}

void add_input_tests(TCase *tests)
{
    tcase_add_test(tests, digits_out_of_range_are_dropped_and_counted);
    tcase_add_test(tests,
                   of_the_digits_in_one_cell_the_largest_stays_and_the_rest_are_counted_once);
    tcase_add_test(tests, charge_is_capped_and_a_digit_with_none_is_no_digit);
    tcase_add_loop_test(tests, an_empty_frame_gives_no_clusters, 0, 2);
    tcase_add_test(tests, empty_sectors_and_empty_time_leave_the_rest_alone);
    tcase_add_test(tests, every_pad_firing_is_masked_or_gives_the_most_clusters_there_can_be);
    tcase_add_test(tests, a_saturated_row_has_one_peak_in_its_last_cell);
    tcase_add_test(tests, a_first_sector_that_promises_few_clusters_leaves_room_for_many);
    tcase_add_test(tests, a_frame_that_cannot_be_is_refused_by_name);
}
