#include "proto/readout/page_list.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/readout/file_kinds.h"

void tpcd_page_list_clear(tpcd_page_list *list)
{
    *list = (tpcd_page_list){.totals = list->totals, .pages = list->pages};
    list->pages.count = 0;
}

static bool append(tpcd_page_list *list, tpcd_listed_page page, tpcd_error *error)
{
    if (!TPCD_RESERVE(list->pages, 1))
        return TPCD_FAIL_NO_MEMORY(error, "a list of %zu pages", list->pages.count);
    page.position = list->pages.count;
    list->pages.items[list->pages.count++] = page;
    return true;
}

size_t tpcd_page_distance(const uint8_t *page)
{
    const uint32_t distance = tpcd_load16(page + TPCD_RDH_DISTANCE);
    return distance >= tpcd_load16(page + TPCD_RDH_USED) ? distance : TPCD_PAGE_BYTES;
}

/* Stricter than tpcd_is_rdh, since it is tried at every byte of a damaged stretch. */
static bool is_surely_rdh(const uint8_t *page)
{
    const uint32_t distance = tpcd_load16(page + TPCD_RDH_DISTANCE);
    const uint32_t used = tpcd_load16(page + TPCD_RDH_USED);
    return tpcd_is_rdh(page) && page[TPCD_RDH_VERSION] <= TPCD_RDH_LATEST_VERSION &&
           tpcd_load16(page + TPCD_RDH_RESERVED) == 0 && page[TPCD_RDH_STOP] <= 1 &&
           (distance == 0 || distance == used || distance == TPCD_PAGE_BYTES);
}

static size_t bytes_before_next_header(const uint8_t *bytes, size_t size)
{
    for (size_t at = 1; at + TPCD_RDH_BYTES <= size; at++)
        if (bytes[at + TPCD_RDH_SIZE] == TPCD_RDH_BYTES && is_surely_rdh(bytes + at))
            return at;
    return size;
}

static bool add_unreadable(tpcd_page_list *list, tpcd_span bytes, tpcd_listed_page neighbour,
                           tpcd_error *error)
{
    if (!list->unreadable_bytes)
        list->first_unreadable = bytes;
    list->unreadable_bytes += bytes.size;
    list->totals->unreadable += (bytes.size + TPCD_PAGE_BYTES - 1) / TPCD_PAGE_BYTES;
    neighbour.size = 0;
    for (size_t at = 0; neighbour.endpoint != TPCD_NO_ENDPOINT && at < bytes.size;
         at += TPCD_PAGE_BYTES)
        if (!append(list, neighbour, error))
            return false;
    return true;
}

bool tpcd_page_list_add(tpcd_page_list *list, tpcd_span stream, uint32_t endpoint,
                        tpcd_error *error)
{
    tpcd_listed_page latest = {.endpoint = endpoint};
    list->bytes += stream.size;
    for (size_t at = 0, step; at < stream.size; at += step) {
        const uint8_t *page = (const uint8_t *)stream.data + at;
        const size_t left = stream.size - at;
        const bool headed = left >= TPCD_RDH_BYTES && tpcd_is_rdh(page);
        const bool whole = headed && tpcd_load16(page + TPCD_RDH_USED) <= left;
        const tpcd_page_kind kind = whole ? tpcd_kind_of_page(page) : TPCD_PAGE_DIGITS;
        const tpcd_rdh rdh = headed ? tpcd_read_rdh(page) : (tpcd_rdh){0};
        if (kind != TPCD_PAGE_DIGITS) {
            list->totals->skipped[kind]++;
            step = tpcd_page_distance(page);
            continue;
        }
        if (rdh.valid && tpcd_link_has_digits(rdh.link))
            latest = (tpcd_listed_page){.bytes = page,
                                        .size = rdh.used_bytes,
                                        .endpoint = rdh.sector * TPCD_ENDPOINTS + rdh.endpoint,
                                        .orbit = rdh.orbit};
        const bool readable = whole && rdh.valid;
        step = readable ? tpcd_page_distance(page) : bytes_before_next_header(page, left);
        list->readable_pages += readable;
        list->totals->pages += readable;
        if (!(readable ? append(list, latest, error)
                       : add_unreadable(list, (tpcd_span){page, step}, latest, error)))
            return false;
    }
    return true;
}

bool tpcd_page_list_check(const tpcd_page_list *list, tpcd_error *error)
{
    return 2 * list->unreadable_bytes <= list->bytes ||
           tpcd_fail(error, "%" PRIu64 " of %" PRIu64 " bytes are no raw pages, and look like %s",
                     list->unreadable_bytes, list->bytes, tpcd_looks_like(list->first_unreadable));
}

void tpcd_page_list_cut(tpcd_page_list *list, uint32_t first_orbit, uint32_t orbits)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->pages.count; i++) {
        tpcd_listed_page page = list->pages.items[i];
        const uint32_t orbit = page.orbit - first_orbit; /* the counter may wrap */
        page.frame = orbit / orbits;
        if (orbit <= INT32_MAX)
            list->pages.items[kept++] = page;
        else
            list->totals->early += page.size > 0;
    }
    list->pages.count = kept;
}

static int by_frame_and_endpoint(const void *left, const void *right)
{
    const tpcd_listed_page *a = left, *b = right;
    if (a->frame != b->frame)
        return a->frame < b->frame ? -1 : 1;
    if (a->endpoint != b->endpoint)
        return a->endpoint < b->endpoint ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

void tpcd_page_list_sort(tpcd_page_list *list)
{
    if (list->pages.count > 0)
        qsort(list->pages.items, list->pages.count, sizeof *list->pages.items,
              by_frame_and_endpoint);
}

typedef struct {
    const tpcd_listed_page *pages;
    size_t count;
    tpcd_bytes *message;
} endpoint_pages;

static void free_message(tpcd_bytes *bytes)
{
    free(bytes);
}

/* The last span stands for `data`, so that each page is copied only once. */
static bool make_message(void *context, const tpcd_outgoing *outgoing, tpcd_error *error)
{
    endpoint_pages *e = context;
    e->message = malloc(sizeof *e->message + outgoing->size);
    if (!e->message)
        return TPCD_FAIL_NO_MEMORY(error, "%zu pages", e->count);
    uint8_t *start = (uint8_t *)(e->message + 1);
    *e->message = (tpcd_bytes){start, outgoing->size, free_message};
    tpcd_outgoing keys = *outgoing;
    keys.span_count--;
    tpcd_outgoing_copy(&keys, start);
    uint8_t *page = start + outgoing->size - e->count * TPCD_PAGE_BYTES;
    for (const tpcd_listed_page *p = e->pages; p < e->pages + e->count; p++) {
        if (p->size)
            memcpy(page, p->bytes, p->size);
        memset(page + p->size, 0, TPCD_PAGE_BYTES - p->size);
        page += TPCD_PAGE_BYTES;
    }
    return true;
}

bool tpcd_page_list_take(tpcd_page_list *list, const tpcd_header *header, tpcd_bytes **bytes,
                         tpcd_error *error)
{
    const tpcd_listed_page *first = &list->pages.items[list->sent];
    endpoint_pages e = {first, 0, NULL};
    while (list->sent + e.count < list->pages.count && first[e.count].frame == first->frame &&
           first[e.count].endpoint == first->endpoint)
        e.count++;
    list->sent += e.count;
    const bool made = tpcd_send_endpoint(
        header, first->endpoint / TPCD_ENDPOINTS, first->endpoint % TPCD_ENDPOINTS,
        (tpcd_span){NULL, e.count * TPCD_PAGE_BYTES}, (tpcd_sink){make_message, &e}, error);
    *bytes = e.message;
    return made;
}
