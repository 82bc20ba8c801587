/* The sector tracker, the extrapolation and the merger. */
#include "core/model/calibration.h"
#include "tests/core/scene.h"

#define COUNT(s, name) ((s)->result.counter[TPCD_COUNT_##name])

static const helix STIFF = {.qpt = 0.2, .phi = SECTOR_ANGLE / 2, .tgl = 0.4};

START_TEST(every_track_is_found_once_and_nearly_whole)
{
    enum { TRACKS = 100 };
    static const float fields[] = {-5.00668F, 5.00668F, 2, 0};
    scene *s = new_scene();
    s->config.bz = fields[_i];
    for (int i = 0; i < TRACKS; i++)
        add_helix(s, (helix){.qpt = (i % 2 ? 1 : -1) * (0.1 + 0.04 * i),
                             .phi = (i % 18 + 0.2 + 0.6 * uniform(&s->seed)) * SECTOR_ANGLE,
                             .tgl = (i % 3 ? 1 : -1) * (0.1 + 0.008 * i)});
    const tpcd_tracks *t = run(s);
    ck_assert_uint_eq(t->count, TRACKS);
    ck_assert_double_gt(t->first_cluster[TRACKS], 0.99 * s->clusters.count);
    for (uint32_t i = 0; i < TRACKS; i++) {
        ck_assert(i == 0 || fabsf(t->qpt[i]) >= fabsf(t->qpt[i - 1]));
        ck_assert((t->qpt[i] == 0) == (fields[_i] == 0) &&
                  (t->species[i] == 0) == (fields[_i] == 0));
    }
}

/* Inward or outward, to either neighbour, across the seam between sectors 17 and 0. The stretch
 * beyond the edge is too short to be found alone. */
START_TEST(extrapolation_gains_the_clusters_beyond_the_sector_edge)
{
    const bool inward = _i % 2;
    const double sign = _i / 2 ? 1 : -1, edge_radius = inward ? 97 : 238, qpt = inward ? 4.5 : 3;
    scene *s = new_scene();
    const uint32_t made =
        add_helix(s, (helix){.qpt = sign * qpt,
                             .phi = -sign * asin(1.501e-3 * qpt * edge_radius / 2),
                             .tgl = 0.3});
    if (inward)
        clear_rows(s, 110, 151);
    else
        clear_rows(s, 0, 60);
    ck_assert_uint_gt(made, s->clusters.count);
    const uint32_t with = clusters_on(run(s), 0);
    ck_assert_uint_ge(with, s->clusters.count - 1);
    ck_assert_uint_ge(inward ? COUNT(s, extrapolations_inward) : COUNT(s, extrapolations_outward),
                      1);
    const uint64_t gained = COUNT(s, extrapolated_clusters);

    s->config.extrapolate = false;
    const uint32_t without = clusters_on(run(s), 0);
    ck_assert_uint_ge(with, without + 5);
    ck_assert_uint_ge(gained, with - without);
    ck_assert_uint_eq(COUNT(s, extrapolations_tried) + COUNT(s, extrapolated_clusters), 0);
}

START_TEST(segments_merge_within_a_sector)
{
    scene *s = new_scene();
    add_helix(s, STIFF);
    clear_rows(s, 60, 85);
    ck_assert_uint_eq(clusters_on(run(s), 0), s->clusters.count);
    ck_assert(COUNT(s, segments) == 2 && COUNT(s, merges_within_sector) == 1);
}

START_TEST(segments_merge_between_sectors)
{
    scene *s = new_scene();
    s->config.extrapolate = false;
    add_helix(s, (helix){.qpt = 1, .phi = -0.11, .tgl = -0.5});
    ck_assert_uint_eq(clusters_on(run(s), 0), s->clusters.count);
    ck_assert(COUNT(s, segments) == 2 && COUNT(s, merges_between_sectors) == 1);
}

START_TEST(segments_of_different_particles_stay_apart)
{
    scene *s = new_scene();
    add_helix(s, STIFF);
    clear_rows(s, 60, 151);
    const uint32_t inner = s->clusters.count;
    add_helix(s, (helix){.qpt = 0.2,
                         .phi = STIFF.phi,
                         .tgl = STIFF.tgl,
                         .z = 3,
                         .x = 160 * cos(STIFF.phi),
                         .y = 160 * sin(STIFF.phi)});
    ck_assert_uint_gt(s->clusters.count, inner + 40);
    ck_assert_uint_eq(run(s)->count, 2);
}

START_TEST(a_crossing_of_the_electrode_gives_time0_even_before_the_frame)
{
    scene *s = new_scene();
    const helix crossing = {.qpt = 0.3,
                            .phi = SECTOR_ANGLE / 2,
                            .tgl = _i ? 0.1 : -0.1,
                            .z = _i ? -15 : 15,
                            .time0 = -123.4};
    add_helix(s, crossing);
    const tpcd_tracks *t = run(s);
    ck_assert_uint_eq(clusters_on(t, 0), s->clusters.count);
    ck_assert(t->sides[0] == 3 && t->time0_source[0] == TPCD_TIME0_ELECTRODE &&
              COUNT(s, merges_across_electrode) == 1);
    ck_assert_double_eq_tol(t->time0[0], crossing.time0, 0.15);
    ck_assert_double_eq_tol(t->z[0], crossing.z + t->x[0] * crossing.tgl, 0.15);

    s->config.merge_electrode = false;
    ck_assert(run(s)->count == 2 && t->sides[0] + t->sides[1] == 3);
}

START_TEST(dead_pads_are_no_misses)
{
    enum { FIRST_DEAD = 9, LAST_DEAD = 30 };
    static uint8_t status[36 * 152 * TPCD_MAX_PADS];
    scene *s = new_scene();
    add_helix(s, STIFF);
    clear_rows(s, FIRST_DEAD, LAST_DEAD);
    run(s);
    ck_assert_int_eq(row_on(s, 0, 0), LAST_DEAD + 1);

    memset(status + tpcd_pad_index(&s->config, 0, FIRST_DEAD, 0), TPCD_PAD_DEAD,
           (size_t)(LAST_DEAD + 1 - FIRST_DEAD) * TPCD_MAX_PADS);
    s->config.calibration = &(tpcd_calibration){.status = status};
    ck_assert_uint_eq(clusters_on(run(s), 0), s->clusters.count);
}

START_TEST(of_two_equal_candidates_the_first_wins)
{
    scene *s = new_scene();
    const uint32_t rows = add_helix(s, STIFF);
    const tpcd_clusters *c = &s->clusters;
    for (uint32_t i = 0; i < rows; i++)
        add_cluster(s, c->sector[i], c->row[i], c->pad[i], c->time[i], c->qtot[i]);
    const tpcd_tracks *t = run(s);
    ck_assert(t->count == 1 && clusters_on(t, 0) == rows);
    for (uint32_t i = 0; i < rows; i++)
        ck_assert(t->cluster[i] == 2 * i && t->attached[i] == 2 * i + 1);
}

START_TEST(a_short_track_is_published_only_if_it_is_soft)
{
    scene *s = new_scene();
    add_helix(s, (helix){.qpt = _i ? 6 : 1, .phi = _i ? -0.27 : 0.1, .tgl = 0.3});
    clear_rows(s, 20, 151);
    ck_assert_uint_eq(s->clusters.count, 20);
    ck_assert_uint_eq(run(s)->count, (uint32_t)_i);
    s->config.min_clusters = 20;
    ck_assert_uint_eq(run(s)->count, 1);
}

START_TEST(a_track_at_one_edge_of_the_widest_rows_attaches_nothing_at_the_other)
{
    enum { ROWS = 60, MISSED_ROW = 30, TIME = 300 };
    scene *s = new_scene();
    s->config.sides = s->config.sectors_per_side = 1;
    s->config.rows = ROWS;
    for (int row = 0; row < ROWS; row++) {
        s->config.row[row] = (tpcd_row){200 + (float)row, 1, 0.3F, TPCD_MAX_PADS, 0};
        if (row != MISSED_ROW)
            add_cluster(s, 0, row, TPCD_MAX_PADS - 2, TIME, SIGNAL_ADC);
    }
    add_cluster(s, 0, MISSED_ROW, 0.5, TIME, SIGNAL_ADC);
    add_cluster(s, 0, 10, 0.5, TIME, SIGNAL_ADC);
    add_cluster(s, 0, 20, TPCD_MAX_PADS - 4.5, TIME, SIGNAL_ADC);
    const tpcd_tracks *t = run(s);
    ck_assert_uint_eq(t->count, 1);
    ck_assert_uint_eq(t->first_attached[1], 1);
    ck_assert_int_eq(s->result.clusters.row[*t->attached], 20);
}

/* The second track goes on where the first would, if the pads wrapped round. */
START_TEST(a_track_that_leaves_the_widest_rows_takes_nothing_from_one_that_enters_opposite)
{
    enum { ROWS = 60, TIME = 100 };
    const double pads_per_row = 0.5, first_pad = TPCD_MAX_PADS - pads_per_row * ROWS / 2;
    scene *s = new_scene();
    s->config.sides = s->config.sectors_per_side = 1;
    s->config.rows = ROWS;
    for (int row = 0; row < ROWS; row++) {
        s->config.row[row] = (tpcd_row){200 + (float)row, 1, 0.3F, TPCD_MAX_PADS, 0};
        const double pad = fmod(first_pad + pads_per_row * row, TPCD_MAX_PADS);
        if (pad <= TPCD_MAX_PADS - 1)
            add_cluster(s, 0, row, pad, TIME, SIGNAL_ADC);
    }
    const tpcd_tracks *t = run(s);
    ck_assert_uint_eq(t->count, 2);
    ck_assert_uint_eq(t->first_cluster[2], s->clusters.count);
}

void add_tracking_tests(TCase *tests)
{
    tcase_add_test(tests,
                   a_track_that_leaves_the_widest_rows_takes_nothing_from_one_that_enters_opposite);
    tcase_add_test(tests, a_track_at_one_edge_of_the_widest_rows_attaches_nothing_at_the_other);
    tcase_add_loop_test(tests, every_track_is_found_once_and_nearly_whole, 0, 4);
    tcase_add_loop_test(tests, extrapolation_gains_the_clusters_beyond_the_sector_edge, 0, 4);
    tcase_add_test(tests, segments_merge_within_a_sector);
    tcase_add_test(tests, segments_merge_between_sectors);
    tcase_add_test(tests, segments_of_different_particles_stay_apart);
    tcase_add_loop_test(tests, a_crossing_of_the_electrode_gives_time0_even_before_the_frame, 0, 2);
    tcase_add_test(tests, dead_pads_are_no_misses);
    tcase_add_test(tests, of_two_equal_candidates_the_first_wins);
    tcase_add_loop_test(tests, a_short_track_is_published_only_if_it_is_soft, 0, 2);
}
