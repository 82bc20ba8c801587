/* The detectors that tpcd knows by name. docs/detectors.md says where the figures come from. */
#include <math.h>

#include "core/model/gas.h"

/* Rows of one pitch and pad width, and rows of one pad count. Each table ends with zeros. */
typedef struct {
    int rows;
    double first_x, pitch, pad_width, short_length;
} region;

typedef struct {
    int pads, rows;
} pad_run;

/* clang-format off */
static const region alice_regions[] = {
    {17, 85.225, 0.75, 0.416, 0}, {15, 97.975, 0.75, 0.420, 0}, {16, 109.225, 0.75, 0.420, 0},
    {15, 121.225, 0.75, 0.436, 0}, {18, 135.2, 1.0, 0.600, 0}, {16, 153.2, 1.0, 0.600, 0},
    {16, 171.4, 1.2, 0.608, 0}, {14, 190.6, 1.2, 0.588, 0}, {13, 209.65, 1.5, 0.604, 0},
    {12, 229.15, 1.5, 0.607, 0}, {0, 0, 0, 0, 0}};

static const pad_run alice_pads[] = {
    {66, 3}, {68, 3}, {70, 3}, {72, 3}, {74, 4}, {76, 4}, {78, 3}, {80, 3}, {82, 3}, {84, 3},
    {86, 3}, {88, 3}, {90, 4}, {92, 3}, {94, 3}, {92, 3}, {94, 3}, {96, 3}, {98, 3}, {100, 3},
    {76, 4}, {78, 3}, {80, 4}, {82, 3}, {84, 4}, {86, 3}, {88, 3}, {90, 4}, {92, 3}, {94, 4},
    {96, 3}, {98, 3}, {100, 2}, {102, 3}, {104, 3}, {106, 1},
    {110, 2}, {112, 3}, {114, 3}, {116, 3}, {118, 5}, {120, 2}, {122, 2}, {124, 3}, {126, 2},
    {128, 3}, {130, 2}, {132, 3}, {134, 2}, {136, 2}, {138, 2}, {0, 0}};

static const region run1_regions[] = {
    {63, 85.195, 0.75, 0.4, 0}, {64, 135.18, 1.0, 0.6, 0}, {32, 199.43, 1.5, 0.6, 0},
    {0, 0, 0, 0, 0}};

static const pad_run run1_pads[] = {
    {68, 4}, {70, 3}, {72, 3}, {74, 3}, {76, 3}, {78, 3}, {80, 3}, {82, 3}, {84, 3}, {86, 3},
    {88, 3}, {90, 3}, {92, 3}, {94, 3}, {96, 3}, {98, 3}, {100, 3}, {102, 3}, {104, 3}, {106, 3},
    {108, 2},
    {74, 1}, {76, 4}, {78, 3}, {80, 4}, {82, 3}, {84, 3}, {86, 4}, {88, 3}, {90, 4}, {92, 3},
    {94, 3}, {96, 4}, {98, 3}, {100, 4}, {102, 3}, {104, 3}, {106, 4}, {108, 3}, {110, 4}, {112, 2},
    {114, 3}, {116, 2}, {118, 2}, {120, 2}, {122, 3}, {124, 2}, {126, 2}, {128, 2}, {130, 3},
    {132, 2}, {134, 2}, {136, 2}, {138, 3}, {140, 1}, {0, 0}};

static const region star_regions[] = {
    {8, 60, 4.8, 0.335, 1.15}, {5, 98.8, 5.2, 0.335, 1.15}, {32, 127.195, 2, 0.67, 0},
    {0, 0, 0, 0, 0}};

static const pad_run star_pads[] = {
    {88, 1}, {96, 1}, {104, 1}, {112, 1}, {118, 1}, {126, 1}, {134, 1}, {142, 1}, {150, 1},
    {158, 1}, {166, 1}, {174, 1}, {182, 1},
    {98, 1}, {100, 1}, {102, 1}, {104, 1}, {106, 2}, {108, 1}, {110, 1}, {112, 2}, {114, 1},
    {116, 1}, {118, 1}, {120, 1}, {122, 2}, {124, 1}, {126, 1}, {128, 2}, {130, 1}, {132, 1},
    {134, 1}, {136, 1}, {138, 2}, {140, 1}, {142, 1}, {144, 4}, {0, 0}};

static const region sphenix_regions[] = {
    {16, 31.372, 0.5723, 0.2, 0}, {16, 41.665, 1.0207, 0.2, 0}, {16, 58.911, 1.0976, 0.2, 0},
    {0, 0, 0, 0, 0}};

static const region mpd_regions[] = {
    {27, 41.3, 1.2, 0.5, 0}, {26, 74, 1.8, 0.5, 0}, {0, 0, 0, 0, 0}};
/* clang-format on */

/* The wire chambers' rows lay up to 0.4 cm from their nominal places. */
static const float RUN1_ERROR_FLOOR_CM = 0.1F;

/* Without `runs`, each row gets as many pads as its sector has room for. */
static void lay_out_rows(tpcd_config *config, const region *regions, const pad_run *runs)
{
    const double half_angle = M_PI / config->sectors_per_side;
    const double width_per_x =
        2 * (config->row_shape == TPCD_ROWS_ARC ? half_angle : tan(half_angle));
    config->rows = 0;
    memset(config->row, 0, sizeof config->row);
    for (const region *r = regions; r->rows; r++)
        for (int i = 0; i < r->rows; i++) {
            const double x = r->first_x + i * r->pitch;
            config->row[config->rows++] =
                (tpcd_row){(float)x, (float)r->pitch, (float)r->pad_width,
                           (int)(x * width_per_x / r->pad_width), (float)r->short_length};
        }
    int row = 0;
    for (const pad_run *run = runs; run && run->rows; run++)
        for (int i = 0; i < run->rows; i++)
            config->row[row++].pads = run->pads;
}

static void make_alice(tpcd_config *config)
{
    memset(config, 0, sizeof *config);
#define SET_DEFAULT(type, field, key, value, ...) config->field = value;
    TPCD_CONFIG_KEYS(SET_DEFAULT)
#undef SET_DEFAULT
    config->output = TPCD_DEFAULT_OUTPUT_CHOICE;
    config->pad_stride = TPCD_MAX_PADS;
    lay_out_rows(config, alice_regions, alice_pads);
}

static void make_alice_run1(tpcd_config *config)
{
    make_alice(config);
    lay_out_rows(config, run1_regions, run1_pads);
    config->error_floor = RUN1_ERROR_FLOOR_CM;
}

/* What the other experiments have in common. The caller sets the keys before this. */
static void finish_twelve_sectors(tpcd_config *config, const region *regions, const pad_run *runs)
{
    tpcd_config alice;
    make_alice(&alice);
    config->sectors_per_side = 12;
    config->pileup = true;
    lay_out_rows(config, regions, runs);
    tpcd_config_scale_defaults(config, &alice);
}

/* Argon with 10% of methane, in 0.5 T. */
static void fill_with_p10(tpcd_config *config)
{
    tpcd_config_set_gas(config, "p10");
    config->diffusion_across = 0.023F;
    config->diffusion_along = 0.036F;
}

/* As `tpcd calibrate` gives them in the preset's simulation, from the geometry's defaults. */
static void set_errors(tpcd_config *config, float counting_y, float counting_z, float angle)
{
    config->error_counting_y = counting_y;
    config->error_counting_z = counting_z;
    config->error_angle = angle;
}

static void make_star(tpcd_config *config)
{
    make_alice(config);
    fill_with_p10(config);
    config->first_sector_angle = 0;
    config->drift_length = 209.3F;
    config->wall_thickness = 0.015F;
    config->bz = -4.98F;
    config->drift_velocity = 5.54F;
    config->bin_us = 0.1066F;
    config->shaping_us =
        0.2F; /* as wide as recorded pulses; the offset is the rest of their delay */
    config->time_offset_us = 0.28F;
    config->vertex_sigma_z = 30;
    finish_twelve_sectors(config, star_regions, star_pads);
    set_errors(config, 0.785F, 0, 0.0173F);
}

static void make_sphenix(tpcd_config *config)
{
    make_alice(config);
    config->first_sector_angle = 0;
    config->row_shape = TPCD_ROWS_ARC;
    config->drift_length = 105.5F;
    config->bz = 14;
    config->drift_velocity = 8;
    config->bin_us = 0.053F;
    config->shaping_us = 0.1F;
    config->gas_density = 0.0022F;
    config->radiation_length = 15000;
    config->diffusion_across = 0.006F;
    config->diffusion_along = 0.012F;
    config->vertex_sigma_z = 10;
    finish_twelve_sectors(config, sphenix_regions, NULL);
    set_errors(config, 0.105F, 0.2F, 0.02F);
}

static void make_mpd(tpcd_config *config)
{
    make_alice(config);
    fill_with_p10(config);
    config->drift_length = 164;
    config->bz = 5;
    config->drift_velocity = 5.5F;
    config->bin_us = 0.1F;
    config->vertex_sigma_z = 25;
    finish_twelve_sectors(config, mpd_regions, NULL);
    set_errors(config, 0, 0, 0.0254F);
}

const char *const tpcd_preset_names[] = {"alice", "alice-run1", "star", "sphenix", "mpd", NULL};
static void (*const makers[])(tpcd_config *config) = {make_alice, make_alice_run1, make_star,
                                                      make_sphenix, make_mpd};

bool tpcd_config_preset(tpcd_config *config, const char *name)
{
    static_assert(TPCD_LENGTH(makers) + 1 == TPCD_LENGTH(tpcd_preset_names), "one for each name");
    for (size_t i = 0; i < TPCD_LENGTH(makers); i++)
        if (strcmp(name, tpcd_preset_names[i]) == 0) {
            makers[i](config);
            return true;
        }
    return false;
}
