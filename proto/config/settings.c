#include "proto/config/settings.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "core/model/gas.h"
#include "proto/config/ini_file.h"
#include "proto/config/message_list.h"
#include "proto/config/row_file.h"
#include "proto/config/row_table.h"
#include "proto/config/typed_text.h"
#include "proto/wire/text.h"

typedef enum {
    KIND_int,
    KIND_float,
    KIND_bool,
    KIND_tpcd_precision,
    KIND_tpcd_row_shape,
    KIND_tpcd_sector_angle,
    KIND_tpcd_key_text,
    KIND_tpcd_key_path,
    KIND_messages,
    KIND_preset,
    KIND_gas,
    KIND_regions,
    KIND_pads
} key_kind;

typedef struct {
    const char *name;
    key_kind kind;
    size_t offset; /* in tpcd_settings */
    double least, greatest;
    const char *unit, *meaning;
} key;

/* The type's name is pasted, and so must not pass through a second macro: `bool` is one. */
#define CONFIG_KEY(type, field, name, value, least, greatest, unit, meaning)                       \
    {name, KIND_##type, offsetof(tpcd_settings, config.field), least, greatest, unit, meaning},
#define NODE_KEY(type, field, name, value, least, greatest, unit, meaning)                         \
    {name, KIND_##type, offsetof(tpcd_settings, node.field), least, greatest, unit, meaning},
#define FILE_KEY(type, field, name, value, least, greatest, unit, meaning)                         \
    {name, KIND_##type, offsetof(tpcd_settings, files.field), least, greatest, unit, meaning},

enum { PRESET, REGIONS, PADS, ROW_FILE };

/* In the order in which they apply. */
static const key keys[] = {
    [PRESET] = {"detector.preset", KIND_preset, 0, 0, 0, "",
                "the detector that gives every other key its default"},
    [REGIONS] = {"detector.regions", KIND_regions, 0, 0, 0, "cm",
                 "groups of like pad rows, from the inside: ROWS FIRST_X PITCH PAD_WIDTH "
                 "[PAD_LENGTH], ..."},
    [PADS] = {"detector.pads", KIND_pads, 0, 0, 0, "",
              "the pads in each row, from the inside: PADSxROWS ..."},
    [ROW_FILE] = {"detector.rows", KIND_tpcd_key_path, offsetof(tpcd_settings, row_file), 0, 0, "",
                  "a CSV file of the pad rows, in place of regions and pads"},
    {"gas.preset", KIND_gas, 0, 0, 0, "",
     "the mixture that gives the density, radiation length, ionisations and curve their defaults"},
    {"output.messages", KIND_messages, offsetof(tpcd_settings, config.output.messages), 0, 0, "",
     "what a frame gives: any of clusters, packed and tracks"},
    {"output.cluster_lists", KIND_bool, offsetof(tpcd_settings, config.output.cluster_lists), 0, 0,
     "", "whether `tracks` says which clusters each track has"},
    TPCD_CONFIG_KEYS(CONFIG_KEY) TPCD_FILE_KEYS(FILE_KEY) TPCD_NODE_KEYS(NODE_KEY)};

enum { KEY_COUNT = TPCD_LENGTH(keys) };

/* The last value given for each key. */
typedef struct {
    const char *path;
    char *value[KEY_COUNT];
    int line[KEY_COUNT]; /* 0 for an override */
    int count;
} choices;

/* A number or a switch holds no # or ;, so there these begin a comment even without a blank. */
static char *copy_value(const key *k, const char *typed)
{
    char *copy = strdup(typed);
    if (!copy)
        return NULL;
    if (k->kind == KIND_int || k->kind == KIND_float || k->kind == KIND_bool ||
        k->kind == KIND_tpcd_precision || k->kind == KIND_tpcd_row_shape ||
        k->kind == KIND_tpcd_sector_angle)
        copy[strcspn(copy, "#;")] = '\0';
    char *value = tpcd_unquote(tpcd_trim(copy));
    if (k->kind != KIND_tpcd_key_path) {
        tpcd_make_plain(value);
        value = tpcd_trim(value);
    }
    return memmove(copy, value, strlen(value) + 1);
}

static bool choose_key(choices *chosen, int k, const char *typed, int line, tpcd_error *error)
{
    char *value = copy_value(&keys[k], typed);
    if (!value)
        return tpcd_fail(error, "out of memory");
    const bool contradicts = line > 0 && chosen->value[k] && strcmp(value, chosen->value[k]) != 0;
    free(chosen->value[k]);
    chosen->value[k] = value;
    if (contradicts)
        return tpcd_fail(error, "%s is set on line %d already", keys[k].name, chosen->line[k]);
    chosen->line[k] = line;
    chosen->count++;
    return true;
}

static bool choose(void *context, const char *name, const char *value, int line, tpcd_error *error)
{
    for (int k = 0; k < KEY_COUNT; k++)
        if (strcasecmp(name, keys[k].name) == 0)
            return choose_key(context, k, value, line, error);
    tpcd_guess guess = {.word = name};
    for (int k = 0; k < KEY_COUNT; k++)
        tpcd_guess_offer(&guess, keys[k].name);
    return tpcd_fail(error, "unknown key \"%.100s\"; the nearest is %s%s", name, guess.nearest,
                     tpcd_odd_character(name).text);
}

static bool choose_override(choices *chosen, const char *override, tpcd_error *error)
{
    char *name = strdup(override);
    if (!name)
        return tpcd_fail(error, "out of memory");
    char *equals = strchr(name, '=');
    if (equals)
        *equals = '\0';
    tpcd_error cause;
    const bool valid = equals ? choose(chosen, tpcd_trim(name), equals + 1, 0, &cause)
                              : tpcd_fail(&cause, "\"%.100s\" is not KEY=VALUE", override);
    free(name);
    return valid || tpcd_fail(error, "--set: %s", cause.text);
}

static bool set_preset(tpcd_settings *settings, const char *text, tpcd_error *error)
{
    tpcd_guess guess = {.word = text};
    for (const char *const *name = tpcd_preset_names; *name; name++) {
        if (strcasecmp(*name, text) == 0) {
            settings->preset = *name;
            return tpcd_config_preset(&settings->config, *name);
        }
        tpcd_guess_offer(&guess, *name);
    }
    return tpcd_fail(error, "unknown preset \"%.100s\"; the nearest is %s", text, guess.nearest);
}

static const char DETECTORS_GAS[] = "auto";

static bool set_gas(tpcd_settings *settings, const char *text, tpcd_error *error)
{
    if (strcasecmp(text, DETECTORS_GAS) == 0)
        return true;
    tpcd_guess guess = {.word = text};
    for (size_t i = 0; (settings->gas = tpcd_gas_name(i)); i++) {
        if (strcasecmp(settings->gas, text) == 0)
            return tpcd_config_set_gas(&settings->config, settings->gas);
        tpcd_guess_offer(&guess, settings->gas);
    }
    return tpcd_fail(error, "unknown gas \"%.100s\"; the nearest is %s", text, guess.nearest);
}

static bool set_bool(bool *field, const char *text, tpcd_error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < TPCD_LENGTH(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *field = i % 2;
            return true;
        }
    return tpcd_fail(error, "\"%.100s\" is neither true nor false", text);
}

static const char *const precisions[] = {TPCD_PRECISION_NAMES};

static bool set_precision(tpcd_precision *field, const char *text, tpcd_error *error)
{
    for (size_t i = 0; i < TPCD_LENGTH(precisions); i++)
        if (strcasecmp(text, precisions[i]) == 0) {
            *field = (tpcd_precision)i;
            return true;
        }
    return tpcd_fail(error, "\"%.100s\" is none of exact, fine and coarse", text);
}

/* The key's own unit may follow the number. */
static bool parse_number(const key *k, const char *text, double *value, tpcd_error *error)
{
    const size_t length = strlen(text), unit = strlen(k->unit);
    const bool has_unit = length > unit && strcmp(text + length - unit, k->unit) == 0 &&
                          (!isdigit((unsigned char)*k->unit) || text[length - unit - 1] == ' ');
    char *number = strndup(text, has_unit ? length - unit : length);
    if (!number)
        return tpcd_fail(error, "out of memory");
    const tpcd_number_form form = tpcd_parse_typed_number(tpcd_trim(number), value);
    free(number);
    if (form == TPCD_NO_NUMBER)
        return tpcd_fail(error, "\"%.100s\" is not a plain number such as 2.5 or 1e-3%s%s", text,
                         unit ? ", in " : "", k->unit);
    const double thousands = 1000 * *value;
    return form != TPCD_AMBIGUOUS_COMMA || thousands < k->least || thousands > k->greatest ||
           tpcd_fail(error, "the comma in %.100s may mark decimals or thousands; write it without",
                     text);
}

static bool set_number(const key *k, void *field, const char *text, tpcd_error *error)
{
    double value = 0;
    if (!parse_number(k, text, &value, error))
        return false;
    if (k->kind == KIND_int && value != floor(value))
        return tpcd_fail(error, "%.100s is not a whole number", text);
    /* The limits of a float are floats, so 0.1 must be rounded before it meets 0.1F. */
    if (k->kind == KIND_float && fabs(value) <= 2 * fmax(fabs(k->least), fabs(k->greatest)))
        value = (float)value;
    if (value < k->least || value > k->greatest)
        return tpcd_fail(error, "%.100s is outside %.*g to %.*g%s%s", text,
                         k->kind == KIND_int ? 10 : 6, k->least, k->kind == KIND_int ? 10 : 6,
                         k->greatest, *k->unit ? " " : "", k->unit);
    if (k->kind == KIND_int)
        *(int *)field = (int)value;
    else
        *(float *)field = (float)value;
    return true;
}

static const char *const row_shapes[] = {TPCD_ROW_SHAPE_NAMES};

static bool set_row_shape(tpcd_row_shape *field, const char *text, tpcd_error *error)
{
    *field = strcasecmp(text, row_shapes[TPCD_ROWS_ARC]) == 0 ? TPCD_ROWS_ARC : TPCD_ROWS_STRAIGHT;
    return strcasecmp(text, row_shapes[*field]) == 0 ||
           tpcd_fail(error, "\"%.100s\" is neither straight nor arc", text);
}

static bool set_sector_angle(key k, float *field, const char *text, tpcd_error *error)
{
    *field = TPCD_HALF_A_SECTOR;
    k.kind = KIND_float;
    k.least = -k.greatest;
    return strcasecmp(text, "auto") == 0 || set_number(&k, field, text, error);
}

/* `file` is the one that a relative path counts from, or NULL. */
static bool set_text(tpcd_key_text *field, const char *text, const char *file, tpcd_error *error)
{
    const char *slash = file && *text && *text != '/' ? strrchr(file, '/') : NULL;
    const int folder = slash ? (int)(slash - file) + 1 : 0;
    if (strpbrk(text, "\r\n"))
        return tpcd_fail(error, "the value has a line break");
    return snprintf(field->text, sizeof field->text, "%.*s%s", folder, slash ? file : "", text) <
               TPCD_KEY_TEXT_BYTES ||
           tpcd_fail(error, "the value is over %d bytes long", TPCD_KEY_TEXT_BYTES - 1);
}

static bool set_key(tpcd_settings *settings, const key *k, const char *text, const char *file,
                    int *rows_with_pads, tpcd_error *error)
{
    void *field = (char *)settings + k->offset;
    switch (k->kind) {
    case KIND_preset:
        if (!set_preset(settings, text, error))
            return false;
        *rows_with_pads = settings->config.rows;
        return true;
    case KIND_gas:
        return set_gas(settings, text, error);
    case KIND_regions:
        return tpcd_regions_parse(text, &settings->config, error);
    case KIND_pads:
        return tpcd_pads_parse(text, &settings->config, rows_with_pads, error);
    case KIND_messages:
        return tpcd_message_list_parse(text, field, error);
    case KIND_bool:
        return set_bool(field, text, error);
    case KIND_tpcd_precision:
        return set_precision(field, text, error);
    case KIND_tpcd_row_shape:
        return set_row_shape(field, text, error);
    case KIND_tpcd_sector_angle:
        return set_sector_angle(*k, field, text, error);
    case KIND_tpcd_key_text:
        return set_text(field, text, NULL, error);
    case KIND_tpcd_key_path:
        return set_text(field, text, file, error);
    default:
        return set_number(k, field, text, error);
    }
}

static bool blame(const choices *chosen, int k, const char *cause, tpcd_error *error)
{
    const bool plain = chosen->value[k] && keys[k].kind != KIND_tpcd_key_path;
    const tpcd_remark oddity = tpcd_odd_character(plain ? chosen->value[k] : "");
    if (chosen->line[k] == 0)
        return tpcd_fail(error, "--set: %s: %s%s", keys[k].name, cause, oddity.text);
    return tpcd_fail(error, "%s:%d: %s: %s%s", chosen->path, chosen->line[k], keys[k].name, cause,
                     oddity.text);
}

/* Rows of the user's own change some defaults. What was chosen is then set once more. */
static void follow_geometry(tpcd_settings *settings, const choices *chosen)
{
    tpcd_config model;
    tpcd_config_preset(&model, settings->preset);
    tpcd_config_scale_defaults(&settings->config, &model);
    for (int k = 0; k < KEY_COUNT; k++)
        if (chosen->value[k] && (keys[k].kind == KIND_int || keys[k].kind == KIND_float))
            set_number(&keys[k], (char *)settings + keys[k].offset, chosen->value[k],
                       &(tpcd_error){0});
}

/* Unless it was chosen, ωτ is in proportion to the field, from its default in the default field. */
static void follow_field(tpcd_settings *settings, const choices *chosen)
{
    for (int k = 0; k < KEY_COUNT; k++)
        if (chosen->value[k] && keys[k].offset == offsetof(tpcd_settings, node.omega_tau))
            return;
    tpcd_config model;
    tpcd_config_preset(&model, tpcd_preset_names[0]);
    settings->node.omega_tau = settings->node.omega_tau * (settings->config.bz / model.bz) + 0.0F;
}

/* An override with a table replaces the rows of a file. Any other mixture is a mistake. */
static bool take_row_file(tpcd_settings *settings, const choices *chosen, tpcd_error *error)
{
    for (int k = REGIONS; k <= PADS; k++)
        if (chosen->value[k] && (chosen->line[ROW_FILE] > 0 || chosen->line[k] == 0))
            return tpcd_fail(error, "%s is set too; give the rows in one way", keys[k].name);
    return tpcd_rows_open(settings->row_file.text, &settings->config, error);
}

static bool apply(tpcd_settings *settings, const choices *chosen, tpcd_error *error)
{
    tpcd_config *config = &settings->config;
    settings->preset = tpcd_preset_names[0];
    settings->gas = NULL;
    tpcd_config_preset(config, settings->preset);
#define SET_DEFAULT(type, field, name, value, ...) settings->node.field = value;
    TPCD_NODE_KEYS(SET_DEFAULT)
#undef SET_DEFAULT
    memset(&settings->files, 0, sizeof settings->files);
    settings->row_file = TPCD_NO_TEXT;

    tpcd_error cause;
    int rows_with_pads = config->rows;
    for (int k = 0; k < KEY_COUNT; k++)
        if (chosen->value[k] &&
            !set_key(settings, &keys[k], chosen->value[k], chosen->line[k] ? chosen->path : NULL,
                     &rows_with_pads, &cause))
            return blame(chosen, k, cause.text, error);

    const int rows_key = *settings->row_file.text ? ROW_FILE : REGIONS;
    if (rows_key == ROW_FILE && !take_row_file(settings, chosen, &cause))
        return blame(chosen, ROW_FILE, cause.text, error);
    if (rows_key == REGIONS && rows_with_pads != config->rows) {
        tpcd_fail(&cause, "detector.regions has %d rows, and detector.pads has %d", config->rows,
                  rows_with_pads);
        return blame(chosen, chosen->value[PADS] ? PADS : REGIONS, cause.text, error);
    }
    memset(config->row + config->rows, 0,
           (size_t)(TPCD_MAX_ROWS - config->rows) * sizeof(tpcd_row));
    tpcd_config_fit_pad_stride(config);
    if (!tpcd_bethe_bloch_check(tpcd_bethe_bloch_of(config), &cause))
        tpcd_warn(&settings->warnings, "%s", cause.text);
    /* Every other key has had its range checked, so what is left to fail is the rows. */
    if (!tpcd_config_check(config, &cause))
        return chosen->value[rows_key] ? blame(chosen, rows_key, cause.text, error)
                                       : tpcd_fail(error, "%s", cause.text);
    if (chosen->value[rows_key])
        follow_geometry(settings, chosen);
    follow_field(settings, chosen);
    tpcd_warn_of_overlaps(config, &settings->warnings);
    return true;
}

bool tpcd_settings_load(tpcd_settings *settings, const char *path, const char *const *overrides,
                        size_t override_count, tpcd_error *error)
{
    choices chosen = {.path = path};
    bool valid = !path || tpcd_ini_read(path, choose, &chosen, error);
    settings->warnings.count = 0;
    if (path && chosen.count == 0)
        tpcd_warn(&settings->warnings, "%s sets nothing: it has no key = value", path);
    for (size_t i = 0; valid && i < override_count; i++)
        valid = choose_override(&chosen, overrides[i], error);
    valid = valid && apply(settings, &chosen, error);
    for (int k = 0; k < KEY_COUNT; k++)
        free(chosen.value[k]);
    return valid;
}

bool tpcd_settings_sectors_off(const tpcd_settings *settings, bool off[TPCD_MAX_SECTORS],
                               tpcd_error *error)
{
    const int sectors = tpcd_config_sectors(&settings->config);
    tpcd_error cause;
    if (!tpcd_sectors_parse(settings->node.sectors_off.text, sectors, off, &cause))
        return tpcd_fail(error, "readout.sectors_off: %s", cause.text);
    return memchr(off, false, (size_t)sectors) ||
           tpcd_fail(error, "readout.sectors_off: no sector is left");
}

bool tpcd_settings_reload_from(const tpcd_settings *settings, tpcd_frame_id *from,
                               tpcd_error *error)
{
    const char *text = settings->node.reload_from.text;
    tpcd_error cause;
    return !*text || tpcd_frame_id_parse(text, from, &cause) ||
           tpcd_fail(error, "reload.from: %s", cause.text);
}

bool tpcd_settings_check_texts(const tpcd_settings *settings, tpcd_error *error)
{
    bool off[TPCD_MAX_SECTORS];
    return tpcd_settings_sectors_off(settings, off, error) &&
           tpcd_settings_reload_from(settings, &(tpcd_frame_id){0}, error);
}

/* Nothing is reloadable by omission: a node's key is so only if it is named here. The pipeline is
 * configured anew by a reload, so its keys are, but for those that shape the input, and the
 * messages that subscribers wait for. */
static bool is_reloadable(const key *k)
{
#define IS(field) (k->offset == offsetof(tpcd_settings, field))
    const size_t node = offsetof(tpcd_settings, node);
    if (k->offset >= node && k->offset < node + sizeof(tpcd_node_settings))
        return IS(node.sectors_off) || IS(node.reload_from) || IS(node.omega_tau);
    return k->kind != KIND_preset && k->kind != KIND_regions && k->kind != KIND_pads &&
           !IS(config.sides) && !IS(config.sectors_per_side) && !IS(config.output.messages);
#undef IS
}

static bool same_pads(const tpcd_config *a, const tpcd_config *b)
{
    bool same = a->rows == b->rows;
    for (int row = 0; same && row < a->rows; row++)
        same = a->row[row].pads == b->row[row].pads;
    return same;
}

/* Of the rows, only their number and their pads are compared. */
static bool differs(const key *k, const tpcd_settings *a, const tpcd_settings *b)
{
    const void *left = (const char *)a + k->offset, *right = (const char *)b + k->offset;
    switch (k->kind) {
    case KIND_int:
        return *(const int *)left != *(const int *)right;
    case KIND_messages:
        return *(const uint32_t *)left != *(const uint32_t *)right;
    case KIND_tpcd_row_shape:
        return *(const tpcd_row_shape *)left != *(const tpcd_row_shape *)right;
    case KIND_tpcd_sector_angle:
    case KIND_float:
        return *(const float *)left != *(const float *)right;
    case KIND_bool:
        return *(const bool *)left != *(const bool *)right;
    case KIND_tpcd_precision:
        return *(const tpcd_precision *)left != *(const tpcd_precision *)right;
    case KIND_tpcd_key_text:
    case KIND_tpcd_key_path:
        return strcmp(left, right) != 0;
    case KIND_preset:
        return a->preset != b->preset && !same_pads(&a->config, &b->config);
    case KIND_gas:
        return a->gas != b->gas;
    case KIND_regions:
        return a->config.rows != b->config.rows;
    case KIND_pads:
        return !same_pads(&a->config, &b->config);
    }
    return true;
}

bool tpcd_settings_need_restart(const tpcd_settings *running, const tpcd_settings *wanted,
                                tpcd_error *cause)
{
    char names[TPCD_ERROR_BYTES] = "";
    for (const key *k = keys; k < keys + KEY_COUNT; k++)
        if (!is_reloadable(k) && differs(k, running, wanted))
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                     *names ? ", " : "", k->name);
    return *names && !tpcd_fail(cause, "these changes need a restart: %s", names);
}

static void print_key(const tpcd_settings *settings, const key *k, FILE *file)
{
    fprintf(file, "# %s", k->meaning);
    if (k->kind == KIND_int || k->kind == KIND_float) {
        const int digits = k->kind == KIND_int ? 10 : 6;
        fprintf(file, " (%.*g to %.*g%s%s)", digits, k->least, digits, k->greatest,
                *k->unit ? " " : "", k->unit);
    } else if (*k->unit) {
        fprintf(file, " (%s)", k->unit);
    }
    fprintf(file, "\n%s = ", strchr(k->name, '.') + 1);

    const void *field = (const char *)settings + k->offset;
    switch (k->kind) {
    case KIND_int:
        fprintf(file, "%d", *(const int *)field);
        break;
    case KIND_float:
        fputs(tpcd_decimal_of(*(const float *)field).text, file);
        break;
    case KIND_bool:
        fputs(*(const bool *)field ? "true" : "false", file);
        break;
    case KIND_tpcd_row_shape:
        fputs(row_shapes[*(const tpcd_row_shape *)field], file);
        break;
    case KIND_tpcd_sector_angle:
        fputs(*(const float *)field == TPCD_HALF_A_SECTOR
                  ? "auto"
                  : tpcd_decimal_of(*(const float *)field).text,
              file);
        break;
    case KIND_tpcd_precision:
        fputs(precisions[*(const tpcd_precision *)field], file);
        break;
    case KIND_tpcd_key_text:
    case KIND_tpcd_key_path:
        /* A table's rows are printed as regions and pads. */
        fprintf(file, "\"%s\"", k == &keys[ROW_FILE] ? "" : ((const tpcd_key_text *)field)->text);
        break;
    case KIND_messages:
        tpcd_message_list_print(*(const uint32_t *)field, file);
        break;
    case KIND_preset:
        fputs(settings->preset, file);
        break;
    case KIND_gas:
        fputs(settings->gas ? settings->gas : DETECTORS_GAS, file);
        break;
    case KIND_regions:
        tpcd_regions_print(&settings->config, file);
        break;
    case KIND_pads:
        tpcd_pads_print(&settings->config, file);
        break;
    }
    fputc('\n', file);
}

void tpcd_settings_print(const tpcd_settings *settings, FILE *file)
{
    bool printed[KEY_COUNT] = {false};
    for (int first = 0; first < KEY_COUNT; first++) {
        if (printed[first])
            continue;
        const size_t section = strcspn(keys[first].name, ".");
        fprintf(file, "%s[%.*s]\n", first ? "\n" : "", (int)section, keys[first].name);
        for (int k = first; k < KEY_COUNT; k++)
            if (strncmp(keys[k].name, keys[first].name, section + 1) == 0) {
                print_key(settings, &keys[k], file);
                printed[k] = true;
            }
    }
}
