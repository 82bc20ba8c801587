#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/pipeline/pipeline.h"
#include "daemon/base/files.h"
#include "daemon/base/raw_input.h"
#include "daemon/base/spared.h"
#include "daemon/commands/commands.h"
#include "daemon/engine/backends.h"
#include "daemon/engine/share.h"
#include "daemon/engine/workers.h"
#include "proto/frames/assembler.h"

enum {
    /* A mapped file's open frames hold no memory, so its messages may lie in almost any order. */
    MAPPED_OPEN_FRAMES = 4096,
    BAR_WIDTH = 30,
};

typedef struct {
    tpcd_paths inputs;
    const char *output, *share;
    uint64_t orbits;
    bool dry_run, quiet, verbose;
    tpcd_backend_flags backend;
    tpcd_settings_flags settings;
} reco_flags;

typedef struct {
    reco_flags flags;
    tpcd_settings settings;
    tpcd_config_version *version;
    tpcd_share share;
    tpcd_reader *reader;
    tpcd_backend *backend;
    tpcd_writer *writer;
    tpcd_workers *workers;
    tpcd_assembler *assembler;

    double start;
    tpcd_stream_totals raw;
    uint64_t rejected;
    bool show_progress;
    atomic_bool output_failed;
} reco;

static uint64_t frames_ended(const tpcd_totals *totals)
{
    return totals->frames_done + totals->frames_incomplete + totals->frames_dropped;
}

static void show_progress(const reco *r)
{
    static const char filled[BAR_WIDTH + 1] = "##############################";
    if (!r->show_progress)
        return;
    const tpcd_totals totals = tpcd_workers_totals(r->workers);
    const uint64_t size = tpcd_reader_mapped_size(r->reader);
    char bar[2 * BAR_WIDTH] = "", line[TPCD_ERROR_BYTES];
    if (size > 0) {
        const double share = fmin((double)totals.input_bytes / (double)size, 1);
        snprintf(bar, sizeof bar, "[%-*.*s] %3.0f%%  ", BAR_WIDTH, (int)(share * BAR_WIDTH), filled,
                 100 * share);
    }
    snprintf(line, sizeof line, "%s%" PRIu64 " frames, %" PRIu64 " tracks", bar,
             frames_ended(&totals), totals.tracks);
    tpcd_log_progress(line);
}

static void on_finished(void *context)
{
    show_progress(context);
}

/* After a failed write nothing more goes out, so that the output has no gap. */
static bool write_result(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    reco *r = context;
    const tpcd_sink file = tpcd_writer_sink(r->writer);
    if (r->output_failed)
        return tpcd_fail(error, "the output has failed");
    if (file.take(file.context, message, error))
        return true;
    tpcd_log_error("%s", error->text);
    r->output_failed = true;
    return false;
}

static void on_closed(void *context, tpcd_assembly *frame)
{
    reco *r = context;
    const tpcd_header *header = tpcd_assembly_header(frame);
    const int in_flight = r->backend->streams * tpcd_workers_batch_slots_for(r->workers, frame);
    tpcd_workers_wait(r->workers, (uint64_t)in_flight);
    /* No later frame will reuse the result's memory. A stitched result may lie in held clusters,
     * which a neighbour still reads, and a GPU's in pinned memory. */
    if (tpcd_reader_is_exhausted(r->reader) && r->backend->host_is_device &&
        !r->settings.node.stitch)
        tpcd_writer_consume_messages(r->writer);
    if (r->output_failed)
        tpcd_assembly_destroy(frame);
    else if (r->flags.share &&
             !tpcd_share_owns(&r->share, (tpcd_frame_id){header->run, header->frame}))
        tpcd_workers_submit_context(r->workers, frame);
    else
        tpcd_workers_submit(r->workers, frame);
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    reco *r = context;
    const char *name = tpcd_input_name(tpcd_reader_path(r->reader));
    r->rejected += messages;
    if (earlier)
        tpcd_log_error("%s: %zu message%s refused: %s", name, messages, messages > 1 ? "s" : "",
                       cause);
    else
        tpcd_log_error("%s: byte %" PRIu64 ": message refused: %s", name,
                       tpcd_reader_last_offset(r->reader), cause);
}

static const bool *sectors_off(void *context, tpcd_frame_id frame)
{
    const reco *r = context;
    (void)frame;
    return r->version->sectors_off;
}

static bool open_inputs(reco *r, tpcd_error *error)
{
    const tpcd_raw_options raw = {.orbits = (uint32_t)r->flags.orbits, .totals = &r->raw};
    r->reader = tpcd_inputs_open(r->flags.inputs, &raw, error);
    return r->reader && tpcd_may_write(r->flags.output, error);
}

static bool open_rest(reco *r, tpcd_error *error)
{
    r->version = tpcd_config_version_create(&r->settings, 0, error);
    if (!r->version || (r->flags.share && !tpcd_share_survey(&r->share, r->reader, error)))
        return false;
    r->raw = (tpcd_stream_totals){0}; /* without what a survey has counted */
    r->backend = tpcd_backend_open(&r->flags.backend, error);
    if (!r->backend)
        return false;
    r->writer = tpcd_writer_open(r->flags.output, error);
    if (!r->writer)
        return false;
    /* Whoever asks for the GPU by name wants to know if it fails. */
    const bool any_backend = r->flags.backend.backend == TPCD_BACKEND_AUTO;
    const tpcd_workers_options work = {.backend = r->backend,
                                       .fallback = any_backend ? &r->flags.backend : NULL,
                                       .settings = &r->settings,
                                       .caller_works = true,
                                       .sink = {write_result, r},
                                       .finished = on_finished,
                                       .context = r};
    r->workers = tpcd_workers_create(&work, error);
    if (!r->workers)
        return false;
    const int least_open = tpcd_reader_mapped_size(r->reader) > 0 ? MAPPED_OPEN_FRAMES : 1;
    const tpcd_assembler_options assembly = {
        .sectors = tpcd_config_sectors(&r->settings.config),
        .open_frames = (size_t)TPCD_MAX(r->settings.node.open_frames, least_open),
        .in_order = true,
        .closed = on_closed,
        .refused = on_refused,
        .sectors_off = sectors_off,
        .context = r};
    r->assembler = tpcd_assembler_create(&assembly, error);
    return r->assembler != NULL;
}

static void print_summary(const reco *r, const tpcd_totals *totals)
{
    const double seconds = tpcd_seconds() - r->start;
    const uint64_t frames = frames_ended(totals), digits = totals->counter[TPCD_COUNT_digits];
    tpcd_log_note("%" PRIu64 " frame%s, %" PRIu64 " digits, %" PRIu64 " clusters, %" PRIu64
                  " tracks in %.2f s on %s",
                  frames, frames == 1 ? "" : "s", digits, totals->clusters, totals->tracks, seconds,
                  tpcd_workers_engine(r->workers).backend->description);
    if (totals->packed_bytes > 0 && totals->clusters > 0)
        tpcd_log_note("packed into %" PRIu64 " bytes: %.1f bits a cluster, and 1/%.2f of the input",
                      totals->packed_bytes, tpcd_packed_bits_per_cluster(totals),
                      tpcd_packing_ratio(totals));
    tpcd_stream_totals raw = r->raw;
    for (int kind = 0; kind < TPCD_SKIPPED_PAGE_KINDS; kind++)
        raw.skipped[kind] += totals->counter[TPCD_COUNT_pages_idc + kind];
    tpcd_note_skipped_pages(&raw);
    if (!r->flags.verbose)
        return;
    for (tpcd_stage stage = 0; stage < TPCD_STAGE_COUNT; stage++)
        tpcd_log_note("  %-26s%12.3f s", tpcd_stage_name(stage), totals->seconds[stage]);
    for (tpcd_counter counter = 0; counter < TPCD_COUNTER_COUNT; counter++)
        tpcd_log_note("  %-26s%12" PRIu64, tpcd_counter_name(counter), totals->counter[counter]);
}

static void warn_of_losses(const reco *r, const tpcd_totals *totals)
{
    const struct {
        uint64_t count;
        const char *what;
    } losses[] = {
        {totals->frames_incomplete, "frames that lack sectors"},
        {totals->frames_dropped, "frames dropped"},
        {r->rejected, "messages refused"},
    };
    for (size_t i = 0; i < TPCD_LENGTH(losses); i++)
        if (losses[i].count > 0)
            tpcd_log_warning("%s: %" PRIu64, losses[i].what, losses[i].count);
    tpcd_warn_of_unusable_input(totals->counter);
    tpcd_warn_of_damaged_blocks(totals->counter[TPCD_COUNT_packed_blocks_damaged],
                                totals->counter[TPCD_COUNT_packed_clusters_lost]);
    if (totals->verdicts[TPCD_CHECK_off] > 0)
        tpcd_log_warning("frames whose calibration is off: %" PRIu64 "; in the last, %s",
                         totals->verdicts[TPCD_CHECK_off],
                         tpcd_describe_check(&totals->last_off).text);
}

/* And they are most of the input, which may have plain digits too. */
static bool most_pages_are_damaged(const tpcd_totals *totals)
{
    const uint64_t damaged = totals->counter[TPCD_COUNT_pages_damaged];
    uint64_t skipped = 0;
    for (int kind = 0; kind < TPCD_SKIPPED_PAGE_KINDS; kind++)
        skipped += totals->counter[TPCD_COUNT_pages_idc + kind];
    return 2 * damaged + skipped > totals->counter[TPCD_COUNT_pages] &&
           (2 * damaged + skipped) * TPCD_PAGE_BYTES > totals->input_bytes;
}

/* False if an input was damaged. */
static bool read_inputs(reco *r)
{
    bool damaged = false;
    for (tpcd_bytes *bytes; !r->output_failed && (bytes = tpcd_inputs_next(r->reader, &damaged));) {
        if (!r->flags.share || tpcd_share_has(&r->share, bytes))
            tpcd_assembler_add(r->assembler, bytes, 0);
        else
            bytes->release(bytes);
        /* Or a frame that lacks an endpoint would keep all later ones in memory. */
        if (tpcd_reader_ended_frame(r->reader))
            tpcd_assembler_close_idle(r->assembler, INFINITY);
    }
    tpcd_assembler_close_idle(r->assembler, INFINITY);
    return !damaged;
}

static int reconstruct(reco *r)
{
    show_progress(r);
    const bool sound = read_inputs(r);
    tpcd_workers_release(r->workers);
    tpcd_workers_wait(r->workers, 0);
    if (r->show_progress)
        tpcd_log_progress("");
    if (r->output_failed)
        return TPCD_EXIT_FAILED;

    const tpcd_totals totals = tpcd_workers_totals(r->workers);
    if (!r->flags.quiet && frames_ended(&totals) > 0)
        print_summary(r, &totals);
    warn_of_losses(r, &totals);
    tpcd_warn_of_raw_input(&r->raw);
    if (!sound)
        return TPCD_EXIT_FAILED;
    const tpcd_error name = tpcd_inputs_name(r->flags.inputs);
    if (most_pages_are_damaged(&totals))
        return tpcd_log_error("%s: most raw pages are damaged: they look like pages of another "
                              "format, sector or frame, or are not padded to %d bytes",
                              name.text, TPCD_PAGE_BYTES);
    /* With more shares than frames some are empty, and so are their files. */
    const bool empty_share = r->share.frame_count > 0 && r->share.first == r->share.end;
    if (empty_share && !write_result(r, &(tpcd_outgoing){0}, &(tpcd_error){0}))
        return TPCD_EXIT_FAILED;
    if (!empty_share && frames_ended(&totals) == 0)
        return tpcd_log_error("%s: no valid `digits` or `clusters` message, and no `packed` one",
                              name.text);
    return r->rejected > 0 || totals.frames_dropped > 0 ? TPCD_EXIT_FAILED : TPCD_EXIT_OK;
}

static void parse_flags(reco_flags *flags, int argc, char **argv)
{
    const tpcd_command *command = &tpcd_reco_command;
    const tpcd_option options[] = {
        {"output", "FILE", "where the results go", 'o', .text = &flags->output},
        {"share", "K/N", "only the Kth of N ranges of the input's frames, from 0",
         .text = &flags->share},
        {"dry-run", NULL, "only check the options, and that the output is no file that is read",
         .flag = &flags->dry_run},
        TPCD_ORBITS_OPTION(flags->orbits),
        TPCD_BACKEND_OPTIONS(flags->backend),
        TPCD_SETTINGS_OPTIONS(flags->settings),
        {"quiet", NULL, "no progress bar and no summary", 'q', .flag = &flags->quiet},
        {"verbose", NULL, "add each stage's time and the counters to the summary", 'v',
         .flag = &flags->verbose},
        {0}};
    flags->inputs = tpcd_parse_inputs(command, options, argc, argv);
    if (!flags->inputs.count)
        tpcd_usage_error(command, "no input file");
    if (!flags->output)
        tpcd_usage_error(command, "no output file: give -o FILE");
    if (tpcd_paths_have_stdin(flags->inputs) && flags->settings.path &&
        strcmp(flags->settings.path, "-") == 0)
        tpcd_usage_error(command, "the input and --config cannot both be the standard input");
}

static int run(int argc, char **argv)
{
    reco r = {.start = tpcd_seconds()};
    parse_flags(&r.flags, argc, argv);
    if (r.flags.share && !tpcd_share_parse(r.flags.share, &r.share))
        tpcd_usage_error(&tpcd_reco_command,
                         "--share takes K/N, with K from 0 to N - 1, not \"%s\"", r.flags.share);
    tpcd_load_settings(&r.flags.settings, &r.settings);
    r.share.margin_bins = r.settings.node.stitch ? tpcd_stitch_margin_bins(&r.settings.config) : 0;
    r.show_progress = !r.flags.quiet && isatty(STDERR_FILENO);

    tpcd_error error;
    int status = TPCD_EXIT_OK;
    if (!open_inputs(&r, &error))
        status = tpcd_log_error("%s", error.text);
    else if (!r.flags.dry_run)
        status = open_rest(&r, &error) ? reconstruct(&r) : tpcd_log_error("%s", error.text);
    tpcd_assembler_destroy(r.assembler);
    tpcd_workers_destroy(r.workers);
    if (!tpcd_writer_close(r.writer, &error))
        status = tpcd_log_error("%s", error.text);
    tpcd_backend_close(r.backend);
    tpcd_reader_close(r.reader);
    tpcd_share_free(&r.share);
    tpcd_config_version_release(r.version);
    tpcd_settings_close_files(&r.settings);
    return status;
}

const tpcd_command tpcd_reco_command = {
    .name = "reco",
    .summary = "reconstruct files",
    .synopsis = "FILE... -o OUT.tpc [OPTION]...",
    .details =
        "Reads digits, clusters, packed clusters or time-frame files, and writes the messages of\n"
        "output.messages: the bytes that `tpcd serve` would publish. - is a standard stream.",
    .example = "tpcd reco digits.tpc -o tracks.tpc --threads 4 --set field.bz=-2",
    .run = run,
};
