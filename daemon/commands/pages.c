#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/commands/commands.h"
#include "daemon/files.h"
#include "proto/assembler.h"
#include "proto/page_dump.h"

enum { USUAL_ORBITS = 32, MAPPED_OPEN_FRAMES = 4096, FIRST_STREAM_BYTES = 1 << 20 };

static const uint64_t NOT_GIVEN = UINT64_MAX;

typedef struct {
    const char *input, *output;
    uint64_t format, orbits, first_orbit, run;
    bool quiet;
    tpcd_settings_flags settings;
} pages_flags;

typedef struct {
    pages_flags flags;
    tpcd_settings settings;
    tpcd_reader *reader;
    tpcd_sink sink;
    uint64_t frames;
    bool failed;
    tpcd_error error;
} converter;

static bool read_stream(int descriptor, tpcd_span *dump, tpcd_error *error)
{
    char *bytes = NULL;
    for (size_t room = 0;;) {
        if (dump->size == room) {
            room = TPCD_MAX(2 * room, (size_t)FIRST_STREAM_BYTES);
            bytes = realloc(bytes, room);
            if (!bytes)
                return tpcd_fail(error, "out of memory for the input; give it as a file");
            dump->data = bytes;
        }
        const ssize_t got = read(descriptor, bytes + dump->size, room - dump->size);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got == 0 || tpcd_fail(error, "cannot read the input: %s", strerror(errno));
        dump->size += (size_t)TPCD_MAX(got, 0);
    }
}

static bool send_dump(converter *c, tpcd_span dump)
{
    const pages_flags *f = &c->flags;
    const tpcd_dump_options options = {.run = f->run == NOT_GIVEN ? 1 : (uint32_t)f->run,
                                       .orbits = f->orbits ? (uint32_t)f->orbits : USUAL_ORBITS,
                                       .has_first_orbit = f->first_orbit != NOT_GIVEN,
                                       .first_orbit = (uint32_t)f->first_orbit};
    tpcd_dump_totals totals;
    if (!tpcd_send_dump(dump, &options, c->sink, &totals, &c->error))
        return false;
    c->frames = totals.frames;
    if (totals.early)
        tpcd_log_warning("%" PRIu64 " of %" PRIu64 " pages are left out: they come before the "
                         "first orbit",
                         totals.early, totals.pages);
    if (totals.unreadable)
        tpcd_log_warning("%" PRIu64 " of %" PRIu64 " pages are cut short or have no valid header",
                         totals.unreadable, totals.pages);
    return true;
}

static bool convert_dump(converter *c)
{
    const int descriptor = tpcd_reader_descriptor(c->reader);
    const size_t size = tpcd_reader_mapped_size(c->reader);
    if (!size) {
        tpcd_span dump = {NULL, 0};
        const bool done = read_stream(descriptor, &dump, &c->error) && send_dump(c, dump);
        free((void *)dump.data);
        return done;
    }
    void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapped == MAP_FAILED)
        return tpcd_fail(&c->error, "cannot map the input: %s", strerror(errno));
    const bool done = send_dump(c, (tpcd_span){mapped, size});
    munmap(mapped, size);
    return done;
}

static bool send_frame(converter *c, tpcd_assembly *assembly)
{
    const tpcd_header *header = tpcd_assembly_header(assembly);
    tpcd_frame frame;
    if (!tpcd_assembly_input(assembly, &frame, &c->error))
        return false;
    if (frame.clusters)
        return tpcd_fail(&c->error, "frame %" PRIu64 " has clusters, not digits", header->frame);
    if (!tpcd_assembly_whole(assembly))
        tpcd_log_warning("frame %" PRIu64 ": %d sectors are absent or partial, and are left out",
                         header->frame, tpcd_header_missing_count(header));
    c->frames++;
    return tpcd_send_as_pages(header, frame.pieces, frame.piece_count, &c->settings.config,
                              (int)c->flags.format, c->sink, &c->error);
}

static void on_closed(void *context, tpcd_assembly *assembly)
{
    converter *c = context;
    c->failed = c->failed || !send_frame(c, assembly);
    tpcd_assembly_destroy(assembly);
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    (void)messages, (void)earlier;
    converter *c = context;
    c->failed = c->failed || !tpcd_fail(&c->error, "%s: message refused: %s",
                                        tpcd_input_name(c->flags.input), cause);
}

static bool convert_digits(converter *c)
{
    const int least_open = tpcd_reader_mapped_size(c->reader) > 0 ? MAPPED_OPEN_FRAMES : 1;
    const tpcd_assembler_options options = {
        .sectors = tpcd_config_sectors(&c->settings.config),
        .open_frames = (size_t)TPCD_MAX(c->settings.node.open_frames, least_open),
        .in_order = true,
        .closed = on_closed,
        .refused = on_refused,
        .context = c};
    tpcd_assembler *assembler = tpcd_assembler_create(&options, &c->error);
    if (!assembler)
        return false;
    tpcd_reader_status status = TPCD_READER_MESSAGE;
    tpcd_bytes *bytes;
    while (!c->failed &&
           (status = tpcd_reader_next(c->reader, &bytes, &c->error)) == TPCD_READER_MESSAGE)
        tpcd_assembler_add(assembler, bytes, 0);
    c->failed |= status == TPCD_READER_FAILED;
    tpcd_assembler_close_idle(assembler, INFINITY);
    tpcd_assembler_destroy(assembler);
    return !c->failed && (c->frames || tpcd_fail(&c->error, "the input holds no digits"));
}

static bool convert(converter *c)
{
    c->reader = tpcd_input_open(c->flags.input, &c->error);
    if (!c->reader ||
        !tpcd_spares_configuration(c->flags.output, c->flags.settings.path, &c->error))
        return false;
    tpcd_writer *writer = tpcd_writer_open(c->flags.output, c->reader, &c->error);
    if (!writer)
        return false;
    c->sink = tpcd_writer_sink(writer);
    const bool done = c->flags.format ? convert_digits(c) : convert_dump(c);
    return tpcd_writer_close(writer, &c->error) && done;
}

static void parse_flags(pages_flags *f, int argc, char **argv)
{
    const tpcd_option options[] = {
        {"output", "FILE", "where the messages go", 'o', .text = &f->output},
        {"format", "N", "the input is plain digits: write them as pages of format 1 to 4",
         .count = &f->format, .least = TPCD_FORMAT_ROWS_10, .greatest = TPCD_FORMAT_DENSE},
        {"orbits", "N", "a dump's orbits in a frame (default 32)", .count = &f->orbits, .least = 1,
         .greatest = TPCD_MOST_ORBITS - 1},
        {"first-orbit", "N", "where a dump's frame 0 starts (default: at its first page)",
         .count = &f->first_orbit, .greatest = UINT32_MAX},
        {"run", "N", "a dump's run number (default 1)", .count = &f->run, .greatest = UINT32_MAX},
        TPCD_SETTINGS_OPTIONS(f->settings),
        {"quiet", NULL, "no summary", 'q', .flag = &f->quiet},
        {0}};
    f->input = tpcd_parse_options(&tpcd_pages_command, options, true, argc, argv);
    if (!f->input || !f->output)
        tpcd_usage_error(&tpcd_pages_command, "give an input file and --output");
    if (f->format && (f->orbits || f->first_orbit != NOT_GIVEN || f->run != NOT_GIVEN))
        tpcd_usage_error(&tpcd_pages_command,
                         "--orbits, --first-orbit and --run are for a dump, not for --format");
}

static int run(int argc, char **argv)
{
    converter c = {.flags = {.first_orbit = NOT_GIVEN, .run = NOT_GIVEN}};
    parse_flags(&c.flags, argc, argv);
    tpcd_load_settings(&c.flags.settings, &c.settings);
    const bool done = convert(&c);
    if (c.reader)
        tpcd_reader_close(c.reader);
    tpcd_settings_close_files(&c.settings);
    if (done && !c.flags.quiet)
        tpcd_log_note("wrote %" PRIu64 " frame%s of raw pages", c.frames, c.frames == 1 ? "" : "s");
    return done ? TPCD_EXIT_OK : tpcd_log_error("%s", c.error.text);
}

const tpcd_command tpcd_pages_command = {
    .name = "pages",
    .summary = "make messages of ALICE's raw pages, from a dump or from digits",
    .synopsis = "FILE -o FILE [OPTION]...",
    .details =
        "Cuts a plain dump of zero-suppressed pages into frames that reco and replay read. With\n"
        "--format it encodes a file of plain digits instead. - is a standard stream.",
    .example = "tpcd pages run.raw --orbits 32 -o run.tpc",
    .run = run,
};
