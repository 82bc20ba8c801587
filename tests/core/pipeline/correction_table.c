/* The table of corrections undoes the map, as that is worked out in double precision. */
#include "core/pipeline/correction_table.h"

#include "core/cpu/cpu.h"
#include "core/model/rows.h"
#include "core/track/correction.h"
#include "tests/suite.h"

enum { RADII = 61, AZIMUTHS = 36, DEPTHS = 9, POINTS = 20000 };

/* Like that of a space charge: up to 6 cm, and different on the two sides. */
static const tpcd_distortion_map *smooth_map(void)
{
    static float shift[2 * RADII * AZIMUTHS * DEPTHS][3];
    static const tpcd_distortion_map map = {RADII, AZIMUTHS, DEPTHS, 60, 270, shift[0]};
    for (int i = 0; i < (int)TPCD_LENGTH(shift); i++) {
        const int circle = i / (AZIMUTHS * DEPTHS), side = circle / RADII;
        const double r = 60 + 3.5 * (circle % RADII), drift = 1 - i % DEPTHS / (DEPTHS - 1.0);
        const double phi = 2 * M_PI * (i / DEPTHS % AZIMUTHS) / AZIMUTHS;
        const double dr = drift * (5 * exp((60 - r) / 60) - 1) * (1 + 0.2 * sin(phi + side));
        shift[i][0] = (float)dr;
        shift[i][1] = (float)(-0.8 * dr);
        shift[i][2] = (float)((side ? -2 : 2) * drift * (1 - drift));
    }
    return &map;
}

/* The distance from a place on a row to where its corrected position would be read out. */
static double round_trip_cm(const tpcd_detector *d, const tpcd_config *config, int point)
{
    const int sector = point % d->sectors, row = point / 7 % d->rows;
    const float pad = (float)(point * 31 % d->pads[row]);
    const float z = tpcd_side_of(d, sector) * (float)(point * 17 % 251);
    const tpcd_xy read = tpcd_pad_position(d, sector, row, pad);
    const tpcd_shift c =
        tpcd_correction_at(d, sector, row, tpcd_along_row(d, sector, row, pad), z, 0);
    const double cosine = d->alpha_cos[sector], sine = d->alpha_sin[sector];
    const double x = read.x + c.x, y = read.y + c.y;
    double shift[3];
    tpcd_distortion_at(config, sector / config->sectors_per_side,
                       (double[]){x * cosine - y * sine, x * sine + y * cosine, z + c.z}, shift);
    return hypot(
        hypot(c.x + shift[0] * cosine + shift[1] * sine, c.y + shift[1] * cosine - shift[0] * sine),
        c.z + shift[2]);
}

static const struct {
    float scale, table_scale;
    bool as_o2;
    tpcd_row_shape shape;
    double tolerance_cm;
} CASES[] = {
    {1, 1, .tolerance_cm = 0.01},
    {1, 1, .as_o2 = true, .tolerance_cm = 0.01},
    {1, 1, .shape = TPCD_ROWS_ARC, .tolerance_cm = 0.01},
    {0.5F, 1, .tolerance_cm = 0.02},
    {1.3F, 1, .tolerance_cm = 0.02},
    {-2, -2, .tolerance_cm = 0.03},
};

START_TEST(a_corrected_position_is_read_out_where_it_was)
{
    static tpcd_work work;
    tpcd_error error;
    tpcd_config config;
    const tpcd_calibration calibration = {.distortions = smooth_map()};
    tpcd_config_preset(&config, "alice");
    config.calibration = &calibration;
    config.distortion_scale = CASES[_i].scale;
    config.distortions_as_o2 = CASES[_i].as_o2;
    config.row_shape = CASES[_i].shape;
    tpcd_backend *cpu = tpcd_cpu_create(1, 0, &error);
    tpcd_stream *stream = cpu->ops->open_stream(cpu, &error);
    tpcd_work_init(&work, cpu, stream, 1 << 20);
    tpcd_detector_init(&work.detector, &config);
    tpcd_upload_corrections(&work, &config);
    ck_assert(tpcd_wait(&work));
    ck_assert_float_eq(work.detector.table_scale, CASES[_i].table_scale);
    double worst_cm = 0;
    for (int point = 0; point < POINTS; point++)
        worst_cm = fmax(worst_cm, round_trip_cm(&work.detector, &config, point));
    ck_assert_double_lt(worst_cm, CASES[_i].tolerance_cm);
    tpcd_work_free(&work);
    cpu->ops->close_stream(stream);
    cpu->ops->destroy(cpu);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_corrected_position_is_read_out_where_it_was, 0,
                        TPCD_LENGTH(CASES));
}
