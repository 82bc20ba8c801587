#include "csv.h"

#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    const char *at, *end;
    char separator;
} scanner;

int csv_init(struct csv_parser *parser, unsigned char options)
{
    (void)options;
    *parser = (struct csv_parser){.separator = ','};
    return 0;
}

void csv_free(struct csv_parser *parser)
{
    free(parser->field);
    *parser = (struct csv_parser){.separator = parser->separator};
}

void csv_set_delim(struct csv_parser *parser, unsigned char separator)
{
    parser->separator = (char)separator;
}

unsigned char csv_get_delim(struct csv_parser *parser)
{
    return (unsigned char)parser->separator;
}

static bool is_padding(const scanner *s, char c)
{
    return (c == ' ' || c == '\t') && c != s->separator;
}

static void skip_padding(scanner *s)
{
    while (s->at < s->end && is_padding(s, *s->at))
        s->at++;
}

static bool ends_record(const scanner *s)
{
    return s->at == s->end || *s->at == '\n' || *s->at == '\r';
}

static bool ends_field(const scanner *s)
{
    return ends_record(s) || *s->at == s->separator;
}

static bool read_bare(scanner *s, char *field, size_t *length)
{
    for (; !ends_field(s) && *s->at != '"'; s->at++)
        field[(*length)++] = *s->at;
    while (*length > 0 && is_padding(s, field[*length - 1]))
        --*length;
    return ends_field(s);
}

/* Within quotes, two marks stand for one. */
static bool read_quoted(scanner *s, char *field, size_t *length)
{
    for (s->at++; s->at < s->end; s->at++) {
        if (*s->at == '"' && (++s->at == s->end || *s->at != '"')) {
            skip_padding(s);
            return ends_field(s);
        }
        field[(*length)++] = *s->at;
    }
    return false;
}

size_t csv_parse(struct csv_parser *parser, const void *text, size_t length,
                 csv_field_callback take, csv_record_callback end_record, void *context)
{
    assert(!end_record);
    (void)end_record;
    if (length == 0)
        return 0;
    if (length > parser->capacity) {
        char *larger = realloc(parser->field, length);
        if (!larger)
            return 0;
        parser->field = larger;
        parser->capacity = length;
    }
    scanner s = {text, (const char *)text + length, parser->separator};
    for (bool after_separator = false;; s.at++) {
        skip_padding(&s);
        if (after_separator || !ends_record(&s)) { /* an empty line has no field */
            const bool quoted = s.at < s.end && *s.at == '"';
            size_t field_length = 0;
            if (!(quoted ? read_quoted : read_bare)(&s, parser->field, &field_length))
                return 0;
            take(parser->field, field_length, context);
        }
        if (s.at == s.end)
            return length;
        after_separator = *s.at == s.separator;
    }
}

int csv_fini(struct csv_parser *parser, csv_field_callback take, csv_record_callback end_record,
             void *context)
{
    (void)parser, (void)take, (void)end_record, (void)context;
    return 0;
}
