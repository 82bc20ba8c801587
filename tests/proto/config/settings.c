/* Configuration files as people write them, and the errors that they get. */
#include "proto/config/settings.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/wire/text.h"
#include "tests/proto/samples.h"

enum { SEEDS = 20, MUTANTS = 100 };

/* `override` may be NULL. */
static bool try_load(const char *ini, const char *override, tpcd_settings *settings,
                     tpcd_error *error)
{
    const scratch_file file = file_with(ini, strlen(ini));
    const bool loaded = tpcd_settings_load(settings, file.path, &override, override ? 1 : 0, error);
    close(file.descriptor);
    return loaded;
}

static tpcd_settings load(const char *ini, const char *override)
{
    tpcd_settings settings;
    tpcd_error error;
    ck_assert_msg(try_load(ini, override, &settings, &error), "%s", error.text);
    return settings;
}

/* The caller frees the text. */
static char *print(const tpcd_settings *settings)
{
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    ck_assert_ptr_nonnull(file);
    tpcd_settings_print(settings, file);
    fclose(file);
    return text;
}

START_TEST(the_presets_have_alices_rows_and_pads)
{
    const tpcd_config alice = load("", NULL).config;
    int pads = 0;
    for (int row = 0; row < alice.rows; row++)
        pads += alice.row[row].pads;
    ck_assert(tpcd_config_sectors(&alice) == 36 && alice.rows == 152 && pads == 14560);
    ck_assert_int_eq(load("", "detector.preset=alice-run1").config.rows, 159);
}

START_TEST(a_preset_gives_defaults_wherever_it_stands_and_an_override_wins)
{
    const char *ini = "[field]\nbz = 2\n[errors]\nfloor = 0.5\n[detector]\npreset = alice-run1\n";
    const tpcd_config config = load(ini, " field.bz = -2 ").config;
    ck_assert(config.rows == 159 && config.error_floor == 0.5F && config.bz == -2);
}

START_TEST(defaults_follow_rows_of_ones_own_unless_they_are_set)
{
    const char *ini = "[detector]\nregions = 38 20 1 0.2\npads = 50x38\n[errors]\ncounting_z = 3\n";
    const tpcd_config own = load(ini, NULL).config, louder = load(ini, "readout.gain=4000").config;
    ck_assert(own.min_clusters == 15 && own.reference_x > 19 && own.reference_x < 20);
    ck_assert(own.error_counting_y < 0.8F && louder.error_counting_y == 2 * own.error_counting_y);
    ck_assert(own.error_counting_z == 3);
    ck_assert(load("", "readout.gain=4000").config.error_counting_y ==
              load("", NULL).config.error_counting_y);
}

static const char *const spellings[] = {
    "[field]\nbz=2\n[fit]\nmaterial=no",
    "\xef\xbb\xbf[field]\r\nbz = 2\r\n\r\n[fit]\r\nmaterial = false\r\n",
    "[Field]\n\tBZ\t=\t+2.0\n[FIT]\n  Material: OFF  \n",
    "; field\n[field] # solenoid\nbz = 0.2e1 ; kG\n[fit]\nmaterial = 0 # no gas\n",
    "[field]\nbz = \"2\"\n[fit]\nmaterial = 'no'\n",
    "field.bz = 2\nfit.material = False\n",
    "[field]\rbz = 2\r[fit]\rmaterial = no\r",
    "```ini\n[ field ]\nbz = 2,0 kG\n[fit]\nmaterial=no;vacuum\n```\n",
    "\u00a0[field]\nbz\u00a0=\u202f2\u200b\u00a0# kG\n\ufeff[fit]\nmaterial = \u201cno\u201d\n",
    "[field]\nbz = 2\n[fit]\nmaterial = no\n[field]\nbz = 2 # again\n",
};

START_TEST(every_spelling_gives_the_same_values)
{
    const tpcd_config config = load(spellings[_i], NULL).config;
    ck_assert(config.bz == 2 && !config.fit_material);
}

static const char *const row_spellings[] = {
    "[detector]\nregions = 2 10 1 0.5, 1 20 2 0.25\npads = 8x2 16x1\n",
    "[detector]\npads = 8, 8, 16\nregions = 2\t10.0\t1\t.5 ,1 2e1 2 0.25,\n",
    "[detector]\nregions = 2 10 1 0.5, 1 20 2 0.25\npads = 8\u00d72, 16\n",
    "[detector]\nregions = 2 10 1 0.5, 1 20 2 0.25\npads = 8 x 2, 16X1\n",
    "[detector]\nregions = 2 10 1 0.5,\n  1 20 2 0.25\npads = 8*2\n16\n",
    "[detector]\nregions =\n  2 10 1 0.5 # inner\n\n  # outer\n  1 20 2 0.25\npads = 8x2 \\\n 16\n",
};

START_TEST(every_spelling_gives_the_same_rows)
{
    static const tpcd_row rows[] = {
        {10, 1, 0.5F, 8, 0}, {11, 1, 0.5F, 8, 0}, {20, 2, 0.25F, 16, 0}};
    const tpcd_config config = load(row_spellings[_i], NULL).config;
    ck_assert_int_eq(config.rows, TPCD_LENGTH(rows));
    ck_assert_mem_eq(config.row, rows, sizeof rows);
}

static const struct {
    const char *ini, *override, *cause;
} mistakes[] = {
    {"\n[drift]\nvelocty = 2", NULL, ":3: unknown key \"drift.velocty\"; the nearest is drift.vel"},
    {"[gas]\nvelocity = 2", NULL, "the nearest is drift.velocity"},
    {"bz = 2", NULL, "the nearest is field.bz"},
    {"[field]\nbz = 2\nbz = 3", NULL, ":3: field.bz is set on line 2 already"},
    {"[field]\nbz 2\nb = 3", NULL, ":2: neither [section] nor key = value"},
    {"[field\nbz = 2", NULL, ":1: neither [section]"},
    {"[field] bz = 2", NULL, ":1: a key needs a line of its own"},
    {"[readout]\ngain = 2,500", NULL, ":2: readout.gain: the comma in 2,500 may mark decimals or"},
    {"[field]\nbz = 0.5 T", NULL, "\"0.5 T\" is not a plain number such as 2.5 or 1e-3, in kG"},
    {"[field]\nbz = 2\n5", NULL, ":2: field.bz: \"2, 5\" is not a plain number"},
    {"[field]\nbz = \uff12", NULL, "; it has the character U+FF12"},
    {"[field]\nbz \uff1d 2", NULL, "nor key = value; it has the character U+FF1D"},
    {"[field]\nbz\xa0= 2", NULL, "; it has the byte 0xA0, which is not UTF-8"},
    {"[field]\nbz =", NULL, "\"\" is not a plain number"},
    {"[field]\nbz = nan", NULL, "\"nan\" is not a plain number"},
    {"[field]\nbz = 1e300", NULL, "1e300 is outside -50 to 50 kG"},
    {"[node]\nopen_frames = 1.5", NULL, "1.5 is not a whole number"},
    {"[node]\nopen_frames = 4294967297", NULL, "is outside 1 to 65536 frames"},
    {"[fit]\nmaterial = maybe", NULL, "\"maybe\" is neither true nor false"},
    {"[detector]\npreset = alice-run2", NULL, "the nearest is alice-run1"},
    {"[detector]\nregions = 2 10 1", NULL, ":2: detector.regions: region 1 is not ROWS"},
    {"[detector]\nregions = 2 10 1 0,5", NULL, "region 2 is not ROWS"},
    {"[detector]\nregions = 200 10 1 1, 57 300 1 1", NULL, "more than 256 rows"},
    {"[detector]\nregions = 2 10 1 1", NULL, "has 2 rows, and detector.pads has 152"},
    {"[detector]\npads = 8x2 2049x150", NULL, "entry 2 is not PADSxROWS, with 1 to 2048 pads"},
    {"[detector]\npads = 8x2 8x", NULL, "entry 2 is not PADSxROWS"},
    {"[detector]\npads = 8x3\nregions = 2 10 1 1, 1 10.5 1 1", NULL,
     ":3: detector.regions: row 2: x is 10.5, not beyond"},
    {"", "field.bz", "--set: \"field.bz\" is not KEY=VALUE"},
    {"[field]\nbz = 2", "field.bz=51", "--set: field.bz: 51 is outside"},
};

START_TEST(a_mistake_is_named_with_its_place)
{
    tpcd_settings settings;
    tpcd_error error;
    ck_assert(!try_load(mistakes[_i].ini, mistakes[_i].override, &settings, &error));
    ASSERT_CONTAINS(error.text, mistakes[_i].cause);
}

START_TEST(a_typographic_minus_is_a_minus_but_in_a_files_name)
{
    const tpcd_settings settings = load("field.bz = \u22122\nreadout.sectors_off = 7\u20139\n"
                                        "calibration.gain = \"/a\u2013b #2.csv\" # new\n",
                                        "drift.time_offset=\u20131,5\u00a0\u00b5s");
    ck_assert(settings.config.bz == -2 && settings.config.time_offset_us == -1.5F);
    ck_assert_str_eq(settings.node.sectors_off.text, "7-9");
    ck_assert_str_eq(settings.files.gain.text, "/a\u2013b #2.csv");
}

static const struct {
    const char *ini, *warning;
} doubts[] = {
    {"", " sets nothing"},
    {"[field]\n# bz = 2\n", " sets nothing"},
    {"[detector]\nsectors_per_side = 4\nregions = 2 10 1 1\npads = 20 24",
     "row 1 is 24 cm wide, in a sector of 22 cm"},
    {"[detector]\nregions = 2 100 1 1, 1 101.5 1 1\npads = 8x3", "rows 1 and 2 overlap"},
};

START_TEST(what_is_valid_but_hardly_meant_gets_a_warning)
{
    const tpcd_settings settings = load(doubts[_i].ini, NULL);
    ck_assert_uint_eq(settings.warnings.count, 1);
    ASSERT_CONTAINS(settings.warnings.text[0], doubts[_i].warning);
}

static double between(uint64_t *seed, double least, double greatest)
{
    enum { STEPS = 1000003 };
    const uint32_t step = random_below(seed, STEPS);
    if (step % 4 == 0)
        return step % 8 ? least : greatest;
    return least + (greatest - least) * step / STEPS;
}

START_TEST(any_settings_load_back_from_their_print)
{
    uint64_t seed = (uint64_t)_i;
    tpcd_settings made = load("", NULL);
#define VARY(type, field, key, value, least, greatest, ...)                                        \
    made.config.field = (type)between(&seed, least, greatest);
    TPCD_CONFIG_KEYS(VARY)
    made.config.rows = _i == 0 ? TPCD_MAX_ROWS : 1 + (int)random_below(&seed, TPCD_MAX_ROWS);
    float x = 0;
    for (tpcd_row *row = made.config.row; row < made.config.row + made.config.rows; row++) {
        row->x = x += (float)between(&seed, 0.1, 3);
        row->pitch = (float)between(&seed, 0.1, 3);
        row->pad_width = (float)between(&seed, 0.1, 3);
        row->pads = (int)between(&seed, 1, TPCD_MAX_PADS);
        row->short_length = row->pads % 2 ? row->pitch / 2 : 0;
    }
    made.config.row_shape = TPCD_ROWS_STRAIGHT; /* as arcs, most would be too long */
    if (made.config.first_sector_angle < -360)
        made.config.first_sector_angle = TPCD_HALF_A_SECTOR;

    char *text = print(&made);
    const tpcd_config back = load(text, NULL).config;
    free(text);
#define COMPARE(type, field, key, ...) ck_assert_msg(back.field == made.config.field, key);
    TPCD_CONFIG_KEYS(COMPARE)
    ck_assert_int_eq(back.rows, made.config.rows);
    ck_assert_mem_eq(back.row, made.config.row, (size_t)back.rows * sizeof(tpcd_row));
}

START_TEST(a_damaged_file_is_refused_with_its_place_or_valid)
{
    static const char signs[] = "0123456789.,-+ex =[]#;\n\t\xff";
    uint64_t seed = (uint64_t)_i;
    const tpcd_settings defaults = load("", NULL);
    int refused = 0;
    for (int i = 0; i < MUTANTS; i++) {
        char *text = print(&defaults);
        const uint32_t at = random_below(&seed, (uint32_t)strlen(text));
        text[at] = signs[random_below(&seed, sizeof signs - 1)];
        tpcd_settings settings;
        tpcd_error error;
        if (try_load(text, NULL, &settings, &error)) {
            ck_assert_msg(tpcd_config_check(&settings.config, &error), "%s", error.text);
        } else {
            ASSERT_CONTAINS(error.text, "/proc/self/fd/");
            refused++;
        }
        free(text);
    }
    ck_assert(refused > 0 && refused < MUTANTS);
}

START_TEST(decimals_are_short_and_exact)
{
    ck_assert_str_eq(tpcd_decimal_of(0.1F).text, "0.1");
    ck_assert_str_eq(tpcd_decimal_of(-5.00668F).text, "-5.00668");
    ck_assert_str_eq(tpcd_decimal_of(16777215).text, "16777215");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, defaults_follow_rows_of_ones_own_unless_they_are_set);
    tcase_add_test(tests, the_presets_have_alices_rows_and_pads);
    tcase_add_test(tests, a_preset_gives_defaults_wherever_it_stands_and_an_override_wins);
    tcase_add_loop_test(tests, every_spelling_gives_the_same_values, 0, TPCD_LENGTH(spellings));
    tcase_add_loop_test(tests, every_spelling_gives_the_same_rows, 0, TPCD_LENGTH(row_spellings));
    tcase_add_loop_test(tests, a_mistake_is_named_with_its_place, 0, TPCD_LENGTH(mistakes));
    tcase_add_loop_test(tests, any_settings_load_back_from_their_print, 0, SEEDS);
    tcase_add_loop_test(tests, a_damaged_file_is_refused_with_its_place_or_valid, 0, SEEDS);
    tcase_add_test(tests, a_typographic_minus_is_a_minus_but_in_a_files_name);
    tcase_add_loop_test(tests, what_is_valid_but_hardly_meant_gets_a_warning, 0,
                        TPCD_LENGTH(doubts));
    tcase_add_test(tests, decimals_are_short_and_exact);
}
