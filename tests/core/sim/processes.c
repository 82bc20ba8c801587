/* Decays, conversions, delta electrons, cosmic muons, and the baseline's shifts. */
#include <stdlib.h>

#include "core/sim/species.h"
#include "tests/core/sim/frames.h"

enum { TRUTH_ONLY_BINS = 21, SHOTS = 3000 };

/* The truth of many shots of one particle along x. The simulator is the caller's to destroy. */
static tpcd_sim *shoot(tpcd_sim_origin origin, tpcd_sim_options with, tpcd_sim_frame *frame)
{
    static tpcd_sim_origin gun[SHOTS];
    for (int i = 0; i < SHOTS; i++)
        gun[i] = origin;
    tpcd_config config = alice();
    config.bz = 0;
    tpcd_sim_options options = gun_options(gun, SHOTS);
    options.bins = TRUTH_ONLY_BINS;
    options.decays = with.decays;
    options.delta_electrons = with.delta_electrons;
    tpcd_sim *sim = start(&config, &options);
    *frame = next_frame(sim);
    return sim;
}

static const tpcd_sim_passage *passage_of(const tpcd_sim_frame *frame, uint32_t id)
{
    for (size_t i = 0; i < frame->particle_count; i++)
        if (frame->particles[i].id == id)
            return &frame->passages[i];
    return NULL;
}

START_TEST(kaons_decay_at_their_lifetime_and_daughters_name_them)
{
    tpcd_sim_frame frame;
    tpcd_sim *sim = shoot((tpcd_sim_origin){.pdg = -321, .pt = 1, .phi = 0.17F, .x = 90, .y = 15},
                          (tpcd_sim_options){.decays = true}, &frame);
    double daughters = 0, muons = 0, early = 0;
    for (size_t i = 0; i < frame.particle_count; i++) {
        const tpcd_sim_passage *way = &frame.passages[i];
        ck_assert_uint_eq(frame.particles[i].primary, way->mother == TPCD_SIM_NOBODY);
        if (way->mother_pdg != -321)
            continue;
        ck_assert_uint_eq(way->process, TPCD_SIM_DECAY);
        ck_assert(passage_of(&frame, way->mother)->decayed);
        daughters++;
        muons += frame.particles[i].pdg == 13;
        early +=
            frame.particles[i].pdg == 13 && hypotf(way->origin_x - 90, way->origin_y - 15) < 150;
    }
    assert_within(muons / daughters, 0.669 / 1.112, 0.1);
    assert_within(early, SHOTS * 0.669 * (1 - exp(-150 * 0.4937 / 371.1)), 0.15);
    tpcd_sim_destroy(sim);
}

/* Born in the gas with no field, a daughter has at its first row nearly the momentum of its birth.
 */
START_TEST(the_daughters_of_a_v0_have_its_mass)
{
    const int32_t pdg = _i ? -3122 : 310;
    tpcd_sim_frame frame;
    tpcd_sim *sim = shoot((tpcd_sim_origin){.pdg = pdg, .pt = 2, .phi = 0.17F, .x = 90, .y = 15},
                          (tpcd_sim_options){0}, &frame);
    double pairs = 0, at_mass = 0, flight = 0;
    for (size_t i = 1; i < frame.particle_count; i++) {
        const tpcd_sim_passage *way = &frame.passages[i];
        ck_assert_int_eq(way->mother_pdg, pdg);
        if (way->mother != way[-1].mother)
            continue;
        double energy = 0, p[3] = {0};
        for (const tpcd_sim_particle *d = &frame.particles[i - 1]; d <= &frame.particles[i]; d++) {
            energy += hypotf(d->pt * coshf(d->eta), tpcd_sim_species_of(d->pdg).mass);
            p[0] += d->pt * cosf(d->phi), p[1] += d->pt * sinf(d->phi),
                p[2] += d->pt * sinhf(d->eta);
        }
        const double mass = sqrt(energy * energy - p[0] * p[0] - p[1] * p[1] - p[2] * p[2]);
        ck_assert_int_eq(frame.particles[i - 1].pdg, _i ? -2212 : 211);
        pairs++;
        at_mass += fabs(mass - (_i ? 1.115683 : 0.497611)) < 1e-3;
        flight += hypotf(way->origin_x - 90, way->origin_y - 15);
    }
    assert_within(pairs, SHOTS * (_i ? 0.641 : 0.692), 0.05);
    assert_within(at_mass, pairs, 0.02);
    assert_within(flight / pairs, _i ? 7.89 * 2 / 1.1157 : 2.6844 * 2 / 0.4976, 0.08);
    tpcd_sim_destroy(sim);
}

START_TEST(photons_convert_by_the_material_that_they_cross)
{
    tpcd_sim_frame frame;
    tpcd_sim *sim =
        shoot((tpcd_sim_origin){.pdg = 22, .pt = 1, .eta = 0.1F}, (tpcd_sim_options){0}, &frame);
    double in_wall = 0, pt = 0;
    for (size_t i = 0; i < frame.particle_count; i++) {
        ck_assert_uint_eq(frame.passages[i].process, TPCD_SIM_CONVERSION);
        ck_assert_int_eq(abs(frame.particles[i].pdg), 11);
        in_wall += fabsf(frame.passages[i].origin_x - 78) < 0.1F;
        pt += frame.particles[i].pt;
    }
    assert_within(in_wall / 2, SHOTS * 0.03 * 7 / 9, 0.35);
    ck_assert_double_lt(in_wall, frame.particle_count);
    assert_within(pt, frame.particle_count / 2.0, 0.03);
    tpcd_sim_destroy(sim);
}

START_TEST(delta_electrons_come_at_rutherfords_rate)
{
    tpcd_sim_frame frame;
    tpcd_sim *sim = shoot((tpcd_sim_origin){.pdg = 13, .pt = 5, .phi = 0.17F},
                          (tpcd_sim_options){.delta_electrons = true}, &frame);
    double deltas = 0;
    for (size_t i = 0; i < frame.particle_count; i++) {
        const tpcd_sim_passage *way = &frame.passages[i];
        const float radius = hypotf(way->origin_x, way->origin_y);
        deltas += way->process == TPCD_SIM_DELTA && radius > 90 && radius < 240;
    }
    assert_within(deltas, SHOTS * 150 * 1.025e-3 * 0.0768 / 0.1, 0.15);
    tpcd_sim_destroy(sim);
}

START_TEST(cosmic_muons_come_from_above_at_their_rate)
{
    const tpcd_config config = alice();
    tpcd_sim_options options = gun_options(NULL, 0);
    options.system = TPCD_SIM_COSMICS;
    options.cosmics_hz = 1e6;
    options.bins = 1; /* the first frame also lists those of a drift before it */
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame frame = next_frame(sim);
    assert_within(frame.particle_count, 100, 0.3);
    ck_assert_uint_eq(frame.collision_count, 0);
    for (size_t i = 0; i < frame.particle_count; i++) {
        const tpcd_sim_passage *way = &frame.passages[i];
        ck_assert(way->process == TPCD_SIM_COSMIC && way->collision == TPCD_SIM_NOBODY);
        ck_assert(hypotf(way->origin_x, way->origin_y) > 245 || fabsf(way->origin_z) > 249);
        ck_assert(frame.particles[i].pt < 3 || sinf(frame.particles[i].phi) < 0.2F); /* it bends */
    }
    tpcd_sim_destroy(sim);
}

START_TEST(cosmic_muons_meet_a_small_chamber)
{
    enum { FRAMES = 100 };
    tpcd_config config = alice();
    config.sides = 1;
    config.sectors_per_side = 1 + _i;
    config.row_shape = _i ? TPCD_ROWS_ARC : TPCD_ROWS_STRAIGHT;
    config.rows = 16;
    config.drift_length = 20;
    tpcd_sim_options options = gun_options(NULL, 0);
    options.system = TPCD_SIM_COSMICS;
    options.bins = 100;
    tpcd_sim *sim = start(&config, &options);
    int seen = 0;
    for (int i = 0; i < FRAMES; i++) {
        const tpcd_sim_frame frame = next_frame(sim);
        seen += all_digits(&frame) > 0;
    }
    ck_assert_int_ge(seen, 0.9 * FRAMES); /* the rest cut a corner beside the pads */
    tpcd_sim_destroy(sim);
}

/* Of every sample in sector 0, above the pedestal. */
static double charge_with(double ion_tail, double common_mode)
{
    enum { PEDESTAL = 20 };
    static tpcd_sim_origin gun[40];
    for (size_t i = 0; i < TPCD_LENGTH(gun); i++)
        gun[i] =
            (tpcd_sim_origin){.pdg = 2212, .pt = 0.5F, .phi = 0.1F + 0.004F * (float)i, .z = 15};
    tpcd_config config = alice();
    config.sides = 1;
    config.rows = 4;
    config.bz = 0;
    config.drift_length = 20;
    config.pedestal = PEDESTAL;
    tpcd_sim_options options = gun_options(gun, TPCD_LENGTH(gun));
    options.bins = 130;
    options.unsuppressed = true;
    options.ion_tail = ion_tail;
    options.common_mode = common_mode;
    tpcd_sim *sim = start(&config, &options);
    const tpcd_sim_frame frame = next_frame(sim);
    double charge = 0;
    for (size_t i = 0; i < frame.digit_count[0]; i++)
        charge += (double)frame.digits[0][i].charge / TPCD_CHARGE_UNIT - PEDESTAL;
    tpcd_sim_destroy(sim);
    return charge;
}

START_TEST(the_ion_tail_adds_charge_and_the_common_mode_takes_some)
{
    const double plain = charge_with(0, 0);
    assert_within(charge_with(1, 0) / plain - 1, 0.1276, 0.1);
    assert_within(charge_with(0, 0.1) / plain - 1, -0.05, 0.1);
}

void add_process_tests(TCase *tests)
{
    tcase_add_test(tests, kaons_decay_at_their_lifetime_and_daughters_name_them);
    tcase_add_loop_test(tests, the_daughters_of_a_v0_have_its_mass, 0, 2);
    tcase_add_test(tests, photons_convert_by_the_material_that_they_cross);
    tcase_add_test(tests, delta_electrons_come_at_rutherfords_rate);
    tcase_add_test(tests, cosmic_muons_come_from_above_at_their_rate);
    tcase_add_loop_test(tests, cosmic_muons_meet_a_small_chamber, 0, 2);
    tcase_add_test(tests, the_ion_tail_adds_charge_and_the_common_mode_takes_some);
}
