#include "daemon/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "daemon/base/interrupt.h"
#include "daemon/base/log.h"
#include "daemon/base/spared.h"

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

tpcd_reader *tpcd_inputs_open(tpcd_paths paths, const tpcd_raw_options *raw, tpcd_error *error)
{
    for (size_t i = 0; i < paths.count; i++)
        tpcd_spare(paths.item[i], "the input file");
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_lost_pages}, NULL);
    return tpcd_reader_open_all(paths.item, paths.count, raw, error);
}

tpcd_reader *tpcd_input_open(const char *path, tpcd_error *error)
{
    return tpcd_inputs_open((tpcd_paths){&path, 1}, NULL, error);
}

tpcd_bytes *tpcd_inputs_next(tpcd_reader *reader, bool *damaged)
{
    for (;;) {
        tpcd_bytes *bytes;
        tpcd_error cause;
        const tpcd_reader_status status = tpcd_reader_next(reader, &bytes, &cause);
        if (status == TPCD_READER_MESSAGE)
            return bytes;
        if (status == TPCD_READER_END || tpcd_interrupted())
            return NULL;
        tpcd_log_error("%s: %s", tpcd_input_name(tpcd_reader_path(reader)), cause.text);
        *damaged = true;
    }
}

void tpcd_warn_of_damaged_blocks(uint64_t blocks, uint64_t clusters)
{
    if (blocks > 0)
        tpcd_log_warning("packed blocks that are damaged: %" PRIu64 ", with %" PRIu64
                         " clusters; their sectors count as missing",
                         blocks, clusters);
}

void tpcd_warn_of_unusable_input(const uint64_t counter[TPCD_COUNTER_COUNT])
{
    const struct {
        uint64_t count;
        const char *what;
    } losses[] = {
        {counter[TPCD_COUNT_pages_damaged], "raw pages that are damaged"},
        {counter[TPCD_COUNT_pages_lost], "raw pages that never came"},
        {counter[TPCD_COUNT_digits_out_of_range], "digits outside the frame or the detector"},
        {counter[TPCD_COUNT_digits_repeated], "digits in a cell that had one already"},
        {counter[TPCD_COUNT_clusters_invalid], "clusters not finite, or outside the detector"},
    };
    for (size_t i = 0; i < TPCD_LENGTH(losses); i++)
        if (losses[i].count > 0)
            tpcd_log_warning("%s: %" PRIu64, losses[i].what, losses[i].count);
}

tpcd_error tpcd_inputs_name(tpcd_paths paths)
{
    tpcd_error name;
    if (paths.count == 1)
        tpcd_fail(&name, "%s", tpcd_input_name(paths.item[0]));
    else
        tpcd_fail(&name, "%s and %zu more", tpcd_input_name(paths.item[0]), paths.count - 1);
    return name;
}

/* A small frame's message has a hundred spans, and a write for each costs as much as its tracks. */
enum { GREATEST_GATHERED_BYTES = 32 << 10 };

struct tpcd_writer {
    const char *name;
    int descriptor;
    bool created_and_unused, consumes;
    bool seekable; /* a regular file that is ours alone, so that it may be cut short */
    off_t old_size, written;
    TPCD_ARRAY(uint8_t) notices; /* of dropped frames, while the old contents stand */
};

static bool open_output(tpcd_writer *writer, const char *path, tpcd_error *error)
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
    if (!tpcd_may_write_opened(&status, writer->name, error))
        return false;
    if (isatty(writer->descriptor))
        return tpcd_fail(error, "%s is a terminal, and the messages are binary", writer->name);
    writer->seekable = !standard && S_ISREG(status.st_mode);
    writer->old_size = writer->seekable ? status.st_size : 0;
    return true;
}

tpcd_writer *tpcd_writer_open(const char *path, tpcd_error *error)
{
    tpcd_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        tpcd_fail(error, "out of memory");
        return NULL;
    }
    if (open_output(writer, path, error))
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

/* As write_all, and frees each huge page that the span covers as soon as it is written. */
static int write_and_free(const tpcd_writer *writer, const uint8_t *data, size_t size,
                          size_t offset)
{
    int failure = 0;
    for (size_t done = 0, step; done < size && !failure; done += step) {
        step = TPCD_HUGE_PAGE_BYTES - (uintptr_t)(data + done) % TPCD_HUGE_PAGE_BYTES;
        step = TPCD_MIN(step, size - done);
        failure = write_all(writer, data + done, step, offset + done);
        if (step == TPCD_HUGE_PAGE_BYTES)
            madvise((void *)(data + done), step, MADV_DONTNEED);
    }
    return failure;
}

/* On one thread: ext4 lets only one write to a file at a time, and a file that is written in order
 * has no holes if the program is killed. Returns 0 or an errno. */
static int write_spans(const tpcd_writer *writer, const tpcd_outgoing *message)
{
    uint8_t gathered[GREATEST_GATHERED_BYTES];
    if (message->size <= sizeof gathered) {
        tpcd_outgoing_copy(message, gathered);
        return write_all(writer, gathered, message->size, 0);
    }
    /* Only for speed: the writes then need not book their blocks one by one. */
    if (writer->seekable && message->size >= LEAST_RESERVED_BYTES)
        (void)fallocate(writer->descriptor, FALLOC_FL_KEEP_SIZE, writer->written,
                        (off_t)message->size);
    int failure = 0;
    for (size_t i = 0, offset = 0; i < message->span_count && !failure; i++) {
        const tpcd_span span = message->spans[i];
        failure = writer->consumes ? write_and_free(writer, span.data, span.size, offset)
                                   : write_all(writer, span.data, span.size, offset);
        offset += span.size;
    }
    return failure;
}

static bool write_message(tpcd_writer *writer, const tpcd_outgoing *message, tpcd_error *error)
{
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

/* A run whose frames all fail, as with a wrong configuration, must not cost an earlier result. */
static bool take_message(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_writer *writer = context;
    if (writer->old_size > 0 && message->type && strcmp(message->type, "dropped") == 0) {
        if (!TPCD_RESERVE(writer->notices, message->size))
            return TPCD_FAIL_NO_MEMORY(error, "the notices of dropped frames");
        tpcd_outgoing_copy(message, writer->notices.items + writer->notices.count);
        writer->notices.count += message->size;
        return true;
    }
    const tpcd_span held = {writer->notices.items, writer->notices.count};
    writer->notices.count = 0;
    return (!held.size ||
            write_message(writer, &(tpcd_outgoing){NULL, &held, 1, held.size}, error)) &&
           write_message(writer, message, error);
}

tpcd_sink tpcd_writer_sink(tpcd_writer *writer)
{
    return (tpcd_sink){take_message, writer};
}

void tpcd_writer_consume_messages(tpcd_writer *writer)
{
    writer->consumes = true;
}

bool tpcd_writer_sync(tpcd_writer *writer, tpcd_error *error)
{
    return fdatasync(writer->descriptor) == 0 || errno == EINVAL ||
           tpcd_fail(error, "cannot write %s: %s", writer->name, strerror(errno));
}

bool tpcd_writer_close(tpcd_writer *writer, tpcd_error *error)
{
    if (!writer)
        return true;
    if (writer->created_and_unused)
        unlink(writer->name);
    const bool closed = close(writer->descriptor) == 0 ||
                        tpcd_fail(error, "cannot write %s: %s", writer->name, strerror(errno));
    free(writer->notices.items);
    free(writer);
    return closed;
}
