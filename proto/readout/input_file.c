#include "proto/readout/input_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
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

struct tpcd_input_file {
    FILE *stream;
    uint8_t *map;
    size_t map_size;
    atomic_size_t users; /* of the map: the owner, and each message */
    uint64_t offset;
    uint64_t dropped; /* peeks have given the map's pages back up to here */

    uint8_t *peeked; /* of a stream; `offset` is at `peeked_start` */
    size_t peeked_start, peeked_end, peeked_capacity;
};

typedef struct {
    tpcd_bytes bytes;
    tpcd_input_file *file;
} mapped_bytes;

typedef struct {
    tpcd_bytes bytes;
    uint8_t data[];
} streamed_bytes;

tpcd_input_file *tpcd_input_file_open(const char *path, tpcd_error *error)
{
    tpcd_input_file *file = calloc(1, sizeof *file);
    if (file) {
        atomic_init(&file->users, 1);
        file->stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    }
    struct stat status;
    if (!file || !file->stream || fstat(fileno(file->stream), &status) != 0) {
        tpcd_fail(error, "cannot open %s: %s", path, strerror(errno));
        tpcd_input_file_close(file);
        return NULL;
    }
    const int descriptor = fileno(file->stream);
    if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(descriptor, 0, SEEK_CUR) == 0) {
        void *map = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
        if (map != MAP_FAILED) {
            file->map = map;
            file->map_size = (size_t)status.st_size;
        }
    }
    return file;
}

static void leave(tpcd_input_file *file)
{
    if (atomic_fetch_sub(&file->users, 1) > 1)
        return;
    if (file->map)
        munmap(file->map, file->map_size);
    free(file);
}

void tpcd_input_file_close(tpcd_input_file *file)
{
    if (!file)
        return;
    if (file->stream && file->stream != stdin)
        fclose(file->stream);
    free(file->peeked);
    leave(file);
}

bool tpcd_input_file_has_messages(tpcd_input_file *file)
{
    if (file->map)
        return tpcd_starts_map(file->map[0]);
    const int first = getc(file->stream);
    if (first == EOF && ferror(file->stream))
        clearerr(file->stream); /* the next read meets the error again, and names it */
    return first == EOF || tpcd_starts_map((uint8_t)ungetc(first, file->stream));
}

static tpcd_reader_status fail_at(const tpcd_input_file *file, const char *cause, tpcd_error *error)
{
    tpcd_fail(error, "byte %" PRIu64 ": %s", file->offset, cause);
    return TPCD_READER_FAILED;
}

/* The cursor holds all that there is of the message. */
static tpcd_reader_status fail_walk(const tpcd_input_file *file, const tpcd_cursor *cursor,
                                    tpcd_read_status status, tpcd_error *error)
{
    tpcd_error cause;
    if (status == TPCD_READ_CUT)
        tpcd_fail(&cause, "the message that starts here is cut short at byte %" PRIu64,
                  file->offset + cursor->size);
    else
        tpcd_fail(&cause, "the message that starts here is not MessagePack at byte %" PRIu64,
                  file->offset + cursor->at);
    return fail_at(file, cause.text, error);
}

static const char FOREIGN[] = "not a tpcd message, which is a MessagePack map";

static void drop_pages(const tpcd_input_file *file, size_t start, size_t size)
{
    const size_t first = start / DROP_UNIT_BYTES * DROP_UNIT_BYTES;
    const size_t end = ((start + size) / DROP_UNIT_BYTES + 1) * DROP_UNIT_BYTES;
    /* Harmless to a neighbour that is still in use: its pages come back from the page cache. */
    madvise(file->map + first, TPCD_MIN(end, file->map_size) - first, MADV_DONTNEED);
}

static void release_mapped(tpcd_bytes *bytes)
{
    tpcd_input_file *file = ((mapped_bytes *)bytes)->file;
    drop_pages(file, (size_t)(bytes->data - file->map), bytes->size);
    free(bytes);
    leave(file);
}

/* The rest of a truncated file's last page reads as zeros, and raises no signal. */
static bool check_size(const tpcd_input_file *file, tpcd_error *error)
{
    struct stat now;
    if (fstat(fileno(file->stream), &now) != 0 || (size_t)now.st_size >= file->map_size)
        return true;
    fail_at(file, "the file was truncated while it was being read", error);
    return false;
}

static tpcd_reader_status next_mapped(tpcd_input_file *file, tpcd_bytes **bytes, tpcd_error *error)
{
    if (!check_size(file, error))
        return TPCD_READER_FAILED;
    if (file->offset == file->map_size)
        return TPCD_READER_END;

    tpcd_cursor cursor = {file->map + file->offset, file->map_size - file->offset, 0};
    if (!tpcd_starts_map(cursor.data[0]))
        return fail_at(file, FOREIGN, error);
    const tpcd_read_status status = tpcd_cursor_walk(&cursor, &(tpcd_walk){.pending = 1});
    if (status != TPCD_READ_OK)
        return fail_walk(file, &cursor, status, error);
    mapped_bytes *mapped = malloc(sizeof *mapped);
    if (!mapped)
        return fail_at(file, strerror(ENOMEM), error);
    *mapped = (mapped_bytes){{cursor.data, cursor.at, release_mapped}, file};
    atomic_fetch_add(&file->users, 1);
    *bytes = &mapped->bytes;
    return TPCD_READER_MESSAGE;
}

static void free_streamed(tpcd_bytes *bytes)
{
    free(bytes);
}

/* Never reads past the message's end, so a live pipe's message is handed on as soon as it is whole.
 */
static tpcd_reader_status fill(tpcd_input_file *file, streamed_bytes **buffer, tpcd_error *error)
{
    tpcd_cursor cursor = {0};
    tpcd_walk walk = {.pending = 1, .wanted = 1};
    size_t capacity = 0;
    tpcd_read_status status = TPCD_READ_CUT;
    while (status == TPCD_READ_CUT) {
        if (cursor.size + walk.wanted > (uint64_t)TPCD_MAX_MESSAGE_BYTES)
            return fail_at(file, "a message declares more than a pipe's limit of 2 GiB", error);
        const size_t step = TPCD_MIN(walk.wanted, READ_STEP_BYTES);
        if (!*buffer || cursor.size + step > capacity) {
            capacity = 2 * (cursor.size + step) + FIRST_CAPACITY_BYTES;
            streamed_bytes *grown = realloc(*buffer, sizeof *grown + capacity);
            if (!grown)
                return fail_at(file, strerror(ENOMEM), error);
            *buffer = grown;
        }
        cursor.data = (*buffer)->data;
        const size_t got = fread((*buffer)->data + cursor.size, 1, step, file->stream);
        cursor.size += got;
        if (ferror(file->stream))
            return fail_at(file, strerror(errno), error);
        if (cursor.size == 0)
            return TPCD_READER_END;
        if (!tpcd_starts_map(cursor.data[0]))
            return fail_at(file, FOREIGN, error);
        if (got < step)
            break;
        status = tpcd_cursor_walk(&cursor, &walk);
    }
    if (status != TPCD_READ_OK)
        return fail_walk(file, &cursor, status, error);
    (*buffer)->bytes = (tpcd_bytes){cursor.data, cursor.size, free_streamed};
    return TPCD_READER_MESSAGE;
}

static tpcd_reader_status next_streamed(tpcd_input_file *file, tpcd_bytes **bytes,
                                        tpcd_error *error)
{
    streamed_bytes *buffer = NULL;
    const tpcd_reader_status status = fill(file, &buffer, error);
    if (status == TPCD_READER_MESSAGE)
        *bytes = &buffer->bytes;
    else
        free(buffer);
    return status;
}

tpcd_reader_status tpcd_input_file_message(tpcd_input_file *file, tpcd_bytes **bytes,
                                           tpcd_error *error)
{
    const tpcd_reader_status status =
        file->map ? next_mapped(file, bytes, error) : next_streamed(file, bytes, error);
    if (status == TPCD_READER_MESSAGE)
        file->offset += (*bytes)->size;
    return status;
}

/* Memory is taken only for bytes that have come, whatever size was asked for. */
static bool read_ahead(tpcd_input_file *file, uint64_t size, tpcd_error *error)
{
    while (file->peeked_end - file->peeked_start < size && !feof(file->stream)) {
        const size_t held = file->peeked_end - file->peeked_start;
        const size_t step = TPCD_MIN(size - held, READ_STEP_BYTES);
        if (file->peeked_start >= held && file->peeked_start > 0) {
            memmove(file->peeked, file->peeked + file->peeked_start, held);
            file->peeked_start = 0;
            file->peeked_end = held;
        }
        if (file->peeked_end + step > file->peeked_capacity) {
            const size_t capacity = 2 * (file->peeked_end + step);
            uint8_t *grown = realloc(file->peeked, capacity);
            if (!grown)
                return TPCD_FAIL_NO_MEMORY(error, "%zu bytes of a pipe; give it as a file", held);
            file->peeked = grown;
            file->peeked_capacity = capacity;
        }
        file->peeked_end += fread(file->peeked + file->peeked_end, 1, step, file->stream);
        if (ferror(file->stream)) {
            fail_at(file, strerror(errno), error);
            return false;
        }
    }
    return true;
}

bool tpcd_input_file_peek(tpcd_input_file *file, uint64_t size, tpcd_span *bytes, tpcd_error *error)
{
    if (!file->map) {
        if (!read_ahead(file, size, error))
            return false;
        const size_t held = file->peeked_end - file->peeked_start;
        *bytes = (tpcd_span){held ? file->peeked + file->peeked_start : NULL, TPCD_MIN(size, held)};
        return true;
    }
    if (file->offset - file->dropped >= DROP_UNIT_BYTES) {
        drop_pages(file, file->dropped, file->offset - file->dropped);
        file->dropped = file->offset;
    }
    *bytes = (tpcd_span){file->map + file->offset, TPCD_MIN(size, file->map_size - file->offset)};
    return check_size(file, error);
}

void tpcd_input_file_skip(tpcd_input_file *file, size_t size)
{
    file->offset += size;
    file->peeked_start += file->map ? 0 : size;
}

void tpcd_input_file_rewind(tpcd_input_file *file)
{
    assert(file->map);
    file->offset = file->dropped = 0;
}

uint64_t tpcd_input_file_offset(const tpcd_input_file *file)
{
    return file->offset;
}

uint64_t tpcd_input_file_mapped_size(const tpcd_input_file *file)
{
    return file->map_size;
}
