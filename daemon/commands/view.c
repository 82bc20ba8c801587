#include <inttypes.h>
#include <math.h>

#include "daemon/base/result_files.h"
#include "daemon/base/spared.h"
#include "daemon/commands/commands.h"
#include "daemon/tools/html/page.h"
#include "daemon/tools/view/scene.h"
#include "view_assets.h"

enum { MAX_CLUSTERS = 8000000 }; /* their page has 150 MB, near what a browser opens with ease */
#define ANY UINT64_MAX

typedef struct {
    const char *input, *output;
    uint64_t run, frame;
    double from, to;
    tpcd_settings_flags settings;
} view_flags;

static void parse_flags(view_flags *f, int argc, char **argv)
{
    const double farthest = 4.0 * TPCD_MAX_BINS;
    const tpcd_option options[] = {
        {"output", "FILE", "the page to write", 'o', .text = &f->output},
        {"frame", "N", "the frame to show (default: the first)", .count = &f->frame,
         .greatest = INFINITY},
        {"run", "N", "its run (default: any)", .count = &f->run, .greatest = UINT32_MAX},
        {"from-bin", "BIN", "leave out clusters before this time", .number = &f->from,
         .least = -farthest, .greatest = farthest},
        {"to-bin", "BIN", "and after this one; tracks stay whole", .number = &f->to,
         .least = -farthest, .greatest = farthest},
        TPCD_SETTINGS_OPTIONS(f->settings),
        {0}};
    f->input = tpcd_parse_options(&tpcd_view_command, options, true, argc, argv);
    if (!f->input)
        tpcd_usage_error(&tpcd_view_command, "give a file of results");
    if (!f->output)
        tpcd_usage_error(&tpcd_view_command, "no output file: give -o PAGE.html");
    if (f->from > f->to)
        tpcd_usage_error(&tpcd_view_command, "--from-bin is after --to-bin");
}

static bool find_frame(const view_flags *f, const tpcd_config *config, tpcd_event *event,
                       tpcd_error *error)
{
    tpcd_result_files files;
    if (!tpcd_result_files_open(&files, (tpcd_paths){&f->input, 1}, config, error))
        return false;
    tpcd_reader_status status;
    while ((status = tpcd_result_files_next(&files, event, error)) == TPCD_READER_MESSAGE &&
           ((f->frame != ANY && f->frame != event->address.frame) ||
            (f->run != ANY && f->run != event->address.run)))
        tpcd_event_free(event);
    tpcd_result_files_close(&files);
    if (status == TPCD_READER_END)
        return tpcd_fail(error, "%s has no %sframe with `clusters` and `tracks`",
                         tpcd_input_name(f->input),
                         f->frame != ANY || f->run != ANY ? "such " : "");
    return status == TPCD_READER_MESSAGE;
}

static bool write_page(const view_flags *f, const tpcd_event *event, tpcd_scene *scene,
                       tpcd_error *error)
{
    static const char *const scripts[] = {model_js, camera_js, pace_js, painter_js,
                                          panel_js, labels_js, main_js, NULL};
    if (!event->has_clusters)
        return tpcd_fail(error,
                         "tracks are drawn by their clusters, and frame %" PRIu64
                         " has none: add `clusters` to output.messages",
                         event->address.frame);
    if (event->lacks)
        tpcd_log_warning("frame %" PRIu64 " is shown without tracks: %s. `tpcd reco` makes a file "
                         "that has both",
                         event->address.frame, event->lacks);
    if (!tpcd_scene_select(scene, event, f->from, f->to))
        return tpcd_fail(error, "out of memory");
    if (scene->clusters > MAX_CLUSTERS)
        return tpcd_fail(error,
                         "%zu clusters are over a page's limit of %d; choose a part of the "
                         "frame's %" PRIu64 " bins with --from-bin and --to-bin",
                         scene->clusters, MAX_CLUSTERS, event->address.bins);
    const tpcd_page page = {tpcd_input_name(f->input), display_css, display_html,
                            tpcd_scene_json(scene, event), scripts};
    return tpcd_page_write(&page, f->output, error);
}

static int run(int argc, char **argv)
{
    view_flags flags = {.run = ANY, .frame = ANY, .from = -INFINITY, .to = INFINITY};
    parse_flags(&flags, argc, argv);
    tpcd_settings settings;
    tpcd_load_settings(&flags.settings, &settings);

    tpcd_spare(flags.input, "an input file");
    tpcd_error error;
    tpcd_event event = {0};
    tpcd_scene scene = {0};
    const bool done = tpcd_may_write(flags.output, &error) &&
                      find_frame(&flags, &settings.config, &event, &error) &&
                      write_page(&flags, &event, &scene, &error);
    if (done)
        tpcd_log_note("frame %" PRIu64
                      ": %zu of %zu clusters and %zu of %zu tracks are in the page",
                      event.address.frame, scene.clusters, event.clusters.count, scene.tracks,
                      event.tracks.count);
    tpcd_scene_free(&scene);
    tpcd_event_free(&event);
    tpcd_settings_close_files(&settings);
    return done ? TPCD_EXIT_OK : tpcd_log_error("%s", error.text);
}

const tpcd_command tpcd_view_command = {
    .name = "view",
    .summary = "write a frame's event display, as one HTML file",
    .synopsis = "RESULTS -o PAGE [OPTION]...",
    .details = "The page needs a browser with WebGL 2, and no network. - is a standard stream.\n"
               "--config and --set describe the detector of a result that has no `conditions`.",
    .example = "tpcd view tracks.tpc -o event.html",
    .run = run,
};
