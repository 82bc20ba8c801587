#include "daemon/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "daemon/base/json.h"
#include "daemon/base/printable.h"

enum {
    LINE_BYTES = 2048,
    /* A sender gone wrong must not fill the disk. A kind of line is one format string. */
    LINE_KINDS = 64,
    WINDOW_SECONDS = 10,
    LINES_IN_WINDOW = 50,
};

typedef struct {
    const char *name, *prefix;
    int priority;
} log_level;

static const log_level NOTE = {"info", "", LOG_INFO},
                       WARNING = {"warning", "warning: ", LOG_WARNING},
                       FAULT = {"error", "error: ", LOG_ERR};

static tpcd_log_format line_format = TPCD_LOG_TEXT;
static struct {
    bool on;
    pthread_mutex_t lock;
    struct {
        const char *format;
        double window_start;
        uint64_t lines;
    } kind[LINE_KINDS];
    uint64_t suppressed;
} limit = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char CLEAR_LINE[] = "\r\033[K";
static _Atomic bool progress_shown;

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[64];
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, ours) == 0;
}

void tpcd_log_as_service(tpcd_log_format format)
{
    line_format = format;
    if (format == TPCD_LOG_AUTO)
        line_format = stderr_is_journal() ? TPCD_LOG_JOURNAL : TPCD_LOG_TEXT;
    limit.on = true;
}

uint64_t tpcd_log_suppressed(void)
{
    pthread_mutex_lock(&limit.lock);
    const uint64_t suppressed = limit.suppressed;
    pthread_mutex_unlock(&limit.lock);
    return suppressed;
}

/* Counts a line, and returns its place among those of its kind in the window, from 1. */
static uint64_t place_in_window(const char *format)
{
    pthread_mutex_lock(&limit.lock);
    size_t k = 0;
    while (k < LINE_KINDS - 1 && limit.kind[k].format && limit.kind[k].format != format)
        k++;
    const double now = tpcd_seconds();
    if (!limit.kind[k].format || now - limit.kind[k].window_start > WINDOW_SECONDS) {
        limit.kind[k].window_start = now;
        limit.kind[k].lines = 0;
    }
    limit.kind[k].format = format;
    const uint64_t place = ++limit.kind[k].lines;
    limit.suppressed += place > LINES_IN_WINDOW;
    pthread_mutex_unlock(&limit.lock);
    return place;
}

static bool print_as_json(const log_level *level, const char *line)
{
    struct timespec now;
    struct tm fields;
    char time[64];
    clock_gettime(CLOCK_REALTIME, &now);
    const size_t length = strftime(time, sizeof time, "%FT%T", gmtime_r(&now.tv_sec, &fields));
    snprintf(time + length, sizeof time - length, ".%06ldZ", now.tv_nsec / 1000);
    tpcd_json *entry = tpcd_json_map();
    tpcd_json_set(entry, "time", tpcd_json_text(time));
    tpcd_json_set(entry, "level", tpcd_json_text(level->name));
    tpcd_json_set(entry, "message", tpcd_json_text(line));
    return tpcd_json_print_line(stderr, entry);
}

static void print_as_text(const log_level *level, const char *line)
{
    if (line_format == TPCD_LOG_JOURNAL)
        fprintf(stderr, "<%d>", level->priority);
    else
        fprintf(stderr, "%stpcd: %s", progress_shown ? CLEAR_LINE : "", level->prefix);
    tpcd_print_escaped(stderr, line, strlen(line));
    fputc('\n', stderr);
}

static void log_line(const log_level *level, const char *format, va_list arguments)
{
    const uint64_t place = limit.on ? place_in_window(format) : 1;
    if (place > LINES_IN_WINDOW)
        return;
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    if (place == LINES_IN_WINDOW)
        snprintf(line + strlen(line), sizeof line - strlen(line),
                 " (for up to %d s, lines like this are only counted)", WINDOW_SECONDS);
    flockfile(stderr);
    if (line_format != TPCD_LOG_JSON || !print_as_json(level, line)) /* text needs no memory */
        print_as_text(level, line);
    progress_shown = false;
    funlockfile(stderr);
}

void tpcd_log_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(&NOTE, format, arguments);
    va_end(arguments);
}

void tpcd_log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(&WARNING, format, arguments);
    va_end(arguments);
}

int tpcd_log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(&FAULT, format, arguments);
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
