/* Gains, dead pads and listed noisy pads. */
#include "tests/core/stages/clusters/bench.h"

static float gain[SECTORS * ROWS * TPCD_MAX_PADS];
static uint8_t status[TPCD_LENGTH(gain)];

static void calibrate(void)
{
    static const tpcd_calibration calibration = {.gain = gain, .status = status};
    for (size_t i = 0; i < TPCD_LENGTH(gain); i++) {
        gain[i] = 1;
        status[i] = TPCD_PAD_GOOD;
    }
    config.calibration = &calibration;
}

START_TEST(charges_are_divided_by_their_pads_gain_before_peaks_are_found)
{
    calibrate();
    gain[PAD] = 2;
    gain[PAD + 1] = 0.5F;
    PICTURE(PAD, BIN, 2, 60, 45);
    put_raw(1, 0, PAD, BIN, 60 * TPCD_CHARGE_UNIT);
    ck_assert_uint_eq(find(), 2);
    ck_assert(found[0].qmax == 90 && found[0].qtot == 120 && found[1].qtot == 60);
    assert_at(0, PAD + 0.75, BIN);
}

START_TEST(digits_on_a_dead_pad_are_dropped_and_counted)
{
    calibrate();
    status[PAD] = TPCD_PAD_DEAD;
    PICTURE(PAD, BIN, 2, 90, 40, 50, 10);
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qtot, 50);
    ck_assert_uint_eq(counter[TPCD_COUNT_digits_on_dead_pads], 2);
}

START_TEST(a_listed_noisy_pad_has_no_peak_and_keeps_its_charge)
{
    calibrate();
    status[PAD] = TPCD_PAD_NOISY;
    config.mask_noisy_pads = _i;
    put(PAD, 5, 80);
    PICTURE(PAD, BIN, 2, 10, 40);
    ck_assert_uint_eq(find(), 1);
    ck_assert_float_eq(found->qtot, 50);
    ck_assert_uint_eq(counter[TPCD_COUNT_noisy_pads], 0);
}

void add_calibrated_tests(TCase *tests)
{
    tcase_add_test(tests, charges_are_divided_by_their_pads_gain_before_peaks_are_found);
    tcase_add_test(tests, digits_on_a_dead_pad_are_dropped_and_counted);
    tcase_add_loop_test(tests, a_listed_noisy_pad_has_no_peak_and_keeps_its_charge, 0, 2);
}
