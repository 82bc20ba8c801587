#include "daemon/tools/live/watcher.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "daemon/base/log.h"
#include "daemon/base/threads.h"
#include "daemon/tools/live/sample.h"
#include "daemon/tools/live/trends.h"
#include "daemon/tools/view/display.h"

/* A task rests for so many times its own CPU time, and for at least so long. */
typedef struct {
    double rest_ratio, least_rest_seconds;
} task_pace;

static const task_pace SUMMING = {33, 0.1}, SUMMARISING = {100, 1}, DRAWING = {100, 5};
/* The copy of a sample holds up a worker, so the next waits for so many times its CPU time. */
static const double COPY_REST_RATIO = 100;
/* The time in which a frame's weight falls to 1/e. A chamber that trips must show soon, and a pad
 * needs far more frames. A pause in the data counts as no longer than the last of these. */
static const double ROW_MEMORY_SECONDS = 10, PAD_MEMORY_SECONDS = 300, LONGEST_PAUSE_SECONDS = 10;

struct tpcd_watcher {
    const tpcd_config *config;
    bool draws_events;
    pthread_t thread;

    /* The worker that has ended `hungry` owns these, until it sets `fed`. Then the thread does. */
    tpcd_frame_sample sample;
    tpcd_config_version *version;
    double copy_seconds;

    /* The thread's own. */
    tpcd_maps maps;
    double last_fade, next_sample, next_summary, next_event;
    bool summary_is_stale, event_is_stale;

    tpcd_monitor monitor; /* guards these */
    bool hungry, fed, stopping;
    tpcd_trends *trends;
    tpcd_map_summary *new_summary;
    char *new_event;
    size_t new_event_size;
    uint64_t events;

    tpcd_map_summary *summary; /* the loop's own */
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Returns when the task may run again. */
static double run_paced(tpcd_watcher *w, bool (*task)(tpcd_watcher *), task_pace pace)
{
    const double before = cpu_seconds();
    if (!task(w))
        tpcd_log_warning("the maps or the live page miss a frame: out of memory");
    return tpcd_seconds() +
           fmax(pace.rest_ratio * (cpu_seconds() - before), pace.least_rest_seconds);
}

static bool sum_up(tpcd_watcher *w)
{
    const double now = tpcd_seconds(), passed = fmin(now - w->last_fade, LONGEST_PAUSE_SECONDS);
    if (passed >= SUMMARISING.least_rest_seconds) {
        tpcd_maps_fade(&w->maps, exp(-passed / ROW_MEMORY_SECONDS),
                       exp(-passed / PAD_MEMORY_SECONDS));
        w->last_fade = now;
    }
    const bool added = tpcd_maps_add(&w->maps, &w->sample.event, w->sample.thinning,
                                     w->version ? &w->version->settings.config : w->config);
    tpcd_config_version_release(w->version);
    w->version = NULL;
    w->summary_is_stale = w->maps.frames > 0;
    w->event_is_stale = w->draws_events;
    return added;
}

static bool summarise(tpcd_watcher *w)
{
    tpcd_map_summary *summary = tpcd_maps_summarise(&w->maps);
    w->summary_is_stale = false;
    if (!summary)
        return false;
    tpcd_monitor_enter(&w->monitor);
    tpcd_map_summary *unread = w->new_summary;
    w->new_summary = summary;
    tpcd_trends_add_maps(w->trends, tpcd_seconds(), summary);
    tpcd_monitor_leave(&w->monitor);
    tpcd_map_summary_free(unread);
    return true;
}

static bool draw_event(tpcd_watcher *w)
{
    const tpcd_frame_sample *sample = &w->sample;
    w->event_is_stale = false;
    tpcd_error title;
    tpcd_fail(&title, "Latest event");
    if (sample->track_stride > 1 || sample->thinning.stride > 1)
        tpcd_fail(&title, "Latest event: 1 in %zu tracks, 1 in %zu clusters", sample->track_stride,
                  sample->thinning.stride);
    tpcd_scene scene;
    char *text = NULL;
    size_t size = 0;
    if (tpcd_scene_select(&scene, &sample->event, -INFINITY, INFINITY)) {
        const tpcd_page page = tpcd_display_page(title.text, &scene, &sample->event);
        text = tpcd_page_text(&page, &size);
    }
    tpcd_scene_free(&scene);
    if (!text)
        return false;
    tpcd_monitor_enter(&w->monitor);
    char *unread = w->new_event;
    w->new_event = text;
    w->new_event_size = size;
    w->events++;
    tpcd_monitor_leave(&w->monitor);
    free(unread);
    return true;
}

static void do_due_tasks(tpcd_watcher *w, bool fed, bool draws)
{
    if (fed)
        w->next_sample =
            fmax(run_paced(w, sum_up, SUMMING), tpcd_seconds() + COPY_REST_RATIO * w->copy_seconds);
    if (w->summary_is_stale && tpcd_seconds() >= w->next_summary)
        w->next_summary = run_paced(w, summarise, SUMMARISING);
    if (draws && w->event_is_stale)
        w->next_event = run_paced(w, draw_event, DRAWING);
}

static void *watch(void *argument)
{
    tpcd_watcher *w = argument;
    bool owns_sample = false;
    tpcd_monitor_enter(&w->monitor);
    while (!w->stopping) {
        const bool fed = w->fed, event_is_due = tpcd_seconds() >= w->next_event;
        /* The last frame before a pause is still in the sample, and is taken back to be drawn. */
        owns_sample |= fed || (w->hungry && w->event_is_stale && event_is_due);
        w->hungry &= !owns_sample;
        w->fed = false;
        tpcd_monitor_leave(&w->monitor);
        do_due_tasks(w, fed, owns_sample && event_is_due);
        tpcd_monitor_enter(&w->monitor);
        if (owns_sample && tpcd_seconds() >= w->next_sample) {
            owns_sample = false;
            w->hungry = true;
        }
        /* A worker that is filling the sample will wake this thread. */
        const bool may_draw = w->event_is_stale && (owns_sample || w->hungry);
        const double due = fmin(fmin(owns_sample ? w->next_sample : INFINITY,
                                     w->summary_is_stale ? w->next_summary : INFINITY),
                                may_draw ? w->next_event : INFINITY);
        if (w->fed || w->stopping)
            continue;
        if (isfinite(due))
            tpcd_monitor_wait_until(&w->monitor, due);
        else
            tpcd_monitor_wait(&w->monitor);
    }
    tpcd_monitor_leave(&w->monitor);
    return NULL;
}

static void observe(void *context, const tpcd_outcome *outcome, tpcd_config_version *version)
{
    tpcd_watcher *w = context;
    const tpcd_result *result = &outcome->result;
    tpcd_monitor_enter(&w->monitor);
    tpcd_trends_add_frame(w->trends, tpcd_seconds(), result);
    const bool samples = w->hungry && (result->clusters.sector || result->clusters.count == 0);
    w->hungry &= !samples;
    tpcd_monitor_leave(&w->monitor);
    if (!samples)
        return;
    const double before = cpu_seconds();
    const bool taken = tpcd_frame_sample_take(
        &w->sample, &outcome->header, version ? &version->settings.config : w->config, result);
    w->copy_seconds = cpu_seconds() - before;
    if (taken)
        w->version = tpcd_config_version_hold(version);
    else
        tpcd_log_warning("the maps miss a frame: out of memory");
    tpcd_monitor_enter(&w->monitor);
    w->fed = taken;
    w->hungry = !taken;
    tpcd_monitor_notify(&w->monitor);
    tpcd_monitor_leave(&w->monitor);
}

tpcd_observer tpcd_watcher_observer(tpcd_watcher *watcher)
{
    return (tpcd_observer){observe, watcher};
}

static void free_watcher(tpcd_watcher *w)
{
    tpcd_config_version_release(w->version);
    tpcd_event_free(&w->sample.event);
    tpcd_maps_free(&w->maps);
    tpcd_map_summary_free(w->new_summary);
    tpcd_map_summary_free(w->summary);
    tpcd_monitor_destroy(&w->monitor);
    free(w->trends);
    free(w->new_event);
    free(w);
}

tpcd_watcher *tpcd_watcher_create(const tpcd_config *config, bool draws_events, tpcd_error *error)
{
    tpcd_watcher *w = calloc(1, sizeof *w);
    if (!w) {
        TPCD_FAIL_NO_MEMORY(error, "the maps");
        return NULL;
    }
    w->config = config;
    w->draws_events = draws_events;
    w->hungry = true;
    w->trends = tpcd_trends_create(tpcd_config_sectors(config));
    tpcd_monitor_init(&w->monitor);
    if (w->trends ? tpcd_thread_start(&w->thread, watch, w, error)
                  : TPCD_FAIL_NO_MEMORY(error, "the trends"))
        return w;
    free_watcher(w);
    return NULL;
}

void tpcd_watcher_destroy(tpcd_watcher *watcher)
{
    if (!watcher)
        return;
    tpcd_monitor_enter(&watcher->monitor);
    watcher->stopping = true;
    tpcd_monitor_notify(&watcher->monitor);
    tpcd_monitor_leave(&watcher->monitor);
    pthread_join(watcher->thread, NULL);
    free_watcher(watcher);
}

const tpcd_map_summary *tpcd_watcher_maps(tpcd_watcher *watcher)
{
    tpcd_monitor_enter(&watcher->monitor);
    tpcd_map_summary *newer = watcher->new_summary;
    watcher->new_summary = NULL;
    tpcd_monitor_leave(&watcher->monitor);
    if (newer) {
        tpcd_map_summary_free(watcher->summary);
        watcher->summary = newer;
    }
    return watcher->summary;
}

tpcd_json *tpcd_watcher_json(tpcd_watcher *watcher)
{
    const tpcd_map_summary *summary = tpcd_watcher_maps(watcher);
    tpcd_json *top = tpcd_json_map();
    tpcd_json_set(top, "maps", summary ? tpcd_map_page_json(summary) : NULL);
    tpcd_monitor_enter(&watcher->monitor);
    tpcd_json_set(top, "trends", tpcd_trends_json(watcher->trends, tpcd_seconds()));
    tpcd_json_set(top, "events", tpcd_json_count(watcher->events));
    tpcd_monitor_leave(&watcher->monitor);
    return top;
}

char *tpcd_watcher_take_event(tpcd_watcher *watcher, size_t *size)
{
    tpcd_monitor_enter(&watcher->monitor);
    char *text = watcher->new_event;
    *size = watcher->new_event_size;
    watcher->new_event = NULL;
    tpcd_monitor_leave(&watcher->monitor);
    return text;
}
