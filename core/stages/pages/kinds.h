/* Tells the zero-suppressed pages from the others that the readout's stream holds. All have the
 * same raw data header. docs/pages.md has the rules as a table. */
#ifndef TPCD_CORE_STAGES_PAGES_KINDS_H
#define TPCD_CORE_STAGES_PAGES_KINDS_H

#include "core/stages/pages/layout.h"

typedef enum {
    TPCD_PAGE_IDC,     /* integrated digital currents */
    TPCD_PAGE_SAC,     /* sampled analogue currents */
    TPCD_PAGE_FOREIGN, /* another detector's */
    TPCD_PAGE_OTHER,   /* the TPC's, on another link or not zero-suppressed */
    TPCD_SKIPPED_PAGE_KINDS,
    TPCD_PAGE_DIGITS = TPCD_SKIPPED_PAGE_KINDS, /* or damaged beyond telling */
} tpcd_page_kind;

static_assert(TPCD_COUNT_pages_sac - TPCD_COUNT_pages_idc == TPCD_PAGE_SAC &&
                  TPCD_COUNT_pages_foreign - TPCD_COUNT_pages_idc == TPCD_PAGE_FOREIGN &&
                  TPCD_COUNT_pages_other - TPCD_COUNT_pages_idc == TPCD_PAGE_OTHER,
              "a kind's counter is found by adding");

/* Values of the header's source, link and detector field. */
enum {
    TPCD_SOURCE_TPC = 3, /* the lowest detector's number */
    TPCD_SOURCE_ITS = 32,
    TPCD_SOURCE_NONE = 0xff,

    TPCD_LINK_IDC = 20,
    TPCD_LINK_SAC = 25,
    TPCD_FEE_SAC = 46208, /* in O2's converter, whose link bits are 0 */

    TPCD_CONTENT_UNSUPPRESSED = 0,
    TPCD_CONTENT_LINK_BASED = 1,
    TPCD_CONTENT_ZERO_SUPPRESSED = 2,
    TPCD_CONTENT_IDC = 3,
    TPCD_CONTENT_SAC = 4,
};

TPCD_FN bool tpcd_link_has_digits(uint32_t link)
{
    return link == tpcd_format_link(TPCD_FORMAT_DENSE) ||
           link == tpcd_format_link(TPCD_FORMAT_CARDS) ||
           link == tpcd_format_link(TPCD_FORMAT_ROWS_12);
}

/* Whether the 64 bytes can be the header of any detector's page. */
TPCD_FN bool tpcd_is_rdh(const uint8_t *page)
{
    const uint32_t used = tpcd_load16(page + TPCD_RDH_USED);
    return page[TPCD_RDH_VERSION] >= TPCD_RDH_LEAST_VERSION &&
           page[TPCD_RDH_SIZE] == TPCD_RDH_BYTES && used >= TPCD_RDH_BYTES &&
           (used <= TPCD_PAGE_BYTES || (page[TPCD_RDH_VERSION] <= TPCD_RDH_LATEST_VERSION &&
                                        used <= tpcd_load16(page + TPCD_RDH_DISTANCE)));
}

/* For a page with a payload whose writer may have left the detector field at 0. */
TPCD_FN bool tpcd_lacks_descriptor(const uint8_t *page)
{
    const tpcd_rdh rdh = tpcd_read_rdh(page);
    if (!rdh.valid)
        return false;
    const bool dense = rdh.link == tpcd_format_link(TPCD_FORMAT_DENSE);
    const uint8_t *d =
        page + (dense ? rdh.used_bytes - TPCD_DESCRIPTOR_BYTES : (uint32_t)TPCD_RDH_BYTES);
    return (d[TPCD_DESCRIPTOR_FORMAT] < TPCD_FORMAT_ROWS_10 ||
            d[TPCD_DESCRIPTOR_FORMAT] > TPCD_FORMAT_DENSE) &&
           tpcd_load16(d + TPCD_DESCRIPTOR_UNIT) != rdh.sector * TPCD_REGIONS + rdh.endpoint / 2;
}

/* Reads nothing past the page's used size, or past 8,192 bytes. */
TPCD_FN tpcd_page_kind tpcd_kind_of_page(const uint8_t *page)
{
    if (!tpcd_is_rdh(page))
        return TPCD_PAGE_DIGITS;
    if (page[TPCD_RDH_SOURCE] > TPCD_SOURCE_TPC && page[TPCD_RDH_SOURCE] != TPCD_SOURCE_NONE)
        return TPCD_PAGE_FOREIGN;
    const uint32_t fee = tpcd_load16(page + TPCD_RDH_FEE), link = fee % (1U << TPCD_FEE_LINK_BITS);
    /* Writers set the detector field only where they add a payload. */
    const uint32_t content = tpcd_load16(page + TPCD_RDH_USED) == TPCD_RDH_BYTES
                                 ? (uint32_t)TPCD_CONTENT_ZERO_SUPPRESSED
                                 : tpcd_load32(page + TPCD_RDH_DETECTOR);
    if (link == TPCD_LINK_SAC || fee == TPCD_FEE_SAC || content == TPCD_CONTENT_SAC)
        return TPCD_PAGE_SAC;
    if (link == TPCD_LINK_IDC || content == TPCD_CONTENT_IDC)
        return TPCD_PAGE_IDC;
    if (!tpcd_link_has_digits(link) || content == TPCD_CONTENT_LINK_BASED ||
        (content == TPCD_CONTENT_UNSUPPRESSED && tpcd_lacks_descriptor(page)))
        return TPCD_PAGE_OTHER;
    return TPCD_PAGE_DIGITS;
}

#endif
