/* CSV through libcsv, a line at a time. The header names the columns and shows the separator. */
#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/numbers.h"
#include "proto/text.h"

static const char SEPARATORS[] = ",;\t ", BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

enum { ABSENT = -1, LONGEST_VALUE = 63, FIRST_CAPACITY = 1024 };

typedef struct {
    const tpcd_number_columns *columns;
    tpcd_numbers *numbers;
    size_t capacity; /* in records */
    struct csv_parser parser;
    uint32_t line;

    int place[TPCD_MAX_NUMBER_COLUMNS]; /* of each column among a line's fields */
    int header_fields;
    int most_named;      /* by any line so far, while there is no header */
    const char *lacking; /* a column which that line does not name */

    int fields, filled; /* of the present line: all so far, and up to the last that is not empty */
    char text[TPCD_MAX_NUMBER_COLUMNS][LONGEST_VALUE + 2];
    const char *repeated;
} reader;

/* A run of blanks is one separator. */
static bool is_gap(reader *r, size_t length)
{
    return length == 0 && csv_get_delim(&r->parser) == ' ';
}

static void take_name(void *field, size_t length, void *context)
{
    reader *r = context;
    if (is_gap(r, length))
        return;
    for (int c = 0; c < r->columns->count; c++) {
        const char *name = r->columns->column[c].name;
        if (length != strlen(name) || strncasecmp(field, name, length) != 0)
            continue;
        r->repeated = r->place[c] == ABSENT ? r->repeated : name;
        r->place[c] = r->fields;
    }
    r->fields++;
}

static void take_value(void *field, size_t length, void *context)
{
    reader *r = context;
    if (is_gap(r, length))
        return;
    for (int c = 0; c < r->columns->count; c++)
        if (r->place[c] == r->fields && length > 0)
            memcpy(r->text[c], field, TPCD_MIN(length, (size_t)LONGEST_VALUE + 1));
    r->fields++;
    r->filled = length > 0 ? r->fields : r->filled;
}

static bool split(reader *r, const char *line, size_t length,
                  void (*take)(void *field, size_t length, void *context))
{
    r->fields = r->filled = 0;
    memset(r->text, 0, sizeof r->text);
    const bool whole = csv_parse(&r->parser, line, length, take, NULL, r) == length;
    return csv_fini(&r->parser, take, NULL, r) == 0 && whole;
}

/* A failure leaves libcsv within the line, so each try gets a new parser. */
static bool is_header(reader *r, const char *line, size_t length, char separator)
{
    csv_free(&r->parser);
    csv_init(&r->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&r->parser, (unsigned char)separator);
    r->repeated = NULL;
    for (int c = 0; c < r->columns->count; c++)
        r->place[c] = ABSENT;
    if (!split(r, line, length, take_name))
        return false;
    int named = 0;
    const char *lacking = NULL;
    for (int c = r->columns->count - 1; c >= 0; c--)
        if (r->place[c] == ABSENT)
            lacking = r->columns->column[c].name;
        else
            named++;
    if (named > r->most_named) {
        r->most_named = named;
        r->lacking = lacking;
    }
    return !lacking;
}

static bool lacks_header(const reader *r, tpcd_error *error)
{
    return tpcd_fail(error, "%s:%u: no header so far names the columns %s%s%s", r->numbers->name,
                     TPCD_MAX(r->line, 1U), tpcd_number_column_names(r->columns).text,
                     r->lacking ? "; it lacks " : "", r->lacking ? r->lacking : "");
}

/* Titles may stand above the header, but no numbers. numpy.savetxt puts a # before it. */
static bool seek_header(reader *r, const char *line, size_t length, tpcd_error *error)
{
    const size_t hash = *line == '#';
    for (const char *separator = SEPARATORS; *separator; separator++)
        if (is_header(r, line + hash, length - hash, *separator)) {
            r->header_fields = r->fields;
            return !r->repeated || tpcd_fail(error, "%s:%u: two columns are called %s",
                                             r->numbers->name, r->line, r->repeated);
        }
    return !(isdigit((unsigned char)*line) || *line == '-') || lacks_header(r, error);
}

static bool parse_value(reader *r, int c, float *value, tpcd_error *error)
{
    const tpcd_number_column *column = &r->columns->column[c];
    char *text = r->text[c];
    for (int word = 0; column->words && column->words[word]; word++)
        if (strcasecmp(text, column->words[word]) == 0) {
            *value = (float)word;
            return true;
        }
    /* Spreadsheets part their fields by semicolons where the comma is the decimal sign. */
    char *comma = csv_get_delim(&r->parser) == ';' ? strchr(text, ',') : NULL;
    if (comma)
        *comma = '.';
    double number;
    if (!text[LONGEST_VALUE] && tpcd_parse_number(text, &number)) {
        *value = (float)number;
        return true;
    }
    if (comma)
        *comma = ',';
    if (column->words)
        return tpcd_fail(error, "%s is \"%s\", not %s", column->name, text, column->hint);
    return tpcd_fail(error, "%s is \"%s\", not a plain number such as 2.5 or 1e-3", column->name,
                     text);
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

static bool take_record(reader *r, const char *line, size_t length, tpcd_error *error)
{
    tpcd_numbers *n = r->numbers;
    /* A spreadsheet's #REF! or #N/A is a damaged record, and no remark. */
    if (*line == '#' && !(length > 1 && isupper((unsigned char)line[1])))
        return true;
    if (!split(r, line, length, take_value))
        return tpcd_fail(error, "a quotation mark is out of place, or not closed on its line");
    if (r->filled == 0)
        return true;
    if (r->filled > r->header_fields)
        return tpcd_fail(error, "%d fields, where the header has %d", r->filled, r->header_fields);
    if (!make_room(r, error))
        return false;
    for (int c = 0; c < r->columns->count; c++)
        if (!parse_value(r, c, &n->values[n->count++], error))
            return false;
    n->line[n->shape[0]++] = r->line;
    return true;
}

static bool take_line(reader *r, const char *line, size_t length, tpcd_error *error)
{
    for (; length > 0 && *line == ' '; length--)
        line++;
    if (length == 0)
        return true;
    if (r->header_fields == 0)
        return seek_header(r, line, length, error);
    tpcd_error cause;
    return take_record(r, line, length, &cause) ||
           tpcd_fail(error, "%s:%u: %s", r->numbers->name, r->line, cause.text);
}

bool tpcd_csv_read(tpcd_numbers *numbers, tpcd_file_image file, const tpcd_number_columns *columns,
                   tpcd_error *error)
{
    const size_t mark = sizeof BYTE_ORDER_MARK - 1;
    const char *at = file.bytes, *end = at + file.size;
    if (file.size >= mark && memcmp(at, BYTE_ORDER_MARK, mark) == 0)
        at += mark;
    numbers->axes = 2;
    numbers->shape[1] = (size_t)columns->count;
    reader r = {.columns = columns, .numbers = numbers};
    csv_init(&r.parser, 0);
    bool valid = true;
    while (valid && at < end) {
        const char *line = at;
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        r.line++;
        valid = take_line(&r, line, (size_t)(at - line), error);
        at += end - at >= 2 && at[0] == '\r' && at[1] == '\n' ? 2 : at < end;
    }
    csv_free(&r.parser);
    return valid && (r.header_fields > 0 || lacks_header(&r, error));
}
