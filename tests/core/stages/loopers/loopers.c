/* Loopers, and the clusters that tracks claim. */
#include "core/stages/fit/repeats.h"
#include "tests/core/scene.h"

static const helix LOOPER = {.qpt = 8, .phi = 0.3, .tgl = 0.15, .half_turns = 4};

static uint32_t position_of(const scene *s, uint32_t made)
{
    const tpcd_clusters *a = &s->clusters, *b = &s->result.clusters;
    for (uint32_t i = 0; i < b->count; i++)
        if (b->sector[i] == a->sector[made] && b->row[i] == a->row[made] &&
            b->time[i] == a->time[made] && b->pad[i] == a->pad[made])
            return i;
    ck_abort_msg("cluster %u is not in the result", made);
}

START_TEST(a_looper_is_one_track_in_order_of_flight)
{
    static const helix others[] = {
        {.qpt = -8, .phi = 2, .tgl = -0.15, .half_turns = 4},
        {.qpt = 20, .phi = 0, .tgl = 0.2, .z = 30, .x = 150, .half_turns = 3.4}};
    const helix h = _i ? others[_i - 1] : LOOPER;
    scene *s = new_scene();
    add_helix(s, h);
    const tpcd_tracks *t = run(s);
    ck_assert(t->count == 1 && *t->legs == 4 && t->leg[0] == 0);
    ck_assert_double_gt(clusters_on(t, 0), 0.95 * s->clusters.count);
    ck_assert_double_eq_tol(*t->qpt, h.qpt, 0.05 * fabs(h.qpt));
    const tpcd_clusters *c = &s->result.clusters;
    for (uint32_t i = 1; i < clusters_on(t, 0); i++) {
        const uint32_t last = t->cluster[i - 1], here = t->cluster[i];
        ck_assert(c->time[here] < c->time[last] + 1 && t->best_track[here] == 0);
        ck_assert(t->leg[i] == t->leg[i - 1] + 1 ||
                  (t->leg[i] == t->leg[i - 1] && (c->row[here] < c->row[last]) == t->leg[i] % 2));
    }
    s->config.join_loopers = false;
    ck_assert_uint_eq(run(s)->count, 4);
}

START_TEST(a_hit_of_an_earlier_leg_is_marked_as_repeated)
{
    enum { LEGS = 3, LENGTH = 3, HITS = LEGS * LENGTH };
    uint32_t hit[HITS] = {0, 1, 2, 2, 3, 4, 0, 4, 5}, first = 0, first_slot[2] = {0};
    uint32_t slot[HITS * TPCD_SLOTS_PER_HIT];
    uint8_t fate[HITS] = {0};
    tpcd_hit_list list[LEGS];
    tpcd_leg_link link[LEGS];
    for (uint32_t leg = 0; leg < LEGS; leg++) {
        list[leg] = (tpcd_hit_list){.begin = leg * LENGTH, .count = LENGTH};
        link[leg] = (tpcd_leg_link){.next = leg + 1 < LEGS ? leg + 1 : TPCD_NO_LIST};
    }
    const tpcd_repeat_args args = {.legs = {.lists = {.list = list, .hit = hit}, .fate = fate},
                                   .chains = {.link = link, .first = &first},
                                   .first_slot = first_slot,
                                   .slot = slot};
    tpcd_size_hit_sets(&args, 0);
    first_slot[1] = first_slot[0];
    first_slot[0] = 0;
    tpcd_mark_repeats(&args, 0);
    for (int i = 0; i < HITS; i++)
        ck_assert_int_eq(fate[i] == TPCD_HIT_REPEATED, i == 3 || i == 6 || i == 7);
}

START_TEST(a_looper_that_crosses_the_electrode_between_legs_gets_its_time)
{
    scene *s = new_scene();
    add_helix(s, (helix){.qpt = 8, .phi = 0.3, .tgl = 0.1, .z = -26.2, .half_turns = 2});
    const tpcd_tracks *t = run(s);
    ck_assert(t->count == 1 && *t->legs == 2 && *t->sides == 3 &&
              *t->time0_source == TPCD_TIME0_ELECTRODE);
    ck_assert_double_eq_tol(*t->time0, SCENE_TIME0, 0.5);
}

START_TEST(legs_of_another_time_are_not_joined)
{
    scene *s = new_scene();
    helix h = LOOPER;
    h.half_turns = 2;
    const uint32_t made = add_helix(s, h);
    for (uint32_t i = 1, later = 0; i < made; i++) {
        later |= s->clusters.time[i - 1] - (later ? 40.0F : 0) - s->clusters.time[i] > 5;
        s->clusters.time[i] += later ? 40.0F : 0;
    }
    ck_assert_uint_eq(run(s)->count, 2);
}

/* Clusters too far off to be fitted: beside a fitted one, on an empty row, and far away. */
START_TEST(a_track_claims_the_free_clusters_in_its_tube)
{
    enum { FULL_ROW = 30, EMPTY_ROW = 100 };
    scene *s = new_scene();
    const uint32_t rows = add_helix(s, (helix){.qpt = 0.2, .phi = SECTOR_ANGLE / 2, .tgl = 0.4});
    const tpcd_clusters *c = &s->clusters;
    add_cluster(s, 0, FULL_ROW, c->pad[FULL_ROW] + 1.8, c->time[FULL_ROW], SIGNAL_ADC);
    add_cluster(s, 0, FULL_ROW, c->pad[FULL_ROW] + 5, c->time[FULL_ROW], SIGNAL_ADC);
    c->time[EMPTY_ROW] += 1.6F;
    const tpcd_tracks *t = run(s);
    ck_assert(clusters_on(t, 0) == rows - 1 && t->first_attached[1] == 2);
    ck_assert(t->attached[0] == position_of(s, rows) &&
              t->attached[1] == position_of(s, EMPTY_ROW));
    ck_assert(t->best_track[t->attached[1]] == 0 &&
              t->best_track[position_of(s, rows + 1)] == TPCD_NO_TRACK);

    s->config.attach = false;
    ck_assert(run(s)->first_attached[1] == 0 &&
              t->best_track[position_of(s, EMPTY_ROW)] == TPCD_NO_TRACK);
}

START_TEST(a_looper_claims_the_clusters_at_its_turn)
{
    const double radius = 1 / (1.501e-3 * LOOPER.qpt), apex_phi = LOOPER.phi + M_PI / 2;
    scene *s = new_scene();
    const uint32_t made = add_helix(s, LOOPER);
    const int sector = (int)(apex_phi / SECTOR_ANGLE);
    const double local = apex_phi - (sector + 0.5) * SECTOR_ANGLE;
    int row = 0;
    while (s->config.row[row].x < 2 * radius * cos(local) - 0.5)
        row++;
    const tpcd_row *r = &s->config.row[row];
    add_cluster(s, sector, row, 2 * radius * sin(local) / r->pad_width + (r->pads - 1) / 2.0,
                SCENE_TIME0 + 1 + (250 - M_PI * radius * LOOPER.tgl) / (2.58 * 0.1996), SIGNAL_ADC);
    const tpcd_tracks *t = run(s);
    bool attached = false;
    for (uint32_t i = 0; i < t->first_attached[1]; i++)
        attached |= t->attached[i] == position_of(s, made);
    ck_assert(attached);
}

START_TEST(a_cluster_on_two_tracks_belongs_to_the_stiffer)
{
    enum { CROSSING_ROW = 30 }; /* at x = 107.725 */
    scene *s = new_scene();
    const helix stiff = {.qpt = 0.1, .phi = SECTOR_ANGLE / 2, .tgl = 0.4};
    add_helix(s, (helix){.qpt = 0.5,
                         .phi = stiff.phi - 0.4 * 1.501e-3 * 107.725 / 2,
                         .tgl = 0.6,
                         .z = -0.2 * 107.725});
    add_helix(s, stiff);
    const tpcd_clusters *c = &s->clusters;
    c->time[CROSSING_ROW] = 5; /* so that both take the other's cluster there */
    const tpcd_tracks *t = run(s);
    const uint32_t shared = t->cluster[CROSSING_ROW];
    ck_assert(t->count == 2 && t->cluster[t->first_cluster[1] + CROSSING_ROW] == shared &&
              t->best_track[shared] == 0);
    ck_assert_uint_eq(t->best_track[t->cluster[t->first_cluster[2] - 1]], 1);
}

START_TEST(an_assumed_time_keeps_all_legs_in_the_drift_volume)
{
    scene *s = new_scene();
    const double tgl = _i ? -0.4 : 0.4;
    add_helix(
        s, (helix){.qpt = 40, .x = 170, .y = 10, .z = _i ? 235 : 15, .tgl = tgl, .half_turns = 10});
    const tpcd_tracks *t = run(s);
    ck_assert(*t->legs >= 8 && *t->time0_source == TPCD_TIME0_ASSUMED);
    const tpcd_config *c = &s->config;
    for (uint32_t i = 0; i < clusters_on(t, 0); i++) {
        const double us = (s->result.clusters.time[t->cluster[i]] - *t->time0) * c->bin_us;
        ck_assert_double_eq_tol((us - c->shaping_us) * c->drift_velocity, c->drift_length / 2,
                                c->drift_length / 2 + 1);
    }
}

/* The second helix starts where the first is furthest out, with a tenth less momentum. */
START_TEST(a_particle_that_returns_through_the_outer_wall_is_one_track)
{
    const double qpt = 4.65, radius = 1 / (qpt * 1.501e-3), phi = 0.3, tgl = 0.2;
    const double back = radius / 1.1, apex = phi + M_PI / 2, start = apex + 1.1;
    scene *s = new_scene();
    s->config.gas_density = 1e-3F;
    add_helix(s, (helix){.qpt = qpt, .phi = phi, .tgl = tgl});
    add_helix(s, (helix){.qpt = qpt * 1.1,
                         .phi = start + M_PI / 2,
                         .tgl = tgl,
                         .x = (2 * radius - back) * cos(apex) + back * cos(start),
                         .y = (2 * radius - back) * sin(apex) + back * sin(start),
                         .z = tgl * (M_PI * radius + 1.1 * back)});
    clear_rows(s, 0, 80); /* where it would pass the beam line again */
    const tpcd_tracks *t = run(s);
    ck_assert(t->count == 1 && *t->legs == 2);
    ck_assert_double_eq_tol(*t->qpt, qpt, 0.1);
    s->config.outer_thickness = 0;
    ck_assert_uint_eq(run(s)->count, 2);
}

static const struct {
    double distance, z, tgl, bz;
    bool joined, crosses;
} MUONS[] = {{40, 100, 0.2, -5, true, false},
             {120, -80, -0.1, 5, true, false},
             {30, 2, 0.4, -5, true, true},
             {50, 100, 0.2, 0, true, false},
             {0, 100, 0.2, -5, false, false}};

START_TEST(the_halves_of_a_cosmic_muon_are_one_track)
{
    scene *s = new_scene();
    s->config.bz = (float)MUONS[_i].bz;
    const helix up = {.qpt = 0.3,
                      .phi = M_PI / 2,
                      .tgl = MUONS[_i].tgl,
                      .x = MUONS[_i].distance,
                      .z = MUONS[_i].z};
    add_helix(s, up);
    add_helix(s, (helix){.qpt = -up.qpt, .phi = -up.phi, .tgl = -up.tgl, .x = up.x, .z = up.z});
    const tpcd_tracks *t = run(s);
    ck_assert_uint_eq(t->count, MUONS[_i].joined ? 1 : 2);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_merges_of_cosmics], MUONS[_i].joined);
    if (!MUONS[_i].joined)
        return;
    ck_assert(*t->legs == 2 && *t->outer_alpha > 0 && row_on(s, 0, 0) > 140);
    ck_assert_double_gt(clusters_on(t, 0), 0.95 * s->clusters.count);
    ck_assert_int_eq(*t->time0_source == TPCD_TIME0_ELECTRODE, MUONS[_i].crosses);
    if (MUONS[_i].crosses)
        ck_assert_double_eq_tol(*t->time0, SCENE_TIME0, 0.5);
    s->config.join_cosmics = false;
    ck_assert_uint_eq(run(s)->count, 2);
}

/* With no field and no common z, only three values say that two legs belong together. */
START_TEST(a_weak_match_of_halves_counts_only_away_from_a_crowd)
{
    scene *s = new_scene();
    s->config.bz = 0;
    add_helix(s, (helix){.phi = M_PI / 2, .tgl = 0.4, .x = 30});
    add_helix(s, (helix){.phi = -M_PI / 2, .tgl = -0.4, .x = 30});
    ck_assert_uint_eq(run(s)->count, 1);
    for (int i = 0; i < 60; i++)
        add_helix(s, (helix){.phi = M_PI / 2, .tgl = 0.1, .x = 20 + i, .z = 40 + 2 * i});
    ck_assert_uint_gt(run(s)->count, 55);
    ck_assert_uint_eq(s->result.counter[TPCD_COUNT_merges_of_cosmics], 0);
}

void add_looper_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_looper_is_one_track_in_order_of_flight, 0, 3);
    tcase_add_test(tests, a_hit_of_an_earlier_leg_is_marked_as_repeated);
    tcase_add_test(tests, a_looper_that_crosses_the_electrode_between_legs_gets_its_time);
    tcase_add_loop_test(tests, an_assumed_time_keeps_all_legs_in_the_drift_volume, 0, 2);
    tcase_add_test(tests, a_particle_that_returns_through_the_outer_wall_is_one_track);
    tcase_add_loop_test(tests, the_halves_of_a_cosmic_muon_are_one_track, 0, TPCD_LENGTH(MUONS));
    tcase_add_test(tests, a_weak_match_of_halves_counts_only_away_from_a_crowd);
    tcase_add_test(tests, legs_of_another_time_are_not_joined);
    tcase_add_test(tests, a_track_claims_the_free_clusters_in_its_tube);
    tcase_add_test(tests, a_looper_claims_the_clusters_at_its_turn);
    tcase_add_test(tests, a_cluster_on_two_tracks_belongs_to_the_stiffer);
}
