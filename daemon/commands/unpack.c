#include <inttypes.h>
#include <math.h>

#include "daemon/base/files.h"
#include "daemon/commands/commands.h"
#include "daemon/engine/backends.h"
#include "proto/frames/assembler.h"
#include "proto/frames/conditions.h"
#include "proto/wire/results.h"

enum { OPEN_FRAMES = 64 }; /* whose parts may be interleaved */

typedef struct {
    tpcd_paths inputs;
    const char *output;
    uint64_t threads;
    bool quiet;
} unpack_flags;

typedef struct {
    unpack_flags flags;
    tpcd_reader *reader;
    tpcd_pool *pool;
    tpcd_sink sink;
    uint64_t frames, clusters, incomplete, damaged_blocks, lost_clusters, left_out;
    bool lost_input, output_failed;
    tpcd_error error;
} unpacker;

/* A frame that lacks a part misses every sector, and only its `conditions` say how many there are.
 */
static void keep_to_detector(tpcd_header *header, const tpcd_bytes *source)
{
    tpcd_config fallback;
    tpcd_conditions conditions;
    tpcd_config_preset(&fallback, tpcd_preset_names[0]);
    if (!tpcd_conditions_read(source, &fallback, &conditions, &(tpcd_error){0}))
        return;
    for (int s = conditions.sides * conditions.sectors_per_side; s < TPCD_MAX_SECTORS; s++)
        header->missing[s] = false;
}

static void write_frame(unpacker *u, tpcd_assembly *assembly)
{
    tpcd_frame frame;
    tpcd_error cause;
    const bool unpacked = tpcd_assembly_input(assembly, u->pool, &frame, &cause);
    tpcd_header header = *tpcd_assembly_header(assembly);
    if (!unpacked) {
        tpcd_log_error("run %u frame %" PRIu64 " is dropped: %s", header.run, header.frame,
                       cause.text);
        u->lost_input = true;
        u->output_failed = !tpcd_encode_dropped(&header, cause.text, u->sink, &u->error);
        return;
    }
    const tpcd_bytes *source = tpcd_assembly_message(assembly, 0);
    keep_to_detector(&header, source);
    u->frames++;
    u->clusters += frame.clusters->count;
    u->incomplete += tpcd_header_missing_count(&header) > 0;
    u->damaged_blocks += frame.damaged_blocks;
    u->lost_clusters += frame.lost_clusters;
    u->output_failed = !tpcd_encode_unpacked(&header, source, frame.clusters, u->sink, &u->error);
}

static void on_closed(void *context, tpcd_assembly *assembly)
{
    unpacker *u = context;
    if (!u->output_failed)
        write_frame(u, assembly);
    tpcd_assembly_destroy(assembly);
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    (void)earlier;
    unpacker *u = context;
    u->lost_input = true;
    tpcd_log_error("%s: %zu message%s refused: %s", tpcd_input_name(tpcd_reader_path(u->reader)),
                   messages, messages > 1 ? "s" : "", cause);
}

/* Takes over the bytes. A `dropped` is passed on, since it explains a gap. */
static void take(unpacker *u, tpcd_assembler *assembler, tpcd_bytes *bytes)
{
    tpcd_token type;
    if (!tpcd_bytes_key(bytes, "type", &type) || tpcd_token_is(&type, "packed")) {
        tpcd_assembler_add(assembler, bytes, 0);
        return;
    }
    const tpcd_span whole = {bytes->data, bytes->size};
    if (tpcd_token_is(&type, "dropped"))
        u->output_failed = !u->sink.take(
            u->sink.context, &(tpcd_outgoing){"dropped", &whole, 1, whole.size}, &u->error);
    else
        u->left_out++;
    bytes->release(bytes);
}

static bool unpack_inputs(unpacker *u)
{
    const tpcd_assembler_options options = {.sectors = TPCD_MAX_SECTORS,
                                            .open_frames = OPEN_FRAMES,
                                            .in_order = true,
                                            .closed = on_closed,
                                            .refused = on_refused,
                                            .context = u};
    tpcd_assembler *assembler = tpcd_assembler_create(&options, &u->error);
    if (!assembler)
        return false;
    for (tpcd_bytes *bytes;
         !u->output_failed && (bytes = tpcd_inputs_next(u->reader, &u->lost_input));)
        take(u, assembler, bytes);
    tpcd_assembler_close_idle(assembler, INFINITY);
    tpcd_assembler_destroy(assembler);
    return !u->output_failed && (u->frames > 0 || u->lost_input ||
                                 tpcd_fail(&u->error, "%s: no `packed` message",
                                           tpcd_inputs_name(u->flags.inputs).text));
}

static bool unpack(unpacker *u)
{
    u->reader = tpcd_inputs_open(u->flags.inputs, NULL, &u->error);
    u->pool = u->reader ? tpcd_pool_create(tpcd_thread_count(u->flags.threads), &u->error) : NULL;
    tpcd_writer *writer = u->pool ? tpcd_writer_open(u->flags.output, &u->error) : NULL;
    if (!writer)
        return false;
    u->sink = tpcd_writer_sink(writer);
    const bool done = unpack_inputs(u);
    return tpcd_writer_close(writer, &u->error) && done;
}

static void report(const unpacker *u)
{
    if (!u->flags.quiet && u->frames > 0)
        tpcd_log_note("%" PRIu64 " frame%s, %" PRIu64 " clusters", u->frames,
                      u->frames == 1 ? "" : "s", u->clusters);
    if (!u->flags.quiet && u->frames > 0 && u->left_out > 0)
        tpcd_log_note("messages of other types, which are left out: %" PRIu64, u->left_out);
    if (u->incomplete > 0)
        tpcd_log_warning("frames that lack sectors: %" PRIu64, u->incomplete);
    tpcd_warn_of_damaged_blocks(u->damaged_blocks, u->lost_clusters);
}

static void parse_flags(unpack_flags *f, int argc, char **argv)
{
    const tpcd_option options[] = {
        {"output", "FILE", "where the clusters go", 'o', .text = &f->output},
        TPCD_THREADS_OPTION(f->threads),
        {"quiet", NULL, "no summary", 'q', .flag = &f->quiet},
        {0}};
    f->inputs = tpcd_parse_inputs(&tpcd_unpack_command, options, argc, argv);
    if (!f->inputs.count)
        tpcd_usage_error(&tpcd_unpack_command, "no input file");
    if (!f->output)
        tpcd_usage_error(&tpcd_unpack_command, "no output file: give -o FILE");
}

static int run(int argc, char **argv)
{
    unpacker u = {0};
    parse_flags(&u.flags, argc, argv);
    const bool done = unpack(&u);
    tpcd_pool_destroy(u.pool);
    tpcd_reader_close(u.reader);
    report(&u);
    if (!done)
        return tpcd_log_error("%s", u.error.text);
    return u.lost_input ? TPCD_EXIT_FAILED : TPCD_EXIT_OK;
}

const tpcd_command tpcd_unpack_command = {
    .name = "unpack",
    .summary = "turn packed clusters into plain ones",
    .synopsis = "FILE... -o OUT.tpc [OPTION]...",
    .details =
        "Writes a `clusters` message for each frame's `packed`, and needs no configuration.\n"
        "- is a standard stream.",
    .example = "tpcd unpack packed.tpc -o clusters.tpc",
    .run = run,
};
