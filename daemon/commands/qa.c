#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/result_files.h"
#include "daemon/base/spared.h"
#include "daemon/commands/commands.h"
#include "daemon/tools/html/page.h"
#include "daemon/tools/qa/comparing.h"
#include "daemon/tools/qa/matching.h"
#include "daemon/tools/qa/printing.h"
#include "daemon/tools/qa/truth_files.h"
#include "html_assets.h"
#include "maps_assets.h"
#include "qa_assets.h"

typedef struct {
    tpcd_paths input;
    tpcd_text_list truth, against;
    const char *html, *pads;
    tpcd_qa_cuts cuts;
    bool json, binned;
    tpcd_settings_flags settings;
} qa_flags;

typedef struct {
    tpcd_report report;
    tpcd_truth truth;
    tpcd_truth_files truth_files;
    tpcd_matching matching;
    tpcd_maps maps;
    tpcd_map_summary *summary; /* NULL if no frame gave maps */
    tpcd_result_files here, there;
    bool there_ended;
    TPCD_ARRAY(tpcd_event) ahead; /* the other file's frames that have had no counterpart yet */
} review;

static tpcd_paths paths_of(const tpcd_text_list *list)
{
    return (tpcd_paths){list->item, list->count};
}

static void parse_flags(qa_flags *f, int argc, char **argv)
{
    tpcd_qa_cuts *c = &f->cuts;
    const tpcd_option options[] = {
        {"truth", "FILE", "the digits and their truth; repeat it if they are in several files",
         .list = &f->truth},
        {"against", "FILE",
         "another result, to compare track by track; repeat it for several files",
         .list = &f->against},
        {"json", NULL, "print JSON, with the plots' data, in place of the table", .flag = &f->json},
        {"binned", NULL, "add the figures by pT, eta, occupancy, sector and row to the table",
         .flag = &f->binned},
        {"html", "FILE", "also write a page of plots", .text = &f->html},
        {"pads", "FILE", "also write each pad's clusters, gain and residuals as CSV",
         .text = &f->pads},
        {"min-clusters", "N", "on a track that counts (default 13% of the rows)",
         .count = &c->min_clusters, .least = 1, .greatest = UINT32_MAX},
        {"min-rows", "N", "that a primary must cross (default 46% of the rows)",
         .count = &c->min_rows, .least = 1, .greatest = TPCD_MAX_ROWS},
        {"min-pt", "GEV", "of a particle that should be found (default 0.1)", .number = &c->min_pt,
         .greatest = 1e6},
        {"max-eta", "ETA", "likewise (default 0.9)", .number = &c->max_eta, .greatest = 100},
        {"min-collision-tracks", "N", "of a collision that should be found (default 20)",
         .count = &c->min_collision_tracks, .greatest = UINT32_MAX},
        {"collision-window", "CM", "how far off a collision may be, in z and in drift (default 2)",
         .number = &c->collision_window, .greatest = 1e6},
        TPCD_SETTINGS_OPTIONS(f->settings),
        {0}};
    f->input = tpcd_parse_inputs(&tpcd_qa_command, options, argc, argv);
    if (!f->input.count)
        tpcd_usage_error(&tpcd_qa_command, "give a file of results");
    int piped = tpcd_paths_have_stdin(f->input);
    for (size_t i = 0; i < f->against.count; i++)
        piped += !strcmp(f->against.item[i], "-");
    for (size_t i = 0; i < f->truth.count; i++)
        piped += !strcmp(f->truth.item[i], "-");
    if (piped > 1)
        tpcd_usage_error(&tpcd_qa_command, "only one file can be the standard input");
    if (f->json && f->html && !strcmp(f->html, "-"))
        tpcd_usage_error(&tpcd_qa_command, "--json and --html - both need the standard output");
    if (f->pads && !strcmp(f->pads, "-"))
        tpcd_usage_error(&tpcd_qa_command, "--pads needs a file, not the standard output");
}

static bool can_match(const tpcd_result_files *files, const tpcd_event *event, tpcd_error *error)
{
    return !event->lacks ||
           tpcd_fail(error,
                     "%s: frame %" PRIu64 ": --truth and --against match tracks by their clusters, "
                     "and %s. `tpcd reco` makes both, from packed clusters too",
                     tpcd_input_name(tpcd_reader_path(files->messages)), event->address.frame,
                     event->lacks);
}

static bool compare(review *r, const tpcd_qa_cuts *cuts, const tpcd_event *event, tpcd_error *error)
{
    for (size_t i = 0; i < r->ahead.count || !r->there_ended; i++) {
        if (i == r->ahead.count) {
            if (!TPCD_RESERVE(r->ahead, 1))
                return tpcd_fail(error, "out of memory");
            const tpcd_reader_status status =
                tpcd_result_files_next(&r->there, &r->ahead.items[i], error);
            if (status == TPCD_READER_FAILED || !can_match(&r->there, &r->ahead.items[i], error)) {
                tpcd_event_free(&r->ahead.items[i]);
                return false;
            }
            r->there_ended = status == TPCD_READER_END;
            if (r->there_ended)
                break;
            r->ahead.count++;
        }
        tpcd_event *other = &r->ahead.items[i];
        if (event && other->address.run == event->address.run &&
            other->address.frame == event->address.frame) {
            tpcd_qa_compare(&r->report, cuts, event, other);
            tpcd_event_free(other);
            *other = r->ahead.items[--r->ahead.count];
            return true;
        }
        if (!event) /* only its count is wanted */
            tpcd_event_free(other);
    }
    tpcd_report_add(&r->report, TPCD_FIGURE_frames_unmatched, event ? 1 : (double)r->ahead.count,
                    NULL);
    return true;
}

static bool add_to_maps(review *r, const tpcd_event *event, const tpcd_config *config,
                        tpcd_error *error)
{
    return tpcd_maps_add(&r->maps, event, (tpcd_thinning){event->clusters.count, 1}, config) ||
           TPCD_FAIL_NO_MEMORY(error, "the maps");
}

static bool summarise_maps(review *r, tpcd_error *error)
{
    if (r->maps.frames_left_out > 0)
        tpcd_log_warning("frames that are not in the maps, for pads that are too many or not the "
                         "first frame's: %" PRIu64,
                         r->maps.frames_left_out);
    if (r->maps.frames == 0)
        return true;
    if (r->maps.lacks_corrections)
        tpcd_log_note("no residuals: they need the distortion map and the alignment that the "
                      "tracks were fitted with; give that --config");
    if (!(r->summary = tpcd_maps_summarise(&r->maps)))
        return TPCD_FAIL_NO_MEMORY(error, "the maps");
    tpcd_qa_describe_maps(&r->report, r->summary);
    return true;
}

static bool read_frames(review *r, qa_flags *f, const tpcd_config *config, tpcd_error *error)
{
    for (;;) {
        tpcd_event event;
        const tpcd_reader_status status = tpcd_result_files_next(&r->here, &event, error);
        const bool matches = f->truth.count || f->against.count;
        bool good =
            status == TPCD_READER_MESSAGE && (!matches || can_match(&r->here, &event, error));
        if (good) {
            tpcd_qa_complete_cuts(&f->cuts, &event.conditions);
            tpcd_qa_describe(&r->report, &f->cuts, &event);
            good = add_to_maps(r, &event, config, error) &&
                   (!f->truth.count || tpcd_match_event(&r->matching, &event, error)) &&
                   (!r->there.messages || compare(r, &f->cuts, &event, error));
        }
        tpcd_event_free(&event);
        if (!good)
            return status == TPCD_READER_END;
    }
}

static bool judge(review *r, qa_flags *f, const tpcd_config *config, tpcd_error *error)
{
    tpcd_report *report = &r->report;
    r->matching = (tpcd_matching){.truth = &r->truth, .cuts = &f->cuts, .report = report};
    if (!tpcd_result_files_open(&r->here, f->input, config, error) ||
        (f->against.count &&
         !tpcd_result_files_open(&r->there, paths_of(&f->against), config, error)) ||
        (f->truth.count && !tpcd_truth_files_read(&r->truth_files, &r->truth, &f->truth, error)) ||
        !read_frames(r, f, config, error) || !summarise_maps(r, error) ||
        (r->there.messages && !compare(r, &f->cuts, NULL, error)))
        return false;
    const uint64_t frames = report->all[TPCD_FIGURE_frames].count;
    if (frames == 0)
        return tpcd_fail(error, "%s has no frame with `clusters` and `tracks`",
                         tpcd_inputs_name(f->input).text);
    if (r->there.messages && report->all[TPCD_FIGURE_other_tracks].count == 0)
        return tpcd_fail(error, "%s and %s have no run and frame in common",
                         tpcd_inputs_name(f->input).text,
                         tpcd_inputs_name(paths_of(&f->against)).text);
    tpcd_report_add(report, TPCD_FIGURE_frames_unusable,
                    (double)tpcd_results_reader_unusable(&r->here.results), NULL);
    if (f->truth.count) {
        tpcd_report_add(report, TPCD_FIGURE_frames_unmatched,
                        (double)(r->truth.frames.count - frames), NULL);
        tpcd_score_particles(&r->matching);
        tpcd_score_collisions(&r->matching);
        tpcd_score_decays(&r->matching);
    }
    return !report->short_of_memory || tpcd_fail(error, "out of memory");
}

/* Before the work, which may be long. */
static bool spares_inputs(const qa_flags *f, tpcd_error *error)
{
    const tpcd_paths inputs[] = {f->input, paths_of(&f->against), paths_of(&f->truth)};
    for (const tpcd_paths *paths = inputs; paths < inputs + TPCD_LENGTH(inputs); paths++)
        for (size_t i = 0; i < paths->count; i++)
            tpcd_spare(paths->item[i], "an input file");
    return (!f->html || tpcd_may_write(f->html, error)) &&
           (!f->pads || tpcd_may_write(f->pads, error));
}

static bool write_pads(const review *r, const char *path, tpcd_error *error)
{
    if (!r->summary)
        return tpcd_fail(error, "--pads needs a frame with clusters");
    if (!tpcd_may_write(path, error))
        return false;
    FILE *csv = fopen(path, "we");
    if (csv)
        tpcd_map_print_pads(&r->maps, r->summary, csv);
    const bool written = csv && !ferror(csv), closed = csv && fclose(csv) == 0;
    return (written && closed) || tpcd_fail(error, "cannot write %s: %s", path, strerror(errno));
}

static tpcd_json *page_data(const review *r)
{
    tpcd_json *data = tpcd_report_json(&r->report);
    tpcd_json_set(data, "kinds", tpcd_figure_kinds_json());
    if (r->summary) {
        tpcd_json_set(data, "maps", tpcd_map_page_json(r->summary));
        tpcd_json *pads = tpcd_json_set(data, "pads", tpcd_json_list());
        for (int sector = 0; sector < r->summary->sectors; sector++)
            tpcd_json_add(pads, tpcd_map_pads_json(r->summary, sector));
    }
    return data;
}

static bool write_page(const review *r, const qa_flags *f, tpcd_error *error)
{
    char title[3 * TPCD_ERROR_BYTES];
    snprintf(title, sizeof title, "%s%s%s", tpcd_inputs_name(f->input).text,
             f->against.count ? " against " : "",
             f->against.count ? tpcd_inputs_name(paths_of(&f->against)).text : "");
    static const char *const scripts[] = {columns_js, charts_js, layout_js,
                                          maps_js,    plots_js,  NULL};
    const tpcd_page page = {title, charts_css, "", page_data(r), scripts, .served = false};
    const bool written = tpcd_page_write(&page, f->html, error);
    if (strcmp(f->html, "-") != 0)
        tpcd_spare(f->html, "the page of --html");
    return written;
}

static bool print_report(const review *r, const qa_flags *f, tpcd_error *error)
{
    const tpcd_report *report = &r->report;
    if (report->all[TPCD_FIGURE_frames_incomplete].sum > 0)
        tpcd_log_warning("frames with sectors missing are in these figures: %.0f",
                         report->all[TPCD_FIGURE_frames_incomplete].sum);
    if (r->matching.fakes_beyond_truth > 0)
        tpcd_log_warning("stitched tracks that reach into frames that the truth lacks are among "
                         "the fakes: %" PRIu64,
                         r->matching.fakes_beyond_truth);
    if (f->json) {
        tpcd_json *json = tpcd_report_json(report);
        tpcd_json_set(json, "maps", r->summary ? tpcd_map_profiles_json(r->summary) : NULL);
        return tpcd_json_print_spaced_line(stdout, json) ||
               TPCD_FAIL_NO_MEMORY(error, "the report");
    }
    if (f->html && strcmp(f->html, "-") == 0)
        return true;
    tpcd_report_print_table(report, f->binned, stdout);
    if (f->binned && r->summary) {
        tpcd_print_maps(r->summary, false, stdout);
        tpcd_print_maps(r->summary, true, stdout);
    }
    return true;
}

static int run(int argc, char **argv)
{
    qa_flags flags = {
        .cuts = {.min_pt = 0.1, .max_eta = 0.9, .min_collision_tracks = 20, .collision_window = 2}};
    parse_flags(&flags, argc, argv);
    tpcd_settings settings;
    tpcd_load_settings(&flags.settings, &settings);

    tpcd_error error;
    review r = {0};
    const bool done =
        spares_inputs(&flags, &error) && judge(&r, &flags, &settings.config, &error) &&
        (!flags.html || write_page(&r, &flags, &error)) &&
        (!flags.pads || write_pads(&r, flags.pads, &error)) && print_report(&r, &flags, &error);
    for (size_t i = 0; i < r.ahead.count; i++)
        tpcd_event_free(&r.ahead.items[i]);
    free(r.ahead.items);
    tpcd_result_files_close(&r.here);
    tpcd_result_files_close(&r.there);
    tpcd_matching_free(&r.matching);
    tpcd_map_summary_free(r.summary);
    tpcd_maps_free(&r.maps);
    tpcd_truth_free(&r.truth);
    tpcd_truth_files_close(&r.truth_files);
    tpcd_report_free(&r.report);
    tpcd_settings_close_files(&settings);
    return done ? tpcd_finish_stdout() : tpcd_log_error("%s", error.text);
}

const tpcd_command tpcd_qa_command = {
    .name = "qa",
    .summary = "judge a result: by itself, against truth, or against another",
    .synopsis = "RESULTS... [--truth FILE] [--against FILE] [OPTION]...",
    .details = "Prints the figures of files of results, packed or not. - is the standard input.\n"
               "--config and --set describe the detector of a result that has no `conditions`,\n"
               "and name the distortion map and the alignment that residuals need.",
    .example = "tpcd qa tracks.tpc --truth digits.tpc --html qa.html",
    .run = run,
};
