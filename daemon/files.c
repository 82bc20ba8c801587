#include "daemon/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/interrupt.h"
#include "daemon/log.h"

enum { LEAST_RESERVED_BYTES = 1 << 20 };
static const mode_t FILE_MODE = 0666;

const char *tpcd_input_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static void on_lost_pages(int signal_number)
{
    static const char text[] =
        "tpcd: error: the input file was truncated, or its disk failed, while it was being read\n";
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    (void)signal_number;
    while (atomic_flag_test_and_set(&reported))
        pause();
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(TPCD_EXIT_FAILED);
}

tpcd_reader *tpcd_input_open(const char *path, tpcd_error *error)
{
    tpcd_reader *reader = tpcd_reader_open(path, error);
    if (reader && tpcd_reader_mapped_size(reader) > 0)
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_lost_pages}, NULL);
    return reader;
}

struct tpcd_writer {
    const char *name;
    int descriptor;
    bool created_and_unused;
    bool seekable; /* a regular file that is ours alone, so that it may be cut short */
    off_t old_size, written;
};

static bool same_file(const struct stat *a, const struct stat *b)
{
    return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool tpcd_spares_configuration(const char *output, const char *configuration, tpcd_error *error)
{
    struct stat a, b;
    return !configuration || stat(output, &a) != 0 || stat(configuration, &b) != 0 ||
           !same_file(&a, &b) ||
           tpcd_fail(error, "%s is the configuration file; choose another output", output);
}

static bool is_input(const struct stat *output, const tpcd_reader *input)
{
    struct stat status;
    return input && fstat(tpcd_reader_descriptor(input), &status) == 0 &&
           same_file(output, &status);
}

static bool open_output(tpcd_writer *writer, const char *path, const tpcd_reader *input,
                        tpcd_error *error)
{
    const bool standard = strcmp(path, "-") == 0;
    writer->name = standard ? "standard output" : path;
    writer->created_and_unused =
        !standard && faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0;
    writer->descriptor =
        standard ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE);
    struct stat status;
    if (writer->descriptor < 0 || fstat(writer->descriptor, &status) != 0)
        return tpcd_fail(error, "cannot write %s: %s", writer->name, strerror(errno));
    if (is_input(&status, input))
        return tpcd_fail(error, "%s is the input file; choose another output", writer->name);
    if (isatty(writer->descriptor))
        return tpcd_fail(error, "%s is a terminal, and the messages are binary", writer->name);
    writer->seekable = !standard && S_ISREG(status.st_mode);
    writer->old_size = writer->seekable ? status.st_size : 0;
    return true;
}

tpcd_writer *tpcd_writer_open(const char *path, const tpcd_reader *input, tpcd_error *error)
{
    tpcd_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    if (open_output(writer, path, input, error))
        return writer;
    if (writer->descriptor >= 0)
        close(writer->descriptor);
    free(writer);
    return NULL;
}

/* Returns 0 or an errno. `offset` counts from the start of the message being written. */
static int write_all(const tpcd_writer *writer, const uint8_t *data, size_t size, size_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t step = writer->seekable ? pwrite(writer->descriptor, data + done, size - done,
                                                       writer->written + (off_t)(offset + done))
                                              : write(writer->descriptor, data + done, size - done);
        if (step < 0 && errno != EINTR)
            return errno;
        done += (size_t)TPCD_MAX(step, 0);
        if (done < size && tpcd_interrupted()) /* the reader of a pipe has stalled */
            return EINTR;
    }
    return 0;
}

/* On one thread: ext4 lets only one write to a file at a time, and a file that is written in order
 * has no holes if the program is killed. Returns 0 or an errno. */
static int write_spans(const tpcd_writer *writer, const tpcd_outgoing *message)
{
    /* Only for speed: the writes then need not book their blocks one by one. */
    if (writer->seekable && message->size >= LEAST_RESERVED_BYTES)
        (void)fallocate(writer->descriptor, FALLOC_FL_KEEP_SIZE, writer->written,
                        (off_t)message->size);
    int failure = 0;
    for (size_t i = 0, offset = 0; i < message->span_count && !failure; i++) {
        failure = write_all(writer, message->spans[i].data, message->spans[i].size, offset);
        offset += message->spans[i].size;
    }
    return failure;
}

static bool write_message(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_writer *writer = context;
    /* Not to 0, after which ext4 writes the whole file to the disk when it is closed. */
    const bool emptied =
        writer->old_size == 0 || ftruncate(writer->descriptor, message->size > 0) == 0;
    const int failure = emptied ? write_spans(writer, message) : errno;
    writer->old_size = 0;
    if (!failure) {
        writer->written += (off_t)message->size;
        writer->created_and_unused = false;
        return true;
    }
    if (writer->seekable)
        (void)!ftruncate(writer->descriptor, writer->written);
    return tpcd_fail(error, "cannot write %s: %s", writer->name, strerror(failure));
}

tpcd_sink tpcd_writer_sink(tpcd_writer *writer)
{
    return (tpcd_sink){write_message, writer};
}

bool tpcd_writer_close(tpcd_writer *writer, tpcd_error *error)
{
    if (!writer)
        return true;
    if (writer->created_and_unused)
        unlink(writer->name);
    const bool closed = close(writer->descriptor) == 0 ||
                        tpcd_fail(error, "cannot write %s: %s", writer->name, strerror(errno));
    free(writer);
    return closed;
}
