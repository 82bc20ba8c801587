#include "core/model/config.h"

#include <math.h>

/* Rows of one pitch and pad width, and rows of one pad count. Each table ends with zeros. */
typedef struct {
    int rows;
    double first_x, pitch, pad_width;
} region;

typedef struct {
    int pads, rows;
} pad_run;

/* clang-format off */
static const region alice_regions[] = {
    {17, 85.225, 0.75, 0.416}, {15, 97.975, 0.75, 0.420}, {16, 109.225, 0.75, 0.420},
    {15, 121.225, 0.75, 0.436}, {18, 135.2, 1.0, 0.600}, {16, 153.2, 1.0, 0.600},
    {16, 171.4, 1.2, 0.608}, {14, 190.6, 1.2, 0.588}, {13, 209.65, 1.5, 0.604},
    {12, 229.15, 1.5, 0.607}, {0, 0, 0, 0}};

static const pad_run alice_pads[] = {
    {66, 3}, {68, 3}, {70, 3}, {72, 3}, {74, 4}, {76, 4}, {78, 3}, {80, 3}, {82, 3}, {84, 3},
    {86, 3}, {88, 3}, {90, 4}, {92, 3}, {94, 3}, {92, 3}, {94, 3}, {96, 3}, {98, 3}, {100, 3},
    {76, 4}, {78, 3}, {80, 4}, {82, 3}, {84, 4}, {86, 3}, {88, 3}, {90, 4}, {92, 3}, {94, 4},
    {96, 3}, {98, 3}, {100, 2}, {102, 3}, {104, 3}, {106, 1},
    {110, 2}, {112, 3}, {114, 3}, {116, 3}, {118, 5}, {120, 2}, {122, 2}, {124, 3}, {126, 2},
    {128, 3}, {130, 2}, {132, 3}, {134, 2}, {136, 2}, {138, 2}, {0, 0}};

static const region run1_regions[] = {
    {63, 85.195, 0.75, 0.4}, {64, 135.18, 1.0, 0.6}, {32, 199.43, 1.5, 0.6}, {0, 0, 0, 0}};

static const pad_run run1_pads[] = {
    {68, 4}, {70, 3}, {72, 3}, {74, 3}, {76, 3}, {78, 3}, {80, 3}, {82, 3}, {84, 3}, {86, 3},
    {88, 3}, {90, 3}, {92, 3}, {94, 3}, {96, 3}, {98, 3}, {100, 3}, {102, 3}, {104, 3}, {106, 3},
    {108, 2},
    {74, 1}, {76, 4}, {78, 3}, {80, 4}, {82, 3}, {84, 3}, {86, 4}, {88, 3}, {90, 4}, {92, 3},
    {94, 3}, {96, 4}, {98, 3}, {100, 4}, {102, 3}, {104, 3}, {106, 4}, {108, 3}, {110, 4}, {112, 2},
    {114, 3}, {116, 2}, {118, 2}, {120, 2}, {122, 3}, {124, 2}, {126, 2}, {128, 2}, {130, 3},
    {132, 2}, {134, 2}, {136, 2}, {138, 3}, {140, 1}, {0, 0}};
/* clang-format on */

/* The wire chambers' rows lay up to 0.4 cm from their nominal places. */
static const float RUN1_ERROR_FLOOR_CM = 0.1F;

const char *const tpcd_preset_names[] = {"alice", "alice-run1", NULL};

static void lay_out_rows(tpcd_config *config, const region *regions, const pad_run *runs)
{
    for (const region *r = regions; r->rows; r++)
        for (int i = 0; i < r->rows; i++)
            config->row[config->rows++] = (tpcd_row){(float)(r->first_x + i * r->pitch),
                                                     (float)r->pitch, (float)r->pad_width, 0, 0};
    int row = 0;
    for (const pad_run *run = runs; run->rows; run++)
        for (int i = 0; i < run->rows; i++)
            config->row[row++].pads = run->pads;
}

bool tpcd_config_preset(tpcd_config *config, const char *name)
{
    const bool run1 = strcmp(name, "alice-run1") == 0;
    if (!run1 && strcmp(name, "alice") != 0)
        return false;
    memset(config, 0, sizeof *config);
#define SET_DEFAULT(type, field, key, value, ...) config->field = value;
    TPCD_CONFIG_KEYS(SET_DEFAULT)
#undef SET_DEFAULT
    config->output = TPCD_DEFAULT_OUTPUT_CHOICE;
    config->pad_stride = TPCD_MAX_PADS;
    if (run1) {
        lay_out_rows(config, run1_regions, run1_pads);
        config->error_floor = RUN1_ERROR_FLOOR_CM;
    } else {
        lay_out_rows(config, alice_regions, alice_pads);
    }
    return true;
}

double tpcd_sector_half_turns(const tpcd_config *config, int sector)
{
    const int per_side = config->sectors_per_side;
    if (config->first_sector_angle == TPCD_HALF_A_SECTOR)
        return (2 * (sector % per_side) + 1) / (double)per_side;
    const double half_turns =
        config->first_sector_angle / 180.0 + 2.0 * (sector % per_side) / per_side;
    return half_turns - 2 * floor(half_turns / 2);
}

void tpcd_config_fit_pad_stride(tpcd_config *config)
{
    config->pad_stride = TPCD_MAX_PADS;
    for (int row = 0; row < config->rows; row++)
        while (config->pad_stride < TPCD_MIN(config->row[row].pads, (int)TPCD_MAX_WIDE_PADS))
            config->pad_stride += TPCD_MAX_PADS;
}

typedef struct {
    double y, z;
} variances;

/* Of one electron's place as read out, in cm², times the charge that it gives. */
static variances electron_variances(const tpcd_config *c)
{
    /* With two sides, tracks start near the electrode. Sampling costs more than a twelfth of a
     * squared bin, because its error is alike from row to row. */
    const double drift = c->drift_length * (c->sides == 2 ? 0.75 : 0.5), per_squared_bin = 0.12;
    const double bin = (double)c->drift_velocity * c->bin_us;
    double pad = 0;
    for (int row = 0; row < c->rows; row++)
        pad += (double)c->row[row].pad_width / c->rows;
    return (variances){
        c->gain * (drift * c->diffusion_across * c->diffusion_across + pad * pad / 12),
        c->gain * (drift * c->diffusion_along * c->diffusion_along + bin * bin * per_squared_bin)};
}

static void keep_in_range(tpcd_config *config)
{
#define CLAMP(type, field, key, value, least, greatest, ...)                                       \
    config->field = (type)tpcd_clamp((float)config->field, least, greatest);
    TPCD_CONFIG_KEYS(CLAMP)
#undef CLAMP
}

void tpcd_config_scale_defaults(tpcd_config *config, const tpcd_config *model)
{
    const variances own = electron_variances(config), other = electron_variances(model);
    config->error_counting_y = (float)(model->error_counting_y * own.y / other.y);
    config->error_counting_z = (float)(model->error_counting_z * own.z / other.z);
    config->min_clusters =
        (int)lround(model->min_clusters * sqrt((double)config->rows / model->rows));
    config->reference_x = model->reference_x * (config->row[0].x / model->row[0].x);
    keep_in_range(config);
}

static bool in_range(const char *name, float value, float least, float greatest, tpcd_error *error)
{
    return (value >= least && value <= greatest) ||
           tpcd_fail(error, "%s is %g, outside %g to %g", name, value, least, greatest);
}

static bool check_row(const tpcd_config *config, int number, tpcd_error *error)
{
    static const float least_cm = 0.01F, greatest_size_cm = 20, greatest_x_cm = 1000;
    const tpcd_row *row = &config->row[number];
    tpcd_error cause;
    if (!in_range("x", row->x, least_cm, greatest_x_cm, &cause) ||
        !in_range("the pitch", row->pitch, least_cm, greatest_size_cm, &cause) ||
        !in_range("the pad width", row->pad_width, least_cm, greatest_size_cm, &cause) ||
        !in_range("the pad length", tpcd_pad_length(row), least_cm, row->pitch, &cause) ||
        !in_range("the pad count", (float)row->pads, 1, (float)config->pad_stride, &cause))
        return tpcd_fail(error, "row %d: %s", number, cause.text);
    const float half_angle = (float)row->pads * row->pad_width / (2 * row->x);
    if (config->row_shape == TPCD_ROWS_ARC && half_angle > TPCD_MAX_ARC_HALF_ANGLE)
        return tpcd_fail(error, "row %d: the arc spans %.0f degrees, over the limit of %.0f",
                         number, half_angle * 360 / M_PI, TPCD_MAX_ARC_HALF_ANGLE * 360 / M_PI);
    if (number > 0 && row->x <= row[-1].x)
        return tpcd_fail(error, "row %d: x is %g, not beyond the previous row's %g", number, row->x,
                         row[-1].x);
    return true;
}

bool tpcd_config_check(const tpcd_config *config, tpcd_error *error)
{
    bool valid = in_range("the number of rows", (float)config->rows, 1, TPCD_MAX_ROWS, error);
#define CHECK_RANGE(type, field, key, value, least, greatest, ...)                                 \
    valid = valid && in_range(key, (float)config->field, least, greatest, error);
    TPCD_CONFIG_KEYS(CHECK_RANGE)
#undef CHECK_RANGE
    for (int row = 0; valid && row < config->rows; row++)
        valid = check_row(config, row, error);
    return valid;
}
