#include "proto/readout/simulated.h"

#include <stdlib.h>

#include "core/sim/other_pages.h"
#include "proto/readout/paged.h"
#include "proto/readout/time_frame_writer.h"

enum { FOREIGN_LINKS = 7 };

typedef struct {
    const tpcd_header *header;
    const tpcd_sim_frame *frame;
    tpcd_stream_options options;
    tpcd_sink sink;
    uint32_t first_orbit;
    tpcd_time_frame_writer writer;
} stream;

static void add_triggers(const stream *s, tpcd_page_buffer *pages)
{
    for (size_t i = 0; s->options.trigger_words && i < s->frame->collision_count; i++) {
        const float time = s->frame->collisions[i].time;
        if (time < 0 || time >= (float)s->header->bins)
            continue;
        const uint32_t crossings = (uint32_t)(time * TPCD_BIN_CROSSINGS);
        tpcd_add_trigger(pages, s->first_orbit + crossings / TPCD_ORBIT_CROSSINGS,
                         crossings % TPCD_ORBIT_CROSSINGS, TPCD_TRIGGER_PHYSICS);
    }
}

/* In a time frame the page gets a record of its own, and in a message the place `index`. */
static bool add_skipped_page(stream *s, tpcd_page_buffer *pages, size_t index, tpcd_page_kind kind,
                             uint32_t unit, uint32_t orbit, tpcd_error *error)
{
    if (!s->options.time_frame)
        return tpcd_insert_skipped_page(pages, index, kind, unit, orbit) ||
               TPCD_FAIL_NO_MEMORY(error, "%zu pages", pages->pages);
    uint8_t page[TPCD_PAGE_BYTES];
    tpcd_write_skipped_page(page, kind, unit, orbit);
    return tpcd_time_frame_add(&s->writer, kind == TPCD_PAGE_FOREIGN ? "ITS" : TPCD_O2_TPC_ORIGIN,
                               page, 1, error);
}

/* Each readout unit has an IDC page. The frame has a SAC page for each orbit, and a foreign page
 * for each of a few links; they go with its first endpoint. */
static bool add_other_pages(stream *s, uint32_t endpoint, tpcd_page_buffer *pages,
                            tpcd_error *error)
{
    const uint32_t orbits = tpcd_orbits_of_bins(s->header->bins);
    bool added = endpoint % 2 != 0 ||
                 add_skipped_page(s, pages, 1, TPCD_PAGE_IDC, endpoint / 2, s->first_orbit, error);
    for (uint32_t i = 0; added && endpoint == 0 && i < orbits; i++)
        added = add_skipped_page(s, pages, i, TPCD_PAGE_SAC, 0, s->first_orbit + i, error);
    for (uint32_t i = 0; added && endpoint == 0 && i < FOREIGN_LINKS; i++)
        added =
            add_skipped_page(s, pages, pages->pages, TPCD_PAGE_FOREIGN, i, s->first_orbit, error);
    return added;
}

static bool take_endpoint(void *context, uint32_t sector, uint32_t endpoint,
                          tpcd_page_buffer *pages, tpcd_error *error)
{
    stream *s = context;
    add_triggers(s, pages);
    if (s->options.other_pages &&
        !add_other_pages(s, sector * TPCD_ENDPOINTS + endpoint, pages, error))
        return false;
    if (s->options.time_frame)
        return tpcd_time_frame_add(&s->writer, TPCD_O2_TPC_ORIGIN, pages->bytes, pages->pages,
                                   error);
    return tpcd_send_endpoint(s->header, sector, endpoint,
                              (tpcd_span){pages->bytes, pages->pages * TPCD_PAGE_BYTES}, s->sink,
                              error);
}

bool tpcd_encode_simulated_pages(const tpcd_header *header, const tpcd_sim_frame *frame,
                                 const tpcd_config *config, tpcd_stream_options options,
                                 tpcd_sink sink, tpcd_error *error)
{
    tpcd_piece pieces[TPCD_MAX_SECTORS];
    const uint32_t sectors = (uint32_t)tpcd_config_sectors(config);
    for (uint32_t sector = 0; sector < sectors; sector++)
        pieces[sector] = (tpcd_piece){
            .digits = frame->digits[sector], .count = frame->digit_count[sector], .sector = sector};
    stream s = {.header = header,
                .frame = frame,
                .options = options,
                .sink = sink,
                .first_orbit = header->has_first_orbit ? (uint32_t)header->first_orbit : 0,
                .writer.header = header};
    const bool sent = tpcd_encode_endpoints(header, pieces, sectors, config, options.format,
                                            (tpcd_endpoint_sink){take_endpoint, &s}, error) &&
                      (!options.time_frame || tpcd_time_frame_send(&s.writer, sink, error));
    free(s.writer.records.items);
    return sent;
}
