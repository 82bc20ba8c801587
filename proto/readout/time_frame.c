#include "proto/readout/time_frame.h"

#include <inttypes.h>
#include <math.h>

#include "proto/readout/file_kinds.h"

enum {
    MAGIC_BYTES = 4,
    TYPE_BYTES = 8,
    DESCRIPTION_BYTES = 16,
    ORIGIN_BYTES = 4,
    LEAST_HEADER_BYTES = 16,
    MAX_STACK_BYTES = 16384,
    ANOTHER_HEADER_FOLLOWS = 1,
};

static const uint32_t UNKNOWN_ORBIT = UINT32_MAX;

typedef struct {
    const uint8_t *header;
    uint32_t header_bytes; /* of the first of its stack */
    tpcd_span payload;     /* as far as it is there */
    uint64_t size;         /* of the whole, or what is known of that */
} record;

static bool has_text(const uint8_t *field, const char *text, size_t field_bytes)
{
    return strncmp((const char *)field, text, field_bytes) == 0;
}

/* A record that is cut in its payload still gets its `header`. */
static tpcd_read_status read_record(const uint8_t *bytes, size_t size, record *r)
{
    *r = (record){0};
    size_t at = 0;
    for (bool more = true; more;) {
        const size_t least = at ? LEAST_HEADER_BYTES : TPCD_O2_FIRST_ORBIT;
        if (size - at >= MAGIC_BYTES && !has_text(bytes + at, TPCD_O2_MAGIC_TEXT, MAGIC_BYTES))
            return TPCD_READ_INVALID;
        r->size = at + least;
        if (r->size > size)
            return TPCD_READ_CUT;
        const uint32_t header_bytes = tpcd_load32(bytes + at + TPCD_O2_HEADER_SIZE);
        more = tpcd_load32(bytes + at + TPCD_O2_FLAGS) & ANOTHER_HEADER_FOLLOWS;
        if (header_bytes < least || header_bytes > MAX_STACK_BYTES - at ||
            !has_text(bytes + TPCD_O2_TYPE, TPCD_O2_TYPE_TEXT, TYPE_BYTES))
            return TPCD_READ_INVALID;
        r->size = at += header_bytes;
        if (r->size > size)
            return TPCD_READ_CUT;
    }
    uint64_t payload_bytes;
    memcpy(&payload_bytes, bytes + TPCD_O2_PAYLOAD_SIZE, sizeof payload_bytes);
    if (payload_bytes > INT64_MAX)
        return TPCD_READ_INVALID;
    *r = (record){bytes,
                  tpcd_load32(bytes + TPCD_O2_HEADER_SIZE),
                  {bytes + at, TPCD_MIN(payload_bytes, size - at)},
                  at + payload_bytes};
    return r->size > size ? TPCD_READ_CUT : TPCD_READ_OK;
}

static bool is_described(const record *r, const char *description)
{
    return has_text(r->header + TPCD_O2_DESCRIPTION, description, DESCRIPTION_BYTES);
}

static bool comes_from(const record *r, const char *origin)
{
    return has_text(r->header + TPCD_O2_ORIGIN, origin, ORIGIN_BYTES);
}

tpcd_read_status tpcd_time_frame_size(tpcd_span head, uint64_t *size, tpcd_error *error)
{
    record r;
    tpcd_o2_meta meta = {0};
    tpcd_read_status status = read_record(head.data, head.size, &r);
    *size = r.size;
    if (r.header &&
        (!is_described(&r, TPCD_O2_META_DESCRIPTION) || r.size > MAX_STACK_BYTES + sizeof meta))
        status = TPCD_READ_INVALID;
    if (status == TPCD_READ_OK && r.payload.size >= sizeof meta)
        memcpy(&meta, r.payload.data, sizeof meta);

    if (status == TPCD_READ_CUT)
        tpcd_fail(error, "the time frame that starts here is cut short in its first record");
    else if (status == TPCD_READ_INVALID)
        tpcd_fail(error, "a time frame must start here, with a %s record, and this looks like %s",
                  TPCD_O2_META_DESCRIPTION, tpcd_looks_like(head));
    else if (meta.version != TPCD_O2_META_VERSION)
        tpcd_fail(error, "the time frame has version %" PRIu64 ", and this tpcd reads version %d",
                  meta.version, TPCD_O2_META_VERSION);
    else if (meta.frame_bytes < r.size)
        tpcd_fail(error, "the time frame states a size of only %" PRIu64 " bytes",
                  meta.frame_bytes);
    else {
        *size = meta.frame_bytes;
        return TPCD_READ_OK;
    }
    return status == TPCD_READ_CUT ? status : TPCD_READ_INVALID;
}

/* Boyer and Moore's majority vote, so that one damaged header cannot move or rename the frame. */
typedef struct {
    bool cast;
    uint32_t leader;
    size_t lead;
} majority;

static void vote(majority *m, uint32_t value)
{
    m->cast = true;
    m->leader = m->lead ? m->leader : value;
    m->lead = value == m->leader ? m->lead + 1 : m->lead - 1;
}

typedef struct {
    tpcd_page_list *list;
    majority first_orbit, counter, run;
    tpcd_o2_timing timing;
} contents;

/* Older headers end before some of the fields. Version 2 has padding where the counter is. */
static void note_identity(contents *c, const record *r)
{
    if (r->header_bytes >= TPCD_O2_COUNTER &&
        tpcd_load32(r->header + TPCD_O2_FIRST_ORBIT) != UNKNOWN_ORBIT)
        vote(&c->first_orbit, tpcd_load32(r->header + TPCD_O2_FIRST_ORBIT));
    if (r->header_bytes >= TPCD_O2_RUN + sizeof(uint32_t)) {
        vote(&c->counter, tpcd_load32(r->header + TPCD_O2_COUNTER));
        vote(&c->run, tpcd_load32(r->header + TPCD_O2_RUN));
    }
}

/* The sub-specification of the TPC's records is their FEE id, as a rule. */
static uint32_t stated_endpoint(const record *r)
{
    const uint32_t fee = tpcd_load32(r->header + TPCD_O2_SPECIFICATION);
    const uint32_t endpoint = fee >> TPCD_FEE_LINK_BITS;
    return tpcd_link_has_digits(fee % (1U << TPCD_FEE_LINK_BITS)) &&
                   endpoint < TPCD_PAGE_SECTORS * TPCD_ENDPOINTS
               ? endpoint
               : TPCD_NO_ENDPOINT;
}

static uint64_t count_pages(tpcd_span payload)
{
    const uint8_t *bytes = payload.data;
    uint64_t pages = 0;
    for (size_t at = 0; at + TPCD_RDH_BYTES <= payload.size && tpcd_is_rdh(bytes + at); pages++)
        at += tpcd_page_distance(bytes + at);
    return pages;
}

static bool take_record(contents *c, const record *r, bool cut, tpcd_error *error)
{
    const bool raw = is_described(r, TPCD_O2_RAW_DESCRIPTION);
    if (raw && comes_from(r, TPCD_O2_TPC_ORIGIN)) {
        static const uint8_t stump[1];
        const uint64_t unreadable = c->list->unreadable_bytes;
        note_identity(c, r);
        if (!tpcd_page_list_add(c->list, r->payload, stated_endpoint(r), error))
            return false;
        /* A cut between two pages must mark their sector too. */
        return !cut || c->list->unreadable_bytes > unreadable ||
               tpcd_page_list_add(c->list, (tpcd_span){stump, sizeof stump}, stated_endpoint(r),
                                  error);
    }
    if (is_described(r, TPCD_O2_TIMING_DESCRIPTION) && comes_from(r, TPCD_O2_TIMING_ORIGIN) &&
        r->payload.size >= sizeof c->timing) {
        memcpy(&c->timing, r->payload.data, sizeof c->timing);
    } else if (!is_described(r, TPCD_O2_META_DESCRIPTION) &&
               !is_described(r, TPCD_O2_INDEX_DESCRIPTION)) {
        const uint64_t pages = raw ? count_pages(r->payload) : 0;
        c->list->totals->skipped[TPCD_PAGE_FOREIGN] += pages;
        c->list->totals->other_records += pages == 0;
    }
    return true;
}

static uint32_t first_orbit_of(const contents *c)
{
    if (c->first_orbit.cast)
        return c->first_orbit.leader;
    const tpcd_listed_page *pages = c->list->pages.items;
    majority starts = {0};
    for (size_t i = 0; i < c->list->pages.count; i++)
        if (pages[i].size && (i == 0 || pages[i].endpoint != pages[i - 1].endpoint))
            vote(&starts, pages[i].orbit);
    return starts.leader;
}

/* The format does not state a frame's length, so it ends with the last orbit that has a page. */
static uint32_t bins_of(const contents *c, uint32_t first_orbit)
{
    if (c->timing.bins >= 1 && c->timing.bins <= TPCD_MAX_BINS)
        return c->timing.bins;
    uint32_t last = 0;
    for (size_t i = 0; i < c->list->pages.count; i++) {
        const tpcd_listed_page *page = &c->list->pages.items[i];
        if (page->size && page->orbit - first_orbit < TPCD_MAX_ORBITS)
            last = TPCD_MAX(last, page->orbit - first_orbit);
    }
    return TPCD_MIN(tpcd_bins_of_orbits(last + 1), (uint32_t)TPCD_MAX_BINS);
}

static void describe(const contents *c, tpcd_header *header)
{
    const uint32_t first_orbit = first_orbit_of(c);
    const bool triggered = c->timing.triggered && fabsf(c->timing.time0) <= TPCD_MAX_BINS;
    *header = (tpcd_header){.run = c->run.leader,
                            .frame = c->counter.cast ? c->counter.leader : header->frame,
                            .bins = bins_of(c, first_orbit),
                            .has_first_orbit = true,
                            .first_orbit = first_orbit,
                            .triggered = triggered,
                            .time0 = triggered ? c->timing.time0 : 0};
}

static size_t bytes_before_next_magic(const uint8_t *bytes, size_t size)
{
    const uint8_t *next = memmem(bytes + 1, size - 1, TPCD_O2_MAGIC_TEXT, MAGIC_BYTES);
    return next ? (size_t)(next - bytes) : size;
}

bool tpcd_time_frame_read(tpcd_span bytes, uint64_t offset, tpcd_page_list *list,
                          tpcd_time_frame *frame, tpcd_error *error)
{
    contents c = {.list = list};
    bool sound = true;
    size_t at = 0;
    while (at < bytes.size) {
        const uint8_t *start = (const uint8_t *)bytes.data + at;
        record r;
        const tpcd_read_status status = read_record(start, bytes.size - at, &r);
        if (at > 0 && r.header && is_described(&r, TPCD_O2_META_DESCRIPTION)) {
            sound = sound && tpcd_fail(error, "byte %" PRIu64 ": a time frame starts in another",
                                       offset + at);
            break;
        }
        const size_t step =
            status == TPCD_READ_OK ? r.size : bytes_before_next_magic(start, bytes.size - at);
        if (status != TPCD_READ_OK && sound)
            sound = tpcd_fail(error, "byte %" PRIu64 ": %s", offset + at,
                              status == TPCD_READ_CUT ? "a record goes past its time frame's end"
                                                      : "a record's header is damaged");
        if (r.header) {
            const size_t stack_bytes = (size_t)((const uint8_t *)r.payload.data - start);
            r.payload.size = step - TPCD_MIN(step, stack_bytes);
            if (!take_record(&c, &r, status != TPCD_READ_OK, error)) {
                tpcd_page_list_clear(list);
                frame->bytes = bytes.size;
                return false;
            }
        }
        at += step;
    }
    frame->bytes = at;
    tpcd_page_list_sort(list);
    describe(&c, &frame->header);
    tpcd_error cause;
    if (sound && !tpcd_page_list_check(list, &cause))
        sound = tpcd_fail(error, "byte %" PRIu64 ": in the TPC's records of this time frame, %s",
                          offset, cause.text);
    if (!list->readable_pages)
        tpcd_page_list_clear(list);
    return sound;
}
