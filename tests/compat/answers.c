/* Prints what libcsv, inih and libsystemd, or their stand-ins, answer to the calls that tpcd makes.
 */
#include <csv.h>
#include <ini.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { LONGEST_LINE = 6, ANSWER_BYTES = 64 };

static void note_field(void *field, size_t length, void *answer)
{
    char *end = strchr(answer, '\0');
    sprintf(end, "<%.*s>", (int)length, length ? (const char *)field : "");
}

static void split(const char *line, char separator)
{
    char answer[ANSWER_BYTES] = "";
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, (unsigned char)separator);
    const size_t length = strlen(line);
    bool whole = csv_parse(&parser, line, length, note_field, NULL, answer) == length;
    whole &= csv_fini(&parser, note_field, NULL, answer) == 0;
    printf("[%s] by [%c]: %s\n", line, csv_get_delim(&parser), whole ? answer : "refused");
    csv_free(&parser);
}

/* Every short line of the characters that have a meaning. */
static void split_all_lines(char separator)
{
    static const char ALPHABET[] = "a,\" \t\n\r";
    const size_t letters = strlen(ALPHABET);
    for (size_t number = 0;; number++) {
        char line[LONGEST_LINE + 2] = "";
        for (size_t rest = number, i = 0; rest > 0; rest = (rest - 1) / letters)
            line[i++] = ALPHABET[(rest - 1) % letters];
        if (line[LONGEST_LINE])
            return;
        split(line, separator);
    }
}

static char *next_line(char *line, int capacity, void *stream)
{
    const char *const **next = stream;
    if (!**next)
        return NULL;
    snprintf(line, (size_t)capacity, "%s", *(*next)++);
    printf("%d bytes for %s\n", capacity, line);
    return line;
}

static int print_entry(void *context, const char *section, const char *name, const char *value)
{
    (void)context;
    printf("<%s> <%s> <%s>\n", section, name, value);
    return strcmp(name, "refused") != 0;
}

static void parse_entries(void)
{
    static const char *const LINES[] = {
        "first=",  "[ a b ]",
        "c d \t=", "refused=",
        "[]",      "e:",
        "=",       "[a name of a section that is longer than any key of tpcd has]",
        "[open",   "f[1]=",
        "bare",    "[g;h]",
        "i#=",     NULL};
    for (const char *const *first = LINES; *first; first++) {
        const char *const *next = first;
        printf("line %d\n", ini_parse_stream(next_line, (void *)&next, print_entry, NULL));
    }
}

/* `name` is as in NOTIFY_SOCKET. */
static bool notify(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    const socklen_t size = (socklen_t)(sizeof address.sun_family + strlen(address.sun_path));
    if (*name == '@')
        address.sun_path[0] = '\0';
    setenv("NOTIFY_SOCKET", name, 1);
    printf("with no listener: %d\n", sd_notify(0, "READY=1"));

    char state[ANSWER_BYTES] = "";
    const int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    const bool heard = bind(manager, (const struct sockaddr *)&address, size) == 0 &&
                       sd_notify(0, "READY=1") > 0 && recv(manager, state, sizeof state - 1, 0) > 0;
    printf("heard %s\n", state);
    close(manager);
    return heard;
}

int main(void)
{
    for (const char *separator = ", \t"; *separator; separator++)
        split_all_lines(*separator);
    parse_entries();

    unsetenv("NOTIFY_SOCKET");
    printf("with no manager: %d\n", sd_notify(0, "READY=1"));
    /* By way of /proc, since the folder's own path may be too long for a socket. */
    const char *path = "/proc/self/cwd/manager.socket";
    char abstract[ANSWER_BYTES];
    snprintf(abstract, sizeof abstract, "@tpcd-answers-%d", getpid());
    unlink(path);
    return notify(path) && notify(abstract) ? EXIT_SUCCESS : EXIT_FAILURE;
}
