/* The fit: its states, its options, and what it does with bad clusters. */
#include "core/stages/fit/passes.h"
#include "tests/core/scene.h"

enum { Y, Z, SNP, TGL, QPT, PARAMETERS };

static const int DIAGONAL[PARAMETERS] = {0, 2, 5, 9, 14};
static const helix STIFF = {.qpt = 0.2, .phi = SECTOR_ANGLE / 2, .tgl = 0.4};

static void assert_state(const scene *s, helix h, float alpha, float x, const float *state,
                         const float *cov)
{
    double truth[PARAMETERS];
    true_state(s, h, alpha, x, truth);
    for (int i = 0; i < PARAMETERS; i++)
        ck_assert_double_eq_tol(state[i], truth[i], 2 * sqrt((double)cov[DIAGONAL[i]]));
}

static void assert_inner_state(const scene *s, helix h)
{
    const tpcd_tracks *t = &s->result.tracks;
    assert_state(s, h, *t->alpha, *t->x, (float[]){*t->y, *t->z, *t->snp, *t->tgl, *t->qpt},
                 t->cov);
}

/* Fits the clusters at these positions, or with NULL all. */
static bool try_fit(scene *s, const uint32_t *positions, uint32_t count)
{
    uint32_t all[2 * TPCD_MAX_ROWS];
    for (uint32_t i = 0; i < count; i++)
        all[i] = positions ? positions[i] : count - 1 - i;
    s->frame.given_tracks = &(tpcd_given_tracks){1, (uint32_t[]){0, count}, all};
    const bool done = try_run(s);
    s->frame.given_tracks = NULL;
    return done;
}

static const tpcd_tracks *fit_all(scene *s)
{
    ck_assert_msg(try_fit(s, NULL, s->clusters.count), "%s", s->error.text);
    return &s->result.tracks;
}

START_TEST(both_states_lie_on_the_helix_at_the_end_clusters)
{
    static const helix helices[] = {{.qpt = 0.2, .phi = 0.1, .tgl = 0.4},
                                    {.qpt = -3, .phi = 3.2, .tgl = -0.2},
                                    {.qpt = 4.5, .phi = -2, .tgl = 1.3}};
    scene *s = new_scene();
    s->smear_cm = 0.02;
    add_helix(s, helices[_i]);
    const tpcd_tracks *t = run(s);
    ck_assert(t->count == 1 && t->ndf[0] == 2 * (int)clusters_on(t, 0) - 5 && t->legs[0] == 1);
    ck_assert(*t->x == s->config.row[row_on(s, 0, 0)].x &&
              *t->outer_x == s->config.row[row_on(s, 0, -1)].x);
    ck_assert(*t->time0_source == TPCD_TIME0_ASSUMED && *t->collision == -1 && *t->sigma_time0 > 1);
    ck_assert_double_eq_tol(*t->time0, SCENE_TIME0, 0.2);
    assert_inner_state(s, helices[_i]);
    assert_state(s, helices[_i], *t->outer_alpha, *t->outer_x,
                 (float[]){*t->outer_y, *t->outer_z, *t->outer_snp, *t->outer_tgl, *t->outer_qpt},
                 t->outer_cov);
}

START_TEST(a_trigger_fixes_time0_and_so_z)
{
    scene *s = new_scene();
    helix displaced = STIFF;
    displaced.z = 40;
    add_helix(s, displaced);
    ck_assert_double_eq_tol(*run(s)->time0, SCENE_TIME0 - 40 / (2.58 * 0.1996), 0.5);
    s->frame.triggered = true;
    s->frame.time0 = SCENE_TIME0;
    const tpcd_tracks *t = run(s);
    ck_assert(*t->time0 == SCENE_TIME0 && *t->time0_source == TPCD_TIME0_TRIGGER &&
              *t->sigma_time0 == 0);
    assert_inner_state(s, displaced);
}

START_TEST(the_reference_plane_is_in_the_sector_that_holds_the_track)
{
    const helix h = {.qpt = 3, .phi = -0.24, .tgl = 0.2};
    scene *s = new_scene();
    add_helix(s, h);
    clear_rows(s, 0, 45);
    const float alpha = *run(s)->alpha;
    s->config.to_reference = true;
    const tpcd_tracks *t = run(s);
    ck_assert(*t->x == 83);
    ck_assert_double_eq_tol(*t->alpha, alpha - SECTOR_ANGLE, 1e-6);
    assert_inner_state(s, h);
}

START_TEST(material_widens_the_errors_and_more_so_for_a_slow_proton)
{
    scene *s = new_scene();
    add_helix(s, (helix){.qpt = 2.5, .phi = 0, .tgl = 0.1});
    for (uint32_t i = 0; i < s->clusters.count; i++)
        s->clusters.qtot[i] = 450 * s->config.row[s->clusters.row[i]].pitch;
    const tpcd_tracks *t = run(s);
    ck_assert_int_eq(*t->species, 2212);
    const float as_proton = t->cov[DIAGONAL[TGL]];
    s->config.fit_mass = false;
    const float as_pion = run(s)->cov[DIAGONAL[TGL]];
    s->config.fit_material = false;
    ck_assert(as_proton > 2 * as_pion && as_pion > 2 * run(s)->cov[DIAGONAL[TGL]]);
}

START_TEST(dedx_follows_the_charge_by_chamber_and_the_configured_gain)
{
    scene *s = new_scene();
    s->config.attachment = 0;
    add_helix(s, (helix){.qpt = 0.01, .phi = SECTOR_ANGLE / 2, .tgl = _i ? 0.9 : 0.1});
    for (uint32_t i = 0; i < s->clusters.count; i++)
        s->clusters.qtot[i] = 1000 * s->config.row[s->clusters.row[i]].pitch;
    const tpcd_tracks *t = run(s);
    const float inner = t->dedx_chambers[1], outer = t->dedx_chambers[3];
    ck_assert_double_eq_tol(*t->dedx, inner, 0.05 * inner);
    for (uint32_t i = 0; i < s->clusters.count; i++)
        s->clusters.qtot[i] *= s->config.row[s->clusters.row[i]].pitch > 1.4F ? 2 : 1;
    t = run(s);
    const float dedx = *t->dedx;
    ck_assert_double_eq_tol(t->dedx_chambers[1], inner, 0.1);
    ck_assert_double_eq_tol(t->dedx_chambers[3], 2 * outer, 0.03 * outer);
    s->config.gain *= 2;
    ck_assert_double_eq_tol(*run(s)->dedx, dedx / 2, 1);
}

START_TEST(an_outlier_is_rejected_and_listed)
{
    enum { ROW = 70 };
    scene *s = new_scene();
    add_helix(s, STIFF);
    s->clusters.pad[ROW] += 2;
    const tpcd_tracks *t = fit_all(s);
    ck_assert(t->first_rejected[1] == 1 && *t->rejected == ROW && clusters_on(t, 0) == 151 &&
              t->best_track[ROW] == 0);
    const float chi2 = *t->chi2;
    s->config.reject_outliers = false;
    ck_assert(clusters_on(fit_all(s), 0) == 152 && *t->chi2 > chi2 + 50);
}

START_TEST(two_clusters_on_a_row_count_as_their_weighted_mean)
{
    scene *s = new_scene();
    s->smear_cm = 0;
    const uint32_t rows = add_helix(s, STIFF);
    tpcd_clusters *c = &s->clusters;
    for (uint32_t i = 0; i < rows; i++) {
        add_cluster(s, c->sector[i], c->row[i], c->pad[i] - 0.6, c->time[i], SIGNAL_ADC / 3.0);
        c->pad[i] += 0.2F;
    }
    const tpcd_tracks *t = fit_all(s);
    ck_assert(clusters_on(t, 0) == 2 * rows && *t->ndf == 2 * (int)rows - 5);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_fit_double_rows], rows);
    ck_assert_double_lt(*t->chi2, 1);
    assert_inner_state(s, STIFF);
}

START_TEST(a_fit_that_rejects_too_much_runs_again_without_cuts)
{
    scene *s = new_scene();
    s->smear_cm = 1;
    add_helix(s, STIFF);
    ck_assert_uint_eq(clusters_on(fit_all(s), 0), s->clusters.count);
    ck_assert(s->result.counter[TPCD_COUNT_fit_retries] == 1 &&
              s->result.counter[TPCD_COUNT_fit_failures] == 0);
}

START_TEST(a_list_that_is_no_track_fails_twice_or_gives_finite_numbers)
{
    uint64_t failures = 0;
    scene *s = new_scene();
    for (int trial = 0; trial < 50; trial++) {
        s->clusters.count = 0;
        for (int row = 0; row < 3 + trial; row++)
            add_cluster(s, (int)(uniform(&s->seed) * (trial % 2 ? 36 : 1)), row,
                        60 * uniform(&s->seed), 500 * uniform(&s->seed), SIGNAL_ADC);
        const tpcd_tracks *t = fit_all(s);
        failures += s->result.counter[TPCD_COUNT_fit_failures];
        ck_assert_uint_eq(t->count + s->result.counter[TPCD_COUNT_fit_failures], 1);
#define ASSERT_FINITE(type, name, values)                                                          \
    for (size_t i = 0; i < (size_t)t->count * (values); i++)                                       \
        ck_assert_msg(isfinite((double)t->name[i]), #name);
        TPCD_TRACK_COLUMNS(ASSERT_FINITE)
    }
    ck_assert_uint_gt(failures, 10);
}

START_TEST(a_bad_list_is_refused_by_name_and_the_next_frame_runs)
{
    static const struct {
        uint32_t count, positions[3];
        const char *cause;
    } cases[] = {{2, {0, 1}, "has 2 clusters"},
                 {3, {0, 1, 999}, "names cluster 999, and"},
                 {3, {5, 1, 5}, "cluster 5 twice"},
                 {3, {0, 1, 2}, "on row 0"}};
    scene *s = new_scene();
    add_helix(s, STIFF);
    add_cluster(s, 0, 0, 1, 1, SIGNAL_ADC);
    add_cluster(s, 0, 0, 1, 9, SIGNAL_ADC);
    ck_assert(!try_fit(s, cases[_i].positions, cases[_i].count));
    ck_assert_msg(strstr(s->error.text, cases[_i].cause), "%s", s->error.text);
    ck_assert_uint_eq(run(s)->count, 1);
}

/* Side A sees the track 3 mm to one side, as a misaligned end plate would. */
START_TEST(errors_added_at_the_electrode_absorb_a_shift)
{
    scene *s = new_scene();
    s->config.reject_outliers = false;
    add_helix(s, (helix){.qpt = 0.1, .phi = SECTOR_ANGLE / 2, .tgl = 0.1, .z = -14});
    for (uint32_t i = 0; i < s->clusters.count; i++)
        s->clusters.pad[i] += s->clusters.sector[i] == 0 ? 0.5F : 0;
    const tpcd_tracks *t = fit_all(s);
    const float stiff_chi2 = *t->chi2;
    s->config.electrode_sigma_y = 1;
    fit_all(s);
    ck_assert_double_lt(*t->chi2, stiff_chi2 - 30);
    const float plain_chi2 = *t->chi2, plain_variance = t->cov[DIAGONAL[QPT]];
    s->config.electrode_correlated = true;
    fit_all(s);
    ck_assert_double_lt(*t->chi2, stiff_chi2 - 30);
    ck_assert(*t->chi2 != plain_chi2 && t->cov[DIAGONAL[QPT]] < plain_variance);
}

/* The second helix has only a few clusters on side C. */
START_TEST(a_given_list_across_the_electrode_gets_its_time_without_bias)
{
    enum { TRIALS = 20 };
    scene *s = new_scene();
    double sum = 0;
    for (int i = 0; i < TRIALS; i++) {
        s->clusters.count = 0;
        const double crossing_cm = (_i ? 87 : 160) + 0.1 * i;
        add_helix(
            s, (helix){.qpt = 0.1, .phi = SECTOR_ANGLE / 2, .tgl = 0.6, .z = -0.6 * crossing_cm});
        const tpcd_tracks *t = fit_all(s);
        ck_assert_int_eq(*t->time0_source, TPCD_TIME0_ELECTRODE);
        ck_assert_double_eq_tol(*t->time0, SCENE_TIME0, _i ? 0.3 : 0.15);
        sum += *t->time0 - SCENE_TIME0;
    }
    ck_assert_double_eq_tol(sum / TRIALS, 0, 0.05);
}

/* A deuteron and an alpha particle of one rigidity have nearly the same speed. */
START_TEST(helium_loses_twice_the_rigidity_that_a_deuteron_does)
{
    tpcd_config config;
    static tpcd_detector detector;
    tpcd_config_preset(&config, "alice");
    tpcd_detector_init(&detector, &config);
    const tpcd_track t = {.qpt = 1.5F, .tgl = 0.3F};
    const tpcd_material deuteron =
                            tpcd_fit_material(&detector, t, tpcd_mass_of(TPCD_SPECIES_deuteron)),
                        alpha = tpcd_fit_material(&detector, t, tpcd_mass_of(TPCD_SPECIES_alpha));
    ck_assert_double_eq_tol(alpha.qpt_growth / deuteron.qpt_growth, 2, 0.05);
    ck_assert_double_eq_tol(alpha.tgl_variance / deuteron.tgl_variance, 1, 0.02);
}

void add_fit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, both_states_lie_on_the_helix_at_the_end_clusters, 0, 3);
    tcase_add_test(tests, a_trigger_fixes_time0_and_so_z);
    tcase_add_test(tests, the_reference_plane_is_in_the_sector_that_holds_the_track);
    tcase_add_test(tests, material_widens_the_errors_and_more_so_for_a_slow_proton);
    tcase_add_loop_test(tests, dedx_follows_the_charge_by_chamber_and_the_configured_gain, 0, 2);
    tcase_add_test(tests, an_outlier_is_rejected_and_listed);
    tcase_add_test(tests, two_clusters_on_a_row_count_as_their_weighted_mean);
    tcase_add_test(tests, a_fit_that_rejects_too_much_runs_again_without_cuts);
    tcase_add_test(tests, a_list_that_is_no_track_fails_twice_or_gives_finite_numbers);
    tcase_add_loop_test(tests, a_bad_list_is_refused_by_name_and_the_next_frame_runs, 0, 4);
    tcase_add_loop_test(tests, a_given_list_across_the_electrode_gets_its_time_without_bias, 0, 2);
    tcase_add_test(tests, helium_loses_twice_the_rigidity_that_a_deuteron_does);
    tcase_add_test(tests, errors_added_at_the_electrode_absorb_a_shift);
}
