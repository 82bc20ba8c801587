/* The digits against the signal figures of docs/simulator.md, worked out here independently. */
#include "tests/core/sim/frames.h"

static const double MIDDLE = M_PI / 18; /* of sector 0 */
static const double PION_MASS = 0.13957, DRIFT_CM_PER_US = 2.58;

enum { SHOTS = 150, FIRST_ROW = 2, END_ROW = 15 }; /* inside the first region */

typedef struct {
    double charge; /* of one particle on one row */
    double pad, time, pad_variance, time_variance;
} moments;

/* The fields hold plain sums until finish(). */
static void add(moments *m, double charge, double pad, double time)
{
    m->charge += charge;
    m->pad += charge * pad;
    m->time += charge * time;
    m->pad_variance += charge * pad * pad;
    m->time_variance += charge * time * time;
}

static moments finish(moments m, double crossings)
{
    const double pad = m.pad / m.charge, time = m.time / m.charge;
    return (moments){m.charge / crossings, pad, time, m.pad_variance / m.charge - pad * pad,
                     m.time_variance / m.charge - time * time};
}

static double share_below(double sigmas)
{
    return erfc(-sigmas / M_SQRT2) / 2;
}

/* What SHOTS mean pulses leave above the threshold, in pads and bins. */
static moments mean_image(double height, double pad, double pad_sigma, double arrival,
                          double time_sigma, double peaking_bins)
{
    moments sums = {0};
    for (int t = (int)arrival - 40; t < (int)arrival + 40; t++) {
        double pulse = 0;
        for (int step = -50; step < 50; step++) {
            const double u = (t - arrival - (step + 0.5) / 10 * time_sigma) / peaking_bins;
            const double share = share_below((step + 1) / 10.0) - share_below(step / 10.0);
            pulse += u > 0 ? share * 55 * pow(u, 4) * exp(-4 * u) : 0;
        }
        for (int p = 0; p < 66; p++) {
            const double adc = SHOTS * height * pulse *
                               (share_below((p + 0.5 - pad) / pad_sigma) -
                                share_below((p - 0.5 - pad) / pad_sigma));
            add(&sums, adc >= 3 ? adc : 0, p, t);
        }
    }
    return finish(sums, SHOTS);
}

/* Sums many straight tracks on one line, which starts in the gas at y = 3 in sector 0 or 18. The
 * sum is far above the threshold, and shows the distribution of single electrons. */
static moments line_moments(tpcd_config config, float z, float pt, double gain)
{
    static tpcd_sim_origin gun[SHOTS];
    for (int i = 0; i < SHOTS; i++)
        gun[i] = (tpcd_sim_origin){211,
                                   pt,
                                   0,
                                   (float)MIDDLE,
                                   (float)(84 * cos(MIDDLE) - 3 * sin(MIDDLE)),
                                   (float)(84 * sin(MIDDLE) + 3 * cos(MIDDLE)),
                                   z};
    config.bz = 0;
    config.radiation_length = 1e9F;
    config.rows = END_ROW + 2;
    for (int r = 0; r < config.rows; r++)
        config.row[r].pads = 66;
    tpcd_sim_options options = gun_options(gun, SHOTS);
    options.gain = gain;
    options.bins = (uint32_t)(110 / config.bin_us);
    tpcd_sim *sim = start(&config, &options);

    enum { FRAMES = 10 };
    const int sector = z > 0 ? 0 : 18;
    moments sums = {0};
    for (int f = 0; f < FRAMES; f++) {
        const tpcd_sim_frame frame = next_frame(sim);
        ck_assert_uint_eq(all_digits(&frame), frame.digit_count[sector]);
        for (size_t i = 0; i < frame.digit_count[sector]; i++) {
            const tpcd_digit d = frame.digits[sector][i];
            const double weight = d.row >= FIRST_ROW && d.row < END_ROW ? d.charge / 16.0 : 0;
            add(&sums, weight, d.pad, d.time);
        }
    }
    tpcd_sim_destroy(sim);
    return finish(sums, FRAMES * SHOTS * (END_ROW - FIRST_ROW));
}

static double electrons_per_ionisation(void)
{
    const double cut = pow(1e4 / 20.77, -1.2);
    double mean = 0;
    for (int more = 0; 20.77 + more * 37.3 < 1e4; more++)
        mean += (pow(1 + more * 37.3 / 20.77, -1.2) - cut) / (1 - cut);
    return mean;
}

START_TEST(a_line_has_the_charge_place_and_width_of_the_figures)
{
    static const struct {
        float z, pt, bin_us;
    } cases[] = {
        {10, 0.5F, 0.1996F}, {-10, 0.15F, 0.1996F}, {150, 20, 0.1996F}, {150, 0.5F, 0.05F}};
    /* Just short of saturation, so that the threshold cuts little from the tails. */
    const double gain = 300 / relative_loss(cases[_i].pt / PION_MASS);
    const double drift = 250 - fabsf(cases[_i].z), bin_us = cases[_i].bin_us;
    tpcd_config config = alice();
    config.bin_us = cases[_i].bin_us;
    const moments found = line_moments(config, cases[_i].z, cases[_i].pt, gain);

    const double electrons = 0.75 * 14 * relative_loss(cases[_i].pt / PION_MASS) *
                             electrons_per_ionisation() * exp(-0.00125 * drift / DRIFT_CM_PER_US);
    const double adc = gain * 1.602e-4 * 20 * 1024 / 2200;
    const double bin_cm = bin_us * DRIFT_CM_PER_US;
    const moments expected = mean_image(electrons * adc, 32.5 + (cases[_i].z > 0 ? 3 : -3) / 0.416,
                                        0.0209 * sqrt(drift) / 0.416, 20 + drift / bin_cm,
                                        0.0221 * sqrt(drift) / bin_cm, 0.16 / bin_us);
    assert_within(found.charge, expected.charge, 0.02);
    ck_assert_double_eq_tol(found.pad, expected.pad, 0.01);
    ck_assert_double_eq_tol(found.time * bin_us, expected.time * bin_us, 0.002);
    assert_within(found.pad_variance, expected.pad_variance, 0.02);
    assert_within(found.time_variance, expected.time_variance, 0.02);
}

START_TEST(a_lone_electron_has_a_polya_gain_and_a_pulse_that_saturates)
{
    /* Pads so narrow that few see two electrons, and a gain at which nearly all are seen. */
    tpcd_config config = alice();
    config.bz = 0;
    config.rows = TPCD_MAX_ROWS;
    for (int r = 0; r < config.rows; r++)
        config.row[r] = (tpcd_row){85 + 0.01F * (float)r, 0.01F, 0.01F, TPCD_MAX_PADS, 0};
    config.sides = config.sectors_per_side = 1;
    const tpcd_sim_origin pion = {211, 0.5F, 0, (float)M_PI, -83, 0, 10};
    tpcd_sim_options options = gun_options(&pion, 1);
    options.gain = _i ? 1e6 : 4e4;
    tpcd_sim *sim = start(&config, &options);

    enum { FRAMES = 100 };
    static float pad_charge[TPCD_MAX_ROWS][TPCD_MAX_PADS];
    double electrons = 0, sum = 0, squares = 0;
    int greatest = 0;
    for (int f = 0; f < FRAMES; f++) {
        const tpcd_sim_frame frame = next_frame(sim);
        const tpcd_digit *digits = frame.digits[0], *end = digits + frame.digit_count[0];
        for (const tpcd_digit *d = digits; d < end; d++) {
            pad_charge[d->row][d->pad] += (float)d->charge / 16;
            greatest = TPCD_MAX(greatest, d->charge);
        }
        for (const tpcd_digit *d = digits; d < end; d++) {
            const double q = pad_charge[d->row][d->pad];
            electrons += q > 0;
            sum += q;
            squares += q * q;
            pad_charge[d->row][d->pad] = 0;
        }
    }
    if (_i) {
        ck_assert_int_eq(greatest, 1023 * 16);
    } else {
        const double freed =
            2.56 * 14 * relative_loss(0.5 / PION_MASS) * electrons_per_ionisation();
        assert_within(electrons / FRAMES, freed * exp(-0.00125 * 240 / DRIFT_CM_PER_US) * 0.528,
                      0.1);
        assert_within(squares * electrons / (sum * sum) - 1, 1 / 1.205, 0.1);
    }
    tpcd_sim_destroy(sim);
}

START_TEST(noise_passes_the_threshold_as_often_as_a_gaussian_does)
{
    const tpcd_sim_origin unseen = {.pdg = 211, .pt = 1, .eta = 9};
    const tpcd_config config = alice();
    tpcd_sim_options options = gun_options(&unseen, 1);
    options.noise = _i ? 2 : 1;
    options.bins = _i ? 4 : 150;
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame frame = next_frame(sim);

    double high = 0, labelled = 0;
    for (int s = 0; s < 36; s++) {
        for (size_t i = 0; i < frame.digit_count[s]; i++) {
            high += frame.digits[s][i].charge >= 3.5 * 16;
            labelled += frame.labels[s][2 * i] != TPCD_SIM_NOBODY;
        }
    }
    const double samples = 36.0 * 14560 * options.bins, scale = M_SQRT2 * options.noise;
    assert_within(all_digits(&frame), samples * erfc(3 / scale) / 2, 0.015);
    assert_within(high, samples * erfc(3.375 / scale) / 2, 0.025);
    ck_assert_double_eq(labelled, 0);
    tpcd_sim_destroy(sim);
}

START_TEST(labels_name_the_larger_share_first)
{
    /* On one line: a slow proton, which ionises six times as much as the pion beside it. */
    const float x = (float)(84 * cos(MIDDLE)), y = (float)(84 * sin(MIDDLE));
    const tpcd_sim_origin gun[] = {{211, 0.5F, 0, (float)MIDDLE, x, y, 100},
                                   {2212, 0.35F, 0, (float)MIDDLE, x, y, 100}};
    tpcd_config config = alice();
    config.bz = 0;
    config.radiation_length = 1e9F;
    const tpcd_sim_options options = gun_options(gun, 2);
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame frame = next_frame(sim);
    ck_assert_uint_eq(frame.particles[0].rows, 152);

    const uint32_t pion = frame.particles[0].id, proton = frame.particles[1].id;
    double proton_first = 0, pion_second = 0, alone = 0, count = (double)frame.digit_count[0];
    for (size_t i = 0; i < frame.digit_count[0]; i++) {
        const uint32_t *labels = frame.labels[0] + 2 * i;
        proton_first += labels[0] == proton;
        pion_second += labels[1] == pion;
        alone += labels[1] == TPCD_SIM_NOBODY;
    }
    ck_assert_double_gt(proton_first, 0.9 * count);
    ck_assert_double_gt(pion_second, 0.25 * count);
    ck_assert_double_gt(alone, 0.25 * count);
    tpcd_sim_destroy(sim);
}

void add_signal_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_line_has_the_charge_place_and_width_of_the_figures, 0, 4);
    tcase_add_loop_test(tests, a_lone_electron_has_a_polya_gain_and_a_pulse_that_saturates, 0, 2);
    tcase_add_loop_test(tests, noise_passes_the_threshold_as_often_as_a_gaussian_does, 0, 2);
    tcase_add_test(tests, labels_name_the_larger_share_first);
}
