/* CSV through libcsv, a record at a time. The header names the columns and shows the separator. */
#include <csv.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/config/column_units.h"
#include "proto/config/typed_text.h"
#include "proto/wire/text.h"

static const char SEPARATORS[] = ",;\t| ";

enum { ABSENT = -1, LONGEST_VALUE = 63, FIRST_CAPACITY = 1024 };

typedef char field_text[LONGEST_VALUE + 2]; /* a longer one fills it */

typedef struct {
    int place; /* among a line's fields */
    bool has_unit, repeated;
    field_text unit;
    double factor;
    field_text value; /* in the present record */
} column_state;

typedef struct {
    const tpcd_number_columns *columns;
    column_state column[TPCD_MAX_NUMBER_COLUMNS];
    tpcd_numbers *numbers;
    size_t capacity; /* in records */
    struct csv_parser parser;
    uint32_t line;

    const char *header; /* NULL until it is found */
    int header_fields;
    int max_named;       /* by any line so far, while there is no header */
    const char *lacking; /* a column which that line does not name */
    tpcd_remark oddity;  /* of that line */

    int fields, filled; /* of the present line: all so far, and up to the last that is not empty */
    bool in_comment;
    bool decimal_commas;  /* the file has shown that it has them */
    tpcd_error ambiguity; /* the first value that depends on that, or empty */
} reader;

static bool parted_by_blanks(reader *r)
{
    return csv_get_delim(&r->parser) == ' ';
}

static void copy_field(field_text to, const char *field, size_t length)
{
    length = TPCD_MIN(length, (size_t)LONGEST_VALUE + 1);
    if (length > 0)
        memcpy(to, field, length);
    to[length] = '\0';
}

static void take_name(void *field, size_t length, void *context)
{
    reader *r = context;
    field_text text;
    copy_field(text, field, length);
    const char *heading = tpcd_trim(text);
    /* Among blanks, a run of them is one separator, and a unit belongs to the name before it. */
    if (parted_by_blanks(r) && strchr("([", *heading)) {
        for (column_state *c = r->column; *heading && c < r->column + r->columns->count; c++)
            if (c->place != ABSENT && c->place == r->fields - 1)
                copy_field(c->unit, heading, strlen(heading));
        return;
    }
    for (int i = 0; i < r->columns->count; i++) {
        column_state *c = &r->column[i];
        const char *unit = tpcd_heading_unit(&r->columns->column[i], heading);
        /* The bare name wins over one with a unit, such as `gain (old)`. */
        if (!unit || (*unit && c->place != ABSENT && !c->has_unit))
            continue;
        c->repeated = c->place != ABSENT && c->has_unit == (*unit != '\0');
        c->place = r->fields;
        c->has_unit = *unit != '\0';
        copy_field(c->unit, unit, strlen(unit));
    }
    r->fields++;
}

static void take_value(void *field, size_t length, void *context)
{
    reader *r = context;
    if (r->in_comment || (length == 0 && parted_by_blanks(r)))
        return;
    const char *text = field;
    const char *hash =
        length > 0 && r->fields + 1 >= r->header_fields ? memchr(text, '#', length) : NULL;
    r->in_comment =
        hash && (hash > text ? isblank((unsigned char)hash[-1]) : r->fields >= r->header_fields);
    length = r->in_comment ? (size_t)(hash - text) : length;
    for (column_state *c = r->column; c < r->column + r->columns->count; c++)
        if (c->place == r->fields)
            copy_field(c->value, text, length);
    r->fields++;
    r->filled = length > 0 ? r->fields : r->filled;
}

static bool split(reader *r, char *line, void (*take)(void *field, size_t length, void *context))
{
    for (char *tab = line; parted_by_blanks(r) && (tab = strchr(tab, '\t'));)
        *tab = ' ';
    r->fields = r->filled = 0;
    r->in_comment = false;
    for (int c = 0; c < r->columns->count; c++)
        memset(r->column[c].value, 0, sizeof(field_text));
    const size_t length = strlen(line);
    const bool whole = csv_parse(&r->parser, line, length, take, NULL, r) == length;
    return csv_fini(&r->parser, take, NULL, r) == 0 && whole;
}

/* A failure leaves libcsv within the line, so each try gets a new parser. */
static bool is_header(reader *r, char *line, char separator)
{
    csv_free(&r->parser);
    csv_init(&r->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&r->parser, (unsigned char)separator);
    for (int c = 0; c < r->columns->count; c++)
        r->column[c] = (column_state){.place = ABSENT};
    if (!split(r, line, take_name))
        return false;
    int named = 0;
    const char *lacking = NULL;
    for (int c = r->columns->count - 1; c >= 0; c--)
        if (r->column[c].place != ABSENT)
            named++;
        else if (!r->columns->column[c].optional)
            lacking = r->columns->column[c].name;
    if (named > r->max_named) {
        r->max_named = named;
        r->lacking = lacking;
        r->oddity = tpcd_odd_character(line);
    }
    return !lacking;
}

static bool lacks_header(const reader *r, tpcd_error *error)
{
    return tpcd_fail(error, "no header so far names the columns %s%s%s%s",
                     tpcd_number_column_names(r->columns).text, r->lacking ? "; it lacks " : "",
                     r->lacking ? r->lacking : "", r->oddity.text);
}

static bool check_header(reader *r, tpcd_error *error)
{
    for (int i = 0; i < r->columns->count; i++) {
        const tpcd_number_column *column = &r->columns->column[i];
        column_state *c = &r->column[i];
        if (c->repeated)
            return tpcd_fail(error, "two columns are called %s", column->name);
        c->factor = tpcd_unit_factor(column, c->unit);
        if (c->factor == 0)
            return tpcd_fail(error, "%s cannot have the unit %s%s%s", column->name, c->unit,
                             column->hint ? "; " : "", column->hint ? column->hint : "");
    }
    return true;
}

/* A title may begin with a date, but has fewer numbers than a record. This takes the line apart. */
static bool looks_like_record(const reader *r, char *line)
{
    if (!isdigit((unsigned char)*line) && *line != '-')
        return false;
    int numbers = 0;
    for (const char *word; (word = strsep(&line, SEPARATORS));)
        numbers += tpcd_parse_number(word, &(double){0});
    return numbers >= r->columns->count - 1;
}

/* Titles may stand above the header, but no records. numpy.savetxt puts a # before it. */
static bool seek_header(reader *r, char *line, tpcd_error *error)
{
    for (const char *separator = SEPARATORS; *separator; separator++)
        if (is_header(r, line + (*line == '#'), *separator)) {
            r->header = line;
            r->header_fields = r->fields;
            /* Spreadsheets part their fields by semicolons where the comma is the decimal sign. */
            r->decimal_commas = *separator == ';';
            return check_header(r, error);
        }
    return !looks_like_record(r, line) || lacks_header(r, error);
}

/* Takes the present record as a row of units, if it is one. A 1 is a unit only beside a length's.
 */
static bool take_units(reader *r)
{
    bool has_number = false, has_dimension = false, has_text = false;
    double factor[TPCD_MAX_NUMBER_COLUMNS] = {0};
    for (int i = 0; i < r->columns->count; i++) {
        const column_state *c = &r->column[i];
        factor[i] = *c->value ? tpcd_unit_factor(&r->columns->column[i], c->value) : c->factor;
        if (factor[i] == 0 || (*c->unit && factor[i] != c->factor))
            return false;
        has_number |= isdigit((unsigned char)*c->value) != 0;
        has_dimension |= r->columns->column[i].unit && *c->value && *c->value != '-';
        has_text |= *c->value != '\0';
    }
    if (!has_text || (has_number && !has_dimension))
        return false;
    for (int i = 0; i < r->columns->count; i++)
        r->column[i].factor = factor[i];
    return true;
}

/* 1,250 is 1.25 if its column cannot hold 1250, or if another value has a decimal comma. */
static void note_comma(reader *r, int c, tpcd_number_form form, double value)
{
    const tpcd_number_column *column = &r->columns->column[c];
    const double thousands = 1000 * value;
    if (form == TPCD_DECIMAL_COMMA || thousands < column->least || thousands > column->greatest)
        r->decimal_commas = true;
    else if (!*r->ambiguity.text)
        tpcd_fail(&r->ambiguity,
                  "%s:%u: %s is \"%s\", whose comma may mark decimals or thousands; write it "
                  "without a comma",
                  r->numbers->name, r->line, column->name, r->column[c].value);
}

static bool parse_value(reader *r, int c, float *value, tpcd_error *error)
{
    const tpcd_number_column *column = &r->columns->column[c];
    if (r->column[c].place == ABSENT) {
        *value = NAN;
        return true;
    }
    const bool too_long = r->column[c].value[LONGEST_VALUE] != '\0';
    char *text = tpcd_trim(r->column[c].value);
    for (int word = 0; column->words && column->words[word]; word++)
        if (strcasecmp(text, column->words[word]) == 0) {
            *value = (float)word;
            return true;
        }
    double number = 0;
    const tpcd_number_form form =
        too_long ? TPCD_NO_NUMBER : tpcd_parse_typed_number(text, &number);
    if (form == TPCD_NO_NUMBER)
        return tpcd_fail(error, "%s is \"%s\", not %s%s", column->name, text,
                         column->words ? column->hint : "a plain number such as 2.5 or 1e-3",
                         tpcd_odd_character(text).text);
    number *= r->column[c].factor;
    if (form != TPCD_PLAIN_NUMBER)
        note_comma(r, c, form, number);
    *value = (float)number;
    return true;
}

static bool make_room(reader *r, tpcd_error *error)
{
    tpcd_numbers *n = r->numbers;
    if (n->count + n->shape[1] > TPCD_MAX_NUMBERS)
        return tpcd_fail(error, "over %d values", TPCD_MAX_NUMBERS);
    if (n->shape[0] < r->capacity)
        return true;
    r->capacity = TPCD_MAX(2 * r->capacity, (size_t)FIRST_CAPACITY);
    float *values = realloc(n->values, r->capacity * n->shape[1] * sizeof *values);
    n->values = values ? values : n->values;
    uint32_t *line = realloc(n->line, r->capacity * sizeof *line);
    n->line = line ? line : n->line;
    return (values && line) || tpcd_fail(error, "out of memory");
}

static bool take_record(reader *r, char *record, tpcd_error *error)
{
    tpcd_numbers *n = r->numbers;
    if (!split(r, record, take_value))
        return tpcd_fail(error, "a quotation mark is out of place, or not closed");
    if (r->filled > r->header_fields)
        return tpcd_fail(error, "%d fields, where the header has %d%s", r->filled, r->header_fields,
                         csv_get_delim(&r->parser) == ',' ? "; a decimal comma needs quotes" : "");
    if (r->filled == 0 || (n->shape[0] == 0 && take_units(r)))
        return true;
    if (!make_room(r, error))
        return false;
    for (int c = 0; c < r->columns->count; c++)
        if (!parse_value(r, c, &n->values[n->count++], error))
            return false;
    n->line[n->shape[0]++] = r->line;
    return true;
}

/* A spreadsheet's #REF! or #N/A is a damaged record, and no remark. */
static bool is_remark(const char *line)
{
    return *line == '#' && !(isupper((unsigned char)line[1]) &&
                             (isupper((unsigned char)line[2]) || line[2] == '/'));
}

/* Gives a line that ends within quotes the following ones, up to the closing mark, and counts
 * them. `rest` is as strsep left it. */
static uint32_t join_quoted_lines(char *line, char **rest)
{
    bool quoted = false;
    for (uint32_t joined = 0;; joined++) {
        for (const char *mark = line; (mark = strchr(mark, '"')); mark++)
            quoted = !quoted;
        if (!quoted || !*rest)
            return joined;
        (*rest)[-1] = '\n';
        line = strsep(rest, "\n");
    }
}

static bool take_lines(reader *r, char *rest, tpcd_error *error)
{
    while (rest && *rest) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, " ");
        r->line++;
        if (!r->header) {
            if (!seek_header(r, line, error))
                return false;
        } else if (!is_remark(line) && strcmp(line, r->header) != 0) { /* as in joined files */
            const uint32_t joined = join_quoted_lines(line, &rest);
            if (!take_record(r, line, error))
                return false;
            r->line += joined;
        }
    }
    return r->header || lacks_header(r, error);
}

bool tpcd_csv_read(tpcd_numbers *numbers, tpcd_file_image file, const tpcd_number_columns *columns,
                   tpcd_error *error)
{
    tpcd_error cause;
    char *text = tpcd_typed_text(file.bytes, file.size, &cause);
    if (!text)
        return tpcd_fail(error, "%s: neither UTF-8 text nor what numpy.save writes: %s", file.name,
                         cause.text);
    tpcd_make_plain(text);
    numbers->axes = 2;
    numbers->shape[1] = (size_t)columns->count;
    reader r = {.columns = columns, .numbers = numbers};
    csv_init(&r.parser, 0);
    const bool valid = take_lines(&r, text, &cause);
    csv_free(&r.parser);
    free(text);
    if (!valid)
        return tpcd_fail(error, "%s:%u: %s", file.name, TPCD_MAX(r.line, 1U), cause.text);
    return r.decimal_commas || !*r.ambiguity.text || tpcd_fail(error, "%s", r.ambiguity.text);
}
