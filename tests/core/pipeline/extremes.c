/* Random valid configurations and awkward given clusters: every back end must give the same bytes,
 * and only finite values. TPCD_TEST_SEEDS=N tries more cases. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "core/cpu/cpu.h"
#include "core/model/calibration.h"
#include "core/model/columns.h"
#include "core/pipeline/pipeline.h"
#include "core/selftest/selftest.h"
#include "tests/core/stages/packing/round_trip.h"
#include "tests/gpu/strict/strict.h"
#include "tests/suite.h"

enum { SEEDS = 24, MAX_CLUSTERS = 3000, FEW_ROWS = 620, KNOTS = 2 * 2 * 3 * 2 * 3 };

static uint64_t state;
static tpcd_config config;
static tpcd_frame frame;
static tpcd_clusters clusters;

static double between(double low, double high)
{
    uint64_t bits = state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return low + (high - low) * (double)(bits >> 11) / (double)(1ULL << 53);
}

static int below(int count)
{
    return (int)between(0, count);
}

static bool one_in(int count)
{
    return below(count) == 0;
}

#define ONE_OF(...) ((const double[]){__VA_ARGS__})[below(TPCD_LENGTH(((double[]){__VA_ARGS__})))]

static void choose_config(void)
{
    tpcd_config_preset(&config, "alice");
    const int rarity = (int)ONE_OF(3, 8, 30);
#define CHOOSE(type, field, key, value, least, greatest, ...)                                      \
    if (one_in(rarity))                                                                            \
        config.field = (type)(one_in(3) ? between(least, greatest) : ONE_OF(least, greatest));
    TPCD_CONFIG_KEYS(CHOOSE)
    config.bz = (float)ONE_OF(config.bz, config.bz, config.bz, config.bz, 0, 0.005, 0.01);
    config.sectors_per_side = (int)ONE_OF(config.sectors_per_side, 18, 1, 2, 3, 4);
    if (one_in(2))
        return;
    config.rows = (int)ONE_OF(1, 2, 5, 9, 16, 40, 100, 256, 256);
    const double pitch = ONE_OF(0.01, 0.2, 0.75, 0.75, 3), first_x = ONE_OF(0.01, 5, 85, 85, 230);
    const double width = ONE_OF(0.01, 0.4, 0.4, 0.6, 2, 20), pads = ONE_OF(1, 2, 64, 256, 256);
    for (int row = 0; row < config.rows; row++)
        config.row[row] =
            (tpcd_row){(float)(first_x + row * pitch), (float)pitch, (float)width, (int)pads, 0};
}

static void choose_calibration(void)
{
    static uint8_t status[FEW_ROWS * TPCD_MAX_PADS];
    static float shift[KNOTS];
    static tpcd_field_map field;
    static const tpcd_distortion_map map = {2, 3, 2, 50, 250, shift};
    static tpcd_calibration calibration;
    const double flaw = ONE_OF(0.001, 0.02, 1);
    for (int i = 0; i < 3 * TPCD_FIELD_TERMS; i++)
        field.coefficient[i % 3][i / 3] = (float)((i == 2) + between(-flaw, flaw));
    for (int i = 0; i < KNOTS; i++)
        shift[i] = (float)(TPCD_GREATEST_DISTORTION_CM * between(-flaw, flaw));
    for (size_t i = 0; i < sizeof status; i++)
        status[i] = one_in(20) ? TPCD_PAD_DEAD : TPCD_PAD_GOOD;
    const bool small = tpcd_config_sectors(&config) * config.rows <= FEW_ROWS;
    calibration.field = one_in(3) ? &field : NULL;
    calibration.status = small && one_in(2) ? status : NULL;
    calibration.distortions = small && one_in(2) ? &map : NULL;
    config.calibration = &calibration;
}

static float maybe_odd(double usual, int rarity)
{
    return (float)(one_in(rarity) ? ONE_OF(0, -1, 1e-42, 1e20, FLT_MAX, -FLT_MAX) : usual);
}

static void add_cluster(int sector, int row, double pad, double time, int rarity)
{
    if (clusters.count == MAX_CLUSTERS)
        return;
    const uint32_t i = clusters.count++;
    clusters.sector[i] = (uint8_t)sector;
    clusters.row[i] = (uint8_t)row;
    clusters.pad[i] = (float)pad;
    clusters.time[i] = (float)time;
    clusters.qtot[i] = maybe_odd(between(60, 200), rarity);
    clusters.qmax[i] = maybe_odd(40, rarity);
    clusters.sigma_pad[i] = maybe_odd(0.5, rarity);
    clusters.sigma_time[i] = maybe_odd(0.5, rarity);
    clusters.flags[i] = (uint8_t)(one_in(rarity) ? below(256) : 0);
}

/* A helix from the beam line or from among the rows, for up to several turns. */
static void add_track(double time0, int rarity, bool primary)
{
    const double outermost = config.row[config.rows - 1].x, step = outermost / 100;
    const double wedge = 2 * M_PI / config.sectors_per_side, smear = ONE_OF(0, 0.03, 0.03);
    const double turn = primary ? between(0, 0.4) : ONE_OF(0, 0.1, 1, 2.2, 3, 8);
    const double bend = config.bz ? turn * ONE_OF(-1, 1) / outermost : 0;
    const double tgl = (primary ? 0.9 : ONE_OF(0, 0.02, 0.1, 0.5, 1, 3)) * between(-1, 1);
    const double start = !primary && one_in(3) ? between(config.row[0].x, outermost) : 0;
    const int copies = primary ? 1 : (int)ONE_OF(1, 1, 1, 1, 1, 2, 3);
    const int steps = primary ? 110 : (int)ONE_OF(150, 150, 600);
    double phi =
        wedge * (below(primary ? config.sectors_per_side : 2) + ONE_OF(0.5, between(0, 1)));
    double z = primary ? 0 : ONE_OF(0, between(-9, 9));
    double x = start * cos(phi), y = start * sin(phi);
    for (int i = 0; i < steps; i++) {
        const int place = (int)((atan2(-y, -x) + M_PI) / wedge) % config.sectors_per_side;
        const double alpha = (place + 0.5) * wedge, side = z < 0 && config.sides > 1 ? -1 : 1;
        const double own_x = x * cos(alpha) + y * sin(alpha), dx = step * cos(phi - alpha);
        const double own_y = y * cos(alpha) - x * sin(alpha), dy = step * sin(phi - alpha);
        for (int row = 0; row < config.rows && fabs(dx) > step / 3; row++) {
            const tpcd_row r = config.row[row];
            const double share = (r.x - own_x) / dx;
            for (int n = 0; share >= 0 && share < 1 && n < copies && !one_in(30); n++) {
                const double across = side * (own_y + share * dy + between(-smear, smear));
                const double drift =
                    config.drift_length - side * (z + share * step * tgl) + between(-smear, smear);
                if (fabs(across / r.pad_width) < r.pads / 2.0 + 1)
                    add_cluster(place + (side < 0) * config.sectors_per_side, row,
                                across / r.pad_width + (r.pads - 1) / 2.0,
                                time0 + drift / config.drift_velocity / config.bin_us, rarity);
            }
        }
        x += step * cos(phi);
        y += step * sin(phi);
        z += step * tgl;
        phi += step * bend;
    }
}

static void choose_frame(void)
{
    static uint8_t bytes[3][MAX_CLUSTERS];
    static float floats[6][MAX_CLUSTERS];
    clusters = (tpcd_clusters){.sector = bytes[0],
                               .row = bytes[1],
                               .pad = floats[0],
                               .time = floats[1],
                               .qmax = floats[2],
                               .qtot = floats[3],
                               .sigma_pad = floats[4],
                               .sigma_time = floats[5],
                               .flags = bytes[2]};
    /* The hits' grid grows with the rows times the span of time. */
    const double far = tpcd_config_sectors(&config) * config.rows <= FEW_ROWS ? TPCD_MAX_BINS : 600;
    const double time0 = ONE_OF(20, 20, 20, -300, far - 500, -far, 2 * far - 500);
    frame = (tpcd_frame){.bins = (uint32_t)ONE_OF(1, 600, 600, far),
                         .triggered = one_in(4),
                         .time0 = (float)ONE_OF(time0, time0, -2 * TPCD_MAX_BINS),
                         .clusters = &clusters};
    const int rarity = (int)ONE_OF(1, 10, 1000, 1000), sectors = tpcd_config_sectors(&config);
    for (int i = (int)ONE_OF(0, 0, 0, 1100), row = below(config.rows); i > 0; i--)
        add_cluster(0, (row + i % 5) % config.rows, config.row[0].pads / 2.0, time0, rarity);
    for (int i = (int)ONE_OF(0, 1, 100); i > 0; i--) {
        const int sector = below(sectors), row = below(config.rows);
        const double pad = between(-9, config.row[row].pads + 9);
        add_cluster(sector, row, pad, ONE_OF(-far, 2 * far, time0), rarity);
    }
    for (int i = (int)ONE_OF(0, 14); i > 0; i--)
        add_track(time0, rarity, true);
    for (int i = (int)ONE_OF(1, 10, 30); i > 0; i--)
        add_track(time0, rarity, false);
}

static void expect_finite(const char *name, const float *column, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(column[i]))
            ck_abort_msg("value %zu of column %s is %g", i, name, column[i]);
}

static void expect_valid(const tpcd_result *result)
{
    tpcd_result_column c;
    for (size_t i = 0; tpcd_result_column_at(result, i, &c); i++)
        if (c.column->type == TPCD_F32 && c.stage != TPCD_STAGE_clusters)
            expect_finite(c.column->name, (const void *)c.data, c.rows * c.column->values);
    const tpcd_tracks *table = &result->tracks;
    for (uint32_t i = 0; i < table->count; i++) {
        ck_assert_int_lt(table->collision[i], (int32_t)result->collisions.count);
        for (uint32_t k = table->first_cluster[i]; k < table->first_cluster[i + 1]; k++)
            if (table->cluster[k] >= result->clusters.count ||
                table->best_track[table->cluster[k]] >= table->count)
                ck_abort_msg("track %u has a cluster that is missing or unclaimed", i);
    }
}

/* Lists of what tracking found or of any clusters, with up to two on a row. */
static const tpcd_given_tracks *choose_lists(const tpcd_result *found)
{
    enum { LISTS = 20 };
    static uint32_t first[LISTS + 1], hit[LISTS * 2 * TPCD_MAX_ROWS];
    static tpcd_given_tracks given;
    given = (tpcd_given_tracks){0, first, hit};
    for (int list = 0; list < LISTS; list++) {
        const bool any = !found->tracks.count || one_in(2);
        const uint32_t track = (uint32_t)below((int)found->tracks.count);
        const int sparseness = (int)ONE_OF(1, 3, 30, 300);
        uint8_t on_row[TPCD_MAX_ROWS] = {0};
        uint32_t end = first[given.count];
        for (uint32_t i = 0; i < found->clusters.count; i++)
            if ((any || found->tracks.best_track[i] == track) && one_in(sparseness) &&
                on_row[found->clusters.row[i]] < 2) {
                on_row[found->clusters.row[i]]++;
                hit[end++] = i;
            }
        if (end - first[given.count] >= 3)
            first[++given.count] = end;
    }
    return &given;
}

START_TEST(all_back_ends_give_the_same_finite_result)
{
    state = (uint64_t)_i;
    choose_config();
    config.output.messages |= TPCD_OUTPUT_PACKED;
    choose_calibration();
    choose_frame();
    tpcd_error error;
    const int widest = tpcd_cpu_widest_lanes();
    tpcd_backend *backend[] = {tpcd_cpu_create(1, 1, &error),
                               tpcd_cpu_create(2, TPCD_MIN(widest, 8), &error),
                               tpcd_cpu_create(1, widest, &error),
                               strict_create((strict_options){.seed = (uint64_t)_i}, &error)};
    tpcd_pipeline *pipeline[TPCD_LENGTH(backend)];
    tpcd_result result[TPCD_LENGTH(backend)];
    for (size_t i = 0; i < TPCD_LENGTH(backend); i++) {
        pipeline[i] = backend[i] ? tpcd_pipeline_create(backend[i], &config, &error) : NULL;
        ck_assert_msg(pipeline[i], "%s", error.text);
        tpcd_pipeline_keep_digests(pipeline[i], true);
    }
    for (int given = 0; given < 2; given++) {
        frame.given_tracks = given ? choose_lists(result) : NULL;
        for (size_t i = 0; i < TPCD_LENGTH(backend); i++) {
            ck_assert_msg(tpcd_pipeline_run(pipeline[i], &frame, &result[i], &error) &&
                              tpcd_same_results(result, &result[i], &error),
                          "%s, %s tracks: %s", backend[i]->description, given ? "given" : "found",
                          error.text);
            expect_valid(&result[i]);
        }
        expect_round_trip(&config, result, NULL);
    }
    for (size_t i = 0; i < TPCD_LENGTH(backend); i++) {
        tpcd_pipeline_destroy(pipeline[i]);
        backend[i]->ops->destroy(backend[i]);
    }
}

void add_tests(TCase *tests)
{
    const char *wanted = getenv("TPCD_TEST_SEEDS");
    tcase_add_loop_test(tests, all_back_ends_give_the_same_finite_result, 0,
                        wanted ? (int)strtol(wanted, NULL, 10) : SEEDS);
}
