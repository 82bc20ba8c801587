#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/base/raw_input.h"
#include "daemon/base/spared.h"
#include "daemon/commands/commands.h"
#include "daemon/engine/backends.h"
#include "daemon/tools/calibrate/folder.h"
#include "daemon/tools/calibrate/passes.h"
#include "daemon/tools/calibrate/references.h"

typedef struct {
    tpcd_paths inputs;
    const char *output, *reference;
    uint64_t orbits;
    bool quiet;
    tpcd_backend_flags backend;
    tpcd_settings_flags settings;
} calibrate_flags;

static void parse_flags(calibrate_flags *flags, int argc, char **argv)
{
    const tpcd_command *command = &tpcd_calibrate_command;
    const tpcd_option options[] = {
        {"output", "FOLDER", "where the calibration and the report go", 'o',
         .text = &flags->output},
        {"reference", "FILE", "tracks from other detectors, for the distortions",
         .text = &flags->reference},
        TPCD_ORBITS_OPTION(flags->orbits),
        TPCD_BACKEND_OPTIONS(flags->backend),
        TPCD_SETTINGS_OPTIONS(flags->settings),
        {"quiet", NULL, "no progress bar and no summary", 'q', .flag = &flags->quiet},
        {0}};
    flags->inputs = tpcd_parse_inputs(command, options, argc, argv);
    if (!flags->inputs.count)
        tpcd_usage_error(command, "no input file");
    if (!flags->output || !*flags->output || strcmp(flags->output, "-") == 0)
        tpcd_usage_error(command, "no output folder: give -o FOLDER");
    for (size_t i = 0; i < flags->inputs.count; i++) {
        const char *path = flags->inputs.item[i];
        struct stat status;
        if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
            tpcd_usage_error(command, "%s is a stream, but the input is read several times",
                             tpcd_input_name(path));
    }
}

/* Before anything is written: this also puts them among the files to be spared. */
static bool inputs_open(const tpcd_passes *passes, tpcd_error *error)
{
    const tpcd_raw_options raw = {.orbits = passes->orbits, .totals = &(tpcd_stream_totals){0}};
    tpcd_reader *reader = tpcd_inputs_open(passes->inputs, &raw, error);
    const bool opened = reader != NULL;
    tpcd_reader_close(reader);
    return opened;
}

static bool measure(tpcd_calibrator *calibrator, tpcd_error *error)
{
#define ENTRY(name) tpcd_measure_##name,
    bool (*const measurements[])(tpcd_calibrator *, tpcd_error *) = {TPCD_MEASUREMENTS(ENTRY)};
    for (size_t i = 0; i < TPCD_LENGTH(measurements); i++)
        if (!measurements[i](calibrator, error))
            return false;
    char title[2 * TPCD_ERROR_BYTES];
    snprintf(title, sizeof title, "Calibration from %s",
             tpcd_inputs_name(calibrator->passes->inputs).text);
    return tpcd_folder_finish(calibrator, title, error);
}

static int run(int argc, char **argv)
{
    const double start = tpcd_seconds();
    calibrate_flags flags = {0};
    parse_flags(&flags, argc, argv);
    tpcd_passes passes = {.inputs = flags.inputs,
                          .orbits = (uint32_t)flags.orbits,
                          .show_progress = !flags.quiet && isatty(STDERR_FILENO)};
    tpcd_references references = {0};
    tpcd_calibrator calibrator = {
        .references = &references, .folder = flags.output, .passes = &passes};
    tpcd_load_settings(&flags.settings, &calibrator.settings);
    calibrator.given_velocity = calibrator.settings.config.drift_velocity;
    calibrator.report = tpcd_json_list();

    tpcd_error error;
    tpcd_backend *backend = NULL;
    if ((!flags.reference || tpcd_references_read(&references, flags.reference, &error)) &&
        inputs_open(&passes, &error) && tpcd_folder_prepare(&calibrator, &error))
        backend = tpcd_backend_open(&flags.backend, &error);
    if (backend)
        passes.pipeline = tpcd_pipeline_create(backend, &calibrator.settings.config, &error);
    passes.pool = backend ? backend->pool : NULL;
    const bool done = passes.pipeline && measure(&calibrator, &error);
    if (!done)
        tpcd_log_error("%s", error.text);
    else if (!flags.quiet)
        tpcd_log_note("%d passes in %.2f s: see %s/report.html, and use %s/calibration.ini",
                      passes.count, tpcd_seconds() - start, flags.output, flags.output);
    if (passes.kept)
        fclose(passes.kept);
    tpcd_pipeline_destroy(passes.pipeline);
    tpcd_backend_close(backend);
    free(references.items);
    tpcd_json_free(calibrator.report);
    tpcd_settings_close_files(&calibrator.settings);
    return done && !passes.input_damaged ? TPCD_EXIT_OK : TPCD_EXIT_FAILED;
}

const tpcd_command tpcd_calibrate_command = {
    .name = "calibrate",
    .summary = "measure the detector's flaws from its own data",
    .synopsis = "FILE... -o FOLDER [OPTION]...",
    .details = "Reads digits, clusters (packed or not) or time-frame files, starting from the\n"
               "calibration that is given. Writes calibration.ini for --config, the files that\n"
               "it names, and report.html. What the data cannot fix stays as it was given.",
    .example = "tpcd calibrate digits.tpc -o calibration",
    .run = run,
};
