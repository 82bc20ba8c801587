#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/result_files.h"
#include "daemon/base/spared.h"
#include "daemon/commands/commands.h"
#include "daemon/tools/html/page.h"
#include "daemon/tools/qa/comparing.h"
#include "daemon/tools/qa/matching.h"
#include "daemon/tools/qa/printing.h"
#include "qa_assets.h"

typedef struct {
    tpcd_paths input;
    tpcd_text_list truth, against;
    const char *html;
    tpcd_qa_cuts cuts;
    bool json, binned;
    tpcd_settings_flags settings;
} qa_flags;

typedef struct {
    tpcd_report report;
    tpcd_truth truth;
    tpcd_matching matching;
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
        {"binned", NULL, "add the figures by pT, eta and occupancy to the table",
         .flag = &f->binned},
        {"html", "FILE", "also write a page of plots", .text = &f->html},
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

static bool read_frames(review *r, qa_flags *f, tpcd_error *error)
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
            good = (!f->truth.count || tpcd_match_event(&r->matching, &event, error)) &&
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
        (f->truth.count && !tpcd_truth_read(&r->truth, &f->truth, error)) ||
        !read_frames(r, f, error) || (r->there.messages && !compare(r, &f->cuts, NULL, error)))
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
    return !f->html || tpcd_may_write(f->html, error);
}

static bool write_page(const tpcd_report *report, const qa_flags *f, tpcd_error *error)
{
    char title[3 * TPCD_ERROR_BYTES];
    snprintf(title, sizeof title, "%s%s%s", tpcd_inputs_name(f->input).text,
             f->against.count ? " against " : "",
             f->against.count ? tpcd_inputs_name(paths_of(&f->against)).text : "");
    const tpcd_page page = {title, plots_css, "", tpcd_report_json(report),
                            (const char *const[]){plots_js, NULL}};
    return tpcd_page_write(&page, f->html, error);
}

static bool print_report(const tpcd_report *report, const qa_flags *f, tpcd_error *error)
{
    if (report->all[TPCD_FIGURE_frames_incomplete].sum > 0)
        tpcd_log_warning("frames with sectors missing are in these figures: %.0f",
                         report->all[TPCD_FIGURE_frames_incomplete].sum);
    if (f->json)
        return tpcd_json_print_line(stdout, tpcd_report_json(report)) ||
               TPCD_FAIL_NO_MEMORY(error, "the report");
    if (!f->html || strcmp(f->html, "-") != 0)
        tpcd_report_print_table(report, f->binned, stdout);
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
    const bool done = spares_inputs(&flags, &error) &&
                      judge(&r, &flags, &settings.config, &error) &&
                      (!flags.html || write_page(&r.report, &flags, &error)) &&
                      print_report(&r.report, &flags, &error);
    for (size_t i = 0; i < r.ahead.count; i++)
        tpcd_event_free(&r.ahead.items[i]);
    free(r.ahead.items);
    tpcd_result_files_close(&r.here);
    tpcd_result_files_close(&r.there);
    tpcd_matching_free(&r.matching);
    tpcd_truth_free(&r.truth);
    tpcd_report_free(&r.report);
    tpcd_settings_close_files(&settings);
    return done ? tpcd_finish_stdout() : tpcd_log_error("%s", error.text);
}

const tpcd_command tpcd_qa_command = {
    .name = "qa",
    .summary = "judge a result: by itself, against truth, or against another",
    .synopsis = "RESULTS... [--truth FILE] [--against FILE] [OPTION]...",
    .details = "Prints the figures of files of results, packed or not. - is the standard input.\n"
               "--config and --set describe the detector of a result that has no `conditions`.",
    .example = "tpcd qa tracks.tpc --truth digits.tpc --html qa.html",
    .run = run,
};
