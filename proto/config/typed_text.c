#include "proto/config/typed_text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

#include "proto/wire/text.h"

enum { FIRST_READ_BYTES = 1 << 16, FIRST_NON_ASCII = 0x80 };

static const char BYTE_ORDER_MARK[] = "\ufeff", DIGITS[] = "0123456789";

/* clang-format off */
static const struct {
    const char *typed, *plain;
} look_alikes[] = {
    /* No-break, en, em, figure, thin, narrow and ideographic spaces, and those of no width. */
    {"\u00a0", " "}, {"\u2002", " "}, {"\u2003", " "}, {"\u2007", " "}, {"\u2009", " "},
    {"\u202f", " "}, {"\u3000", " "}, {"\u200b", ""}, {"\u200e", ""}, {"\u2060", ""}, {"\ufeff", ""},
    /* The minus sign, two hyphens, and the figure and en dashes. */
    {"\u2212", "-"}, {"\u2010", "-"}, {"\u2011", "-"}, {"\u2012", "-"}, {"\u2013", "-"},
    /* The times sign, the micro sign and mu. */
    {"\u00d7", "x"}, {"\u00b5", "u"}, {"\u03bc", "u"}};

static const char *const quotation_marks[][2] = {
    {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}, {"\u201e", "\u201c"}};
/* clang-format on */

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_with(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

bool tpcd_read_whole_file(FILE *file, int limit_mib, char **bytes, size_t *size, tpcd_error *error)
{
    *bytes = NULL;
    *size = 0;
    for (size_t capacity = FIRST_READ_BYTES; capacity <= (size_t)limit_mib << 20; capacity *= 2) {
        char *grown = realloc(*bytes, capacity);
        if (!grown)
            return tpcd_fail(error, "out of memory");
        *bytes = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        if (*size < capacity)
            return !ferror(file) || tpcd_fail(error, "%s", strerror(errno));
    }
    return tpcd_fail(error, "it has %d MiB or more", limit_mib);
}

bool tpcd_read_path(const char *path, int limit_mib, char **bytes, size_t *size, tpcd_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return tpcd_fail(error, "cannot open %s: %s", path, strerror(errno));
    tpcd_error cause;
    const bool read = tpcd_read_whole_file(file, limit_mib, bytes, size, &cause);
    fclose(file);
    if (!read)
        free(*bytes);
    return read || tpcd_fail(error, "cannot read %s: %s", path, cause.text);
}

/* `size` becomes that of the text. */
static bool convert_utf16(const char *bytes, size_t *size, char *text, size_t capacity)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    char *from = (char *)bytes, *to = text;
    const bool converted = iconv(converter, &from, size, &to, &capacity) != (size_t)-1;
    iconv_close(converter);
    *size = (size_t)(to - text);
    return converted;
}

static void tidy_lines(char *text)
{
    const char *from = text + (starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    while (*from) {
        const size_t length = strcspn(from, "\r\n"), kept = starts_with(from, "```") ? 0 : length;
        memmove(text, from, kept);
        text += kept;
        from += length;
        if (*from) {
            from += starts_with(from, "\r\n") ? 2 : 1;
            *text++ = '\n';
        }
    }
    *text = '\0';
}

char *tpcd_typed_text(const char *bytes, size_t size, tpcd_error *error)
{
    /* Excel's "Unicode text" and PowerShell's redirections are UTF-16, and say so. */
    const bool utf16 =
        size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    const size_t capacity = utf16 ? size / 2 * 3 : size;
    char *text = calloc(capacity + 1, 1);
    if (!text) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    if (!utf16 && size > 0)
        memcpy(text, bytes, size);
    if ((utf16 && !convert_utf16(bytes, &size, text, capacity)) || strlen(text) != size) {
        tpcd_fail(error, "%s: save the file as UTF-8 text",
                  size >= 2 && memcmp(bytes, "PK", 2) == 0 ? "a spreadsheet or an archive"
                  : utf16                                  ? "damaged UTF-16"
                                                           : "a NUL byte");
        free(text);
        return NULL;
    }
    tidy_lines(text);
    return text;
}

void tpcd_make_plain(char *text)
{
    size_t length = 0;
    for (const char *from = text; *from; from++) {
        text[length++] = *from;
        if ((unsigned char)*from < FIRST_NON_ASCII)
            continue;
        for (size_t i = 0; i < TPCD_LENGTH(look_alikes); i++)
            if (ends_with(text, length, look_alikes[i].typed)) {
                length -= strlen(look_alikes[i].typed);
                if (*look_alikes[i].plain)
                    text[length++] = *look_alikes[i].plain;
                break;
            }
    }
    text[length] = '\0';
}

size_t tpcd_blank_length(const char *text)
{
    if ((unsigned char)*text < FIRST_NON_ASCII)
        return isspace((unsigned char)*text) != 0;
    for (size_t i = 0; i < TPCD_LENGTH(look_alikes); i++)
        if (starts_with(text, look_alikes[i].typed) && !isgraph(*look_alikes[i].plain))
            return strlen(look_alikes[i].typed);
    return 0;
}

char *tpcd_trim(char *text)
{
    while (tpcd_blank_length(text) > 0)
        text += tpcd_blank_length(text);
    char *end = text;
    for (char *at = text; *at;) {
        const size_t blank = tpcd_blank_length(at);
        at += TPCD_MAX(blank, (size_t)1);
        end = blank ? end : at;
    }
    *end = '\0';
    return text;
}

const char *tpcd_quotation_end(const char *text)
{
    for (size_t i = 0; i < TPCD_LENGTH(quotation_marks); i++)
        if (starts_with(text, quotation_marks[i][0]))
            return strstr(text + strlen(quotation_marks[i][0]), quotation_marks[i][1]);
    return NULL;
}

char *tpcd_unquote(char *text)
{
    for (size_t i = 0; i < TPCD_LENGTH(quotation_marks); i++) {
        const char *opening = quotation_marks[i][0], *closing = quotation_marks[i][1];
        if (!starts_with(text, opening))
            continue;
        char *inside = text + strlen(opening);
        if (!ends_with(inside, strlen(inside), closing))
            break;
        inside[strlen(inside) - strlen(closing)] = '\0';
        return inside;
    }
    return text;
}

const char *const *tpcd_quotation_marks_for(const char *text)
{
    for (size_t i = 0; i < TPCD_LENGTH(quotation_marks) && !strpbrk(text, "\r\n"); i++)
        if (!strstr(text, quotation_marks[i][1]))
            return quotation_marks[i];
    return NULL;
}

tpcd_remark tpcd_odd_character(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    while ((*at >= ' ' && *at <= '~') || *at == '\t')
        at++;
    tpcd_remark remark = {""};
    if (!*at)
        return remark;
    /* In UTF-8 a first byte's leading ones count the bytes, and each further one has six bits. */
    const int further = (*at >= 0xc0) + (*at >= 0xe0) + (*at >= 0xf0);
    unsigned code = further ? *at & 0x3FU >> further : *at;
    int taken = 0;
    while (taken < further && (at[taken + 1] & 0xc0) == 0x80)
        code = code << 6 | (at[++taken] & 0x3FU);
    if (*at >= FIRST_NON_ASCII && (further == 0 || taken < further))
        snprintf(remark.text, sizeof remark.text, "; it has the byte 0x%02X, which is not UTF-8",
                 *at);
    else
        snprintf(remark.text, sizeof remark.text, "; it has the character U+%04X", code);
    return remark;
}

tpcd_number_form tpcd_parse_typed_number(char *text, double *value)
{
    char *comma = strchr(text, ',');
    if (!comma)
        return tpcd_parse_number(text, value) ? TPCD_PLAIN_NUMBER : TPCD_NO_NUMBER;
    *comma = '.';
    const bool parsed = tpcd_parse_number(text, value);
    *comma = ',';
    if (!parsed)
        return TPCD_NO_NUMBER;
    const char *first = text + strspn(text, "+-");
    const bool groups_thousands = *first != '0' && comma > first && comma - first <= 3 &&
                                  strspn(comma + 1, DIGITS) == 3 && comma[4] == '\0';
    return groups_thousands ? TPCD_AMBIGUOUS_COMMA : TPCD_DECIMAL_COMMA;
}
