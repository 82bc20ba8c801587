/* V0s whose decays are worked out here in double precision. */
#include "tests/core/scene.h"

#define PION_GEV 0.13957

typedef struct {
    int32_t species;
    double mass, positive_mass, negative_mass;
    double pt, tgl, radius;
} decay;

static const double PHI = 0.55, VERTEX_Z = 3;
static const double HADRON_ADC = 72, ELECTRON_ADC = 108; /* of a cluster, at right angles to z */
static const decay DECAYS[] = {
    {310, 0.497611, PION_GEV, PION_GEV, 1.5, 0.5, 20},
    {310, 0.497611, PION_GEV, PION_GEV, 1.5, 0, 15}, /* a daughter on each side */
    {310, 0.497611, PION_GEV, PION_GEV, 4, -0.4, 100},
    {3122, 1.115683, 0.938272, PION_GEV, 3, 0.3, 40},
    {-3122, 1.115683, PION_GEV, 0.938272, 3, -0.3, 40},
    {22, 0.001023, 0.000511, 0.000511, 1.4, 0.6, 50}};

/* The daughters part at right angles to the flight in the mother's frame, half way between the
 * vertical and the horizontal. `miss` moves the vertex in z. */
static void add_decay(scene *s, decay d, double miss)
{
    const double m2 = d.mass * d.mass, secant = hypot(1, d.tgl);
    const double share = (m2 + pow(d.positive_mass, 2) - pow(d.negative_mass, 2)) / (2 * m2);
    const double part = sqrt((share * share * m2 - pow(d.positive_mass, 2)) / 2);
    for (int charge = -1; charge <= 1; charge += 2) {
        const double pt = d.pt * (charge > 0 ? share : 1 - share), q = charge * part;
        const double ahead = pt - q * d.tgl / secant, pz = pt * d.tgl + q / secant;
        const double tgl = pz / hypot(ahead, q);
        const uint32_t made = add_helix(s, (helix){charge / hypot(ahead, q), PHI + atan2(q, ahead),
                                                   tgl, VERTEX_Z + d.radius * d.tgl + miss,
                                                   d.radius * cos(PHI), .y = d.radius * sin(PHI)});
        for (uint32_t i = s->clusters.count - made; i < s->clusters.count; i++)
            s->clusters.qtot[i] =
                (float)((d.species == 22 ? ELECTRON_ADC : HADRON_ADC) * hypot(1, tgl));
    }
}

static scene *scene_with(decay d, double miss)
{
    scene *s = new_scene();
    add_collision(s, 32, VERTEX_Z, SCENE_TIME0);
    add_collision(s, 36, -2, SCENE_TIME0 + 40);
    add_decay(s, d, miss);
    return s;
}

START_TEST(a_decay_gives_its_vertex_its_mass_and_its_daughters_time)
{
    const decay d = DECAYS[_i];
    scene *s = scene_with(d, 0);
    const tpcd_tracks *t = run(s);
    const tpcd_v0s *v = &s->result.v0s;
    ck_assert(v->count == 1 && s->result.counter[TPCD_COUNT_v0s] == 1);
    ck_assert_int_eq(*v->species, d.species);
    ck_assert(*v->collision == 0 && t->qpt[*v->positive] > 0 && t->qpt[*v->negative] < 0);
    const float *mass = d.species == 310  ? v->mass_k0s
                        : d.species == 22 ? v->mass_photon
                        : d.species > 0   ? v->mass_lambda
                                          : v->mass_antilambda;
    ck_assert_double_eq_tol(*mass, d.mass, d.species == 22 ? 0.02 : 0.006);
    ck_assert_double_eq_tol(hypotf(*v->x, *v->y), d.radius, d.species == 22 ? 8 : 1);
    ck_assert_double_eq_tol(v->positive_momentum[2] + v->negative_momentum[2], d.pt * d.tgl, 0.05);
    ck_assert(*v->pointing_angle < 0.02 && *v->distance < 0.5 && *v->chi2 < 10);
    uint32_t named = 0;
    for (uint32_t i = 0; i < t->count; i++) {
        named += t->collision[i] == 0;
        if (i == *v->positive || i == *v->negative)
            ck_assert(t->collision[i] == 0 && t->time0[i] == *s->result.collisions.time &&
                      t->time0_source[i] == TPCD_TIME0_COLLISION);
    }
    ck_assert_uint_eq(*s->result.collisions.tracks, named);
}

START_TEST(a_pair_that_points_to_no_collision_is_no_v0)
{
    scene *s = scene_with(DECAYS[0], 6);
    run(s);
    ck_assert_uint_eq(s->result.v0s.count, 0);
}

static double log_odds_of(decay d)
{
    scene *s = scene_with(d, 0);
    run(s);
    ck_assert_uint_eq(s->result.v0s.count, 1);
    return *s->result.v0s.log_odds;
}

/* Otherwise the selection would make a peak out of chance pairs. */
START_TEST(a_mass_on_the_peak_has_no_better_odds_than_the_side_bands)
{
    decay below = DECAYS[_i ? 3 : 0], above = below;
    const double on_peak = log_odds_of(below), aside = _i ? 0.015 : 0.04;
    below.mass -= aside;
    above.mass += aside;
    ck_assert_double_eq_tol(on_peak, (log_odds_of(below) + log_odds_of(above)) / 2, 0.3);
}

/* The positive daughter's clusters come last. At 0.5 GeV/c twice the charge is a kaon's. */
START_TEST(a_daughter_with_another_species_dedx_lowers_the_odds)
{
    const decay d = {310, 0.497611, PION_GEV, PION_GEV, 0.9, 0.3, 20};
    const double as_pions = log_odds_of(d);
    scene *s = scene_with(d, 0);
    s->config.v0_min_log_odds = -10;
    for (uint32_t i = s->clusters.count - (uint32_t)s->config.rows; i < s->clusters.count; i++)
        s->clusters.qtot[i] *= 2;
    run(s);
    uint32_t found = 0;
    for (uint32_t i = 0; i < s->result.v0s.count; i++)
        if (fabs(hypotf(s->result.v0s.x[i], s->result.v0s.y[i]) - d.radius) < 2) {
            ck_assert_double_lt(s->result.v0s.log_odds[i], as_pions - 3);
            found++;
        }
    ck_assert_uint_eq(found, 1);
}

START_TEST(the_keys_choose_what_is_published)
{
    scene *s = scene_with(DECAYS[0], 0);
    run(s);
    const float log_odds = *s->result.v0s.log_odds;
    s->config.v0_min_log_odds = log_odds + 0.1F;
    run(s);
    ck_assert_uint_eq(s->result.v0s.count, 0);
    s->config.v0_min_log_odds = -3;
    run(s);
    ck_assert_double_eq_tol(*s->result.v0s.log_odds, log_odds, 1e-4);
    s->config.find_v0s = false;
    run(s);
    ck_assert_uint_eq(s->result.v0s.count, 0);
}

static int crowd_of_daughters(const scene *s, uint32_t track)
{
    return track == *s->result.v0s.positive ? 1100 : track == *s->result.v0s.negative ? 3 : 1;
}

/* Given lists may repeat. Ties have a fixed winner, so only one pair of them choose each other. */
START_TEST(a_crowd_of_daughters_meets_the_cap)
{
    scene *s = scene_with(DECAYS[0], 0);
    s->config.attach = false;
    run(s);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_capped_v0_searches], 0);
    give_copies(s, crowd_of_daughters);
    run(s);
    ck_assert_uint_gt(s->result.counter[TPCD_COUNT_capped_v0_searches], 0);
    ck_assert_uint_eq(s->result.v0s.count, 1);
}

void add_v0_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_decay_gives_its_vertex_its_mass_and_its_daughters_time, 0,
                        TPCD_LENGTH(DECAYS));
    tcase_add_test(tests, a_pair_that_points_to_no_collision_is_no_v0);
    tcase_add_loop_test(tests, a_mass_on_the_peak_has_no_better_odds_than_the_side_bands, 0, 2);
    tcase_add_test(tests, a_daughter_with_another_species_dedx_lowers_the_odds);
    tcase_add_test(tests, the_keys_choose_what_is_published);
    tcase_add_test(tests, a_crowd_of_daughters_meets_the_cap);
}
