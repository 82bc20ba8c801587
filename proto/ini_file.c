#include "proto/ini_file.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>

enum { LINE_BYTES = 16384, KEY_BYTES = 128 }; /* a line holds a region for each of 256 rows */

typedef struct {
    FILE *file;
    int line;
    tpcd_ini_entry entry;
    void *context;
    bool failed;
    tpcd_error cause;
} parser;

static char *give_up(parser *p, const char *cause)
{
    p->failed = !tpcd_fail(&p->cause, "%s", cause);
    return NULL;
}

/* As fgets, but counts lines, and refuses what inih would silently cut. */
static char *read_line(char *line, int capacity, void *context)
{
    parser *p = context;
    if (p->failed)
        return NULL;
    p->line++;
    int length = 0, byte;
    while ((byte = getc(p->file)) != EOF && byte != '\n') {
        if (byte == '\0')
            return give_up(p, "a NUL byte: save the file as UTF-8 text");
        if (length > 0 && line[length - 1] == '\r' && byte != '\r')
            return give_up(p, "a line ends in a bare CR: save the file with LF or CRLF");
        if (length == capacity - 1)
            return give_up(p, "the line is too long");
        line[length++] = (char)byte;
    }
    if (ferror(p->file))
        return give_up(p, strerror(errno));
    line[length] = '\0';
    return byte == EOF && length == 0 ? NULL : line;
}

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    parser *p = context;
    char key[KEY_BYTES];
    snprintf(key, sizeof key, "%s%s%s", section, *section ? "." : "", name);
    p->failed = !p->entry(p->context, key, value, p->line, &p->cause);
    return !p->failed;
}

bool tpcd_ini_read(const char *path, tpcd_ini_entry entry, void *context, tpcd_error *error)
{
    static char comment_signs[] = ";#";
    ini_max_line = LINE_BYTES;
    ini_initial_alloc = LINE_BYTES;
    ini_inline_comment_prefixes = comment_signs;
    ini_allow_multiline = false; /* or an indented key would continue the value above it */

    parser p = {.entry = entry, .context = context};
    p.file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!p.file)
        return tpcd_fail(error, "cannot open %s: %s", path, strerror(errno));
    const int bad_line = ini_parse_stream(read_line, &p, take_entry, &p);
    if (p.file != stdin)
        fclose(p.file);
    if (bad_line != 0 && !(p.failed && bad_line == p.line))
        return tpcd_fail(error, "%s:%d: neither [section] nor key = value", path, bad_line);
    return !p.failed || tpcd_fail(error, "%s:%d: %s", path, p.line, p.cause.text);
}
