#include "proto/config/settings.h"

#include <stdlib.h>
#include <strings.h>

#include "core/model/gas.h"
#include "proto/config/ini_file.h"
#include "proto/config/key_values.h"
#include "proto/config/row_file.h"
#include "proto/config/row_table.h"
#include "proto/config/typed_text.h"
#include "proto/wire/text.h"

/* The type's name is pasted, and so must not pass through a second macro: `bool` is one. */
#define CONFIG_KEY(type, field, name, value, least, greatest, unit, meaning)                       \
    {name, TPCD_KEY_##type, offsetof(tpcd_settings, config.field), least, greatest, unit, meaning},
#define NODE_KEY(type, field, name, value, least, greatest, unit, meaning)                         \
    {name, TPCD_KEY_##type, offsetof(tpcd_settings, node.field), least, greatest, unit, meaning},
#define FILE_KEY(type, field, name, value, least, greatest, unit, meaning)                         \
    {name, TPCD_KEY_##type, offsetof(tpcd_settings, files.field), least, greatest, unit, meaning},

enum { PRESET, REGIONS, PADS, ROW_FILE };

/* In the order in which they apply. */
static const tpcd_key keys[] = {
    [PRESET] = {"detector.preset", TPCD_KEY_preset, 0, 0, 0, "",
                "the detector that gives every other key its default"},
    [REGIONS] = {"detector.regions", TPCD_KEY_regions, 0, 0, 0, "cm",
                 "groups of like pad rows, from the inside: ROWS FIRST_X PITCH PAD_WIDTH "
                 "[PAD_LENGTH], ..."},
    [PADS] = {"detector.pads", TPCD_KEY_pads, 0, 0, 0, "",
              "the pads in each row, from the inside: PADSxROWS ..."},
    [ROW_FILE] = {"detector.rows", TPCD_KEY_tpcd_key_path, offsetof(tpcd_settings, row_file), 0, 0,
                  "", "a CSV file of the pad rows, in place of regions and pads"},
    {"gas.preset", TPCD_KEY_gas, 0, 0, 0, "",
     "the mixture that gives the density, radiation length, ionisations and curve their defaults"},
    {"output.messages", TPCD_KEY_messages, offsetof(tpcd_settings, config.output.messages), 0, 0,
     "", "what a frame gives: any of clusters, packed and tracks"},
    {"output.cluster_lists", TPCD_KEY_bool, offsetof(tpcd_settings, config.output.cluster_lists), 0,
     0, "", "whether `tracks` says which clusters each track has"},
    TPCD_CONFIG_KEYS(CONFIG_KEY) TPCD_FILE_KEYS(FILE_KEY) TPCD_NODE_KEYS(NODE_KEY)};

enum { KEY_COUNT = TPCD_LENGTH(keys) };

/* The last value given for each key. */
typedef struct {
    const char *path;
    char *value[KEY_COUNT];
    int line[KEY_COUNT]; /* 0 for an override */
    int count;
} choices;

static bool choose_key(choices *chosen, int k, const char *typed, int line, tpcd_error *error)
{
    char *value = tpcd_key_copy_value(&keys[k], typed);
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

static bool blame(const choices *chosen, int k, const char *cause, tpcd_error *error)
{
    const bool plain = chosen->value[k] && keys[k].kind != TPCD_KEY_tpcd_key_path;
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
        if (chosen->value[k] && (keys[k].kind == TPCD_KEY_int || keys[k].kind == TPCD_KEY_float))
            tpcd_key_set(settings, &keys[k], chosen->value[k], NULL, &(int){0}, &(tpcd_error){0});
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

static bool same_rows(const tpcd_config *a, const tpcd_config *b)
{
    bool same = a->rows == b->rows;
    for (int row = 0; same && row < a->rows; row++)
        same = a->row[row].x == b->row[row].x && a->row[row].pads == b->row[row].pads;
    return same;
}

static bool same_gas(const tpcd_config *a, const tpcd_config *b)
{
    return a->gas_density == b->gas_density && a->radiation_length == b->radiation_length;
}

/* A file from `tpcd config` sets every key, so a preset that is changed in it changes nothing. */
static void warn_of_hidden_presets(tpcd_settings *settings, const choices *chosen)
{
    const tpcd_config *config = &settings->config;
    bool other_gas = false;
    tpcd_config other;
    for (const char *const *name = tpcd_preset_names; *name; name++) {
        tpcd_config_preset(&other, *name);
        other_gas |= same_gas(config, &other);
        if (chosen->value[PRESET] && *name != settings->preset && same_rows(config, &other))
            tpcd_warn(&settings->warnings,
                      "detector.preset is %s, but other keys set the rows of %s: remove the keys "
                      "that the preset should give",
                      settings->preset, *name);
    }
    for (size_t i = 0; tpcd_gas_name(i); i++)
        other_gas |= tpcd_config_set_gas(&other, tpcd_gas_name(i)) && same_gas(config, &other);
    if (settings->gas && other_gas && tpcd_config_set_gas(&other, settings->gas) &&
        !same_gas(config, &other))
        tpcd_warn(&settings->warnings,
                  "gas.preset is %s, but other keys set another mixture: remove the density, "
                  "radiation_length, ionisations and bethe_bloch keys of [gas]",
                  settings->gas);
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
            !tpcd_key_set(settings, &keys[k], chosen->value[k],
                          chosen->line[k] ? chosen->path : NULL, &rows_with_pads, &cause))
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
    warn_of_hidden_presets(settings, chosen);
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
static bool is_reloadable(const tpcd_key *k)
{
#define IS(field) (k->offset == offsetof(tpcd_settings, field))
    const size_t node = offsetof(tpcd_settings, node);
    if (k->offset >= node && k->offset < node + sizeof(tpcd_node_settings))
        return IS(node.sectors_off) || IS(node.reload_from) || IS(node.omega_tau);
    return k->kind != TPCD_KEY_preset && k->kind != TPCD_KEY_regions && k->kind != TPCD_KEY_pads &&
           !IS(config.sides) && !IS(config.sectors_per_side) && !IS(config.output.messages);
#undef IS
}

bool tpcd_settings_need_restart(const tpcd_settings *running, const tpcd_settings *wanted,
                                tpcd_error *cause)
{
    char names[TPCD_ERROR_BYTES] = "";
    for (const tpcd_key *k = keys; k < keys + KEY_COUNT; k++)
        if (!is_reloadable(k) && tpcd_key_differs(k, running, wanted))
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                     *names ? ", " : "", k->name);
    return *names && !tpcd_fail(cause, "these changes need a restart: %s", names);
}

bool tpcd_settings_are_printable(const tpcd_settings *settings, tpcd_error *error)
{
    for (const tpcd_key *k = keys; k < keys + KEY_COUNT; k++)
        if (!tpcd_key_is_printable(settings, k, error))
            return false;
    return true;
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
                tpcd_key_print(settings, &keys[k], file);
                printed[k] = true;
            }
    }
}
