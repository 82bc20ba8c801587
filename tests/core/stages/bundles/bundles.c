/* Stiff tracks whose clusters merge, against the helices that made them. */
#include "tests/core/scene.h"

#define QPT 0.1
#define PHI 0.15
#define TGL 0.3
static const double ADC_PER_CM = 125; /* of a row's pitch: a stiff pion's typical charge */

/* Gives the clusters from `first` on the charge of so many particles. */
static void ionise(scene *s, uint32_t first, double particles)
{
    for (uint32_t i = first; i < s->clusters.count; i++)
        s->clusters.qtot[i] = (float)(particles * ADC_PER_CM * exp(0.6 * gauss(&s->seed)) *
                                      s->config.row[s->clusters.row[i]].pitch);
}

/* As the cluster finder does, makes one of two clusters that have no valley between them. That
 * takes a distance of about a cm, and depends on their charges. */
static void merge_clusters(scene *s)
{
    const tpcd_clusters c = s->clusters;
    const double cm_per_bin = s->config.drift_velocity * s->config.bin_us;
    for (uint32_t i = 0; i < c.count; i++)
        for (uint32_t k = i + 1; k < c.count && c.qtot[i] > 0; k++) {
            const float pads = c.pad[k] - c.pad[i], bins = c.time[k] - c.time[i];
            if (c.row[k] != c.row[i] || c.sector[k] != c.sector[i] || c.qtot[k] == 0 ||
                hypot(pads * s->config.row[c.row[i]].pad_width, bins * cm_per_bin) >
                    0.7 + 0.6 * uniform(&s->seed))
                continue;
            c.qtot[i] += c.qtot[k];
            c.pad[i] += pads * c.qtot[k] / c.qtot[i];
            c.time[i] += bins * c.qtot[k] / c.qtot[i];
            c.qtot[k] = 0;
        }
    s->clusters.count = 0;
    for (uint32_t i = 0; i < c.count; i++)
        if (c.qtot[i] > 0)
            add_cluster(s, c.sector[i], c.row[i], c.pad[i], c.time[i], c.qtot[i]);
}

static scene *scene_of(const helix *helices, size_t count)
{
    scene *s = new_scene();
    s->smear_cm = 0.12;
    for (size_t i = 0; i < count; i++)
        add_helix(s, helices[i]);
    ionise(s, 0, 1);
    merge_clusters(s);
    s->frame.triggered = true;
    s->frame.time0 = SCENE_TIME0;
    return s;
}

/* The track that has half of the rows and starts on the helix, within half a pad and three of
 * its errors in q/pT; or -1. */
static int track_of(const scene *s, helix h)
{
    const tpcd_tracks *t = &s->result.tracks;
    for (uint32_t i = 0; i < t->count; i++) {
        double at[5];
        true_state(s, h, t->alpha[i], t->x[i], at);
        if (2 * (int)clusters_on(t, i) > s->config.rows && row_on(s, i, 0) < 15 &&
            hypot(t->y[i] - at[0], t->z[i] - at[1]) < 0.2 &&
            fabs(t->qpt[i] - at[4]) < 3 * sqrtf(t->cov[i * TPCD_COV_SIZE + TPCD_COV_SIZE - 1]))
            return (int)i;
    }
    return -1;
}

static const helix PAIRS[][2] = {
    {{.qpt = QPT, .phi = PHI, .tgl = TGL}, {.qpt = QPT, .phi = PHI + 0.006, .tgl = TGL}},
    {{.qpt = QPT, .phi = PHI, .tgl = -TGL}, {.qpt = QPT, .phi = PHI, .tgl = -TGL - 0.006}},
    {{.qpt = QPT, .phi = PHI, .tgl = TGL},
     {.qpt = QPT - 0.035, .phi = PHI + 0.001, .tgl = TGL + 0.003}},
    {{.qpt = 0.4, .phi = 0.07, .tgl = TGL},
     {.qpt = 0.4, .phi = 0.074, .tgl = TGL + 0.004}}, /* they change sector */
};

START_TEST(close_tracks_get_their_own_parts_of_the_clusters)
{
    const helix *pair = PAIRS[_i];
    const float alone_dedx = *run(scene_of(pair, 1))->dedx;
    scene *s = scene_of(pair, 2);
    const tpcd_tracks *t = run(s);
    ck_assert_uint_eq(t->count, 2);
    for (int i = 0; i < 2; i++) {
        const int track = track_of(s, pair[i]);
        ck_assert_int_ge(track, 0);
        ck_assert_double_eq_tol(t->dedx[track], alone_dedx, 0.25 * alone_dedx);
    }
    ck_assert_int_ne(track_of(s, pair[0]), track_of(s, pair[1]));
    ck_assert_uint_eq(s->result.clusters.count, s->clusters.count);
    ck_assert_uint_ge(s->result.counter[TPCD_COUNT_strands] + s->result.counter[TPCD_COUNT_twins],
                      2);
    s->config.find_kinks = false;
    run(s);
    ck_assert(track_of(s, pair[0]) >= 0 && track_of(s, pair[1]) >= 0);
    s->config.resolve_bundles = false;
    run(s);
    ck_assert(track_of(s, pair[0]) < 0 || track_of(s, pair[1]) < 0);
}

START_TEST(a_pair_that_hardly_parts_gives_a_twin)
{
    const helix pair[] = {{.qpt = QPT, .phi = PHI, .tgl = TGL},
                          {.qpt = QPT, .phi = PHI + 0.0036, .tgl = TGL}};
    scene *s = scene_of(pair, 2);
    ck_assert_uint_eq(run(s)->count, 2);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_twins], 1);
    ck_assert_double_gt(fabsf(s->result.tracks.outer_y[0] - s->result.tracks.outer_y[1]), 0.6);
}

START_TEST(charge_alone_makes_no_twin)
{
    scene *s = new_scene();
    s->smear_cm = 0.08;
    for (int i = 0; i < 18; i++)
        add_helix(s, (helix){.qpt = QPT, .phi = PHI + i * SECTOR_ANGLE, .tgl = TGL});
    ionise(s, 0, _i ? 4 : 2);
    ck_assert_uint_eq(run(s)->count, 18);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_strands], 0);
}

/* Its axis runs on within the other's clusters, which have the charge of one. */
START_TEST(a_track_that_starts_late_is_not_extended_along_its_neighbour)
{
    enum { FIRST_ROW = 100 };
    scene *s = new_scene();
    add_helix(s, (helix){.qpt = QPT, .phi = PHI + 0.0075, .tgl = TGL});
    clear_rows(s, 0, FIRST_ROW - 1);
    add_helix(s, (helix){.qpt = QPT, .phi = PHI, .tgl = TGL});
    ionise(s, 0, 1);
    ck_assert_uint_eq(run(s)->count, 2);
    ck_assert_int_eq(row_on(s, 0, 0) + row_on(s, 1, 0), FIRST_ROW);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_strands], 0);
}

START_TEST(too_many_strands_are_counted_and_stay_tracks)
{
    enum { PAIRS_MADE = 36 };
    helix helices[2 * PAIRS_MADE];
    for (int i = 0; i < 2 * PAIRS_MADE; i++)
        helices[i] =
            (helix){.qpt = QPT,
                    .phi = PHI + (i % PAIRS_MADE) * SECTOR_ANGLE + (i >= PAIRS_MADE) * 0.011,
                    .tgl = i % PAIRS_MADE < 18 ? TGL : -TGL};
    scene *s = scene_of(helices, TPCD_LENGTH(helices));
    ck_assert_uint_eq(run(s)->count, TPCD_LENGTH(helices));
    ck_assert_uint_gt(s->result.counter[TPCD_COUNT_capped_strands], 0);
}

/* Tracks of many momenta cross each other in the middle of the chamber, and spread in z. */
START_TEST(too_many_neighbours_are_counted)
{
    enum { TRACKS = 16 };
    scene *s = new_scene();
    for (int i = 0; i < TRACKS; i++) {
        const double qpt = 0.08 * (i - TRACKS / 2.0);
        add_helix(s, (helix){.qpt = qpt, .phi = PHI - 0.124 * qpt, .tgl = TGL});
    }
    run(s);
    ck_assert_uint_gt(s->result.counter[TPCD_COUNT_capped_bundle_neighbours], 0);
}

START_TEST(too_many_stiff_tracks_at_one_time_are_counted)
{
    enum { TRACKS = 18 * 16 };
    scene *s = new_scene();
    s->config.rows = 60;
    for (int i = 0; i < TRACKS; i++)
        add_helix(
            s, (helix){.qpt = QPT, .phi = 0.02 + (i % 18) * SECTOR_ANGLE + i * 0.001, .tgl = TGL});
    run(s);
    ck_assert_uint_gt(s->result.counter[TPCD_COUNT_capped_bundle_searches], 0);
}

void add_bundle_tests(TCase *tests)
{
    tcase_add_loop_test(tests, close_tracks_get_their_own_parts_of_the_clusters, 0,
                        TPCD_LENGTH(PAIRS));
    tcase_add_test(tests, a_pair_that_hardly_parts_gives_a_twin);
    tcase_add_loop_test(tests, charge_alone_makes_no_twin, 0, 2);
    tcase_add_test(tests, a_track_that_starts_late_is_not_extended_along_its_neighbour);
    tcase_add_test(tests, too_many_strands_are_counted_and_stay_tracks);
    tcase_add_test(tests, too_many_neighbours_are_counted);
    tcase_add_test(tests, too_many_stiff_tracks_at_one_time_are_counted);
}
