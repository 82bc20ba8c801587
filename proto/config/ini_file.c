/* Upstream inih takes lines of 200 bytes, and has its options fixed when it is compiled. So it gets
 * each entry only up to its `=`, with no indent or comment for an option to act on, and the value
 * waits here for inih's call. */
#include "proto/config/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdlib.h>

#include "proto/config/typed_text.h"

enum { LARGEST_FILE_MIB = 16, KEY_BYTES = 128 };

static const char EQUALS_SIGNS[] = "=:", COMMENT_SIGNS[] = "#;";

typedef struct {
    char *rest;  /* of the file; NULL at its end */
    char *ahead; /* the next line that is not empty, or NULL */
    int ahead_number;

    int line;    /* where the present entry begins */
    char *value; /* its value, in a buffer that can hold all lines, joined */
    tpcd_ini_entry entry;
    void *context;
    bool failed;
    tpcd_error cause;
} parser;

/* A comment begins a line or follows a blank, outside a quoted value. */
static char *without_comment(char *line)
{
    const char *equals = strpbrk(line, EQUALS_SIGNS), *value = equals ? equals + 1 : "";
    while (tpcd_blank_length(value) > 0)
        value += tpcd_blank_length(value);
    const char *quotation_end = tpcd_quotation_end(value);
    bool after_blank = true;
    for (char *at = line; *at;) {
        if (after_blank && strchr(COMMENT_SIGNS, *at)) {
            *at = '\0';
            break;
        }
        const size_t blank = tpcd_blank_length(at);
        after_blank = blank > 0;
        at += at == value && quotation_end ? (size_t)(quotation_end - at)
                                           : TPCD_MAX(blank, (size_t)1);
    }
    return tpcd_trim(line);
}

static void look_ahead(parser *p)
{
    do {
        char *line = strsep(&p->rest, "\n");
        p->ahead = line ? without_comment(line) : NULL;
        p->ahead_number++;
    } while (p->ahead && !*p->ahead);
}

/* A list of numbers may go on in further lines. No key begins with a digit. */
static void take_value(parser *p, const char *first)
{
    char *end = stpcpy(p->value, first);
    for (; p->ahead && isdigit((unsigned char)*p->ahead) && !strpbrk(p->ahead, EQUALS_SIGNS);
         look_ahead(p)) {
        if (end > p->value && end[-1] == '\\')
            end[-1] = ' ';
        else if (end > p->value)
            end = stpcpy(end, end[-1] == ',' ? " " : ", ");
        end = stpcpy(end, p->ahead);
    }
}

static char *give_up(parser *p, const char *cause, const char *line)
{
    p->failed = !tpcd_fail(&p->cause, "%s%s", cause, tpcd_odd_character(line).text);
    return NULL;
}

/* As fgets, for inih. */
static char *read_head(char *head, int capacity, void *context)
{
    parser *p = context;
    char *line = p->ahead;
    if (p->failed || !line)
        return NULL;
    p->line = p->ahead_number;
    look_ahead(p);
    char *equals = strpbrk(line, EQUALS_SIGNS);
    const char *bracket = *line == '[' ? strchr(line, ']') : NULL;
    if (bracket && strchr(bracket, '='))
        return give_up(p, "a key needs a line of its own, below its [section]", "");
    if (*line == '[' ? !bracket : !equals)
        return give_up(p, "neither [section] nor key = value", line);
    if (!bracket) {
        take_value(p, tpcd_trim(equals + 1));
        equals[1] = '\0';
    }
    tpcd_make_plain(line);
    const int length = bracket ? (int)strcspn(line, "]") + 1 : (int)strlen(line);
    /* inih may keep two bytes for a line's end. */
    if (snprintf(head, (size_t)capacity, "%.*s", length, line) >= capacity - 2)
        return give_up(p, "the name is too long", "");
    return head;
}

static int take_entry(void *context, const char *section, const char *name, const char *no_value)
{
    parser *p = context;
    (void)no_value;
    char padded[KEY_BYTES], key[2 * KEY_BYTES];
    snprintf(padded, sizeof padded, "%s", section);
    section = tpcd_trim(padded);
    snprintf(key, sizeof key, "%s%s%s", section, *section ? "." : "", name);
    p->failed = !p->entry(p->context, key, p->value, p->line, &p->cause);
    return !p->failed;
}

static char *read_text(const char *path, tpcd_error *error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file) {
        tpcd_fail(error, "cannot open %s: %s", path, strerror(errno));
        return NULL;
    }
    char *bytes, *text = NULL;
    size_t size;
    tpcd_error cause;
    if (!tpcd_read_whole_file(file, LARGEST_FILE_MIB, &bytes, &size, &cause) ||
        !(text = tpcd_typed_text(bytes, size, &cause)))
        tpcd_fail(error, "%s: %s", path, cause.text);
    free(bytes);
    if (file != stdin)
        fclose(file);
    return text;
}

bool tpcd_ini_read(const char *path, tpcd_ini_entry entry, void *context, tpcd_error *error)
{
    char *text = read_text(path, error);
    if (!text)
        return false;
    parser p = {
        .rest = text, .value = malloc(2 * strlen(text) + 1), .entry = entry, .context = context};
    look_ahead(&p);
    if (!p.value)
        give_up(&p, "out of memory", "");
    if (ini_parse_stream(read_head, &p, take_entry, &p) != 0 && !p.failed)
        give_up(&p, "inih cannot read the file up to here", "");
    free(p.value);
    free(text);
    return !p.failed || tpcd_fail(error, "%s:%d: %s", path, p.line, p.cause.text);
}
