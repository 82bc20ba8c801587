#include "core/sim/other_pages.h"

#include <stdlib.h>

enum { UNIT_SHIFT = TPCD_FEE_LINK_BITS + 1, PAYLOAD_PERIOD = 251 };

static void store16(uint8_t *to, uint32_t value)
{
    memcpy(to, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
}

void tpcd_write_skipped_page(uint8_t *page, tpcd_page_kind kind, uint32_t unit, uint32_t orbit)
{
    const struct {
        uint32_t fee, source, link, content, payload_bytes;
    } pages[TPCD_SKIPPED_PAGE_KINDS] = {
        [TPCD_PAGE_IDC] = {unit << UNIT_SHIFT | TPCD_LINK_IDC, TPCD_SOURCE_TPC, TPCD_LINK_IDC,
                           TPCD_CONTENT_IDC, 1024},
        [TPCD_PAGE_SAC] = {TPCD_FEE_SAC, TPCD_SOURCE_TPC, TPCD_LINK_SAC, 0, 0},
        [TPCD_PAGE_FOREIGN] = {unit, TPCD_SOURCE_ITS, 0, 0, 160},
        [TPCD_PAGE_OTHER] = {unit << UNIT_SHIFT, TPCD_SOURCE_TPC, 0, TPCD_CONTENT_LINK_BASED, 512},
    };
    const uint32_t used = TPCD_RDH_BYTES + pages[kind].payload_bytes;
    memset(page, 0, TPCD_PAGE_BYTES);
    page[TPCD_RDH_VERSION] = TPCD_RDH_LATEST_VERSION;
    page[TPCD_RDH_SIZE] = TPCD_RDH_BYTES;
    store16(page + TPCD_RDH_FEE, pages[kind].fee);
    page[TPCD_RDH_SOURCE] = (uint8_t)pages[kind].source;
    store16(page + TPCD_RDH_USED, used);
    page[TPCD_RDH_LINK] = (uint8_t)pages[kind].link;
    page[TPCD_RDH_PACKET] = (uint8_t)orbit;
    memcpy(page + TPCD_RDH_ORBIT, &orbit, sizeof orbit);
    page[TPCD_RDH_STOP] = 1;
    page[TPCD_RDH_DETECTOR] = (uint8_t)pages[kind].content;
    for (uint32_t at = TPCD_RDH_BYTES; at < used; at++)
        page[at] = (uint8_t)(at % PAYLOAD_PERIOD);
}

bool tpcd_insert_skipped_page(tpcd_page_buffer *buffer, size_t index, tpcd_page_kind kind,
                              uint32_t unit, uint32_t orbit)
{
    if (buffer->pages == buffer->capacity) {
        uint8_t *grown = realloc(buffer->bytes, (2 * buffer->capacity + 1) * TPCD_PAGE_BYTES);
        if (!grown)
            return false;
        *buffer = (tpcd_page_buffer){grown, buffer->pages, 2 * buffer->capacity + 1};
    }
    uint8_t *page = buffer->bytes + index * TPCD_PAGE_BYTES;
    memmove(page + TPCD_PAGE_BYTES, page, (buffer->pages++ - index) * TPCD_PAGE_BYTES);
    tpcd_write_skipped_page(page, kind, unit, orbit);
    return true;
}

void tpcd_add_trigger(tpcd_page_buffer *buffer, uint32_t orbit, uint32_t crossing, uint32_t kind)
{
    for (size_t i = 0; i < buffer->pages; i++) {
        uint8_t *page = buffer->bytes + i * TPCD_PAGE_BYTES;
        const tpcd_rdh rdh = tpcd_read_rdh(page);
        uint8_t *descriptor = page + rdh.used_bytes - TPCD_DESCRIPTOR_BYTES;
        if (rdh.orbit != orbit || rdh.link != tpcd_format_link(TPCD_FORMAT_DENSE) ||
            rdh.used_bytes == TPCD_RDH_BYTES ||
            !(descriptor[TPCD_DESCRIPTOR_FLAGS] & TPCD_PAGE_HAS_TRIGGER))
            continue;
        uint8_t *entry = descriptor - TPCD_PAGE_WORD_BYTES;
        while (entry < descriptor && tpcd_load16(entry) & TPCD_TRIGGER_VALID)
            entry += sizeof(uint16_t);
        if (entry < descriptor)
            store16(entry, TPCD_TRIGGER_VALID | kind << TPCD_TRIGGER_CROSSING_BITS | crossing);
        return;
    }
}
