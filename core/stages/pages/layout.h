/* Where things lie in ALICE's zero-suppressed pages, and which endpoint reads which pads. ALICE's
 * readout fixes these numbers, so this stage has no parameters. docs/pages.md describes the
 * formats. Integers are little-endian, like every supported machine. */
#ifndef TPCD_CORE_STAGES_PAGES_LAYOUT_H
#define TPCD_CORE_STAGES_PAGES_LAYOUT_H

#include "core/model/frame.h"
#include "core/model/result.h"

enum {
    TPCD_PAGE_BYTES = 8192,
    TPCD_PAGE_WORD_BYTES = 16,
    TPCD_PAGE_MAX_DIGITS = 8192, /* above what 10-bit samples, or a page and a cut block, hold */

    TPCD_REGIONS = 10,
    TPCD_ENDPOINTS = 2 * TPCD_REGIONS,
    TPCD_PAGE_ROWS = 152,
    TPCD_PAGE_SECTORS = 36,
    TPCD_MAX_CARDS = 20, /* in a region */
    TPCD_CARD_CHANNELS = 80,
    TPCD_CARD_GROUPS = TPCD_CARD_CHANNELS / 8,

    TPCD_ORBIT_CROSSINGS = 3564,
    TPCD_BIN_CROSSINGS = 8,
    TPCD_MAX_ORBITS = TPCD_MAX_BINS * TPCD_BIN_CROSSINGS / TPCD_ORBIT_CROSSINGS + 1,
};

typedef enum {
    TPCD_FORMAT_ROWS_10 = 1,
    TPCD_FORMAT_ROWS_12,
    TPCD_FORMAT_CARDS,
    TPCD_FORMAT_DENSE
} tpcd_page_format;

/* Offsets in the raw data header, and its values. */
enum {
    TPCD_RDH_VERSION = 0,
    TPCD_RDH_SIZE = 1,
    TPCD_RDH_FEE = 2,
    TPCD_RDH_SOURCE = 5,
    TPCD_RDH_RESERVED = 6,
    TPCD_RDH_DISTANCE = 8,
    TPCD_RDH_USED = 10,
    TPCD_RDH_LINK = 12,
    TPCD_RDH_PACKET = 13,
    TPCD_RDH_ORBIT = 20,
    TPCD_RDH_COUNTER = 36,
    TPCD_RDH_STOP = 38,
    TPCD_RDH_DETECTOR = 48,
    TPCD_RDH_BYTES = 64,

    TPCD_RDH_LEAST_VERSION = 6,
    TPCD_RDH_LATEST_VERSION = 7,
    TPCD_FEE_LINK_BITS = 6,
};

/* Offsets in the page descriptor, and its values. */
enum {
    TPCD_DESCRIPTOR_FORMAT = 0,
    TPCD_DESCRIPTOR_SPAN = 1,
    TPCD_DESCRIPTOR_UNIT = 2,
    TPCD_DESCRIPTOR_CROSSING = 4,
    TPCD_DESCRIPTOR_SAMPLES = 6,
    TPCD_DESCRIPTOR_SHORT_BYTES = 8, /* formats 1 and 2 end here */
    TPCD_DESCRIPTOR_START = 8,
    TPCD_DESCRIPTOR_BLOCKS = 10,
    TPCD_DESCRIPTOR_FLAGS = 12,
    TPCD_DESCRIPTOR_MARK = 15,
    TPCD_DESCRIPTOR_BYTES = 16,

    TPCD_PAGE_MARK = 0xfd,
    TPCD_PAGE_HAS_TRIGGER = 1,
    TPCD_PAGE_LONG_SPAN = 2,
    TPCD_PAGE_CONTINUES = 4,
};

/* A trigger word of format 4 has eight 16-bit entries. */
enum {
    TPCD_TRIGGER_ENTRIES = 8,
    TPCD_TRIGGER_CROSSING_BITS = 12,
    TPCD_TRIGGER_KINDS = 8, /* in the three bits above the crossing */
    TPCD_TRIGGER_PHYSICS = 1,
    TPCD_TRIGGER_VALID = 0x8000,
};

/* Offsets in a block of format 3, and the bits of a card's first byte in format 4. */
enum {
    TPCD_BLOCK_CROSSING = 10,
    TPCD_BLOCK_CARD = 13,
    TPCD_BLOCK_MARK = 15,
    TPCD_CARD_MARK = 0xfc,
    TPCD_SAMPLES_IN_U64 = 5,

    TPCD_DENSE_CARD = 0x1f,
    TPCD_DENSE_ALL_GROUPS = 0x20,
};

/* The pad of each channel, as row | pad << 8. It is the same in every sector. */
typedef struct tpcd_wiring {
    uint16_t place[TPCD_REGIONS][TPCD_MAX_CARDS][TPCD_CARD_CHANNELS];
} tpcd_wiring;

typedef struct {
    uint32_t first, end;
} tpcd_half;

TPCD_FN uint32_t tpcd_region_first_row(uint32_t region)
{
    /* 0, 17, 32, 48, 63, 81, 97, 113, then 127, 140, 152: a table that needs no device memory. */
    return (uint8_t)(region < 8 ? UINT64_C(0x7161513f30201100) >> 8 * region
                                : UINT64_C(0x988c7f) >> 8 * (region - 8));
}

TPCD_FN uint32_t tpcd_region_cards(uint32_t region)
{
    return region < 2 ? 15 : (region < 6 ? 18 : 20);
}

/* In formats 1 and 2. */
TPCD_FN tpcd_half tpcd_endpoint_rows(uint32_t endpoint)
{
    const uint32_t first = tpcd_region_first_row(endpoint / 2);
    const uint32_t end = tpcd_region_first_row(endpoint / 2 + 1), middle = (first + end) / 2;
    const tpcd_half rows = {endpoint % 2 ? middle : first, endpoint % 2 ? end : middle};
    return rows;
}

/* In formats 3 and 4. */
TPCD_FN tpcd_half tpcd_endpoint_cards(uint32_t endpoint)
{
    const uint32_t end = tpcd_region_cards(endpoint / 2), middle = (end + 1) / 2;
    const tpcd_half cards = {endpoint % 2 ? middle : 0, endpoint % 2 ? end : middle};
    return cards;
}

TPCD_FN uint32_t tpcd_format_link(uint32_t format)
{
    return format == TPCD_FORMAT_DENSE ? 22 : (format == TPCD_FORMAT_CARDS ? 21 : 15);
}

TPCD_FN uint32_t tpcd_sample_bits(uint32_t format)
{
    return format == TPCD_FORMAT_ROWS_10 ? 10 : 12;
}

/* The time bins that begin within so many orbits. */
TPCD_FN uint32_t tpcd_bins_of_orbits(uint32_t orbits)
{
    return (orbits * TPCD_ORBIT_CROSSINGS + TPCD_BIN_CROSSINGS - 1) / TPCD_BIN_CROSSINGS;
}

/* The orbits that so many time bins begin in. */
TPCD_FN uint32_t tpcd_orbits_of_bins(uint32_t bins)
{
    return (bins - 1) * TPCD_BIN_CROSSINGS / TPCD_ORBIT_CROSSINGS + 1;
}

/* Samples of either width span 1024 counts, as a digit's 14 bits do. */
TPCD_FN uint32_t tpcd_sample_shift(uint32_t bits)
{
    return 14 - bits;
}

TPCD_INLINE uint32_t tpcd_load16(const uint8_t *bytes)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

TPCD_INLINE uint32_t tpcd_load32(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* What a raw data header says. */
typedef struct {
    bool valid;
    uint32_t sector, endpoint, link, used_bytes, orbit, counter, packet;
} tpcd_rdh;

TPCD_FN tpcd_rdh tpcd_read_rdh(const uint8_t *page)
{
    const uint32_t fee = tpcd_load16(page + TPCD_RDH_FEE), half_unit = fee >> TPCD_FEE_LINK_BITS;
    const uint32_t used = tpcd_load16(page + TPCD_RDH_USED);
    const tpcd_rdh rdh = {page[TPCD_RDH_VERSION] >= TPCD_RDH_LEAST_VERSION &&
                              page[TPCD_RDH_SIZE] == TPCD_RDH_BYTES && used >= TPCD_RDH_BYTES &&
                              used <= TPCD_PAGE_BYTES && used % TPCD_PAGE_WORD_BYTES == 0 &&
                              half_unit < TPCD_PAGE_SECTORS * TPCD_ENDPOINTS,
                          half_unit / TPCD_ENDPOINTS,
                          half_unit % TPCD_ENDPOINTS,
                          fee % (1U << TPCD_FEE_LINK_BITS),
                          used,
                          tpcd_load32(page + TPCD_RDH_ORBIT),
                          tpcd_load16(page + TPCD_RDH_COUNTER),
                          page[TPCD_RDH_PACKET]};
    return rdh;
}

#endif
