#include "proto/page_dump.h"

#include <stdlib.h>

typedef struct {
    uint32_t frame, source; /* sector * TPCD_ENDPOINTS + endpoint */
    const uint8_t *bytes;
    uint32_t size; /* 0 for an unreadable page */
} entry;

typedef struct {
    tpcd_dump_options options;
    entry *entries;
    size_t count, room;
    tpcd_page_buffer buffer;
} listing;

static bool append(listing *l, entry e)
{
    if (l->count == l->room) {
        entry *grown = realloc(l->entries, (2 * l->room + 1) * sizeof *grown);
        if (!grown)
            return false;
        l->entries = grown;
        l->room = 2 * l->room + 1;
    }
    l->entries[l->count++] = e;
    return true;
}

/* A page takes the distance that its header gives, or a whole page's bytes if that is 0. */
static bool list_pages(listing *l, tpcd_span dump, tpcd_dump_totals *totals)
{
    for (size_t at = 0, step; at < dump.size; at += step, totals->pages++) {
        const uint8_t *page = (const uint8_t *)dump.data + at;
        const tpcd_rdh rdh = dump.size - at >= TPCD_RDH_BYTES ? tpcd_read_rdh(page) : (tpcd_rdh){0};
        const uint32_t distance = rdh.valid ? tpcd_load16(page + TPCD_RDH_DISTANCE) : 0;
        step = distance >= rdh.used_bytes && rdh.valid ? distance : TPCD_PAGE_BYTES;
        if (!rdh.valid || rdh.used_bytes > dump.size - at) {
            totals->unreadable++;
            const entry *last = l->count ? &l->entries[l->count - 1] : NULL;
            if (last && !append(l, (entry){last->frame, last->source, page, 0}))
                return false;
            continue;
        }
        if (!l->options.has_first_orbit)
            l->options.first_orbit = rdh.orbit;
        l->options.has_first_orbit = true;
        const uint32_t orbit = rdh.orbit - l->options.first_orbit; /* the counter may wrap */
        if (orbit > INT32_MAX)
            totals->early++;
        else if (!append(l,
                         (entry){orbit / l->options.orbits,
                                 rdh.sector * TPCD_ENDPOINTS + rdh.endpoint, page, rdh.used_bytes}))
            return false;
    }
    return true;
}

static int by_frame_and_source(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->frame != b->frame)
        return a->frame < b->frame ? -1 : 1;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static bool send_source(listing *l, const entry *first, size_t count, tpcd_sink sink,
                        tpcd_error *error)
{
    if (count > l->buffer.room) {
        free(l->buffer.bytes);
        l->buffer = (tpcd_page_buffer){malloc(count * TPCD_PAGE_BYTES), 0, count};
    }
    if (!l->buffer.bytes)
        return tpcd_fail(error, "out of memory for %zu pages", count);
    for (size_t i = 0; i < count; i++) {
        uint8_t *page =
            memcpy(l->buffer.bytes + i * TPCD_PAGE_BYTES, first[i].bytes, first[i].size);
        memset(page + first[i].size, 0, TPCD_PAGE_BYTES - first[i].size);
    }
    const uint32_t crossings = l->options.orbits * TPCD_ORBIT_CROSSINGS;
    const tpcd_header header = {.run = l->options.run,
                                .frame = first->frame,
                                .bins = (crossings + TPCD_BIN_CROSSINGS - 1) / TPCD_BIN_CROSSINGS,
                                .has_first_orbit = true,
                                .first_orbit = l->options.first_orbit +
                                               (uint64_t)first->frame * l->options.orbits};
    return tpcd_send_endpoint(&header, first->source / TPCD_ENDPOINTS,
                              first->source % TPCD_ENDPOINTS,
                              (tpcd_span){l->buffer.bytes, count * TPCD_PAGE_BYTES}, sink, error);
}

bool tpcd_send_dump(tpcd_span dump, const tpcd_dump_options *options, tpcd_sink sink,
                    tpcd_dump_totals *totals, tpcd_error *error)
{
    listing l = {.options = *options};
    *totals = (tpcd_dump_totals){0};
    bool sent =
        list_pages(&l, dump, totals) || tpcd_fail(error, "out of memory for a list of pages");
    if (sent && !l.count)
        sent = tpcd_fail(error, totals->early ? "all pages come before the first orbit"
                                              : "the input holds no raw page of the TPC");
    if (sent && l.entries)
        qsort(l.entries, l.count, sizeof *l.entries, by_frame_and_source);
    for (size_t first = 0, end = 0; sent && first < l.count; first = end) {
        const entry *e = &l.entries[first];
        while (end < l.count && l.entries[end].frame == e->frame &&
               l.entries[end].source == e->source)
            end++;
        totals->frames += first == 0 || e[-1].frame != e->frame;
        sent = send_source(&l, e, end - first, sink, error);
    }
    free(l.buffer.bytes);
    free(l.entries);
    return sent;
}
