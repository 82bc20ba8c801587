/* Decodes one of ALICE's raw pages, and is safe for any bytes. It reads the headers of the pages
 * before and after, to count lost pages and to finish a block that is cut at the page's end. It
 * needs no other page's result, so all pages can be decoded in parallel. Pages without digits, of
 * the kinds in kinds.h, are counted and skipped, also in the search for those neighbours. */
#ifndef TPCD_CORE_STAGES_PAGES_DECODE_H
#define TPCD_CORE_STAGES_PAGES_DECODE_H

#include "core/stages/pages/formats.h"
#include "core/stages/pages/kinds.h"

/* The pages of one piece. */
typedef struct {
    const uint8_t *bytes;
    uint32_t pages, sector, first_orbit;
    const tpcd_wiring *wiring; /* or NULL */
} tpcd_page_stream;

typedef struct tpcd_page_tally {
    uint32_t digits, damaged, lost, blocks_lost;
    uint32_t unwired; /* pages that need the wiring, when there is none */
    uint32_t skipped[TPCD_SKIPPED_PAGE_KINDS];
} tpcd_page_tally;

typedef struct {
    const uint8_t *bytes, *descriptor;
    tpcd_rdh rdh;
    bool present, sound;    /* sound: its header and descriptor are valid */
    uint32_t format, flags; /* 0 on an empty page */
    uint32_t start, end;    /* of the records or blocks that start here */
} tpcd_page;

TPCD_INLINE bool tpcd_read_descriptor(tpcd_page *page)
{
    const bool dense = page->rdh.link == tpcd_format_link(TPCD_FORMAT_DENSE);
    page->end = page->rdh.used_bytes - (dense ? TPCD_DESCRIPTOR_BYTES : 0);
    const uint8_t *d = page->descriptor =
        page->bytes + (dense ? page->end : (uint32_t)TPCD_RDH_BYTES);
    const uint32_t start = tpcd_load16(d + TPCD_DESCRIPTOR_START);
    page->format = d[TPCD_DESCRIPTOR_FORMAT];
    page->start = TPCD_RDH_BYTES + TPCD_DESCRIPTOR_SHORT_BYTES;
    if (dense) {
        page->flags = d[TPCD_DESCRIPTOR_FLAGS];
        page->start = start;
        page->end -= page->flags & TPCD_PAGE_HAS_TRIGGER ? TPCD_PAGE_WORD_BYTES : 0;
    } else if (page->format == TPCD_FORMAT_CARDS) {
        page->start = TPCD_RDH_BYTES + TPCD_DESCRIPTOR_BYTES + TPCD_PAGE_WORD_BYTES * start;
    }
    return page->format >= TPCD_FORMAT_ROWS_10 && page->format <= TPCD_FORMAT_DENSE &&
           page->rdh.link == tpcd_format_link(page->format) &&
           (page->format < TPCD_FORMAT_CARDS || d[TPCD_DESCRIPTOR_MARK] == TPCD_PAGE_MARK) &&
           tpcd_load16(d + TPCD_DESCRIPTOR_UNIT) ==
               page->rdh.sector * TPCD_REGIONS + page->rdh.endpoint / 2 &&
           tpcd_load16(d + TPCD_DESCRIPTOR_SAMPLES) <= TPCD_PAGE_MAX_DIGITS &&
           page->start >= TPCD_RDH_BYTES && page->start <= page->end;
}

TPCD_INLINE tpcd_page tpcd_open_page(const tpcd_page_stream *stream, uint32_t index)
{
    tpcd_page page;
    memset(&page, 0, sizeof page);
    page.present = index < stream->pages;
    if (!page.present)
        return page;
    page.bytes = stream->bytes + (size_t)index * TPCD_PAGE_BYTES;
    page.rdh = tpcd_read_rdh(page.bytes);
    page.sound = page.rdh.valid && page.rdh.sector == stream->sector &&
                 page.rdh.orbit - stream->first_orbit < TPCD_MAX_ORBITS &&
                 (page.rdh.used_bytes == TPCD_RDH_BYTES || tpcd_read_descriptor(&page));
    return page;
}

TPCD_INLINE tpcd_page_kind tpcd_kind_at(const tpcd_page_stream *stream, uint32_t index)
{
    return tpcd_kind_of_page(stream->bytes + (size_t)index * TPCD_PAGE_BYTES);
}

/* `step` is 1 or -1. */
TPCD_INLINE tpcd_page tpcd_open_neighbour(const tpcd_page_stream *stream, uint32_t index, int step)
{
    do
        index += (uint32_t)step;
    while (index < stream->pages && tpcd_kind_at(stream, index) != TPCD_PAGE_DIGITS);
    return tpcd_open_page(stream, index);
}

TPCD_INLINE bool tpcd_has_remainder(const tpcd_page *page)
{
    return page->format == TPCD_FORMAT_DENSE && page->start > TPCD_RDH_BYTES;
}

TPCD_INLINE bool tpcd_leaves_orbit_open(const tpcd_page *page)
{
    return page->format == TPCD_FORMAT_DENSE && !(page->flags & TPCD_PAGE_HAS_TRIGGER);
}

/* Whether the endpoint has nothing on that side of the page. A damaged page is counted as such. */
TPCD_INLINE bool tpcd_ends_endpoint(const tpcd_page *page, const tpcd_page *neighbour)
{
    return !neighbour->present ||
           (neighbour->sound && neighbour->rdh.endpoint != page->rdh.endpoint);
}

/* The number of pages lost just before this one, by the headers' counters. It is 1 where a loss is
 * certain but its size is not. */
TPCD_INLINE uint32_t tpcd_lost_before(const tpcd_page_stream *stream, const tpcd_page *page,
                                      uint32_t index)
{
    const tpcd_page before = tpcd_open_neighbour(stream, index, -1);
    if (tpcd_ends_endpoint(page, &before))
        return page->rdh.orbit != stream->first_orbit || tpcd_has_remainder(page);
    if (!before.sound)
        return 0;
    if (before.rdh.orbit == page->rdh.orbit) {
        const uint32_t skipped = (uint16_t)(page->rdh.counter - before.rdh.counter - 1);
        return skipped <= UINT8_MAX ? skipped : 1;
    }
    /* Only the packet counter runs on from orbit to orbit. One that stands still is unused. */
    const uint32_t step = (uint8_t)(page->rdh.packet - before.rdh.packet);
    return step > 1 ? step - 1 : tpcd_leaves_orbit_open(&before) || tpcd_has_remainder(page);
}

/* How many bytes of a block that is cut at this page's end the next page holds. */
TPCD_INLINE uint32_t tpcd_remainder_bytes(const tpcd_page *page, const tpcd_page *next)
{
    const bool follows = next->sound && tpcd_has_remainder(next) &&
                         next->rdh.endpoint == page->rdh.endpoint &&
                         next->rdh.orbit == page->rdh.orbit &&
                         next->rdh.counter == (uint16_t)(page->rdh.counter + 1);
    return follows ? next->start - TPCD_RDH_BYTES : 0;
}

/* False if the block cannot be had, which leaves the page's other digits as they are. */
TPCD_INLINE bool tpcd_read_cut_block(tpcd_payload *p, const tpcd_page *next,
                                     uint32_t remainder_bytes)
{
    if (!remainder_bytes)
        return false;
    const tpcd_remainder rest = {next->bytes + TPCD_RDH_BYTES, p->end};
    tpcd_payload joined = *p;
    joined.end += remainder_bytes;
    if (!tpcd_read_dense_block(&joined, rest) || joined.count != p->capacity)
        return false;
    p->count = joined.count;
    return true;
}

/* decode_avx2.c has forms of its own, which may write a few digits beyond the capacity. */
#ifndef TPCD_READ_WHOLE_DENSE_BLOCK
#define TPCD_READ_ROWS tpcd_read_rows
#define TPCD_READ_WHOLE_DENSE_BLOCK(p) tpcd_read_whole_dense_block(p)
#endif

/* A payload is a row of *units*: the records of formats 1 and 2, or the others' whole blocks. Where
 * one begins shows only once those before it are read. So a first reading leaves bookmarks, from
 * which the page's parts can be read side by side. */
enum { TPCD_PAGE_PARTS = 32 };

typedef struct {
    uint16_t at, digits;
} tpcd_bookmark;

TPCD_INLINE bool tpcd_is_cut(const tpcd_page *page)
{
    return page->flags & TPCD_PAGE_CONTINUES;
}

/* Negative in a damaged page. */
TPCD_INLINE int32_t tpcd_units_of(const tpcd_page *page)
{
    return page->format <= TPCD_FORMAT_ROWS_12
               ? page->descriptor[TPCD_DESCRIPTOR_SPAN]
               : (int32_t)tpcd_load16(page->descriptor + TPCD_DESCRIPTOR_BLOCKS) -
                     tpcd_is_cut(page);
}

TPCD_INLINE bool tpcd_read_part(tpcd_payload *p, const tpcd_page *page, uint32_t part,
                                uint32_t parts)
{
    const uint32_t crossing = tpcd_load16(page->descriptor + TPCD_DESCRIPTOR_CROSSING);
    const uint32_t units = (uint32_t)tpcd_units_of(page);
    const uint32_t first = units * part / parts, count = units * (part + 1) / parts - first;
    if (page->format <= TPCD_FORMAT_ROWS_12)
        return TPCD_READ_ROWS(p, page->format, crossing + first * TPCD_BIN_CROSSINGS, count);
    for (uint32_t left = count; left > 0; left--)
        if (!(page->format == TPCD_FORMAT_CARDS ? tpcd_read_card_block(p, crossing)
                                                : TPCD_READ_WHOLE_DENSE_BLOCK(p)))
            return false;
    return true;
}

/* Reads everything but a block that is cut at the page's end. False if the page is damaged. */
TPCD_INLINE bool tpcd_read_payload(tpcd_payload *p, const tpcd_page *page, tpcd_bookmark *bookmarks)
{
    const uint32_t parts = bookmarks ? TPCD_PAGE_PARTS : 1;
    bool sound = tpcd_units_of(page) >= 0;
    for (uint32_t part = 0; sound && part < parts; part++) {
        const tpcd_bookmark here = {(uint16_t)p->at, (uint16_t)p->count};
        if (bookmarks)
            bookmarks[part] = here;
        sound = tpcd_read_part(p, page, part, parts);
    }
    return sound;
}

TPCD_INLINE tpcd_payload tpcd_payload_of(const tpcd_page_stream *stream, const tpcd_page *page,
                                         tpcd_digit *digits, uint32_t capacity)
{
    const tpcd_payload p = {page->bytes,
                            page->start,
                            page->end,
                            page->rdh.endpoint,
                            (page->rdh.orbit - stream->first_orbit) * TPCD_ORBIT_CROSSINGS,
                            stream->wiring,
                            digits,
                            0,
                            capacity};
    return p;
}

/* Writes at most `capacity` digits, of which the tally's count are good. Either `capacity` is
 * TPCD_PAGE_MAX_DIGITS, or it is the count from an earlier call and the tally is of no use.
 * `digits` and `bookmarks` may be NULL. */
TPCD_INLINE tpcd_page_tally tpcd_read_page(const tpcd_page_stream *stream, uint32_t index,
                                           tpcd_digit *digits, uint32_t capacity,
                                           tpcd_bookmark *bookmarks)
{
    const tpcd_page_kind kind = tpcd_kind_at(stream, index);
    if (kind != TPCD_PAGE_DIGITS) {
        tpcd_page_tally skipped = {0, 0, 0, 0, 0, {0}};
        skipped.skipped[kind] = 1;
        return skipped;
    }
    const tpcd_page page = tpcd_open_page(stream, index);
    tpcd_page_tally tally = {0, !page.sound, 0, 0, 0, {0}};
    if (!page.sound)
        return tally;
    tally.lost = tpcd_lost_before(stream, &page, index);
    tally.unwired = page.format >= TPCD_FORMAT_CARDS && !stream->wiring;
    if (!page.format || tally.unwired)
        return tally;

    const uint32_t samples = tpcd_load16(page.descriptor + TPCD_DESCRIPTOR_SAMPLES);
    tpcd_payload p = tpcd_payload_of(stream, &page, digits, TPCD_MIN(samples, capacity));
    const bool cut = tpcd_is_cut(&page);
    const tpcd_page next = tpcd_open_neighbour(stream, index, 1);
    tally.lost += tpcd_ends_endpoint(&page, &next) && (cut || tpcd_leaves_orbit_open(&page));
    const uint32_t remainder_bytes = tpcd_remainder_bytes(&page, &next);
    tally.damaged = !tpcd_read_payload(&p, &page, bookmarks) || (!cut && p.count != samples);
    tally.blocks_lost = !tally.damaged && cut && !tpcd_read_cut_block(&p, &next, remainder_bytes);
    tally.digits = tally.damaged ? 0 : p.count;
    return tally;
}

TPCD_INLINE tpcd_page_tally tpcd_decode_page(const tpcd_page_stream *stream, uint32_t index,
                                             tpcd_digit *digits, uint32_t capacity)
{
    return tpcd_read_page(stream, index, digits, capacity, NULL);
}

/* Writes one part of a page in which a first reading found `count` digits, at least one. It leaves
 * format 4 to dense.h. */
TPCD_INLINE void tpcd_decode_part(const tpcd_page_stream *stream, uint32_t index, uint32_t part,
                                  tpcd_bookmark start, tpcd_digit *digits, uint32_t count)
{
    const tpcd_page page = tpcd_open_page(stream, index);
    if (!page.format || page.format >= TPCD_FORMAT_DENSE)
        return;
    tpcd_payload p = tpcd_payload_of(stream, &page, digits, count);
    p.at = start.at;
    p.count = start.digits;
    tpcd_read_part(&p, &page, part, TPCD_PAGE_PARTS);
}

#endif
