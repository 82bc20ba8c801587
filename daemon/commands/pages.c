#include <inttypes.h>
#include <math.h>

#include "daemon/base/files.h"
#include "daemon/base/raw_input.h"
#include "daemon/commands/commands.h"
#include "proto/frames/assembler.h"

enum { MAPPED_OPEN_FRAMES = 4096 };

static const uint64_t NOT_GIVEN = UINT64_MAX;

typedef struct {
    tpcd_paths inputs;
    const char *output;
    uint64_t format, orbits, first_orbit, run;
    bool quiet;
    tpcd_settings_flags settings;
} pages_flags;

typedef struct {
    pages_flags flags;
    tpcd_settings settings;
    bool sectors_off[TPCD_MAX_SECTORS]; /* may be absent, but are converted if they are there */
    tpcd_reader *reader;
    tpcd_sink sink;
    uint64_t frames;
    tpcd_stream_totals raw;
    bool failed, damaged;
    tpcd_error error;
} converter;

static bool copy_pages(converter *c)
{
    bool written = true;
    for (tpcd_bytes *bytes; written && (bytes = tpcd_inputs_next(c->reader, &c->damaged));) {
        const tpcd_span whole = {bytes->data, bytes->size};
        written = c->sink.take(c->sink.context, &(tpcd_outgoing){"digits", &whole, 1, whole.size},
                               &c->error);
        bytes->release(bytes);
    }
    c->frames = c->raw.frames;
    return written;
}

static bool send_frame(converter *c, tpcd_assembly *assembly)
{
    const tpcd_header *header = tpcd_assembly_header(assembly);
    tpcd_frame frame;
    if (!tpcd_assembly_input(assembly, NULL, &frame, &c->error))
        return false;
    if (frame.clusters)
        return tpcd_fail(&c->error, "frame %" PRIu64 " has clusters, not digits", header->frame);
    int lacking = 0;
    for (int sector = 0; sector < TPCD_MAX_SECTORS; sector++)
        lacking += header->missing[sector] && !c->sectors_off[sector];
    if (lacking > 0)
        tpcd_log_warning("frame %" PRIu64 ": %d sectors are absent or partial, and are left out",
                         header->frame, lacking);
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
                                        tpcd_input_name(tpcd_reader_path(c->reader)), cause);
}

static bool convert_digits(converter *c)
{
    if (!tpcd_settings_sectors_off(&c->settings, c->sectors_off, &c->error))
        return false;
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
    for (tpcd_bytes *bytes; !c->failed && (bytes = tpcd_inputs_next(c->reader, &c->damaged));)
        tpcd_assembler_add(assembler, bytes, 0);
    tpcd_assembler_close_idle(assembler, INFINITY);
    tpcd_assembler_destroy(assembler);
    return !c->failed &&
           (c->frames || c->damaged || tpcd_fail(&c->error, "the input holds no digits"));
}

static bool convert(converter *c)
{
    const pages_flags *f = &c->flags;
    const tpcd_raw_options raw = {.orbits = (uint32_t)f->orbits,
                                  .has_run = f->run != NOT_GIVEN,
                                  .has_first_orbit = f->first_orbit != NOT_GIVEN,
                                  .run = (uint32_t)f->run,
                                  .first_orbit = (uint32_t)f->first_orbit,
                                  .pages_only = !f->format,
                                  .totals = &c->raw};
    c->reader = tpcd_inputs_open(f->inputs, &raw, &c->error);
    tpcd_writer *writer = c->reader ? tpcd_writer_open(f->output, &c->error) : NULL;
    if (!writer)
        return false;
    c->sink = tpcd_writer_sink(writer);
    const bool done = f->format ? convert_digits(c) : copy_pages(c);
    return tpcd_writer_close(writer, &c->error) && done;
}

static void parse_flags(pages_flags *f, int argc, char **argv)
{
    const tpcd_option options[] = {
        {"output", "FILE", "where the messages go", 'o', .text = &f->output},
        {"format", "N", "the input is plain digits: write them as pages of format 1 to 4",
         .count = &f->format, .least = TPCD_FORMAT_ROWS_10, .greatest = TPCD_FORMAT_DENSE},
        TPCD_ORBITS_OPTION(f->orbits),
        {"first-orbit", "N", "where a dump's frame 0 starts (default: at its first page)",
         .count = &f->first_orbit, .greatest = UINT32_MAX},
        {"run", "N", "the run number (default: a .tf file's own; 1 in a dump)", .count = &f->run,
         .greatest = UINT32_MAX},
        TPCD_SETTINGS_OPTIONS(f->settings),
        {"quiet", NULL, "no summary", 'q', .flag = &f->quiet},
        {0}};
    f->inputs = tpcd_parse_inputs(&tpcd_pages_command, options, argc, argv);
    if (!f->inputs.count || !f->output)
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
    tpcd_reader_close(c.reader);
    tpcd_settings_close_files(&c.settings);
    if (done && c.frames > 0 && !c.flags.quiet) {
        tpcd_log_note("wrote %" PRIu64 " frame%s of raw pages", c.frames, c.frames == 1 ? "" : "s");
        tpcd_note_skipped_pages(&c.raw);
    }
    if (c.frames > 0)
        tpcd_warn_of_raw_input(&c.raw);
    if (!done)
        return tpcd_log_error("%s", c.error.text);
    return c.damaged ? TPCD_EXIT_FAILED : TPCD_EXIT_OK;
}

const tpcd_command tpcd_pages_command = {
    .name = "pages",
    .summary = "make messages of ALICE's raw pages, from the readout or from digits",
    .synopsis = "FILE... -o FILE [OPTION]...",
    .details =
        "Takes the zero-suppressed pages from time-frame files, or cuts a plain dump into frames.\n"
        "With --format it encodes plain digits instead. - is a standard stream.",
    .example = "tpcd pages run.raw --orbits 32 -o run.tpc",
    .run = run,
};
