/* What collisions send out, and how it flies. */
#include <stdlib.h>

#include "core/model/calibration.h"
#include "tests/core/sim/frames.h"

/* A frame that ends just after its collision lists the particles, and drifts almost none. */
enum { TRUTH_ONLY_BINS = 21, SHOTS = 2000 };

START_TEST(a_collision_has_the_species_and_spectra_of_its_system)
{
    static const int codes[] = {211, 321, 2212, 11};
    static const double abundances[2][4] = {{0.83, 0.11, 0.05, 0.01}, {0.82, 0.13, 0.04, 0.01}};
    static const double mean_pts[2][3] = {{0.48, 0.80, 0.95}, {0.56, 0.92, 1.35}};
    const tpcd_config config = alice();
    tpcd_sim_options options = gun_options(NULL, 0);
    options.system = _i ? TPCD_SIM_PBPB : TPCD_SIM_PP;
    options.dndeta = 3000;
    options.bins = TRUTH_ONLY_BINS;
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame frame = next_frame(sim);

    double count[4] = {0}, pt[4] = {0}, primaries = 0, positive = 0, secondaries = 0, loopers = 0;
    for (const tpcd_sim_particle *p = frame.particles; p < frame.particles + frame.particle_count;
         p++) {
        loopers += !p->primary && abs(p->pdg) == 11 && p->pt < 0.06F;
        secondaries += !p->primary && fabsf(p->eta) < 1;
        if (!p->primary || fabsf(p->eta) > 1)
            continue;
        primaries++;
        positive += p->qpt > 0;
        for (int i = 0; i < 4; i++) {
            count[i] += abs(p->pdg) == codes[i];
            pt[i] += abs(p->pdg) == codes[i] ? p->pt : 0;
        }
    }
    assert_within(primaries, 2 * 3000, 0.07); /* the softest do not reach the pads */
    assert_within(positive, primaries / 2, 0.05);
    /* Loopers are 4% of the primaries out to |eta| = 1.84, and nearly all lie within 1. */
    assert_within(secondaries / primaries, 0.25 + 0.04 * 1.84, 0.1);
    ck_assert_double_gt(loopers, 300);
    for (int i = 0; i < 4; i++)
        assert_within(count[i] / primaries, abundances[_i][i], 0.02 + 3 / sqrt(count[i]));
    for (int i = 0; i < 3; i++)
        assert_within(pt[i] / count[i], mean_pts[_i][i], 0.12);
    tpcd_sim_destroy(sim);
}

START_TEST(minimum_bias_has_the_multiplicity_of_its_system)
{
    /* One row near the beam line, with few pads: short paths, and little signal. */
    tpcd_config config = alice();
    config.rows = 1;
    config.row[0] = (tpcd_row){4, 0.5F, 0.1F, 1, 0};
    config.drift_length = 50;
    tpcd_sim_options options = gun_options(NULL, 0);
    options.system = _i ? TPCD_SIM_PBPB : TPCD_SIM_PP;
    options.bins = TRUTH_ONLY_BINS;
    tpcd_sim *sim = start(&config, &options);

    const int collisions = _i ? 40 : 300;
    double mean = 0, greatest = 0;
    for (int i = 0; i < collisions; i++) {
        const tpcd_sim_frame frame = next_frame(sim);
        double dndeta = 0;
        for (size_t k = 0; k < frame.particle_count; k++)
            dndeta += frame.particles[k].primary && fabsf(frame.particles[k].eta) < 0.5F;
        mean += dndeta / collisions;
        greatest = fmax(greatest, dndeta);
    }
    assert_within(mean, _i ? 525 : 7, _i ? 0.35 : 0.1);
    ck_assert_double_gt(greatest, 3 * mean);
    tpcd_sim_destroy(sim);
}

/* The truth of many equal particles. The caller destroys `*sim`. */
static tpcd_sim_frame shoot(tpcd_sim **sim, const tpcd_config *config, tpcd_sim_origin origin)
{
    static tpcd_sim_origin gun[SHOTS];
    for (int i = 0; i < SHOTS; i++)
        gun[i] = origin;
    tpcd_sim_options options = gun_options(gun, SHOTS);
    options.bins = TRUTH_ONLY_BINS;
    *sim = start(config, &options);
    const tpcd_sim_frame frame = next_frame(*sim);
    ck_assert_uint_eq(frame.particle_count, SHOTS);
    return frame;
}

START_TEST(particles_bend_scatter_and_slow_down)
{
    static const struct {
        int pdg;
        double mass, charge, bz;
    } cases[] = {{211, 0.13957, 1, -5},
                 {-2212, 0.93827, -1, -5},
                 {-11, 0.000511, 1, 2},
                 {321, 0.49368, 1, 0}};
    const double pt = 0.8, mass = cases[_i].mass, charge = cases[_i].charge, middle = M_PI / 18;
    tpcd_config config = alice();
    config.bz = (float)cases[_i].bz;
    /* Aimed at the middle of sector 0's first row. */
    const double half_turn = asin(85.225 * -2.99792458e-4 * cases[_i].bz * charge / pt / 2);
    tpcd_sim *sim;
    const tpcd_sim_frame frame = shoot(
        &sim, &config,
        (tpcd_sim_origin){
            .pdg = cases[_i].pdg, .pt = (float)pt, .phi = (float)(middle - half_turn), .z = 9});

    double x = 0, y = 0, phi = 0, qpt = 0, tgl_squares = 0;
    for (const tpcd_sim_particle *p = frame.particles; p < frame.particles + SHOTS; p++) {
        x += (p->x * cos(middle) + p->y * sin(middle)) / SHOTS;
        y += (p->y * cos(middle) - p->x * sin(middle)) / SHOTS;
        phi += (double)p->phi / SHOTS;
        qpt += (double)p->qpt / SHOTS;
        tgl_squares += (double)p->tgl * p->tgl / SHOTS;
    }
    const double energy = hypot(pt, mass), beta = pt / energy;
    ck_assert_double_eq_tol(x, 85.225, 0.002);
    ck_assert_double_eq_tol(y, 0, 0.005);
    ck_assert_double_eq_tol(phi, middle + half_turn, 5e-4);
    assert_within(sqrt(tgl_squares), 0.0136 * sqrt(0.03) / (beta * pt), 0.05);
    assert_within(energy - hypot(charge / qpt, mass), 1.5e-3 * relative_loss(pt / mass), 0.03);
    tpcd_sim_destroy(sim);
}

START_TEST(a_field_map_and_a_thicker_wall_act_on_particles)
{
    const double middle = M_PI / 18, pt = 2, across = 0.2, path = 85.225;
    const double turn = 2.99792458e-4 * 5 / pt * path;
    /* 20% stronger along z, and with a component to the left of the flight. */
    const tpcd_field_map field = {
        {{(float)(-across * sin(middle))}, {(float)(across * cos(middle))}, {1.2F}}};
    const tpcd_calibration calibration = {.field = &field};
    tpcd_config config = alice();
    config.bz = 5;
    config.wall_thickness = 0.12F;
    config.calibration = &calibration;
    tpcd_sim *sim;
    const tpcd_sim_frame frame =
        shoot(&sim, &config, (tpcd_sim_origin){211, (float)pt, 0, (float)middle, .z = 9});
    double phi = 0, tgl = 0, squares = 0;
    for (const tpcd_sim_particle *p = frame.particles; p < frame.particles + SHOTS; p++) {
        phi += (double)p->phi / SHOTS;
        tgl += (double)p->tgl / SHOTS;
        squares += (double)p->tgl * p->tgl / SHOTS;
    }
    /* The force is q v x B. */
    assert_within(phi - middle, -1.2 * turn, 0.01);
    assert_within(tgl, across * turn, 0.02);
    assert_within(sqrt(squares - tgl * tgl), 0.0136 * sqrt(0.12) / pt, 0.05);
    tpcd_sim_destroy(sim);
}

START_TEST(the_gas_scatters_and_slows_too)
{
    /* Born beyond the wall, with 140 cm of gas before a lone row. */
    tpcd_config config = alice();
    config.bz = 0;
    config.rows = 2;
    config.row[0].pads = 1;
    config.row[1] = config.row[151];
    config.row[1].x = 230;
    const double middle = M_PI / 18, pt = 0.4, mass = 0.93827, energy = hypot(pt, mass);
    tpcd_sim *sim;
    const tpcd_sim_frame frame =
        shoot(&sim, &config,
              (tpcd_sim_origin){2212, (float)pt, 0, (float)middle, (float)(90 * cos(middle)),
                                (float)(90 * sin(middle)), 9});
    double qpt = 0, squares = 0;
    for (const tpcd_sim_particle *p = frame.particles; p < frame.particles + SHOTS; p++) {
        qpt += (double)p->qpt / SHOTS;
        squares += pow(p->phi - middle, 2) / SHOTS;
    }
    assert_within(sqrt(squares), 0.0136 * sqrt(140 / 28812.0) * energy / (pt * pt), 0.05);
    assert_within(energy - hypot(1 / qpt, mass), 140 * 1.73e-6 * relative_loss(pt / mass), 0.03);
    tpcd_sim_destroy(sim);
}

START_TEST(a_looper_comes_back_and_only_its_way_out_counts)
{
    /* A circle of 6.7 cm radius around (150, 0) in sector 0, which rises by 21 cm a turn. */
    const double middle = M_PI / 18, radius = 0.01 / (2.99792458e-4 * 5.00668);
    const tpcd_sim_origin electron = {11,
                                      0.01F,
                                      asinhf(0.5F),
                                      (float)(middle + M_PI / 2),
                                      (float)((150 - radius) * cos(middle)),
                                      (float)((150 - radius) * sin(middle)),
                                      1};
    tpcd_config config = alice();
    config.radiation_length = 1e9F;
    config.gas_density = 0;
    const tpcd_sim_options options = gun_options(&electron, 1);
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame frame = next_frame(sim);
    ck_assert_uint_eq(frame.particles[0].rows, 13); /* x = 144.2 to 156.2 */
    ck_assert_uint_eq(all_digits(&frame), frame.digit_count[0]);

    int passes = 0;
    uint32_t last_time = 0;
    for (size_t i = 0; i < frame.digit_count[0]; i++) {
        if (frame.digits[0][i].row != 78) /* x = 150.2 */
            continue;
        passes += frame.digits[0][i].time > last_time + 5;
        last_time = frame.digits[0][i].time;
    }
    ck_assert_double_eq_tol(passes, 249 / (M_PI * radius * 0.5), 1);
    tpcd_sim_destroy(sim);
}

void add_particle_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_collision_has_the_species_and_spectra_of_its_system, 0, 2);
    tcase_add_loop_test(tests, minimum_bias_has_the_multiplicity_of_its_system, 0, 2);
    tcase_add_loop_test(tests, particles_bend_scatter_and_slow_down, 0, 4);
    tcase_add_test(tests, a_field_map_and_a_thicker_wall_act_on_particles);
    tcase_add_test(tests, the_gas_scatters_and_slows_too);
    tcase_add_test(tests, a_looper_comes_back_and_only_its_way_out_counts);
}
