/* The stages' own arithmetic against double precision. */
#include <stdlib.h>

#include "core/stages/fit/dedx.h"
#include "core/stages/fit/species.h"
#include "core/track/filter.h"
#include "tests/core/scene.h"

enum { TRIALS = 2000 };

static tpcd_detector alice(void)
{
    tpcd_config config;
    tpcd_detector d;
    tpcd_config_preset(&config, "alice");
    tpcd_detector_init(&d, &config);
    return d;
}

START_TEST(the_functions_keep_their_stated_errors)
{
    uint64_t seed = 1;
    for (int i = 0; i < TRIALS; i++) {
        const float u = (float)(2 * uniform(&seed) - 1), v = (float)gauss(&seed),
                    big = expf(20 * u);
        ck_assert_double_eq_tol(vf_log(big), log((double)big), 2e-5);
        ck_assert_double_eq_tol(vf_exp(70 * u) / exp((double)(70 * u)), 1, 2e-5);
        ck_assert_double_eq_tol(tpcd_angle(u, v), atan2((double)u, (double)v), 1e-6);
        ck_assert_double_eq_tol(vf_arc_ratio(u), asin((double)u) / u, 2e-5);
    }
    ck_assert(tpcd_angle(0, 0) == 0 && tpcd_angle(0, -1) == TPCD_PI);
}

/* Takes (y, z, snp, tgl, qpt) from one plane to another in a frame turned by `turn`. */
static void exact_move(const tpcd_detector *d, double from, double turn, double to, double p[5])
{
    const double k = d->curvature_per_qpt * p[4], start = asin(p[2]) - turn;
    const double x = from * cos(turn) + p[0] * sin(turn), y = p[0] * cos(turn) - from * sin(turn);
    p[2] = sin(start) + k * (to - x);
    p[0] = y + (cos(start) - cos(asin(p[2]))) / k;
    p[1] += p[3] * (asin(p[2]) - start) / k;
}

START_TEST(a_move_is_the_exact_helix_and_carries_the_covariance)
{
    const tpcd_detector d = alice();
    const tpcd_material vacuum = tpcd_vacuum();
    uint64_t seed = 2;
    for (int i = 0; i < TRIALS; i++) {
        /* A covariance of rank one is the square of one small displacement. */
        const float dy = (float)gauss(&seed), ds = (float)gauss(&seed) / 50,
                    dq = (float)gauss(&seed);
        tpcd_track t = {.x = 150,
                        .y = 20,
                        .snp = (float)uniform(&seed) - 0.4F,
                        .tgl = (float)gauss(&seed),
                        .qpt = (float)gauss(&seed) + (i % 4 < 2 ? 0.01F : -0.01F),
                        .cyy = dy * dy,
                        .cys = dy * ds,
                        .css = ds * ds,
                        .cyq = dy * dq,
                        .csq = ds * dq,
                        .cqq = dq * dq};
        const double small = 1e-5, turn = i % 2 * SECTOR_ANGLE;
        double p[] = {t.y, t.z, t.snp, t.tgl, t.qpt};
        double near[] = {t.y + small * dy, t.z, t.snp + small * ds, t.tgl, t.qpt + small * dq};
        const float x = 130 + 40 * (float)uniform(&seed);
        exact_move(&d, t.x, turn, x, p);
        exact_move(&d, t.x, turn, x, near);
        ck_assert(tpcd_move_to(&d, &t, &vacuum, i % 2, x, tpcd_track_parameters.max_snp, true));
        const double moved_y = (near[0] - p[0]) / small, moved_s = (near[2] - p[2]) / small;
        ck_assert_double_eq_tol(t.y, p[0], 1e-4);
        ck_assert_double_eq_tol(t.z, p[1], 2e-4);
        ck_assert_double_eq_tol(t.snp, p[2], 1e-6);
        ck_assert_double_eq_tol(t.cyy, moved_y * moved_y, 1e-2);
        ck_assert_double_eq_tol(t.cys, moved_y * moved_s, 1e-4);
        ck_assert_double_eq_tol(t.css, moved_s * moved_s, 1e-6);
        ck_assert_double_eq_tol(t.cyq, moved_y * dq, 1e-2);
    }
}

START_TEST(a_move_beyond_the_turning_point_fails_and_changes_nothing)
{
    const tpcd_detector d = alice();
    const tpcd_material vacuum = tpcd_vacuum();
    tpcd_track t = {.x = 100, .y = 3, .snp = 0.9F, .qpt = 20, .cyy = 1, .css = 1};
    ck_assert(!tpcd_transport(&d, &t, &vacuum, 200, tpcd_track_parameters.max_snp, true));
    ck_assert(t.x == 100 && t.y == 3 && t.snp == 0.9F && t.cyy == 1);
}

START_TEST(the_filter_gives_the_least_squares_line)
{
    enum { POINTS = 50 };
    const tpcd_detector d = alice();
    const tpcd_material vacuum = tpcd_vacuum();
    tpcd_track t = {.x = -POINTS, .czz = 1e3F, .ctt = 10};
    uint64_t seed = 3;
    double w = 0, wx = 0, wxx = 0, wz = 0, wxz = 0;
    for (int x = 1 - POINTS; x <= 0; x++) {
        const tpcd_point p = {0, (float)(0.3 * x + gauss(&seed)), 1, 0.5F + (float)uniform(&seed)};
        tpcd_transport(&d, &t, &vacuum, (float)x, tpcd_track_parameters.max_snp, true);
        const tpcd_residual r = tpcd_residual_of(&t, p);
        tpcd_update(&t, &r, true);
        const double weight = 1 / p.vz;
        w += weight, wx += weight * x, wxx += weight * x * x, wz += weight * p.z,
            wxz += weight * x * p.z;
    }
    const double determinant = w * wxx - wx * wx;
    ck_assert_double_eq_tol(t.z, (wxx * wz - wx * wxz) / determinant, 2e-3);
    ck_assert_double_eq_tol(t.tgl, (w * wxz - wx * wz) / determinant, 1e-4);
    ck_assert_double_eq_tol(t.czz * determinant / wxx, 1, 1e-3);
    ck_assert_double_eq_tol(t.ctt * determinant / w, 1, 1e-3);
}

START_TEST(a_field_map_bends_as_the_lorentz_force_does)
{
    tpcd_detector d = alice();
    const tpcd_material vacuum = tpcd_vacuum();
    d.has_field_map = true;
    d.field = (tpcd_field_map){
        {{0.01F, [6] = 0.01F}, {-0.02F, [8] = 0.01F}, {0.98F, [4] = 0.005F, [9] = -0.01F}}};
    tpcd_track t = {.x = 85, .z = 60, .snp = 0.1F, .tgl = 0.7F, .qpt = 2};
    const double alpha = d.alpha[0], phi = alpha + asin(0.1), step = 1e-3, pt = 0.5;
    double r[] = {85 * cos(alpha), 85 * sin(alpha), 60},
           p[] = {pt * cos(phi), pt * sin(phi), pt * 0.7};
    const double size = hypot(pt, p[2]), force = 2.99792458e-4 * d.config.bz * step / size;
    while (r[0] * cos(alpha) + r[1] * sin(alpha) < 240) {
        double b[3];
        tpcd_field_at(&d.field, r, b);
        const double kick[] = {p[1] * b[2] - p[2] * b[1], p[2] * b[0] - p[0] * b[2],
                               p[0] * b[1] - p[1] * b[0]};
        for (int i = 0; i < 3; i++) {
            r[i] += step * p[i] / size;
            p[i] += force * kick[i];
        }
    }
    for (int x = 86; x <= 240; x++)
        tpcd_transport(&d, &t, &vacuum, (float)x, tpcd_track_parameters.max_snp, true);
    ck_assert_double_eq_tol(t.y, r[1] * cos(alpha) - r[0] * sin(alpha), 5e-3);
    ck_assert_double_eq_tol(t.z, r[2], 5e-3);
    ck_assert_double_eq_tol(t.tgl, p[2] / hypot(p[0], p[1]), 1e-4);
    ck_assert_double_eq_tol(t.qpt, 1 / hypot(p[0], p[1]), 2e-4);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

START_TEST(truncated_means_are_those_of_a_sort)
{
    enum { ROWS = 160, IN_CHAMBER = 60, MOST_WEIGHT = 3 };
    uint64_t seed = (uint64_t)_i;
    tpcd_sample samples[ROWS];
    double values[ROWS * MOST_WEIGHT]; /* each as often as its weight says */
    int entries = 0, in_chamber = 0;
    for (int i = 0; i < ROWS; i++) {
        const float charge = (float)(30 + 10 / pow(uniform(&seed), 0.8));
        const int weight = i % (MOST_WEIGHT + 1);
        samples[i] = (tpcd_sample){{charge, 2 * charge},
                                   i / IN_CHAMBER << TPCD_SAMPLE_CHAMBER_SHIFT | weight};
        for (int k = 0; k < weight; k++)
            values[entries++] = charge;
        in_chamber = i < IN_CHAMBER ? entries : in_chamber;
    }
    for (int chamber = 0; chamber >= -1; chamber--) {
        const int count = chamber ? entries : in_chamber;
        const double kept = count * (double)tpcd_dedx_parameters.kept_fraction;
        qsort(values, (size_t)count, sizeof *values, by_value);
        double sum = 0;
        for (int i = 0; i < kept; i++)
            sum += values[i] * fmin(kept - i, 1);
        float mean[TPCD_CHARGES];
        tpcd_truncated_means(samples, 1, ROWS, chamber, mean);
        ck_assert_double_eq_tol(mean[TPCD_QTOT] * kept / sum, 1, 4e-3);
        ck_assert_double_eq_tol(mean[TPCD_QMAX] * kept / sum, 2, 8e-3);
    }
    float mean[TPCD_CHARGES];
    tpcd_truncated_means(samples, 1, ROWS, 3, mean);
    ck_assert(mean[TPCD_QTOT] == 0);
}

START_TEST(each_species_is_known_by_its_band)
{
    static const struct {
        float rigidity, dedx;
        int pdg;
    } cases[] = {{0.35F, 51, 211},     {0.35F, 80, 11},          {0.35F, 150, 321},
                 {0.35F, 460, 2212},   {1, 220, 1000010020},     {1, 450, 1000010030},
                 {3, 260, 1000020030}, {0.7F, 1900, 1000020040}, {0.35F, 0, 0}};
    const tpcd_detector d = alice();
    for (size_t i = 0; i < TPCD_LENGTH(cases); i++)
        ck_assert_int_eq(tpcd_pdg_code(tpcd_likeliest_species(&d, cases[i].rigidity, cases[i].dedx,
                                                              0.06F * 0.06F)),
                         cases[i].pdg);
}

void add_maths_tests(TCase *tests)
{
    tcase_add_test(tests, the_functions_keep_their_stated_errors);
    tcase_add_test(tests, a_move_is_the_exact_helix_and_carries_the_covariance);
    tcase_add_test(tests, a_move_beyond_the_turning_point_fails_and_changes_nothing);
    tcase_add_test(tests, the_filter_gives_the_least_squares_line);
    tcase_add_test(tests, a_field_map_bends_as_the_lorentz_force_does);
    tcase_add_loop_test(tests, truncated_means_are_those_of_a_sort, 0, 5);
    tcase_add_test(tests, each_species_is_known_by_its_band);
}
