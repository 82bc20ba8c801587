/* Collisions, the tracks that join them, and those tracks' constrained states. */
#include "tests/core/scene.h"

enum { PRIMARIES = 48, VERTEX_Z = 4 };

START_TEST(a_collision_is_found_with_any_bins_and_with_a_trigger)
{
    const bool triggered = _i & 1;
    const float finer = _i & 2 ? 8 : 1;
    scene *s = new_scene();
    s->config.bin_us /= finer;
    s->frame.bins *= (uint32_t)finer;
    s->frame.triggered = triggered;
    s->frame.time0 = (float)SCENE_TIME0 * finer;
    add_collision(s, PRIMARIES, VERTEX_Z, s->frame.time0);
    const tpcd_tracks *t = run(s);
    const tpcd_collisions *c = &s->result.collisions;
    ck_assert_uint_eq(c->count, 1);
    ck_assert_double_eq_tol(*c->z, VERTEX_Z, 0.1);
    ck_assert_double_eq_tol(*c->time, s->frame.time0, triggered ? 1e-6 : 0.2 * finer);
    ck_assert(triggered == (*c->sigma_time == 0) && *c->tracks >= PRIMARIES - 2);
    ck_assert_int_eq(*t->time0_source, triggered ? TPCD_TIME0_TRIGGER : TPCD_TIME0_COLLISION);
}

START_TEST(a_triggers_collision_is_not_a_larger_one_of_the_pile_up)
{
    scene *s = new_scene();
    s->frame.triggered = true;
    s->frame.time0 = SCENE_TIME0;
    add_collision(s, 12, VERTEX_Z, SCENE_TIME0);
    add_collision(s, 2 * 14, -1, SCENE_TIME0 + 30);
    run(s);
    ck_assert_uint_eq(s->result.collisions.count, 1);
    ck_assert_double_eq_tol(*s->result.collisions.z, VERTEX_Z, 0.2);
}

static int twelvefold_at_the_vertex(const scene *s, uint32_t track)
{
    const int32_t collision = s->result.tracks.collision[track];
    return collision >= 0 && s->result.collisions.z[collision] > 0 ? 12 : 1;
}

/* As a large collision's secondaries do, these have its time and another z. */
START_TEST(a_few_tracks_at_a_large_collisions_time_are_no_collision)
{
    scene *s = new_scene();
    s->config.attach = false;
    add_collision(s, 108, VERTEX_Z, SCENE_TIME0);
    add_collision(s, 18, -12, SCENE_TIME0);
    run(s);
    ck_assert_uint_eq(s->result.collisions.count, 2);
    give_copies(s, twelvefold_at_the_vertex);
    run(s);
    ck_assert_uint_eq(s->result.collisions.count, 1);
}

START_TEST(a_secondary_takes_the_time_of_a_collision_that_stands_alone)
{
    scene *s = new_scene();
    add_collision(s, 3 * PRIMARIES, VERTEX_Z, SCENE_TIME0);
    add_helix(s, (helix){.qpt = 1, .phi = 0.1, .tgl = 1.5, .z = VERTEX_Z + 1, .y = 4});
    const tpcd_tracks *t = run(s);
    const uint32_t last = t->count - 1;
    ck_assert_double_eq_tol(t->qpt[last], 1, 0.1);
    ck_assert_int_eq(t->collision[last], 0);
    ck_assert_double_eq_tol(t->time0[last], SCENE_TIME0, 0.2);
    ck_assert(t->constrained_chi2[last] < 0 || t->constrained_chi2[last] > 30);
}

/* The scene has no scattering, and its clusters are smeared by about their assumed errors. */
START_TEST(the_constrained_state_is_better_and_says_by_how_much)
{
    enum { TRACKS = 180 };
    const double qpt = 0.3, tgl = 0.4;
    scene *s = new_scene();
    s->config.wall_thickness = 0;
    s->config.radiation_length = 1e9F;
    s->smear_cm = 0.11;
    s->frame.triggered = true;
    s->frame.time0 = SCENE_TIME0;
    for (int i = 0; i < TRACKS; i++)
        add_helix(s, (helix){qpt, 2 * M_PI * i / TRACKS, i % 2 ? tgl : -tgl, .z = VERTEX_Z});
    const tpcd_tracks *t = run(s);
    double free = 0, bound = 0, pulls[3] = {0}, chi2 = 0, count = 0;
    for (size_t i = 0; i < t->count; i++) {
        if (t->constrained_chi2[i] < 0 || clusters_on(t, (uint32_t)i) < 120)
            continue;
        const float *cov = t->constrained_cov + TPCD_CONSTRAINED_COV_SIZE * i;
        free += pow(t->qpt[i] - qpt, 2);
        bound += pow(t->constrained_qpt[i] - qpt, 2);
        pulls[0] += pow(remainder(t->constrained_phi[i], 2 * M_PI / TRACKS), 2) / cov[0];
        pulls[1] += pow(fabsf(t->constrained_tgl[i]) - tgl, 2) / cov[2];
        pulls[2] += pow(t->constrained_qpt[i] - qpt, 2) / cov[5];
        chi2 += t->constrained_chi2[i];
        count++;
    }
    ck_assert_double_gt(count, 0.7 * TRACKS);
    ck_assert_double_lt(sqrt(bound / free), 0.5);
    for (int i = 0; i < 3; i++)
        ck_assert_double_eq_tol(sqrt(pulls[i] / count), 1, 0.35);
    ck_assert_double_eq_tol(chi2 / count, 2, 0.8);
}

void add_collision_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_collision_is_found_with_any_bins_and_with_a_trigger, 0, 4);
    tcase_add_test(tests, a_triggers_collision_is_not_a_larger_one_of_the_pile_up);
    tcase_add_test(tests, a_few_tracks_at_a_large_collisions_time_are_no_collision);
    tcase_add_test(tests, a_secondary_takes_the_time_of_a_collision_that_stands_alone);
    tcase_add_test(tests, the_constrained_state_is_better_and_says_by_how_much);
}
