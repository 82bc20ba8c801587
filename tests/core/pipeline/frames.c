/* Whole frames of digits: moved, turned, partly empty, overfull, and cut in two. */
#include <stdlib.h>

#include "core/sim/sim.h"
#include "tests/core/scene.h"

enum { SECTORS = 36, AROUND = 18, LONG_FRAME_BINS = 57024 };

typedef struct {
    tpcd_sim *sim;
    tpcd_sim_frame made;
    tpcd_piece pieces[SECTORS];
    tpcd_digit *digits;
} collision;

static collision simulate(scene *s)
{
    tpcd_sim_options options = tpcd_sim_defaults(TPCD_SIM_PBPB);
    options.rate_hz = 0;
    options.dndeta = 120;
    options.bins = SCENE_BINS;
    options.noise = 0.5;
    tpcd_config_preset(&s->config, "alice");
    collision c = {.sim = tpcd_sim_create(&s->config, &options, NULL, &s->error)};
    ck_assert_msg(c.sim && tpcd_sim_next(c.sim, &c.made, &s->error), "%s", s->error.text);
    return c;
}

static void end(collision *c)
{
    free(c->digits);
    tpcd_sim_destroy(c->sim);
}

/* Makes the scene's frame of the digits that fall in it after a shift and a turn. */
static void place(scene *s, collision *c, int shift_bins, int turn, uint32_t bins)
{
    size_t count = 1;
    for (int sector = 0; sector < SECTORS; sector++)
        count += c->made.digit_count[sector];
    free(c->digits);
    tpcd_digit *next = c->digits = malloc(count * sizeof *next);
    for (int sector = 0; sector < SECTORS; sector++) {
        tpcd_piece *piece = &c->pieces[sector];
        *piece =
            (tpcd_piece){.digits = next,
                         .sector = (uint32_t)(sector / AROUND * AROUND + (sector + turn) % AROUND)};
        for (size_t i = 0; i < c->made.digit_count[sector]; i++) {
            *next = c->made.digits[sector][i];
            next->time += (uint32_t)shift_bins;
            piece->count += next->time < bins;
            next += next->time < bins;
        }
    }
    s->frame = (tpcd_frame){.bins = bins, .pieces = c->pieces, .piece_count = SECTORS};
}

typedef struct {
    uint64_t clusters; /* a hash of their places, without the shift and the turn */
    uint32_t count;
    float state[5], sigma[5], time0;
} summary;

static int by_clusters(const void *a, const void *b)
{
    const summary *left = a, *right = b;
    return (left->clusters > right->clusters) - (left->clusters < right->clusters);
}

static uint32_t summarise(const scene *s, int shift_bins, int turn, summary *to)
{
    const tpcd_tracks *t = &s->result.tracks;
    const tpcd_clusters *c = &s->result.clusters;
    for (size_t i = 0; i < t->count; i++) {
        const float *cov = t->cov + i * TPCD_COV_SIZE;
        to[i] =
            (summary){0,
                      clusters_on(t, (uint32_t)i),
                      {t->y[i], t->z[i], t->snp[i], t->tgl[i], t->qpt[i]},
                      {sqrtf(cov[0]), sqrtf(cov[2]), sqrtf(cov[5]), sqrtf(cov[9]), sqrtf(cov[14])},
                      t->time0[i] - (float)shift_bins};
        for (uint32_t k = t->first_cluster[i]; k < t->first_cluster[i + 1]; k++) {
            const uint32_t hit = t->cluster[k];
            const double values[] = {(c->sector[hit] + AROUND - turn) % AROUND, c->row[hit],
                                     c->pad[hit], (double)c->time[hit] - shift_bins};
            for (size_t v = 0; v < TPCD_LENGTH(values); v++)
                to[i].clusters = to[i].clusters * 1000003 + (uint64_t)(int64_t)(values[v] * 256);
        }
    }
    qsort(to, t->count, sizeof *to, by_clusters);
    return t->count;
}

enum { MAX_TRACKS = 2000 };
static summary expected[MAX_TRACKS], found[MAX_TRACKS];

START_TEST(a_collision_gives_the_same_tracks_turned_or_late_in_a_long_frame)
{
    static const struct {
        int shift_bins, turn;
        uint32_t bins;
    } moves[] = {{0, 1, SCENE_BINS},
                 {0, 11, SCENE_BINS},
                 {LONG_FRAME_BINS - SCENE_BINS - 1, 0, LONG_FRAME_BINS}};
    scene *s = new_scene();
    collision c = simulate(s);
    place(s, &c, 0, 0, SCENE_BINS);
    ck_assert(run(s)->count > 300 && s->result.tracks.count < MAX_TRACKS &&
              s->result.collisions.count == 1);
    const uint32_t count = summarise(s, 0, 0, expected);
    for (size_t m = 0; m < TPCD_LENGTH(moves); m++) {
        place(s, &c, moves[m].shift_bins, moves[m].turn, moves[m].bins);
        ck_assert_uint_eq(run(s)->count, count);
        summarise(s, moves[m].shift_bins, moves[m].turn, found);
        for (uint32_t i = 0; i < count; i++) {
            ck_assert_uint_eq(found[i].clusters, expected[i].clusters);
            ck_assert_double_eq_tol(found[i].time0, expected[i].time0, 0.01);
            for (int k = 0; k < 5; k++)
                ck_assert_double_eq_tol(found[i].state[k], expected[i].state[k],
                                        expected[i].sigma[k] / 10);
        }
    }
    end(&c);
}

static uint32_t equal_tracks(uint32_t expected_count, uint32_t found_count)
{
    uint32_t equal = 0;
    for (uint32_t i = 0; i < found_count; i++)
        equal +=
            bsearch(&found[i], expected, expected_count, sizeof *expected, by_clusters) != NULL;
    return equal;
}

START_TEST(an_empty_sector_leaves_the_rest_and_an_empty_frame_gives_nothing)
{
    scene *s = new_scene();
    collision c = simulate(s);
    place(s, &c, 0, 0, SCENE_BINS);
    const tpcd_tracks *t = run(s);
    uint32_t elsewhere = 0;
    for (uint32_t i = 0; i < t->count; i++) {
        bool touches = false;
        for (uint32_t k = t->first_cluster[i]; k < t->first_cluster[i + 1]; k++)
            touches |= s->result.clusters.sector[t->cluster[k]] == 0;
        elsewhere += !touches;
    }
    const uint32_t count = summarise(s, 0, 0, expected);
    c.pieces[0].count = 0;
    run(s);
    ck_assert_uint_ge(equal_tracks(count, summarise(s, 0, 0, found)), elsewhere - 2);

    s->frame.piece_count = 0;
    ck_assert(run(s)->count == 0 && *t->first_cluster == 0 && *t->first_attached == 0 &&
              s->result.collisions.count == 0);
    end(&c);
}

START_TEST(every_pad_firing_gives_a_valid_result)
{
    enum { BINS = 24, ROWS = 152, PADS = 138 };
    static tpcd_digit digits[BINS * ROWS * PADS];
    scene *s = new_scene();
    for (uint32_t i = 0; i < TPCD_LENGTH(digits); i++) {
        const uint32_t time = i / (ROWS * PADS), pad = i % PADS;
        const double height = _i ? uniform(&s->seed) : !(time % 3 || pad % 3);
        digits[i] =
            (tpcd_digit){time, i / PADS % ROWS, (uint8_t)pad, (uint16_t)(100 + 3000 * height)};
    }
    s->frame = (tpcd_frame){.bins = BINS,
                            .pieces = &(tpcd_piece){.digits = digits, .count = TPCD_LENGTH(digits)},
                            .piece_count = 1};
    const tpcd_tracks *t = run(s);
    const uint32_t clusters = s->result.clusters.count;
    ck_assert(clusters > 20000 && t->count > 0 && t->first_cluster[t->count] < 2 * clusters);
    for (uint32_t i = 0; i < t->first_cluster[t->count]; i++)
        ck_assert(t->cluster[i] < clusters && t->best_track[t->cluster[i]] < t->count);
}

/* The collision is cut into frames that are each shorter than a drift. */
START_TEST(stitched_frames_publish_each_track_once_and_whole)
{
    enum { FRAMES = 3, BINS = SCENE_BINS / FRAMES };
    scene *s = new_scene();
    collision c = simulate(s);
    place(s, &c, 0, 0, SCENE_BINS);
    const uint32_t whole = run(s)->count, whole_clusters = s->result.tracks.first_cluster[whole];
    tpcd_stitch *stitch = tpcd_stitch_create(FRAMES, &s->error);
    stitch->margin_bins = tpcd_stitch_margin_bins(&s->config);
    for (int i = 0; i < FRAMES; i++) {
        place(s, &c, -i * BINS, 0, BINS);
        stitch->frames[i] =
            tpcd_pipeline_find_clusters(s->pipeline, &s->frame, &s->result, &s->error);
        ck_assert_msg(stitch->frames[i], "%s", s->error.text);
    }
    uint32_t tracks = 0, clusters = 0;
    for (stitch->own = 0; stitch->own < FRAMES; stitch->own++) {
        ck_assert(tpcd_pipeline_find_tracks(s->pipeline, stitch, &s->result, &s->error));
        const tpcd_tracks *t = &s->result.tracks;
        const tpcd_clusters *all = &s->result.clusters;
        for (uint32_t k = 0; k < all->count; k++)
            if ((all->time[k] < 0 || all->time[k] >= BINS) !=
                ((all->flags[k] & TPCD_CLUSTER_BORROWED) != 0))
                ck_abort_msg("a cluster at %g has flags %d", all->time[k], all->flags[k]);
        uint32_t named = 0;
        for (uint32_t k = 0; k < t->count; k++)
            named += t->collision[k] == 0;
        ck_assert_uint_eq(s->result.collisions.count ? *s->result.collisions.tracks : 0, named);
        tracks += t->count;
        clusters += t->first_cluster[t->count];
    }
    ck_assert_double_eq_tol(tracks, whole, 0.01 * whole);
    ck_assert_double_eq_tol(clusters, whole_clusters, 0.01 * whole_clusters);
    tpcd_stitch_destroy(stitch);
    end(&c);
}

void add_frame_tests(TCase *tests)
{
    tcase_add_test(tests, a_collision_gives_the_same_tracks_turned_or_late_in_a_long_frame);
    tcase_add_test(tests, an_empty_sector_leaves_the_rest_and_an_empty_frame_gives_nothing);
    tcase_add_loop_test(tests, every_pad_firing_gives_a_valid_result, 0, 2);
    tcase_add_test(tests, stitched_frames_publish_each_track_once_and_whole);
}
