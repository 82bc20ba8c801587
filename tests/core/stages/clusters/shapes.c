/* Small pictures whose clusters can be worked out by hand. Pads run across, and time downward. */
#include <math.h>

#include "tests/core/stages/clusters/bench.h"

enum {
    SPLIT_PAD = TPCD_CLUSTER_SPLIT_PAD,
    SPLIT_TIME = TPCD_CLUSTER_SPLIT_TIME,
    EDGE = TPCD_CLUSTER_EDGE,
    SINGLE = TPCD_CLUSTER_SINGLE,
};

static const double LEAST_STEP_ADC = 1.0 / TPCD_CHARGE_UNIT;

START_TEST(a_lone_digit_gives_its_own_numbers)
{
    put_raw(3, 1, 77, 42, 200);
    ck_assert_uint_eq(find(), 1);
    ck_assert_mem_eq(found, (&(cluster){3, 1, SINGLE, 77, 42, 12.5F, 12.5F, 0, 0}), sizeof *found);
}

START_TEST(a_cluster_has_the_moments_of_its_charge)
{
    /* clang-format off */
    PICTURE(PAD - 1, BIN - 1, 4,
             0, 10,  0,  0,
            10, 40, 20, 10,
             0,  6,  4,  0);
    /* clang-format on */
    ck_assert_uint_eq(find(), 1);
    assert_at(0, PAD + 0.34, BIN);
    ck_assert(found->qmax == 40 && found->qtot == 100 && found->flags == 0);
    ck_assert_double_eq_tol(found->sigma_pad, sqrt(0.74 - 0.34 * 0.34), WIDTH_TOLERANCE);
    ck_assert_double_eq_tol(found->sigma_time, sqrt(0.2), WIDTH_TOLERANCE);
}

START_TEST(a_peak_must_exceed_its_threshold)
{
    const double threshold = _i / 2 ? 20 : 3;
    config.peak_threshold = (float)threshold;
    PICTURE(PAD, BIN, 3, 2, threshold + _i % 2 * LEAST_STEP_ADC, 2);
    ck_assert_uint_eq(find(), _i % 2);
}

START_TEST(the_rounded_total_must_exceed_its_threshold)
{
    const double threshold = _i / 2 ? 20 : 5;
    config.charge_threshold = (float)threshold;
    PICTURE(PAD, BIN, 2, threshold - 1, 1.5 - !(_i % 2) * LEAST_STEP_ADC);
    ck_assert_uint_eq(find(), _i % 2);
}

START_TEST(a_tie_goes_to_the_higher_pad_and_then_the_later_bin)
{
    static const int winners[][2] = {{1, -1}, {1, 0}, {1, 1}, {0, 1}};
    const int i = winners[_i][0], j = winners[_i][1];
    put(PAD, BIN, 20);
    put(PAD + i, BIN + j, 20);
    /* Each tail is in reach only if the peak is on its side. */
    put(PAD - i, BIN - j, 8);
    put(PAD - 2 * i, BIN - 2 * j, 4);
    put(PAD + 2 * i, BIN + 2 * j, 8);
    put(PAD + 3 * i, BIN + 3 * j, 2);
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qtot, 58);
}

START_TEST(an_outer_cell_counts_only_behind_an_inner_one)
{
    put(PAD, BIN, 50);
    put(PAD + 2, BIN + 1, 2);
    put(PAD + 1, BIN + _i, 10);
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qtot, _i ? 62 : 60);
}

START_TEST(a_lower_peak_survives_only_behind_a_valley)
{
    /* A valley is over 10 counts and over 76/255 of the peak deep. */
    static const struct {
        double peak, between;
        size_t clusters;
    } cases[] = {{20, 10, 1}, {20, 9.9375, 2}, {255, 179, 1}, {255, 178.9375, 2}, {10, 0, 1}};
    PICTURE(PAD, BIN, 3, 300, cases[_i].between, cases[_i].peak);
    ck_assert_uint_eq(find(), cases[_i].clusters);
    config.suppress_noise = false;
    ck_assert_uint_eq(find(), 2);
}

START_TEST(a_rival_is_higher_and_within_two_pads_and_three_bins)
{
    /* A peak of 8 counts is too low for any valley. */
    int pad = 5;
    const int bins_away = _i - 4;
    size_t expected = 0;
    for (int i = -3; i <= 3; i++, pad += 9) {
        if (i * i <= 1 && bins_away * bins_away <= 1)
            continue;
        for (int higher = 0; higher <= 1; higher++) {
            put(pad, BIN + 20 * higher, 8);
            put(pad + i, BIN + 20 * higher + bins_away, 8 + higher * LEAST_STEP_ADC);
        }
        expected += i * i <= 4 && bins_away * bins_away <= 9 ? 3 : 4;
    }
    ck_assert_uint_eq(find(), expected);
}

START_TEST(three_bins_away_either_cell_between_can_be_the_valley)
{
    PICTURE(PAD, BIN, 1, 40, _i == 1 ? 5 : 35, _i == 2 ? 5 : 35, 100);
    ck_assert_uint_eq(find(), _i ? 2 : 1);
}

START_TEST(a_suppressed_peak_still_suppresses)
{
    PICTURE(PAD, BIN, 5, 10, 0, 9, 0, 8);
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qmax, 10);
}

START_TEST(a_digit_between_two_peaks_is_shared_or_only_marked)
{
    const bool along_time = _i % 2;
    config.share_charge = _i / 2;
    PICTURE(PAD, BIN, along_time ? 1 : 3, 90, 20 + LEAST_STEP_ADC, 40);
    ck_assert_uint_eq(find(), 2);
    const double share = config.share_charge ? 10 : 20 + LEAST_STEP_ADC;
    const double first = share / (90 + share), second = 2 - share / (40 + share);
    assert_at(0, PAD + !along_time * first, BIN + along_time * first);
    assert_at(1, PAD + !along_time * second, BIN + along_time * second);
    ck_assert(found[0].qtot == 90 + share && found[1].qtot == 40 + share);
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(found[i].flags, SINGLE | (along_time ? SPLIT_TIME : SPLIT_PAD));
}

START_TEST(a_digit_among_four_peaks_is_split_both_ways)
{
    /* clang-format off */
    PICTURE(PAD, BIN, 3,
            50,  0, 50,
             0, 20,  0,
            50,  0, 50);
    /* clang-format on */
    ck_assert_uint_eq(find(), 4);
    for (int i = 0; i < 4; i++)
        ck_assert(found[i].qtot == 55 && found[i].flags == (SPLIT_PAD | SPLIT_TIME));
}

START_TEST(a_far_digit_is_shared_among_the_peaks_that_charge_connects_it_to)
{
    PICTURE(PAD, BIN, 5, 90, 30, 10, _i ? 20 : 0, 60);
    ck_assert_uint_eq(find(), 2);
    ck_assert_float_eq(found[0].qtot, _i ? 125 : 130);
    ck_assert_float_eq(found[1].qtot, _i ? 85 : 60);
    ck_assert_int_eq(found[0].flags, SINGLE | (_i ? SPLIT_PAD : 0));
}

START_TEST(a_digit_next_to_one_peak_is_not_shared_with_a_farther_one)
{
    PICTURE(PAD, BIN, 4, 90, 30, 20, 60);
    ck_assert_uint_eq(find(), 2);
    ck_assert(found[0].qtot == 120 && found[1].qtot == 80);
    ck_assert(found[0].flags == SINGLE && found[1].flags == SINGLE);
}

START_TEST(a_share_is_truncated_exactly_up_to_the_greatest_charge)
{
    /* `_i` peaks ring a digit, in 21 copies with the 21 greatest charges that it can have. */
    static const int ring[][2] = {{-2, -2}, {0, -2}, {2, -2}, {-2, 0},
                                  {2, 0},   {-2, 2}, {0, 2},  {2, 2}};
    enum { COPIES = 21, SPACING = 10, TOP = 1024 * TPCD_CHARGE_UNIT - 1 };
    bins = (COPIES + 1) * SPACING;
    for (int copy = 0; copy < COPIES; copy++) {
        const int bin = (copy + 1) * SPACING;
        put_raw(0, 0, PAD, bin, TOP - 2 - copy);
        for (int k = 0; k < _i; k++) {
            put_raw(0, 0, PAD + ring[k][0], bin + ring[k][1], TOP);
            put_raw(0, 0, PAD + ring[k][0] / 2, bin + ring[k][1] / 2, TOP - 1);
        }
    }
    ck_assert_uint_eq(find(), COPIES * (size_t)_i);
    /* The first peak also has the cell toward the middle, shared with the peaks beside it. */
    const int beside = 1 + (_i > 1) + (_i > 3);
    for (int copy = 0; copy < COPIES; copy++) {
        const int expected = TOP + (TOP - 1) / beside + (TOP - 2 - copy) / _i;
        int matches = 0;
        for (int k = 0; k < _i; k++)
            matches += found[copy * _i + k].qtot * TPCD_CHARGE_UNIT == (float)expected;
        ck_assert_msg(matches > 0, "copy %d", copy);
    }
}

START_TEST(single_means_one_pad_or_one_bin)
{
    PICTURE(PAD, 10, 2, 30, 10);
    PICTURE(PAD, 20, 1, 30, 10);
    PICTURE(PAD, 30, 2, 30, 0, 0, 10);
    ck_assert_uint_eq(find(), 3);
    ck_assert(found[0].flags == SINGLE && found[0].sigma_pad > 0 && found[0].sigma_time == 0);
    ck_assert(found[1].flags == SINGLE && found[1].sigma_pad == 0 && found[1].sigma_time > 0);
    ck_assert_int_eq(found[2].flags, 0);
}

START_TEST(the_edge_is_the_two_outermost_pads_of_that_row)
{
    const int pads = config.row[_i].pads;
    bins = 5 * (uint32_t)pads;
    for (int pad = 0; pad < pads; pad++)
        put_raw(1, _i, pad, 5 * pad, 500);
    ck_assert_uint_eq(find(), pads);
    for (int pad = 0; pad < pads; pad++) {
        assert_at(pad, pad, 5 * pad);
        ck_assert_int_eq(found[pad].flags, SINGLE | (pad < 2 || pad >= pads - 2 ? EDGE : 0));
    }
}

START_TEST(at_the_edge_a_mean_may_lie_outward_of_the_peak_but_not_inward)
{
    PICTURE(1, 10, 2, 30, 10);
    PICTURE(0, 20, 2, 10, 30);
    PICTURE(63, 30, 2, 10, 30);
    PICTURE(64, 40, 2, 30, 10);
    PICTURE(2, 50, 2, 30, 10);
    ck_assert_uint_eq(find(), 5);
    assert_at(0, 1, 10);
    assert_at(1, 0.75, 20);
    assert_at(2, 64, 30);
    assert_at(3, 64.25, 40);
    assert_at(4, 2.25, 50);
}

START_TEST(charge_does_not_leak_round_a_rows_end_or_into_another_row)
{
    put(65, BIN, 8);
    put(0, BIN + 1, 9);
    put_raw(0, 1, 0, BIN + 1, 10 * TPCD_CHARGE_UNIT);
    put_raw(1, 0, 0, BIN + 1, 11 * TPCD_CHARGE_UNIT);
    ck_assert_uint_eq(find(), 4);
    for (int i = 0; i < 4; i++)
        ck_assert_float_eq(found[i].qtot, 8 + i);
}

START_TEST(a_picture_gives_the_same_clusters_across_every_border_of_tiles)
{
    /* Each cell depends on the next, over the whole reach of 8 bins: the last keeps the one before
     * from being a peak, which lets the second peak survive and take half of the third cell. */
    static const double chain[] = {40, 20, 10, 20, 30, 25, 25, 35, 36};
    enum { COPIES = 350, SPACING = 13, LENGTH = TPCD_LENGTH(chain) };
    config.mask_noisy_pads = false;
    bins = (COPIES - 1) * SPACING + LENGTH;
    for (int copy = 0; copy < COPIES; copy++)
        for (int k = 0; k < LENGTH; k++)
            put(PAD, copy * SPACING + k, chain[_i ? LENGTH - 1 - k : k]);
    ck_assert_uint_eq(find(), 3 * (size_t)COPIES);
    ck_assert_float_eq(found[_i ? 2 : 0].qtot, 65);
    for (size_t i = 3; i < found_count; i++) {
        cluster moved = found[i - 3];
        moved.time += SPACING;
        ck_assert_mem_eq(&found[i], &moved, sizeof moved);
    }
}

void add_shape_tests(TCase *tests)
{
    tcase_add_test(tests, a_lone_digit_gives_its_own_numbers);
    tcase_add_test(tests, a_cluster_has_the_moments_of_its_charge);
    tcase_add_loop_test(tests, a_peak_must_exceed_its_threshold, 0, 4);
    tcase_add_loop_test(tests, the_rounded_total_must_exceed_its_threshold, 0, 4);
    tcase_add_loop_test(tests, a_tie_goes_to_the_higher_pad_and_then_the_later_bin, 0, 4);
    tcase_add_loop_test(tests, an_outer_cell_counts_only_behind_an_inner_one, 0, 2);
    tcase_add_loop_test(tests, a_lower_peak_survives_only_behind_a_valley, 0, 5);
    tcase_add_loop_test(tests, a_rival_is_higher_and_within_two_pads_and_three_bins, 0, 9);
    tcase_add_loop_test(tests, three_bins_away_either_cell_between_can_be_the_valley, 0, 3);
    tcase_add_test(tests, a_suppressed_peak_still_suppresses);
    tcase_add_loop_test(tests, a_digit_between_two_peaks_is_shared_or_only_marked, 0, 4);
    tcase_add_test(tests, a_digit_among_four_peaks_is_split_both_ways);
    tcase_add_loop_test(tests, a_far_digit_is_shared_among_the_peaks_that_charge_connects_it_to, 0,
                        2);
    tcase_add_test(tests, a_digit_next_to_one_peak_is_not_shared_with_a_farther_one);
    tcase_add_loop_test(tests, a_share_is_truncated_exactly_up_to_the_greatest_charge, 1, 9);
    tcase_add_test(tests, single_means_one_pad_or_one_bin);
    tcase_add_loop_test(tests, the_edge_is_the_two_outermost_pads_of_that_row, 0, ROWS);
    tcase_add_test(tests, at_the_edge_a_mean_may_lie_outward_of_the_peak_but_not_inward);
    tcase_add_test(tests, charge_does_not_leak_round_a_rows_end_or_into_another_row);
    tcase_add_loop_test(tests, a_picture_gives_the_same_clusters_across_every_border_of_tiles, 0,
                        2);
}
