#include "daemon/tools/calibrate/passes.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/model/columns.h"
#include "daemon/base/files.h"
#include "daemon/base/log.h"
#include "daemon/base/raw_input.h"
#include "proto/frames/assembler.h"

enum {
    OPEN_FRAMES = 4096, /* a mapped file's open frames hold no memory */
    BAR_WIDTH = 30,
};

/* In the file of kept clusters, each frame's columns follow this. */
typedef struct {
    uint32_t bins, triggered, clusters;
    float time0;
} kept_frame;

typedef struct {
    tpcd_passes *passes;
    const tpcd_pass *pass;
    tpcd_reader *reader;
    bool sectors_off[TPCD_MAX_SECTORS];
    uint64_t frames, bytes, incomplete, refused, damaged_blocks, lost_clusters;
    uint64_t counter[TPCD_COUNTER_COUNT];
    const tpcd_config *config;
    tpcd_error difference; /* the first from the detector that given clusters state, if any */
    bool keeps, failed;
    tpcd_error *error;
} reading;

static void show_progress(const tpcd_passes *passes, const tpcd_pass *pass, double share)
{
    static const char filled[BAR_WIDTH + 1] = "##############################";
    char line[TPCD_ERROR_BYTES];
    share = fmin(share, 1);
    snprintf(line, sizeof line, "[%-*.*s] %3.0f%%  pass %d: %s", BAR_WIDTH,
             (int)(share * BAR_WIDTH), filled, 100 * share, passes->count, pass->name);
    if (passes->show_progress)
        tpcd_log_progress(line);
}

static bool cannot_keep(tpcd_error *error)
{
    return tpcd_fail(error, "cannot keep the clusters in the output folder: %s", strerror(errno));
}

static bool keep_clusters(FILE *file, const tpcd_frame *frame, const tpcd_clusters *clusters,
                          tpcd_error *error)
{
    const kept_frame head = {frame->bins, frame->triggered, clusters->count, frame->time0};
    bool kept = fwrite(&head, sizeof head, 1, file) == 1;
    for (int c = 0; kept && head.clusters > 0 && c < TPCD_CLUSTER_COLUMN_COUNT; c++) {
        const tpcd_column *column = &tpcd_cluster_columns[c];
        kept = fwrite(tpcd_column_get(column, clusters), column->bytes, head.clusters, file) ==
               head.clusters;
    }
    return (kept && fflush(file) == 0) || cannot_keep(error);
}

static bool reconstruct(tpcd_passes *passes, const tpcd_pass *pass, const tpcd_frame *frame,
                        tpcd_result *result, tpcd_error *error)
{
    tpcd_frame taken = *frame;
    taken.triggered &= !pass->ignores_triggers;
    taken.has_scale = false; /* the map that is sought is the mean of all frames */
    if (!tpcd_pipeline_run(passes->pipeline, &taken, result, error))
        return false;
    pass->result(pass->context, frame, result);
    return true;
}

static bool visit(reading *r, tpcd_assembly *assembly)
{
    const tpcd_pass *pass = r->pass;
    tpcd_frame frame;
    tpcd_result result;
    /* Later readings have the calibration that is being measured, and not the one given. */
    if (r->passes->readings == 0 && r->difference.code == TPCD_ERROR_NONE)
        tpcd_assembly_suits(assembly, r->config, &r->difference);
    if (!tpcd_assembly_input(assembly, r->passes->pool, &frame, r->error))
        return false;
    r->incomplete += !tpcd_assembly_whole(assembly) || frame.damaged_blocks > 0;
    r->damaged_blocks += frame.damaged_blocks;
    r->lost_clusters += frame.lost_clusters;
    if (pass->input)
        pass->input(pass->context, &frame);
    if (!pass->result)
        return true;
    if (!reconstruct(r->passes, pass, &frame, &result, r->error))
        return false;
    for (tpcd_counter counter = 0; counter < TPCD_COUNTER_COUNT; counter++)
        r->counter[counter] += result.counter[counter];
    return !r->keeps || keep_clusters(r->passes->kept, &frame, &result.clusters, r->error);
}

static void on_closed(void *context, tpcd_assembly *assembly)
{
    reading *r = context;
    r->frames++;
    r->bytes += tpcd_assembly_bytes(assembly);
    r->failed = r->failed || !visit(r, assembly);
    tpcd_assembly_destroy(assembly);
    const uint64_t size = tpcd_reader_mapped_size(r->reader);
    show_progress(r->passes, r->pass, size ? (double)r->bytes / (double)size : 0);
}

static void on_refused(void *context, size_t messages, bool earlier, const char *cause)
{
    reading *r = context;
    (void)earlier;
    r->refused += messages;
    if (r->passes->readings == 0)
        tpcd_log_error("%s: %zu message%s refused: %s", tpcd_reader_path(r->reader), messages,
                       messages > 1 ? "s" : "", cause);
}

static const bool *sectors_off(void *context, tpcd_frame_id frame)
{
    (void)frame;
    return ((const reading *)context)->sectors_off;
}

static bool open_kept(tpcd_calibrator *calibrator, tpcd_error *error)
{
    tpcd_passes *passes = calibrator->passes;
    if (passes->kept)
        fclose(passes->kept);
    char path[2 * TPCD_KEY_TEXT_BYTES];
    snprintf(path, sizeof path, "%s/clusters-XXXXXX", calibrator->folder);
    const int descriptor = mkstemp(path);
    passes->kept = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+b") : NULL;
    return passes->kept || cannot_keep(error);
}

/* Damage is logged by the first reading that meets it, and not by each. */
static tpcd_bytes *next_message(const reading *r, bool *damaged)
{
    if (!r->passes->input_damaged)
        return tpcd_inputs_next(r->reader, damaged);
    for (;;) {
        tpcd_bytes *bytes;
        const tpcd_reader_status status = tpcd_reader_next(r->reader, &bytes, &(tpcd_error){0});
        if (status == TPCD_READER_MESSAGE || status == TPCD_READER_END)
            return status == TPCD_READER_MESSAGE ? bytes : NULL;
    }
}

static void warn_of_losses(const reading *r, const tpcd_stream_totals *totals)
{
    tpcd_passes *passes = r->passes;
    if (passes->readings++ == 0) {
        tpcd_warn_of_raw_input(totals);
        tpcd_warn_of_damaged_blocks(r->damaged_blocks, r->lost_clusters);
        if (r->incomplete > 0)
            tpcd_log_warning("frames that lack sectors: %" PRIu64, r->incomplete);
        if (r->difference.code != TPCD_ERROR_NONE)
            tpcd_log_warning("%s", r->difference.text);
    }
    if (r->pass->result && !passes->losses_told) {
        tpcd_warn_of_unusable_input(r->counter);
        passes->losses_told = true;
    }
}

static void feed(reading *r, tpcd_assembler *assembler)
{
    bool damaged = false;
    for (tpcd_bytes *bytes; !r->failed && (bytes = next_message(r, &damaged));) {
        tpcd_assembler_add(assembler, bytes, 0);
        if (tpcd_reader_ended_frame(r->reader))
            tpcd_assembler_close_idle(assembler, INFINITY);
    }
    tpcd_assembler_close_idle(assembler, INFINITY);
    r->passes->input_damaged |= damaged || r->refused > 0;
}

static bool read_input(tpcd_calibrator *calibrator, const tpcd_pass *pass, tpcd_error *error)
{
    tpcd_passes *passes = calibrator->passes;
    reading r = {passes, pass, .config = &calibrator->settings.config,
                 .keeps = pass->result && !passes->kept_frames, .error = error};
    tpcd_stream_totals totals = {0};
    const tpcd_raw_options raw = {.orbits = passes->orbits, .totals = &totals};
    if (!tpcd_settings_sectors_off(&calibrator->settings, r.sectors_off, error) ||
        (r.keeps && !open_kept(calibrator, error)) ||
        !(r.reader = tpcd_inputs_open(passes->inputs, &raw, error)))
        return false;
    const tpcd_assembler_options options = {.sectors =
                                                tpcd_config_sectors(&calibrator->settings.config),
                                            .open_frames = OPEN_FRAMES,
                                            .in_order = true,
                                            .closed = on_closed,
                                            .refused = on_refused,
                                            .sectors_off = sectors_off,
                                            .context = &r};
    tpcd_assembler *assembler = tpcd_assembler_create(&options, error);
    r.failed = !assembler;
    if (assembler)
        feed(&r, assembler);
    tpcd_assembler_destroy(assembler);
    tpcd_reader_close(r.reader);
    if (r.failed)
        return false;
    warn_of_losses(&r, &totals);
    if (r.keeps)
        passes->kept_frames = r.frames;
    return r.frames > 0 ||
           tpcd_fail(error, "%s: no valid `digits` or `clusters` message, and no `packed` one",
                     tpcd_inputs_name(passes->inputs).text);
}

static bool track_kept_frame(tpcd_passes *passes, const tpcd_pass *pass, tpcd_error *error)
{
    kept_frame head;
    if (fread(&head, sizeof head, 1, passes->kept) != 1)
        return cannot_keep(error);
    tpcd_clusters clusters = {.count = head.clusters};
    bool sound = true;
    for (int c = 0; sound && c < TPCD_CLUSTER_COLUMN_COUNT; c++) {
        const tpcd_column *column = &tpcd_cluster_columns[c];
        void *values = malloc((head.clusters + (size_t)1) * column->bytes);
        tpcd_column_set(column, &clusters, values);
        sound = !values
                    ? TPCD_FAIL_NO_MEMORY(error, "%" PRIu32 " clusters", head.clusters)
                    : fread(values, column->bytes, head.clusters, passes->kept) == head.clusters ||
                          cannot_keep(error);
    }
    const tpcd_frame frame = {
        .bins = head.bins, .triggered = head.triggered, .time0 = head.time0, .clusters = &clusters};
    tpcd_result result;
    sound = sound && reconstruct(passes, pass, &frame, &result, error);
    tpcd_free_clusters(&clusters);
    return sound;
}

static bool track_kept(tpcd_passes *passes, const tpcd_pass *pass, tpcd_error *error)
{
    if (fseek(passes->kept, 0, SEEK_SET) != 0)
        return cannot_keep(error);
    for (uint64_t i = 0; i < passes->kept_frames && !(pass->enough && *pass->enough); i++) {
        if (!track_kept_frame(passes, pass, error))
            return false;
        show_progress(passes, pass, (double)(i + 1) / (double)passes->kept_frames);
    }
    return true;
}

bool tpcd_calibrator_pass(tpcd_calibrator *calibrator, const tpcd_pass *pass, tpcd_error *error)
{
    tpcd_passes *passes = calibrator->passes;
    passes->count++;
    show_progress(passes, pass, 0);
    tpcd_config config = calibrator->settings.config;
    config.follow = false; /* or the tracks would hide what is wrong with the calibration */
    config.output = TPCD_DEFAULT_OUTPUT_CHOICE;
    const bool done =
        (!pass->result || tpcd_pipeline_configure(passes->pipeline, &config, error)) &&
        (pass->input || !passes->kept_frames ? read_input(calibrator, pass, error)
                                             : track_kept(passes, pass, error));
    if (passes->show_progress)
        tpcd_log_progress("");
    return done;
}

void tpcd_calibrator_forget_clusters(tpcd_calibrator *calibrator)
{
    calibrator->passes->kept_frames = 0;
}
