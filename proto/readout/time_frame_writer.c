#include "proto/readout/time_frame_writer.h"

#include <inttypes.h>

enum { HEADER_VERSION = 3 };

static void store32(uint8_t *to, uint32_t value)
{
    memcpy(to, &value, sizeof value);
}

static void store_text(uint8_t *to, const char *text)
{
    for (; *text; text++)
        *to++ = (uint8_t)*text;
}

static void write_header(uint8_t *to, const tpcd_header *frame, const char *origin,
                         const char *description, uint32_t specification, uint64_t payload_bytes)
{
    memset(to, 0, TPCD_O2_HEADER_BYTES);
    store_text(to + TPCD_O2_MAGIC, TPCD_O2_MAGIC_TEXT);
    store32(to + TPCD_O2_HEADER_SIZE, TPCD_O2_HEADER_BYTES);
    store32(to + TPCD_O2_VERSION, HEADER_VERSION);
    store_text(to + TPCD_O2_TYPE, TPCD_O2_TYPE_TEXT);
    store_text(to + TPCD_O2_SERIALISATION, "NONE");
    store_text(to + TPCD_O2_DESCRIPTION, description);
    store_text(to + TPCD_O2_ORIGIN, origin);
    store32(to + TPCD_O2_SPLIT_PARTS, 1);
    store_text(to + TPCD_O2_PAYLOAD_SERIALISATION, "NONE");
    store32(to + TPCD_O2_SPECIFICATION, specification);
    memcpy(to + TPCD_O2_PAYLOAD_SIZE, &payload_bytes, sizeof payload_bytes);
    store32(to + TPCD_O2_FIRST_ORBIT, (uint32_t)frame->first_orbit);
    store32(to + TPCD_O2_COUNTER, (uint32_t)frame->frame);
    store32(to + TPCD_O2_RUN, frame->run);
}

bool tpcd_time_frame_add(tpcd_time_frame_writer *writer, const char *origin, const uint8_t *pages,
                         size_t count, tpcd_error *error)
{
    if (!TPCD_RESERVE(writer->records, TPCD_O2_HEADER_BYTES + count * TPCD_PAGE_BYTES))
        return TPCD_FAIL_NO_MEMORY(error, "a time frame of over %zu bytes", writer->records.count);
    uint8_t *header = writer->records.items + writer->records.count;
    uint8_t *payload = header + TPCD_O2_HEADER_BYTES, *next = payload;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *page = pages + i * TPCD_PAGE_BYTES;
        const tpcd_rdh rdh = tpcd_read_rdh(page);
        memcpy(next, page, rdh.used_bytes);
        memcpy(next + TPCD_RDH_DISTANCE, page + TPCD_RDH_USED, sizeof(uint16_t));
        if (tpcd_kind_of_page(page) == TPCD_PAGE_DIGITS) {
            next[TPCD_RDH_SOURCE] = TPCD_SOURCE_TPC;
            writer->last_orbit =
                TPCD_MAX(writer->last_orbit, rdh.orbit - (uint32_t)writer->header->first_orbit);
        }
        next += rdh.used_bytes;
    }
    write_header(header, writer->header, origin, TPCD_O2_RAW_DESCRIPTION,
                 tpcd_load16(pages + TPCD_RDH_FEE), (uint64_t)(next - payload));
    writer->records.count += (size_t)(next - header);
    return true;
}

bool tpcd_time_frame_send(tpcd_time_frame_writer *writer, tpcd_sink sink, tpcd_error *error)
{
    const tpcd_header *frame = writer->header;
    if (frame->has_scale)
        return tpcd_fail(error,
                         "frame %" PRIu64 " has a `distortion_scale`, for which a time-frame file "
                         "has no place: write messages instead",
                         frame->frame);
    const tpcd_o2_timing timing = {frame->bins, frame->triggered,
                                   frame->triggered ? frame->time0 : 0};
    const bool needs_timing =
        frame->triggered || tpcd_bins_of_orbits(writer->last_orbit + 1) != frame->bins;
    uint8_t meta_header[TPCD_O2_HEADER_BYTES], index_header[TPCD_O2_HEADER_BYTES];
    uint8_t timing_header[TPCD_O2_HEADER_BYTES];
    /* With no time of writing, so that a seed gives the same bytes. */
    tpcd_o2_meta meta = {.version = TPCD_O2_META_VERSION};
    write_header(meta_header, frame, "FLP", TPCD_O2_META_DESCRIPTION, 0, sizeof meta);
    write_header(index_header, frame, "FLP", TPCD_O2_INDEX_DESCRIPTION, 0, 0);
    write_header(timing_header, frame, TPCD_O2_TIMING_ORIGIN, TPCD_O2_TIMING_DESCRIPTION, 0,
                 sizeof timing);
    const tpcd_span spans[] = {{meta_header, sizeof meta_header},
                               {&meta, sizeof meta},
                               {index_header, sizeof index_header},
                               {writer->records.items, writer->records.count},
                               {timing_header, needs_timing ? sizeof timing_header : 0},
                               {&timing, needs_timing ? sizeof timing : 0}};
    for (size_t i = 0; i < TPCD_LENGTH(spans); i++)
        meta.frame_bytes += spans[i].size;
    return sink.take(sink.context,
                     &(tpcd_outgoing){NULL, spans, TPCD_LENGTH(spans), meta.frame_bytes}, error);
}
