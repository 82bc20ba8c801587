/* Time-frame files and dumps, through the reader. A file and a pipe give the same, the reading
 * ends, and every message is valid input. */
#include "proto/readout/reader.h"
#include "proto/readout/time_frame.h"
#include "tests/fuzz/target.h"

enum { PIPE_BYTES = 4096 };

typedef struct {
    uint64_t messages, failures, pages;
    tpcd_stream_totals totals;
} outcome;

static outcome read_all(const char *path, size_t size)
{
    outcome o = {0};
    tpcd_error error;
    const tpcd_raw_options raw = {.pages_only = true, .totals = &o.totals};
    tpcd_reader *reader = tpcd_reader_open_all(&path, 1, &raw, &error);
    REQUIRE(reader);
    tpcd_bytes *bytes;
    for (tpcd_reader_status status;
         (status = tpcd_reader_next(reader, &bytes, &error)) != TPCD_READER_END;) {
        REQUIRE(o.messages + o.failures <= size);
        o.failures += status == TPCD_READER_FAILED;
        if (status == TPCD_READER_FAILED)
            continue;
        tpcd_message message;
        REQUIRE(tpcd_message_decode(bytes->data, bytes->size, &message, &error));
        REQUIRE(message.encoding == TPCD_ENCODING_PAGES && message.sector < TPCD_PAGE_SECTORS);
        REQUIRE(message.count > 0 && message.count % TPCD_PAGE_BYTES == 0);
        o.messages++;
        o.pages += message.count / TPCD_PAGE_BYTES;
        bytes->release(bytes);
    }
    tpcd_reader_close(reader);
    REQUIRE(o.pages <= o.totals.pages + o.totals.unreadable);
    REQUIRE(o.failures > 0 || (o.messages > 0 && o.pages + o.totals.early >= o.totals.pages));
    return o;
}

static outcome read_from_pipe(const uint8_t *data, size_t size)
{
    int ends[2];
    char path[32];
    REQUIRE(pipe(ends) == 0 && write(ends[1], data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    close(ends[1]);
    const outcome o = read_all(path, size);
    close(ends[0]);
    return o;
}

/* On the input's own memory, whose end the sanitizer guards as it does not a map's. */
static void parse_in_place(tpcd_span input)
{
    tpcd_error error;
    tpcd_page_list list = {.totals = &(tpcd_stream_totals){0}};
    tpcd_time_frame frame = {0};
    tpcd_time_frame_size(input, &(uint64_t){0}, &error);
    tpcd_time_frame_read(input, 0, &list, &frame, &error);
    REQUIRE(frame.bytes <= input.size && tpcd_page_list_add(&list, input, 0, &error));
    free(list.pages.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse_in_place((tpcd_span){data, size});
    const fuzz_file file = fuzz_file_with(data, size);
    const outcome mapped = read_all(file.path, size);
    close(file.descriptor);
    if (size <= PIPE_BYTES) {
        const outcome piped = read_from_pipe(data, size);
        REQUIRE(memcmp(&mapped, &piped, sizeof mapped) == 0);
    }
    return 0;
}
