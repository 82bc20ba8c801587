#include "proto/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY_BYTES = 256,
    READ_STEP_BYTES = 1 << 20,
    /* A fault maps its neighbours too, up to a huge page, so pages are dropped in that unit. */
    DROP_UNIT_BYTES = 2 << 20,
};

struct tpcd_reader {
    FILE *file;
    uint8_t *map;
    size_t map_size;
    uint64_t offset;
};

typedef struct {
    tpcd_bytes bytes;
    const tpcd_reader *reader;
} mapped_bytes;

typedef struct {
    tpcd_bytes bytes;
    uint8_t data[];
} streamed_bytes;

tpcd_reader *tpcd_reader_open(const char *path, tpcd_error *error)
{
    tpcd_reader *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    struct stat status;
    if (!reader || !reader->file || fstat(fileno(reader->file), &status) != 0) {
        tpcd_fail(error, "cannot open %s: %s", path, strerror(errno));
        tpcd_reader_close(reader);
        return NULL;
    }
    const int descriptor = fileno(reader->file);
    if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(descriptor, 0, SEEK_CUR) == 0) {
        void *map = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
        if (map != MAP_FAILED) {
            reader->map = map;
            reader->map_size = (size_t)status.st_size;
        }
    }
    return reader;
}

void tpcd_reader_close(tpcd_reader *reader)
{
    if (!reader)
        return;
    if (reader->map)
        munmap(reader->map, reader->map_size);
    if (reader->file && reader->file != stdin)
        fclose(reader->file);
    free(reader);
}

static tpcd_reader_status fail_at(const tpcd_reader *reader, const char *cause, tpcd_error *error)
{
    tpcd_fail(error, "byte %" PRIu64 ": %s", reader->offset, cause);
    return TPCD_READER_FAILED;
}

/* The cursor holds all that there is of the message. */
static tpcd_reader_status fail_walk(const tpcd_reader *reader, const tpcd_cursor *cursor,
                                    tpcd_read_status status, tpcd_error *error)
{
    tpcd_error cause;
    if (status == TPCD_READ_CUT)
        tpcd_fail(&cause, "the message that starts here is cut short at byte %" PRIu64,
                  reader->offset + cursor->size);
    else
        tpcd_fail(&cause, "the message that starts here is not MessagePack at byte %" PRIu64,
                  reader->offset + cursor->at);
    return fail_at(reader, cause.text, error);
}

static const char FOREIGN[] = "not a tpcd message, which is a MessagePack map";

static void drop_pages(tpcd_bytes *bytes)
{
    const tpcd_reader *reader = ((mapped_bytes *)bytes)->reader;
    const size_t start = (size_t)(bytes->data - reader->map);
    const size_t first = start / DROP_UNIT_BYTES * DROP_UNIT_BYTES;
    const size_t end = ((start + bytes->size) / DROP_UNIT_BYTES + 1) * DROP_UNIT_BYTES;
    /* Harmless to a neighbour that is still in use: its pages come back from the page cache. */
    madvise(reader->map + first, TPCD_MIN(end, reader->map_size) - first, MADV_DONTNEED);
    free(bytes);
}

static tpcd_reader_status next_mapped(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error)
{
    /* The rest of a truncated file's last page reads as zeros, and raises no signal. */
    struct stat now;
    if (fstat(fileno(reader->file), &now) == 0 && (size_t)now.st_size < reader->map_size)
        return fail_at(reader, "the file was truncated while it was being read", error);
    if (reader->offset == reader->map_size)
        return TPCD_READER_END;

    tpcd_cursor cursor = {reader->map + reader->offset, reader->map_size - reader->offset, 0};
    if (!tpcd_starts_map(cursor.data[0]))
        return fail_at(reader, FOREIGN, error);
    const tpcd_read_status status = tpcd_cursor_walk(&cursor, &(tpcd_walk){.pending = 1});
    if (status != TPCD_READ_OK)
        return fail_walk(reader, &cursor, status, error);
    mapped_bytes *mapped = malloc(sizeof *mapped);
    if (!mapped)
        return fail_at(reader, strerror(ENOMEM), error);
    *mapped = (mapped_bytes){{cursor.data, cursor.at, drop_pages}, reader};
    *bytes = &mapped->bytes;
    return TPCD_READER_MESSAGE;
}

static void free_streamed(tpcd_bytes *bytes)
{
    free(bytes);
}

/* Never reads past the message's end, so a live pipe's message is handed on as soon as it is whole.
 */
static tpcd_reader_status fill(tpcd_reader *reader, streamed_bytes **buffer, tpcd_error *error)
{
    tpcd_cursor cursor = {0};
    tpcd_walk walk = {.pending = 1, .wanted = 1};
    size_t capacity = 0;
    tpcd_read_status status = TPCD_READ_CUT;
    while (status == TPCD_READ_CUT) {
        if (cursor.size + walk.wanted > (uint64_t)TPCD_MAX_MESSAGE_BYTES)
            return fail_at(reader, "a message declares more than a pipe's limit of 2 GiB", error);
        const size_t step = TPCD_MIN(walk.wanted, READ_STEP_BYTES);
        if (!*buffer || cursor.size + step > capacity) {
            capacity = 2 * (cursor.size + step) + FIRST_CAPACITY_BYTES;
            streamed_bytes *grown = realloc(*buffer, sizeof *grown + capacity);
            if (!grown)
                return fail_at(reader, strerror(ENOMEM), error);
            *buffer = grown;
        }
        cursor.data = (*buffer)->data;
        const size_t got = fread((*buffer)->data + cursor.size, 1, step, reader->file);
        cursor.size += got;
        if (ferror(reader->file))
            return fail_at(reader, strerror(errno), error);
        if (cursor.size == 0)
            return TPCD_READER_END;
        if (!tpcd_starts_map(cursor.data[0]))
            return fail_at(reader, FOREIGN, error);
        if (got < step)
            break;
        status = tpcd_cursor_walk(&cursor, &walk);
    }
    if (status != TPCD_READ_OK)
        return fail_walk(reader, &cursor, status, error);
    (*buffer)->bytes = (tpcd_bytes){cursor.data, cursor.size, free_streamed};
    return TPCD_READER_MESSAGE;
}

static tpcd_reader_status next_streamed(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error)
{
    streamed_bytes *buffer = NULL;
    const tpcd_reader_status status = fill(reader, &buffer, error);
    if (status == TPCD_READER_MESSAGE)
        *bytes = &buffer->bytes;
    else
        free(buffer);
    return status;
}

tpcd_reader_status tpcd_reader_next(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error)
{
    const tpcd_reader_status status =
        reader->map ? next_mapped(reader, bytes, error) : next_streamed(reader, bytes, error);
    if (status == TPCD_READER_MESSAGE)
        reader->offset += (*bytes)->size;
    return status;
}

void tpcd_reader_rewind(tpcd_reader *reader)
{
    assert(reader->map);
    reader->offset = 0;
}

uint64_t tpcd_reader_offset(const tpcd_reader *reader)
{
    return reader->offset;
}

uint64_t tpcd_reader_mapped_size(const tpcd_reader *reader)
{
    return reader->map_size;
}

int tpcd_reader_descriptor(const tpcd_reader *reader)
{
    return fileno(reader->file);
}
