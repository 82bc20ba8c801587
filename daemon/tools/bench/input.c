#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/tools/bench/bench.h"

enum { MAX_WORDS = 2 * TPCD_MAX_REPEATS + 32, NUMBER_CHARS = 32 };

/* In a forked child, which is to end with its parent even if that is killed. */
static _Noreturn void become_command(const char *const *argv, int pipe_end, int stream,
                                     pid_t parent)
{
    static const char failure[] = "tpcd: error: cannot run /proc/self/exe\n";
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && dup2(pipe_end, stream) >= 0)
        execv("/proc/self/exe", (char *const *)argv);
    (void)!write(STDERR_FILENO, failure, sizeof failure - 1);
    _exit(TPCD_EXIT_FAILED);
}

int tpcd_bench_spawn(const char *const *words, const tpcd_settings_flags *settings, int stream,
                     pid_t *child, tpcd_error *error)
{
    const char *argv[MAX_WORDS] = {"tpcd"}, **next = argv + 1;
    while (*words)
        *next++ = *words++;
    if (settings->path) {
        *next++ = "--config";
        *next++ = settings->path;
    }
    for (size_t i = 0; i < settings->overrides.count; i++) {
        *next++ = "--set";
        *next++ = settings->overrides.item[i];
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        tpcd_fail(error, "cannot make a pipe: %s", strerror(errno));
        return -1;
    }
    const pid_t parent = getpid();
    *child = fork();
    if (*child == 0)
        become_command(argv, ends[1], stream, parent);
    const int status = *child < 0 ? errno : 0;
    close(ends[1]);
    if (status == 0)
        return ends[0];
    close(ends[0]);
    tpcd_fail(error, "cannot start `tpcd %s`: %s", argv[1], strerror(status));
    return -1;
}

static bool keep(tpcd_bench_frame *f, const tpcd_bytes *bytes, const tpcd_message *m)
{
    const size_t i = f->frame.piece_count;
#define GROW(array)                                                                                \
    void *grown_##array = realloc(f->array, (i + 1) * sizeof *f->array);                           \
    if (!grown_##array)                                                                            \
        return false;                                                                              \
    f->array = grown_##array
    GROW(message);
    GROW(size);
    GROW(pieces);
    uint8_t *copy = malloc(bytes->size);
    if (!copy)
        return false;
    f->message[i] = memcpy(copy, bytes->data, bytes->size);
    f->size[i] = bytes->size;
    f->pieces[i] = (tpcd_piece){.digits = copy + (m->digits - bytes->data),
                                .count = m->count,
                                .sector = m->sector,
                                .encoding = m->encoding,
                                .part = m->part};
    const tpcd_header *h = &m->header;
    f->frame = (tpcd_frame){.bins = h->bins,
                            .has_first_orbit = h->has_first_orbit,
                            .first_orbit = h->first_orbit,
                            .triggered = h->triggered,
                            .time0 = h->time0,
                            .has_scale = h->has_scale,
                            .distortion_scale = h->distortion_scale,
                            .pieces = f->pieces,
                            .piece_count = i + 1};
    return true;
}

static bool read_first_frame(const char *path, const char *name, tpcd_bench_frame *f,
                             tpcd_error *error)
{
    tpcd_reader *reader = tpcd_reader_open(path, error);
    if (!reader)
        return false;
    tpcd_header first = {0};
    tpcd_error cause;
    tpcd_bytes *bytes;
    tpcd_reader_status status;
    bool valid = true;
    while (valid && (status = tpcd_reader_next(reader, &bytes, &cause)) == TPCD_READER_MESSAGE) {
        tpcd_message m;
        valid = tpcd_message_decode(bytes->data, bytes->size, &m, &cause);
        if (valid && m.type == TPCD_MESSAGE_DIGITS) {
            if (!f->frame.piece_count)
                first = m.header;
            if (m.header.run == first.run && m.header.frame == first.frame)
                valid = keep(f, bytes, &m) || tpcd_fail(&cause, "out of memory");
        }
        bytes->release(bytes);
    }
    tpcd_reader_close(reader);
    if (!valid || status == TPCD_READER_FAILED)
        return tpcd_fail(error, "%s: %s", name, cause.text);
    return f->frame.piece_count || tpcd_fail(error, "%s: no `digits` message", name);
}

bool tpcd_bench_load(const char *path, uint64_t bins, const tpcd_settings_flags *settings,
                     tpcd_bench_frame *frame, tpcd_error *error)
{
    *frame = (tpcd_bench_frame){0};
    if (path)
        return read_first_frame(path, path, frame, error);
    char number[NUMBER_CHARS], pipe_path[NUMBER_CHARS];
    snprintf(number, sizeof number, "%" PRIu64, bins);
    pid_t child;
    const int from =
        tpcd_bench_spawn((const char *[]){"sim", "--bins", number, "--quiet", "-o", "-", NULL},
                         settings, STDOUT_FILENO, &child, error);
    if (from < 0)
        return false;
    snprintf(pipe_path, sizeof pipe_path, "/proc/self/fd/%d", from);
    const bool done = read_first_frame(pipe_path, "the simulator", frame, error);
    close(from);
    waitpid(child, NULL, 0);
    return done;
}

void tpcd_bench_unload(tpcd_bench_frame *frame)
{
    for (size_t i = 0; i < frame->frame.piece_count; i++)
        free(frame->message[i]);
    free(frame->message);
    free(frame->size);
    free(frame->pieces);
}
