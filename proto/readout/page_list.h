/* Finds the zero-suppressed pages in the readout's stream, and makes `digits` messages of them: one
 * for each endpoint of a frame. The pages are borrowed until their message is made. */
#ifndef TPCD_PROTO_READOUT_PAGE_LIST_H
#define TPCD_PROTO_READOUT_PAGE_LIST_H

#include "core/base/array.h"
#include "core/stages/pages/kinds.h"
#include "proto/readout/paged.h"

#define TPCD_NO_ENDPOINT UINT32_MAX

/* What dumps and time-frame files have held. */
typedef struct {
    uint64_t frames, frames_without_pages;
    uint64_t pages; /* zero-suppressed ones */
    uint64_t skipped[TPCD_SKIPPED_PAGE_KINDS];
    uint64_t other_records; /* of time-frame files, that hold no pages */
    uint64_t early;         /* pages left out, since they come before a dump's first orbit */
    /* Cut pages, and stretches with no header, in pages of 8,192 bytes. Each goes with the page
     * before it, and is counted as damaged when that is decoded. */
    uint64_t unreadable;
} tpcd_stream_totals;

typedef struct {
    const uint8_t *bytes;
    size_t position;   /* in the stream */
    uint32_t size;     /* 0 for an unreadable page */
    uint32_t endpoint; /* counted through all sectors */
    uint32_t orbit, frame;
} tpcd_listed_page;

/* Starts as zeros but for `totals`. The caller frees `pages.items`. */
typedef struct {
    tpcd_stream_totals *totals;
    TPCD_ARRAY(tpcd_listed_page) pages;
    size_t sent; /* of the pages */
    size_t readable_pages;
    uint64_t bytes, unreadable_bytes;
    tpcd_span first_unreadable;
} tpcd_page_list;

void tpcd_page_list_clear(tpcd_page_list *list);

/* Adds pages that follow one another, of any links and detectors. Unreadable bytes before the first
 * zero-suppressed page count against `endpoint`, which may be TPCD_NO_ENDPOINT. */
bool tpcd_page_list_add(tpcd_page_list *list, tpcd_span stream, uint32_t endpoint,
                        tpcd_error *error);

/* Fails, and says what the bytes look like, if over half of those that were added are unreadable.
 */
bool tpcd_page_list_check(const tpcd_page_list *list, tpcd_error *error);

/* Gives each page its frame, and leaves out those before the first orbit. */
void tpcd_page_list_cut(tpcd_page_list *list, uint32_t first_orbit, uint32_t orbits);

/* By frame and endpoint. An endpoint's pages keep their order. */
void tpcd_page_list_sort(tpcd_page_list *list);

/* After the sort: the message of the endpoint that the first unsent page is of. */
bool tpcd_page_list_take(tpcd_page_list *list, const tpcd_header *header, tpcd_bytes **bytes,
                         tpcd_error *error);

/* The distance from a page with a valid header to the next. */
size_t tpcd_page_distance(const uint8_t *page);

#endif
