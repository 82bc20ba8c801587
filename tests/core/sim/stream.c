/* The stream of frames: what it depends on, how frames join, and what is refused. */
#include <stdlib.h>

#include "tests/core/sim/frames.h"

enum { BINS = 100 };

static tpcd_sim_options pile_up(void)
{
    tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PP);
    options.rate_hz = 100e3;
    options.bins = BINS;
    options.decays = options.v0s = options.conversions = options.delta_electrons = true;
    options.cosmics_hz = 20e3;
    options.truth = true;
    return options;
}

static bool same_digits(const tpcd_sim_frame *a, const tpcd_sim_frame *b)
{
    for (int s = 0; s < TPCD_MAX_SECTORS; s++) {
        const size_t count = a->digit_count[s];
        if (count != b->digit_count[s] ||
            (count && memcmp(a->digits[s], b->digits[s], count * sizeof(tpcd_digit)) != 0))
            return false;
    }
    return true;
}

START_TEST(only_the_seed_changes_the_digits)
{
    const tpcd_config config = alice();
    tpcd_sim_options options = pile_up();
    tpcd_error error;
    tpcd_pool *pool = tpcd_pool_create(3, &error);
    tpcd_sim *plain = start(&config, &options);
    tpcd_sim *threaded = tpcd_sim_create(&config, &options, pool, &error);
    options.truth = false;
    tpcd_sim *without_truth = start(&config, &options);
    options.seed++;
    tpcd_sim *other = start(&config, &options);

    for (int i = 0; i < 2; i++) {
        const tpcd_sim_frame a = next_frame(plain), b = next_frame(threaded);
        const tpcd_sim_frame c = next_frame(without_truth), d = next_frame(other);
        ck_assert(same_digits(&a, &b) && same_digits(&a, &c) && !same_digits(&a, &d));
        ck_assert_uint_gt(a.particle_count, 0);
        ck_assert_uint_eq(a.particle_count, b.particle_count);
        ck_assert_mem_eq(a.particles, b.particles, a.particle_count * sizeof *a.particles);
        ck_assert_mem_eq(a.labels[7], b.labels[7], 2 * a.digit_count[7] * sizeof(uint32_t));
        ck_assert(c.particle_count == 0 && c.labels[7] == NULL);
    }
    tpcd_sim_destroy(plain);
    tpcd_sim_destroy(threaded);
    tpcd_sim_destroy(without_truth);
    tpcd_sim_destroy(other);
    tpcd_pool_destroy(pool);
}

START_TEST(short_frames_join_into_the_long_one)
{
    static const uint32_t lengths[] = {1, 50};
    const tpcd_config config = alice();
    tpcd_sim_options options = pile_up();
    tpcd_sim *whole_sim = start(&config, &options);
    options.bins = lengths[_i];
    tpcd_sim *cut_sim = start(&config, &options);

    const tpcd_sim_frame whole = next_frame(whole_sim);
    size_t seen[TPCD_MAX_SECTORS] = {0}, particles = 0, wrong = 0;
    for (uint32_t first = 0; first < BINS; first += options.bins) {
        const tpcd_sim_frame cut = next_frame(cut_sim);
        for (int s = 0; s < tpcd_config_sectors(&config); s++) {
            for (size_t i = 0; i < cut.digit_count[s] && seen[s] < whole.digit_count[s]; i++) {
                tpcd_digit digit = cut.digits[s][i];
                digit.time += first;
                wrong += memcmp(&digit, &whole.digits[s][seen[s]], sizeof digit) != 0;
                wrong += cut.labels[s][2 * i] != whole.labels[s][2 * seen[s]++];
            }
        }
        ck_assert_uint_le(particles + cut.particle_count, whole.particle_count);
        for (size_t i = 0; i < cut.particle_count; i++, particles++)
            wrong += fabsf(cut.particles[i].time0 + (float)first -
                           whole.particles[particles].time0) > 1e-3F;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_mem_eq(seen, whole.digit_count, sizeof seen);
    ck_assert_uint_eq(particles, whole.particle_count);
    tpcd_sim_destroy(whole_sim);
    tpcd_sim_destroy(cut_sim);
}

START_TEST(a_lone_collision_spills_into_the_next_frame)
{
    /* A drift of 150 cm ends in bin 20 + 291. */
    const tpcd_sim_origin pion = {.pdg = 211, .pt = 50, .phi = 0.1F, .z = 100};
    const tpcd_config config = alice();
    tpcd_sim_options options = gun_options(&pion, 1);
    options.bins = 200;
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame first = next_frame(sim);
    ck_assert_uint_eq(all_digits(&first), 0);
    ck_assert_uint_eq(first.particle_count, 1);
    ck_assert_float_eq(first.particles[0].time0, 20);
    const uint32_t id = first.particles[0].id;

    const tpcd_sim_frame second = next_frame(sim);
    ck_assert_uint_gt(second.digit_count[0], 500);
    const tpcd_digit median = second.digits[0][second.digit_count[0] / 2];
    ck_assert_double_eq_tol(median.time, 112, 1.5);
    ck_assert_uint_eq(second.labels[0][0], id);
    ck_assert_uint_ne(second.particles[0].id, id);
    tpcd_sim_destroy(sim);
}

/* Each collision is one short track; together they cover the whole drift. */
START_TEST(collisions_come_at_the_rate_from_the_first_bin_on)
{
    enum { DEPTHS = 10 };
    tpcd_sim_origin gun[DEPTHS];
    for (int i = 0; i < DEPTHS; i++)
        gun[i] = (tpcd_sim_origin){211, 50, 0, 0.17F, 236, 41, 12.5F + 25.0F * (float)i};
    const tpcd_config config = alice();
    tpcd_sim_options options = gun_options(gun, DEPTHS);
    options.rate_hz = 2e6;
    options.bins = 40;
    tpcd_sim *sim = start(&config, &options);

    const tpcd_sim_frame first = next_frame(sim);
    ck_assert_float_lt(first.particles[0].time0, -480);
    const double first_digits = (double)all_digits(&first);
    enum { FRAMES = 100 };
    double digits = 0, collisions = 0, squares = 0;
    for (int i = 0; i < FRAMES; i++) {
        const tpcd_sim_frame frame = next_frame(sim);
        const double count = (double)frame.particle_count / DEPTHS;
        digits += (double)all_digits(&frame) / FRAMES;
        collisions += count / FRAMES;
        squares += count * count / FRAMES;
    }
    assert_within(collisions, 2e6 * 40 * 0.1996e-6, 0.08);
    assert_within(squares - collisions * collisions, collisions, 0.4); /* Poisson */
    assert_within(first_digits, digits, 0.25);
    tpcd_sim_destroy(sim);
}

static void change_detector(tpcd_config *config, int variant)
{
    if (variant == 1)
        tpcd_config_preset(config, "alice-run1");
    if (variant == 2) { /* a test chamber */
        config->sides = config->sectors_per_side = 1;
        config->drift_length = 30;
        config->rows = 12;
        for (int r = 0; r < config->rows; r++)
            config->row[r] = (tpcd_row){5.0F + (float)r, 1, 0.2F, r % 2 ? TPCD_MAX_PADS : 1, 0};
    }
    if (variant == 3) { /* fast sampling, and the strongest field */
        config->bin_us = 0.02F;
        config->bz = 50;
        config->sectors_per_side = 6;
    }
}

START_TEST(digits_are_valid_ordered_and_labelled_with_listed_particles)
{
    tpcd_config config = alice();
    change_detector(&config, _i);
    tpcd_sim_options options = pile_up();
    options.rate_hz = 300e3;
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame frame = next_frame(sim);

    const uint32_t ids = frame.particles[frame.particle_count - 1].id + 1;
    bool *listed = calloc(ids, sizeof *listed);
    size_t wrong = 0, labelled = 0;
    for (size_t i = 0; i < frame.particle_count; i++) {
        wrong += i > 0 && frame.particles[i].id <= frame.particles[i - 1].id;
        listed[frame.particles[i].id] = true;
    }
    for (int s = 0; s < TPCD_MAX_SECTORS; s++) {
        int64_t before = -1;
        wrong += (frame.digit_count[s] > 0) != (s < tpcd_config_sectors(&config));
        for (size_t i = 0; i < frame.digit_count[s]; i++) {
            const tpcd_digit d = frame.digits[s][i];
            const int64_t order = (int64_t)d.time << 16 | d.row << 8 | d.pad;
            wrong += order <= before || d.time >= BINS || d.row >= config.rows ||
                     d.pad >= config.row[d.row].pads;
            wrong += d.charge < 3 * 16 || d.charge > 1023 * 16 || d.charge % 4 != 0;
            before = order;
            for (int k = 0; k < 2; k++) {
                const uint32_t id = frame.labels[s][2 * i + k];
                wrong += id != TPCD_SIM_NOBODY && (id >= ids || !listed[id]);
                labelled += id != TPCD_SIM_NOBODY;
            }
        }
    }
    free(listed);
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_gt(labelled, 1000);
    tpcd_sim_destroy(sim);
}

static void assert_refused(const tpcd_config *config, tpcd_sim_options options, const char *cause)
{
    tpcd_error error = {0};
    ck_assert_ptr_null(tpcd_sim_create(config, &options, NULL, &error));
    ck_assert_msg(strstr(error.text, cause), "'%s' lacks '%s'", error.text, cause);
}

START_TEST(bad_options_are_refused_by_name)
{
    tpcd_config config = alice();
    const tpcd_sim_origin tau = {.pdg = 15, .pt = 1}, nowhere = {.pdg = 11, .pt = 1, .x = NAN};
    assert_refused(&config, (tpcd_sim_options){.bins = 0}, "length in bins");
    assert_refused(&config, (tpcd_sim_options){.bins = TPCD_MAX_BINS + 1}, "length in bins");
    assert_refused(&config, (tpcd_sim_options){.bins = 1, .rate_hz = -1}, "rate");
    assert_refused(&config, (tpcd_sim_options){.bins = 1, .rate_hz = 1e7, .dndeta = 2e3}, "rate");
    assert_refused(&config, (tpcd_sim_options){.bins = 1, .dndeta = INFINITY}, "dN/deta");
    assert_refused(&config, (tpcd_sim_options){.bins = 1, .gain = NAN}, "gain");
    assert_refused(&config, (tpcd_sim_options){.bins = 1, .noise = -1}, "noise");
    assert_refused(&config, gun_options(&tau, 1), "code 15");
    assert_refused(&config, (tpcd_sim_options){.bins = 1, .ion_tail = 2}, "ion tail");
    assert_refused(&config, (tpcd_sim_options){.bins = 1, .cosmics_hz = NAN}, "cosmics");
    assert_refused(&config, gun_options(&nowhere, 1), "not finite");
    config.shaping_us = 0;
    assert_refused(&config, pile_up(), "readout.shaping_delay");
    config.drift_velocity = 0.1F;
    config.bin_us = 0.01F;
    assert_refused(&config, pile_up(), "a full drift");
    config.sides = 3;
    assert_refused(&config, pile_up(), "detector.sides");
}

void add_stream_tests(TCase *tests)
{
    tcase_add_test(tests, only_the_seed_changes_the_digits);
    tcase_add_loop_test(tests, short_frames_join_into_the_long_one, 0, 2);
    tcase_add_test(tests, a_lone_collision_spills_into_the_next_frame);
    tcase_add_test(tests, collisions_come_at_the_rate_from_the_first_bin_on);
    tcase_add_loop_test(tests, digits_are_valid_ordered_and_labelled_with_listed_particles, 0, 4);
    tcase_add_test(tests, bad_options_are_refused_by_name);
}
