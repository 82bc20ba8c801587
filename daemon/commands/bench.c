#include "daemon/tools/bench/bench.h"
#include "daemon/commands/commands.h"
#include "gpu/gpu.h"

enum { DEFAULT_BINS = 1000, DEFAULT_REPEATS = 3, MAX_ROWS = 64 };

typedef struct {
    const char *input;
    uint64_t bins, repeats;
    bool json, no_live, sustained;
    tpcd_backend_flags backend;
    tpcd_settings_flags settings;
} bench_flags;

static void parse_flags(bench_flags *f, int argc, char **argv)
{
    const tpcd_option options[] = {
        {"bins", "N", "the simulated frame's length (default 1000)", .count = &f->bins, .least = 1,
         .greatest = TPCD_MAX_BINS},
        {"repeat", "N", "runs to take the median of (default 3)", .count = &f->repeats, .least = 1,
         .greatest = TPCD_BENCH_MAX_REPEATS},
        {"backend", "auto|cpu|cuda", "only this one (default auto: all that are present)",
         .choice = &f->backend.backend},
        {"threads", "N", "only so many (default: 1, 2, 4 and so on, and all)",
         .count = &f->backend.threads, .least = 1, .greatest = TPCD_MAX_THREADS},
        {"lanes", "auto|1|8|16", "only this width (default auto: all that the CPU has)",
         .choice = &f->backend.lanes},
        {"no-live", NULL, "leave out the latency through a live node", .flag = &f->no_live},
        {"sustained", NULL, "add the rate with all of a GPU's streams busy", .flag = &f->sustained},
        {"json", NULL, "print JSON, not a table", .flag = &f->json},
        TPCD_SETTINGS_OPTIONS(f->settings),
        {0}};
    f->input = tpcd_parse_options(&tpcd_bench_command, options, true, argc, argv);
    if (f->settings.path && strcmp(f->settings.path, "-") == 0)
        tpcd_usage_error(&tpcd_bench_command,
                         "--config must be a file, which the live node reads too");
}

static bool gpu_is_present(void)
{
    tpcd_error cause;
    tpcd_backend *gpu = tpcd_gpu_create(1, &cause);
    if (!gpu)
        tpcd_log_note("no figures for CUDA: %s", cause.text);
    tpcd_backend_close(gpu);
    return gpu != NULL;
}

static size_t plan_rows(const tpcd_backend_flags *only, tpcd_bench_row *rows)
{
    const uint64_t limit = (uint64_t)tpcd_thread_count(only->threads);
    size_t count = 0;
    for (int lanes = TPCD_LANE_CHOICES - 1; only->backend != TPCD_BACKEND_CUDA && lanes > 0;
         lanes--) {
        if (only->lanes ? lanes != only->lanes : tpcd_lane_choices[lanes] > tpcd_cpu_widest_lanes())
            continue;
        for (uint64_t threads = only->threads ? limit : 1; threads < 2 * limit; threads *= 2)
            rows[count++].flags = (tpcd_backend_flags){
                .backend = TPCD_BACKEND_CPU, .threads = TPCD_MIN(threads, limit), .lanes = lanes};
    }
    if (only->backend == TPCD_BACKEND_CUDA ||
        (only->backend == TPCD_BACKEND_AUTO && gpu_is_present()))
        rows[count++].flags = (tpcd_backend_flags){.backend = TPCD_BACKEND_CUDA, .threads = limit};
    return count;
}

static int run(int argc, char **argv)
{
    bench_flags f = {.bins = DEFAULT_BINS, .repeats = DEFAULT_REPEATS};
    parse_flags(&f, argc, argv);
    tpcd_settings settings;
    tpcd_load_settings(&f.settings, &settings);
    tpcd_bench_row rows[MAX_ROWS] = {0};
    const size_t count = plan_rows(&f.backend, rows);
    for (size_t i = 0; i < count; i++)
        rows[i].sustains = f.sustained;

    tpcd_error error;
    tpcd_bench_frame frame;
    bool done = tpcd_bench_load(f.input, f.bins, &f.settings, &frame, &error);
    for (size_t i = 0; done && i < count; i++)
        done = tpcd_bench_measure(&frame, &settings.config, (int)f.repeats, &rows[i], &error) &&
               (f.no_live || tpcd_bench_latency(&frame, &f.settings, settings.config.output,
                                                (int)f.repeats, &rows[i], &error));
    tpcd_bench_unload(&frame);
    tpcd_settings_close_files(&settings);
    if (!done)
        return tpcd_log_error("%s", error.text);
    return tpcd_bench_print(rows, count, f.json) ? tpcd_finish_stdout()
                                                 : tpcd_log_error("out of memory for the report");
}

const tpcd_command tpcd_bench_command = {
    .name = "bench",
    .summary = "measure speed, memory and latency",
    .synopsis = "[IN.tpc] [OPTION]...",
    .details =
        "Reconstructs the file's first frame, or simulated Pb-Pb collisions at 50 kHz, on each\n"
        "back end, lane width and thread count. The live node is its own, on loopback.",
    .example = "tpcd bench --lanes 8 --json",
    .run = run,
};
