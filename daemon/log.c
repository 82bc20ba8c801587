#include "daemon/log.h"

#include <errno.h>
#include <stdarg.h>
#include <time.h>

enum { LINE_BYTES = 2048 };

static const char CLEAR_LINE[] = "\r\033[K";
static bool progress_shown; /* under stderr's lock */

/* The length of the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const uint8_t *text, size_t size)
{
    static const uint32_t least_code[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || length > size)
        return 0;
    uint32_t code = text[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least_code[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void tpcd_print_escaped(FILE *file, const void *text, size_t size, bool json)
{
    const uint8_t *bytes = text;
    fputs(json ? "\"" : "", file);
    for (size_t at = 0, length; at < size; at += TPCD_MAX(length, 1)) {
        length = printable_length(bytes + at, size - at);
        if (length == 0)
            fprintf(file, json ? "\\u%04x" : "\\x%02x", bytes[at]);
        else if (json && (bytes[at] == '"' || bytes[at] == '\\'))
            fprintf(file, "\\%c", bytes[at]);
        else
            fprintf(file, "%.*s", (int)length, (const char *)bytes + at);
    }
    fputs(json ? "\"" : "", file);
}

static void log_line(const char *level, const char *format, va_list arguments)
{
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    flockfile(stderr);
    fprintf(stderr, "%stpcd: %s", progress_shown ? CLEAR_LINE : "", level);
    tpcd_print_escaped(stderr, line, strlen(line), false);
    fputc('\n', stderr);
    progress_shown = false;
    funlockfile(stderr);
}

void tpcd_log_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("", format, arguments);
    va_end(arguments);
}

void tpcd_log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("warning: ", format, arguments);
    va_end(arguments);
}

int tpcd_log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("error: ", format, arguments);
    va_end(arguments);
    return TPCD_EXIT_FAILED;
}

void tpcd_log_progress(const char *text)
{
    flockfile(stderr);
    fprintf(stderr, "%s%s", CLEAR_LINE, text);
    fflush(stderr);
    progress_shown = *text != '\0';
    funlockfile(stderr);
}

int tpcd_finish_stdout(void)
{
    /* A reader such as `head` that has seen enough is no failure. */
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return TPCD_EXIT_OK;
    return tpcd_log_error("cannot write the standard output: %s", strerror(errno));
}

double tpcd_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
