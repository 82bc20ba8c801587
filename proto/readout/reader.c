#include "proto/readout/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/readout/file_kinds.h"
#include "proto/readout/time_frame.h"

/* What the present input has next. */
typedef enum { UNSEEN, MESSAGES, TIME_FRAMES, DUMP, NOTHING } content;

struct tpcd_reader {
    tpcd_raw_options raw;
    tpcd_stream_totals unwanted_totals;
    uint64_t mapped_size, last_offset;
    content content;

    tpcd_page_list list; /* of a time frame or the dump */
    tpcd_header header;  /* of the time frame, or of the dump's frame 0 */
    uint32_t dump_orbits;
    uint64_t next_frame; /* for time frames that state no number */
    bool file_has_pages, ended_frame;
    bool dump_failed; /* the inputs after the bad one were part of it */

    size_t count, present;
    struct {
        const char *path;
        tpcd_input_file *file; /* of the present one, or of all that make the dump */
    } input[];
};

static bool is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

/* A named pipe is not opened before its turn, since that would wait for its writer. */
static bool survey(tpcd_reader *reader, tpcd_error *error)
{
    bool all_mapped = true;
    for (size_t i = 0; i < reader->count; i++) {
        const char *path = reader->input[i].path;
        struct stat status;
        if (is_standard(path) ? fstat(STDIN_FILENO, &status) != 0
                              : stat(path, &status) != 0 || eaccess(path, R_OK) != 0)
            return tpcd_fail(error, "cannot open %s: %s", path, strerror(errno));
        all_mapped &= S_ISREG(status.st_mode) &&
                      (!is_standard(path) || lseek(STDIN_FILENO, 0, SEEK_CUR) == 0);
        reader->mapped_size += (uint64_t)status.st_size;
    }
    reader->mapped_size *= all_mapped;
    return true;
}

tpcd_reader *tpcd_reader_open_all(const char *const *paths, size_t count,
                                  const tpcd_raw_options *raw, tpcd_error *error)
{
    assert(count > 0);
    tpcd_reader *reader = calloc(1, sizeof *reader + count * sizeof *reader->input);
    if (!reader) {
        TPCD_FAIL_NO_MEMORY(error, "a reader");
        return NULL;
    }
    reader->raw = raw ? *raw : (tpcd_raw_options){0};
    reader->list.totals = reader->raw.totals ? reader->raw.totals : &reader->unwanted_totals;
    reader->count = count;
    for (size_t i = 0; i < count; i++)
        reader->input[i].path = paths[i];
    if (survey(reader, error) && (reader->input->file = tpcd_input_file_open(paths[0], error)))
        return reader;
    free(reader);
    return NULL;
}

tpcd_reader *tpcd_reader_open(const char *path, tpcd_error *error)
{
    return tpcd_reader_open_all(&path, 1, NULL, error);
}

static void close_input(tpcd_reader *reader, size_t index)
{
    tpcd_input_file_close(reader->input[index].file);
    reader->input[index].file = NULL;
}

void tpcd_reader_close(tpcd_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->count; i++)
        close_input(reader, i);
    free(reader->list.pages.items);
    free(reader);
}

static tpcd_input_file *open_present(tpcd_reader *reader, tpcd_error *error)
{
    tpcd_input_file **file = &reader->input[reader->present].file;
    if (!*file)
        *file = tpcd_input_file_open(reader->input[reader->present].path, error);
    return *file;
}

static bool recognise(tpcd_reader *reader, tpcd_error *error)
{
    reader->content = NOTHING;
    reader->last_offset = 0;
    reader->file_has_pages = false;
    tpcd_input_file *file = open_present(reader, error);
    if (!file)
        return false;
    if (!reader->raw.pages_only && tpcd_input_file_has_messages(file)) {
        reader->content = MESSAGES;
        return true;
    }
    tpcd_span head;
    if (!tpcd_input_file_peek(file, TPCD_TELLING_BYTES, &head, error))
        return false;
    if (tpcd_starts_as_time_frames(head)) {
        if (reader->raw.has_first_orbit)
            return tpcd_fail(error,
                             "a time-frame file states its first orbits, and takes no other");
        reader->content = TIME_FRAMES;
    } else if (reader->raw.pages_only || (head.size >= TPCD_RDH_BYTES && tpcd_is_rdh(head.data))) {
        reader->content = DUMP;
    } else {
        return tpcd_fail(error,
                         "byte 0: not a tpcd message, a time frame or a raw page; it looks like %s",
                         tpcd_looks_like(head));
    }
    return true;
}

static bool fail_without_pages(const tpcd_reader *reader, tpcd_error *error)
{
    const uint64_t *skipped = reader->list.totals->skipped;
    return tpcd_fail(error,
                     "no raw page of the TPC with zero-suppressed data; %" PRIu64
                     " IDC and %" PRIu64 " SAC pages, %" PRIu64 " others of the TPC and %" PRIu64
                     " of other detectors were seen",
                     skipped[TPCD_PAGE_IDC], skipped[TPCD_PAGE_SAC], skipped[TPCD_PAGE_OTHER],
                     skipped[TPCD_PAGE_FOREIGN]);
}

/* At the file's end it returns false with no error, and a `size` of 0. */
static bool find_time_frame(tpcd_reader *reader, uint64_t *size, tpcd_error *error)
{
    tpcd_input_file *file = reader->input[reader->present].file;
    for (*size = TPCD_O2_FIRST_ORBIT;;) {
        const uint64_t wanted = *size;
        tpcd_span head;
        tpcd_error cause;
        if (!tpcd_input_file_peek(file, wanted, &head, error))
            return false;
        if (head.size == 0) {
            *size = 0;
            return false;
        }
        const tpcd_read_status status = tpcd_time_frame_size(head, size, &cause);
        if (status == TPCD_READ_OK)
            return true;
        if (status == TPCD_READ_INVALID || head.size < wanted) {
            *size = wanted;
            return tpcd_fail(error, "byte %" PRIu64 ": %s", reader->last_offset, cause.text);
        }
    }
}

static bool list_time_frame(tpcd_reader *reader, tpcd_error *error)
{
    tpcd_input_file *file = reader->input[reader->present].file;
    const uint64_t offset = reader->last_offset = tpcd_input_file_offset(file);
    uint64_t size;
    tpcd_span bytes;
    tpcd_page_list_clear(&reader->list);
    if (!find_time_frame(reader, &size, error) ||
        !tpcd_input_file_peek(file, size, &bytes, error)) {
        reader->content = NOTHING;
        return size == 0 && (reader->file_has_pages || fail_without_pages(reader, error));
    }
    tpcd_time_frame frame = {.header.frame = reader->next_frame};
    bool sound = tpcd_time_frame_read(bytes, offset, &reader->list, &frame, error);
    tpcd_input_file_skip(file, frame.bytes);
    if (frame.bytes == bytes.size && bytes.size < size)
        sound = tpcd_fail(error,
                          "byte %" PRIu64 ": the time frame that starts here is cut short at byte "
                          "%" PRIu64,
                          offset, offset + bytes.size);
    reader->header = frame.header;
    if (reader->raw.has_run)
        reader->header.run = reader->raw.run;
    if (reader->raw.orbits)
        reader->header.bins = tpcd_bins_of_orbits(reader->raw.orbits);
    reader->dump_orbits = 0;
    reader->next_frame = frame.header.frame + 1;
    /* A failure has said enough about the file. */
    reader->file_has_pages |= reader->list.pages.count > 0 || !sound;
    reader->list.totals->frames_without_pages += reader->list.pages.count == 0;
    return sound;
}

/* Pages would be found in these too, with everything between them taken for damage. */
static bool check_dump_start(tpcd_span bytes, tpcd_error *error)
{
    return !(tpcd_starts_as_messages(bytes) || tpcd_starts_as_time_frames(bytes)) ||
           tpcd_fail(error, "a dump is due, and no raw page starts this file: it looks like %s",
                     tpcd_looks_like(bytes));
}

/* Each is checked alone, so that a wrong file among many is named. */
static bool list_dump_files(tpcd_reader *reader, tpcd_error *error)
{
    for (;; reader->present++) {
        tpcd_input_file *file = open_present(reader, error);
        tpcd_span bytes;
        reader->list.bytes = reader->list.unreadable_bytes = 0;
        if (!file || !tpcd_input_file_peek(file, UINT64_MAX, &bytes, error) ||
            !check_dump_start(bytes, error) ||
            !tpcd_page_list_add(&reader->list, bytes, TPCD_NO_ENDPOINT, error) ||
            !tpcd_page_list_check(&reader->list, error))
            return false;
        if (reader->present + 1 == reader->count)
            return reader->list.readable_pages > 0 || fail_without_pages(reader, error);
    }
}

static bool list_dump(tpcd_reader *reader, tpcd_error *error)
{
    const tpcd_raw_options *raw = &reader->raw;
    tpcd_page_list *list = &reader->list;
    tpcd_page_list_clear(list);
    if (!list_dump_files(reader, error)) {
        tpcd_page_list_clear(list);
        return false;
    }
    const uint32_t first_orbit = raw->has_first_orbit ? raw->first_orbit : list->pages.items->orbit;
    reader->dump_orbits = raw->orbits ? raw->orbits : TPCD_DUMP_ORBITS;
    reader->header = (tpcd_header){.run = raw->has_run ? raw->run : TPCD_DUMP_RUN,
                                   .bins = tpcd_bins_of_orbits(reader->dump_orbits),
                                   .has_first_orbit = true,
                                   .first_orbit = first_orbit};
    tpcd_page_list_cut(list, first_orbit, reader->dump_orbits);
    tpcd_page_list_sort(list);
    return list->pages.count > 0 || tpcd_fail(error, "all pages come before the first orbit");
}

static bool take_endpoint(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error)
{
    tpcd_page_list *list = &reader->list;
    const uint32_t frame = list->pages.items[list->sent].frame;
    tpcd_header header = reader->header;
    header.frame += frame;
    header.first_orbit += (uint64_t)frame * reader->dump_orbits;
    const bool made = tpcd_page_list_take(list, &header, bytes, error);
    reader->ended_frame =
        list->sent == list->pages.count || list->pages.items[list->sent].frame != frame;
    list->totals->frames += reader->ended_frame;
    return made;
}

static tpcd_reader_status next_message(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error)
{
    tpcd_input_file *file = reader->input[reader->present].file;
    reader->last_offset = tpcd_input_file_offset(file);
    const tpcd_reader_status status = tpcd_input_file_message(file, bytes, error);
    if (status != TPCD_READER_MESSAGE)
        reader->content = NOTHING;
    return status;
}

tpcd_reader_status tpcd_reader_next(tpcd_reader *reader, tpcd_bytes **bytes, tpcd_error *error)
{
    reader->ended_frame = false;
    for (bool good = true; good;) {
        if (reader->list.sent < reader->list.pages.count)
            return take_endpoint(reader, bytes, error) ? TPCD_READER_MESSAGE : TPCD_READER_FAILED;
        if (reader->content == UNSEEN) {
            good = recognise(reader, error);
        } else if (reader->content == MESSAGES) {
            const tpcd_reader_status status = next_message(reader, bytes, error);
            if (status != TPCD_READER_END)
                return status;
        } else if (reader->content == TIME_FRAMES) {
            good = list_time_frame(reader, error);
        } else if (reader->content == DUMP) {
            reader->content = NOTHING;
            good = list_dump(reader, error);
            reader->dump_failed = !good;
        } else if (reader->present + 1 == reader->count || reader->dump_failed) {
            return TPCD_READER_END;
        } else {
            close_input(reader, reader->present++);
            reader->content = UNSEEN;
        }
    }
    return TPCD_READER_FAILED;
}

const char *tpcd_reader_path(const tpcd_reader *reader)
{
    return reader->input[reader->present].path;
}

uint64_t tpcd_reader_last_offset(const tpcd_reader *reader)
{
    return reader->last_offset;
}

bool tpcd_reader_ended_frame(const tpcd_reader *reader)
{
    return reader->ended_frame;
}

bool tpcd_reader_is_exhausted(const tpcd_reader *reader)
{
    const tpcd_input_file *last = reader->input[reader->count - 1].file;
    return reader->mapped_size > 0 && reader->list.sent == reader->list.pages.count && last &&
           tpcd_input_file_offset(last) == tpcd_input_file_mapped_size(last);
}

void tpcd_reader_rewind(tpcd_reader *reader)
{
    assert(reader->mapped_size > 0);
    tpcd_input_file *first = reader->input->file;
    const bool kept = first && tpcd_input_file_mapped_size(first) > 0;
    if (kept)
        tpcd_input_file_rewind(first);
    for (size_t i = kept; i < reader->count; i++)
        close_input(reader, i);
    tpcd_page_list_clear(&reader->list);
    reader->content = UNSEEN;
    reader->present = reader->next_frame = 0;
    reader->dump_failed = false;
}

uint64_t tpcd_reader_offset(const tpcd_reader *reader)
{
    const tpcd_input_file *file = reader->input[reader->present].file;
    return file ? tpcd_input_file_offset(file) : 0;
}

uint64_t tpcd_reader_mapped_size(const tpcd_reader *reader)
{
    return reader->mapped_size;
}
