/* Decays in flight, against the helices that made them. */
#include "core/model/calibration.h"
#include "tests/core/scene.h"

static const helix MOTHER = {.qpt = 1.5, .phi = 0.05, .tgl = 0.4};

typedef struct {
    int last_row;      /* of the mother */
    double qpt_factor; /* the daughter's over the mother's */
    double turn, dip;  /* added to the azimuth and to tgl */
    double bz;
} decay;

typedef struct {
    double x, y, z, angle, qt;
    uint32_t clusters[2];
} true_kink;

static true_kink add_decay(scene *s, decay d)
{
    const double alpha = SECTOR_ANGLE / 2;
    const double x = (s->config.row[d.last_row].x + s->config.row[d.last_row + 1].x) / 2;
    double at[5];
    s->config.bz = (float)d.bz;
    true_state(s, MOTHER, alpha, x, at);
    add_helix(s, MOTHER);
    clear_rows(s, d.last_row + 1, TPCD_MAX_ROWS);
    const double tgl = MOTHER.tgl + d.dip;
    true_kink k = {x * cos(alpha) - at[0] * sin(alpha),
                   x * sin(alpha) + at[0] * cos(alpha),
                   at[1],
                   acos((cos(d.turn) + tgl * MOTHER.tgl) / hypot(1, tgl) / hypot(1, MOTHER.tgl)),
                   0,
                   {s->clusters.count, 0}};
    const helix daughter = {.qpt = MOTHER.qpt * d.qpt_factor,
                            .phi = alpha + asin(at[2]) + d.turn,
                            .tgl = tgl,
                            .x = k.x,
                            .y = k.y,
                            .z = k.z};
    k.clusters[1] = add_helix(s, daughter);
    k.qt = sin(k.angle) * hypot(1, tgl) / daughter.qpt;
    return k;
}

static const decay DECAYS[] = {
    {80, 1.25, 0.03, 0.02, -5}, /* a pion's, which the tracker runs through */
    {80, 1.25, -0.03, 0.03, 5}, {70, 1.8, 0.35, -0.3, -5}, /* a kaon's */
    {20, 1.5, 0.1, 0.2, -5},   /* a mother that is too short to be a track alone */
    {130, 1.5, -0.1, 0.2, -5}, /* and such a daughter */
};

START_TEST(a_decay_gives_two_tracks_and_their_vertex)
{
    scene *s = new_scene();
    const true_kink wanted = add_decay(s, DECAYS[_i]);
    s->frame.triggered = true;
    s->frame.time0 = SCENE_TIME0;
    const tpcd_tracks *t = run(s);
    const tpcd_kinks *k = &s->result.kinks;
    ck_assert_uint_eq(t->count, 2);
    ck_assert_uint_eq(k->count, 1);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_kinks], 1);
    ck_assert_int_eq(row_on(s, *k->mother, 0), 0);
    ck_assert_double_eq_tol(clusters_on(t, *k->mother), wanted.clusters[0], 4);
    ck_assert_double_eq_tol(clusters_on(t, *k->daughter), wanted.clusters[1], 4);
    ck_assert_double_lt(hypot(hypot(*k->x - wanted.x, *k->y - wanted.y), *k->z - wanted.z), 2.5);
    ck_assert_double_eq_tol(*k->angle, wanted.angle, 0.012);
    ck_assert_double_eq_tol(*k->qt, wanted.qt, 0.005 + 0.3 * wanted.qt);
    ck_assert_double_lt(*k->chi2, 12);
}

/* The pion's and the muon's paths stay within a cluster's error of each other for many rows. */
START_TEST(the_legs_of_a_slight_kink_keep_few_of_each_others_clusters)
{
    enum { DECAYS_MADE = 24 };
    int wrong = 0, left_out = 0;
    for (int i = 0; i < DECAYS_MADE; i++) {
        scene *s = new_scene();
        s->seed += (uint64_t)i;
        s->smear_cm = 0.1;
        const int last_row = 40 + 3 * i;
        add_decay(s, (decay){last_row, 1.4, i % 2 ? 0.02 : -0.02, 0.015, -5});
        run(s);
        ck_assert_uint_eq(s->result.kinks.count, 1);
        const int end = row_on(s, *s->result.kinks.mother, -1);
        const int start = row_on(s, *s->result.kinks.daughter, 0);
        wrong += TPCD_MAX(end - last_row, 0) + TPCD_MAX(last_row + 1 - start, 0);
        left_out += start - end - 1;
    }
    ck_assert_int_le(wrong, DECAYS_MADE);
    ck_assert_int_le(left_out, 5 * DECAYS_MADE);
}

static void put_beam_on_first_track(scene *s, const tpcd_tracks *t)
{
    const double radius = 1 / (-2.99792458e-4 * s->config.bz * *t->qpt), alpha = *t->alpha;
    const double x = *t->x - radius * *t->snp, y = *t->y + radius * sqrtf(1 - *t->snp * *t->snp);
    const double nearest = 1 - fabs(radius) / hypot(x, y);
    s->config.beam_x = (float)(nearest * (x * cos(alpha) - y * sin(alpha)));
    s->config.beam_y = (float)(nearest * (x * sin(alpha) + y * cos(alpha)));
}

/* Both parts of this decay lie nearly on one helix, but that misses the beam line. The same
 * clusters are seldom taken for one where the beam line lies on that helix. */
START_TEST(a_faint_break_counts_if_only_the_inner_part_points_to_the_beam_line)
{
    int pointing = 0, elsewhere = 0;
    for (int i = 0; i < 24; i++) {
        scene *s = new_scene();
        s->seed += (uint64_t)i;
        s->smear_cm = 0.1;
        add_decay(s, (decay){45, 1.3, 0.006, 0, -5});
        pointing += run(s)->count == 2;
        s->config.find_kinks = false;
        put_beam_on_first_track(s, run(s));
        s->config.find_kinks = true;
        elsewhere += run(s)->count == 2;
    }
    ck_assert_int_ge(pointing, elsewhere + 4);
}

START_TEST(with_kinks_off_a_track_runs_through_a_decay)
{
    scene *s = new_scene();
    add_decay(s, (decay){80, 1.1, 0.015, 0.01, -5});
    ck_assert_uint_eq(run(s)->count, 2);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_breaks], 1);
    s->config.find_kinks = false;
    ck_assert_uint_eq(run(s)->count, 1);
    ck_assert_uint_eq(s->result.kinks.count, 0);
}

START_TEST(with_no_field_a_bend_may_be_scattering)
{
    scene *s = new_scene();
    add_decay(s, (decay){80, 1, 0.012, 0.008, 0});
    ck_assert_uint_eq(run(s)->count, 1);
    ck_assert_uint_eq(s->result.kinks.count, 0);
}

START_TEST(tracks_that_miss_each_other_are_no_kink)
{
    scene *s = new_scene();
    const true_kink k = add_decay(s, (decay){70, 1.5, 0.3, 0, -5});
    for (uint32_t i = k.clusters[0]; i < s->clusters.count; i++)
        s->clusters.time[i] += 6;
    ck_assert_uint_eq(run(s)->count, 2);
    ck_assert_uint_eq(s->result.kinks.count, 0);
}

START_TEST(whole_tracks_stay_whole)
{
    enum { TRACKS = 150 };
    scene *s = new_scene();
    s->smear_cm = 0.12;
    for (int i = 0; i < TRACKS; i++)
        add_helix(s, (helix){.qpt = 4 * uniform(&s->seed) - 2,
                             .phi = 2 * M_PI * i / TRACKS,
                             .tgl = 0.1 + 0.8 * uniform(&s->seed)});
    run(s);
    ck_assert_uint_le(s->result.counter[TPCD_COUNT_breaks], 2);
    ck_assert_uint_eq(s->result.kinks.count, 0);
}

/* A distortion that no map corrects bends every track on the inner rows. */
START_TEST(breaks_that_most_tracks_have_are_no_decays)
{
    enum { BENT_ROWS = 50 };
    const uint32_t tracks = _i ? 54 : 9;
    scene *s = new_scene();
    for (uint32_t i = 0; i < tracks; i++)
        add_helix(s, (helix){.qpt = 0.5, .phi = 0.1 + i * SECTOR_ANGLE, .tgl = 0.2 + 0.01 * i});
    for (uint32_t i = 0; i < s->clusters.count; i++)
        s->clusters.time[i] += 0.03F * (float)TPCD_MAX(BENT_ROWS - s->clusters.row[i], 0);
    ck_assert_uint_eq(run(s)->count, _i ? tracks : 2 * tracks);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_breaks_ignored], _i ? tracks : 0);
}

/* Gives side A's clusters, and the map that corrects them, a distortion in z. Like that of a space
 * charge, it grows with the drift and toward the inner rows. */
static void distort(scene *s)
{
    enum { RADII = 43 };
    static float shift[2][RADII][2][3];
    static const tpcd_distortion_map map = {RADII, 1, 2, 60, 270, shift[0][0][0]};
    static const tpcd_calibration calibration = {.distortions = &map};
    for (int i = 0; i < RADII; i++)
        shift[0][i][0][2] = 5 * expf(-0.08F * (float)i);
    const tpcd_config *c = &s->config;
    s->config.calibration = &calibration;
    for (uint32_t i = 0; i < s->clusters.count; i++) {
        const tpcd_row *row = &c->row[s->clusters.row[i]];
        const double y = (s->clusters.pad[i] - (row->pads - 1) / 2.0) * row->pad_width;
        const double drift_us = (s->clusters.time[i] - SCENE_TIME0) * c->bin_us - c->shaping_us;
        double moved[3];
        tpcd_distortion_at(
            c, 0, (double[]){row->x, y, c->drift_length - drift_us * c->drift_velocity}, moved);
        s->clusters.time[i] -= (float)(moved[2] / c->drift_velocity / c->bin_us);
    }
}

/* They lie near the electrode, but nothing shows that. */
START_TEST(secondaries_that_are_corrected_for_the_wrong_depth_stay_whole)
{
    enum { TRACKS = 9 };
    scene *s = new_scene();
    s->smear_cm = 0.1;
    for (int i = 0; i < TRACKS; i++) {
        const double phi = 2 * i * SECTOR_ANGLE;
        add_helix(s, (helix){.qpt = 1,
                             .phi = phi + 0.3,
                             .tgl = 0.05,
                             .z = 40 + 8 * i,
                             .x = 70 * cos(phi),
                             .y = 70 * sin(phi)});
    }
    distort(s);
    ck_assert_uint_eq(run(s)->count, TRACKS);
}

START_TEST(a_primarys_decay_is_found_among_distortions)
{
    scene *s = new_scene();
    add_decay(s, DECAYS[0]);
    distort(s);
    ck_assert_uint_eq(run(s)->count, 2);
    ck_assert_uint_eq(s->result.kinks.count, 1);
}

START_TEST(the_outer_state_stands_at_the_last_fitted_cluster)
{
    int rejected = 0;
    for (int i = 0; i < 30; i++) {
        scene *s = new_scene();
        s->smear_cm = 0;
        const uint32_t made =
            add_helix(s, (helix){.qpt = 0.01, .phi = SECTOR_ANGLE / 2, .tgl = 0.3});
        s->clusters.pad[made - 1] += 0.3F + 0.04F * (float)i;
        const tpcd_tracks *t = run(s);
        ck_assert_float_eq(*t->outer_x, s->config.row[row_on(s, 0, -1)].x);
        rejected += clusters_on(t, 0) < made;
    }
    ck_assert(rejected > 0 && rejected < 30);
}

void add_kink_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_decay_gives_two_tracks_and_their_vertex, 0, TPCD_LENGTH(DECAYS));
    tcase_add_test(tests, the_legs_of_a_slight_kink_keep_few_of_each_others_clusters);
    tcase_add_test(tests, a_faint_break_counts_if_only_the_inner_part_points_to_the_beam_line);
    tcase_add_test(tests, with_kinks_off_a_track_runs_through_a_decay);
    tcase_add_test(tests, with_no_field_a_bend_may_be_scattering);
    tcase_add_test(tests, tracks_that_miss_each_other_are_no_kink);
    tcase_add_test(tests, whole_tracks_stay_whole);
    tcase_add_loop_test(tests, breaks_that_most_tracks_have_are_no_decays, 0, 2);
    tcase_add_test(tests, secondaries_that_are_corrected_for_the_wrong_depth_stay_whole);
    tcase_add_test(tests, a_primarys_decay_is_found_among_distortions);
    tcase_add_test(tests, the_outer_state_stands_at_the_last_fitted_cluster);
}
