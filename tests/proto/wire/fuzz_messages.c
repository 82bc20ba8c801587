/* A file of messages, through the reader, the decoder and the assembler. Every message ends in a
 * frame, is refused or is skipped, and what a frame points to can be read. */
#include <math.h>

#include "proto/frames/assembler.h"
#include "proto/readout/reader.h"
#include "tests/fuzz/target.h"

enum { SECTORS = 2, OPEN_FRAMES = 3, PIPE_BYTES = 4096 };

static size_t accounted;
static volatile uint8_t touched;

static void on_closed(void *context, tpcd_assembly *assembly)
{
    (void)context;
    tpcd_frame frame;
    tpcd_error error;
    accounted += tpcd_assembly_messages(assembly);
    /* A model can be invalid under a sound checksum. */
    if (!tpcd_assembly_input(assembly, NULL, &frame, &error))
        REQUIRE(tpcd_assembly_is_packed(assembly));
    for (const tpcd_piece *piece = frame.pieces; piece != NULL && frame.piece_count-- > 0;
         piece++) {
        const size_t unit = piece->encoding == TPCD_ENCODING_PLAIN ? sizeof(tpcd_digit) : 1;
        REQUIRE(piece->sector < SECTORS);
        if (piece->count > 0)
            touched = ((const uint8_t *)piece->digits)[piece->count * unit - 1];
    }
    tpcd_assembly_destroy(assembly);
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    (void)context, (void)earlier;
    REQUIRE(*cause);
    accounted += messages;
}

/* Returns the number of messages read. */
static size_t assemble(const char *path, bool in_order)
{
    const tpcd_assembler_options options = {.sectors = SECTORS,
                                            .open_frames = OPEN_FRAMES,
                                            .in_order = in_order,
                                            .closed = on_closed,
                                            .refused = on_refused};
    tpcd_error error;
    tpcd_reader *reader = tpcd_reader_open(path, &error);
    tpcd_assembler *assembler = tpcd_assembler_create(&options, &error);
    REQUIRE(reader && assembler);
    size_t messages = accounted = 0;
    for (tpcd_bytes *bytes; tpcd_reader_next(reader, &bytes, &error) == TPCD_READER_MESSAGE;) {
        messages++;
        if (!tpcd_assembler_add(assembler, bytes, 0))
            accounted++;
        REQUIRE(tpcd_assembler_open_frames(assembler) <= OPEN_FRAMES);
    }
    tpcd_assembler_close_idle(assembler, INFINITY);
    REQUIRE(accounted == messages);
    tpcd_assembler_destroy(assembler);
    tpcd_reader_close(reader);
    return messages;
}

static size_t assemble_from_pipe(const uint8_t *data, size_t size)
{
    int ends[2];
    char path[32];
    REQUIRE(pipe(ends) == 0 && write(ends[1], data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    close(ends[1]);
    const size_t messages = assemble(path, false);
    close(ends[0]);
    return messages;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* As from a socket, where nothing has checked the message's extent. */
    tpcd_message message;
    tpcd_error error;
    tpcd_message_decode(data, size, &message, &error);
    uint64_t frame;
    size_t start, end;
    if (tpcd_message_find_frame(&(tpcd_bytes){data, size, NULL}, &frame, &start, &end))
        REQUIRE(start < end && end <= size);

    const fuzz_file file = fuzz_file_with(data, size);
    const size_t messages = assemble(file.path, true);
    close(file.descriptor);
    REQUIRE(size > PIPE_BYTES || assemble_from_pipe(data, size) == messages);
    return 0;
}
