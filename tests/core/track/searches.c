/* The indices and searches against looking at every item. */
#include <stdlib.h>

#include "core/stages/clusters/clusters.h"
#include "core/stages/tracker/index.h"
#include "core/track/nearest.h"
#include "tests/core/scene.h"

static uint32_t below(uint64_t *seed, uint32_t count)
{
    return (uint32_t)(uniform(seed) * count);
}

START_TEST(a_range_holds_the_first_items_between_its_times)
{
    enum { TRIALS = 2000, MAX_KEYS = 40, BINS = 8 };
    uint64_t seed = 1, keys[MAX_KEYS];
    for (int trial = 0; trial < TRIALS; trial++) {
        const uint32_t count = below(&seed, MAX_KEYS), limit = below(&seed, MAX_KEYS);
        for (uint32_t i = 0; i < count; i++)
            keys[i] = (i ? keys[i - 1] : tpcd_time_key(0, 0)) + below(&seed, 3);
        const float from = (float)(uniform(&seed) * BINS - 1),
                    to = from + (float)(uniform(&seed) * BINS - 1);
        uint32_t before = 0, within = 0;
        for (uint32_t i = 0; i < count; i++) {
            before += keys[i] < tpcd_time_key(0, from);
            within += keys[i] >= tpcd_time_key(0, from) && keys[i] <= tpcd_time_key(0, to);
        }
        uint32_t cuts = 0;
        const tpcd_range range =
            tpcd_cap_range(tpcd_items_between(keys, count, 0, from, to), limit, &cuts);
        ck_assert_uint_eq(cuts, within > limit);
        ck_assert_uint_eq(range.begin, before);
        ck_assert_uint_eq(range.end, before + TPCD_MIN(within, limit));
    }
}

/* Ranges start at any alignment, and windows go from the narrowest to more than all pads. */
START_TEST(the_nearest_hit_is_the_first_of_least_distance)
{
    enum { TRIALS = 20000, MAX_HITS = 80, MAX_START = 8 };
    _Alignas(16) uint32_t packed[MAX_START + MAX_HITS + TPCD_SPARE_CLUSTERS];
    uint64_t seed = 2;
    uint32_t wrong = 0, found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const int half_width = 128 << below(&seed, 10), pad = (int)below(&seed, 1 << 16);
        const tpcd_search_window window = {
            tpcd_pack_steps(pad, 0), tpcd_scale_for((float)half_width) << 16 | tpcd_scale_for(300)};
        for (size_t i = 0; i < TPCD_LENGTH(packed); i++)
            packed[i] = tpcd_pack_steps(pad + ((int)below(&seed, 5) - 2) * half_width +
                                            (int)below(&seed, 9) - 4,
                                        (int)below(&seed, 40) * (i % 3 ? 20 : 1) - 20);
        const uint32_t *range = packed + below(&seed, MAX_START), count = below(&seed, MAX_HITS);
        const uint32_t none = TPCD_WINDOW_RADIUS2 << TPCD_PLACE_BITS;
        uint32_t best = none;
        for (uint32_t i = 0; i < count; i++)
            if (tpcd_distance(range[i], window) < best >> TPCD_PLACE_BITS)
                best = tpcd_distance(range[i], window) << TPCD_PLACE_BITS | i;
        const uint32_t nearest = tpcd_nearest(range, count, window);
        wrong += TPCD_MIN(nearest, none) != best;
        found += best < none;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert(found > TRIALS / 2 && found < TRIALS);
}

/* The packed times wrap round within these bins, and so do the bits that the details add. */
enum { FIRST_TIME = 63450, BINS = 100, ROOM = 1 << 15, MAX_ON_A_ROW = 3 * TPCD_BLOCK_HITS };

/* Rows end anywhere in a block, and some rows and whole sectors are empty. */
static tpcd_clusters scatter_clusters(const tpcd_detector *d, uint64_t seed)
{
    static uint8_t sector[ROOM], row[ROOM], no_flags[ROOM];
    static float time[ROOM], pad[ROOM], charge[ROOM], zeros[ROOM];
    uint32_t count = 0;
    for (uint32_t all_row = below(&seed, 3);
         all_row < tpcd_all_rows(d) && count + MAX_ON_A_ROW + TPCD_SPARE_CLUSTERS < ROOM;
         all_row += below(&seed, 8) ? 1 : 1 + below(&seed, 2 * (uint32_t)d->rows)) {
        const uint32_t hits = below(&seed, MAX_ON_A_ROW);
        for (uint32_t i = 0; i < hits; i++, count++) {
            sector[count] = (uint8_t)(all_row / (uint32_t)d->rows);
            row[count] = (uint8_t)(all_row % (uint32_t)d->rows);
            time[count] =
                FIRST_TIME + floorf((float)((i + uniform(&seed)) * BINS * 256 / hits)) / 256;
            pad[count] = (float)below(&seed, 256 * (uint32_t)d->pads[row[count]]) / 256 - 0.5F;
            charge[count] = (float)exp(11 * uniform(&seed));
        }
    }
    return (tpcd_clusters){.count = count,
                           .sector = sector,
                           .row = row,
                           .time = time,
                           .flags = no_flags,
                           .pad = pad,
                           .qtot = charge,
                           .qmax = charge,
                           .sigma_pad = zeros,
                           .sigma_time = zeros};
}

START_TEST(the_index_gives_each_cell_its_first_hit_and_each_hit_its_place)
{
    static uint32_t packed[ROOM], detail[ROOM], block[ROOM / TPCD_BLOCK_HITS];
    tpcd_config config;
    tpcd_detector d;
    tpcd_config_preset(&config, "alice");
    tpcd_detector_init(&d, &config);
    const tpcd_clusters c = scatter_clusters(&d, (uint64_t)_i);
    tpcd_grid_shape shape;
    tpcd_hits h = {.detector = &d,
                   .clusters = c,
                   .count = tpcd_exactly(c.count),
                   .packed = packed,
                   .detail = detail,
                   .block = block,
                   .steps_per_bin = 256,
                   .shape = &shape,
                   .first_time = FIRST_TIME,
                   .bins = BINS};
    const uint32_t cells =
        tpcd_all_rows(&d) * tpcd_grid_shape_for(&h, tpcd_all_rows(&d), c.count).cells;
    h.grid = calloc(cells + 1, sizeof *h.grid);
    tpcd_shape_grid(&h, 0);
    for (uint32_t hit = c.count; hit-- > 0;)
        tpcd_index_hits(&h, hit, c.count);

    uint32_t wrong = 0, mixed = 0;
    for (uint32_t cell = 0, hit = 0; cell <= cells; cell++) {
        while (hit < c.count && tpcd_cell_of_hit(&h, hit) < cell)
            hit++;
        wrong += h.grid[cell] != hit;
    }
    for (uint32_t hit = 0; hit < c.count; hit++) {
        wrong += tpcd_places_of(&h, (vi)hit) != (c.sector[hit] << 8 | c.row[hit]);
        vi steps = (FIRST_TIME + (hit % 2 ? 900 : -900)) * 256;
        const tpcd_point exact = tpcd_place_hit(&h, (vi)hit, FIRST_TIME, false).point;
        const tpcd_point read =
            tpcd_unpack_hit(&h, (vi)hit, (vi)detail[hit], FIRST_TIME, &steps).point;
        wrong += read.y != exact.y || read.z != exact.z;
        const float qtot = tpcd_unpack_charge((vi)detail[hit], TPCD_DETAIL_QTOT_SHIFT);
        wrong += fabsf(qtot / c.qtot[hit] - 1) > 0.016F ||
                 qtot != tpcd_unpack_charge((vi)detail[hit], TPCD_DETAIL_QMAX_SHIFT);
        mixed += block[hit / TPCD_BLOCK_HITS] == TPCD_MIXED_BLOCK;
    }
    free(h.grid);
    ck_assert_uint_eq(wrong, 0);
    ck_assert(mixed > 0 && mixed < c.count / 2);
}

void add_search_tests(TCase *tests)
{
    tcase_add_test(tests, a_range_holds_the_first_items_between_its_times);
    tcase_add_test(tests, the_nearest_hit_is_the_first_of_least_distance);
    tcase_add_loop_test(tests, the_index_gives_each_cell_its_first_hit_and_each_hit_its_place, 0,
                        5);
}
