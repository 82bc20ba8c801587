#include "proto/config/key_values.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "core/model/gas.h"
#include "proto/config/message_list.h"
#include "proto/config/row_table.h"
#include "proto/config/typed_text.h"
#include "proto/wire/text.h"

/* A number or a switch holds no # or ;, so there these begin a comment even without a blank. */
char *tpcd_key_copy_value(const tpcd_key *k, const char *typed)
{
    char *copy = strdup(typed);
    if (!copy)
        return NULL;
    if (k->kind == TPCD_KEY_int || k->kind == TPCD_KEY_float || k->kind == TPCD_KEY_bool ||
        k->kind == TPCD_KEY_tpcd_precision || k->kind == TPCD_KEY_tpcd_row_shape ||
        k->kind == TPCD_KEY_tpcd_sector_angle)
        copy[strcspn(copy, "#;")] = '\0';
    char *value = tpcd_unquote(tpcd_trim(copy));
    if (k->kind != TPCD_KEY_tpcd_key_path) {
        tpcd_make_plain(value);
        value = tpcd_trim(value);
    }
    return memmove(copy, value, strlen(value) + 1);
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
static bool parse_number(const tpcd_key *k, const char *text, double *value, tpcd_error *error)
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

static bool set_number(const tpcd_key *k, void *field, const char *text, tpcd_error *error)
{
    double value = 0;
    if (!parse_number(k, text, &value, error))
        return false;
    if (k->kind == TPCD_KEY_int && value != floor(value))
        return tpcd_fail(error, "%.100s is not a whole number", text);
    /* The limits of a float are floats, so 0.1 must be rounded before it meets 0.1F. */
    if (k->kind == TPCD_KEY_float && fabs(value) <= 2 * fmax(fabs(k->least), fabs(k->greatest)))
        value = (float)value;
    if (value < k->least || value > k->greatest)
        return tpcd_fail(
            error, "%.100s is outside %.*g to %.*g%s%s", text, k->kind == TPCD_KEY_int ? 10 : 6,
            k->least, k->kind == TPCD_KEY_int ? 10 : 6, k->greatest, *k->unit ? " " : "", k->unit);
    if (k->kind == TPCD_KEY_int)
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

static bool set_sector_angle(tpcd_key k, float *field, const char *text, tpcd_error *error)
{
    *field = TPCD_HALF_A_SECTOR;
    k.kind = TPCD_KEY_float;
    k.least = -k.greatest;
    static const char *const short_units[] = {"deg", "\u00b0"};
    for (size_t i = 0; i < TPCD_LENGTH(short_units); i++) {
        const char *unit = strstr(text, short_units[i]);
        k.unit = unit && strcmp(unit, short_units[i]) == 0 ? short_units[i] : k.unit;
    }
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

bool tpcd_key_set(tpcd_settings *settings, const tpcd_key *k, const char *text, const char *file,
                  int *rows_with_pads, tpcd_error *error)
{
    void *field = (char *)settings + k->offset;
    switch (k->kind) {
    case TPCD_KEY_preset:
        if (!set_preset(settings, text, error))
            return false;
        *rows_with_pads = settings->config.rows;
        return true;
    case TPCD_KEY_gas:
        return set_gas(settings, text, error);
    case TPCD_KEY_regions:
        return tpcd_regions_parse(text, &settings->config, error);
    case TPCD_KEY_pads:
        return tpcd_pads_parse(text, &settings->config, rows_with_pads, error);
    case TPCD_KEY_messages:
        return tpcd_message_list_parse(text, field, error);
    case TPCD_KEY_bool:
        return set_bool(field, text, error);
    case TPCD_KEY_tpcd_precision:
        return set_precision(field, text, error);
    case TPCD_KEY_tpcd_row_shape:
        return set_row_shape(field, text, error);
    case TPCD_KEY_tpcd_sector_angle:
        return set_sector_angle(*k, field, text, error);
    case TPCD_KEY_tpcd_key_text:
        return set_text(field, text, NULL, error);
    case TPCD_KEY_tpcd_key_path:
        return set_text(field, text, file, error);
    default:
        return set_number(k, field, text, error);
    }
}

static bool same_pads(const tpcd_config *a, const tpcd_config *b)
{
    bool same = a->rows == b->rows;
    for (int row = 0; same && row < a->rows; row++)
        same = a->row[row].pads == b->row[row].pads;
    return same;
}

bool tpcd_key_differs(const tpcd_key *k, const tpcd_settings *a, const tpcd_settings *b)
{
    const void *left = (const char *)a + k->offset, *right = (const char *)b + k->offset;
    switch (k->kind) {
    case TPCD_KEY_int:
        return *(const int *)left != *(const int *)right;
    case TPCD_KEY_messages:
        return *(const uint32_t *)left != *(const uint32_t *)right;
    case TPCD_KEY_tpcd_row_shape:
        return *(const tpcd_row_shape *)left != *(const tpcd_row_shape *)right;
    case TPCD_KEY_tpcd_sector_angle:
    case TPCD_KEY_float:
        return *(const float *)left != *(const float *)right;
    case TPCD_KEY_bool:
        return *(const bool *)left != *(const bool *)right;
    case TPCD_KEY_tpcd_precision:
        return *(const tpcd_precision *)left != *(const tpcd_precision *)right;
    case TPCD_KEY_tpcd_key_text:
    case TPCD_KEY_tpcd_key_path:
        return strcmp(left, right) != 0;
    case TPCD_KEY_preset:
        return a->preset != b->preset && !same_pads(&a->config, &b->config);
    case TPCD_KEY_gas:
        return a->gas != b->gas;
    case TPCD_KEY_regions:
        return a->config.rows != b->config.rows;
    case TPCD_KEY_pads:
        return !same_pads(&a->config, &b->config);
    }
    return true;
}

/* Empty for a key of another kind, and for a table of rows: they are printed as regions and pads.
 */
static const char *text_to_print(const tpcd_settings *settings, const tpcd_key *k)
{
    const void *field = (const char *)settings + k->offset;
    const bool is_text = k->kind == TPCD_KEY_tpcd_key_text || k->kind == TPCD_KEY_tpcd_key_path;
    return is_text && field != &settings->row_file ? ((const tpcd_key_text *)field)->text : "";
}

bool tpcd_key_is_printable(const tpcd_settings *settings, const tpcd_key *k, tpcd_error *error)
{
    const char *text = text_to_print(settings, k);
    return tpcd_quotation_marks_for(text) ||
           tpcd_fail(error,
                     "%s: an INI file cannot hold a value with a line break, or with every kind "
                     "of quotation mark: %s",
                     k->name, text);
}

static void print_quoted(const char *text, FILE *file)
{
    const char *const *marks = tpcd_quotation_marks_for(text);
    assert(marks);
    fprintf(file, "%s%s%s", marks[0], text, marks[1]);
}

void tpcd_key_print(const tpcd_settings *settings, const tpcd_key *k, FILE *file)
{
    fprintf(file, "# %s", k->meaning);
    if (k->kind == TPCD_KEY_int || k->kind == TPCD_KEY_float) {
        const int digits = k->kind == TPCD_KEY_int ? 10 : 6;
        fprintf(file, " (%.*g to %.*g%s%s)", digits, k->least, digits, k->greatest,
                *k->unit ? " " : "", k->unit);
    } else if (*k->unit) {
        fprintf(file, " (%s)", k->unit);
    }
    fprintf(file, "\n%s = ", strchr(k->name, '.') + 1);

    const void *field = (const char *)settings + k->offset;
    switch (k->kind) {
    case TPCD_KEY_int:
        fprintf(file, "%d", *(const int *)field);
        break;
    case TPCD_KEY_float:
        fputs(tpcd_decimal_of(*(const float *)field).text, file);
        break;
    case TPCD_KEY_bool:
        fputs(*(const bool *)field ? "true" : "false", file);
        break;
    case TPCD_KEY_tpcd_row_shape:
        fputs(row_shapes[*(const tpcd_row_shape *)field], file);
        break;
    case TPCD_KEY_tpcd_sector_angle:
        fputs(*(const float *)field == TPCD_HALF_A_SECTOR
                  ? "auto"
                  : tpcd_decimal_of(*(const float *)field).text,
              file);
        break;
    case TPCD_KEY_tpcd_precision:
        fputs(precisions[*(const tpcd_precision *)field], file);
        break;
    case TPCD_KEY_tpcd_key_text:
    case TPCD_KEY_tpcd_key_path:
        print_quoted(text_to_print(settings, k), file);
        break;
    case TPCD_KEY_messages:
        tpcd_message_list_print(*(const uint32_t *)field, file);
        break;
    case TPCD_KEY_preset:
        fputs(settings->preset, file);
        break;
    case TPCD_KEY_gas:
        fputs(settings->gas ? settings->gas : DETECTORS_GAS, file);
        break;
    case TPCD_KEY_regions:
        tpcd_regions_print(&settings->config, file);
        break;
    case TPCD_KEY_pads:
        tpcd_pads_print(&settings->config, file);
        break;
    }
    fputc('\n', file);
}
