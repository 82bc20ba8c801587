#include "daemon/node/live_pages.h"

#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/tools/html/page.h"
#include "html_assets.h"
#include "live_assets.h"
#include "maps_assets.h"

static const char HTML[] = "text/html; charset=utf-8", JSON[] = "application/json";
static const double DATA_SECONDS = 1;
enum { BLOCK_BYTES = 64 << 10 };

typedef struct MHD_Response response;

/* Here and below, NULL is a lack of memory. */
static response *with_type(response *r, const char *type)
{
    if (r) {
        MHD_add_response_header(r, MHD_HTTP_HEADER_CONTENT_TYPE, type);
        MHD_add_response_header(r, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    }
    return r;
}

/* Takes over the text. */
static response *of_text(char *text, size_t size, const char *type)
{
    response *r = text ? MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY) : NULL;
    free(text);
    return with_type(r, type);
}

static response *of_json(tpcd_json *json)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        tpcd_json_free(json);
        return NULL;
    }
    const bool printed = tpcd_json_print_line(stream, json);
    if (fclose(stream) == 0 && printed)
        return of_text(text, size, JSON);
    free(text);
    return NULL;
}

static void release(response *r)
{
    if (r)
        MHD_destroy_response(r);
}

static response *make_page(void)
{
    static const char *const scripts[] = {columns_js, charts_js, layout_js, maps_js,
                                          trends_js,  live_js,   NULL};
    size_t size = 0;
    char *text = tpcd_page_text(
        &(tpcd_page){"tpcd", charts_css, live_html, tpcd_json_map(), scripts, .served = true},
        &size);
    return of_text(text, size, HTML);
}

static response *make_data(const tpcd_stats *stats)
{
    tpcd_snapshot now;
    tpcd_snapshot_take(&now, stats->inlet);
    tpcd_json *top = tpcd_watcher_json(stats->watcher);
    tpcd_json *alarms = tpcd_json_set(top, "alarms", tpcd_json_map());
    for (int i = 0; i < TPCD_ALARM_COUNT; i++)
        if (*now.alarm[i].text)
            tpcd_json_set(alarms, tpcd_alarm_names[i], tpcd_json_text(now.alarm[i].text));
    tpcd_json_set(top, "done", tpcd_json_count(now.totals.frames_done));
    tpcd_json_set(top, "incomplete", tpcd_json_count(now.totals.frames_incomplete));
    tpcd_json_set(top, "dropped", tpcd_json_count(now.totals.frames_dropped));
    tpcd_json_set(top, "uptime", tpcd_json_count((uint64_t)(now.time - stats->start)));
    return of_json(top);
}

typedef struct {
    const tpcd_live_pages *pages;
    uint64_t event;
} download;

/* A client that is too slow for its event is cut off, so that it holds no memory. */
static ssize_t read_event(void *context, uint64_t position, char *block, size_t room)
{
    const download *d = context;
    if (d->pages->events - d->event > TPCD_HELD_EVENTS)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    const size_t slot = d->event % TPCD_HELD_EVENTS;
    const size_t size = TPCD_MIN(room, d->pages->event[slot].size - position);
    memcpy(block, d->pages->event[slot].text + position, size);
    return (ssize_t)size;
}

/* False before the first. */
static bool take_event(tpcd_live_pages *pages)
{
    size_t size;
    char *text = tpcd_watcher_take_event(pages->stats->watcher, &size);
    if (text) {
        const size_t slot = pages->events++ % TPCD_HELD_EVENTS;
        free(pages->event[slot].text);
        pages->event[slot].text = text;
        pages->event[slot].size = size;
    }
    return pages->events > 0;
}

static response *of_latest_event(const tpcd_live_pages *pages)
{
    download *d = malloc(sizeof *d);
    if (!d)
        return NULL;
    *d = (download){pages, pages->events - 1};
    response *r = MHD_create_response_from_callback(pages->event[d->event % TPCD_HELD_EVENTS].size,
                                                    BLOCK_BYTES, read_event, d, free);
    if (!r)
        free(d);
    return with_type(r, HTML);
}

/* NULL unless the path is /pads/SECTOR, and there are maps. */
static tpcd_json *pads_at(const tpcd_live_pages *pages, const char *url)
{
    static const char FOLDER[] = "/pads/";
    const tpcd_map_summary *maps = tpcd_watcher_maps(pages->stats->watcher);
    if (!maps || strncmp(url, FOLDER, strlen(FOLDER)) != 0)
        return NULL;
    const char *end = url + strlen(FOLDER);
    uint64_t sector;
    return tpcd_take_whole_number(&end, (uint64_t)maps->sectors - 1, &sector) && !*end
               ? tpcd_map_pads_json(maps, (int)sector)
               : NULL;
}

bool tpcd_live_pages_answer(tpcd_live_pages *pages, struct MHD_Connection *connection,
                            const char *url, enum MHD_Result *result)
{
    response *shared = NULL, *own = NULL;
    tpcd_json *pads = pads_at(pages, url);
    if (pads) {
        own = of_json(pads);
    } else if (strcmp(url, "/") == 0) {
        shared = pages->page = pages->page ? pages->page : make_page();
    } else if (strcmp(url, "/live.json") == 0) {
        if (!pages->data || tpcd_seconds() - pages->data_time >= DATA_SECONDS) {
            release(pages->data);
            pages->data = make_data(pages->stats);
            pages->data_time = tpcd_seconds();
        }
        shared = pages->data;
    } else if (strcmp(url, "/event") == 0 && take_event(pages)) {
        own = of_latest_event(pages);
    } else {
        return false;
    }
    *result =
        own || shared ? MHD_queue_response(connection, MHD_HTTP_OK, own ? own : shared) : MHD_NO;
    release(own);
    return true;
}

void tpcd_live_pages_free(tpcd_live_pages *pages)
{
    release(pages->page);
    release(pages->data);
    for (int i = 0; i < TPCD_HELD_EVENTS; i++)
        free(pages->event[i].text);
}
