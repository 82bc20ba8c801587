#include "core/selftest/selftest.h"
#include "daemon/base/files.h"
#include "daemon/commands/commands.h"
#include "daemon/engine/backends.h"
#include "gpu/gpu.h"
#include "proto/config/checksum.h"
#include "proto/wire/results.h"

/* Takes over `tested`; if that is NULL, `absence` says why. False only for a difference. */
static bool check(tpcd_backend *reference, tpcd_backend *tested, const char *kind,
                  const tpcd_error *absence, tpcd_selftest_length length)
{
    if (!tested) {
        printf("absent  %s: %s\n", kind, absence->text);
        return true;
    }
    tpcd_error error;
    const bool agrees = tpcd_selftest(reference, tested, length, &error);
    printf("%-8s%s: %s%s%s\n", agrees ? "ok" : "FAILED", tested->name, tested->description,
           agrees ? "" : ": ", agrees ? "" : error.text);
    fflush(stdout);
    tpcd_backend_close(tested);
    return agrees;
}

typedef struct {
    tpcd_sink sink;
    uint64_t frames;
} results_file;

static bool write_result(void *context, const tpcd_config *config, const tpcd_frame *frame,
                         const tpcd_result *result, tpcd_error *error)
{
    results_file *file = context;
    const tpcd_header header = {.frame = file->frames++,
                                .bins = frame->bins,
                                .triggered = frame->triggered,
                                .time0 = frame->time0};
    tpcd_config stated = *config;
    tpcd_config_set_checksum(&stated, NULL, false);
    return tpcd_encode_result(&header, &stated, result, TPCD_GREATEST_PART_BYTES, file->sink,
                              error);
}

/* Takes over `reference`, and returns the exit status. */
static int write_results(tpcd_backend *reference, tpcd_selftest_length length, const char *path)
{
    tpcd_error error;
    tpcd_writer *writer = tpcd_writer_open(path, &error);
    bool written = writer != NULL;
    if (writer) {
        results_file file = {.sink = tpcd_writer_sink(writer)};
        const tpcd_selftest_observer observer = {write_result, &file};
        written = tpcd_selftest_observed(reference, NULL, length, observer, &error);
        written &= tpcd_writer_close(writer, written ? &error : &(tpcd_error){0});
    }
    tpcd_backend_close(reference);
    return written ? 0 : tpcd_log_error("%s", error.text);
}

static int run(int argc, char **argv)
{
    uint64_t requested_threads = 0;
    bool quick = false;
    const char *output = NULL;
    int backend = TPCD_BACKEND_AUTO;
    const tpcd_option options[] = {
        {"backend", "all|cpu|cuda", "which to test; with cuda, an absent GPU is a failure",
         .choice = &backend},
        TPCD_THREADS_OPTION(requested_threads),
        {"short", NULL, "run only the test that --backend auto runs at start-up", .flag = &quick},
        {"output", "FILE", "compare nothing, and write the results that all are held to", 'o',
         .text = &output},
        {0}};
    tpcd_parse_options(&tpcd_selftest_command, options, false, argc, argv);
    const int threads = tpcd_thread_count(requested_threads);
    const tpcd_selftest_length length = quick ? TPCD_SELFTEST_SHORT : TPCD_SELFTEST_FULL;

    tpcd_error error;
    tpcd_backend *reference = tpcd_cpu_create(1, 1, &error);
    if (!reference)
        return tpcd_log_error("%s", error.text);
    if (output)
        return write_results(reference, length, output);
    bool passed = true;
    for (int i = 1; backend != TPCD_BACKEND_CUDA && i < TPCD_LANE_CHOICES; i++)
        passed &= check(reference, tpcd_cpu_create(threads, tpcd_lane_choices[i], &error), "cpu",
                        &error, length);
    if (backend != TPCD_BACKEND_CPU) {
        tpcd_backend *gpu = tpcd_gpu_create(threads, &error);
        passed &= gpu || backend != TPCD_BACKEND_CUDA;
        passed &= check(reference, gpu, "cuda", &error, length);
    }
    tpcd_backend_close(reference);
    const int status = tpcd_finish_stdout();
    return passed ? status : tpcd_log_error("the self-test failed");
}

const tpcd_command tpcd_selftest_command = {
    .name = "selftest",
    .summary = "check that every back end gives the same bytes",
    .synopsis = "[OPTION]...",
    .details = "Runs built-in frames on the CPU at each lane width that it has, and on a GPU if\n"
               "there is one. Each is held to one thread with one lane, and the first stage whose\n"
               "bytes differ is named.",
    .example = "tpcd selftest --backend cuda",
    .run = run,
};
