#include <inttypes.h>
#include <math.h>

#include "daemon/base/result_files.h"
#include "daemon/base/spared.h"
#include "daemon/clients/next_frame.h"
#include "daemon/commands/commands.h"
#include "daemon/net/client_keys.h"
#include "daemon/tools/view/display.h"

enum { MAX_CLUSTERS = 8000000 }; /* their page has 150 MB, near what a browser opens with ease */
enum { TIMEOUT_SECONDS = 60 };
#define ANY UINT64_MAX

typedef struct {
    const char *input, *output;
    uint64_t run, frame;
    double from, to, timeout_seconds;
    tpcd_settings_flags settings;
} view_flags;

static void parse_flags(view_flags *f, int argc, char **argv)
{
    const double farthest = 4.0 * TPCD_MAX_BINS;
    const tpcd_option options[] = {
        {"output", "FILE", "the page to write", 'o', .text = &f->output},
        {"frame", "N", "the frame to show (default: the first, or a node's next)",
         .count = &f->frame, .greatest = INFINITY},
        {"run", "N", "its run (default: any)", .count = &f->run, .greatest = UINT32_MAX},
        {"from-bin", "BIN", "leave out clusters before this time", .number = &f->from,
         .least = -farthest, .greatest = farthest},
        {"to-bin", "BIN", "and after this one; tracks stay whole", .number = &f->to,
         .least = -farthest, .greatest = farthest},
        {"timeout", "SECONDS", "how long to wait for a node's frame (default 60)",
         .number = &f->timeout_seconds, .greatest = 1e9},
        TPCD_KEY_OPTIONS,
        TPCD_SETTINGS_OPTIONS(f->settings),
        {0}};
    f->input = tpcd_parse_options(&tpcd_view_command, options, true, argc, argv);
    if (!f->input)
        tpcd_usage_error(&tpcd_view_command, "give a file of results, or a node's output URL");
    if (strstr(f->input, "http://") == f->input || strstr(f->input, "https://") == f->input)
        tpcd_usage_error(&tpcd_view_command, "give the node's output, such as tcp://HOST:5551; a "
                                             "browser shows the latest event at its HTTP port");
    if (!f->output)
        tpcd_usage_error(&tpcd_view_command, "no output file: give -o PAGE.html");
    if (f->from > f->to)
        tpcd_usage_error(&tpcd_view_command, "--from-bin is after --to-bin");
}

static bool is_wanted(const void *flags, const tpcd_frame_address *address)
{
    const view_flags *f = flags;
    return (f->frame == ANY || f->frame == address->frame) &&
           (f->run == ANY || f->run == address->run);
}

static bool find_frame(const view_flags *f, const tpcd_config *config, tpcd_event *event,
                       tpcd_error *error)
{
    if (strstr(f->input, "://"))
        return tpcd_await_frame(
            &(tpcd_frame_wish){f->input, f->timeout_seconds, config, is_wanted, f}, event, error);
    tpcd_result_files files;
    if (!tpcd_result_files_open(&files, (tpcd_paths){&f->input, 1}, config, error))
        return false;
    tpcd_reader_status status;
    while ((status = tpcd_result_files_next(&files, event, error)) == TPCD_READER_MESSAGE &&
           !is_wanted(f, &event->address))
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
    const tpcd_page page = tpcd_display_page(tpcd_input_name(f->input), scene, event);
    return tpcd_page_write(&page, f->output, error);
}

static int run(int argc, char **argv)
{
    view_flags flags = {.run = ANY,
                        .frame = ANY,
                        .from = -INFINITY,
                        .to = INFINITY,
                        .timeout_seconds = TIMEOUT_SECONDS};
    parse_flags(&flags, argc, argv);
    tpcd_settings settings;
    tpcd_load_settings(&flags.settings, &settings);

    tpcd_spare(flags.input, "an input file");
    tpcd_spare_client_keys();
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
    .synopsis = "RESULTS|URL -o PAGE [OPTION]...",
    .details = "The page needs a browser with WebGL 2, and no network. - is a standard stream.\n"
               "A URL is a node's output, whose next whole frame is taken.\n"
               "--config and --set describe the detector of a result that has no `conditions`.",
    .example = "tpcd view tracks.tpc -o event.html",
    .run = run,
};
